"""A source's items, without the drafting and checks of `build`, which would make these tests slow.

The tests of sources get at the internals of reading and downloading only through this module.
"""
# ruff: noqa: F401 - the tests import these names from here

from pathlib import Path

import sharder
from sharder.sources import download as downloads
from sharder.sources import totto
from sharder.sources.download import HubFile, WebFile, download
from sharder.sources.loading import SourceReader
from sharder.sources.registry import source_named
from sharder.tasks.data2text.original import Original, TableCell, parse, render, spare_captions
from tests.conftest import write_lines

MOST_UNPACKED_BYTES = "sharder.tasks.code.gold.MAX_ROW_BYTES"
RAW = Path("data/raw")
FILES = sharder.Attachments(Path("files"))
ROW = {"question": "Ida has 3 figs. She buys 4 figs. How many figs has she?", "answer": 7}


def read(source, path=None, starter=False, **selection):
    reader = SourceReader.find(source, sharder.Selection(**selection), path, starter)
    return list(reader.read(sharder.Attachments(Path("files"))))


def read_own(path, split="", subset="", **options):
    return read("custom", Path(path), split=split, subset=subset, options=options)


def read_memory(rows, split="", subset="", **options):
    return read(rows, split=split, subset=subset, options=options)


def saved(content, name="own.csv"):
    if isinstance(content, list):
        return write_lines(Path("own.jsonl"), content)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def golds(content, **options):
    return [item.gold["answer"] for item in read_own(saved(content), **options)]
