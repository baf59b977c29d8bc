"""A column of numbers, with decimal points or decimal commas."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from decimal import Context, Decimal
from typing import Any

from sharder.sources.own.cells import sole, text_of
from sharder.sources.own.columns import MappedRow
from sharder.store.table import TableRow
from sharder.text.language import ENGLISH

log = logging.getLogger(__name__)

MANY = 5  # whole numbers that make a column one of whole numbers

_FRACTION = re.compile(r"-?\d{1,9}/[1-9]\d{0,8}")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?P<group>[{grouping} '])\d{{3}}(?:(?P=group)\d{{3}}){{0,20}}"
        rf"|[1-9]\d{{0,200}}|0|(?=[{mark}]))(?:[{mark}]\d{{1,80}})?(?:[eE][-+]?\d\d?)?",
        re.ASCII,
    )
    for mark, grouping in (".,", ",.")
}


def is_number(cell: Any) -> bool:
    return bool(_readings(cell))


class NumberColumn:
    """What `1,250` means is settled by the other answers, or else by the language."""

    def __init__(self, entries: Sequence[MappedRow], language: str) -> None:
        readings = {entry.id: _readings(entry.answer) for entry in entries}
        self._proven = {mark for read in readings.values() if len(read) == 1 for mark in read}
        self._language = language
        values = [set(read.values()) for read in readings.values()]
        self._whole = sum(len(found) == 1 for found in values) >= MANY and not self._proven
        self._padded = any(
            len(set(read.values())) > 1 and re.search(r",\d\d0\b", text_of(entry.answer))
            for entry, read in ((entry, readings[entry.id]) for entry in entries)
        )

    def read(self, entry: MappedRow) -> str:
        """The answer in plain digits."""
        reading, written = _readings(entry.answer), text_of(entry.answer)[:60]
        if not reading:
            raise entry.row.error(f'the answer "{written}" is not a plain number, such as -12.5')
        if len(set(reading.values())) == 1:
            return without_float_noise(next(iter(reading.values())))
        if len(marks := self._proven or self._likely_marks(entry)) > 1:
            raise entry.row.error(
                f'the answer "{written}" could be {" or ".join(sorted(reading.values()))}; write '
                "it with no mark between thousands, or with a fourth decimal place"
            )
        (mark,) = marks
        if not self._proven and self._language != ENGLISH:
            log.info("%s", entry.row.error(f'the answer "{written}" is read as {reading[mark]}.'))
        return reading[mark]

    def _likely_marks(self, entry: MappedRow) -> set[str]:
        """The decimal marks that a number such as 1,250 or 1.250 may have."""
        has_comma = "," in text_of(entry.answer)
        if has_comma and self._whole and self._padded:
            return {"."}  # beside 18, nobody writes 276 as 276,000
        if self._language != ENGLISH:
            mark = _decimal_mark(self._language)
            # A translated benchmark often keeps its answers as they were in English.
            return set(_NUMBER) if mark == "," and has_comma and self._whole else {mark}
        # Where decimal commas are written, spreadsheets separate cells by something else.
        delimiter = entry.row.delimiter if isinstance(entry.row, TableRow) else ","
        return set(_NUMBER) if delimiter == ";" or (delimiter != "," and has_comma) else {"."}


def without_float_noise(number: str) -> str:
    """0.30000000000000004 is 0.3, as a program computed it. A third keeps all of its digits."""
    if not re.fullmatch(r"-?\d+\.\d+", number):
        return number
    exact = Decimal(number)
    rounded = Context(prec=15).normalize(exact)
    is_noise = len(exact.as_tuple().digits) in (16, 17) and len(rounded.as_tuple().digits) <= 12
    return f"{rounded:f}" if is_noise else number


def _decimal_mark(language: str) -> str:
    from babel import Locale, UnknownLocaleError
    from babel.numbers import get_decimal_symbol

    try:
        return "," if get_decimal_symbol(Locale.parse(language, sep="-")) == "," else "."
    except (UnknownLocaleError, ValueError):
        return "."


def _readings(cell: Any) -> dict[str, str]:
    """The value of a cell with each decimal mark under which it is a number."""
    text = text_of(cell := sole(cell))
    if "####" in text:  # a worked solution, as GSM8K has them
        text = text.rpartition("####")[2]
    text = "".join(map(_plain, text[:400])).strip()
    if _FRACTION.fullmatch(text):
        return dict.fromkeys(_NUMBER, text)
    digits, unit = text.removesuffix("%").strip(), "%" * text.endswith("%")
    readings = {}
    for mark, pattern in _NUMBER.items():
        if (match := pattern.fullmatch(digits)) and any(map(str.isdigit, digits)):
            value = Decimal(digits.replace(match["group"] or " ", "").replace(mark, "."))
            written = f"{value:f}"
            readings[mark] = (written.rstrip("0").rstrip(".") if "." in written else written) + unit
    if not isinstance(cell, str) and "." in readings:  # JSON and Parquet leave no doubt
        return dict.fromkeys(_NUMBER, readings["."])
    return readings


def _plain(character: str) -> str:
    """Currency signs go. Digits, spaces and minus signs of any kind become ASCII."""
    if character.isdecimal():
        return str(int(character))
    if unicodedata.category(character) == "Sc":
        return ""
    return " " if character.isspace() else {"−": "-", "–": "-", "’": "'"}.get(character, character)
