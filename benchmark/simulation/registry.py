"""The settings by name. A new one is a class, and a line in `SETTINGS`."""

import re
from functools import cache
from pkgutil import resolve_name

from sharder.benchmark.simulation.settings import Imported, Merged, OneTurn, Setting
from sharder.errors import SharderError

FIVE = ("full", "concat", "sharded", "recap", "snowball")
SETTINGS = {
    "full": "sharder.benchmark.simulation.settings:Full",
    "concat": "sharder.benchmark.simulation.settings:Concat",
    "shuffle-concat": "sharder.benchmark.simulation.settings:ShuffleConcat",
    "sharded": "sharder.benchmark.simulation.settings:Sharded",
    "recap": "sharder.benchmark.simulation.settings:Recap",
    "snowball": "sharder.benchmark.simulation.settings:Snowball",
    "revised": "sharder.benchmark.simulation.settings:Revised",
}


def merged_size(name: str) -> int | None:
    """The N of `sharded-N`."""
    return int(match[1]) if (match := re.fullmatch(r"sharded-([1-9]\d*)", name)) else None


@cache
def setting_named(name: str) -> Setting:
    if size := merged_size(name):
        return Merged(size)
    if name.startswith(Imported.PREFIX):
        return Imported(name)
    if name not in SETTINGS:
        raise SharderError(f'There is no setting "{name}". The settings are {", ".join(SETTINGS)}.')
    setting: Setting = resolve_name(SETTINGS[name])()
    return setting


def is_one_message(name: str) -> bool:
    """Whether the user speaks once in all. Recap has one turn too, but after Sharded's."""
    setting = setting_named(name) if name in SETTINGS else None
    return isinstance(setting, OneTurn) and not setting.continues


def suits_all(name: str) -> bool:
    """Whether it can play every instruction."""
    return type(setting_named(name)).unfit is Setting.unfit


def setting_order(name: str) -> tuple[int, int, str]:
    """For sorting: as in the paper's table, then the merged ones by size."""
    return (list(SETTINGS).index(name) if name in SETTINGS else len(SETTINGS), len(name), name)
