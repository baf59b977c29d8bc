"""An instruction with an empty part is never stored, evaluated or published."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharder
from tests.support.chat_server import said
from tests.support.shop import FULL, SHARDS, instruction, write_shop

BLANKS = st.text(" \t\r\n\xa0\u200b\u2028\u3000\ufeff\0", max_size=4)


def with_blank(part, blank=""):
    whole = instruction(1)
    return {
        "full": whole.replace(full=blank),
        "shard": instruction(1, texts=[*SHARDS, blank]),
        "gold": whole.replace(gold={"answer": blank}),
    }[part]


@given(st.sampled_from(["full", "shard", "gold"]), BLANKS)
def test_it_is_not_added(part, blank):
    with pytest.raises(sharder.SharderError, match="is empty"):
        sharder.Dataset("new.jsonl").add(instruction(), with_blank(part, blank))
    assert not Path("new.jsonl").exists()


def test_no_edit_makes_one_and_an_answer_of_zero_is_none():
    with write_shop() as dataset:
        seen = dataset.update("shop/0", lambda one: one.replace(gold={"answer": 0}))
        with pytest.raises(sharder.SharderError, match="shard 1 is empty"):
            sharder.edit(dataset, seen, [sharder.Shard(text=" ")], sharder.Reviewer("script"))


@pytest.mark.parametrize("part", ["full", "shard", "gold"])
def test_a_stored_one_opens_and_is_left_out_even_if_accepted(cli, server, part):
    Path("set.jsonl").write_bytes(instruction().to_line() + with_blank(part).to_line())
    cli("review", "set.jsonl", "--accept", "shop/0", "--accept", "shop/1")
    evaluated = cli("eval", "set.jsonl", "--model", "m", "--settings", "full", "--runs", 1)
    assert [said(body) for body in server.requests] == [[FULL]]
    published = cli("publish", "set.jsonl", "--repo", "me/set", "--dry-run", "hub")
    assert all(re.search(r"\b1 \D*empty", outcome.err) for outcome in (evaluated, published))
    assert [row["passed"] for row in cli("validate", "set.jsonl", "--json", code=1).rows] == [
        True,
        False,
    ]
