"""An original and its shards, taken apart once for all the parts of the semantic check."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from sharder.records import ShardedInstruction
from sharder.tasks.base import Task
from sharder.text.grammar import only_person, statements
from sharder.text.language import ENGLISH
from sharder.text.quantities import Quantity
from sharder.text.sentences import sentences, without_blocks
from sharder.text.words import lemma
from sharder.validators.semantic.passages import Passage, Use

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


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentences(text)]


def _flat(text: str) -> str:
    return " ".join(text.split())
