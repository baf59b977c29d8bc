"""Warnings on the method's other properties: any order, and one fact a shard."""

import re
from collections.abc import Iterator

from sharder.records import Finding
from sharder.text.grammar import statements
from sharder.text.sentences import sentences
from sharder.validators.semantic.comparison import Comparison, Side
from sharder.validators.semantic.passages import Passage

_LEANING = re.compile(
    r"^(?:and|but|or|then|next|otherwise|afterwards?|after (?:that|this)|which)\b"
    r"|\b(?:the (?:former|latter|above)|as (?:above|before|mentioned)"
    r"|previous (?:step|message|one))\b",
    re.IGNORECASE,
)


def style_findings(both: Comparison) -> Iterator[Finding]:
    intent, *others = both.shards.passages
    given = _values(Side([intent]))
    if len(given) > 1 and 2 * len(given) > len(_values(both.required)):
        yield _warning("crowded-intent", intent, "The first shard gives most of the values away.")
    seen = {_gist(intent): intent}
    for shard in others:
        if shard.terms and (first := seen.setdefault(_gist(shard), shard)) is not shard:
            yield _warning("duplicate", shard, f"It repeats shard {first.shard}.")
        if leaning := _LEANING.search(shard.text):
            message = (
                f'"{leaning[0]}" leans on what comes before, and shards may come in any order.'
            )
            yield _warning("leans", shard, message).replace(words=leaning[0])
        if len(_values(Side([shard]))) > 1 and _facts(shard.text) > 1:
            yield _warning("two-facts", shard, "It holds more than one fact. Split it.")


def _warning(kind: str, shard: Passage, message: str) -> Finding:
    return Finding(
        kind=kind, severity="warning", shard=shard.shard, words=shard.text, message=message
    )


def _gist(shard: Passage) -> tuple[str, ...]:
    return tuple(term.lemma for term in shard.terms)


def _values(side: Side) -> set[object]:
    return {number.value for _, number in side.quantities() if not number.incidental}


def _facts(shard: str) -> int:
    parts = (part for span in sentences(shard) for part in statements(shard, span))
    return sum(bool(re.search(r"\d", shard[part.span[0] : part.span[1]])) for part in parts)
