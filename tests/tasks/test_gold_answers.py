"""Gold answers in odd forms are graded as they were meant, or else get no score."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sharder
from sharder import Item
from tests.conftest import ROOT, write_lines
from tests.tasks.inside import outcomes, task_named

COLOURS = ["red", "green", "blue", "grey"]
LISTED = "Select all that apply.\nA. red\nB. green\nC. blue\nD. grey"


@pytest.mark.parametrize(
    ("row", "right", "wrong"),
    [
        ({"choices": COLOURS, "answer": ["B"]}, "B", "A"),
        ({"choices": COLOURS, "answer": '["green"]'}, "B", "A"),
        ({"choices": COLOURS, "answer": [0]}, "A", "B"),
        ({"choices": ["[1]", "[2]", "1"], "answer": "[2]"}, "B", "C"),
        ({"choices": ["cat", "dog", "cat"], "answer": "cat"}, "C", "B"),
        ({"choices": ["TT", "Tt", "tt"], "answer": "tt"}, "Answer: tt", "Answer: Tt"),
        ({"choices": ["Yes", "No"], "answer": False}, "B", "A"),
        ({"question": LISTED, "answer": ["B"]}, "Answer: green", "Answer: red"),
        ({"answer": [1]}, "The answer is 1.", "The answer is 2."),
        ({"answer": [r"\frac{1}{2}"]}, r"\boxed{0.5}", r"\boxed{2}"),
        ({"answer": False}, "No", "Yes"),
        ({"answer": True}, "Yes, it is.", "No"),
    ],
)
def test_a_gold_answer_is_read_as_it_was_meant(score, row, right, wrong):
    found = outcomes(score, {"question": "Which is it?"} | row, [right, wrong])
    assert found == {right: 100, wrong: 0}


def test_a_position_in_a_list_is_read_like_the_rest_of_its_column(score):
    rows = [{"question": "Which?", "choices": COLOURS, "answer": [n]} for n in (1, 0)]
    file = write_lines(Path("own.jsonl"), rows)
    assert [r["score"] for r in score("custom", [(0, "B"), (0, "A")], "--from", file)] == [100, 0]


@pytest.mark.parametrize(
    "row",
    [
        {"question": LISTED, "answer": ["B", "D"]},
        {"question": LISTED, "answer": ["green", "grey"]},
        {"question": "Which?", "choices": COLOURS, "answer": ["B", "D"]},
        {"question": "Which?", "choices": COLOURS, "answer": [1, 3]},
        {"question": "Which?", "choices": COLOURS, "answer": "B, D"},
    ],
)
def test_several_right_options_are_refused_by_name(cli, row):
    said = cli("build", "custom", "--from", write_lines(Path("own.jsonl"), [row]), code=2).err
    assert "several options" in " ".join(said.split())


def test_several_right_options_that_were_stored_get_no_score():
    item = Item(id="1", task="exact", full=LISTED, gold={"answers": ["B", "D"]})
    assert task_named("exact").unscorable(item)
    assert not task_named("exact").unscorable(item.replace(gold={"answers": ["B", "green"]}))


def test_a_contest_problem_with_only_its_examples_is_sharded_but_not_scored(cli, score):
    def cases(given, output):
        return json.dumps([{"input": given, "output": output, "testtype": "stdin"}])

    row = {
        "question_id": "q",
        "question_content": "Ann has N apples in a basket. Bob has twice as many apples as Ann. "
        "Nobody eats any of the apples. Print how many apples Bob has.\n\n"
        "Input\n\nThe input is one line with N.\n\nOutput\n\nPrint one integer.",
        "public_test_cases": cases("2", "4"),
    }
    rows = [row, row | {"question_id": "hidden", "private_test_cases": cases("3", "6")}]
    arguments = ("--from", write_lines(Path("contest.jsonl"), rows), "--subset", "all")
    replies = [(f"livecodebench/{id}", "```\ninput()\nprint(4)\n```") for id in ("q", "hidden")]
    shown, hidden = score("livecodebench", replies, *arguments[:2], code=1)
    assert shown["score"] is None and "only tests" in shown["error"]
    assert hidden["score"] == 0
    cli("build", "livecodebench", *arguments)
    assert len(list(sharder.open_dataset("livecodebench"))) == 2


def test_a_release_that_lacks_a_file_is_not_passed_off_as_whole(cli):
    Path("contests").mkdir()
    write_lines(Path("contests/test.jsonl"), [{"question_id": "q"}])
    assert "test2.jsonl" in cli("build", "livecodebench", "--from", "contests", code=2).err


@pytest.mark.parametrize(("shown", "points"), [("{tests}", None), ("{tests[0]}", 0)])
def test_asserts_that_are_all_in_the_prompt_give_no_score(score, shown, points):
    row = {"prompt": "Double it.", "tests": ["assert f(1) == 2", "assert f(2) == 4"]}
    arguments = ("--from", write_lines(Path("own.jsonl"), [row]), "--template", "{prompt} " + shown)
    (found,) = score("custom", [(0, "def f(x): return 2")], *arguments, code=int(points is None))
    assert found["score"] == points


def test_a_database_that_cannot_be_varied_gives_no_score(score):
    with closing(sqlite3.connect("notes.sqlite")) as database:
        database.executescript("CREATE TABLE t (a); CREATE VIRTUAL TABLE words USING fts5(b);")
    row = {"question": "List a.", "answer": "SELECT a FROM t", "database": "notes.sqlite"}
    replies = [(0, "SELECT a FROM t WHERE a > 3"), (0, "SELECT 1")]
    rows = score("custom", replies, "--from", write_lines(Path("own.jsonl"), [row]), code=1)
    assert all(one["score"] is None and "virtual tables" in one["error"] for one in rows)


def test_the_starter_sets_can_be_scored():
    for path in (ROOT / "data/sharded").glob("*-starter.jsonl"):
        assert not any(task_named(one.task).unscorable(one) for one in sharder.Dataset(path))
