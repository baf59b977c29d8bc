"""`sharder import LOG... --dataset D`: a run from conversations that were held elsewhere."""

import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Annotated

from sharder.benchmark.runs.evaluation import PARSED
from sharder.benchmark.runs.export import copy_files
from sharder.benchmark.runs.folder import Run, RunWriter, Snapshot
from sharder.benchmark.runs.labels import Labels
from sharder.benchmark.runs.logs import LoggedConversation, log_files, read_logs
from sharder.benchmark.runs.manifest import CellKey, RunManifest, plans_of
from sharder.benchmark.simulation.conversation import Conversation, Trial
from sharder.benchmark.simulation.episode import system_prompt
from sharder.benchmark.simulation.recipe import Conditions
from sharder.benchmark.simulation.registry import SETTINGS, is_one_message, setting_named
from sharder.benchmark.simulation.settings import Imported
from sharder.errors import SharderError
from sharder.jobs.job import Job, Store
from sharder.jobs.options import USUAL, Grading, Resources
from sharder.jobs.units import InOrder, Unit
from sharder.models.budget import Usage
from sharder.models.spec import name_of
from sharder.records import Json
from sharder.sources.registry import ids_in
from sharder.store import places
from sharder.store.dataset import Dataset
from sharder.support.event_loop import uninterrupted
from sharder.support.options import Flag, option_group
from sharder.tasks.registry import task_of
from sharder.workflows.open_dataset import DatasetLike
from sharder.workflows.paper import in_either_format
from sharder.workflows.regrade import graded_anew, regrade_outdated

THE_PAPERS = {name: name for name in ("full", "concat", "shuffle-concat", "sharded", "snowball")}
THE_PAPERS |= {"recap": "recap", "recap-concat": "recap"}
UNNAMED = "messages"
ROUNDING = 0.5
"""In points. Scores that are nearer than this agree."""


@option_group
class Importing(Grading):
    """Logs of conversations."""

    _: KW_ONLY
    settings: Annotated[Mapping[str, str], Flag("THEIRS=OURS", "--setting")] = field(
        default_factory=dict
    )
    """Say which setting a fork's conv_type is. Lines that name none are "messages"."""
    model: Annotated[str, Flag("NAME", "--model-name")] = "assistant"
    """What to call the model of lines that name none."""


@dataclass
class LogsResult:
    folder: Path
    verdicts: list[Json] = field(default_factory=list)
    """For each new conversation, the log's score and ours."""
    already_done: int = 0
    usage: dict[str, Usage] = field(default_factory=dict)

    def __fspath__(self) -> str:
        """So that it can be given wherever a run is wanted."""
        return str(self.folder)


def import_logs(
    logs: str | Path | Sequence[str | Path],
    dataset: DatasetLike,
    out: str | Path | None = None,
    options: Importing | None = None,
    resources: Resources = USUAL,
) -> LogsResult:
    """Grade logged conversations into a run: all of them, or none. It may have others already."""
    options = options or Importing()
    files = log_files(map(Path, [logs] if isinstance(logs, str | Path) else logs))
    with in_either_format(dataset, options.search) as opened:
        read, run = (
            _Logs(files, opened, options),
            Run(out or places.RUNS / f"{opened.name}-imported"),
        )
        is_new = not run.folder.exists()
        store = Store(run.requests_file, run.scores_file) if options.judge else Store()
        try:
            with run.writing() as writer, Job(options, resources, opened.files, store) as job:
                _manifest(run, options)  # another's run is refused before it is graded again
                regrade_outdated(writer, job)
                return _write(read, writer, job, _manifest(run, options))
        except BaseException:
            if is_new and not options.judge and not run.manifest_file.exists():
                shutil.rmtree(run.folder, ignore_errors=True)  # it holds nothing that was paid for
            raise


class _Logs:
    """Making one reads every line, so that a bad one is found before anything is written."""

    def __init__(self, files: list[Path], dataset: Dataset, options: Importing) -> None:
        self._files, self.dataset, self._options = files, dataset, options
        self._id_of, self.instruction = ids_in(dataset.ids), lru_cache(PARSED)(dataset.__getitem__)
        self.lines, named, self._is_evident = Counter[str](), set[str](), True
        for one in self._read():
            self.lines[one.instruction.id] += 1
            named.add(one.condition or UNNAMED)
            self._is_evident &= bool(one.condition or _evident_setting(one))
        for theirs, ours in options.settings.items():
            if theirs not in named:
                raise SharderError(f"No log has {theirs}. They have {', '.join(sorted(named))}.")
            setting_named(ours)
        self.repeats = Counter[CellKey]()
        self._keys, self._variants = set[str](), dict[CellKey, tuple[str, ...]]()

    def count(self, one: Conversation) -> None:
        """It is in the run."""
        self.repeats[cell := (one.trial.model, one.trial.setting, one.trial.id)] += 1
        if one.log:
            self._keys.add(one.log.key)
            self._variants.setdefault(cell, one.log.variant)

    def new(self) -> Iterator[Conversation]:
        """Those that the run lacks, not yet graded."""
        for one in (one for one in self._read() if one.log.key not in self._keys):
            instruction, model = one.instruction, one.model or self._options.model
            setting, log = self._setting(one, model), one.log
            trial = Trial(
                id=instruction.id,
                content=instruction.content,
                task=instruction.task,
                model=model,
                setting=setting,
                repeat=self.repeats[model, setting, instruction.id],
            )
            continues = bool(setting_named(setting).continues)
            conversation = Conversation(
                trial=trial,
                score=None,
                stop="exhausted",
                turns=one.turns,
                inherited=continues * (len(one.turns) - 1),
                log=log.replace(said_all=log.said_all or continues or is_one_message(setting)),
            )
            self.count(conversation)
            yield conversation

    def _read(self) -> Iterator[LoggedConversation]:
        return read_logs(
            self._files, lambda given: self.instruction(id) if (id := self._id_of(given)) else None
        )

    def _setting(self, one: LoggedConversation, model: str) -> str:
        theirs, evident = one.condition or UNNAMED, None if one.condition else _evident_setting(one)
        if evident and is_one_message(evident):
            return evident
        if theirs in self._options.settings:
            return self._options.settings[theirs]
        ours = THE_PAPERS if one.is_trace else THE_PAPERS | {name: name for name in SETTINGS}
        setting = ours.get(theirs) or (evident if self._is_evident else None)
        setting = setting or Imported.PREFIX + theirs.removeprefix(Imported.PREFIX)
        # Forks also keep conditions apart by the user model, or by the file of instructions.
        variant = one.log.variant
        if self._variants.get((model, setting, one.instruction.id), variant) != variant:
            return f"{Imported.PREFIX}{theirs} ({', '.join(variant) or 'other'})"
        return setting


def _evident_setting(one: LoggedConversation) -> str | None:
    """Where the user's words themselves show it."""
    instruction, said = one.instruction, [turn.user.text.strip() for turn in one.turns]
    shards = [text.strip() for text in instruction.texts]
    if len(said) == 1 and instruction.full.strip() in said[0]:
        return "full"
    if len(said) == 1 and all(shard in said[0] for shard in shards):
        return "concat"
    return "sharded" if said[0] == shards[0] and set(said) <= set(shards) else None


def _write(logs: _Logs, writer: RunWriter, job: Job, manifest: RunManifest) -> LogsResult:
    run, in_order = writer.run, InOrder[Conversation]()
    result, tasks = LogsResult(run.folder, usage=job.budget.by_role), _prepared(logs, run, job)

    async def grade(numbered: tuple[int, Conversation]) -> None:
        place, one = numbered
        graded = await graded_anew(one, logs.instruction(one.trial.id), job.grader)
        for done in in_order.add(place, graded):
            file.write(done.model_dump_json().encode() + b"\n")
            result.verdicts.append(_verdict(done))

    async def stop(numbered: tuple[int, Conversation], cause: str) -> None:
        raise SharderError(f"{numbered[1].trial.id} cannot be graded: {cause}")

    def commit() -> None:
        for one in map(logs.instruction, (id for id in logs.lines if id not in manifest.ids)):
            copy_files([one], logs.dataset.files, run.folder / "files")
            writer.add(Snapshot(instruction=one, system=system_prompt(one, manifest.conditions)))
        rewriting.close()
        run.save_manifest(
            manifest.replace(tasks=tasks | manifest.tasks, plans=tuple(plans_of(logs.repeats)))
        )

    with ExitStack() as rewriting:
        file = rewriting.enter_context(writer.rewriting())
        for one in run.every_conversation():
            logs.count(one)
            file.write(one.model_dump_json().encode() + b"\n")
        units = (Unit(one.trial.id, (place, one)) for place, one in enumerate(logs.new()))
        job.run("Grading", units, grade, logs.lines.total(), failed=stop)
        uninterrupted(commit)
    result.already_done = logs.lines.total() - len(result.verdicts)
    return result


def _manifest(run: Run, options: Importing) -> RunManifest:
    conditions = Conditions(judge_model=name_of(options.judge) if options.judge else None)
    new = RunManifest(
        id=uuid.uuid4().hex[:12],
        conditions=conditions,
        imported=True,
        versions=(metadata.version("instruction-sharder"),),
    )
    manifest = run.manifest() if run.manifest_file.exists() else new
    if not manifest.imported:
        raise SharderError(f"{run.folder} was made by `sharder eval`. Import with another --out.")
    labels = Labels.of([], [options.judge], None)
    if manifest.conditions != conditions or labels.clash(run, manifest):
        judge = manifest.conditions.judge_model or "no judge"
        raise SharderError(f"{run.folder} was graded with {judge}. Use the same, or another --out.")
    return labels.recorded_in(manifest)


def _prepared(logs: _Logs, run: Run, job: Job) -> dict[str, int]:
    """Raises if something could not be graded. Returns the version of each task's grader."""
    stored, tasks = run.contents() if run.manifest_file.exists() else {}, {}
    for one in map(logs.instruction, logs.lines):
        if stored.get(one.id, one.content) != one.content:
            raise SharderError(f"{run.folder} has another version of {one.id}. Use another --out.")
        if (task := task_of(one)).has_state:
            raise SharderError(f"{one.id} is scored by a state, which a log does not have.")
        if not task.unscorable(one):
            task.prepare(one, job.grader.scoring)
        tasks[one.task] = task.grader_version(job.grader.scoring)
    return tasks


def _verdict(one: Conversation) -> Json:
    """With the turn that shows best why the two differ, if they do."""
    theirs, ours = one.log.score if one.log else None, one.score
    gaps = [abs((t.grade.score or 0) - ((t.logged and t.logged.score) or 0)) for t in one.own_turns]
    at = one.inherited + max(reversed(range(len(gaps))), key=gaps.__getitem__)
    turn, differs = (
        one.turns[at],
        theirs is not None and (ours is None or abs(ours - theirs) > ROUNDING),
    )
    return {
        "log_id": one.log and one.log.id,
        **one.trial.model_dump(exclude={"content"}),
        "log_score": theirs,
        "score": ours,
        "differs": differs,
        "turn": at + 1 if differs else None,
        "log_answer": turn.logged and turn.logged.answer if differs else None,
        "answer": turn.grade.answer if differs else None,
    }
