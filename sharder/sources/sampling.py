"""Sets of items: a random sample that covers every subject, and splits that stay apart."""

import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from sharder.errors import SharderError
from sharder.records import Item, digest
from sharder.sources.registry import SOURCES, source_named
from sharder.store.dataset import Dataset

log = logging.getLogger(__name__)

SUBJECT = "subject"
"""The key of `Item.meta` by which a source groups its items."""


def sample_ids(items: Iterable[Item], size: int, seed: int) -> set[str]:
    """One item of each group first, then more in proportion to the groups' sizes.

    The order of the items does not matter, and a larger sample holds every smaller one of the
    same seed, so enlarging a sample wastes no request.
    """
    drawn = sorted((digest(seed, item.id), item.id, _group(item), _asks(item)) for item in items)
    groups = defaultdict[str, dict[str, tuple[str, str]]](dict)
    for lot, id, group, question in drawn:
        groups[group].setdefault(question, (lot, id))
    queue = sorted(
        (rank / len(members), lot, id)
        for members in groups.values()
        for rank, (lot, id) in enumerate(members.values())
    )
    return {id for _, _, id in queue[:size]}


def fair_order(items: Iterable[Item], seed: int) -> list[str]:
    """Their ids, so that any first few are a random sample that is spread over tasks and groups."""
    tasks = defaultdict[str, dict[str, list[str]]](dict)
    for _, id, task, group in sorted((digest(seed, i.id), i.id, i.task, _group(i)) for i in items):
        tasks[task].setdefault(group, []).append(id)
    return _interleaved({task: _interleaved(own, seed) for task, own in tasks.items()}, seed)


def _interleaved(groups: dict[str, list[str]], seed: int) -> list[str]:
    """Each group at even steps from a random start, so that no id is likelier to come early."""
    places = []
    for name, ids in groups.items():
        start = random.Random(f"{seed}/{name}").random()
        places += [((rank + start) / len(ids), id) for rank, id in enumerate(ids)]
    return [id for _, id in sorted(places)]


def _group(item: Item) -> str:
    database = item.files.get("database")
    return digest(item.source, item.meta.get(SUBJECT), database and database.name)


def _asks(item: Item) -> str:
    """The same for paraphrases, so that none is drawn twice. Spider words most queries twice."""
    if "sql" in item.gold:
        return re.sub(r"""[\s;'"]""", "", str(item.gold["sql"])).casefold()
    return digest(item.full.casefold().split(), item.context)


def split_of(item: Item) -> str | None:
    """The item's split. One that was stored before splits were recorded may tell by its id."""
    if item.split or item.source not in SOURCES:
        return item.split
    return source_named(item.source).split_of_id(item.id)


def part_of(item: Item) -> str | None:
    """Its split, unless that is only a release."""
    is_release = item.source in SOURCES and source_named(item.source).splits_are_releases
    return None if is_release else split_of(item)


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
