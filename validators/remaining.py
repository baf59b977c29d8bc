"""How many faults the checks have left in a dataset.

A draft is sound or faulty, and the checks pass it, doubt it or fail it. Planted faults show what
they do with a faulty one. The verdicts on the real drafts then tell how many were faulty, and so
how many got through. The posterior is found by importance sampling.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Outcome = bool | None
OUTCOMES: tuple[Outcome, ...] = (True, None, False)
Draws = NDArray[np.float64]

HARDER, HARDER_SPREAD = 2.0, 0.8
"""A real fault has so many times a planted one's odds of passing; the spread is of its log."""
SUBTLE = {False: (0.25, 15), True: (0.25, 150)}
"""Beta priors on the share of drafts that pass with a fault too subtle to plant, such as a lost
"each": without a judge, and with one. No count tells of these, and only reviews can."""
SOUND_FAILS, SOUND_DOUBTED = (1.2, 25), (0.8, 5)
"""Beta priors, which are wide around the measured 5% and 16%."""
DISTRUST = 0.01
"""The chance that all of this is wrong, so that enough reviews can overrule it."""
MOST_DRAFTS = 400
"""More would narrow nothing, since the priors are wider."""
DRAWS, KEPT = 400_000, 40_000
MOST_REVIEWS = 20_000


@dataclass
class Counts:
    """Each is by what the checks said."""

    planted: Counter[Outcome] = field(default_factory=Counter)
    drafts: Counter[Outcome] = field(default_factory=Counter)
    found_sound: Counter[Outcome] = field(default_factory=Counter)
    """In review."""
    found_faulty: Counter[Outcome] = field(default_factory=Counter)
    unread: Counter[Outcome] = field(default_factory=Counter)
    """The usable instructions that no review vouches for."""
    usable: int = 0
    is_judged: bool = False
    """Whether a model has read most of the usable ones."""


@dataclass(frozen=True)
class Remaining:
    share: float
    low: float
    high: float
    reviews_to_halve: int | None
    """So many more, drawn at random, would halve `high` if they found no fault."""


def remaining(counts: Counts) -> Remaining:
    chance = np.random.default_rng(0)
    risks = _risks(counts, chance)
    unread = _row(counts.unread).astype(int)
    shares = chance.binomial(unread, risks).sum(axis=1) / counts.usable
    low, high = np.quantile(shares, [0.025, 0.975], method="nearest")
    expected = risks @ unread / counts.usable
    high = max(high, np.quantile(expected, 0.975))  # a few unread ones are never surely sound
    share = float(np.clip(np.median(expected), low, high))
    return Remaining(share, low, high, _to_halve(risks, counts, high))


def _risks(counts: Counts, chance: np.random.Generator) -> Draws:
    """Draws of the chance that a draft is faulty, for each outcome."""
    if_faulty = chance.dirichlet(_row(counts.planted) + 0.5, DRAWS)
    harder = HARDER * np.exp(HARDER_SPREAD * chance.standard_normal((DRAWS, 2)))
    if_faulty[:, :2] *= harder
    if_faulty /= if_faulty.sum(axis=1, keepdims=True)
    fails = chance.beta(*SOUND_FAILS, DRAWS)
    doubted = chance.beta(*SOUND_DOUBTED, DRAWS) * (1 - fails)
    if_sound = np.stack([1 - fails - doubted, doubted, fails], axis=1)
    faulty = chance.beta(0.5, 1, (DRAWS, 1))
    outcomes = faulty * if_faulty + (1 - faulty) * if_sound
    risks = np.clip(faulty * if_faulty / outcomes, 1e-9, 1 - 1e-9)
    drafts = _row(counts.drafts) * min(1, MOST_DRAFTS / counts.drafts.total())
    risks = _resampled(risks, np.log(outcomes + 1e-300) @ drafts, DRAWS, chance)
    risks += chance.beta(*SUBTLE[counts.is_judged], (DRAWS, 1)) * (1 - 1e-9 - risks)
    distrusted = round(DISTRUST * DRAWS)
    risks[:distrusted] = chance.uniform(1e-9, 1, (distrusted, len(OUTCOMES)))
    reviewed = np.log(risks) @ _row(counts.found_faulty)
    return _resampled(risks, reviewed + np.log1p(-risks) @ _row(counts.found_sound), KEPT, chance)


def _resampled(draws: Draws, log_weights: Draws, size: int, chance: np.random.Generator) -> Draws:
    weights = np.exp(log_weights - log_weights.max())
    return draws[chance.choice(len(draws), size, p=weights / weights.sum())]


def _to_halve(risks: Draws, counts: Counts, high: float) -> int | None:
    unread, chance = counts.unread.total(), np.random.default_rng(0)
    if not high:
        return None
    risk, more = risks @ _row(counts.unread) / unread, 1
    while more < min(unread, MOST_REVIEWS):
        after = _resampled(risk, more * np.log1p(-risk), KEPT, chance)
        left = (chance.binomial(unread - more, after), (unread - more) * after)
        if np.quantile(left, 0.975, axis=1).max() <= high / 2 * counts.usable:
            break
        more += 1 + more // 10
    return min(more, unread)


def _row(counts: Counter[Outcome]) -> Draws:
    return np.array([counts[outcome] for outcome in OUTCOMES], dtype=float)
