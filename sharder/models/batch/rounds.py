"""The rounds of a job that uses batches.

Resuming a job replays it from its stored replies. So each unit of work is played until it needs a
reply that is not stored. Those requests are submitted together, their replies are stored under the
usual keys, and `Job.run` plays the units again.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sharder.errors import SharderError
from sharder.models.base import Model, Reply, Request
from sharder.models.batch.ledger import BatchLedger, ledger_beside, open_ledger
from sharder.models.budget import Budget
from sharder.models.chain import Account, Link
from sharder.models.transports.api import Api
from sharder.support.progress import Progress

if TYPE_CHECKING:
    from sharder.models.batch.lane import Lane

log = logging.getLogger(__name__)

DIRECT_ROLES = ("user", "judge")
"""In batches, each of their requests would add a round to every turn."""
# In seconds. In between, the pause is a tenth of the wait so far.
SHORTEST_POLL = 0.05
LONGEST_POLL = 15.0


class Batched(Link):
    """While a job is in its rounds, it puts a request off, and raises `NotYet`."""

    def __init__(self, inner: Model, account: Account, rounds: "Rounds") -> None:
        super().__init__(inner, account)
        self._rounds = rounds

    async def complete(self, request: Request) -> Reply:
        if lane := self._rounds.lanes.get((self.account.label, self.account.transport.name)):
            lane.put_off(self.account.role, request)
        return await self.inner.complete(request)


class Rounds:
    _ledger: BatchLedger
    """Open while the rounds are under way."""

    def __init__(self, requests: Path | None, budget: Budget, progress: Progress, on: bool) -> None:
        """`on` is `--batch`. Even without it, an earlier command's batches are collected."""
        self._file = ledger_beside(requests) if requests else None
        self._budget, self._progress, self._on = budget, progress, on
        self._accounts = defaultdict[tuple[str, str], dict[str, Account]](dict)
        """By label and name, like the lanes, and then by role."""
        self.lanes: dict[tuple[str, str], Lane] = {}
        self._number = 0

    def admit(self, direct: Model, account: Account) -> Model:
        """The link to put after `Stored`."""
        if account.role in DIRECT_ROLES:
            return direct
        self._accounts[account.label, account.transport.name][account.role] = account
        return Batched(direct, account, self) if self._on else direct

    @asynccontextmanager
    async def under_way(self) -> AsyncIterator[None]:
        """First waits for earlier batches, whose requests would otherwise be paid for twice."""
        if not self._file or not (self._on or self._file.exists()):
            yield
            return
        with open_ledger(self._file) as self._ledger:
            lanes = self._open_lanes()
            try:
                for lane in lanes.values() if self._on else ():
                    await lane.api.check()
                await self._finish_earlier(lanes.values())
                self.lanes = lanes
                yield
            finally:
                self.lanes = {}

    async def collect(self) -> None:
        """Only wait for earlier batches, and store their replies."""
        async with self.under_way():
            pass

    @property
    def needs_introducing(self) -> bool:
        return any(lane.needs_introducing for lane in self.lanes.values())

    async def send(self) -> None:
        """Get replies to what has been put off. What gets none is put off again when replayed."""
        lanes, ledger = self.lanes.values(), self._ledger
        if self.needs_introducing:  # what is learnt about a model may change those requests
            for lane in (lane for lane in lanes if lane.needs_introducing):
                await lane.introduce()
        else:
            await self._submit(lanes)
        ledger.drop_unsent()

    async def _submit(self, lanes: "Collection[Lane]") -> None:
        for accounts in self._accounts.values():
            for account in accounts.values():
                account.first_replies.check()
        held_back = self._ledger.keep_within(self._budget.left)
        if not all(lane.is_affordable() for lane in lanes):
            raise self._budget.reached()
        self._number += 1
        log.info("Round %d: submitting %s requests in batches.", self._number, f"{_left(lanes):,}")
        if self._number == 1:
            log.info("A round can take a day. You may stop this command, and run it again later.")
        if held_back:
            log.warning(
                "%s requests wait for later rounds, since each is counted at its token limit. A "
                "higher --max-cost or a lower --max-tokens takes fewer rounds.", f"{held_back:,}",
            )  # fmt: skip
        await self._wait(lanes, f"Round {self._number}", submitting=True)

    def _open_lanes(self) -> "dict[tuple[str, str], Lane]":
        # Imported here because `openai` takes a second to load.
        from sharder.models.batch.lane import Lane

        lanes = {}
        for (label, name), accounts in self._accounts.items():
            if isinstance(transport := next(iter(accounts.values())).transport, Api):
                lanes[label, name] = Lane(accounts, transport, self._ledger)
            elif self._on:
                raise SharderError(f"--batch is for models at an endpoint, and {label} is not.")
        if self._on and not lanes:
            log.warning("--batch has no effect: a judge's requests are always sent directly.")
        return lanes

    async def _finish_earlier(self, lanes: "Collection[Lane]") -> None:
        ledger = self._ledger
        ledger.drop_unsent()
        if left := _left(lanes):
            log.info("Waiting for %s requests in the batches of an earlier command.", f"{left:,}")
            await self._wait(lanes, "Earlier batches", submitting=False)
        ledger.drop_unsent()
        if others := dict.fromkeys(batch.lane for batch in ledger.batches()):
            log.warning(
                "Batches for %s are pending too. A command with that model collects them.",
                ", ".join(others),
            )
        self._budget.promised = ledger.most_cost_of_batches()

    async def _wait(self, lanes: "Collection[Lane]", title: str, *, submitting: bool) -> None:
        started, left = time.monotonic(), _left(lanes)
        self._progress.start(title, left)
        while any([await lane.advance(submitting) for lane in lanes]):
            before, left = left, _left(lanes)
            self._progress.advance(before - left, "requests answered by the provider")
            await asyncio.sleep(
                min(SHORTEST_POLL + (time.monotonic() - started) / 10, LONGEST_POLL)
            )


def _left(lanes: "Collection[Lane]") -> int:
    return sum(lane.left() for lane in lanes)
