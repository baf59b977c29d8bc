"""Training data from runs of assistants whose behaviour is known."""

import json
from itertools import count
from pathlib import Path

import pytest

import sharder
from tests.conftest import ROOT, read_lines
from tests.support import shop
from tests.support.chat_server import completion, said
from tests.support.known_assistants import write_crates

KNOWN = "tests.support.known_assistants:"
RIGHT, WRONG = "The answer is 510.", "Let me think it over. " * 5 + "The answer is 1."


@pytest.fixture
def export(cli):
    def rows(*flags):
        cli("export", "run", "--out", "rows.jsonl", *flags)
        return read_lines("rows.jsonl")

    return rows


@pytest.fixture
def crates(cli):
    """One instruction, twice in Full and in Sharded, for three assistants."""
    write_crates(Path("crates.jsonl"), 1)
    assistants = [f"--assistant={KNOWN}{name}" for name in ("waits", "sticks", "tosses")]
    cli("eval", "crates.jsonl", *assistants, "--settings=full,sharded", "--runs=2", "--out=run")


def play(cli, dataset, *flags):
    cli("eval", dataset, "--model=m", "--settings=full,sharded", "--out=run", *flags)


def roles(messages):
    return "".join(message["role"][0] for message in messages)


def test_chats_are_filtered_by_model_setting_and_score(crates, export):
    def found(*flags):
        rows = export(*flags)
        return sorted((r["model"].removeprefix(KNOWN), r["setting"], r["score"]) for r in rows)

    assert len(found()) == 12
    assert found("--setting=Sharded", "--max-score=0") == [
        *[("sticks", "sharded", 0)] * 2,
        ("tosses", "sharded", 0),
    ]
    assert found(f"--model={KNOWN}sticks,{KNOWN}tosses", "--min-score=100") == [
        *[("sticks", "full", 100)] * 2,
        ("tosses", "full", 100),
        ("tosses", "sharded", 100),
    ]


def test_a_preference_is_between_two_repeats_of_one_model_in_one_setting(crates, export):
    rows = sorted(export("--format=preferences"), key=lambda row: row["setting"])
    assert [roles(row["prompt"]) for row in rows] == ["su", "suauauauau"]
    for row in rows:
        assert row["model"] == f"{KNOWN}tosses"
        assert row["chosen"] == [{"role": "assistant", "content": RIGHT}]
        assert row["rejected"] == [{"role": "assistant", "content": WRONG}]
        assert (row["chosen_score"], row["rejected_score"]) == (100, 0)


def test_a_pair_ends_a_sharded_conversation_with_a_right_reply_from_full(crates, export):
    rows = export("--format=pairs")
    assert len(rows) == 6
    for row in rows:
        assert (roles(row["prompt"]), roles(row["full_prompt"])) == ("suauauauau", "su")
        assert row["completion"] == [{"role": "assistant", "content": RIGHT}]
        assert (row["sharded_reply"] == row["completion"]) == (row["sharded_score"] == 100)
    assert [row["sharded_score"] for row in export("--format=pairs", "--max-score=0")] == [0] * 3


def test_a_lucky_guess_is_neither_chosen_nor_given_a_reply_that_knows_more(cli, server, export):
    write_crates(Path("crates.jsonl"), 1)
    openings = count()

    def respond(body):
        is_full = "van" in said(body)[0]
        return RIGHT if is_full or (len(said(body)) == 1 and next(openings)) else WRONG

    server.respond = respond
    play(cli, "crates.jsonl", "--runs=2")
    assert sorted(row["score"] for row in export("--setting=sharded")) == [0, 100]
    assert export("--format=preferences") == []
    assert [row["sharded_score"] for row in export("--format=pairs")] == [0]


@pytest.mark.parametrize("format", ["chats", "pairs"])
def test_reasoning_is_kept_on_request(cli, server, export, format):
    shop.write_shop()
    server.respond = lambda body: completion(shop.patient(body), reasoning_content="Hm, pears.")
    play(cli, "shop", "--runs=1")
    assert "Hm, pears." not in json.dumps(export("--format", format))
    for row in export("--format", format, "--reasoning"):
        assert row.get("completion", row.get("messages"))[-1]["reasoning_content"] == "Hm, pears."
        assert "Hm, pears." not in json.dumps(row.get("prompt"))


def test_a_native_call_is_one_message_whose_arguments_are_an_object(cli, server, export):
    dataset = sharder.open_dataset(ROOT / "data/sharded/bfcl-starter.jsonl")
    first = next(iter(dataset))
    right = [
        {"function": {"name": name, "arguments": {k: v[0] for k, v in arguments.items()}}}
        for call in first.gold["calls"]
        for name, arguments in call.items()
    ]
    server.respond = lambda body: completion(
        None, tool_calls=right if first.full in said(body) else right[:1]
    )
    play(cli, dataset.path, "--runs=1", "--limit=1", "--native-tools")
    [row] = export("--format=pairs")
    [reply] = row["completion"]
    assert [call["function"]["arguments"] for call in reply["tool_calls"]] == [
        call["function"]["arguments"] for call in right
    ]
    assert roles(row["prompt"]).endswith("atu")
    assert row["tools"] == server.requests[0]["tools"]


def test_lost_instructions_are_chosen_by_their_mean_scores(crates, cli):
    def is_lost(name, *flags):
        out = Path(f"{name}{len(flags)}.jsonl")
        cli("export", "run", "--format=lost", f"--model={KNOWN}{name}", "--out", out, *flags)
        return out.exists()

    assert [is_lost(name) for name in ("waits", "sticks", "tosses")] == [False, True, False]
    assert not is_lost("tosses", "--min-score=0")  # it is no worse in Sharded


def test_min_score_says_how_often_full_must_be_solved(cli, server):
    shop.write_shop()
    tries = count()
    server.respond = lambda body: (
        shop.RIGHT if shop.FULL in said(body) and next(tries) else shop.WRONG
    )
    play(cli, "shop", "--runs=4")
    export = "export", "run", "--format=lost", "--out=lost.jsonl"
    assert "no file" in cli(*export).err and not Path("lost.jsonl").exists()
    assert "Wrote 1 instruction" in cli(*export, "--min-score=75").err


def test_lost_instructions_are_a_dataset_that_brings_its_databases(cli, server):
    source = sharder.open_dataset(ROOT / "data/sharded/spider-starter.jsonl")
    lost, *_ = source
    server.respond = lambda body: lost.gold["sql"] if lost.full in said(body) else "SELECT 1"
    play(cli, source.path, "--runs=1", "--limit=2")
    export = "export", "run", "--format=lost", "--out=elsewhere/lost.jsonl"
    cli(*export)
    written = sharder.open_dataset("elsewhere/lost.jsonl")
    assert list(written) == [lost]
    assert all(written.files.find(f).parent == written.files.folder for f in lost.files.values())
    cli(*export)
    cli("review", written.path, "--accept", lost.id)
    assert "exists already" in cli(*export, code=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "--model=other"), f"has no model other. It has {KNOWN}sticks"),
        (("run", "--format=pairs", "--setting=recap"), "no setting recap. It has full, sharded."),
        (("crates.jsonl", "--min-score=5"), "dataset"),
    ],
)
def test_a_filter_that_cannot_apply_is_refused(crates, cli, arguments, message):
    Path("rows.jsonl").write_text("earlier")
    assert message in cli("export", *arguments, "--out=rows.jsonl", code=2).err
    assert Path("rows.jsonl").read_text() == "earlier"
