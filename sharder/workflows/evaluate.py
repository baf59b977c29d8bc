"""`sharder eval`: play what a run still lacks, and store each conversation as it ends."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sharder.benchmark.precision.design import Design
from sharder.benchmark.precision.targets import design_for, learn, with_wave
from sharder.benchmark.report.metrics import Estimate
from sharder.benchmark.runs.evaluation import Evaluation, Experiment
from sharder.benchmark.runs.folder import Run, RunWriter
from sharder.benchmark.runs.manifest import CellKey
from sharder.benchmark.runs.neighbours import with_batches_for
from sharder.benchmark.runs.player import Player, Slot, as_unit, chains
from sharder.benchmark.simulation.conversation import Conversation, Failure
from sharder.benchmark.simulation.registry import setting_named
from sharder.jobs.job import Job, Store
from sharder.jobs.options import USUAL, Grading, Resources
from sharder.jobs.units import Unit
from sharder.models.base import PAPER_TOKENS
from sharder.models.budget import Usage
from sharder.support.event_loop import run_sync
from sharder.workflows.open_dataset import open_datasets
from sharder.workflows.regrade import regrade_outdated

log = logging.getLogger(__name__)

LINE_SECONDS = 0.5


@dataclass
class EvaluationResult:
    """What one call of `evaluate` did."""

    folder: Path
    already_done: int = 0
    finished: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    """By cause."""
    refusals: Counter[str] = field(default_factory=Counter)
    """Conversations that the server or the token limit left without a score, by stop reason."""
    failed_replies: Counter[str] = field(default_factory=Counter)
    """The endless ones and the broken tool calls, by `Turn.failure`."""
    usage: dict[str, Usage] = field(default_factory=dict)
    """What it sent, by role."""
    reused: dict[str, Usage] = field(default_factory=dict)
    """The replies that it took from other runs, by role, and what they cost there."""
    adjustments: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many of the new replies had each of `Reply.adjustments`, by model."""
    targets: dict[str, Estimate | None] = field(default_factory=dict)
    """With `precision`, each figure that was to be known."""
    shortfall: str = ""
    """Why they are not known as well as was asked, if they are not."""

    def __fspath__(self) -> str:
        """So that it can be given wherever a run is wanted."""
        return str(self.folder)


def evaluate(experiment: Experiment, resources: Resources = USUAL) -> EvaluationResult:
    """Do what the experiment's run still lacks. Calling it again resumes, and retries failures."""
    evaluation = Evaluation(experiment, open_datasets(experiment.datasets, experiment.search))
    run, recipe = evaluation.run, experiment.recipe
    for other in with_batches_for(evaluation.conditions, evaluation.labels, evaluation.others):
        _collect_batches(other, evaluation, resources)
    with run.writing() as writer:
        files, served = (
            run.attachments(evaluation.folders),
            run.served_names(experiment.same_models),
        )
        manifest = evaluation.manifest()
        caches = run.requests_file, run.scores_file
        store = Store(
            *caches, evaluation.others, served, manifest.one_seed, manifest.apis, run.tools_file
        )
        with Job(
            experiment, resources, files, store, user=experiment.user, protocol=recipe.protocol
        ) as job:
            player = Player(evaluation, job)
            regrade_outdated(writer, job)
            evaluation.record(writer, job.grader.scoring)
            _decide_papers_limits(evaluation, player)
            return _Recorder(evaluation, player, writer, job).play_all()


def _collect_batches(other: Run, evaluation: Evaluation, resources: Resources) -> None:
    """Into the run that submitted them, from which this one then reuses the replies."""
    log.info("%s has batches pending whose replies this run can reuse.", other.folder)
    with other.writing():
        store = Store(other.requests_file, served=other.served_names(), apis=other.manifest().apis)
        waiting = Resources(progress=resources.progress)
        with Job(Grading(), waiting, other.attachments(), store) as job:
            for model in evaluation.labels.assistants.values():
                job.model(model, "assistant")
            run_sync(job.rounds.collect())


def _decide_papers_limits(evaluation: Evaluation, player: Player) -> None:
    run = evaluation.run
    for label in evaluation.labels.assistants:
        if label not in run.manifest().token_limits:
            limit, manifest = run_sync(player.papers_limit(label)), run.manifest()
            earlier = tuple(sorted({*manifest.earlier_limits, PAPER_TOKENS}))
            limits = manifest.token_limits | {label: limit}
            run.save_manifest(manifest.replace(token_limits=limits, earlier_limits=earlier))


class _Recorder:
    def __init__(self, evaluation: Evaluation, player: Player, writer: RunWriter, job: Job) -> None:
        self._evaluation, self._player, self._writer, self._job = evaluation, player, writer, job
        self._limits, budget = player.limits(writer.run.manifest()), job.budget
        self._result = EvaluationResult(
            writer.run.folder,
            failures=job.failures,
            usage=budget.by_role,
            reused=budget.reused,
            adjustments=budget.adjustments,
        )
        self._sums, self._counts = defaultdict[str, float](float), Counter[str]()
        self._design: Design | None = None
        self._line, self._line_at = "", 0.0
        self._tried = set[str]()
        """The trials that this command has left with no score. Only the next tries them again."""
        failed = [*(failure.trial for failure in writer.run.failures().values()), *writer.unscored]
        self._failed_before = {trial.key for trial in failed}

    def play_all(self) -> EvaluationResult:
        run, result = self._writer.run, self._result
        if (design := design_for(self._evaluation)) is None:
            plan = self._evaluation.plan
            self._play_wave(Counter(dict.fromkeys(plan.cells(), plan.runs)), self._means)
            return result
        self._design = design
        while True:
            run.save_manifest(with_wave(run.manifest(), design))
            self._play_wave(design.runs, lambda: self._widest(design))
            if not design.grow():
                break
        result.targets = {one.name: design.estimate(one) for one in design.targets}
        result.shortfall = design.shortfall
        return result

    def _play_wave(self, runs: Counter[CellKey], status: Callable[[], str]) -> None:
        writer, result, failures = self._writer, self._result, self._job.failures
        # Their stored replies are found again, so only what was no measurement is paid for.
        planned = (
            one for one in writer.unscored if one.repeat < runs[one.model, one.setting, one.id]
        )
        writer.reopen([one for one in planned if one.key not in self._tried])
        to_do = sum(map(len, self._undone(runs))) if writer.size else runs.total()
        result.already_done = runs.total() - to_do - result.finished - failures.total()
        units = self._units(runs)
        self._job.run("Conversations", units, self._play, to_do, failed=self._failed, status=status)

    def _undone(self, runs: Counter[CellKey]) -> Iterator[list[Slot]]:
        for chain in chains(self._evaluation, runs):
            left = [slot for slot in chain if not self._writer.is_done(slot.trial)]
            if left and not (self._tried and left[0].trial.key in self._tried):
                yield left

    def _units(self, runs: Counter[CellKey]) -> Iterator[Unit[Slot]]:
        """What has failed before comes last, so that it cannot stop the rest for good."""
        retries = []
        for chain in self._undone(runs):
            if self._failed_before and chain[0].trial.key in self._failed_before:
                retries.append(chain)
            else:
                yield as_unit(chain)
        # If most of the run has a score, the retries are a hard remainder, and no broken server.
        if 0 < 2 * sum(map(len, retries)) < runs.total() - self._job.failures.total():
            for model in self._evaluation.labels.assistants.values():
                self._job.model(model, "assistant").account.first_replies.trust()
        yield from (as_unit(chain, is_retry=True) for chain in retries)

    async def _play(self, slot: Slot) -> str | None:
        episode = self._player.episode(slot, await self._earlier(slot))
        conversation = await episode.play(self._player.models[slot.model], self._limits[slot.model])
        self._writer.add(conversation)
        self._count(conversation)
        if conversation.score is None:
            return conversation.stop_detail or "it went on from one with no score"
        return None

    async def _earlier(self, slot: Slot) -> Conversation | None:
        """The conversation that this one continues. It need not be in the plan."""
        if not (setting := setting_named(slot.setting).continues):
            return None
        if self._writer.is_done((base := slot._replace(setting=setting)).trial):
            return self._writer.finished(base.trial)
        model, limit = self._player.models[slot.model], self._limits[slot.model]
        return await self._player.episode(base).play(model, limit)

    async def _failed(self, slot: Slot, cause: str) -> None:
        self._tried.add(slot.trial.key)
        self._writer.add(Failure(trial=slot.trial, cause=cause))

    def _count(self, conversation: Conversation) -> None:
        result = self._result
        result.finished += 1
        result.failed_replies.update(
            turn.failure for turn in conversation.own_turns if turn.failure
        )
        if conversation.score is None:
            result.refusals[conversation.stop] += 1
            self._tried.add(conversation.trial.key)
        elif self._design:
            learn(self._design, conversation)
        elif len(self._player.models) == 1:  # a mean over several models is nobody's score
            self._sums[conversation.trial.setting] += conversation.score
            self._counts[conversation.trial.setting] += 1

    def _widest(self, design: Design) -> str:
        """The interval that is furthest from its target."""
        if time.monotonic() > self._line_at:
            found = filter(None, map(design.so_far, design.targets))
            if widest := max(found, key=lambda one: one[1], default=None):
                self._line = f"{widest[0]:.1f} ± {widest[1]:.1f}, until ± {design.points:g}"
            self._line_at = time.monotonic() + LINE_SECONDS
        return self._line

    def _means(self) -> str:
        return "  ".join(f"{name} {self._sums[name] / n:.0f}" for name, n in self._counts.items())
