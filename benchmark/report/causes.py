"""Why it got lost: what `explain` has found, added up for each model and setting."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

from sharder.benchmark.explaining.lost import is_lost
from sharder.benchmark.report.metrics import Estimate, share
from sharder.benchmark.report.tally import Cell, Cells, Place, reference_in
from sharder.benchmark.runs.branches import Cause, Explained, Explanation
from sharder.records import Json

EXAMPLES = 3
NO_TURN = "no turn"
REMEDIES = {
    Cause.ASSUMPTION: "--mitigation user-turns, which hides the model's own replies from it",
    Cause.EARLY_ANSWER: "--mitigation user-turns, which hides the model's own replies from it",
    Cause.EARLY_ACTION: "--hint, or a --system-prompt that tells it to ask before it acts",
    Cause.IGNORED_SHARD: "--settings snowball, in which each turn repeats the earlier ones",
    Cause.NO_ANSWER: "--final-turn, which asks for the answer after the last shard",
    Cause.LOST_WITHOUT_OWN_TURNS: "--mitigation rewrite, which makes one instruction of the turns",
    Cause.CHANCE: "a lower --temperature",
}


class Share(NamedTuple):
    """Of the points that the explained conversations lost."""

    name: str
    conversations: int
    estimate: Estimate

    @property
    def flat(self) -> Json:
        one = self.estimate
        values = {"share": one.value, "share_low": one.low, "share_high": one.high}
        rounded = {name: value and round(value, 6) for name, value in values.items()}
        return {"conversations": self.conversations} | rounded


@dataclass(frozen=True)
class Why:
    who: str
    setting: str
    lost: int
    """Conversations on instructions that the model solves when it is told all at once."""
    explained: list[Explained]
    by_cause: list[Share]
    """The largest first."""
    by_turn: list[Share]

    @property
    def examples(self) -> list[Explained]:
        """Short ones with a sentence to show, of the largest causes in turn."""
        quoted = [one for one in self.explained if one.explanation.quote]
        quoted.sort(key=lambda one: (_length(one), one.conversation.trial.key))
        groups = ([e for e in quoted if e.explanation.cause == one.name] for one in self.by_cause)
        distinct: dict[str, Explained] = {}
        for one in filter(None, (one for rank in zip_longest(*groups) for one in rank)):
            distinct.setdefault(one.conversation.trial.id, one)
        return list(distinct.values())[:EXAMPLES]

    @property
    def remedy(self) -> str:
        """The one whose causes have the largest share."""
        shares = defaultdict[str, list[Share]](list)
        for one in (one for one in self.by_cause if one.name in REMEDIES):
            shares[REMEDIES[Cause(one.name)]].append(one)
        totals = {name: sum(one.estimate.value for one in own) for name, own in shares.items()}
        if not (best := max(totals, key=totals.__getitem__, default="")):
            return ""
        return f"For {self.who}, try {best}. It fits the causes of {totals[best]:.0f}% of the loss."


def whys(cells: Cells) -> list[Why]:
    groups = defaultdict[tuple[str, str], list[Place]](list)
    for place in cells:
        groups[place.who, place.setting].append(place)
    found = []
    for (who, setting), places in groups.items():
        own = [cells[place] for place in places]
        if explained := [one for cell in own for one in cell.explained]:
            lost = sum(_lost(place, cells) for place in places)
            by_turn = _shares(own, lambda one: f"turn {one.turn}" if one.turn else NO_TURN)
            in_order = sorted(by_turn, key=lambda s: (s.name == NO_TURN, len(s.name), s.name))
            most = max(lost, len(explained))
            found.append(Why(who, setting, most, explained, shares_by_cause(own), in_order))
    return found


def shares_by_cause(cells: Sequence[Cell]) -> list[Share]:
    shares = _shares(cells, lambda one: one.cause.value)
    return sorted(shares, key=lambda one: (-one.estimate.value, one.name))


def _shares(cells: Sequence[Cell], name: Callable[[Explanation], str]) -> Iterator[Share]:
    """An instruction's repeats tend to be lost alike, so the interval is over instructions."""
    found = defaultdict[str, list[Explanation]](list)
    for one in (one.explanation for cell in cells for one in cell.explained):
        found[one.trial.id].append(one)
    wholes = [sum(one.loss for one in own) for own in found.values()]
    marks = {mark for cell in cells if cell.explained for mark in cell.marks}
    for wanted in {name(one) for own in found.values() for one in own}:
        parts = [[one.loss for one in own if name(one) == wanted] for own in found.values()]
        estimate = share(list(map(sum, parts)), wholes).marked(marks)
        yield Share(wanted, sum(map(len, parts)), estimate)


def _lost(place: Place, cells: Cells) -> int:
    cell, reference = cells[place], cells.get(place.at(reference_in(cells)), Cell())
    return sum(
        is_lost(score, fmean(reference.scores.get(key) or [0]), cell.always_attempts)
        for key, scores in cell.scores.items()
        for score in scores
    )


def _length(one: Explained) -> int:
    turns = one.conversation.turns
    return sum(len(turn.user.message) + len(turn.reply) for turn in turns)
