"""Defaults and labelled models from `sharder.toml`.

A key at the top applies to every command that has that option, and one under `[eval]` to that
command alone. A flag on the command line beats both. `[models.LABEL]` describes a model.
"""

import json
import tomllib
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand

from sharder.errors import FileError, SharderError

if TYPE_CHECKING:
    from sharder.models.spec import ModelSpec


CONFIG = Path("sharder.toml")
MODELS = "models"
_MODEL_KEYS = ("name", "base_url", "api", "api_key_env", "price", "rpm", "max_tokens", "params")
# A model costs money, and the others mean something else to each command.
_PER_COMMAND = (
    "model",
    "param",
    "user-model",
    "judge-model",
    "verify-model",
    "runs",
    "temperature",
    "out",
    "dry-run",
    "sample",
    "setting",
)


def defaults_for(
    name: str, commands: Collection[str], load: Callable[[str], TyperCommand]
) -> dict[str, Any]:
    if not (config := _read()):
        return {}
    options = _options(load(name))
    shared = _shared(config, commands)
    for key in shared.keys() - options.keys():
        if not any(key in _options(load(other)) for other in commands):
            raise FileError(CONFIG, f"no command has an option {key}")
    own = _flags(config.get(name, {}))
    for key in own.keys() - options.keys():
        raise FileError(CONFIG, f"[{name}] has no option {key}")
    if "reviewed-by" in (shared | own):
        raise FileError(CONFIG, "reviewed-by vouches for one file, so give it on the command line")
    return {
        str(options[key].name): _typed(value, options[key].multiple, as_json=key == "param")
        for key, value in (shared | own).items()
        if key in options
    }


def _shared(config: dict[str, Any], commands: Collection[str]) -> dict[str, Any]:
    """The keys at the top."""
    for table in config.keys() - {*commands, MODELS}:
        if isinstance(config[table], dict):
            raise FileError(CONFIG, f"[{table}] is not a command")
    shared = _flags({key: value for key, value in config.items() if not isinstance(value, dict)})
    for key in shared.keys() & _PER_COMMAND:
        raise FileError(
            CONFIG, f"put {key} under each command that it is meant for, such as [eval]"
        )
    return shared


def labelled_model(label: str) -> "ModelSpec | None":
    """The model under `[models.LABEL]`. Every one is checked, so a mistake is found early."""
    tables = _read().get(MODELS, {})
    return {name: _model(name, table) for name, table in tables.items()}.get(label)


def _read() -> dict[str, Any]:
    if not CONFIG.is_file():
        return {}
    try:
        return tomllib.loads(CONFIG.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FileError(CONFIG, str(error)) from None


def _model(label: str, table: object) -> "ModelSpec":
    # Imported here, because commands that name no model should start at once.
    from pydantic import ValidationError

    from sharder.models.prices import parse_price
    from sharder.models.spec import ModelSpec
    from sharder.records import explain

    where = f"[{MODELS}.{label}]"
    if not isinstance(table, dict):
        raise FileError(CONFIG, f"{label} under [{MODELS}] must be a table, such as {where}")
    fields = {key.replace("-", "_"): value for key, value in table.items()}
    fields.setdefault("name", label)
    for key in fields.keys() - _MODEL_KEYS:
        raise FileError(
            CONFIG,
            f"{where} has no key {key}. Its keys are {', '.join(_MODEL_KEYS)}. Request parameters "
            "go in params, and a label with a dot needs quotes",
        )
    try:
        if not isinstance(price := fields.get("price", {}), dict):
            fields["price"] = parse_price(str(_typed(price, multiple=False)))
        return ModelSpec(**fields, label=label)
    except ValidationError as error:
        raise FileError(CONFIG, f"{where} {explain(error)}") from None
    except SharderError as error:
        raise FileError(CONFIG, f"{where} {error}") from None


def _options(command: TyperCommand) -> dict[str, Any]:
    return {flag[2:]: option for option in command.params for flag in option.opts}


def _flags(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("_", "-"): value for key, value in table.items()}


def _typed(value: object, multiple: bool, as_json: bool = False) -> object:
    """As if typed: a list is a repeated option, or else a comma-separated one."""
    if multiple and isinstance(value, dict):
        spell = partial(json.dumps, default=str) if as_json else str
        return [f"{key}={spell(inner)}" for key, inner in value.items()]
    if multiple:
        return value if isinstance(value, list) else [value]
    return ",".join(map(str, value)) if isinstance(value, list) else value
