"""What a percent sign means: `25%` is 25 if a percentage was asked for, and else 0.25."""

import re
from fractions import Fraction

from sharder.tasks.math.wording import asking_part

PERCENT = re.compile(r" ?(?:%|per ?cent\b|pct\b)")
"""Matches after a number."""

_WORDS = re.compile(
    r"(?<!\d)(?<!\d[ \\])(?<!\d \\)(?:%|per ?cent)"
    r"|prozent|pour ?cent|por ?c[ie]+nt|процент|百分|パーセント"
)


def asks_for_percent(question: str) -> bool:
    return _WORDS.search(asking_part(question, sentences=2)) is not None


def meanings(number: Fraction, gold: Fraction, question: str) -> list[Fraction]:
    """What a percentage may equal, where the gold answer has no percent sign."""
    if asks_for_percent(question):
        return [number]
    if "how many" in asking_part(question, sentences=2):
        return []
    # "What is the interest rate?" may well have the gold answer 5, but no probability does.
    return [number / 100, number] if abs(gold) > 1 else [number / 100]
