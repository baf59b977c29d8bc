"""A server that speaks JSON over HTTP: its address, its key, and how to call it."""

import asyncio
import contextlib
import json
import os
import re
import ssl
import time
from collections.abc import AsyncIterator
from functools import cache, cached_property
from importlib.metadata import version
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
from yarl import URL

from sharder.errors import RequestFailed, SharderError, Stop
from sharder.models.addresses import (
    NAMED_TOGETHER,
    ambient_headers,
    endpoint_address,
    is_anthropic,
    is_azure,
    is_openai,
    public_url,
    usual_key_env,
)
from sharder.models.prices import listed_price
from sharder.models.spec import ModelSpec, Transport
from sharder.models.transports.faults import Fault, fault_in
from sharder.models.transports.pacing import throttle_for
from sharder.records import Json

AZURE_API_VERSION = "2025-04-01-preview"  # the last stable one refuses reasoning models
# In seconds.
HEAD_START = 1.0
CONNECTING = 10.0
REPLYING = 3600.0
_NO_KEY_SENT = "None was sent: name its variable with --api-key-env, or api_key_env in its label."


class Endpoint(Transport):
    """Its `complete` raises a `Fault` where waiting may help, and `Retried` waits."""

    address_of = staticmethod(endpoint_address)
    key_env_at = staticmethod(usual_key_env)

    def __init__(self, spec: ModelSpec) -> None:
        self.name, self.base_url = spec.name, self.address_of(spec.base_url)
        self.address = self.url = public_url(self.base_url)
        self.price = spec.price or listed_price(spec.name, self.url)
        self.key_env = spec.api_key_env or self.key_env_at(self.base_url)
        self.key = os.environ.get(self.key_env, "").strip() if self.key_env else ""
        self.reached = False
        """Whether anything has ever answered at its address."""
        self.last_success = 0.0
        self.is_makers = is_openai(self.base_url) or is_anthropic(self.base_url)
        self._needs_key = bool(spec.api_key_env) or self.is_makers
        self._throttle = throttle_for(self.url, spec.rpm)
        self._first_request: asyncio.Event | None = None
        self._urls: dict[str, URL] = {}

    def __str__(self) -> str:
        return f"{self.name} at {self.url}"

    def open(self) -> None:
        if self._needs_key and not self.key:
            raise SharderError(
                f"{self.name} needs a key in {self.key_env}, which is not set. For another server "
                "give --base-url, and for a model on this machine use local:REPO."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise SharderError(f"The key in {self.key_env} has a line break or an odd character.")

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def call(self, route: str, body: Json | None = None, seconds: float = REPLYING) -> object:
        """POST a body, or GET. The `openai` client would take four times the CPU for this."""
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                self._urls.get(route) or self._urls.setdefault(route, self._url_of(route)),
                json=body,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECTING, sock_read=seconds),
                allow_redirects=not is_azure(self.base_url),  # its key's header would go along
            ) as response:
                self.reached, content = True, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            nobody_listens = aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError
            self.reached = self.reached or not isinstance(error, nobody_listens)
            # The error's own text may have the address, and a key in it.
            cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else ""
            raise Fault(None, f"no reply ({cause or type(error).__name__})") from None
        try:
            answer = json.loads(content)
        except (ValueError, RecursionError):
            if response.status < 300:
                raise Fault(None, "the reply is not valid JSON") from None
            answer = content.decode(errors="replace").strip() or response.reason
        if response.status >= 300:
            raise self.cleaned(
                fault_in(answer, response.status, response.headers.get("retry-after"))
            )
        return answer

    @property
    def azure(self) -> tuple[str, str] | None:
        """The root and version of Azure's older API. Its /openai/v1 speaks the plain protocol."""
        if not is_azure(self.base_url) or self.base_url.endswith("/v1"):
            return None
        root = re.sub(r"(?<!/)/openai(?:/.*)?$", "", self.base_url)
        return root, os.environ.get("OPENAI_API_VERSION", AZURE_API_VERSION)

    def headers(self) -> dict[str, str]:
        """Those of the environment may hold a gateway's key, so they go only with OpenAI's."""
        key = self.key or "none"
        own = {"api-key": key} if self.azure else {"Authorization": f"Bearer {key}"}
        return own | (ambient_headers() if self.key_env in NAMED_TOGETHER.values() else {})

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        url = URL(self.base_url)
        proxies = {} if proxy_bypass(url.host or "") else getproxies()
        headers = {"User-Agent": f"sharder/{version('instruction-sharder')}"} | self.headers()
        if url.user:  # a password in the address takes the key's place
            headers.pop("Authorization", None)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=_trusted() if url.scheme == "https" else True
            ),
            headers=headers,
            proxy=proxies.get(url.scheme) or proxies.get("all"),
        )

    def _url_of(self, route: str) -> URL:
        if azure := self.azure:
            deployment = ("deployments", self.name) * (route != "models")
            return URL(azure[0]).joinpath("openai", *deployment, route) % {"api-version": azure[1]}
        return ((base := URL(self.base_url)) / route).with_query(base.query)

    async def _is_up(self) -> bool:
        """By a request that costs nothing."""
        try:
            await self.call("models", seconds=CONNECTING)
        except Fault as fault:
            return fault.status is not None and fault.status < 500
        return True

    @contextlib.asynccontextmanager
    async def after_the_first(self) -> AsyncIterator[None]:
        """The first request gets a head start, so that a wrong parameter is rejected only once."""
        if (first := self._first_request) is None:
            first = self._first_request = asyncio.Event()
        elif not first.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(HEAD_START):  # Python 3.11's wait_for can lose a Ctrl-C
                    await first.wait()
            first.set()
        try:
            yield
        finally:
            first.set()

    @contextlib.asynccontextmanager
    async def paced(self) -> AsyncIterator[None]:
        """Around each request, so that all models at the endpoint keep to its rate limit."""
        async with self._throttle.slot():
            sent_at = time.monotonic()
            try:
                yield
            except Fault as error:
                fault, error.sent_at = error, sent_at
            else:
                self._throttle.succeeded()
                self.last_success = time.monotonic()
                return
        if fault.is_rate_limit and not fault.is_oversized:
            self._throttle.rate_limited(sent_at, fault.retry_after)
        raise fault

    def final(self, fault: Fault) -> SharderError | None:
        """The error that a fault stands for, or None if waiting may help."""
        advice = f"Check {self.key_env}." if self.key_env else _NO_KEY_SENT
        return self.cleaned(fault).final(str(self), advice)

    async def giving_up(self, fault: Fault, started: float) -> SharderError:
        """One instruction that upsets the server can fill every slot, and look like an outage.

        Stopping for it would stop every later command too, so the server is asked if it is up.
        """
        if not self.reached:
            return Stop(f"Nothing answers at {self.url}: {fault}. Is the server running?")
        is_blocked = fault.is_rate_limit and not fault.is_oversized
        may_be_down = fault.status in (None, 502, 503, 504)
        if self.last_success < started and (
            is_blocked or (may_be_down and not await self._is_up())
        ):
            return Stop(f"{self} has stopped answering ({fault}).")
        return RequestFailed(str(fault))

    def without_key(self, text: str) -> str:
        """Some servers repeat the key in their error, which goes on to files and logs."""
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text

    def cleaned(self, fault: Fault) -> Fault:
        fault.message = self.without_key(fault.message)
        return fault


@cache
def _trusted() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # on macOS, Python may know no authority
    return context
