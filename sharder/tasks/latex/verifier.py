"""Formulas are compared in a child process: nothing else can stop SymPy in `9^{9^{9^9}}`."""

from sharder.errors import ScoringError
from sharder.support.processes import ChildFailed, ChildProcess, OutOfTime


def compare(gold: str, answer: str, seconds: float) -> bool | None:
    """Null if it takes longer than `seconds` of CPU time."""
    try:
        return _child.call(_same_value, gold, answer, cpu_seconds=seconds)
    except OutOfTime:
        return None
    except ChildFailed as failure:
        raise ScoringError(f"the comparison of formulas stopped: {failure}") from None


def _same_value(gold: str, answer: str) -> bool:
    from sharder.tasks.latex.values import same_value  # only the child loads SymPy

    return bool(same_value(gold, answer))


def _load_libraries() -> None:
    """So that this does not count against the first answer."""
    _same_value("x + x", "2x")


_child = ChildProcess(prepare=_load_libraries)
"""One for all threads, since it takes a second to start and milliseconds to ask."""
