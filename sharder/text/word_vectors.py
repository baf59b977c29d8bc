"""A small table of word vectors in many languages, in which a question lies near its answers.

`tests/measure/make_word_vectors.py` makes it, and `assets/NOTICE` credits the models behind it.
"""

import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FILE = Path(__file__).with_name("assets") / "word_vectors.npz"
LENGTH = 24
"""About how long each vector is. Its numbers are whole, from -8 to 7."""
UNSPACED = "\u0e01-\u0e4e\u3041-\u30fa\u30fc\u3400-\u9fff"
"""Thai, Japanese and Chinese, which put no spaces between words."""
SYLLABLE = re.compile(f"[{UNSPACED}\uac00-\ud7a3]")
"""In those and in Korean, a character or two can be a word."""
LONGEST = 16
"""No entry has more characters."""
BLANK = 0
"""The row of zeros, for a text with no known word."""

# To `\w`, the accents and vowel signs of Arabic, Hebrew and the Indian scripts are no letters.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_WORD = re.compile(rf"\d+(?:[.,:]\d+)*|[%$€£¥₹₽₩]|[{UNSPACED}]+|(?:[^\W\d_{UNSPACED}]|[{_MARKS}])+")
_VALUES = {r"\d+:.*": "0:00", r"(19|20)\d\d": "2000", r"\d.*": "0", "[$€£¥₹₽₩]": "$"}
"""A value tells only of its kind, so one entry stands for all times, years, numbers or coins."""


@dataclass(frozen=True)
class Table:
    rows: dict[str, int]
    weights: NDArray[np.int64]
    """How much each entry says about what is asked, from 1 to 255."""
    telling: NDArray[np.bool_]
    """Whether it asks for something in particular, as "when" does and "details" does not."""
    packed: NDArray[np.int8]
    """Two numbers in each byte."""

    def vectors(self, rows: list[int]) -> NDArray[np.int8]:
        packed = self.packed[rows]
        return np.concatenate([packed >> 4, packed << 4 >> 4], axis=1)


@cache
def table() -> Table:
    with np.load(FILE) as stored:
        entries = stored["entries"].tobytes().decode().split(" ")
        rows = {entry: row for row, entry in enumerate(entries)}
        return Table(rows, stored["weights"].astype(np.int64), stored["telling"], stored["packed"])


def words_of(text: str) -> list[str]:
    """In a script with no spaces, a whole phrase is one word."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower())


def entries_in(word: str, entries: Container[str]) -> list[str]:
    """The known parts of a word, which leaves out its endings and splits a compound."""
    for pattern, entry in _VALUES.items():
        if re.fullmatch(pattern, word):
            return [entry]
    if word in entries:
        return [word]
    shortest = 1 if SYLLABLE.match(word) else 4
    found, start = [], 0
    while start < len(word):
        ends = range(min(len(word), start + LONGEST), start + shortest - 1, -1)
        part = next((word[start:end] for end in ends if word[start:end] in entries), "")
        found.append(part)
        start += len(part) or 1
    return [*filter(None, found)]
