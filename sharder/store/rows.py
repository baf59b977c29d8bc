"""The rows of a file that came from elsewhere: JSON, JSON Lines or Parquet, gzipped or not."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from sharder.errors import FileError
from sharder.records import Json
from sharder.store.files import within_memory
from sharder.support.limits import (
    MAX_DECOMPRESSED_BYTES,
    MAX_GZIP_RATIO,
    MAX_JSON_DEPTH,
    MAX_ROW_BYTES,
)

T = TypeVar("T")

_SMALL_BYTES = 4 << 20  # no bomb, however well it shrinks
_NOT_TEXT = {
    b"PK\x03\x04": "it is a zip archive, and not named .xlsx; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "it is an old or encrypted Excel workbook; save it as .xlsx or as CSV",
    b"SQLite format 3\0": "it is a SQLite database, not a file of rows",
    b"version https://git-lfs": "it is a Git LFS pointer; get the data with `git lfs pull`",
}
_DECODER = json.JSONDecoder()
_CONTENT = re.compile(r"[^\s\ufeff]")  # files that were joined keep their byte-order marks
_TOO_DEEP = f"the JSON is nested too deeply (the limit is {MAX_JSON_DEPTH} levels)"

# A decoding error knows no line. So bad bytes become a character that no valid text holds.
_UNDECODED = "\udcff"
codecs.register_error("sharder.mark", lambda error: (_UNDECODED, error.end))


@dataclass(frozen=True)
class Row:
    """One object of a file, which knows where it stood."""

    path: Path
    line: int | None
    """Null in a file without lines, such as Parquet."""
    index: int
    """Its position among the rows, from 0."""
    fields: Json

    def get(self, name: str, kind: type[T]) -> T:
        """A field that must be there."""
        if name not in self.fields:
            raise self.error(f'the field "{name}" is missing; found {", ".join(self.fields)}')
        if not isinstance(value := self.fields[name], kind):
            found = "null" if value is None else type(value).__name__
            raise self.error(f'the field "{name}" must be {kind.__name__}, not {found}')
        return value

    def error(self, cause: str) -> FileError:
        place = "" if self.line else f"row {self.index + 1}: "
        return FileError(self.path, place + cause, self.line)


@dataclass(frozen=True)
class BadRow(Row):
    """Stands for a row that cannot be read, so that the rows after it keep their positions."""

    cause: str


def read_rows(path: Path) -> Iterator[Row]:
    """The objects in a file, streamed. Its content tells the format, not its name."""
    for row in scan_rows(path):
        if isinstance(row, BadRow):
            raise row.error(row.cause)
        yield row


def scan_rows(path: Path) -> Iterator[Row]:
    """Like `read_rows`, but gives a `BadRow` for a fault that spoils only one row."""
    with within_memory(path):
        for index, (line, value) in enumerate(_parquet(path) if is_parquet(path) else _json(path)):
            if isinstance(value, dict):
                yield Row(path, line, index, value)
            elif isinstance(value, FileError):
                yield BadRow(path, line, index, {}, value.cause)
            else:
                found = type(value).__name__
                yield BadRow(path, line, index, {}, f"expected an object, found {found}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a text file, counted from 1. An endless one is refused, not read."""
    start = first_bytes(path)
    for magic, cause in _NOT_TEXT.items():
        if start.startswith(magic):
            raise FileError(path, cause)
    encoding = json.detect_encoding(start)  # UTF-8, UTF-16 or UTF-32, with or without a mark
    if encoding == "utf-8" and b"\0" in start:
        raise FileError(path, "it has NUL characters, as UTF-16 does; save it as UTF-8")
    with _open(path) as binary:
        text = io.TextIOWrapper(binary, encoding, errors="sharder.mark")
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW_BYTES + 1), ""), 1):
            if _UNDECODED in line:
                cause = 'it is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")'
                raise FileError(path, cause, number)
            if len(line) > MAX_ROW_BYTES:
                cause = f"the row is over the limit of {MAX_ROW_BYTES:,} bytes"
                raise FileError(path, cause, number)
            yield number, line


def first_bytes(path: Path) -> bytes:
    with _open(path) as file:
        return file.read(64)


def is_parquet(path: Path) -> bool:
    return first_bytes(path).startswith(b"PAR1")


def is_bomb(packed: int, unpacked: int) -> bool:
    """Real data shrinks about tenfold, so a bomb shows long before it fills the memory."""
    return unpacked > max(_SMALL_BYTES, MAX_GZIP_RATIO * packed)


@contextmanager
def _open(path: Path) -> Iterator[BinaryIO]:
    """A file's content, unpacked if it is gzipped."""
    if not path.is_file():
        raise FileError(path, "no such file")
    with path.open("rb") as file:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        try:
            yield io.BufferedReader(_Unpacked(path, file)) if is_packed else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(path, f"the gzip data is damaged ({error})") from None


class _Unpacked(io.RawIOBase):
    """A gzip stream that stops at a bomb."""

    def __init__(self, path: Path, packed: BinaryIO) -> None:
        self._path, self._packed, self._stream = path, packed, gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if is_bomb(self._packed.tell(), self._stream.tell()):
            cause = f"it unpacks to over {MAX_GZIP_RATIO} times its size"
            raise FileError(self._path, f"{cause}; if that is right, gunzip it first")
        return self._stream.readinto(buffer)


def _json(path: Path) -> Iterator[tuple[int | None, Any]]:
    """Each value with its line, which is not known inside a document of many lines."""
    lines, is_first = read_lines(path), True
    for number, line in lines:
        if not _CONTENT.search(line):
            continue
        if is_first and _opens_document(line):
            for value in _values(path, _whole_document(path, line, lines), number):
                yield from ((None, row) for row in (value if type(value) is list else [value]))
            return
        is_first = False
        try:
            yield from ((number, value) for value in _values(path, line, number))
        except FileError as error:
            yield number, error


def _opens_document(line: str) -> bool:
    """Whether a first line starts a list, or an object that goes on in the next line."""
    return line.lstrip().startswith("[") or line.rstrip().endswith(("{", "[", ","))


def _whole_document(path: Path, start: str, rest: Iterator[tuple[int, str]]) -> str:
    lines, size = [start], len(start)
    for _, line in rest:
        lines.append(line)
        if (size := size + len(line)) > MAX_ROW_BYTES:
            raise FileError(path, f"it is over {MAX_ROW_BYTES:,} bytes; save it as JSON Lines")
    return "".join(lines)


def _values(path: Path, text: str, first_line: int) -> Iterator[Any]:
    """The JSON values in a text. `jq` writes several, with no list around them."""
    position = 0
    while start := _CONTENT.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            line = first_line + text.rstrip().count("\n", 0, error.pos)
            raise FileError(path, f"not JSON: {_diagnose(error)}", line) from None
        except RecursionError:
            raise FileError(path, _TOO_DEEP, first_line) from None
        except ValueError:
            raise FileError(path, "a number has too many digits; quote it", first_line) from None
        if _too_deep(value):
            raise FileError(path, _TOO_DEEP, first_line)
        yield value


def _diagnose(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not after:
        return "it ends too early, as if it was cut off"
    if after == "," or (before.endswith(",") and after.startswith(("]", "}"))):
        return "remove the comma after the last item"
    found = after[:30].partition("\n")[0]
    return f"{error.msg.removesuffix(' at')} at column {error.colno}, where it has {found!r}"


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_JSON_DEPTH):
        if not level:
            break
        groups = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for group in groups for child in group if type(child) in (dict, list)]
    return bool(level)


def _parquet(path: Path) -> Iterator[tuple[None, Any]]:
    import pyarrow
    import pyarrow.parquet

    with _open(path) as file:
        # Parquet is read from its end, which a gzip stream cannot be.
        whole = file if file.seekable() else io.BytesIO(file.read())
        try:
            with within_memory(path):  # or Arrow's `MemoryError` would pass for damage
                table = pyarrow.parquet.ParquetFile(whole)
                _check_size(path, table.metadata)
                for batch in table.iter_batches(batch_size=16):
                    yield from ((None, row) for row in batch.to_pylist())
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise FileError(path, f"the Parquet data is damaged ({error})") from None


def _check_size(path: Path, metadata: Any) -> None:
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    if sum(group.total_byte_size for group in groups) > MAX_DECOMPRESSED_BYTES:
        raise FileError(path, f"it unpacks to over {MAX_DECOMPRESSED_BYTES:,} bytes")
    if any(group.total_byte_size > max(group.num_rows, 1) * MAX_ROW_BYTES for group in groups):
        raise FileError(path, f"a row is over the limit of {MAX_ROW_BYTES:,} bytes")
