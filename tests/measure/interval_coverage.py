"""How often the 95% intervals hold the truth, in seeded simulations of ten repeats an instruction.

The report's method is compared with three standard ones, on the same simulated experiments.

python -m tests.measure.interval_coverage [EXPERIMENTS] [--failures]
"""

import sys
import warnings
from collections import defaultdict
from itertools import product
from math import isnan
from statistics import fmean

import numpy as np
from scipy import stats

from sharder.benchmark.report.metrics import (
    RESAMPLES,
    difference,
    mean_ratio,
    pass_all,
    profile,
    summarize,
)

REPEATS = 10
POPULATION = 50_000
SIZES = (20, 50, 100)
METRICS = {"P": "performance", "A": "aptitude", "U": "unreliability"}


def passes(rng, chances):
    return 100.0 * (rng.random((len(chances), REPEATS)) < chances[:, None])


def strong(rng, size):
    """As the paper's best models: near 90 in Full, with most instructions always solved."""
    full = rng.beta(0.9, 0.1, size)
    return passes(rng, full * rng.beta(0.9, 0.5, size)), passes(rng, full)


def weak(rng, size):
    full = rng.beta(0.5, 0.7, size)
    return passes(rng, full * rng.beta(0.7, 0.7, size)), passes(rng, full)


def alike(rng, size):
    """Every instruction is as hard as any other, so that only the runs differ."""
    return passes(rng, np.full(size, 0.5)), passes(rng, np.full(size, 0.8))


def graded(rng, size):
    """Skewed scores between 0 and 100, as BLEU's are."""
    level = rng.beta(2, 3, (size, 1))
    return tuple(100 * rng.beta(8 * m, 8 * (1 - m), (size, REPEATS)) for m in (0.55 * level, level))


WORLDS = (strong, weak, alike, graded)


FIGURES = [*(side + name for side in ("sharded ", "full ", "Δ") for name in METRICS), "ratio"]


def by_instruction(sharded, full):
    """P, A and U in Sharded and then in Full, by NumPy alone."""
    columns = []
    for scores in (sharded, full):
        low, high = np.percentile(scores, [10, 90], axis=1)
        columns += [scores.mean(axis=1), high, high - low]
    return np.array(columns)


def figures(means):
    return np.array([*means, *(means[:3] - means[3:]), 100 * means[0] / means[3]])


def truth(world, rng):
    """From a population so large that its own error is negligible."""
    sharded, full = world(rng, POPULATION)
    values = dict(zip(FIGURES, figures(by_instruction(sharded, full).mean(axis=1)), strict=True))
    always = 100 * (sharded == 100).all(axis=1).mean()
    return values | {"3-task ratio": values["ratio"], "pass^k": always}


def ours(tasks):
    """A score that is NaN is missing."""

    def repeats(scores):
        known = [score for score in scores if not isnan(score)]
        return known, len(scores) - len(known)

    pairs = [
        [
            (profile(*repeats(a)), profile(*repeats(b)))
            for a, b in zip(*map(np.ndarray.tolist, task), strict=True)
        ]
        for task in tasks
    ]
    sharded, full = zip(*pairs[0], strict=True)
    found = [summarize(sharded), summarize(full), difference(pairs[0])]
    values = [getattr(metrics, field) for metrics in found for field in METRICS.values()]
    estimates = dict(zip(FIGURES, [*values, mean_ratio(pairs[:1])], strict=True))
    estimates["3-task ratio"] = mean_ratio(pairs)
    if all(one.pass_or_fail for one in sharded):
        estimates["pass^k"] = pass_all(map(repeats, tasks[0][0].tolist()), REPEATS)
    return {name: (one.low, one.high) for name, one in estimates.items() if one}


def students_t(tasks):
    """With the delta method for the ratio."""
    table = by_instruction(*tasks[0])
    values, size = figures(table.mean(axis=1)), table.shape[1]
    linear = (100 * table[0] - values[-1] * table[3]) / table[3].mean()
    errors = stats.sem([*table, *(table[:3] - table[3:]), linear], axis=1)
    half = stats.t.ppf(0.975, size - 1) * errors
    return dict(zip(FIGURES, zip(values - half, values + half, strict=True), strict=True))


def bootstrap(method):
    def intervals(tasks):
        table = by_instruction(*tasks[0])
        with warnings.catch_warnings(action="ignore"):  # BCa is undefined if all scores are equal
            bounds = stats.bootstrap(
                [np.arange(table.shape[1])],
                lambda drawn, axis: figures(table[:, drawn].mean(axis=axis)),
                n_resamples=RESAMPLES,
                method=method,
                rng=0,
            ).confidence_interval
        return dict(zip(FIGURES, zip(*bounds, strict=True), strict=True))

    return intervals


METHODS = {
    "the report's": ours,
    "Student's t": students_t,
    "percentile bootstrap": bootstrap("percentile"),
    "BCa bootstrap": bootstrap("BCa"),
}


def coverage(world, size, experiments, method=ours):
    """For each figure, the percentage of experiments whose interval holds the truth."""
    rng = np.random.default_rng(size)
    true, hits = truth(world, rng), defaultdict(list)
    for _ in range(experiments):
        for name, (low, high) in method([world(rng, size) for _ in range(3)]).items():
            hits[name].append(low <= true[name] <= high)
    return {name: 100 * fmean(held) for name, held in hits.items()}


def coverage_with_failures(world, size, experiments, share, by_length):
    """With that share of conversations failing: at random, or each turn of Sharded alike.

    A wrong conversation takes three times the turns of a right one.
    """
    rng = np.random.default_rng(size + 1)

    def failing(scores, by_length):
        risk = 3 - scores / 50 if by_length else np.ones_like(scores)
        return np.where(rng.random(scores.shape) < share * risk / risk.mean(), np.nan, scores)

    def method(tasks):
        return ours(
            [(failing(sharded, by_length), failing(full, False)) for sharded, full in tasks]
        )

    return coverage(world, size, experiments, method)


def with_failures(experiments):
    for share, by_length in product((0.05, 0.25), (False, True)):
        rows = [
            coverage_with_failures(w, n, experiments, share, by_length)
            for w in WORLDS
            for n in SIZES
        ]
        scores = [row[name] for row in rows for name in ("sharded P", "full P")]
        others = [rate for row in rows for rate in row.values()]
        print(
            f"{share:.0%} fail {'by length' if by_length else 'at random'}: the lowest is "
            f"{min(scores):.1f} for a score, and {min(others):.1f} for any figure.",
            flush=True,
        )


def main(experiments):
    for title, method in METHODS.items():
        rows = {(w.__name__, n): coverage(w, n, experiments, method) for w in WORLDS for n in SIZES}
        widths = {name: max(6, len(name)) for row in rows.values() for name in row}
        print(f"\n{title}\n{'world':<8}{'n':>4}", *(name.rjust(w) for name, w in widths.items()))
        for (world, size), row in rows.items():
            print(f"{world:<8}{size:>4}", *(f"{row[name]:{widths[name]}.1f}" for name in row))
        rates = [row[name] for row in rows.values() for name in FIGURES]
        print(
            f"Of the {len(rates)} cases that every method has: lowest {min(rates):.1f}, median "
            f"{np.median(rates):.1f}, {sum(rate < 90 for rate in rates)} under 90."
        )


if __name__ == "__main__":
    count = next((int(one) for one in sys.argv[1:] if one.isdigit()), 300)
    (with_failures if "--failures" in sys.argv else main)(count)
