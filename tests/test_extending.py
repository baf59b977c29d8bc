"""A transport, a setting and a task are each a new file, and one line in a registry."""

import sys

import pytest

from sharder.benchmark.simulation.registry import SETTINGS
from sharder.models.spec import TRANSPORTS
from sharder.tasks.registry import TASKS
from tests.conftest import write_lines
from tests.support.shop import write_shop

ADDITIONS = """
from sharder import Reading, Reply, Score, Task
from sharder.benchmark.simulation.conversation import Utterance
from sharder.benchmark.simulation.settings import OneTurn, Sharded
from sharder.models.spec import Transport

asked = []


class Echo(Transport):
    async def complete(self, request):
        asked.append(text := request.messages[-1]["content"])
        return Reply.of(text, input_tokens=1, output_tokens=1000)


class IntentOnly(OneTurn):
    name = "intent-only"
    about = "In Intent-only, the model is sent the intent alone."

    def say(self, state):
        return Utterance(text=state.instruction.texts[0], shards=(1,))


class Reversed(Sharded):
    name, user_chooses = "reversed", False

    def order(self, state, left):
        return left[::-1] if state.turns else left


class Length(Task):
    name = "length"

    def extract(self, question, reply):
        return Reading(reply)

    async def score(self, item, answer, scoring):
        return Score(value=100 * (len(answer) > 50))

    def gold_answer(self, item):
        return "a long reply"
"""


@pytest.fixture
def additions(monkeypatch, tmp_path):
    (tmp_path / "additions.py").write_text(ADDITIONS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(TRANSPORTS, "echo:", "additions:Echo")
    monkeypatch.setitem(SETTINGS, "intent-only", "additions:IntentOnly")
    monkeypatch.setitem(SETTINGS, "reversed", "additions:Reversed")
    monkeypatch.setitem(TASKS, "length", "additions:Length")
    yield __import__("additions")
    del sys.modules["additions"]


def test_each_gets_storing_pricing_estimates_and_the_report(cli, additions, tmp_path):
    write_shop()
    (row,) = cli("show", "shop", "--json").rows
    write_lines(tmp_path / "long.jsonl", [row | {"task": "length"}])
    command = ("eval", "long.jsonl", "--model=echo:1", "--settings=full,intent-only", "--runs=2")
    assert "echo:1" in cli(*command, "--dry-run").out
    assert "$4.0000" in cli(*command, "--price=0,1000").err
    cli(*command)
    rows = cli("report", "long", "--json").rows
    assert {row["setting"]: row["performance"] for row in rows} == {"full": 100, "intent-only": 0}
    assert len(additions.asked) == 4
    assert additions.IntentOnly.about in " ".join(cli("report", "long", "--details").out.split())


def test_a_setting_can_fix_the_order_of_the_shards(cli, additions, server):
    write_shop()
    server.respond = lambda body: "What does a melon cost?"
    cli("eval", "shop", "--model=m", "--settings=reversed", "--runs=1")
    (row,) = cli("show", "runs/shop", "--json").rows
    assert [turn["user"]["shards"] for turn in row["turns"]] == [[1], [5], [4], [3], [2]]


def test_an_added_task_is_a_scorer_unless_it_needs_more_than_an_answer(cli, additions, tmp_path):
    question = "Mina has 7 pens. She buys 4 pens. She loses 2 pens. How many pens has she now?"
    file = write_lines(tmp_path / "own.jsonl", [{"question": question, "answer": "nine"}])
    for refused in ("summary", "function", "data2text", "latex"):
        cli("build", "custom", "--from", file, "--scorer", refused, code=2)
    cli("build", "custom", "--from", file, "--scorer", "length")
    assert cli("show", "custom", "--json").rows[0]["task"] == "length"
