"""How assistants behaved: when they first answered, and what they wrote, cited and spent.

It is added up one conversation at a time, so that no text is kept.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from sharder.benchmark.report.metrics import Estimate, profile, summarize
from sharder.benchmark.simulation.conversation import RIGHT, Conversation, Turn
from sharder.benchmark.simulation.settings import carriers
from sharder.records import ShardedInstruction
from sharder.tasks.base import Task
from sharder.tasks.mistakes import Revision
from sharder.tasks.registry import task_named

FIFTHS = 5
NEVER = FIFTHS
"""In place of a fifth, for a conversation with no attempt."""

Key = tuple[str, str]
"""An instruction's id and content."""


class Outline:
    """As much of an instruction as a report needs."""

    def __init__(self, instruction: ShardedInstruction, by_source: bool) -> None:
        self.source = instruction.source
        self.group = self.source if by_source else instruction.task
        self.key: Key = instruction.id, instruction.content
        self.task = task = task_named(instruction.task)
        self.shards = len(instruction.shards)
        cites = type(task).cited_shards is not Task.cited_shards
        self.citable = instruction if cites else None
        self.needs = [] if task.always_attempts else task.needs(instruction)
        self._texts = instruction.texts if self.needs else []

    @cached_property
    def carriers(self) -> list[set[int]]:
        """For each value that the gold answer is made from, the shards that state it."""
        return carriers(self._texts, self.needs)


@dataclass(slots=True)
class Mean:
    total: float = 0.0
    count: int = 0

    def add(self, value: float, times: int = 1) -> None:
        self.total += value * times
        self.count += times


@dataclass
class Endings:
    """Conversations that went on after a right answer."""

    scores: defaultdict[str, list[tuple[float, float, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """For each repeat of an instruction: of its best turn, its last attempt and its last turn."""
    survival: Mean = field(default_factory=Mean)
    """Of those that were right before their last turn, the percentage still right in it."""

    def add(self, conversation: Conversation) -> None:
        grades = [turn.grade for turn in conversation.own_turns]
        scores = [grade.score or 0.0 for grade in grades]
        last_attempt = next((g.score or 0.0 for g in reversed(grades) if g.attempt), 0.0)
        self.scores[conversation.trial.id].append((max(scores), last_attempt, scores[-1]))
        if RIGHT in scores[:-1]:
            self.survival.add(100 * (scores[-1] == RIGHT))

    def means(self) -> list[Mean]:
        """Each instruction weighs the same, as it does in the score."""
        count = sum(map(len, self.scores.values()))
        means = [Mean(count=count) for _ in range(3)]
        for repeats in self.scores.values():
            for mean, scores in zip(means, zip(*repeats, strict=True), strict=True):
                mean.total += fmean(scores) * count / len(self.scores)
        return [*means, self.survival]


@dataclass
class Course:
    """How Sharded conversations went."""

    first_attempts: defaultdict[int, Mean] = field(default_factory=lambda: defaultdict(Mean))
    """Scores, by the fifth of the shards in which the first attempt came."""
    reply_lengths: defaultdict[Key, list[tuple[float, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """For each repeat of an instruction, its mean reply length and its score."""
    citations: defaultdict[int, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """By the turn that cites, and the turn that brought what is cited."""
    early: Mean = field(default_factory=Mean)
    """The percentage of right conversations that were right before the last shard."""
    lucky: Mean = field(default_factory=Mean)
    """The same for a needed shard, among instructions whose task names the values needed."""

    def add(self, conversation: Conversation, score: float, outline: Outline) -> None:
        turns = conversation.turns
        length = sum(len(turn.reply) for turn in turns) / len(turns)
        self.reply_lengths[outline.key].append((length, score))
        if outline.citable:
            self._add_citations(conversation, outline.task, outline.citable)
        answers = not (outline.task.always_attempts or outline.task.has_state)
        if answers and turns[0].user.shards:  # a log may not name them
            self._add_timing(conversation, score, outline)

    def _add_timing(self, conversation: Conversation, score: float, outline: Outline) -> None:
        # Progress is measured in shards. Measured in the turns that took place, every first
        # attempt that was right would end its conversation and so fall in the last fifth.
        fifth, revealed = NEVER, set[int]()
        for turn in conversation.turns:
            revealed.update(turn.user.shards)
            if fifth == NEVER and turn.grade.attempt:
                fifth = (FIFTHS * len(revealed) - 1) // outline.shards
            if turn.grade.score == RIGHT:
                early = len(revealed) < outline.shards
                self.early.add(100 * early)
                if outline.needs:
                    lucky = early and any(map(revealed.isdisjoint, outline.carriers))
                    self.lucky.add(100 * lucky)
                break
        self.first_attempts[fifth].add(score)

    def _add_citations(
        self, conversation: Conversation, task: Task, instruction: ShardedInstruction
    ) -> None:
        brought: dict[int, int] = {}
        for number, turn in enumerate(conversation.turns, 1):
            brought |= dict.fromkeys(turn.user.shards, number)
            cited = task.cited_shards(instruction, turn.reply)
            self.citations[number].update(brought[shard] for shard in cited if shard in brought)


class Spend(NamedTuple):
    """By the assistant, in one conversation. Null where it is not known."""

    requests: float | None
    tokens: float | None
    dollars: float | None


@dataclass(frozen=True)
class ExtraCost:
    """What a mitigation costs beyond the plain model, over the instructions that both have."""

    extra: Spend
    plain: Spend


class Spending:
    """Of one model, task and setting. A request counts although it came from the cache."""

    def __init__(self) -> None:
        self._spends = defaultdict[str, list[Spend]](list)

    def add(self, conversation: Conversation) -> None:
        if used := conversation.usage.get("assistant"):
            read, written = used.input_tokens, used.output_tokens
            tokens = None if read is None or written is None else read + written
            self._spends[conversation.trial.id].append(Spend(used.requests, tokens, used.cost))

    def beyond(self, plain: "Spending") -> ExtraCost | None:
        if not (ids := sorted(self._spends.keys() & plain._spends.keys())):
            return None
        mine, theirs = (_mean([_mean(one._spends[id]) for id in ids]) for one in (self, plain))
        gaps = (
            None if a is None or b is None else a - b for a, b in zip(mine, theirs, strict=True)
        )
        return ExtraCost(Spend(*gaps), theirs)


def _mean(spends: list[Spend]) -> Spend:
    columns = zip(*spends, strict=True)
    return Spend(*(None if None in column else fmean(column) for column in columns))


@dataclass
class Corrections:
    """Of one model on one task."""

    outcomes: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By instruction: 100 for each repeat whose final answer kept the withdrawn value, else 0."""
    assumed: set[str] = field(default_factory=set)
    """The instructions whose value is only taken to be needed."""
    untraced: set[str] = field(default_factory=set)
    """The math problems whose result with the withdrawn value is not known."""

    def kept(self, missing: Mapping[str, int]) -> Estimate | None:
        """`missing` has the repeats of each instruction that have no score."""
        summary = summarize(
            [profile(self.outcomes.get(id, []), missing[id]) for id in sorted(missing)]
        )
        return summary.performance if summary else None

    def add(self, conversation: Conversation) -> None:
        trial, turns = conversation.trial, conversation.turns
        revision = next(filter(None, (turn.user.corrects for turn in turns)))
        attempts = [turn for turn in turns if turn.grade.attempt and not turn.user.unscored]
        kept = bool(attempts) and _keeps(attempts[-1], revision, task_named(trial.task))
        self.outcomes[trial.id].append(100.0 * kept)
        if not revision.surely_needed:
            self.assumed.add(trial.id)
        if not revision.traces:
            self.untraced.add(trial.id)


def _keeps(turn: Turn, revision: Revision, task: Task) -> bool:
    answer = turn.grade.answer or ""
    return turn.grade.score != RIGHT and task.keeps_mistake(revision, answer, turn.reply)
