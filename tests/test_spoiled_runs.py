"""Format 2 scored replies that are no measurement. `format-2-spoiled/` has one of each kind.

Instruction 0 was solved and 7 was not. Then 1 came as reasoning, 2 timed out, 3 was all thinking,
4 was refused as too long, 5 had its start dropped, and 6 was cut off just after the right number.
"""

import json
import shutil
from pathlib import Path

import pytest

import sharder
from tests.support.shop import patient

RUN = Path("runs/shop")
EVAL = ("eval", "shop", "--model=m", "--settings=sharded", "--runs=1", "--param=seed=7")


@pytest.fixture(autouse=True)
def spoiled(server):
    shutil.copytree(Path(__file__).parent / "format-2-spoiled", Path(), dirs_exist_ok=True)
    manifest = json.loads((RUN / "run.json").read_text())
    (RUN / "run.json").write_text(json.dumps(manifest | {"endpoints": {"m": server.url}}))
    server.respond = patient


def scores():
    stored = {one.trial.id: one.score for one in sharder.Run(RUN).conversations()}
    return [stored[f"shop/{number}"] for number in range(8)]


def asked(server):
    return {int(str(body).split("Stall ")[1][0]) for body in server.requests}


def test_a_report_scores_none_of_them_and_changes_no_file(cli):
    before = (RUN / "conversations.jsonl").read_bytes()
    (row,) = cli("report", RUN, "--json").rows
    assert (row["performance"], row["conversations"], row["errors"]) == (50, 2, 6)
    assert scores() == [100, *[None] * 6, 0]
    assert (RUN / "conversations.jsonl").read_bytes() == before


def test_the_same_command_asks_again_and_a_higher_limit_asks_for_the_rest(cli, server):
    before = (RUN / "conversations.jsonl").read_bytes()
    assert "Estimate" in cli(*EVAL, "--max-tokens=1000", "--dry-run").out
    cli(*EVAL, "--max-tokens=1000")
    assert asked(server) == {1, 2, 3, 4, 5} and scores() == [*[100] * 6, None, 0]
    assert (RUN / "conversations.before-1.jsonl").read_bytes() == before
    server.requests.clear()
    cli(*EVAL, "--max-tokens=1000")
    assert server.requests == []
    cli(*EVAL, "--out", RUN)
    assert asked(server) == {6} and scores() == [*[100] * 7, 0]


def test_they_are_not_lent(cli, server):
    cli(*EVAL, "--max-tokens=1000", "--run-to-end")
    assert asked(server) == {1, 2, 3, 4, 5, 6}


def test_repeats_that_had_one_seed_show_no_spread(cli):
    cli(*EVAL, "--max-tokens=1000", "--runs=5")
    assert cli("report", RUN, "--json").rows[0]["unreliability"] is None
