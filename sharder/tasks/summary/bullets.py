"""A summary as bullets with citations, and a judge model's view of which covers each insight."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from sharder.models.base import Message, Model, Request
from sharder.models.structured import HELPER_TOKENS, BadReply, ask_json, object_schema
from sharder.records import Json
from sharder.tasks.summary.haystack import PROMPTS, WORD_LIMIT

_WIDEST_RANGE = 100  # a whole haystack; of a wider range, only the two ends count
_REFERENCE = r"(?:doc(?:ument)?s?\.? ?|[#^])?\d{1,6}"
_CITATION = re.compile(
    rf"[\[【] ?{_REFERENCE}(?:(?:[,;–—\- ]|and|&){{1,6}}+{_REFERENCE})*+[, ]?[\]】]", re.IGNORECASE
)
_RANGE = re.compile(r"(\d+)(?: ?[-–—] ?(\d+))?")
_MARKER = re.compile(r"\s*(?:[-*+–]\s|[•·]|#+\s|\d{1,3}[.)]\s)")
_ONLY_SOURCES = re.compile(r"\W*+(?:sources?|citations?|references?|documents?)?\W*+", re.I)


@dataclass(frozen=True)
class Bullet:
    text: str
    """Without its marker and its citations."""
    cited: frozenset[int]
    whole: str
    """`text` before it was trimmed."""


def citations(text: str) -> Iterator[int]:
    """Each cited number, in order: `[1][2]`, `[1, 2]`, `[1-3]` and `[Document 1]` all cite."""
    for citation in _CITATION.finditer(text):
        for start, end in _RANGE.findall(citation[0]):
            first, last = int(start), int(end or start)
            yield from (
                range(first, last + 1) if 0 <= last - first < _WIDEST_RANGE else (first, last)
            )


def read_bullets(summary: str, *, as_paper: bool = False) -> list[Bullet]:
    """The bullets, trimmed evenly to the word limit.

    Citations are not words, and are kept. The paper's code counts them and cuts them off with
    the end of their line, so that a few words too many can cost a summary its whole score.
    """
    lines = _trimmed(summary.splitlines()) if as_paper else _joined(summary.splitlines())
    texts = _trimmed([plain(line) for line in lines])
    return [
        Bullet(text, frozenset(citations(line)), plain(line))
        for line, text in zip(lines, texts, strict=True)
        if text
    ]


def plain(line: str) -> str:
    if marker := _MARKER.match(line):
        line = line[marker.end() :]
    words = _CITATION.sub("", line).replace("**", "").split()
    return re.sub(r" (?=[.,;](?!\w))", "", " ".join(words))


def _joined(lines: Sequence[str]) -> list[str]:
    """A line belongs to the one before if it is indented without a marker, or only cites."""
    bullets: list[list[str]] = []
    for line in filter(str.strip, lines):
        hangs = line[0].isspace() and not _MARKER.match(line)
        if bullets and (hangs or _ONLY_SOURCES.fullmatch(plain(line))):
            bullets[-1].append(line)
        else:
            bullets.append([line])
    return [" ".join(parts) for parts in bullets]


def _trimmed(lines: Sequence[str]) -> list[str]:
    """Each line keeps the same share of its words, and together they keep exactly the limit."""
    words = [line.split() for line in lines]
    total = max(sum(map(len, words)), WORD_LIMIT)
    ends = (count * WORD_LIMIT // total for count in accumulate(map(len, words), initial=0))
    return [
        " ".join(line[: end - start])
        for line, (start, end) in zip(words, pairwise(ends), strict=True)
    ]


# Asking a judge model

_DEGREES = {"full": 1.0, "partial": 0.5, "none": 0.0}
_ENTRY = object_schema(
    insight={"type": "integer"},
    coverage={"type": "string", "enum": list(_DEGREES)},
    bullet={"type": ["integer", "null"]},
)
_SCHEMA = object_schema(insights={"type": "array", "items": _ENTRY})


@dataclass(frozen=True)
class Coverage:
    degree: float
    """1 or 0.5. An insight that is not covered has no `Coverage`."""
    bullet: int
    """The index of the bullet that covers it."""


async def ask_judge(
    judge: Model, insights: Sequence[str], bullets: Sequence[str]
) -> list[Coverage | None]:
    """One request for all the insights. Raises `BadReply` if the judge keeps failing."""

    def read(judgement: Json) -> list[Coverage | None]:
        entries = sorted(judgement["insights"], key=lambda entry: entry["insight"])
        if [entry["insight"] for entry in entries] != list(range(1, len(insights) + 1)):
            raise BadReply(f"Give one entry for each of the insights 1 to {len(insights)}.")
        return [_coverage(entry, len(bullets)) for entry in entries]

    case = {"bullets": dict(enumerate(bullets, 1)), "insights": dict(enumerate(insights, 1))}
    messages: list[Message] = [
        {"role": "system", "content": PROMPTS.render("judge")},
        {"role": "user", "content": json.dumps(case, ensure_ascii=False, indent=1)},
    ]
    request = Request(messages, max_tokens=HELPER_TOKENS, schema=_SCHEMA)
    return await ask_json(judge, request, read, vital=True)


def _coverage(entry: Json, bullets: int) -> Coverage | None:
    if not (degree := _DEGREES[entry["coverage"]]):
        return None
    if entry["bullet"] not in range(1, bullets + 1):
        raise BadReply(
            f"Insight {entry['insight']} is covered, so it needs a bullet from 1 to {bullets}."
        )
    return Coverage(degree, int(entry["bullet"]) - 1)
