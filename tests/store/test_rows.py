"""The readers of users' files: the same rows however a file was saved, or a message."""

import csv
import gzip
import io
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sharder import SharderError
from tests.support.internals import BadRow, read_rows, rows, scan_table

NAMES = ["question", "answer"]
ROWS = [
    {"question": 'Zoë said "hi", twice;\nwhy?', "answer": "café"},
    {"question": "How many?", "answer": "4"},
]
CSV = 'question,answer\n"Zoë said ""hi"", twice;\nwhy?",café\nHow many?,4\n'
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def saved(content):
    path = Path("file")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def table(content):
    found = list(scan_table(saved(content), NAMES))
    if bad := next((row for row in found if isinstance(row, BadRow)), None):
        raise bad.error(bad.cause)
    return [row.fields for row in found]


def objects(content):
    return [row.fields for row in read_rows(saved(content))]


def written(records, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(records)
    return text.getvalue()


def parquet(records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        gzip.compress(CSV.encode("utf-16")),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "sep=,\n" + CSV,
        "Quiz, spring term\nExported by: me\n\n" + CSV,
        "Input,Output\n" + CSV,
        CSV.replace("How", "\n  \n,\nHow") + ",\n\n",
        CSV.replace("How", "\ufeffquestion,answer\nHow"),
        CSV.replace("question,answer", " question , answer ,,"),
        written([["", *NAMES], *([n, *row.values()] for n, row in enumerate(ROWS))]),
        *(written([NAMES, *map(dict.values, ROWS)], delimiter=mark) for mark in ";\t|"),
    ],
)
def test_a_table_is_the_same_however_it_was_saved(content):
    assert table(content) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        *(LINES.encode(name) for name in ("utf-8-sig", "utf-16")),
        gzip.compress(LINES.encode()),
        LINES.replace("}\n", "}\r\n \r\n\ufeff"),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        parquet(ROWS),
        gzip.compress(parquet(ROWS)),
    ],
    ids=lambda content: str(len(content)),
)
def test_objects_are_the_same_however_they_were_saved(content):
    assert objects(content) == ROWS


@pytest.mark.parametrize(
    ("read", "content", "line", "cause"),
    [
        (table, CSV + "Well, why?,5\n", 5, "in quotes"),
        (table, CSV + "Cut in\ntwo,5\n", 5, "line break"),
        (table, CSV + '"Never closed,5\nNext,6\n', 5, "never closes"),
        (table, CSV + '"Hi" she said,5\n', 5, "closing quote"),
        (table, "question,Answer,answer\n", 1, "two columns"),
        (table, "question,answer\nПять плюс три?,8\n".encode("cp1251"), 2, "UTF-8"),
        (table, "question,answer\nいくつですか,4\n".encode("shift_jis"), 2, "UTF-8"),
        (table, "question,answer\nA café?,4\n".encode("mac_roman"), 2, "UTF-8"),
        (table, CSV.encode() + "Née?,5\n".encode("cp1252"), 5, "UTF-8"),
        (table, "question,answer\nIle to 5 zł?,4\n".encode("cp1250"), 2, "UTF-8"),
        (table, CSV.encode("cp1252"), 2, "UTF-8"),
        (table, ("Вопросы\n" + CSV).encode("utf-16-le"), None, "UTF-8"),
        (table, 'question\tanswer\n"Hi" means what?\t"hello"\n', 2, "closing quote"),
        (table, 'question\tanswer\n"Hi" is?\tyes\nWhy?\t"Two\nlines"\n', 2, "line 3 shows"),
        (table, CSV.encode("utf-16")[:-1], 4, "UTF-8"),
        (table, b"PK\x03\x04 and so on", None, "zip.*CSV"),
        (objects, LINES + '{"question": "cut', 3, "not JSON"),
        (objects, '[\n{"a": 1},\n]', 3, "comma"),
        (objects, "// notes\n" + LINES, 1, "// notes"),
        (objects, LINES.encode("cp1252"), 1, "UTF-8"),
        (objects, '{"a": ' + "9" * 5000 + "}", 1, "digits"),
        (objects, '{"a": ' + "[" * 101 + "]" * 101 + "}", 1, "nested"),
        (objects, "[" * 100_000, 1, "nested"),
        (objects, gzip.compress(LINES.encode())[:-9], None, "gzip"),
        (objects, parquet(ROWS)[:-9], None, "Parquet"),
        (objects, "version https://git-lfs.example/spec/v1\n", None, "git lfs pull"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_line_and_cause(read, content, line, cause):
    with pytest.raises(SharderError, match=cause) as refusal:
        read(content)
    assert str(refusal.value).startswith(f"file, line {line}: " if line else "file: ")


def test_quotes_are_text_in_a_tsv_that_a_script_wrote():
    assert table('question\tanswer\n"Hi" means what?\tsay "hello"\n') == [
        {"question": '"Hi" means what?', "answer": 'say "hello"'}
    ]


@pytest.mark.parametrize("read", [table, objects])
def test_a_gzip_bomb_is_refused(read):
    with pytest.raises(SharderError, match="250 times"):
        read(gzip.compress(b" " * (1 << 20)) * 4000)


@pytest.mark.parametrize(
    ("read", "content"),
    [
        (table, CSV + "x" * 600 + ",1\n"),
        (objects, LINES + json.dumps({"a": "x" * 600})),
        (objects, json.dumps(ROWS * 20, indent=1)),
        (objects, parquet([{"a": "x" * 600}])),
    ],
    ids=["csv", "lines", "list", "parquet"],
)
def test_the_limit_on_a_row_holds(read, content, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROW_BYTES", 500)
    with pytest.raises(SharderError, match="500 bytes"):
        read(content)


CELLS = st.text("ab1é漢 ,;|\t\"'\n", min_size=1).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(CELLS, CELLS), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "A title\n\n"]),
)
def test_any_table_comes_back_as_it_was_written(cells, delimiter, quoting, encoding, title):
    content = title + written([NAMES, *cells], delimiter=delimiter, quoting=quoting)
    assert [tuple(row.values()) for row in table(content.encode(encoding))] == cells


VALUES = st.recursive(st.none() | st.integers() | st.text(), st.lists, max_leaves=4)


@given(st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=3), st.booleans())
def test_any_objects_come_back_as_they_were_written(records, as_list):
    parts = [records] if as_list else records
    assert objects("\n".join(json.dumps(part, ensure_ascii=False) for part in parts)) == records


@given(
    st.sampled_from([CSV.encode(), LINES.encode("utf-16"), gzip.compress(CSV.encode(), mtime=0)]),
    st.integers(0, 200),
    st.binary(max_size=6),
    st.integers(0, 200),
)
@example(b"", 0, b"\0", 0)
def test_damage_never_gives_a_traceback(content, place, junk, lost):
    for read in (table, objects):
        try:
            assert all(
                type(r) is dict for r in read(content[:place] + junk + content[place + lost :])
            )
        except SharderError as error:
            assert str(error).startswith("file")
