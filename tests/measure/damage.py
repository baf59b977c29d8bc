"""Further kinds of damage to sound shards, so that the check is not fitted to one script."""

import re

from sharder.validators.planting import OPPOSITES

UNITS = {
    "hour": "minute", "minute": "hour", "day": "week", "week": "month", "month": "year",
    "year": "month", "meter": "centimeter", "kilometer": "mile", "mile": "kilometer",
    "gram": "kilogram", "pound": "ounce", "ounce": "pound", "gallon": "quart", "inche": "yard",
}  # fmt: skip
_UNIT = re.compile(rf"(?<=\d )({'|'.join(UNITS)})(?=s?\b)")
_OPPOSITE = re.compile(rf"\b(?:{'|'.join(OPPOSITES)})\b")
_NUMBER = re.compile(r"\b\d+(?:[.,]\d+)*\b")
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]{3,}\b")
_NEGATION = re.compile(r"n't\b| not\b| no\b| never\b")
_VERB = re.compile(r"\b(is|are|was|were|can|will|should)\b(?! not)")


def _first(texts, pattern, replacement, allowed=lambda match: True):
    for index, text in list(enumerate(texts))[1:]:
        if (match := pattern.search(text)) and allowed(match):
            return [*texts[:index], pattern.sub(replacement, text, count=1), *texts[index + 1 :]]
    return None


def _swap_names(full, texts):
    names = list(dict.fromkeys(n for text in texts[1:] for n in _NAME.findall(text) if n in full))
    apart = [
        (a, b)
        for a in names
        for b in names
        if a < b and f"{a} {b}" not in full and f"{b} {a}" not in full
    ]
    if not apart:
        return None
    one, other = apart[0]
    swap = re.compile(rf"\b(?:{one}|{other})\b")
    return [texts[0], *(swap.sub(lambda m: other if m[0] == one else one, t) for t in texts[1:])]


def _swap_numbers(texts):
    firsts = {m[0]: i for i, text in enumerate(texts) if (m := _NUMBER.search(text))}
    if len(firsts) < 2:
        return None
    (one, here), *_, (other, there) = firsts.items()
    new = {here: other, there: one}
    return [
        _NUMBER.sub(new[i], text, count=1) if i in new else text for i, text in enumerate(texts)
    ]


def damaged(full, texts):
    """Each kind of damage that applies to these shards, and the shards that it gives."""
    copies = {
        "numbers swapped": _swap_numbers(texts),
        "word flipped": _first(texts, _OPPOSITE, lambda m: OPPOSITES[m[0]], lambda m: m[0] in full),
        "unit changed": _first(texts, _UNIT, lambda match: UNITS[match[0]]),
        "name changed": _first(texts, _NAME, "Valparaiso", lambda match: match[0] in full),
        "names swapped": _swap_names(full, texts),
        "negation removed": _first(texts, _NEGATION, "", lambda _: _NEGATION.search(full)),
        "negation added": _first(texts, _VERB, r"\1 not", lambda m: not _NEGATION.search(m.string)),
    }
    return {kind: shards for kind, shards in copies.items() if shards}
