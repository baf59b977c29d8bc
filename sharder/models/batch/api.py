"""The calls of OpenAI's Batch protocol, and how much a provider takes at once."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import IO, Any, Final, TypeVar

import aiohttp
import openai
from openai.types import Batch, FileObject

from sharder.errors import SharderError, Stop
from sharder.models.transports.chat import Chat
from sharder.models.transports.endpoint import ambient_headers, is_azure
from sharder.models.transports.faults import Fault, fault_in
from sharder.models.transports.pacing import FIRST_CONTACT_PATIENCE, Patience

T = TypeVar("T")

ROUTE: Final = "/v1/chat/completions"
ENDED = ("completed", "failed", "expired", "cancelled")

# In seconds.
OUTAGE_PATIENCE = 3600.0
"""A wait of a day must outlast a short loss of the network."""
CALL_TIMEOUT = 600.0
"""For a connection that has gone silent. A large file may take longer, as long as it moves."""


FIRST_PAUSE = 0.25
LONGEST_PAUSE = 600.0
QUEUE_PATIENCE = 48 * 3600.0
"""By then, any batch of somebody else's that filled the queue has ended."""

_CAP = re.compile(r"limit\D{0,12}(\d[\d,]*)")

MOST_REQUESTS = 50_000
MOST_BYTES = 50_000_000
"""Providers take 100 to 200 MB. A smaller file needs less memory, and is sooner sent again."""
MARGIN = 0.9
"""Of a cap that the provider names, since our count of tokens is rough."""
GROWTH = 1.25


class BatchApi:
    """A call is tried for as long as that can help. One that is turned down raises its `Fault`."""

    def __init__(self, endpoint: Chat) -> None:
        self._endpoint = endpoint
        self._client = _client(endpoint)

    async def close(self) -> None:
        await self._client.close()

    async def check(self) -> None:
        """Find out, for nothing, whether there is a batch API."""
        url = self._endpoint.url
        missing = f"{url} has no batch API. Run the command without --batch."
        try:
            listed = await self._persist(lambda: self._client.get("/batches", cast_to=object))
        except Fault as fault:
            if fault.status in (401, 403):
                raise self.stop_for(fault) from None
            raise SharderError(missing) from None
        if not isinstance(listed, dict) or "data" not in listed:
            raise SharderError(missing)

    async def upload(self, file: IO[bytes]) -> str:
        """Returns the file's id. If it goes up twice, that costs nothing."""
        files, patience = self._client.files, Patience()

        async def send() -> FileObject:
            file.seek(0)
            uploaded = await files.create(file=("sharder.jsonl", file), purpose="batch")
            if not getattr(uploaded, "id", None):
                raise Fault(None, "the reply does not describe a file")
            return uploaded

        uploaded = await self._persist(send)
        id = uploaded.id
        while str(uploaded.status) in ("pending", "running"):  # Azure reads a file first
            await asyncio.sleep(patience.backoff())
            uploaded = await self._persist(lambda: files.retrieve(id))
        return id

    async def create(self, file: str) -> Batch | None:
        """None if the answer was lost. The batch may then exist, so only `find` may follow."""
        batches = self._client.batches

        async def send() -> Batch | None:
            try:
                with self._reading_faults():
                    made = await batches.create(
                        input_file_id=file, endpoint=ROUTE, completion_window="24h"
                    )
            except Fault as fault:
                if _is_passing(fault) and not fault.is_rate_limit:
                    return None
                raise
            return made if getattr(made, "id", None) else None

        return await self._persist(send)

    async def find(self, file: str) -> Batch | None:
        """The batch that was made from a file, if one was."""

        async def search() -> Batch | None:
            seen = set()
            async for batch in self._client.batches.list(limit=100):
                if batch.input_file_id == file:
                    return batch
                if batch.id in seen:  # the server ignores the request for the next page
                    break
                seen.add(batch.id)
            return None

        return await self._persist(search)

    async def retrieve(self, id: str) -> Batch:
        async def ask() -> Batch:
            batch = await self._client.batches.retrieve(id)
            if not getattr(batch, "status", None):
                raise Fault(None, "the reply does not describe a batch")
            answered = batch.request_counts.completed if batch.request_counts else 0
            if batch.status == "completed" and answered and not batch.output_file_id:
                raise Fault(None, f"{id} is complete, but names no file of replies")
            return batch

        return await self._persist(ask)

    async def download(self, id: str, target: IO[bytes]) -> None:
        """Append a file to `target`, whole."""
        start = target.tell()

        async def fetch() -> None:
            target.seek(start)
            target.truncate()
            async with self._client.files.with_streaming_response.content(id) as response:
                async for chunk in _chunks(response.iter_bytes()):
                    target.write(chunk)
            target.write(b"\n")

        await self._persist(fetch)

    async def delete(self, file: str) -> None:
        """An account has room for only so many. If this fails, nothing is lost."""
        with contextlib.suppress(Fault), self._reading_faults():
            await self._client.files.delete(file)

    def stop_for(self, fault: Fault) -> Stop:
        """The error for a fault that no batch will get past."""
        final, endpoint = self._endpoint.final(fault), self._endpoint
        if isinstance(final, Stop) and fault.status not in (404, 405):
            return final
        return Stop(f"{endpoint.url} does not take a batch for {endpoint.name} ({fault}).")

    @contextlib.contextmanager
    def _reading_faults(self) -> Iterator[None]:
        """Turns whatever goes wrong in a call of the client into a `Fault`."""
        endpoint = self._endpoint
        try:
            yield
        except openai.APIStatusError as error:
            endpoint.reached, wait = True, error.response.headers.get("retry-after")
            fault = fault_in(error.body or error.message, error.status_code, wait)
            raise endpoint.cleaned(fault) from None
        except (openai.APIConnectionError, aiohttp.ClientError, ValueError) as error:
            raise Fault(None, f"no usable reply ({type(error).__name__})") from None
        endpoint.reached = True

    async def _persist(self, call: Callable[[], Awaitable[T]]) -> T:
        endpoint, patience, first_fault = self._endpoint, Patience(), None
        while True:
            try:
                with self._reading_faults():
                    return await call()
            except Fault as fault:
                if not _is_passing(fault):
                    raise
                first_fault = first_fault or time.monotonic()
                most = OUTAGE_PATIENCE if endpoint.reached else FIRST_CONTACT_PATIENCE
                if time.monotonic() - first_fault + (fault.retry_after or 0) > most:
                    raise Stop(
                        f"{endpoint.url} does not answer ({fault}). Any batches that it has go on, "
                        "and the same command collects them."
                    ) from None
                await asyncio.sleep(max(fault.retry_after or 0, patience.backoff()))


def _client(endpoint: Chat) -> openai.AsyncOpenAI:
    http = openai.DefaultAioHttpClient(follow_redirects=not is_azure(endpoint.base_url))
    # The client adds the environment's headers to any request, unless it is told to omit them.
    headers: dict[str, Any] = dict.fromkeys(ambient_headers(), openai.omit) | endpoint.headers()
    options: dict[str, Any] = {"api_key": endpoint.key or "none", "default_headers": headers}
    options |= {"http_client": http, "timeout": CALL_TIMEOUT, "max_retries": 0}
    if azure := endpoint.azure:
        return openai.AsyncAzureOpenAI(azure_endpoint=azure[0], api_version=azure[1], **options)
    return openai.AsyncOpenAI(base_url=endpoint.base_url, **options)


async def _chunks(download: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    try:
        async for chunk in download:
            yield chunk
    except (
        Exception
    ) as error:  # in mid-stream, the client lets through whatever its transport raises
        raise Fault(None, f"the download broke off ({type(error).__name__})") from None


def is_queue_full(fault: Fault) -> bool:
    return "token_limit_exceeded" in fault.complaint or "enqueued token" in fault.complaint


def _is_passing(fault: Fault) -> bool:
    return fault.status != 501 and not is_queue_full(fault) and fault.final("", "") is None


class Room:
    """A provider's cap on queued tokens is learnt from its refusals."""

    def __init__(self) -> None:
        self.requests = MOST_REQUESTS
        """In one batch."""
        self.tokens = self.cap = math.inf
        """In all of our batches together: what we allow ourselves, and what the provider does."""
        self._pause, self._paused_until = FIRST_PAUSE, 0.0
        self._full_since: float | None = None

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    @property
    def is_hopeless(self) -> bool:
        return self._full_since is not None and time.monotonic() - self._full_since > QUEUE_PATIENCE

    def overflowed(self, queued: int, fault: Fault) -> None:
        """If the cap does not explain it, we count too few tokens, or others use the queue too."""
        if named := _CAP.search(fault.message.lower()):
            self.cap = int(named[1].replace(",", ""))
        within_cap = MARGIN * self.cap
        if queued <= self.tokens:  # or it was sent before we last made less room
            self.tokens = within_cap if queued > within_cap else max(1, queued / 2)
            self._paused_until = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
        self._full_since = self._full_since or time.monotonic()

    def sufficed(self) -> None:
        self.tokens = min(GROWTH * self.tokens + 1, MARGIN * self.cap)
        self._pause, self._paused_until, self._full_since = FIRST_PAUSE, 0.0, None
