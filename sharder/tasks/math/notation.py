"""Removes Markdown and LaTeX, to find the one number in an answer."""

import re
from fractions import Fraction
from functools import lru_cache

from sharder.tasks.math.numerals import FUNCTIONS, numerals
from sharder.tasks.math.spelled import in_digits
from sharder.tasks.math.wording import in_symbols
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
