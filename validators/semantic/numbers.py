"""Numbers that are missing, new or changed, or that have another unit or bound."""

import re
from collections.abc import Iterator

from sharder.records import Finding
from sharder.text.language import ENGLISH
from sharder.text.quantities import PERCENT, Quantity, quantities
from sharder.text.values import is_negated
from sharder.validators.semantic.comparison import Comparison, Side, shortened
from sharder.validators.semantic.passages import Passage, Use, surroundings

MOST_USES = 20  # of one number, to compare with; it keeps the time in line with the length

_LIST = re.compile(r"\[[-\d\s.,\[\]]{3,2000}\]|\b\d{4}-\d\d-\d\d\b")
_MORE = "(?:more|greater|higher|larger|bigger|longer)"
_LESS = "(?:less|fewer|lower|smaller|shorter)"
# What stands before a number, or after it. The first that fits counts.
_BOUNDS = {
    "at least": (
        rf"(?:at least|(?:not?|n't)(?: \w+)? {_LESS} than|{_MORE} than or equal to|>=|≥)$",
        rf"(?: \w+)? or (?:{_MORE}|above|over)\b(?! than)",
    ),
    "at most": (
        rf"(?:at most|(?:not?|n't)(?: \w+)? {_MORE} than|{_LESS} than or equal to|<=|≤)$",
        rf"(?: \w+)? or (?:{_LESS}|below|under)\b(?! than)",
    ),
    "more than": (rf"(?:{_MORE} than|\babove|(?<![-=>])>)$", "(?!)"),
    "less than": (rf"(?:{_LESS} than|\bbelow|<)$", "(?!)"),
}


def number_findings(both: Comparison) -> Iterator[Finding]:
    # Paraphrases add and drop these freely: "1 hour" is "an hour", and "above 0" is "positive".
    lost = [use for use in unmatched(both.required, both.shards) if use[1].value not in (0, 1)]
    for shard, number in unmatched(both.shards, both.original):
        alike = (use for use in lost if _same_place(use, (shard, number)))
        if old := next(alike, None):
            lost.remove(old)
            message = f"It says {number.text} where the original says {old[1].text}."
            exact = _is_plain(number, old[1], both)
            yield _finding("changed", shard, number, message).replace(exact=exact)
        elif number.in_digits and number.value not in (0, 1):
            yield _finding("invented", shard, number, f"{number.text} is not in the original.")
    yield from _lost(lost, both)
    for shard, number in both.shards.quantities():
        if not number.incidental and (originals := both.original.uses(number)[:MOST_USES]):
            yield from _other_unit(shard, number, [quantity for _, quantity in originals])
            rules = both.required.uses(number)[:MOST_USES]  # an example may have the number bare
            yield from _other_bound((shard, number), rules or originals)
    yield from _altered_lists(both)


def _is_plain(one: Quantity, other: Quantity, both: Comparison) -> bool:
    """Words may be a part of an idiom: "a dollar twenty" is not 20, nor is 三分之一 3."""
    whole = one.value.denominator == other.value.denominator == 1
    return (one.in_digits and other.in_digits) or (whole and both.language == ENGLISH)


def _same_place(one: Use, other: Use) -> bool:
    return not surroundings(*one).keys().isdisjoint(surroundings(*other))


def unmatched(side: Side, other: Side) -> list[Use]:
    """The first use of each amount that the other side lacks."""
    first: dict[object, Use] = {}
    for passage, number in side.quantities():
        if not number.incidental and not other.uses(number):
            first.setdefault(number.value, (passage, number))
    return list(first.values())


def _lost(lost: list[Use], both: Comparison) -> Iterator[Finding]:
    """A number in words, like the "two" of "two lists", is left to the reader of meaning."""
    needs = both.task.needs(both.instruction) if lost else []
    needed = {meaning for value in needs for q in quantities(value) for meaning in q.meanings}
    for clause, number in lost:
        message = f'No shard has the {number.text} of "{shortened(clause.text)}".'
        finding = _finding("lost", clause, number, message)
        if not needed.isdisjoint(number.meanings):
            message += " The gold answer needs it."
            finding = finding.replace(message=message)
            yield finding if number.in_digits else finding.replace(severity="doubt", exact=False)
        elif number.in_digits and needs and both.task.has_scenery:
            yield finding.replace(severity="doubt", exact=False)  # the solution does not use it
        elif number.in_digits:
            yield finding


def _other_unit(shard: Passage, number: Quantity, originals: list[Quantity]) -> Iterator[Finding]:
    units = [original.unit for original in originals if original.unit]
    converted = any(original.value != number.value for original in originals)
    if converted or number.unit in units or len(units) < len(originals):
        return
    if number.unit:
        message = (
            f"It gives {number.text} in {number.unit.name}, and the original in {units[0].name}."
        )
        yield _finding("unit", shard, number, message)
    elif set(units) == {PERCENT}:
        message = f"It does not say that {number.text} is a percentage."
        yield _finding("unit", shard, number, message).replace(exact=False)


def _other_bound(given: Use, originals: list[Use]) -> Iterator[Finding]:
    (shard, number), bound = given, _bound(*given)
    bounds = [_bound(*original) for original in originals] if bound else []
    if not bound or not all(bounds) or bound in bounds:
        return
    # "Leave out those below 5" says "at least 5", so a negation on one side alone excuses it.
    if _is_denied(*given) == _is_denied(*originals[0]):
        message = f"It says {bound} {number.text}, and the original {bounds[0]} {number.text}."
        yield _finding("contradicted", shard, number, message).replace(exact=False)


def _is_denied(passage: Passage, number: Quantity) -> bool:
    return is_negated(re.split(r"[,;] | and ", passage.text[: number.start])[-1])


def _bound(passage: Passage, number: Quantity) -> str | None:
    before = passage.text[max(0, number.start - 40) : number.start].lower().rstrip("$€£ ")
    after = passage.text[number.end : number.end + 30].lower()
    fits = (b for b, (x, y) in _BOUNDS.items() if re.search(x, before) or re.match(y, after))
    return next(fits, None)


def _altered_lists(both: Comparison) -> Iterator[Finding]:
    """A list of numbers, or a date, has to be the original's, whole and in order."""
    if not _LIST.search(both.original.text):
        return
    original = "".join(both.instruction.full.split())
    for shard in both.shards.passages:
        for literal in _LIST.findall(shard.text):
            if "".join(literal.split()) not in original:
                message = f"{shortened(literal)} is not in the original."
                yield Finding(kind="changed", shard=shard.shard, words=literal, message=message)


def _finding(kind: str, passage: Passage, number: Quantity, message: str) -> Finding:
    return Finding(kind=kind, shard=passage.shard, words=number.text, message=message)
