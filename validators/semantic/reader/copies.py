"""Finds the passages that were reworded. Those that only copy words need no model to read them."""

from functools import lru_cache
from itertools import pairwise

from sharder.text.language import ENGLISH
from sharder.text.sentences import sentences
from sharder.text.values import quotes
from sharder.text.words import lemma, vocabulary
from sharder.validators.semantic.comparison import Comparison
from sharder.validators.semantic.passages import Passage, Term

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
