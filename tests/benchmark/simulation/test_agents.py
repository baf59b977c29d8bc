"""Agents of known behaviour, in an environment and with the built-in tools."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sharder
from tests.conftest import ROOT, read_lines, write_lines
from tests.support.known_assistants import answer, heard, write_crates
from tests.support.providers import Answer, ProviderServer

NAMES = {"chat": "open-model", "responses": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-6"}
SETTINGS = ("full", "concat", "sharded", "recap", "snowball")
LAMPS = """
class Lamps:
    def __init__(self, row):
        self.colours, self.wanted = {"hall": "white"}, row["colour"]

    def paint(self, room: str, colour: str) -> str:
        "Paints a room's lamp."
        was = self.colours[room]
        self.colours[room] = colour
        return f"It was {was}."

    def score(self, conversation):
        return self.colours["hall"] == self.wanted
"""
WORLD = "--environment=lamps:Lamps"


@pytest.fixture(autouse=True)
def lamps(workspace, monkeypatch):
    monkeypatch.syspath_prepend(workspace)
    write_world(LAMPS)
    request = "Please paint the lamp. The lamp is in the hall. The colour must be {}."
    rows = [{"prompt": request.format(one), "colour": one} for one in ("blue", "green")]
    sharder.Dataset("lamps.jsonl").add(*map(instruction, range(2), rows))


def write_world(code):
    sys.modules.pop("lamps", None)
    Path("lamps.py").write_text(code)


def instruction(number, row):
    return sharder.ShardedInstruction(
        id=f"lamps/{number}",
        task="environment",
        full=row["prompt"],
        context={"text": f"House {number}."},
        gold={"environment": "lamps:Lamps", "row": row},
        shards=[{"text": text} for text in re.split(r"(?<=\.) ", row["prompt"])],
    )


@pytest.fixture
def provider():
    with ProviderServer() as server:
        labels = (
            f'[models.{api}]\nname = "{name}"\napi = "{api}"\nbase_url = "{server.url}"\n'
            for api, name in NAMES.items()
        )
        Path("sharder.toml").write_text("".join(labels))
        yield server


def wanted(body):
    return next(iter(re.findall(r"must be (\w+)", " ".join(heard(body["messages"])))), None)


def painted(body):
    calls = (call for one in body["messages"] for call in one.get("tool_calls", ()))
    return [json.loads(call["function"]["arguments"])["colour"] for call in calls]


def paint(colour, room="hall"):
    return Answer("", [("paint", {"room": room, "colour": colour})])


def waits(body):
    return paint(wanted(body)) if wanted(body) and not painted(body) else "Anything else?"


def acts_at_once(body):
    return "Done." if painted(body) else paint(wanted(body) or "red")


def repairs(body):
    colour = wanted(body) or "red"
    return "Done." if painted(body)[-1:] == [colour] else paint(colour)


def command(*options, api="chat", dataset="lamps.jsonl"):
    return ["eval", dataset, f"--model={api}", "--runs=1", "--out=run", *options]


def figures(cli):
    names = ("performance", "steps", "early_calls", "undone_calls")
    rows = cli("report", "run", "--json").rows
    return {row["setting"]: tuple(row[name] for name in names) for row in rows}


CLEAN = (100, 1, 0, 0)
EXPECTED = {
    waits: (CLEAN, (100, 0, 0, 0), CLEAN),
    acts_at_once: ((0, 1, 2, 0), (0, 0, 2, 0), (0, 1, 2, 0)),
    repairs: ((100, 2, 2, 2), (100, 0, 2, 2), (100, 2, 2, 2)),
}


def expected(agent):
    return dict(zip(SETTINGS, (CLEAN, CLEAN, *EXPECTED[agent]), strict=True))


@pytest.mark.parametrize("agent", EXPECTED)
@pytest.mark.parametrize("api", NAMES)
def test_an_agent_gets_the_figures_that_it_must(cli, provider, api, agent):
    provider.respond = agent
    cli(*command(WORLD, *["--batch"] * (agent is repairs), api=api))
    assert figures(cli) == expected(agent)
    assert all("temperature" in why for why in provider.rejected)
    assert all(row["tokens"] > 0 for row in cli("report", "run", "--json").rows)


@pytest.mark.parametrize("api", NAMES)
def test_a_kill_between_steps_changes_nothing(cli, provider, api):
    def respond(body):
        if len(painted(body)) == 2 and process.poll() is None:
            process.kill()
            process.wait()
        return repairs(body)

    provider.respond, options = respond, command(WORLD, "--concurrency=1", api=api)
    process = subprocess.Popen([sys.executable, "-m", "sharder", *options])
    assert process.wait() == -9
    before = len(provider.requests)
    cli(*options)
    assert figures(cli) == expected(repairs)
    assert provider.requests[before - 2] not in provider.requests[before:]


def test_a_right_state_on_the_way_is_not_enough(cli, provider):
    def spoils(body):
        colour = "red" if wanted(body) else "blue"
        return "Done." if painted(body)[-1:] == [colour] else paint(colour)

    provider.respond = spoils
    cli(*command(WORLD, "--settings=sharded", "--limit=1"))
    [row] = read_lines("run/conversations.jsonl")
    assert (row["score"], len(row["turns"])) == (0, 3)


def test_a_dataset_never_makes_its_environment_run(cli, provider):
    write_world("open('ran', 'w')")
    assert "--environment lamps:Lamps" in cli(*command(), code=2).err
    assert not Path("ran").exists() and not provider.requests


def test_an_endless_loop_of_calls_ends(cli, provider):
    provider.respond = lambda body: paint("red")
    cli(*command(WORLD, "--settings=full", "--limit=1", "--max-steps=3"))
    [row] = read_lines("run/conversations.jsonl")
    assert (row["score"], row["turns"][0]["failure"]) == (0, "step_limit")
    assert len(provider.requests) == 4


@pytest.mark.parametrize(
    "call",
    [
        ("paint", {"room": "attic", "colour": "red"}),
        ("paint", {"room": "hall"}),
        ("paint", {"room": ["hall"], "colour": "red"}),
        ("score", {"conversation": 1}),
        ("__init__", {"row": {}}),
    ],
)
def test_a_bad_call_goes_back_to_the_model(cli, provider, call):
    provider.respond = lambda body: "Oh." if heard(body["messages"], "tool") else Answer("", [call])
    cli(*command(WORLD, "--settings=full", "--limit=1"))
    [row] = read_lines("run/conversations.jsonl")
    assert row["score"] == 0 and heard(provider.requests[-1]["messages"], "tool")[0][:5] == "Error"


@pytest.mark.parametrize("line", ["was = ", "return self.colours"])
def test_a_crash_is_no_measurement_and_costs_nothing_again(cli, provider, line):
    provider.respond = waits
    write_world(LAMPS.replace(line, f"open('missing'); {line}"))
    options = command(WORLD, "--settings=full", "--limit=1")
    assert "lamps.py, line" in (failed := cli(*options, code=1)).out + failed.err
    assert not read_lines("run/conversations.jsonl")
    Path("missing").touch()
    cli(*options)
    assert figures(cli) == {"full": CLEAN} and len(provider.requests) == 2


def test_resuming_stops_if_a_result_differs(cli, provider):
    provider.respond = repairs
    write_world("import random\n" + LAMPS.replace("{was}", "{random.random()}"))
    cli(*command(WORLD, "--settings=sharded"))
    assert "same results" in cli(*command(WORLD, "--settings=sharded,recap"), code=2).err


def test_dropping_its_turns_does_not_undo_what_an_agent_did(cli, provider):
    provider.respond = repairs
    cli(*command(WORLD, "--settings=sharded", "--mitigation=rewrite", "--limit=1"))
    rows = read_lines("run/conversations.jsonl")
    assert len(rows) == 2 and all(row["stop"] in ("solved", "exhausted") for row in rows)


def test_explain_finds_the_early_action_and_a_fork_undoes_it(cli, provider):
    def hasty(body):
        is_first = len(heard(body["messages"])) == 1
        return acts_at_once(body) if is_first or wanted(body) else "Go on."

    provider.respond = hasty
    cli(*command(WORLD, "--settings=full,sharded", "--limit=1"))
    [why] = cli("explain", "run", WORLD, "--json").rows
    assert (why["turn"], why["cause"]) == (1, "early_action") and "red" in why["quote"]
    forked = cli(
        "fork", "run", "lamps/0", "--turn=1", "--reply=Go on.", "--runs=2", WORLD, "--json"
    )
    assert {row["score"] for row in forked.rows} == {100}
    assert "It was white." in cli("show", "run", "lamps/0").out


def test_an_episode_steps_through_calls():
    episode = sharder.Episode("lamps.jsonl", "lamps/0", "full", environment="lamps:Lamps")
    episode.reset()
    function = {"name": "paint", "arguments": '{"room": "hall", "colour": "blue"}'}
    branch, step = episode.fork(), episode.step({"tool_calls": [{"function": function}]})
    assert step.messages[-1]["content"] == "It was white." and not step.done
    assert (episode.step("Done.").score, branch.step("Done.").score) == (100, 0)


def test_an_assistant_may_return_its_own_tool_messages():
    def agent(messages):
        call = {"id": "a", "type": "function", "function": {"name": "add", "arguments": "{}"}}
        return [
            *messages,
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "510"},
            {"role": "assistant", "content": answer(510)},
        ]

    dataset = write_crates(Path("crates.jsonl"), 1)
    sharder.evaluate(sharder.Experiment(dataset, agent, settings="full", runs=1, out="run"))
    [row] = read_lines("run/conversations.jsonl")
    assert row["score"] == 100 and row["turns"][0]["steps"][0]["results"][0]["text"] == "510"


def test_build_takes_tasks_with_no_answer(cli, provider):
    write_lines(Path("tasks.jsonl"), [sharder.Dataset("lamps.jsonl")["lamps/0"].gold["row"]])
    cli("build", "custom", "--from=tasks.jsonl", WORLD)
    provider.respond = repairs
    cli(*command(WORLD, "--settings=sharded", "--include-undecided", dataset="custom"))
    assert figures(cli) == {"sharded": (100, 2, 1, 1)}


def results_of(cli, provider, dataset, tool, *arguments):
    name = "query" if tool == "run_sql" else "code"
    calls = [(tool, {name: one}) for one in arguments]
    provider.respond = lambda body: "?" if heard(body["messages"], "tool") else Answer("", calls)
    path = ROOT / f"data/sharded/{dataset}-starter.jsonl"
    cli(*command("--tools", "--settings=full", "--limit=1", dataset=path))
    assert [one["function"]["name"] for one in provider.requests[0]["tools"]] == [tool]
    return heard(provider.requests[-1]["messages"], "tool")


def test_run_sql_reads_its_own_database_and_no_more(cli, provider, workspace):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    other = next((ROOT / "data/sharded/files").glob("*dogs.sqlite"))
    tables, rows, wide, *refused = results_of(
        cli, provider, "spider", "run_sql",
        "SELECT name FROM sqlite_master",
        endless,
        "SELECT hex(zeroblob(100000))",
        f"ATTACH '{other}' AS other",
        f"VACUUM INTO '{workspace}/copy'",
        "CREATE TABLE t(a)",
        "SELECT file FROM pragma_database_list",
        "SELECT nothing",
    )  # fmt: skip
    assert len(tables.splitlines()) > 1 and len(rows.splitlines()) == 52 and len(wide) < 4100
    assert all(one.startswith("Error") for one in refused) and not Path("copy").exists()


def test_run_python_reaches_no_answer_test_or_outside_file(cli, provider, workspace):
    files = [
        ROOT / "data/sharded/humaneval-starter.jsonl",
        next((ROOT / "data/raw/starter/humaneval").iterdir()),
        workspace / "lamps.py",
    ]
    value, folder, memory, long, *refused = results_of(
        cli, provider, "humaneval", "run_python",
        "6 * 7",
        "import os; print(sorted(os.listdir()))",
        "import gc; print(any('def che' + 'ck(' in repr(o) for o in gc.get_objects() "
        "if type(o) is dict and 'tests' in o))",
        "print('x' * 100_000)",
        *(f"print(open({str(file)!r}).read())" for file in files),
        "1 / 0",
    )  # fmt: skip
    assert (value.strip(), folder.strip(), memory.strip()) == ("42", "['stdin', 'stdout']", "False")
    assert len(long) < 4100 and all(one.startswith("Error") for one in refused)


def test_the_report_compares_a_model_with_tools_and_without(cli, provider):
    def respond(body):
        if results := heard(body["messages"], "tool"):
            return answer(results[0].strip())
        sum = " + ".join(re.findall(r"\d+", heard(body["messages"])[0]))
        return Answer("", [("run_python", {"code": sum})]) if body.get("tools") else answer(1)

    provider.respond, dataset = respond, write_crates(Path("crates.jsonl"), 2)
    cli(*command("--settings=full", dataset=dataset))
    cli(*command("--settings=full", "--tools", "--out=tools", dataset=dataset))
    rows = cli("report", "run", "tools", "--json").rows
    seen = {row["condition"]: (row["performance"], row["steps"]) for row in rows}
    assert seen == {"no --tools": (0, 0), "--tools": (100, 1)}


LEDGER = """
import sqlite3

class Ledger:
    def __init__(self, row):
        self.bills, self.balance = [{"n": 1}, {"n": 2}, {"n": 3}], 100
        self._connection = sqlite3.connect(":memory:")

    def pay(self, n: int = 1):
        self._connection.execute("SELECT 1")
        self.bills.remove({"n": n})
        self.balance -= 10

    def score(self, conversation):
        return self._connection.execute("SELECT ?", [self.balance == 70]).fetchone() == (1,)

Lamps = Ledger
"""


def test_progress_is_not_undoing_and_an_environment_keeps_to_one_thread(cli, provider):
    def respond(body):
        paid = len(heard(body["messages"], "tool"))
        return (
            "Paid."
            if paid == len(heard(body["messages"]))
            else Answer("", [("pay", {"n": paid + 1})])
        )

    write_world(LEDGER)
    provider.respond = respond
    cli(*command(WORLD, "--settings=sharded"))
    assert figures(cli) == {"sharded": (100, 3, 0, 0)}


def test_a_call_with_broken_arguments_is_not_run():
    write_world(LEDGER)
    episode = sharder.Episode("lamps.jsonl", "lamps/0", "full", environment="lamps:Lamps")
    episode.reset()
    step = episode.step({"tool_calls": [{"function": {"name": "pay", "arguments": '{"n": 2'}}]})
    assert step.results[0].failed and not step.results[0].changes


def test_the_guides_environment_runs(cli):
    guide = (ROOT / "docs/agents.md").read_text(encoding="utf-8")
    Path("library.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", guide, re.S)))
    Path("tasks.jsonl").write_text(re.search(r"```json\n(.*?)```", guide, re.S)[1])
    world = "--environment=library:Library"
    cli("build", "custom", "--from=tasks.jsonl", "--name=library", world)
    cli("eval", "library", world, "--assistant=library:reply", "--runs=1", "--out=run")
    assert figures(cli)["sharded"] == (0, 3, 0, 0)
