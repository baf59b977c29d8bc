"""Counting requests, tokens and dollars, and keeping to `--max-cost`."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import starmap
from typing import NamedTuple

from sharder.errors import BudgetReached, SharderError
from sharder.models.adjustments import BROKEN_CALL
from sharder.models.base import Reply, Request
from sharder.models.parameters import tier_in
from sharder.models.prices import Price
from sharder.models.receipts import Receipt
from sharder.records import Record

# Fewer than any real text has, so that a budget errs on the safe side.
BYTES_PER_TOKEN = 2
BEYOND_THE_LIMIT = 3
"""Where the limit does not bound the bill, a reply is taken to cost so many of the longest."""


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
    """Add up, by role, the replies that the current conversation uses, cached or not."""
    usage: dict[str, Usage] = {}
    token = _tally.set(usage)
    try:
        yield usage
    finally:
        _tally.reset(token)


def tally(role: str, reply: Reply) -> None:
    if (usage := _tally.get()) is not None:
        usage[role] = usage.get(role, _NOTHING) + reply


@dataclass(frozen=True)
class Payer:
    """A model in one role."""

    role: str
    label: str
    price: Price | None


class Bound(NamedTuple):
    """The most tokens that a request can read and write, and the most dollars that it can cost."""

    read: int
    written: int
    cost: float


class Budget:
    """What was really sent, and what it cost. Only a lone request can ever pass `max_cost`."""

    def __init__(self, max_cost: float | None, earlier: Iterable[Receipt] = ()) -> None:
        self.max_cost, self.spent = max_cost, 0.0
        self.promised = 0.0
        """The most that pending batches of other commands can cost."""
        self.by_role: defaultdict[str, Usage] = defaultdict(Usage)
        self.reused: defaultdict[str, Usage] = defaultdict(Usage)
        """What was taken from other runs instead, and what it cost there."""
        self.adjustments = Counter[tuple[str, str]]()
        """How many replies had each adjustment, by model."""
        self.started = 0
        """Requests, answered or not."""
        self.in_flight = Counter[tuple[str, str]]()
        """By role and model, like the next two."""
        self._replies = Counter[tuple[str, str]]()
        self._longest = Counter[tuple[str, str]]()
        """The most tokens in a reply. Some servers bill reasoning beyond the limit."""
        self._last_tier: dict[str, str | None] = {}
        """By model. An account may be served at a dearer tier without asking for it."""
        self._unpriced = defaultdict[str, list[tuple[int, int]]](list)
        self._reserved = 0.0
        self._settled = asyncio.Event()
        for receipt in earlier if max_cost is not None else ():
            self._count(receipt)
            if not (receipt.charged or receipt.reused) and (reply := receipt.reply).cost is None:
                tokens = reply.input_tokens or 0, reply.output_tokens or 0
                self._unpriced[receipt.model].append(receipt.most_tokens or tokens)

    @property
    def total(self) -> Usage:
        return sum(self.by_role.values(), Usage())

    @property
    def left(self) -> float:
        return math.inf if self.max_cost is None else self.max_cost - self.spent - self.promised

    def admit(self, payer: Payer) -> None:
        if payer.price:  # an earlier command that lacked the price spent money too
            self.spent += sum(starmap(payer.price.cost, self._unpriced.pop(payer.label, ())))
        elif self.max_cost is not None:
            raise SharderError(
                f"--max-cost needs the price of {payer.label}, which is unknown. Give it in "
                f"dollars per million tokens: --price {payer.label}=INPUT,OUTPUT."
            )

    def bound(self, payer: Payer, request: Request) -> Bound:
        texts = [str(value) for message in request.messages for value in message.values()]
        if request.tools:
            texts += [str(request.tools), *request.earlier_reasoning]
        read = math.ceil(sum(len(text.encode()) + 8 for text in texts) / BYTES_PER_TOKEN)
        longest = self._longest[payer.role, payer.label]
        written = BEYOND_THE_LIMIT * longest if longest > request.max_tokens else request.max_tokens
        if (price := payer.price) is None:
            return Bound(read, written, 0.0)
        tiers = {None, tier_in(request.params), self._last_tier.get(payer.label)}
        return Bound(read, written, max(price.at_tier(t).cost(read, written) for t in tiers))

    @asynccontextmanager
    async def reserving(self, payer: Payer, request: Request) -> AsyncIterator[None]:
        """Hold back the most that a request can cost until it is answered."""
        most = 0.0 if self.max_cost is None else await self._room_for(payer, request)
        self._reserved += most
        self.started += 1
        self.in_flight[payer.role, payer.label] += 1
        try:
            yield
        finally:
            self._reserved -= most
            self.in_flight[payer.role, payer.label] -= 1
            self._settled.set()

    def charge(
        self, payer: Payer, request: Request, reply: Reply, at: datetime | None = None
    ) -> Reply:
        """Count a reply that has just come, or was written `at` an earlier time. Adds its cost."""
        reply = _priced(_with_reasoning_counted(reply), payer.price, at)
        self._count(self.receipt(payer, request, reply))
        self.by_role[payer.role] += reply
        self.adjustments.update((payer.label, adjustment) for adjustment in reply.adjustments)
        return reply

    def receipt(self, payer: Payer, request: Request, reply: Reply) -> Receipt:
        """A reply whose tokens the server did not count is charged the most that it can cost."""
        charged, most_tokens = reply.cost or 0.0, None
        if reply.input_tokens is None or reply.output_tokens is None:
            if BROKEN_CALL in reply.adjustments and reply.raw:  # the error shows what was written
                request = replace(request, max_tokens=len(reply.raw.encode()))
            bound = self.bound(payer, request)
            charged, most_tokens = bound.cost if reply.cost is None else reply.cost, bound[:2]
        return Receipt(
            role=payer.role,
            model=payer.label,
            charged=charged,
            reply=reply,
            most_tokens=most_tokens,
        )

    def affords_one(self, payer: Payer, bound: Bound) -> bool:
        """A lone request may start if a reply as long as the longest so far would fit."""
        whose = payer.role, payer.label
        longest = self._longest[whose] or bound.written * bool(self._replies[whose])
        likely = payer.price.cost(bound.read, longest) if payer.price else 0.0
        return self.left > 0 and likely <= self.left

    def reached(self) -> BudgetReached:
        return BudgetReached(
            f"Stopped at ${self.spent + self.promised:.2f}: the next request could pass --max-cost "
            f"${self.max_cost:.2f}. Run it again with a higher limit to go on."
        )

    async def _room_for(self, payer: Payer, request: Request) -> float:
        """The bound is worked out anew after each wait, since each reply can change it."""
        whose = payer.role, payer.label
        while True:
            bound = self.bound(payer, request)
            # Only replies show whether the bound holds, so it is trusted as far as they have come.
            has_turn = not bound.cost or self.in_flight[whose] <= self._replies[whose]
            if has_turn and self._reserved + bound.cost <= self.left:
                return bound.cost
            if not self.in_flight.total():
                if not self.affords_one(payer, bound):
                    raise self.reached()
                return bound.cost
            self._settled.clear()
            await self._settled.wait()

    def _count(self, receipt: Receipt) -> None:
        whose = receipt.role, receipt.model
        self.spent += receipt.charged
        self._last_tier[receipt.model] = receipt.reply.service_tier
        self._longest[whose] = max(self._longest[whose], receipt.reply.output_tokens or 0)
        self._replies[whose] += 1


def _priced(reply: Reply, price: Price | None, at: datetime | None) -> Reply:
    """With its cost, unless it came with one, or its tokens or the price are unknown."""
    read, written = reply.input_tokens, reply.output_tokens
    if reply.cost is not None or price is None or read is None or written is None:
        return reply
    cached = reply.cached_tokens, reply.cache_write_tokens
    price = price.at_tier(reply.service_tier).at_time(at)
    return reply.replace(cost=price.cost(read, written, *cached))


def _with_reasoning_counted(reply: Reply) -> Reply:
    """Few servers count reasoning tokens, but a reply that shows no reasoning has none."""
    is_uncounted = reply.reasoning_tokens is None and reply.output_tokens is not None
    return reply.replace(reasoning_tokens=0) if is_uncounted and not reply.has_reasoned else reply
