"""Defaults from `sharder.toml`.

A key at the top applies to every command that has that option, and one under `[eval]` to that
command alone. A flag on the command line beats both.
"""

import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from sharder.errors import FileError

CONFIG = Path("sharder.toml")
# A model costs money, and the others mean something else to each command.
_PER_COMMAND = (
    "model",
    "user-model",
    "judge-model",
    "verify-model",
    "runs",
    "temperature",
    "out",
    "dry-run",
)


def defaults_for(
    name: str, commands: Collection[str], load: Callable[[str], TyperCommand]
) -> dict[str, Any]:
    if not CONFIG.is_file():
        return {}
    try:
        config = tomllib.loads(CONFIG.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FileError(CONFIG, str(error)) from None
    options = _options(load(name))
    shared = _flags({key: value for key, value in config.items() if not isinstance(value, dict)})
    for table in config.keys() - set(commands):
        if isinstance(config[table], dict):
            raise FileError(CONFIG, f"[{table}] is not a command")
    for key in shared.keys() & _PER_COMMAND:
        raise FileError(
            CONFIG, f"put {key} under each command that it is meant for, such as [eval]"
        )
    for key in shared.keys() - options.keys():
        if not any(key in _options(load(other)) for other in commands):
            raise FileError(CONFIG, f"no command has an option {key}")
    own = _flags(config.get(name, {}))
    for key in own.keys() - options.keys():
        raise FileError(CONFIG, f"[{name}] has no option {key}")
    if "reviewed-by" in (shared | own):
        raise FileError(CONFIG, "reviewed-by vouches for one file, so give it on the command line")
    return {
        str(options[key].name): _typed(value, options[key].multiple)
        for key, value in (shared | own).items()
        if key in options
    }


def _options(command: TyperCommand) -> dict[str, Any]:
    return {flag[2:]: option for option in command.params for flag in option.opts}


def _flags(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("_", "-"): value for key, value in table.items()}


def _typed(value: object, multiple: bool) -> object:
    """As if typed: a list is a repeated option, or else a comma-separated one."""
    if multiple:
        return value if isinstance(value, list) else [value]
    return ",".join(map(str, value)) if isinstance(value, list) else value
