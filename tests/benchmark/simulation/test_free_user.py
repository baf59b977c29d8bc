"""Which shard the user sends when there is no user model."""

import asyncio
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharder
from tests.measure.user_choice import SETS, UNANSWERED, choices, chosen
from tests.support.shop import SHARDS, write_shop

FLOORS = {
    "odd lines": {"en": 0.63},
    "set aside": {"en": 0.65, UNANSWERED: 0.8, "ar": 0.3}
    | dict.fromkeys(["de", "es", "fr", "ru", "zh", "ja", "hi"], 0.5),
}


@pytest.mark.parametrize("name", FLOORS)
def test_held_out_questions_get_the_shard_that_answers(name):
    found = asyncio.run(choices(SETS[name]))
    for group, floor in FLOORS[name].items():
        assert sum(sent == due for sent, due in found[group]) >= floor * len(found[group]), group


@pytest.mark.parametrize(
    "reply",
    ["Can you tell me more?", "Kannst du mir mehr sagen?", "能告诉我更多信息吗\uff1f", "Hm."],
)
def test_a_vague_request_gets_the_next_shard_even_if_another_has_its_words(reply):
    shards = ["How many?", "Ann has 3", "tell me if Bo has more", "mehr sagen", "更多信息"]
    assert asyncio.run(chosen(shards, reply)) == 2


def test_a_script_that_has_no_vectors_is_matched_by_spelling():
    shards = ["ஒரு அறை பதிவு செய்.", "மதுரை நகரத்தில்", "இரண்டு இரவுகள்", "நான்கு பேர்"]
    assert asyncio.run(chosen(shards, "எத்தனை இரவுகளுக்கு?")) == 3


def test_of_two_shards_that_answer_alike_the_earlier_is_sent():
    shards = ["Plan a trip.", "by train", "it costs $40 a night", "a night it costs $40"]
    assert asyncio.run(chosen(shards, "What is the price?")) == 3


@given(st.lists(st.text(min_size=1), min_size=2, max_size=6), st.text())
def test_any_texts_give_an_unrevealed_shard(shards, question):
    assert 2 <= asyncio.run(chosen(shards, f"{question}?")) <= len(shards)


def test_answering_questions_loads_no_torch(server):
    write_shop()
    server.respond = lambda body: "What is the price of one melon?"
    command = "eval shop --model m --runs 1 --settings sharded --out run"
    python = [sys.executable, "-X", "importtime", "-m", "sharder"]
    done = subprocess.run([*python, *command.split()], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sharder.text.answering" in imported
    assert not imported & {"torch", "transformers", "sentence_transformers"}
    (conversation,) = sharder.Run.open("run").conversations()
    assert conversation.turns[1].user.text == SHARDS[4]
