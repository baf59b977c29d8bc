"""References that may be a rubric: its criteria, their points, and the share that is earned."""

import ast
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile
from math import fsum, isclose, isfinite
from typing import Any, Literal

from sharder.text.words import verb_forms

Kind = Literal["criteria", "levels", "reference"]
"""Criteria add up, one level applies, and of reference answers any one is enough."""

_NUMBER = r"(?P<number>[-+−–]?\d{1,4}(?:[.,]\d{1,4})?)"
_UNIT = r"(?:(?:points?|pts?|marks?|punkte?|puntos?|pontos?|punti|балл\w*)\b\.?|[分点점])"
_NAME = r"(?:weight|points?|pts|marks?|score|level)"
_WORD = r"[^\W\d_]{3}"
# Only a rubric has these.
_SURE_AMOUNTS = (
    rf"[(\[\uff08] ?(?:worth |max\.? |up to )?{_NUMBER} ?{_UNIT} ?[)\]\uff09]",
    rf"[(\[] ?{_NAME} ?[:=]? ?{_NUMBER} ?%? ?[)\]]",
    rf"\b(?:(?P<off>deduct|subtract|lose|minus)|award|give|add) {_NUMBER} ?{_UNIT}",
    rf"(?:^|(?<=[.;,] )){_NUMBER} ?{_UNIT} ?(?:[:=–—-]|(?:for|if)\b)",
    rf"^{_NAME} ?{_NUMBER} ?[:=–—-]",
)
# An answer may have these too: "Lakers: 102 points", "-5 degrees".
_OTHER_AMOUNTS = (
    rf"^[(\[]?(?=[-+−]){_NUMBER}[)\]:]? (?={_WORD}|\w\w {_WORD})",
    rf"(?<={_WORD}) [(\[](?=[-+−–]){_NUMBER}[)\]]\.?$",
    rf"^{_NUMBER} ?{_UNIT}",
    rf"(?:[:=,|–—]| -) ?{_NUMBER} ?{_UNIT}(?=[.;,]| ?\|?$)",
    rf"\b{_NAME} ?[:=] ?{_NUMBER} ?%?\.?$",
)
_POINTS = [re.compile(amount, re.IGNORECASE) for amount in _SURE_AMOUNTS + _OTHER_AMOUNTS]
_SURE_POINTS = _POINTS[: len(_SURE_AMOUNTS)]
# "(30%)", "[2]" or "(2 punten)" is a weight only if every entry ends in one.
_BARE_POINTS = re.compile(r"(?:[(\[]|: )(\d{1,3}(?:\.\d{1,4})?) ?(%|[^\W\d]*)[)\]]?\.?$")
_MARKER = re.compile(r"\s*(?:[-*+•–]|\(?(?:\d{1,2}|[a-zA-Z])[.)])\s+(?:\[ ?\]\s+)?")
_DEMAND = re.compile(r"\b(?:must|should)\b|^the (?:answer|response|reply)\b|\?$", re.IGNORECASE)
_TOTAL = re.compile(r"\b(?:total|max|maximum|rubric)\b", re.IGNORECASE)
_CRITERION_KEYS = ("criterion", "criteria", "requirement", "rubric", "rubric_item")
_TEXT_KEYS = ("title", "name", *_CRITERION_KEYS, "description", "text")
_WEIGHT_KEYS = ("points", "weight", "score", "marks", "max_points")


@dataclass(frozen=True)
class Criterion:
    text: str
    points: float | None = None
    """Null if none are given."""

    @property
    def weight(self) -> float:
        return 1 if self.points is None else self.points


@dataclass(frozen=True)
class Rubric:
    criteria: Sequence[Criterion]
    kinds: Sequence[Kind]
    """What the references can be. Among several, the judge chooses."""

    def share(self, kind: Kind, met: Collection[int]) -> float:
        """From 0 to 1, given the indices of the criteria that are met, or of the one level."""
        weights = [criterion.weight for criterion in self.criteria]
        earned = fsum(weights[index] for index in met)
        if kind == "levels":
            return (earned - min(weights)) / (max(weights) - min(weights))
        if possible := fsum(weight for weight in weights if weight > 0):
            return max(0, earned / possible)
        return 1 - earned / fsum(weights)  # only penalties


def read_rubric(references: Sequence[str]) -> Rubric | None:
    """Null for one plain reference answer."""
    if len(references) > 1:
        loaded = [(text, _loaded(text)) for text in references]
        return _from_list([value if _is_criterion(value) else text for text, value in loaded])
    if isinstance(value := _loaded(references[0]), list | dict):
        return _from_json(value)
    return _from_text(references[0])


def _loaded(text: str) -> Any:
    """A list or an object in JSON, or as Python prints it into a spreadsheet."""
    if text.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text)
    return None


def _from_json(value: list[Any] | dict[str, Any]) -> Rubric | None:
    if isinstance(value, list):
        return _from_list(value) if any(map(_is_criterion, value)) else None
    for key, inner in value.items():
        if str(key).lower() in (*_CRITERION_KEYS, "rubrics") and inner and isinstance(inner, list):
            return _from_list(inner, sure=True)
    if _is_criterion(value):
        return _from_list([value])
    weighed = [Criterion(str(text), _number(points)) for text, points in value.items()]
    if all(each.points is not None for each in weighed) and any(" " in c.text for c in weighed):
        return _rubric(weighed, sure=False)
    return None


def _is_criterion(entry: Any) -> bool:
    known = {*_CRITERION_KEYS, *_WEIGHT_KEYS}
    return isinstance(entry, dict) and any(str(key).lower() in known for key in entry)


def _from_list(entries: Sequence[Any], *, sure: bool = False) -> Rubric:
    criteria = [
        _from_object(entry) if isinstance(entry, dict) else _from_line(str(entry))
        for entry in entries
    ]
    named = all(
        any(str(key).lower() in _CRITERION_KEYS for key in entry)
        if isinstance(entry, dict)
        else _surely_weighed(str(entry))
        for entry in entries
    )
    return _rubric(criteria, sure=sure or named)


def _from_object(entry: dict[Any, Any]) -> Criterion:
    fields = {str(key).lower(): value for key, value in entry.items() if value is not None}
    weight = next((fields[key] for key in _WEIGHT_KEYS if key in fields), None)
    texts = [fields[name] for name in _TEXT_KEYS if isinstance(fields.get(name), str)]
    text = ": ".join(texts) or json.dumps(fields, ensure_ascii=False, default=str)
    return _from_line(text) if weight is None else Criterion(text, _number(weight))


def _from_text(text: str) -> Rubric | None:
    lines = [part for line in text.splitlines() if line.strip() for part in _parts(line)]
    pointed = {n: c.points for n, c in enumerate(map(_from_line, lines)) if c.points is not None}
    marked = [n for n, line in enumerate(lines) if _MARKER.match(line)]
    headings = _headings(lines, pointed)
    if len(starts := pointed.keys() - headings) > 1:
        depths = {_depth(lines[n]) for n in starts}
        starts |= {n for n in marked if _depth(lines[n]) in depths} - headings
    elif len(marked) > 1:
        outermost = min(_depth(lines[n]) for n in marked)
        starts = {n for n in marked if _depth(lines[n]) == outermost}
    else:
        starts = {n for n, line in enumerate(lines) if not line.rstrip().endswith(":")}
        plain = [lines[n].strip() for n in starts]
        if not (_bare_points(plain) or 2 * sum(map(_demands, plain)) > len(plain)):
            return None
    if len(starts) < 2:
        return None
    criteria = []
    ends = [*sorted(starts)[1:], max(_below(lines, max(starts)), default=max(starts)) + 1]
    for start, end in zip(sorted(starts), ends, strict=True):
        first = _from_line(lines[start])
        details = [lines[n] for n in range(start + 1, end) if n not in headings]
        criteria.append(Criterion("\n".join([first.text, *details]), first.points))
    return _rubric(criteria, sure=all(_surely_weighed(lines[n]) for n in starts))


def _parts(line: str) -> list[str]:
    """One line may hold several criteria, each with its points."""
    marks = max((list(pattern.finditer(line)) for pattern in _POINTS), key=len)
    if len(marks) < 2:
        return [line]
    leading = marks[0].start() == 0 or bool(line[marks[-1].end() :].strip(" .;"))
    cuts = [m.start() for m in marks[1:]] if leading else [m.end() for m in marks[:-1]]
    return [line[start:end].strip(" .,;") for start, end in pairwise([0, *cuts, len(line)])]


def _headings(lines: Sequence[str], pointed: Mapping[int, float]) -> set[int]:
    """The lines whose points only sum up those of others."""
    gains = {n: points for n, points in pointed.items() if points > 0}
    found = set()
    for n, points in gains.items():
        if isclose(points, fsum(gains.get(m, 0) for m in _below(lines, n))):
            found.add(n)
    total = fsum(points for n, points in gains.items() if n not in found)
    return found | {n for n in gains if _TOTAL.search(lines[n]) and isclose(2 * gains[n], total)}


def _below(lines: Sequence[str], start: int) -> Iterator[int]:
    """The lines that belong to this one."""
    return takewhile(
        lambda n: _depth(lines[n]) > _depth(lines[start]), range(start + 1, len(lines))
    )


def _depth(line: str) -> tuple[int, bool]:
    return len(line) - len(line.lstrip()), bool(_MARKER.match(line))


def _demands(line: str) -> bool:
    """Whether it reads like "Mentions the tilt" or "It must rhyme"."""
    return bool(_DEMAND.search(line)) or "VBZ" in verb_forms(line.split()[0].lower())


def _unmarked(line: str) -> str:
    return (line[marker.end() :] if (marker := _MARKER.match(line)) else line).strip()


def _surely_weighed(line: str) -> bool:
    return any(pattern.search(_unmarked(line)) for pattern in _SURE_POINTS)


def _from_line(line: str) -> Criterion:
    text = _unmarked(line)
    for pattern in _POINTS:
        if found := pattern.search(text.replace("**", "")):
            points = _number(found["number"]) or 0.0
            return Criterion(text, -abs(points) if found.groupdict().get("off") else points)
    return Criterion(text)


def _number(value: Any) -> float | None:
    with suppress(ValueError):
        number = float(re.sub("[−–]", "-", str(value)).replace(",", ".").removesuffix("%"))
        return number if isfinite(number) else None
    return None


def _bare_points(texts: Sequence[str]) -> list[float]:
    found = [match for text in texts if (match := _BARE_POINTS.search(text))]
    alike = len(found) == len(texts) and len({match[2][:4] for match in found}) == 1
    return [float(match[1]) for match in found] if alike else []


def _rubric(criteria: list[Criterion], *, sure: bool) -> Rubric:
    texts = [criterion.text for criterion in criteria]
    if all(each.points is None for each in criteria) and any(bare := _bare_points(texts)):
        criteria = list(map(Criterion, texts, bare))
    kinds: list[Kind] = ["criteria"]
    # A scale has a level for a poor answer, and is in order.
    steps = sorted({each.points for each in criteria if each.points is not None})
    in_order = [each.points for each in criteria] in (steps, steps[::-1])
    if in_order and len(steps) > 1 and (steps[0] == 0 or (steps[0] == 1 and len(steps) > 2)):
        kinds.append("levels")
    return Rubric(criteria, kinds if sure else [*kinds, "reference"])
