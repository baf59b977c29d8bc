"""Whether the shards hold the request and each document, word for word, and no more."""

from collections.abc import Iterator
from itertools import zip_longest

from sharder.records import Finding, ShardedInstruction
from sharder.tasks.ledger import CrossedOff, Ledger, finding, phrase, says
from sharder.tasks.summary.haystack import DOCUMENT, WORD_LIMIT, documents_in, shard_text

_EXCERPT_WORDS = 8
_NO_CONTEXT = {"topic": "", "query": ""}
_FRAMING = " ".join(
    [
        *(shard_text(_NO_CONTEXT, {}, first=first) for first in (True, False)),
        "article batch citation conversation find question source transcript",
    ]
)


def audit(instruction: ShardedInstruction) -> Iterator[Finding]:
    ledger, originals = Ledger(instruction.texts, _FRAMING), documents_in(instruction.full)
    yield from _documents(originals, ledger.take(DOCUMENT))
    for insight in instruction.gold["insights"]:
        for number in sorted(set(insight["documents"]) - set(originals)):
            message = f"Document {number} must be cited, but the original lacks it."
            yield finding("lost", message, None, insight["text"])
        for shard, text in ledger.left.items():
            if says(text, insight["text"]):
                yield finding("leak", "This is a reference insight.", shard, insight["text"])
    yield from _request(instruction, ledger)
    yield from ledger.invented()


def _documents(originals: dict[int, str], entries: list[CrossedOff]) -> Iterator[Finding]:
    held: dict[int, int] = {}
    for entry in entries:
        number, text = int(entry.match["number"]), entry.match["text"]
        if number not in originals:
            yield finding("invented", f"The original has no document {number}.", entry.shard, text)
        elif number in held:
            message = f"Document {number} is already in shard {held[number]}."
            yield finding("duplicate", message, entry.shard, text)
        else:
            held[number] = entry.shard
            yield from _difference(number, originals[number], text, entry.shard)
    for number in sorted(originals.keys() - held.keys()):
        yield finding("lost", f"Document {number} is in no shard.", None, originals[number])


def _difference(number: int, original: str, copy: str, shard: int) -> Iterator[Finding]:
    """The first place at which a copy departs from its document."""
    old, new = original.split(), copy.split()
    if old == new:
        return
    start = next(index for index, (a, b) in enumerate(zip_longest(old, new)) if a != b)
    expected, found = (" ".join(words[start : start + _EXCERPT_WORDS]) for words in (old, new))
    if not found:
        yield finding("lost", f"Document {number} ends too early.", shard, expected)
    elif not expected:
        yield finding("invented", f"Document {number} goes on past its end.", shard, found)
    else:
        yield finding("changed", f'Document {number} should read "{expected}" here.', shard, found)


def _request(instruction: ShardedInstruction, ledger: Ledger) -> Iterator[Finding]:
    """The first shard must make the whole request. A later one may repeat it."""
    parts = {name: instruction.context[name] for name in ("topic", "query")}
    for name, text in sorted(parts.items(), key=lambda part: -len(part[1])):
        if text.strip() and not any(entry.shard == 1 for entry in ledger.take(phrase(text))):
            yield finding("lost", f"The first shard lacks the {name}.", 1, text)
    if not any(entry.shard == 1 for entry in ledger.take(r"\[\w{1,6}\]")):
        yield finding("lost", "The first shard does not show how to cite.", 1, "[n]")
    yield from ledger.word_limit(WORD_LIMIT)
