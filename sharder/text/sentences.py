"""Where sentences begin and end, and the blocks that are no prose."""

import re
from functools import lru_cache

from sharder.records import Span
from sharder.text.values import quotes
from sharder.text.words import readings, vocabulary

_TITLES = vocabulary("mr mrs ms dr prof st mt jr sr vs v no e.g i.e approx")
# These may also end a sentence, which the next word then shows.
_ABBREVIATIONS = vocabulary("inc co corp ltd etc lb lbs oz ft u.s d.c a.m p.m u.k")
_OPENERS = vocabulary(
    "the a an he she it they we i you if how what which each his her their there then after in "
    "on at for also can could please calculate find"
)
_END = re.compile(
    r"""(?P<stop>[.!?]++["'”’)]?)(?:\s+|(?<=[a-z]{2}[.?])(?=[A-Z][a-z]+\ ))"""
    r"|[\u3002\uff01\uff1f]+\s*|\n[ \t]*(?:\n\s*|(?=[-*•] |\d+[.)] ))"
)
_BRACKETED = re.compile(
    r"(?s:\\\[.{1,2000}?\\\]|\$\$.{1,2000}?\$\$|\\begin\{(\w+\*?)\}.{1,2000}?\\end\{\1\})"  # LaTeX
    r"|\([^()\n]{0,300}\)|\[[^\[\]\n]{0,2000}\]|\{[^{}\n]{0,2000}\}"
)


def sentences(text: str) -> list[Span]:
    """The span of each sentence or list item, without the space around it."""
    hidden, start, spans = masked(text), 0, []
    for end in _END.finditer(text):
        if hidden[end.end() - 1] != "\0" and (not end["stop"] or _ends_sentence(text, start, end)):
            spans.append(trimmed(text, start, end.end()))
            start = end.end()
    spans.append(trimmed(text, start, len(text)))
    return [(start, end) for start, end in spans if start < end]


@lru_cache(maxsize=16)
def masked(text: str) -> str:
    """The text with short quotations and brackets blanked out, so that nothing cuts into one."""
    spans = [(quote.start, quote.end) for quote in quotes(text) if len(quote.text.split()) <= 12]
    spans += [match.span() for match in _BRACKETED.finditer(text)]
    characters = list(text)
    for start, end in spans:
        characters[start + 1 : end - 1] = "\0" * (end - start - 2)
    return "".join(characters)


def trimmed(text: str, start: int, end: int, junk: str = " \t\r\n\xa0") -> Span:
    while start < end and text[start] in junk:
        start += 1
    while start < end and text[end - 1] in junk:
        end -= 1
    return start, end


def as_sentence(text: str, mark: str = ".") -> str:
    """On one line, with a capital and a closing mark."""
    text = re.sub(r"\s+(?=[.?!,]$)", "", " ".join(text.split())).rstrip(",;: ")
    first = text.partition(" ")[0]
    if re.fullmatch(r"[a-z]{2,}(?:[-'’][a-z]+)*,?|a|i", first):  # not `iPhone`, `x` or `my_list`
        text = text[0].upper() + text[1:]
    return (
        text
        if re.search(r"""[.?!\u3002\uff01\uff1f](?:["'”’)]|\$\$?|\\\])?$""", text)
        else text + mark
    )


def _ends_sentence(text: str, start: int, end: re.Match[str]) -> bool:
    before = text[max(start, end.start() - 30) : end.start()].split() or [""]
    last = before[-1].lstrip("('\"")
    following = re.match(r"\w*", text[end.end() : end.end() + 30])
    next_word = following[0] if following else ""
    if not end["stop"].startswith("."):
        return not next_word.islower() or end["stop"] in ("?", "!")
    if last.lower() in _TITLES or (len(before) == 1 and last.isdigit()):
        return False
    if last.lower() in _ABBREVIATIONS or re.fullmatch(r"(?:[A-Z]\.)*[A-Z]", last):
        is_word = len(last) == 1 and bool(readings(next_word.lower()))  # "plan B. Plan C"
        return next_word.istitle() and (is_word or next_word.lower() in _OPENERS)
    return end["stop"] != "..." or next_word.istitle()


# Diagrams, tables and code mean something only when they are whole

_BLOCK = re.compile(
    r"""^[ \t]*(?P<fence>```|~~~).*\n(?s:.*?)^[ \t]*(?P=fence)
    | \[asy\](?s:.{0,20000}?)\[/asy\]
    | \\begin\{(?P<env>tabular|tikzpicture|verbatim)\}(?s:.{0,20000}?)\\end\{(?P=env)\}
    | <table\b(?s:.{0,200000}?)</table>
    | (?:^[ \t]*[|+].*[|+][ \t]*\r?(?:\n|\Z)){2,}  # rows of a table that is drawn in text
    """,
    re.VERBOSE | re.MULTILINE,
)


def blocks(text: str) -> list[Span]:
    found = _BLOCK.finditer(text)
    return [(m.end() - len(m[0].lstrip()), m.start() + len(m[0].rstrip())) for m in found]


def without_blocks(text: str) -> str:
    """With blank lines of the same length in their place, so that offsets still hold."""
    return _BLOCK.sub(lambda block: "\n" * len(block[0]), text)
