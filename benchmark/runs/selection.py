"""Selects the instructions to evaluate, and finds a run's stale ones."""

import filecmp
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

from sharder.benchmark.runs.folder import Run, RunManifest
from sharder.benchmark.simulation.wording import untranslated
from sharder.errors import SharderError
from sharder.records import ShardedInstruction
from sharder.sources.sampling import sample_ids, warn_of_mixed_splits
from sharder.store import places
from sharder.store.dataset import Dataset
from sharder.store.readiness import (
    FAILED,
    HOW_TO_SETTLE,
    REJECTED,
    UNDECIDED,
    Census,
    why_unusable,
    with_doubts_reopened,
)
from sharder.tasks.registry import task_of

log = logging.getLogger(__name__)

WhyNot = Callable[[ShardedInstruction], str | None]


def choose(
    datasets: list[Dataset],
    limit: int | None,
    min_shards: int,
    *,
    sample: int | None = None,
    ids: Collection[str] = (),
    seed: int = 0,
    include_undecided: bool = False,
    begun: Collection[str] = (),
) -> dict[str, Dataset]:
    """The dataset of each instruction to evaluate. `limit` and `sample` count in each dataset.

    `begun` are the ids that the run has already.
    """
    if sample and ids:
        raise SharderError("Give --sample or --ids, not both.")

    why_not = partial(_why_not, min_shards, include_undecided, begun)
    named = _named(datasets, ids, why_not)
    homes: dict[str, Dataset] = {}
    for dataset in datasets:
        chosen = [id for id in dataset.ids if id in named]
        fit = chosen or ([] if ids else _fit_ids(dataset, why_not))
        drawn = sample_ids((dataset[id] for id in fit), sample, seed) if sample else set(fit)
        for id in [id for id in fit if id in drawn][:limit]:
            if (other := homes.setdefault(id, dataset)) is not dataset:
                raise SharderError(
                    f"{other.path} and {dataset.path} both have {id}. Evaluate them in two runs."
                )
    if not homes:
        raise SharderError("No instruction is ready to evaluate. See why with `sharder status`.")
    if len(datasets) > 1:
        _refuse_namesakes(homes)
    for caveat in Census.of(_instructions(homes)).caveats():
        log.info(caveat)
    warn_of_mixed_splits(_instructions(homes), "This evaluation")
    _warn_of_untranslated(homes)
    return homes


def _why_not(
    min_shards: int, include_undecided: bool, begun: Collection[str], one: ShardedInstruction
) -> str | None:
    # To hold back one that the run has would make a finished --limit pay for another.
    if why := why_unusable(
        one if one.id in begun else with_doubts_reopened(one), include_undecided
    ):
        return why
    if lack := task_of(one).unscorable(one):
        return f"with {lack}"
    return f"with fewer than {min_shards} shards" if len(one.shards) < min_shards else None


def _named(datasets: list[Dataset], ids: Collection[str], why_not: WhyNot) -> set[str]:
    """The ids in full. `7` stands for `gsm8k/7`, if no other instruction's id ends so."""
    homes = {id: dataset for dataset in datasets for id in dataset.ids} if ids else {}
    named = set()
    for given in ids:
        meant = [given] if given in homes else [id for id in homes if id.endswith(f"/{given}")]
        if len(meant) != 1:
            doubt = f"could be {' or '.join(meant[:3])}" if meant else "is in none of the datasets"
            raise SharderError(f"--ids names {given}, which {doubt}.")
        instruction = homes[meant[0]][meant[0]]
        if why := why_not(instruction):
            advice = " Accept it in `sharder review`." * (why in (REJECTED, FAILED, UNDECIDED))
            raise SharderError(f"{instruction.id} is left out: {why}.{advice}")
        named.add(instruction.id)
    return named


def _instructions(homes: dict[str, Dataset]) -> Iterator[ShardedInstruction]:
    """One at a time, since a dataset of long documents may not fit in memory twice."""
    return (dataset[id] for id, dataset in homes.items())


def _warn_of_untranslated(homes: dict[str, Dataset]) -> None:
    if lacking := untranslated(one.language for one in _instructions(homes)):
        log.warning(
            "The sentences that sharder adds, such as Concat's first line, are not translated "
            "into %s. They are in English unless you set them with --wording.", ", ".join(lacking),
        )  # fmt: skip


def _refuse_namesakes(homes: dict[str, Dataset]) -> None:
    """A run finds a file that has no hash by its name alone."""
    meant: dict[str, Path] = {}
    for id, dataset in homes.items():
        for file in dataset[id].files.values():
            if file.sha256 or not (path := dataset.files.find(file)):
                continue
            if not filecmp.cmp(other := meant.setdefault(file.name, path), path):
                raise SharderError(
                    f"{file.name} is {other} for one dataset and {path} for another. Evaluate "
                    "them in two runs."
                )


def _fit_ids(dataset: Dataset, why_not: WhyNot) -> list[str]:
    fit, left_out = [], Counter[str]()
    for instruction in dataset:
        if why := why_not(instruction):
            left_out[why] += 1
        else:
            fit.append(instruction.id)
    if left_out:
        counts = ", ".join(f"{count:,} {why}" for why, count in left_out.items())
        log.warning("Left out of %s: %s.", dataset.name, counts)
    if left_out[UNDECIDED]:
        log.warning(HOW_TO_SETTLE)
    return fit


def outdated(
    datasets: list[Dataset], homes: dict[str, Dataset], run: Run, manifest: RunManifest
) -> set[str]:
    """The run's instructions that are not chosen now, and were edited, rejected or deleted."""
    if not (left_out := manifest.ids - homes.keys()):
        return set()
    then = run.contents()
    now = {id: dataset for dataset in datasets for id in dataset.ids if id in left_out}
    taken = {id for dataset in datasets for id in manifest.datasets.get(identity(dataset), ())}
    stored = (dataset[id] for id, dataset in now.items())
    # A new doubt about an instruction is no reason to take its results away.
    changed = {
        one.id
        for one in stored
        if why_unusable(one, include_undecided=True)
        or task_of(one).unscorable(one)
        or one.content != then.get(one.id)
    }
    return changed | (taken & left_out).difference(now)


def identity(dataset: Dataset) -> str:
    """The same for every commit of a dataset on the Hub."""
    return places.hub_name(dataset.path) or str(dataset.path.resolve())
