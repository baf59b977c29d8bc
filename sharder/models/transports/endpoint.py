"""What the transports that go over HTTP share: an address, a key, and a server that may be down."""

import asyncio
import contextlib
import ipaddress
import os
import time
from abc import abstractmethod
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from sharder.errors import RequestFailed, SharderError, Stop
from sharder.models.prices import listed_price
from sharder.models.spec import ModelSpec, Transport
from sharder.models.transports.faults import Fault
from sharder.models.transports.pacing import throttle_for

OPENAI_URL = "https://api.openai.com/v1"
_NAMED_TOGETHER = {
    "AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY",
    "OPENAI_BASE_URL": "OPENAI_API_KEY",
}
HEAD_START = 1.0
"""In seconds."""
_NO_KEY_SENT = "None was sent: name its variable with --api-key-env, or api_key_env in its label."


class Endpoint(Transport):
    """Its `complete` raises a `Fault` where waiting may help, and `Retried` waits."""

    def __init__(self, spec: ModelSpec) -> None:
        self.name, self.base_url = spec.name, endpoint_address(spec.base_url)
        self.address = self.url = public_url(self.base_url)
        self.price = spec.price or listed_price(spec.name, self.url)
        self.key_env = spec.api_key_env or usual_key_env(self.base_url)
        self.key = os.environ.get(self.key_env, "").strip() if self.key_env else ""
        self.reached = False
        """Whether anything has ever answered at its address."""
        self.last_success = 0.0
        self._needs_key = bool(spec.api_key_env) or is_openai(self.base_url)
        self._throttle = throttle_for(self.url, spec.rpm)
        self._first_request: asyncio.Event | None = None

    def __str__(self) -> str:
        return f"{self.name} at {self.url}"

    def open(self) -> None:
        if self._needs_key and not self.key:
            raise SharderError(
                f"{self.name} needs a key in {self.key_env}, which is not set. For another server "
                "give --base-url, and for a model on this machine use local:REPO."
            )

    @abstractmethod
    async def is_up(self) -> bool:
        """By a request that costs nothing."""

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
        if self.last_success < started and (is_blocked or (may_be_down and not await self.is_up())):
            return Stop(f"{self} has stopped answering ({fault}).")
        return RequestFailed(str(fault))

    def without_key(self, text: str) -> str:
        """Some servers repeat the key in their error, which goes on to files and logs."""
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text

    def cleaned(self, fault: Fault) -> Fault:
        fault.message = self.without_key(fault.message)
        return fault


def endpoint_address(base_url: str | None) -> str:
    environment = os.environ.get("OPENAI_BASE_URL") or os.environ.get("AZURE_OPENAI_ENDPOINT")
    address = (base_url or environment or OPENAI_URL).rstrip("/")
    if not address.startswith(("http://", "https://")):
        raise SharderError("The endpoint's URL must start with http:// or https://.")
    return address


def public_url(address: str) -> str:
    """An address without the password or query that may hold a key."""
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def is_azure(address: str) -> bool:
    named = os.environ.get("AZURE_OPENAI_ENDPOINT", "").rstrip("/") == address
    return named or (urlsplit(address).hostname or "").endswith(".azure.com")


def is_openai(address: str) -> bool:
    scheme, host = _server(address)
    return scheme == "https" and f".{host}".endswith(".api.openai.com")


def usual_key_env(address: str) -> str | None:
    """For a server whose key the user has not named. A key goes only where it belongs."""
    for named, key in _NAMED_TOGETHER.items():
        if _server(os.environ.get(named, "")) == _server(address):
            return key
    return "OPENAI_API_KEY" if is_openai(address) or _is_this_machine(address) else None


def _server(address: str) -> tuple[str, str]:
    parts = urlsplit(address)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()


def _is_this_machine(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
