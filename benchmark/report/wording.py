"""Small helpers for the report's sentences."""

from collections.abc import Iterable, Sequence

from sharder.support.plural import counted
from sharder.support.terminal import printable
from sharder.text.redaction import shareable


def span(numbers: Sequence[int], noun: str) -> str:
    """Such as "10 repeats" or "8 to 10 repeats"."""
    fewest = f"{min(numbers):,} to " if min(numbers) < max(numbers) else ""
    return fewest + counted(max(numbers), noun)


def listed(names: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def setting_title(setting: str) -> str:
    """As the paper writes it in a sentence: Full, Shuffle-Concat."""
    return setting.title()


def publishable(text: str) -> str:
    """A name or message for a file that others will see: no path, key or control character."""
    return shareable(printable(text))
