"""How fast requests go to an endpoint, and how long to go on trying one."""

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from sharder.models.transports.faults import Fault

# All in seconds.
PATIENCE = 90.0
RATE_LIMIT_PATIENCE = 900.0
FIRST_CONTACT_PATIENCE = 2.0
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 10.0

OVERSIZED_TRIES = 5


class Patience:
    """Rate limits are counted apart, so that a long one leaves time for the next hiccup."""

    def __init__(self) -> None:
        self._lost: dict[bool, float] = {}
        self._backoff = FIRST_PAUSE
        self._oversized = 0

    def pause_after(self, fault: Fault, reached: bool) -> float | None:
        """The seconds to wait before the next try, or None to give up."""
        self._oversized += fault.is_oversized
        if self._oversized == OVERSIZED_TRIES:
            return None
        limited = fault.is_rate_limit
        most = RATE_LIMIT_PATIENCE if limited else PATIENCE if reached else FIRST_CONTACT_PATIENCE
        pause = max(fault.retry_after or 0, self.backoff())
        # The clock starts at the first fault, however long the server had worked before it.
        took = time.monotonic() - fault.sent_at
        lost = self._lost[limited] + took if limited in self._lost else 0.0
        self._lost[limited] = lost + pause
        return pause if lost + (fault.retry_after or 0) < most else None

    def backoff(self) -> float:
        """A pause that is about twice the last."""
        pause = self._backoff * random.uniform(0.5, 1)
        self._backoff = min(2 * self._backoff, LONGEST_PAUSE)
        return pause


class Throttle:
    """Halves the requests in flight at a rate limit, and lets them grow again on success."""

    def __init__(self, rpm: float | None) -> None:
        self._interval = 60 / rpm if rpm else 0.0
        self._next_start = 0.0
        self._paused_until = 0.0
        self._limit = math.inf
        self._last_cut = 0.0
        self._in_flight = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        while self._in_flight >= self._limit:
            self._queue.append(turn := asyncio.Future[None]())
            await turn
        self._in_flight += 1
        try:
            await self._pace()
            yield
        finally:
            self._in_flight -= 1
            self._wake()

    def succeeded(self) -> None:
        # About four more slots for each full round of requests.
        self._limit += min(1.0, 4 / self._limit)

    def rate_limited(self, sent_at: float, retry_after: float | None) -> None:
        now = time.monotonic()
        self._paused_until = max(self._paused_until, now + (retry_after or 0.0))
        # Requests sent before the last cut are part of the burst that caused it.
        if sent_at >= self._last_cut:
            self._limit = max(1.0, min(self._limit, self._in_flight + 1) / 2)
            self._last_cut = now

    async def _pace(self) -> None:
        """Book a start, and another if the server has asked for a pause in the meantime."""
        while True:
            now = time.monotonic()
            start = max(now, self._next_start, self._paused_until)
            self._next_start = start + self._interval
            if start > now:
                await asyncio.sleep(start - now)
            if self._paused_until <= start:
                return

    def _wake(self) -> None:
        free = self._limit - self._in_flight
        while self._queue and free > 0:
            if not (turn := self._queue.popleft()).done():
                turn.set_result(None)
                free -= 1


_THROTTLES: WeakValueDictionary[tuple[str, float | None], Throttle] = WeakValueDictionary()


def throttle_for(url: str, rpm: float | None) -> Throttle:
    """The one throttle that all models at an endpoint share."""
    return _THROTTLES.setdefault((url, rpm), Throttle(rpm))
