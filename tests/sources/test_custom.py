"""Users' own data, from a file to a score."""

import gzip
import json
import re
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

import sharder
from sharder import SharderError
from tests.conftest import ROOT, read_lines, write_lines
from tests.sources.reading import ROW, golds, read_own, saved, source_named
from tests.support.internals import task_named


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("own.CSV", f"Figs\n\nQuestion ;ANSWER\r\n{ROW['question']};7,0\r\n".encode("utf-16")),
        ("own.txt", "prompt\tFinal Answer\n" + ROW["question"].replace(" ", "\xa0") + "\t7\n"),
        ("own.json", json.dumps({"version": 2, "authors": [{"name": "me"}], "data": [ROW]})),
        ("own.json", json.dumps({"train": [ROW, ROW], "test": [ROW]}, indent=1)),
        ("own.gz", gzip.compress(json.dumps(ROW | {"answer": 7.0}).encode(), mtime=0)),
    ],
    ids=range(5),
)
def test_any_format_gives_the_same_item(name, content):
    (item,) = read_own(saved(content, name))
    assert (item.id, item.task, item.full) == ("custom/0", "math", ROW["question"])
    assert item.gold == {"answer": "7"}


def test_the_guess_is_shown_as_flags(cli):
    file = saved([ROW | {"ID": "figs", "level": 1}])
    replies = write_lines(Path("replies.jsonl"), [{"id": "custom/figs", "reply": "Answer: 7"}])
    outcome = cli("score", "custom", "--from", file, "--replies", replies, "--json")
    assert outcome.rows[0]["score"] == 100
    assert "--answer-column answer --id-column ID --scorer number" in outcome.err
    assert "not used: level" in outcome.err


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Frage;Antwort\nWas?;4\n", {}, "--instruction-column.*Frage, Antwort"),
        ("question,prompt,answer\na,b,4\n", {}, "question.*prompt"),
        ("question,answer\nWhy?,4\n", {"answer_column": "gold"}, "gold.*question, answer"),
        (
            "question,answer\nWhy?,4\n",
            {"context_column": "answer", "answer_column": "answer"},
            "role",
        ),
        ("id,question,answer\n1,Why?,4\n1,How?,5\n", {}, "line 3: .*custom/1"),
        ("question,answer\n" + "Why?,4\n" * 4 + "How?,n/a\n", {}, 'line 6: .*"n/a"'),
        ("question,answer\nWhy?,#REF!\n", {}, "line 2: .*#REF!"),
        ("question,answer\nWhy?,It is so for a good many reasons\n", {}, "give --scorer"),
        ("question,answer\nWhy?,4\n", {"scorer": "fuzzy"}, "Choose exact, number"),
        ("question;answer\nWhy?;1,250\n", {}, "line 2: .* could be 1.25 or 1250"),
        ("question,answer\nWhy?,(5)\n", {"scorer": "number"}, r'line 2: .*"\(5\)"'),
        ("question,A,B,C,answer\nWhy?,x,y,z,1\n", {}, "from 0.*from 1"),
        ("question,A,B,answer\nWhy?,x,y,A\nHow?,x,y,E\n", {}, "line 3: .*2 options"),
        ("question,choices,answer\nWhy?,['x' 'y' 'z'],A\n", {}, r"JSON.*\['x' 'y'"),
        ("question,db,answer\nWhy?,../a.db,SELECT a FROM b\n", {}, r"a\.db.*folder"),
        ("question,answer\n", {}, "no rows"),
        ([ROW, {"answer": 1}], {}, 'line 2: .*"question"'),
        (
            [ROW | {"question": "half \ud83d"}],
            {},
            "line 1: .*ud83d",
        ),
        ([ROW | {"question": "x" * 2_000_001}], {}, "line 1: the instruction: .* at most"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_is_not_obvious_is_refused_with_the_way_out(content, options, message):
    with pytest.raises(SharderError, match=message):
        read_own(saved(content), **options)


def test_a_row_without_an_answer_is_left_out_and_moves_no_id():
    skipped, item = read_own(saved([ROW | {"answer": None}, ROW | {"answer": 0}]))
    assert skipped.id == "custom/0" and "no answer" in skipped.reason
    assert (item.id, item.gold) == ("custom/1", {"answer": "0"})


@pytest.mark.parametrize(
    ("delimiter", "cells", "numbers"),
    [
        (";", ["1.250", "12,5", "1\xa0234,50 €"], ["1250", "12.5", "1234.5"]),
        (";", ["1.250", "12.5"], ["1.25", "12.5"]),
        (",", ["1,250", "$40", "−3", "3/4", "20%"], ["1250", "40", "-3", "3/4", "20%"]),
        (",", ["2.4E+03", "1e-05", "2 + 2\n#### 4"], ["2400", "0.00001", "4"]),
    ],
)
def test_the_column_settles_the_decimal_mark(delimiter, cells, numbers):
    lines = [f"question{delimiter}answer", *(f'Why?{delimiter}"{cell}"' for cell in cells)]
    assert golds("\n".join(lines)) == numbers


@pytest.mark.parametrize(
    "content",
    [
        "question,A,B,C,D,answer\nWhich?,oak,elm,ash,,b\nWhich?,oak,elm,ash,,(A)\n",
        "question,Option 1,Option 2,Option 3,label\nWhich?,oak,elm,ash,1\nWhich?,oak,elm,ash,0\n",
        "question,choices,answer\nWhich?,oak|elm|ash,Elm\nWhich?,A) oak B) elm C) ash,A. oak\n",
        [
            {"question": "Which?", "options": "['A. oak', 'B. elm', 'C. ash']", "answer": "B"},
            {
                "question": "Which?",
                "options": {"text": ["oak", "elm", "ash"], "label": ["1", "2", "3"]},
                "answer": "1",
            },
        ],
        [{"question": "Which?\n\nA. oak\nB. elm\nC. ash", "answer": letter} for letter in "BA"],
    ],
    ids=range(5),
)
def test_options_and_their_answer_come_in_many_forms(content):
    items = read_own(saved(content))
    assert {item.full for item in items} == {"Which?\n\nA. oak\nB. elm\nC. ash"}
    assert [(item.task, item.gold["answer"]) for item in items] == [("choice", x) for x in "BA"]


TOOL = {"name": "boil", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}


@pytest.mark.parametrize(
    ("fields", "right", "wrong"),
    [
        ({"answer": ["Oslo", "Christiania"]}, "Answer: **christiania**.", "Answer: Bergen"),
        (
            {"tests": ["assert twice(2) == 4", "assert twice(0) == 0"]},
            "```python\ndef double(x):\n    return 2 * x\n```",
            "```python\ndef twice(x):\n    return x + 2\n```",
        ),
        (
            {"db": "shop", "sql": "SELECT name FROM jars WHERE size > 1"},
            "```sql\nSELECT name FROM jars WHERE 1 < size\n```",
            "```sql\nSELECT name FROM jars\n```",
        ),
        ({"tools": json.dumps([TOOL]), "answer": "boil(n=2)"}, "[boil(n=2)]", "[boil(n=3)]"),
    ],
    ids=["exact", "python", "sql", "calls"],
)
def test_the_guessed_scorer_tells_right_from_wrong(score, fields, right, wrong):
    file = write_lines(Path("mine/own.jsonl"), [{"question": "Please do it.", **fields}])
    with closing(sqlite3.connect("mine/shop.sqlite")) as database:
        database.executescript(
            "CREATE TABLE jars (name TEXT, size INT); INSERT INTO jars VALUES ('a', 1), ('b', 2)"
        )
    rows = score("custom", [("custom/0", right), ("custom/0", wrong)], "--from", file)
    assert [row["score"] for row in rows] == [100, 0]


def test_a_folder_gives_one_split_in_order():
    for name, answer in {"test-0": 1, "test-1": 2, "train": 3, ".old/test": 4}.items():
        write_lines(Path(f"mine/{name}.jsonl"), [ROW | {"answer": answer}])
    assert [(i.id, i.gold["answer"]) for i in read_own("mine")] == [
        ("custom/0", "1"),
        ("custom/1", "2"),
    ]
    assert [item.gold["answer"] for item in read_own("mine", split="train")] == ["3"]
    with pytest.raises(SharderError, match='no split "dev"; it has test, train'):
        read_own("mine", split="dev")


def test_a_hub_dataset_is_read_by_config_and_split(hub, monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    configs = [{"config_name": name, "data_dir": name} for name in ("easy", "hard")]
    files = {
        f"{config}/{split}.parquet": [ROW | {"answer": answer}]
        for config, split, answer in [
            ("easy", "test", 1),
            ("hard", "test", 2),
            ("hard", "train", 3),
        ]
    }
    commit = hub.put(
        "me/figs", files | {"README.md": f"---\nconfigs: {json.dumps(configs)}\n---\n"}
    )
    (item,) = read_own("hf:me/figs", subset="hard")
    assert (item.gold, item.revision) == ({"answer": "2"}, commit)
    assert read_own("hf:me/figs", "train", "hard")[0].gold == {"answer": "3"}
    with pytest.raises(SharderError, match="--subset from easy, hard"):
        read_own("hf:me/figs")
    with pytest.raises(SharderError, match=r"me/plums.*HF_TOKEN"):
        read_own("hf:me/plums")


def test_a_hub_class_label_is_read_by_its_name(hub, monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    rows = [{"question": "Which?", "choices": ["1", "2", "3"], "answer": n} for n in (1, -1)]
    labelled = datasets.Dataset.from_list(rows).cast_column(
        "answer", datasets.ClassLabel(names=list("ABC"))
    )
    labelled.to_parquet("test.parquet")
    hub.put("me/quiz", {"test.parquet": Path("test.parquet")})
    item, hidden = read_own("hf:me/quiz")
    assert item.gold == {"answer": "B"} and "no answer" in hidden.reason


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The manual's example, installed as a package would be."""
    manual = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    code, project = (
        re.findall(rf"```{kind}\n(.*?)```", manual, re.S)[-1] for kind in ("python", "toml")
    )
    (info := tmp_path / "site" / "word_games-1.0.dist-info").mkdir(parents=True)
    (info.parent / "word_games.py").write_text(code)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: word-games\nVersion: 1.0\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in tomllib.loads(project)["project"]["entry-points"].items():
            file.writelines([f"[{group}]\n", *(f"{name} = {to}\n" for name, to in points.items())])
    monkeypatch.syspath_prepend(info.parent)
    yield
    sys.modules.pop("word_games", None)
    task_named.cache_clear()
    source_named.cache_clear()


def test_a_task_and_a_source_are_plugged_in_by_entry_point(plugin, cli, score):
    riddle = "The word has 4 letters. The word names a fruit. What is the word?"
    cli("build", "riddles", "--from", saved(f"{riddle} => lime\n", "riddles.txt"))
    (built,) = read_lines("data/sharded/riddles.jsonl")
    assert (built["id"], built["task"], len(built["shards"])) == ("riddles/0", "anagram", 3)
    file = saved([{"question": riddle, "answer": "lime"}])
    replies = [("custom/0", "[Mile]"), ("custom/0", "[pear]")]
    rows = score("custom", replies, "--from", file, "--scorer", "anagram")
    assert [row["score"] for row in rows] == [100, 0]


def test_named_files_are_evaluated_together_and_reported_apart(cli, server):
    write_lines(Path("own.jsonl"), [ROW])
    for name in ("figs", "plums"):
        cli("build", "custom", "--from", "own.jsonl", "--name", name)
    cli("eval", "figs", "plums", "--model", "m", "--settings", "full", "--runs", 1, "--out", "run")
    assert "plums" in cli("report", "run", "--by-source", "--analyses", "--html", "r.html").out
    assert "math pools figs, plums" in cli("report", "run").out
    assert [r["task"] for r in cli("report", "run", "--by-source", "--json").rows] == [
        "figs",
        "plums",
    ]
    assert (
        "cannot name"
        in cli("build", "custom", "--from", "own.jsonl", "--name", "gsm8k", code=2).err
    )


def test_own_data_keeps_its_source_and_passage_through_the_papers_format(cli):
    write_lines(Path("own.jsonl"), [ROW | {"passage": "Figs are sweet."}])
    cli("build", "custom", "--from", "own.jsonl")
    cli("export", "custom", "--out", "copy.json")
    cli("import", "copy.json")
    (copy,) = sharder.open_dataset("copy")
    assert (copy.source, copy.context) == ("custom", {"text": "Figs are sweet."})


def test_a_hub_dataset_may_be_a_csv_file(hub, monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    hub.put("me/sheet", {"test.csv": f"question,answer\n{ROW['question']},7\n"})
    assert [item.gold for item in read_own("hf:me/sheet")] == [{"answer": "7"}]


def test_a_sources_options_can_be_given_by_name(cli):
    write_lines(Path("own.jsonl"), [ROW])
    build = ("build", "custom", "--from", "own.jsonl", "--option")
    cli(*build, "name=figs")
    assert sharder.open_dataset("figs").ids == ["figs/0"]
    assert "KEY=VALUE" in cli(*build, "figs", code=2).err
    assert re.search("colour.*scorer", cli(*build, "colour=red", code=2).err)
