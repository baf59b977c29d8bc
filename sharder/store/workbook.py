"""The sheets of an Excel workbook, as the text that their cells show."""

import datetime
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharder.errors import FileError
from sharder.store.decoding import SMALL_BYTES, first_bytes
from sharder.support.limits import MAX_GZIP_RATIO

WORKBOOKS = (".xlsx", ".xlsm")


@dataclass(frozen=True)
class Sheet:
    rows: dict[int, list[str]]
    """The cells of each row that has any, by the number that Excel shows beside it."""


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS and first_bytes(path).startswith(b"PK")


def read_sheets(path: Path) -> dict[str, Sheet]:
    """By name, without those that are hidden or empty. A formula gives its last saved value."""
    import openpyxl

    try:
        _check_size(path)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {s.title: _sheet(s) for s in book.worksheets if s.sheet_state == "visible"}
    except (FileError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FileError(path, f"the workbook is damaged ({error})") from None
    return {name: sheet for name, sheet in sheets.items() if sheet.rows}


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(SMALL_BYTES, MAX_GZIP_RATIO * path.stat().st_size):
        raise FileError(path, f"it unpacks to over {MAX_GZIP_RATIO} times its size; save it as CSV")


def _sheet(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs record a size that would cut the sheet short
    rows = ((number, list(map(_text, cells))) for number, cells in enumerate(sheet.rows, 1))
    return Sheet({number: cells for number, cells in rows if any(map(str.strip, cells))})


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) not in (int, float):
        return "" if value is None else str(unescape(str(value)))
    if cell.number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    return f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel keeps 15 digits
