"""Reviewers' copies, their disputes and their agreement."""

import json
import random
import shutil
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path

import pytest

from sharder import Dataset, Review, Reviewer, Shard, Verdict, decide, edit, merge_reviews
from tests.conftest import read_lines, write_lines
from tests.support.drafts import LOST, PATH, PEARS, TEXTS, draft, states, store, stored
from tests.support.internals import Filter, by_doubt, draw, undo

DOZEN, TWELVE = "A cook buys a dozen pears.", "A cook buys twelve pears."


def copy_for(name, of=PATH):
    return Dataset(shutil.copy(of, f"{name}.jsonl"))


def say(dataset, id, action, name=None):
    """An action that is no decision is the new text of shard 2."""
    reviewer, seen = Reviewer(dataset.name if name is None else name, person=True), dataset[id]
    with dataset:
        if action in ("accept", "reject"):
            return decide(dataset, seen, action, reviewer)
        return edit(dataset, seen, [seen.shards[0], Shard(text=action), *seen.shards[2:]], reviewer)


def reviewed(name, *actions, id="a"):
    copy = copy_for(name)
    for action in actions:
        say(copy, id, action)
    return copy.path


def retype(path, old, new):
    rows = read_lines(path)
    for shard in rows[0]["shards"]:
        shard["text"] = shard["text"].replace(old, new)
    write_lines(path, rows)


def wordings(instruction):
    return {shards[1].text for shards in instruction.versions.values()}


def unrecorded(*said):
    """As earlier releases stored reviews. Each is a name, an action and a day."""
    one = draft()
    reviews = (
        Review(
            action=action,
            content=one.content,
            reviewer=name,
            person=name != "bot",
            at=datetime(2026, 1, int(day), tzinfo=UTC),
        )
        for name, action, day in map(str.split, said)
    )
    return one.replace(reviews=tuple(reviews))


def test_no_place_in_a_stored_list_accepts_what_others_rejected():
    for said in permutations(["ann reject 1", "bob reject 2", "cy accept 3"]):
        assert unrecorded(*said).review == "disputed"


@pytest.mark.parametrize(
    ("said", "state"),
    [
        (["ann reject 1", "ann accept 2"], "accepted"),
        (["ann accept 1", "bob reject 2", "ann reject 3"], "rejected"),
        (["ann accept 1", "ann accept 1"], "accepted"),
        (["ann accept 1", "ann reject 2", "ann accept 1"], "rejected"),
        (["bot reject 1", "ann accept 2"], "accepted"),
        (["ann reject 1", "bot accept 2"], "disputed"),
        (["root reject 2", "root accept 1"], "disputed"),
    ],
)
def test_stored_reviews_that_do_not_say_what_they_saw(said, state):
    store(unrecorded(*said))
    assert states() == {"a": state}
    say(Dataset(PATH), "a", "accept", "lead")
    assert states() == {"a": "accepted"}


def test_stored_copies_by_one_name_are_told_apart():
    store("a")
    store(unrecorded("root reject 1"), path="one.jsonl")
    store(unrecorded("root accept 2"), path="two.jsonl")
    assert merge_reviews(PATH, ["one.jsonl", "two.jsonl"]).disputed == ["a"]


def test_in_one_file_a_decision_overrules_only_what_it_saw():
    dataset = store("a")
    stale, ann, bob = dataset["a"], Reviewer("ann"), Reviewer("bob")
    decide(dataset, stale, "accept", ann)
    assert decide(dataset, stale, "reject", ann).instruction.review == "rejected"
    assert decide(dataset, stale, "accept", bob).instruction.review == "disputed"
    settled = decide(dataset, dataset["a"], "accept", bob)
    assert states() == {"a": "accepted"}
    undo(dataset, settled)
    assert states() == {"a": "disputed"}


@pytest.mark.parametrize("names", [("ann", "bob", "cy"), ("root",) * 3, ("",) * 3])
def test_a_dispute_is_held_back_until_it_is_settled(cli, server, names):
    store(draft("failed", [LOST]), "agreed", "a")
    copies = [copy_for(f"copy{n}") for n in range(3)]
    for copy, name, action in zip(copies, names, ["reject", "reject", "accept"], strict=True):
        say(copy, "a", action, name)
        say(copy, "agreed", "accept", name)
    merge = ("review", "shop", "--merge", *(copy.path for copy in copies), "--json")
    figures = {"instructions": 2, "share": pytest.approx(2 / 3), "alpha": pytest.approx(3 / 8)}
    assert cli(*merge).rows == [{"added": 6, "disputed": ["a"], **figures}]
    assert states() == {"failed": "pending", "agreed": "accepted", "a": "disputed"}

    status = cli("status", "shop").out
    assert "1 ready" in status and ["disputed", "1", "a"] in map(str.split, status.splitlines())
    assert [(row["disputed"], row["pending"]) for row in cli("status", "--json").rows] == [(1, 1)]
    evaluate = ("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1)
    assert "1 disputed" in cli(*evaluate, "--include-undecided").err
    assert len(server.requests) == 1
    publish = ("publish", "shop", "--repo", "me/shop", "--unreviewed", "--dry-run", "preview")
    cli(*publish)
    assert "1 disputed" in Path("preview/README.md").read_text()
    assert by_doubt(Dataset(PATH), Filter(flagged=True)) == ["a", "failed"]
    assert draw(Dataset(PATH), 5).ids == ["failed"]

    cli("review", "shop", "--accept", "a")
    assert cli(*merge).rows == [{"added": 0, "disputed": [], **figures}]
    assert stored("a").review == "accepted"


@pytest.mark.parametrize(("late", "state"), [("accept", "accepted"), ("reject", "disputed")])
def test_a_late_copy_reopens_a_dispute_only_if_it_differs(late, state):
    store("a")
    *early, last = reviewed("ann", "accept"), reviewed("bob", "reject"), reviewed("cy", late)
    merge_reviews(PATH, early)
    say(Dataset(PATH), "a", "accept", "ann")
    assert merge_reviews(PATH, last).agreement.share == pytest.approx(1 / 3)
    assert states() == {"a": state}


@pytest.mark.parametrize(
    ("ann", "bob", "state", "share"),
    [
        ([DOZEN, "accept"], [], "accepted", None),
        ([TWELVE, DOZEN], [], "pending", None),
        ([DOZEN, "accept"], [TWELVE, DOZEN, "accept"], "accepted", 1),
        (["reject", "accept"], ["accept"], "accepted", 1),
        ([DOZEN], [TWELVE], "disputed", 1),
        ([DOZEN, "accept"], [TWELVE, "accept"], "disputed", 1),
        ([DOZEN, "accept"], ["accept"], "disputed", 0),
        ([DOZEN, "accept"], ["reject"], "disputed", 0),
    ],
)
def test_edits_in_copies(ann, bob, state, share):
    store("a")
    merged = merge_reviews(PATH, [reviewed("ann", *ann), reviewed("bob", *bob)])
    assert (stored("a").review, merged.agreement.share) == (state, share)
    assert wordings(stored("a")) == {PEARS, *ann, *bob} - {"accept", "reject"}
    if state != "disputed":
        assert stored("a").texts == Dataset("ann.jsonl")["a"].texts


def test_what_was_said_before_the_copies_were_made_is_no_rival():
    store("a")
    say(Dataset(PATH), "a", DOZEN, "lead")
    say(Dataset(PATH), "a", "reject", "lead")
    merged = merge_reviews(PATH, [reviewed("ann", "accept"), reviewed("bob", "accept")])
    assert (stored("a").review, merged.agreement.share) == ("accepted", 1)
    assert merged.agreement.alpha is None


def test_an_edit_in_the_file_is_an_edit():
    store("a")
    ann, bob = reviewed("ann"), reviewed("bob", "accept")
    retype(ann, "12", "a dozen")
    assert merge_reviews(PATH, ann).disputed == []
    assert (stored("a").texts[1], wordings(stored("a"))) == (DOZEN, {PEARS, DOZEN})
    assert merge_reviews(PATH, [ann, bob]).disputed == ["a"]

    say(Dataset(PATH), "a", "accept", "lead")
    retype(PATH, "12", "twelve")
    assert merge_reviews(PATH, [ann, bob]).added == 0
    assert (stored("a").texts[1], stored("a").review) == (TWELVE, "pending")


def test_a_review_does_not_vouch_for_what_the_dataset_has_become():
    store("a")
    ann = reviewed("ann", "accept")
    retype(PATH, "12", "twelve")
    assert merge_reviews(PATH, ann).disputed == ["a"]
    assert wordings(stored("a")) == {PEARS, TWELVE}


def test_a_copys_journal_and_checks_are_read_and_it_is_left_alone():
    store("a")
    Path("ann").mkdir()
    copy = copy_for("ann/shop")
    new = edit(copy, copy["a"], copy["a"].shards[:-1], Reviewer("ann")).instruction
    verdict = Verdict(check="semantic", content=new.content, passed=False, findings=[LOST])
    copy.update("a", lambda one: one.with_verdicts(verdict))
    files = {path: path.read_bytes() for path in Path("ann").rglob("*.*") if path.is_file()}
    assert not read_lines(copy.path)[0]["reviews"]
    merge_reviews("shop", "ann/shop.jsonl")
    assert (stored("a").texts, stored("a").errors) == (list(TEXTS[:-1]), [LOST])
    assert {path: path.read_bytes() for path in files} == files


def accepted(instruction):
    review = Reviewer("bob").signed(instruction.content, "", action="accept")
    return instruction.replace(reviews=(review,)).to_line()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (draft("a").to_line() + draft("z").to_line(), "z is not in"),
        (draft("a", full="What else?").to_line(), "another original"),
        (draft("a").to_line() + accepted(draft("b", gold={"answer": "1"})), "another original"),
        (accepted(draft("b", texts=TEXTS[:2])), "another draft"),
        (draft("b").replace(shards=(Shard(text=" "),)).to_line(), "nothing in shard 1"),
        (draft("a").to_line() + b"{", "line 2"),
        (b"", "no instructions"),
        (None, "no such file"),
    ],
)
def test_a_copy_that_does_not_fit_stops_the_whole_merge(cli, lines, message):
    store("a", "b")
    before = PATH.read_bytes()
    if lines is not None:
        Path("bob.jsonl").write_bytes(lines)
    error = cli("review", "shop", "--merge", reviewed("ann", "accept"), "bob.jsonl", code=2).err
    assert "bob.jsonl" in error and message in error
    assert (PATH.read_bytes(), stored("a").reviews) == (before, ())


def test_a_line_that_was_redrafted_meanwhile_is_passed_over_if_nobody_worked_on_it():
    store("a", "b")
    ann = reviewed("ann", "accept")
    with Dataset(PATH) as dataset:
        dataset.update("b", lambda _: draft("b", texts=TEXTS[:2]))
    merge_reviews(PATH, ann)
    assert (stored("a").review, len(stored("b").shards)) == ("accepted", 2)


@pytest.mark.parametrize("arguments", [["x"], ["--json"], ["--merge", "x", "--accept", "a"]])
def test_flags_that_do_not_go_together(cli, arguments):
    store("a")
    assert "--merge" in cli("review", "shop", *arguments, code=2).err


def test_alpha_is_what_the_krippendorff_package_gives(cli):
    store(*"abcdefghij", "alone")
    for name, values in (("meg", "0100000010"), ("owen", "11100100001")):
        copy = copy_for(name)
        for id, value in zip(copy.ids, values, strict=False):
            say(copy, id, "accept" if value == "0" else "reject")
    found = merge_reviews(PATH, ["meg.jsonl", "owen.jsonl"]).agreement
    assert (found.instructions, round(found.share, 3), round(found.alpha, 3)) == (10, 0.6, 0.095)
    assert "0.10" in cli("review", "shop", "--merge", "meg.jsonl").out


@pytest.mark.parametrize("seed", range(12))
def test_order_and_repetition_change_nothing(seed):
    chance = random.Random(seed)
    store(*"abcd")
    copies = [copy_for(name) for name in ("ann", "bob", "cy")]
    for copy in copies:
        name = chance.choice([copy.name, "root"])
        for id in chance.choices("abcd", k=5):
            actions = {"accept", "reject", DOZEN, TWELVE} - {copy[id].texts[1]}
            say(copy, id, chance.choice(sorted(actions)), name)
        if chance.random() < 0.3:
            retype(copy.path, "pears", f"pears from {copy.name}")
        copy.refresh()

    files, outcomes = set(), set()
    for number, order in enumerate(permutations(copy.path for copy in copies)):
        at_once, one_by_one = copy_for(f"all{number}"), copy_for(f"each{number}")
        merge_reviews(at_once, order)
        files.add(at_once.path.read_bytes())
        for path in order:
            merge_reviews(one_by_one, path)
        for dataset in (at_once, one_by_one):
            before, again = dataset.path.read_bytes(), merge_reviews(dataset, order)
            assert (again.added, dataset.path.read_bytes()) == (0, before)
            each = [(one.review, one.texts, sorted(one.versions)) for one in dataset]
            outcomes.add(json.dumps([each, again.disputed, vars(again.agreement)]))
    assert len(files) == len(outcomes) == 1

    for one in at_once:
        theirs = [copy[one.id] for copy in copies]
        assert all(side.versions.keys() <= one.versions.keys() for side in theirs)
        said = {(review.key, review.content) for side in theirs for review in side.reviews}
        assert said <= {(review.key, review.content) for review in one.reviews}
        decided = {(side.review, side.content) for side in theirs if side.decision}
        assert one.review == "disputed" or decided <= {(one.review, one.content)}


def test_a_copy_is_never_taken_for_the_dataset(cli):
    store("a")
    copies = reviewed("ann", "accept"), reviewed("bob", "reject")
    before = Path(copies[1]).read_bytes()
    cli("review", "--merge", *copies, code=2)
    assert Path(copies[1]).read_bytes() == before
