"""Models with their own settings: labels in sharder.toml, and request parameters."""

from pathlib import Path

import pytest

import sharder
from sharder import Request
from tests.support.chat_server import ChatServer, error
from tests.support.internals import request_key
from tests.support.shop import RIGHT, WRONG, paraphrasing_user, write_shop

FULL = ("eval", "shop", "--settings", "full", "--runs", 1)


@pytest.fixture(autouse=True)
def shop():
    write_shop()


def configure(text):
    Path("sharder.toml").write_text(text)


def test_one_eval_compares_two_efforts_and_a_model_at_another_endpoint(cli, server, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", "first-key")
    monkeypatch.setenv("OTHER_KEY", "other-key")
    server.respond = lambda body: RIGHT if body["reasoning_effort"] == "high" else WRONG
    with ChatServer(lambda body: RIGHT) as other:
        configure(f"""
            [models.sol-high]
            name = "sol"
            max_tokens = 20000
            params = {{ reasoning_effort = "high" }}
            [models.sol-none]
            name = "sol"
            params = {{ reasoning_effort = "none" }}
            [models."open-1.5"]
            base_url = "{other.url}"
            api_key_env = "OTHER_KEY"
            price = [0, 1000]
        """)
        command = (*FULL, "--model", "sol-high,sol-none,open-1.5", "--api-key-env", "FIRST_KEY")
        cli(*command)
        cli(*command)
    sent = {(b["model"], b["reasoning_effort"], b["max_tokens"]) for b in server.requests}
    assert sent == {("sol", "high", 20000), ("sol", "none", 16000)} and len(server.requests) == 2
    assert [body["model"] for body in other.requests] == ["open-1.5"]
    keys = [one.headers[0]["Authorization"] for one in (server, other)]
    assert keys == ["Bearer first-key", "Bearer other-key"]
    rows = cli("report", "shop", "--json").rows
    scores = {row["model"]: row["performance"] for row in rows}
    assert scores == {"sol-high": 100, "sol-none": 0, "open-1.5": 100}
    assert sharder.make_report(["shop"]).usage["assistant", "open-1.5"].cost == pytest.approx(0.01)
    manifest = sharder.Run.open("shop").manifest()
    assert manifest.parameters["sol-high"] == {"reasoning_effort": "high"}
    assert manifest.model_names == {"sol-high": "sol", "sol-none": "sol"}


def test_a_label_works_in_other_roles_and_commands(cli, server):
    configure('[models.helper]\nname = "u"\nmax_tokens = 300\nparams = { top_p = 0.5 }')
    server.respond = lambda body: paraphrasing_user(body) if "response_format" in body else WRONG
    user = ("--user-model", "helper", "--settings", "sharded")
    cli(*FULL, "--model", "m", "--param", "seed=1", *user)
    cli("validate", "shop", "--model", "helper", "--runs", 1, code=None)
    helped = server.requests_to("u")
    assert {"response_format" in body for body in helped} == {True, False}
    assert {(b["max_tokens"], b["top_p"], b.get("seed")) for b in helped} == {(300, 0.5, None)}
    assert {(b["seed"], b.get("top_p")) for b in server.requests_to("m")} == {(1, None)}


def test_param_takes_json_text_and_dotted_keys_and_beats_the_label(cli, server):
    configure("[models.m.params]\ntop_p = 0.5\nchat_template_kwargs = { style = 1 }")
    given = ("top_p=0.9", "effort=none", 'stop=["a=b"]', "chat_template_kwargs.think=False")
    cli(*FULL, "--model", "m", *(word for entry in given for word in ("--param", entry)))
    assert server.requests[0] == server.requests[0] | {
        "top_p": 0.9,
        "effort": "none",
        "stop": ["a=b"],
        "chat_template_kwargs": {"style": 1, "think": False},
    }


def test_a_limit_among_the_parameters_is_the_only_one_sent(cli, server):
    configure("[eval]\nparam = { max_completion_tokens = 50 }")
    cli(*FULL, "--model", "m")
    assert server.requests[0]["max_completion_tokens"] == 50
    assert "max_tokens" not in server.requests[0]
    assert sharder.Run.open("shop").manifest().token_limits == {"m": 50}


def test_other_parameters_never_share_a_runs_results(cli, server):
    for effort in ("low", "high", "low", "high"):
        cli(*FULL, "--model", "m", "--param", f"effort={effort}")
    assert [body["effort"] for body in server.requests] == ["low", "high"]
    refusal = cli(*FULL, "--model", "m", "--out", "runs/shop", code=2).err
    assert '{"effort": "low"}' in refusal and "{}" in refusal


@pytest.mark.parametrize("change", ['name = "b"\nmax_tokens = 50', 'name = "a"\nmax_tokens = 40'])
def test_a_label_keeps_its_meaning_within_a_run(cli, server, change):
    configure('[models.m]\nname = "a"\nmax_tokens = 50')
    cli(*FULL, "--model", "m", "--out", "run")
    configure(f"[models.m]\n{change}")
    assert "--out" in cli(*FULL, "--model", "m", "--out", "run", code=2).err
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", ["top_p", "temperature"])
def test_a_parameter_of_the_users_that_is_rejected_stops_the_run(cli, server, name):
    rejection = f"Unsupported parameter: '{name}' is not supported with this model."
    server.respond = lambda body: error(400, rejection) if body.get(name) == 0.5 else RIGHT
    command = (*FULL, "--model", "m", "--out", "run")
    assert name in cli(*command, "--param", f"{name}=0.5", code=2).err
    assert len(server.requests) == 1
    cli(*command)
    assert [one.score for one in sharder.Run.open("run").conversations()] == [100]


def test_what_one_label_may_not_send_another_still_does(cli, server):
    def respond(body):
        is_rejected = "temperature" in body and body["effort"] != "none"
        return error(400, "'temperature' is not supported") if is_rejected else RIGHT

    server.respond = respond
    specs = [sharder.ModelSpec("m", label=e, params={"effort": e}) for e in ("high", "none")]
    experiment = sharder.Experiment(["shop"], specs, settings=["full"], runs=1)
    result = sharder.evaluate(experiment, sharder.Resources(1))
    assert result.adjustments == {("high", "no temperature"): 1}
    assert server.requests[-1]["temperature"] == 1


def test_two_endpoints_are_never_taken_for_one(cli, server):
    twice = (
        "--model",
        "a",
        "--base-url",
        server.url,
        "--model",
        "b",
        "--base-url",
        server.url + "2",
    )
    assert "[models.LABEL]" in cli(*FULL, *twice, code=2).err
    specs = [sharder.ModelSpec("m", url) for url in (server.url, server.url + "2")]
    with pytest.raises(sharder.SharderError, match="label"):
        sharder.evaluate(sharder.Experiment(["shop"], specs))
    assert server.requests == []


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('reasoning_effort = "high"', "reasoning_effort"),
        ("max_tokens = 0", "max_tokens"),
        ('price = "cheap"', "INPUT,OUTPUT"),
        ("params = { stream = true }", "stream"),
        ("params = { at = 2027-01-01 }", "params.at"),
        ('name = "python:a:b"\nparams = { top_p = 1 }', "function"),
    ],
)
def test_a_mistake_under_a_label_is_named(cli, server, table, cause):
    configure(f"[models.m]\n{table}")
    message = cli(*FULL, "--model", "m", code=2).err
    assert "sharder.toml: [models.m]" in message and cause in message


@pytest.mark.parametrize("entry", ["top_p", "=1", "a={broken", "max_tokens=many", "n=2"])
def test_a_mistaken_param_is_refused_before_anything_is_sent(cli, server, entry):
    cli(*FULL, "--model", "m", "--param", entry, code=2)
    assert server.requests == []


def test_a_function_is_not_said_to_have_had_a_temperature(cli):
    Path("plain_agent.py").write_text(f"def reply(messages): return {RIGHT!r}")
    command = (*FULL, "--assistant", "plain_agent:reply")
    assert "no temperature" in cli(*command, "--temperature", 0, "--out", "run").err
    assert "with --temperature" not in cli("report", "run").out
    assert "--param" in cli(*command, "--param", "top_p=1", code=2).err


def test_a_key_changes_only_with_a_label_parameters_or_tools():
    messages = [{"role": "user", "content": "Hello."}]
    plain = request_key("m", "m", Request(messages, default_limit=True, earlier_reasoning=["Hm."]))
    assert plain == "7d228d6172a74901f4cf9906", "or the replies that users paid for are lost"
    others = {
        request_key("label", "m", Request(messages)),
        request_key("m", "other", Request(messages)),
        request_key("m", "m", Request(messages, params={"top_p": 1})),
        request_key("m", "m", Request(messages, tools=[{"type": "function"}])),
    }
    assert len(others - {plain}) == 4


def test_a_check_is_run_again_under_other_parameters(cli, server):
    server.respond = lambda body: RIGHT
    for effort in ("low", "high", "high"):
        cli("validate", "shop", "--model", "m", "--runs", 1, "--param", f"effort={effort}")
    assert [body["effort"] for body in server.requests] == ["low"] * 3 + ["high"] * 3
