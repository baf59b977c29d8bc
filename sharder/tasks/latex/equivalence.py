"""Whether two LaTeX answers mean the same. Safe to call from any thread, and bounded in time."""

import re
from itertools import accumulate
from math import gcd

from sharder.tasks.general.sameness import same_text
from sharder.tasks.latex import verifier
from sharder.tasks.latex.notation import as_latex, for_the_parser, unstyled, without_unit, words_of
from sharder.tasks.math.notation import asks_for_percent

LIMIT_SECONDS = 10.0

_IN_BASE = re.compile(r"([\dA-F.]+)_\{?(\d+)\}?")
_WITH_COLONS = re.compile(r"\d{1,9}(?::\d{1,9})+")
_RATIO = re.compile(r"\b(?:ratio|odds|proportion)", re.IGNORECASE)
# The parser would read the rest without them.
_DROPPED = re.compile(r"\\[lc]?dots|\.\.\.|…|\"|:|(?<![a-zA-Z_^\d])\d+_")


def equivalent(gold: str, answer: str, question: str = "") -> bool | None:
    """Null if the answer could not be worked out within the time limit."""
    gold, answer = as_latex(gold, question), as_latex(answer, question)
    if unstyled(gold) == unstyled(answer):
        return True
    if words := words_of(gold):
        return same_text(unstyled(words), unstyled(answer))
    (gold, gold_unit), (answer, unit) = without_unit(gold), without_unit(answer)
    if _differ(gold_unit, unit):
        return False
    for pair in _readings(gold, answer, question):
        if unstyled(pair[0]) == unstyled(pair[1]):
            return True
        wanted, given = map(for_the_parser, pair)
        readable = _is_balanced(given) and not _DROPPED.search(f"{wanted} {given}")
        if readable and (same := verifier.compare(wanted, given, LIMIT_SECONDS)) is not False:
            return same
    return False


def _differ(unit: str, other: str) -> bool:
    """A unit may be left out, and so may the scale of a temperature."""
    first, second = (re.sub(r"^degree (?=.)", "", one) for one in (unit, other))
    is_scale = {first, second} in ({"degree", "celsius"}, {"degree", "fahrenheit"})
    return bool(first and second and first != second and not is_scale)


def _readings(gold: str, answer: str, question: str) -> list[tuple[str, str]]:
    """What to compare, where a percent sign, a base or a colon has more than one meaning."""
    if (based := _IN_BASE.fullmatch(unstyled(gold))) and "_" not in answer:
        return [(based[1], answer)]
    if based and (other := _IN_BASE.fullmatch(unstyled(answer))):
        return [("_".join(based.groups()), "_".join(other.groups()))]
    if any(_WITH_COLONS.fullmatch(unstyled(text)) for text in (gold, answer)):
        is_ratio = _RATIO.search(question) is not None
        return [(_parts(gold, is_ratio), _parts(answer, is_ratio))]
    if gold.endswith(r"\%") and not answer.endswith(r"\%"):
        return [(gold, answer), (gold.removesuffix(r"\%"), answer)]
    if answer.endswith(r"\%") and not gold.endswith(r"\%"):
        face = (gold, answer.removesuffix(r"\%"))
        if asks_for_percent(question):
            return [face]
        if re.fullmatch(r"\d+(?:\.\d+)?", gold) and float(gold) > 1:  # it is no probability
            return [(gold, answer), face]
    return [(gold, answer)]


def _parts(text: str, is_ratio: bool) -> str:
    """Only a ratio is cancelled down: 4:30 on a clock is not 2:15."""
    if not _WITH_COLONS.fullmatch(plain := unstyled(text)):
        return text
    parts = [int(part) for part in plain.split(":")]
    if is_ratio and len(parts) == 2:
        return rf"\frac{{{parts[0]}}}{{{parts[1]}}}"
    divisor = (gcd(*parts) or 1) if is_ratio else 1
    return ":".join(str(part // divisor) for part in parts)


def _is_balanced(latex: str) -> bool:
    """The parser would read `3} + {4` as far as the first brace."""
    braces = re.findall(r"[{}]", re.sub(r"\\.", "", latex))
    depths = [0, *accumulate(1 if brace == "{" else -1 for brace in braces)]
    return min(depths) == depths[-1] == 0
