"""To and from the JSON format of the paper's release.

A task converts the fields that it uses. Whatever it would not write back as it came is kept in
`meta["paper"]`, and is used until the matching part of the instruction is edited.
"""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sharder.errors import FileError, SharderError
from sharder.records import Json, Origin, Review, ShardedInstruction, digest, explain
from sharder.sources.loading import STARTER_SUFFIX
from sharder.sources.registry import SOURCES
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.dataset import Dataset
from sharder.store.files import replacing, sha256, within_memory
from sharder.store.readiness import blank_part, usable, with_doubts_reopened
from sharder.store.rows import Row, read_rows
from sharder.tasks.registry import task_named, task_of
from sharder.workflows.open_dataset import DatasetLike, open_dataset

RELEASE_SHA256 = "692d588c17c878dce1593c816e0d755582b6e73ae0f6c2fb5148defab2082b9f"
EXTRAS = "sharder"
"""The field of a row for what the paper's format has no place for."""
AUTHORS = "the paper's authors"


@dataclass(frozen=True)
class ImportResult:
    dataset: Dataset
    added: int
    already_done: int
    differing: list[str]
    """The ids of those that were edited in the dataset since they were imported, and stay so."""
    pending: int
    missing: list[str]
    """The files that grading will need, and that are not here."""


@dataclass(frozen=True)
class ExportResult:
    written: int
    rejected: int
    """How many were left out."""
    flagged: int
    """How many more were left out, as they failed a check, or are undecided or disputed."""


def import_paper(
    path: str | Path,
    out: str | Path | None = None,
    *,
    reviewed_by: str | None = None,
    search: Iterable[Path] = (),
) -> ImportResult:
    """Add a file's instructions to a dataset: all of them, or none if a row is bad."""
    path = Path(path)
    out = Path(out or places.SHARDED / f"{Path(path.name.removesuffix('.gz')).stem}.jsonl")
    if out.resolve() == path.resolve():
        raise FileError(path, "the dataset would replace this file; name another with --out")
    if reviewed_by is not None and not reviewed_by.strip():
        raise SharderError("--reviewed-by needs a name.")
    folders = list(search)
    for folder in folders:
        if not folder.exists():
            raise FileError(folder, "no such file or folder")
    with tempfile.TemporaryDirectory() as scratch, Dataset(out, folders) as dataset:
        staged = Attachments(Path(scratch), folders)
        with within_memory(path):
            instructions = _read(path, staged)
        _refuse_other_versions(instructions, dataset, path)
        if reviewer := (AUTHORS if sha256(path) == RELEASE_SHA256 else reviewed_by):
            instructions = [_accepted(new, reviewer, path) for new in instructions]
        for file in {file for new in instructions for file in new.files.values() if file.sha256}:
            dataset.files.add_file(file.name, staged.path(file))
        return _store(dataset, instructions)


@contextmanager
def in_either_format(dataset: DatasetLike, search: Iterable[Path]) -> Iterator[Dataset]:
    """A dataset, or a file in the paper's format that is read as one for a while."""
    file = None if isinstance(dataset, Dataset) else Path(dataset)
    first = next(read_rows(file), None) if file and file.is_file() else None
    if not (file and first and "task_id" in first.fields):
        yield open_dataset(dataset, search)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield import_paper(file, Path(folder) / f"{file.stem}.jsonl", search=search).dataset


def export_paper(dataset: DatasetLike, out: str | Path) -> ExportResult:
    """Write the usable instructions as one JSON list, which has no place for a verdict."""
    opened, out = open_dataset(dataset), Path(out)
    if out.resolve() == opened.path.resolve():
        raise FileError(out, "this is the dataset itself; name another file with --out")
    wanted = [one for one in opened if usable(with_doubts_reopened(one))]
    rows = ",\n".join(json.dumps(_row(instruction, opened.files)) for instruction in wanted)
    with replacing(out) as file:
        file.write(f"[\n{rows}\n]\n".encode())
    rejected = sum(instruction.review == "rejected" for instruction in opened)
    return ExportResult(len(wanted), rejected, len(opened) - len(wanted) - rejected)


def _read(path: Path, files: Attachments) -> list[ShardedInstruction]:
    instructions: dict[str, ShardedInstruction] = {}
    for row in read_rows(path):
        instruction = _instruction(row, files)
        if instructions.setdefault(instruction.id, instruction) is not instruction:
            raise row.error(f"the id {instruction.id} is used twice")
    if not instructions:
        raise FileError(path, "it has no instructions")
    return list(instructions.values())


def _instruction(row: Row, files: Attachments) -> ShardedInstruction:
    if "full" in row.fields and "task_id" not in row.fields:
        raise FileError(row.path, "this is a sharder dataset already, and needs no import")
    if row.fields.keys() & {"trace", "messages"}:
        raise row.error("this is a log of conversations; name their instructions with --dataset")
    name, shards = row.get("task", str).strip().lower(), _ordered_shards(row)
    try:
        extras = row.fields.get(EXTRAS, {})
        read = task_named(name).from_paper(row, shards, _with_starter(files, extras))
        if part := blank_part(read):
            raise row.error(f"{part} is empty")
        read = _with_extras(read, extras)
        read = read.replace(
            origin=Origin(drafter="import", content=read.content),
            meta=read.meta | {"paper": _remainder(row.fields, read, files)},
        )
        # What could not be stored and read again must fail now, before anything is written.
        return ShardedInstruction.model_validate_json(read.to_line())
    except FileError:
        raise
    except ValidationError as error:
        raise row.error(explain(error)) from None
    except UnicodeEncodeError as error:
        raise row.error(
            f"it holds an incomplete Unicode character ({error.object[error.start]!a})"
        ) from None
    except SharderError as error:
        raise row.error(str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise row.error(f"it is not laid out as a {name} row is ({error!r})") from error


def _with_starter(files: Attachments, extras: Json) -> Attachments:
    """What was exported from a starter set finds that set's databases."""
    source = str(extras.get("source", ""))
    if (name := source.removesuffix(STARTER_SUFFIX)) == source or name not in SOURCES:
        return files
    return Attachments(files.folder, [*files.search, places.STARTER / name])


def _source(read: ShardedInstruction) -> str:
    """Anyone may write this format, so only an id like the release's earns a benchmark's credit."""
    id = read.id.lower()
    return read.source if id.startswith("sharded-") or read.source in id else "custom"


def _with_extras(read: ShardedInstruction, extras: Json) -> ShardedInstruction:
    passage = {"text": extras["text"]} if "text" in extras else {}
    given = {"source": extras.get("source", _source(read)), "context": read.context | passage}
    known = {name: extras[name] for name in ("language", "split") if name in extras}
    return ShardedInstruction(**dict(read) | given | known)


def _extras(instruction: ShardedInstruction) -> Json:
    """Without its source, a user's own problem would be credited to a benchmark."""
    passage = {name: text for name, text in instruction.context.items() if name == "text"}
    known = instruction.model_dump(include={"language", "split"}, exclude_none=True)
    return {"source": instruction.source} | passage | known


def _ordered_shards(row: Row) -> list[Json]:
    """In the order of their ids, with the text under `shard`."""
    shards = []
    for place, shard in enumerate(row.get("shards", list), 1):
        text = shard.get("shard", shard.get("shard_text")) if isinstance(shard, dict) else None
        if not isinstance(text, str):
            raise row.error(f'shard {place} must be an object with its text in "shard"')
        shards.append(shard | {"shard": text})
    if not any("shard_id" in shard for shard in shards):
        return shards
    written = [str(shard.get("shard_id")) for shard in shards]
    ids = [int(match[1]) for id in written if (match := re.fullmatch(r"(\d{1,9})(?:\.0)?", id))]
    if len(set(ids)) < len(shards):
        raise row.error(f'each "shard_id" must be a number of its own; found {", ".join(written)}')
    return [shard for _, shard in sorted(zip(ids, shards, strict=True))]


def _plain_row(instruction: ShardedInstruction, files: Attachments) -> Json:
    """The row as the task alone would write it."""
    shards = [{"shard_id": id, "shard": text} for id, text in enumerate(instruction.texts, 1)]
    own = task_of(instruction).to_paper(instruction, files)
    return {"task_id": instruction.id, "task": instruction.task, "shards": shards} | own


def _remainder(original: Json, instruction: ShardedInstruction, files: Attachments) -> Json:
    """How `original` differs from the plain row, and the hash of each value that it replaces."""
    plain = {name: digest(value) for name, value in _plain_row(instruction, files).items()}
    fields = {name: value for name, value in original.items() if plain.get(name) != digest(value)}
    replaces = {
        name: hash for name, hash in plain.items() if name in fields or name not in original
    }
    return {"fields": fields, "replaces": replaces}


def _row(instruction: ShardedInstruction, files: Attachments) -> Json:
    row = _plain_row(instruction, files)
    if "paper" not in instruction.meta:
        return row | {EXTRAS: _extras(instruction)}
    kept: dict[str, Any] = instruction.meta["paper"]
    for name, hash in kept.get("replaces", {}).items():
        if name in row and digest(row[name]) == hash:
            del row[name]
    return row | {name: value for name, value in kept.get("fields", {}).items() if name not in row}


def _accepted(instruction: ShardedInstruction, reviewer: str, path: Path) -> ShardedInstruction:
    review = Review(
        action="accept",
        content=instruction.content,
        reviewer=reviewer,
        person=True,
        at=datetime.now(UTC),
        reason=f"reviewed before it was imported from {path.name}",
    )
    return instruction.replace(reviews=(review,))


def _refuse_other_versions(
    instructions: list[ShardedInstruction], dataset: Dataset, path: Path
) -> None:
    """Or a correction in the file would seem to be imported, and the old version be evaluated."""
    for new in instructions:
        if (stored := dataset.get(new.id)) is None or _says_the_same(new, stored):
            continue
        if new.replace(files=stored.files).content != (stored.origin and stored.origin.content):
            raise SharderError(
                f"{path} has another version of {new.id} than was put into {dataset.path}. "
                "Import it with another --out, or delete that line of the dataset."
            )


def _store(dataset: Dataset, instructions: list[ShardedInstruction]) -> ImportResult:
    known = [new for new in instructions if new.id in dataset]
    dataset.add(*instructions)
    for new in known:
        dataset.update(new.id, partial(_imported_again, new))
    stored = [dataset[new.id] for new in instructions]
    files = {file for instruction in stored for file in instruction.files.values()}
    return ImportResult(
        dataset,
        added=len(instructions) - len(known),
        already_done=len(known),
        differing=[new.id for new in known if not _says_the_same(new, dataset[new.id])],
        pending=sum(instruction.review == "pending" for instruction in stored),
        missing=sorted({file.name for file in files if dataset.files.find(file) is None}),
    )


def _imported_again(new: ShardedInstruction, stored: ShardedInstruction) -> ShardedInstruction:
    """A second import may bring a missing database or a name that vouches, and changes no more."""
    if not _says_the_same(new, stored):
        return stored
    unpinned = any(file.sha256 is None for file in stored.files.values())
    # Pinning a file changes the content's hash, which would void what was said of it.
    if unpinned and not stored.verdicts and _deciders(stored) in ([], _deciders(new)):
        return new if new.content != stored.content or not stored.reviews else stored
    if stored.review == "pending":
        vouched = [review.replace(content=stored.content) for review in new.reviews]
        return stored.replace(reviews=(*stored.reviews, *vouched))
    return stored


def _says_the_same(new: ShardedInstruction, stored: ShardedInstruction) -> bool:
    return new.replace(files=stored.files).content == stored.content


def _deciders(instruction: ShardedInstruction) -> list[tuple[str, str]]:
    return [(review.action, review.reviewer) for review in instruction.reviews]
