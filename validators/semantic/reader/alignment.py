"""Which words and passages of one side answer to those of the other, and which merely copy them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from sharder.text.language import ENGLISH
from sharder.text.sentences import sentences
from sharder.text.small_models import Matrix
from sharder.text.values import numbers, quotes
from sharder.text.words import lemma, vocabulary
from sharder.validators.semantic.comparison import Comparison, Passage, Side, Term
from sharder.validators.semantic.reader.networks import Encoded, products

PREMISE_CHARS = 260
"""Reading time grows with the premise, and a short one also shows what a value belongs to."""
WORTH_ADDING = 0.3
"""How many words' worth of a claim a further passage must cover to join its premise."""


@dataclass(frozen=True)
class Alignment:
    """A shard set against the original's sentences, or a clause set against the shards."""

    passage: Passage
    both: Comparison
    encoded: dict[Passage, Encoded]

    @property
    def other(self) -> Side:
        return self.both.original if self.passage.shard else self.both.shards

    @cached_property
    def likeness(self) -> list[Matrix]:
        """For each passage there, the cosine of each term here with each of its terms."""
        mine = self.encoded[self.passage].terms
        return [products(mine, self.encoded[theirs].terms) for theirs in self.other.passages]

    @cached_property
    def cosines(self) -> Matrix:
        """With each passage there, as wholes."""
        wholes = np.array([self.encoded[theirs].whole for theirs in self.other.passages])
        return np.asarray(wholes @ self.encoded[self.passage].whole)

    @cached_property
    def matches(self) -> Matrix:
        """How well each passage there has each content word here. The same lemma counts extra."""
        columns = []
        for theirs, likeness in zip(self.other.passages, self.likeness, strict=True):
            same = np.array(
                [term.lemma in theirs.lemmas for term in self.passage.terms], dtype=bool
            )
            best = likeness.max(axis=1, initial=0)
            columns.append(np.where(same, (1 + best) / 2, best))
        return np.column_stack(columns)[[term.is_content for term in self.passage.terms]]

    @cached_property
    def strange(self) -> Matrix:
        """For each term, 1 if it is a content word that the other side lacks."""
        known = self.other.lemmas
        lacking = [term.is_content and term.lemma not in known for term in self.passage.terms]
        return np.array(lacking, dtype=np.float32)

    @cached_property
    def unreworded(self) -> Matrix:
        """For each strange word, how unlike it is to every word that only the other side has."""
        own = self.both.shards if self.passage.shard else self.both.original
        new = [term.lemma not in own.lemmas for p in self.other.passages for term in p.terms]
        nearest: Matrix = np.hstack(self.likeness)[:, new].max(axis=1, initial=0)
        return self.strange * (1 - nearest)

    @cached_property
    def premise(self) -> list[int]:
        """The few passages there that cover this one best, in their own order.

        Numbers have no say in the first choice, so that one which has moved shows as a clash.
        """
        theirs, words = self.other.passages, self.matches
        chosen = [int(np.argmax(self.cosines + words.sum(axis=0) / max(1, len(words))))]
        users = ({p for p, _ in self.other.uses(number)} for number in self.passage.firm_quantities)
        cover = np.vstack([words, *([passage in using for passage in theirs] for using in users)])
        while sum(len(theirs[index].text) for index in chosen) < PREMISE_CHARS:
            gains = np.maximum(0, cover - cover[:, chosen].max(axis=1, keepdims=True)).sum(axis=0)
            if gains.max() < WORTH_ADDING:
                break
            chosen.append(int(gains.argmax()))
        return sorted(chosen)

    @cached_property
    def pair(self) -> tuple[str, str]:
        """The premise and the claim, as the entailment model is to read them."""
        texts = (self._respelled(self.other.passages[index]) for index in self.premise)
        closed = (text if text.endswith((*".?!\u3002\uff1f",)) else f"{text}." for text in texts)
        return " ".join(closed), self._respelled(self.passage)

    def _respelled(self, passage: Passage) -> str:
        """A shard with each amount as the original writes it. The model doubts that 1.20 is 1.2."""
        text = passage.text
        for number in reversed(passage.firm_quantities if passage.shard else []):
            uses = self.both.original.uses(number)
            implied = any(found.form == "implied" for found in numbers(number.text))  # as "twice"
            if not uses or implied:
                continue
            source, theirs = min(uses, key=lambda use: use[1].value != number.value)
            if theirs.value != number.value and theirs.in_digits:  # so its unit differs too
                extent = number.extent
                text = text[: extent.start] + source.text[theirs.extent] + text[extent.stop :]
            elif theirs.in_digits:
                text = text[: number.start] + theirs.text + text[number.end :]
        return text


# Passages that only copy words need no model to read them.

# These lists only save time: a difference in any other word sends a passage to the reader.
# First, the words that come and go when a sentence is cut in two.
_JOINTS = vocabulary(
    "a an the and but so then now also however that those these this is there if given assuming "
    "while since he she him his her it its they them their i me my you do what which find "
    "list show return give all"
)
# Then those that our own rule drafters write around the original's words.
_FRAMES = vocabulary(
    "assume include answer only consider look for some certain want need like tell question each "
    "about have information on of in use ask period should write function to result "
    "example separate"
)


def reworded_shards(both: Comparison) -> list[Passage]:
    return [shard for shard in both.shards.passages if not _is_copied(shard, both)]


def reworded_clauses(both: Comparison, reworded: list[Passage]) -> list[Passage]:
    """The original's clauses that have a word which no copying shard has taken from them."""
    copying = [part for s in both.shards.passages if s not in reworded for part in _parts(s)]

    def is_taken(clause: Passage) -> bool:
        takers = (s for s in copying if _copies(s, clause, both) or _copies(clause, s, both))
        taken = frozenset[str]().union(*(shard.lemmas for shard in takers))
        return taken.issuperset(term.lemma for term in _without(_JOINTS, clause))

    return [clause for clause in both.required.passages if not is_taken(clause)]


def _gives_an_example(shard: Passage, both: Comparison) -> bool:
    """It has a value from a part of the original that is not required, such as a sample input."""
    spare = (q for q in shard.quantities if q.in_digits and not both.required.uses(q))
    quoted = (quote.text for quote in quotes(shard.text) if quote.text not in both.required.text)
    return any(map(both.original.uses, spare)) or any(q in both.original.text for q in quoted)


def _is_copied(shard: Passage, both: Comparison) -> bool:
    words = {term.lemma for term in _without(_JOINTS | _FRAMES, shard) if term.is_content}
    if words <= both.original.lemmas and _gives_an_example(shard, both):
        return True
    sources = both.original.passages
    return all(any(_copies(part, source, both) for source in sources) for part in _parts(shard))


def _parts(shard: Passage) -> list[Passage]:
    if len(spans := sentences(shard.text)) == 1:
        return [shard]
    return [Passage(shard.text[start:end], shard.language, shard.shard) for start, end in spans]


def _copies(passage: Passage, source: Passage, both: Comparison) -> bool:
    """Its words stand in the source in the same order, and each number before the same word."""
    # The text's only person may be named where the source has "he" or "she".
    ignored = _JOINTS | _FRAMES | {both.only_person or ""}
    terms = _without(ignored, passage)
    if not source.lemmas.issuperset(words := [term.lemma for term in terms]):
        return False
    if sum(not term.is_content or term.is_name for term in terms) < 2 and not passage.quantities:
        return True  # it has nothing that could have changed places
    theirs = [term.lemma for term in _without(ignored, source)]
    counted = {pair for pair in pairwise(words) if pair[0].isdigit()}
    remaining = iter(theirs)
    return counted.issubset(pairwise(theirs)) and all(word in remaining for word in words)


def _without(ignored: frozenset[str], passage: Passage) -> list[Term]:
    if passage.language != ENGLISH:
        return passage.terms
    return [term for term in passage.terms if term.lemma not in _lemmas(ignored)]


@lru_cache(maxsize=256)
def _lemmas(words: frozenset[str]) -> frozenset[str]:
    return words.union(map(lemma, words))
