"""Numbers and multiple-choice answers. How to read one depends on the rest of its column."""

import logging
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Context, Decimal
from string import ascii_uppercase as LETTERS
from typing import Any

from sharder.errors import FileError
from sharder.sources.custom.cells import sole, structured, text_of
from sharder.sources.custom.columns import MappedRow
from sharder.store.table import TableRow
from sharder.tasks.general.choice import find_options, with_options
from sharder.tasks.general.sameness import same_text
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

SEVERAL = (
    'the answer names several options, as for "select all that apply", and sharder grades the '
    "choice of one; grade such questions with a function of your own, --scorer MODULE:NAME"
)

_LETTERS_LISTED = re.compile(r"\w(?:(?:, ?|; ?| and | )\w)+|[A-Z]{2,}")
_LABELLED = re.compile(r"(?:option )?\(?(\w)(?:[.):]\s*(.*))?", re.IGNORECASE | re.DOTALL)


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


@dataclass(frozen=True)
class _Question:
    full: str
    texts: list[str]
    labels: list[str]
    """What the data calls the options, which need not be A, B and C."""
    answer: str

    def by_label(self) -> int | None:
        match = _LABELLED.fullmatch(self.answer)
        if not match or match[1].upper() not in self.labels:
            return None
        index = self.labels.index(match[1].upper())
        agrees = not match[2] or same_text(self.texts[index], match[2])
        return index if agrees else None

    def by_text(self) -> int | None:
        for equal in (str.__eq__, same_text):
            same = [text for text in self.texts if equal(text, self.answer)]
            if len(set(same)) == 1:  # of two options with one text, either is right
                return self.texts.index(same[0])
        return None

    def by_either(self) -> int | None:
        found = {self.by_label(), self.by_text()} - {None}
        return found.pop() if len(found) == 1 else None

    def by_position(self, first: int) -> int | None:
        index = int(self.answer) - first if re.fullmatch(r"\d\d?", self.answer) else -1
        return index if 0 <= index < len(self.texts) else None


_READINGS: dict[str, Callable[[_Question], int | None]] = {
    "a letter": _Question.by_label,
    "an option's text": _Question.by_text,
    "a position from 0": lambda question: question.by_position(0),
    "a position from 1": lambda question: question.by_position(1),
    "a letter or a text": _Question.by_either,
}


class ChoiceColumn:
    """Letters, texts or positions. One way of reading them must fit the whole column."""

    def __init__(self, entries: Sequence[MappedRow]) -> None:
        questions = []
        for entry in entries:
            with suppress(FileError):  # it is raised again when that row is read
                questions.append(_question(entry))
        misses = {
            name: [read(q) for q in questions].count(None) for name, read in _READINGS.items()
        }
        self._best = min(misses, key=misses.__getitem__)
        self._rivals = [name for name in misses if misses[name] == misses[self._best]]
        # Where the data numbers its options itself, as ARC does, an answer is one of those labels.
        if self._best == "a letter" and any(q.labels[0].isdigit() for q in questions):
            self._rivals = []

    def read(self, entry: MappedRow) -> tuple[str, str]:
        """The instruction with its options, and the right letter."""
        question = _question(entry)
        answer = f'the answer "{question.answer[:60]}"'
        if (index := _READINGS[self._best](question)) is None:
            is_list = isinstance(structured(question.answer), list)
            if is_list or _LETTERS_LISTED.fullmatch(question.answer):
                raise entry.row.error(SEVERAL)
            raise entry.row.error(f"{answer} names none of the {len(question.texts)} options")
        for other in self._rivals:
            rival = _READINGS[other](question)
            if rival is not None and question.texts[rival] != question.texts[index]:
                fix = "write each answer as its letter, like (B)"
                raise entry.row.error(f"{answer} could be {self._best} or {other}; {fix}")
        return question.full, LETTERS[index]


def names_a_listed_option(entry: MappedRow) -> bool:
    """Whether the instruction lists options, and the answer is the letter of one."""
    options = find_options(entry.instruction)
    match = _LABELLED.fullmatch(text_of(sole(entry.answer)))
    return bool(options and match and match[1].upper() in options.texts)


def _question(entry: MappedRow) -> _Question:
    answer, inside = text_of(sole(entry.answer)), find_options(entry.instruction)
    try:
        listed = _listed(entry.choices)
    except ValueError as error:
        raise entry.row.error(str(error)) from None
    texts = list(listed.values())
    if text_of(entry.answer) in texts:  # an option may itself be a list, such as [1]
        answer = text_of(entry.answer)
    if inside and texts in ([], list(inside.texts.values())):
        listed = listed or inside.texts
        return _Question(entry.instruction, list(listed.values()), list(listed), answer)
    if not 2 <= len(texts) <= len(LETTERS):
        raise entry.row.error(
            f"it needs 2 to 26 options and has {len(texts)}; give them as a JSON list in "
            "--choices-column, in columns A, B and so on, or in the instruction"
        )
    # An option that holds a lettered list would break the outer one, unless it is on one line.
    for form in (texts, [" ".join(text.split()) for text in texts]):
        full = with_options(entry.instruction, form)
        if (found := find_options(full)) and list(found.texts.values()) == form:
            return _Question(full, texts, list(listed), answer)
    raise entry.row.error("its options cannot be told apart once they are listed by letter")


def _listed(cell: Any) -> dict[str, str]:
    """The options in a cell, by label."""
    value = structured(cell)
    if isinstance(value, dict):
        labels, texts = value.get("label", list(value)), value.get("text", list(value.values()))
        if not isinstance(labels, list) or not isinstance(texts, list) or len(labels) != len(texts):
            raise ValueError("the options must be a list, or an object with one for each letter")
        pairs = zip(map(text_of, labels), map(text_of, texts), strict=True)
        return dict(sorted((label.upper(), text) for label, text in pairs if text))
    texts = list(map(text_of, value)) if isinstance(value, list) else _split(text_of(value))
    while texts and not texts[-1]:
        texts.pop()
    if "" in texts:
        raise ValueError(f"option {texts.index('') + 1} is empty")
    if len(texts) > len(LETTERS):
        raise ValueError(f"it has {len(texts)} options, and there are only 26 letters")
    # Options that came with their letters would otherwise get them twice.
    lettered = find_options("\n".join(texts))
    if lettered and lettered.span[0] == 0 and len(lettered.texts) == len(texts):
        return lettered.texts
    return dict(zip(LETTERS, texts, strict=False))


def _split(text: str) -> list[str]:
    if text.startswith("["):
        raise ValueError(f"the options are not a JSON list: {text[:60]}")
    if (lettered := find_options(text)) and lettered.span == (0, len(text)):
        return [option.rstrip(" |;") for option in lettered.texts.values()]
    separator = next((mark for mark in "\n|" if mark in text), ";")
    return [part.strip() for part in text.split(separator)]
