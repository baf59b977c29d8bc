"""The one loop over units of work: concurrency, progress, failures, and rounds of batches."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Generic, TypeVar

from sharder.errors import BudgetReached, RequestFailed, ScoringError, Stop
from sharder.models.base import NotYet
from sharder.models.budget import Budget

if TYPE_CHECKING:
    from sharder.jobs.job import Job

log = logging.getLogger(__name__)

T = TypeVar("T")

FAILURES_IN_A_ROW = 200
FAILING_INSTRUCTIONS = 3
FIRST_UNITS = 4
"""Under a cap, only so many start before one has shown what it costs."""


@dataclass(frozen=True, slots=True)
class Unit(Generic[T]):
    """A piece of work. There may be millions, so it should be small."""

    id: str
    """Of its instruction."""
    subject: T
    then: "Unit[T] | None" = None
    """It builds on this one, so it comes next, and fails with it."""
    is_retry: bool = False
    """It failed in an earlier command, so to fail again says nothing about the server."""


class Loop(Generic[T]):
    """One call of `Job.run`."""

    def __init__(
        self,
        job: "Job",
        work: Callable[[T], Awaitable[str | None]],
        failed: Callable[[T, str], Awaitable[None]] | None,
        status: Callable[[], str],
    ) -> None:
        self._job, self._work, self._failed, self._status = job, work, failed, status
        self._done = 0
        self._streak = Counter[str]()
        """The units that have come to nothing since one last worked, by instruction."""

    async def run(self, title: str, units: Iterable[Unit[T]], total: int) -> None:
        job, left = self._job, iter(units)
        try:
            async with job.rounds.under_way():
                while True:
                    job.progress.start(title, total - self._done)
                    if not (put_off := await self._attempt(left)):
                        return
                    await job.rounds.send()
                    left = chain(put_off, left)
        except Stop:
            if self._done:
                log.warning("Stopping after %d of %d.", self._done - job.failures.total(), total)
            for cause, number in job.failures.most_common(10):
                log.warning("  %d failed: %s", number, cause)
            raise

    async def _attempt(self, units: Iterator[Unit[T]]) -> list[Unit[T]]:
        """Returns those that wait for a batch. Units are drawn lazily, so memory stays flat."""
        rounds, pace = self._job.rounds, _Pace(self._job.budget)
        put_off, spent = list[Unit[T]](), list[BudgetReached]()

        async def worker() -> None:
            try:
                while True:
                    await pace.turn()
                    if spent or rounds.needs_introducing or not (unit := next(units, None)):
                        break
                    with pace.working():
                        put_off.extend(await self._do(unit))
                    await asyncio.sleep(0)  # stored replies never wait, and Ctrl-C must get a turn
            except BudgetReached as error:  # what is in flight is paid for, so it may finish
                spent.append(error)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._job.resources.concurrency):
                    workers.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        if spent:
            raise spent[0]
        return put_off

    async def _do(self, unit: Unit[T] | None) -> list[Unit[T]]:
        """Returns what is left of it for the next round."""
        budget = self._job.budget
        while unit:
            started = budget.started
            try:
                cause = await self._work(unit.subject)
            except NotYet:
                self._streak.clear()  # failures end rounds before the rest, and seem to be all
                self._job.progress.advance(0)
                return [unit]
            except (RequestFailed, ScoringError) as error:
                await self._fail(unit, str(error))
                self._watch(unit, str(error), has_sent=budget.started > started)
                break
            self._advance()
            self._watch(unit, cause, has_sent=budget.started > started)
            unit = unit.then
        return []

    async def _fail(self, unit: Unit[T] | None, cause: str) -> None:
        if unit and not self._job.failures:
            log.warning("The first failure, on %s: %s", unit.id, cause)
        while unit:
            self._job.failures[cause] += 1
            if self._failed:
                await self._failed(unit.subject, cause)
            self._advance()
            unit = unit.then

    def _watch(self, unit: Unit[T], cause: str | None, has_sent: bool) -> None:
        """Ends a job in which nothing works any more, since it would only spend time and money.

        A unit that sent no request, such as a stored one that is replayed, says nothing about that.
        """
        if cause is None:
            self._streak.clear()
        elif has_sent and not unit.is_retry:
            self._streak[unit.id] += 1
            in_a_row = self._streak.total()
            if in_a_row >= FAILURES_IN_A_ROW and len(self._streak) >= FAILING_INSTRUCTIONS:
                raise Stop(f"{in_a_row} tries in a row failed: {cause}")

    def _advance(self) -> None:
        self._done += 1
        self._job.progress.advance(status=self._line())

    def _line(self) -> str:
        costs = [usage.cost for usage in self._job.budget.by_role.values()]
        known, failed = sum(filter(None, costs)), self._job.failures.total()
        spend = f"${known:.2f}{'+' * (None in costs)}" if known else ""
        return "  ".join(filter(None, (spend, f"{failed:,} failed" * bool(failed), self._status())))


class _Pace:
    """Under a cap, no more units are begun than the money that is left is likely to finish.

    Else the cap would find every worker halfway through one, with nothing to show for it.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget, self._before = budget, budget.spent
        self._active = self._paid = 0
        self._ended = asyncio.Event()

    async def turn(self) -> None:
        while self._active and not self._has_room:
            self._ended.clear()
            await self._ended.wait()

    @contextmanager
    def working(self) -> Iterator[None]:
        started, self._active = self._budget.started, self._active + 1
        try:
            yield
        finally:
            self._active -= 1
            self._paid += self._budget.started > started
            self._ended.set()

    @property
    def _has_room(self) -> bool:
        if self._budget.max_cost is None:
            return True
        usual = (self._budget.spent - self._before) / (self._paid + self._active / 2)
        return self._active < self._paid + FIRST_UNITS and self._active * usual < self._budget.left


class InOrder(Generic[T]):
    """Gives results back in the order of their places, whichever is done first."""

    def __init__(self) -> None:
        self.waiting: dict[int, T] = {}
        self._next = 0

    def add(self, place: int, result: T) -> list[T]:
        """Returns those whose turn has come."""
        self.waiting[place], start = result, self._next
        while self._next in self.waiting:
            self._next += 1
        return [self.waiting.pop(one) for one in range(start, self._next)]
