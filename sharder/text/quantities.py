"""The amounts in a text, each with every value that it may stand for.

Two are the same if they share a value: "$.05" and "5 cents", "300k" and "300000", "22:00" and
"10 PM", or German "70.000" and "siebzigtausend".
"""

import calendar
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from sharder.text.language import ENGLISH, number_words
from sharder.text.values import Number, numbers
from sharder.text.words import lemma

# Units of measure, with their sizes, so that 90 minutes and 1.5 hours are the same amount


class Unit(NamedTuple):
    name: str
    dimension: str
    size: Fraction


# Each unit's spellings, and its size. Units of one dimension convert exactly.
_DIMENSIONS = {
    "dollars": {"dollar $ usd buck": 100, "cent ¢ penny": 1},
    "euros": {"euro € eur": 1},
    "time": {
        "second sec": 1, "minute min": 60, "hour hr": 3600, "day": 86_400, "week": 604_800,
        "fortnight": 1_209_600,
    },
    "calendar time": {"month": 1, "year yr": 12, "decade": 120, "century": 1200},
    "metric length": {
        "millimeter millimetre mm": 1, "centimeter centimetre cm": 10, "meter metre m": 1000,
        "kilometer kilometre km": 10**6,
    },
    "length": {"inch": 1, "foot feet ft": 12, "yard": 36, "mile": 63_360},
    "metric weight": {"milligram mg": 1, "gram g": 1000, "kilogram kg kilo": 10**6},
    "weight": {"ounce oz": 1, "pound lb lbs": 16, "ton": 32_000},
    "metric volume": {"milliliter millilitre ml": 1, "liter litre": 1000},
    "volume": {"teaspoon": 1, "tablespoon": 3, "cup": 48, "pint": 96, "quart": 192, "gallon": 768},
    "celsius": {"celsius": 1},
    "fahrenheit": {"fahrenheit": 1},
    "share": {"percent %": 1},
}  # fmt: skip

UNITS = {
    spelling: Unit(spellings.split()[0], dimension, Fraction(size))
    for dimension, units in _DIMENSIONS.items()
    for spellings, size in units.items()
    for spelling in spellings.split()
}
"""By each way to write one, in the singular."""
PERCENT = UNITS["%"]


# Amounts

_CLOCK = re.compile(
    r"(?<![\d:.])(?P<hour>[01]?\d|2[0-4])(?=:[0-5]\d(?!\d)| ?[ap]\.?m\b)(?::(?P<minute>\d\d))?"
    r"(?: ?(?P<half>[ap])\.?m\b)?|\b(?P<noon>noon|midday)\b|\bmidnight\b",
    re.IGNORECASE,
)
_LONG_ORDINAL = re.compile(
    r"\b(?:[a-z]+ty-(?:first|third|[a-z]+th)|[a-z]+(?:teenth|tieth))\b", re.I
)
_ONE_UNIT = re.compile(r"\b(?:(half an?)|an?|per|each|every) ([a-z]+)", re.IGNORECASE)
_MONTH = re.compile(rf"\b(?:{'|'.join([*calendar.month_name[1:], *calendar.month_abbr[1:]])})\b")
_AFTER = re.compile(r"(?P<scale>[kKM]\b)?[ -]?(?:degrees? )?(?P<unit>[%¢€]|[A-Za-z]+)?")
_MINUS = re.compile(r"(?:[-−] |\b(?:minus|negative) )$")
_DIGITS = re.compile(r"\d{1,300}(?:(?:[.,]|[ \xa0\u202f'’](?=\d{3}\b))\d{1,30}){0,9}")
_SCALES = {"k": 1000, "K": 1000, "M": 10**6}


@dataclass(frozen=True)
class Quantity:
    text: str
    start: int
    end: int
    value: Fraction
    meanings: frozenset[Hashable]
    unit: Unit | None = None
    in_digits: bool = False
    incidental: bool = False
    """Paraphrases add and drop it freely, as they do "one", "both" or the "a" of "a week"."""
    margins: tuple[int, int] = (0, 0)
    """How many characters before it and after it are its unit or scale."""

    @property
    def extent(self) -> slice:
        return slice(self.start - self.margins[0], self.end + self.margins[1])


def quantities(text: str, language: str = ENGLISH) -> list[Quantity]:
    found = _english(text) if language == ENGLISH else _foreign(text, language)
    return sorted(found, key=lambda quantity: quantity.start)


def _english(text: str) -> Iterator[Quantity]:
    yield from map(_clock, _CLOCK.finditer(text))
    for match in _LONG_ORDINAL.finditer(text):
        yield from (_plain(match, Fraction(n.value)) for n in number_words(match[0], ENGLISH))
    rest = _LONG_ORDINAL.sub(_blank, _CLOCK.sub(_blank, text))
    yield from (_measured(number, rest) for number in numbers(rest))
    for match in _ONE_UNIT.finditer(rest):
        if unit := UNITS.get(match[2].lower()):
            value = Fraction(1, 2 if match[1] else 1)
            meanings = frozenset({value, (unit.dimension, value * unit.size)})
            yield Quantity(match[0], *match.span(), value, meanings, unit, incidental=True)
    for match in _MONTH.finditer(rest):
        month = list(calendar.month_abbr).index(match[0][:3])
        yield _plain(match, Fraction(month), incidental=True)


def _measured(number: Number, text: str) -> Quantity:
    before, value = text[max(0, number.start - 9) : number.start], number.value
    after = _AFTER.match(text, number.end)
    assert after, "every part of the pattern is optional"
    values = {value, value * _SCALES.get(after["scale"], 1)}
    if _MINUS.search(before):
        values.add(-value)
    word = (after["unit"] or "") if number.form != "ordinal" else ""
    has_sign = before.endswith(("$", "€"))
    unit = UNITS.get(before[-1:] if has_sign else lemma(word))
    margins = has_sign, len(after[0] if unit and not has_sign else after["scale"] or "")
    meanings: set[Hashable] = {*values}
    if unit:
        meanings |= {
            v / 100 if unit is PERCENT else (unit.dimension, v * unit.size) for v in values
        }
    in_digits = not number.text[0].isalpha()
    if in_digits:  # the 2 of `lst2` or `xs[2]` is part of a name
        incidental = re.search(r"[a-z]{3}$|\w\[$", before) is not None
    else:  # the "three" of "all three" only points at things
        points = before.endswith(("the ", "all ")) or number.form == "ordinal"
        incidental = points or value in (0, 1) or number.text.lower() in ("both", "pair", "couple")
    span = number.start, number.end
    return Quantity(
        number.text, *span, value, frozenset(meanings), unit, in_digits, incidental, margins
    )


def _clock(match: re.Match[str]) -> Quantity:
    hour, minute = int(match["hour"] or 12 * bool(match["noon"])), int(match["minute"] or 0)
    if half := match["half"]:
        hours = [hour % 12 + 12 * (half.lower() == "p")]
    else:
        hours = [hour, hour + 12] if match["hour"] and 0 < hour < 12 else [hour % 24]
    meanings: set[Hashable] = {("clock", each, minute) for each in hours}
    if not minute and not half:
        meanings.add(Fraction(hour))
    return Quantity(
        match[0], *match.span(), Fraction(hour), frozenset(meanings), in_digits=bool(match["hour"])
    )


def _foreign(text: str, language: str) -> Iterator[Quantity]:
    """Translations often keep English separators, so digits are read in both ways."""
    from babel import UnknownLocaleError
    from babel.numbers import parse_decimal

    for match in _DIGITS.finditer(text):
        values = []
        for locale in (language, ENGLISH):
            with suppress(ValueError, UnknownLocaleError):
                values.append(Fraction(parse_decimal(match[0], locale, strict=True)))
        values = values or [Fraction(int(re.sub(r"\D", "", match[0])))]
        meanings = frozenset[Hashable](values)
        yield Quantity(match[0], *match.span(), values[0], meanings, in_digits=True)
    for start, end, _, amount, is_ordinal in number_words(text, language):
        value = Fraction(str(amount))
        incidental = is_ordinal or value in (0, 1)
        yield Quantity(
            text[start:end], start, end, value, frozenset({value}), incidental=incidental
        )


def _plain(match: re.Match[str], value: Fraction, incidental: bool = False) -> Quantity:
    return Quantity(match[0], *match.span(), value, frozenset({value}), incidental=incidental)


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
