"""Whose an address is, and so which key and headers may go there."""

import contextlib
import ipaddress
import os
from urllib.parse import urlsplit

from yarl import URL

from sharder.errors import SharderError

OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com"
NAMED_TOGETHER = {
    "AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY",
    "OPENAI_BASE_URL": "OPENAI_API_KEY",
}


def endpoint_address(base_url: str | None) -> str:
    environment = os.environ.get("OPENAI_BASE_URL") or os.environ.get("AZURE_OPENAI_ENDPOINT")
    address = (base_url or environment or OPENAI_URL).rstrip("/")
    with contextlib.suppress(ValueError):
        if (url := URL(address)).scheme in ("http", "https") and url.host:
            return address
    raise SharderError("The endpoint's URL must be like https://HOST/v1 or http://HOST:PORT/v1.")


def ambient_headers() -> dict[str, str]:
    """Those that the environment sets for OpenAI's own client."""
    named = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
    custom = headers_in("OPENAI_CUSTOM_HEADERS")
    return {name: os.environ[key] for name, key in named.items() if os.environ.get(key)} | custom


def headers_in(variable: str) -> dict[str, str]:
    lines = (line.partition(":") for line in os.environ.get(variable, "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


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


def is_anthropic(address: str) -> bool:
    return _server(address) == _server(ANTHROPIC_URL)


def goes_to_anthropic(model: str) -> bool:
    """With no address of its own. A gateway that the environment names may serve Claude too."""
    is_named = any(map(os.environ.get, NAMED_TOGETHER))
    has_gateway = is_named and not os.environ.get("ANTHROPIC_BASE_URL")
    return model.startswith("claude-") and not has_gateway


def anthropic_address(base_url: str | None) -> str:
    return endpoint_address(base_url or os.environ.get("ANTHROPIC_BASE_URL") or ANTHROPIC_URL)


def anthropic_key_env(address: str) -> str | None:
    is_named = _server(address) == _server(os.environ.get("ANTHROPIC_BASE_URL", ""))
    belongs = is_named or is_anthropic(address) or is_this_machine(address)
    return "ANTHROPIC_API_KEY" if belongs else None


def usual_key_env(address: str) -> str | None:
    """For a server whose key the user has not named. A key goes only where it belongs."""
    for named, key in NAMED_TOGETHER.items():
        if _server(os.environ.get(named, "")) == _server(address):
            return key
    return "OPENAI_API_KEY" if is_openai(address) or is_this_machine(address) else None


def _server(address: str) -> tuple[str, str]:
    parts = urlsplit(address)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()


def is_this_machine(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
