"""Plays a workload's trials concurrently, and stores each conversation as it ends."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from sharder.benchmark.runs.folder import RunWriter
from sharder.benchmark.runs.planning import Job, Workload
from sharder.benchmark.simulation.conversation import Conversation, Failure, Trial
from sharder.benchmark.simulation.episode import BaseEpisode, Environment
from sharder.benchmark.simulation.registry import setting_named
from sharder.errors import RequestFailed, ScoringError, Stop
from sharder.models.base import Model, NotYet
from sharder.models.meter import Usage
from sharder.models.session import Session
from sharder.models.token_limit import Limit
from sharder.records import ShardedInstruction
from sharder.support.concurrency import Breaker
from sharder.support.resources import Resources

log = logging.getLogger(__name__)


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
    replies: int = 0
    cut_off_replies: int = 0
    usage: dict[str, Usage] = field(default_factory=dict)
    """What it sent, by role."""
    adjustments: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many of the new replies had each of `Reply.adjustments`, by model."""
    reused: dict[str, Usage] = field(default_factory=dict)
    """The replies that it took from other runs, by role, and what they cost there."""
    failed_replies: Counter[str] = field(default_factory=Counter)
    """The endless ones and the broken tool calls, by `Turn.failure`."""


class Runner:
    def __init__(
        self,
        assistants: Mapping[str, Model],
        limits: Mapping[str, Limit],
        environment: Environment,
        writer: RunWriter,
        session: Session,
        resources: Resources,
    ) -> None:
        self._assistants, self._limits = assistants, limits
        self._environment, self._writer = environment, writer
        self._session, self._resources = session, resources
        self._meter, self._progress = (meter := session.meter), resources.progress
        self._outcome = EvaluationResult(
            writer.run.folder,
            usage=meter.by_role,
            adjustments=meter.adjustments,
            reused=meter.reused,
        )
        self._sums, self._counts = defaultdict[str, float](float), Counter[str]()
        self._breaker = Breaker()
        failed = [*(failure.trial for failure in writer.run.failures().values()), *writer.unscored]
        self._failed_before = {trial.key for trial in failed}
        self._to_do = 0
        self._failed: set[str] = set()
        # Apart from the loop's own threads, which slow scorers may fill.
        self._disk = ThreadPoolExecutor(1, "run")

    async def run(self, workload: Workload) -> EvaluationResult:
        # Their stored replies are found again, so only what was no measurement is paid for.
        self._writer.reopen([trial for trial in self._writer.unscored if trial in workload.plan])
        self._to_do = to_do = sum(len(job.trials) for job in self._undone(workload))
        self._outcome.already_done = workload.plan.size - to_do

        def jobs() -> Iterator[Job]:
            self._progress.start("Conversations", self._to_do)
            return self._in_order(workload)

        try:
            with self._disk:
                await self._session.rounds.for_each(jobs, self._do, self._resources)
        except Stop:
            log.warning("Stopping after %d of %d conversations.", self._outcome.finished, to_do)
            for cause, number in self._outcome.failures.most_common(10):
                log.warning("  %d failed: %s", number, cause)
            raise
        return self._outcome

    def _undone(self, workload: Workload) -> Iterator[Job]:
        def is_due(trial: Trial) -> bool:
            return not self._writer.is_done(trial) and not (
                self._failed and trial.key in self._failed
            )

        for job in workload.jobs():
            if trials := list(filter(is_due, job.trials)):
                yield replace(job, trials=trials)

    def _in_order(self, workload: Workload) -> Iterator[Job]:
        """What has failed before comes last, so that it cannot stop the rest for good."""
        retries = []
        for job in self._undone(workload):
            if self._failed_before and job.trials[0].key in self._failed_before:
                retries.append(job)
            else:
                yield job
        # If most of the run has a score, the retries are a hard remainder, and no broken server.
        if 2 * sum(len(job.trials) for job in retries) < workload.plan.size - len(self._failed):
            for label in workload.participants.assistants if retries else ():
                self._session.sender.first_replies("assistant", label).trust()
        yield from retries

    async def _do(self, job: Job) -> None:
        cause = None
        for trial in job.trials:
            try:
                # What continues a failed conversation fails with it, without asking again.
                conversation = None if cause else await self._play(job.instruction, trial)
            except NotYet:
                # Conversations that fail end rounds before the others, and seem to be all.
                self._breaker.succeeded()
                raise
            except (RequestFailed, ScoringError) as error:
                conversation, cause = None, str(error)
            record = conversation or Failure(trial=trial, cause=str(cause))
            await asyncio.wrap_future(self._disk.submit(self._writer.add, record))
            self._count(record)
            self._check(record)

    async def _play(self, instruction: ShardedInstruction, trial: Trial) -> Conversation:
        setting, earlier = setting_named(trial.setting), None
        if setting.continues:
            base = trial.replace(setting=setting.continues)
            if self._writer.is_done(base):
                earlier = await asyncio.wrap_future(self._disk.submit(self._writer.finished, base))
            else:
                earlier = await self._play(instruction, base)
        episode = BaseEpisode(
            instruction,
            setting,
            self._environment,
            assistant=trial.model,
            repeat=trial.repeat,
            earlier=earlier,
        )
        return await episode.play(self._assistants[trial.model], self._limits[trial.model])

    def _count(self, record: Conversation | Failure) -> None:
        if isinstance(record, Failure):
            self._outcome.failures[record.cause] += 1
            self._failed.add(record.trial.key)
        else:
            self._add(record)
        self._to_do -= 1
        self._progress.advance(status=self._status())

    def _add(self, conversation: Conversation) -> None:
        outcome, turns = self._outcome, conversation.own_turns
        outcome.finished += 1
        outcome.replies += len(turns)
        outcome.cut_off_replies += sum(turn.cut_off for turn in turns)
        outcome.failed_replies.update(turn.failure for turn in turns if turn.failure)
        if conversation.score is None:
            outcome.refusals[conversation.stop] += 1
        elif len(self._assistants) == 1:  # a mean over several models is nobody's score
            self._sums[conversation.trial.setting] += conversation.score
            self._counts[conversation.trial.setting] += 1

    def _check(self, record: Conversation | Failure) -> None:
        """Stop if nothing works any more."""
        if isinstance(record, Conversation) and record.score is not None:
            self._breaker.succeeded()
        elif record.trial.key not in self._failed_before:
            cause = record.cause if isinstance(record, Failure) else record.stop_detail
            self._breaker.failed(record.trial.id, cause or "it went on from one with no score")

    def _status(self) -> str:
        parts = [self._meter.status(self._outcome.failures.total())]
        parts += [f"{name} {self._sums[name] / n:.0f}" for name, n in self._counts.items()]
        return "  ".join(filter(None, parts))
