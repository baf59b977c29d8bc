"""A published repository as local datasets, with everything that grading needs."""

import logging
import re
import shutil
from pathlib import Path

from sharder.errors import FileError, SharderError
from sharder.hub import remote
from sharder.hub.manifest import MANIFEST, Config, RepoManifest, file_path, table_path
from sharder.hub.table import read_table
from sharder.records import Attachment, digest
from sharder.sources.download import HubFile, NotFound, download
from sharder.store import places
from sharder.store.attachments import stored_name
from sharder.store.files import exclusive, replacing
from sharder.support.progress import SILENT

log = logging.getLogger(__name__)

REFERENCE = re.compile(r"([^/@]+/[^/@]+)(?:/([^/@]+))?/?(?:@(.+))?")


def pull(reference: str) -> list[Path]:
    """A JSON Lines dataset for each config of `USER/NAME[/CONFIG][@REVISION]`."""
    if not (parts := REFERENCE.fullmatch(reference)):
        raise SharderError(f"Write hf:USER/NAME[/CONFIG][@REVISION], not hf:{reference}.")
    repo, wanted, revision = parts.groups()
    remote.check_name(repo)
    cache = places.hub_copies() / repo
    snapshot = _Snapshot(repo, _resolve(repo, wanted, revision or "main", cache), cache)
    configs = snapshot.manifest().configs
    if not configs or wanted not in (None, *configs):
        known = ", ".join(configs) or "none"
        raise SharderError(f"{repo} has no config {wanted or 'at all'}. It has {known}.")
    return [snapshot.dataset(name, configs[name]) for name in ([wanted] if wanted else configs)]


def _resolve(repo: str, config: str | None, revision: str, cache: Path) -> str:
    """The commit that a revision names now. What it named last time may have been replaced."""
    if remote.COMMIT.fullmatch(revision):
        return revision
    last = cache / "refs" / digest(remote.address(repo), revision)
    try:
        head = remote.look_up(repo, revision)
    except remote.Unreachable as error:
        if not last.exists():
            raise
        copy = f"hf:{'/'.join(filter(None, [repo, config]))}@{last.read_text()}"
        raise remote.Unreachable(f"{error} To use the copy from before, name {copy}.") from None
    if head is None:
        raise SharderError(f"There is no dataset {repo}, or it is private. {remote.LOG_IN}")
    with replacing(last) as file:
        file.write(head.commit.encode())
    return head.commit


class _Snapshot:
    """One commit, in the cache. Attachments are downloaded once for all commits, and linked."""

    def __init__(self, repo: str, commit: str, cache: Path) -> None:
        self.repo, self.commit, self.cache = repo, commit, cache
        self.folder = cache / commit

    def manifest(self) -> RepoManifest:
        try:
            path = self._download(MANIFEST, self.folder)
        except NotFound:
            raise SharderError(
                f"{self.repo} has no {MANIFEST} at commit {self.commit[:8]}, so `sharder publish` "
                "did not make it. For the paper's format use `sharder import`, and for other "
                "data `sharder build custom`."
            ) from None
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
        table = self._download(table_path(name), self.folder)
        attachments: dict[Attachment, None] = {}
        with replacing(path) as lines:
            for instruction in read_table(table):
                lines.write(instruction.to_line())
                attachments |= dict.fromkeys(instruction.files.values())
            for file in attachments:
                pinned = file.replace(sha256=file.sha256 or config.unpinned.get(file.name))
                if pinned.sha256 is None:
                    raise FileError(f"{MANIFEST} of {self.repo}", f"it lacks {file.name}")
                held = self._download(file_path(pinned), self.cache, pinned.sha256)
                _link(held, path.parent / "files" / stored_name(file))
        table.unlink()

    def _download(self, name: str, folder: Path, hash: str | None = None) -> Path:
        return download(HubFile(self.repo, name, self.commit, hash), folder, SILENT)


def _link(original: Path, link: Path) -> None:
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    try:
        link.hardlink_to(original)
    except OSError:
        shutil.copyfile(original, link)
