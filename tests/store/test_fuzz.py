"""Damaged input is read, or refused with a message. It never gives a traceback."""

import asyncio
import base64
import contextlib
import json
import pickle
import shutil
import zlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import sharder
from tests.conftest import ROOT, read_lines
from tests.support.internals import (
    BadReply,
    ask_json,
    decode_cases,
    edits,
    object_schema,
    read_table,
)
from tests.support.shop import instruction, write_shop

STORED = ROOT / "tests/format-1"
with_fixtures = settings(max_examples=40, suppress_health_check=list(HealthCheck))
ODD_VALUES = st.sampled_from([None, True, -1, 1e308, 10**30, "", "\ud83d", "x", [], [[]], {}])


@st.composite
def damaged(draw, data):
    """The bytes with a stretch cut out, doubled or overwritten."""
    start = draw(st.integers(0, len(data)))
    end = start + draw(st.integers(0, 40))
    filling = draw(st.sampled_from([b"", data[start:end] * 2, b"\n"]) | st.binary(max_size=8))
    return data[:start] + filling + data[end:]


@st.composite
def bent(draw, value):
    """The JSON value with one part of it left out, or of another type."""
    if not value or not isinstance(value, dict | list) or not draw(st.integers(0, 6)):
        return draw(ODD_VALUES)
    copy = value.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = draw(bent(copy[key]))
    if not draw(st.integers(0, 4)):
        del copy[key]
    return copy


def bend_a_line(data, path):
    rows = read_lines(path)
    index = data.draw(st.integers(0, len(rows) - 1))
    rows[index] = data.draw(bent(rows[index]))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@given(damaged(edits.to_text(instruction()).encode()))
def test_the_editors_text_gives_only_shards_that_it_holds(data):
    text = data.decode(errors="replace").replace("\r", "\n")
    for shard in edits.from_text(instruction(), text):
        assert shard.text.strip() and set(shard.text.split()) <= set(text.split())


PACKED = zlib.compress(pickle.dumps(json.dumps([{"input": "1", "output": "2"}])))


@given(damaged(PACKED) | damaged(zlib.decompress(PACKED)).map(zlib.compress))
def test_packed_tests_are_read_or_refused(packed):
    with contextlib.suppress(ValueError):
        cases = decode_cases(base64.b64encode(packed).decode())
        assert all(isinstance(text, str) for case in cases for text in case)


@given(damaged(b'Sure: {"message": "a \\ud83d\\ude00 b", "shard": 2}'))
@example(b'{"message": "\\ud83d", "shard": 2}')
@example(b'{"message": "", "shard": ' + b"9" * 5000 + b"}")
@example(b'{"message": ' + b"[" * 5000)
def test_a_helpers_json_is_storable_or_asked_for_again(data):
    model = sharder.FunctionModel(lambda messages: data.decode(errors="replace"), "m")
    schema = object_schema(message={"type": "string"}, shard={"type": "integer"})
    with contextlib.suppress(BadReply):
        reply = asyncio.run(ask_json(model, sharder.Request([], schema=schema), dict))
        assert isinstance(reply["message"].encode(), bytes)


@with_fixtures
@given(st.data())
def test_a_damaged_journal_is_read_or_named(data):
    shutil.rmtree("data", ignore_errors=True)
    dataset = write_shop(2)
    sharder.decide(dataset, dataset["shop/0"], "accept", sharder.Reviewer("script"))
    journal = dataset.sidecar("journal")
    journal.write_bytes(data.draw(damaged(journal.read_bytes())))
    try:
        assert len(list(sharder.Dataset(dataset.path))) >= 2
    except sharder.SharderError as error:
        assert str(journal) in str(error)


@pytest.mark.parametrize("name", ["instructions", "conversations", "failures"])
@with_fixtures
@given(data=st.data())
def test_a_bent_run_is_resumed_and_graded_or_refused(cli, server, name, data):
    shutil.copytree(STORED, Path(), dirs_exist_ok=True)
    bend_a_line(data, Path(f"runs/mixed/{name}.jsonl"))
    resume = ("eval", "mixed", "--model", "m", "--user-model", "u", "--runs", 1)
    command = data.draw(st.sampled_from([resume, ("score", "runs/mixed"), ("report", "mixed")]))
    assert cli(*command, code=None).code in (0, 1, 2)


@with_fixtures
@given(data=st.data())
def test_a_bent_dataset_is_checked_and_evaluated_or_refused(cli, server, data):
    shutil.copytree(STORED / "data", "data", dirs_exist_ok=True)
    shutil.rmtree("runs", ignore_errors=True)
    bend_a_line(data, Path("data/sharded/mixed.jsonl"))
    evaluate = ("eval", "--model", "m", "--runs", 1, "--settings", "full")
    command = data.draw(st.sampled_from([evaluate, ("validate",), ("export", "--out", "o.json")]))
    assert cli(*command, "mixed", code=None).code in (0, 1, 2)


@pytest.mark.parametrize("source", ["gsm8k", "spider", "bfcl", "humaneval", "totto", "summhay"])
@settings(with_fixtures, max_examples=20)
@given(data=st.data())
def test_a_bent_file_of_the_paper_is_imported_or_refused(cli, source, data):
    if not Path("good.json").exists():
        sharder.export_paper(ROOT / f"data/sharded/{source}-starter.jsonl", "good.json")
    row = json.loads(Path("good.json").read_text())[0]
    Path("bent.json").write_text(json.dumps([data.draw(bent(row))]))
    shutil.rmtree("data", ignore_errors=True)
    outcome = cli("import", "bent.json", code=None)
    assert outcome.code == 0 or "bent.json" in outcome.err


@with_fixtures
@given(damaged((STORED / "hub/data/mixed.parquet").read_bytes()))
def test_a_damaged_table_is_read_or_refused(table):
    Path("table.parquet").write_bytes(table)
    with contextlib.suppress(sharder.SharderError):
        assert all(one.id for one in read_table(Path("table.parquet")))
