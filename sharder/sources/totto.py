"""ToTTo: Wikipedia tables with highlighted cells, and sentences that describe those cells."""

import logging
import random
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel, ValidationError

from sharder.errors import DownloadError, FileError
from sharder.records import Item, explain
from sharder.sources.base import Credit, Selection, Skipped, Source, revision_of
from sharder.sources.download import WebFile, download
from sharder.store.attachments import Attachments
from sharder.store.files import replacing
from sharder.store.rows import Row, read_rows
from sharder.support.limits import MAX_INSTRUCTION_CHARS
from sharder.support.progress import Progress
from sharder.tasks.data2text.original import LABELS, TableCell, full_prompt, render, spare_captions

log = logging.getLogger(__name__)

ARCHIVE = WebFile("https://storage.googleapis.com/totto-public/totto_data.zip", "totto_data.zip")
CAPTIONS = 10
CAPTION_ROWS = 1000  # captions come from the other split's first rows; the rest is never read
_HEAD = "_head.jsonl"  # a file of just those rows, which must not pass for its split
_OTHER = {"dev": "train", "train": "dev"}
_SPLIT_NAMES = {"dev": "dev", "validation": "dev", "train": "train"}

Captions = dict[str, str | None]
"""Sentences, and the title of the page that each is about."""


class _Caption(BaseModel):
    final_sentence: str


class _SentenceColumns(BaseModel):
    """The Hub's Parquet has an object of lists for upstream's list of objects."""

    final_sentence: list[str]


class _Example(BaseModel):
    table: list[list[TableCell]]
    highlighted_cells: set[tuple[int, int]]
    table_webpage_url: str | None = None
    table_page_title: str | None = None
    table_section_title: str | None = None
    table_section_text: str | None = None
    sentence_annotations: list[_Caption] | _SentenceColumns | None = None

    @property
    def references(self) -> list[str]:
        if isinstance(annotations := self.sentence_annotations or [], _SentenceColumns):
            return list(filter(str.strip, annotations.final_sentence))
        return [each.final_sentence for each in annotations if each.final_sentence.strip()]


class Totto(Source):
    name = "totto"
    credit = Credit(
        title="ToTTo",
        url="https://github.com/google-research-datasets/ToTTo",
        licence="cc-by-sa-3.0",
        citation="Parikh et al., ToTTo: A Controlled Table-To-Text Generation Dataset, "
        "arXiv:2004.14373",
    )
    splits = ("dev", "train")
    layout = (
        "totto_data.zip, or JSON Lines or Parquet files with dev, validation or train in their "
        "names, such as totto_dev_data.jsonl"
    )

    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        if found := _data_files(path, selection.split):
            others = _files(path.rglob("*"), _OTHER[selection.split])
            return self._entries(found, others, selection)
        file = self.locate(path, f"totto_{selection.split}_data.jsonl", "*.zip")
        if file.suffix == ".zip":
            return self._read_archive(file, selection, files)
        # The file's name, not the option, says which of its neighbours are another split.
        split = _split_of(file)
        others = _files(file.parent.iterdir(), _OTHER[split]) if split else []
        return self._entries([file], others, selection)

    def is_fetched(self, folder: Path, selection: Selection) -> bool:
        return bool(_data_files(folder, selection.split))

    def fetch(self, folder: Path, selection: Selection, progress: Progress) -> None:
        if self.is_fetched(folder, selection):
            return
        archive = download(ARCHIVE, folder, progress)
        progress.start(f"Unpacking {archive.name}")
        try:
            _unpack(archive, selection.split, folder)
        except FileError as error:
            raise DownloadError(f"{error}. Delete it to download it again.") from error

    def _read_archive(
        self, archive: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        with tempfile.TemporaryDirectory() as folder:
            _unpack(archive, selection.split, Path(folder))
            try:
                yield from self.read(Path(folder), selection, files)
            except FileError as error:
                raise FileError(archive / Path(error.path).name, error.cause, error.line) from None

    def _entries(
        self, found: list[Path], others: list[Path], selection: Selection
    ) -> Iterator[Item | Skipped]:
        captions, seen = _captions(others), set[str]()
        if not captions:
            captions = dict.fromkeys(spare_captions())
            if selection.ids is None:
                log.warning(
                    "No other split of ToTTo was found, so the example captions are invented "
                    "ones. For real ones, name a folder that has both dev and train."
                )
        for file in found:
            revision = revision_of(file)
            for row in read_rows(file):
                id = self.item_id(selection, _example_id(row))
                if selection.wants(id) and id not in seen:
                    seen.add(id)
                    yield _item(row, id, captions, selection, revision)


def _item(
    row: Row, id: str, captions: Captions, selection: Selection, revision: str
) -> Item | Skipped:
    example = _example(row)
    marked = example.highlighted_cells
    table = [
        [replace(cell, highlighted=(r, c) in marked) for c, cell in enumerate(cells)]
        for r, cells in enumerate(example.table)
    ]
    if not example.references:
        return Skipped(id, "it has no reference sentence")
    if selection.ids is None and not marked:
        return Skipped(id, "it has no highlighted cell")
    if selection.ids is None and sum(c.highlighted for cells in table for c in cells) < len(marked):
        return Skipped(id, "a highlighted cell is outside its table")
    # The splits share pages, and a sentence from the same page could give the answer away.
    unrelated = [
        caption
        for caption, page in captions.items()
        if caption not in example.references and not (page and page == example.table_page_title)
    ]
    chosen = random.Random(f"{selection.seed} {id}").sample(
        unrelated, min(CAPTIONS, len(unrelated))
    )
    full = full_prompt(render(table), {key: getattr(example, key) or "" for key in LABELS}, chosen)
    if len(full) > MAX_INSTRUCTION_CHARS:
        return Skipped(id, "its table is too large")
    return Item(
        id=id,
        task="data2text",
        full=full,
        gold={"references": example.references},
        source=Totto.name,
        revision=revision,
        meta={"example_id": _example_id(row)},
    )


def _example(row: Row) -> _Example:
    try:
        return _Example.model_validate(row.fields)
    except ValidationError as error:
        raise row.error(explain(error)) from None


def _example_id(row: Row) -> int:
    """Upstream has a number, and the Hub its digits."""
    if not re.fullmatch(r"-?[0-9]{1,30}", id := str(row.get("example_id", object))):
        raise row.error('the field "example_id" must be a whole number')
    return int(id)


def _captions(files: list[Path]) -> Captions:
    examples = map(_example, islice(chain.from_iterable(map(read_rows, files)), CAPTION_ROWS))
    return {each.references[0]: each.table_page_title for each in examples if each.references}


def _split_of(file: Path) -> str | None:
    """By its name, or by its folder's for the Hub's `validation/0000.parquet`."""
    names = [file.parent.name] if file.stem.isdigit() else re.findall("[a-z]+", file.name.lower())
    return next((_SPLIT_NAMES[name] for name in names if name in _SPLIT_NAMES), None)


def _files(candidates: Iterable[Path], split: str) -> list[Path]:
    return sorted(
        file
        for file in candidates
        if file.name.endswith((".jsonl", ".jsonl.gz", ".parquet"))
        and not file.name.startswith(".")
        and _split_of(file) == split
    )


def _data_files(folder: Path, split: str) -> list[Path]:
    found = _files(folder.rglob("*"), split) if folder.is_dir() else []
    return [file for file in found if not file.name.endswith(_HEAD)]


def _unpack(archive: Path, split: str, folder: Path) -> None:
    """One split, and the first rows of the other. The split comes last, so it marks the end."""
    other = _OTHER[split]
    try:
        with ZipFile(archive) as zipped:
            members = {Path(name).name: name for name in zipped.namelist()}
            if (name := f"totto_{split}_data.jsonl") not in members:
                raise FileError(archive, f"it lacks {name}")
            if member := members.get(f"totto_{other}_data.jsonl"):
                with zipped.open(member) as lines, replacing(folder / f"totto_{other}{_HEAD}") as f:
                    f.writelines(islice(lines, CAPTION_ROWS))
            with zipped.open(members[name]) as lines, replacing(folder / name) as f:
                f.writelines(lines)
    except (BadZipFile, EOFError, zlib.error) as error:
        raise FileError(archive, f"the zip data is damaged ({error})") from None
