"""Is an interval honest after `--precision` has stopped? `python -m tests.measure.stopping [RUNS]`.

It drives the design that `eval` drives, with scores drawn from models whose true loss is known.
"""

import sys
from collections import Counter
from math import ceil
from statistics import fmean

import numpy as np

from sharder.benchmark.precision.design import Design, Target
from sharder.benchmark.report.comparisons import outcome_of
from sharder.benchmark.report.metrics import negated
from sharder.models.budget import Usage

FULL, SHARDED = ("m", "full"), ("m", "sharded")
BASE = ("base", "full"), ("base", "sharded")
LOSS = [Target("loss", (FULL, SHARDED))]
VERSUS = [Target("loss", (FULL, SHARDED, *BASE)), Target("score", (SHARDED, BASE[1]))]
COST = {"full": Usage(requests=1), "sharded": Usage(requests=5)}


def like_gpt_4_1(rng, n):
    """Variances of 0.031 between instructions, 0.070 within Sharded and 0.005 within Full."""
    return np.full(n, 0.995), rng.beta(2, 0.257, n)


def constant(full, sharded):
    return lambda rng, n: (np.full(n, full), np.full(n, sharded))


def spread(rng, n):
    full = rng.beta(2, 0.5, n)
    return full, full * rng.beta(1, 0.7, n)


def graded(rng, n):
    full = rng.beta(4, 6, n)
    return full, full * rng.beta(5, 4, n)


def seldom_ruined(rng, n):
    full = rng.beta(8, 4, n)
    return full, full * (rng.random(n) > 0.02)


# The mean scores of some instructions, whether they are graded, the dataset's size, and the target.
KINDS = {
    "like GPT-4.1": (like_gpt_4_1, False, 1300, 3),
    "like GPT-4.1, few instructions": (like_gpt_4_1, False, 100, 5.5),
    "loses 33": (spread, False, 1300, 7),
    "loses 2": (constant(1, 0.98), False, 1300, 3),
    "loses 97": (constant(0.99, 0.02), False, 1300, 5),
    "graded, loses 18": (graded, True, 1300, 5),
    "graded, loses 1 in rare ruins": (seldom_ruined, True, 1300, 5),
}


def play(rng, kind, is_graded, size, points, targets):
    means = dict(zip(("full", "sharded"), kind(rng, size), strict=True))
    design, done = Design({"task": [*map(str, range(size))]}, targets, points, Counter()), Counter()
    while True:
        for key, count in (design.runs - done).items():
            mean = means[key[1]][int(key[2])]
            for _ in range(count):
                if is_graded:
                    score = 100 * mean and 100 * rng.beta(15 * mean, 15 * (1 - mean))
                else:
                    score = 100.0 * (rng.random() < mean)
                design.add(key, "task", float(score), COST[key[1]])
        done = design.runs
        if not design.grow():
            return design


def coverage(name, runs):
    rng, (kind, *rest) = np.random.default_rng(1), KINDS[name]
    full, sharded = kind(rng, 2_000_000)
    truth, held, sizes, met = 100 * (full - sharded).mean(), [], [], []
    for _ in range(runs):
        design = play(rng, kind, *rest, LOSS)
        found = design.estimate(LOSS[0])
        held.append(found.low <= truth <= found.high)
        sizes.append(design.runs.total())
        met.append(not design.shortfall)
    print(
        f"{name}, ±{rest[-1]}: holds the truth {fmean(held):.1%}, meets the target "
        f"{fmean(met):.0%}, {fmean(sizes):.0f} conversations",
        flush=True,
    )
    return fmean(sizes)


def gate(name, runs):
    """Two equal models, and the strictest gate."""
    rng, (kind, is_graded, size, points), outcomes = (
        np.random.default_rng(2),
        KINDS[name],
        Counter(),
    )
    for _ in range(runs):
        design = play(rng, kind, is_graded, size, 2 * points, VERSUS)
        loss, score = map(design.estimate, VERSUS)
        outcomes[outcome_of([negated(score), loss], 0)] += 1
    print(f"{name}: the gate fails an equal model {outcomes['fail'] / runs:.1%}", flush=True)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 2000
    sizes = {name: coverage(name, runs) for name in KINDS}
    ten_repeats = 20 * ceil(1.96**2 * (0.031 + 0.075 / 10) / 0.03**2)
    print(f"Of the {ten_repeats} with ten repeats: {sizes['like GPT-4.1'] / ten_repeats:.1%}")
    for name in ("like GPT-4.1", "loses 2", "loses 97", "graded, loses 18"):
        gate(name, runs)
