"""Which folder a run gets when the user names none."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from sharder.benchmark.runs.folder import Plan, Run, RunManifest
from sharder.benchmark.runs.participants import Participants
from sharder.benchmark.simulation.recipe import Conditions, as_flags
from sharder.errors import FileError
from sharder.records import digest
from sharder.store import places

log = logging.getLogger(__name__)


def default_folder(
    datasets: Sequence[str], conditions: Conditions, plan: Plan, participants: Participants
) -> Path:
    """Models and settings can be added to a run.

    Only other conditions need another folder, or a label that now stands for another model.
    """
    name = re.sub(r"[^\w.+-]", "_", "+".join(datasets))[:100]
    manifests = _local_manifests()
    # Grading a run again with another judge changes its conditions, but not its folder.
    clashes = {
        folder: participants.clash(Run(folder), manifest)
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
        log.info("This is a new run, since in %s, %s.", folder, clash)
        unusual["models"] = participants.settings(), participants.addresses
    new = places.RUNS / (f"{name}@{digest(unusual)[:6]}" if unusual else name)
    if new not in manifests:
        for folder, manifest in manifests.items():
            if not participants.clash(Run(folder), manifest):
                _say_why_it_is_new(folder, manifest, conditions, plan)
    return new


def _local_manifests() -> dict[Path, RunManifest]:
    manifests = {}
    for run in Run.local():
        try:
            manifests[run.folder] = run.manifest()
        except FileError as error:
            log.warning("%s", error)
    return manifests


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
