"""The way of a request. Each link has one method, `complete`, and one job:

    Stored      a reply that was paid for once is never paid for again
    Gated       a reply that is no measurement goes no further
    Budgeted    every request is priced, and none starts past --max-cost
    Retried     a passing fault is waited out
    a transport, which sends it

`Job._chain` puts them together. With `--batch`, a link in `batch/rounds.py` comes after the first,
and puts the request off.
"""

import asyncio
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sharder.errors import SharderError
from sharder.models.base import Model, Reply, Request
from sharder.models.budget import Budget, Payer, tally
from sharder.models.gate import LASTING, MEASURED, Kind, classify, objection
from sharder.models.parameters import seeded_for
from sharder.models.receipts import Receipt, Reusable, read_receipt, request_key, server_of
from sharder.models.spec import ModelSpec, Transport, chosen_limit
from sharder.models.transports.api import Api
from sharder.models.transports.endpoint import Endpoint
from sharder.models.transports.faults import Fault
from sharder.models.transports.pacing import Patience
from sharder.models.watch import FirstReplies, ServedNames, in_role
from sharder.store.cache import Cache

INTERRUPTED_TRIES = 3


@dataclass(frozen=True)
class Account(Payer):
    """What the links in front of one model, in one role, have in common."""

    transport: Model
    address: str | None
    cache: Cache
    budget: Budget
    first_replies: FirstReplies
    served: ServedNames | None
    """Only a run holds a label to one model."""

    def key(self, request: Request) -> str:
        """Only an assistant's replies depend on the API, which may carry its reasoning."""
        api = (
            self.transport.api
            if isinstance(self.transport, Api) and self.role == "assistant"
            else None
        )
        return request_key(self.label, self.transport.name, request, api)

    def keep(self, request: Request, reply: Reply, key: str | None = None) -> None:
        """With no key, it goes where no request will find it. It was paid for all the same."""
        receipt = self.budget.receipt(self, request, reply).replace(server=server_of(self.address))
        self.cache.put(key or uuid.uuid4().hex, receipt.as_stored())

    def flaw(self, reply: Reply) -> SharderError | None:
        """Why the request must be asked again, if it must."""
        if classify(reply) not in LASTING:
            return objection(reply)
        return self.served.objection(in_role(self.label, self.role), reply) if self.served else None

    def sending(self) -> Model:
        """The links that send a request now."""
        return Gated(self.paying(), self)

    def paying(self) -> Model:
        transport = self.transport
        return Budgeted(Retried(transport) if isinstance(transport, Endpoint) else transport, self)


class Link(Model):
    def __init__(self, inner: Model, account: Account) -> None:
        self.inner, self.account = inner, account
        self.name, self.price = account.label, account.price
        self.address = account.address


class Stored(Link):
    """The head of the chain, so it also adds the parameters that the user gave the model."""

    def __init__(
        self, inner: Model, account: Account, spec: ModelSpec, others: Reusable, one_seed: bool
    ) -> None:
        super().__init__(inner, account)
        self._spec, self._others, self._one_seed = spec, others, one_seed

    async def complete(self, request: Request) -> Reply:
        """An answer, a failure of the model's, or a reply that was cut off. The rest is raised."""
        account, request = self.account, self._with_parameters(request)
        key, earlier = account.key(request), self._keys_at_lower_limits(request)
        async with account.cache.holding(key):
            if not (reply := self._own(key, earlier) or self._reused(key, earlier, request.sample)):
                account.cache.check_writable()
                reply = await self.inner.complete(request)
                account.keep(request, reply, key)
        tally(account.role, reply)
        if error := objection(reply):
            raise error
        return reply

    def forget(self, request: Request) -> None:
        self.account.cache.retire(self.account.key(self._with_parameters(request)))

    def _own(self, key: str, earlier: list[str]) -> Reply | None:
        account, cache = self.account, self.account.cache
        for receipt in self._receipts(map(cache.get, earlier)):
            if self._is_ours(receipt) and self._is_measured(receipt.reply):
                return receipt.reply
        for receipt in self._receipts([cache.get(key)]):
            if self._is_ours(receipt) and not account.flaw(receipt.reply):
                return receipt.reply
            cache.retire(key)  # another server's, or one that an earlier release let through
        if account.served and account.served.same_models:  # it may have come under another name
            replies = (receipt.reply for receipt in self._receipts(cache.set_aside(key)))
            return next((reply for reply in replies if not account.flaw(reply)), None)
        return None

    def _reused(self, key: str, earlier: list[str], sample: str) -> Reply | None:
        account = self.account
        copies = (c for one in (*earlier, key) for c in self._others.copies(self, one, sample))
        copy = next((one for one in copies if self._is_measured(one.reply)), None)
        # A reply that was found useless here would be found so for ever.
        if copy is None or account.cache.has_retired(key):
            return None
        account.cache.put(key, copy.replace(role=account.role).as_stored())
        account.budget.reused[account.role] += copy.reply
        return copy.reply

    def _receipts(self, stored: Iterable[str | None]) -> list[Receipt]:
        return [read_receipt(one, self.account.cache) for one in stored if one]

    def _is_ours(self, receipt: Receipt) -> bool:
        """A run has already held its labels to their addresses, or been told that they moved."""
        return bool(self.account.served) or receipt.server in (None, server_of(self.address))

    def _is_measured(self, reply: Reply) -> bool:
        return classify(reply) in MEASURED and not self.account.flaw(reply)

    def _keys_at_lower_limits(self, request: Request) -> list[str]:
        lower = (limit for limit in request.earlier_limits if limit < request.max_tokens)
        return [self.account.key(replace(request, max_tokens=limit)) for limit in lower]

    def _with_parameters(self, request: Request) -> Request:
        spec = self._spec
        if not spec.params and not spec.max_tokens:
            return request
        is_open = request.default_limit or request.schema
        limit = chosen_limit(spec, None if is_open else request.max_tokens)
        params = spec.params if self._one_seed else seeded_for(request.sample, spec.params)
        request = replace(request, params=params)
        return replace(request, max_tokens=limit, default_limit=False) if limit else request


class Gated(Link):
    """Raises in place of a reply that must be asked for again, so that no request finds it."""

    async def complete(self, request: Request) -> Reply:
        account, patience, tries = self.account, Patience(), INTERRUPTED_TRIES
        while True:
            async with account.first_replies.asking():
                reply = await self._checked_for_drops(request, await self.inner.complete(request))
                account.first_replies.heard(reply)
            if (error := account.flaw(reply)) is None:
                return reply
            account.keep(request, reply, f"{account.key(request)}:{uuid.uuid4().hex}")
            tries -= 1
            if not (tries and classify(reply) is Kind.INTERRUPTED):
                raise error
            await asyncio.sleep(patience.backoff())

    async def _checked_for_drops(self, request: Request, reply: Reply) -> Reply:
        transport = self.account.transport
        if not isinstance(transport, Transport) or transport.window is None:
            return reply
        try:
            dropped = await transport.window.dropped(request, reply, self._probe)
        except SharderError:
            self.account.keep(request, reply)
            raise
        return reply.replace(truncated_prompt=True) if dropped else reply

    async def _probe(self, request: Request) -> Reply:
        account = replace(self.account, role="probe")
        account.keep(request, reply := await account.paying().complete(request))
        return reply


class Budgeted(Link):
    async def complete(self, request: Request) -> Reply:
        budget = self.account.budget
        async with budget.reserving(self.account, request):
            return budget.charge(self.account, request, await self.inner.complete(request))


class Retried(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        self.name, self.inner = endpoint.name, endpoint

    async def complete(self, request: Request) -> Reply:
        endpoint, patience, started = self.inner, Patience(), time.monotonic()
        async with endpoint.after_the_first():
            while True:
                try:
                    return await endpoint.complete(request)
                except Fault as fault:
                    if (pause := patience.pause_after(fault, endpoint.reached)) is None:
                        raise await endpoint.giving_up(fault, started) from None
                await asyncio.sleep(pause)
