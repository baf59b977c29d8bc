"""A request as words to rearrange. A value, a quotation or a bracket is one word, never cut."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from sharder.records import Json, Span
from sharder.text.sentences import as_sentence, masked, sentences, trimmed
from sharder.text.values import numbers
from sharder.text.words import STOP_WORDS, vocabulary

# Where a request states the values of its gold calls


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    calls: frozenset[int]
    """The positions of the gold calls that have this value."""
    parameters: frozenset[str]


def mentions(text: str, gold: Sequence[Json]) -> list[Mention]:
    """In order, and without overlaps. A value that the text only implies has none."""
    values = [
        (index, parameter, value)
        for index, call in enumerate(gold)
        for parameter, value in _leaves(call, "")
    ]
    stated = _stated_numbers(text, {_exact(value) for _, _, value in values})
    uses: defaultdict[Span, set[tuple[int, str]]] = defaultdict(set)
    for index, parameter, value in values:
        places = _spellings(text, value) if isinstance(value, str) else stated.get(_exact(value))
        for span in places or ():
            uses[span].add((index, parameter))
    found: list[Mention] = []
    for start, end in sorted(uses, key=lambda span: (span[0], -span[1])):
        if not found or start >= found[-1].end:
            calls, parameters = zip(*uses[start, end], strict=True)
            found.append(Mention(start, end, frozenset(calls), frozenset(parameters)))
    return found


def _leaves(value: Any, parameter: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, entry in value.items():
            yield from _leaves(entry, key)
    elif isinstance(value, list):
        for entry in value:
            yield from _leaves(entry, parameter)
    else:
        yield parameter, value


def _spellings(text: str, value: str) -> list[Span]:
    parts = re.findall(r"[^\W_]+", value)
    if not parts or (value.lower() in STOP_WORDS and not value.isupper()):
        return []
    pattern = r"(?<![\w/^])(?<!\w['’.])" + r"[\W_]{0,3}".join(map(re.escape, parts)) + r"s?\b"
    return [m.span() for m in re.finditer(pattern, text, re.I if len(value) > 2 else re.NOFLAG)]


def _exact(value: Any) -> Fraction | None:
    return Fraction(str(value)) if type(value) in (int, float) and abs(value) < math.inf else None


def _stated_numbers(text: str, wanted: set[Fraction | None]) -> dict[Fraction | None, list[Span]]:
    """Where each number stands. "5%" is 0.05 if a call has that value, and otherwise 5."""
    places: dict[str, dict[Fraction | None, list[Span]]] = defaultdict(dict)
    for number in numbers(text):
        before = text[number.start - 1 : number.start]
        if number.text.lower() == "one" or before.isalpha() or before == "^":
            continue  # "another one", "H2O", "m/s^2"
        is_share = text.startswith(("%", " percent"), number.end) and number.value / 100 in wanted
        value = number.value / 100 if is_share else number.value
        places[number.form].setdefault(value, []).append((number.start, number.end))
    # Beside a 2 in digits, the "two" of "two circles" is only a count.
    return places["words"] | places["digits"]


# Its words

ARTICLES = vocabulary("a an the another")
JOINTS = vocabulary(", ; and")
ORDINALS = vocabulary("first second third fourth fifth sixth")

_TOKEN = re.compile(r"[^\s,;:]+(?::[^\s,;:]+)*|\S")
# A long quotation, the state after a city, and a date.
_ATOM = re.compile(
    r'"[^"\n]{1,500}"|(?<=[a-z]), [A-Z]{2,3}\b(?! \w+,)'
    r"|\b[A-Z][a-z]{2,8} \d\d?(?:st|nd|rd|th)?, \d{4}\b"
)
_QUESTION = re.compile(
    r"^(?:who|which|where|is|are|does|do you|when (?:is|was|did))\b"
    r"|(?:^|, )(?:what|how|(?:can|could|would|will) (?:you|i))\b",
    re.IGNORECASE,
)
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)])\s+")


@dataclass(frozen=True)
class Token:
    text: str
    span: Span | None = None
    """Null for a word that the rules put in."""
    calls: frozenset[int] = frozenset()
    """The gold calls that use it. Empty unless it is a value."""
    parameters: frozenset[str] = frozenset()
    repeated: bool = False
    """The request states this value elsewhere too."""

    @property
    def word(self) -> str:
        """For comparing with grammar's words, which a value never is."""
        return "" if self.calls else self.text.lower().replace("’", "'")


Tokens = list[Token]


def tokenize(text: str, values: Sequence[Mention]) -> Iterator[Tokens]:
    """Each sentence, without its closing mark."""
    text = _unwrapped(text)
    hidden = list(masked(text))
    for start, end in [(v.start, v.end) for v in values] + [m.span() for m in _ATOM.finditer(text)]:
        hidden[start:end] = "\0" * (end - start)
    shape = "".join(hidden)
    keys = {value: (text[value.start : value.end].lower(), value.parameters) for value in values}
    counts = Counter(keys.values())
    for sentence in _sentences(text, shape):
        tokens = []
        for match in _TOKEN.finditer(shape, *sentence):
            start, end = match.span()
            inside = [value for value in values if start <= value.start < end]
            tokens.append(
                Token(
                    text[start:end],
                    (start, end),
                    _common([value.calls for value in inside]),
                    frozenset(name for value in inside for name in value.parameters),
                    all(counts[keys[value]] > 1 for value in inside),
                )
            )
        if tokens:
            yield tokens


def added(text: str) -> Tokens:
    return [Token(word) for word in text.split()]


def spelled(tokens: Sequence[Token]) -> str:
    return "".join(t.text if t.text in (",", ";", ":") else f" {t.text}" for t in tokens).strip()


def sentence(tokens: Sequence[Token]) -> str:
    text = spelled(tokens).rstrip(",;: ")
    return as_sentence(text, "?" if _QUESTION.search(text) else ".")


def values_in(tokens: Sequence[Token]) -> Tokens:
    return [token for token in tokens if token.calls]


def calls_of(tokens: Sequence[Token]) -> frozenset[int]:
    """The calls that some words are about."""
    return _common([token.calls for token in values_in(tokens)])


def span_of(tokens: Sequence[Token]) -> Span | None:
    spans = [token.span for token in tokens if token.span]
    return (min(spans)[0], max(spans)[1]) if spans else None


def stripped(tokens: Tokens, junk: frozenset[str] = JOINTS | {":"}) -> Tokens:
    kept = [index for index, token in enumerate(tokens) if token.word not in junk]
    return tokens[kept[0] : kept[-1] + 1] if kept else []


def _common(sets: list[frozenset[int]]) -> frozenset[int]:
    """The calls that have all the values. If none does, those that the narrowest values name."""
    if sets and (common := frozenset.intersection(*sets)):
        return common
    distinct = set(sets)
    return frozenset().union(*(s for s in distinct if not any(other < s for other in distinct)))


def _unwrapped(text: str) -> str:
    """Quotation marks around the whole request become spaces, so that positions hold."""
    start, end = trimmed(text, 0, len(text))
    if end - start > 1 and text[start] + text[end - 1] in ('""', "“”"):
        return f"{text[:start]} {text[start + 1 : end - 1]} {text[end:]}"
    return text


def _sentences(text: str, shape: str) -> Iterator[Span]:
    opened = None
    for start, end in sentences(text):
        opened = start if opened is None else opened
        if shape[end - 1 : end + 1] != "\0\0":
            bullet = _BULLET.match(text, opened, end)
            yield opened + len(bullet[0] if bullet else ""), trimmed(shape, opened, end, " .?!")[1]
            opened = None
