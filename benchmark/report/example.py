"""One instruction on which a model got lost, to show what the scores mean."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sharder.benchmark.report.behaviour import Key
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.tally import CONCAT, FULL, SHARDED, Cells, Place
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Conversation


class Scores(NamedTuple):
    """An instruction's means over its repeats."""

    full: float
    sharded: float

    @property
    def loss(self) -> float:
        return self.full - self.sharded


@dataclass(frozen=True)
class Example:
    place: Place
    run: Run
    """The one that has the Sharded conversation."""
    full: Conversation
    sharded: Conversation
    scores: dict[Key, Scores]
    """Of that model, on each instruction of that task."""


def lost_example(report: Report) -> Example | None:
    """The best repeat in Full and the worst in Sharded, of the instruction that lost most."""
    cells = {row.place: row.cell for row in report.rows}
    scores = {place: _scores(place, cells) for place in cells if place.setting == SHARDED}
    lost = {
        (place, key): _clarity(place, key, one.loss, cells)
        for place, instructions in scores.items()
        for key, one in instructions.items()
        if one.loss > 0
    }
    if not lost:
        return None
    place, key = max(lost, key=lost.__getitem__)
    _, full = max(_repeats(place.at(FULL), key, cells), key=_score)
    run, sharded = min(_repeats(place, key, cells), key=_score)
    return Example(place, run, full, sharded, scores[place])


def _scores(place: Place, cells: Cells) -> dict[Key, Scores]:
    full = cells[place.at(FULL)].scores if place.at(FULL) in cells else {}
    return {
        key: Scores(fmean(full[key]), fmean(sharded))
        for key, sharded in sorted(cells[place].scores.items())
        if key in full
    }


def _clarity(place: Place, key: Key, loss: float, cells: Cells) -> tuple[float, float, int]:
    """Of equal losses, prefer shards that work in Concat, and then a short conversation."""
    concat = cells.get(place.at(CONCAT))
    joined = concat.scores.get(key) if concat else None
    return loss, fmean(joined or [0]), -cells[place].shards[key]


def _repeats(place: Place, key: Key, cells: Cells) -> list[tuple[Run, Conversation]]:
    wanted = (*key, place.model, place.setting)
    return [
        (run, one)
        for run in map(Run, sorted(cells[place].runs))
        for one in run.every_conversation()
        if (one.trial.id, one.trial.content, one.trial.model, one.trial.setting) == wanted
        and one.score is not None
    ]


def _score(repeat: tuple[Run, Conversation]) -> float:
    return repeat[1].score or 0
