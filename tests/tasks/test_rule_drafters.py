"""The rules for prose and for database questions, and the text reading beneath them."""

import contextlib
import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharder
from sharder import Unshardable
from tests.sources.reading import read
from tests.tasks.inside import content_lemmas, numbers, quotes, task_named


def shards(task, full, **gold):
    item = sharder.Item(id="x", task=task, full=full, gold=gold)
    return task_named(task).shard_by_rule(item)


@pytest.mark.parametrize(
    ("full", "expected"),
    [
        (
            "Ines bakes 40 buns and sells 25 of them. "
            "If she eats 2 buns, how many does she have left?",
            "How many does Ines have left? | Ines bakes 40 buns. | "
            "Ines sells 25 of them. | Ines eats 2 buns.",
        ),
        (
            "A pen costs $1.50, and a pad costs $4. "
            "Dr. Okoye buys 3 pens and 2 pads. Find the total.",
            "Find the total. | A pen costs $1.50. | A pad costs $4. | "
            "Dr. Okoye buys 3 pens. | Dr. Okoye buys 2 pads.",
        ),
        (
            "Bo buys 3 figs and 2 limes for $5. He rests between 2014 and 2015. What did Bo pay?",
            "What did Bo pay? | Bo buys 3 figs and 2 limes for $5. | "
            "Bo rests between 2014 and 2015.",
        ),
        (
            "Ana's sister has 4 cats. She feeds them daily. "
            "How many meals does she serve in 3 days?",
            "How many meals does she serve? | Ana's sister has 4 cats. | "
            "She feeds them daily. | I'm asking about a period of 3 days.",
        ),
    ],
)
def test_a_word_problem_is_cut_only_where_each_part_stays_true(full, expected):
    assert " | ".join(shard.text for shard in shards("math", full)) == expected


@pytest.mark.parametrize(
    ("question", "sql", "expected"),
    [
        (
            "List the title and year of French films longer than 120 minutes, ordered by year.",
            "SELECT title, yr FROM movie WHERE country = 'France' AND mins > 120 ORDER BY yr",
            [
                "I'm looking for some films.",
                "Include the title of those films in the answer.",
                "Include the year of those films in the answer.",
                "Only include French films.",
                "Only include films longer than 120 minutes.",
                "I'd like the answer ordered by year.",
            ],
        ),
        (
            "How many ferries are there in each port?",
            "SELECT port, count(*) FROM ferry GROUP BY port",
            [
                "I have a question about ferries.",
                "Tell me how many ferries there are.",
                "I need a separate answer for each port.",
            ],
        ),
        (
            "Find the names of bands who played in 2014 and 2015.",
            "SELECT name FROM band WHERE yr = 2014 INTERSECT SELECT name FROM band WHERE yr = 2015",
            [
                "I'm looking for some bands.",
                "Include the names of those bands in the answer.",
                "Only include bands who played in 2014 and 2015.",
            ],
        ),
    ],
)
def test_a_database_question_gives_a_message_for_each_part(question, sql, expected):
    assert [shard.text for shard in shards("database", question, sql=sql)] == expected


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("three hundred and five, twenty-one", [305, 21]),
        ("$1,200.50 or -$3", [Fraction("1200.5"), -3]),
        ("two thirds of half a dozen", [Fraction(2, 3), 6]),
        ("1 1/2 cups, 3/4 full, ½ gone", [1.5, 0.75, 0.5]),
        ("2.5 million on the 3rd, twice", [2_500_000, 3, 2]),
        ("[1,100,200] for 3-5 days, up to 10^4", [1, 100, 200, 3, 5, 10_000]),
    ],
)
def test_numbers_are_read_in_any_spelling(text, values):
    assert [number.value for number in numbers(text)] == values


def test_an_apostrophe_opens_no_quotation():
    found = quotes("The girls' coach isn't at 'King's Cross' or \"Leeds\".")
    assert [quote.text for quote in found] == ["King's Cross", "Leeds"]


PIECES = (
    "If if and , . ? ; \n ( ) ' \" $5 3 1/2 half Ann she he buys has is not pens each of the for "
    "How many What List which that with ordered by films names number in between İ \u017fix"
)
TEXTS = st.lists(st.sampled_from(PIECES.split(" ")), max_size=25).map(" ".join) | st.text()


@given(TEXTS)
def test_prose_rules_keep_every_number_and_stay_within_the_text(text):
    with contextlib.suppress(Unshardable):
        made = shards("math", text)
        assert all(0 <= shard.span[0] <= shard.span[1] <= len(text) for shard in made)
        assert set(re.findall(r"\d", text)) == set(re.findall(r"\d", "".join(s.text for s in made)))


@given(TEXTS, st.sampled_from(["", "List the ", "How many ", "Which "]))
def test_database_rules_never_leak_the_query(text, opening):
    sql = "SELECT zebra, count(*) FROM films WHERE quartz = 'Xylo' GROUP BY zebra ORDER BY 2"
    with contextlib.suppress(Unshardable):
        said = " ".join(shard.text for shard in shards("database", opening + text, sql=sql))
        assert not {"zebra", "quartz", "xylo"} & set(content_lemmas(said))


@pytest.mark.parametrize(
    ("source", "items", "share"), [("gsm8k", 1319, 0.85), ("spider", 786, 0.7)]
)
def test_most_real_items_yield_sound_shards(shared, source, items, share):
    size, path = 40, shared / "sources" / source
    assert sum(isinstance(one, sharder.Item) for one in read(source, path)) == items
    built = sharder.build(sharder.BuildOptions(source, path=path, sample=size))
    assert built.passed + built.undecided + built.flagged.total() == size
    assert built.passed >= share * (size + built.dropped.total())
