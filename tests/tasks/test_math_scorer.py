"""Which number a math reply commits to, and whether it is right."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import Attachments, Item, Scoring, ScoringError
from tests.conftest import write_lines
from tests.tasks.inside import task_named, value_of

TASK = task_named("math")
QUESTION = "A ferry takes 6 cars a trip, and 30 cars wait. How many trips does it make?"


def item(gold="5"):
    return Item(id="ferry", task="math", full=QUESTION, gold={"answer": gold})


def read(reply):
    return TASK.extract(item().question(), reply)


def points(answer, gold, folder):
    return asyncio.run(TASK.score(item(gold), answer, Scoring(Attachments(folder)))).value


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("$40.00", "40"),
        ("6", "6"),
        (r"\boxed{40}", "40"),
        ("**40** dollars", "40"),
        ("It costs $12,500.", "12500"),
        ("3/4", "0.75"),
        (r"The fare is $\boxed{\$1{,}200}$ for 3 vans.", "1200"),
        (r"\[ \boxed{-\dfrac{3}{4}} \]", "-0.75"),
        (r"\boxed{2\frac{1}{2} \text{ hours}}", "2.5"),
        ("30 / 6 = 5\n#### 42", "42"),
        ("The balance is -$8.", "-8"),
        ("It makes twenty-one trips.", "21"),
        ("She has 9 pens, all told, I think.", "9"),
        ("So he needs 2 days to upload all 210 photos.", "2"),
        ("Since 44 cars wait, it sails 8 times.", "8"),
        ("It makes 5 trips. Shall I try it with 12 cars? Let me know!", "5"),
        ("So it makes 5 trips.\nCheck: 5 × 7 = 35.", "5"),
        ("The answer is 4. Wait, that is wrong. So it makes 5 trips.", "5"),
        ("It takes 2 hours and 5 minutes (or 125 minutes).", "125"),
        ("The gap between 4 vans and 9 cars is $7.", "7"),
        ("Answer: 30 cars take 5 trips.", "5"),
        ("It takes 90 minutes, or 1.5 hours.", "90"),
    ],
)
def test_the_answer_is_found(reply, gold, tmp_path):
    answer = read(reply).answer
    assert points(answer, gold, tmp_path) == 100


@pytest.mark.parametrize(
    "reply",
    [
        "Is the trip 60 miles each way?",
        "I need to know the load. For example, with 10 cars a trip, 30 / 10 = 3 trips.",
        "The vans take 2 + 3 = 5 trips. Please tell me how many lorries wait.",
        "That is 5 trips so far. What else is waiting?",
        "First, 30 / 6 = 5.\nNext, we multiply that by",
        "1. Count the cars.\n2. Divide.",
    ],
)
def test_questions_and_unfinished_working_are_no_attempt(reply):
    assert read(reply).answer is None


@pytest.mark.parametrize(
    "reply",
    [
        "If it is weekly, 12; if daily, 84.",
        "If vans count, it makes 7 trips. If not, it makes 5 trips.",
        r"\boxed{5} or \boxed{7}",
        "It makes 4-5 trips.",
        "It makes between 4 and 5 trips.",
    ],
)
def test_a_hedge_is_no_attempt(reply):
    reading = read(reply)
    assert (reading.answer, reading.hedged) == (None, True)


@pytest.mark.parametrize(
    ("answer", "gold", "value"),
    [
        ("$1,200.00", "1,200", 100),
        (r"\frac{3}{4}", "0.75", 100),
        ("12 apples", "12", 100),
        ("3/4", "4", 0),
        ("0.333", "1/3", 0),
        ("-12", "12", 0),
        ("12 or 84", "84", 0),
        (r"\sqrt{12}", "12", 0),
    ],
)
def test_what_a_judge_copies_is_compared_exactly(answer, gold, value, tmp_path):
    assert points(answer, gold, tmp_path) == value


def test_a_gold_answer_that_is_no_number_is_refused(tmp_path):
    with pytest.raises(ScoringError, match=r"ferry.*number"):
        TASK.prepare(item("several"), Scoring(Attachments(tmp_path)))


def test_an_intermediate_value_earns_nothing(score, tmp_path):
    source = write_lines(tmp_path / "test.jsonl", [{"question": QUESTION, "answer": "#### 5"}])
    replies = ["30 / 6 = 5\n5 × 2 = 10\nSo it makes 10 trips, 5 each way.", "It makes 5 trips."]
    rows = score("gsm8k", [("gsm8k/0", reply) for reply in replies], "--from", source)
    assert [(row["answer"], row["score"]) for row in rows] == [("10", 0), ("5", 100)]


PIECES = [*"1205.,/-=$?\n {}İ\0", "**", r"\boxed{", r"\frac", "{,}", "answer is ", "if ", " or "]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join))
def test_a_sure_answer_is_one_number(reply):
    reading = read(reply)
    assert not reading.sure or reading.answer is None or value_of(reading.answer, "en") is not None


@pytest.mark.parametrize(
    "reply",
    [
        "So 25 rolls are left.\nLet's check the answer:\n* Sold: 45 + 98 = 143 rolls",
        "Scenario A: 143 are left.\nScenario B: 25 are.\nI'll go with B.\nSo 25 rolls are left.",
        "Therefore, the number of rolls left is 25.\nIt has sold 143 rolls so far. Is that clear?",
    ],
)
def test_what_follows_or_precedes_a_conclusion_does_not_replace_it(score, reply):
    assert score("gsm8k", [("gsm8k-starter/0", reply)], "--starter")[0]["score"] == 100
