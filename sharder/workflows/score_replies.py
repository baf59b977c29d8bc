"""Grading replies that were made elsewhere against a source or a dataset."""

import asyncio
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sharder.errors import FileError, ScoringError, SharderError
from sharder.jobs.grader import Grade
from sharder.jobs.job import Job, Store
from sharder.jobs.options import USUAL, Grading, Resources
from sharder.jobs.units import Unit
from sharder.models.budget import Usage
from sharder.records import Item, storable
from sharder.sources.base import Selection, Skipped
from sharder.sources.custom.cells import text_of
from sharder.sources.loading import SourceReader
from sharder.sources.registry import SOURCES, ids_in, own_id, source_named
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.dataset import Dataset
from sharder.store.rows import Row, read_rows
from sharder.support.limits import MAX_REPLY_CHARS
from sharder.support.progress import Progress
from sharder.tasks.base import Protocol
from sharder.tasks.registry import task_named
from sharder.workflows.open_dataset import DatasetLike, is_dataset
from sharder.workflows.paper import in_either_format


@dataclass(frozen=True)
class Scored:
    """A reply's grade, or else the reason that it has none."""

    id: str
    grade: Grade | None = None
    error: str | None = None


@dataclass(frozen=True)
class ScoreResult:
    replies: list[Scored]
    """In the order in which they were given."""
    usage: dict[str, Usage]


def read_replies(path: Path) -> list[tuple[str, str]]:
    """The `(id, reply)` pairs in a file of `{"id", "reply"}` objects."""
    if pairs := [(_id_in(row), _reply_in(row)) for row in read_rows(path)]:
        return pairs
    raise FileError(path, "it has no replies")


def _id_in(row: Row) -> str:
    id = row.fields.get(
        name := "task_id" if row.fields.keys() & {"id", "task_id"} == {"task_id"} else "id"
    )
    return text_of(id) if type(id) in (int, float) else row.get(name, str)


def _reply_in(row: Row) -> str:
    if row.fields.get("reply", "") is None:
        return ""
    if len(reply := row.get("reply", str)) > MAX_REPLY_CHARS:
        raise row.error(f"the reply is over the limit of {MAX_REPLY_CHARS:,} characters")
    return storable(reply)


def score_replies(
    source: DatasetLike,
    replies: Iterable[tuple[str | int, str]],
    *,
    path: str | Path | None = None,
    starter: bool = False,
    selection: Selection | None = None,
    protocol: Protocol = "sharder",
    resources: Resources = USUAL,
    **grading: Any,
) -> ScoreResult:
    """Grade `(id, reply)` pairs. An id is sharder's (`custom/7`), the file's (7) or the paper's.

    `source` may also be a dataset. `grading` has the fields of `Grading`, such as `judge`.
    """
    if not (pairs := [(str(id), reply) for id, reply in replies]):
        return ScoreResult([], {})
    ids, path = [id for id, _ in pairs], Path(path) if path else None
    selection = replace(selection or Selection(), ids=frozenset(map(own_id, ids)))
    with ExitStack() as stack:
        if isinstance(source, str) and not is_only_dataset(source):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            files = Attachments(Path(folder), [path] if path else [])
            found = _items(source, selection, path, starter, files, resources.progress)
            items = {id: found[own_id(id)] for id in ids if own_id(id) in found}
        else:
            dataset = stack.enter_context(in_either_format(source, [path] if path else []))
            files, items = dataset.files, _instructions(dataset, ids)
        if missing := [id for id in ids if id not in items]:
            raise SharderError(
                f"Reply {ids.index(missing[0]) + 1} is for {missing[0]}, which {source} does not "
                f"have. Unknown ids in all: {len(set(missing))}."
            )
        grading.setdefault("scorers", selection.scorers)
        options = Grading(**grading)
        # This cache serves every file that is scored, so its past spending is not on this budget.
        store = Store(
            places.user_cache() / "judgements.sqlite" if options.judge else None, is_own=False
        )
        with Job(options, resources, files, store, protocol=protocol) as job:
            scored = _grade_all(job, [(items[id], reply) for id, reply in pairs])
        return ScoreResult(scored, job.budget.by_role)


def is_only_dataset(name: str) -> bool:
    """A source's name means the source, which has all of its dataset's items and more."""
    return name not in SOURCES and is_dataset(name)


def _instructions(dataset: Dataset, ids: Iterable[str]) -> dict[str, Item | Skipped]:
    """A reply is graded alike whether its id or the dataset's is in the paper's form."""
    stored = {own_id(id): id for id in dataset.ids}
    exact, alike = ids_in(dataset.ids), ids_in(stored)
    meant = {id: exact(id) or stored.get(alike(own_id(id)) or "") for id in ids}
    return {given: dataset[id] for given, id in meant.items() if id}


def _items(
    source: str,
    selection: Selection,
    path: Path | None,
    starter: bool,
    files: Attachments,
    progress: Progress,
) -> dict[str, Item | Skipped]:
    """The wanted items by their ids as given, from whichever splits those name."""
    found, by_split = source_named(source), dict[str, set[str]]()
    for id in selection.ids or ():
        named = found.split_of_id(id)
        is_usual = named in found.splits[:1]  # such an id does not overrule --split
        split = (selection.split or named) if is_usual else (named or selection.split)
        by_split.setdefault(split or "", set()).add(id)
    items: dict[str, Item | Skipped] = {}
    for split, ids in by_split.items():
        wanted = replace(selection, split=split, ids=frozenset(ids))
        items |= SourceReader.find(source, wanted, path, starter, progress).read_ids(files)
    return items


def _grade_all(job: Job, replies: list[tuple[Item | Skipped, str]]) -> list[Scored]:
    results: dict[int, Scored] = {}

    async def grade(place: int) -> None:
        item, reply = replies[place]
        if isinstance(item, Skipped):
            raise ScoringError(item.reason)
        if (task := task_named(item.task)).has_state:
            raise ScoringError("it is scored by what an agent does, and not by a reply")
        await asyncio.to_thread(task.prepare, item, job.grader.scoring)
        results[place] = Scored(item.id, await job.grader.grade(item, reply))

    async def failed(place: int, cause: str) -> None:
        results[place] = Scored(replies[place][0].id, error=cause)

    units = (Unit(item.id, place) for place, (item, _) in enumerate(replies))
    job.run("Grading", units, grade, len(replies), failed=failed)
    return [results[place] for place in range(len(replies))]
