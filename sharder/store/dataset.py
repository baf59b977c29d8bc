"""A dataset on disk, safe under a kill and under several writers.

A change is appended to a journal, which takes a millisecond however large the dataset is. Closing
the dataset folds the journal into the JSON Lines file. Readers always apply the journal, so a
process that was killed before closing has lost nothing.
"""

import codecs
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self

from filelock import FileLock
from pydantic import ValidationError

from sharder.errors import FileError, SharderError
from sharder.records import ShardedInstruction, explain, too_new
from sharder.store.attachments import Attachments
from sharder.store.files import open_log, replacing, whole_lines

log = logging.getLogger(__name__)

SAVING_SECONDS = 1.0
"""How long a file may be missing because an editor or git is replacing it."""

Change = Callable[[ShardedInstruction], ShardedInstruction]


class Dataset:
    """The instructions in one JSON Lines file. Use it in a `with` block to change it."""

    path: Path
    name: str
    files: Attachments

    def __init__(self, path: str | Path, search: Iterable[str | Path] = ()) -> None:
        self.path = path = Path(path)
        self.name = path.stem
        self.files = Attachments(path.parent / "files", search)
        self._journal = self.sidecar("journal")
        self._lines: dict[str, bytes] = {}
        self._version: tuple[int, int, int] | None = None
        self._journal_read = 0
        # Reading leaves no trace beside a dataset that was never written here.
        with self._lock() if self._journal.exists() else nullcontext():
            self._catch_up()

    def sidecar(self, suffix: str) -> Path:
        """A working file that belongs to this dataset."""
        return self.path.parent / ".sharder" / f"{self.path.name}.{suffix}"

    @property
    def ids(self) -> list[str]:
        return list(self._lines)

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, id: str) -> bool:
        return id in self._lines

    def __iter__(self) -> Iterator[ShardedInstruction]:
        return (self[id] for id in self.ids)

    def __getitem__(self, id: str) -> ShardedInstruction:
        if id not in self._lines:
            example = f" Its ids look like {next(iter(self._lines))}." if self._lines else ""
            raise SharderError(f"{self.path} has no instruction {id}.{example}")
        return ShardedInstruction.model_validate_json(self._lines[id])

    def get(self, id: str) -> ShardedInstruction | None:
        return self[id] if id in self._lines else None

    def add(self, *instructions: ShardedInstruction) -> None:
        """Store those whose ids are new. An instruction that is already there stays as it is."""
        if not instructions:
            return
        with self._lock():
            self._catch_up()
            self._write([new for new in instructions if new.id not in self._lines])

    def update(self, id: str, change: Change) -> ShardedInstruction:
        """Apply `change` to the latest stored version, whoever wrote it, and store the result."""
        with self._lock():
            self._catch_up()
            before = self[id]
            if (after := change(before)) != before:
                self._write([after])
            return after

    def refresh(self) -> None:
        """Take in what other processes have written."""
        with self._lock():
            self._catch_up()

    def close(self) -> None:
        if not self._journal.exists():
            return
        with self._lock():
            self._catch_up()
            if self._version is None:
                self._set_journal_aside()
                return
            with replacing(self.path) as file:
                file.writelines(self._lines.values())
            self._journal.unlink(missing_ok=True)
            self._version, self._journal_read = _version(self.path), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _lock(self) -> AbstractContextManager[object]:
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.sidecar("lock"), poll_interval=0.005)

    def _write(self, instructions: list[ShardedInstruction]) -> None:
        if not instructions:
            return
        lines = [_checked_line(instruction) for instruction in instructions]
        if self._version is None:
            self._set_journal_aside()
            self.path.touch()
            self._version = _version(self.path)
        with open_log(self._journal, self._journal_read) as journal:
            for instruction, line in zip(instructions, lines, strict=True):
                replaced = stored.content if (stored := self.get(instruction.id)) else "new"
                journal.write(replaced.encode() + b" " + line)
            journal.flush()
            os.fsync(journal.fileno())
        self._catch_up()

    def _set_journal_aside(self) -> None:
        """It belongs to a file that is gone, and must not get into the next one of that name."""
        if self._journal.exists():
            kept = self._journal.replace(self.sidecar("journal.old"))
            log.warning("%s is gone. The changes that it still lacked are in %s.", self.path, kept)

    def _catch_up(self) -> None:
        if (version := self._file_version()) is None:
            return
        if version != self._version:
            self._lines, self._version, self._journal_read = _read(self.path), version, 0
        for entry in whole_lines(self._journal, self._journal_read):
            self._apply(entry)
            self._journal_read += len(entry)

    def _file_version(self) -> tuple[int, int, int] | None:
        """None for a dataset that is yet to be written."""
        deadline = time.monotonic() + SAVING_SECONDS
        while (version := _version(self.path)) is None and self._version is not None:
            if time.monotonic() > deadline:
                cause = "it was moved or deleted while in use; put it back before you go on"
                raise FileError(self.path, cause)
            time.sleep(0.01)
        return version

    def _apply(self, entry: bytes) -> None:
        prefix, _, line = entry.partition(b" ")
        replaced = prefix.decode(errors="replace")
        new = _parse(self._journal, None, line)
        if (current := self.get(new.id)) and current.content != replaced:
            if new.content not in (current.content, replaced):
                log.warning(
                    "%s was edited both by hand and in a review. The file's text stands.", new.id
                )
            line = _merge(current, new).to_line()
        self._lines[new.id] = line


def _checked_line(instruction: ShardedInstruction) -> bytes:
    """`replace` checks nothing, and one bad line in the journal would close the dataset."""
    try:
        ShardedInstruction.model_validate_json(line := instruction.to_line())
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise SharderError(f"{instruction.id} cannot be stored: {cause}") from None
    return line


def _merge(in_file: ShardedInstruction, in_journal: ShardedInstruction) -> ShardedInstruction:
    """The file was edited by hand under a journal: keep its text, and the verdicts of both."""
    reviews = [review for review in in_journal.reviews if review not in in_file.reviews]
    return in_file.with_verdicts(*in_journal.verdicts).replace(reviews=(*in_file.reviews, *reviews))


def _version(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _read(path: Path) -> dict[str, bytes]:
    lines: dict[str, bytes] = {}
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            if number == 1 and raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise FileError(path, "it is saved as UTF-16; save it as UTF-8")
            if not (line := raw.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            id = _parse(path, number, line).id
            if id in lines:
                raise FileError(path, f"the id {id} is used twice", number)
            lines[id] = line + b"\n"
    return lines


def _parse(path: Path, number: int | None, line: bytes) -> ShardedInstruction:
    try:
        return ShardedInstruction.model_validate_json(line)
    except ValidationError as error:
        raise FileError(path, _diagnose(line) or explain(error), number) from None


def _diagnose(line: bytes) -> str | None:
    """Name the two mistakes that a field-by-field message would hide."""
    if line.startswith(b"[") or b'"task_id"' in line:
        return "this is not a sharder dataset; for the paper's format, use `sharder import`"
    return too_new(line)
