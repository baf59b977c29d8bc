import asyncio
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from sharder import Attachments, Item, Scoring, ScoringError
from tests.conftest import STARTER
from tests.tasks.inside import (
    DatabaseFile,
    connect,
    engine,
    generated_cases,
    run_untrusted,
    sql_fields,
    task_named,
)

CINEMA = STARTER / "spider/database/cinema/cinema.sqlite"
JOINED = "FROM studio s JOIN film f ON s.studio_id = f.studio_id"
LONG = "SELECT title, rating FROM film WHERE minutes > 120"
SMALL = "SELECT name FROM cinema WHERE seats > 100 ORDER BY seats"
BUSY = f"SELECT s.name {JOINED} GROUP BY s.studio_id HAVING count(*) > 25"


def grade(gold, answer, database=CINEMA, protocol="sharder", search=()):
    files = Attachments(Path("files"), search)
    context, fields, attached = sql_fields(gold, database, files)
    item = Item(id="q", task="database", full="?", context=context, gold=fields, files=attached)
    return asyncio.run(task_named("database").score(item, answer, Scoring(files, None, protocol)))


def database(script):
    with closing(sqlite3.connect("own.sqlite")) as connection:
        connection.executescript(script)
    return Path("own.sqlite")


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        (LONG, f"-- long films\n{LONG} /* only */ -- done\n;"),
        (LONG, f"WITH long AS ({LONG}) SELECT rating AS value, title FROM long ORDER BY 1"),
        (LONG, LONG.replace("> 120", ">= 121")),
        (LONG, f"{LONG} AND 1 IN (SELECT value FROM json_each('[1]'))"),
        (SMALL, f"{SMALL}, name DESC"),
        (SMALL, f"{SMALL}, name"),
        (f"{SMALL} LIMIT 1", f"{SMALL}, name DESC LIMIT 1"),
        (f"{SMALL} LIMIT 1", f"{SMALL}, name LIMIT 1"),
        (f"{SMALL} LIMIT 2 OFFSET 1", f"{SMALL}, name DESC LIMIT 1, 2"),
        (BUSY, BUSY.replace("BY s.studio_id", "BY s.name")),
        (
            'SELECT title FROM film WHERE genre = "Drama"',
            "SELECT title FROM film WHERE genre = 'Drama'",
        ),
        ("SELECT avg(rating) FROM film", "SELECT sum(rating / 3) * 3 / count(title) FROM film"),
        (
            "SELECT sum(price) FROM screening WHERE price > 9",
            "SELECT total(price) FROM screening WHERE price > 9",
        ),
        (
            "SELECT title FROM film ORDER BY minutes DESC LIMIT 1",
            "SELECT title FROM film WHERE minutes = (SELECT max(minutes) FROM film)",
        ),
        (
            "SELECT title FROM film WHERE minutes = (SELECT max(minutes) FROM film)",
            "SELECT title FROM film ORDER BY minutes DESC LIMIT 1",
        ),
        (
            "SELECT title FROM film WHERE film_id NOT IN (SELECT film_id FROM screening)",
            "SELECT title FROM film EXCEPT SELECT title FROM film JOIN screening USING (film_id)",
        ),
        (
            f"SELECT s.name {JOINED} WHERE minutes > 140",
            "SELECT name FROM studio WHERE studio_id IN "
            "(SELECT studio_id FROM film WHERE minutes > 140)",
        ),
    ],
)
def test_a_right_query_passes_however_it_is_written(gold, answer):
    score = grade(gold, answer)
    assert score.value == 100, score.explanation
    assert "only one" not in score.explanation


@pytest.mark.parametrize(
    ("gold", "old", "new"),
    [
        (LONG, ">", ">="),
        (LONG, "120", "122"),
        (BUSY, ">", ">="),
        (f"{LONG} AND genre != 'Western'", " AND genre != 'Western'", ""),
        ("SELECT title FROM film WHERE genre = 'Western'", "Western", "Musical"),
        ("SELECT title FROM film WHERE title LIKE '%Moss%'", "'%", "'"),
        ("SELECT DISTINCT genre FROM film WHERE minutes > 140", "DISTINCT", ""),
        ("SELECT name FROM cinema WHERE seats BETWEEN 100 AND 400", "400", "399"),
        ("SELECT name FROM cinema WHERE seats > (SELECT avg(seats) FROM cinema)", ">", ">="),
    ],
)
def test_a_near_miss_that_the_real_data_hides_fails_on_a_generated_database(gold, old, new):
    score = grade(gold, gold.replace(old, new))
    assert score.value == 0 and score.explanation.startswith("On generated database")


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (f"{SMALL} DESC", "order"),
        (f"{SMALL} LIMIT 4", "returns 4 rows instead of 5, and lacks ('The Old Ropeworks')"),
        (SMALL.replace("name", "name, city"), "2 columns instead of 1"),
        ("SELECT nam FROM cinema", "no such column: nam"),
        ("-- nothing", "not a query"),
        ("DROP TABLE cinema", "more than read"),
        ("ATTACH 'other.sqlite' AS other", "more than read"),
        ("VACUUM INTO 'other.sqlite'", "fails"),
        (f"{SMALL}; DELETE FROM cinema", "one statement"),
        (
            "WITH r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT n FROM r",
            "more than 10,005 rows",
        ),
        ("WITH r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n) FROM r", "CPU time"),
        (
            "WITH r(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT max(s) FROM r",
            "too big",
        ),
        (
            "WITH r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) "
            "SELECT zeroblob(9000000) || n AS b FROM r ORDER BY b",
            "memory",
        ),
    ],
)
def test_a_wrong_query_is_explained_and_changes_no_file(answer, why):
    score = grade(SMALL, answer)
    assert score.value == 0 and "real database" in score.explanation
    assert why in score.explanation
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [path.read_bytes() for path in files] == [CINEMA.read_bytes()]


def test_a_gold_query_that_fails_is_an_error():
    with pytest.raises(ScoringError, match=r"gold query.*nowhere"):
        grade("SELECT a FROM nowhere", "SELECT 1")


def test_ctrl_c_in_a_query_is_no_timeout(monkeypatch, ctrl_c):
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT count(*) FROM n"
    monkeypatch.setattr(engine, "_idle", [])
    assert run_untrusted("file::memory:", "SELECT 1", 3, 1) == [(1,)]
    threading.Timer(0.1, os.kill, [engine._idle[0].call(os.getpid), signal.SIGINT]).start()
    with pytest.raises(ScoringError):
        run_untrusted("file::memory:", endless, 100, 1)


def test_an_awkward_database_is_graded_too():
    path = database("""
        CREATE TABLE "order" (
            id INTEGER PRIMARY KEY, "a note" TEXT, value INT CHECK (value < 50), day DATE,
            twice AS (value * 2), after REFERENCES "order", lost REFERENCES gone(id));
        CREATE TABLE unused (name TEXT, n INT);
        CREATE VIEW dear AS SELECT * FROM "order" WHERE value > 2;
        INSERT INTO "order" VALUES (1, CAST(x'ff41' AS TEXT), 5, '2020-03-01', NULL, 1),
            (2, x'00', 7, '2021-01-09', 1, NULL), (3, NULL, 9, '2022-01-01', 1, 2);""")
    gold = """SELECT "a note", twice FROM dear WHERE day < '2021-06-01'"""
    assert grade(gold, gold, path).value == 100
    assert grade(gold, gold.replace("<", "<="), path).value == 0
    assert "ffA" in grade(gold, "SELECT 1, 2", path).explanation
    assert grade("SELECT name FROM unused", "SELECT n FROM unused", path).value == 0


def test_generated_databases_keep_what_holds_in_the_real_one():
    cases = generated_cases(f"SELECT title {JOINED} WHERE name = 'X'", DatabaseFile.at(CINEMA))
    assert len(cases) >= 12
    for case in cases:
        with closing(connect(case.location)) as connection:
            assert connection.execute(
                "SELECT count(DISTINCT name) = count(*), NOT EXISTS (SELECT 1 FROM film WHERE "
                "rating ISNULL OR studio_id NOT IN (SELECT studio_id FROM studio)) FROM studio"
            ).fetchone() == (1, 1)


def test_generated_databases_are_the_same_in_every_process():
    script = (
        "import sys, pathlib, sharder.tasks.database.suite as s\n"
        "print(s.generated_cases(sys.argv[1], s.DatabaseFile.at(pathlib.Path(sys.argv[2]))))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    other = subprocess.check_output([sys.executable, "-c", script, BUSY, CINEMA], env=environment)
    assert other.decode().strip() == str(generated_cases(BUSY, DatabaseFile.at(CINEMA)))


def test_the_official_test_suite_is_used_when_it_is_there():
    folder = Path("spider/test_suite_database/cinema")
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(shutil.copy(CINEMA, folder / "cinema_v1.sqlite"))) as connection:
        connection.executescript("UPDATE film SET title = 'Same'")
    gold, answer = "SELECT count(*) FROM film", "SELECT count(DISTINCT title) FROM film"
    assert grade(gold, answer).value == 100
    assert grade(gold, answer, search=[Path("spider")]).explanation.startswith("On cinema_v1")


@pytest.mark.parametrize(
    ("answer", "lenient"),
    [
        ("SELECT genre FROM film WHERE genre != 'Drama' AND minutes >= 90 -- all", 100),
        ("SELECT DISTINCT genre FROM film WHERE genre != 'drama' AND minutes > = 90", 100),
        ("SELECT DISTINCT genre FROM film WHERE genre != 'Drama' AND minutes >= 91", 0),
    ],
)
def test_the_papers_protocol_overlooks_distinct_and_case_but_not_constants(answer, lenient):
    gold = "SELECT DISTINCT genre FROM film WHERE genre != 'Drama' AND minutes >= 90"
    assert (grade(gold, answer).value, grade(gold, answer, protocol="paper").value) == (0, lenient)
