"""The models of one job, behind one request cache and one meter."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import Self

from pydantic import ValidationError

from sharder.errors import RequestRefused, SharderError, Stop
from sharder.models.base import Model, Reply, Request
from sharder.models.meter import Meter, tally
from sharder.models.spec import ModelLike, ModelSpec, open_model
from sharder.records import Record, digest, explain
from sharder.store.cache import Cache

# Fewer than any real text has, so that a budget errs on the safe side.
BYTES_PER_TOKEN = 2
# Part of the stored format: with another list, every stored reply would be paid for again.
KEYED = ("messages", "temperature", "max_tokens", "schema", "sample")


class Receipt(Record):
    """A cached reply, and who paid what for it."""

    role: str
    model: str
    charged: float
    """What counts against the budget: the cost, or its upper bound if the server gave no usage."""
    reply: Reply
    most_tokens: tuple[int, int] | None = None
    """Upper bounds of the tokens read and written, if the server did not count them."""


def receipts(cache: Cache) -> Iterator[Receipt]:
    return (_receipt(stored, cache) for stored in cache.values())


def _receipt(stored: str, cache: Cache) -> Receipt:
    try:
        return Receipt.model_validate_json(stored)
    except ValidationError as error:
        cause = f"a stored reply is damaged, or a newer sharder wrote it ({explain(error)})"
        raise Stop(f"{cache.path}: {cause}") from None


class Session:
    """Use it in `async with`, which closes the models that it opened."""

    def __init__(
        self,
        cache: Cache,
        max_cost: float | None = None,
        opener: Callable[[ModelLike], Model] = open_model,
    ) -> None:
        self.cache, self._opener = cache, opener
        self.meter = Meter(max_cost)
        self._opened: dict[str | ModelSpec, Model] = {}
        self._unpriced = defaultdict[str, list[tuple[int, int]]](list)
        self.longest = Counter[tuple[str, str]]()
        """The most tokens in a reply, by role and model. Some bill reasoning beyond the limit."""
        for receipt in receipts(cache) if max_cost is not None else ():
            self.meter.spent += receipt.charged
            self.note_length(receipt)
            if not receipt.charged and (reply := receipt.reply).cost is None:
                tokens = reply.input_tokens or 0, reply.output_tokens or 0
                self._unpriced[receipt.model].append(receipt.most_tokens or tokens)

    def model(self, model: ModelLike, role: str) -> "CachedModel":
        if not isinstance(model, Model) and model not in self._opened:
            self._opened[model] = self._opener(model)
        opened = model if isinstance(model, Model) else self._opened[model]
        if self.meter.max_cost is not None and opened.price is None:
            raise SharderError(
                f"--max-cost needs the price of {opened.name}, which is unknown. Give it in "
                f"dollars per million tokens: --price {opened.name}=INPUT,OUTPUT."
            )
        if price := opened.price:  # an earlier start that lacked the price spent money too
            self.meter.spent += sum(starmap(price.cost, self._unpriced.pop(opened.name, ())))
        return CachedModel(opened, role, self)

    def note_length(self, receipt: Receipt) -> None:
        payer = receipt.role, receipt.model
        self.longest[payer] = max(self.longest[payer], receipt.reply.output_tokens or 0)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for opened in self._opened.values():
            await opened.close()


@dataclass(eq=False)
class CachedModel(Model):
    inner: Model
    role: str
    session: Session

    def __post_init__(self) -> None:
        self.name, self.price, self.address = self.inner.name, self.inner.price, self.inner.address

    async def complete(self, request: Request) -> Reply:
        stored = await self.session.cache.once(self._key(request), lambda: self._pay(request))
        reply = _receipt(stored, self.session.cache).reply
        tally(self.role, reply)
        if reply.refusal:
            raise RequestRefused(reply.refusal, "the reply cannot be used")
        return reply

    async def forget(self, request: Request) -> None:
        await self.session.cache.retire(self._key(request))

    def _key(self, request: Request) -> str:
        return digest(self.name, {name: getattr(request, name) for name in KEYED})

    async def _pay(self, request: Request) -> str:
        meter, tokens = self.session.meter, self._most_tokens(request)
        most = self.price.cost(*tokens) if self.price else 0.0
        async with meter.reserving(most):
            reply = self._priced(await self.inner.complete(request))
            charged = most if reply.cost is None else reply.cost
            meter.count(self.role, reply, charged)
        receipt = Receipt(role=self.role, model=self.name, charged=charged, reply=reply)
        if reply.input_tokens is None or reply.output_tokens is None:
            receipt = receipt.replace(most_tokens=tokens)
        self.session.note_length(receipt)
        return receipt.model_dump_json()

    def _priced(self, reply: Reply) -> Reply:
        """A user's own model may count tokens, and leave the cost to its price."""
        read, written = reply.input_tokens, reply.output_tokens
        if reply.cost is not None or not self.price or read is None or written is None:
            return reply
        return reply.replace(cost=self.price.cost(read, written))

    def _most_tokens(self, request: Request) -> tuple[int, int]:
        """That it can read, and write."""
        size = sum(len(message["content"].encode()) + 16 for message in request.messages)
        longest = self.session.longest[self.role, self.name]
        return math.ceil(size / BYTES_PER_TOKEN), max(request.max_tokens, longest)
