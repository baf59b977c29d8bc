"""The BFCL source."""

import json

import pytest

from sharder import SharderError, Skipped
from tests.conftest import write_lines
from tests.sources.reading import read
from tests.support.drafts import drafted
from tests.support.internals import task_named
from tests.support.paper_rows import exported, imported

REPO = "gorilla-llm/Berkeley-Function-Calling-Leaderboard"
REVISION = "61fc0608cfd831fcfbbaa676ebdfef0ed963eeda"
TASK = task_named("actions")


def question(id):
    turn = [{"role": "user", "content": "Ring the bell 3 times."}]
    return {"id": id, "question": [turn], "function": [{"name": "ring"}]}


def answer(id):
    return {"id": id, "ground_truth": [{"ring": {"times": [3]}}]}


def write_subset(folder, name, *ids):
    write_lines(folder / "possible_answer" / name, map(answer, reversed(ids)))
    return write_lines(folder / name, map(question, ids))


def test_the_starter_set_has_right_answers_and_shards_well(score):
    items = read("bfcl", starter=True)
    rows = score("bfcl", [(item.id, TASK.gold_answer(item)) for item in items], "--starter")
    assert [row["score"] for row in rows] == [100] * 10
    for item in items:
        intent, *rest = (shard.text for shard in TASK.shard_by_rule(item))
        assert len(rest) >= 2
        assert all(value in " ".join(rest) and value not in intent for value in TASK.needs(item))


def test_ids_may_span_subsets_and_versions(tmp_path, score):
    write_subset(tmp_path / "data", "BFCL_v4_parallel_multiple.json", "parallel_multiple_0")
    write_subset(tmp_path / "data", "BFCL_v3_simple.json", "simple_0", "simple_1")
    replies = [
        ("bfcl/simple_python_1", "ring(times=3)"),
        ("bfcl/parallel_multiple_0", "ring(times=4)"),
    ]
    assert [row["score"] for row in score("bfcl", replies, "--from", tmp_path)] == [100, 0]


def test_a_known_bad_item_is_skipped_unless_it_is_asked_for(tmp_path):
    file = write_subset(tmp_path, "BFCL_v3_parallel.json", "parallel_83", "parallel_84")
    skipped = read("bfcl", file)[1]
    assert skipped.id == "bfcl/parallel_84" and "gold" in skipped.reason
    assert read("bfcl", tmp_path, ids=frozenset({"bfcl/parallel_84"}))[0].gold["calls"]


def test_the_faults_of_version_3_cost_only_their_own_items(tmp_path):
    file = write_subset(tmp_path, "BFCL_v3_simple.json", "simple_362", "simple_363")
    renamed = question("simple_363") | {"function": [{"name": "door.ring"}]}
    write_lines(file, [question("simple_362"), renamed])
    kept, skipped = read("bfcl", file)
    assert kept.id == "bfcl/simple_python_362" and "no schema" in skipped.reason
    assert read("bfcl", file, ids=frozenset({skipped.id})) == [skipped]
    for version, left_out in ((3, True), (4, False)):
        name = f"BFCL_v{version}_parallel_multiple.json"
        (entry,) = read("bfcl", write_subset(tmp_path, name, "parallel_multiple_141"))
        assert isinstance(entry, Skipped) == left_out


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (question("parallel_9"), "line 1: .*possible_answer.* parallel_9"),
        (question("parallel_0") | {"question": [[], []]}, "line 1: .*question"),
        (question("parallel_0") | {"function": [{"name": "knock"}]}, "ring.*schema"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    write_lines(write_subset(tmp_path, "BFCL_v4_parallel.json", "parallel_0"), [row])
    with pytest.raises(SharderError, match=cause):
        read("bfcl", tmp_path)


def test_missing_files_are_named(tmp_path):
    write_lines(tmp_path / "BFCL_v4_parallel.json", [question("parallel_0")])
    with pytest.raises(SharderError, match="possible_answer"):
        read("bfcl", tmp_path)
    with pytest.raises(SharderError, match="subset multiple"):
        read("bfcl", tmp_path, subset="multiple")


def test_only_the_subset_that_is_needed_is_fetched_once(hub, score):
    files = {
        "BFCL_v3_simple.json": json.dumps(question("simple_0")),
        "possible_answer/BFCL_v3_simple.json": json.dumps(answer("simple_0")),
    }
    hub.put(REPO, files, revision=REVISION)
    for _ in range(2):
        assert score("bfcl", [("bfcl/simple_python_0", "[ring(times=3)]")])[0]["score"] == 100
    assert hub.downloads == list(files)


def test_a_built_instruction_survives_the_papers_format():
    item = read("bfcl", starter=True)[0]
    row = exported(built := drafted(item, TASK.shard_by_rule(item)))
    assert imported(row).content == built.content and row["test_category"] == "parallel"


def test_the_papers_rows_are_reproduced(shared):
    rows = json.loads((shared / "cases" / "curated.json").read_bytes())
    for row in (row for row in rows if row["task"] == "actions"):
        assert (exported(imported(row)) | {"shards": row["shards"]}).items() <= row.items()
