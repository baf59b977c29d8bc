"""Edits to an instruction's shards. Each returns new shards, and counts positions from 0."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from sharder.errors import SharderError
from sharder.records import Shard, ShardedInstruction, Span
from sharder.store.readiness import is_blank
from sharder.support.limits import MAX_INSTRUCTION_CHARS
from sharder.support.printing import printable
from sharder.text.words import STOP_WORDS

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


def rivals(instruction: ShardedInstruction) -> list[Shards]:
    """The other versions in a dispute, in an order that comes round to each."""
    versions, here = instruction.versions, instruction.content
    contents = list(dict.fromkeys([*(review.content for review in instruction.dispute), here]))
    at = contents.index(here)
    return [versions[one] for one in (*contents[at + 1 :], *contents[:at]) if one in versions]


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


# Which words two texts share, for spans and highlights. It is rough, since it must be instant.

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+(?:['’][^\W\d_]+)?")
_ENDING = re.compile(r"(?<=..)(?:ings?|ed)$")
STEM_LETTERS = 6


def stems_at(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[str, Span]]:
    """The stem and place of each number, and of each word that carries meaning."""
    for match in _WORD.finditer(text, start, len(text) if end is None else end):
        word = match[0].lower().replace("’", "'")
        if word[0].isdigit():
            yield word.replace(",", ""), match.span()
        elif (word := word.partition("'")[0]) not in STOP_WORDS:
            stem = _ENDING.sub("", word).rstrip("eisy") or word
            yield stem[:STEM_LETTERS], match.span()


def stems(text: str) -> set[str]:
    return {stem for stem, _ in stems_at(text)}


# All the shards as one text, for the user's own editor

END = "--- end"
ADVICE = """\
Nothing from here on is read. Each shard follows a line "--- N", and the first
is the intent. Move a shard with that line, which ties it to the original.
Start a new one with "---". To change nothing, empty the file or just leave."""

_HEADING = re.compile(r"^---(?: +(\d{1,9}))? *$", re.MULTILINE)
_END = re.compile(rf"^{END} *$", re.MULTILINE)
# A line of a shard that could pass for one of those gets one more backslash.
_LOOKALIKE = re.compile(r"^(\\*---)", re.MULTILINE)
_ESCAPED = re.compile(r"^\\(\\*---)", re.MULTILINE)


def to_text(instruction: ShardedInstruction) -> str:
    bodies = (_escaped(_tidy(text)) for text in instruction.texts)
    shards = [f"--- {number}\n{body}" for number, body in enumerate(bodies, 1)]
    findings = [
        f"{f'Shard {f.shard}: ' if f.shard else ''}{f.message}" for f in instruction.findings
    ]
    notes = "\n\n".join([ADVICE, *findings, f"The original of {instruction.id}:", instruction.full])
    return "\n\n".join([*shards, f"{END}\n{_escaped(printable(notes))}\n"])


def from_text(instruction: ShardedInstruction, text: str) -> Shards:
    """A shard whose text is untouched comes back exactly as it was."""
    lead, *parts = _HEADING.split(_END.split(_tidy(text), maxsplit=1)[0])
    numbered = dict(enumerate(instruction.shards, 1))
    shards: list[Shard] = []
    for number, escaped in [(None, lead), *zip(parts[::2], parts[1::2], strict=True)]:
        body = _tidy(_ESCAPED.sub(r"\1", escaped))
        old = numbered.pop(int(number or 0), None)
        if old and body == _tidy(old.text):
            shards.append(old)
        elif body:
            shards.append(reworded(instruction, old, body) if old else written(instruction, body))
    return tuple(shards)


def run_editor(file: Path, text: str) -> str:
    """Let the user change `text` in $VISUAL or $EDITOR, by way of `file`."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    file.write_bytes(text.encode())
    try:
        code = subprocess.run([*shlex.split(command), str(file)], check=False).returncode
    except (OSError, ValueError) as error:
        raise SharderError(f'Cannot run the editor "{command}". Set EDITOR. ({error})') from None
    if code:
        raise SharderError(f"The editor ended with code {code}, so nothing was changed.")
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SharderError("The editor did not save UTF-8, so nothing was changed.") from None


def _escaped(text: str) -> str:
    return _LOOKALIKE.sub(r"\\\1", text)


def _tidy(text: str) -> str:
    """Without what editors add and remove unasked. The first line keeps its indentation."""
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\n").rstrip()
