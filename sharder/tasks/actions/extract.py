"""Which of the calls in a reply are its answer."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from sharder.tasks.actions.calls import Call, Names, find_calls
from sharder.tasks.base import Reading
from sharder.tasks.replies import retracts
from sharder.text.asking import seeks_details

NEARBY = 300  # characters around a call that can say what it is there for

_NOT_PROSE = re.compile(r"```\w*|</?\w+>|(?:#|//)[^\n]*|\bprint\(|\b\w{1,40} ?=|\band\b|[\W\d_]")
_SENTENCE_END = re.compile(r"(?<!e\.g)[.?!](?=\s|$)")
_EXAMPLE = re.compile(
    r"\b(?:for example|for instance|e\.g|examples?\b|such as|(?:something|looks?) like|like this"
    r"|once (?:you|i)|if you(?:'d| would)? (?:also|want|need|like|meant?|prefer|provide|tell))",
    re.I,
)
_CORRECTION = re.compile(
    r"\b(?:actually|wait|correct(?:ed|ion)|oops|sorry|mistake|revised|should (?:be|have))\b", re.I
)
_ALTERNATIVE = re.compile(r"^\W*+or\b|\bor\W*+$|\b(?:alternatively|otherwise|option [2b])\b", re.I)


@dataclass(frozen=True)
class CallBlock:
    """Calls with no prose between them, and the words around them."""

    calls: list[Call]
    before: str
    after: str

    @property
    def lead(self) -> str:
        """The sentence that leads up to it."""
        return _SENTENCE_END.split(self.before)[-1]

    @property
    def inline(self) -> bool:
        lines = self.before.rpartition("\n")[2], self.after.partition("\n")[0]
        return any(map(_is_prose, lines))

    @property
    def in_question(self) -> bool:
        end = _SENTENCE_END.search(self.after.partition("\n")[0])
        return end is not None and end[0] == "?" and _is_prose(self.lead)

    @property
    def tally(self) -> Counter[str]:
        return Counter(f"{c.name}{sorted(map(_key, c.arguments.items()))}" for c in self.calls)


@dataclass(frozen=True)
class ChosenCalls:
    blocks: list[CallBlock]
    sure: bool = True
    hedged: bool = False


def read_reply(reply: str, names: Names) -> Reading:
    choice = _choose(reply, names)
    if choice.hedged or not choice.blocks:
        return Reading(None, choice.sure, choice.hedged)
    start, end = choice.blocks[0].calls[0].span[0], choice.blocks[-1].calls[-1].span[1]
    if opening := re.search(r"\[\s*\Z", choice.blocks[0].before):
        start -= len(opening[0])
    if closing := re.match(r"[\s,]*\]", choice.blocks[-1].after):
        end += closing.end()
    return Reading(reply[start:end], choice.sure and not retracts(reply[end:]))


def calls_meant(answer: str, names: Names) -> list[Call]:
    """The calls of an extracted answer, which may still have prose between them."""
    blocks = _choose(answer, names).blocks or _blocks(answer, names)
    return [call for block in blocks for call in block.calls]


def _choose(reply: str, names: Names) -> ChosenCalls:
    blocks = [block for block in _blocks(reply, names) if not _is_mention(block, names)]
    known = [block for block in blocks if any(call.name in names for call in block.calls)]
    blocks = [b for b in known or blocks if not any(call.template for call in b.calls)]
    if offered := [b for b in blocks if not b.in_question and not _EXAMPLE.search(b.lead)]:
        return _settle(offered)
    if blocks and seeks_details(_prose_of(blocks)):
        return ChosenCalls([], sure=all(_EXAMPLE.search(block.lead) for block in blocks))
    return ChosenCalls(_settle(blocks).blocks, sure=False) if blocks else ChosenCalls([])


def _settle(blocks: list[CallBlock]) -> ChosenCalls:
    """Several blocks may repeat, correct, rival or add to one another."""
    largest = max(reversed(blocks), key=lambda block: len(block.calls))
    corrections = [i for i, block in enumerate(blocks) if i and _CORRECTION.search(block.before)]
    tallies, whole = [block.tally for block in blocks], largest.tally
    if all(tally == whole for tally in tallies):
        return ChosenCalls([largest])
    if corrections:
        return ChosenCalls(blocks[corrections[-1] :], sure=False)
    if any(_ALTERNATIVE.search(block.before) for block in blocks[1:]):
        return ChosenCalls(blocks, sure=False, hedged=True)
    if all(count <= whole[call] for tally in tallies for call, count in tally.items()):
        return ChosenCalls([largest])
    if sum(map(len, tallies)) > len({call for tally in tallies for call in tally}):
        return ChosenCalls(blocks[-1:], sure=False)  # they overlap, as a draft and its revision do
    return ChosenCalls(blocks, sure=not any(call.fault for block in blocks for call in block.calls))


def _blocks(text: str, names: Names) -> list[CallBlock]:
    lists = _joined([[call] for call in find_calls(text, names)], text, across_lists=False)
    runs = _joined(lists, text, across_lists=True)
    edges = [0, *(edge for run in runs for edge in (run[0].span[0], run[-1].span[1])), len(text)]
    gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return [
        CallBlock(run, before[-NEARBY:], after[:NEARBY])
        for run, (before, after) in zip(runs, pairwise(gaps), strict=False)
    ]


def _joined(runs: list[list[Call]], text: str, across_lists: bool) -> list[list[Call]]:
    """Join neighbours within a list, or else lists of one call each, which are written as one."""
    joined = [list(run) for run in runs[:1]]
    for left, right in pairwise(runs):
        gap = text[left[-1].span[1] : right[0].span[0]]
        # A model may write its calls out and also make them natively.
        same_form = (text[left[-1].span[0]] == "{") == (text[right[0].span[0]] == "{")
        belongs = len(left) == len(right) == 1 if across_lists else not re.search(r"\[|```", gap)
        if same_form and belongs and not _is_prose(gap) and not _ALTERNATIVE.search(gap):
            joined[-1] += right
        else:
            joined.append(list(right))
    return joined


def _is_mention(block: CallBlock, names: Names) -> bool:
    """A sentence that speaks of `f()` or `f(a, b)`, or holds a formula such as P(X=3)."""
    if not block.inline or block.before.rstrip().endswith("["):
        return False
    return not any(call.name in names and call.arguments for call in block.calls)


def _is_prose(text: str) -> bool:
    return bool(_NOT_PROSE.sub("", text))


def _prose_of(blocks: Iterable[CallBlock]) -> str:
    return " ".join(f"{block.before} {block.after}" for block in blocks)


def _key(argument: tuple[str, object]) -> str:
    try:
        return repr(argument)
    except (ValueError, RecursionError):  # too long a number, or too deep a list, to print
        return argument[0]
