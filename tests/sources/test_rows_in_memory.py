"""A list of dicts, a DataFrame or a `datasets.Dataset` gives what a file of its rows gives."""

import datetime
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy
import pandas
import pytest

from sharder import SharderError, Skipped
from tests.conftest import ROOT
from tests.sources.reading import ROW, read, read_memory, read_own, saved

ROWS = [ROW | {"id": 7}, ROW | {"id": None, "answer": None}, ROW | {"id": 9, "answer": 8}]


def hub_dataset(rows):
    import datasets

    return datasets.Dataset.from_list(rows)


def without_revision(entries):
    return [one if isinstance(one, Skipped) else one.replace(revision=None) for one in entries]


@pytest.mark.parametrize(
    "holder",
    [
        tuple,
        pandas.DataFrame,
        lambda rows: pandas.DataFrame(rows).convert_dtypes(),
        lambda rows: pandas.DataFrame(rows).convert_dtypes(dtype_backend="pyarrow"),
        lambda rows: pandas.DataFrame(rows).astype("category"),
        lambda rows: pandas.DataFrame(rows).set_index("id"),
        lambda rows: pandas.DataFrame(rows).set_index(["id", "answer"], drop=False),
        lambda rows: pandas.DataFrame(rows, index=[5, 5, 2]),
        lambda rows: pandas.DataFrame(rows).to_dict("records"),
        hub_dataset,
        lambda rows: hub_dataset(rows[::-1]).select([2, 1, 0]).with_format("numpy"),
    ],
    ids=range(11),
)
def test_the_same_rows_give_the_same_items_whatever_holds_them(holder):
    items = read_memory(holder(ROWS))
    assert [item.id for item in items] == ["custom/7", "custom/1", "custom/9"]
    assert items == read_memory(ROWS)
    assert without_revision(items) == without_revision(read_own(saved(ROWS)))


def test_other_rows_have_another_revision():
    assert read_memory([ROW])[0].revision != read_memory([ROW | {"answer": 8}])[0].revision


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        (numpy.int64(7), ["7"]),
        (numpy.float32(0.1), ["0.1"]),
        (numpy.bool(True), ["True"]),
        (numpy.array(["oak", "elm"]), ["oak", "elm"]),
        (Decimal("1.250"), ["1.25"]),
        (2**60 + 1, [str(2**60 + 1)]),
        (pandas.Timestamp("2020-03-04"), ["2020-03-04"]),
        (pandas.Period("2020-03"), ["2020-03"]),
        (numpy.datetime64("2020-03-04T05:06", "ns"), ["2020-03-04 05:06:00"]),
        (datetime.date(2020, 3, 4), ["2020-03-04"]),
        ("Née".encode(), ["Née"]),
        ("NaT", ["NaT"]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("holder", [list, pandas.DataFrame])
def test_a_cell_is_its_plain_value(holder, cell, answers):
    (item,) = read_memory(holder([ROW | {"answer": cell, "weight": 0.5}]), scorer="exact")
    assert item.gold == {"answers": answers}


@pytest.mark.parametrize(
    "gap", [None, numpy.nan, pandas.NA, pandas.NaT, numpy.datetime64("NaT", "s")]
)
def test_a_gap_is_an_empty_cell(gap):
    skipped, item = read_memory([ROW | {"answer": gap}, ROW | {"context": gap}])
    assert (skipped.id, item.context) == ("custom/0", {}) and "no answer" in skipped.reason


def test_a_scorer_of_ones_own_gets_integers_from_a_column_with_a_gap():
    frame = pandas.DataFrame({"question": "Why?", "limit": [7, None], "share": [1.0, 2.0]})
    rows = [item.gold["row"] for item in read_memory(frame, scorer="operator:contains")]
    assert [repr((row["limit"], row["share"])) for row in rows] == ["(7, 1.0)", "(None, 2.0)"]


def test_a_class_label_is_read_by_its_name():
    import datasets

    rows = [{"question": "Which?", "choices": ["1", "2", "3"], "answer": n} for n in (1, -1)]
    labelled = hub_dataset(rows).cast_column("answer", datasets.ClassLabel(names=list("ABC")))
    item, hidden = read_memory(labelled)
    assert item.gold == {"answer": "B"} and isinstance(hidden, Skipped)


def test_a_split_column_and_a_name_count_as_in_a_file():
    rows = [ROW | {"split": split} for split in ("train", "test")]
    assert [(i.id, i.split) for i in read_memory(rows, name="figs")] == [("figs/1", "test")]
    assert [item.id for item in read_memory(rows, split="train")] == ["custom/0"]


def test_a_database_is_looked_for_in_the_working_folder():
    with closing(sqlite3.connect("shop.sqlite")) as database:
        database.execute("CREATE TABLE jars (name TEXT)")
    (item,) = read_memory([{"question": "Which?", "db": "shop", "sql": "SELECT name FROM jars"}])
    assert "CREATE TABLE jars" in item.context["schema"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROW, ROW | {"answer": "#REF!"}], "^<rows>: row 2: .*#REF!"),
        ([ROW, "Why?"], "^<rows>: row 2: .*str"),
        ([ROW, ROW | {"picture": object()}], '^<rows>: row 2: "picture"'),
        (pandas.DataFrame([[1, 2]], columns=["answer", "answer"]), 'two columns .* "answer"'),
        ([], "no rows"),
        (pandas.DataFrame(), "no rows"),
        (ROW, "not dict"),
        (Path("own.csv"), "`path`"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_named(rows, message):
    with pytest.raises(SharderError, match=message):
        read_memory(rows)


def test_a_dataset_dict_and_options_for_files_are_explained():
    import datasets

    with pytest.raises(SharderError, match=r'rows\["train"\] or rows\["test"\]'):
        read_memory(datasets.DatasetDict(train=hub_dataset([ROW]), test=hub_dataset([ROW])))
    with pytest.raises(SharderError, match="subsets"):
        read_memory([ROW], subset="hard")
    with pytest.raises(SharderError, match="`path`"):
        read([ROW], Path("own.csv"))


def test_a_list_a_file_and_the_benchmarks_load_no_heavy_library():
    program = """
import sys
from tests.conftest import SOURCES
from tests.sources.reading import ROW, read

assert read([ROW]) and all(read(source, starter=True) for source in SOURCES)
print(*sys.modules.keys() & {"torch", "transformers", "pandas", "datasets"})
"""
    command, environment = [sys.executable, "-c", program], os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr
