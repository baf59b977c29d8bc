"""CSV, TSV and Excel as spreadsheets save them. What could be read in two ways is refused."""

import csv
import datetime
import logging
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from sharder.errors import FileError
from sharder.store.rows import BadRow, Row, first_bytes, is_bomb, read_lines
from sharder.support.limits import MAX_GZIP_RATIO, MAX_INSTRUCTION_CHARS

log = logging.getLogger(__name__)


WORKBOOKS = (".xlsx", ".xlsm")
DELIMITERS = ",\t;|"
HEADER_WITHIN = 30  # lines from the top

Sheet = dict[int, list[str]]
"""The cells of each row that has any, by the number that Excel shows beside it."""
_Record = tuple[int, list[str]]

_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]|"")*+"?')  # a whole cell, or the first line of one


@dataclass(frozen=True)
class TableRow(Row):
    delimiter: str
    """A spreadsheet that does not separate by commas may be using them as decimal marks."""


@dataclass(frozen=True)
class _Header:
    line: int
    """0 in a table that has none, whose columns are then named 1, 2 and so on."""
    delimiter: str
    names: list[str]
    skipped: int = 0
    """Lines at the top that are no rows although there is no header, such as `sep=;`."""


def column_key(name: str) -> str:
    """`Answer Key`, `answerKey` and `answer_key` are one name."""
    return re.sub(r"[\s_\ufeff-]+", "", name).casefold()


def scan_table(path: Path, expected: Collection[str], by_position: bool = False) -> Iterator[Row]:
    """The rows under the header, which is the line that has most of the `expected` names.

    One with too many or too few cells is a `BadRow`. With `by_position`, the table is taken to
    have no header unless a line is plainly one.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_INSTRUCTION_CHARS))
    top, delimiters = _top_lines(path)
    if not (candidates := list(_candidates(top, delimiters))):
        if any(line.strip(DELIMITERS + ' "\n') for line in top.values()):
            raise FileError(path, "it has no header that names the columns", min(top))
        return
    header = _find_header(path, candidates, expected, by_position)
    header = header or _numbered_header(top, delimiters)
    quoted = header.delimiter != "\t" or _quotes_cells(path, header)
    for index, (line, cells) in enumerate(_body(_records(path, header, quoted), header)):
        if cause := _width_fault(header, cells):
            yield BadRow(path, line, index, {}, cause)
        else:
            yield TableRow(path, line, index, _fields(header, cells), header.delimiter)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS and first_bytes(path).startswith(b"PK")


def read_sheets(path: Path) -> dict[str, Sheet]:
    """By name, without those that are hidden or empty. A formula gives its last saved value."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if is_bomb(path.stat().st_size, unpacked):
            cause = f"it unpacks to over {MAX_GZIP_RATIO} times its size; save it as CSV"
            raise FileError(path, cause)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {s.title: _sheet(s) for s in book.worksheets if s.sheet_state == "visible"}
    except (FileError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise FileError(path, f"the workbook is damaged ({error})") from None
    return {name: sheet for name, sheet in sheets.items() if sheet}


def scan_sheet(
    path: Path, sheet: Sheet, expected: Collection[str], by_position: bool = False
) -> Iterator[Row]:
    """The rows of a workbook's sheet, whose header is found as in a CSV file."""
    width = max(map(len, sheet.values()))
    rows = [(line, cells + [""] * (width - len(cells))) for line, cells in sheet.items()]
    candidates = [_Header(line, "", _names(cells)) for line, cells in rows[:HEADER_WITHIN]]
    header = _find_header(path, candidates, expected, by_position)
    header = header or _Header(0, "", _positions(width))
    below = (row for row in rows if row[0] > header.line)
    for index, (line, cells) in enumerate(_body(below, header)):
        yield Row(path, line, index, _fields(header, cells))


def _body(records: Iterable[_Record], header: _Header) -> Iterator[_Record]:
    """Without empty rows, and without the header, which comes again where files were joined."""
    for line, cells in records:
        if any(names := _names(cells)) and not (header.line and names == header.names):
            yield line, cells


def _fields(header: _Header, cells: list[str]) -> dict[str, str]:
    return {name: cell for name, cell in zip(header.names, cells, strict=False) if name}


def _top_lines(path: Path) -> tuple[dict[int, str], str]:
    """The first lines by number, and the delimiters that they may have, the likeliest first."""
    top = dict(islice(read_lines(path), HEADER_WITHIN))
    if declared := _SEP_LINE.fullmatch(top.get(1, "")):
        del top[1]
        return top, declared[1]
    tabs_first = "\t" + DELIMITERS.replace("\t", "")
    return top, tabs_first if ".tsv" in path.name.lower() else DELIMITERS


def _find_header(
    path: Path, candidates: list[_Header], expected: Collection[str], by_position: bool
) -> _Header | None:
    wanted = set(map(column_key, expected))

    def known(header: _Header) -> int:
        keys = wanted.intersection(map(column_key, header.names))
        # A cell of data can well be "2" or "A".
        return (
            sum(len(key) > 1 and not key.isdecimal() for key in keys) if by_position else len(keys)
        )

    def rank(header: _Header) -> tuple[int, int]:
        named = sum(map(bool, header.names))
        return known(header), named if known(header) else min(named, 2)

    header = max(candidates, key=rank)
    if by_position and known(header) < 2 and not _counts_columns(header):
        log.info("%s is read as having no header, so its first line is a row of data.", path)
        return None
    keys = [column_key(name) for name in header.names if name]
    if len(set(keys)) < len(keys):
        twice = next(name for name in header.names if keys.count(column_key(name)) > 1)
        raise FileError(path, f'two columns are named "{twice}"; rename one', header.line)
    if candidates[0].line < header.line:
        log.info("%s: the header is line %d, and what is above it is left out.", path, header.line)
    return header


def _counts_columns(header: _Header) -> bool:
    """pandas writes 0, 1, 2 as the header of a table that has none."""
    names = [name for name in header.names if name]
    return len(names) > 1 and names in (_positions(len(names)), ["0", *_positions(len(names) - 1)])


def _numbered_header(top: dict[int, str], delimiters: str) -> _Header:
    """With the delimiter that cuts the most of the first rows into the same number of cells."""
    shapes = Counter[tuple[str, int]]()
    for delimiter in delimiters:
        with suppress(csv.Error):
            for cells in csv.reader(top.values(), delimiter=delimiter, skipinitialspace=True):
                shapes[delimiter, len(cells)] += len(cells) > 1
    # Prose is full of commas, but has no tabs.
    delimiter, width = max(
        shapes, key=lambda shape: (shapes[shape], shape[0] == "\t", shape[1] > 0)
    )
    return _Header(0, delimiter, _positions(width), skipped=min(top) - 1)


def _positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def _candidates(lines: dict[int, str], delimiters: str) -> Iterator[_Header]:
    for number, line in lines.items():
        for delimiter in delimiters:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if any(names := _names(cells)):
                    yield _Header(number, delimiter, names)


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip() for cell in cells]


def _records(path: Path, header: _Header, quoted: bool = True) -> Iterator[_Record]:
    """The cells of each record below the header, with the line on which it starts."""
    above = header.line or header.skipped
    reader = csv.reader(
        (line for number, line in read_lines(path) if number > above),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    start = above + 1
    try:
        for cells in reader:
            yield start, cells
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise FileError(path, _explain(error), start) from None


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is over {csv.field_size_limit():,} characters, or its quote never closes"
    if "end of data" in str(error):
        return "a quote opens here and never closes"
    return 'a quoted cell has text after its closing quote; write a quote inside a cell as ""'


def _quotes_cells(path: Path, header: _Header) -> bool:
    """Spreadsheets quote the cells of a TSV. Scripts often do not, and then a quote is text.

    A file with signs of both is refused, since either reading would change some of its cells.
    """
    try:
        for _ in _records(path, header):
            pass
    except FileError as error:
        if "after its closing quote" not in error.cause:
            raise
        for line, cells in _records(path, header, quoted=False):
            if any(map(_QUOTED.fullmatch, cells)):
                cause = f"{error.cause} (line {line} shows that cells may be quoted)"
                raise FileError(path, cause, error.line) from None
        return False
    return True


def _width_fault(header: _Header, cells: list[str]) -> str | None:
    """A stray delimiter or line break would shift every later cell into the wrong column."""
    width = max(index for index, name in enumerate(header.names, 1) if name)
    if len(cells) == len(header.names) or (len(cells) >= width and not any(_names(cells[width:]))):
        return None
    culprit = "a line break" if len(cells) < width else repr(header.delimiter)
    usual = "the header has" if header.line else "most rows have"
    cause = f"{usual} {width} columns and this row has {len(cells)}"
    return f"{cause}; a cell that holds {culprit} must be in quotes"


def _sheet(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs record a size that would cut the sheet short
    rows = ((number, list(map(_text, cells))) for number, cells in enumerate(sheet.rows, 1))
    return {number: cells for number, cells in rows if any(map(str.strip, cells))}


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
