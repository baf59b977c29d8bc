"""Writes that survive a crash, locks between processes, and other small jobs on files."""

import hashlib
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from sharder.errors import FileError
from sharder.store import places

log = logging.getLogger(__name__)


def make_folder(folder: Path) -> None:
    """sharder's own working folder also gets a file that has git pass over it."""
    folder.mkdir(parents=True, exist_ok=True)
    for working in (path for path in (folder, folder.parent) if path.name == places.WORKING):
        if not (ignore := working / ".gitignore").exists():
            ignore.write_text("*\n")


def is_read_only(file: Path) -> bool:
    """Whether it, or its folder, is not to be written to. Root could, but should not either."""
    return file.exists() and not all(
        os.access(path, os.W_OK) and path.stat().st_mode & 0o222 for path in (file, file.parent)
    )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a new version of a file. Readers see the old one or the new one, never a part.

    It keeps the old one's permissions.
    """
    path = path.resolve()
    make_folder(path.parent)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            _copy_permissions(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):  # there may be no old file, or a file system without permissions
        shutil.copymode(old, new)
        status = old.stat()
        if hasattr(os, "chown"):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)  # which only root may do


def whole_lines(path: Path, start: int = 0) -> Iterator[bytes]:
    """The lines of a log from byte `start`, without a last one that a crash has torn."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(start)
        yield from (line for line in file if line.endswith(b"\n"))


def open_log(path: Path, whole_bytes: int) -> BinaryIO:
    """Open a log to append to it, cutting off whatever follows its whole lines."""
    file = path.open("ab")
    file.truncate(whole_bytes)
    return file


def append_line(path: Path, line: str) -> None:
    """For a log that is added to now and then. It too cuts off a line that a crash has torn."""
    make_folder(path.parent)
    with path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        if file.read(1) not in (b"", b"\n"):
            file.truncate(sum(map(len, whole_lines(path))))
        file.write(line.encode() + b"\n")


@contextmanager
def exclusive(lock_file: Path, what: Path) -> Iterator[None]:
    """Hold a lock for a long job. A second process waits, and then finds the work done."""
    make_folder(lock_file.parent)
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Another process is working on %s. Waiting for it to finish.", what)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def within_memory(path: Path) -> Iterator[None]:
    """Names the file that is being read when the memory runs out."""
    try:
        yield
    except MemoryError:
        cause = "reading it takes more memory than this process may use"
        raise FileError(path, f"{cause}; allow more, or take out its largest rows") from None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy_file(source: Path, target: Path) -> None:
    """`target` appears whole, or not at all."""
    with source.open("rb") as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)
