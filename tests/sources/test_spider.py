import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from sharder import Item, SharderError, fetch
from tests.conftest import STARTER
from tests.sources.reading import FILES, read

SPIDER = STARTER / "spider"
CINEMA = SPIDER / "database/cinema/cinema.sqlite"
ROWS = [
    {"db_id": "unneeded", "question": "How many films?", "query": "SELECT count(*) FROM film"},
    {"db_id": "cinema", "question": "Which films?", "query": "SELECT title, genre FROM film"},
]


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(SPIDER / "database", tmp_path / "own/database")
    for name in ("dev.json", "train_spider.json"):
        (tmp_path / "own" / name).write_text(json.dumps(ROWS))
    return tmp_path / "own"


def test_every_starter_item_is_in_the_default_subset_and_its_gold_query_scores(score):
    items = read("spider", starter=True)
    assert len(items) == 12 and all(isinstance(item, Item) for item in items)
    rows = score("spider", [(item.id, item.gold["sql"]) for item in items], "--starter")
    assert {row["score"] for row in rows} == {100}


def test_the_starter_database_is_made_from_its_script():
    with closing(sqlite3.connect(":memory:")) as made, closing(sqlite3.connect(CINEMA)) as kept:
        made.executescript(CINEMA.with_suffix(".sql").read_text())
        assert list(made.iterdump()) == list(kept.iterdump())


@pytest.mark.parametrize("name", ["", "dev.json"])
def test_a_folder_or_its_file_gives_items_without_the_easy_ones(folder, name):
    skipped, item = read("spider", folder / name)
    assert (skipped.id, skipped.reason) == ("spider/0", "outside the non-easy subset")
    assert (item.id, item.meta) == ("spider/1", {"hardness": "medium"})
    assert "CREATE TABLE film (film_id INTEGER, title TEXT," in item.context["schema"]
    assert FILES.path(item.files["database"]).parent == Path("files")


def test_another_split_is_named_in_the_id(folder):
    assert [item.id for item in read("spider", folder, split="train")] == [
        "spider/train/0",
        "spider/train/1",
    ]


def test_a_missing_or_damaged_database_is_named(folder):
    with pytest.raises(SharderError, match="database unneeded"):
        read("spider", folder, subset="all")
    (folder / "database/cinema/cinema.sqlite").write_text("not a database " * 20)
    with pytest.raises(SharderError, match=r"cinema\.sqlite.*SQLite"):
        read("spider", folder)


def test_fetch_takes_only_the_databases_that_are_needed(hub):
    questions = {"spider/validation-00000-of-00001.parquet": ROWS}
    hub.put("xlangai/spider", questions, "0c350918f3f29ec754f1181c65cdce76cd6c133c")
    databases = {f"database/{name}/{name}.sqlite": CINEMA for name in ("cinema", "unneeded")}
    hub.put("prem-research/spider", databases, "2abe051bece3132d964271f79dc8589a84e63d06")
    assert [path.name for path in fetch("spider").rglob("*.sqlite")] == ["cinema.sqlite"]
    assert [item.full for item in read("spider", subset="all")] == [row["question"] for row in ROWS]


@pytest.mark.parametrize(
    ("level", "sql"),
    [
        ("easy", "SELECT a FROM t WHERE b = 1"),
        ("medium", "SELECT a FROM t WHERE b LIKE 'x%'"),
        ("hard", "SELECT a FROM t WHERE b NOT IN (SELECT b FROM u)"),
        ("hard", "SELECT a FROM t GROUP BY a ORDER BY count(*) DESC LIMIT 1"),
        ("extra", "SELECT a, b FROM t EXCEPT SELECT a, b FROM u"),
        ("extra", "no query at all"),
    ],
)
def test_hardness(folder, level, sql):
    (folder / "dev.json").write_text(json.dumps([ROWS[1] | {"query": sql}]))
    assert [item.meta["hardness"] for item in read("spider", folder, subset="all")] == [level]


def test_the_real_dev_split_has_the_official_easy_and_medium_counts(shared):
    items = read("spider", shared / "sources/spider", subset="all")
    counts = Counter(item.meta["hardness"] for item in items)
    assert (counts["easy"], counts["medium"], counts["hard"] + counts["extra"]) == (248, 446, 340)
