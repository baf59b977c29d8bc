"""What qualifies a figure. It travels with the figure, and so shows wherever that does."""

from collections.abc import Iterable, Set
from enum import StrEnum


class Mark(StrEnum):
    MISSING = "missing"
    UNFINISHED = "unfinished"
    FAILED_REPLIES = "failed_replies"
    GUESSED = "guessed"
    OLD_GRADER = "old_grader"
    NARROWED = "narrowed"
    UNEQUAL = "unequal"
    WEAK_SHARDS = "weak_shards"
    ADJUSTED = "adjusted"
    MOVED = "moved"
    REDRAWN = "redrawn"
    FEW_REPEATS = "few_repeats"


_SIGNS = {
    Mark.MISSING: ("*", "Some conversations have no score; the interval allows for any outcome."),
    Mark.UNFINISHED: (
        "°",
        "The run is unfinished; this is from the fair sample that it has reached.",
    ),
    Mark.FAILED_REPLIES: ("†", "Some replies were empty, endless or broken, and earned nothing."),
    Mark.GUESSED: ("?", "In some replies, rules had to guess which answer was meant."),
    Mark.OLD_GRADER: (
        "#",
        "Graded by rules that have since been mended; `sharder score` updates it.",
    ),
    Mark.NARROWED: ("‡", "Only the instructions and tasks that the figures beside it have too."),
    Mark.UNEQUAL: ("≠", "Not on the same instructions or tasks as the figures beside it."),
    Mark.WEAK_SHARDS: ("§", "Concat is far below Full, so the turns are not alone to blame."),
    Mark.ADJUSTED: ("!", "The server refused the temperature or the prompt's form as asked."),
    Mark.MOVED: ("¶", "From more than one server or version, which were taken for one model."),
    Mark.REDRAWN: ("@", "Some replies thought past the token limit; only shorter ones are scored."),
    Mark.FEW_REPEATS: ("~", "From fewer than 5 repeats, which understates the spread."),
}


def symbols(marks: Iterable[Mark]) -> str:
    present = set(marks)
    return "".join(symbol for mark, (symbol, _) in _SIGNS.items() if mark in present)


def legend(shown: str) -> list[str]:
    """A line for each of those symbols."""
    return [f"{symbol} {meaning}" for symbol, meaning in _SIGNS.values() if symbol in shown]


class Ground:
    """The instructions, or the tasks, that figures side by side have in common, and so rest on.

    If that is less than half of even the smallest, they are about other things, and each keeps
    its own.
    """

    def __init__(self, owned: Iterable[Set[str]]) -> None:
        sets = list(map(set, owned))
        self._common = set.intersection(*sets) if sets else set()
        self._is_apart = bool(sets) and 2 * len(self._common) < max(1, min(map(len, sets)))

    def __contains__(self, name: str) -> bool:
        return self._is_apart or not self._common or name in self._common

    def marks(self, own: Set[str]) -> set[Mark]:
        """For a figure that could have rested on `own`."""
        applies = {
            Mark.NARROWED: not all(name in self for name in own),
            Mark.UNEQUAL: self._is_apart or not self._common <= own,
        }
        return {mark for mark, holds in applies.items() if holds}
