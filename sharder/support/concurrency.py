"""Running many async jobs, from synchronous code."""

import asyncio
import gc
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from sharder.errors import BudgetReached, Stop
from sharder.support.termination import Termination, current_termination

T = TypeVar("T")

FAILURES_IN_A_ROW = 200
FAILING_INSTRUCTIONS = 3
OBJECTS_BETWEEN_COLLECTIONS = 50_000


async def for_each(jobs: Iterable[T], work: Callable[[T], Awaitable[None]], workers: int) -> None:
    """Do `work` on each job, `workers` at a time. Jobs are drawn lazily, so memory stays flat.

    An error cancels the other jobs, except a spent budget: what is in flight is already paid for.
    """
    remaining = iter(jobs)
    spent: list[BudgetReached] = []

    async def worker() -> None:
        try:
            for job in remaining:
                await work(job)
                if spent:
                    return
        except BudgetReached as error:
            spent.append(error)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(workers):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
    if spent:
        raise spent[0]


class Breaker:
    """Ends a job in which everything fails, since going on would only spend time and money."""

    def __init__(self) -> None:
        self._failing = Counter[str]()

    def succeeded(self) -> None:
        self._failing.clear()

    def failed(self, id: str, cause: str) -> None:
        self._failing[id] += 1
        in_a_row = self._failing.total()
        if in_a_row >= FAILURES_IN_A_ROW and len(self._failing) >= FAILING_INSTRUCTIONS:
            raise Stop(f"{in_a_row} tries in a row failed: {cause}")


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Python looks for cycles after every 700 new objects: a tenth of a busy job's CPU."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if usual[0] != OBJECTS_BETWEEN_COLLECTIONS:  # or another thread's job will restore it
            gc.set_threshold(*usual)


@_collecting_rarely()
def run_sync(job: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, but also in a notebook, where a loop is running already."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(job)
    if (termination := current_termination()) is None:
        return asyncio.run(job)
    try:
        result = asyncio.run(_cancelled_by(termination, job))
    except asyncio.CancelledError:
        if termination.received:
            raise KeyboardInterrupt from None
        raise
    if termination.received:  # just as the job ended; the command must not start another
        raise KeyboardInterrupt
    return result


async def _cancelled_by(termination: Termination, job: Coroutine[Any, Any, T]) -> T:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def cancel() -> None:
        task.cancel()
        loop.call_soon_threadsafe(lambda: None)  # wakes the loop

    termination.cancel = cancel
    try:
        return await job
    finally:
        termination.cancel = None


def _run_in_thread(job: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    task = loop.create_task(job)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(task.cancel)  # or it would go on spending
                raise
    finally:
        loop.close()
