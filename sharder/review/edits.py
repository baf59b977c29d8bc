"""Edits to an instruction's shards. Each returns new shards, and counts positions from 0."""

import re
from itertools import accumulate

from sharder.errors import SharderError
from sharder.records import Shard, ShardedInstruction, Span
from sharder.review.overlap import stems, stems_at
from sharder.store.readiness import is_blank
from sharder.support.limits import MAX_INSTRUCTION_CHARS

Shards = tuple[Shard, ...]

_SPACE = re.compile(r"\s+")
_BREAKS = (r"(?<=[.?!;])\s+|\n+", r"(?<=,)\s+|\s+(?=(?:and|but|then|while)\s)", r"\s+")


def rewrite(instruction: ShardedInstruction, index: int, text: str) -> Shards:
    shards = instruction.shards
    new = reworded(instruction, shards[index], text)
    return (*shards[:index], new, *shards[index + 1 :])


def add(instruction: ShardedInstruction, index: int, text: str) -> Shards:
    shards = instruction.shards
    return (*shards[:index], written(instruction, text), *shards[index:])


def delete(instruction: ShardedInstruction, index: int) -> Shards:
    return instruction.shards[:index] + instruction.shards[index + 1 :]


def move(instruction: ShardedInstruction, index: int, to: int) -> Shards:
    """Moving a shard to 0 makes it the intent."""
    others = delete(instruction, index)
    return (*others[:to], instruction.shards[index], *others[to:])


def split(instruction: ShardedInstruction, index: int, first: str, second: str) -> Shards:
    shards, span = instruction.shards, instruction.shards[index].span
    spans = _divided(instruction.full, span, first, second) if span else (None, None)
    halves = _shard(first.rstrip(), spans[0]), _shard(second.lstrip(), spans[1])
    return (*shards[:index], *halves, *shards[index + 1 :])


def merge(instruction: ShardedInstruction, index: int) -> Shards:
    """Join a shard and the next."""
    shards = instruction.shards
    if index + 1 >= len(shards):
        raise SharderError("The last shard has no next one to merge with.")
    first, second = shards[index : index + 2]
    joint = "\n" if "\n" in first.text + second.text else " "
    span = _joined(instruction.full, sorted(filter(None, (first.span, second.span))))
    return (*shards[:index], _shard(first.text + joint + second.text, span), *shards[index + 2 :])


def reworded(instruction: ShardedInstruction, shard: Shard, text: str) -> Shard:
    """The span stays, unless the new text has nothing to do with it or with the old text."""
    if shard.span and stems(text) & stems(f"{shard.text} {instruction.full[slice(*shard.span)]}"):
        return _shard(text, shard.span)
    return written(instruction, text)


def written(instruction: ShardedInstruction, text: str) -> Shard:
    """A new shard. Its span is an uncovered part of the original, if one has most of its words."""
    taken = sorted(shard.span for shard in instruction.shards if shard.span)
    starts = [0, *accumulate((end for _, end in taken), max)]
    ends = [*(start for start, _ in taken), len(instruction.full)]
    said, best = stems(text), list[Span]()
    # Where no shard has a span, a lone one would only mislead.
    for start, end in zip(starts, ends, strict=True) if taken else ():
        shared = [span for stem, span in stems_at(instruction.full, start, end) if stem in said]
        best = max(best, shared, key=len)
    holds = best and 2 * len(best) >= len(said)
    return _shard(text, (best[0][0], best[-1][1]) if holds else None)


def likely_cut(text: str) -> int:
    """Where to offer a split: the strongest kind of break, nearest to the middle."""
    for pattern in _BREAKS:
        if cuts := [match.end() for match in re.finditer(pattern, text.rstrip())]:
            return min(cuts, key=lambda cut: abs(cut - len(text) / 2))
    return len(text) // 2


def _shard(text: str, span: Span | None) -> Shard:
    if is_blank(text):
        raise SharderError("A shard cannot be empty.")
    if len(text) > MAX_INSTRUCTION_CHARS:
        raise SharderError(f"A shard cannot be longer than {MAX_INSTRUCTION_CHARS:,} characters.")
    return Shard(text=text, span=span)


def _joined(full: str, spans: list[Span]) -> Span | None:
    """One span for both, if that claims no words between them. Otherwise the longer."""
    if len(spans) == 2 and not stems(full[spans[0][1] : spans[1][0]]):
        return spans[0][0], max(spans[0][1], spans[1][1])
    return max(spans, key=lambda span: span[1] - span[0], default=None)


def _divided(full: str, span: Span, first: str, second: str) -> tuple[Span | None, Span | None]:
    """Cut a span where most of its words fall on the side of the half that says them."""
    words, in_first, in_second = list(stems_at(full, *span)), stems(first), stems(second)
    leanings = [(stem in in_first) - (stem in in_second) for stem, _ in words]
    if 1 not in leanings or -1 not in leanings:
        return (None, span) if -1 in leanings else (span, None)
    # The halves may come in the other order than in the original.
    totals = list(accumulate(leanings))
    margins = [2 * total - totals[-1] for total in totals[:-1]]
    last = max(range(len(margins)), key=lambda at: abs(margins[at]))
    between = words[last][1][1], words[last + 1][1][0]
    gap = _SPACE.search(full, *between)
    end, start = gap.span() if gap else between
    left, right = (span[0], end), (start, span[1])
    return (left, right) if margins[last] >= 0 else (right, left)
