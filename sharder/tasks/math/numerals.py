"""The numbers in a reply, read as its language writes them: German `70.000` is 70,000."""
# ruff: noqa: RUF001 - the characters that look like others are meant

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from sharder.tasks.unwrapping import GROUP_SPACE
from sharder.text.language import ENGLISH, number_words

_ENGLISH_SCALES = {
    "dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9,
    "trillion": 10**12,
}  # fmt: skip
FUNCTIONS = ("log", "ln", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "binom")
_FUNCTION = rf"(?:√|\b(?:sqrt|{'|'.join(FUNCTIONS)})(?![a-z]))"
_FORMULA_BEFORE = re.compile(
    rf"(?:{_FUNCTION} ?(?:_ *\d+)?[ (\[]*|\b[a-z] ?[-+/]|[a-z)]_|\^[ (]*|[π±] ?|\+/- ?|-\("
    r"|\b(?:twice|(?:half|root|square|cube) of) \$?)$"
)
_FORMULA_AFTER = re.compile(
    rf" ?(?:[π‼^‰]|pi\b|{_FUNCTION})|[⁰¹²³⁴-⁹⁻]| [xy]\W*$"
    r"| (?:squared|cubed|factorial)\b(?! [a-z]+s\b)"
    r"|(?:[-+/]?[abeijnpqrtxyz]| *[-+×÷] *[knxyz])(?![^\W\d])(?! ?\d)"
)


@dataclass(frozen=True)
class Numeral:
    value: Fraction
    text: str
    start: int
    end: int
    doubtful: bool
    """Its marks would mean another number in another country."""
    in_formula: bool
    """It is no quantity of its own, like the 3 of `3√2`, `3x` or "half of 3"."""


@dataclass(frozen=True)
class _Locale:
    decimal: str
    scales: dict[str, int]
    """Words such as "million" and "万"."""
    pattern: re.Pattern[str]


def numerals(text: str, language: str) -> list[Numeral]:
    """Those written in digits, in a text that is plain and in lower case."""
    locale, found = _locale(language), []
    for match in locale.pattern.finditer(text):
        if (read := _value(match, locale)) is not None:
            start, end = match.span()
            in_bars = match["sign"] and text[start - 1 : start] + text[end : end + 1] == "||"
            in_formula = (
                in_bars
                or _FORMULA_AFTER.match(text, end, end + 12)
                or _FORMULA_BEFORE.search(text, max(0, start - 12), start)
            )
            found.append(Numeral(read[0], match[0], start, end, read[1], bool(in_formula)))
    return found


def scale_words(language: str) -> dict[str, int]:
    return _locale(language).scales


@cache
def _locale(language: str) -> _Locale:
    decimal, scales = (".", _ENGLISH_SCALES) if language == ENGLISH else _conventions(language)
    words = "|".join(map(re.escape, sorted(scales, key=len, reverse=True))) or "(?!)"
    scale = rf"\ ?(?:{words})(?![a-zà-ÿа-я])"
    pattern = rf"""(?=[-–$€£.\d¼-¾⅐-⅞])
        (?P<sign>(?<![a-z\d)\]%.-])(?<!\d\ )[-–][$€£]?)?
        (?: (?:(?P<whole>\d{{1,9}})\ (?:and\ )?(?=[1-9]\d?/))?
            (?P<ratio>(?<![\d/])\d{{1,9}}/[1-9]\d{{0,8}})(?![\d/]|[.,]\d)
          | (?:(?P<wholes>\d{{1,9}})\ ?)?(?P<glyph>[¼-¾⅐-⅞])
          | (?P<digits>(?:[1-9]\d{{0,2}}(?:[ '{GROUP_SPACE}]\d{{3}}(?![\d/])){{1,9}}|\d{{1,300}}
                         |(?<![\w.])(?=\.\d))(?:[.,٫٬]\d{{1,300}}){{0,9}})
            (?P<exponent>e[-+]?\d{{1,3}}\b)?(?!\d|(?:st|nd|rd|th)\b)(?P<half>\ and\ a\ half\b)?
        )(?:(?P<scale>{scale})(?P<rest>(?<=[万萬亿億])\d{{1,4}}千?)?)?"""
    return _Locale(decimal, scales, re.compile(pattern, re.VERBOSE))


def _conventions(language: str) -> tuple[str, dict[str, int]]:
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse(language.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        return ".", {}
    scales = dict(_ENGLISH_SCALES) if locale.language == ENGLISH else {}
    for forms in locale.compact_decimal_formats["long"].values():
        for size, form in forms.items():
            if word := re.fullmatch(r"0\s?([^\d']+)", form.pattern):  # "0 Millionen"
                scales[word[1].lower()] = int(size)
    return locale.number_symbols["latn"]["decimal"], scales


def _value(match: re.Match[str], locale: _Locale) -> tuple[Fraction, bool] | None:
    doubtful = False
    if match[0].isdecimal():  # most are, and need none of what follows
        return Fraction(int(match[0])), doubtful
    if match["ratio"]:
        value = int(match["whole"] or 0) + Fraction(match["ratio"])
    elif match["glyph"]:
        part = Fraction(unicodedata.numeric(match["glyph"])).limit_denominator(10)
        value = int(match["wholes"] or 0) + part
    elif match["digits"] and (digits := _with_point(match["digits"], locale.decimal)):
        differs = locale.decimal != "." and _with_point(match["digits"], ".") != digits
        doubtful = differs or " " in match["digits"]
        value = Fraction(digits + (match["exponent"] or ""))
        value = value + Fraction(1, 2) if match["half"] else value
    else:
        return None
    if match["scale"]:
        value *= locale.scales[match["scale"].strip()]
        value += int((match["rest"] or "0").replace("千", "000"))  # 3万5000
    return -value if match["sign"] else value, doubtful


def _with_point(written: str, decimal: str) -> str | None:
    """As Python writes it. The locale decides only where both readings are well formed."""
    written = re.sub(f"[ '٬{GROUP_SPACE}]", "", written).replace("٫", decimal)
    if written.isdigit():
        return written
    # Models fall back on English, and nobody means 70 by "70,000".
    for point in ".," if decimal == "." or written.endswith(",000") else ",.":
        whole, mark, part = written.partition(point)
        group = "," if point == "." else r"\."
        if re.fullmatch(rf"\d*|[1-9]\d{{0,2}}(?:{group}\d\d\d?)*{group}\d{{3}}", whole) and (
            part.isdigit() or not mark
        ):
            return re.sub(group, "", whole) + (f".{part}" if mark else "")
    return None


# Numbers that are written in words

_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_IDIOM_WORDS = (*_PARTS, "dozen", "illion")
_ENGLISH_IDIOMS = [
    (re.compile(rf"\b(\d+)[- ]({'|'.join(_PARTS)})s?\b"), lambda m: f"{m[1]}/{_PARTS[m[2]]}"),
    (re.compile(r"\bhalf an? (?=dozen|[mb]illion)"), lambda m: "0.5 "),
    (re.compile(r"\ba (?=dozen|[mb]illion)"), lambda m: "1 "),
]


def in_digits(text: str, language: str, ordinals: bool = False) -> str:
    """ "twenty-one" becomes "21", and "two and a half million" "2 and a half million"."""
    code = language.replace("_", "-").partition("-")[0]
    for start, end, digits, value, is_ordinal in reversed(number_words(text, code)):
        scales_another = text[start:end] in scale_words(code) and (
            value >= 10**6 or text.endswith("half ", 0, start)
        )
        if (ordinals or not is_ordinal) and not scales_another:
            text = text[:start] + digits + text[end:]
    if code == "en" and any(map(text.__contains__, _IDIOM_WORDS)):
        for idiom, written in _ENGLISH_IDIOMS:
            text = idiom.sub(written, text)
    return text
