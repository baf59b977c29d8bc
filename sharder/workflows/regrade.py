"""Grading a run's stored conversations again, without calling the assistant."""

import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sharder.benchmark.runs.folder import RunLike, RunWriter, open_run
from sharder.benchmark.runs.labels import Labels
from sharder.benchmark.runs.manifest import RunManifest
from sharder.benchmark.simulation.acting import Stage
from sharder.benchmark.simulation.conversation import (
    RIGHT,
    Conversation,
    Failure,
    Log,
    Turn,
    best_score,
)
from sharder.benchmark.simulation.episode import scored
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import Setting
from sharder.errors import FileError, SharderError
from sharder.jobs.grader import Grade, Grader
from sharder.jobs.job import Job, Store
from sharder.jobs.options import USUAL, Grading, Resources
from sharder.jobs.units import InOrder, Unit
from sharder.models.budget import Usage
from sharder.records import ShardedInstruction
from sharder.support.event_loop import uninterrupted
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_named

log = logging.getLogger(__name__)

REOPENED = "the answer that ended it is now graded wrong; `sharder eval` plays the rest"


@dataclass(frozen=True)
class Change:
    """A conversation whose score or course is different now."""

    before: Conversation
    after: Conversation
    course: str | None
    """Either "ended sooner" or "gone on", if it would have."""


@dataclass
class RescoreResult:
    folder: Path
    conversations: int = 0
    changes: list[Change] = field(default_factory=list)
    backup: Path | None = None
    """The conversations as they were, if a score changed."""
    usage: dict[str, Usage] = field(default_factory=dict)


def rescore(run: RunLike, *, resources: Resources = USUAL, **grading: Any) -> RescoreResult:
    """Grade every turn with today's scorers. If anything fails, the run stays as it was.

    `grading` has the fields of `Grading`, such as `judge`. A conversation that ended at an answer
    which is now wrong has no true score, so it is reopened.
    """
    opened, options = open_run(run), Grading(**grading)
    with opened.writing() as writer:
        manifest, labels = opened.manifest(), Labels.of([], [options.judge], None)
        if (earlier := manifest.conditions.judge_model) and not options.judge:
            raise SharderError(
                f"{opened.folder} was graded with {earlier} as the judge. Name it again with "
                "--judge-model: the replies that it has already read are not paid for twice."
            )
        if clash := labels.clash(opened, manifest):
            raise SharderError(
                f"In {opened.folder}, {clash}. Give this judge a label of its own under "
                "[models.LABEL] in sharder.toml."
            )
        conditions = manifest.conditions.replace(judge_model=next(iter(labels.helpers), None))
        signed = labels.recorded_in(manifest).replace(conditions=conditions)
        # Scores that were cached under the old scorer or judge must not come back.
        for stale in opened.folder.glob(f"{opened.scores_file.name}*"):
            stale.unlink()
        files, served = opened.attachments(options.search), opened.served_names(same_models=True)
        store = Store(
            opened.requests_file, served=served, one_seed=manifest.one_seed, apis=signed.apis
        )
        with Job(options, resources, files, store, protocol=conditions.protocol) as job:
            return _Regrader(writer, job, signed).run()


def regrade_outdated(writer: RunWriter, job: Job) -> None:
    """Before a run is resumed, grade again the tasks whose graders have changed since."""
    if not writer.run.manifest_file.exists():
        return
    manifest = writer.run.manifest()
    versions = _versions(manifest, job.grader.scoring)
    if outdated := sorted(name for name, _ in versions.items() - manifest.tasks.items()):
        result = _Regrader(writer, job, manifest, outdated).run()
        if result.conversations:
            log.warning("%s", _what_changed(outdated, result))


def _versions(manifest: RunManifest, scoring: Scoring) -> dict[str, int]:
    return {name: task_named(name).grader_version(scoring) for name in manifest.tasks}


def _what_changed(tasks: Sequence[str], result: RescoreResult) -> str:
    reopened = sum(change.course == "gone on" for change in result.changes)
    moves = [
        (change.after.score or 0) - (change.before.score or 0)
        for change in result.changes
        if change.course != "gone on" and change.after.score is not None
    ]
    outcomes = {
        "can have no score": sum(change.after.score is None for change in result.changes),
        "score higher": sum(move > 0 for move in moves),
        "score lower": sum(move < 0 for move in moves),
        "ended at an answer that is now wrong, and will be played on": reopened,
    }
    changed = "; ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items() if count)
    return (
        f"The grading of {', '.join(tasks)} has changed, so the "
        f"{result.conversations:,} conversations in {result.folder} were graded again from their "
        "stored replies. "
        + (f"{changed}. The old grades are in {result.backup}." if changed else "No score changed.")
    )


async def graded_anew(
    old: Conversation,
    instruction: ShardedInstruction,
    grader: Grader,
    read: Callable[[Turn], Awaitable[Grade]] | None = None,
) -> Conversation:
    """`read` takes the place of the grader's own reading."""
    task, setting, turns = (
        task_named(instruction.task),
        setting_named(old.trial.setting),
        list[Turn](),
    )
    if lack := task.unscorable(instruction):
        return old.replace(score=None, stop="unmeasured", stop_detail=f"its instruction has {lack}")
    for number, turn in enumerate(old.turns, 1):
        if turn.is_whole:
            grade = await (read(turn) if read else grader.read(instruction, turn.reply))
            turn = turn.replace(grade=grade)
        if not task.last_turn_only or number in (old.inherited, len(old.turns)):
            turn = await scored(turn, instruction, setting, grader)
        turns.append(turn)
    if task.has_state and not old.refused:
        turns[-1] = await Stage(instruction, grader.scoring).scored(old.replace(turns=tuple(turns)))
    new, score = old.replace(turns=tuple(turns)), best_score(turns[old.inherited :])
    if old.refused and not old.log:
        return new.replace(score=None)
    if old.log and score != RIGHT and (why := _why_unfinished(old.log)):
        return new.replace(score=None, stop="unmeasured", stop_detail=why)
    return new.replace(
        score=score, stop="solved" if score == RIGHT else "exhausted", stop_detail=""
    )


def _why_unfinished(log: Log) -> str | None:
    """Of an imported conversation that is not solved. Nobody can play its rest."""
    if log.unanswered:
        return "its log ends before the last reply"
    if log.score == RIGHT and not log.said_all:
        return "its log ends early, at an answer that only its own grader took for right"
    return None


class _Regrader:
    """Grades every task afresh, or else only the `outdated` ones."""

    def __init__(
        self,
        writer: RunWriter,
        job: Job,
        manifest: RunManifest,
        outdated: Collection[str] | None = None,
    ) -> None:
        """`manifest` is what the run will have, with the judge that gives the new scores."""
        self.writer, self.job, self.manifest, self.outdated = writer, job, manifest, outdated
        self.conditions = manifest.conditions
        self._same_judge = self.conditions == writer.run.manifest().conditions
        self.result = RescoreResult(writer.run.folder, usage=job.budget.by_role)
        versions = (snapshot.instruction for snapshot in writer.run.snapshots())
        self._instructions = {(one.id, one.content): one for one in versions}

    def run(self) -> RescoreResult:
        in_order = InOrder[tuple[Conversation, Conversation]]()

        async def grade(numbered: tuple[int, Conversation]) -> None:
            place, old = numbered
            new = await self._regrade(old, self.job.grader) if self._concerns(old) else old
            for before, after in in_order.add(place, (old, new)):
                if self._keeps(before, after):
                    file.write(after.model_dump_json().encode() + b"\n")

        async def stop(numbered: tuple[int, Conversation], cause: str) -> None:
            raise SharderError(f"{numbered[1].trial.id} cannot be graded again: {cause}")

        stored = enumerate(self.writer.run.every_conversation())
        units = (Unit(one.trial.id, (place, one)) for place, one in stored)
        with ExitStack() as rewriting:
            file = rewriting.enter_context(self.writer.rewriting())
            self.job.run("Grading again", units, grade, self.writer.size, failed=stop)
            uninterrupted(lambda: self._commit(rewriting))
        return self.result

    def _commit(self, rewriting: ExitStack) -> None:
        """The new scores, and the judge and scorers that gave them."""
        run = self.writer.run
        if self.result.changes:
            self.result.backup = run.back_up()
        for change in self.result.changes:
            if change.course == "gone on":
                self.writer.add(Failure(trial=change.before.trial, cause=REOPENED))
        rewriting.close()
        tasks = _versions(self.manifest, self.job.grader.scoring)
        run.save_manifest(self.manifest.replace(tasks=tasks, served=run.manifest().served))

    def _concerns(self, conversation: Conversation) -> bool:
        return self.outdated is None or conversation.trial.task in self.outdated

    async def _regrade(self, old: Conversation, grader: Grader) -> Conversation:
        instruction, setting = self._instruction(old), setting_named(old.trial.setting)
        return await graded_anew(
            old, instruction, grader, lambda turn: self._read(turn, instruction, setting, grader)
        )

    async def _read(
        self, turn: Turn, instruction: ShardedInstruction, setting: Setting, grader: Grader
    ) -> Grade:
        """The same judge is never asked about a reply twice.

        When a run is only being resumed, the judge is asked about others just before a guess takes
        a right answer away, since to reopen the conversation would cost more.
        """
        rules = replace(grader, scoring=replace(grader.scoring, judge=None))
        grade = await rules.read(instruction, turn.reply)
        if not grader.scoring.judge or (grade.by == "rule" and self.conditions.protocol != "paper"):
            return grade
        if turn.grade.by == "judge" and self._same_judge:
            return turn.grade.replace(score=None, explanation="")
        if self.outdated is not None:
            guess = await scored(turn.replace(grade=grade), instruction, setting, grader)
            if turn.grade.score != RIGHT or guess.grade.score == RIGHT:
                return grade
        return await grader.read(instruction, turn.reply)

    def _instruction(self, conversation: Conversation) -> ShardedInstruction:
        trial = conversation.trial
        if instruction := self._instructions.get((trial.id, trial.content)):
            return instruction
        raise FileError(self.writer.run.instructions_file, f"it lacks a version of {trial.id}")

    def _keeps(self, before: Conversation, after: Conversation) -> bool:
        course = self._course(before, after)
        self.result.conversations += self._concerns(before)
        if course or before.score != after.score:
            self.result.changes.append(Change(before, after, course))
        return course != "gone on"

    def _course(self, before: Conversation, after: Conversation) -> str | None:
        ends_anyway = self.conditions.run_to_end or task_named(after.trial.task).has_state
        if ends_anyway or after.refused or after.log:
            return None
        setting, cut = setting_named(before.trial.setting), before.inherited
        parts = [(setting, slice(cut, None))]
        if setting.continues:  # its course is first that of the conversation which it goes on from
            parts.insert(0, (setting_named(setting.continues), slice(cut)))
        for played, part in parts:
            new = after.turns[part]
            was, now = _first_right(before.turns[part]), _first_right(new)
            if now is not None and now != was and now < len(new) - 1:
                return "ended sooner"
            if now is None and was is not None:
                shards = len(self._instruction(before).shards)
                if played.has_more(shards, new, self.conditions):
                    return "gone on"
        return None


def _first_right(turns: Sequence[Turn]) -> int | None:
    return next((i for i, turn in enumerate(turns) if turn.grade.score == RIGHT), None)
