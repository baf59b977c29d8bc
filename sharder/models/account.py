"""What a run or a dataset has spent, and the most that its next request can cost."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from itertools import starmap
from typing import NamedTuple

from sharder.models.base import Model, Reply, Request
from sharder.models.meter import Claim, Meter
from sharder.models.parameters import tier_in
from sharder.models.prices import Price
from sharder.models.receipts import Receipt, receipts
from sharder.models.token_limit import reasons
from sharder.store.cache import Cache

# Fewer than any real text has, so that a budget errs on the safe side.
BYTES_PER_TOKEN = 2
BEYOND_THE_LIMIT = 3
"""Where the limit does not bound the bill, a reply is taken to cost so many of the longest."""


class Payer(NamedTuple):
    """A model in one role."""

    role: str
    label: str
    price: Price | None


class Bound(NamedTuple):
    """The most tokens that a request can read and write, and the most dollars that it can cost."""

    read: int
    written: int
    cost: float


class Account:
    def __init__(self, cache: Cache, max_cost: float | None) -> None:
        self.cache, self.meter = cache, Meter(max_cost)
        self._unpriced = defaultdict[str, list[tuple[int, int]]](list)
        self._last_tier: dict[str, str | None] = {}
        """By model. An account may be served at a dearer tier without asking for it."""
        self._longest = Counter[tuple[str, str]]()
        """The most tokens in a reply, by role and model. Some bill reasoning beyond the limit."""
        self._replies = Counter[tuple[str, str]]()
        for receipt in receipts(cache) if max_cost is not None else ():
            self.meter.spent += receipt.charged
            self._learn_from(receipt)
            if not (receipt.charged or receipt.reused) and (reply := receipt.reply).cost is None:
                tokens = reply.input_tokens or 0, reply.output_tokens or 0
                self._unpriced[receipt.model].append(receipt.most_tokens or tokens)

    def count_unpriced(self, label: str, price: Price) -> None:
        """An earlier command that lacked the price spent money too."""
        self.meter.spent += sum(starmap(price.cost, self._unpriced.pop(label, ())))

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

    async def pay(self, payer: Payer, model: Model, request: Request) -> Receipt:
        """Send a request, within the budget."""
        async with self.meter.reserving(payer[:2], lambda: self._claim(payer, request)):
            return self.charge(payer, await model.complete(request), self.bound(payer, request))

    def _claim(self, payer: Payer, request: Request) -> Claim:
        bound, whose = self.bound(payer, request), payer[:2]
        longest = self._longest[whose] or bound.written * bool(self._replies[whose])
        likely = payer.price.cost(bound.read, longest) if payer.price else 0.0
        # Only replies show whether the bound holds, so they are trusted as far as they have come.
        return Claim(bound.cost, likely, 1 + self._replies[whose] if bound.cost else math.inf)

    def charge(
        self, payer: Payer, reply: Reply, bound: Bound, at: datetime | None = None
    ) -> Receipt:
        """Count a reply that has just come, or that was written `at` an earlier time."""
        reply = _priced(_counted(reply), payer.price, at)
        is_counted = reply.input_tokens is not None and reply.output_tokens is not None
        receipt = Receipt(
            role=payer.role,
            model=payer.label,
            charged=bound.cost if reply.cost is None else reply.cost,
            reply=reply,
            most_tokens=None if is_counted else (bound.read, bound.written),
        )
        self.meter.count(payer.role, payer.label, reply, receipt.charged)
        self._learn_from(receipt)
        return receipt

    def _learn_from(self, receipt: Receipt) -> None:
        self._last_tier[receipt.model] = receipt.reply.service_tier
        payer = receipt.role, receipt.model
        self._longest[payer] = max(self._longest[payer], receipt.reply.output_tokens or 0)
        self._replies[payer] += 1


def _priced(reply: Reply, price: Price | None, at: datetime | None) -> Reply:
    """With its cost, unless it came with one, or its tokens or the price are unknown."""
    read, written = reply.input_tokens, reply.output_tokens
    if reply.cost is not None or price is None or read is None or written is None:
        return reply
    cached = reply.cached_tokens, reply.cache_write_tokens
    price = price.at_tier(reply.service_tier).at_time(at)
    return reply.replace(cost=price.cost(read, written, *cached))


def _counted(reply: Reply) -> Reply:
    """Few servers count reasoning tokens, but a reply that shows no reasoning has none."""
    if reply.reasoning_tokens is None and reply.output_tokens is not None and not reasons(reply):
        return reply.replace(reasoning_tokens=0)
    return reply
