"""Rewrites an answer into LaTeX that the parser reads as it was meant."""
# ruff: noqa: RUF001 - the characters that look like others are meant

import re
from fractions import Fraction
from unicodedata import normalize

from sharder.tasks.math.notation import in_symbols
from sharder.text.quantities import UNITS

_SYMBOLS = str.maketrans(
    {
        "π": r"\pi ", "∞": r"\infty ", "×": r"\times ", "·": r"\cdot ", "±": r"\pm ", "–": "-",
        "≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "∪": r"\cup ", "∈": r"\in ", "°": r"^\circ ",
        "√": r"\sqrt", "−": "-", "⩽": r"\le ", "⩾": r"\ge ", "∅": r"\emptyset ",
    }
)  # fmt: skip
_STYLE = r"\\(?:text(?:rm|bf|it|normal)?|mbox|math(?:rm|bf|it)|boldsymbol)\s*"
_STYLED = re.compile(rf"{_STYLE}\{{((?:[^{{}}]|\{{[^{{}}]*\}})*)\}}")
_SPELLINGS = [
    (re.compile(pattern), written)
    for pattern, written in (
        (r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]*)\)|(\d+|\w))", r"\\sqrt{\1\2}"),
        (r"(?<=\d)(?:\{,\}|,\\!|\\,|\u202f) ?(?=\d{3}(?!\d))", ""),
        (r"(?<![\\a-z])pi\b", "π"),
        (r"\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-zA-Z])|\\!|\\\$", ""),
        (r"(?<!\\)\\(?:[,;: ]|q?quad)|~", " "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\{:\}", ":"),
        (rf"\A{_STYLE}\{{ *(-?\d[\d:.,/]*) +([^\d{{}}]+)\}}\Z", r"\1\\text{ \2}"),
        (r"(?i)(?<=:\d\d) *([ap]\.?m\.?)\Z", r"\\text{ \1}"),
        (r"\\([lg]e)(?:qslant|q)\b|(?:(<)|>)=", lambda m: rf"\{m[1] or ('le' if m[2] else 'ge')} "),
        (r"(?<!\\)%|\bper ?cent\b", r"\\%"),
        (r"(?<=\d) ?x ?(?=10\^)", r"\\times "),
        (r"\^(-\d+)", r"^{\1}"),
        (r"(?<![\w/^.])(\d+) (\d+)/(\d+)\Z", r"\1\\frac{\2}{\3}"),
        (r"\\varnothing", r"\\emptyset"),
        (r"\\log_\{?e\b\}?", r"\\ln "),
        (rf"(?i)\A(?:{_STYLE}\{{)?all real(?:s| numbers)\}}?\Z", r"\\mathbb{R}"),
        (r"(\\circ\}?|°) ?([CF])\Z", r"\1\\text{\2}"),
        (r"(\d\.\d+|\b1|\d(?=e-?\d\d|e\d))e([-+]?\d+)", r"\1 \\times 10^{\2}"),
        (rf"{_STYLE}\{{\s*(and|or|\\%)\s*\}}", r" \1 "),
    )
]
_FOR_THE_PARSER = [
    (re.compile(pattern), written)
    for pattern, written in (
        (r"\A(-?\d{1,3}(?:,\d{3})+(?:\.\d+)?)\Z", lambda m: m[1].replace(",", "")),
        (r"\A\\\{\s*[a-z]\s*(?:\\in\s*\\mathbb\s*\{?R\}?\s*)?(?:\\mid|[|:])(.+)\\\}\Z", r"\1"),
        (r"\\(?:lor|vee)\b|(?<=[\w}] )\\cup(?= *\w.*(?:[<>]|\\[lg]e))", " or "),
        (r"\\(?:land|wedge)\b", " and "),
        (r"(\d*)\.(\d*)\\overline\{(\d+)\}", lambda m: _repeating(*m.groups())),
        (r"\\Gamma(?!\s*\()", r"\\text{capitalGamma}"),
        (r"\\frac\{d([a-z])\}\{d([a-z])\}", r"\\text{derivative\1\2}"),
        (r"\^(?:T\b|\{T\}|\\top\b|\{\\top\})", r"^{\\text{transposed}}"),
        # It would drop a prime, take a capital I for i, and read "db" as a differential.
        (r"\^\\prime|\^\{((?:\\prime ?)+)\}", lambda m: "'" * m[0].count("prime")),
        (r"'+", lambda m: f"_{{{'p' * len(m[0])}}}"),
        (r"(?<![\\a-zA-Z])(?!and\b)[a-zA-Z]{1,4}(?![a-zA-Z])", lambda m: _as_variables(m[0])),
        # It would read "x(x + 1)" as a function's value.
        (r"(?<![\\a-zA-Z_^])([a-eA-Ei-zI-Z])\s*(?=\([^(),]*[-+][^(),]*\)(?!\s*=))", r"\1 \\cdot "),
    )
]
_UNIT = re.compile(
    rf"(?P<value>.*?[\d}})a-z])\s*"
    rf"(?P<unit>(?:{_STYLE}\{{[^{{}}\d]*(?:\^\d)?\}}(?:\^\{{?-?\d\}}?|[ /]|\\cdot)*)+"
    r"|(?<= )(?:(?:square|sq\.?|cubic) )?(?P<bare>[a-z]{2,})(?:\^\{?\d\}?)?)"
)
_CHANGES_THE_VALUE = re.compile(
    r"\A[eixyz]\Z|\b(?:and|or|is|not|more|less|least|most|below|squared|cubed|factorial"
    r"|(?:dozen|hundred|thousand|[mb]illion|trillion|third|quarter|[a-z]{3,}th)s?|halves)\b"
)
_WORD = re.compile(r"[A-Z][a-z]{2,}|[A-Z]{3,}|(?=.*[aeiou])[a-z]{3,}|[Nn]o")


def as_latex(text: str, question: str) -> str:
    """One spelling for what has several."""
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda power: f"^{{{normalize('NFKC', power[0])}}}", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda m: rf"\frac{{{normalize('NFKC', m[0])}}}", text)
    text = text.replace("⁄", "}{")
    for pattern, written in _SPELLINGS:
        text = pattern.sub(written, text)
    text = text.translate(_SYMBOLS).strip()
    words = " ".join(_STYLED.sub(r" \1 ", text).lower().split())
    number = in_symbols(words, question)  # as for "minus 4" and "1 in 4"
    return number if number != words and re.fullmatch(r"-?[\d./]+", number) else text


def for_the_parser(latex: str) -> str:
    latex = _STYLED.sub(lambda m: m[0] if re.fullmatch("[a-zA-Z ]{3,}", m[1]) else m[1], latex)
    for pattern, written in _FOR_THE_PARSER:
        latex = pattern.sub(written, latex.strip())
    return latex


def unstyled(latex: str) -> str:
    """Without `\\text{}` and its kin, and without the spaces that mean nothing."""
    return re.sub(r"(?<!\d)\s+|\s+(?![\s\d])", "", _STYLED.sub(r"\1", latex))


def words_of(latex: str) -> str | None:
    """Its text, if it is a word and no product: `Noel` is not `Leon`, but `ba` is `ab`."""
    if styled := _STYLED.fullmatch(latex):
        return styled[1] if re.fullmatch(r"[^\W\d_]{2}(?:[^\W\d_]|[ '.-])*", styled[1]) else None
    is_alphabetical = latex.islower() and list(latex) == sorted(latex)
    return latex if _WORD.fullmatch(latex) and (latex == "no" or not is_alphabetical) else None


def without_unit(latex: str) -> tuple[str, str]:
    """The value, and its unit in one spelling. A bare letter is a variable, and never a unit."""
    if degrees := re.fullmatch(r"([-\d. ]+)\^\{?\\circ\}?", latex):
        return degrees[1], "degree"
    match = _UNIT.fullmatch(latex)
    if not match or re.search(r"\\(?!circ|pi)[a-z]+\Z", match["value"]):  # as in "\sin \text{x}"
        return latex, ""
    unit = _STYLED.sub(r" \1", match["unit"]).strip()
    bare = match["bare"]
    is_known = not bare or bare in UNITS or re.fullmatch(r"(?=.*[aeiou]).{3,}s|mph", bare)
    if not is_known or _CHANGES_THE_VALUE.search(unit):
        return latex, ""
    unit = re.sub(r"(?:(square|sq\.?)|cubic) +(\w+)", lambda m: f"{m[2]}^{2 if m[1] else 3}", unit)
    parts = re.findall(r"[^\W\d_]+|-?\d|/", unit.replace(".", "").replace(" per ", "/"))
    return match["value"], " ".join(map(_unit_name, parts))


def _unit_name(word: str) -> str:
    if len(word) > 2 or word in ("AM", "PM"):
        word = word.lower()
    forms = (word, word.removesuffix("s"), word.removesuffix("es"))
    others = {
        "deg": "degree",
        "C": "celsius",
        "F": "fahrenheit",
        "in": "inch",
        "s": "second",
        "h": "hour",
        "mi": "mile",
        "L": "liter",
    }
    known = next((UNITS[form].name for form in forms if form in UNITS), others.get(word))
    return known or (forms[1] if len(word) > 3 else word)


def _repeating(whole: str, fixed: str, cycle: str) -> str:
    value = (int(f"0{whole}{fixed}") + Fraction(int(cycle), 10 ** len(cycle) - 1)) / 10 ** len(
        fixed
    )
    return rf"\frac{{{value.numerator}}}{{{value.denominator}}}"


def _as_variables(letters: str) -> str:
    return letters.replace("I", r"\text{capitalI}").replace("d", r"\text{d}")
