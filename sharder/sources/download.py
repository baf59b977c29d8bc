"""Downloads that are checked against their hashes. Only a whole, right file gets its name."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from sharder.errors import DownloadError
from sharder.records import digest
from sharder.store import places
from sharder.store.files import exclusive, replacing, sha256
from sharder.support.progress import Progress

SILENCE_SECONDS = 8.0  # a host that says nothing for this long is given up on
BUSY = (408, 429, 500, 502, 503, 504)


class NotFound(DownloadError):
    """The host answers, and has no such file."""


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

    def save(self, folder: Path, progress: Progress) -> None:
        from huggingface_hub import hf_hub_download

        size, hubs_hash = self._look_up()
        progress.start(f"Downloading {self.name}", size, in_bytes=True)
        folder.mkdir(parents=True, exist_ok=True)
        # `hf_hub_download` checks no hash, and leaves files of its own beside the download.
        with TemporaryDirectory(prefix=".download-", dir=folder) as scratch:
            saved = hf_hub_download(
                self.repo,
                self.name,
                repo_type="dataset",
                revision=self.revision,
                local_dir=scratch,
                library_name="sharder",
                tqdm_class=_bar_for(progress),
            )
            if (expected := self.sha256 or hubs_hash) not in (None, found := sha256(Path(saved))):
                raise ValueError(f"its sha256 is {found}, and should be {expected}")
            (folder / self.name).parent.mkdir(parents=True, exist_ok=True)
            Path(saved).replace(folder / self.name)

    def _look_up(self) -> tuple[int | None, str | None]:
        """Its size, and its sha256 if the Hub has one, as it does for large files.

        This fails at once on a dead host, which `hf_hub_download` would try for minutes.
        """
        from huggingface_hub import get_hf_file_metadata
        from huggingface_hub.errors import HfHubHTTPError

        try:
            found = get_hf_file_metadata(self.url, timeout=SILENCE_SECONDS)
        except HfHubHTTPError as error:
            if error.response.status_code not in BUSY:
                raise
            found = get_hf_file_metadata(self.url, timeout=SILENCE_SECONDS, retry_on_errors=True)
        return found.size, found.etag if re.fullmatch("[0-9a-f]{64}", found.etag or "") else None


@dataclass(frozen=True)
class WebFile:
    """A file at any other address. It has no hash, so its reader must notice damage."""

    url: str
    name: str

    def save(self, folder: Path, progress: Progress) -> None:
        from huggingface_hub import get_session

        # The Hub's client knows the user's proxy and offline mode. It adds no token by itself.
        with get_session().stream("GET", self.url, timeout=SILENCE_SECONDS) as response:
            if response.raise_for_status().headers.get("Content-Type", "").startswith("text/html"):
                raise ValueError("it sent a web page, such as a login notice, for the file")
            size = response.headers.get("Content-Length")
            progress.start(f"Downloading {self.name}", int(size) if size else None, in_bytes=True)
            with replacing(folder / self.name) as file:
                for chunk in response.iter_bytes():
                    progress.advance(file.write(chunk))


def download(file: HubFile | WebFile, folder: Path, progress: Progress) -> Path:
    """Fetch a file to `folder / file.name`, unless it is there."""
    from huggingface_hub.utils import httpx

    name = Path(file.name)  # a published repository names its own files, and may be anyone's
    if name.anchor or not name.parts or ".." in name.parts or re.search(r"[\\\0]", file.name):
        raise DownloadError(f"Cannot download {file.name!r}: it is not a name within {folder}.")
    target = folder / name
    if _is_there(file, target):
        return target
    with exclusive(places.user_cache() / "locks" / digest(str(target.resolve())), target):
        try:
            if not _is_there(file, target):  # another process may have had the lock
                file.save(folder, progress)
        # The Xet client, which moves the Hub's large files, raises `RuntimeError`.
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, RuntimeError) as error:
            what = f"{file.name} of {file.repo}" if isinstance(file, HubFile) else file.name
            host = urlsplit(file.url).netloc.rpartition("@")[2]
            kind = NotFound if _status(error) == 404 else DownloadError
            raise kind(f"Cannot download {what} from {host}: {why_failed(error)}.") from None
    return target


def why_failed(error: Exception) -> str:
    """The cause of a failed request, in one line that shows no token and no signed address."""
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx

    if isinstance(error, errors.RevisionNotFoundError):
        return "it has no such revision"
    if isinstance(error, errors.RepositoryNotFoundError) or (
        isinstance(error, errors.HfHubHTTPError) and _status(error) in (401, 403)
    ):
        return (
            f"HTTP {_status(error)}: the dataset does not exist, or is private or gated. "
            "Set HF_TOKEN or run `hf auth login`"
        )
    if status := _status(error):
        return f"HTTP {status} {httpx.codes.get_reason_phrase(status)}"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set"
    if isinstance(error, httpx.LocalProtocolError | UnicodeEncodeError):  # they quote the header
        return "the token contains invalid characters"
    if isinstance(error, httpx.TimeoutException):
        return "no answer came in time"
    if isinstance(error, httpx.ReadError | httpx.RemoteProtocolError):
        return "the connection broke"
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _is_there(file: HubFile | WebFile, target: Path) -> bool:
    pinned = file.sha256 if isinstance(file, HubFile) else None
    return target.is_file() and (not pinned or sha256(target) == pinned)


def _bar_for(progress: Progress) -> type[Any]:
    """A tqdm bar that draws nothing, and tells `progress` of the bytes that are written."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: int = 1) -> None:
            progress.advance(n)

        def update_transfer(self, *_: object, **__: object) -> None:
            """Without these two, Xet makes a second bar, and each byte would count twice."""

        set_transfer_postfix_str = update_transfer

    return Bar
