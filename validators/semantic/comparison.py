"""An original and its shards, taken apart once for all the parts of the semantic check."""

import math
import re
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from sharder.records import Finding, ShardedInstruction
from sharder.tasks.base import Task
from sharder.text.grammar import only_person, statements
from sharder.text.language import ENGLISH
from sharder.text.quantities import Quantity, quantities
from sharder.text.sentences import sentences, without_blocks
from sharder.text.words import STOP_WORDS, lemma, readings

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # Japanese, Chinese and Thai
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+(?:['’][a-z]+)?|[<>=+*/^%≤≥]")
_LETTERS = re.compile(rf"[{_UNSPACED}]|[^\s.,;:!?¿¡。，、；：？！।؟،{_UNSPACED}]+")  # noqa: RUF001

REACH = 12
"""How many terms on each side of a number are its surroundings."""
DECAY = 0.8


class Term(NamedTuple):
    """A word, a run of digits or an operator. In a script without spaces, one character."""

    text: str
    start: int
    end: int
    lemma: str
    is_content: bool
    """It is no part of a number, and in English no mere word of grammar."""
    is_name: bool


@dataclass(frozen=True)
class Passage:
    """What the check compares: a shard, or a sentence or clause of the original."""

    text: str
    language: str
    shard: int | None = None
    """Its number, counted from 1, if it is a shard."""

    @cached_property
    def quantities(self) -> list[Quantity]:
        return _analysed(self.text, self.language)[0]

    @cached_property
    def firm_quantities(self) -> list[Quantity]:
        return [quantity for quantity in self.quantities if not quantity.incidental]

    @property
    def is_question(self) -> bool:
        return self.text.rstrip("\"'”)").endswith(("?", "\uff1f"))

    @cached_property
    def terms(self) -> list[Term]:
        return _analysed(self.text, self.language)[1]

    @cached_property
    def lemmas(self) -> frozenset[str]:
        return frozenset(term.lemma for term in self.terms)

    @cached_property
    def content(self) -> frozenset[str]:
        """The lemmas that carry meaning."""
        return frozenset(term.lemma for term in self.terms if term.is_content)


@lru_cache(maxsize=512)  # a sentence is often a clause too, and a shard
def _analysed(text: str, language: str) -> tuple[list[Quantity], list[Term]]:
    found = quantities(text, language)
    counted = {at for q in found if not q.incidental for at in range(q.start, q.end)}
    return found, [_term(word, language, word.start() in counted) for word in _WORD.finditer(text)]


def _term(word: re.Match[str], language: str, is_number: bool) -> Term:
    text = word[0]
    form, is_content = _form(text, language)
    is_content = is_content and not is_number
    is_name = is_content and language == ENGLISH and text[0].isupper() and _is_name(word)
    return Term(text, *word.span(), form, is_content, is_name)


@lru_cache(maxsize=65536)
def _form(word: str, language: str) -> tuple[str, bool]:
    """Its lemma, and whether it carries meaning."""
    lower = word.lower().replace("’", "'")
    if language != ENGLISH:
        return lower, word[0].isalpha()
    form = lemma(lower)
    return form, word[0].isalpha() and lower not in STOP_WORDS and form not in STOP_WORDS


def _is_name(word: re.Match[str]) -> bool:
    """A capital tells, except at the start of a sentence, where the word must also be unknown."""
    bare = re.sub(r"['’].*", "", word[0])
    before = word.string[max(0, word.start() - 4) : word.start()].rstrip()
    opens = not before or before[-1] in ".?!:\"'(*•“‘-"
    return len(bare) > 1 and not (opens and readings(bare.lower()))


Use = tuple[Passage, Quantity]
"""A number, and the passage in which it stands."""


def surroundings(passage: Passage, value: Quantity | Term) -> dict[str, float]:
    """The words that say what a number or a name belongs to, weighted by how near they stand."""
    terms = passage.terms
    first, last = (bisect_left(terms, at, key=lambda t: t.start) for at in (value.start, value.end))
    weights: dict[str, float] = {}
    for outwards in (terms[max(0, first - REACH) : first][::-1], terms[last : last + REACH]):
        weight = 1.0
        for term in outwards:
            if term.is_content:
                weights[term.lemma] = max(weight, weights.get(term.lemma, 0))
            if term.is_content or term.text.isdigit():
                weight *= DECAY if term.is_content else DECAY**3  # past another number, less
    return weights


def doubt(kind: str, passage: Passage, message: str) -> Finding:
    return Finding(
        kind=kind,
        severity="doubt",
        shard=passage.shard,
        words=passage.text,
        message=message,
        exact=False,
    )


MOST_CLAUSES = 7

_ASIDE = re.compile(
    r"(?<=[a-z] )\([^()]{1,120}\)|\b(?:For (?:example|instance)|E\.g\.)(?:[^.\n]|\.\S){0,300}"
    r"|(?:[*+,] \(?[\w-]{1,6}\)?!? ?){1,4}[*+,] \.\.\."
)
_LIST_MARKER = re.compile(r"(?:^|(?<=[\n:.,;]\s))[ \t]*\(?\d{1,2}[.)](?=\s+[A-Za-z])")


@dataclass(frozen=True)
class Side:
    """The passages of the original, or the shards."""

    passages: list[Passage]

    @cached_property
    def text(self) -> str:
        return "\n\n".join(passage.text for passage in self.passages)

    @cached_property
    def lemmas(self) -> frozenset[str]:
        return frozenset[str]().union(*(passage.lemmas for passage in self.passages))

    def quantities(self) -> Iterator[Use]:
        return ((p, quantity) for p in self.passages for quantity in p.quantities)

    def uses(self, quantity: Quantity) -> list[Use]:
        """Where this side gives the same amount."""
        return max((self._by_meaning.get(meaning, []) for meaning in quantity.meanings), key=len)

    @cached_property
    def _by_meaning(self) -> dict[Hashable, list[Use]]:
        index: dict[Hashable, list[Use]] = {}
        for passage, quantity in self.quantities():
            for meaning in quantity.meanings:
                index.setdefault(meaning, []).append((passage, quantity))
        return index


@dataclass(frozen=True)
class Comparison:
    instruction: ShardedInstruction
    task: Task
    language: str

    @cached_property
    def shards(self) -> Side:
        numbered = enumerate(self.instruction.texts, 1)
        return Side([Passage(_flat(without_blocks(t)), self.language, n) for n, t in numbered])

    @cached_property
    def original(self) -> Side:
        """Every sentence that a shard may draw on."""
        return self._side(_sentences(without_blocks(self.instruction.full)))

    @cached_property
    def required_text(self) -> str:
        return self.task.required_text(self.instruction)

    @cached_property
    def required(self) -> Side:
        """The clauses that the shards must say. They may leave out asides and examples."""
        text = _ASIDE.sub(" ", _LIST_MARKER.sub(" ", without_blocks(self.required_text)))
        if self.language != ENGLISH:  # Chinese and Japanese join clauses by a comma alone
            parts = (re.split("[\uff0c\uff1b;]", sentence) for sentence in _sentences(text))
            return self._side(clause for clauses in parts for clause in clauses)
        return self._side(c.text(text) for span in sentences(text) for c in statements(text, span))

    @cached_property
    def is_copy(self) -> bool:
        """The shards are the original cut into pieces, with no word more or less."""
        original, shards = (_spelled(side) for side in (self.original, self.shards))
        whole = f" {' '.join(original)} "
        is_whole = sorted(whole.split()) == sorted(" ".join(shards).split())
        return is_whole and all(f" {shard} " in whole for shard in shards)

    @cached_property
    def only_person(self) -> str | None:
        """The one name that "he" or "she" can stand for, as a lemma."""
        name = only_person(self.instruction.full)
        return name and lemma(name)

    @property
    def length(self) -> float:
        """Of the original, from 0 to 2. The reader was fitted on few texts that are longer."""
        return math.log(min(MOST_CLAUSES, len(self.required.passages)))

    def is_scenery(self, passage: Passage) -> bool:
        """In a story, what has no number and asks nothing may be mere colour."""
        return self.task.has_scenery and not passage.firm_quantities and not passage.is_question

    def _side(self, texts: Iterable[str]) -> Side:
        passages = (Passage(_flat(text), self.language) for text in texts)
        return Side([passage for passage in passages if passage.terms])


def shortened(text: str, most: int = 90) -> str:
    text = _flat(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _spelled(side: Side) -> list[str]:
    """With vowel signs and other marks, which terms leave out."""
    return [" ".join(_LETTERS.findall(one.text.casefold())) for one in side.passages]


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(text)]


def _flat(text: str) -> str:
    return " ".join(text.split())
