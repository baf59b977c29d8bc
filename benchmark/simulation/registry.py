"""The settings by name. A new one is a class and an entry in `SETTINGS`."""

import re

from sharder.benchmark.simulation.settings import (
    Concat,
    Full,
    Merged,
    OneTurn,
    Recap,
    Revised,
    Setting,
    Sharded,
    ShuffleConcat,
    Snowball,
)
from sharder.errors import SharderError

FIVE = ("full", "concat", "sharded", "recap", "snowball")
SETTINGS = {
    setting.name: setting
    for setting in (Full(), Concat(), ShuffleConcat(), Sharded(), Recap(), Snowball(), Revised())
}


def merged_size(name: str) -> int | None:
    """The N of `sharded-N`."""
    return int(match[1]) if (match := re.fullmatch(r"sharded-([1-9]\d*)", name)) else None


def setting_named(name: str) -> Setting:
    if size := merged_size(name):
        return Merged(size)
    if name not in SETTINGS:
        raise SharderError(f'There is no setting "{name}". The settings are {", ".join(SETTINGS)}.')
    return SETTINGS[name]


def is_one_message(name: str) -> bool:
    """Whether the user speaks once in all. Recap has one turn too, but after Sharded's."""
    setting = SETTINGS.get(name)
    return isinstance(setting, OneTurn) and not setting.continues


def setting_order(name: str) -> tuple[int, int, str]:
    """For sorting: as in the paper's table, then the merged ones by size."""
    return (list(SETTINGS).index(name) if name in SETTINGS else len(SETTINGS), len(name), name)
