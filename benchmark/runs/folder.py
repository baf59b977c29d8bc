"""A run on disk.

run.json             the conditions, and what was planned
instructions.jsonl   each version of each instruction that was used, with its system prompt
conversations.jsonl  each finished trial, once
failures.jsonl       each failed try at a trial
requests.sqlite      each reply that was paid for, or reused from another run
batches.sqlite       the batches that are pending, if any are
scores.sqlite        the score of each answer that was graded
tools.sqlite         what each call of a tool gave
branches/            what `fork` and `explain` have played, found and paid for
"""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self, TypeVar

from pydantic import BaseModel, ValidationError

from sharder.benchmark.runs.earlier_formats import LateGate
from sharder.benchmark.runs.manifest import RUN_FORMAT, CellKey, RunManifest
from sharder.benchmark.simulation.conversation import Conversation, Failure, Trial, as_messages
from sharder.errors import FileError, SharderError
from sharder.models.batch.ledger import ledger_beside
from sharder.models.watch import ServedNames
from sharder.records import Json, Record, ShardedInstruction, explain, too_new
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.files import exclusive, open_log, replacing, whole_lines

if TYPE_CHECKING:
    import pandas

M = TypeVar("M", bound=BaseModel)


class Snapshot(Record):
    instruction: ShardedInstruction
    system: str
    tools: tuple[Json, ...] = ()
    """Those that really ran."""


class _Heading(BaseModel):
    """As much of a conversation as resuming needs."""

    trial: Trial
    score: float | None


class Run:
    """Reads a run's folder. It is safe while another process is writing."""

    folder: Path

    def __init__(self, folder: str | Path) -> None:
        self.folder = folder = Path(folder)
        self.manifest_file = folder / "run.json"
        self.instructions_file = folder / "instructions.jsonl"
        self.conversations_file = folder / "conversations.jsonl"
        self.failures_file = folder / "failures.jsonl"
        self.requests_file = folder / "requests.sqlite"
        self.scores_file = folder / "scores.sqlite"
        self.tools_file = folder / "tools.sqlite"
        self.branches_folder = folder / "branches"
        self.branch_requests_file = self.branches_folder / "requests.sqlite"

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def owns(self, path: Path) -> bool:
        """Whether a path is one of the run's files, or one that SQLite keeps beside them."""
        logs = (self.instructions_file, self.conversations_file, self.failures_file)
        own = (
            *logs,
            self.manifest_file,
            self.requests_file,
            ledger_beside(self.requests_file),
            self.scores_file,
            self.tools_file,
            self.folder / ".lock",
        )
        target = str(path.resolve()).removesuffix("-wal").removesuffix("-shm")
        is_branch = path.resolve().is_relative_to(self.branches_folder.resolve())
        return is_branch or any(target == str(file.resolve()) for file in own)

    @classmethod
    def find(cls, name: str | PathLike[str]) -> Self | None:
        """The run at a path, or of that name in `runs/`."""
        runs = (cls(Path(name)), cls(places.RUNS / name))
        return next((run for run in runs if run.manifest_file.is_file()), None)

    @classmethod
    def open(cls, name: str | PathLike[str]) -> Self:
        if (run := cls.find(name)) is None:
            here = ", ".join(str(run.folder) for run in cls.local())
            hint = f"The runs here are {here}." if here else "Make one with `sharder eval`."
            raise SharderError(f"There is no run {name}. {hint}")
        return run

    @classmethod
    def local(cls) -> list[Self]:
        return [cls(file.parent) for file in sorted(places.RUNS.glob("*/run.json"))]

    def manifest(self) -> RunManifest:
        return _parse(RunManifest, self.manifest_file.read_bytes(), self.manifest_file)

    def snapshots(self) -> Iterator[Snapshot]:
        """Oldest first. The last with an id is that instruction's current version."""
        return (snapshot for _, snapshot in read_log(Snapshot, self.instructions_file))

    def contents(self) -> dict[str, str]:
        """The current version of each instruction that is still planned."""
        planned = self.manifest().ids
        versions = (snapshot.instruction for snapshot in self.snapshots())
        return {one.id: one.content for one in versions if one.id in planned}

    def conversations(self) -> Iterator[Conversation]:
        """Those of the instructions' current versions."""
        contents = self.contents()
        return (c for c in self.every_conversation() if contents.get(c.trial.id) == c.trial.content)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each conversation. Its `score` is NaN if it has none."""
        import pandas

        systems = {one.instruction.id: one.system for one in self.snapshots()}
        rows = (
            one.trial.model_dump(exclude={"content"})
            | {"score": one.score, "stop": one.stop, "turns": len(one.own_turns)}
            | {"messages": as_messages(one.system(systems[one.trial.id]), one.turns)}
            for one in self.conversations()
        )
        columns = ["id", "task", "model", "setting", "repeat", "score", "stop", "turns", "messages"]
        return pandas.DataFrame(rows, columns=columns).astype({"score": float})

    def every_conversation(self) -> Iterator[Conversation]:
        stored = (one for _, one in read_log(Conversation, self.conversations_file))
        gate = self._late_gate()
        return map(gate, stored) if gate else stored

    def _late_gate(self) -> LateGate | None:
        if not self.manifest_file.exists() or (manifest := self.manifest()).format == RUN_FORMAT:
            return None
        return LateGate(self.requests_file, manifest.conditions)

    def finished_keys(self) -> set[str]:
        """Of the trials that have a score."""
        is_old = self.manifest_file.exists() and self.manifest().format < RUN_FORMAT
        records = self.every_conversation() if is_old else (one for _, one in _headings(self))
        return {one.trial.key for one in records if one.score is not None}

    def reached(self) -> Counter[CellKey]:
        """See `RunManifest.reached`. Counting the lines spares a finished run a second reading."""
        manifest = self.manifest()
        planned = manifest.planned()
        if sum(1 for _ in whole_lines(self.conversations_file)) >= planned.total():
            return planned
        failed = (one.trial for one in self.failures().values())
        return manifest.reached(chain((one.trial for _, one in _headings(self)), failed))

    def has_scores(self, model: str | None = None) -> bool:
        headings = (one for _, one in _headings(self))
        return any(one.score is not None and model in (None, one.trial.model) for one in headings)

    def failures(self) -> dict[str, Failure]:
        """The last failure of each trial, by its key. It may have been finished since."""
        return {one.trial.key: one for _, one in read_log(Failure, self.failures_file)}

    def attachments(self, search: Iterable[Path] = ()) -> Attachments:
        # The last is for a project that has been moved since the run was made.
        known = self.manifest().folders if self.manifest_file.exists() else ()
        folders = [*search, *map(Path, known), places.SHARDED / "files"]
        return Attachments(self.folder / "files", folders)

    @contextmanager
    def writing(self) -> Iterator["RunWriter"]:
        with exclusive(self.folder / ".lock", self.folder), ExitStack() as files:
            self._upgrade()
            yield RunWriter(self, files)

    def save_manifest(self, manifest: RunManifest) -> None:
        """For the holder of the lock."""
        with replacing(self.manifest_file) as file:
            file.write(manifest.model_dump_json(indent=1).encode() + b"\n")

    def served_names(self, same_models: bool = False) -> ServedNames:
        """For the holder of the lock, since it records each new name."""
        return ServedNames(
            self.manifest().served if self.manifest_file.exists() else {},
            lambda names: self.save_manifest(self.manifest().replace(served=names)),
            same_models,
        )

    def back_up(self) -> Path:
        """Copy the conversations as they are, before their scores change."""
        number = len(list(self.folder.glob("conversations.before-*.jsonl"))) + 1
        backup = self.folder / f"conversations.before-{number}.jsonl"
        return shutil.copyfile(self.conversations_file, backup)

    def _upgrade(self) -> None:
        if not (gate := self._late_gate()):
            return
        stored = (one for _, one in read_log(Conversation, self.conversations_file))
        if any(gate(one) is not one for one in stored):
            self.back_up()
            with replacing(self.conversations_file) as file:
                for one in self.every_conversation():
                    file.write(one.model_dump_json().encode() + b"\n")
        self.save_manifest(self.manifest().replace(format=RUN_FORMAT))


RunLike = str | PathLike[str] | Run


def open_run(run: RunLike) -> Run:
    """A folder, or a name in `runs/`."""
    return run if isinstance(run, Run) else Run.open(run)


class RunWriter:
    """Adds to a run whose lock is held."""

    def __init__(self, run: Run, files: ExitStack) -> None:
        self.run, self._files = run, files
        self._fault: OSError | None = None
        self._index()
        logs = (run.instructions_file, run.conversations_file, run.failures_file)
        self._logs = {path: self._open(path) for path in logs}

    def _index(self) -> None:
        self._offsets: dict[str, int] = {}
        self.unscored: list[Trial] = []
        """Those that had no score when the run was opened."""
        for offset, heading in _headings(self.run):
            self._offsets[heading.trial.key] = offset
            if heading.score is None:
                self.unscored.append(heading.trial)

    def _open(self, path: Path) -> BinaryIO:
        return self._files.enter_context(open_log(path, sum(map(len, whole_lines(path)))))

    def reopen(self, trials: Iterable[Trial]) -> None:
        """Remove their conversations, so that they are played again. Their replies stay cached."""
        if not (leaving := {self._offsets[trial.key] for trial in trials}):
            return
        offset = 0
        with self.rewriting() as file:
            for line in whole_lines(self.run.conversations_file):
                if offset not in leaving:
                    file.write(line)
                offset += len(line)

    @contextmanager
    def rewriting(self) -> Iterator[BinaryIO]:
        """A file that takes the place of the conversations, unless the block raises."""
        with replacing(path := self.run.conversations_file) as file:
            yield file
            self._logs[path].close()
        self._logs[path] = self._open(path)
        self._index()

    @property
    def size(self) -> int:
        return len(self._offsets)

    def is_done(self, trial: Trial) -> bool:
        return trial.key in self._offsets

    def finished(self, trial: Trial) -> Conversation:
        with self.run.conversations_file.open("rb") as file:
            file.seek(self._offsets[trial.key])
            return Conversation.model_validate_json(file.readline())

    def add(self, record: Snapshot | Conversation | Failure) -> None:
        if self._fault:  # a line may be torn, and only the last one is ever cut off
            raise self._fault
        log = self._logs[self._file_for(record)]
        try:
            offset = log.seek(0, 2)
            log.write(record.model_dump_json().encode() + b"\n")
            log.flush()
        except OSError as error:
            self._fault = error
            raise
        if isinstance(record, Conversation):
            self._offsets[record.trial.key] = offset

    def _file_for(self, record: Snapshot | Conversation | Failure) -> Path:
        if isinstance(record, Snapshot):
            return self.run.instructions_file
        return (
            self.run.failures_file if isinstance(record, Failure) else self.run.conversations_file
        )


def _headings(run: Run) -> Iterator[tuple[int, _Heading]]:
    return read_log(_Heading, run.conversations_file)


def read_log(kind: type[M], path: Path) -> Iterator[tuple[int, M]]:
    """Each record of a log, with the byte at which it starts."""
    offset = 0
    for number, line in enumerate(whole_lines(path), 1):
        if line.strip():
            yield offset, _parse(kind, line, path, number)
        offset += len(line)


def _parse(kind: type[M], data: bytes, path: Path, line: int | None = None) -> M:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        raise FileError(path, too_new(data, RUN_FORMAT) or explain(error), line) from None
