"""verifiers' own evaluation and `sharder eval`, against one scripted model on loopback."""

import json
import socket
import sys
from pathlib import Path

import pytest
from aiohttp import web

import sharder
from tests.conftest import ROOT, read_lines
from tests.support import chat_server, clerk, known_assistants
from tests.support.chat_server import error, said
from tests.support.internals import alter_task

pytest.importorskip("verifiers")

from verifiers.v1.cli.eval.main import main

FILES = ROOT / "data/sharded/files"
BFCL = ROOT / "data/sharded/bfcl-starter.jsonl"
GSM8K = ROOT / "data/sharded/gsm8k-starter.jsonl"


def completion(text, finish="stop", **message):
    """With the fields that sharder does without, and verifiers needs."""
    message = {"role": "assistant", "content": text, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    about = {"id": "c", "model": "m", "object": "chat.completion", "created": 0}
    return web.json_response(about | {"choices": [choice], "usage": usage})


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Refuses any other host, and fails the test even if that refusal is caught."""
    others = []

    def guarded(usual, host_of):
        def call(*arguments, **options):
            if (host := host_of(*arguments, **options)) not in ("127.0.0.1", b"127.0.0.1"):
                others.append(host)
                raise OSError(f"{host} is not the loopback")
            return usual(*arguments, **options)

        return call

    look_up = guarded(socket.getaddrinfo, lambda host, *_, **__: host)
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, lambda _, a: a[0]))
    yield
    assert not others


@pytest.fixture
def vf_eval(server, monkeypatch, workspace):
    """Runs `vf-eval` as the manual does, and gives its traces."""
    names = "import *\nfrom sharder.integrations.verifiers import __all__\n"
    Path("sharded.py").write_text(f"from sharder.integrations.verifiers {names}")
    monkeypatch.syspath_prepend(workspace)
    monkeypatch.setattr(chat_server, "completion", completion)
    # What the command would change for the rest of the tests.
    monkeypatch.setattr(sys, "argv", ["vf-eval"])
    monkeypatch.setenv("VF_RUN_ID", "test")
    monkeypatch.setenv("HOME", str(workspace))
    monkeypatch.setattr("verifiers.v1.runtimes.subprocess.CACHE_DIR", workspace / ".cache")
    monkeypatch.setattr("verifiers.v1.cli.eval.main.install_interrupt", lambda: None)
    monkeypatch.setattr("verifiers.v1.cli.eval.main.setup_logging", lambda *_, **__: None)

    def run(dataset, *flags):
        client = "--client.base-url", server.url, "--client.api-key-var", "OPENAI_API_KEY"
        local = "--no-push", "--no-rich", "--run.name", "run"
        given = "sharded", "--env.taskset.dataset", dataset, "-m", "m", *client, *local, *flags
        main(list(map(str, given)))
        return [one["traces"][0] for one in read_lines("outputs/run/traces.jsonl")]

    return run


def reward(trace):
    return trace["rewards"]["score"]["score"]


def outline(conversations):
    return {one.trial.id: (one.score, one.stop, one.turns) for one in conversations}


def played(traces):
    return outline(sharder.Conversation.model_validate(t["info"]["conversation"]) for t in traces)


def evaluated(cli, dataset, setting, *flags):
    cli("eval", dataset, "--model", "m", "--settings", setting, "--runs", 1, "--out", "run", *flags)
    conversations = sharder.Run.open("run").conversations()
    return outline(one for one in conversations if one.trial.setting == setting)


def prompts(server):
    return {json.dumps(body["messages"], sort_keys=True) for body in server.requests}


def math_and_sql():
    """Two starter instructions of each, and a model that solves the first once it has it all."""
    right = {}
    with sharder.Dataset("mixed.jsonl") as mixed:
        for name, form in {"gsm8k": "It is {answer}.", "spider": "```sql\n{sql}\n```"}.items():
            solved, lost, *_ = sharder.Dataset(ROOT / f"data/sharded/{name}-starter.jsonl")
            mixed.add(solved, lost)
            right[solved.full] = right[solved.texts[-1]] = form.format(**solved.gold)

    def respond(body):
        known = (reply for cue, reply in right.items() if cue in said(body)[-1])
        return next(known, "It is 1000.\n```sql\nSELECT 1\n```")

    return respond


@pytest.mark.parametrize("setting", ["full", "sharded", "recap", "snowball", "shuffle-concat"])
def test_it_agrees_with_sharder_eval_on_math_and_sql(cli, server, vf_eval, setting):
    server.respond = math_and_sql()
    traces = vf_eval("mixed.jsonl", "--env.taskset.setting", setting, "--env.taskset.search", FILES)
    asked = prompts(server)
    server.requests.clear()
    ours = evaluated(cli, "mixed.jsonl", setting, "--from", FILES)
    assert played(traces) == ours
    assert asked == prompts(server)
    rewards = {trace["task"]["data"]["id"]: reward(trace) for trace in traces}
    assert rewards == {id: score / 100 for id, (score, *_) in ours.items()}
    assert sorted(rewards.values()) == [0, 0, 1, 1]


def painting(body, finish="tool_calls"):
    """Calls for each wall that it has heard of, with one coat until it is told of two."""
    heard = " ".join(said(body))
    coats = 2 if "2 coats" in heard else 1
    walls = [{"area": float(area), "coats": coats} for area in (12, 30, 45) if str(area) in heard]
    calls = [
        {
            "id": f"own-{len(body['messages'])}-{place}",
            "type": "function",
            "function": {"name": body["tools"][0]["function"]["name"], "arguments": json.dumps(it)},
        }
        for place, it in enumerate(walls)
    ]
    return completion(None, finish, tool_calls=calls) if calls else "Which wall?"


def calls_and_results(body):
    messages = body["messages"]
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    return calls, [message["tool_call_id"] for message in messages if message["role"] == "tool"]


def test_native_tools_are_offered_and_each_call_gets_its_result(cli, server, vf_eval):
    server.respond = painting
    [trace] = vf_eval(BFCL, "-n", 1, "--env.taskset.recipe.native-tools")
    calls, results = calls_and_results(server.requests[-1])
    assert calls == results
    assert len(calls) == 6
    assert reward(trace) == 1
    # No message is there twice, so a trainer gets one sequence.
    assert len(trace["nodes"]) == len(server.requests[-1]["messages"]) + 1
    assert played([trace]) == evaluated(cli, BFCL, "sharded", "--limit", 1, "--native-tools")


@pytest.mark.parametrize(
    ("source", "theirs", "ours"),
    [
        ("storefront", ("--env.taskset.environment", clerk.SHOP), ("--environment", clerk.SHOP)),
        (
            "spider",
            ("--env.taskset.recipe.tools", "--env.taskset.search", FILES),
            ("--tools", "--from", FILES),
        ),
    ],
)
def test_an_agent_gets_the_steps_and_scores_of_sharder_eval(
    cli, server, vf_eval, source, theirs, ours
):
    server.respond, dataset = clerk.serving(completion), clerk.write_first(source, 2)
    traces = vf_eval(dataset, *theirs)
    assert any(calls_and_results(body)[1] for body in server.requests)
    assert played(traces) == evaluated(cli, dataset, "sharded", *ours)
    assert sorted(map(reward, traces)) == [0, 1]


def test_calls_that_were_cut_off_earn_nothing_and_are_not_sent_back(server, vf_eval):
    server.respond = lambda body: painting(body, "length")
    [trace] = vf_eval(BFCL, "-n", 1, "--env.taskset.recipe.native-tools")
    assert (trace["ok"], reward(trace)) == (True, 0)
    assert [calls_and_results(body) for body in server.requests] == [([], [])] * 5
    assert said(server.requests[-1]) == list(next(iter(sharder.Dataset(BFCL))).texts)


@pytest.mark.parametrize(("finish", "earned"), [("stop", 1), ("length", 0)])
def test_a_right_answer_earns_nothing_if_it_is_cut_off(server, vf_eval, finish, earned):
    answer = next(iter(sharder.Dataset(GSM8K))).gold["answer"]
    server.respond = lambda body: completion(f"The answer is {answer}.", finish)
    [trace] = vf_eval(GSM8K, "-n", 1)
    assert (trace["ok"], reward(trace)) == (True, earned)
    assert trace["metrics"] == {"premature_attempts": earned}


@pytest.mark.parametrize(
    ("trouble", "words"),
    [("scorer", "no disk"), ("server", "too long"), ("filter", "filter"), ("limit", "max_turns")],
)
def test_what_cannot_be_scored_is_an_error_with_no_reward(
    server, vf_eval, monkeypatch, trouble, words
):
    async def broken(*arguments):
        raise OSError("no disk")

    if trouble == "scorer":
        alter_task(monkeypatch, "math", score=broken)
    server.respond = {
        "server": lambda body: error(400, "too long"),
        "filter": lambda body: completion("", "content_filter"),
    }.get(trouble, lambda body: "It is 1000.")
    [trace] = vf_eval(GSM8K, "-n", 1, "--env.agent.max-turns", 2)
    assert (trace["ok"], trace["rewards"]) == (False, {})
    assert words in trace["errors"][-1]["message"]


def test_verifiers_own_system_prompt_and_sampling_reach_every_request(server, vf_eval):
    known_assistants.write_crates(Path("crates.jsonl"), 1)
    Path("system.txt").write_text("Be brief.")
    vf_eval("crates.jsonl", "--env.taskset.system-prompt", "system.txt", "--sampling.max-tokens", 9)
    assert len(server.requests) > 1
    for body in server.requests:
        assert (said(body, "system"), body["max_tokens"]) == (["Be brief."], 9)


def test_a_recipes_temperature_is_refused_since_it_would_do_nothing(vf_eval, capsys):
    with pytest.raises(SystemExit):
        vf_eval(GSM8K, "--env.taskset.recipe.temperature", 0)
    assert "--sampling" in "".join(capsys.readouterr())
