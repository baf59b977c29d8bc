"""The paper's three metrics and pass^k, each with a 95% interval.

The intervals are from a Bayesian bootstrap, which gives the instructions random weights. Its prior
is two pseudo-observations, one at each extreme, so that 20 instructions that were all solved do not
give [100, 100]. docs/report.md defines it, and tests/measure/interval_coverage.py measures it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

METRICS = ("performance", "aptitude", "unreliability")
RESAMPLES = 10_000
MEANINGFUL_REPEATS = 5
"""With fewer, the 10th and 90th percentiles are little more than the lowest and highest score."""

PRIOR = 0.5
"""The weight of each pseudo-observation, where an instruction has 1. It is Jeffreys' prior."""
PAIRED_PRIOR = 0.25
"""The same for differences and ratios of pass-or-fail scores, whose extremes are further apart."""
_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, which is null when there is only one instruction."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Metrics:
    performance: Estimate
    """The mean score."""
    aptitude: Estimate
    """The 90th percentile of an instruction's scores."""
    unreliability: Estimate
    """The 90th percentile minus the 10th."""


class Profile(NamedTuple):
    """The metrics of one instruction, over its repeats."""

    performance: float
    aptitude: float
    unreliability: float
    pass_or_fail: bool


Pair = tuple[Profile, Profile]
"""One instruction in two settings, or under two models."""


def metrics(scores: Iterable[Sequence[float]]) -> Metrics:
    """From the scores of each instruction's repeats. Each metric is a mean over instructions."""
    return summarize([profile(repeats) for repeats in scores])


def profile(scores: Sequence[float]) -> Profile:
    ordered = sorted(scores)
    low, high = percentile(ordered, 10), percentile(ordered, 90)
    return Profile(fmean(scores), high, high - low, set(scores) <= {0, 100})


def percentile(ordered: Sequence[float], rank: int) -> float:
    """NumPy's linear interpolation, which on ten numbers is a hundred times slower than this."""
    index, rest = divmod((len(ordered) - 1) * rank, 100)
    low = ordered[index]
    return low + (ordered[index + 1] - low) * rest / 100 if rest else low


def summarize(profiles: Sequence[Profile]) -> Metrics:
    table = np.array(profiles)
    return _metrics(table[:, :3], (0, 100), pass_or_fail=bool(table[:, 3].all()))


def difference(pairs: Sequence[Pair]) -> Metrics:
    """The first of each pair minus the second."""
    table = np.array(pairs)
    gaps = table[:, 0, :3] - table[:, 1, :3]
    # The draws depend on the order of the rows, so A minus B and B minus A share one order.
    if sorted(gaps.tolist()) < sorted((-gaps).tolist()):
        opposite = difference([(second, first) for first, second in pairs])
        return Metrics(*(_negated(getattr(opposite, name)) for name in METRICS))
    return _metrics(gaps, (-100, 100), pass_or_fail=bool(table[:, :, 3].all()))


def _negated(one: Estimate) -> Estimate:
    bounds = (0 - bound for bound in (one.high, one.low) if bound is not None)
    return Estimate(0 - one.value, *bounds)  # "0 -", since -0.0 would be printed with its sign


def pass_all(scores: Iterable[Sequence[float]], k: int) -> Estimate:
    """pass^k: the chance, in percent, that k repeats of an instruction are all right.

    With c right of n repeats, C(c, k) / C(n, k) estimates it without bias. Each n must reach k.
    """
    rows = np.array([[100 * comb(one.count(100), k) / comb(len(one), k)] for one in scores])
    resampled = _resampled_means(rows, np.array([[0.0], [100.0]]), PRIOR)
    return _estimate(rows.mean(), resampled[:, 0], len(rows))


def mean_ratio(tasks: Sequence[Sequence[Pair]]) -> Estimate | None:
    """The mean over tasks of the first P ÷ the second, in percent. None if a second P is 0."""
    if not tasks or not all(any(second.performance for _, second in pairs) for pairs in tasks):
        return None
    # The tasks share the prior, whose pull would not average out as noise does.
    ratios = [_ratio(pairs, 1 / len(tasks), seed) for seed, pairs in enumerate(tasks)]
    values, resampled = zip(*ratios, strict=True)
    return _estimate(fmean(values), np.mean(resampled, axis=0), min(map(len, tasks)))


def _ratio(pairs: Sequence[Pair], share: float, seed: int) -> tuple[float, Floats]:
    table = np.array(pairs)
    rows = table[:, :, 0]
    if table[:, :, 3].all():
        extremes, weight = 100 * np.eye(2), PAIRED_PRIOR
    else:
        gaps = rows[:, 0] - rows[:, 1] * rows[:, 0].sum() / rows[:, 1].sum()
        extremes = _beyond(rows, rows[[gaps.argmin(), gaps.argmax()]]).clip(0, 100)
        weight = PRIOR
    means = _resampled_means(rows, extremes, weight * share, seed)
    return 100 * rows[:, 0].sum() / rows[:, 1].sum(), 100 * means[:, 0] / means[:, 1]


def _metrics(rows: Floats, bounds: tuple[int, int], *, pass_or_fail: bool) -> Metrics:
    if pass_or_fail:
        extremes = np.outer(bounds, np.ones(3))
        weight = PAIRED_PRIOR if bounds[0] else PRIOR
    else:
        extremes = _beyond(rows, np.array([rows.min(axis=0), rows.max(axis=0)])).clip(*bounds)
        weight = PRIOR
    means, resampled = rows.mean(axis=0), _resampled_means(rows, extremes, weight)
    return Metrics(*(_estimate(means[i], resampled[:, i], len(rows)) for i in range(3)))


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


def _estimate(value: float, resampled: Floats, instructions: int) -> Estimate:
    if instructions < 2:
        return Estimate(float(value))
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))
