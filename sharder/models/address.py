"""Where a model is, and where its key is kept."""

import ipaddress
import os
from pathlib import Path
from urllib.parse import urlsplit

from sharder.errors import SharderError
from sharder.records import digest

OPENAI_URL = "https://api.openai.com/v1"
_NAMED_TOGETHER = {
    "AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY",
    "OPENAI_BASE_URL": "OPENAI_API_KEY",
}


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


def weights_address(repo_or_folder: str) -> str | None:
    """It changes with the files of a folder. A repository has none."""
    files = sorted(filter(Path.is_file, Path(repo_or_folder).glob("*")))
    versions = [(file.name, file.stat().st_mtime_ns) for file in files]
    return f"weights {digest(versions)[:12]}" if files else None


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
