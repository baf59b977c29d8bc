"""One model's batches: submitting them, finding them again after a kill, and collecting them."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, NoReturn

from openai.types import Batch

from sharder.errors import RequestFailed, RequestRefused, Stop
from sharder.models.base import NotYet, Request
from sharder.models.batch.api import ENDED, MOST_BYTES, Room, is_queue_full
from sharder.models.batch.ledger import BatchLedger, Entry, PendingBatch, Setback
from sharder.models.batch.results import Results, as_sent
from sharder.models.chain import Account
from sharder.models.gate import Kind, NoMeasurement, classify
from sharder.models.transports.api import Api
from sharder.models.transports.faults import Fault, fault_in

log = logging.getLogger(__name__)

LISTING_DELAY = 30.0
"""In seconds. A batch that is not in the provider's list by then was never created."""
LOST_IN_A_ROW = 5


class Lane:
    def __init__(self, accounts: dict[str, Account], endpoint: Api, ledger: BatchLedger) -> None:
        """`accounts` are the model's, by role."""
        self._accounts, self._any_account = accounts, next(iter(accounts.values()))
        label = self._any_account.label
        self.name = label if label == endpoint.name else f"{label} ({endpoint.name})"
        self.api = endpoint.batches()
        self._endpoint, self._ledger = endpoint, ledger
        self._room, self._lost = Room(), 0
        if adjustments := ledger.dialect(self.name):
            endpoint.dialect = endpoint.dialect_with(adjustments)
        self._is_known = adjustments is not None
        self.needs_introducing = False

    def put_off(self, role: str, request: Request) -> NoReturn:
        """Note the request for the next batch, unless an earlier one has ended it with an error."""
        account = self._in_batches(role)
        if error := self._ledger.setback(key := account.key(request)).error():
            raise error
        self._ledger.add(self.name, key, role, account.budget.bound(account, request), request)
        self.needs_introducing = not self._is_known
        raise NotYet

    async def introduce(self) -> None:
        """Send a job's first requests directly, until one is answered.

        That shows in seconds, and not in a day, what the model rejects and whether it answers.
        """
        ledger, endpoint = self._ledger, self._endpoint
        first, self.needs_introducing = next(ledger.entries(self.name, None)), False
        account = self._accounts[first.role]
        try:
            reply = await account.sending().complete(first.request)
            account.keep(first.request, reply, first.key)
            if classify(reply) is not Kind.ANSWER:
                return
        except NoMeasurement as error:
            ledger.note(first.key, Setback().ended_by(error))
            return
        except (RequestFailed, RequestRefused):
            pass  # some models take batches only
        ledger.save_dialect(self.name, endpoint.dialect.adjustments)
        self._is_known = True

    def is_affordable(self) -> bool:
        """Whether its first unsent request may be sent, if it has one."""
        if (first := self._first_unsent()) is None:
            return True
        account = self._in_batches(first.role)
        return account.budget.affords_one(account, first.bound)

    def left(self) -> int:
        """How many of its requests the provider has yet to answer."""
        return self._ledger.size(self.name) - sum(batch.answered for batch in self._batches())

    async def advance(self, submitting: bool) -> bool:
        """Do what can be done now. Returns whether there is more to wait for."""
        for batch in self._batches():
            with self._explained(batch):
                await self._follow(batch, submitting)
        while submitting and not self._room.is_paused and await self._submit():
            pass
        return bool(self._batches() or (submitting and self._first_unsent()))

    def _in_batches(self, role: str) -> Account:
        """An earlier command's batch may have used the model in another role."""
        account = self._accounts.get(role, self._any_account)
        return replace(account, role=role, price=account.price and account.price.in_batches())

    def _batches(self) -> list[PendingBatch]:
        return [batch for batch in self._ledger.batches() if batch.lane == self.name]

    def _first_unsent(self) -> Entry | None:
        return next(self._ledger.entries(self.name, None), None)

    async def _submit(self) -> bool:
        """One batch, if there is room for one. Returns whether another may follow."""
        queued = sum(batch.tokens for batch in self._batches())
        adjustments = self._endpoint.dialect.adjustments
        with tempfile.TemporaryFile(dir=self._ledger.path.parent) as file:
            requests, tokens, last = self._fill(file, queued)
            if last is None:
                return False
            try:
                uploaded = await self.api.upload(file)
            except Fault as fault:
                if fault.status != 413 or requests == 1:
                    raise self.api.stop_for(fault) from None
                self._room.requests = requests // 2
                return True
        batch = PendingBatch(
            lane=self.name,
            file=uploaded,
            submitted_at=time.time(),
            requests=requests,
            tokens=tokens,
            queued=queued + tokens,
            adjustments=adjustments,
        )
        self._ledger.open(batch, last)
        try:
            if created := await self.api.create(uploaded):
                self._ledger.update(batch.replace(id=created.id, status=created.status))
        except Fault as fault:
            await self._turned_down(batch, fault)
        return True

    def _fill(self, file: IO[bytes], queued: int) -> tuple[int, int, Entry | None]:
        """Write the unsent requests that fit. Returns their number, their tokens, and the last."""
        endpoint, requests, tokens, last = self._endpoint, 0, 0, None
        for entry in self._ledger.entries(self.name, None):
            body = endpoint.dialect.body(endpoint.name, as_sent(entry, self._ledger))
            line = self.api.line(entry.key, body)
            size = entry.bound.read // 2  # the bound is about twice the real count
            fits = file.tell() + len(line) <= MOST_BYTES and requests < self._room.requests
            # With nothing else under way, even a request that seems too large is worth a try.
            if (last or queued) and not (fits and queued + tokens + size <= self._room.tokens):
                break
            file.write(line)
            requests, tokens, last = requests + 1, tokens + size, entry
        return requests, tokens, last

    async def _follow(self, batch: PendingBatch, is_ours: bool) -> None:
        found = await (self.api.retrieve(batch.id) if batch.id else self.api.find(batch.file))
        if found is None:
            if time.time() - batch.submitted_at > LISTING_DELAY:
                await self._never_created(batch)
            return
        counts, self._lost = found.request_counts, 0
        answered = (counts.completed or 0) + (counts.failed or 0) if counts else 0
        if (now := batch.replace(id=found.id, status=found.status, answered=answered)) != batch:
            self._ledger.update(now)
        if found.status in ENDED and batch.id:
            await self._collect(now, found)
            if found.status == "cancelled" and is_ours:
                raise Stop(
                    f"Somebody cancelled the batch {found.id}. Its finished replies are stored, "
                    "and the same command submits the rest."
                )

    async def _collect(self, batch: PendingBatch, ended: Batch) -> None:
        files = [file for file in (ended.output_file_id, ended.error_file_id) if file]
        if not files and (fault := self._objection(ended)):
            await self._turned_down(batch, fault)
            return
        with tempfile.TemporaryFile(dir=self._ledger.path.parent) as lines:
            for file in files:
                await self.api.download(file, lines)
            lines.seek(0)
            Results(self._endpoint, self._ledger, self._in_batches, batch).store(lines, ended)
        self._any_account.cache.sync()
        await self._close(batch, resubmit=False)
        self._ledger.save_dialect(self.name, self._endpoint.dialect.adjustments)
        self._room.sufficed()
        if ended.status in ("expired", "failed"):
            log.warning(
                "The batch %s has %s. What it lacks is asked again.", ended.id, ended.status
            )

    def _objection(self, ended: Batch) -> Fault | None:
        """Why it failed, if the same batch would fail again."""
        for error in (ended.errors and ended.errors.data) or ():
            fault = fault_in(error.to_dict(), 400)
            is_final = isinstance(self._endpoint.final(fault), Stop)
            if is_final or is_queue_full(fault) or _is_too_large(fault):
                return fault
        return None

    async def _turned_down(self, batch: PendingBatch, fault: Fault) -> None:
        """None of its requests was run, so they can go into smaller batches, or later ones."""
        room = self._room
        await self._close(batch, resubmit=True)
        if is_queue_full(fault):
            is_first = room.tokens == room.cap
            room.overflowed(batch.queued, fault)
            if is_first:
                log.info("The provider's queue for %s is full, so batches take turns.", self.name)
            if batch.requests == 1 and batch.tokens > room.cap and (entry := self._first_unsent()):
                error = RequestFailed(f"the prompt is larger than the batch queue ({fault})")
                self._ledger.note(entry.key, Setback().ended_by(error))
                self._ledger.drop(entry)
            if room.is_hopeless:
                raise Stop(f"The batch queue for {self.name} has been full for days ({fault}).")
        elif _is_too_large(fault) and batch.requests > 1:
            room.requests = min(room.requests, batch.requests // 2)
        else:
            raise self.api.stop_for(fault)

    async def _never_created(self, batch: PendingBatch) -> None:
        await self._close(batch, resubmit=True)
        self._lost += 1
        if self._lost >= LOST_IN_A_ROW:
            raise Stop(
                f"{self._endpoint.url} failed {self._lost} times in a row to create a batch."
            )

    async def _close(self, batch: PendingBatch, *, resubmit: bool) -> None:
        self._ledger.close(batch, resubmit=resubmit)
        await self.api.delete(batch.file)

    @contextlib.contextmanager
    def _explained(self, batch: PendingBatch) -> Iterator[None]:
        """A batch may have been paid for, so only the user may give it up."""
        try:
            yield
        except Fault as fault:
            raise Stop(
                f"{self._endpoint.url} does not give the batch {batch.id or batch.file} or its "
                f"replies ({fault}). Use the endpoint and key that submitted it. To give up all "
                f"pending batches, and pay for their requests again, delete {self._ledger.path}."
            ) from None


def _is_too_large(fault: Fault) -> bool:
    codes = ("maximum_requests_exceeded", "too_many_tasks", "maximum_input_file_size_exceeded")
    return fault.status == 413 or any(code in fault.complaint for code in codes)
