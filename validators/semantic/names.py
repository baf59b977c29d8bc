"""Names that are new or have lost their values, and quoted values that are missing or new."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from sharder.records import Finding
from sharder.text.values import quotes, states
from sharder.validators.semantic.comparison import Comparison, Side
from sharder.validators.semantic.passages import Passage, Term

LONGEST_VALUE = 8
"""A quotation of more words is speech, which may be paraphrased."""

_ENDING = re.compile(r"(?<=...)(?:ians?|e?ans?|ese|ish|e?s|[aey])$")


def name_findings(both: Comparison) -> Iterator[Finding]:
    """A name that is only lost is left to the reader: it may be scenery, or have become "she"."""
    new = strange_names(both.shards, both.original)
    lost = iter(strange_names(both.required, both.shards) if new else [])
    for shard, name in new:
        kind, message = "invented", f"The name {name.text} is not in the original."
        if old := next(lost, None):
            kind, message = "changed", f"{message} No shard has its {old[1].text}."
        finding = Finding(kind=kind, shard=shard.shard, words=name.text, message=message)
        yield finding.replace(severity="doubt", exact=False)  # one thing may have two names
    yield from _lost_owners(both)
    yield from _lost_quotations(both)
    for shard in both.shards.passages:
        for value in _unstated(_quoted(shard.text), both.instruction.full):
            message = f'"{value}" is not in the original.'
            yield Finding(kind="invented", shard=shard.shard, words=value, message=message)


def strange_names(side: Side, other: Side) -> list[tuple[Passage, Term]]:
    """The first use of each name that the other side lacks."""
    first: dict[str, tuple[Passage, Term]] = {}
    for passage in side.passages:
        for term in passage.terms:
            if term.is_name and term.lemma not in other.lemmas:
                first.setdefault(term.lemma, (passage, term))
    return [(passage, name) for passage, name in first.values() if not _is_in(name, other)]


def _is_in(name: Term, side: Side) -> bool:
    """As "Asia" is in "Asian", spelled out, or with a typing error put right."""
    value = name.text.lower()
    initials = (term.lemma[0] for passage in side.passages for term in passage.terms)
    if name.text.isupper() and value in "".join(initials):
        return True
    related = _ENDING.sub("", value) in (_ENDING.sub("", word) for word in side.lemmas)
    return related or bool(get_close_matches(value, side.lemmas, 1, 0.9))


def _lost_owners(both: Comparison) -> Iterator[Finding]:
    """In "Ann and Bo have 3 and 4, respectively", only the order says which is whose."""
    if "respectively" in both.shards.text:
        return
    for clause in (clause for clause in both.required.passages if "respectively" in clause.text):
        values = {number.value for number in clause.firm_quantities}
        loose = {
            s.shard: q
            for s, q in both.shards.quantities()
            if q.value in values and not _has_owner(s)
        }
        if len(loose) > 1 and sum(term.is_name for term in clause.terms) > 1:
            shard, number = next(iter(loose.items()))
            message = f"It does not say what {number.text} belongs to."
            yield Finding(
                kind="unbound", shard=shard, words=number.text, message=message, exact=False
            )


def _has_owner(shard: Passage) -> bool:
    """A name, or a word such as "first"."""
    return any(t.is_name for t in shard.terms) or any(q.incidental for q in shard.quantities)


def _quoted(text: str) -> list[str]:
    return [quote.text for quote in quotes(text) if 0 < len(quote.text.split()) <= LONGEST_VALUE]


def _unstated(values: list[str], text: str) -> list[str]:
    return [value for value in values if not states(text, value.strip(" .,"))]


def _lost_quotations(both: Comparison) -> Iterator[Finding]:
    quoted = _quoted(both.required.text)
    lost = _unstated(quoted, both.shards.text)
    if len(quoted) > 5 and len(lost) > 2 and not {quoted[0], quoted[-1]} & set(lost):
        return  # a long series, given by its two ends
    for value in lost:
        # What the original also writes without quotation marks is a term, not a value.
        if not re.search(rf"[\s(]{re.escape(value)}[\s)\[,:]", both.instruction.full):
            yield Finding(kind="lost", words=value, message=f'No shard has "{value}".')
