import base64
import json
import pickle
import zlib
from itertools import pairwise
from pathlib import Path

import pytest

from sharder import Item, Skipped, Unshardable
from tests.conftest import STARTER, read_lines, write_lines
from tests.sources.reading import MOST_UNPACKED_BYTES, RAW, read
from tests.support.drafts import drafted
from tests.support.internals import task_named
from tests.support.paper_rows import exported, imported

CODE = task_named("code")
CONTEST = read_lines(STARTER / "livecodebench" / "problems.jsonl")
PROGRAM = {
    "question_id": "own_a",
    "question_content": "There are N crates.\nFind their total weight.\n\nInput\n\n"
    "The input has this format:\nN\nW_1 ... W_N\n\nOutput\n\nPrint the answer.\n\nConstraints\n\n"
    "- 1 <= N <= 9\n\nSample Input 1\n\n2\n3 4\n\nSample Output 1\n\n7\n\nBoth count.",
    "difficulty": "easy",
    "public_test_cases": json.dumps([{"input": "2\n3 4\n", "output": "7\n"}]),
    "metadata": "{}",
}


def packed(value):
    return base64.b64encode(zlib.compress(pickle.dumps(value))).decode()


@pytest.mark.parametrize("source", ["humaneval", "livecodebench"])
def test_the_starter_sets_are_right_and_shard_well(source, score):
    items = read(source, starter=True)
    rows = score(source, [(item.id, CODE.gold_answer(item)) for item in items], "--starter")
    assert [row["score"] for row in rows] == [100] * 10
    for item in items:
        shards = CODE.shard_by_rule(item)
        assert len(shards) >= 5
        said = " ".join(shard.text for shard in shards) + CODE.required_text(item)
        assert item.gold["entry_point"] not in said
        spans = sorted(shard.span for shard in shards)
        assert all(a[1] <= b[0] for a, b in pairwise(spans))


def test_a_docstring_is_cut_into_goal_input_rules_and_examples():
    full = '''def top_row(rows):
    """Write a function top_row that takes a list of rows and returns the longest
    row. If there is a tie, take the first. Otherwise keep the order.
    Examples:
    top_row([[1], [2, 3]]) => [2, 3]  # two beats one
    Note: No row is empty.
    """
'''
    assert [s.text for s in CODE.shard_by_rule(Item(id="own/1", task="code", full=full))] == [
        "Write a function that returns the longest row.",
        "The function takes a list of rows.",
        "If there is a tie, take the first. Otherwise keep the order.",
        "No row is empty.",
        "For example, for rows = [[1], [2, 3]], the result is [2, 3].",
    ]


def test_a_docstring_that_leans_on_the_prompts_code_is_not_sharded():
    full = 'def pack(s):\n    return s[::-1]\n\ndef unpack(s):\n    """Return what pack took."""\n'
    with pytest.raises(Unshardable, match="original"):
        CODE.shard_by_rule(Item(id="own/1", task="code", full=full))


def test_a_programs_shards_keep_its_formats(tmp_path):
    (item,) = read("livecodebench", write_lines(tmp_path / "own.jsonl", [PROGRAM]), subset="stdin")
    assert [shard.text for shard in CODE.shard_by_rule(item)] == [
        "Write a program to find their total weight.",
        "There are N crates.",
        "The input has this format:\nN\nW_1 ... W_N",
        "Assume that 1 <= N <= 9.",
        "For example, for the input\n2\n3 4\nthe output is\n7",
    ]
    assert "standard input" in CODE.system_prompt(item)


def test_subsets_errata_and_ids(tmp_path):
    rows = [CONTEST[0], CONTEST[1] | {"difficulty": "hard"}, PROGRAM]
    file = write_lines(tmp_path / "own.jsonl", [*rows, PROGRAM | {"question_id": "abc311_c"}])

    def kept(**selection):
        entries = read("livecodebench", file, **selection)
        return [e.id.partition("/")[2] for e in entries if not isinstance(e, Skipped)]

    assert kept() == ["0"]
    assert kept(subset="all") == ["0", "1", "own_a"]
    assert kept(ids=frozenset({"livecodebench/abc311_c"})) == ["abc311_c"]
    assert "errata" in read("livecodebench", file, subset="all")[-1].reason


def test_long_private_tests_are_attached_and_run(tmp_path, score):
    weights = [n**3 % 9973 for n in range(3000)]
    hidden = [{"input": f"3000\n{' '.join(map(str, weights))}", "output": str(sum(weights))}]
    row = PROGRAM | {"private_test_cases": packed(json.dumps(hidden))}
    file = write_lines(tmp_path / "own.jsonl", [row])
    (item,) = read("livecodebench", file, subset="all")
    assert "tests" in item.files
    assert len(item.model_dump_json()) < 1000
    codes = ["input()\nprint(sum(map(int, input().split())))", "input()\nprint(7)"]
    rows = score("livecodebench", [(item.id, code) for code in codes], "--from", file)
    assert [row["score"] for row in rows] == [100, 0]


def refusal_of(cli, tests):
    file = write_lines(Path("own.jsonl"), [PROGRAM | {"public_test_cases": packed(tests)}])
    return cli("build", "livecodebench", "--from", file, "--subset", "all", code=2).err


def test_a_pickle_is_never_run(cli, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    assert "pickle" in refusal_of(cli, Touches())
    assert not (tmp_path / "touched").exists()


def test_unpacking_is_bounded(cli, monkeypatch):
    monkeypatch.setattr(MOST_UNPACKED_BYTES, 1 << 20)
    assert "1 MB" in refusal_of(cli, " " * (2 << 20))


@pytest.mark.parametrize("source", ["humaneval", "livecodebench"])
def test_the_papers_format_keeps_what_grading_needs(source):
    item = read(source, starter=True)[0]
    back = imported(row := exported(drafted(item, CODE.shard_by_rule(item))))
    assert json.loads(row["public_test_cases"])
    assert back.full == item.full
    assert back.gold == {key: value for key, value in item.gold.items() if key != "solution"}


def test_fetching(hub):
    rows = read_lines(STARTER / "humaneval" / "HumanEval.jsonl")
    files = {"openai_humaneval/test-00000-of-00001.parquet": rows}
    hub.put("openai/openai_humaneval", files, "7dce6050a7d6d172f3cc5c32aa97f52fa1a2e544")
    assert len(read("humaneval")) == 10
    files = {f"test{n}.jsonl": [row] for n, row in zip(["", *"23456"], CONTEST, strict=False)}
    hub.put("livecodebench/code_generation_lite", files, "0fe84c3912ea0c4d4a78037083943e8f0c4dd505")
    assert read("livecodebench", split="v2")[-1].id == "livecodebench/1"
    assert not (RAW / "livecodebench" / "test3.jsonl").exists()
    assert len(read("livecodebench")) == 5
