"""What qualifies a figure. It travels with the figure, and so shows wherever that does."""

from collections.abc import Iterable
from enum import StrEnum


class Mark(StrEnum):
    MISSING = "missing"
    FAILED_REPLIES = "failed_replies"
    GUESSED = "guessed"
    OLD_GRADER = "old_grader"
    NARROWED = "narrowed"
    UNEQUAL = "unequal"
    WEAK_SHARDS = "weak_shards"
    ADJUSTED = "adjusted"
    MOVED = "moved"
    FEW_REPEATS = "few_repeats"


_SIGNS = {
    Mark.MISSING: ("*", "Some conversations have no score; the interval allows for any outcome."),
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
    Mark.FEW_REPEATS: ("~", "From fewer than 5 repeats, which understates the spread."),
}


def symbols(marks: Iterable[Mark]) -> str:
    present = set(marks)
    return "".join(symbol for mark, (symbol, _) in _SIGNS.items() if mark in present)


def legend(figures: str) -> list[str]:
    """A line for each symbol in that text."""
    return [f"{symbol} {meaning}" for symbol, meaning in _SIGNS.values() if symbol in figures]
