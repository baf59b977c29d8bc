"""Which items `build` takes, and which dataset it puts them in."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import sharder
from sharder import Attachment, Item
from tests.conftest import STARTER, read_lines, write_lines
from tests.support.internals import sample_ids


def story(n):
    return f"Ida has {n} figs. She buys 40 figs. How many figs has she?"


def gsm8k(split, *numbers):
    rows = [{"question": story(n), "answer": f"#### {n + 40}"} for n in numbers]
    return write_lines(Path(f"raw/{split}.jsonl"), rows)


def stored(name):
    return [(one.id, one.split) for one in sharder.open_dataset(name)]


def as_format_1(path):
    rows = [row | {"format": 1} for row in read_lines(path)]
    for row in rows:
        del row["split"], row["language"]
        old = sharder.ShardedInstruction(**row)
        row["origin"]["content"] = old.content
        row["verdicts"] = [verdict | {"content": old.content} for verdict in row["verdicts"]]
    write_lines(Path(path), rows)


def test_a_sample_covers_every_database_has_no_paraphrases_and_grows_by_adding():
    for seed in range(20):
        rng = random.Random(seed)
        items = [
            Item(
                id=f"s/{database}-{query}-{wording}",
                task="database",
                full=f"{query} {wording}",
                gold={"sql": f"SELECT{' ' * wording}{query}"},
                files={"database": Attachment(name=f"{database}.sqlite")},
            )
            for database in range(6)
            for query in range(rng.randint(1, 20))
            for wording in (1, 2)
        ]
        smaller = set()
        for size in (6, 9, 15, 1000):
            ids = sample_ids(rng.sample(items, len(items)), size, seed)
            assert len(ids) == min(size, len(items) // 2) == len({id[:-2] for id in ids})
            assert len({id[2] for id in ids}) == 6
            assert smaller <= ids
            smaller = ids
        assert sample_ids(items, 6, seed) != sample_ids(items, 6, seed + 1)


def test_a_sample_is_spread_over_the_subject_column(cli):
    subjects = ["figs"] * 16 + ["plums"] * 8 + ["pears"]
    rows = [{"question": story(n), "answer": n + 40, "topic": s} for n, s in enumerate(subjects, 2)]
    build = ("build", "custom", "--from", write_lines(Path("own.jsonl"), rows), "--sample", 7)
    cli(*build)
    counts = Counter(one.meta["subject"] for one in sharder.open_dataset("custom"))
    assert counts == {"figs": 4, "plums": 2, "pears": 1}
    assert "not both" in cli(*build, "--ids", 2, code=2).err


def test_a_sample_keeps_only_its_own_databases(cli):
    cli("build", "spider", "--starter", "--sample", 1)
    assert len(list(Path("data/sharded/files").glob("*.sqlite"))) == 1


def test_ids_are_ours_or_the_files_own(cli):
    build = ("build", "gsm8k", "--from", gsm8k("test", 2, 3, 4).parent, "--ids")
    cli(*build, "2,gsm8k/0,0")
    assert stored("gsm8k") == [("gsm8k/0", "test"), ("gsm8k/2", "test")]
    assert "id 9" in cli(*build, "1,9", code=2).err and len(stored("gsm8k")) == 2


def test_another_split_gets_its_own_dataset(cli):
    train, _ = gsm8k("train", 2), gsm8k("test", 3)
    cli("build", "gsm8k", "--from", "raw", "--split", "train")
    cli("build", "gsm8k", "--from", "raw")
    cli("build", "gsm8k", "--from", train)
    assert stored("gsm8k") == [("gsm8k/0", "test")]
    assert stored("gsm8k-train") == [("gsm8k/train/0", "train")]
    pooled = cli("build", "gsm8k", "--from", train, "--out", "data/sharded/gsm8k.jsonl", code=2)
    assert "test split" in pooled.err and len(stored("gsm8k")) == 1


def test_a_sources_name_never_stands_for_another_split(cli, server):
    cli("build", "gsm8k", "--from", gsm8k("train", 2))
    said = cli("eval", "gsm8k", "--model", "m", code=2).err
    assert "`sharder build gsm8k`" in said and "gsm8k-train" in said
    assert not server.requests


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--from", "raw/train.jsonl", "--split", "test"], "train split"),
        (["--starter", "--split", "train"], "train split"),
        (["--from", "."], "--from"),
    ],
)
def test_no_other_data_is_read_than_was_named(cli, options, said):
    gsm8k("train", 2), gsm8k("test", 3)
    write_lines(Path("aqua/test.jsonl"), [{"question": story(4), "answer": "#### 44"}])
    assert said in cli("build", "gsm8k", *options, code=2).err
    assert not list(Path().glob("data/sharded/*.jsonl"))


def test_a_columns_ids_are_not_taken_for_row_numbers(cli, score):
    rows = [{"key": n, "question": story(n), "answer": n + 40} for n in (1, 2, 3)]
    file = ("--from", write_lines(Path("own.jsonl"), rows))
    assert "--id-column key" in cli("build", "custom", *file, "--ids", 1, code=2).err
    assert score("custom", [(1, "41")], *file, code=2) == []
    assert score("custom", [(1, "41")], *file, "--id-column", "key")[0]["score"] == 100
    assert score("custom", [(1, "42")], *file, "--id-column", "none")[0]["score"] == 100


def test_a_split_that_an_earlier_version_stored_keeps_its_dataset(cli):
    gsm8k("train", 2), gsm8k("test", 3)
    train = ("build", "gsm8k", "--from", "raw", "--split", "train")
    cli(*train, "--out", "data/sharded/gsm8k.jsonl")
    as_format_1("data/sharded/gsm8k.jsonl")
    assert "already there" in cli(*train).out
    cli("build", "gsm8k", "--from", "raw")
    assert stored("gsm8k") == [("gsm8k/train/0", None)]
    assert stored("gsm8k-test") == [("gsm8k/0", "test")]


def test_own_files_of_two_splits_are_not_pooled(cli):
    for n, split in enumerate(("train", "test"), 2):
        row = {"id": n, "question": story(n), "answer": n + 40}
        cli("build", "custom", "--from", write_lines(Path(f"figs_{split}.jsonl"), [row]))
    assert (stored("custom"), stored("custom-test")) == (
        [("custom/2", "train")],
        [("custom/3", "test")],
    )


def test_what_an_earlier_version_read_otherwise_must_be_redrafted(cli):
    row = {"question": story(2), "answer": "\\frac{84}{2}"}
    build = ("build", "custom", "--from", write_lines(Path("own.jsonl"), [row]))
    cli(*build, "--scorer", "exact")
    assert "custom/0" in cli(*build, code=2).err
    as_format_1(path := Path("data/sharded/custom.jsonl"))
    before = path.read_bytes()
    cli(*build, "--scorer", "exact")
    assert "Add --redraft" in cli(*build, "--language", "de", code=2).err
    assert path.read_bytes() == before
    cli(*build, "--redraft")
    assert json.loads(path.read_bytes())["task"] == "latex"


def test_publishing_names_each_split_truly(cli):
    gsm8k("train", 2), gsm8k("test", 3)
    for split in ("train", "test"):
        cli("build", "gsm8k", "--from", "raw", "--split", split)
    both = [
        row for name in ("gsm8k-train", "gsm8k") for row in read_lines(f"data/sharded/{name}.jsonl")
    ]
    write_lines(Path("both.jsonl"), both)
    as_format_1("both.jsonl")
    names = ("gsm8k-train", "gsm8k", "both.jsonl")
    outcome = cli("publish", *names, "--repo", "me/figs", "--unreviewed", "--dry-run", "hub")
    card = Path("hub/README.md").read_text()
    assert re.findall(r"- split: (\w+)", card) == ["train", "test", "mixed"]
    assert '"gsm8k-train", split="train"' in card
    assert "`mixed`" in outcome.err


@pytest.mark.parametrize(("split", "names"), [("dev", ["dev", "test"]), ("train", ["train"])])
def test_held_out_data_that_was_published_as_test_keeps_that_name_too(cli, split, names):
    row = {"question": story(2), "answer": 42}
    publish = ("publish", "figs.jsonl", "--repo", "me/figs", "--unreviewed", "--dry-run", "hub")
    for name, expected in (("all", ["test"]), (split, names), (split, names)):
        Path("figs.jsonl").unlink(missing_ok=True)
        source = write_lines(Path(f"{name}.jsonl"), [row])
        cli("build", "custom", "--from", source, "--out", "figs.jsonl")
        cli(*publish)
        assert re.findall(r"- split: (\w+)", Path("hub/README.md").read_text()) == expected


def test_a_file_of_one_subset_is_not_read_as_another(cli):
    file = next((STARTER / "bfcl").glob("BFCL_v*_parallel.json"))
    assert (
        "not multiple" in cli("build", "bfcl", "--from", file, "--subset", "multiple", code=2).err
    )
