"""A dataset on disk, safe under a kill, several writers and edits by hand.

A new instruction is appended to the JSON Lines file. A change to one goes to a journal, which takes
a millisecond however large the dataset is, and into the file when the dataset is closed. Readers
always apply the journal, so a process that was killed has lost nothing. The file alone says which
instructions there are, and where it conflicts with the journal, the file wins.
"""

import logging
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from filelock import FileLock
from pydantic import ValidationError

from sharder.errors import FileError, SharderError
from sharder.records import ShardedInstruction, explain
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.files import is_read_only, make_folder, open_log, whole_lines, within_memory
from sharder.store.journal import (
    APPENDED,
    CHANGED,
    NEW,
    DatasetFile,
    JournalEntry,
    guess_base,
    merge,
    parse_line,
)
from sharder.store.readiness import blank_part, usable

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

COPYING_SECONDS = 1.0
"""Copying a folder can make a file this much newer than its journal, with no edit."""

Change = Callable[[ShardedInstruction], ShardedInstruction]

_COLUMNS: dict[str, Callable[[ShardedInstruction], object]] = {
    **{name: attrgetter(name) for name in ("id", "task", "source", "split", "language", "full")},
    "shards": attrgetter("texts"),
    "shard_count": lambda one: len(one.shards),
    "usable": usable,
    **{name: attrgetter(name) for name in ("review", "passed", "flagged", "undecided", "edited")},
    "errors": lambda one: [finding.kind for finding in one.errors],
    "drafter": lambda one: one.origin and (one.origin.model or one.origin.drafter),
    "subject": lambda one: one.meta.get("subject"),
    **{name: attrgetter(name) for name in ("context", "gold", "meta", "revision")},
}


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
        self._file = DatasetFile(path)
        self._lines: dict[str, bytes] = {}
        """The file's, with the journal applied."""
        self._journal_read = 0
        self._format_1: dict[str, bytes] = {}
        """The latest line of each id in a journal of format 1."""
        self._clashes: dict[str, str] = {}
        self._said: set[str] = set()
        self._deleted: set[str] = set()
        """The ids that were taken out of the file while it was open here."""
        # Reading leaves no trace beside a dataset that was never written here.
        may_lock = self._journal.exists() and not is_read_only(self._journal)
        with self._lock() if may_lock else nullcontext(), within_memory(path):
            self._catch_up()

    def sidecar(self, suffix: str) -> Path:
        """A working file that belongs to this dataset."""
        return self.path.parent / places.WORKING / f"{self.path.name}.{suffix}"

    @property
    def requests_file(self) -> Path:
        """The replies that its drafts and checks have paid for."""
        own, name = self.sidecar("requests.sqlite"), places.hub_name(self.path)
        if name is None or own.exists():
            return own
        # For all commits on the Hub, so that what a new one leaves unchanged is not paid again.
        return places.hub_copies() / f"{name}.requests.sqlite"

    @property
    def ids(self) -> list[str]:
        return list(self._lines)

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}, with {len(self):,} instructions)"

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, id: str) -> bool:
        return id in self._lines

    def __iter__(self) -> Iterator[ShardedInstruction]:
        return (self[id] for id in self.ids)

    def __getitem__(self, id: str) -> ShardedInstruction:
        if id not in self._lines and id in self._deleted:
            raise SharderError(
                f"{id} was deleted or renamed in {self.path} while this command was using it. "
                "That edit is kept; run the command again to go on."
            )
        if id not in self._lines:
            example = f" Its ids look like {next(iter(self._lines))}." if self._lines else ""
            raise SharderError(f"{self.path} has no instruction {id}.{example}")
        return ShardedInstruction.model_validate_json(self._lines[id])

    def get(self, id: str) -> ShardedInstruction | None:
        return self[id] if id in self._lines else None

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each instruction. It is a copy: changing it does not change the dataset."""
        import pandas

        rows = [[cell(one) for cell in _COLUMNS.values()] for one in self]
        # So that `frame[frame.passed]` works although some have no outcome.
        return pandas.DataFrame(rows, columns=list(_COLUMNS)).astype({"passed": "boolean"})

    def add(self, *instructions: ShardedInstruction) -> None:
        """Store those whose ids are new. An instruction that is already there stays as it is.

        One that was deleted from the file since this dataset was opened stays deleted.
        """
        if not instructions:
            return
        with self._lock():
            self._prepare_to_write()
            lines = {}
            for new in instructions:
                if new.id in self._deleted:
                    self._say(f"{new.id} was deleted from {self.path}, and is not added again.")
                elif new.id not in self._lines:
                    _refuse_blank(new)
                    lines[new.id] = _checked_line(new)
            if lines:
                self._log([JournalEntry(APPENDED, line) for line in lines.values()])
                self._file.append(lines)
                self._lines |= lines

    def update(self, id: str, change: Change) -> ShardedInstruction:
        """Apply `change` to the latest stored version, whoever wrote it, and store the result."""
        return self.update_all({id: change})[0]

    def update_all(self, changes: Mapping[str, Change]) -> list[ShardedInstruction]:
        """Like `update`, for several ids. If one change fails, none is stored."""
        with self._lock():
            self._prepare_to_write()
            results, entries = [], []
            for id, change in changes.items():
                results.append(after := change(before := self[id]))
                if after == before:
                    continue
                if after.id != id:
                    raise SharderError(f"An update cannot rename {id}. Edit its id in {self.path}.")
                if not blank_part(before):  # one that was stored so can still be mended or rejected
                    _refuse_blank(after)
                entries.append(JournalEntry(CHANGED, _checked_line(after), self._file.lines[id]))
            if entries:
                self._log(entries)
                self._catch_up()
            return results

    def refresh(self) -> None:
        """Take in what other processes have written."""
        with self._lock():
            self._catch_up()

    def close(self) -> None:
        if not self._journal.exists():
            return
        with self._lock():
            self._fold()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _lock(self) -> AbstractContextManager[object]:
        make_folder(self._journal.parent)
        return FileLock(self.sidecar("lock"), poll_interval=0.005)

    def _prepare_to_write(self) -> None:
        self._catch_up()
        if self._format_1 or self._file.is_torn or not self._file.exists:
            self._fold()

    def _log(self, entries: list[JournalEntry]) -> None:
        with self._as_private_as_the_file(open_log(self._journal, self._journal_read)) as journal:
            journal.writelines(entry.stored() for entry in entries)
            journal.flush()
            os.fsync(journal.fileno())
            if entries[0].kind == APPENDED:  # there is nothing in them to apply
                self._journal_read = journal.tell()

    def _as_private_as_the_file(self, journal: BinaryIO) -> BinaryIO:
        if self._file.exists and not os.fstat(journal.fileno()).st_size:
            Path(journal.name).chmod(stat.S_IMODE(self.path.stat().st_mode) | stat.S_IWUSR)
        return journal

    def _fold(self) -> None:
        """Move the journal's changes into the file."""
        if not self._journal.exists():
            return
        while True:
            self._file.distrust()
            self._catch_up()
            if not self._file.exists or self._file.rewrite(self._lines.values()):
                break
        # The journal of a file that is gone must not get into the next one of that name.
        if self._clashes or not self._file.exists:
            kept = self.sidecar("journal.old")
            with self._as_private_as_the_file(kept.open("ab")) as file:
                file.writelines(whole_lines(self._journal))
            gone = "" if self._file.exists else f"{self.path} is gone. "
            log.warning("%sThe changes that were not applied are kept in %s.", gone, kept)
        self._journal.unlink(missing_ok=True)
        self._catch_up()

    def _catch_up(self) -> None:
        size = self._journal.stat().st_size if self._journal.exists() else 0
        if self._file.read(self._was_appended) or size < self._journal_read:
            known, self._lines = self._lines, dict(self._file.lines)
            self._journal_read, self._format_1, self._clashes = 0, {}, {}
            self._deleted |= known.keys()
        if not self._file.exists:
            return
        for stored in whole_lines(self._journal, self._journal_read):
            self._apply(JournalEntry.read(stored))
            self._journal_read += len(stored)
        self._deleted = {id for id in self._deleted if id not in self._lines}
        for clash in self._clashes.values():
            self._say(clash)

    def _was_appended(self, start: bytes) -> bool:
        """Whether this is only the start of a line that sharder set out to append."""
        entries = map(JournalEntry.read, whole_lines(self._journal))
        lines = (entry.line for entry in entries if entry.kind == APPENDED)
        return any(len(line) > len(start) + 1 and line.startswith(start) for line in lines)

    def _apply(self, entry: JournalEntry) -> None:
        if entry.kind == APPENDED:
            return
        id = self._file.id_of(entry.line, self._journal)
        if entry.kind != CHANGED:
            self._apply_format_1(id, entry)
        elif self._file.lines.get(id) == entry.base:
            self._lines[id] = entry.line
        else:
            base, new = (parse_line(line, self._journal) for line in (entry.base, entry.line))
            if id := id if id in self._file.lines else self._renamed(base):
                self._merge(base, parse_line(self._file.lines[id], self.path), new)

    def _renamed(self, base: ShardedInstruction) -> str:
        """The id of the line that differs from `base` in nothing else, or else none."""
        if (id := self._file.twin_of(base)) is None:
            self._note_deletion(base.id)
        return id or ""

    def _note_deletion(self, id: str) -> None:
        self._clashes[id] = f"{id} is no longer in {self.path}, so its latest changes are dropped."

    def _merge(
        self, base: ShardedInstruction, in_file: ShardedInstruction, new: ShardedInstruction
    ) -> None:
        merged, clashes = merge(base, in_file, new)
        self._lines[in_file.id] = merged.to_line()
        if clashes:
            self._clashes[in_file.id] = (
                f"{in_file.id} was edited both by hand and by a command ({', '.join(clashes)}). "
                "The edit by hand is kept."
            )

    def _apply_format_1(self, id: str, entry: JournalEntry) -> None:
        """Its entries do not say what the file held, so only the files' times tell of an edit."""
        previous, self._format_1[id] = self._format_1.get(id), entry.line
        age = self.path.stat().st_mtime - self._journal.stat().st_mtime
        if id in self._lines:
            current, new = self[id], parse_line(entry.line, self._journal)
            if previous:
                self._merge(parse_line(previous, self._journal), current, new)
            elif current.content == entry.kind and age < 0:
                self._lines[id] = entry.line
            else:
                self._merge(guess_base(entry.kind, current, new), current, new)
        elif entry.kind != NEW:
            self._note_deletion(id)
        elif self._file.lines and age > COPYING_SECONDS:
            raise FileError(
                self.path,
                f"it was changed after an interrupted command left new instructions, such as {id}, "
                f"in {self._journal}. To add them, `touch` that file; to drop them, delete it",
            )
        else:
            self._lines[id] = entry.line

    def _say(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            log.warning("%s", warning)


def _refuse_blank(instruction: ShardedInstruction) -> None:
    if part := blank_part(instruction):
        raise SharderError(f"{instruction.id} cannot be stored: {part} is empty.")


def _checked_line(instruction: ShardedInstruction) -> bytes:
    """`replace` checks nothing, and one bad line in the journal would close the dataset."""
    try:
        ShardedInstruction.model_validate_json(line := instruction.to_line())
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise SharderError(f"{instruction.id} cannot be stored: {cause}") from None
    return line
