"""Chooses what to play next, so that a target is met for the least money.

Work is planned in waves. Each adds the next instructions in their random order, or one more repeat
of those that have the fewest. It goes by variances over a whole task, and never by an instruction's
own scores, which would bias their mean.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import ceil, inf
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharder.benchmark.report.metrics import (
    UNSEEN,
    Estimate,
    Pair,
    Profile,
    Z,
    gap,
    half_width,
    mean_difference,
    profile,
)
from sharder.benchmark.runs.manifest import CellKey
from sharder.models.budget import Usage

FIRST_WAVE = 20
"""Instructions of each task. So many are also repeated, to see whether repeats are worth more."""
SPREAD_PART = 30
"""The instructions that get the repeats for aptitude and unreliability, over all tasks."""
MOST_REPEATS = 10
GROWTH = 4
"""A wave makes a run at most so many times as dear, since early variances are rough."""
BETWEEN, WITHIN_FULL, WITHIN_OTHERS = 310.0, 50.0, 700.0
"""The variances of GPT-4.1's loss on GSM8K. They stand in until a run has its own."""

Arm = tuple[str, str]
"""A model in a setting."""
Repeats = dict[Arm, NDArray[np.int64]]
"""Of each instruction that is planned."""


def variance(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1))


class Target(NamedTuple):
    """A figure to be known: one arm minus another, or one such difference minus another."""

    name: str
    arms: tuple[Arm, ...]


@dataclass
class _Task:
    """What is planned of one task, and what is believed of its variances and costs."""

    ids: list[str]
    repeats: Repeats
    cost: dict[Arm, float] = field(default_factory=dict)
    within: dict[Arm, float] = field(default_factory=dict)
    """Between the repeats of one instruction."""
    between: dict[Target, float] = field(default_factory=dict)
    """Between instructions, if each were repeated without end."""
    may_repeat: dict[Arm, float] = field(default_factory=dict)
    """How many more repeats this wave may add."""

    @property
    def size(self) -> int:
        return len(next(iter(self.repeats.values())))

    def variance(self, target: Target, repeats: Repeats) -> tuple[float, int]:
        size = len(repeats[target.arms[0]])
        noise = sum(self.within[arm] * (1 / repeats[arm]).sum() / size for arm in target.arms)
        return self.between[target] + noise, size

    def everywhere(self, count: int) -> Repeats:
        return dict.fromkeys(self.repeats, np.full(len(self.ids), count))

    def moves(self) -> Iterator[tuple[float, Repeats]]:
        """Each small step that can be taken, as its cost and the repeats after it."""
        step, now = ceil(self.size / 40), self.repeats
        fewest = {arm: int(own.min()) for arm, own in now.items()}
        if more := min(step, len(self.ids) - self.size):
            cost = more * sum(self.cost[arm] * count for arm, count in fewest.items())
            yield cost, {arm: np.append(own, [fewest[arm]] * more) for arm, own in now.items()}
        for arm, own in now.items():
            if fewest[arm] < MOST_REPEATS and self.may_repeat[arm] > 0:
                again, chosen = own.copy(), np.flatnonzero(own == fewest[arm])[:step]
                again[chosen] += 1
                yield len(chosen) * self.cost[arm], now | {arm: again}

    def extend(self, size: int) -> None:
        more = np.ones(min(size, len(self.ids)) - self.size, int)
        self.repeats = {arm: np.append(own, more) for arm, own in self.repeats.items()}

    def take(self, repeats: Repeats) -> None:
        for arm, own in repeats.items():
            self.may_repeat[arm] -= (own[: self.size] - self.repeats[arm]).sum()
        self.repeats = repeats


class Design:
    def __init__(
        self,
        tasks: Mapping[str, Sequence[str]],
        targets: Sequence[Target],
        points: float,
        begun: Counter[CellKey],
        spread: int = 1,
        greedy: bool = False,
    ) -> None:
        """`tasks` has each one's ids in order, and `begun` the runs that must be finished anyway.

        `spread` is the repeats of a small part. If `greedy`, repeats would be copies.
        """
        self.targets, self.points, self._greedy = targets, points, greedy
        self._arms = list(dict.fromkeys(arm for target in targets for arm in target.arms))
        self._scores = defaultdict[CellKey, list[float]](list)
        self._spent = defaultdict[tuple[Arm, str], list[tuple[float, int, int]]](list)
        self._tasks = {
            name: self._first_wave(ids, begun, spread, len(tasks)) for name, ids in tasks.items()
        }
        self.shortfall = ""
        """Why the target cannot be met, once that is known."""

    @property
    def runs(self) -> Counter[CellKey]:
        return Counter(
            {
                (*arm, id): count
                for task in self._tasks.values()
                for arm, own in task.repeats.items()
                for id, count in zip(task.ids, own.tolist(), strict=False)
            }
        )

    def add(self, key: CellKey, task: str, score: float, used: Usage) -> None:
        self._scores[key].append(score)
        tokens = (used.input_tokens or 0) + (used.output_tokens or 0)
        self._spent[key[:2], task].append((used.cost or 0, tokens, used.requests))

    def estimate(self, target: Target) -> Estimate | None:
        """As the report gives it."""
        tasks = [self._pairs(task, target) for task in self._tasks.values()]
        return mean_difference(tasks, stopped=True)

    def so_far(self, target: Target) -> tuple[float, float] | None:
        """Its value and half-width, from the scores that there are. It is quick."""
        tasks = [self._values(task, target) for task in self._tasks.values()]
        if min(map(len, tasks)) < 2:
            return None
        return fmean(map(fmean, tasks)), half_width((variance(own), len(own)) for own in tasks)

    def grow(self) -> bool:
        """Plan the next wave. False if there is none: the target is met, or cannot be."""
        self._learn()
        self.shortfall = ""
        goals = {target: goal for target in self.targets if (goal := self._goal(target))}
        if not goals:
            return False
        before, tasks = self.runs, self._tasks.values()
        if hopeless := [one for one in goals if self._at_most(one) > self.points]:
            goals = {one: goal for one, goal in goals.items() if one not in hopeless}
            # Further instructions are worth their price. Repeats that cannot get there are not.
            for task in tasks:
                task.extend(GROWTH * task.size)
        if self.runs == before:
            self._plan(goals, GROWTH * self._cost())
        if self.runs == before:
            self.shortfall = self._too_small((hopeless or list(goals))[0])
        return self.runs != before

    def forecast(self) -> None:
        """Plan all the waves at once, by what is believed now."""
        self._learn()
        if any(self._at_most(one) > self.points for one in self.targets):
            for task in self._tasks.values():
                task.extend(len(task.ids))
            return
        for task in self._tasks.values():
            task.may_repeat = dict.fromkeys(self._arms, inf)
        self._plan(dict.fromkeys(self.targets, self.points), inf)

    def _first_wave(
        self, ids: Sequence[str], begun: Counter[CellKey], spread: int, tasks: int
    ) -> _Task:
        """Whatever any arm has begun comes first, since figures stand on common instructions."""
        has = {id for arm, id in product(self._arms, ids) if begun[*arm, id]}
        ordered = sorted(ids, key=lambda id: id not in has)
        part = max(ceil(SPREAD_PART / tasks), FIRST_WAVE // 2) if spread > 1 else 0
        # With fewer, the rule's allowance for unseen outcomes alone would miss the target.
        least = max(FIRST_WAVE, part, len(has), ceil(UNSEEN * 100 / self.points / tasks))
        repeats = {
            arm: np.array(
                [
                    max(begun[*arm, id], spread if at < part else 1)
                    for at, id in enumerate(ordered[:least])
                ]
            )
            for arm in self._arms
        }
        return _Task(ordered, repeats)

    def _profiles(self, task: _Task, arm: Arm) -> list[Profile]:
        scores = (self._scores.get((*arm, id), []) for id in task.ids)
        pairs = zip(scores, task.repeats[arm].tolist(), strict=False)
        return [profile(own, max(0, count - len(own))) for own, count in pairs]

    def _pairs(self, task: _Task, target: Target) -> list[Pair]:
        sides = [self._profiles(task, arm) for arm in target.arms]
        if len(sides) == 4:
            sides = [list(map(gap, *sides[:2])), list(map(gap, *sides[2:]))]
        return list(zip(*sides, strict=True))

    def _values(self, task: _Task, target: Target) -> list[float]:
        """Of the instructions that have a score in every arm."""
        rows = (
            [self._scores.get((*arm, id)) for arm in target.arms] for id in task.ids[: task.size]
        )
        return [
            sum(sign * fmean(own or ()) for sign, own in zip((1, -1, -1, 1), row, strict=False))
            for row in rows
            if all(row)
        ]

    def _learn(self) -> None:
        spent = list(self._spent.values())
        # Dollars, or else tokens, or else requests.
        unit = next((n for n in range(2) if all(any(one[n] for one in own) for own in spent)), 2)
        usual = fmean([one[unit] for own in spent for one in own] or [1]) or 1
        for name, task in self._tasks.items():
            for arm in self._arms:
                own = [one[unit] for one in self._spent.get((arm, name), ())]
                task.cost[arm] = fmean(own or [usual]) or usual
                task.within[arm], task.may_repeat[arm] = self._within(task, arm)
            for target in self.targets:
                task.between[target] = 0.0
                noise, _ = task.variance(target, task.repeats)
                if len(values := self._values(task, target)) < 2:
                    task.between[target] = BETWEEN * len(target.arms) / 2
                    continue
                total = variance(values)
                task.between[target] = total - noise
            self._keep_within_totals(task)

    def _keep_within_totals(self, task: _Task) -> None:
        """Repeats cannot take away more variance than there is."""
        for target in (one for one in self.targets if task.between[one] < 0):
            totals = {one: task.variance(one, task.repeats)[0] for one in self.targets}
            scale = totals[target] / (totals[target] - task.between[target])
            task.within |= {arm: scale * task.within[arm] for arm in target.arms}
            for one, total in totals.items():
                task.between[one] += total - task.variance(one, task.repeats)[0]

    def _within(self, task: _Task, arm: Arm) -> tuple[float, float]:
        """The variance between repeats, and how many more may be planned on the strength of it."""
        scores = [own for id in task.ids[: task.size] if (own := self._scores.get((*arm, id)))]
        if self._greedy:
            return 0.0, 0
        if len(scores) < 2:
            return WITHIN_FULL if arm[1] == "full" else WITHIN_OTHERS, inf
        # Until repeats show otherwise, all of an arm's variance is taken to lie between them.
        guess, weight = variance([own[0] for own in scores]), 2
        freedom = sum(len(own) - 1 for own in scores)
        squares = sum((len(own) - 1) * variance(own) for own in scores if len(own) > 1)
        return (squares + weight * guess) / (freedom + weight), max(FIRST_WAVE, GROWTH * freedom)

    def _goal(self, target: Target) -> float | None:
        """The half-width to plan for in this wave. None if no more is to be played for it."""
        if (seen := self.so_far(target)) is None:
            self.shortfall = "too few conversations have a score"
            return None
        if (half := seen[1]) > self.points:
            # From afar it aims short, since a wave that is too large cannot be taken back.
            caution = 1 + 1.5 / sum(task.size for task in self._tasks.values()) ** 0.5
            aim = self.points * (caution if half > caution**2 * self.points else 1)
            return min(aim, 0.99 * self._half_width(target))
        found = self.estimate(target)
        if not found or found.low is None or found.high is None:
            return None
        if (reach := max(found.value - found.low, found.high - found.value)) <= self.points:
            return None
        if self._unknown(target) > self.points / 4:
            self.shortfall = "conversations with no score keep the interval wider"
            return None
        return 0.99 * self._half_width(target) * self.points / reach

    def _unknown(self, target: Target) -> float:
        """How far the missing scores could move it."""
        tasks = ([gap(*pair) for pair in self._pairs(one, target)] for one in self._tasks.values())
        return fmean(fmean(one.high[0] - one.low[0] for one in own) for own in tasks) / 2

    def _half_width(self, target: Target) -> float:
        return half_width(task.variance(target, task.repeats) for task in self._tasks.values())

    def _at_most(self, target: Target) -> float:
        """Its half-width with every instruction, and the most repeats."""
        return half_width(
            task.variance(target, task.everywhere(MOST_REPEATS)) for task in self._tasks.values()
        )

    def _cost(self) -> float:
        tasks = self._tasks.values()
        return sum(
            one.cost[arm] * int(own.sum()) for one in tasks for arm, own in one.repeats.items()
        )

    def _plan(self, goals: Mapping[Target, float], most_cost: float) -> None:
        """Take the step that narrows most for its cost, until the goals are met."""
        while (short := [one for one in goals if self._half_width(one) > goals[one]]) and (
            self._cost() < most_cost
        ):
            steps = [
                (self._gain(task, repeats, short) / cost, task, repeats)
                for task in self._tasks.values()
                for cost, repeats in task.moves()
            ]
            worth, task, repeats = max(steps, key=lambda step: step[0], default=(0, None, {}))
            if task is None or worth <= 0:
                return
            task.take(repeats)

    @staticmethod
    def _gain(task: _Task, repeats: Repeats, targets: Collection[Target]) -> float:
        return sum(
            half_width([task.variance(one, task.repeats)]) ** 2
            - half_width([task.variance(one, repeats)]) ** 2
            for one in targets
        )

    def _too_small(self, target: Target) -> str:
        total, tasks = sum(len(one.ids) for one in self._tasks.values()), self._tasks.values()
        once = fmean(one.variance(target, one.everywhere(1))[0] for one in tasks)
        needed = max(once * (Z / self.points) ** 2, UNSEEN * 100 / self.points)
        return (
            f"the dataset is too small. With {MOST_REPEATS} repeats, its {total:,} instructions "
            f"would give about ±{self._at_most(target):.1f}. The target needs about "
            f"{max(total + 1, ceil(needed)):,}, played once each"
        )
