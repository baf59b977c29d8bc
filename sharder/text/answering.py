"""Which shard answers a question, in any language and with no model.

A run is resumed by replaying it, so every machine must choose alike. Hence all long sums are of
whole numbers, which come out the same in any order.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from sharder.text.word_vectors import BLANK, LENGTH, SYLLABLE, entries_in, table, words_of

WHOLE, BY_WORD, SPELLING = 6, 5, 0.6
"""What each kind of likeness counts for in a shard's fit."""
NEXT = 0.3
"""Added to the next shard's fit, since later shards often build on it."""
ANSWERS = 3
"""With a lower fit and no spelling in common, a shard does not answer."""

_SAME = LENGTH**2
"""The product of a word's vector with itself."""


def answering_shard(questions: Sequence[str], shards: Sequence[str], left: Sequence[int]) -> int:
    """Of the numbers `left`, the shard that answers best, else the first. Shard 1 is the intent."""
    # "Can you tell me more?" has no telling word.
    asked = _joined(text for text in map(_read, questions) if text.spelling)
    if len(left) == 1 or not asked.spelling:
        return left[0]
    instruction = _instruction(tuple(shards))
    spelt = instruction.fits_in_spelling(asked)
    fits = spelt + instruction.fits_in_meaning(asked)
    fits[left[0] - 1] += NEXT
    best = max(left, key=lambda number: fits[number - 1])
    return best if fits[best - 1] >= ANSWERS or spelt[best - 1] else left[0]


@dataclass(frozen=True)
class _Text:
    rows: list[int]
    """Its entries in the table of vectors."""
    spelling: frozenset[str]
    """The short runs of characters in those of its words that are telling or unknown."""


class _Instruction:
    """All that can be worked out before a question comes."""

    def __init__(self, shards: Sequence[str]) -> None:
        texts = [*map(_read, shards)]
        self._spellings = [text.spelling for text in texts]
        self._shards_with = Counter(run for runs in self._spellings for run in runs)
        rows = [row for text in texts for row in text.rows]
        vectors = table().vectors(rows)
        self._vectors = vectors.T.astype(np.float32)
        self._starts = np.cumsum([0] + [len(text.rows) for text in texts[:-1]])
        self._sums = np.add.reduceat(table().weights[rows, None] * vectors, self._starts)
        self._lengths = np.sqrt(1 + (self._sums**2).sum(axis=1))

    def fits_in_meaning(self, asked: _Text) -> NDArray[np.float64]:
        """Each shard against the whole question, and against each of its words."""
        vectors = table().vectors(asked.rows)
        products = vectors.astype(np.float32) @ self._vectors  # small enough to be exact
        nearest = np.maximum.reduceat(products, self._starts, axis=1).astype(np.int64)
        nearest = nearest.clip(0, _SAME)
        # Assistants repeat the intent in their questions, so its words count for a fifth.
        news = _SAME**2 - nearest[:, 0] ** 2 * 4 // 5
        weights = 1 + table().weights[asked.rows] * news // _SAME**2
        total = weights @ vectors
        whole = self._sums @ total / (self._lengths * sqrt(1 + total @ total))
        by_word = weights @ nearest / (weights.sum() * _SAME)
        return np.asarray(WHOLE * whole + BY_WORD * by_word)

    def fits_in_spelling(self, asked: _Text) -> NDArray[np.float64]:
        """For names, and languages that the table lacks. A run that few shards have counts most."""
        shared = [
            sum((60 // self._shards_with[run]) ** 2 for run in asked.spelling & runs)
            for runs in self._spellings
        ]
        return SPELLING * np.sqrt(shared) / 60


_instruction = lru_cache(maxsize=512)(_Instruction)


def _read(text: str) -> _Text:
    return _joined(map(_read_word, words_of(text)))


def _joined(parts: Iterable[_Text]) -> _Text:
    rows: list[int] = []
    spelling: set[str] = set()
    for part in parts:
        rows += part.rows
        spelling |= part.spelling
    return _Text(rows or [BLANK], frozenset(spelling))


@lru_cache(maxsize=16384)
def _read_word(word: str) -> _Text:
    entries = entries_in(word, table().rows)
    rows = [table().rows[entry] for entry in entries]
    # In a language that the table lacks, a word may have a known part by chance.
    is_known = 4 * len("".join(entries)) >= 3 * len(word)
    if is_known and not table().telling[rows].any():
        return _Text(rows, frozenset())
    word, size = (word, 2) if SYLLABLE.match(word) else (f" {word} ", 4)
    return _Text(rows, frozenset(word[i : i + size] for i in range(max(1, len(word) - size + 1))))
