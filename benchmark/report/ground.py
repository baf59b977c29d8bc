"""Figures that stand side by side rest on the same instructions, and on the same tasks."""

from collections.abc import Iterable, Set

from sharder.benchmark.report.marks import Mark


class Ground:
    """What several figures have in common. If that is nothing, each keeps its own."""

    def __init__(self, owned: Iterable[Set[str]]) -> None:
        sets = list(map(set, owned))
        self._common = set.intersection(*sets) if sets else set()
        self._is_apart = bool(sets) and not self._common

    def __contains__(self, name: str) -> bool:
        return not self._common or name in self._common

    def marks(self, own: Set[str]) -> set[Mark]:
        """For a figure that could have rested on `own`."""
        applies = {
            Mark.NARROWED: not all(name in self for name in own),
            Mark.UNEQUAL: self._is_apart or not self._common <= own,
        }
        return {mark for mark, holds in applies.items() if holds}
