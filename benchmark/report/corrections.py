"""What came of the user's correction in Revised: is the withdrawn value still in the answer?"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from sharder.benchmark.report.metrics import Estimate, profile, summarize
from sharder.benchmark.simulation.conversation import RIGHT, Conversation, Turn
from sharder.tasks.base import Task
from sharder.tasks.mistakes import Revision
from sharder.tasks.registry import task_named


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
