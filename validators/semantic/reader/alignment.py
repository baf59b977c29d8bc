"""Which words and passages of one side answer to those of the other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sharder.text.embedding import Matrix
from sharder.text.values import numbers
from sharder.validators.semantic.comparison import Comparison, Side
from sharder.validators.semantic.passages import Passage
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
