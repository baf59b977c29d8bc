"""Counting requests, tokens and dollars, and keeping to a budget."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from sharder.errors import BudgetReached
from sharder.models.base import Reply
from sharder.records import Record


class Usage(Record):
    """A total is null as soon as one of its parts is unknown."""

    requests: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0
    reasoning_tokens: int | None = 0
    """A part of `output_tokens`."""

    def __add__(self, other: "Usage | Reply") -> "Usage":
        totals = {}
        for name in ("input_tokens", "output_tokens", "reasoning_tokens", "cost"):
            mine, theirs = getattr(self, name), getattr(other, name)
            totals[name] = None if mine is None or theirs is None else mine + theirs
        requests = other.requests if isinstance(other, Usage) else 1
        return Usage(requests=self.requests + requests, **totals)


_NOTHING = Usage()
_tally: ContextVar[dict[str, Usage] | None] = ContextVar("tally", default=None)


@contextmanager
def tallying() -> Iterator[dict[str, Usage]]:
    """Add up, by role, the replies that the current job uses, cached or not."""
    usage: dict[str, Usage] = {}
    token = _tally.set(usage)
    try:
        yield usage
    finally:
        _tally.reset(token)


def tally(role: str, reply: Reply) -> None:
    if (usage := _tally.get()) is not None:
        usage[role] = usage.get(role, _NOTHING) + reply


class Claim(NamedTuple):
    """What a request asks of the budget, in dollars."""

    most: float
    likely: float
    """With a reply as long as the longest so far."""
    at_once: float
    """How many such requests may be in flight."""


class Meter:
    """What was really sent, by role. With `max_cost`, only a lone request can ever pass it."""

    def __init__(self, max_cost: float | None = None) -> None:
        self.max_cost, self.spent = max_cost, 0.0
        self.by_role: defaultdict[str, Usage] = defaultdict(Usage)
        self.reused: defaultdict[str, Usage] = defaultdict(Usage)
        """What was taken from other runs instead, and what it cost there."""
        self.adjustments = Counter[tuple[str, str]]()
        """How many replies had each adjustment, by model."""
        self._reserved = 0.0
        self._in_flight = Counter[Hashable]()
        self._settled = asyncio.Event()

    @property
    def total(self) -> Usage:
        return sum(self.by_role.values(), Usage())

    def status(self, failed: int) -> str:
        """The spend and the failures so far, for a progress bar."""
        costs = [usage.cost for usage in self.by_role.values()]
        known = sum(filter(None, costs))
        spend = f"${known:.2f}{'+' * (None in costs)}" if known else ""
        return f"{spend}  {failed:,} failed".strip() if failed else spend

    @asynccontextmanager
    async def reserving(self, whose: Hashable, claim: Callable[[], Claim]) -> AsyncIterator[None]:
        """Hold back the most that a request can cost until it is answered."""
        most = 0.0 if self.max_cost is None else await self._room_for(whose, claim, self.max_cost)
        self._reserved += most
        self._in_flight[whose] += 1
        try:
            yield
        finally:
            self._reserved -= most
            self._in_flight[whose] -= 1
            self._settled.set()

    async def _room_for(self, whose: Hashable, claim: Callable[[], Claim], cap: float) -> float:
        """The claim is made anew after each wait, since each reply can change it."""
        while True:
            most, likely, at_once = claim()
            if self._in_flight[whose] < at_once and self.spent + self._reserved + most <= cap:
                return most
            if not self._in_flight.total():
                if self.spent >= cap or self.spent + likely > cap:
                    raise self.budget_reached()
                return most
            self._settled.clear()
            await self._settled.wait()

    def budget_reached(self) -> BudgetReached:
        return BudgetReached(
            f"Stopped at ${self.spent:.2f}: the next request could pass --max-cost "
            f"${self.max_cost:.2f}. Run it again with a higher limit to go on."
        )

    def count(self, role: str, model: str, reply: Reply, charged: float) -> None:
        self.by_role[role] += reply
        self.adjustments.update((model, adjustment) for adjustment in reply.adjustments)
        self.spent += charged
