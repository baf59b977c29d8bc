"""Plays an experiment on stored replies alone, to see how much of it is paid for already.

It sends nothing, and writes only to a temporary folder.
"""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sharder.benchmark.runs.folder import Run
from sharder.benchmark.runs.planning import Job, Workload, stored_manifest
from sharder.benchmark.simulation.conversation import Trial
from sharder.benchmark.simulation.episode import BaseEpisode, Environment
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.services import Services
from sharder.errors import RequestFailed, ScoringError
from sharder.models.base import Model, NotYet, Reply, Request
from sharder.models.meter import Usage
from sharder.models.reuse import Lender, open_lenders
from sharder.models.session import Session
from sharder.models.spec import PYTHON, ModelLike, address_of, spec_of
from sharder.models.token_limit import PAPER_TOKENS, Limit
from sharder.models.watch import ServedNames
from sharder.store.attachments import Attachments
from sharder.store.cache import Cache
from sharder.support.concurrency import for_each, run_sync
from sharder.workers.local import HERE
from sharder.workflows.evaluate import Experiment, environment_for

AT_ONCE = 32


@dataclass
class Rehearsal:
    turns: dict[str, float] = field(default_factory=dict)
    """By `Trial.key`, how many of its own turns are stored. Infinite if it can be finished."""
    unpaid: Usage = field(default_factory=Usage)
    """The stored replies that were used, and what they cost at the time."""


def rehearse(
    experiment: Experiment, workload: Workload, run: Run, others: Sequence[Lender]
) -> Rehearsal:
    own = Lender("", run.requests_file, workload.participants.addresses)
    lenders = [own, *others] if own.file.exists() else others
    if not lenders:
        return Rehearsal()
    with tempfile.TemporaryDirectory(prefix="sharder-") as folder:
        return run_sync(_rehearse(experiment, workload, run, lenders, Path(folder)))


async def _rehearse(
    experiment: Experiment, workload: Workload, run: Run, lenders: Sequence[Lender], scratch: Path
) -> Rehearsal:
    rehearsal, finished = Rehearsal(), run.finished_keys()
    experiment = replace(
        experiment,
        user=experiment.user and _silenced(experiment.user),
        judge=experiment.judge and _silenced(experiment.judge),
    )

    # A user's mitigation is not called, since it may send requests of its own.
    unknown = {label for label, (_, one) in workload.mitigated.items() if one.requests is None}

    async def play(job: Job) -> None:
        if job.trials[0].model in unknown:
            return
        for trial in (trial for trial in job.trials if trial.key not in finished):
            await _play(
                job, trial, players[trial.model], limits[trial.model], environment, rehearsal
            )

    with (
        Cache(scratch / "requests.sqlite") as replies,
        Cache(scratch / "scores.sqlite") as scores,
        open_lenders(lenders) as stored,
    ):
        session = Session(replies, opener=_Silent, lenders=stored)
        models = workload.participants.assistants
        assistants = {
            label: session.model(_silenced(m), "assistant") for label, m in models.items()
        }
        manifest = stored_manifest(run, workload.conditions, workload.participants)
        manifest = workload.participants.recorded_in(manifest)
        undecided = dict.fromkeys(assistants, PAPER_TOKENS)
        manifest = manifest.replace(token_limits=undecided | manifest.token_limits)
        limits = workload.limits(manifest, lenders)
        session.sender.served = ServedNames(manifest.served, same_models=experiment.same_models)
        players = workload.with_mitigations(assistants.values())
        files = Attachments(scratch / "files", [run.folder / "files", *workload.folders])
        services = Services(session, HERE, scores)
        environment = environment_for(experiment, workload, services, files)
        await for_each(workload.jobs(), play, AT_ONCE)
    rehearsal.unpaid = sum(session.meter.reused.values(), Usage())
    return rehearsal


async def _play(
    job: Job,
    trial: Trial,
    assistant: Model,
    limit: Limit,
    environment: Environment,
    rehearsal: Rehearsal,
) -> None:
    """A setting that goes on from another plays that one first."""
    setting, earlier = setting_named(trial.setting), None
    chain = [setting_named(setting.continues), setting] if setting.continues else [setting]
    for link in chain:
        counting, key = _Counting(assistant), trial.replace(setting=link.name).key
        episode = BaseEpisode(
            job.instruction,
            link,
            environment,
            assistant=trial.model,
            repeat=trial.repeat,
            earlier=earlier,
        )
        try:
            earlier = await episode.play(counting, limit)
        except (NotYet, RequestFailed, ScoringError):
            rehearsal.turns[key] = counting.replies
            return
        rehearsal.turns[key] = math.inf


class _Silent(Model):
    """Stands in for a model, with no need of its key."""

    def __init__(self, model: ModelLike) -> None:
        self.name, self.address = spec_of(model).name.removeprefix(PYTHON), address_of(model)

    async def complete(self, request: Request) -> Reply:
        raise NotYet


def _silenced(model: ModelLike) -> ModelLike:
    """A session opens a named model itself, but takes an object as it is."""
    return _Silent(model) if isinstance(model, Model) else model


class _Counting(Model):
    def __init__(self, inner: Model) -> None:
        self.name, self._inner, self.replies = inner.name, inner, 0

    async def complete(self, request: Request) -> Reply:
        reply = await self._inner.complete(request)
        self.replies += 1
        return reply
