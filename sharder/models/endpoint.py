"""A model at an OpenAI-compatible endpoint."""

import asyncio
import contextlib
import logging
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import aiohttp
import openai

from sharder.errors import RequestFailed, RequestRefused, SharderError, Stop
from sharder.models.address import endpoint_address, is_azure, is_openai, public_url, usual_key_env
from sharder.models.adjustments import LOWER_LIMIT
from sharder.models.base import Model, Reply, Request
from sharder.models.chat_route import ChatRoute
from sharder.models.completion import read_completion
from sharder.models.dialect import Dialect
from sharder.models.faults import Fault, fault_in
from sharder.models.parameters import LIMIT_NAMES
from sharder.models.prices import Price, listed_price
from sharder.models.retries import RATE_LIMIT_PATIENCE, Patience
from sharder.models.throttle import throttle_for
from sharder.models.window import Send, Window
from sharder.records import Json

log = logging.getLogger(__name__)

AZURE_API_VERSION = "2025-04-01-preview"  # the last stable one refuses reasoning models
LOWEST_LIMIT = 250
LOWEST_HELPER_LIMIT = 1000

# In seconds.
REPLY_TIMEOUT = 3600.0
HEAD_START = 1.0

_NO_KEY_SENT = "None was sent: name its variable with --api-key-env, or api_key_env in its label."


class EndpointModel(Model):
    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        api_key_env: str | None = None,
        price: Price | None = None,
        rpm: float | None = None,
    ) -> None:
        address = endpoint_address(base_url)
        self.name = name
        self.address = self.url = public_url(address)
        self.price = price or listed_price(name, self.url)
        self._key_env = api_key_env or usual_key_env(address)
        self._key = os.environ.get(self._key_env, "").strip() if self._key_env else ""
        if not self._key and (api_key_env or is_openai(address)):
            raise SharderError(
                f"{name} needs a key in {self._key_env}, which is not set. For another server "
                "give --base-url, and for a model on this machine use local:REPO."
            )
        http = openai.DefaultAioHttpClient(
            timeout=openai.Timeout(REPLY_TIMEOUT, connect=10.0),
            follow_redirects=not is_azure(address),  # its key's header would go along to any host
        )
        self.client = _client(address, self._key or "none", http)
        if self._key_env is None:
            self.client = self.client.with_options(default_headers=_without_ambient_headers())
        self._chat = ChatRoute(self.client, http)
        self.dialect, self._window_size = Dialect(), 0
        # These two are known to refuse a prompt that is too long, so a probe would be wasted.
        self._window = None if is_openai(address) or is_azure(address) else Window()
        self._warnings: set[str] = set()
        self._throttle = throttle_for(self.url, rpm)
        self._first_request: asyncio.Event | None = None
        self.reached = False
        """Whether anything has ever answered at its address."""
        self._last_success = 0.0

    async def complete(self, request: Request) -> Reply:
        """The first request gets a head start, so that a wrong parameter is rejected only once."""
        if self._first_request is None:
            self._first_request = asyncio.Event()
            try:
                return await self._persist(request)
            finally:
                self._first_request.set()
        if not self._first_request.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(HEAD_START):  # Python 3.11's wait_for can lose a Ctrl-C
                    await self._first_request.wait()
            self._first_request.set()
        return await self._persist(request)

    async def dropped(self, request: Request, reply: Reply, send: Send) -> bool:
        return bool(self._window and await self._window.dropped(request, reply, send))

    async def close(self) -> None:
        await self.client.close()

    async def _persist(self, request: Request) -> Reply:
        patience, started, asked = Patience(), time.monotonic(), request
        while True:
            async with self._throttle.slot():
                dialect, sent_at = Dialect(self.dialect.adjustments), time.monotonic()
                body = dialect.body(self.name, request)
                try:
                    return self.received(await self._send(body), asked, request, dialect)
                except Fault as error:
                    fault = error
            if isinstance(remedy := self.remedy(request, dialect, fault, guess=True), Reply):
                return self.received(remedy, asked, request, dialect)
            if remedy:
                request = remedy
                continue
            if fault.is_rate_limit and not fault.is_oversized:
                self._throttle.rate_limited(sent_at, fault.retry_after)
            if (delay := patience.pause_after(fault, sent_at, self.reached)) is None:
                raise await self._giving_up(fault, started)
            await asyncio.sleep(delay)

    async def _send(self, body: Json) -> Reply:
        with self.reading_faults():
            completion = await self._chat.post(body)
        reply = read_completion(completion)
        self._throttle.succeeded()
        return reply

    @contextlib.contextmanager
    def reading_faults(self) -> Iterator[None]:
        """Turns whatever goes wrong in a call of the client into a `Fault`."""
        try:
            yield
        except openai.APIStatusError as error:
            self.reached = True
            retry_after = error.response.headers.get("retry-after")
            fault = fault_in(error.body or error.message, error.status_code, retry_after)
            raise self._cleaned(fault) from None
        except openai.APIConnectionError as error:
            self.reached = self.reached or not _never_connected(error)
            raise self._cleaned(Fault(None, f"no reply ({error.__cause__ or error})")) from None
        except aiohttp.ClientError as error:  # the client lets a reply that is not HTTP through
            raise Fault(None, f"no HTTP reply ({type(error).__name__})") from None
        except ValueError:
            self.reached = True
            raise Fault(None, "the reply is not valid JSON") from None
        self.reached = True

    def remedy(
        self, request: Request, dialect: Dialect, fault: Fault, *, guess: bool = False
    ) -> Request | Reply | None:
        """The request to send instead, or the reply that the fault amounts to.

        None if waiting may help. If nothing can, it raises the error. With `guess`, a lower limit
        is tried in case that helps, which in a batch would take a day each time.
        """
        fault = self._cleaned(fault).about(request)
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

    def final(self, fault: Fault) -> SharderError | None:
        """The error that a fault stands for, or None if waiting may help."""
        advice = f"Check {self._key_env}." if self._key_env else _NO_KEY_SENT
        return self._cleaned(fault).final(f"{self.name} at {self.url}", advice)

    def _adapted(self, request: Request, dialect: Dialect, fault: Fault) -> Request | None:
        """The request to send next, if the server's complaint can be met."""
        if fault.blames_limit(request.max_tokens):
            return self._with_lower_limit(request, fault)
        body = dialect.body(self.name, request)
        if fault.is_bad_request and (change := self.dialect.adapt(request, body, fault.complaint)):
            self._warn_once(f"rejected a part of the request. From now on, it gets {change}.")
            return request
        return None

    def _with_lower_limit(self, request: Request, fault: Fault) -> Request | None:
        """A limit that the user chose is theirs to change."""
        is_helpers = request.schema and request.params.keys().isdisjoint(LIMIT_NAMES)
        if not (request.default_limit or is_helpers):
            return None
        lower, lowest = request.max_tokens // 2, LOWEST_HELPER_LIMIT if is_helpers else LOWEST_LIMIT
        if request.default_limit and (window := fault.window or 0) >= 2 * lowest:
            self._window_size = window
            if request.max_tokens > window // 2:  # the other half is for the conversation
                self.dialect.lower_limit(lower := window // 2)
        return replace(request, max_tokens=lower) if lower >= lowest else None

    def _final_for(self, request: Request, fault: Fault) -> SharderError | None:
        """The error to raise, or None if waiting may help."""
        where, limit = f"{self.name} at {self.url}", request.max_tokens
        if fault.leaves_no_room(limit) and not request.default_limit:
            return Stop(
                f"{where} has no room for a reply of {limit:,} tokens ({fault}). Lower "
                "--max-tokens or the model's max_tokens, or serve it with a longer context."
            )
        if fault.blames_limit(limit):
            return RequestRefused("context_length", fault.summary)
        final = self.final(fault)
        if final is None and (wait := fault.retry_after or 0) > RATE_LIMIT_PATIENCE:
            return Stop(f"{where} asks us to wait {wait / 3600:.1f} hours ({fault}).")
        never_worked = isinstance(final, RequestFailed) and not self._last_success
        if never_worked and (named := fault.parameters_named(request.params)):
            return Stop(f"{where} rejects {', '.join(named)}, which you set ({fault}).")
        return final

    def received(self, reply: Reply, asked: Request, sent: Request, dialect: Dialect) -> Reply:
        """The reply, with how its request was changed."""
        is_lowered = dialect.limit(sent) < dialect.limit(asked)
        if is_lowered and asked.default_limit and not (self._last_success or self._window_size):
            self.dialect.lower_limit(sent.max_tokens)
        self._last_success = time.monotonic()
        if changes := dialect.adjustments + (LOWER_LIMIT,) * is_lowered:
            reply = reply.replace(adjustments=changes + reply.adjustments)
        if (
            reply.cut_off
            and not asked.schema
            and _was_short_of_room(reply, asked, dialect.limit(sent))
        ):
            return reply.replace(refusal="context_length")
        return reply

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s %s", self.name, warning)

    async def _giving_up(self, fault: Fault, started: float) -> SharderError:
        if not self.reached:
            return Stop(f"Nothing answers at {self.url}: {fault}. Is the server running?")
        is_blocked = fault.is_rate_limit and not fault.is_oversized
        if self._last_success < started and (is_blocked or await self._is_down(fault)):
            return Stop(f"{self.name} at {self.url} has stopped answering ({fault}).")
        return RequestFailed(str(fault))

    async def _is_down(self, fault: Fault) -> bool:
        """One instruction that upsets the server can fill every slot, and look like an outage.

        Stopping for it would stop every later command too. So ask for something that is free.
        """
        if fault.status not in (None, 502, 503, 504):
            return False
        try:
            await self.client.get("/models", cast_to=object, options={"timeout": 10})
        except openai.APIStatusError as error:
            return error.status_code >= 500
        except (openai.APIConnectionError, aiohttp.ClientError, ValueError):
            return True
        return False

    def without_key(self, text: str) -> str:
        """Some servers repeat the key in their error, which goes on to files and logs."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _cleaned(self, fault: Fault) -> Fault:
        fault.message = self.without_key(fault.message)
        return fault


def _was_short_of_room(reply: Reply, asked: Request, limit: int) -> bool:
    """Whether it was the server that cut a reply off, and not the limit that we asked for."""
    stopped_early = 0 < (reply.output_tokens or 0) < limit // 2
    return not reply.is_empty and (limit < asked.max_tokens or stopped_early)


def _client(address: str, key: str, http: openai.DefaultAioHttpClient) -> openai.AsyncOpenAI:
    # Azure's /openai/v1 speaks the plain protocol; its older one needs deployments and a version.
    if is_azure(address) and not address.endswith("/v1"):
        return openai.AsyncAzureOpenAI(
            azure_endpoint=re.sub(r"(?<!/)/openai(?:/.*)?$", "", address),
            api_key=key,
            api_version=os.environ.get("OPENAI_API_VERSION", AZURE_API_VERSION),
            http_client=http,
            max_retries=0,
        )
    return openai.AsyncOpenAI(base_url=address, api_key=key, http_client=http, max_retries=0)


def _without_ambient_headers() -> dict[str, Any]:
    """The client adds these from the environment, and a gateway's key may be among them."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    names = ["OpenAI-Organization", "OpenAI-Project", *(n.partition(":")[0].strip() for n in lines)]
    return {
        name: "Bearer none" if name.lower() == "authorization" else openai.omit for name in names
    }


def _never_connected(error: BaseException | None) -> bool:
    """Tells nobody listening from a connection that was made and then reset."""
    unreachable = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
    while error and not isinstance(error, unreachable):
        error = error.__cause__ or error.__context__
    return error is not None
