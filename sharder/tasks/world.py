"""What an agent acts on: an instance of a plain class, whose public methods are its tools."""

import inspect
import json
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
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


class Change(NamedTuple):
    """Hashes of a value of the state, which are empty where there was none."""

    before: str
    after: str
    is_chosen: bool
    """The new value is one of the call's arguments."""


class ToolResult(Record):
    text: str
    """What the model is told."""
    failed: bool = False
    changes: dict[str, Change] | None = {}
    """By a hash of each part of the state that it changed. Null if the state cannot be seen."""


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
    """All of an instance's code runs on one thread, as a connection to SQLite demands."""

    def __init__(self, has_state: bool) -> None:
        self._has_state, self._thread = has_state, ThreadPoolExecutor(1, "world")
        self._members: dict[int, tuple[int, object]] = {}
        """A number for each object in a list, which it keeps when others come and go."""

    async def open(self, make: Callable[[], object]) -> None:
        self.instance = await self.run(make)
        self._kind: type = type(self.instance)

    async def run(self, function: Callable[[], object]) -> object:
        return await call_own(function, on=self._thread)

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
            result = ToolResult(text=_as_text(await self.run(lambda: method(**given))))
        except SharderError:
            raise
        except Exception as error:
            if not _blames_argument(error, json.loads(arguments)):
                raise crash(self._kind, name, error) from error
            result = _failure(
                str(error) if isinstance(error, ValueError) else f"{error} is unknown"
            )
        return result.replace(changes=_changes(before, self._state(), json.loads(arguments)))

    def _state(self) -> dict[str, str] | None:
        try:
            return dict(self._parts(self.instance, (), set())) if self._has_state else {}
        except _Opaque:
            return None

    def _parts(
        self, value: Any, path: tuple[str, ...], above: set[int]
    ) -> Iterator[tuple[str, str]]:
        """Each plain value with where it is. What begins with _ is no part of the state."""
        if isinstance(value, _VALUES):
            yield digest(path)[:8], _hashed(value)
        elif id(value) not in above and not isinstance(value, _CODE):
            for key, inner in self._children(value):
                yield from self._parts(inner, (*path, key), above | {id(value)})

    def _children(self, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Mapping):
            yield from ((repr(key), inner) for key, inner in value.items())
        elif isinstance(value, list | tuple | Set):
            seen = Counter[str]()
            for inner in value:
                seen[name := self._name(inner)] += 1
                yield f"{name}#{seen[name]}", inner
        elif hasattr(value, "__dict__"):
            yield from ((name, inner) for name, inner in vars(value).items() if name[0] != "_")
        else:
            raise _Opaque

    def _name(self, member: object) -> str:
        if isinstance(member, (*_VALUES, tuple, frozenset)):
            return repr(member)
        return f"@{self._members.setdefault(id(member), (len(self._members), member))[0]}"


def crash(kind: type, name: str, error: Exception) -> ScoringError:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return ScoringError(f"{kind.__name__}.{name} raised {error!r} ({place})")


def _blames_argument(error: Exception, given: Json) -> bool:
    """A tool refuses with `ValueError`, or fails to look up what the model has named."""
    if isinstance(error, KeyError):
        return not set(map(str, error.args)).isdisjoint(map(str, _values_in(given)))
    return isinstance(error, ValueError)


def _values_in(given: object) -> Iterator[object]:
    if isinstance(given, dict | list):
        inner = [*given, *given.values()] if isinstance(given, dict) else given
        yield from (value for one in inner for value in _values_in(one))
    else:
        yield given


def _failure(cause: str) -> ToolResult:
    return ToolResult(text=_as_text(f"Error: {cause}"), failed=True)


def _as_text(value: object) -> str:
    text = (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_plain)
    )
    if (over := len(text) - LONGEST_RESULT) > 0:
        half = LONGEST_RESULT // 2
        text = f"{text[:half]}\n[… {over:,} characters left out …]\n{text[-half:]}"
    return storable(text) if value is not None and text.strip() else NO_OUTPUT


def _plain(value: object) -> object:
    """A set's order differs between processes, and a resumed run must see the same."""
    return sorted(value, key=str) if isinstance(value, Set) else str(value)


class _Opaque(Exception):
    """The state holds something, such as a connection, whose content cannot be seen."""


def _hashed(value: object) -> str:
    return digest(str(value))[:8]


def _changes(
    before: dict[str, str] | None, after: dict[str, str] | None, given: Json
) -> dict[str, Change] | None:
    if before is None or after is None:
        return None
    chosen = set(map(_hashed, _values_in(list(given.values()))))
    pairs = {part: (before.get(part, ""), after.get(part, "")) for part in sorted(before | after)}
    return {
        part: Change(old, new, new in chosen) for part, (old, new) in pairs.items() if old != new
    }
