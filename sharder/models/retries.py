"""How long to go on trying one request."""

import random
import time

from sharder.models.faults import Fault

# All in seconds.
PATIENCE = 90.0
RATE_LIMIT_PATIENCE = 900.0
FIRST_CONTACT_PATIENCE = 2.0
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 10.0

OVERSIZED_TRIES = 5
INTERRUPTED_TRIES = 3


class Patience:
    """Rate limits are counted apart, so that a long one leaves time for the next hiccup."""

    def __init__(self) -> None:
        self._lost: dict[bool, float] = {}
        self._backoff = FIRST_PAUSE
        self._oversized = 0

    def pause_after(self, fault: Fault, sent_at: float, reached: bool) -> float | None:
        """The seconds to wait before the next try, or None to give up."""
        self._oversized += fault.is_oversized
        if self._oversized == OVERSIZED_TRIES:
            return None
        limited = fault.is_rate_limit
        most = RATE_LIMIT_PATIENCE if limited else PATIENCE if reached else FIRST_CONTACT_PATIENCE
        pause = max(fault.retry_after or 0, self.backoff())
        # The clock starts at the first fault, however long the server had worked before it.
        lost = self._lost[limited] + time.monotonic() - sent_at if limited in self._lost else 0.0
        self._lost[limited] = lost + pause
        return pause if lost + (fault.retry_after or 0) < most else None

    def backoff(self) -> float:
        """A pause that is about twice the last."""
        pause = self._backoff * random.uniform(0.5, 1)
        self._backoff = min(2 * self._backoff, LONGEST_PAUSE)
        return pause
