"""A model behind a provider's API. Its `Dialect` writes the request, and reads the reply."""

import asyncio
import contextlib
import logging
import time
from abc import abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

import aiohttp

from sharder.errors import RequestFailed, RequestRefused, SharderError, Stop
from sharder.models.addresses import is_azure
from sharder.models.adjustments import CEILING, LOWER_LIMIT, STREAMED, ceiling_in
from sharder.models.base import Reply, Request
from sharder.models.parameters import LIMIT_NAMES
from sharder.models.spec import ModelSpec, api_of
from sharder.models.transports.dialect import Dialect, shared_prefix
from sharder.models.transports.endpoint import Endpoint
from sharder.models.transports.faults import Fault, fault_in
from sharder.models.transports.pacing import RATE_LIMIT_PATIENCE
from sharder.models.window import Window
from sharder.records import Json

if TYPE_CHECKING:
    from sharder.models.batch.api import BatchApi

log = logging.getLogger(__name__)

T = TypeVar("T")

LOWEST_LIMIT = 250
LOWEST_HELPER_LIMIT = 1000
WARMING = 10.0
"""In seconds. A prefix can be read from the cache once its first reply has begun."""
STAYS_WARM = 300.0
"""In seconds, since it was last used. This is Anthropic's, which is the shorter."""


class Api(Endpoint):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        # These are known to refuse a prompt that is too long, so a probe would be wasted.
        self.window = None if self.is_makers or is_azure(self.base_url) else Window()
        self.api, self._window_size = api_of(spec), 0
        self.dialect = self.dialect_with(())
        self._thinks_in_text = False
        self._warm: dict[str, tuple[asyncio.Event, float]] = {}
        """By prefix: whether it is in the provider's cache yet, and when it was last sent."""

    @abstractmethod
    def dialect_with(self, adjustments: tuple[str, ...]) -> Dialect: ...

    @abstractmethod
    async def send(self, dialect: Dialect, body: Json) -> object:
        """Returns the answer's JSON, or raises a `Fault`."""

    @abstractmethod
    def batches(self) -> "BatchApi": ...

    async def complete(self, request: Request) -> Reply:
        async with self._warmed(request):
            return await self._adapting(request)

    async def _adapting(self, request: Request) -> Reply:
        """What the server rejects is changed and sent again at once, if it is ours to change."""
        asked = request
        while True:
            try:
                async with self.paced():
                    dialect = self.dialect
                    answer = await self.send(dialect, dialect.body(self.name, request))
                    reply = dialect.read(answer, request)
                    return self.received(reply, asked, request, dialect)
            except Fault as fault:
                if (remedy := self.remedy(request, dialect, fault, guess=True)) is None:
                    raise
            if isinstance(remedy, Reply):
                return self.received(remedy, asked, request, dialect)
            request = remedy

    @contextlib.contextmanager
    def faults_of(self, sdk: ModuleType) -> Iterator[None]:
        """Turns whatever goes wrong in a call of a provider's client into a `Fault`."""
        try:
            yield
        except sdk.APIStatusError as error:
            self.reached, wait = True, error.response.headers.get("retry-after")
            status = error.status_code if error.status_code >= 300 else None  # in mid-stream
            raise self.cleaned(fault_in(error.body or error.message, status, wait)) from None
        except (sdk.APIError, aiohttp.ClientError, ValueError) as error:
            raise Fault(None, f"no usable reply ({type(error).__name__})") from None
        self.reached = True

    @contextlib.asynccontextmanager
    async def _warmed(self, request: Request) -> AsyncIterator[None]:
        """Of requests that share a long prefix one goes first, or each would pay to cache it."""
        prefix = self.dialect.cached_from and shared_prefix(request, self.dialect.cached_from)
        if not prefix:
            yield
            return
        known, now = self._warm.get(prefix), time.monotonic()
        earlier = known[0] if known and now - known[1] < STAYS_WARM else None
        self._warm[prefix] = (warm := earlier or asyncio.Event()), now
        if earlier:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(WARMING):
                    await earlier.wait()
            earlier.set()
        try:
            yield
        finally:
            warm.set()

    def remedy(
        self, request: Request, dialect: Dialect, fault: Fault, *, guess: bool = False
    ) -> Request | Reply | None:
        """The request to send instead, or the reply that the fault amounts to.

        None if waiting may help. If nothing can, it raises the error. With `guess`, a lower limit
        is tried in case that helps, which in a batch would take a day each time.
        """
        fault = self.cleaned(fault).about(request)
        request = replace(request, max_tokens=dialect.limit(request))
        if remedy := fault.reply or self._adapted(request, dialect, fault):
            return remedy
        may_help = (
            guess and request.default_limit and fault.may_need_lower_limit(request.max_tokens)
        )
        if may_help and (lowered := self._with_lower_limit(request, fault)):
            return lowered
        if final := self._final_for(request, fault):
            raise final
        return None

    def _adapted(self, request: Request, dialect: Dialect, fault: Fault) -> Request | None:
        """The request to send next, if the server's complaint can be met."""
        known = self.dialect.adjustments
        change = dialect.remedy(request, dialect.body(self.name, request), fault)
        if change != STREAMED and fault.blames_limit(request.max_tokens):
            return self._with_lower_limit(request, fault)
        if change and change not in known:
            self.dialect = self.dialect_with((*known, change))
            log.warning(
                "%s rejected a part of the request. From now on, it gets %s.", self.name, change
            )
        return request if change else None

    def _with_lower_limit(self, request: Request, fault: Fault) -> Request | None:
        """A limit that the user chose is theirs to change."""
        is_helpers = request.schema and request.params.keys().isdisjoint(LIMIT_NAMES)
        if not (request.default_limit or is_helpers):
            return None
        lower, lowest = request.max_tokens // 2, LOWEST_HELPER_LIMIT if is_helpers else LOWEST_LIMIT
        if request.default_limit and (window := fault.window or 0) >= 2 * lowest:
            self._window_size = window
            if request.max_tokens > window // 2:  # the other half is for the conversation
                self._lower_limit(lower := window // 2)
        return replace(request, max_tokens=lower) if lower >= lowest else None

    def _lower_limit(self, ceiling: int) -> None:
        """For good, so that every setting gets the same."""
        if ceiling_in(known := self.dialect.adjustments) is None:
            self.dialect = self.dialect_with((*known, f"{CEILING}{ceiling}"))

    def _final_for(self, request: Request, fault: Fault) -> SharderError | None:
        """The error to raise, or None if waiting may help."""
        limit = request.max_tokens
        if fault.leaves_no_room(limit) and not request.default_limit:
            return Stop(
                f"{self} has no room for a reply of {limit:,} tokens ({fault}). Lower "
                "--max-tokens or the model's max_tokens, or serve it with a longer context."
            )
        if fault.blames_limit(limit):
            return RequestRefused("context_length", fault.summary)
        if field := self.dialect.rejected_reasoning(request, fault):
            return Stop(f"{self} takes no {field} back ({fault}). Leave out --keep-reasoning.")
        final = self.final(fault)
        if final is None and (wait := fault.retry_after or 0) > RATE_LIMIT_PATIENCE:
            return Stop(f"{self} asks us to wait {wait / 3600:.1f} hours ({fault}).")
        never_worked = isinstance(final, RequestFailed) and not self.last_success
        if never_worked and (named := self.dialect.rejected_parameters(request, fault)):
            return Stop(f"{self} rejects {', '.join(named)}, which you set ({fault}).")
        return final

    def received(self, reply: Reply, asked: Request, sent: Request, dialect: Dialect) -> Reply:
        """The reply, with how its request was changed."""
        is_lowered = dialect.limit(sent) < dialect.limit(asked)
        if is_lowered and asked.default_limit and not (self.last_success or self._window_size):
            self._lower_limit(sent.max_tokens)
        self.last_success = time.monotonic()
        self._thinks_in_text |= bool(reply.thought and not reply.reasoning)
        if self._thinks_in_text and reply.cut_off and not reply.thought:
            reply = reply.replace(raw="", reasoning=reply.raw)  # its template opened the thinking
        if changes := dialect.adjustments + (LOWER_LIMIT,) * is_lowered:
            reply = reply.replace(adjustments=changes + reply.adjustments)
        if (
            reply.cut_off
            and not asked.schema
            and _was_short_of_room(reply, asked, dialect.limit(sent))
        ):
            return reply.replace(refusal="context_length")
        return reply


def _was_short_of_room(reply: Reply, asked: Request, limit: int) -> bool:
    """Whether it was the server that cut a reply off, and not the limit that we asked for."""
    stopped_early = 0 < (reply.output_tokens or 0) < limit // 2
    return not reply.is_empty and (limit < asked.max_tokens or stopped_early)


async def whole(stream: AsyncIterable[T]) -> AsyncIterator[T]:
    """In mid-stream, a provider's client lets through whatever its transport raises."""
    try:
        async for part in stream:
            yield part
    except Exception as error:
        body = getattr(error, "body", None)
        broken = Fault(None, f"the stream broke off ({type(error).__name__})")
        raise (fault_in(body, None) if body else broken) from None
