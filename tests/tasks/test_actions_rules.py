"""Sharding requests for function calls by rule."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import Item, Unshardable
from tests.tasks.inside import calls_fields, task_named

TASK = task_named("actions")


def item_of(full, answer):
    context, gold = calls_fields([{"name": "f"}, {"name": "g"}], answer)
    return Item(id="x", task="actions", full=full, context=context, gold=gold)


def texts(full, answer):
    return [shard.text for shard in TASK.shard_by_rule(item_of(full, answer))]


def test_a_list_gives_one_shard_a_call_and_shared_values_their_own():
    full = '"Quote the rent for a van with a deposit of $200, for 3 and 7 days."'
    assert texts(full, "[f(deposit=200, days=3), f(deposit=200, days=7)]") == [
        "Quote the rent for a van.",
        "Do it for 3 days.",
        "Do it for 7 days.",
        "Use a deposit of $200.",
    ]


def test_respectively_pairs_the_values_off():
    full = "Get the rainfall for Oslo and Lima over 3 days and 9 days respectively."
    assert texts(full, "[f(city='Oslo', days=3), f(city='Lima', days=9)]") == [
        "Get the rainfall.",
        "Do it for Oslo over 3 days.",
        "Do it for Lima over 9 days.",
    ]


def test_a_detail_of_one_call_names_that_call():
    full = "Plan a hike in Tyrol with a climb of 900 m and a hike in Wales with a climb of 400 m."
    assert texts(full, "[f(area='Tyrol', climb=900), f(area='Wales', climb=400)]") == [
        "Plan a hike.",
        "Plan a hike in Tyrol.",
        "For Tyrol, use a climb of 900 m.",
        "Plan a hike in Wales.",
        "For Wales, use a climb of 400 m.",
    ]


def test_a_step_that_leans_on_another_stays_with_it():
    full = (
        "Can you find a ferry from Split? It must take 2 bikes. "
        "After that, book a cabin for 3 nights. Could you do that for me?"
    )
    assert texts(full, "[f(port='Split', bikes=2), g(nights=3)]") == [
        "Can you find a ferry?",
        "Can you find a ferry from Split? It must take 2 bikes.",
        "Book a cabin for 3 nights. Could you do that for me?",
    ]


def test_lists_that_only_their_order_ties_together_stay_whole():
    full = "Work out my profit. I bought lamps at $10 and $20. I sold them at $15 and $35."
    shards = texts(full, "[f(cost=10, price=15), f(cost=20, price=35)]")
    assert any("$10 and $20" in shard for shard in shards)
    assert any("$15 and $35" in shard for shard in shards)


def test_a_request_without_values_is_refused():
    with pytest.raises(Unshardable, match="arguments"):
        texts("Do the usual.", "[f(a=1)]")


def test_needs_are_spelled_as_in_the_request():
    item = item_of(
        "Grow $1,500 at 4% in new york.", "[f(sum=1500, a_rate=0.04, at='New York', n=1)]"
    )
    assert TASK.needs(item) == ["1,500", "4", "new york"]
    assert TASK.secrets(item) == ["a_rate"]


WORDS = 'Find|can you|the|first|has|of|with|for|in|and|,|.|?|then|if|it|Oslo|Lima|3|9|days|"|both'


@given(st.lists(st.sampled_from([*WORDS.split("|"), "respectively"]), max_size=25).map(" ".join))
def test_no_value_is_lost_from_any_request(full):
    item = item_of(full, "[f(city='Oslo', days=3), f(city='Lima', days=9)]")
    with suppress(Unshardable):
        said = " ".join(shard.text for shard in TASK.shard_by_rule(item))
        assert all(value in said for value in TASK.needs(item))
