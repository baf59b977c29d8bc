"""Reviewing from a script, and `sharder status`."""

import math
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.text import Text

from sharder import Changed, Dataset, Reviewer, SharderError, decide, edit
from tests.support.drafts import (
    DOUBTFUL,
    INTENT,
    LOST,
    PATH,
    PEARS,
    PLUMS,
    PRICE,
    TEXTS,
    draft,
    excerpts,
    states,
    store,
    stored,
)
from tests.support.internals import (
    FaultEstimate,
    Filter,
    ReviewSession,
    by_doubt,
    draw,
    edits,
    estimates,
    undo,
    wrap,
)

ME, OTHER = Reviewer("me", person=True), Reviewer("other")
SAMPLER = Reviewer("me", person=True, sampling=True)


def test_the_most_doubtful_come_first():
    dataset = store(
        "by-script",
        "by-person",
        "sound",
        draft("code", task="code"),
        draft("warned", [DOUBTFUL]),
        draft("unchecked", checked=False),
        draft("failed", [LOST]),
        draft("worse", [LOST, LOST.replace(kind="added")]),
    )
    decide(dataset, dataset["by-script"], "accept", OTHER)
    decide(dataset, dataset["by-person"], "accept", ME)
    pending = ["worse", "failed", "unchecked", "warned", "sound", "code"]
    assert by_doubt(dataset, Filter()) == pending
    assert by_doubt(dataset, Filter(scope="unconfirmed")) == [*pending, "by-script"]
    assert by_doubt(dataset, Filter(scope="all")) == [*pending, "by-script", "by-person"]
    assert by_doubt(dataset, Filter(flagged=True)) == ["worse", "failed"]
    assert by_doubt(dataset, Filter(task="code")) == ["code"]


def test_an_action_applies_only_to_what_was_seen():
    dataset, theirs = store("a"), Dataset(PATH)
    seen = dataset["a"]
    edit(theirs, seen, edits.delete(seen, 1), OTHER)
    with pytest.raises(Changed):
        decide(dataset, seen, "accept", ME)
    with pytest.raises(Changed):
        edit(dataset, seen, edits.delete(seen, 2), ME)
    assert [review.reviewer for review in stored("a").reviews] == ["other"]
    assert stored("a").standing == {}


def test_undo_leaves_what_others_did():
    dataset = store("a", "b")
    mine = decide(dataset, dataset["a"], "accept", ME)
    decide(dataset, dataset["a"], "reject", OTHER)
    undo(dataset, mine)
    assert [review.reviewer for review in stored("a").reviews] == ["other"]

    session = ReviewSession(dataset, ["a", "b"], ME)
    session.skip()
    session.edit(edits.delete(session.shown, 1))
    decide(dataset, dataset["b"], "accept", OTHER)
    with pytest.raises(Changed):
        session.undo()
    assert (stored("b").review, len(stored("b").shards)) == ("accepted", 3)
    assert (session.undo(), session.shown.id) == ("skip", "a")


@pytest.mark.parametrize("times", [0, 1, 51])
def test_an_edit_that_is_none_or_could_not_be_read_back_is_refused(times):
    dataset = store("a")
    with pytest.raises(SharderError):
        edit(dataset, dataset["a"], draft().shards * times, ME)
    assert stored("a") == draft()


def test_spans_stay_where_they_hold():
    one = draft()
    assert excerpts(edits.rewrite(one, 1, "There are a dozen pears."))[1] == PEARS
    assert excerpts(edits.rewrite(one, 1, "It was raining."))[1] is None
    assert excerpts(edits.add(one, 4, "The wrapping is free."))[4] == "Wrapping is free"
    assert excerpts(edits.move(one, 3, 0)) == [PRICE, INTENT, PEARS, PLUMS]
    assert excerpts(edits.merge(one, 1))[1] == f"{PEARS} {PLUMS}"
    assert excerpts(edits.merge(one, 0))[0] == INTENT  # not all that lies between them
    halves = ["The cook buys 7 plums,", "and the cook buys 3 limes."]
    assert excerpts(edits.split(one, 2, *halves))[2:4] == halves
    assert excerpts(edits.split(one, 2, "3 limes", "7 plums"))[2:4] == halves[::-1]


def test_the_editors_text():
    text = f"--- 4\r\n{PRICE}\n--- 1\n# What is it all?\n  fruit\n---\nWrapping is free\n--- 2\n\n"
    shards = edits.from_text(draft(), f"{text}--- end\n--- 3\nnot read")
    assert [s.text for s in shards] == [PRICE, "# What is it all?\n  fruit", "Wrapping is free"]
    assert excerpts(shards) == [PRICE, INTENT, "Wrapping is free"]
    assert edits.from_text(draft(), "\n") == ()


PIECES = st.sampled_from(["---", " 2", " end", "\\", "\n", "\r", " ", "#", "x", "\x1b", "\u2028"])
ODD_TEXT = st.lists(PIECES, max_size=8).map("".join)


@given(st.lists(ODD_TEXT, min_size=1, max_size=4), ODD_TEXT)
def test_any_shards_come_back_from_the_editor_unchanged(texts, full):
    one = draft(full=full, texts=texts)
    assert edits.from_text(one, edits.to_text(one)) == one.shards


@given(st.text("ab  \n語é\u0301", max_size=60), st.integers(4, 20))
def test_wrapping_hides_nothing(text, width):
    lines = [line.styled() for line in wrap(Text(text), Text("> "), width)]
    assert "".join(line.plain for line in lines).replace(" ", "") == ">" + "".join(text.split())
    assert all(cell_len(line.plain) <= width for line in lines)


def test_a_missing_editor(monkeypatch, tmp_path):
    monkeypatch.setenv("VISUAL", "no-such-editor")
    with pytest.raises(SharderError, match="Set EDITOR"):
        edits.run_editor(tmp_path / "shards.txt", "")


def test_the_estimate_is_about_what_was_sampled(cli):
    dataset = store(*(draft(f"n{n}", [LOST] if n < 30 else []) for n in range(100)))
    sample = draw(dataset, 10, flagged=True)
    edited, rejected, _skipped, *accepted, unreached = sample.ids
    edit(dataset, dataset[edited], edits.delete(dataset[edited], 1), SAMPLER)
    decide(dataset, dataset[rejected], "reject", SAMPLER)
    for id in (edited, *accepted):
        decide(dataset, dataset[id], "accept", SAMPLER)
    decide(dataset, dataset[unreached], "reject", ME)  # chosen, not drawn
    dataset.add(draft("built-later", [LOST]))

    (found,) = estimates(dataset)
    assert (found.faulty, found.judged, found.skipped, found.rest) == (2, 8, 1, 21)
    assert re.search(r" 30 pending failed\D*2 of 8", cli("status", "shop").out)
    assert draw(dataset, 12, flagged=True).ids[:10] == sample.ids

    second = draw(dataset, 5, seed=1)
    decide(dataset, dataset[second.ids[0]], "accept", Reviewer("model", sampling=True))
    assert (estimates(dataset)[1].rest, estimates(dataset)[1].by_person) == (91, False)

    shutil.rmtree(dataset.sidecar("samples"))
    assert "not recorded" in cli("status", "shop").out


@pytest.mark.parametrize(("population", "seen"), [(25, 20), (200, 20)])
def test_the_interval_covers_the_truth_95_times_in_100(population, seen):
    rest = population - seen
    intervals = [FaultEstimate(None, seen, k, 0, True, rest).interval for k in range(seen + 1)]
    for faulty in range(population + 1):
        covered = sum(
            math.comb(faulty, k) * math.comb(population - faulty, seen - k)
            for k, (low, high) in enumerate(intervals)
            if low <= (faulty - k) / rest <= high
        )
        assert covered / math.comb(population, seen) >= 0.95


def test_the_interval_in_a_large_population_is_clopper_and_pearsons():
    assert FaultEstimate(None, 20, 2, 0, True, None).interval == pytest.approx(
        (0.0123, 0.317), abs=1e-3
    )


def test_deciding_by_id(cli):
    store("a", "b", "c")
    cli("review", "shop", "--accept", "a", "--reject", "b", "--reason", "why", "--reviewer", "bot")
    rows = cli("status", "shop", "--json").rows
    assert [(row["id"], row["review"], row["reviewer"], row["person"]) for row in rows] == [
        ("a", "accepted", "bot", False),
        ("b", "rejected", "bot", False),
        ("c", "pending", None, None),
    ]
    assert (rows[1]["reason"], rows[1]["shards"]) == ("why", len(TEXTS))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shop"], "--accept ID"),
        (["shop", "--accept", "a", "--reject", "typo"], "no instruction typo"),
        (["shop", "--accept", "a", "--reject", "a"], "both"),
        (["shop", "--accept", "a", "--sample", "3"], "--sample"),
        (["hf:someone/shop", "--accept", "a"], "cache"),
    ],
)
def test_refusals_change_nothing(cli, arguments, message):
    store("a")
    assert message in cli("review", *arguments, code=2).err
    assert states() == {"a": "pending"}


def test_status_of_a_dataset(cli):
    store("a", draft("b", [LOST, LOST, DOUBTFUL]), draft("[/c]", [LOST]))
    outcome = cli("status", "shop")
    rows = [line.split() for line in outcome.out.splitlines()]
    assert ["pending", "3", "2", "failed", "a", "check"] in rows
    assert ["semantic", "1", "2", "0", "0"] in rows and ["lost", "error", "2", "b"] in rows
    assert "Next: sharder review shop --flagged" in outcome.err


def test_status_of_everything(cli, server):
    assert "Next: sharder build" in cli("status").err
    store("a", "b")
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 2, "--out", "runs/first")
    dataset, run = cli("status", "--json").rows
    assert (dataset["dataset"], dataset["pending"]) == ("shop", 2)
    assert run == {
        "run": "runs/first",
        "models": ["m"],
        "conversations": 4,
        "planned": 4,
        "batches": [],
    }
    PATH.with_name("broken.jsonl").write_text("{")
    outcome = cli("status", code=1)
    assert "broken.jsonl, line 1" in outcome.err and "runs/first" in outcome.out
