"""What the gold answer shows: a value that it needs is missing, or it has leaked into a shard."""

import re
from collections.abc import Iterator

from sharder.records import Finding
from sharder.text.values import numbers, states
from sharder.text.words import content_lemmas
from sharder.validators.semantic.comparison import Comparison

_ANNOUNCES = re.compile(r"\b(?:answer|solution) (?:is|should be|will be|=) \W?\d", re.IGNORECASE)
_TELLING = re.compile(r"[\d_]|[a-z][A-Z]")
"""A plain word that any paraphrase might use gives nothing away. `Song_Name` or 42 does."""


def answer_findings(both: Comparison) -> Iterator[Finding]:
    yield from _lost_needs(both)
    full = both.instruction.full
    for secret in both.task.secrets(both.instruction):
        is_new = secret != "1" and _TELLING.search(secret) and not states(full, secret)
        for shard in both.shards.passages:
            announced = _ANNOUNCES.search(shard.text) and not _ANNOUNCES.search(full)
            if (is_new or (announced and numbers(secret))) and states(shard.text, secret):
                message = f'"{secret}" comes from the gold answer, not from the original.'
                yield Finding(kind="leak", shard=shard.shard, words=secret, message=message)


def _lost_needs(both: Comparison) -> Iterator[Finding]:
    """Words may be inflected or reordered. What has a number is for the check of numbers."""
    for value in both.task.needs(both.instruction):
        if numbers(value) or both.shards.lemmas.issuperset(content_lemmas(value)):
            continue
        if states(both.required_text, value) and not states(both.shards.text, value):
            message = (
                f'The gold answer needs "{value}", which the original gives and no shard does.'
            )
            finding = Finding(kind="needed", words=value, message=message, exact=False)
            yield finding.replace(severity="doubt")  # a shard may have another name for it
