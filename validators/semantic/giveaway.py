"""Shards that are too easy. If a fact comes early or twice, less is left to get lost in.

Concat-equals-Full cannot see this. These rules need no model, and hold in every language.
"""

from collections.abc import Iterator

from sharder.records import Finding
from sharder.text.quantities import Quantity
from sharder.validators.semantic.comparison import (
    Comparison,
    Passage,
    Side,
    Use,
    doubt,
    surroundings,
)


def giveaway_findings(both: Comparison) -> Iterator[Finding]:
    intent, *later = both.shards.passages
    if gatherer := next((s for s in both.shards.passages if _gathers_values(s, both)), None):
        values = ", ".join(number.text for number in _said_elsewhere(gatherer, both))
        message = f"It gives {values}, which other shards give too. Say each fact once."
        yield _error("given-away", gatherer, message)
    elif _holds_the_rest(intent, later, both):
        message = "The later shards only repeat it. Leave their facts out of it."
        yield _error("given-away", intent, message)
    else:
        yield from _repeats(both)
        given, needed = _values(Side([intent])), _values(both.required)
        if len(given) > 1 and 2 * len(given) > len(needed):
            yield doubt("crowded-intent", intent, "The first shard gives most of the values away.")


def _gathers_values(shard: Passage, both: Comparison) -> bool:
    """One value may be named again to say what is meant. Several are facts that come twice."""
    again = _said_elsewhere(shard, both)
    spare = sum(_is_spare(number, both) for number in again)
    is_most = len(again) > 1 and 2 * len(again) >= len(_values(both.required))
    if shard.shard == 1:
        return is_most or spare > 1
    return is_most and spare == len(again) > 2  # a recap


def _said_elsewhere(shard: Passage, both: Comparison) -> list[Quantity]:
    def is_same_fact(number: Quantity, other: Use) -> bool:
        """Outside a story, an example may have any value by chance."""
        near = surroundings(shard, number).keys() & surroundings(*other)
        return other[0] is not shard and (both.task.has_scenery or bool(near))

    distinct = {number.value: number for number in shard.firm_quantities}
    return [
        number
        for number in distinct.values()
        if both.required.uses(number)
        and any(is_same_fact(number, use) for use in both.shards.uses(number))
    ]


def _is_spare(number: Quantity, both: Comparison) -> bool:
    return len(both.shards.uses(number)) > len(both.original.uses(number))


def _holds_the_rest(intent: Passage, later: list[Passage], both: Comparison) -> bool:
    """No later shard brings a word or a value of the original that the intent lacks."""
    wanted = _gist(Passage(both.required.text, both.language))
    gists = [gist for shard in later if (gist := _gist(shard) & wanted)]
    has_most = len(_gist(intent) & wanted) >= 0.8 * len(wanted)
    return has_most and len(gists) > 1 and set().union(*gists) <= _gist(intent)


def _repeats(both: Comparison) -> Iterator[Finding]:
    shards, seen = both.shards.passages, dict[str, Passage]()
    for shard in shards:
        text = shard.text.casefold().rstrip(".!?。")
        if (first := seen.setdefault(text, shard)) is not shard:
            if both.original.text.casefold().count(text) < 2:
                yield _error("duplicate", shard, f"It repeats shard {first.shard}.")
        elif shard.shard != 1 and any(_is_spare(one, both) for one in shard.firm_quantities):
            others = (one for one in shards if _gist(shard) < _gist(one))
            if other := next(others, None):
                yield doubt("repeated", shard, f"Shard {other.shard} seems to say this too.")


def _gist(passage: Passage) -> set[object]:
    return {*passage.content, *(number.value for number in passage.firm_quantities)}


def _values(side: Side) -> set[object]:
    return {number.value for _, number in side.quantities() if not number.incidental}


def _error(kind: str, shard: Passage, message: str) -> Finding:
    return Finding(kind=kind, shard=shard.shard, words=shard.text, message=message)
