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
from sharder.benchmark.simulation.settings import OneTurn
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
