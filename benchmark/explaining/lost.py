"""Which conversations count as lost, and which branches as rescued."""

from collections.abc import Collection

SOLVES = 50.0
"""The least mean score of a model that solves an instruction."""


def reference_among(settings: Collection[str]) -> str:
    """The setting that a loss is measured from. Logs often lack Full."""
    return "concat" if "concat" in settings and "full" not in settings else "full"


def is_lost(score: float, reference: float, graded: bool) -> bool:
    """`reference` is the instruction's mean there. A `graded` score, such as BLEU, is never 100."""
    return (reference > 0 if graded else reference >= SOLVES) and score <= reference / 2


def is_rescued(score: float, parent: float, loss: float) -> bool:
    return score >= parent + loss / 2
