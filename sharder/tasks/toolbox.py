"""An item's functions as the `tools` of a chat request, and a model's calls of them as text.

Benchmarks write schemas loosely: BFCL has the types `dict` and `float`, and dots in its names.
Strict servers take only JSON Schema, and names of up to 64 letters, digits, `_` and `-`.
"""

import json
import re
from collections.abc import Sequence
from itertools import count
from typing import Any

from sharder.records import Json, digest

LONGEST_NAME = 64

_SPELLINGS = {
    "object": "object dict map hashmap",
    "array": "array list tuple set arraylist",
    "string": "string str char",
    "integer": "integer int long short byte bigint",
    "number": "number float double",
    "boolean": "boolean bool",
    "null": "null none",
}
_TYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in others.split()}
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE_SCHEMAS = ("items", "additionalProperties", "not")


class Toolbox:
    """The functions of one item."""

    def __init__(self, functions: Sequence[Json], system_prompt: str) -> None:
        legal = _legal_names([function["name"] for function in functions])
        self._proper = {name: original for original, name in legal.items()}
        self.tools = [*{f["name"]: _tool(f, legal[f["name"]]) for f in functions}.values()]
        self.system_prompt = system_prompt

    def proper(self, name: str) -> str:
        """The name in the benchmark, from the one that the model was given."""
        return self._proper.get(name, name)


def calls_as_text(calls: Sequence[Json], toolbox: Toolbox | None) -> str:
    """One line of JSON, which the task's scorer reads as it would read any reply."""
    written = []
    for function in (call["function"] for call in calls):
        name, arguments = function["name"], function["arguments"]
        parsed = parsed_arguments(arguments)
        name = toolbox.proper(name) if toolbox else name
        written.append({"name": name, "arguments": arguments if parsed is None else parsed})
    return json.dumps(written, ensure_ascii=False)


def calls_for_history(calls: Sequence[Json], turn: int | str) -> tuple[Json, ...]:
    """As the model made them, but for what would make a strict server refuse the next request."""
    sound: list[Json] = []
    for number, call in enumerate(calls):
        id, function = call.get("id"), call["function"]
        if not id or any(id == earlier["id"] for earlier in sound):
            id = digest(turn, number)[:9]  # Mistral takes nine letters and digits, and nothing else
        arguments = (
            "{}" if parsed_arguments(function["arguments"]) is None else function["arguments"]
        )
        function = {"name": _legal(function["name"]), "arguments": arguments}
        sound.append(call | {"id": id, "type": "function", "function": function})
    return tuple(sound)


def parsed_arguments(arguments: str) -> Json | None:
    try:
        value = json.loads(arguments)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _legal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:LONGEST_NAME] or "_"


def _legal_names(names: Sequence[str]) -> dict[str, str]:
    """A name that is legal stays. Another gets a number if its legal form is taken."""
    legal = {name: name for name in names if _legal(name) == name}
    for name in (name for name in names if name not in legal):
        suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
        forms = (_legal(name)[: LONGEST_NAME - len(suffix)] + suffix for suffix in suffixes)
        legal[name] = next(form for form in forms if form not in legal.values())
    return legal


def _tool(function: Json, name: str) -> Json:
    parameters = _schema(function.get("parameters")) | {"type": "object"}
    parameters.setdefault("properties", {})
    described = {"description": str(text)} if (text := function.get("description")) else {}
    return {"type": "function", "function": {"name": name, **described, "parameters": parameters}}


def _schema(loose: Any) -> Json:
    if isinstance(loose, str):
        loose = {"type": loose}
    if not isinstance(loose, dict):
        return {}
    dropped = ("type", "required", "optional")
    schema = {
        key: _keyword(key, value)
        for key, value in loose.items()
        if key not in dropped and (value is not None or key in ("default", "const"))
    }
    if types := _types(loose.get("type")):
        schema = {"type": types[0] if len(types) == 1 else types, **schema}
    if "array" in types:
        schema.setdefault("items", {})
    if isinstance(required := loose.get("required"), list):
        schema["required"] = list(dict.fromkeys(map(str, required)))
        for name in schema["required"]:
            schema.setdefault("properties", {}).setdefault(name, {})
    return schema


def _keyword(key: str, value: Any) -> Any:
    if key in _SCHEMAS_BY_NAME:
        return {k: _schema(v) for k, v in value.items()} if isinstance(value, dict) else {}
    if key in _SCHEMA_LISTS and isinstance(value, list):
        return [_schema(inner) for inner in value]
    if key == "items" and isinstance(value, list):  # a tuple, with a schema for each place
        return {"anyOf": [_schema(inner) for inner in value]} if value else {}
    return _schema(value) if key in _SINGLE_SCHEMAS and not isinstance(value, bool) else value


def _types(loose: Any) -> list[str]:
    """`List[int]` is an array. A type that JSON Schema lacks, such as `any`, allows everything."""
    spellings = loose if isinstance(loose, list) else [loose] if loose else []
    types = [_TYPES.get(re.split(r"\W", str(one).lower())[0], "") for one in spellings]
    return list(dict.fromkeys(types)) if all(types) else []
