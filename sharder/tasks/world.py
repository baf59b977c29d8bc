"""What an agent acts on: an instance of a plain class, whose public methods are its tools."""

import inspect
import json
import traceback
from collections.abc import Iterator, Mapping, Set
from datetime import date, time, timedelta
from enum import Enum
from functools import cache
from numbers import Number
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, get_type_hints
from uuid import UUID

from pydantic import BaseModel, ConfigDict, PydanticUserError, ValidationError, create_model

from sharder.errors import ScoringError, SharderError, Stop
from sharder.records import Json, Record, digest, explain, storable
from sharder.support.plugins import call_own

LONGEST_RESULT = 4000
"""In characters. A result is paid for again in every later request."""
NO_OUTPUT = "Done."

_VALUES = (str, bytes, Number, Enum, date, time, timedelta, PurePath, UUID, type(None))
_CODE = (type, FunctionType, ModuleType)


class ToolResult(Record):
    text: str
    """What the model is told."""
    failed: bool = False
    changes: dict[str, str] | None = {}
    """Hashes of each part of the state that it changed, and of the new value. Null if unseen."""


class _Tool(NamedTuple):
    schema: Json
    arguments: type[BaseModel]


def tools_of(kind: type) -> list[Json]:
    """In OpenAI's format."""
    return [tool.schema for tool in _tools(kind).values()]


@cache
def _tools(kind: type) -> dict[str, _Tool]:
    names = (name for base in reversed(kind.__mro__) for name in vars(base))
    public = (name for name in dict.fromkeys(names) if name[0] != "_" and name != "score")
    methods = (name for name in public if inspect.isfunction(inspect.getattr_static(kind, name)))
    if not (tools := {name: _tool(kind, name) for name in methods}):
        raise Stop(f"{kind.__name__} has no public method but score, and so no tool.")
    return tools


def _tool(kind: type, name: str) -> _Tool:
    method = getattr(kind, name)
    _, *parameters = inspect.signature(method).parameters.values()
    try:
        types = get_type_hints(method, include_extras=True)
        fields: dict[str, Any] = {
            one.name: (types[one.name], ... if one.default is one.empty else one.default)
            for one in parameters
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        arguments = create_model(name, __config__=config, **fields)
        schema = arguments.model_json_schema()
    except (KeyError, NameError, PydanticUserError) as error:
        cause = f"{error} has none" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise Stop(
            f"{kind.__name__}.{name} is a tool, so each argument needs a type that JSON can "
            f"give: {cause}. If it is no tool, begin its name with _."
        ) from None
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    about = {"name": name, "description": inspect.getdoc(method) or "", "parameters": schema}
    return _Tool({"type": "function", "function": about}, arguments)


class World:
    def __init__(self, instance: object, has_state: bool) -> None:
        self.instance, self._has_state = instance, has_state
        self._kind: type = type(instance)

    async def call(self, name: str, arguments: str) -> ToolResult:
        """The model's mistakes come back as text. A crash is the environment's, and raises."""
        tools = _tools(self._kind)
        if name not in tools:
            return _failure(f"there is no tool {name}. The tools are {', '.join(tools)}.")
        try:
            given = dict(tools[name].arguments.model_validate_json(arguments))
        except ValidationError as error:
            return _failure(explain(error))
        method, before = getattr(self.instance, name), self._state()
        try:
            result = ToolResult(text=_as_text(await call_own(lambda: method(**given))))
        except SharderError:
            raise
        except Exception as error:
            if not _blames_argument(error, given):
                raise crash(self._kind, name, error) from error
            result = _failure(
                str(error) if isinstance(error, ValueError) else f"{error} is unknown"
            )
        return result.replace(changes=_changes(before, self._state()))

    def _state(self) -> dict[str, str] | None:
        try:
            return dict(_parts(self.instance, (), set())) if self._has_state else {}
        except _Opaque:
            return None


def crash(kind: type, name: str, error: Exception) -> ScoringError:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return ScoringError(f"{kind.__name__}.{name} raised {error!r} ({place})")


def _blames_argument(error: Exception, given: Json) -> bool:
    """A tool refuses with `ValueError`, or fails to look up what the model has named."""
    if isinstance(error, KeyError):
        return any(str(key) == str(value) for key in error.args for value in given.values())
    is_place = isinstance(error, IndexError) and int in map(type, given.values())
    return is_place or isinstance(error, ValueError)


def _failure(cause: str) -> ToolResult:
    return ToolResult(text=_as_text(f"Error: {cause}"), failed=True)


def _as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if (over := len(text) - LONGEST_RESULT) > 0:
        half = LONGEST_RESULT // 2
        text = f"{text[:half]}\n[… {over:,} characters left out …]\n{text[-half:]}"
    return storable(text) if value is not None and text.strip() else NO_OUTPUT


class _Opaque(Exception):
    """The state holds something, such as a connection, whose content cannot be seen."""


def _parts(value: Any, path: tuple[str, ...], above: set[int]) -> Iterator[tuple[str, str]]:
    """Each plain value with where it is. What begins with _ is no part of the state."""
    if isinstance(value, _VALUES):
        yield digest(path)[:8], digest(repr(value))[:8]
    elif id(value) not in above and not isinstance(value, _CODE):
        for key, inner in _children(value):
            yield from _parts(inner, (*path, key), above | {id(value)})


def _children(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        yield from ((repr(key), inner) for key, inner in value.items())
    elif isinstance(value, list | tuple | Set):
        # A plain member goes by its value, so that to remove one does not move the others.
        for at, inner in enumerate(value):
            yield repr(inner if isinstance(inner, _VALUES) or isinstance(value, Set) else at), inner
    elif hasattr(value, "__dict__"):
        yield from ((name, inner) for name, inner in vars(value).items() if name[0] != "_")
    else:
        raise _Opaque


def _changes(before: dict[str, str] | None, after: dict[str, str] | None) -> dict[str, str] | None:
    if before is None or after is None:
        return None
    parts = sorted(before.keys() | after.keys())
    return {part: after.get(part, "") for part in parts if before.get(part) != after.get(part)}
