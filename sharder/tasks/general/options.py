"""The lettered options in the text of a multiple-choice question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

from sharder.records import Span

_MARKER = r"(?P<open>\(?)(?P<letter>[A-Za-z])(?P<close>[.):])[ \t]+(?=\S)"
_ON_OWN_LINE = re.compile(rf"^[ \t]{{0,8}}(?:[-*] )?{_MARKER}", re.MULTILINE)
_INLINE = re.compile(rf"(?<!\S){_MARKER}")
_HEADING = re.compile(r"\b(?:answer )?(?:options|choices):\s*\Z", re.IGNORECASE)
_SELECT_ALL = re.compile(r"\b(?:select|choose|check|mark) all\b", re.IGNORECASE)
_SEPARATOR = re.compile(r"(?:[,;]| or|, or)\Z")


@dataclass(frozen=True)
class Options:
    texts: dict[str, str]
    """By capital letter."""
    span: Span


def with_options(stem: str, texts: Sequence[str]) -> str:
    listed = (f"{letter}. {text}" for letter, text in zip(LETTERS, texts, strict=False))
    return stem + "\n\n" + "\n".join(listed)


def find_options(text: str) -> Options | None:
    """The last list that runs A, B, C and so on, a line each or within a line."""
    own_line = _last_run(_ON_OWN_LINE, text)
    if not (markers := own_line or _last_run(_INLINE, text)):
        return None
    ends = [marker.start() for marker in markers[1:]]
    texts = [text[m.end() : end].strip() for m, end in zip(markers, ends, strict=False)]
    # What follows the last option's line is part of it only if the others run on as well.
    rest = text[markers[-1].end() :]
    last = rest if any("\n" in option for option in texts) else rest.partition("\n")[0]
    if not own_line:
        texts = [_SEPARATOR.sub("", option) for option in texts]
    start = markers[0].start()
    if heading := _HEADING.search(text, max(0, start - 30), start):
        start = heading.start()
    span = (start, markers[-1].end() + len(last.rstrip()))
    return Options(dict(zip(LETTERS, [*texts, last.strip()], strict=False)), span)


def names_several(question: str, answers: Sequence[str]) -> bool:
    """Whether the answers are different options of the question, as for "select all"."""
    if len(answers) < 2:
        return False
    if (options := find_options(question)) is None:
        return _SELECT_ALL.search(question) is not None
    given = {answer.strip("(). ").lower() for answer in answers}
    named = {
        text for letter, text in options.texts.items() if {letter.lower(), text.lower()} & given
    }
    return len(named) > 1


def _last_run(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    runs: dict[object, list[re.Match[str]]] = {}
    for marker in pattern.finditer(text):
        # "(B) Vitamin A. (C) Iron" goes on, since its "A." is written in another style.
        style = marker["open"], marker["close"], marker["letter"].isupper()
        if marker["letter"] in "Aa":
            runs[style] = [marker]
        elif (run := runs.get(style)) and ord(marker["letter"]) == ord(run[-1]["letter"]) + 1:
            run.append(marker)
            found = run
    return found
