"""The values in a text: numbers in any spelling, quotations and names."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Literal

Form = Literal["digits", "words", "ordinal", "implied"]


def _counted(names: str, start: int, step: int = 1) -> dict[str, int]:
    return {name: start + step * index for index, name in enumerate(names.split())}


_CARDINALS = _counted(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
    start=0,
) | _counted("twenty thirty forty fifty sixty seventy eighty ninety", start=20, step=10)
_ORDINALS = _counted(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", start=1
) | {"twentieth": 20, "hundredth": 100}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_PARTS = {"half": 2, "halve": 2, "quarter": 4} | {k: n for k, n in _ORDINALS.items() if n > 2}
_IMPLIED: dict[str, Fraction | int] = {
    "once": 1, "single": 1, "twice": 2, "double": 2, "doubles": 2, "doubled": 2, "pair": 2,
    "couple": 2, "both": 2, "thrice": 3, "triple": 3, "triples": 3, "tripled": 3, "quadruple": 4,
    "quadruples": 4, "quadrupled": 4, "half": Fraction(1, 2), "halved": Fraction(1, 2),
    "quarter": Fraction(1, 4),
}  # fmt: skip


def _any(names: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(names, key=len, reverse=True)) + r")\b"


_CARDINAL, _SCALE = _any(_CARDINALS), _any(_SCALES)
_PART = "(?:" + "|".join(_PARTS) + r")s?\b"
_TENS = _any({name: n for name, n in _CARDINALS.items() if n >= 20})
_UNITS = _any({name: n for name, n in _CARDINALS.items() if 0 < n < 10})
_SMALL = rf"(?:{_TENS}[- ]{_UNITS}|{_CARDINAL})"
_OPENINGS = sorted({name[:3] for name in (*_CARDINALS, *_ORDINALS, *_SCALES, *_IMPLIED)})
# The first line changes no match. It rules out most places at a glance, and saves most of the time.
_NUMBER = re.compile(
    rf"""
    (?=[-−$€£.\d¼½¾⅓⅔⅛]|\ [¼½¾⅓⅔⅛]|\b(?=[a-z])(?:an?\ |{"|".join(_OPENINGS)}))
    (?P<sign>(?<![\w)\]%.-])[-−](?=[$€£]?\.?\d))?(?:(?<=[-−])[$€£])?
    (?: (?P<mixed>(?<![\d.,/])\d{{1,9}}\ (?:and\ )?[1-9]/[2-9](?![\d/]))
      | (?P<power>(?<![\d.])10\^\{{?\d{{1,2}}\b\}}?)
      | (?P<ratio>(?<![\d./])\d{{1,9}}/[1-9]\d{{0,8}}(?![\d/]|\.\d))
      | (?P<glyph>\d{{0,9}}\ ?[¼½¾⅓⅔⅛])
      | (?P<digits>(?:(?<![\d,\[])\d{{1,3}}(?:,\d{{3}}){{1,9}}(?![\d\]]|,\d)|\d{{1,300}})
                   (?:\.\d{{1,300}})?(?:e[-+]?\d{{1,3}}\b)?|(?<![\w.])\.\d{{1,300}})
        (?P<suffix>(?:st|nd|rd|th)\b)?(?:\ (?P<scale>{_SCALE})|(?P<and_half>\ and\ a\ half\b))?
      | \b(?P<share>(?:an?(?=\ {_PART}\ (?:of|as|the|more|less)\b)|{_CARDINAL})[- ]{_PART})
        (?!\ graders?\b|-)
      | \b(?P<words>(?:half\ an?\ (?=dozen))?(?:{_SMALL}|{_SCALE}(?:\ (?:and\ )?{_SMALL})?)
                    (?:[- ]{_SCALE}(?:\ (?:and\ )?{_SMALL})?)*)(?P<words_half>\ and\ a\ half\b)?
      | \b(?P<ordinal>{_any(_ORDINALS)})
      | \b(?P<implied>{_any(_IMPLIED)})
    )""".replace("[- ]", r"[-\ ]"),
    re.VERBOSE | re.IGNORECASE,
)
_QUOTED = re.compile(
    r"""(?<!\w)(?:"([^"\n]{1,200})"|“([^”\n]{1,200})”|`([^`\n]{1,200})`"""
    r"""|(?<!')['‘](?!')((?:[^'’\n]|(?<=\w)['’](?=\w)){1,200})['’])(?!\w)"""
)


@dataclass(frozen=True)
class Number:
    value: Fraction
    text: str
    start: int
    end: int
    form: Form
    """"implied" is for words such as "twice" and "half"."""


@dataclass(frozen=True)
class Quote:
    text: str
    """Without its marks. `start` and `end` include them."""
    start: int
    end: int


def numbers(text: str) -> list[Number]:
    """Every number in a text. "three" is 3, "$1,200.50" is 1200.5 and "two thirds" is 2/3."""
    found = []
    for match in _NUMBER.finditer(text):
        value, form = _value(match)
        start = match.end() - len(match[0].lstrip())
        value = -value if match["sign"] else value
        found.append(Number(value, match[0].lstrip(), start, match.end(), form))
    return found


def quotes(text: str) -> list[Quote]:
    """What stands in quotation marks or backticks. Apostrophes are told apart."""
    return [
        Quote(match[match.lastindex or 0], match.start(), match.end())
        for match in _QUOTED.finditer(text)
    ]


def _value(match: re.Match[str]) -> tuple[Fraction, Form]:
    half = Fraction(1, 2) if match["and_half"] or match["words_half"] else 0
    if match["digits"]:
        digits = match["digits"].replace(",", "")
        value = Fraction(int(digits) if digits.isdigit() else digits)
        if half or match["scale"]:
            value = (value + half) * _SCALES.get((match["scale"] or "").casefold(), 1)
        return value, "ordinal" if match["suffix"] else "digits"
    if written := match["mixed"] or match["ratio"]:
        return Fraction(sum(map(Fraction, re.findall(r"[\d/]+", written)))), "digits"
    if power := match["power"]:
        return Fraction(10) ** int(power[3:].strip("{}")), "digits"
    if glyph := match["glyph"]:
        part = Fraction(unicodedata.numeric(glyph[-1])).limit_denominator(8)
        return int(glyph[:-1].strip() or 0) + part, "digits"
    names = re.split(r"[- ]", match[0].casefold())
    if match["share"]:
        denominator = _PARTS.get(names[1].removesuffix("s"), 1)
        return Fraction(_CARDINALS.get(names[0], 1), denominator), "words"
    if match["words"]:
        return Fraction(_spelled(re.split(r"[- ]", match["words"].casefold())) + half), "words"
    if match["ordinal"]:
        return Fraction(_ORDINALS.get(names[0], 0)), "ordinal"
    return Fraction(_IMPLIED.get(names[0], 0)), "implied"


def _spelled(names: list[str]) -> Fraction | int:
    """In integers where it can be, since they are many times faster."""
    total: Fraction | int = 0
    group: Fraction | int = 0
    for name in names:
        if name == "half":
            group = Fraction(1, 2)
        elif name in _SCALES:
            group = (group or 1) * _SCALES[name]
            if _SCALES[name] >= 1000:
                total, group = total + group, 0
        else:
            group += _CARDINALS.get(name, 0)
    return total + group


# Whether a text still states the values of another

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
