"""A row belongs to one model: the same code, server and weights, as far as can be seen."""

import json
import sys
from pathlib import Path

import pytest
from aiohttp import web

import sharder
from tests.support.chat_server import ChatServer
from tests.support.shop import RIGHT, WRONG, write_shop

FULL = ("eval", "shop", "--settings", "full", "--concurrency", 1)
EVAL = (*FULL, "--model", "m")


@pytest.fixture(autouse=True)
def shop():
    write_shop()


def serving(model, text, fingerprint="fp"):
    choice = {"message": {"content": text}, "finish_reason": "stop"}
    fields = {"choices": [choice], "model": model, "system_fingerprint": fingerprint}
    return web.json_response(fields)


def figures(cli, *runs):
    return [
        (row["performance"], row["conversations"]) for row in cli("report", *runs, "--json").rows
    ]


def test_a_server_that_names_another_model_stops_the_run(cli, server):
    server.respond = lambda _: (
        serving("step-1", WRONG) if len(server.requests) <= 2 else serving("step-2", RIGHT)
    )
    for _ in range(2):
        assert "step-2" in cli(*EVAL, "--runs", 4, "--out", "a", code=2).err
    cli(*EVAL, "--runs", 4, "--out", "b")
    assert figures(cli, "a", "b") == [(0, 2), (100, 4)]

    cli(*EVAL, "--runs", 4, "--out", "a", "--same-models")
    (row,) = cli("report", "a", "--json").rows
    assert (row["performance"], row["performance_marks"]) == (50, ["moved"])


def test_another_models_replies_are_not_borrowed(cli, server):
    server.respond = lambda _: serving("step-1", WRONG)
    cli(*EVAL, "--runs", 4, "--out", "a")
    server.respond = lambda _: serving("step-2", RIGHT)
    cli(*EVAL, "--runs", 1, "--out", "b")
    cli(*EVAL, "--runs", 4, "--out", "b", "--reuse", "a")
    assert figures(cli, "b") == [(100, 4)]


def test_a_changing_fingerprint_is_only_recorded(cli, server):
    server.respond = lambda _: serving("m-2026", RIGHT, f"fp_{len(server.requests)}")
    cli(*EVAL, "--runs", 3, "--out", "a")
    assert b"fp_3" in Path("a/requests.sqlite").read_bytes()
    assert "served as m-2026" in cli("report", "a", "--details").out


def test_the_same_name_at_another_server_is_another_model(cli):
    with ChatServer(lambda _: WRONG) as first, ChatServer(lambda _: RIGHT) as second:
        for server in (first, second, first, second):
            cli(*EVAL, "--runs", 2, "--base-url", server.url)
        assert (len(first.requests), len(second.requests)) == (2, 2)
        assert figures(cli, *sorted(Path("runs").iterdir())) == [(0, 2), (100, 2)]

        moved = (*EVAL, "--runs", 3, "--base-url", second.url, "--out", "runs/shop")
        assert "--same-models" in cli(*moved, code=2).err
        cli(*moved, "--same-models")
        cli(*moved)
    (row,) = cli("report", "shop", "--json").rows
    assert (row["conversations"], row["performance_marks"]) == (3, ["moved"])


def evaluated(function, out=None):
    model = sharder.FunctionModel(function, "f")
    result = sharder.evaluate(
        sharder.Experiment(["shop"], [model], settings=["full"], runs=1, out=out)
    )
    rows = sharder.make_report([result.folder]).rows
    return result.finished, [row.metrics.performance.value for row in rows]


@pytest.mark.parametrize(
    "cell",
    [
        f"def f(messages): return {RIGHT!r}",
        f"def helper(): return {RIGHT!r}",
        f"REPLY = {RIGHT!r}",
        f"class Agent:\n def reply(self, messages): return {RIGHT!r}\nf = Agent().reply",
    ],
)
@pytest.mark.parametrize("out", [None, "run"])
def test_a_function_that_is_redefined_in_a_notebook_gets_new_results(cell, out):
    notebook = {"calls": 0}
    exec(f"REPLY = {WRONG!r}\ndef helper(): return REPLY", notebook)
    exec("def f(messages):\n global calls\n calls += 1\n return helper()", notebook)
    assert evaluated(notebook["f"], out) == (1, [0])
    exec("unrelated = 1", notebook)
    assert evaluated(notebook["f"], out) == (0, [0])
    exec(cell, notebook)
    for finished in (1, 0):
        assert evaluated(notebook["f"], out) == (finished, [0, 100] if out else [100])


def test_an_assistant_whose_files_have_changed_gets_new_results(cli, monkeypatch):
    def run(reply, comment=""):
        Path("its_words.py").write_text(f"REPLY = {reply!r}{comment}")
        for module in ("changing_agent", "its_words"):
            sys.modules.pop(module, None)
        cli(*FULL, "--assistant", "changing_agent:reply", "--runs", 1, "--out", "run")
        return figures(cli, "run")

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("changing_agent.py").write_text("import its_words\ndef reply(_): return its_words.REPLY")
    assert run(WRONG) == run(WRONG, "  # a remark") == [(0, 1)]
    assert run(RIGHT) == [(0, 1), (100, 1)]


def test_each_repeat_has_a_seed_of_its_own(cli, server):
    def seeds(out, seed):
        server.requests.clear()
        cli(*EVAL, "--runs", 10, "--param", f"seed={seed}", "--out", out)
        return [body["seed"] for body in server.requests]

    first = seeds("a", 7)
    assert len(set(first)) == 10 and first[0] == 7
    assert seeds("b", 7) == first
    assert set(seeds("c", 8)).isdisjoint(first)


def test_another_servers_verdicts_are_not_passed_off(cli):
    write_shop()
    with ChatServer(lambda body: RIGHT) as first, ChatServer(lambda body: WRONG) as second:
        check = ("validate", "shop", "--model", "m", "--runs", 1, "--json", "--base-url")
        rows = [cli(*check, one.url).rows[0] for one in (first, first, second)]
    assert [row["checks"]["concat"]["passed"] for row in rows] == [True, True, None]
    assert len(first.requests) == 3


def test_replies_under_a_new_name_serve_once_it_is_said_to_be_the_same(cli, server):
    def named(body):
        choices = [{"message": {"content": RIGHT}, "finish_reason": "stop"}]
        return web.json_response({"model": f"v{min(2, len(server.requests))}", "choices": choices})

    write_shop()
    server.respond = named
    command = ("eval", "shop", "--model=m", "--settings=full", "--runs=3", "--concurrency=1")
    cli(*command, code=2)
    cli(*command, "--same-models")
    assert len(server.requests) == 3


def test_an_old_run_goes_on_with_the_one_seed_that_it_has_paid_for(cli, server):
    write_shop()
    command = ("eval", "shop", "--model=m", "--settings=full", "--param=seed=7", "--out=run")
    cli(*command, "--runs=1")
    manifest = json.loads((file := Path("run/run.json")).read_text())
    file.write_text(json.dumps(manifest | {"format": 2}))
    cli(*command, "--runs=3")
    assert [body["seed"] for body in server.requests] == [7] * 3
