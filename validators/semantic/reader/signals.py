"""The evidence on each reworded passage, as named numbers for fitted weights to combine."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from itertools import islice, permutations

import numpy as np
from numpy.typing import ArrayLike

from sharder.text.quantities import Quantity
from sharder.text.small_models import Matrix, entail
from sharder.text.values import is_negated
from sharder.text.words import content_lemmas
from sharder.validators.semantic.comparison import Comparison, Passage, Side, Use, surroundings
from sharder.validators.semantic.reader.alignment import (
    Alignment,
    reworded_clauses,
    reworded_shards,
)
from sharder.validators.semantic.reader.networks import Encoded, Networks, products
from sharder.validators.semantic.rules import strange_names

Signals = dict[str, float]

SURE_CLASH = 3.0
"""The log odds of contradiction at which two words count as half a clash."""


class Evidence:
    """No model is loaded for an instruction whose shards only copy the original's words."""

    def __init__(self, both: Comparison, networks: Networks) -> None:
        self._both, self._networks = both, networks
        shards = reworded_shards(both)
        self.shards = [Alignment(shard, both, self._encoded) for shard in shards]
        self.clauses = [Alignment(c, both, self._encoded) for c in reworded_clauses(both, shards)]

    def on_words(self, clause: Alignment) -> dict[str, Matrix]:
        return self._word_signals.of(clause)

    def on_passages(self, clauses: list[Alignment]) -> dict[Passage, Signals]:
        """For every reworded shard, and these clauses. It is the slow part."""
        read = [*self.shards, *clauses]
        say = self._networks.framing.format
        claims = {one.passage: (say(one.pair[0]), say(one.pair[1])) for one in read}
        replaced = {one.passage: replaced_words(one) for one in self.shards}
        pairs = [*claims.values(), *(pair for pairs in replaced.values() for pair in pairs)]
        odds = entail(self._networks.entailer, pairs)
        signals = {}
        for passage, claim in claims.items():  # quarters bring log odds to the other signals' range
            signals[passage] = {
                "entailed": odds[claim].entailed / 4,
                "contradicted": odds[claim].contradicted / 4,
            }
        swaps = swap_signals(self._both) if self.shards else {}
        for shard in self.shards:
            clashes = (odds[pair].contradicted for pair in replaced[shard.passage])
            clash = 1 / (1 + float(np.exp(SURE_CLASH - max(clashes, default=-np.inf))))
            signals[shard.passage] |= shard_signals(shard) | {
                "clash": clash,
                "swap": swaps.get(shard.passage, 0),
            }
        for clause in clauses:
            signals[clause.passage] |= self._on_numbers(clause.passage)
        return signals

    def _on_numbers(self, clause: Passage) -> Signals:
        both = self._both
        uses = [
            (len(both.shards.uses(q)), len(both.required.uses(q)))
            for q in clause.firm_quantities
            if q.value != 1
        ]
        return {
            "strange number": any(not said for said, _ in uses),
            "rarer number": any(0 < said < required for said, required in uses),
        }

    @cached_property
    def _word_signals(self) -> "WordSignals":
        return WordSignals(self._both, self._encoded)

    @cached_property
    def _encoded(self) -> dict[Passage, Encoded]:
        sides = self._both.shards, self._both.original, self._both.required
        return self._networks.encode([*dict.fromkeys(p for side in sides for p in side.passages)])


# That a word of the original has no counterpart in any shard

GOLD_CHARS = 5000

_JOINT = re.compile(r",? (?:and|or) (?:the )?|, ")


class WordSignals:
    def __init__(self, both: Comparison, encoded: dict[Passage, Encoded]) -> None:
        self._both = both
        sides = both.required.passages, both.shards.passages
        required, said = (Counter(term.lemma for p in side for term in p.terms) for side in sides)
        self._said_less_often = required - said
        self._new_share = sum(
            n for word, n in said.items() if word not in both.original.lemmas
        ) / max(1, said.total())
        theirs = np.vstack([encoded[shard].terms for shard in both.shards.passages])
        nearest = [
            products(encoded[clause].terms, theirs).max(axis=0) for clause in both.required.passages
        ]
        self._nearest = np.max(nearest, axis=0)
        """For each term of the shards, its cosine with the original's term that it is most like."""
        gold = both.task.gold_answer(both.instruction)[:GOLD_CHARS]
        self._gold_words = set(content_lemmas(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", gold)))

    def of(self, aligned: Alignment) -> dict[str, Matrix]:
        """Each signal has one number for each of the clause's terms."""
        both, clause = self._both, aligned.passage
        likeness, unreworded = np.hstack(aligned.likeness), aligned.unreworded
        gap = 1 - likeness.max(axis=1, initial=0)
        # No word of a shard is nearest to it.
        unclaimed = (likeness < self._nearest - 1e-5).all(axis=1)
        content = np.array([term.is_content for term in clause.terms])
        in_gold = np.array([term.lemma in self._gold_words for term in clause.terms]) * content
        firm, is_story = clause.firm_quantities, both.task.has_scenery
        is_scenery = both.is_scenery(clause)
        shards_a_clause = len(both.shards.passages) / len(both.required.passages)
        fullness = min(2.0, len(both.shards.text) / len(both.required.text))
        signals: dict[str, ArrayLike] = {
            "content": content,
            "name": [term.is_name for term in clause.terms],
            "number": _within(clause, clause.quantities),
            "strange number": _within(
                clause, (q for q in clause.quantities if not both.shards.uses(q))
            ),
            "rarer number": _within(
                clause, (q for q in firm if len(both.shards.uses(q)) < len(both.required.uses(q)))
            ),
            "said less often": [term.lemma in self._said_less_often for term in clause.terms],
            "strange": aligned.strange,
            "strange around": _around(aligned.strange, 2),
            "gap around": _around(gap, 4),
            "gap in gold": gap * in_gold,
            "unclaimed": unclaimed,
            "unclaimed around": _around(unclaimed, 2),
            "unclaimed in clause": unclaimed.mean(),
            "unreworded in gold": unreworded * in_gold,
            "unreworded outside a story": unreworded * (not is_story),
            "unreworded in a list": unreworded * _listed(clause) * (not is_story),
            "unreworded in a question": unreworded * clause.is_question,
            "unreworded beside a number": unreworded * (is_story and bool(firm)),
            "unreworded in a short text": unreworded / len(both.required.passages),
            "story": is_story,
            "fullness": fullness,
            # Shards that keep the rest of the scenery are likelier to have lost this by mistake.
            "scenery in full shards": is_scenery * fullness,
            "length": both.length,
            "shards a clause": min(4.0, shards_a_clause) / 2,
            "new words": self._new_share,
        }
        return {
            name: np.broadcast_to(np.asarray(value, np.float32), gap.shape)
            for name, value in signals.items()
        }


def _listed(clause: Passage) -> list[bool]:
    """Whether each term stands beside a comma, "and" or "or", as the items of a list do."""
    edges = {edge for joint in _JOINT.finditer(clause.text) for edge in joint.span()}
    return [term.start in edges or term.end in edges for term in clause.terms]


def _within(clause: Passage, numbers: Iterable[Quantity]) -> list[bool]:
    places = {place for number in numbers for place in range(number.start, number.end)}
    return [term.start in places for term in clause.terms]


def _around(values: ArrayLike, reach: int) -> Matrix:
    """The mean of each value's neighbourhood."""
    row = np.asarray(values, dtype=np.float32)
    return np.array([row[max(0, i - reach) : i + reach + 1].mean() for i in range(len(row))])


# That a shard invents something, or contradicts the original

COUNTERPART = 0.5
"""Two words that are each other's nearest, with this cosine, stand in the same place."""


def shard_signals(aligned: Alignment) -> dict[str, float]:
    shard, both = aligned.passage, aligned.both
    gaps = 1 - aligned.matches[:, aligned.premise].max(axis=1)
    return {
        "cosine": float(aligned.cosines.max()),
        "mean gap": float(gaps.sum()) / max(1, len(gaps)),
        "unreworded": math.log1p(float(np.square(aligned.unreworded).sum())),
        "strange name": bool(strange_names(Side([shard]), both.original)),
        "strange number": any(
            not both.original.uses(q) and q.value != 1 for q in shard.firm_quantities
        ),
        "added negation": is_negated(shard.text) and not is_negated(aligned.pair[0]),
        "intent": shard.shard == 1,
        "scenery": both.is_scenery(shard),
        "length": both.length,
    }


def replaced_words(aligned: Alignment) -> list[tuple[str, str]]:
    """Each word of the original in whose place the shard has another, with that other.

    Embeddings cannot tell "largest" from "lowest" as stand-ins for "highest". Asked about the two
    words alone, the entailment model can, even where it misses the change in a long sentence.
    """
    nearest = max(aligned.premise, key=lambda index: aligned.cosines[index])
    likeness, theirs = aligned.likeness[nearest], aligned.other.passages[nearest].terms
    pairs = []
    for row, new in enumerate(aligned.passage.terms):
        old = theirs[column := int(likeness[row].argmax())]
        in_its_place = likeness[:, column].argmax() == row and likeness[row, column] > COUNTERPART
        if in_its_place and new.lemma != old.lemma and (new.text[0] + old.text[0]).isalpha():
            pairs.append((old.text.lower(), new.text.lower()))
    return pairs


# That two numbers have changed places: each stands among the other's words

MOST_NUMBERS = 50  # they are compared in pairs
SAME_UNIT = 0.5
"""It counts as much as half a shared word."""


def swap_signals(both: Comparison) -> dict[Passage, float]:
    """By shard: near 0 if its numbers fit their own places best, and near 2 if another's."""
    originals = [(number, surroundings(p, number)) for p, number in _firm(both.original)]

    def fits(use: Use) -> dict[Fraction, float]:
        (_, mine), words, best = use, surroundings(*use), dict[Fraction, float]()
        for theirs, their_words in originals:
            shared = sum(min(weight, their_words.get(word, 0)) for word, weight in words.items())
            fit = shared + SAME_UNIT * bool(mine.unit and mine.unit == theirs.unit)
            best[theirs.value] = max(fit, best.get(theirs.value, 0))
        return best

    known = {number.value for number, _ in originals}
    given = [(p, q.value, fits((p, q))) for p, q in _firm(both.shards) if q.value in known]
    signals: dict[Passage, float] = {}
    for (shard, one, its_fits), (_, other, others_fits) in permutations(given, 2):
        if one != other:
            gains = its_fits[other] - its_fits[one], others_fits[one] - others_fits[other]
            signal = 1 + math.tanh(sum(gains) + 2 * min(gains))  # both should gain
            signals[shard] = max(signal, signals.get(shard, 0))
    return signals


def _firm(side: Side) -> list[Use]:
    return list(islice((use for use in side.quantities() if not use[1].incidental), MOST_NUMBERS))
