"""Guesses, the judge that settles them, fences in code, and questions in other scripts."""
# ruff: noqa: RUF001 - the characters that look like others are meant

import asyncio
from pathlib import Path

import pytest

import sharder
from tests.conftest import write_lines
from tests.tasks.inside import Grade, Item, Turn, Utterance, VerbatimUser, outcomes, task_named

ROW = {
    "question": "A teacher has 120 stickers. Each pupil gets 6. None are left. How many pupils?",
    "answer": 20,
}
LUCKY = "Suppose each got 6, then 120 / 6 = 20. But what does each one get?"


def test_a_lucky_guess_does_not_end_a_conversation(cli):
    cli("build", "custom", "--from", write_lines(Path("own.jsonl"), [ROW]))
    episode = sharder.Episode("custom", "custom/0")
    episode.reset()
    step = episode.step(LUCKY)
    assert (step.done, step.score, step.grade.by) == (False, 0, "guess")
    assert episode.step("So there are 20 pupils.").score == 100


def test_the_judge_settles_what_a_guess_would_withhold(score, server):
    server.respond = lambda body: {"kind": "answer_attempt", "answer": "20"}
    assert outcomes(score, ROW, [LUCKY], "--judge-model", "j") == {LUCKY: 100}


def test_a_judge_with_no_usable_reply_gives_a_lucky_guess_nothing(score, server):
    server.respond = lambda body: "Hard to say."
    honest = "If none are left, there are 20 pupils."
    assert outcomes(score, ROW, [LUCKY, honest], "--judge-model", "j") == {LUCKY: None, honest: 100}


def test_a_judge_cannot_drop_a_sign(score, server):
    server.respond = lambda body: {"kind": "answer_attempt", "answer": "20"}
    replies = ["It might be -20.", "It might be 20%.", "It might be 20, not -20."]
    assert list(outcomes(score, ROW, replies, "--judge-model", "j").values()) == [0, 0, 100]


@pytest.mark.parametrize(
    "inside",
    [
        '    """Use:\n    ```\n    f(1)\n    ```\n    """',
        "    '''Use:\n    ```python\n    f(1)\n    ```\n    '''",
        '    text = """\n```\n"""',
        '    """It strips a closing ```\n    """',
        "    # ```\n    # f(1)\n    # ```",
        "    # It strips a closing ```",
        '    fence = "```"',
    ],
)
@pytest.mark.parametrize("after", ["", "\nCall it:\n```python\nf(2)\n```", "\nSo:\n```\nf(2)\n```"])
def test_a_fence_inside_code_does_not_end_it(inside, after):
    code = f"def f(x):\n{inside}\n    return x"
    item = Item(id="1", task="code", full="Write f.")
    assert task_named("code").extract(item, f"```python\n{code}\n```{after}").answer == code


def test_a_fence_after_a_last_comment_ends_the_code():
    reply = "```python\ndef f(x):\n    return x  # done```\nSo:\n```\nf(2)\n```"
    answer = task_named("code").extract(Item(id="1", task="code", full="Write f."), reply).answer
    assert answer == "def f(x):\n    return x  # done"


@pytest.mark.parametrize(
    ("shards", "reply"),
    [
        (
            ["一共花了多少钱？", "她买了三个苹果。", "香蕉的价格是两元。"],
            "苹果我知道了。香蕉的价格是多少？",
        ),
        (["كم دفعت؟", "اشترت ثلاث تفاحات.", "سعر الموز درهمان."], "فهمت. ما سعر الموز؟"),
    ],
)
def test_the_free_user_answers_a_question_in_any_script(shards, reply):
    first = Utterance(text=shards[0], shards=(1,))
    turn = Turn(user=first, reply=reply, grade=Grade(kind="clarification"))
    assert asyncio.run(VerbatimUser().speak(shards, [turn], "0")).shards == (3,)
