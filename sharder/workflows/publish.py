"""Publishing datasets as the configs of one repository, in one commit."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sharder.errors import SharderError
from sharder.hub import remote
from sharder.hub.card import CARD, card
from sharder.hub.manifest import MANIFEST, Config, RepoManifest
from sharder.hub.remote import Changes
from sharder.hub.staging import Staged, config_name, stage, tally
from sharder.sources.download import HubFile, NotFound, download
from sharder.store.dataset import Dataset
from sharder.store.files import copy_file
from sharder.support.progress import SILENT, Progress
from sharder.workflows.open_dataset import DatasetLike, open_datasets

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PublishResult:
    configs: dict[str, Config]
    """Those that were written now. The repository may have others."""
    place: str
    """The repository's address, or the folder of a dry run."""
    commit: str | None = None


def publish(
    datasets: DatasetLike | Sequence[DatasetLike],
    repo: str,
    *,
    public: bool = False,
    unreviewed: bool = False,
    include_undecided: bool = False,
    dry_run: str | Path | None = None,
    search: Sequence[Path] = (),
    progress: Progress = SILENT,
) -> PublishResult:
    """Upload the accepted instructions, or with `dry_run` write the same files to that folder."""
    remote.check_name(repo)
    named = _by_config(open_datasets(datasets, search))
    with TemporaryDirectory(prefix="sharder-") as temporary:
        folder = Path(temporary)
        staged = {
            name: stage(one, folder, unreviewed, include_undecided, progress)
            for name, one in named.items()
        }
        configs = {name: one.config for name, one in staged.items()}
        _warn_of_licences(RepoManifest(configs=configs))
        _warn_of_splits(configs)
        if dry_run:
            _write(repo, staged, folder, Path(dry_run))
            return PublishResult(configs, str(dry_run))
        commit = _upload(repo, staged, folder, public, progress)
        return PublishResult(configs, remote.address(repo), commit)


def _by_config(datasets: Sequence[Dataset]) -> dict[str, Dataset]:
    if not datasets:
        raise SharderError("Name a dataset to publish.")
    taken: dict[str, Dataset] = {}
    for dataset in datasets:
        name = config_name(dataset)
        if (other := taken.setdefault(name.lower(), dataset)) is not dataset:
            raise SharderError(
                f"{other.path} and {dataset.path} would both be the config {name}. Rename one."
            )
    return {config_name(dataset): dataset for dataset in datasets}


def _warn_of_splits(configs: dict[str, Config]) -> None:
    for name, config in configs.items():
        if len(config.splits) > 1:
            log.warning(
                "%s has instructions of several splits (%s), so its split on the Hub is `%s`.",
                *(name, tally(config.splits), config.split),
            )


def _warn_of_licences(manifest: RepoManifest) -> None:
    for use in manifest.sources:
        if use.credit is None:
            log.warning(
                "The licence of %s is not known. Make sure that you may share it, and state its "
                "licence in the card.",
                use.source,
            )
        elif use.licence is None:
            log.warning("The licence of %s is unclear. See %s.", use.credit.title, use.credit.url)
        elif "-sa-" in use.licence:
            log.info("%s is share-alike: its shards are under %s.", use.credit.title, use.licence)


def _upload(
    repo: str, staged: dict[str, Staged], folder: Path, public: bool, progress: Progress
) -> str:
    title, old = f"Publish {', '.join(staged)}", folder / "old"
    if (head := remote.look_up(repo, token=remote.require_token())) is None:
        changes = _changes(repo, staged, folder, old)
        remote.create(repo, public)
        return remote.commit(repo, None, changes, title, progress)
    if not head.private and not public:
        raise SharderError(f"{repo} is public. To publish there all the same, add --public.")
    for name in (CARD, MANIFEST):
        with suppress(NotFound):
            download(HubFile(repo, name, head.commit), old, SILENT)
    changes = _changes(repo, staged, folder, old)
    # The Hub refuses to delete a file that is gone already.
    changes = {name: new for name, new in changes.items() if new or name in head.files}
    commit = remote.commit(repo, head.commit, changes, title, progress)
    if head.private and public:
        remote.make_public(repo)
    return commit


def _write(repo: str, staged: dict[str, Staged], folder: Path, target: Path) -> None:
    """The folder stands in for the repository, so a second dry run keeps the other configs."""
    if (target / CARD).exists() and not (target / MANIFEST).exists():
        raise SharderError(f"{target} has a {CARD} of its own. Name another folder.")
    for name, new in _changes(repo, staged, folder, target).items():
        if new is None:
            (target / name).unlink(missing_ok=True)
        else:
            copy_file(new, target / name)


def _changes(repo: str, staged: dict[str, Staged], folder: Path, old: Path) -> Changes:
    """`old` has the card and the manifest that are there now, if any are."""
    before, old_card = RepoManifest(configs={}), ""
    if (old / MANIFEST).exists():
        before = RepoManifest.read(old / MANIFEST, f"{MANIFEST} of {repo}")
    if (old / CARD).exists():
        old_card = (old / CARD).read_text("utf-8-sig", errors="replace")
    after = RepoManifest(
        configs=before.configs | {name: one.config for name, one in staged.items()}
    )
    changes: Changes = {name: path for one in staged.values() for name, path in one.files.items()}
    for name, text in {MANIFEST: after.text(), CARD: card(repo, after, old_card, before)}.items():
        (folder / name).write_bytes(text.encode())
        changes[name] = folder / name
    return changes | dict.fromkeys(sorted(before.files - after.files))
