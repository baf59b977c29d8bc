"""Tells a reply that repeats itself without end from one that is only long."""

REPEATS = 4
# In characters.
SHORTEST_LOOP = 1000
"""All its repeats together. A right answer may hold a few hundred equal characters in a row."""
LANDMARK = 100
PERIODS_TRIED = 20


def loops(text: str) -> bool:
    return _period(text) is not None


def without_loop(text: str) -> str:
    """Up to where it first repeats itself."""
    if (period := _period(text)) is None:
        return text
    end = len(text)
    while end > period and text[end - 1] == text[end - 1 - period]:
        end -= 1
    return text[:end]


def _period(text: str) -> int | None:
    """The length of the passage that the text ends by repeating."""
    landmark, before = text[-LANDMARK:], len(text) - 1
    for _ in range(PERIODS_TRIED):
        if (start := text.rfind(landmark, 0, before)) < 0:
            return None
        period, before = len(text) - LANDMARK - start, start + LANDMARK - 1
        if (span := max(REPEATS * period, SHORTEST_LOOP)) > len(text):
            return None
        if text[-span:-period] == text[period - span :]:
            return period
    return None
