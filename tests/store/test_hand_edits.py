"""An edit by hand stands, whether a command is running or a kill has left its journal."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sharder
from tests.conftest import read_lines, write_lines
from tests.support.shop import instruction, patient, write_shop

REVIEWER = sharder.Reviewer("a test", person=False)


def accept(dataset, id):
    sharder.decide(dataset, dataset[id], "accept", REVIEWER)


def reword(dataset, id, text):
    dataset.update(id, lambda one: one.replace(shards=(sharder.Shard(text=text), *one.shards[1:])))


def edit(path, index, **fields):
    rows = read_lines(path)
    rows[index] |= fields
    write_lines(path, rows)


def ids(path):
    return [row["id"] for row in read_lines(path)]


@pytest.fixture(params=["running", "killed"])
def finish(request):
    """Closes the dataset, as the command that has it open or as the next one."""

    def close(dataset):
        (dataset if request.param == "running" else sharder.Dataset(dataset.path)).close()
        assert not dataset.sidecar("journal").exists()
        return sharder.Dataset(dataset.path)

    return close


def test_a_deleted_line_stays_deleted(finish, caplog):
    accept(dataset := write_shop(2), "shop/0")
    accept(dataset, "shop/1")
    write_lines(dataset.path, read_lines(dataset.path)[1:])
    assert [(one.id, one.review) for one in finish(dataset)] == [("shop/1", "accepted")]
    assert "shop/0" in dataset.sidecar("journal.old").read_text()


def test_a_renamed_instruction_keeps_its_review(finish):
    accept(dataset := write_shop(), "shop/0")
    edit(dataset.path, 0, id="pears")
    assert [(one.id, one.review) for one in finish(dataset)] == [("pears", "accepted")]


def test_edits_of_different_fields_both_stand(finish):
    reword(dataset := write_shop(), "shop/0", "By a command.")
    accept(dataset, "shop/0")
    edit(dataset.path, 0, meta={"note": "mine"}, split="dev")
    (one,) = finish(dataset)
    assert (one.meta, one.split) == ({"note": "mine"}, "dev")
    assert (one.texts[0], one.review) == ("By a command.", "accepted")
    assert not dataset.sidecar("journal.old").exists()


def test_in_a_clash_the_file_stands_and_the_other_text_is_kept(cli):
    reword(dataset := write_shop(), "shop/0", "By a command.")
    edit(dataset.path, 0, shards=[{"text": "By hand."}])
    message = cli("review", "shop", "--accept", "shop/0").err
    assert "shop/0" in message and "(shards)" in message
    assert sharder.Dataset(dataset.path)["shop/0"].texts == ["By hand."]
    assert "By a command." in dataset.sidecar("journal.old").read_text()


def test_a_review_that_is_removed_by_hand_stays_removed(finish):
    with write_shop() as dataset:
        accept(dataset, "shop/0")
    dataset.update("shop/0", lambda one: one.replace(meta={"seen": True}))
    edit(dataset.path, 0, reviews=[])
    assert [(one.review, one.meta) for one in finish(dataset)] == [("pending", {"seen": True})]


def test_a_checkout_stands_and_git_sees_no_working_file(finish):
    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    dataset = write_shop(3)
    git("init"), git("add", "data"), git("commit", "-m", "Three")
    dataset.add(*map(instruction, (3, 4, 5)))
    accept(dataset, "shop/4")
    git("checkout", "data")
    assert len(finish(dataset)) == 3
    assert git("ls-files", "-co", "--exclude-standard", "data") == "data/sharded/shop.jsonl\n"


def test_a_running_command_neither_restores_nor_passes_over_a_deleted_line(cli, server):
    path = write_shop(3).path
    rest = read_lines(path)[:2]

    def respond(body):
        if len(server.requests) == 1:
            write_lines(path, rest)
        return patient(body)

    opened, server.respond = sharder.Dataset(path), respond
    message = cli("validate", "shop", "--model", "m", "--concurrency", 1, code=2).err
    assert "shop/2" in message and "deleted" in message
    opened.add(instruction(2))
    assert ids(path) == ["shop/0", "shop/1"]


def test_an_edit_while_the_file_is_being_rewritten_stands(monkeypatch):
    accept(dataset := write_shop(), "shop/0")
    edits = [lambda: edit(dataset.path, 0, meta={"late": True})]
    monkeypatch.setattr(os, "fsync", lambda _: edits and edits.pop()())
    dataset.close()
    (one,) = sharder.Dataset(dataset.path)
    assert (one.meta, one.review) == ({"late": True}, "accepted")


def test_new_instructions_are_in_the_file_at_once_and_a_torn_one_is_dropped():
    dataset = sharder.Dataset(path := Path("new.jsonl"))
    dataset.add(instruction(0), instruction(1))
    assert ids(path) == ["shop/0", "shop/1"]
    path.write_bytes(path.read_bytes()[:-50])
    sharder.Dataset(path).add(instruction(2))
    path.write_bytes(path.read_bytes().rstrip())
    sharder.Dataset(path).add(instruction(3))
    assert ids(path) == ["shop/0", "shop/2", "shop/3"]


def format_1_journal(dataset):
    """It accepts shop/0, adds shop/7, and gives that a `meta`."""
    first, added = dataset["shop/0"], instruction(7)
    review = REVIEWER.signed(first.content, "", action="accept")
    entries = [
        (first.content, first.replace(reviews=(review,))),
        ("new", added),
        (added.content, added.replace(meta={"a": 1})),
    ]
    journal = dataset.sidecar("journal")
    journal.write_bytes(b"".join(f"{kind} ".encode() + one.to_line() for kind, one in entries))
    return journal


def test_a_journal_of_format_1_opens_whole():
    format_1_journal(dataset := write_shop(2))
    shutil.copytree("data", "copy", copy_function=shutil.copyfile)
    for path in (dataset.path, Path("copy/sharded/shop.jsonl")):
        accept(sharder.Dataset(path), "shop/7")
        opened = sharder.Dataset(path)
        assert [one.review for one in opened] == ["accepted", "pending", "accepted"]
        assert opened["shop/7"].meta == {"a": 1}


def test_an_edit_under_a_journal_of_format_1_stops_the_command(cli):
    journal = format_1_journal(dataset := write_shop(2))
    os.utime(journal, (time.time() - 60,) * 2)
    write_lines(dataset.path, read_lines(dataset.path)[1:])
    assert "shop/7" in cli("status", "shop", code=2).err
    journal.touch()
    assert sharder.Dataset(dataset.path).ids == ["shop/1", "shop/7"]


STEPS = ("add", "accept", "reword", "delete", "meta", "no meta", "kill", "close")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9)), min_size=5, max_size=20))
def test_any_order_of_commands_edits_and_kills_loses_nothing(steps):
    shutil.rmtree("data", ignore_errors=True)
    dataset = write_shop(2)
    expected = {one.id: {"meta": one.meta, "text": one.texts[0], "reviews": 0} for one in dataset}
    for number, (step, choice) in enumerate(steps, 2):
        id = list(expected)[index := choice % len(expected)]
        dataset.refresh()
        if step == "add":
            dataset.add(new := instruction(number).replace(meta={"number": number}))
            expected[new.id] = {"meta": new.meta, "text": new.texts[0], "reviews": 0}
        elif step == "accept":
            accept(dataset, id)
            expected[id]["reviews"] += 1
        elif step == "reword":
            reword(dataset, id, f"Text {number}.")
            expected[id]["text"] = f"Text {number}."
        elif step == "delete" and len(expected) > 1:
            write_lines(dataset.path, [row for row in read_lines(dataset.path) if row["id"] != id])
            del expected[id]
        elif step.endswith("meta"):
            expected[id]["meta"] = {"step": number} if step == "meta" else {}
            edit(dataset.path, index, meta=expected[id]["meta"])
        elif step == "close":
            dataset.close()
        else:
            dataset = sharder.Dataset(dataset.path)
    dataset.close()
    assert expected == {
        row["id"]: {
            "meta": row["meta"],
            "text": row["shards"][0]["text"],
            "reviews": len(row["reviews"]),
        }
        for row in read_lines(dataset.path)
    }
