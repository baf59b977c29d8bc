"""Plays an evaluation on stored replies alone, to see how much of it is paid for already.

It sends nothing, and writes only to a temporary folder.
"""

import math
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from sharder.benchmark.runs.evaluation import Evaluation
from sharder.benchmark.runs.manifest import CellKey
from sharder.benchmark.runs.player import Player, Slot, chains
from sharder.benchmark.simulation.registry import setting_named
from sharder.errors import RequestFailed, ScoringError
from sharder.jobs.job import Job, Store
from sharder.jobs.options import Resources
from sharder.jobs.units import Unit
from sharder.models.base import PAPER_TOKENS, Limit, Model, NotYet, Reply, Request
from sharder.models.budget import Usage
from sharder.models.receipts import OtherRun
from sharder.models.watch import ServedNames
from sharder.store.attachments import Attachments

AT_ONCE = 32


@dataclass
class Rehearsal:
    turns: dict[str, float] = field(default_factory=dict)
    """By `Trial.key`, how many of its own turns are stored. Infinite if it can be finished."""
    unpaid: Usage = field(default_factory=Usage)
    """The stored replies that were used, and what they cost at the time."""


def rehearse(evaluation: Evaluation, runs: Counter[CellKey] | None) -> Rehearsal:
    experiment, run, rehearsal = evaluation.experiment, evaluation.run, Rehearsal()
    own = OtherRun("", run.requests_file, evaluation.labels.addresses)
    if not (others := [own] * own.file.exists() + evaluation.others):
        return rehearsal
    manifest, finished = evaluation.manifest(), run.finished_keys()
    undecided = dict.fromkeys(evaluation.labels.assistants, PAPER_TOKENS)
    manifest = manifest.replace(token_limits=undecided | manifest.token_limits)
    # A user's mitigation is not called, since it may send requests of its own.
    unknown = {label for label, (_, one) in evaluation.mitigated.items() if one.requests is None}
    slots = (
        slot for chain in chains(evaluation, runs) for slot in chain if slot.model not in unknown
    )
    units = (Unit(slot.id, slot) for slot in slots if slot.trial.key not in finished)

    async def play(slot: Slot) -> None:
        await _play(player, slot, limits[slot.model], rehearsal)

    with tempfile.TemporaryDirectory(prefix="sharder-") as folder:
        scratch, served = (
            Path(folder),
            ServedNames(manifest.served, same_models=experiment.same_models),
        )
        files = Attachments(scratch / "files", [run.folder / "files", *evaluation.folders])
        caches = scratch / "requests.sqlite", scratch / "scores.sqlite"
        store = Store(*caches, others, served, manifest.one_seed, manifest.apis)
        with Job(
            experiment,
            Resources(AT_ONCE),
            files,
            store,
            user=experiment.user,
            protocol=experiment.recipe.protocol,
            dry_run=True,
        ) as job:
            player = Player(evaluation, job)
            limits = player.limits(manifest)
            job.run("Rehearsing", units, play, evaluation.plan.size)
    rehearsal.unpaid = sum(job.budget.reused.values(), Usage())
    return rehearsal


async def _play(player: Player, slot: Slot, limit: Limit, rehearsal: Rehearsal) -> None:
    """A setting that goes on from another plays that one first."""
    first, earlier = setting_named(slot.setting).continues, None
    for link in [slot._replace(setting=first), slot] if first else [slot]:
        counting = _Counting(player.models[slot.model])
        try:
            earlier = await player.episode(link, earlier).play(counting, limit)
        except (NotYet, RequestFailed, ScoringError):
            rehearsal.turns[link.trial.key] = counting.replies
            return
        rehearsal.turns[link.trial.key] = math.inf


class _Counting(Model):
    def __init__(self, inner: Model) -> None:
        self.name, self._inner, self.replies = inner.name, inner, 0

    async def complete(self, request: Request) -> Reply:
        reply = await self._inner.complete(request)
        self.replies += 1
        return reply
