"""What came of the user's correction in Revised: is the withdrawn value still in the answer?"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from sharder.benchmark.report.metrics import Estimate, profile, summarize
from sharder.benchmark.simulation.conversation import RIGHT, Conversation, Revision, Turn
from sharder.tasks.math.notation import value_of
from sharder.text.facts import numbers
from sharder.text.language import ENGLISH
from sharder.text.values import states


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
        kept = bool(attempts) and _keeps(attempts[-1], revision, trial.task == "math")
        self.outcomes[trial.id].append(100.0 * kept)
        if not revision.surely_needed:
            self.assumed.add(trial.id)
        if not revision.traces:
            self.untraced.add(trial.id)


def _keeps(turn: Turn, revision: Revision, is_math: bool) -> bool:
    if turn.grade.score == RIGHT:
        return False
    answer = turn.grade.answer or ""
    if not is_math:
        return any(_holds(answer, trace) for trace in revision.traces)
    if value_of(answer, ENGLISH) in [Fraction(trace) for trace in revision.traces]:
        return True
    # A reply that names both may only be acknowledging the correction.
    return _holds(turn.reply, revision.wrong) and not _holds(turn.reply, revision.right)


def _holds(text: str, value: str) -> bool:
    """The 3 of the alias T3 is no value, and neither is that of a list's "3."."""
    if [one.text for one in numbers(value)] != [value]:
        return states(text, value)
    wanted = numbers(value)[0].value
    spans = ((one.start, one.end) for one in numbers(text) if one.value == wanted)
    return any(not _is_label(text, start, end) for start, end in spans)


def _is_label(text: str, start: int, end: int) -> bool:
    before = text[:start].rpartition("\n")[2]
    opens_item = not before.strip(" *#") and text.startswith((". ", ") "), end)
    return opens_item or before[-1:].isalpha() or before.lower().endswith(("_", "step "))
