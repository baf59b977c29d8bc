"""Publishing datasets as the configs of one repository, in one commit."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sharder.errors import SharderError
from sharder.hub import remote
from sharder.hub.card import CARD, card
from sharder.hub.privacy import NO_COLUMN, NotAgreed, OwnPart, flag, is_built_in, row_of, unanswered
from sharder.hub.remote import Changes, Head
from sharder.hub.repository import MANIFEST, Config, RepoManifest, table_path
from sharder.hub.staging import Selected, Staged, config_name, select, stage
from sharder.store.dataset import Dataset
from sharder.store.files import copy_file
from sharder.support.progress import SILENT, Progress
from sharder.workflows.open_dataset import DatasetLike, open_datasets

log = logging.getLogger(__name__)

HISTORY = "history"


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
    share: Collection[str] = (),
    dry_run: str | Path | None = None,
    search: Sequence[Path] = (),
    progress: Progress = SILENT,
) -> PublishResult:
    """Upload the accepted instructions, or with `dry_run` write the same files to that folder.

    Columns, fields and files of your own go only if `share` names them. If grading may need one
    that it does not name, nothing is uploaded, and the error lists them.
    """
    remote.check_name(repo)
    named = _by_config(open_datasets(datasets, search))
    selected = {name: select(one, unreviewed, include_undecided) for name, one in named.items()}
    _check_agreed(list(selected.values()), share, bool(dry_run))
    with TemporaryDirectory(prefix="sharder-") as temporary:
        folder = Path(temporary)
        staged = {name: stage(one, share, folder, progress) for name, one in selected.items()}
        configs = {name: one.config for name, one in staged.items()}
        _list_contents(staged)
        _warn_of_licences(RepoManifest(configs=configs))
        if dry_run:
            _write(repo, staged, folder, Path(dry_run))
            return PublishResult(configs, str(dry_run))
        commit = _upload(repo, staged, folder, public, HISTORY in share, progress)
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


def _check_agreed(selected: list[Selected], share: Collection[str], dry_run: bool) -> None:
    """A dry run sends nothing, so it goes on without what is not agreed to."""
    own = dict.fromkeys(part.name for one in selected for part in one.own)
    columns = {name for one in selected for each in one.instructions for name in row_of(each)}
    for name in set(share) - {*own, *columns, NO_COLUMN, HISTORY}:
        known = f"It can name {', '.join(own)}." if own else "Leave it out."
        raise SharderError(f"{flag(name)} names nothing in what is to be published. {known}")
    for one in selected:
        if not (parts := unanswered(one.own, share)):
            continue
        if not dry_run:
            raise NotAgreed(one.dataset.name, parts)
        log.warning("%s\nThis dry run leaves them out.", NotAgreed(one.dataset.name, parts))


def _list_contents(staged: dict[str, Staged]) -> None:
    for name, one in staged.items():
        lines = [f"\n  {kind}: {', '.join(names)}" for kind, names in one.contents.items()]
        log.info("%s goes with its instructions, shards and verdicts, and:%s", name, "".join(lines))
        if one.withheld:
            log.info("Not published, as --share does not name it: %s.", ", ".join(one.withheld))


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
    repo: str,
    staged: dict[str, Staged],
    folder: Path,
    public: bool,
    history: bool,
    progress: Progress,
) -> str:
    title, old = f"Publish {', '.join(staged)}", folder / "old"
    if (head := remote.look_up(repo, token=remote.require_token())) is None:
        changes = _changes(repo, staged, folder, old)
        remote.create(repo, public)
        return remote.commit(repo, None, changes, title, progress)
    if not head.private and not public:
        raise SharderError(f"{repo} is public. To publish there all the same, add --public.")
    for name in (CARD, MANIFEST):
        remote.download_file(repo, head.commit, name, old)
    if head.private and public and not history:
        _check_only_benchmarks(repo, head, _manifest_in(old, repo))
    changes = _changes(repo, staged, folder, old)
    # The Hub refuses to delete a file that is gone already.
    changes = {name: new for name, new in changes.items() if new or name in head.files}
    commit = remote.commit(repo, head.commit, changes, title, progress)
    if head.private and public:
        remote.make_public(repo)
    return commit


def _check_only_benchmarks(repo: str, head: Head, before: RepoManifest) -> None:
    """Making a repository public also shows what this command has not listed."""
    ours = {CARD, MANIFEST, ".gitattributes", *before.files, *map(table_path, before.configs)}
    own = [use.source for use in before.sources if not is_built_in(use.source)]
    if held := [*own, *sorted(head.files - ours)]:
        about = f"every earlier version of {', '.join(held)}, with all the columns that it had"
        raise NotAgreed(f"The private repository {repo}", [OwnPart(HISTORY, "needed", about)])


def _manifest_in(folder: Path, repo: str) -> RepoManifest:
    if not (folder / MANIFEST).exists():
        return RepoManifest(configs={})
    return RepoManifest.read(folder / MANIFEST, f"{MANIFEST} of {repo}")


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
    before, old_card = _manifest_in(old, repo), ""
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
