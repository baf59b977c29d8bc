"""A request as words to rearrange. A value, a quotation or a bracket is one word, never cut."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sharder.records import Span
from sharder.tasks.actions.mentions import Mention
from sharder.text.sentences import as_sentence, masked, sentences, trimmed
from sharder.text.words import vocabulary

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
