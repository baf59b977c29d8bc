"""`--scorer MODULE:NAME`: the user's own function."""

import asyncio
import sys
from pathlib import Path

import pytest

import sharder
from sharder import Attachments, Scoring, SharderError
from tests.conftest import write_lines
from tests.tasks.inside import task_named

ROW = {"prompt": "Write a note. It is about figs. Keep it short.", "words": ["fig", "plum"]}
CHECKS = """
from pathlib import Path
Path("imported").touch()
def share(row, reply):
    return 50 * sum(row["words"].pop() in reply for _ in range(2))
async def asks(row, reply):
    return reply.endswith("?")
def evaluates(row, reply):
    return eval(reply)
def lonely(reply): ...
"""
FROM = ("--from", "own.jsonl", "--scorer")


@pytest.fixture(autouse=True)
def checks(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("fig_checks.py").write_text(CHECKS)
    write_lines(Path("own.jsonl"), [ROW])
    yield
    sys.modules.pop("fig_checks", None)


@pytest.mark.parametrize(
    ("name", "replies", "scores"),
    [
        ("share", ["fig, plum", "<think>plum</think>fig", "pear"], [100, 50, 0]),
        ("asks", ["I like figs. Do you?", "That fig.", "Which fig?"], [100, 0, 0]),
        ("evaluates", ["__import__('numpy').True_", "12.5"], [100, 12.5]),
        ("evaluates", ["0", "__import__('sharder').Score(value=1)"], [0, 1]),
    ],
)
def test_the_function_gets_the_whole_row_and_any_reply(score, name, replies, scores):
    rows = score("custom", [(0, reply) for reply in replies], *FROM, f"fig_checks:{name}")
    assert [row["score"] for row in rows] == scores


def test_a_question_is_scored_where_one_was_asked_for(score):
    write_lines(Path("own.jsonl"), [ROW | {"prompt": "Write a question about figs."}])
    assert score("custom", [(0, "Which fig?")], *FROM, "fig_checks:asks")[0]["score"] == 100


@pytest.mark.parametrize("result", ["1", "1.0", "0.5"])
def test_a_score_that_may_be_out_of_one_stops_the_command(cli, result):
    replies = write_lines(Path("replies.jsonl"), [{"id": 0, "reply": result}])
    said = cli("score", "custom", "--replies", replies, *FROM, "fig_checks:evaluates", code=2)
    assert f"returned {result}" in said.err and "sharder.Score" in said.err


def test_a_function_that_fails_gives_an_error_and_never_a_zero(score):
    replies = ["1/0", "__import__('sys').exit(0)", "None", "101", "float('nan')", "'yes'"]
    rows = score("custom", [(0, r) for r in replies], *FROM, "fig_checks:evaluates", code=1)
    assert [row["score"] for row in rows] == [None] * len(replies)
    assert "ZeroDivisionError('division by zero') in line 9" in rows[0]["error"]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("fig_checks:absent", "Cannot load"),
        ("fig_checks.py:share", "MODULE:NAME"),
        ("fig_checks:lonely", "(row, reply)"),
    ],
)
def test_a_function_that_cannot_be_used_stops_the_build(cli, reference, message):
    assert message in " ".join(cli("build", "custom", *FROM, reference, code=2).err.split())


def test_a_dataset_imports_nothing_by_itself(cli, server):
    cli("build", "custom", *FROM, "fig_checks:share")
    del sys.modules["fig_checks"]
    Path("imported").unlink()
    for command in (["eval", "custom"], ["validate", "custom"]):
        refusal = cli(*command, "--model", "m", code=2).err
        assert "add --scorer fig_checks:share" in " ".join(refusal.split())
    with pytest.raises(SharderError, match="--scorer fig_checks:share"):
        sharder.Episode("custom", "custom/0")
    cli("status", "custom")
    cli("publish", "custom", "--repo", "me/figs", "--unreviewed", "--dry-run", "hub")
    assert "`--scorer fig_checks:share`" in Path("hub/README.md").read_text()
    assert not server.requests
    assert not Path("imported").exists()


def test_the_graders_version_follows_the_functions_code(cli):
    cli("build", "custom", *FROM, "fig_checks:share")
    (item,), task = sharder.open_dataset("custom"), task_named("function")
    scoring = Scoring(Attachments(Path()), scorers=["fig_checks:share"])
    assert asyncio.run(task.score(item, "fig", scoring)).value == 50
    before = task.grader_version(scoring)
    assert task.grader_version(scoring) == before
    Path("fig_checks.py").write_text(CHECKS.replace("50", "25"))
    assert task.grader_version(scoring) != before
