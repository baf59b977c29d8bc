"""The one number in an answer, whatever Markdown, LaTeX, words or percent sign it comes with."""

import re
from fractions import Fraction
from functools import lru_cache

from sharder.tasks.math.numerals import FUNCTIONS, in_digits, numerals
from sharder.tasks.unwrapping import GROUP_SPACE, plain_characters

ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")

_WHOLE = r"(\{ *-?\d{1,9} *\}|\d)"
_FRACTION = re.compile(rf"(?:(\d) ?)?\\[dtc]?frac *{_WHOLE} *{_WHOLE}")
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"<<[^<>\n]{0,200}>>|\^ *\{?\\circ\}?|\\!", ""),  # GSM8K's working is in << >>
        (r"(?<=\d)\^\{?(?:\\[a-z]+\{)?(st|nd|rd|th)\}{0,2}", r"\1"),
        (r"(?<=\{)\s*([-–])(?:\s|\\[,;: ])+(?=[\d\\$])", r"\1"),
        (r"(?<=\d)(?:\{([.,])\}|(,)\\,)(?=\d)", r"\1\2"),
        (r"(?<=\d)(?:\\[,;: ]|~)(?=\d{3}(?!\d))", GROUP_SPACE),
        (r"(?<=\d) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?(-?\d\d?)\}?", r"e\1"),
        (r"(?<=\d)!(?= *(?:[}$=]|\\[)\]]))", "‼"),  # in a formula it is no exclamation
        (r"\b(c?m|mm|km|ft|in|inches|feet|meters|units?)\}? *(?:\^\{?[23]\}?|[²³])", r"\1"),
    )
]
_SYMBOLS = {
    r"\times": " × ", r"\cdot": " × ", r"\*": " × ", r"\div": " ÷ ", r"\approx": "≈", r"\$": "$",
    r"\%": "%", r"\frac": "÷", r"\dfrac": "÷", r"\tfrac": "÷", "}{": "÷", r"\sqrt": "√",
    r"\pi": "π", r"\pm": "±", "**": "", "__": "", "{": "", "}": "", "`": "",
} | {f"\\{name}": f" {name} " for name in FUNCTIONS}  # fmt: skip
_MARKUP = re.compile(r"\\[a-zA-Z]+|\\[^\n]|\*\*|__|\}\{|[{}`~]")
_OPERATION = re.compile(r"[×÷√π^±]|(?<=.)[+*]")


def plain(text: str) -> str:
    r"""In lower case, with `1{,}200` as `1,200`, `\frac12` as `1/2`, and no markup."""
    if re.search(r"[\\{^<!²³]", text):
        text = _FRACTION.sub(_with_slash, text)
        for pattern, rewritten in _REWRITES:
            text = pattern.sub(rewritten, text)
    return _MARKUP.sub(lambda match: _SYMBOLS.get(match[0], " "), text).lower().strip()


@lru_cache(maxsize=4096)
def value_of(answer: str, language: str, question: str = "") -> Fraction | None:
    """The one number in an answer such as `$1,200.00`, `12 apples` or `3 × 4 = 12`."""
    text = re.split("[=≈]", plain(f"{{{plain_characters(answer)}}}"))[-1].strip()
    if not re.search(r"[\d¼-¾⅐-⅞]", text):
        text = in_digits(text, language, ordinals=True)
    text = in_symbols(ORDINAL.sub("", text), question)
    found = numerals(text, language)
    if _OPERATION.search(text) or any(number.in_formula for number in found):
        return None
    values = {number.value for number in found}
    return values.pop() if len(values) == 1 else None


def _with_slash(fraction: re.Match[str]) -> str:
    whole, top, bottom = (part.strip("{ }") for part in fraction.groups(""))
    return f"{whole} {top}/{bottom}" if whole else f"{top}/{bottom}"


# Words that are part of a number: "minus 4" and "1 in 4"

_NUMBER = r"[$€£]?\.?\d"
# Elsewhere "minus" subtracts, and a dash opens an entry in a list.
_BEFORE_A_VALUE = (
    r"\A\W*?|[=≈:(]|\b(?:is|are|was|were|be|to|at|of|about|get|gives|equals|reach(?:es)?|so"
    r"|ist|sind|beträgt|est|es|è|é)\b"
)
_MINUS = "minus|moins|menos?|минус"
# Each has a cue first: a search for that is far quicker, and few sentences have one.
_SIGNS = [
    (re.compile(cue), re.compile(pattern), signed)
    for cue, pattern, signed in (
        (
            "neg|[负負零マ]",
            rf"(?:(?<!non-)\bneg(?:ative)?[ -]+|[负負]|零下|マイナス)(?={_NUMBER})",
            " -",
        ),
        (_MINUS, rf"({_BEFORE_A_VALUE}) *(?:{_MINUS}) +(?={_NUMBER})", r"\1 -"),
        ("minus", rf"\A(\D*)\bminus +(?={_NUMBER}[\d.,]*+[^\d=]*\Z)", r"\1-"),
        (r"\+", rf"(\A|[=≈:]|\bis\b) *\+(?={_NUMBER})", r"\1 "),
        ("[-–—]", rf"([=≈(]|\bis\b|\A\$) *(?:[-–] +|—)(?={_NUMBER})", r"\1 -"),
        (r"-\(", r"(?<![\w)] )(?<![\w)])-\(([\d.,/]+)\)", r"-\1"),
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
    for cue, pattern, signed in _SIGNS:
        if cue.search(text):
            text = pattern.sub(signed, text)
    if ("below" in text or "under" in text) and not _ASKS_HOW_FAR_BELOW.search(
        _asking_part(question)
    ):
        text = _BELOW.sub(r"-\1", text)
    if _asks_for_share(question):
        text = PART_OF_WHOLE.sub(r"\1/\2", text)
    return text.strip()


@lru_cache(maxsize=4096)
def _asks_for_share(question: str) -> bool:
    return _ASKS_FOR_SHARE.match(_asking_part(question)) is not None


@lru_cache(maxsize=4096)
def _asking_part(question: str, sentences: int = 1) -> str:
    """The last question and what follows it, or else the last sentences."""
    parts = re.split(r"(?<=[.!?])\s+", question.strip().lower())
    start = max((at for at, one in enumerate(parts) if "?" in one), default=-sentences)
    return " ".join(parts[start:])


# A percent sign: `25%` is 25 if a percentage was asked for, and else 0.25

PERCENT = re.compile(r" ?(?:%|per ?cent\b|pct\b)")
"""Matches after a number."""

_PERCENT_WORDS = re.compile(
    r"(?<!\d)(?<!\d[ \\])(?<!\d \\)(?:%|per ?cent)"
    r"|prozent|pour ?cent|por ?c[ie]+nt|процент|百分|パーセント"
)


def asks_for_percent(question: str) -> bool:
    return _PERCENT_WORDS.search(_asking_part(question, sentences=2)) is not None


def meanings(number: Fraction, gold: Fraction, question: str) -> list[Fraction]:
    """What a percentage may equal, where the gold answer has no percent sign."""
    if asks_for_percent(question):
        return [number]
    if "how many" in _asking_part(question, sentences=2):
        return []
    # "What is the interest rate?" may well have the gold answer 5, but no probability does.
    return [number / 100, number] if abs(gold) > 1 else [number / 100]
