"""A run as training data: whole chats, a last reply beside a better one, or the lost instructions.

A pair has one reply to learn from. With whole conversations as `chosen` and `rejected`, a trainer
would learn the user's turns too.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Annotated

from sharder.benchmark.runs.branches import Branches
from sharder.benchmark.runs.folder import Run, RunLike, open_run
from sharder.benchmark.simulation.conversation import Conversation, Trial, Turn, as_messages
from sharder.benchmark.simulation.episode import toolbox
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import ConversationState, is_premature, unsaid
from sharder.benchmark.simulation.user import VerbatimUser
from sharder.errors import FileError, SharderError
from sharder.models.base import Message
from sharder.records import Json, ShardedInstruction
from sharder.store.attachments import Attachments, stored_name
from sharder.store.files import copy_file, replacing
from sharder.support.options import Flag, option_group
from sharder.tasks.base import Points
from sharder.tasks.registry import task_of


@option_group
class ExportFilter:
    """Which of a run's conversations. By default, all that have a score."""

    models: Annotated[Sequence[str], Flag("M", "--model", "repeats or commas")] = ()
    """Only this model. Several as A,B."""
    settings: Annotated[Sequence[str], Flag("S", "--setting", "repeats or commas")] = ()
    """Only this setting. Several as A,B. In pairs and lost, it replaces Sharded."""
    min_score: Annotated[Points | None, Flag("N")] = None
    """The lowest score of a chat, a chosen reply, or Full (80 in lost)."""
    max_score: Annotated[Points | None, Flag("N")] = None
    """The highest score of a chat, a rejected reply, or Sharded (50 in lost)."""

    @property
    def beside_full(self) -> list[str]:
        """The settings that an export compares with Full."""
        return [name for name in self.settings if name != "full"] or ["sharded"]

    def high_enough(self, score: float) -> bool:
        return self.min_score is None or score >= self.min_score

    def low_enough(self, score: float) -> bool:
        return self.max_score is None or score <= self.max_score


EVERYTHING = ExportFilter()


class Exportable:
    """A run, narrowed to the chosen models."""

    def __init__(self, run: RunLike, only: ExportFilter) -> None:
        self.run, self._models = open_run(run), only.models
        manifest = self.run.manifest()
        self.conditions = manifest.conditions
        self._settings = {setting for plan in manifest.plans for setting in plan.settings}
        self._require("model", only.models, manifest.assistants)
        self.snapshots = {one.instruction.id: one for one in self.run.snapshots()}

    def conversations(self, settings: Sequence[str]) -> Iterator[tuple[Conversation, float]]:
        """Those of the chosen models, with their scores. No settings means all."""
        self._require("setting", settings, self._settings)
        for conversation in self.run.conversations():
            trial = conversation.trial
            is_chosen = _among(trial.model, self._models) and _among(trial.setting, settings)
            if is_chosen and conversation.score is not None:
                yield conversation, conversation.score

    def messages(self, of: Conversation, turns: Sequence[Turn], reasoning: bool) -> list[Message]:
        return as_messages(of.system(self.snapshots[of.trial.id].system), turns, reasoning)

    def tools(self, id: str) -> Json:
        """The column of that name, if the model was given any."""
        snapshot = self.snapshots[id]
        native = toolbox(snapshot.instruction, self.conditions)
        return {"tools": tools} if (tools := native.tools if native else snapshot.tools) else {}

    def _require(self, kind: str, names: Sequence[str], known: set[str]) -> None:
        if missing := [name for name in names if name not in known]:
            raise SharderError(
                f"{self.run.folder} has no {kind} {missing[0]}. It has {', '.join(sorted(known))}."
            )


def export_chats(
    run: RunLike, out: str | Path, *, only: ExportFilter = EVERYTHING, reasoning: bool = False
) -> int:
    """Write a line with `messages` and scores for each scored conversation. Returns how many.

    With `reasoning`, or if the run sent it back to the model, replies have `reasoning_content`.
    """
    source = Exportable(run, only)
    reasoning = reasoning or source.conditions.keep_reasoning
    rows = (
        {
            "messages": source.messages(one, one.turns, reasoning),
            **source.tools(one.trial.id),
            "score": score,
            "turn_scores": [turn.grade.score for turn in one.turns],
            "turn_classes": [turn.grade.kind for turn in one.turns],
            "stop": one.stop,
            **one.trial.model_dump(exclude={"content"}),
        }
        for one, score in source.conversations(only.settings)
        if only.high_enough(score) and only.low_enough(score)
    )
    return write_rows(rows, out)


def refuse_file_of_a_run(out: Path) -> None:
    """Raises `FileError` if writing to `out` would damage a run, whichever run that is."""
    for run in map(Run, out.resolve().parents):
        if run.manifest_file.is_file() and run.owns(out):
            raise FileError(out, "this file is part of the run; write to another")


def write_rows(rows: Iterable[Json], out: str | Path) -> int:
    refuse_file_of_a_run(out := Path(out))
    written = 0
    with replacing(out) as file:
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
            written += 1
    return written


def _among(name: str, chosen: Sequence[str]) -> bool:
    return not chosen or name in chosen


_Place = tuple[str, str, str]
"""A model, a setting and an instruction's id."""


@dataclass(frozen=True)
class _TrainingRow:
    """A reply to learn from."""

    turn: Turn
    score: float


def export_preferences(
    run: RunLike, out: str | Path, *, only: ExportFilter = EVERYTHING, reasoning: bool = False
) -> int:
    """Write `prompt`, `chosen` and `rejected` for `DPOTrainer`. Returns how many rows.

    `rejected` is a conversation's last reply, and `chosen` is from a repeat that scored higher.
    """
    source = Exportable(run, only)
    examples = _best_examples(source, only.settings, only)

    def rows() -> Iterator[Json]:
        for conversation, score in _told_everything(source, only.settings, only):
            trial = conversation.trial
            better = _pick(examples[trial.model, trial.setting, trial.id], trial)
            if better and better.score > score:
                yield {
                    "prompt": _prompt(source, conversation, conversation.turns),
                    "chosen": _reply(better.turn, reasoning),
                    "rejected": _reply(conversation.turns[-1], reasoning),
                    **source.tools(trial.id),
                    "chosen_score": better.score,
                    "rejected_score": score,
                    **trial.model_dump(exclude={"content"}),
                }

    return write_rows(rows(), out)


def export_pairs(
    run: RunLike, out: str | Path, *, only: ExportFilter = EVERYTHING, reasoning: bool = False
) -> int:
    """Write Full beside Sharded, as `prompt` and `completion` for `SFTTrainer`. Returns how many.

    `prompt` is a Sharded conversation, and `completion` is the same model's best reply in Full.
    """
    source = Exportable(run, only)
    examples = _best_examples(source, ["full"], only)

    def rows() -> Iterator[Json]:
        for conversation, score in _told_everything(source, only.beside_full, only):
            trial = conversation.trial
            full = _pick(examples[trial.model, "full", trial.id], trial)
            if full and full.score >= score:
                yield {
                    "prompt": _prompt(source, conversation, conversation.turns),
                    "completion": _reply(full.turn, reasoning),
                    "full_prompt": _prompt(source, conversation, [full.turn]),
                    "sharded_reply": _reply(conversation.turns[-1], reasoning),
                    **source.tools(trial.id),
                    "full_score": full.score,
                    "sharded_score": score,
                    **trial.model_dump(exclude={"content"}),
                }

    return write_rows(rows(), out)


def export_rescues(
    run: RunLike, out: str | Path, *, only: ExportFilter = EVERYTHING, reasoning: bool = False
) -> int:
    """Write `prompt`, `chosen` and `rejected` for `DPOTrainer`. Returns how many rows.

    `rejected` is the reply that was to blame, and `chosen` is what rescued the conversation in its
    place: the same without the sentence that `explain` named, or a reply from `fork`.
    """
    source = Exportable(run, only)
    branches = Branches(source.run)
    rows = (
        {
            "prompt": _prompt(source, one, one.turns[:turn]),
            "chosen": _reply(better, reasoning),
            "rejected": _reply(one.turns[turn - 1], reasoning),
            **source.tools(one.trial.id),
            "chosen_score": chosen_score,
            "rejected_score": score,
            "turn": turn,
            **one.trial.model_dump(exclude={"content"}),
        }
        for one, score in source.conversations(only.settings)
        for turn, better, chosen_score in _rescues(one, branches)
        if chosen_score > score and only.high_enough(chosen_score) and only.low_enough(score)
    )
    return write_rows(rows, out)


def _rescues(parent: Conversation, branches: Branches) -> Iterator[tuple[int, Turn, float]]:
    """Each other reply that was tried in a turn, with the mean score of its branches."""
    explanation, tried = (
        branches.explanation(parent),
        defaultdict[tuple[int, str], list[float]](list),
    )
    replies: dict[tuple[int, str], Turn] = {}
    for branch in branches.of(parent):
        fork, is_named = branch.fork, explanation and branch.fork == explanation.rescue
        if branch.score is None or not (branch.by == "fork" or is_named) or fork.repeated:
            continue
        if fork.reply is not None:
            turn, reply = fork.kept, fork.history(parent.turns)[-1]
        elif fork.joined == 1 and branch.turns[0].is_whole:
            turn, reply = fork.kept + 1, branch.turns[0]
        else:
            continue
        tried[turn, reply.with_calls].append(branch.score)
        replies[turn, reply.with_calls] = reply
    for (turn, text), scores in tried.items():
        if text != parent.turns[turn - 1].with_calls:
            yield turn, replies[turn, text], fmean(scores)


def _best_examples(
    source: Exportable, settings: Sequence[str], only: ExportFilter
) -> defaultdict[_Place, list[_TrainingRow]]:
    """In each place, the replies that tie for the best score. A lucky guess is no example."""
    best = defaultdict[_Place, list[_TrainingRow]](list)
    for conversation, score in source.conversations(settings):
        trial, turns = conversation.trial, conversation.turns
        if not score or not only.high_enough(score):
            continue
        own = range(conversation.inherited, len(turns))
        at = max(index for index in own if turns[index].grade.score == score)
        state = _state(source, trial, turns[: at + 1])
        if not turns[at].cut_off and not _too_early(state):
            place = trial.model, trial.setting, trial.id
            rivals = [*best[place], _TrainingRow(turns[at], score)]
            top = max(one.score for one in rivals)
            best[place] = [one for one in rivals if one.score == top]
    return best


def _told_everything(
    source: Exportable, settings: Sequence[str], only: ExportFilter
) -> Iterator[tuple[Conversation, float]]:
    """Only after these can another conversation's reply follow without knowing too much."""
    for conversation, score in source.conversations(settings):
        trial = conversation.trial
        state = _state(source, trial, conversation.turns)
        left = unsaid(setting_named(trial.setting), state)
        if only.low_enough(score) and not left and not _too_early(state):
            yield conversation, score


def _too_early(state: ConversationState) -> bool:
    needs = state.task.needs(state.instruction)
    return bool(is_premature(setting_named(state.trial.setting), state, needs))


def _state(source: Exportable, trial: Trial, turns: tuple[Turn, ...]) -> ConversationState:
    instruction = source.snapshots[trial.id].instruction
    task = task_of(instruction)
    return ConversationState(trial, instruction, task, source.conditions, VerbatimUser(), turns)


def _pick(examples: list[_TrainingRow], trial: Trial) -> _TrainingRow | None:
    """Repeats take turns, so that one reply is not in every row."""
    return examples[trial.repeat % len(examples)] if examples else None


def _prompt(source: Exportable, of: Conversation, turns: Sequence[Turn]) -> list[Message]:
    """What the model saw before the last of these replies."""
    messages = source.messages(of, turns, source.conditions.keep_reasoning)
    return list(map(_for_templates, messages[: _last_of_user(messages) + 1]))


def _reply(turn: Turn, reasoning: bool) -> list[Message]:
    """With its steps, if it has any."""
    messages = as_messages("", [turn], reasoning)[1:]
    return list(map(_for_templates, messages[: len(messages) - len(turn.tool_calls)]))


def _last_of_user(messages: list[Message]) -> int:
    return max(index for index, message in enumerate(messages) if message["role"] == "user")


def _for_templates(message: Message) -> Message:
    """A chat template takes a call's arguments as an object, where an API takes JSON text."""
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return message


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
    copy_files(instructions, source.run.attachments(), out.parent / "files")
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


def copy_files(instructions: list[ShardedInstruction], files: Attachments, folder: Path) -> None:
    for file in (file for instruction in instructions for file in instruction.files.values()):
        if not (target := folder / stored_name(file)).exists():
            copy_file(files.path(file), target)
