"""The general tasks: short answers, multiple choice, BLEU and a judge."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import Item, Shard
from tests.conftest import write_lines
from tests.support.chat_server import said
from tests.support.drafts import drafted
from tests.tasks.inside import outcomes, task_named

STEM = "A bird is small. The bird has a colored chest. Which color is the chest?"
BIRD = {"question": STEM, "choices": ["red", "dark red", "blue", "E. coli"], "answer": "B"}


def test_a_choice_is_read_by_letter_or_by_text(score):
    expected = {
        "B": 100,
        "(b)": 100,
        "**B. dark red**": 100,
        "A bird like that is dark red.": 100,
        "The answer is B because of the chest.": 100,
        "The answer is a dark red": 100,
        "Answer: A\nWait, no.\n**Final answer:** \\boxed{B}": 100,
        "A. red is too bright\nB. dark red fits\nC. blue is wrong\n\nAnswer: Option B": 100,
        "I would go with (B) here.": 100,
        "Answer: B, I think": 100,
        "Answer: red": 0,
        "Answer: green": 0,
        "Answer: E. coli": 0,
        "The answer is not B.": 0,
        "Answer: A or B": None,
        "Answer: B, C": None,
        "Is it dark red?": None,
        "A. red\nB. dark red\nC. blue": None,
        "I need more details. Please provide the options.": None,
    }
    assert outcomes(score, BIRD, list(expected)) == expected


def test_a_short_answer_must_be_the_whole_answer(score):
    expected = {
        "c++": 100,
        "It is compiled.\n\n**Answer:** `C++`.": 100,
        "The answer is C++, because it has templates.": 100,
        "The language you describe is **C++**.": 100,
        "Answer: C": 0,
        "Answer: C++ or Rust": 0,
        "Answer: not C++": 0,
        "Do you mean C++?": None,
        "I don't know.": None,
    }
    assert outcomes(score, {"question": "Which?", "answer": "C++"}, list(expected)) == expected


def test_bleu_takes_the_best_of_several_references(score):
    row = {"question": "Ask the way.", "references": ["Where is the old mill?", "Which way?"]}
    replies = ["Where is the old mill?", "Where is the old barn?", "No"]
    same, near, far = outcomes(score, row, replies, "--scorer", "bleu").values()
    assert (same, far) == (100, 0) and 0 < near < 100


def test_the_judge_scores_each_answer_with_one_request(score, server, cli):
    server.respond = lambda body: {
        "reason": "So.",
        "correct": "tilt" in said(body)[0].split("<answer>")[1],
    }
    row = {"question": "Why are there seasons?", "answer": "The axis is {{ tilted }}."}
    replies = ["The sun is nearer.", "The tilt."]
    judged = outcomes(score, row, replies, "--scorer", "judge", "--judge-model", "j")
    assert list(judged.values()) == [0, 100]
    assert len(server.requests) == 2 and "{{ tilted }}" in said(server.requests[0])[0]
    arguments = ["--from", "own.jsonl", "--replies", "replies.jsonl", "--scorer", "judge"]
    assert "--judge-model" in cli("score", "custom", *arguments, code=2).err


@pytest.mark.parametrize(
    "full",
    [
        f"{STEM}\n\nA. red\nB. Vitamin A. brown\nC. blue\nAnswer:",
        f"{STEM} Options: (a) red, (b) Vitamin A. brown, or (c) blue",
        STEM.replace(" Which", "\nA) red\nB) Vitamin A. brown\nC) blue\nWhich"),
    ],
)
def test_the_options_stay_together_in_one_shard(full):
    task, item = task_named("choice"), Item(id="1", task="choice", full=full, gold={"answer": "A"})
    shards = task.shard_by_rule(item)
    assert [shard.text for shard in shards] == [
        "Which color is the chest?",
        "A bird is small.",
        "The bird has a colored chest.",
        "The options are:\nA. red\nB. Vitamin A. brown\nC. blue",
    ]
    assert all(full[slice(*shard.span)] == shard.text for shard in shards[:-1])
    draft = drafted(item, shards)
    swapped = Shard(text="A. blue\nB. Vitamin A. brown\nC. red")
    assert not task.audit(draft) and task.audit(draft.replace(shards=(*shards[:-1], swapped)))


PIECES = [
    "Answer:",
    "answer is",
    "\\boxed{",
    "}",
    "**",
    "(",
    ")",
    "A",
    "b",
    ".",
    " ",
    "\n",
    "?",
    "or",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_reply_can_be_read(reply):
    question = Item(id="1", task="choice", full="Which?\nA. (\nB. *").question()
    for name in ("exact", "choice", "bleu", "judged"):
        answer = task_named(name).extract(question, reply).answer
        assert answer is None or answer.lower() in reply.lower() or answer in "AB"


def test_a_quiz_is_built_and_evaluated_with_its_options_held_back(cli, server):
    server.respond = lambda body: "Answer: B" if "dark red" in str(body) else "What are my options?"
    cli("build", "custom", "--from", write_lines(Path("own.jsonl"), [BIRD]))
    cli("validate", "custom")
    cli("eval", "custom", "--model", "m", "--settings", "full,sharded", "--runs", 1, "--out", "run")
    assert [row["performance"] for row in cli("report", "run", "--json").rows] == [100, 100]
    assert any("dark red" not in str(body) for body in server.requests)
