"""Words that are part of a number, rewritten as symbols: "minus 4" and "1 in 4"."""

import re
from functools import lru_cache

_NUMBER = r"[$€£]?\.?\d"
# Elsewhere "minus" subtracts, and a dash opens an entry in a list.
_BEFORE_A_VALUE = (
    r"\A\W*?|[=≈:(]|\b(?:is|are|was|were|be|to|at|of|about|get|gives|equals|reach(?:es)?|so"
    r"|ist|sind|beträgt|est|es|è|é)\b"
)
_SIGNS = [
    (re.compile(pattern), signed)
    for pattern, signed in (
        (rf"(?:(?<!non-)\bneg(?:ative)?[ -]+|[负負]|零下|マイナス)(?={_NUMBER})", " -"),
        (rf"({_BEFORE_A_VALUE}) *(?:minus|moins|men?os?|минус) +(?={_NUMBER})", r"\1 -"),
        (rf"\A(\D*)\bminus +(?={_NUMBER}[\d.,]*+[^\d=]*\Z)", r"\1-"),
        (rf"(\A|[=≈:]|\bis\b) *\+(?={_NUMBER})", r"\1 "),
        (rf"([=≈(]|\bis\b|\A\$) *(?:[-–] +|—)(?={_NUMBER})", r"\1 -"),
        (r"(?<![\w)] )(?<![\w)])-\(([\d.,/]+)\)", r"-\1"),
    )
]
_BELOW = re.compile(
    r"(?<![-\d.,])(\d[\d.,]*[^\d.,;:]{0,20}?) "
    r"(?:(?:below|under) (?:zero|0|freezing|sea level)\b|below(?=\.?\Z))"
)
_ASKS_HOW_FAR_BELOW = re.compile(r"\b(?:below|under|deep|depth)\b")
PART_OF_WHOLE = re.compile(
    r"(?<![\d.,/])(\d+)(?: [a-z]+)??[ -](?:in|out[ -]of|of|over)[ -](?:every |the )?(\d+)"
    r"(?![\d/%]|[.,]\d)"
)
_ASKS_FOR_SHARE = re.compile(
    r"^(?!.*how many).*\b(?:probab|chance|likel|fraction|proportion|share of)", re.DOTALL
)


def in_symbols(text: str, question: str = "") -> str:
    """For a text in lower case. What its words mean depends on what was asked.

    "7 below zero" is 7 for "how far below", and "3 out of 4" is 3 for "how many".
    """
    asked = asking_part(question)
    for pattern, signed in _SIGNS:
        text = pattern.sub(signed, text)
    if not _ASKS_HOW_FAR_BELOW.search(asked):
        text = _BELOW.sub(r"-\1", text)
    if _ASKS_FOR_SHARE.match(asked):
        text = PART_OF_WHOLE.sub(r"\1/\2", text)
    return text.strip()


@lru_cache(maxsize=4096)
def asking_part(question: str, sentences: int = 1) -> str:
    """The last question and what follows it, or else the last sentences."""
    parts = re.split(r"(?<=[.!?])\s+", question.strip().lower())
    start = max((at for at, one in enumerate(parts) if "?" in one), default=-sentences)
    return " ".join(parts[start:])
