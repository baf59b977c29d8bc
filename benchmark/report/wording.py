"""How the report writes lists, options and names."""

import json
from collections.abc import Iterable, Sequence

from sharder.benchmark.simulation.recipe import as_flags
from sharder.benchmark.simulation.registry import setting_named
from sharder.records import Json, digest
from sharder.support.printing import counted, printable
from sharder.text.redaction import shareable

LONGEST_OPTION = 60


def span(numbers: Sequence[int], noun: str) -> str:
    """Such as "10 repeats" or "8 to 10 repeats"."""
    fewest = f"{min(numbers):,} to " if min(numbers) < max(numbers) else ""
    return fewest + counted(max(numbers), noun)


def listed(names: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def setting_title(setting: str) -> str:
    return setting_named(setting).title or setting.title()


def publishable(text: str) -> str:
    """A name or message for a file that others will see: no path, key or control character."""
    return shareable(printable(text))


def as_typed(parameters: Json) -> str:
    """As `--param` takes them."""
    return ", ".join(f"{name}={_typed(value)}" for name, value in sorted(parameters.items()))


def _typed(value: object) -> str:
    plain = isinstance(value, str) and value.isidentifier()
    return str(value) if plain else json.dumps(value, ensure_ascii=False, sort_keys=True)


def as_options(values: Json) -> str:
    """As flags. Long text, such as a system prompt, is shortened, and a hash keeps it distinct."""
    return as_flags({name: _shortened(value) for name, value in values.items()})


def _shortened(value: object) -> object:
    if not isinstance(value, str) or (len(value) <= LONGEST_OPTION and "\n" not in value):
        return value
    return f"{' '.join(value.split())[: LONGEST_OPTION // 2]}… #{digest(value)[:6]}"
