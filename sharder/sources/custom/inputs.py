"""The rows of a user's file, folder or Hub dataset, and which split and subset of them to read."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharder.errors import DownloadError, FileError, SharderError
from sharder.records import Json, digest
from sharder.sources.base import USUAL_SPLITS, Selection, revision_of, split_in_name
from sharder.sources.custom.columns import all_by_position, expected_names
from sharder.sources.download import SILENCE_SECONDS, why_failed
from sharder.store.places import HUB
from sharder.store.rows import BadRow, Row, first_bytes, is_parquet, scan_rows
from sharder.store.table import (
    WORKBOOKS,
    column_key,
    is_workbook,
    read_sheets,
    scan_sheet,
    scan_table,
)

log = logging.getLogger(__name__)


_TABLES = (".csv", ".tsv")
_OBJECTS = (".json", ".jsonl", ".ndjson", ".parquet")
_NOT_DATA = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")


@dataclass(frozen=True)
class Input:
    rows: list[Row]
    """One that cannot be read is a `BadRow`."""
    split: str | None
    revision: str


def read_input(path: Path, selection: Selection) -> Input:
    if str(path).startswith(HUB):
        return _read_hub(path, selection)
    if path.is_dir():
        split, files = _files_in(path, selection)
        log.info("Files in %s: %s.", path, ", ".join(str(f.relative_to(path)) for f in files))
        whole = Selection(options=selection.options)
        rows = [row for file in files for row in _rows_of(file, whole)[0]]
        return Input(rows, split or None, f"sha256:{digest(*map(revision_of, files))[:16]}")
    return Input(*_rows_of(path, selection), revision_of(path))


def usual_split(path: Path) -> str | None:
    """The split that is read when none is asked for, as far as the names of files tell."""
    if not path.is_dir():
        return None if str(path).startswith(HUB) else split_in_name(path.name)
    found = _by_split(path, "").keys()
    return next((split for split in USUAL_SPLITS if split in found and "" not in found), None)


def rows_of_split(
    path: Path, rows: Sequence[Row], wanted: str, named: str | None
) -> tuple[dict[int, Row], str | None]:
    """One split's rows by their position among all, and its name.

    `named` is the split that the file's name gives. A column `split` knows better.
    """
    splits = list(map(_split_cell, rows))
    found = list(dict.fromkeys(filter(None, splits)))
    if not any(split in USUAL_SPLITS or split == wanted for split in found) or (
        wanted and wanted == named and wanted not in found
    ):
        if wanted and named and wanted != named:
            raise FileError(path, f"it is the {named} split, not {wanted}")
        return dict(enumerate(rows)), wanted or named
    split = _choose_split(path, found, wanted)
    if unknown := [r for r, s in zip(rows, splits, strict=True) if not s and type(r) is not BadRow]:
        raise unknown[0].error('its "split" is empty')
    return {index: row for index, row in enumerate(rows) if splits[index] in (split, "")}, split


def with_label_names(rows: Iterable[Json], features: Any) -> list[Json]:
    """The rows of a `datasets` table. It stores a class label as a number, a hidden one as -1."""
    from datasets import ClassLabel

    labels = {name: kind.names for name, kind in features.items() if isinstance(kind, ClassLabel)}
    return [
        row | {c: None if row[c] in (None, -1) else names[row[c]] for c, names in labels.items()}
        for row in rows
    ]


def _read_hub(path: Path, selection: Selection) -> Input:
    """`hf:USER/NAME[@REVISION]`. The input's revision is the commit."""
    from huggingface_hub import HfApi

    name = re.fullmatch(r"/*(?:datasets/)?([\w.-]+/[\w.-]+)(?:@(.+))?", path.as_posix()[len(HUB) :])
    if name is None:
        raise FileError(path, "name a Hub dataset as hf:USER/NAME, and its config with --subset")
    try:
        commit = HfApi().dataset_info(name[1], revision=name[2], timeout=SILENCE_SECONDS).sha
        return _read_commit(path, name[1], str(commit), selection)
    except SharderError:
        raise
    except Exception as error:  # `datasets` lets through whatever its many readers raise
        raise DownloadError(f"Cannot read {path}: {why_failed(error)}.") from None


def _read_commit(path: Path, repo: str, commit: str, selection: Selection) -> Input:
    import datasets

    configs = datasets.get_dataset_config_names(repo, revision=commit)
    config = selection.subset or ("default" if len(configs) > 1 else configs[0])
    if config not in configs:
        raise _no_such_subset(path, "subset", selection.subset, configs)
    # Streamed, so that the splits that are not wanted are not downloaded.
    splits = datasets.load_dataset(repo, config, revision=commit, streaming=True)
    name = _choose_split(path, list(map(str, splits)), selection.split)
    features = splits[name].features or {}  # unknown for CSV and JSON, unless the card has them
    rows = with_label_names(splits[name].decode(False) if features else splits[name], features)
    return Input([Row(path, None, index, row) for index, row in enumerate(rows)], name, commit)


def _no_such_subset(path: Path, noun: str, wanted: str, known: Sequence[str]) -> FileError:
    cause = f'no {noun} "{wanted}"' if wanted else f"several {noun}s"
    return FileError(path, f"it has {cause}; choose with --subset from {', '.join(known)}")


def _rows_of(file: Path, selection: Selection) -> tuple[list[Row], str | None]:
    """The rows, and their split if a name gives it."""
    names, by_position = expected_names(selection.options), all_by_position(selection.options)
    named = split_in_name(file.name)
    if is_workbook(file):
        sheets = read_sheets(file)
        name = _choose_sheet(file, list(sheets), selection)
        rows = list(scan_sheet(file, sheets[name], names, by_position))
        return rows, split_in_name(name) or named
    if selection.subset:
        raise SharderError(f"{file} is one file, so --subset does not apply.")
    rows = list(scan_table(file, names, by_position) if _is_table(file) else scan_rows(file))
    if len(rows) == 1 and (lists := _lists_in(rows[0], names)):
        name = _choose_split(file, list(lists), selection.split)
        rows = [Row(file, None, index, fields) for index, fields in enumerate(lists[name])]
        return rows, name if len(lists) > 1 or selection.split else split_in_name(name) or named
    return rows, named


def _choose_sheet(file: Path, sheets: list[str], selection: Selection) -> str:
    if not sheets:
        raise FileError(file, "it has no rows")
    by_split = {name.lower(): name for name in sheets}
    if not selection.subset and by_split.keys() <= set(USUAL_SPLITS):
        return by_split[_choose_split(file, list(by_split), selection.split)]
    if selection.subset in sheets or (len(sheets) == 1 and not selection.subset):
        return selection.subset or sheets[0]
    raise _no_such_subset(file, "sheet", selection.subset, sheets)


def _lists_in(row: Row, names: Collection[str]) -> dict[str, list[dict[str, object]]]:
    """The lists of rows in an object such as `{"version": 2, "data": [...]}`."""
    expected = set(map(column_key, names))
    return {
        name: value
        for name, value in row.fields.items()
        if isinstance(value, list) and value and all(isinstance(inner, dict) for inner in value)
        # A list of calls or options is a cell: its objects have one known name at most.
        if len(row.fields) == 1 or len(expected & set(map(column_key, value[0]))) > 1
    }


def _is_table(file: Path) -> bool:
    if is_parquet(file) or _suffix(file) in _OBJECTS:
        return False
    start = first_bytes(file).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    return _suffix(file) in _TABLES or not start.startswith((b"{", b"["))


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def _files_in(folder: Path, selection: Selection) -> tuple[str, list[Path]]:
    """A split, which is part of a name, and its data files in one subset, which is a folder."""
    root = folder / selection.subset
    if not root.is_dir():
        raise FileError(folder, f'it has no folder "{selection.subset}" for --subset')
    if not (by_split := _by_split(root, selection.split)):
        raise FileError(root, "it holds no CSV, TSV, Excel, JSON, JSON Lines or Parquet file")
    if "" in by_split and len(by_split) > 1 and not selection.split:
        some = by_split.pop("")[0].name
        cause = f"it has splits ({', '.join(by_split)}) and other files, such as {some}"
        raise FileError(root, f"{cause}; name one file with --from, or a split with --split")
    split = _choose_split(root, list(by_split), selection.split)
    return split, by_split[split]


def _by_split(root: Path, wanted: str) -> dict[str, list[Path]]:
    splits = [wanted, *USUAL_SPLITS] if wanted else USUAL_SPLITS
    files = [file for file in sorted(root.rglob("*")) if _is_data(file.relative_to(root))]
    # Beside exported files, a workbook is most likely what they were exported from.
    files = [file for file in files if _suffix(file) not in WORKBOOKS] or files
    by_split: dict[str, list[Path]] = {}
    for file in files:
        split = split_in_name(str(file.relative_to(root)), splits)
        by_split.setdefault(split or "", []).append(file)
    return by_split


def _is_data(file: Path) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in file.parts)
    known = _suffix(file) in _TABLES + _OBJECTS + WORKBOOKS
    return known and not hidden and file.name not in _NOT_DATA


def _choose_split(path: Path, splits: Sequence[str], wanted: str) -> str:
    if wanted in splits or (len(splits) == 1 and not wanted):
        return wanted or splits[0]
    named = ", ".join(filter(None, splits)) or "none"
    if wanted:
        raise FileError(path, f'it has no split "{wanted}"; it has {named}')
    if (usual := next((split for split in USUAL_SPLITS if split in splits), None)) is None:
        raise FileError(path, f"it has several splits ({named}); choose one with --split")
    log.info("%s has the splits %s. Reading --split %s.", path, named, usual)
    return usual


def _split_cell(row: Row) -> str:
    cells = (cell for name, cell in row.fields.items() if column_key(name) == "split")
    return next((cell.strip().lower() for cell in cells if isinstance(cell, str)), "")
