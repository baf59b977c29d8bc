"""Inspect and `sharder eval`, against one scripted model on loopback."""

import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

import sharder
from tests.conftest import ROOT, write_lines
from tests.support import chat_server, clerk, known_assistants, shop
from tests.support.chat_server import error, said

inspect_ai = pytest.importorskip("inspect_ai")

from inspect_ai.log import list_eval_logs, read_eval_log  # noqa: E402
from inspect_ai.model import get_model  # noqa: E402

from sharder.integrations.inspect_task import CONVERSATION, conversations  # noqa: E402

SHOP = "data/sharded/shop.jsonl"


def completion(text, finish="stop", **message):
    """With the fields that sharder does without, and Inspect needs."""
    message = {"role": "assistant", "content": text, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return web.json_response({"id": "c", "model": "m", "choices": [choice], "usage": usage})


@pytest.fixture(autouse=True)
def provider(server, monkeypatch, workspace):
    monkeypatch.setattr(chat_server, "completion", completion)
    monkeypatch.setenv("SCRIPTED_BASE_URL", server.url)
    monkeypatch.setenv("SCRIPTED_API_KEY", "key")
    monkeypatch.setenv("XDG_DATA_HOME", str(workspace / ".data"))


def model(name):
    """Inspect would remember it, and with it the address of an earlier test's server."""
    return get_model(f"openai-api/scripted/{name}", memoize=False)


def run(task, epochs=1, **options):
    [log] = inspect_ai.eval(task, model("m"), display="none", epochs=epochs, **options)
    return log


def command(*arguments):
    inspect = Path(sys.executable).with_name("inspect")
    done = subprocess.run([inspect, *arguments, "--display", "plain"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return read_eval_log(list_eval_logs("logs")[0])


def metrics(log):
    return {name: one.value for name, one in log.results.scores[0].metrics.items()}


def played(log):
    stored = (sample.store[CONVERSATION] for sample in log.samples)
    return outline(map(sharder.Conversation.model_validate, stored))


def outline(conversations):
    return {
        (one.trial.id, one.trial.repeat): (one.score, one.stop, one.turns) for one in conversations
    }


def evaluated(cli, *arguments):
    cli("eval", *arguments, "--model", "m", "--out", "run")
    return outline(sharder.Run.open("run").conversations())


def three_tasks():
    """Two starter instructions each of math, SQL and code, and a reply that solves the first."""
    replies = {}
    with sharder.Dataset("three.jsonl") as mixed:
        for name in ("gsm8k", "spider", "humaneval"):
            solved, lost, *_ = sharder.Dataset(ROOT / f"data/sharded/{name}-starter.jsonl")
            mixed.add(solved, lost)
            gold = solved.gold
            right = {
                "gsm8k": f"The answer is {gold.get('answer')}.",
                "spider": f"```sql\n{gold.get('sql')}\n```",
                "humaneval": f"```python\n{solved.full}{gold.get('solution')}\n```",
            }
            replies[solved.texts[0]] = len(solved.shards), right[name]
    return replies


def test_the_inspect_command_and_sharder_eval_agree_on_math_sql_and_code(cli, server):
    replies = three_tasks()
    wrong = "It is 1000.\n```sql\nSELECT 1\n```\n```python\ndef f(*a):\n    return 1000\n```"

    def respond(body):
        turns, right = replies.get(said(body)[0], (0, ""))
        return right if len(said(body)) == turns else wrong

    server.respond, files = respond, ROOT / "data/sharded/files"
    task = "sharder/conversations", "-T", "dataset=three.jsonl", "-T", f"search={files}"
    log = command("eval", *task, "--model", "openai-api/scripted/m", "--epochs", "2")
    assert log.status == "success"
    ours = evaluated(cli, "three.jsonl", "--settings", "sharded", "--runs", "2", "--from", files)
    assert played(log) == ours
    assert {(s.id, s.epoch - 1): s.score.value for s in log.samples} == {
        key: score for key, (score, *_) in ours.items()
    }
    assert metrics(log) == {
        f"{task}/{name}": value
        for task in ("code", "database", "math")
        for name, value in {"performance": 50, "aptitude": 50, "unreliability": 0}.items()
    }


@pytest.mark.parametrize(
    "setting", ["full", "concat", "shuffle-concat", "recap", "snowball", "sharded-3"]
)
def test_each_setting_gives_the_conversations_of_sharder_eval(cli, server, setting):
    known_assistants.write_crates(Path("crates.jsonl"), 2)
    server.respond = lambda body: known_assistants.forgets(body["messages"])
    log = run(conversations("crates.jsonl", setting, seed=3), epochs=2)
    ours = evaluated(cli, "crates.jsonl", "--settings", setting, "--runs", "2", "--seed", "3")
    assert played(log) == ours
    turns = ours[log.samples[0].id, log.samples[0].epoch - 1][2]
    assert [message.text for message in log.samples[0].messages[1:]] == [
        text for turn in turns for text in (turn.user.message, turn.reply)
    ]


def test_revised_leaves_out_what_has_no_value_to_correct(server):
    plain = {"id": "sky", "task": "math", "full": "How high? Very.", "gold": {"answer": "9"}}
    shards = [{"text": "How high?"}, {"text": "Very."}]
    write_lines(Path("both.jsonl"), [plain | {"shards": shards}, known_assistants.crates(0)])
    [((id, _), (_, _, turns))] = played(run(conversations("both.jsonl", "revised"))).items()
    assert id == "crates/0"
    assert sum(bool(turn.user.corrects) for turn in turns) == 1


def test_epochs_are_the_repeats_of_the_papers_metrics_even_with_inspects_cache(server):
    known_assistants.write_crates(Path("crates.jsonl"), 2)
    server.respond = lambda body: known_assistants.tosses(body["messages"])
    log = run(conversations("crates.jsonl", "full"), epochs=4, cache=True, max_samples=1)
    assert metrics(log) == {"performance": 50, "aptitude": 100, "unreliability": 100}
    assert list(metrics(run(conversations("crates.jsonl", "full")))) == ["performance"]


def test_a_scoring_error_is_a_sample_error_and_the_others_go_on(cli, server):
    Path("picky.py").write_text("def grade(row, reply):\n    return 1 / row['n'] > 0\n")
    rows = [{"id": f"q{n}", "question": shop.FULL + f" Stall {n}.", "n": n} for n in range(2)]
    write_lines(Path("rows.jsonl"), rows)
    cli("build", "custom", "--from", "rows.jsonl", "--scorer", "picky:grade")
    log = run(conversations("custom", "full", scorer="picky:grade"))
    failed, fine = log.samples
    assert "ZeroDivisionError" in failed.error.message
    assert not failed.scores
    assert fine.score.value == 100
    assert log.status == "error"


def test_a_conversation_that_a_limit_stops_has_no_score(server):
    shop.write_shop()
    server.respond = shop.patient
    [sample] = run(conversations(SHOP), message_limit=4).samples
    assert "limits" in sample.error.message
    assert not sample.scores


def test_a_full_context_ends_the_conversation_as_it_does_in_sharder_eval(cli, server):
    shop.write_shop(2)

    def respond(body):
        if len(said(body)) > 2 or "Stall 1" in said(body, "system")[0]:
            return error(400, "The maximum context length is 9 tokens.", "context_length_exceeded")
        return shop.WRONG

    server.respond = respond
    log = run(conversations(SHOP))
    assert played(log) == evaluated(cli, "shop", "--settings", "sharded", "--runs", "1")
    assert [score for score, *_ in played(log).values()] == [None, None]
    assert log.results.scores[0].unscored_samples == 2


def test_inspects_models_play_the_user_and_the_judge(server):
    shop.write_shop()

    def respond(body):
        if body["model"] == "user":
            return shop.paraphrasing_user(body)
        if body["model"] == "judge":
            return {
                "kind": "answer_attempt",
                "answer": "71" if "is 71" in said(body)[0] else "1000",
            }
        return shop.patient(body)

    server.respond = respond
    roles = {role: model(role) for role in ("user", "judge")}
    log = run(conversations(SHOP, protocol="paper"), model_roles=roles, temperature=0.3)
    [(score, _, turns)] = played(log).values()
    assert score == 100
    assert [turn.user.text for turn in turns[1:]] == [f"oh, and {s}" for s in shop.SHARDS[:0:-1]]
    assert {turn.grade.by for turn in turns} == {"judge"}
    temperatures = {body["model"]: body["temperature"] for body in server.requests}
    assert temperatures == {"m": 0.3, "user": 1, "judge": 0}


@pytest.mark.parametrize("keep", [False, True])
def test_reasoning_is_never_graded_and_goes_back_only_on_request(server, keep):
    shop.write_shop()
    server.respond = lambda body: completion("Go on.", reasoning_content=shop.RIGHT)
    [(score, _, turns)] = played(run(conversations(SHOP, keep_reasoning=keep))).values()
    assert (score, turns[0].reasoning) == (0, shop.RIGHT)
    assert (shop.RIGHT in str(server.requests[-1])) == keep


def test_native_tools_are_offered_and_their_calls_are_graded(cli, server):
    dataset = ROOT / "data/sharded/bfcl-starter.jsonl"

    def respond(body):
        function = {"name": body["tools"][0]["function"]["name"], "arguments": '{"to": "Oslo"}'}
        call = {"id": f"c{len(said(body))}", "type": "function", "function": function}
        return completion("", "tool_calls", tool_calls=[call])

    server.respond = respond
    log = run(conversations(str(dataset), native_tools=True), limit=1)
    flags = "--settings", "sharded", "--runs", "1", "--limit", "1", "--native-tools"
    assert played(log) == evaluated(cli, dataset, *flags)
    assert log.samples[0].messages[3].role == "tool"


@pytest.mark.parametrize(
    ("source", "options", "flags"),
    [
        ("storefront", {"environment": clerk.SHOP}, ("--environment", clerk.SHOP)),
        ("spider", {"tools": True, "search": str(clerk.FILES)}, ("--tools", "--from", clerk.FILES)),
    ],
)
def test_an_agent_gets_the_steps_and_scores_of_sharder_eval(cli, server, source, options, flags):
    server.respond, dataset = clerk.serving(completion), clerk.write_first(source, 2)
    log = run(conversations(dataset, **options))
    assert played(log) == evaluated(cli, dataset, "--settings", "sharded", "--runs", "1", *flags)
    assert sorted(sample.score.value for sample in log.samples) == [0, 100]
    assert any(message.role == "tool" for sample in log.samples for message in sample.messages)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"setting": "shredded"}, '"shredded"'),
        ({"hnit": True}, "-T hnit"),
        ({"max_tokens": 5}, "--max-tokens"),
    ],
)
def test_a_wrong_argument_is_named_before_any_request(arguments, message):
    shop.write_shop()
    with pytest.raises(sharder.SharderError, match=message):
        conversations(SHOP, **arguments)
