"""Rows that a program holds: a list of dicts, a pandas DataFrame or a `datasets.Dataset`."""

import datetime
import math
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

import numpy

from sharder.errors import FileError, SharderError
from sharder.records import Json, digest
from sharder.sources.base import Selection
from sharder.sources.custom.inputs import Input, with_label_names
from sharder.sources.custom.source import Custom
from sharder.store.rows import BadRow, Row

ROWS = Path("<rows>")
"""What messages call them. Files that they name, such as databases, are in the working folder."""

_EXACT_FLOATS = 2**53  # larger integers are rounded when they become floats
_WRITTEN_AS_TEXT = datetime.date | datetime.time | datetime.timedelta | Fraction | PurePath | UUID


class InMemory(Custom):
    """`custom`, with these rows in place of a file."""

    def __init__(self, rows: object) -> None:
        self._rows = [_row(index, record) for index, record in enumerate(_records(rows))]
        _restore_integers([row.fields for row in self._rows])

    def input(self, path: Path, selection: Selection) -> Input:
        if selection.subset:
            raise SharderError("Rows in memory have no subsets. Pass only the rows that you want.")
        revision = digest([row.fields for row in self._rows])
        return Input(self._rows, None, f"sha256:{revision[:16]}")


def _records(rows: Any) -> Sequence[object]:
    if isinstance(rows, list | tuple):
        return rows
    if _is_a(rows, "pandas", "DataFrame"):
        return _frame_records(rows)
    if _is_a(rows, "datasets", "Dataset"):
        return with_label_names(rows.to_list(), rows.features)
    if _is_a(rows, "datasets", "DatasetDict"):
        splits = " or ".join(f'rows["{split}"]' for split in rows)
        raise SharderError(f"A DatasetDict holds a dataset for each split. Pass one: {splits}.")
    kind = f"{type(rows).__module__}.{type(rows).__name__}".removeprefix("builtins.")
    raise SharderError(
        "A source is a name, a list of dicts, a pandas DataFrame or a datasets.Dataset, not "
        f'{kind}. For a file, give "custom" and its `path`.'
    )


def _is_a(value: object, module: str, *kinds: str) -> bool:
    """Without importing the module, which is slow. Whoever has such a value has imported it."""
    return any(isinstance(value, getattr(sys.modules.get(module), kind, ())) for kind in kinds)


def _frame_records(frame: Any) -> list[Json]:
    if twice := list(frame.columns[frame.columns.duplicated()]):
        raise FileError(ROWS, f'two columns are named "{twice[0]}"; rename one')
    named = [name for name in frame.index.names if name is not None and name not in frame]
    # By column, since pandas gives all the numbers of a row one type.
    columns = {name: frame.index.get_level_values(name) for name in named} | dict(frame.items())
    cells = zip(*(column.array for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def _row(index: int, record: object) -> Row:
    if not isinstance(record, Mapping):
        return BadRow(ROWS, None, index, {}, f"expected a dict, found {type(record).__name__}")
    row = Row(ROWS, None, index, {})
    for name, cell in record.items():
        try:
            row.fields[str(name)] = _plain(cell)
        except (TypeError, RecursionError) as error:
            cause = f'"{name}" cannot be read ({error}); convert that column, or leave it out'
            raise row.error(cause) from None
    return row


def _plain(value: Any) -> Any:
    """The value as JSON would hold it. Whatever marks a gap becomes None."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | numpy.ndarray):
        return [_plain(inner) for inner in value]
    if isinstance(value, float | numpy.floating | Decimal):
        return _number(value)
    if isinstance(value, numpy.datetime64 | numpy.timedelta64):
        # In nanoseconds, either would give an integer.
        return _plain(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, numpy.generic | Enum):
        return _plain(value.value if isinstance(value, Enum) else value.item())
    return value if isinstance(value, str | int | None) else _text(value)


def _number(value: Any) -> float | None:
    if math.isnan(value):
        return None
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    return float(str(value))  # by its digits, or a float32's 0.1 would be 0.10000000149


def _text(value: object) -> str | None:
    if _is_a(value, "pandas.api.typing", "NAType", "NaTType"):
        return None
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")  # as in a workbook
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")  # a bad row, if this cell is used as text
    if isinstance(value, _WRITTEN_AS_TEXT) or _is_a(value, "pandas", "Interval", "Period"):
        return str(value)
    raise TypeError(f"{type(value).__name__} is no text, number, list or dict")


def _restore_integers(rows: Sequence[Json]) -> None:
    """One gap in a column of integers makes pandas turn all of them into floats."""
    for name in {name for row in rows for name, cell in row.items() if cell is None}:
        filled = [row for row in rows if row.get(name) is not None]
        if all(_is_whole(row[name]) for row in filled):
            for row in filled:
                row[name] = int(row[name])


def _is_whole(cell: object) -> bool:
    return isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_FLOATS
