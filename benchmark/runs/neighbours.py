"""The other runs whose replies a run may reuse."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sharder.benchmark.runs.folder import Run, RunManifest
from sharder.benchmark.runs.planning import Workload
from sharder.benchmark.simulation.recipe import Conditions
from sharder.errors import FileError
from sharder.models.batch.ledger import pending_batches
from sharder.models.function import CODE_ADDRESS
from sharder.models.reuse import Lender

log = logging.getLogger(__name__)

IN_EVERY_REQUEST = ("temperature", "system_prompt", "hint")


def lenders_for(
    run: Run, workload: Workload, named: Sequence[Run], *, search: bool
) -> list[Lender]:
    """The `named` runs, and with `search` those in runs/, the nearest in their options first."""
    candidates = [(other, other.manifest()) for other in named]
    if search:
        candidates += sorted(
            _local_runs(), key=lambda pair: len(pair[1].conditions.differences(workload.conditions))
        )
    lenders: dict[Path, Lender] = {}
    for other, manifest in candidates:
        if (folder := other.folder.resolve()) == run.folder.resolve() or folder in lenders:
            continue
        if not (obstacle := _obstacle(other, manifest, workload)):
            limits = (*manifest.token_limits.values(), *manifest.earlier_limits)
            lenders[folder] = Lender(manifest.id, other.requests_file, _addresses(manifest), limits)
        elif other in named:
            log.warning("Nothing can be reused from %s: %s.", other.folder, obstacle)
    return list(lenders.values())


def ids_begun(out: Path | None, conditions: Conditions, models: Collection[str]) -> set[str]:
    """Of the run in `out`, or else of those in runs/ that this command might go on with."""
    if out:
        return Run(out).manifest().ids if Run(out).manifest_file.exists() else set()
    alike = (manifest for _, manifest in _local_runs() if manifest.conditions == conditions)
    return {id for one in alike if not one.assistants.isdisjoint(models) for id in one.ids}


def with_batches_for(workload: Workload, lenders: Sequence[Lender]) -> list[Run]:
    """The lenders whose pending batches may hold requests that this run would send too."""
    runs = []
    for other in (Run(lender.file.parent) for lender in lenders if pending_batches(lender.file)):
        manifest = other.manifest()
        differences = manifest.conditions.differences(workload.conditions).keys()
        if differences.isdisjoint(IN_EVERY_REQUEST) and not workload.participants.clash(
            other, manifest
        ):
            runs.append(other)
    return runs


def _local_runs() -> list[tuple[Run, RunManifest]]:
    runs = []
    for run in Run.local():
        try:
            runs.append((run, run.manifest()))
        except FileError:
            continue  # the user was told of it when the folder was chosen
    return runs


def _obstacle(other: Run, manifest: RunManifest, workload: Workload) -> str | None:
    if manifest.conditions.seed != workload.conditions.seed:
        return "it has another --seed"
    if {id for plan in manifest.plans for id in plan.ids}.isdisjoint(workload.plan.ids):
        return "it has none of these instructions"
    if not other.requests_file.is_file():
        return f"{other.requests_file.name} is gone"
    ours = workload.participants.addresses
    if not any(ours.get(label) == address for label, address in _addresses(manifest).items()):
        return "it has none of these models at the same endpoint"
    return None


def _addresses(manifest: RunManifest) -> Mapping[str, str]:
    """Of the models that are surely known by theirs. A function also depends on what it calls."""
    return {
        label: address
        for label, address in manifest.endpoints.items()
        if address and label not in manifest.moved and not address.startswith(CODE_ADDRESS)
    }
