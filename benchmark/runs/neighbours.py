"""The other runs in `runs/`: the one that a command goes on with, and those that it reuses."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sharder.benchmark.runs.folder import Run
from sharder.benchmark.runs.labels import Labels
from sharder.benchmark.runs.manifest import Plan, RunManifest
from sharder.benchmark.simulation.recipe import Conditions, as_flags
from sharder.errors import FileError
from sharder.models.batch.ledger import pending_batches
from sharder.models.receipts import OtherRun
from sharder.models.transports.function import CODE_ADDRESS
from sharder.records import digest
from sharder.store import places

log = logging.getLogger(__name__)

IN_EVERY_REQUEST = ("temperature", "system_prompt", "hint")


def default_folder(
    datasets: Sequence[str], conditions: Conditions, plan: Plan, labels: Labels
) -> Path:
    """Models and settings can be added to a run.

    Only other conditions need another folder, or a label that now stands for another model.
    """
    name = re.sub(r"[^\w.+-]", "_", "+".join(datasets))[:100]
    manifests = _local_manifests(warn=True)
    # Grading a run again with another judge changes its conditions, but not its folder.
    clashes = {
        folder: labels.clash(Run(folder), manifest)
        for folder, manifest in manifests.items()
        if manifest.conditions == conditions and _is_named(folder, name)
    }
    fitting = [folder for folder, clash in clashes.items() if not clash]
    if len(fitting) > 1:  # the one that has most of this work comes first
        fitting.sort(key=lambda folder: -len(manifests[folder].planned().keys() & plan.cells()))
    if fitting:
        return fitting[0]
    unusual = conditions.differences(Conditions())
    for folder, clash in clashes.items():
        log.warning("This is a new run, since in %s, %s.", folder, clash)
        unusual["models"] = labels.settings(), labels.addresses
    new = places.RUNS / (f"{name}@{digest(unusual)[:6]}" if unusual else name)
    if new not in manifests:
        for folder, manifest in manifests.items():
            if not labels.clash(Run(folder), manifest):
                _say_why_it_is_new(folder, manifest, conditions, plan)
    return new


def ids_begun(out: Path | None, conditions: Conditions, models: Collection[str]) -> set[str]:
    """Of the run in `out`, or else of those in runs/ that this command might go on with."""
    if out:
        return Run(out).manifest().ids if Run(out).manifest_file.exists() else set()
    alike = (one for one in _local_manifests().values() if one.conditions == conditions)
    return {id for one in alike if not one.assistants.isdisjoint(models) for id in one.ids}


def runs_to_reuse(
    run: Run, conditions: Conditions, plan: Plan, labels: Labels, named: Sequence[Run], search: bool
) -> list[OtherRun]:
    """The `named` runs, and with `search` those in runs/, the nearest in their options first."""
    candidates = [(other, other.manifest()) for other in named]
    if search:
        local = ((Run(folder), manifest) for folder, manifest in _local_manifests().items())
        candidates += sorted(local, key=lambda one: len(one[1].conditions.differences(conditions)))
    others: dict[Path, OtherRun] = {}
    for other, manifest in candidates:
        if (folder := other.folder.resolve()) == run.folder.resolve() or folder in others:
            continue
        if not (obstacle := _obstacle(other, manifest, conditions, plan, labels)):
            limits = (*manifest.token_limits.values(), *manifest.earlier_limits)
            others[folder] = OtherRun(
                manifest.id, other.requests_file, _addresses(manifest), limits
            )
        elif other in named:
            log.warning("Nothing can be reused from %s: %s.", other.folder, obstacle)
    return list(others.values())


def with_batches_for(
    conditions: Conditions, labels: Labels, others: Sequence[OtherRun]
) -> Iterator[Run]:
    """Those whose pending batches may hold requests that this run would send too."""
    for other in (Run(one.file.parent) for one in others if pending_batches(one.file)):
        manifest = other.manifest()
        differences = manifest.conditions.differences(conditions).keys()
        if differences.isdisjoint(IN_EVERY_REQUEST) and not labels.clash(other, manifest):
            yield other


def _local_manifests(warn: bool = False) -> dict[Path, RunManifest]:
    manifests = {}
    for run in Run.local():
        try:
            manifests[run.folder] = run.manifest()
        except FileError as error:
            if warn:
                log.warning("%s", error)
    return manifests


def _obstacle(
    other: Run, manifest: RunManifest, conditions: Conditions, plan: Plan, labels: Labels
) -> str | None:
    if manifest.conditions.seed != conditions.seed:
        return "it has another --seed"
    if {id for theirs in manifest.plans for id in theirs.ids}.isdisjoint(plan.ids):
        return "it has none of these instructions"
    if not other.requests_file.is_file():
        return f"{other.requests_file.name} is gone"
    if not any(labels.addresses.get(label) == at for label, at in _addresses(manifest).items()):
        return "it has none of these models at the same endpoint"
    return None


def _is_named(folder: Path, name: str) -> bool:
    """With the datasets in any order, and with or without the mark of unusual conditions."""
    return sorted(folder.name.partition("@")[0].split("+")) == sorted(name.split("+"))


def _say_why_it_is_new(folder: Path, run: RunManifest, conditions: Conditions, plan: Plan) -> None:
    if run.assistants.isdisjoint(plan.models) or run.ids.isdisjoint(plan.ids):
        return
    if theirs := run.conditions.differences(conditions):
        log.info("This is a new run, since %s has %s.", folder, as_flags(theirs))
    else:
        log.info("This is a new run. To add to %s instead, give --out %s.", folder, folder)


def _addresses(manifest: RunManifest) -> Mapping[str, str]:
    """Of the models that are surely known by theirs. A function also depends on what it calls."""
    return {
        label: address
        for label, address in manifest.endpoints.items()
        if address and label not in manifest.moved and not address.startswith(CODE_ADDRESS)
    }
