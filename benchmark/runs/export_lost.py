"""The instructions that a model solves in Full and loses in Sharded, as a dataset."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from sharder.benchmark.runs.export import (
    EVERYTHING,
    Exportable,
    ExportFilter,
    refuse_file_of_a_run,
)
from sharder.benchmark.runs.folder import RunLike
from sharder.errors import FileError
from sharder.records import ShardedInstruction
from sharder.store.attachments import Attachments, stored_name
from sharder.store.files import copy_file, replacing

SOLVED, LOST = 80.0, 50.0
"""By default, the lowest mean score in Full and the highest in Sharded."""


def export_lost(run: RunLike, out: str | Path, *, only: ExportFilter = EVERYTHING) -> int:
    """Write those that any of the chosen models loses, with their databases and tests.

    Returns how many. With none, it writes no file.
    """
    refuse_file_of_a_run(out := Path(out))
    source = Exportable(run, only)
    ids = _lost(source, only)
    instructions = [one.instruction for id, one in source.snapshots.items() if id in ids]
    if not instructions:
        return 0
    lines = b"".join(instruction.to_line() for instruction in instructions)
    if out.exists() and out.read_bytes() != lines:  # a dataset may hold someone's reviews
        raise FileError(out, "it exists already; delete it, or name another file with --out")
    _copy_files(instructions, source.run.attachments(), out.parent / "files")
    with replacing(out) as file:
        file.write(lines)
    return len(instructions)


def _lost(source: Exportable, only: ExportFilter) -> set[str]:
    bounds = replace(
        only,
        min_score=SOLVED if only.min_score is None else only.min_score,
        max_score=LOST if only.max_score is None else only.max_score,
    )
    full = _means(source, ["full"])
    others = _means(source, only.beside_full)
    return {
        id
        for (model, _, id), mean in others.items()
        if (in_full := full.get((model, "full", id), 0)) > mean
        and bounds.high_enough(in_full)
        and bounds.low_enough(mean)
    }


def _means(source: Exportable, settings: Sequence[str]) -> dict[tuple[str, str, str], float]:
    """By model, setting and instruction."""
    scores = defaultdict[tuple[str, str, str], list[float]](list)
    for conversation, score in source.conversations(settings):
        trial = conversation.trial
        scores[trial.model, trial.setting, trial.id].append(score)
    return {place: fmean(repeats) for place, repeats in scores.items()}


def _copy_files(instructions: list[ShardedInstruction], files: Attachments, folder: Path) -> None:
    for file in (file for instruction in instructions for file in instruction.files.values()):
        if not (target := folder / stored_name(file)).exists():
            copy_file(files.path(file), target)
