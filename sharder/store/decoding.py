"""From a file's bytes to its text: compression, encodings, and the limits on size."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from sharder.errors import FileError
from sharder.support.limits import MAX_DECOMPRESSED_BYTES, MAX_GZIP_RATIO, MAX_ROW_BYTES

# Real data shrinks about tenfold, so a gzip bomb shows long before it reaches the absolute limit.
SMALL_BYTES = 4 << 20

_BOMS = {  # UTF-32's little-endian mark starts with UTF-16's
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
_NOT_TEXT = {
    b"PK\x03\x04": "it is a zip archive, and not named .xlsx; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "it is an old or encrypted Excel workbook; save it as .xlsx or as CSV",
    b"SQLite format 3\0": "it is a SQLite database, not a file of rows",
    b"version https://git-lfs": "it is a Git LFS pointer; get the data with `git lfs pull`",
}
_SAVE_AS_UTF8 = 'it is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")'


@contextmanager
def within_memory(path: Path) -> Iterator[None]:
    """Names the file that is being read when the memory runs out."""
    try:
        yield
    except MemoryError:
        raise out_of_memory(path) from None


def out_of_memory(path: Path, line: int | None = None) -> FileError:
    cause = "reading it takes more memory than this process may use"
    return FileError(path, f"{cause}; allow more, or take out its largest rows", line)


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """A file's content, unpacked if it is gzipped."""
    if not path.is_file():
        raise FileError(path, "no such file")
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            yield file
            return
        try:
            yield io.BufferedReader(_Unpacked(path, file))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(path, f"the gzip data is damaged ({error})") from None


def first_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(64)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A text file, gzipped or not, in UTF-8 unless a byte-order mark says otherwise."""
    encoding = _declared_encoding(path)
    try:
        with open_bytes(path) as binary, within_memory(path):
            yield io.TextIOWrapper(binary, encoding)
    except UnicodeDecodeError:
        raise FileError(path, _SAVE_AS_UTF8, _first_bad_line(path, encoding)) from None


def numbered_lines(path: Path, file: TextIO) -> Iterator[tuple[int, str]]:
    """The lines of an open file, counted from 1. An endless one is refused, not read."""
    number = 0
    try:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES + 1), ""), 1):
            if len(line) > MAX_ROW_BYTES:
                cause = f"the row is over the limit of {MAX_ROW_BYTES:,} bytes"
                raise FileError(path, cause, number)
            yield number, line
    except MemoryError:
        raise out_of_memory(path, number + 1) from None


def _declared_encoding(path: Path) -> str:
    start = first_bytes(path)
    for magic, cause in _NOT_TEXT.items():
        if start.startswith(magic):
            raise FileError(path, cause)
    for marks, encoding in _BOMS.items():
        if start.startswith(marks):
            return encoding
    if b"\0" in start:  # UTF-16 with no mark would pass for UTF-8
        raise FileError(path, "it has NUL characters, as UTF-16 does; save it as UTF-8")
    return "utf-8-sig"


def _first_bad_line(path: Path, encoding: str) -> int | None:
    with open_bytes(path) as binary:
        lines = numbered_lines(path, io.TextIOWrapper(binary, encoding, errors="replace"))
        return next((number for number, line in lines if "\ufffd" in line), None)


class _Unpacked(io.RawIOBase):
    """A gzip stream that refuses to grow past the limit."""

    def __init__(self, path: Path, packed: BinaryIO) -> None:
        self._path, self._packed, self._stream = path, packed, gzip.GzipFile(fileobj=packed)
        self._unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto(buffer)
        self._unpacked += size
        if self._unpacked > MAX_DECOMPRESSED_BYTES:
            raise FileError(self._path, f"it unpacks to over {MAX_DECOMPRESSED_BYTES:,} bytes")
        if self._unpacked > max(SMALL_BYTES, MAX_GZIP_RATIO * self._packed.tell()):
            cause = f"it unpacks to over {MAX_GZIP_RATIO} times its size"
            raise FileError(self._path, f"{cause}; if that is right, gunzip it first")
        return size
