"""The exact rules: they compare values, and need no model."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from sharder.records import Finding
from sharder.text.language import ENGLISH
from sharder.text.quantities import PERCENT, Quantity, quantities
from sharder.text.sentences import blocks
from sharder.text.values import is_negated, numbers, quotes, states
from sharder.text.words import content_lemmas
from sharder.validators.semantic.comparison import (
    Comparison,
    Passage,
    Side,
    Term,
    Use,
    doubt,
    shortened,
    surroundings,
)

# The gold answer: a value that it needs is missing, or it has leaked into a shard

_ANNOUNCES = re.compile(r"\b(?:answer|solution) (?:is|should be|will be|=) \W?\d", re.IGNORECASE)
_TELLING = re.compile(r"[\d_]|[a-z][A-Z]")
"""A plain word that any paraphrase might use gives nothing away. `Song_Name` or 42 does."""


def answer_findings(both: Comparison) -> Iterator[Finding]:
    yield from _lost_needs(both)
    full = both.instruction.full
    for secret in both.task.secrets(both.instruction):
        is_new = secret != "1" and _TELLING.search(secret) and not states(full, secret)
        for shard in both.shards.passages:
            announced = _ANNOUNCES.search(shard.text) and not _ANNOUNCES.search(full)
            if (is_new or (announced and numbers(secret))) and states(shard.text, secret):
                message = f'"{secret}" comes from the gold answer, not from the original.'
                yield Finding(kind="leak", shard=shard.shard, words=secret, message=message)


def _lost_needs(both: Comparison) -> Iterator[Finding]:
    """Words may be inflected or reordered. What has a number is for the check of numbers."""
    for value in both.task.needs(both.instruction):
        if numbers(value) or both.shards.lemmas.issuperset(content_lemmas(value)):
            continue
        if states(both.required_text, value) and not states(both.shards.text, value):
            message = (
                f'The gold answer needs "{value}", which the original gives and no shard does.'
            )
            finding = Finding(kind="needed", words=value, message=message, exact=False)
            yield finding.replace(severity="doubt")  # a shard may have another name for it


# A diagram, a table or a block of code must stand whole in one shard


def block_findings(both: Comparison) -> Iterator[Finding]:
    shards = [_squeezed(text) for text in both.instruction.texts]
    for block in _blocks_in(both.required_text):
        if not any(_squeezed(block) in shard for shard in shards):
            message = (
                f'No one shard has all of the diagram, table or code "{shortened(block, 50)}".'
            )
            yield Finding(kind="block", words=block, message=message)
    original = _squeezed(both.instruction.full)
    for number, shard in enumerate(both.instruction.texts, 1):
        for block in _blocks_in(shard):
            if _squeezed(block) not in original:
                message = "Its diagram, table or code is not the original's."
                yield Finding(kind="block", shard=number, words=block, message=message)


def _blocks_in(text: str) -> list[str]:
    """Without their fences, which a shard may add or leave out."""
    found = (text[start:end] for start, end in blocks(text))
    return [b.partition("\n")[2][:-3] if b.startswith(("```", "~~~")) else b for b in found]


def _squeezed(text: str) -> str:
    return "".join(text.split())


# Numbers that are missing, new or changed, or that have another unit or bound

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
            yield _on_number("changed", shard, number, message).replace(exact=exact)
        elif number.in_digits and number.value not in (0, 1):
            yield _on_number("invented", shard, number, f"{number.text} is not in the original.")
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
        finding = _on_number("lost", clause, number, message)
        if not needed.isdisjoint(number.meanings):
            message += " The gold answer needs it."
            finding = finding.replace(message=message)
            yield finding if number.in_digits else finding.replace(severity="doubt", exact=False)
        elif number.in_digits and needs and both.task.has_scenery:
            yield finding.replace(severity="doubt", exact=False)  # the solution does not use it
        elif number.in_digits:
            yield finding.replace(exact=False)  # "below 10" may have become "single-digit"


def _other_unit(shard: Passage, number: Quantity, originals: list[Quantity]) -> Iterator[Finding]:
    units = [original.unit for original in originals if original.unit]
    converted = any(original.value != number.value for original in originals)
    if converted or number.unit in units or len(units) < len(originals):
        return
    if number.unit:
        message = (
            f"It gives {number.text} in {number.unit.name}, and the original in {units[0].name}."
        )
        yield _on_number("unit", shard, number, message)
    elif set(units) == {PERCENT}:
        message = f"It does not say that {number.text} is a percentage."
        yield _on_number("unit", shard, number, message).replace(exact=False)


def _other_bound(given: Use, originals: list[Use]) -> Iterator[Finding]:
    (shard, number), bound = given, _bound(*given)
    bounds = [_bound(*original) for original in originals] if bound else []
    if not bound or not all(bounds) or bound in bounds:
        return
    # "Leave out those below 5" says "at least 5", so a negation on one side alone excuses it.
    if _is_denied(*given) == _is_denied(*originals[0]):
        message = f"It says {bound} {number.text}, and the original {bounds[0]} {number.text}."
        yield _on_number("contradicted", shard, number, message).replace(exact=False)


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


def _on_number(kind: str, passage: Passage, number: Quantity, message: str) -> Finding:
    return Finding(kind=kind, shard=passage.shard, words=number.text, message=message)


# Names that are new or have lost their values, and quoted values that are missing or new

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


# A negation on one side alone, which the entailment models often miss

NEGATIONS = {
    "en": r"\b(?:not|no(?!\W*\d)|never|none|nobody|nothing|neither|cannot)\b|n['’]t\b",
    "de": r"\b(?:nicht|nichts|kein\w*|nie|niemals|niemand|weder|ohne)\b",
    "es": r"\b(?:no|nunca|jamás|nadie|nada|ning[uú]n\w*|ni|tampoco|sin)\b",
    "zh": "[不没沒未无無非]",
}


def negation_findings(both: Comparison) -> Iterator[Finding]:
    if not (pattern := NEGATIONS.get(both.language)):
        return

    def negated(side: Side) -> list[Passage]:
        return [one for one in side.passages if re.search(pattern, one.text, re.IGNORECASE)]

    # English has many ways to reword one, and its reader notices one that is added.
    is_english, in_shards = both.language == ENGLISH, negated(both.shards)
    if not in_shards and not (is_english and is_negated(both.shards.text)):
        for clause in negated(both.required):
            yield doubt("lost", clause, f'No shard has the negation of "{shortened(clause.text)}".')
    elif not is_english and not negated(both.original):
        for shard in in_shards:
            yield doubt("contradicted", shard, "It has a negation, and the original has none.")
