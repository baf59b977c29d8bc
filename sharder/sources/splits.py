"""Telling which split a file or an item is from, so that training and test data stay apart."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from sharder.errors import SharderError
from sharder.records import Item
from sharder.sources.registry import SOURCES, source_named
from sharder.store.dataset import Dataset

log = logging.getLogger(__name__)


def split_of(item: Item) -> str | None:
    """The item's split. One that was stored before splits were recorded may tell by its id."""
    if item.split or item.source not in SOURCES:
        return item.split
    return source_named(item.source).split_of_id(item.id)


def part_of(item: Item) -> str | None:
    """Its split, unless that is a release: those of LiveCodeBench all hold test data."""
    return None if item.source == "livecodebench" else split_of(item)


def refuse_other_splits(new: Sequence[Item], dataset: Dataset) -> None:
    """Every figure on a dataset would pool its training and its test data."""
    held = {(item.source, part_of(item)) for item in dataset} if new else set()
    for source, split in {(item.source, part_of(item)) for item in new} - held:
        if split and (others := sorted(part for name, part in held if name == source and part)):
            raise SharderError(
                f"{dataset.path} holds the {others[0]} split of {source}, so the {split} split "
                "cannot join it. Use another --out, or none."
            )


def warn_of_mixed_splits(items: Iterable[Item], where: str | Path) -> None:
    by_source = defaultdict[str, Counter[str]](Counter)
    for item in items:
        if split := split_of(item):
            by_source[item.source][split] += 1
    for source, splits in by_source.items():
        if len(splits) > 1:
            counts = ", ".join(f"{n:,} from {split}" for split, n in splits.items())
            log.warning("%s mixes splits of %s: %s.", where, source, counts)
