"""Which language a text is in, and its numbers that are written in words."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

ENGLISH = "en"
ENGLISH_ODDS = 0.002
"""Formulas and code look like no language, so English stands unless it is this much less likely."""
SAMPLE_CHARS = 20_000


def base_language(code: str | None) -> str:
    """Without its region: `pt` for `pt-BR`. With no code, English."""
    return (code or ENGLISH).partition("-")[0].lower()


def language_of(text: str) -> str:
    """A code such as `de`. Many instructions joined together give a surer answer than one."""
    if _identifier().classify(text[:SAMPLE_CHARS])[0] == ENGLISH:  # quicker than ranking them all
        return ENGLISH
    chances = dict(_identifier().rank(text[:SAMPLE_CHARS]))
    best: str = max(chances, key=chances.__getitem__)
    is_english = best == "zxx" or chances[ENGLISH] >= ENGLISH_ODDS * chances[best]  # zxx: none
    return ENGLISH if is_english else best


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


# Numbers in words, in any language that a library or Unicode can read

_SPELLED_IN = ("da", "de", "en", "es", "fr", "it", "nl", "pt")
"""Those that text2num reads."""

_ONE = re.compile(r"one\b(?<!\wone)")
_WORD_OR_MARK = re.compile(r"\w+|[^\w\s-]")

# Alone, 一 is more often part of a word, as in 一共, "in all".
_HAN = re.compile(
    "(?!一[^十百千万萬亿億])[一二两三四五六七八九十][零一二两三四五六七八九十百千万萬亿億]*"
)


class NumberWords(NamedTuple):
    start: int
    end: int
    digits: str
    value: float
    is_ordinal: bool = False


@dataclass
class _Token:
    """As text2num wants it."""

    word: str

    def text(self) -> str:
        return self.word

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def number_words(text: str, language: str) -> list[NumberWords]:
    if language in ("zh", "ja"):
        values = ((match.span(), _han_value(match[0])) for match in _HAN.finditer(text))
        return [NumberWords(*span, str(value), value) for span, value in values]
    return list(_by_text2num(text, language)) if language in _SPELLED_IN else []


def _by_text2num(text: str, language: str) -> Iterator[NumberWords]:
    from text_to_num import alpha2digit, find_numbers

    # This is many times faster than what follows, and most prose has no number word but "one".
    if (converted := alpha2digit(text, language, 0)) == text:
        return
    if language == ENGLISH and converted == _ONE.sub("1", text):
        yield from (NumberWords(*word.span(), "1", 1) for word in _ONE.finditer(text))
        return
    words = list(_WORD_OR_MARK.finditer(text))
    for number in find_numbers([_Token(word[0]) for word in words], language, 0):
        start, end = words[number.start].start(), words[number.end - 1].end()
        yield NumberWords(start, end, number.text, number.value, number.is_ordinal)


def _han_value(written: str) -> int:
    total = section = digit = 0
    for character in written.replace("两", "二"):
        value = int(unicodedata.numeric(character))
        if value < 10:
            digit = value
        elif value < 10_000:
            section, digit = section + (digit or 1) * value, 0
        else:
            total, section, digit = total + (section + digit) * value, 0, 0
    return total + section + digit
