"""Whether the shards hold each cell, highlight, caption and piece of metadata, and no more."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest

from sharder.records import Finding, ShardedInstruction
from sharder.tasks.data2text.original import (
    LABELS,
    TABLE,
    WORD_LIMIT,
    Cells,
    Original,
    TableCell,
    parse,
    without_highlights,
)
from sharder.tasks.ledger import CrossedOff, Ledger, finding, phrase, says

_FRAMING = (
    "address article call caption cell class come describe describing description example heading "
    "highlight highlighted mark metadata page reference same section sentence style table title "
    "url version web webpage wikipedia"
)


def audit(instruction: ShardedInstruction) -> Iterator[Finding]:
    original, ledger = Original.read(instruction.full), Ledger(instruction.texts, _FRAMING)
    yield from _tables(original.table, ledger.take(TABLE))
    # A value may occur inside another, so the surest matches are crossed off first.
    metadata = {
        key: ledger.take(_label(key) + phrase(value)) for key, value in original.metadata.items()
    }
    captions = {
        caption: ledger.take(phrase(caption))
        for caption in sorted(set(original.captions), key=lambda text: (-len(text), text))
    }
    yield from _metadata(original.metadata, metadata, ledger)
    for caption, entries in captions.items():
        repeats = original.captions.count(caption) - 1
        yield from ledger.settle("An example caption", caption, entries[repeats:] or entries)
        yield from _too_early("An example caption", entries)
    yield from ledger.word_limit(WORD_LIMIT)
    ledger.take(rf"\b{len(original.captions)} (?=example|description|caption)")
    yield from ledger.invented()
    yield from _leaks(instruction, original)


def _tables(original: str, entries: list[CrossedOff]) -> Iterator[Finding]:
    """The first shard has the bare table, and one later shard has it with its highlights."""
    if entries and entries[0].shard == 1:
        yield from _rows(parse(without_highlights(original)), entries[0])
        entries = entries[1:]
    else:
        yield finding("lost", "The first shard lacks the table.", 1, _text(parse(original)))
    if not entries:
        cells = [cell.value for row in parse(original) for cell in row if cell.highlighted]
        yield finding("lost", "No later shard has the highlighted table.", None, " | ".join(cells))
        return
    highlighted = max(entries, key=lambda entry: entry.match[0] == original)
    yield from _rows(parse(original), highlighted)
    if highlighted.shard == 1:
        yield finding("leak", "The highlights belong in a later shard.", 1, "highlighted")
    bare = parse(without_highlights(original))
    for entry in filter(lambda entry: entry is not highlighted, entries):
        rows = parse(without_highlights(entry.match[0]))
        kind = "duplicate" if rows == bare else "invented"
        yield finding(kind, "This is one table too many.", entry.shard, _text(rows))


def _rows(expected: list[Cells], entry: CrossedOff) -> Iterator[Finding]:
    found, shard = parse(entry.match[0]), entry.shard
    for change, start, end, *other in SequenceMatcher(None, expected, found).get_opcodes():
        pairs = zip_longest(expected[start:end], found[slice(*other)])
        for number, (old, new) in enumerate(pairs if change != "equal" else (), start + 1):
            if new is None:
                yield finding("lost", f"Row {number} is missing.", shard, _text([old]))
            elif old is None:
                kind = "duplicate" if new in expected else "invented"
                yield finding(kind, "The table has no such row here.", shard, _text([new]))
            else:
                yield from _cells(old, new, number, shard)


def _cells(expected: Cells, found: Cells, row: int, shard: int) -> Iterator[Finding]:
    if len(expected) == len(found):
        for column, (old, new) in enumerate(zip(expected, found, strict=True), 1):
            if old != new:
                kind, fault = _difference(old, new, shard)
                yield finding(kind, f"Cell {column} of row {row} {fault}.", shard, new.value)
        return
    for cell in Counter(expected) - Counter(found):
        yield finding("lost", f"Row {row} lacks a cell.", shard, cell.value)
    for cell in Counter(found) - Counter(expected):
        kind = "duplicate" if cell in expected else "invented"
        yield finding(kind, f"Row {row} has a cell too many.", shard, cell.value)


def _difference(old: TableCell, new: TableCell, shard: int) -> tuple[str, str]:
    if old.value != new.value:
        return "changed", f'should read "{old.value}"'
    if replace(new, highlighted=old.highlighted) != old:
        return "changed", "differs in its span or in being a header"
    if old.highlighted:
        return "lost", "has lost its highlight"
    if shard == 1:
        return "leak", "is highlighted in the table that should be bare"
    return "invented", "is not highlighted in the original"


def _metadata(
    values: Mapping[str, str], labelled: Mapping[str, list[CrossedOff]], ledger: Ledger
) -> Iterator[Finding]:
    """A value counts under its own name or under none, but not under another's."""
    misstated = {key: ledger.take(_label(key) + r"(\S.*)") for key in {**LABELS, **values}}
    for key in sorted(misstated, key=lambda key: -len(values.get(key, ""))):
        name, value = f"The {LABELS.get(key, key)}", values.get(key)
        for entry in misstated[key]:
            kind, fault = ("changed", f'is "{value}"') if value else ("invented", "is not given")
            yield finding(kind, f"{name} {fault} in the original.", entry.shard, entry.match[1])
        if value and not misstated[key]:
            # A section called "Table" cannot be told from framing unless it is labelled.
            entries = labelled[key] + (
                [] if ledger.is_framing(value) else ledger.take(phrase(value))
            )
            yield from ledger.settle(name, value, entries)
            yield from _too_early(name, entries)


def _label(key: str) -> str:
    """A pattern for the words that announce a value, by our name for it or by ToTTo's."""
    names = f"{re.escape(key)}|{re.escape(LABELS.get(key, key))}"
    return rf"""\b(?i:{names})(?: is\b:?|:)\s*["“]?"""


def _too_early(name: str, entries: Sequence[CrossedOff]) -> Iterator[Finding]:
    if entries and entries[0].shard == 1:
        yield finding("leak", f"{name} belongs in a later shard.", 1, entries[0].match[0])


def _leaks(instruction: ShardedInstruction, original: Original) -> Iterator[Finding]:
    given = "\n".join([original.table, *original.metadata.values()])
    for reference in dict.fromkeys(instruction.gold["references"]):
        for shard, text in enumerate(instruction.texts, 1):
            if says(text, reference):
                leak = finding("leak", "This is a reference sentence.", shard, reference)
                # ToTTo's own section text sometimes has the sentence, and then Full has it too.
                yield leak.replace(severity="warning") if says(given, reference) else leak


def _text(rows: Sequence[Cells]) -> str:
    return " | ".join(cell.value for row in rows for cell in row)
