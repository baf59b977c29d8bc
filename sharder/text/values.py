"""Whether a text still states the values of another: its numbers, quotations and names."""

import re
from functools import lru_cache

from sharder.text.facts import numbers, quotes

_NEGATION = re.compile(
    r"\b(?:no|not|never|none|nobody|nothing|neither|nor|without|cannot|except|non|zero"
    r"|other than|(?:exclud|ignor|avoid|omit|skip|lack|disregard|drop|remov)\w*"
    r"|ran out|(?:is|was) out of|leave(?: \w+){0,3} out)\b|n['’]t\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[a-z0-9,;] )[A-Z][\w&-]+(?![\w'’]*['’][mdlv])")
_VAGUE = ("one", "once", "single", "both", "pair", "couple", "first", "second")


@lru_cache(maxsize=4096)
def stated_values(text: str) -> list[str]:
    """The values that any faithful paraphrase has to keep."""
    values = [number.text for number in numbers(text) if number.text.lower() not in _VAGUE]
    values += [quote.text for quote in quotes(text) if quote.text.strip()]
    return list(dict.fromkeys(values + _NAME.findall(text)))


@lru_cache(maxsize=4096)
def states(text: str, value: str) -> bool:
    """Whether a text has a value. A number counts in any spelling, and case does not matter."""
    value = value.strip()
    found = numbers(value)
    if len(found) == 1 and found[0].text == value.strip("$€£%"):
        return any(number.value == found[0].value for number in numbers(text))
    pattern = r"\s+".join(map(re.escape, value.split()))
    return re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", text, re.IGNORECASE) is not None


def is_negated(text: str) -> bool:
    return _NEGATION.search(text) is not None
