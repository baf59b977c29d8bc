"""A dataset's file, which an editor or git may change at any moment, and its journal of changes.

The journal's entries:

changed NEW<tab>BASE    NEW is to replace BASE, which was the instruction's line in the file
appended LINE           LINE is about to be appended; this identifies a half-written last line
new LINE, HASH LINE     format 1: LINE is added, or replaces the content that has this hash
"""

import codecs
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from pydantic import ValidationError

from sharder.errors import FileError
from sharder.records import ShardedInstruction, digest, explain, too_new
from sharder.store.files import replacing

T = TypeVar("T")

CHANGED, APPENDED, NEW = "changed", "appended", "new"
_CONTENT = ("task", "full", "shards", "context", "gold", "files", "language", "origin")
_HISTORY = ("verdicts", "reviews")

SAVING_SECONDS = 1.0
"""How long a file may be missing or empty because an editor or git is replacing it."""

_Stamp = tuple[int, int, int, int]
_UNKNOWN: _Stamp = (0, 0, 0, 0)


class JournalEntry(NamedTuple):
    kind: str
    line: bytes
    base: bytes = b""

    @classmethod
    def read(cls, stored: bytes) -> Self:
        kind, _, lines = stored.partition(b" ")
        line, tab, base = lines.partition(b"\t")
        return cls(kind.decode(errors="replace"), line + b"\n" if tab else line, base)

    def stored(self) -> bytes:
        lines = self.line[:-1] + b"\t" + self.base if self.base else self.line
        return self.kind.encode() + b" " + lines


def merge(
    base: ShardedInstruction, in_file: ShardedInstruction, in_journal: ShardedInstruction
) -> tuple[ShardedInstruction, list[str]]:
    """Both sides' changes to `base`, and the fields in which they clash. There the file's stand."""
    was, theirs, ours = dict(base), dict(in_file), dict(in_journal)
    changed = [name for name in was if ours[name] not in (was[name], theirs[name])]
    # Shards that were written for one text do not fit another.
    settled = _CONTENT if in_file.content != base.content else ()
    taken, clashes = {}, []
    for name in changed:
        if name in _HISTORY:
            taken[name] = _merge_history(was[name], theirs[name], ours[name])
        elif name in settled or theirs[name] != was[name]:
            clashes.append(name)
        else:
            taken[name] = ours[name]
    return in_file.replace(**taken), clashes


def _merge_history(was: Sequence[T], theirs: Sequence[T], ours: Sequence[T]) -> tuple[T, ...]:
    kept = [one for one in theirs if one in ours or one not in was]
    return *kept, *(one for one in ours if one not in was and one not in theirs)


def guess_base(
    replaced: str, in_file: ShardedInstruction, new: ShardedInstruction
) -> ShardedInstruction:
    """Of an entry of format 1, which has only the hash of the content that it `replaced`."""
    source = in_file if in_file.content == replaced else new
    content = {name: getattr(source, name) for name in _CONTENT}
    return new.replace(verdicts=(), reviews=(), **content)


class _ChangedMeanwhile(Exception):
    pass


class DatasetFile:
    """The JSON Lines file itself, without the journal."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[str, bytes] = {}
        """By id, as last read or written."""
        self.is_torn = False
        """Whether a crash has left part of a line at the end."""
        self._stamp: _Stamp | None = None
        self._ids: dict[int, str] = {}
        """By the hash of a line, so that reading again parses only what has changed."""
        self._twins: dict[str, str] | None = None

    @property
    def exists(self) -> bool:
        return self._stamp is not None

    def read(self, was_appended: Callable[[bytes], bool]) -> bool:
        """Returns whether the file has changed. `was_appended` knows the start of our own lines."""
        if (stamp := self._settled_stamp()) == self._stamp:
            return False
        lines, is_torn = dict[str, bytes](), False
        with self.path.open("rb") as file:
            for number, raw in enumerate(file, 1):
                if number == 1 and raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                    raise FileError(self.path, "it is saved as UTF-16; save it as UTF-8")
                if not (line := raw.removeprefix(codecs.BOM_UTF8).strip()):
                    continue
                if not raw.endswith(b"\n") and (is_torn := was_appended(raw)):
                    break
                if (id := self.id_of(line := line + b"\n", self.path, number)) in lines:
                    raise FileError(self.path, f"the id {id} is used twice", number)
                lines[id] = line
        self.lines, self.is_torn, self._stamp, self._twins = lines, is_torn, stamp, None
        return True

    def distrust(self) -> None:
        """Have the next `read` look at the content: a quick edit can leave the stamp as it was."""
        self._stamp = self._stamp and _UNKNOWN

    def id_of(self, line: bytes, path: Path, number: int | None = None) -> str:
        if (key := hash(line)) not in self._ids:
            self._ids[key] = parse_line(line, path, number).id
        return self._ids[key]

    def twin_of(self, instruction: ShardedInstruction) -> str | None:
        """The id of a line that differs from `instruction` in nothing else."""
        if self._twins is None:
            lines = self.lines.items()
            self._twins = {_without_id(parse_line(line, self.path)): id for id, line in lines}
        return self._twins.get(_without_id(instruction))

    def append(self, lines: dict[str, bytes]) -> None:
        data = b"".join(lines.values())
        with self.path.open("a+b") as file:
            is_as_read = self._stamp == _stamp(self.path) or not (self.exists or file.tell())
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # as some editors leave it
                data = b"\n" + data
            file.write(data)
            file.flush()
            stamp = _stamp(self.path)
            os.fsync(file.fileno())
        is_as_read &= stamp is not None and stamp[-1] == size + len(data)
        self.lines |= lines
        self._ids |= {hash(line): id for id, line in lines.items()}
        self._stamp = stamp if is_as_read else _UNKNOWN

    def rewrite(self, lines: Iterable[bytes]) -> bool:
        """Returns False, and writes nothing, if someone has changed the file since it was read."""
        try:
            with replacing(self.path) as file:
                file.writelines(lines)
                file.flush()
                os.fsync(file.fileno())  # the slow part, so it comes before the last look
                if _stamp(self.path) != self._stamp:
                    raise _ChangedMeanwhile
        except _ChangedMeanwhile:
            return False
        self.distrust()
        return True

    def _settled_stamp(self) -> _Stamp | None:
        """None for a dataset that is yet to be written."""
        deadline = time.monotonic() + SAVING_SECONDS
        while True:
            stamp = _stamp(self.path)
            is_being_saved = self.exists if stamp is None else (self.lines and not stamp[-1])
            if not is_being_saved or (stamp and time.monotonic() > deadline):
                return stamp
            if time.monotonic() > deadline and stamp is None:
                cause = "it was moved or deleted while in use; put it back before you go on"
                raise FileError(self.path, cause)
            time.sleep(0.01)


def parse_line(line: bytes, path: Path, number: int | None = None) -> ShardedInstruction:
    try:
        return ShardedInstruction.model_validate_json(line.rstrip())
    except ValidationError as error:
        raise FileError(path, _diagnose(line) or explain(error), number) from None


def _without_id(instruction: ShardedInstruction) -> str:
    return digest(instruction.model_dump(mode="json", exclude={"id"}))


def _diagnose(line: bytes) -> str | None:
    """Name the two mistakes that a field-by-field message would hide."""
    if line.startswith(b"[") or b'"task_id"' in line:
        return "this is not a sharder dataset; for the paper's format, use `sharder import`"
    return too_new(line)


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
