"""Downloads that are pinned, checked and safe to interrupt.

`hf_hub_download` knows only the Hub, checks no hash and may wait minutes on a dead host. So the
bytes are moved here, over its HTTP client, which knows the user's proxy and offline mode.
"""

import logging
import re
import time
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from sharder.errors import DownloadError
from sharder.records import digest
from sharder.store import places
from sharder.store.files import exclusive, sha256
from sharder.support.progress import Progress

if TYPE_CHECKING:
    from httpx2 import Response

log = logging.getLogger(__name__)

SILENCE_SECONDS = 8.0  # a host that says nothing for this long is given up on
PAUSES = (0.2, 1.0, 2.0)  # before each new try in a row that has gained nothing
LONGEST_WAIT = 300  # the window of the Hub's rate limit
BUSY = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class HubFile:
    """A file in a dataset on the Hugging Face Hub."""

    repo: str
    name: str
    revision: str = "main"
    sha256: str | None = None

    @property
    def url(self) -> str:
        from huggingface_hub import hf_hub_url

        return hf_hub_url(self.repo, self.name, repo_type="dataset", revision=self.revision)


@dataclass(frozen=True)
class WebFile:
    url: str
    name: str
    sha256: str | None = None


class NotFound(DownloadError):
    """The host answers, and has no such file."""


def download(file: HubFile | WebFile, folder: Path, progress: Progress) -> Path:
    """Fetch a file to `folder / file.name`, unless it is there. Only a whole file appears there."""
    name = PurePosixPath(file.name)
    if (
        name.is_absolute()
        or not name.parts
        or ".." in name.parts
        or re.search(r"[\\\0]", file.name)
    ):
        raise DownloadError(f"Cannot download {file.name!r}: it is not a name within {folder}.")
    target = folder / name
    if not _is_there(file, target):
        with exclusive(places.user_cache() / "locks" / digest(str(target.resolve())), target):
            if not _is_there(file, target):
                _Transfer(file, target, progress).run()
    return target


def _is_there(file: HubFile | WebFile, target: Path) -> bool:
    return target.is_file() and (not file.sha256 or sha256(target) == file.sha256)


class _Again(Exception):
    """A fault that another try may get past."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class _Transfer:
    """Fills a hidden file beside the target. What it holds outlives the process."""

    def __init__(self, file: HubFile | WebFile, target: Path, progress: Progress) -> None:
        self.file, self.target, self.progress = file, target, progress
        self.partial = target.with_name(f".{target.name}.partial")
        self.version_file = target.with_name(f".{target.name}.version")
        self.sha256 = file.sha256
        self.answered = False

    def run(self) -> None:
        furthest, failures = self._held(), 0
        while True:
            try:
                self._request()
                break
            except _Again as fault:
                if self._held() > furthest:
                    furthest, failures = self._held(), 0
                if failures == len(PAUSES):
                    raise self._error(str(fault)) from None
                if fault.wait:
                    log.warning("%s: waiting %d s, as the host asks.", fault, fault.wait)
                time.sleep(max(PAUSES[failures], fault.wait))
                failures += 1
        if self.sha256 and (found := sha256(self.partial)) != self.sha256:
            self._discard()
            raise self._error(f"its sha256 is {found}, and should be {self.sha256}")
        self.partial.replace(self.target)
        self._discard()

    def _request(self) -> None:
        from huggingface_hub import get_session
        from huggingface_hub.errors import OfflineModeIsEnabled
        from huggingface_hub.utils import httpx

        try:
            with get_session().stream(
                "GET", self.file.url, headers=self._headers(), timeout=SILENCE_SECONDS
            ) as response:
                self._receive(response)
        except OfflineModeIsEnabled:
            raise self._error("HF_HUB_OFFLINE is set") from None
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            # Their own messages would quote the header.
            raise self._error("the token contains invalid characters") from None
        except (httpx.ReadError, httpx.RemoteProtocolError):
            raise _Again("the connection broke") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            silent = isinstance(error, httpx.TimeoutException)
            cause = f"no answer for {SILENCE_SECONDS:g} seconds" if silent else str(error)
            # A host that was never there is not worth a second wait.
            raise (_Again(cause) if self.answered else self._error(cause)) from None

    def _headers(self) -> dict[str, str]:
        from huggingface_hub.utils import build_hf_headers

        headers = {"Accept-Encoding": "identity"}  # or a range would count compressed bytes
        if held := self._held():
            headers["Range"] = f"bytes={held}-"
        if isinstance(self.file, HubFile):
            # The client drops the token when the Hub redirects to another host.
            headers |= build_hf_headers(library_name="sharder")
        return headers

    def _receive(self, response: "Response") -> None:
        self._check(response)
        self.answered = True
        self.sha256 = self.file.sha256 or _lfs_hash(response)
        start, total = _extent(response)
        marks = [response.headers.get(name) for name in ("ETag", "Last-Modified")]
        version = digest(self.file.url, total, self.sha256 or marks)
        if start == 0:
            self._discard()
            self.target.parent.mkdir(parents=True, exist_ok=True)
            self.version_file.write_text(version)
        elif start != self._held() or self.version_file.read_text() != version:
            self._discard()
            raise _Again("the file changed while it was being downloaded")
        self.progress.start(f"Downloading {self.file.name}", total, in_bytes=True)
        self.progress.advance(start)
        with self.partial.open("ab") as partial:
            for chunk in response.iter_bytes():
                partial.write(chunk)
                self.progress.advance(len(chunk))
        if total is not None and self._held() != total:
            raise _Again("the connection broke")

    def _check(self, response: "Response") -> None:
        status = response.status_code
        cause = f"HTTP {status} {response.reason_phrase}"
        if status == 416:  # nothing lies past what is held, which is whole or of another version
            self._discard()
        if status == 416 or status in BUSY:
            raise _Again(cause, _wait_asked(response))
        if status in (401, 403) and isinstance(self.file, HubFile):
            cause += ". If the dataset is private or gated, set HF_TOKEN or run `hf auth login`"
        if status not in (200, 206):
            raise self._error(cause, NotFound if status == 404 else DownloadError)
        is_page = response.headers.get("Content-Type", "").startswith("text/html")
        if is_page and not self.file.name.endswith((".html", ".htm")):
            raise self._error("it sent a web page, such as a login or quota notice, for the file")

    def _held(self) -> int:
        resumable = self.partial.exists() and self.version_file.exists()
        return self.partial.stat().st_size if resumable else 0

    def _discard(self) -> None:
        self.partial.unlink(missing_ok=True)
        self.version_file.unlink(missing_ok=True)

    def _error(self, cause: str, kind: type[DownloadError] = DownloadError) -> DownloadError:
        what = self.file.name + (f" of {self.file.repo}" if isinstance(self.file, HubFile) else "")
        host = urlsplit(self.file.url).netloc.rpartition("@")[2]
        kept = " The next try goes on where this one stopped." if self._held() else ""
        return kind(f"Cannot download {what} from {host}: {cause.rstrip('.')}.{kept}")


def _wait_asked(response: "Response") -> float:
    from huggingface_hub.utils import parse_ratelimit_headers

    if response.status_code != 429:
        return 0
    limit, after = (
        parse_ratelimit_headers(response.headers),
        response.headers.get("Retry-After", ""),
    )
    return min(
        int(after) if after.isdigit() else limit.reset_in_seconds if limit else 0, LONGEST_WAIT
    )


def _lfs_hash(response: "Response") -> str | None:
    """The Hub names a large file's sha256 as it redirects to its storage."""
    for step in (*response.history, response):
        if found := re.search("[0-9a-f]{64}", step.headers.get("X-Linked-Etag", "")):
            return found[0]
    return None


def _extent(response: "Response") -> tuple[int, int | None]:
    """Where in the file the body starts, and the size of the whole file if that is known."""
    if part := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", "")):
        return int(part[1]), None if part[2] == "*" else int(part[2])
    length = response.headers.get("Content-Length", "")
    compressed = response.headers.get("Content-Encoding", "identity") != "identity"
    return 0, int(length) if length.isdigit() and not compressed else None
