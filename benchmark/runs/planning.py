"""The work that an `eval` command asks for, and whether it fits what its run already holds."""

import logging
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from itertools import groupby, islice
from pathlib import Path

from sharder.benchmark.runs.folder import Plan, Run, RunManifest, RunWriter, Snapshot
from sharder.benchmark.runs.limits import with_limits_of_format_1
from sharder.benchmark.runs.participants import Participants
from sharder.benchmark.runs.selection import identity
from sharder.benchmark.simulation.conversation import Trial
from sharder.benchmark.simulation.episode import system_prompt
from sharder.benchmark.simulation.mitigated import MitigatedModel
from sharder.benchmark.simulation.mitigations import Mitigation
from sharder.benchmark.simulation.recipe import Conditions, as_flags
from sharder.benchmark.simulation.registry import setting_named
from sharder.errors import SharderError
from sharder.models.base import Model
from sharder.models.reuse import Lender
from sharder.models.token_limit import REPLY_TOKENS, Limit
from sharder.records import ShardedInstruction, digest
from sharder.store.dataset import Dataset
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_named

log = logging.getLogger(__name__)

LEADING = 12
"""So many instructions take turns at first, so that no hard one can pass for a broken server."""


@dataclass(frozen=True)
class Job:
    """Trials that one worker does in order, because a later one continues an earlier one."""

    instruction: ShardedInstruction
    trials: list[Trial]


@dataclass(frozen=True)
class Workload:
    conditions: Conditions
    participants: Participants
    plan: Plan
    homes: dict[str, Dataset]
    """The dataset of each instruction, from which it is parsed only when it is needed."""
    leaving: set[str]
    """Those of the run that have failed, been rejected or removed, or been edited and left out."""
    folders: Sequence[Path]
    mitigated: Mapping[str, tuple[str, Mitigation]]
    """By its label in the plan, each plain model's label with a mitigation."""

    def instructions(self) -> Iterator[ShardedInstruction]:
        return (dataset[id] for id, dataset in self.homes.items())

    def with_mitigations(self, assistants: Iterable[Model]) -> dict[str, Model]:
        """The plain assistants, and each behind each mitigation, by label."""
        plain = {assistant.name: assistant for assistant in assistants}
        pairs = self.mitigated.items()
        return plain | {label: MitigatedModel(plain[model], one) for label, (model, one) in pairs}

    def limits(self, manifest: RunManifest, lenders: Sequence[Lender]) -> dict[str, Limit]:
        """Of the same assistants."""
        others = [limit for lender in lenders for limit in lender.limits]
        plain = {
            m: self.participants.limit_of(m, manifest, others) for m in self.participants.assistants
        }
        return plain | {label: plain[model] for label, (model, _) in self.mitigated.items()}

    def jobs(self) -> Iterator[Job]:
        """All settings of an instruction come together, so a stopped run is still paired."""
        chains: dict[str, list[str]] = {}
        settings = map(setting_named, self.plan.settings)
        for setting in sorted(settings, key=lambda setting: bool(setting.continues)):
            chains.setdefault(setting.continues or setting.name, []).append(setting.name)
        unfit = set(self.plan.unfit)

        def jobs_of(instruction: ShardedInstruction) -> Iterator[Job]:
            fit = [chain for first, chain in chains.items() if (first, instruction.id) not in unfit]
            return _jobs(instruction, self.plan, fit)

        instructions = self.instructions()
        leading = [job for one in islice(instructions, LEADING) for job in jobs_of(one)]
        yield from sorted(leading, key=lambda job: job.trials[0].repeat)
        for instruction in instructions:
            yield from jobs_of(instruction)


def _jobs(instruction: ShardedInstruction, plan: Plan, chains: list[list[str]]) -> Iterator[Job]:
    about = {"id": instruction.id, "content": instruction.content, "task": instruction.task}
    for model in plan.models:
        for chain in chains:
            for repeat in range(plan.runs):
                trials = [Trial(**about, model=model, setting=s, repeat=repeat) for s in chain]
                yield Job(instruction, trials)


def stored_manifest(run: Run, conditions: Conditions, participants: Participants) -> RunManifest:
    """The run's manifest, or a new one. Refuses a run that was made under other conditions."""
    if not run.manifest_file.exists():
        return RunManifest(id=uuid.uuid4().hex[:12], conditions=conditions)
    manifest = with_limits_of_format_1(run, run.manifest())
    old = manifest.conditions.differences(conditions)
    if old.keys() == {"max_tokens"} and (_is_raised(manifest, conditions) or not run.has_scores()):
        manifest = _with_new_limit(manifest, conditions, participants)
    elif old:
        new = conditions.differences(manifest.conditions)
        raise SharderError(
            f"{run.folder} was run with {as_flags(old)}, and this command has {as_flags(new)}. "
            "Their results cannot be mixed: use the same options, or another --out."
        )
    if clash := participants.clash(run, manifest):
        raise SharderError(
            f"In {run.folder}, {clash}. Their results cannot be mixed: use another --out, or give "
            "the model a label of its own under [models.LABEL] in sharder.toml. If it has only "
            "moved, add --same-models."
        )
    return manifest


def _is_raised(manifest: RunManifest, conditions: Conditions) -> bool:
    stored = manifest.conditions.max_tokens or min(manifest.token_limits.values(), default=0)
    return conditions.protocol != "paper" and (conditions.max_tokens or REPLY_TOKENS) >= stored


def _with_new_limit(
    manifest: RunManifest, conditions: Conditions, participants: Participants
) -> RunManifest:
    limits, new = manifest.token_limits, conditions.max_tokens or REPLY_TOKENS
    return manifest.replace(
        conditions=conditions,
        token_limits={
            label: limit
            for label, limit in limits.items()
            if label not in participants.assistants or limit > new
        },
        earlier_limits=tuple(sorted({*manifest.earlier_limits, *limits.values()})),
    )


def enrol(workload: Workload, writer: RunWriter, scoring: Scoring) -> None:
    """Record a workload's plan, models and instructions in its run."""
    run = writer.run
    manifest = stored_manifest(run, workload.conditions, workload.participants)
    tasks = _snapshot_all(workload, writer, scoring)
    folders = (*manifest.folders, *(str(folder.resolve()) for folder in workload.folders))
    if leaving := workload.leaving:
        log.warning(
            "%d instructions of %s have since failed a check, or been rejected, removed or "
            "edited. They leave its reports until they are evaluated again.",
            len(leaving), run.folder,
        )  # fmt: skip
    manifest = workload.participants.recorded_in(manifest).replace(
        tasks=manifest.tasks | tasks,
        versions=tuple(
            dict.fromkeys([*manifest.versions, metadata.version("instruction-sharder")])
        ),
        folders=tuple(dict.fromkeys(folders)),
        plans=tuple(dict.fromkeys([*manifest.plans, workload.plan])),
        datasets=_taken(workload, manifest),
        withdrawn=tuple(sorted(leaving.union(manifest.withdrawn).difference(workload.plan.ids))),
    )
    run.save_manifest(manifest)


def _taken(workload: Workload, manifest: RunManifest) -> dict[str, tuple[str, ...]]:
    taken = dict(manifest.datasets)
    for dataset, ids in groupby(workload.homes, workload.homes.__getitem__):
        name = identity(dataset)
        taken[name] = tuple(dict.fromkeys([*taken.get(name, ()), *ids]))
    return taken


def _snapshot_all(workload: Workload, writer: RunWriter, scoring: Scoring) -> dict[str, int]:
    run, tasks, edited = writer.run, dict[str, int](), 0
    known = {
        s.instruction.id: (s.instruction.content, digest(s.system), _status(s.instruction))
        for s in run.snapshots()
    }
    for instruction in workload.instructions():
        name, system = instruction.task, system_prompt(instruction, workload.conditions)
        tasks[name] = tasks.get(name) or task_named(name).grader_version(scoring)
        now = (instruction.content, digest(system), _status(instruction))
        before = known.get(instruction.id)
        if before and before[0] == now[0] and before[1] != now[1]:
            raise SharderError(
                f"The {name} prompt has changed since {run.folder} was run. Use another --out."
            )
        if before != now:
            writer.add(Snapshot(instruction=instruction, system=system))
            edited += bool(before and before[0] != now[0])
    if edited:
        log.warning(
            "%d instructions have changed since they were last run in %s. They are run again, and "
            "their old conversations are left out of its reports.", edited, run.folder,
        )  # fmt: skip
    return tasks


def _status(instruction: ShardedInstruction) -> str:
    """Reports count checks and reviews, so a change in them is worth a new snapshot."""
    return digest(instruction.review, {name: v.passed for name, v in instruction.standing.items()})
