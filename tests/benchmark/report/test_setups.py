"""A report shows what each model was really sent, and pools only what was sent alike."""

import re
from pathlib import Path

from aiohttp import web

from sharder import make_report
from tests.support.chat_server import error
from tests.support.known_assistants import waits

FUNCTION = "tests.support.known_assistants:waits"


def define(label, name, params):
    Path("sharder.toml").write_text(f'[models.{label}]\nname = "{name}"\nparams = {{ {params} }}\n')


def test_parameters_are_shown_and_keep_a_model_apart_from_itself(cli, evaluate, methods):
    define("m", "big", 'reasoning_effort = "high", top_p = 0.9')
    evaluate(model="m,same")
    define("m", "big", "top_p = 0.9")
    evaluate(model="m,same", out="other")
    rows = cli("report", "run", "other", "--json").rows
    assert [(row["model"], row["condition"], row["conversations"]) for row in rows] == [
        ("m", "reasoning_effort=high", 6),
        ("same", "", 12),
        ("m", "no reasoning_effort", 6),
    ]
    assert (rows[2]["model_name"], rows[2]["parameters"]) == ("big", {"top_p": 0.9})
    assert re.search("m = big .* reasoning_effort=high, top_p=0.9", cli("report", "run").out)
    assert re.search(r"big \(as m\) with .* reasoning_effort=high", methods("run"))

    define("m", "small", "top_p = 0.9")
    evaluate(out="third")
    assert make_report(["third", "other"]).models == ["m (small)", "m (big)", "same"]


def test_token_limits_keep_a_model_apart_from_itself(evaluate):
    for limit in (300, 400):
        Path("sharder.toml").write_text(f'[models.m]\nname = "m"\nmax_tokens = {limit}\n')
        evaluate(out=limit)
    evaluate("--max-tokens=500")
    assert make_report(["300", "400", "run"]).models == [
        "m (no --max-tokens, token limit 300)",
        "m (no --max-tokens, token limit 400)",
        "m (--max-tokens 500)",
    ]


def test_the_parameters_of_a_judge_keep_runs_apart(evaluate):
    evaluate("--judge-model=j")
    define("j", "j", "seed = 1")
    evaluate("--judge-model=j", out="other")
    conditions = [row.place.condition for row in make_report(["run", "other"]).rows]
    assert conditions == ["j: no seed", "j: seed=1"]


def test_an_assistants_parameters_are_not_claimed_for_a_user_of_the_same_name(evaluate, methods):
    evaluate("--user-model=m", "--param=temperature=0.2", settings="sharded")
    assert methods("run").count("temperature 0.2") == 1


def test_system_prompts_keep_runs_apart_under_short_labels(evaluate, methods):
    prompts = [f"{'Think it over. ' * 10}{last}" for last in ("Be brief.", "Be kind.")]
    for number, prompt in enumerate(prompts):
        evaluate(f"--system-prompt={prompt}", out=f"run{number}")
    report = make_report(["run0", "run1"])
    assert len(report.models) == 2
    assert max(map(len, report.models)) < 70
    assert all(prompt in methods("run0", "run1") for prompt in prompts)


def test_reasoning_tokens_are_counted(cli, server, evaluate):
    def respond(body):
        reply = {"content": waits(body["messages"]), "reasoning_content": "Add them."}
        usage = {"prompt_tokens": 9, "completion_tokens": 8}
        usage["completion_tokens_details"] = {"reasoning_tokens": 5}
        return web.json_response(
            {"choices": [{"message": reply, "finish_reason": "stop"}], "usage": usage}
        )

    server.respond = respond
    evaluate("--max-tokens=500")
    out = cli("report", "run", "--details").out
    assert re.search(r"reasoning +cost\nassistant\n m +6 +54 +48 +30 ", out)


def test_a_temperature_is_claimed_only_where_it_was_applied(server, evaluate, methods):
    def respond(body):
        refuses = body["model"] == "strict" and "temperature" in body
        complaint = "Unsupported parameter: 'temperature' is not supported with this model."
        return error(400, complaint) if refuses else waits(body["messages"])

    server.respond = respond
    define("own", "own", "temperature = 0.7")
    evaluate("--temperature=0.3", f"--assistant={FUNCTION}", model="plain,strict,own")
    report = make_report("run")
    assert {who: model.temperature for who, model in report.assistants} == {
        "plain": "0.3",
        "strict": "the server's default",
        "own": "0.7",
        FUNCTION: None,
    }
    assert any(re.fullmatch(r"--temperature 0\.3 [a-z ]* plain\.", note) for note in report.notes)
    assert sum(FUNCTION in note for note in report.notes) == 1
    assert methods("run").count("temperature 0.3") == 1

    evaluate(model="strict", out="other")
    conditions = {r.place.model: r.place.condition for r in make_report(["other", "run"]).rows}
    assert conditions["plain"] == "--temperature 0.3"
    assert conditions["strict"] == "--temperature 0.3 not applied"
