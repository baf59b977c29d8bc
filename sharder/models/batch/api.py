"""What a provider's batch API must do, in the terms of OpenAI's, and how much it takes at once."""

import asyncio
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import IO, TypeVar

from openai.types import Batch

from sharder.errors import SharderError, Stop
from sharder.models.transports.api import Api
from sharder.models.transports.faults import Fault
from sharder.models.transports.pacing import FIRST_CONTACT_PATIENCE, Patience
from sharder.records import Json

T = TypeVar("T")

ENDED = ("completed", "failed", "expired", "cancelled")

# In seconds.
OUTAGE_PATIENCE = 3600.0
"""A wait of a day must outlast a short loss of the network."""
CALL_TIMEOUT = 600.0
"""For a connection that has gone silent. A large file may take longer, as long as it moves."""


FIRST_PAUSE = 0.25
LONGEST_PAUSE = 600.0
QUEUE_PATIENCE = 48 * 3600.0
"""By then, any batch of somebody else's that filled the queue has ended."""

_CAP = re.compile(r"limit\D{0,12}(\d[\d,]*)")

MOST_REQUESTS = 50_000
MOST_BYTES = 50_000_000
"""Providers take 100 to 200 MB. A smaller file needs less memory, and is sooner sent again."""
MARGIN = 0.9
"""Of a cap that the provider names, since our count of tokens is rough."""
GROWTH = 1.25


class BatchApi(ABC):
    """A call is tried for as long as that can help. One that is turned down raises its `Fault`."""

    def __init__(self, endpoint: Api, sdk: ModuleType) -> None:
        self._endpoint, self._sdk = endpoint, sdk

    @abstractmethod
    def line(self, key: str, body: Json) -> bytes:
        """One request of a batch's file."""

    @abstractmethod
    async def upload(self, file: IO[bytes]) -> str:
        """Returns the file's id."""

    @abstractmethod
    async def find(self, file: str) -> Batch | None:
        """The batch that was made from a file, if one was. It has no id while that is unsure."""

    @abstractmethod
    async def retrieve(self, id: str) -> Batch: ...

    @abstractmethod
    async def _fetch(self, id: str, target: IO[bytes]) -> None: ...

    @abstractmethod
    async def delete(self, file: str) -> None: ...

    @abstractmethod
    async def _list(self) -> object: ...

    @abstractmethod
    async def _create(self, file: str) -> Batch: ...

    async def download(self, id: str, target: IO[bytes]) -> None:
        """Append a file of results to `target`, whole."""
        start = target.tell()

        async def afresh() -> None:
            target.seek(start)
            target.truncate()
            await self._fetch(id, target)

        await self._persist(afresh)

    async def check(self) -> None:
        """Find out, for nothing, whether there is a batch API."""
        url = self._endpoint.url
        missing = f"{url} has no batch API. Run the command without --batch."
        try:
            listed = await self._persist(self._list)
        except Fault as fault:
            if fault.status in (401, 403):
                raise self.stop_for(fault) from None
            raise SharderError(missing) from None
        if not isinstance(listed, dict) or "data" not in listed:
            raise SharderError(missing)

    async def create(self, file: str) -> Batch | None:
        """None if the answer was lost. The batch may then exist, so only `find` may follow."""

        async def send() -> Batch | None:
            try:
                with self._endpoint.faults_of(self._sdk):
                    made = await self._create(file)
            except Fault as fault:
                if _is_passing(fault) and not fault.is_rate_limit:
                    return None
                raise
            return made if getattr(made, "id", None) else None

        return await self._persist(send)

    def stop_for(self, fault: Fault) -> Stop:
        """The error for a fault that no batch will get past."""
        final, endpoint = self._endpoint.final(fault), self._endpoint
        if isinstance(final, Stop) and fault.status not in (404, 405):
            return final
        return Stop(f"{endpoint.url} does not take a batch for {endpoint.name} ({fault}).")

    async def _persist(self, call: Callable[[], Awaitable[T]]) -> T:
        endpoint, patience, first_fault = self._endpoint, Patience(), None
        while True:
            try:
                with endpoint.faults_of(self._sdk):
                    return await call()
            except Fault as fault:
                if not _is_passing(fault):
                    raise
                first_fault = first_fault or time.monotonic()
                most = OUTAGE_PATIENCE if endpoint.reached else FIRST_CONTACT_PATIENCE
                if time.monotonic() - first_fault + (fault.retry_after or 0) > most:
                    raise Stop(
                        f"{endpoint.url} does not answer ({fault}). Any batches that it has go on, "
                        "and the same command collects them."
                    ) from None
                await asyncio.sleep(max(fault.retry_after or 0, patience.backoff()))


def is_queue_full(fault: Fault) -> bool:
    return "token_limit_exceeded" in fault.complaint or "enqueued token" in fault.complaint


def _is_passing(fault: Fault) -> bool:
    return fault.status != 501 and not is_queue_full(fault) and fault.final("", "") is None


class Room:
    """A provider's cap on queued tokens is learnt from its refusals."""

    def __init__(self) -> None:
        self.requests = MOST_REQUESTS
        """In one batch."""
        self.tokens = self.cap = math.inf
        """In all of our batches together: what we allow ourselves, and what the provider does."""
        self._pause, self._paused_until = FIRST_PAUSE, 0.0
        self._full_since: float | None = None

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    @property
    def is_hopeless(self) -> bool:
        return self._full_since is not None and time.monotonic() - self._full_since > QUEUE_PATIENCE

    def overflowed(self, queued: int, fault: Fault) -> None:
        """If the cap does not explain it, we count too few tokens, or others use the queue too."""
        if named := _CAP.search(fault.message.lower()):
            self.cap = int(named[1].replace(",", ""))
        within_cap = MARGIN * self.cap
        if queued <= self.tokens:  # or it was sent before we last made less room
            self.tokens = within_cap if queued > within_cap else max(1, queued / 2)
            self._paused_until = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
        self._full_since = self._full_since or time.monotonic()

    def sufficed(self) -> None:
        self.tokens = min(GROWTH * self.tokens + 1, MARGIN * self.cap)
        self._pause, self._paused_until, self._full_since = FIRST_PAUSE, 0.0, None
