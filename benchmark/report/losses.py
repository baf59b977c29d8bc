"""The report's answer: how much each model loses, and whether one loses less than another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sharder.benchmark.report.marks import Ground, Mark
from sharder.benchmark.report.metrics import Estimate, Pair, gap, mean_difference
from sharder.benchmark.report.tally import Cell, Cells, Contender, Place, reference_in
from sharder.benchmark.simulation.registry import suits_all

ALL = ""
"""In place of a task, for the mean over tasks."""


class Versus(NamedTuple):
    """One model minus another, paired by instruction."""

    score: Estimate | None
    loss: Estimate | None


class Losses:
    """Each figure is worked out when it is first asked for."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._reference = cells, reference_in(cells)
        self._found: dict[tuple[Place, ...], Estimate | None] = {}
        tasks = defaultdict[tuple[Contender, str], set[str]](set)
        for place in (place for place, cell in cells.items() if cell.scores):
            tasks[place.contender, place.setting].add(place.task)
        # A model with no reference setting has no loss, so it narrows nobody else's.
        losers = {who for who, name in tasks if name == self._reference}
        self._ground = Ground(
            own
            for (who, name), own in tasks.items()
            if suits_all(name) and (who in losers or not losers)
        )
        self._tasks = sorted({place.task for place in cells})

    def loss(self, place: Place) -> Estimate | None:
        """The reference setting minus this one."""
        return self._difference(place.at(self._reference), place)

    def versus(self, place: Place, baseline: Contender) -> Versus:
        other, reference = Place(*baseline, place.task, place.setting), self._reference
        if other == place:
            return Versus(None, None)
        losses = place.at(reference), place, other.at(reference), other
        return Versus(self._difference(place, other), self._difference(*losses))

    def _difference(self, *places: Place) -> Estimate | None:
        """The first minus the second, and minus the same of two more."""
        if places[0] != places[1] and places not in self._found:
            self._found[places] = self._estimate(places)
        return self._found.get(places)

    def _estimate(self, places: Sequence[Place]) -> Estimate | None:
        names = [places[0].task] if places[0].task != ALL else self._tasks
        rows = {name: [self._cells.get(p._replace(task=name)) for p in places] for name in names}
        scored = {
            name: [*filter(None, row)]
            for name, row in rows.items()
            if all(cell and cell.scores for cell in row)
        }
        marks = self._ground.marks(scored.keys()) if len(names) > 1 else set()
        used = [row for name, row in scored.items() if len(names) == 1 or name in self._ground]
        if not (tasks := list(filter(None, map(_pairs, used)))):
            return None
        cells = [cell for row in used for cell in row]
        # A pair has the same instructions on both sides.
        marks |= {mark for cell in cells for mark in cell.marks} - {Mark.UNEQUAL}
        estimate = mean_difference(tasks, any(cell.stopped for cell in cells))
        return estimate and estimate.marked(marks)


def _pairs(cells: Iterable[Cell]) -> list[Pair]:
    first, *others = profiles = [cell.profiles for cell in cells]
    keys = (key for key in first if all(key in own for own in others))
    rows = ([own[key] for own in profiles] for key in keys)
    return [(r[0], r[1]) if len(r) == 2 else (gap(*r[:2]), gap(*r[2:])) for r in rows]
