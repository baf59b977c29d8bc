"""Sharding prose by rule: the request is the intent, and each statement around it a shard."""

import re
from collections.abc import Iterator

from sharder.errors import Unshardable
from sharder.records import Shard, Span
from sharder.text.grammar import is_request, main_verb, only_person, statements, with_name
from sharder.text.sentences import as_sentence, blocks, masked, sentences, trimmed, without_blocks
from sharder.text.values import numbers
from sharder.text.words import AUXILIARIES, words

_CONDITION = r"(?:if|given that|given|assuming that|assuming|knowing that|considering that|since)"
_LEADING = re.compile(rf"(?:(?:now|then|so|and|but),? )?{_CONDITION},? ", re.IGNORECASE)
_TRAILING = re.compile(rf"(?<!even)(?<!only)(?<!know)(?<!out),? {_CONDITION},? ")
_BEFORE_REQUEST = re.compile(r"(?:[,;:] *| +(?=how |what ))(?:(?:then|so|and) )*", re.IGNORECASE)
_PERIOD = re.compile(
    r" (?:in|over|for|during) ((?:\d+|two|three|four|five|six|seven|eight|nine|ten) "
    r"(?:minute|hour|day|week|month|year)s)[?.]?$"
)
_JOINING = re.compile(r"^(?:and|but|so|however),? (?!far\b)", re.IGNORECASE)
_JUNK = " \t\r\n\xa0,;"


def shard_prose(text: str) -> list[Shard]:
    whole = [Shard(text=text[start:end], span=(start, end)) for start, end in blocks(text)]
    return _shard_sentences(without_blocks(text)) + whole


def _shard_sentences(text: str) -> list[Shard]:
    spans = sentences(text)
    if not spans:
        raise Unshardable("the instruction is empty")
    request = _request_among(text, spans)
    intent, shards = Shard(text=""), []
    for span in spans:
        if span == request:
            intent, *conditions = _split_request(text, span)
            shards += conditions
        elif (bare := _LEADING.match(text, *span)) and not re.search(r",|then", text[slice(*span)]):
            shards += _conditions(text, (bare.end(), span[1]))  # an "If ..." with no consequence
        else:
            shards += stated(text, span)
    name = only_person(text)
    return [s.replace(text=with_name(s.text, name)) if name else s for s in (intent, *shards)]


def stated(text: str, span: Span, opening: str = "") -> Iterator[Shard]:
    """One shard for each statement in a sentence."""
    for clause in statements(text, span):
        yield Shard(
            text=as_sentence(opening + _JOINING.sub("", clause.text(text))), span=clause.span
        )


def _request_among(text: str, spans: list[Span]) -> Span:
    """The last question, else the first command, else the last sentence."""
    asked = [span for span in spans if text[span[1] - 1] == "?"]
    commanded = [span for span in spans if _request_start(text, span) is not None]
    return asked[-1] if asked else commanded[0] if commanded else spans[-1]


def _request_start(text: str, span: Span) -> int | None:
    joints = _BEFORE_REQUEST.finditer(masked(text), *span)
    for start in (span[0], *(joint.end() for joint in joints)):
        opening = words(text, start, min(span[1], start + 60))
        relative = start > span[0] and opening and opening[0].lower in ("which", "who", "where")
        if is_request(opening) and not relative:
            return start
    return None


def _split_request(text: str, span: Span) -> list[Shard]:
    """The bare request, then the conditions that stood before and after it."""
    start, end = span
    mark = "?" if text[end - 1] == "?" else "."
    shards: list[Shard] = []
    if (request := _request_start(text, span)) and request > start:
        leading = _LEADING.match(text, start)
        before = re.sub(r"[,;:]? *(?:(?:then|so|and) )*$", "", text[start:request])
        premise = (leading.end() if leading else start, start + len(before))
        if _is_premise(text, premise, leading) and (leading or _is_plain(text, premise)):
            shards += _conditions(text, premise)
            start = request
    if trailing := _TRAILING.search(masked(text), start, end):
        premise = trimmed(text, trailing.end(), end, _JUNK + "?.")
        if _is_premise(text, premise, trailing) and len(words(text, start, trailing.start())) > 3:
            shards += _conditions(text, premise)
            end = trailing.start()
    if (period := _PERIOD.search(text, start, end)) and not re.search(r"\b(old|ages?|ago)\b", text):
        shards.append(Shard(text=f"I'm asking about a period of {period[1]}.", span=period.span(1)))
        end = period.start()
    return [Shard(text=as_sentence(text[start:end], mark), span=(start, end)), *shards]


def _is_premise(text: str, span: Span, opening: re.Match[str] | None) -> bool:
    """What follows "if" is a clause even when its verb is hard to spot."""
    tokens = words(text, *span)
    after_if = opening is not None and opening[0].lower().endswith("if ") and len(tokens) > 3
    return (after_if or main_verb(tokens) is not None) and _request_start(text, span) is None


def _is_plain(text: str, span: Span) -> bool:
    """A full statement that was joined to the question by a comma."""
    first = words(text, *span)[0].lower
    return first not in AUXILIARIES | {"when", "after", "before", "once", "while", "as", "by", "to"}


def _conditions(text: str, span: Span) -> Iterator[Shard]:
    """A condition with a value in it is a given fact. One without is something to suppose."""
    condition = text[span[0] : span[1]]
    is_fact = numbers(condition) and not re.search(r"\b(?:were to|would|had been)\b", condition)
    for shard in stated(text, span, "" if is_fact else "Assume that "):
        yield shard.replace(text=re.sub(r"^(Assume that )?[Ii]f ", r"\1", shard.text, count=1))
