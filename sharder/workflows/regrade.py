"""Grading a run's stored conversations again, without calling the assistant."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from sharder.benchmark.runs.folder import Run, RunLike, RunManifest, RunWriter, open_run
from sharder.benchmark.runs.participants import Participants
from sharder.benchmark.simulation.conversation import RIGHT, Conversation, Failure, Turn, best_score
from sharder.benchmark.simulation.episode import scored
from sharder.benchmark.simulation.grading import Grade, Grader
from sharder.benchmark.simulation.recipe import Conditions
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.services import open_services
from sharder.benchmark.simulation.settings import Setting
from sharder.errors import FileError, SharderError
from sharder.models.meter import Usage
from sharder.models.spec import ModelLike, name_of
from sharder.records import ShardedInstruction
from sharder.store.files import replacing
from sharder.support.concurrency import for_each, run_sync
from sharder.support.progress import Progress
from sharder.support.resources import USUAL, Resources
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_named

log = logging.getLogger(__name__)

BATCH = 1000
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


def rescore(
    run: RunLike,
    *,
    judge: ModelLike | None = None,
    search: Sequence[Path] = (),
    unsafe_no_sandbox: bool = False,
    scorers: Sequence[str] = (),
    resources: Resources = USUAL,
) -> RescoreResult:
    """Grade every turn with today's scorers. If anything fails, the run stays as it was.

    A conversation that ended at an answer which is now wrong has no true score, so it is reopened.
    """
    opened = open_run(run)
    with opened.writing() as writer:
        manifest = opened.manifest()
        if (earlier := manifest.conditions.judge_model) and not judge:
            raise SharderError(
                f"{opened.folder} was graded with {earlier} as the judge. Name it again with "
                "--judge-model: the replies that it has already read are not paid for twice."
            )
        if clash := Participants.of([], [judge], None).clash(opened, manifest):
            raise SharderError(
                f"In {opened.folder}, {clash}. Give this judge a label of its own under "
                "[models.LABEL] in sharder.toml."
            )
        conditions = manifest.conditions.replace(judge_model=name_of(judge) if judge else None)
        scoring = _scoring(opened, search, unsafe_no_sandbox, scorers)
        regrader = _Regrader(writer, conditions, resources.progress)
        run_sync(regrader.run(scoring, judge, resources))
    return regrader.result


@contextmanager
def regraded(
    writer: RunWriter,
    *,
    judge: ModelLike | None = None,
    search: Sequence[Path] = (),
    unsafe_no_sandbox: bool = False,
    scorers: Sequence[str] = (),
    resources: Resources = USUAL,
) -> Iterator[RunWriter]:
    """Before a run is resumed, grade again the tasks whose graders have changed since it was made.

    Gives the writer to go on with, since the conversations may be in a new file.
    """
    run = writer.run
    if not run.manifest_file.exists():
        yield writer
        return
    manifest = run.manifest()
    scoring = _scoring(run, search, unsafe_no_sandbox, scorers)
    versions = _versions(manifest, scoring)
    if not (outdated := sorted(name for name, _ in versions.items() - manifest.tasks.items())):
        yield writer
        return
    regrader = _Regrader(writer, manifest.conditions, resources.progress, outdated)
    run_sync(regrader.run(scoring, judge, resources))
    log.warning("%s", _what_changed(outdated, regrader.result))
    with ExitStack() as logs:
        yield RunWriter(run, logs)


def _scoring(
    run: Run, search: Sequence[Path], unsafe_no_sandbox: bool, scorers: Sequence[str]
) -> Scoring:
    files, protocol = run.attachments(search), run.manifest().conditions.protocol
    return Scoring(files, None, protocol, unsafe_no_sandbox=unsafe_no_sandbox, scorers=scorers)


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


class _Regrader:
    """Grades every task afresh, or else only the `outdated` ones."""

    def __init__(
        self,
        writer: RunWriter,
        conditions: Conditions,
        progress: Progress,
        outdated: Collection[str] | None = None,
    ) -> None:
        self.writer, self.conditions, self.progress = writer, conditions, progress
        self.outdated = outdated
        self._same_judge = conditions.judge_model == writer.run.manifest().conditions.judge_model
        self.result = RescoreResult(writer.run.folder)
        versions = (snapshot.instruction for snapshot in writer.run.snapshots())
        self._instructions = {(one.id, one.content): one for one in versions}

    async def run(self, scoring: Scoring, judge: ModelLike | None, resources: Resources) -> None:
        run = self.writer.run
        self.progress.start("Grading again", self.writer.size)
        async with open_services(resources, run.requests_file) as services:
            grader = services.grader(scoring, judge)
            self.result.usage = services.session.meter.by_role
            with replacing(run.conversations_file) as file:
                for batch in _batches(run.every_conversation()):
                    for one in await self._regraded(batch, grader, resources.concurrency):
                        file.write(one.model_dump_json().encode() + b"\n")
                self._back_up()
            # With no await before it, Ctrl-C cannot come between the two files.
            self._sign(grader.scoring, judge)

    async def _regraded(
        self, batch: list[Conversation], grader: Grader, concurrency: int
    ) -> list[Conversation]:
        graded = list(batch)

        async def grade(index: int) -> None:
            if self._concerns(old := batch[index]):
                graded[index] = await self._regrade(old, grader)
            self.progress.advance()

        await for_each(range(len(batch)), grade, concurrency)
        return [new for old, new in zip(batch, graded, strict=True) if self._keeps(old, new)]

    def _concerns(self, conversation: Conversation) -> bool:
        return self.outdated is None or conversation.trial.task in self.outdated

    async def _regrade(self, old: Conversation, grader: Grader) -> Conversation:
        instruction, setting = self._instruction(old), setting_named(old.trial.setting)
        task, turns = task_named(instruction.task), list[Turn]()
        if lack := task.unscorable(instruction):
            why = f"its instruction has {lack}"
            return old.replace(score=None, stop="unmeasured", stop_detail=why)
        for number, turn in enumerate(old.turns, 1):
            if turn.is_whole:
                turn = turn.replace(grade=await self._read(turn, instruction, setting, grader))
            if not task.last_turn_only or number in (old.inherited, len(old.turns)):
                turn = await scored(turn, instruction, setting, grader)
            turns.append(turn)
        score = None if old.refused else best_score(turns[old.inherited :])
        stop = old.stop if old.refused else "solved" if score == RIGHT else "exhausted"
        return old.replace(turns=tuple(turns), score=score, stop=stop)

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
        trial = before.trial
        course = self._course(before, after)
        self.result.conversations += self._concerns(before)
        if course or before.score != after.score:
            self.result.changes.append(Change(before, after, course))
        if course == "gone on":
            self.writer.add(Failure(trial=trial, cause=REOPENED))
        return course != "gone on"

    def _course(self, before: Conversation, after: Conversation) -> str | None:
        if self.conditions.run_to_end or after.refused:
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

    def _back_up(self) -> None:
        run = self.writer.run
        # Scores that were cached under the old scorer or judge must not come back.
        for stale in run.folder.glob(f"{run.scores_file.name}*"):
            stale.unlink()
        if self.result.changes:
            self.result.backup = run.back_up()

    def _sign(self, scoring: Scoring, judge: ModelLike | None) -> None:
        """Record which judge and scorers gave the scores."""
        manifest = self.writer.run.manifest()
        tasks = _versions(manifest, scoring)
        if scoring.judge and self.outdated is None:  # else `eval` goes on, and records its judge
            manifest = Participants.of([], [judge], None).recorded_in(manifest)
        self.writer.run.save_manifest(manifest.replace(conditions=self.conditions, tasks=tasks))


def _first_right(turns: Sequence[Turn]) -> int | None:
    return next((i for i, turn in enumerate(turns) if turn.grade.score == RIGHT), None)


def _batches(conversations: Iterator[Conversation]) -> Iterator[list[Conversation]]:
    while batch := list(islice(conversations, BATCH)):
        yield batch
