"""The ways to say that a number is negative, rewritten as a minus sign."""

import re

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


def with_signs(text: str, below_is_negative: bool) -> str:
    """Asked "how far below zero", the answer "7 below zero" is 7."""
    for pattern, signed in _SIGNS:
        text = pattern.sub(signed, text)
    return (_BELOW.sub(r"-\1", text) if below_is_negative else text).strip()
