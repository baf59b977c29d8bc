"""A diagram, a table or a block of code must stand whole in one shard."""

from collections.abc import Iterator

from sharder.records import Finding
from sharder.text.sentences import blocks
from sharder.validators.semantic.comparison import Comparison, shortened


def block_findings(both: Comparison) -> Iterator[Finding]:
    shards = [_squeezed(text) for text in both.instruction.texts]
    for block in _blocks_in(both.required_text):
        if not any(_squeezed(block) in shard for shard in shards):
            message = (
                f'No one shard has all of the diagram, table or code "{shortened(block, 50)}".'
            )
            yield Finding(kind="block", words=block, message=message)
    original = _squeezed(both.instruction.full)
    for number, shard in enumerate(both.instruction.texts, 1):
        for block in _blocks_in(shard):
            if _squeezed(block) not in original:
                message = "Its diagram, table or code is not the original's."
                yield Finding(kind="block", shard=number, words=block, message=message)


def _blocks_in(text: str) -> list[str]:
    """Without their fences, which a shard may add or leave out."""
    found = (text[start:end] for start, end in blocks(text))
    return [b.partition("\n")[2][:-3] if b.startswith(("```", "~~~")) else b for b in found]


def _squeezed(text: str) -> str:
    return "".join(text.split())
