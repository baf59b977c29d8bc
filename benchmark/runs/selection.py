"""Chooses the instructions to evaluate, and finds a run's stale ones."""

import filecmp
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from functools import partial
from pathlib import Path
from typing import Annotated

from sharder.benchmark.runs.folder import Run
from sharder.benchmark.runs.manifest import RunManifest
from sharder.benchmark.simulation.recipe import Recipe, untranslated
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import Setting
from sharder.errors import SharderError
from sharder.records import ShardedInstruction
from sharder.sources.sampling import sample_ids, warn_of_mixed_splits
from sharder.store import places
from sharder.store.dataset import Dataset
from sharder.store.readiness import (
    DISPUTED,
    FAILED,
    HOW_TO_SETTLE,
    REJECTED,
    UNDECIDED,
    Census,
    why_unusable,
    with_doubts_reopened,
)
from sharder.support.options import Count, Flag, option_group
from sharder.tasks.registry import task_of

log = logging.getLogger(__name__)

WhyNot = Callable[[ShardedInstruction], str | None]


@option_group
class Choice:
    """Which instructions."""

    _: KW_ONLY
    limit: Annotated[Count | None, Flag("N")] = None
    """The first N of each dataset."""
    sample: Annotated[Count | None, Flag("N")] = None
    """A random N of each dataset: spread over databases or subjects, with no paraphrase pairs."""
    ids: Annotated[Sequence[str], Flag("A,B", form="commas")] = ()
    """Only these, such as gsm8k/7 or 7."""
    include_undecided: Annotated[bool, Flag()] = False
    """Also those that the semantic check is unsure of."""


def choose(
    datasets: list[Dataset],
    choice: Choice,
    *,
    min_shards: int = 1,
    seed: int = 0,
    begun: Collection[str] = (),
) -> dict[str, Dataset]:
    """The dataset of each instruction to evaluate. `begun` are the ids that the run has already."""
    limit, sample, ids = choice.limit, choice.sample, choice.ids
    if sample and ids:
        raise SharderError("Give --sample or --ids, not both.")

    why_not = partial(_why_not, min_shards, choice.include_undecided, begun)
    named = _named(datasets, ids, why_not)
    chosen: dict[str, Dataset] = {}
    for dataset in datasets:
        fit = [id for id in dataset.ids if id in named] if ids else _fit_ids(dataset, why_not)
        drawn = sample_ids((dataset[id] for id in fit), sample, seed) if sample else set(fit)
        for id in [id for id in fit if id in drawn][:limit]:
            if (other := chosen.setdefault(id, dataset)) is not dataset:
                raise SharderError(
                    f"{other.path} and {dataset.path} both have {id}. Evaluate them in two runs."
                )
    if not chosen:
        raise SharderError("No instruction is ready to evaluate. See why with `sharder status`.")
    if len(datasets) > 1:
        _refuse_namesakes(chosen)
    for caveat in Census.of(_instructions(chosen)).caveats():
        log.info(caveat)
    warn_of_mixed_splits(_instructions(chosen), "This evaluation")
    _warn_of_untranslated(chosen)
    return chosen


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
    chosen = {id: dataset for dataset in datasets for id in dataset.ids} if ids else {}
    named = set()
    for given in ids:
        meant = [given] if given in chosen else [id for id in chosen if id.endswith(f"/{given}")]
        if len(meant) != 1:
            doubt = f"could be {' or '.join(meant[:3])}" if meant else "is in none of the datasets"
            raise SharderError(f"--ids names {given}, which {doubt}.")
        instruction = chosen[meant[0]][meant[0]]
        if why := why_not(instruction):
            is_for_review = why in (REJECTED, DISPUTED, FAILED, UNDECIDED)
            advice = " Accept it in `sharder review`." * is_for_review
            raise SharderError(f"{instruction.id} is left out: {why}.{advice}")
        named.add(instruction.id)
    return named


def _instructions(chosen: dict[str, Dataset]) -> Iterator[ShardedInstruction]:
    """One at a time, since a dataset of long documents may not fit in memory twice."""
    return (dataset[id] for id, dataset in chosen.items())


def _warn_of_untranslated(chosen: dict[str, Dataset]) -> None:
    if lacking := untranslated(one.language for one in _instructions(chosen)):
        log.warning(
            "The sentences that sharder adds, such as Concat's first line, are not translated "
            "into %s. They are in English unless you set them with --wording.", ", ".join(lacking),
        )  # fmt: skip


def _refuse_namesakes(chosen: dict[str, Dataset]) -> None:
    """A run finds a file that has no hash by its name alone."""
    meant: dict[str, Path] = {}
    for id, dataset in chosen.items():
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
    datasets: list[Dataset], chosen: dict[str, Dataset], run: Run, manifest: RunManifest
) -> set[str]:
    """The run's instructions that are not chosen now, and were edited, rejected or deleted."""
    if not (left_out := manifest.ids - chosen.keys()):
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


def unfit(
    settings: Iterable[str], chosen: Mapping[str, Dataset], recipe: Recipe
) -> tuple[tuple[str, str], ...]:
    """Pairs of a setting and an id. It says how many, and refuses if nothing is left to play."""
    names = list(settings)
    pairs = [(name, id) for name in names for id in _unfit_in(setting_named(name), chosen, recipe)]
    if len(pairs) == len(names) * len(chosen):
        raise SharderError(f"No instruction can be played in {', '.join(names).title()}.")
    return tuple(pairs)


def playable(
    dataset: Dataset, setting: str, recipe: Recipe, include_undecided: bool
) -> list[ShardedInstruction]:
    """Those that `sharder eval` would play in one setting."""
    chosen = choose([dataset], Choice(include_undecided=include_undecided))
    left_out = {id for _, id in unfit([setting], chosen, recipe)}
    return [dataset[id] for id in chosen if id not in left_out]


def _unfit_in(setting: Setting, chosen: Mapping[str, Dataset], recipe: Recipe) -> list[str]:
    if type(setting).unfit is Setting.unfit:  # it takes all, so none has to be read
        return []
    asked = ((id, setting.unfit(one[id], recipe, one.files)) for id, one in chosen.items())
    lacks = {id: lack for id, lack in asked if lack}
    for lack, count in Counter(lacks.values()).items():
        log.warning(
            "%s leaves out %s of %s instructions, for having %s.",
            setting.name.title(), f"{count:,}", f"{len(chosen):,}", lack,
        )  # fmt: skip
    return list(lacks)
