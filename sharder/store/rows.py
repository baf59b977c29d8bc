"""The rows of a file that came from elsewhere, streamed, in whatever way it was saved."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, TypeVar

from sharder.errors import FileError
from sharder.records import Json
from sharder.store.decoding import (
    SMALL_BYTES,
    first_bytes,
    numbered_lines,
    open_bytes,
    open_text,
    within_memory,
)
from sharder.support.limits import MAX_DECOMPRESSED_BYTES, MAX_JSON_DEPTH, MAX_ROW_BYTES

T = TypeVar("T")

_DECODER = json.JSONDecoder()
_CONTENT = re.compile(r"[^\s\ufeff]")  # files that were joined keep their byte-order marks
_TOO_DEEP = f"the JSON is nested too deeply (the limit is {MAX_JSON_DEPTH} levels)"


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
    """The objects in JSON, JSON Lines or Parquet. The content decides which, not the name."""
    for row in scan_rows(path):
        if isinstance(row, BadRow):
            raise row.error(row.cause)
        yield row


def scan_rows(path: Path) -> Iterator[Row]:
    """Like `read_rows`, but gives a `BadRow` for a fault that spoils only one row."""
    for index, (line, value) in enumerate(_parquet(path) if is_parquet(path) else _json(path)):
        if isinstance(value, dict):
            yield Row(path, line, index, value)
        elif isinstance(value, FileError):
            yield BadRow(path, line, index, {}, value.cause)
        else:
            yield BadRow(path, line, index, {}, f"expected an object, found {type(value).__name__}")


def is_parquet(path: Path) -> bool:
    return first_bytes(path).startswith(b"PAR1")


def _json(path: Path) -> Iterator[tuple[int | None, Any]]:
    with open_text(path) as file:
        lines = (entry for entry in numbered_lines(path, file) if _CONTENT.search(entry[1]))
        number, line = next(lines, (0, ""))
        if _opens_document(line):
            text = _rest_of_document(path, line, file)
            for value in _values(path, text, number):
                yield from ((None, row) for row in (value if type(value) is list else [value]))
            return
        while line:
            try:
                yield from ((number, value) for value in _values(path, line, number))
            except FileError as error:
                yield number, error
            number, line = next(lines, (0, ""))


def _rest_of_document(path: Path, start: str, file: TextIO) -> str:
    """In pieces, since one `read` up to the limit would claim that much memory for any file."""
    pieces, size = [start], len(start)
    while size <= MAX_ROW_BYTES and (piece := file.read(SMALL_BYTES)):
        pieces.append(piece)
        size += len(piece)
    if size > MAX_ROW_BYTES:
        raise FileError(path, f"it is over {MAX_ROW_BYTES:,} bytes; save it as JSON Lines")
    return "".join(pieces)


def _opens_document(line: str) -> bool:
    """Whether a first line starts a list, or an object that goes on in the next line."""
    return line.lstrip().startswith("[") or line.rstrip().endswith(("{", "[", ","))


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
    if after.startswith(("//", "/*", "#")):
        return "remove the comment"
    if after.startswith("```"):
        return "remove the code fence"
    if after.startswith("'"):
        return "text must be in double quotes"
    if after == "," or (before.endswith(",") and after.startswith(("]", "}"))):
        return "remove the comma after the last item"
    return f"{error.msg.removesuffix(' at')} at column {error.colno}"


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

    with ExitStack() as stack:
        file = stack.enter_context(open_bytes(path))
        if not file.seekable():  # it is gzipped, and Parquet is read from its end
            packed, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, file)
        try:
            with within_memory(path):
                table = pyarrow.parquet.ParquetFile(file)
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
