"""What `fork` and `explain` keep, in a folder of the run that its scores never read.

branches.jsonl       each branch that was played
explanations.jsonl   why each lost conversation was lost
requests.sqlite      the replies that those have paid for
"""

from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from sharder.benchmark.runs.folder import Run, read_log
from sharder.benchmark.simulation.conversation import Conversation, StopReason, Trial, Turn
from sharder.benchmark.simulation.forks import Fork
from sharder.records import Record, Span, digest
from sharder.store.files import append_line
from sharder.support.printing import counted
from sharder.tasks.base import Points


class Cause(StrEnum):
    ASSUMPTION = "assumption"
    EARLY_ANSWER = "early_answer"
    EARLY_ACTION = "early_action"
    IGNORED_SHARD = "ignored_shard"
    NO_ANSWER = "no_answer"
    LOST_WITHOUT_OWN_TURNS = "lost_without_own_turns"
    CHANCE = "chance"
    UNCLEAR = "unclear"

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    Cause.ASSUMPTION: "an assumption that it kept",
    Cause.EARLY_ANSWER: "an early answer that it kept",
    Cause.EARLY_ACTION: "an action that it took too early",
    Cause.IGNORED_SHARD: "a shard that it ignored",
    Cause.NO_ANSWER: "no answer given",
    Cause.LOST_WITHOUT_OWN_TURNS: "lost even without its own turns",
    Cause.CHANCE: "chance",
    Cause.UNCLEAR: "unclear",
}


class Offshoot(Record):
    trial: Trial
    parent: str
    """The conversation's `version`. Once that is played or graded otherwise, this is void."""
    player: str
    """The model that was asked. Only in an imported run can it differ from the trial's."""


class Branch(Offshoot):
    by: Literal["fork", "explain"]
    fork: Fork
    number: int
    turns: tuple[Turn, ...]
    """Those after the fork."""
    score: Points | None
    stop: StopReason


class Explanation(Offshoot):
    cause: Cause
    turn: int | None = None
    """The one to blame, counted from 1."""
    quote: str | None = None
    """The sentence of its reply, or for an ignored shard what the user said."""
    span: Span | None = None
    """Where the sentence is in `Turn.with_calls`."""
    rescue: Fork | None = None
    """The least change that was found to rescue the conversation."""
    loss: float
    """The model's mean score when it is told everything at once, minus this conversation's."""
    requests: int
    """To the assistant."""

    def __str__(self) -> str:
        words = self.cause.words
        return f"Turn {self.turn}: {words}" if self.turn else words[0].upper() + words[1:]


class Explained(NamedTuple):
    conversation: Conversation
    explanation: Explanation
    branches: list[Branch]

    @property
    def evidence(self) -> str:
        """What the rescue was, and how its branches did."""
        rescue = self.explanation.rescue
        scores = [b.score for b in self.branches if b.fork == rescue and b.score is not None]
        if not rescue or not scores:
            return ""
        change = "With that said again" if rescue.repeated else "Without that"
        return (
            f"{change}, and with the user's later turns in one message, it scores "
            f"{fmean(scores):.0f} over {counted(len(scores), 'branch')}."
        )


def version(conversation: Conversation) -> str:
    turns = [(turn.user.message, turn.reply, turn.grade.score) for turn in conversation.turns]
    return digest(conversation.trial.key, turns)


class Branches:
    """Of one run. Only the holder of its lock may `add`."""

    def __init__(self, run: Run) -> None:
        self._files: dict[type[Offshoot], Path] = {
            Branch: run.branches_folder / "branches.jsonl",
            Explanation: run.branches_folder / "explanations.jsonl",
        }
        self._ids = set[str]()
        self._stored = defaultdict[str, dict[object, Offshoot]](dict)
        for kind, file in self._files.items():
            for _, record in read_log(kind, file):
                self._note(record)

    def of(self, conversation: Conversation) -> list[Branch]:
        return [one for one in self._offshoots(conversation) if isinstance(one, Branch)]

    def explanation(self, conversation: Conversation) -> Explanation | None:
        found = (one for one in self._offshoots(conversation) if isinstance(one, Explanation))
        return next(found, None)

    def explained(self, conversation: Conversation) -> Explained | None:
        found = self.explanation(conversation)
        return Explained(conversation, found, self.of(conversation)) if found else None

    def add(self, record: Branch | Explanation) -> None:
        if self._note(record):
            append_line(self._files[type(record)], record.model_dump_json(exclude_defaults=True))

    def _note(self, record: Offshoot) -> bool:
        """Returns whether it is news. A later record takes the place of an earlier one."""
        key = isinstance(record, Branch) and (record.player, record.by, record.fork, record.number)
        is_news = self._stored[record.parent].get(key) != record
        self._stored[record.parent][key] = record
        self._ids.add(record.trial.id)
        return is_news

    def _offshoots(self, conversation: Conversation) -> list[Offshoot]:
        if conversation.trial.id not in self._ids:  # most have none, and need not be hashed
            return []
        return list(self._stored.get(version(conversation), {}).values())
