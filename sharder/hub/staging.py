"""From a dataset to the files of one config: the instructions to publish, and their attachments."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from sharder.errors import ScoringError, SharderError
from sharder.hub.privacy import OwnPart, file_name, own_parts, public, row_of, without
from sharder.hub.repository import Config, file_path, table_path, write_table
from sharder.records import Attachment, ShardedInstruction
from sharder.store.attachments import stored_name
from sharder.store.audits import refuted_audits, without_audits
from sharder.store.dataset import Dataset
from sharder.store.files import sha256
from sharder.store.readiness import (
    DISPUTED,
    FAILED,
    HOW_TO_SETTLE,
    UNDECIDED,
    why_unusable,
    with_doubts_reopened,
)
from sharder.support.progress import Progress
from sharder.text.redaction import known_keys

UNCHECKED = "neither reviewed nor checked"
UNREVIEWED = "not yet reviewed"
REMEDIES = {
    UNREVIEWED: "Accept some with `sharder review`, or add --unreviewed.",
    UNCHECKED: "Accept some with `sharder review`, or run `sharder validate` and add --unreviewed.",
    UNDECIDED: HOW_TO_SETTLE,
    FAILED: "Fix them with `sharder review`.",
    DISPUTED: "Settle them with `sharder review`.",
}


@dataclass(frozen=True)
class Selected:
    """The instructions of a dataset that may be published, as they are stored."""

    dataset: Dataset
    instructions: list[ShardedInstruction]
    left_out: dict[str, int]
    own: list[OwnPart]


@dataclass(frozen=True)
class Staged:
    config: Config
    files: dict[str, Path]
    """Where each file is on this machine, by its path in the repository."""
    contents: dict[str, list[str]]
    """The names of what goes with the instructions, their shards and their verdicts, by kind."""
    withheld: list[str]


def config_name(dataset: Dataset) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+|\.\.+", "-", dataset.name).strip("_.-") or "default"


def select(dataset: Dataset, unreviewed: bool, include_undecided: bool) -> Selected:
    going, left_out, refuted = [], Counter[str](), refuted_audits(dataset)
    for instruction in map(with_doubts_reopened, dataset):
        reason = why_unusable(instruction, include_undecided) or _unvouched(instruction, unreviewed)
        if reason:
            left_out[reason] += 1
        else:
            going.append(without_audits(instruction, refuted))
    if not going:
        remedy = next((REMEDIES[reason] for reason in REMEDIES if reason in left_out), "")
        why = tally(left_out) or "it is empty"
        raise SharderError(f"{dataset.name} has nothing to publish: {why}. {remedy}".strip())
    return Selected(dataset, going, left_out, own_parts(going))


def stage(selected: Selected, share: Collection[str], folder: Path, progress: Progress) -> Staged:
    """Write a dataset's table under `folder`. Its attachments stay where they are."""
    dataset, going, keys = selected.dataset, [], known_keys()
    withheld = [part for part in selected.own if part.name not in share]
    progress.start(f"Packing {dataset.name}", len(selected.instructions))
    for instruction in selected.instructions:
        going.append(public(without(instruction, withheld), keys))
        progress.advance()
    found = _attachments(dataset, going)
    # An unpinned attachment stays so in its row: pinning it would void the reviews and verdicts.
    pins = {file: file.replace(sha256=file.sha256 or sha256(path)) for file, path in found.items()}
    paths = {file: file_path(pin) for file, pin in pins.items()}
    table = table_path(config_name(dataset))
    write_table(folder / table, going, paths)
    unsent = {part.name for part in withheld if part.kind == "needed"}  # only in a dry run
    sent = {file: path for file, path in found.items() if file_name(file) not in unsent}
    files = {table: folder / table} | {paths[file]: path for file, path in sent.items()}
    config = Config.of(going, selected.left_out, pins)
    return Staged(config, files, _contents(going, list(sent)), [part.name for part in withheld])


def _contents(going: list[ShardedInstruction], files: list[Attachment]) -> dict[str, list[str]]:
    made = (made for one in going for made in (one.origin, *one.verdicts) if made)
    contents: dict[str, Iterable[str]] = {
        "context": (key for one in going for key in one.context),
        "gold": (key for one in going for key in one.gold),
        "columns": (key for one in going for key in row_of(one)),
        "meta": (key for one in going for key in one.meta),
        "names of models": (one.model for one in made if one.model),
        "whole files": map(file_name, files),
    }
    listed = {kind: list(dict.fromkeys(names)) for kind, names in contents.items()}
    return {kind: names for kind, names in listed.items() if names}


def tally(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())


def _unvouched(instruction: ShardedInstruction, unreviewed: bool) -> str | None:
    if instruction.review == "accepted":
        return None
    if not instruction.checked:
        return UNCHECKED
    return None if unreviewed else UNREVIEWED


def _attachments(dataset: Dataset, going: list[ShardedInstruction]) -> dict[Attachment, Path]:
    found: dict[Attachment, Path] = {}
    taken: dict[str, Path] = {}
    for file, id in {file: one.id for one in going for file in one.files.values()}.items():
        if "\\" in stored_name(file):
            raise SharderError(f"{id} cannot be published: its file {file.name} has a backslash.")
        try:
            path = found[file] = dataset.files.path(file)
        except ScoringError as error:
            raise SharderError(f"{id} cannot be published without its files. {error}") from None
        if not file.sha256 and (other := taken.setdefault(stored_name(file), path)) != path:
            raise SharderError(
                f"{dataset.name} needs both {other} and {path}, which a download could not tell "
                "apart. Import it again with --from, which pins each file by its hash."
            )
    return found
