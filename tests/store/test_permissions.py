"""Files that are private, read-only or part of a run stay so."""

import asyncio
import shutil
import stat
from pathlib import Path

import pytest

import sharder
from tests.support.internals import Cache
from tests.support.shop import patient, write_shop


def contents(folder):
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return files, folder.stat().st_mtime_ns


def make_read_only(folder):
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555 if path.is_dir() else 0o444)


@pytest.fixture
def run(cli, server):
    write_shop()
    server.respond = patient
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1)
    return Path("runs/shop")


def test_a_private_dataset_stays_private():
    (dataset := write_shop()).path.chmod(0o600)
    with dataset:
        sharder.decide(dataset, dataset["shop/0"], "accept", sharder.Reviewer("a test"))
        assert stat.S_IMODE(dataset.sidecar("journal").stat().st_mode) == 0o600
    assert stat.S_IMODE(dataset.path.stat().st_mode) == 0o600


def test_a_read_only_run_is_reported_shown_and_exported(cli, run):
    usual = cli("report", run, "--json").rows
    make_read_only(run)
    before = contents(run)
    assert cli("report", run, "--json").rows == usual
    cli("show", run, "--json")
    cli("export", run, "--out", "chats.jsonl")
    assert contents(run) == before


@pytest.mark.parametrize("left", [("-wal",), ("-wal", "-shm")])
def test_what_a_kill_left_of_a_read_only_cache_is_read_and_nothing_is_paid(left):
    async def pay():
        paid.append("reply")
        return "reply"

    paid, copy = [], Path("copy ?#")
    copy.mkdir()
    with Cache(Path("live.sqlite")) as cache:
        asyncio.run(cache.once("first", pay))
        for suffix in ("", *left):
            shutil.copy(f"live.sqlite{suffix}", copy)
    make_read_only(copy)
    before = contents(copy)
    with Cache(copy / "live.sqlite") as cache:
        assert list(cache.values()) == ["reply"]
        with pytest.raises(sharder.SharderError, match="read-only"):
            asyncio.run(cache.once("second", pay))
    assert (paid, contents(copy)) == (["reply"], before)


def test_an_export_replaces_no_file_of_a_run(cli, run):
    Path("link").symlink_to(run / "requests.sqlite")
    before = contents(run)
    for out in (*before[0], run / "requests.sqlite-wal", "link"):
        for target in (run, "data/sharded/shop.jsonl"):
            assert str(out) in cli("export", target, "--out", out, code=2).err
    assert contents(run) == before
    cli("export", run, "--out", run / "chats.jsonl")
