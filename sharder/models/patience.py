"""How long to go on trying one request."""

import random
import time
from collections import Counter, defaultdict

from sharder.models.faults import Fault

FEWEST_TRIES = 3
"""However long each took: a proxy may cut off a slow reply once, and not the next time."""

# All in seconds.
PATIENCE = 90.0
RATE_LIMIT_PATIENCE = 900.0
FIRST_CONTACT_PATIENCE = 2.0
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 10.0


class Patience:
    """Rate limits are counted apart, so that a long one leaves time for the next hiccup."""

    def __init__(self) -> None:
        self._lost = defaultdict[bool, float](float)
        self._tries = Counter[bool]()

    def pause_after(self, fault: Fault, sent_at: float, reached: bool) -> float | None:
        """The seconds to wait before the next try, or None to give up."""
        limited = fault.status == 429
        most = RATE_LIMIT_PATIENCE if limited else PATIENCE if reached else FIRST_CONTACT_PATIENCE
        backoff = min(FIRST_PAUSE * 2 ** min(self._tries.total(), 16), LONGEST_PAUSE)
        pause = max(fault.retry_after or 0, backoff * random.uniform(0.5, 1))
        self._tries[limited] += 1
        self._lost[limited] += time.monotonic() - sent_at
        if self._lost[limited] >= most and self._tries[limited] >= FEWEST_TRIES:
            return None
        self._lost[limited] += pause
        return pause
