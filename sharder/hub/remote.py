"""Talking to the Hub, with its failures put in words that a user can act on."""

import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sharder.errors import DownloadError, FileError, SharderError
from sharder.hub.repository import MANIFEST, Config, RepoManifest, file_path, read_table, table_path
from sharder.records import Attachment, digest
from sharder.store import places
from sharder.store.attachments import stored_name
from sharder.store.files import exclusive, replacing, sha256
from sharder.support.progress import Progress
from sharder.text.redaction import known_keys

if TYPE_CHECKING:
    from huggingface_hub import CommitOperationAdd

log = logging.getLogger(__name__)

Changes = dict[str, Path | None]
"""The new content of each path in a repository, or None for one to delete."""

COMMIT = re.compile("[0-9a-f]{40}")
FILES_AT_ONCE = 20
BUSY = (408, 429, 500, 502, 503, 504)
SILENCE_SECONDS = 8.0
UPLOAD_SILENCE_SECONDS = 120  # the Hub may think for a minute over a large commit
LOG_IN = "Set HF_TOKEN, or run `hf auth login`."
ADVICE = {
    401: f"The token is missing or not valid. {LOG_IN}",
    403: "Check the name before the slash, and that the token has the right to do this.",
    412: "Someone else has just changed the repository.",
    429: "Wait a few minutes.",
}


class Unreachable(SharderError):
    """The Hub did not answer, or is out of order."""


@dataclass(frozen=True)
class Head:
    """A repository as it stands."""

    commit: str
    private: bool
    files: frozenset[str]


def check_name(repo: str) -> None:
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(repo)
    except ValueError as error:
        raise SharderError(f'"{repo}" cannot name a repository. {error}') from None
    if "/" not in repo:
        raise SharderError(f'Name the repository as USER/NAME, not "{repo}".')


def require_token() -> str:
    from huggingface_hub import get_token

    if not (token := get_token()):
        raise SharderError(
            f"Publishing needs a Hugging Face token that may write. {LOG_IN} "
            "To see the files without one, add --dry-run DIR."
        )
    return token


def look_up(repo: str, revision: str = "main", token: str | None = None) -> Head | None:
    """None if there is no such repository, or none that this user may see."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import RepositoryNotFoundError

    with _explained(f"read {repo}"):
        try:
            info = HfApi(token=token).dataset_info(repo, revision=revision, timeout=SILENCE_SECONDS)
        except RepositoryNotFoundError:
            return None
    if not COMMIT.fullmatch(commit := str(info.sha)):
        raise SharderError(f"Cannot read {repo}: the Hub names no commit for {revision}.")
    return Head(commit, bool(info.private), frozenset(f.rfilename for f in info.siblings or ()))


def download_file(repo: str, commit: str, name: str, folder: Path) -> Path | None:
    """To `folder / name`, where only a whole file appears. None if the commit has no such file."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    with _explained(f"download {name} of {repo}"):
        try:
            hf_hub_download(repo, name, repo_type="dataset", revision=commit, local_dir=folder)
        except RemoteEntryNotFoundError:
            return None
    return folder / name


def create(repo: str, public: bool) -> None:
    from huggingface_hub import HfApi

    with _explained(f"create {repo}"):
        HfApi(token=require_token()).create_repo(repo, repo_type="dataset", private=not public)


def make_public(repo: str) -> None:
    from huggingface_hub import HfApi

    with _explained(f"make {repo} public", "The files are there, and still private."):
        HfApi(token=require_token()).update_repo_settings(repo, repo_type="dataset", private=False)


def commit(repo: str, parent: str | None, changes: Changes, title: str, progress: Progress) -> str:
    """Make all the changes or none, and none if `parent` is no longer the latest commit."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    api = HfApi(token=require_token())
    added = [CommitOperationAdd(name, path) for name, path in changes.items() if path]
    deleted = [CommitOperationDelete(name, False) for name, path in changes.items() if not path]
    progress.start(f"Uploading to {repo}", _size(added), in_bytes=True)
    whole = "Nothing is half-published, and it is safe to run this again."
    with _explained(f"publish to {repo}", whole):
        # What is sent ahead is no part of the repository until the commit names it.
        for start in range(0, len(added), FILES_AT_ONCE):
            batch = added[start : start + FILES_AT_ONCE]
            api.preupload_lfs_files(repo, batch, repo_type="dataset", free_memory=False)
            progress.advance(_size(batch))
        return api.create_commit(
            repo, added + deleted, repo_type="dataset", commit_message=title, parent_commit=parent
        ).oid


def _size(files: Iterable["CommitOperationAdd"]) -> int:
    return sum(file.upload_info.size for file in files)


def address(repo: str) -> str:
    from huggingface_hub import constants

    return f"{constants.ENDPOINT}/datasets/{repo}"


@contextmanager
def _explained(action: str, consequence: str = "") -> Iterator[None]:
    from huggingface_hub import get_session
    from huggingface_hub.errors import LocalEntryNotFoundError
    from huggingface_hub.utils import disable_progress_bars, httpx

    # Most of the client's calls take no timeout, and would wait for ever.
    session = get_session()
    usual, session.timeout = session.timeout, httpx.Timeout(UPLOAD_SILENCE_SECONDS)
    try:
        with disable_progress_bars():
            yield
    except (httpx.HTTPError, OSError, RuntimeError, ValueError, KeyError) as error:
        is_wrapper = type(error) in (RuntimeError, LocalEntryNotFoundError)  # of a failed transfer
        kind, cause = _diagnose(error.__cause__ if is_wrapper and error.__cause__ else error)
        message = f"Cannot {action}: {cause} {consequence}".strip()
        raise kind(known_keys().sub("[key]", message)) from None
    finally:
        session.timeout = usual


def _diagnose(fault: BaseException) -> tuple[type[SharderError], str]:
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
    from huggingface_hub.utils import httpx

    if isinstance(fault, HfHubHTTPError):
        status = fault.response.status_code
        said = (fault.server_message or fault.response.reason_phrase).strip(". \n")
        cause = f"the Hub answered {status} ({said}). {ADVICE.get(status, '')}".strip()
        return Unreachable if status in BUSY else SharderError, cause
    if isinstance(fault, OfflineModeIsEnabled):
        return Unreachable, "HF_HUB_OFFLINE is set."
    if isinstance(fault, httpx.LocalProtocolError | UnicodeEncodeError):
        return SharderError, "the token contains invalid characters."
    if isinstance(fault, httpx.TransportError):
        return Unreachable, f"the connection to the Hub failed ({str(fault).rstrip('.')})."
    return SharderError, f"{str(fault).rstrip('.')}."


# A published repository as local datasets, with everything that grading needs

REFERENCE = re.compile(r"([^/@]+/[^/@]+)(?:/([^/@]+))?/?(?:@(.+))?")


def pull(reference: str) -> list[Path]:
    """A JSON Lines dataset for each config of `USER/NAME[/CONFIG][@REVISION]`."""
    if not (parts := REFERENCE.fullmatch(reference)):
        raise SharderError(f"Write hf:USER/NAME[/CONFIG][@REVISION], not hf:{reference}.")
    repo, wanted, revision = parts.groups()
    check_name(repo)
    cache = places.hub_copies() / repo
    snapshot = _Snapshot(repo, _resolve(repo, wanted, revision or "main", cache), cache)
    configs = snapshot.manifest().configs
    if not configs or wanted not in (None, *configs):
        known = ", ".join(configs) or "none"
        raise SharderError(f"{repo} has no config {wanted or 'at all'}. It has {known}.")
    return [snapshot.dataset(name, configs[name]) for name in ([wanted] if wanted else configs)]


def _resolve(repo: str, config: str | None, revision: str, cache: Path) -> str:
    """The commit that a revision names now. What it named last time may have been replaced."""
    if COMMIT.fullmatch(revision):
        return revision
    last = cache / "refs" / digest(address(repo), revision)
    try:
        head = look_up(repo, revision)
    except Unreachable as error:
        if not last.exists():
            raise
        copy = f"hf:{'/'.join(filter(None, [repo, config]))}@{last.read_text()}"
        raise Unreachable(f"{error} To use the copy from before, name {copy}.") from None
    if head is None:
        raise SharderError(f"There is no dataset {repo}, or it is private. {LOG_IN}")
    with replacing(last) as file:
        file.write(head.commit.encode())
    return head.commit


class _Snapshot:
    """One commit, in the cache. Attachments are downloaded once for all commits, and linked."""

    def __init__(self, repo: str, commit: str, cache: Path) -> None:
        self.repo, self.commit, self.cache = repo, commit, cache
        self.folder = cache / commit

    def manifest(self) -> RepoManifest:
        if (path := self._file(MANIFEST, self.folder)) is None:
            raise SharderError(
                f"{self.repo} has no {MANIFEST} at commit {self.commit[:8]}, so `sharder publish` "
                "did not make it. For the paper's format use `sharder import`, and for other "
                "data `sharder build custom`."
            )
        return RepoManifest.read(path, f"{MANIFEST} of {self.repo}")

    def dataset(self, name: str, config: Config) -> Path:
        # A folder for each config, since two may mean different files by one unpinned name.
        path = self.folder / "configs" / name / f"{name}.jsonl"
        with exclusive(path.with_name(".lock"), path):
            if not path.exists():
                log.info("Downloading %s of %s at commit %.8s.", name, self.repo, self.commit)
                self._unpack(name, config, path)
        return path

    def _unpack(self, name: str, config: Config, path: Path) -> None:
        """The dataset appears last, so one that is there has all its files."""
        table = self._needed(table_path(name), self.folder)
        attachments: dict[Attachment, None] = {}
        with replacing(path) as lines:
            for instruction in read_table(table):
                lines.write(instruction.to_line())
                attachments |= dict.fromkeys(instruction.files.values())
            for file in attachments:
                _link(self._attachment(file, config), path.parent / "files" / stored_name(file))
        table.unlink()

    def _attachment(self, file: Attachment, config: Config) -> Path:
        pinned = file.replace(sha256=file.sha256 or config.unpinned.get(file.name))
        # The manifest's paths were validated, so none of them leads out of the cache.
        if (name := file_path(pinned)) not in config.files:
            raise FileError(f"{MANIFEST} of {self.repo}", f"it lacks {file.name}")
        if (held := self.cache / name).is_file():
            if sha256(held) == pinned.sha256:
                return held
            held.unlink(missing_ok=True)
        if (found := sha256(self._needed(name, self.cache))) != pinned.sha256:
            raise DownloadError(
                f"{name} of {self.repo} has the sha256 {found}, which should be {pinned.sha256}."
            )
        return held

    def _needed(self, name: str, folder: Path) -> Path:
        if (path := self._file(name, folder)) is None:
            raise DownloadError(f"{self.repo} has no {name} at commit {self.commit[:8]}.")
        return path

    def _file(self, name: str, folder: Path) -> Path | None:
        """What is here already needs no network."""
        if (folder / name).is_file():
            return folder / name
        return download_file(self.repo, self.commit, name, folder)


def _link(original: Path, link: Path) -> None:
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    try:
        link.hardlink_to(original)
    except OSError:
        shutil.copyfile(original, link)
