"""A judge of coverage that needs no request: shared words and values, and small local models.

A query's insights are all on one subject, so meaning alone hardly tells them apart. Most of the
evidence is whether a bullet has the terms that set one insight off from the others.
"""

from collections import Counter
from collections.abc import Sequence
from math import fsum

from sharder.errors import ScoringError
from sharder.tasks.summary.assertion import Term, asserts, dismisses, load_models, terms_of
from sharder.tasks.summary.bullets import Bullet, Coverage
from sharder.text.language import ENGLISH, language_of
from sharder.text.small_models import (
    ENGLISH_EMBEDDER,
    ENGLISH_ENTAILER,
    LANGUAGE_MODEL,
    embed,
    similarity,
)

# Chosen on the tuning half of tests/measure/summary_judge.py.
MEANING = 0.25  # the cosine's share of the evidence
NUMBER_WEIGHT = 2
PARTIAL, FULL = 0.35, 0.5

NEEDS_JUDGE = "Only a judge can score it: name one with --judge-model."


def model_names() -> list[str]:
    return [ENGLISH_EMBEDDER.name, ENGLISH_ENTAILER.name, LANGUAGE_MODEL.name]


def get_ready(insights: Sequence[str]) -> None:
    """Raises `Stop` if a model cannot be loaded."""
    embed(insights)
    load_models()


def can_read(texts: Sequence[str]) -> bool:
    return language_of(" ".join(texts)) == ENGLISH


def embedded_judge(insights: Sequence[str], bullets: Sequence[Bullet]) -> list[Coverage | None]:
    """Raises `ScoringError` for a summary of which it cannot tell."""
    texts = [bullet.text for bullet in bullets]
    if not (can_read(texts) and can_read(insights)):
        raise ScoringError(f"the summary or its insights are not in English. {NEEDS_JUDGE}")
    wanted, offered = list(map(terms_of, insights)), list(map(terms_of, texts))
    spread = Counter(term for terms in wanted for term in terms)
    judged = []
    for insight, terms, cosines in zip(insights, wanted, similarity(insights, texts), strict=True):
        weights = {t: (1 if isinstance(t, str) else NUMBER_WEIGHT) / spread[t] for t in terms}
        evidence = [
            MEANING * float(cosine) + (1 - MEANING) * _recall(weights, bullet)
            for cosine, bullet in zip(cosines, offered, strict=True)
        ]
        judged.append(_coverage(insight, bullets, evidence))
    remarks = [b.text for b in bullets if not b.cited and not terms_of(b.text) & spread.keys()]
    if any(judged) and (denial := next(filter(dismisses, remarks), None)):
        raise ScoringError(f'it is unclear what the line "{denial}" denies. {NEEDS_JUDGE}')
    return judged


def _recall(weights: dict[Term, float], found: set[Term]) -> float:
    # `fsum` is exact, so a set's order, which differs between processes, cannot tip a threshold.
    return fsum(weights[term] for term in found & weights.keys()) / (fsum(weights.values()) or 1)


def _coverage(insight: str, bullets: Sequence[Bullet], evidence: list[float]) -> Coverage | None:
    """By the best bullet that asserts it. Trimming must not cut off a closing denial."""
    for index in sorted(range(len(bullets)), key=lambda index: -evidence[index]):
        if evidence[index] >= PARTIAL and asserts(bullets[index].whole, insight):
            return Coverage(1.0 if evidence[index] >= FULL else 0.5, index)
    return None
