"""The mistakes that the user makes in Revised, and the conversation around them."""

import json
import re
import sqlite3
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharder
from sharder import Attachments, ShardedInstruction
from tests.conftest import write_lines
from tests.support.chat_server import said
from tests.support.known_assistants import answer, heard, listens, worked_crates
from tests.tasks.inside import Revision, numbers, sql_fields, task_named, wrong_numbers

FILES = Attachments(Path("files"))


def mistakes(task, gold, *texts, **fields):
    shards = [{"text": text} for text in texts]
    one = ShardedInstruction(
        id="a", task=task, full=" ".join(texts), gold=gold, shards=shards, **fields
    )
    return {(one.right, one.wrong): one.traces for one in task_named(task).mistakes(one, FILES)}


def spellings(shard):
    return [spelling for _, spelling in wrong_numbers(shard, numbers(shard)[0])]


@pytest.mark.parametrize(
    ("shard", "nearest"),
    [
        ("It costs $2,400.00.", ["2,300.00", "2,500.00"]),
        ("Nine kids came.", ["Eight", "Ten"]),
        ("It opened in 2010.", ["2009", "2011"]),
        ("It takes 2 cups.", ["3", "4"]),
        ("It is 95% full.", ["90", "85"]),
        ("She works 6 days.", ["5", "4"]),
        ("From 8 to 9.", ["7", "6"]),
        ("b is -4", ["-5", "-3"]),
    ],
)
def test_a_wrong_number_is_near_and_written_alike(shard, nearest):
    assert spellings(shard)[:2] == nearest


@pytest.mark.parametrize(
    "shard",
    ["1 cup", "7 days a week", "at 3:30", "H2O", "on 2024-05-06", "the two banks", "2/5", "007"],
)
def test_a_number_that_is_tied_to_other_words_stays(shard):
    assert not spellings(shard)


@given(st.decimals(min_value=-(10**9), max_value=10**9, places=2) | st.integers(-999, 10**14))
def test_a_wrong_number_reads_back_as_itself(value):
    shard = f"It is {value:,} now."
    right = numbers(shard)[0]
    for wrong, spelling in wrong_numbers(shard, right):
        assert [one.value for one in numbers(spelling)] == [wrong] != [right.value]
        assert Fraction(1, 2) <= wrong / right.value <= 2


def test_in_math_the_story_must_still_work_out():
    gold = {"answer": "4", "solution": "<<30-6=24>>, and <<24/6=4>>"}
    assert not mistakes("math", gold, "How many?", "She is 41.", "6 go.", "6 share 30... or 30.")
    gold = {"answer": "7", "solution": "<<17-3=14>>, and <<14/2=7>>"}
    found = mistakes("math", gold, "How many?", "Ann, 41, has 17.", "She eats 3.", "She halves it.")
    assert found == {("17", "15"): ("6",), ("17", "19"): ("8",), ("3", "5"): ("6",)}


def test_a_query_gets_another_value_of_its_column():
    with closing(sqlite3.connect("zoo.sqlite")) as connection:
        connection.executescript(
            "CREATE TABLE pet (kind TEXT, home TEXT);"
            "INSERT INTO pet VALUES ('dog', 'Asia'), ('cat', 'Europe'), ('owl', 'Asia')"
        )
    sql = "SELECT count(*) FROM pet WHERE kind = \"dog\" AND home = 'Asia'"
    context, gold, files = sql_fields(sql, Path("zoo.sqlite"), FILES)
    texts = "Count Asian pets.", "It must be a dog.", "It lives in Asia."
    found = mistakes("database", gold, *texts, context=context, files=files)
    assert found == {("dog", "cat"): ("cat",)}


def test_a_call_gets_another_value_of_its_schema():
    unit = {"type": "string", "enum": ["celsius", "kelvin"]}
    context = {"functions": [{"name": "warm", "parameters": {"properties": {"unit": unit}}}]}
    gold = {"calls": [{"warm": {"unit": ["celsius"], "rate": [0.07]}}]}
    found = mistakes("actions", gold, "Warm it.", "In Celsius.", "By 7%.", context=context)
    assert found == {
        ("Celsius", "Kelvin"): ("kelvin",),
        ("7", "6"): ("6", "0.06"),
        ("7", "8"): ("8", "0.08"),
    }


def test_in_code_a_constant_of_the_solution_changes_and_no_example():
    gold = {"kind": "python", "solution": "    return [x for x in xs if x % 13 and x > 5]"}
    texts = "Filter 20 numbers.", "Drop multiples of 13.", "For example, 13 and 5 go.", "n >= 5"
    assert mistakes("code", gold, *texts).keys() == {("13", "12"), ("13", "14")}


@pytest.mark.parametrize("written", ["${}", "{}%", "'{}'", "{}"])
def test_the_correction_writes_a_value_as_its_shard_does(written):
    shard = f"Use {written.format(40)}."
    revision = Revision(shard=2, start=shard.index("40"), right="40", wrong="50")
    assert revision.as_written(shard) == (written.format(40), written.format(50))


def play(assistant, instruction=None, **options):
    dataset = write_lines(Path("set.jsonl"), [instruction or worked_crates(0)])
    episode = sharder.Episode(dataset, "crates/0", "revised", **options)
    steps = [episode.step(assistant(episode.reset()))]
    while not steps[-1].done:
        steps.append(episode.step(assistant(steps[-1].messages)))
    return episode.conversation, steps


def test_a_right_answer_counts_only_from_the_correction_on():
    drawn = set()
    for repeat in range(12):
        conversation, steps = play(lambda _: answer(510), repeat=repeat)
        *before, last = conversation.turns
        assert [step.grade.score for step in steps] == [None] * len(before) + [100]
        assert all(step.premature and not step.score for step in steps[:-1])
        revision = last.user.corrects
        assert [t.user.misstates for t in before if t.user.misstates] == [revision]
        told = " ".join(turn.user.text for turn in before)
        assert revision.wrong in told and revision.right not in told
        assert f"it is {revision.right}, not {revision.wrong}." in last.user.text
        drawn.add((revision.wrong, len(before)))
    assert len(drawn) > 6
    assert play(lambda _: answer(510), repeat=11)[0] == conversation


def test_every_shard_is_sent_once_and_the_final_turn_comes_last():
    for repeat in range(6):
        turns = play(lambda _: "Hm.", repeat=repeat, recipe=sharder.Recipe(final_turn=True))[
            0
        ].turns
        assert [shard for turn in turns for shard in turn.user.shards] == [1, 2, 3, 4, 5]
        assert len(turns) == 7 and "final answer" in turns[-1].user.text


def test_a_user_model_never_sees_the_right_value_too_early(server):
    def user(body):
        case = said(body)[0]
        number = re.findall(r"\d+", case.partition("Still unsaid:")[2].splitlines()[0])[-1]
        text = re.search(rf"^{number}\. (.*)", case, re.M)[1]
        return {"shard": int(number), "message": f"Oh, {text}"}

    server.respond = user
    conversation, _ = play(listens, user="u", repeat=1)
    revision = next(turn.user.corrects for turn in conversation.turns if turn.user.corrects)
    early = [text for text in map(json.dumps, server.requests) if "mistake" not in text]
    assert early and not any(revision.right in text for text in early)
    assert conversation.score == 100 and not any(t.user.fallback for t in conversation.turns)


def test_the_correction_is_in_the_instructions_language():
    _, steps = play(lambda _: "Hm.", worked_crates(0) | {"language": "de"})
    assert any(text.startswith("Entschuldigung") for text in heard(steps[-1].messages))
    finnish = worked_crates(0) | {"language": "fi"}
    with pytest.raises(sharder.SharderError, match="--wording correction=TEXT"):
        play(listens, finnish)
    recipe = sharder.Recipe(wording={"correction": "Anteeksi: {right}, ei {wrong}."})
    _, steps = play(lambda _: "Hm.", finnish, recipe=recipe)
    assert any(re.match(r"Anteeksi: \d+, ei \d+", text) for text in heard(steps[-1].messages))
