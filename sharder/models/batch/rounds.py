"""Does a job in rounds of batches, with the job's own loop.

Resuming a job replays it from its stored replies. So each item is played until it needs a reply
that is not stored. Those requests are submitted together, their replies are stored under the usual
keys, and the items are played again.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import count, takewhile
from typing import TYPE_CHECKING, TypeVar

from sharder.errors import SharderError
from sharder.models.account import Payer
from sharder.models.base import Model, NotYet, Request
from sharder.models.batch.ledger import BatchLedger, ledger_beside, open_ledger
from sharder.models.sender import Sender
from sharder.support.concurrency import for_each
from sharder.support.progress import Progress
from sharder.support.resources import Resources

if TYPE_CHECKING:
    from sharder.models.batch.lane import Lane

log = logging.getLogger(__name__)

T = TypeVar("T")

DIRECT_ROLES = ("user", "judge")
"""In batches, each of their requests would add a round to every turn."""

# In seconds. In between, the pause is a tenth of the wait so far.
SHORTEST_POLL = 0.05
LONGEST_POLL = 15.0


class Rounds:
    def __init__(self, sender: Sender) -> None:
        self._sender, self._account = sender, sender.account
        self._models: dict[tuple[str, str], Model] = {}
        """By label and name."""
        self._lanes: dict[tuple[str, str], Lane] = {}
        """Empty if requests are sent directly."""

    def admit(self, role: str, label: str, model: Model) -> None:
        if role not in DIRECT_ROLES:
            self._models.setdefault((label, model.name), model)

    def put_off(self, payer: Payer, model: Model, key: str, request: Request) -> None:
        """Raises, unless the request is to be sent at once."""
        if payer.role not in DIRECT_ROLES and (lane := self._lanes.get((payer.label, model.name))):
            lane.put_off(payer.role, key, request)

    async def for_each(
        self,
        jobs: Callable[[], Iterable[T]],
        work: Callable[[T], Awaitable[None]],
        resources: Resources,
    ) -> None:
        """Do `work` on each job. `jobs` gives those that are left, and is called for each round.

        Even without `resources.batch`, an earlier command's batches are waited for first, since
        their requests would otherwise be paid for twice.
        """
        file = ledger_beside(self._account.cache.path) if self._account.cache.path else None
        if file and (resources.batch or file.exists()):
            with open_ledger(file) as ledger:
                lanes = await self._open_lanes(ledger, resources.batch)
                await self._finish_earlier(ledger, [*lanes.values()], resources.progress)
                if resources.batch:
                    self._lanes = lanes
                    await self._in_rounds(ledger, jobs, work, resources)
                    return
        await for_each(jobs(), work, resources.concurrency)

    async def collect(self, progress: Progress) -> None:
        """Wait for an earlier command's batches, and store their replies."""
        if (requests := self._account.cache.path) and ledger_beside(requests).exists():
            with open_ledger(ledger_beside(requests)) as ledger:
                lanes = await self._open_lanes(ledger, batch=False)
                await self._finish_earlier(ledger, [*lanes.values()], progress)

    async def _open_lanes(self, ledger: BatchLedger, batch: bool) -> "dict[tuple[str, str], Lane]":
        # Imported here because `openai` takes a second to load.
        from sharder.models.batch.lane import Lane
        from sharder.models.endpoint import EndpointModel

        lanes = {}
        for (label, name), model in self._models.items():
            if isinstance(model, EndpointModel):
                lanes[label, name] = Lane(label, model, ledger, self._sender)
            elif batch:
                raise SharderError(f"--batch is for models at an endpoint, and {label} is not.")
        if batch and not lanes:
            log.warning("--batch has no effect: a judge's requests are always sent directly.")
        for lane in lanes.values() if batch else ():
            await lane.api.check()
        return lanes

    async def _finish_earlier(
        self, ledger: BatchLedger, lanes: "list[Lane]", progress: Progress
    ) -> None:
        ledger.drop_unsent()
        if requests := sum(lane.left() for lane in lanes):
            log.info(
                "Waiting for %s requests in the batches of an earlier command.", f"{requests:,}"
            )
            await _wait(lanes, progress, "Earlier batches", submitting=False)
        ledger.drop_unsent()
        if others := dict.fromkeys(batch.lane for batch in ledger.batches()):
            log.warning(
                "Batches for %s are pending too. A command with that model collects them.",
                ", ".join(others),
            )
            self._account.meter.spent += ledger.most_cost_of_batches()

    async def _in_rounds(
        self,
        ledger: BatchLedger,
        jobs: Callable[[], Iterable[T]],
        work: Callable[[T], Awaitable[None]],
        resources: Resources,
    ) -> None:
        lanes, meter, numbers = [*self._lanes.values()], self._account.meter, count(1)
        while True:
            ledger.drop_unsent()
            left = takewhile(lambda _: not any(one.needs_introducing for one in lanes), jobs())
            finished = await _play(left, work, resources)
            strangers = [lane for lane in lanes if lane.needs_introducing]
            if finished and not strangers:
                return
            for lane in strangers:
                await lane.introduce()
            # What has just been learnt about a model may change the requests that were put off.
            if strangers:
                continue
            self._sender.check()
            if meter.max_cost is not None and not ledger.keep_within(meter.max_cost - meter.spent):
                raise meter.budget_reached()
            number, requests = next(numbers), sum(lane.left() for lane in lanes)
            log.info("Round %d: submitting %s requests in batches.", number, f"{requests:,}")
            if number == 1:
                log.info(
                    "A round can take a day. You may stop this command, and run it again later."
                )
            await _wait(lanes, resources.progress, f"Round {number}", submitting=True)


async def _play(
    jobs: Iterable[T], work: Callable[[T], Awaitable[None]], resources: Resources
) -> bool:
    """Take each job as far as the stored replies go. Returns whether all were finished."""
    finished = True

    async def attempt(job: T) -> None:
        nonlocal finished
        try:
            await work(job)
        except NotYet:
            finished = False
            resources.progress.advance(0)

    await for_each(jobs, attempt, resources.concurrency)
    return finished


async def _wait(lanes: "list[Lane]", progress: Progress, title: str, *, submitting: bool) -> None:
    started, left = time.monotonic(), sum(lane.left() for lane in lanes)
    progress.start(title, left)
    while any([await lane.advance(submitting) for lane in lanes]):
        before, left = left, sum(lane.left() for lane in lanes)
        progress.advance(before - left, "requests answered by the provider")
        await asyncio.sleep(min(SHORTEST_POLL + (time.monotonic() - started) / 10, LONGEST_POLL))
