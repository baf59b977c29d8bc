"""The models of one job, behind one request cache and one budget."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from sharder.errors import SharderError
from sharder.models.account import Account, Payer
from sharder.models.base import Model, Reply, Request
from sharder.models.batch.rounds import Rounds
from sharder.models.gate import MEASURED, Kind, NoMeasurement, classify, objection
from sharder.models.meter import tally
from sharder.models.parameters import seeded_for
from sharder.models.receipts import Receipt, read_receipt, request_key
from sharder.models.retries import INTERRUPTED_TRIES, Patience
from sharder.models.reuse import Lenders
from sharder.models.sender import Sender
from sharder.models.spec import (
    LOCAL,
    ModelLike,
    ModelSpec,
    chosen_limit,
    name_of,
    open_model,
    spec_of,
)
from sharder.store.cache import Cache


class Session:
    """Use it in `async with`, which closes the models that it opened."""

    def __init__(
        self,
        cache: Cache,
        max_cost: float | None = None,
        opener: Callable[[ModelLike], Model] = open_model,
        lenders: Lenders | None = None,
    ) -> None:
        self.cache, self.lenders, self._opener = cache, lenders or Lenders(), opener
        self.account = Account(cache, max_cost)
        self.meter = self.account.meter
        self.sender = Sender(self.account)
        self.rounds = Rounds(self.sender)
        self._opened: dict[ModelSpec, Model] = {}

    def model(self, model: ModelLike, role: str) -> "CachedModel":
        spec, label = spec_of(model), name_of(model)
        opened = model if isinstance(model, Model) else self._open(spec)
        if self.meter.max_cost is not None and opened.price is None:
            raise SharderError(
                f"--max-cost needs the price of {label}, which is unknown. Give it in "
                f"dollars per million tokens: --price {label}=INPUT,OUTPUT."
            )
        if opened.price:
            self.account.count_unpriced(label, opened.price)
        self.rounds.admit(role, label, opened)
        return CachedModel(opened, spec, role, self)

    def _open(self, spec: ModelSpec) -> Model:
        if spec.name.startswith(LOCAL):  # its labels share one copy of the weights
            spec = ModelSpec(spec.name)
        if spec not in self._opened:
            self._opened[spec] = self._opener(spec)
        return self._opened[spec]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for opened in self._opened.values():
            await opened.close()


class CachedModel(Model):
    """A model in one role: under its label, with its parameters, and paid for once a request."""

    def __init__(self, inner: Model, spec: ModelSpec, role: str, session: Session) -> None:
        self.name, self.price, self.address = name_of(spec), inner.price, inner.address
        self._inner, self._spec, self._session = inner, spec, session
        self._payer = Payer(role, self.name, self.price)

    async def complete(self, request: Request) -> Reply:
        """An answer, a failure of the model's, or a reply that was cut off. The rest is raised."""
        request = self._with_settings(request)
        reply = await self._under_earlier_limit(request) or await self._fetch(request)
        tally(self._payer.role, reply)
        if error := objection(reply):
            raise error
        return reply

    async def forget(self, request: Request) -> None:
        await self._session.cache.retire(self._key(self._with_settings(request)))

    async def _under_earlier_limit(self, request: Request) -> Reply | None:
        cache = self._session.cache
        for key in self._earlier_keys(request):
            stored = await cache.get(key)
            if stored and self._is_measured(reply := read_receipt(stored, cache).reply):
                return reply
        return None

    async def _fetch(self, request: Request) -> Reply:
        """Cached, else reused, else paid for."""
        cache, key = self._session.cache, self._key(request)
        while True:
            stored = await cache.once(key, lambda: self._obtain(key, request))
            reply = read_receipt(stored, cache).reply
            if not self._session.sender.flaw(self._payer, reply):
                return reply
            await cache.retire(key)  # an earlier release stored whatever came

    async def _obtain(self, key: str, request: Request) -> str:
        session, patience = self._session, Patience()
        if copy := await self._copy(key, request):
            session.meter.reused[self._payer.role] += copy.reply
            return copy.replace(role=self._payer.role).as_stored()
        session.rounds.put_off(self._payer, self._inner, key, request)
        for _ in range(INTERRUPTED_TRIES - 1):
            try:
                return await session.sender.send(self._payer, self._inner, request)
            except NoMeasurement as error:
                if classify(error.reply) is not Kind.INTERRUPTED:
                    raise
            await asyncio.sleep(patience.backoff())
        return await session.sender.send(self._payer, self._inner, request)

    async def _copy(self, key: str, request: Request) -> Receipt | None:
        """Not of a reply that was found useless here, or it would be found so for ever."""
        cache, lenders = self._session.cache, self._session.lenders
        for one in [*self._earlier_keys(request), key] if lenders else ():
            if copy := await lenders.copy_of(self, one, request.sample, self._is_measured):
                return None if await cache.has_retired(key) else copy
        return None

    def _is_measured(self, reply: Reply) -> bool:
        return classify(reply) in MEASURED and not self._session.sender.flaw(self._payer, reply)

    def _key(self, request: Request) -> str:
        return request_key(self.name, self._inner.name, request)

    def _earlier_keys(self, request: Request) -> list[str]:
        lower = (limit for limit in request.earlier_limits if limit < request.max_tokens)
        return [self._key(replace(request, max_tokens=limit)) for limit in lower]

    def _with_settings(self, request: Request) -> Request:
        spec = self._spec
        if not spec.params and not spec.max_tokens:
            return request
        is_open = request.default_limit or request.schema
        limit = chosen_limit(spec, None if is_open else request.max_tokens)
        request = replace(request, params=seeded_for(request.sample, spec.params))
        return replace(request, max_tokens=limit, default_limit=False) if limit else request
