"""The texts of the screen. Whatever comes from a dataset is never read as markup."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from rich.text import Text

from sharder.errors import SharderError
from sharder.records import Finding, Shard, ShardedInstruction, Span
from sharder.review.decisions import ReviewSession
from sharder.review.edits import rivals, stems, stems_at
from sharder.support.printing import printable
from sharder.tasks.registry import task_named
from sharder.validators.verdicts import gravity

SHARD_FOLD = 400  # characters
GLIMPSE = 100
SLACK = 1.5  # a text that is only a little too long is not worth folding
CONTEXT_FOLD = 5000
MOST_FINDINGS = 8  # for one shard, until unfolded
DID = {"accept": "accepted", "reject": "rejected", "edit": "made"}
SIGNS = {"error": ("✗", "bold red"), "doubt": ("?", "bold yellow"), "warning": ("!", "italic")}


class Paragraph(NamedTuple):
    """A paragraph that wraps to the right of its label."""

    text: Text
    label: Text = Text()
    shard: int | None = None


def plain(text: str, style: str = "") -> Text:
    return Text().append(printable(text), style)


def shard_blocks(instruction: ShardedInstruction, selected: int, unfolded: bool) -> list[Paragraph]:
    """Findings about no shard come first, where they cannot be scrolled out of sight."""
    findings = sorted(instruction.findings, key=gravity)
    numbers = range(1, len(instruction.shards) + 1)
    blocks = list(_dispute_blocks(instruction, unfolded))
    blocks += _finding_blocks([f for f in findings if f.shard not in numbers], None, unfolded)
    for index, shard in enumerate(instruction.shards):
        own = [finding for finding in findings if finding.shard == index + 1]
        style = f"bold {colour(index)}" if index == selected else colour(index)
        text = _folded(shard.text, SHARD_FOLD, unfolded, style)
        if index != selected and not unfolded and len(shard.text) > SHARD_FOLD * SLACK:
            # A glimpse, so that a long table or document does not hide the other shards.
            glimpse = " ".join(shard.text[:GLIMPSE].split())
            text = plain(glimpse, style) + fold_note(len(shard.text) - GLIMPSE)
        mark_findings(text, own, "underline")
        label = Text(f"{'▶' if index == selected else ' '}{index + 1:>2} ", "bold")
        blocks += [Paragraph(text, label, index), *_finding_blocks(own, index, unfolded)]
    return blocks


def gold_blocks(instruction: ShardedInstruction, unfolded: bool) -> list[Paragraph]:
    try:
        gold = task_named(instruction.task).gold_answer(instruction)
    except (SharderError, LookupError, TypeError, ValueError):  # a task or fields of one's own
        gold = json.dumps(instruction.gold, ensure_ascii=False)
    blocks = [Paragraph(_folded(gold, CONTEXT_FOLD, unfolded))]
    for name, value in instruction.context.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        heading = plain(f"\nContext: {name}", "bold")
        blocks += [Paragraph(heading), Paragraph(_folded(text, CONTEXT_FOLD, unfolded))]
    return blocks


def checks_summary(instruction: ShardedInstruction, checking: bool) -> Text:
    outcomes = {True: ("✓ {}", "green"), False: ("✗ {}", "bold red"), None: ("? {}", "yellow")}
    parts = [
        plain(outcomes[verdict.passed][0].format(name), outcomes[verdict.passed][1])
        for name, verdict in instruction.standing.items()
    ]
    if not instruction.checked:
        parts.append(Text("checking…" if checking else "unchecked", "yellow"))
    return Text("  ").join(parts)


def heading(session: ReviewSession, width: int) -> Text:
    left, right = _identity(session.current), _progress(session)
    left.truncate(max(width - right.cell_len - 2, 1), overflow="ellipsis", pad=True)
    return Text("  ").join([left, right])


def history(instruction: ShardedInstruction) -> Text:
    """The last thing that a reviewer did to it."""
    if instruction.dispute:
        other = " v takes the next version." * bool(rivals(instruction))
        return Text(f"Accept or reject these shards to settle the dispute.{other}", "yellow")
    if not (review := instruction.decision or next(reversed(instruction.reviews), None)):
        return Text()
    did = {"accept": "Accepted", "reject": "Rejected", "edit": "Edited"}[review.action]
    void = "" if review.content == instruction.content else " in an earlier version"
    reason = f": {review.reason}" if review.reason else "."
    return plain(f"{did}{void} by {review.reviewer}{reason}", "dim")


def ending(session: ReviewSession) -> list[Paragraph]:
    counts = session.counts
    tally = (
        f"{counts['accept']:,} accepted, {counts['reject']:,} rejected, {counts['edit']:,} edited"
    )
    return [Paragraph(Text(f"That was the last one: {tally}. Everything is saved."))]


def _identity(instruction: ShardedInstruction | None) -> Text:
    if instruction is None:
        return Text()
    about = plain(f"  {instruction.task} · {instruction.review}")
    return Text(" ").join((plain(instruction.id, "bold") + about).split())


def _progress(session: ReviewSession) -> Text:
    total, counts = len(session.ids), session.counts
    parts = [f"{min(session.place + 1, total):,}/{total:,}"]
    if (pace := session.pace) is not None:
        parts += [f"✓{counts['accept']:,} ✗{counts['reject']:,}", f"{_duration(pace)} each"]
        if session.current:
            parts.append(f"{_duration(pace * (total - session.place))} left")
    return Text(" · ".join(parts))


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.0f} h"


def _dispute_blocks(instruction: ShardedInstruction, unfolded: bool) -> Iterator[Paragraph]:
    """Who said what of each version, and how it differs from the shards on the screen."""
    if not (dispute := instruction.dispute):
        return
    here, versions = instruction.content, instruction.versions
    for content in dict.fromkeys(review.content for review in dispute):
        which = "these shards" if content == here else "another version"
        for review in (review for review in dispute if review.content == content):
            reason = f": {review.reason}" if review.reason else ""
            said = f"{review.reviewer or 'Someone'} {DID[review.action]} {which}{reason}"
            yield Paragraph(_folded(said, SHARD_FOLD, unfolded, "bold"), Text(" ≠ ", "bold yellow"))
        for sign, text in _differences(instruction.texts, versions.get(content, ())):
            style = "dim" if sign == "-" else ""
            yield Paragraph(_folded(text, SHARD_FOLD, unfolded, style), Text(f"   {sign} ", style))
    yield Paragraph(Text())


def _differences(texts: list[str], shards: tuple[Shard, ...]) -> Iterator[tuple[str, str]]:
    others = [shard.text for shard in shards] or texts  # a version may not have been kept
    for change, start, end, first, last in SequenceMatcher(None, texts, others).get_opcodes():
        if change != "equal":
            yield from (("-", text) for text in texts[start:end])
            yield from (("+", text) for text in others[first:last])


def _finding_blocks(findings: list[Finding], shard: int | None, unfolded: bool) -> list[Paragraph]:
    indent, blocks = " " * (1 if shard is None else 4), []
    for finding in findings if unfolded else findings[:MOST_FINDINGS]:
        sign, style = SIGNS[finding.severity]
        text = _folded(f"{finding.kind}: {finding.message}", SHARD_FOLD, unfolded, style)
        blocks.append(Paragraph(text, Text(f"{indent}{sign} ", style), shard))
    if hidden := len(findings) - len(blocks):
        blocks.append(Paragraph(Text(f"… {hidden:,} more (z unfolds)", "dim"), Text(indent), shard))
    return blocks


def _folded(text: str, room: int, unfolded: bool, style: str = "") -> Text:
    if unfolded or len(text) <= room * SLACK:
        return plain(text, style)
    return plain(text[:room], style) + fold_note(len(text) - room)


# The original, marked with what each shard took from it

# The terminal's own colours, so that they suit a light or dark theme. Red is kept for faults.
COLOURS = ("cyan", "green", "yellow", "magenta", "bright_blue")
LOST = "reverse red"
UNCOVERED = "underline red"
REWORDED = "underline"
FOLD_OVER = 5000  # characters of an original
MARK_UP_TO = 30_000  # characters; past it, comparing words would delay the keys


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """Stands where a shard's span starts, so that no colour is needed to find it."""
    return f"«{index + 1}»"


def fold_note(characters: int) -> Text:
    return Text(f" … {characters:,} more characters (z unfolds) … ", "dim italic")


def mark_findings(text: Text, findings: list[Finding], style: str) -> None:
    for words in {printable(finding.words) for finding in findings} - {""}:
        text.highlight_regex(rf"(?<![\w«]){re.escape(words)}(?![\w»])", style)


def original(instruction: ShardedInstruction, selected: int, unfolded: bool) -> Text:
    full, spans = instruction.full, _spans(instruction)
    cuts = sorted({0, len(full), *(edge for span in spans.values() for edge in span)})
    room = len(full) if unfolded or len(full) <= FOLD_OVER else FOLD_OVER // len(cuts)
    sayers = _sayers(instruction)
    text = Text()
    for start, end in pairwise(cuts):
        owners = [index for index, span in spans.items() if span[0] <= start < span[1]]
        for index in owners:
            if spans[index][0] == start:
                text.append(marker(index), f"bold {colour(index)}")
        # Where spans overlap, the shortest says most about these words.
        owner = min(owners, key=lambda i: (i != selected, spans[i][1] - spans[i][0]), default=None)
        kept = full[start:end] if end - start <= room + 60 else full[start : start + room]
        piece = Text(printable(kept))
        if owner is not None:
            piece.stylize(_style(owner, selected))
        if sayers is not None:
            for style, span in _marks(piece.plain, sayers, owner is not None, not spans, selected):
                piece.stylize(style, *span)
        text.append(piece)
        if hidden := end - start - len(kept):
            text.append(fold_note(hidden)).append("\n")
    mark_findings(text, [error for error in instruction.errors if error.shard is None], LOST)
    text.rstrip()
    return text[len(text) - len(text.plain.lstrip("\n")) :]


def _spans(instruction: ShardedInstruction) -> dict[int, Span]:
    spans = {index: shard.span for index, shard in enumerate(instruction.shards) if shard.span}
    return {i: span for i, span in spans.items() if 0 <= span[0] < span[1] <= len(instruction.full)}


def _sayers(instruction: ShardedInstruction) -> dict[str, list[int]] | None:
    """For each stem, the shards that have it."""
    if len(instruction.full) + sum(map(len, instruction.texts)) > MARK_UP_TO:
        return None
    sayers: dict[str, list[int]] = {}
    for index, text in enumerate(instruction.texts):
        for stem in stems(printable(text)):
            sayers.setdefault(stem, []).append(index)
    return sayers


def _marks(
    text: str, sayers: dict[str, list[int]], in_span: bool, by_word: bool, selected: int
) -> Iterator[tuple[str, Span]]:
    """Mark the words that no shard has. With no spans to go by, colour the others one by one."""
    for stem, span in stems_at(text):
        if (shards := sayers.get(stem)) is None:
            yield REWORDED if in_span else UNCOVERED, span
        elif by_word and (selected in shards or len(shards) == 1):
            yield _style(selected if selected in shards else shards[0], selected), span


def _style(index: int, selected: int) -> str:
    return f"bold {colour(index)}" if index == selected else colour(index)
