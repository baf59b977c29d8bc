"""Importing and exporting the paper's format."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pyarrow.parquet
import pytest

from sharder import Review, Shard, Verdict, export_paper, open_dataset
from tests.conftest import ROOT, write_lines
from tests.support.internals import turn

TEXTS = ["How many jars are full?", "There are 9 jars.", "Two of the jars are empty."]


def math_row(id="jars/1", **changes):
    return {
        "task_id": id,
        "task": "math",
        "question": "There are 9 jars. Two are empty. How many are full?",
        "answer": "9 - 2 = 7\n#### 7",
        "shards": [{"shard_id": n, "shard": text} for n, text in enumerate(TEXTS, 1)],
    } | changes


SQL_ROW = {
    "task_id": "pantry/1",
    "task": "database",
    "fully_specified_question": "How many jars are there?",
    "reference_sql": "SELECT count(*) FROM jars",
    "db_id": "pantry",
    "schema_sql": "CREATE TABLE jars (id INTEGER)",
    "shards": [{"shard_id": 1, "shard": "I want a count."}, {"shard_id": 2, "shard": "Of jars."}],
}


def saved(*rows):
    Path("theirs.json").write_text(json.dumps(rows))
    return "theirs.json"


def exported(cli, name="theirs"):
    cli("export", name, "--out", "back.json")
    return json.loads(Path("back.json").read_bytes())


def change(id, how):
    with open_dataset("theirs") as dataset:
        dataset.update(id, how)


def edit(instruction):
    return instruction.replace(shards=(*instruction.shards[:2], Shard(text="2 jars are empty.")))


def reject(instruction):
    review = Review(
        action="reject",
        content=instruction.content,
        reviewer="me",
        person=True,
        at=datetime.now(UTC),
    )
    return instruction.replace(reviews=(review,))


@pytest.mark.parametrize(
    "shards",
    [
        [{"shard_id": n, "shard_text": text} for n, text in enumerate(TEXTS, 1)],
        [{"shard_id": n, "shard": text} for n, text in enumerate(TEXTS)],
        [{"shard_id": n, "shard": TEXTS[n - 1], "note": [n]} for n in (3, 1, 2)],
        [{"shard_id": id, "shard": TEXTS[n]} for id, n in (("10", 2), ("2", 0), ("9", 1))],
        [{"shard": text} for text in TEXTS],
    ],
)
def test_every_form_of_shards_is_read_in_order_and_written_back(cli, shards):
    row = math_row(shards=shards, checked={"by": None, "score": 1.0})
    cli("import", write_lines(Path("theirs.jsonl"), [row]))
    (instruction,) = open_dataset("theirs")
    assert (instruction.texts, instruction.review) == (TEXTS, "pending")
    assert (instruction.origin.drafter, instruction.edited) == ("import", False)
    assert exported(cli) == [row]


def test_edits_show_in_the_export_and_rejections_are_left_out(cli):
    from_zero = [{"shard_id": n, "shard_text": text} for n, text in enumerate(TEXTS)]
    cli("import", saved(math_row(shards=from_zero, note="kept"), math_row("jars/2")))
    change("jars/1", edit)
    change("jars/2", reject)
    assert "Left out 1 rejected" in cli("export", "theirs", "--out", "back.json").err
    (row,) = exported(cli)
    assert row["shards"][2] == {"shard_id": 3, "shard": "2 jars are empty."}
    assert row["note"] == "kept"


def test_importing_again_keeps_edits_and_verdicts_and_vouches_for_the_rest(cli):
    rows = [math_row(f"jars/{n}") for n in range(4)]
    cli("import", saved(*rows[:3]))
    change("jars/0", edit)
    change("jars/1", reject)
    assert "jars/0" in cli("import", saved(*rows), "--reviewed-by", "me").err
    dataset = open_dataset("theirs")
    assert [one.review for one in dataset] == ["pending", "rejected", "accepted", "accepted"]
    assert dataset["jars/0"].edited
    before = dataset.path.read_bytes()
    cli("import", "theirs.json", "--reviewed-by", "me")
    assert dataset.path.read_bytes() == before


def test_the_authors_release_is_known_by_its_hash(cli, monkeypatch):
    turn(monkeypatch, RELEASE_SHA256=sha256(Path(saved(math_row())).read_bytes()).hexdigest())
    cli("import", "theirs.json")
    decision = open_dataset("theirs")["jars/1"].decision
    assert (decision.action, decision.reviewer) == ("accept", "the paper's authors")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task_id": "jars/1"}, "used twice"),
        ({"task": "poetry"}, 'no task "poetry"'),
        ({"answer": "seven"}, "####"),
        ({"note": "half \ud83d"}, "ud83d"),
        ({"question": ""}, "empty"),
        ({"question": " \u200b\n"}, "empty"),
        (SQL_ROW | {"reference_sql": " "}, '"sql" is empty'),
        (SQL_ROW | {"schema_sql": ""}, '"schema" is empty'),
        ({"shards": []}, "shards"),
        ({"shards": [{"shard_id": 1, "shard": " "}]}, "shard 1 is empty"),
        ({"shards": [{"shard_id": 1, "text": "Hi"}]}, 'in "shard"'),
        ({"shards": [{"shard_id": 1, "shard": "Hi"}] * 2}, "shard_id"),
    ],
)
def test_a_bad_row_leaves_nothing_imported(cli, changes, cause):
    error = cli("import", saved(math_row(), math_row("jars/2") | changes), code=2).err
    assert "row 2" in error and cause in error
    assert not Path("data").exists()


def test_databases_are_needed_only_for_grading_and_can_come_later(cli):
    assert "database/pantry/pantry.sqlite" in cli("import", saved(SQL_ROW)).err
    assert exported(cli) == [SQL_ROW]
    (folder := Path("spider/database/pantry")).mkdir(parents=True)
    with closing(sqlite3.connect(folder / "pantry.sqlite")) as database:
        database.execute(SQL_ROW["schema_sql"])
    assert "will need" not in cli("import", "theirs.json", "--from", "spider").err
    dataset = open_dataset("theirs")
    assert dataset.files.path(dataset["pantry/1"].files["database"]).parent == dataset.files.folder
    assert exported(cli) == [SQL_ROW]


def test_neither_command_writes_over_its_input(cli):
    file = write_lines(Path("data/sharded/theirs.jsonl"), [math_row()])
    assert "--out" in cli("import", file, code=2).err
    cli("import", file, "--out", "ours.jsonl")
    assert "--out" in cli("export", "ours.jsonl", "--out", "ours.jsonl", code=2).err
    assert "already" in cli("import", "ours.jsonl", "--out", "x.jsonl", code=2).err
    assert not Path("x.jsonl").exists()


@pytest.mark.parametrize("name", ["curated", "damaged-shards"])
def test_the_real_files_come_back_equal(cli, shared, name):
    file = shared / "cases" / f"{name}.json"
    cli("import", file, "--from", shared / "sources" / "spider")
    assert exported(cli, name) == json.loads(file.read_bytes())


def test_a_starter_database_never_stands_in_for_the_users_own(cli):
    assert "will need" in cli("import", saved(SQL_ROW | {"db_id": "cinema"})).err
    starter = SQL_ROW | {"db_id": "cinema", "sharder": {"source": "spider-starter"}}
    assert "will need" not in cli("import", saved(starter), "--out", "starter.jsonl").err


def test_a_corrected_answer_is_the_one_that_is_exported(cli):
    cli("import", saved(math_row(answer="9 - 2 = 7\n#### 8")))
    change("jars/1", lambda one: one.replace(gold=one.gold | {"answer": "7"}))
    assert exported(cli)[0]["answer"] == "9 - 2 = 7\n#### 7"


def test_only_rows_of_a_benchmark_are_credited_to_it(cli):
    cli("import", saved(math_row("sharded-GSM8K/1"), math_row("gsm8k/2"), math_row("jars/3")))
    assert [one.source for one in open_dataset("theirs")] == ["gsm8k", "gsm8k", "custom"]


def test_text_that_an_edit_took_out_is_not_published(cli):
    cli("import", saved(math_row(shards=[{"shard": text} for text in TEXTS], note="kept")))
    change("jars/1", edit)
    cli("review", "theirs", "--accept", "jars/1")
    cli(
        "publish",
        "theirs",
        "--repo",
        "me/jars",
        "--dry-run",
        "hub",
        "--share",
        "meta.paper.note",
        "--share",
        "meta.paper.shards",
    )
    (row,) = pyarrow.parquet.read_table("hub/data/theirs.parquet").to_pylist()
    assert TEXTS[2] not in str(row) and "kept" in row["meta"]


def test_a_person_is_named_as_reviewer_only_on_the_command_line(cli):
    Path("sharder.toml").write_text('reviewed_by = "me"')
    assert "reviewed-by" in cli("import", saved(math_row()), code=2).err
    assert not Path("data").exists()


def test_an_export_leaves_out_what_failed_a_check(cli):
    cli("import", saved(math_row(), math_row("jars/2")))
    change("jars/1", lambda i: i.with_verdicts(Verdict(check="c", content=i.content, passed=False)))
    result = export_paper("theirs", "back.json")
    assert (result.written, result.rejected, result.flagged) == (1, 0, 1)
    assert [row["task_id"] for row in json.loads(Path("back.json").read_text())] == ["jars/2"]


def test_a_corrected_file_never_seems_to_be_imported(cli):
    cli("import", saved(math_row()))
    corrected = saved(math_row("jars/2"), math_row(answer="#### 8"))
    assert "jars/1" in cli("import", corrected, code=2).err
    assert open_dataset("theirs").ids == ["jars/1"]


@pytest.mark.parametrize(
    ("source", "blank"),
    [
        ("humaneval", {"prompt": ""}),
        ("humaneval", {"test": "\n"}),
        ("livecodebench", {"question_content": " "}),
        ("bfcl", {"fully_specified_question": [[{"role": "user", "content": ""}]]}),
        ("totto", {"references": [""]}),
        ("totto", {"table_highlighted_html": "<table><tr><td></td></tr></table>"}),
        ("summhay", {"query": ""}),
        ("summhay", {"insights": []}),
        ("summhay", {"insights": [{"insight_id": "a", "insight": ""}]}),
    ],
)
def test_an_empty_part_of_any_task_is_refused(cli, source, blank):
    export_paper(ROOT / f"data/sharded/{source}-starter.jsonl", "good.json")
    row = json.loads(Path("good.json").read_text())[0]
    assert "is empty" in cli("import", saved(row | blank), code=2).err
    assert not Path("data").exists()
