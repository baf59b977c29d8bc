"""Copies of an instruction with one known fault, to test whoever checks it."""

import random
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, islice, permutations
from typing import NamedTuple, TypeVar

from sharder.records import Shard, ShardedInstruction
from sharder.support.limits import MIN_SHARDS
from sharder.text.language import ENGLISH
from sharder.text.quantities import Quantity
from sharder.text.values import is_negated, states
from sharder.validators.semantic.check import compare
from sharder.validators.semantic.comparison import Comparison, Passage
from sharder.validators.semantic.rules import NEGATIONS

T = TypeVar("T")

OPPOSITES = {
    "more": "less", "most": "least", "highest": "lowest", "largest": "smallest", "after": "before",
    "maximum": "minimum", "first": "last", "older": "younger", "twice": "half", "above": "below",
    "ascending": "descending", "even": "odd", "positive": "negative", "buys": "sells",
}  # fmt: skip
OPPOSITES |= {other: one for one, other in OPPOSITES.items()}
_OPPOSITE = re.compile(rf"\b(?:{'|'.join(OPPOSITES)})\b")
_NEGATION = re.compile(r" not\b| never\b")
_VERB = re.compile(r"\b(?:is|are|was|were|will|should|must)\b")

Edit = Mapping[int, str | None]
"""By a shard's number, its new text, or None if it goes."""


class Planted(NamedTuple):
    kind: str
    instruction: ShardedInstruction


def plant(bases: Sequence[ShardedInstruction], kinds: Sequence[str]) -> Iterator[Planted]:
    """Every fault that can be made, so that any first few are spread over kinds and bases."""
    compared = [compare(base) for base in bases]

    def of_kind(start: int, kind: str) -> Iterator[Planted]:
        start = start * len(compared) // len(kinds)
        return in_turn([of_base(kind, both) for both in compared[start:] + compared[:start]])

    def of_base(kind: str, both: Comparison) -> Iterator[Planted]:
        edits = list(KINDS[kind](both, compared))
        random.Random(both.instruction.id).shuffle(edits)
        for edit in edits:
            texts = {**dict(enumerate(both.instruction.texts, 1)), **edit}.values()
            yield Planted(kind, with_texts(both.instruction, list(filter(None, texts))))

    return in_turn([of_kind(*numbered) for numbered in enumerate(kinds)])


def with_texts(base: ShardedInstruction, texts: Sequence[str]) -> ShardedInstruction:
    shards = tuple(Shard(text=text) for text in texts)
    return base.replace(shards=shards, verdicts=(), reviews=())


def in_turn(queues: Sequence[Iterator[T]]) -> Iterator[T]:
    """Each is drawn from only when its turn comes, since a case may take a second to make."""
    waiting = deque(queues)
    while waiting:
        for one in islice(queue := waiting.popleft(), 1):
            yield one
            waiting.append(queue)


def _lost(both: Comparison, _: Sequence[Comparison]) -> Iterator[Edit]:
    if len(both.shards.passages) > MIN_SHARDS:  # or their mere count would tell
        yield from ({_number(shard): None} for shard in _vital(both))


def _reversed(both: Comparison, _: Sequence[Comparison]) -> Iterator[Edit]:
    for shard in _vital(both):
        text, at = shard.text, _number(shard)
        if both.language != ENGLISH:
            if (negation := NEGATIONS.get(both.language)) and re.search(negation, text):
                yield {at: " ".join(re.sub(negation, "", text, count=1).split())}
        elif (word := _OPPOSITE.search(text)) and word[0] in both.required.text:
            yield {at: _OPPOSITE.sub(OPPOSITES[word[0]], text, count=1)}
        elif _NEGATION.search(text):
            yield {at: _NEGATION.sub("", text, count=1)}
        elif _VERB.search(text) and not is_negated(text) and not shard.is_question:
            yield {at: _VERB.sub(r"\g<0> not", text, count=1)}


def _swapped(both: Comparison, _: Sequence[Comparison]) -> Iterator[Edit]:
    """Only between different things: "aged 32 or 33" is the same either way round."""
    for (here, one), (there, other) in combinations(_own_numbers(both)[:10], 2):
        ours, theirs = (shard.content & both.required.lemmas for shard in (here, there))
        if ours - theirs and theirs - ours:
            yield {**_put(here, one, other.text), **_put(there, other, one.text)}


def _misattributed(both: Comparison, _: Sequence[Comparison]) -> Iterator[Edit]:
    """A value goes to another of the names that each have a shard with a value."""
    if both.language != ENGLISH:
        yield from _other_word(both)
    named = [
        (shard, names[0])
        for shard in _vital(both)
        if len(names := [term for term in shard.terms if term.is_name]) == 1
        and shard.firm_quantities
    ]
    for (shard, name), (_shard, other) in combinations(named[:10], 2):
        if name.lemma != other.lemma and both.task.has_scenery:
            new = re.sub(r"['’].*", "", other.text) + re.sub(r"^[^'’]*", "", name.text)
            yield {_number(shard): shard.text[: name.start] + new + shard.text[name.end :]}


def _other_word(both: Comparison) -> Iterator[Edit]:
    """Where names cannot be told, a shard gets another's word, so that words count too."""
    own = _said_once(both)
    telling = [
        (shard, max(terms, key=lambda term: len(term.text)))
        for shard in _vital(both)[:10]
        if (terms := [term for term in shard.terms if term.lemma in own])
    ]
    for (shard, old), (_, new) in permutations(telling, 2):
        if min(len(old.text), len(new.text)) > 3:
            yield {_number(shard): shard.text[: old.start] + new.text + shard.text[old.end :]}


def _changed(both: Comparison, _: Sequence[Comparison]) -> Iterator[Edit]:
    for shard, number in _own_numbers(both):
        for step in (3, 7, 11):
            if (new := str(int(number.value) + step)) not in both.instruction.full:
                yield _put(shard, number, new)


def _added(both: Comparison, others: Sequence[Comparison]) -> Iterator[Edit]:
    """A fact of another instruction."""
    alike = [
        one
        for one in others
        if (one.task.name, one.language) == (both.task.name, both.language)
        and one.instruction.full != both.instruction.full
    ]
    for other in random.Random(both.instruction.id).sample(alike, min(2, len(alike))):
        for shard in _vital(other)[:2]:
            if len(shard.content - both.original.lemmas) > 1:
                yield {len(both.shards.passages) + 1: shard.text}


def _given_away(both: Comparison, _: Sequence[Comparison]) -> Iterator[Edit]:
    intent, *later = both.instruction.texts
    yield {1: " ".join([intent, *later[: max(2, len(later) - 1)]])}


KINDS: dict[str, Callable[[Comparison, Sequence[Comparison]], Iterator[Edit]]] = {
    "a lost fact": _lost,
    "a reversed meaning": _reversed,
    "swapped numbers": _swapped,
    "a changed number": _changed,
    "an added fact": _added,
    "a value with the wrong owner": _misattributed,
    "a giveaway": _given_away,
}


def _vital(both: Comparison) -> list[Passage]:
    """The later shards that alone say something on which the answer depends."""
    later = [s for s in both.shards.passages[1:] if s.text == _written(s, both)]  # no code block
    if both.task.verbatim:
        return both.shards.passages[1:]
    needs = both.task.needs(both.instruction)
    holders = [[s for s in both.shards.passages if states(s.text, value)] for value in needs]
    if alone := [shard for shard in later if [shard] in holders]:
        return alone
    own = _said_once(both)
    return [
        shard
        for shard in later
        if not both.is_scenery(shard) and (len(shard.content & own) > 1 or _numbers(shard, both))
    ]


def _said_once(both: Comparison) -> set[str]:
    """The original's words that only one shard has."""
    said = Counter(word for shard in both.shards.passages for word in shard.content)
    return {word for word in both.required.lemmas if said[word] == 1}


def _own_numbers(both: Comparison) -> list[tuple[Passage, Quantity]]:
    return [(shard, number) for shard in _vital(both) for number in _numbers(shard, both)]


def _numbers(shard: Passage, both: Comparison) -> list[Quantity]:
    """Those of the original that this shard alone has."""
    plain = (one for one in shard.firm_quantities if one.text.isdecimal() and one.value > 1)
    return [one for one in plain if both.required.uses(one) and len(both.shards.uses(one)) == 1]


def _put(shard: Passage, number: Quantity, text: str) -> Edit:
    return {_number(shard): shard.text[: number.start] + text + shard.text[number.end :]}


def _written(shard: Passage, both: Comparison) -> str:
    return " ".join(both.instruction.texts[_number(shard) - 1].split())


def _number(shard: Passage) -> int:
    assert shard.shard
    return shard.shard
