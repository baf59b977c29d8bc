"""The paper's three metrics and pass^k, each with a 95% interval.

The intervals are from a Bayesian bootstrap, which gives the instructions random weights. Its prior
is two pseudo-observations, one at each extreme, so that 20 instructions that were all solved do not
give [100, 100]. docs/report.md defines it, and tests/measure/interval_coverage.py measures it.

Conversations do not go missing at random: wrong ones are longer, and so fail more often. So a value
comes from the scores that there are, but each bound from the worst that the others could have been.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import comb, isnan, nan, sqrt
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sharder.benchmark.report.marks import Mark

Floats = NDArray[np.float64]
Triple = tuple[float, float, float]
"""Of `METRICS`."""

METRICS = ("performance", "aptitude", "unreliability")
RESAMPLES = 10_000
MEANINGFUL_REPEATS = 5
"""With fewer, the 10th and 90th percentiles are little more than the lowest and highest score."""

PRIOR = 0.5
"""The weight of each pseudo-observation, where an instruction has 1. It is Jeffreys' prior."""
PAIRED_PRIOR = 0.25
"""The same for differences and ratios of pass-or-fail scores, whose extremes are further apart."""
Z = 1.96
UNSEEN = 3.7
"""Where so many of a rare outcome are expected, there is a chance of 2.5% that none is seen."""
_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, which is null when there is only one instruction."""

    value: float
    low: float | None = None
    high: float | None = None
    marks: frozenset[Mark] = frozenset()

    def marked(self, marks: Iterable[Mark]) -> Self:
        return replace(self, marks=self.marks.union(marks))


@dataclass(frozen=True)
class Metrics:
    performance: Estimate
    """The mean score."""
    aptitude: Estimate | None
    """The 90th percentile of an instruction's scores. Like the next, null for a single repeat."""
    unreliability: Estimate | None
    """The 90th percentile minus the 10th."""

    def marked(self, marks: set[Mark]) -> "Metrics":
        spread = (one and one.marked(marks) for one in (self.aptitude, self.unreliability))
        return Metrics(self.performance.marked(marks), *spread)


class Profile(NamedTuple):
    """The metrics of one instruction, over its repeats."""

    seen: Triple
    """Each is NaN if too few repeats have a score."""
    low: Triple
    high: Triple
    """The least and the most that they can be, once the missing repeats are known."""
    repeats: int
    """With the missing ones."""
    pass_or_fail: bool

    @property
    def performance(self) -> float:
        return self.seen[0]


Pair = tuple[Profile, Profile]
"""One instruction in two settings, or under two models."""


def metrics(scores: Iterable[Sequence[float]]) -> Metrics:
    """From the scores of each instruction's repeats. Each metric is a mean over instructions."""
    if (summary := summarize([profile(repeats) for repeats in scores])) is None:
        raise ValueError("There are no scores.")
    return summary


def profile(scores: Sequence[float], missing: int = 0) -> Profile:
    seen = low = high = _triple(scores) if scores else (nan, nan, nan)
    if missing:
        worst, best = (_triple([*scores, *[extreme] * missing]) for extreme in (0.0, 100.0))
        low = worst[0], worst[1], max(0.0, worst[1] - (best[1] - best[2]))
        high = best[0], best[1], best[1] - (worst[1] - worst[2])
    if len(scores) == 1:
        seen = seen[0], nan, nan
    return Profile(seen, low, high, len(scores) + missing, set(scores) <= {0, 100})


def _triple(scores: Sequence[float]) -> Triple:
    if len(scores) == 1:
        return scores[0], scores[0], 0.0
    ordered = sorted(scores)
    low, high = percentile(ordered, 10), percentile(ordered, 90)
    return fmean(scores), high, high - low


def percentile(ordered: Sequence[float], rank: int) -> float:
    """NumPy's linear interpolation, which on ten numbers is a hundred times slower than this."""
    index, rest = divmod((len(ordered) - 1) * rank, 100)
    low = ordered[index]
    return low + (ordered[index + 1] - low) * rest / 100 if rest else low


def summarize(profiles: Sequence[Profile]) -> Metrics | None:
    """None if there is no score."""
    if not profiles:
        return None
    seen, low, high = _columns(profiles)
    return _metrics(seen, low, high, (0, 100), profiles)


def difference(pairs: Sequence[Pair], stopped: bool = False) -> Metrics | None:
    """The first of each pair minus the second. None if no instruction has a score in both.

    `stopped` says that the run went on until an interval was narrow enough.
    """
    if (gaps := _difference(pairs)) is None or not stopped:
        return gaps
    return replace(gaps, performance=_after_stopping(gaps.performance, [pairs]))


def mean_difference(tasks: Sequence[Sequence[Pair]], stopped: bool = False) -> Estimate | None:
    """The mean over tasks of that difference in performance."""
    if len(tasks) == 1:
        return gaps.performance if (gaps := difference(tasks[0], stopped)) else None
    columns = [_columns([gap(*pair) for pair in pairs])[:, :, :1] for pairs in tasks]
    if not tasks or any(np.isnan(seen).all() for seen, _, _ in columns):
        return None
    draws = []
    for seed, (pairs, (_, low, high)) in enumerate(zip(tasks, columns, strict=True)):
        profiles = [one for pair in pairs for one in pair]
        resampled = partial(_resampled, (-100, 100), profiles, share=1 / len(tasks), seed=seed)
        draws.append(_each_way(resampled, low, high))
    value, *possible = (fmean(np.nanmean(own[i]) for own in columns) for i in range(3))
    lows, highs = np.mean(draws, axis=0)
    estimate = _estimate(value, lows, highs, min(map(len, tasks)), possible)
    return _after_stopping(estimate, tasks) if stopped else estimate


def gap(first: Profile, second: Profile) -> Profile:
    """One minus the other, so that two differences can be paired in turn."""
    return Profile(
        seen=(first.performance - second.performance, nan, nan),
        low=(first.low[0] - second.high[0], 0, 0),
        high=(first.high[0] - second.low[0], 0, 0),
        repeats=1,
        pass_or_fail=first.pass_or_fail and second.pass_or_fail,
    )


def half_width(tasks: Iterable[tuple[float, int]]) -> float:
    """Of the 95% interval for a mean over tasks, from each one's variance and size.

    This is the rule of Chow and Robbins (1965). A run tends to stop when its variance happens to be
    low, so they add a term that shrinks with its size. It is at least what outcomes too rare to
    have been seen could hide.
    """
    sizes = list(tasks)
    step = 100 / min(size for _, size in sizes)
    error = sqrt(sum(variance / size for variance, size in sizes) + step**2)
    return max(Z * error, UNSEEN * step) / len(sizes)


def _after_stopping(estimate: Estimate, tasks: Sequence[Sequence[Pair]]) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return estimate
    ends = []
    gaps = [_columns([gap(*pair) for pair in pairs])[1:, :, 0] for pairs in tasks]
    for side, sign in enumerate((-1, 1)):
        rows = [own[side] for own in gaps]
        reach = half_width((own.var(ddof=1), len(own)) for own in rows)
        ends.append(float(np.clip(fmean(map(np.mean, rows)) + sign * reach, -100, 100)))
    return replace(estimate, low=min(estimate.low, ends[0]), high=max(estimate.high, ends[1]))


def _difference(pairs: Sequence[Pair]) -> Metrics | None:
    firsts, seconds = zip(*pairs, strict=True)
    (seen, low, high), (other, other_low, other_high) = _columns(firsts), _columns(seconds)
    gaps, low, high = seen - other, low - other_high, high - other_low
    # The draws depend on the order of the rows, so A minus B and B minus A share one order.
    if sorted(low.tolist()) < sorted((-high).tolist()):
        if (opposite := _difference(list(zip(seconds, firsts, strict=True)))) is None:
            return None
        spread = (one and negated(one) for one in (opposite.aptitude, opposite.unreliability))
        return Metrics(negated(opposite.performance), *spread)
    if any(first.repeats != second.repeats for first, second in pairs):
        gaps[:, 1:] = nan  # more repeats alone make for a wider spread
    return _metrics(gaps, low, high, (-100, 100), firsts + seconds)


def negated(one: Estimate) -> Estimate:
    low, high = (None if bound is None else 0 - bound for bound in (one.high, one.low))
    return Estimate(0 - one.value, low, high, one.marks)  # -0.0 would be printed with its sign


def pass_all(repeats: Iterable[tuple[Sequence[float], int]], k: int) -> Estimate | None:
    """pass^k: the chance, in percent, that k repeats of an instruction are all right.

    From each instruction's scores, and how many are missing. With c right of n repeats,
    C(c, k) / C(n, k) estimates it without bias. None unless every instruction has k repeats.
    """
    counts = [(scores.count(100), len(scores), missing) for scores, missing in repeats]
    seen = [comb(right, k) / comb(n, k) for right, n, _ in counts if n >= k]
    if not seen or any(n + missing < k for _, n, missing in counts):
        return None
    low = np.array([[100 * comb(right, k) / comb(n + m, k)] for right, n, m in counts])
    high = np.array([[100 * comb(right + m, k) / comb(n + m, k)] for right, n, m in counts])
    extremes = np.array([[0.0], [100.0]])
    lows, highs = _each_way(lambda rows: _resampled_means(rows, extremes, PRIOR), low, high)
    possible = low.mean(), high.mean()
    return _estimate(100 * fmean(seen), lows[:, 0], highs[:, 0], len(counts), possible)


def has_ratio(pairs: Sequence[Pair]) -> bool:
    """Not if the second performance is 0."""
    return any(second.performance > 0 and not isnan(first.performance) for first, second in pairs)


def mean_ratio(tasks: Sequence[Sequence[Pair]]) -> Estimate | None:
    """The mean over tasks of the first P ÷ the second, in percent."""
    if not tasks or not all(map(has_ratio, tasks)):
        return None
    # The tasks share the prior, whose pull would not average out as noise does.
    ratios = [_ratio(pairs, 1 / len(tasks), seed) for seed, pairs in enumerate(tasks)]
    values, lows, highs = zip(*ratios, strict=True)
    means = np.mean(lows, axis=0), np.mean(highs, axis=0)
    return _estimate(fmean(values), *means, min(map(len, tasks)))


def _ratio(pairs: Sequence[Pair], share: float, seed: int) -> tuple[float, Floats, Floats]:
    def resampled(rows: Floats) -> Floats:
        gaps = rows[:, 0] - rows[:, 1] * rows[:, 0].sum() / max(rows[:, 1].sum(), 1e-9)
        if np.ptp(gaps) < 1e-9 or all(one.pass_or_fail for pair in pairs for one in pair):
            extremes, weight = 100 * np.eye(2), PAIRED_PRIOR
        else:
            extremes = _beyond(rows, rows[[gaps.argmin(), gaps.argmax()]]).clip(0, 100)
            weight = PRIOR
        means = _resampled_means(rows, extremes, weight * share, seed)
        return 100 * means[:, 0] / means[:, 1]

    seen = np.array([(first.performance, second.performance) for first, second in pairs])
    low = np.array([(first.low[0], second.high[0]) for first, second in pairs])
    high = np.array([(first.high[0], second.low[0]) for first, second in pairs])
    top, bottom = seen[~np.isnan(seen).any(axis=1)].sum(axis=0)
    return 100 * top / bottom, *_each_way(resampled, low, high)


def share(parts: Sequence[float], wholes: Sequence[float]) -> Estimate:
    """In percent, from each instruction's part and whole. The prior is one of none and of all."""
    rows, usual = np.array([parts, wholes]).T, fmean(wholes)
    means = _resampled_means(rows, np.array([[0, usual], [usual, usual]]), PRIOR)
    draws = 100 * means[:, 0] / means[:, 1]
    return _estimate(100 * sum(parts) / sum(wholes), draws, draws, len(wholes))


def _columns(profiles: Sequence[Profile]) -> Floats:
    """`seen`, `low` and `high`, each with a row for an instruction."""
    return np.array([one[:3] for one in profiles]).swapaxes(0, 1)


def _metrics(
    seen: Floats, low: Floats, high: Floats, bounds: tuple[int, int], profiles: Sequence[Profile]
) -> Metrics | None:
    def estimate(i: int) -> Estimate:
        value, possible = float(np.nanmean(seen[:, i])), (low[:, i].mean(), high[:, i].mean())
        return _estimate(value, lows[:, i], highs[:, i], len(seen), possible)

    is_seen = [not np.isnan(column).all() for column in seen.T]
    if not is_seen[0]:
        return None
    lows, highs = _each_way(partial(_resampled, bounds, profiles), low, high)
    if (fewest := min(one.repeats for one in profiles)) == 1 or not is_seen[1]:
        return Metrics(estimate(0), None, None)
    marks = [Mark.FEW_REPEATS] * (fewest < MEANINGFUL_REPEATS)
    return Metrics(estimate(0), estimate(1).marked(marks), estimate(2).marked(marks))


def _resampled(
    bounds: tuple[int, int], of: Sequence[Profile], rows: Floats, share: float = 1, seed: int = 0
) -> Floats:
    """`share` is this task's part of the prior."""
    widest = np.outer(bounds, np.ones(rows.shape[1]))
    if all(one.pass_or_fail for one in of):
        return _resampled_means(rows, widest, share * (PAIRED_PRIOR if bounds[0] else PRIOR), seed)
    extremes = _beyond(rows, np.array([rows.min(axis=0), rows.max(axis=0)])).clip(*bounds)
    # Values that are all alike say nothing of how far another may lie.
    extremes = np.where(np.ptp(rows, axis=0) < 1e-9, widest, extremes)
    return _resampled_means(rows, extremes, share * PRIOR, seed)


def _each_way(
    resampled: Callable[[Floats], Floats], low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    lows = resampled(low)
    return lows, lows if np.array_equal(low, high) else resampled(high)


def _beyond(rows: Floats, seen: Floats) -> Floats:
    """Extremes for scores such as BLEU, which seldom near 100: half as far out again as seen."""
    return np.asarray(seen + (seen - rows.mean(axis=0)) / 2)


def _resampled_means(rows: Floats, extremes: Floats, weight: float, seed: int = 0) -> Floats:
    """Whole rows are weighted, which pairs the columns. The seed makes reports repeatable."""
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    points, shapes = np.vstack([distinct, extremes]), np.append(counts, [weight, weight])
    draw, step = np.random.default_rng(seed).dirichlet, max(1, _WEIGHTS_AT_ONCE // len(points))
    sizes = (min(step, RESAMPLES - done) for done in range(0, RESAMPLES, step))
    return np.concatenate([draw(shapes, size) @ points for size in sizes])


def _estimate(
    value: float, lows: Floats, highs: Floats, instructions: int, possible: Sequence[float] = ()
) -> Estimate:
    """The interval holds the value, and all that missing scores could make of it."""
    if instructions < 2:
        return Estimate(float(value))
    low, high = np.percentile(lows, 2.5), np.percentile(highs, 97.5)
    return Estimate(
        float(value), float(min(low, value, *possible)), float(max(high, value, *possible))
    )
