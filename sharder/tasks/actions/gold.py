"""Gold calls: BFCL's rules for whether a reply makes them, and how they are read from a file.

A gold call is `{"f": {"a": [1, 2], "b": ["x", ""]}}`: each argument has its allowed values, and
`""` among them makes it optional. A dictionary among them lists allowed values in the same way.
"""

import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sharder.records import Json
from sharder.support.printing import counted
from sharder.tasks.actions.calls import Call, Names, find_calls, json_calls, literal, parameters_of

OMITTED = ""
_IGNORED = re.compile(r"[ ,./\-_*^]")


def mistake(calls: Sequence[Call], gold: Sequence[Json], schemas: Mapping[str, Json]) -> str | None:
    """What is wrong with the calls, if anything. `schemas` has each function's parameters."""
    for call in calls:
        if call.fault:
            return f"the call of {call.name} {call.fault}"
        if call.name not in schemas:
            return f"there is no function {call.name}"
    if len(calls) != len(gold):
        return f"{counted(len(calls), 'call')} instead of {len(gold)}"
    faults = [[_faults(call, wanted, schemas[call.name]) for wanted in gold] for call in calls]
    owners: dict[int, int] = {}
    unmatched = [call for call in range(len(calls)) if not _assign(call, faults, owners, set())]
    if not unmatched:
        return None
    call = calls[unmatched[0]]
    free = [index for index in range(len(gold)) if index not in owners]
    nearest = min(free, key=lambda i: (call.name not in gold[i], len(faults[unmatched[0]][i])))
    return f"call {unmatched[0] + 1}, {call.name}: {'; '.join(faults[unmatched[0]][nearest][:3])}"


def example(gold_call: Json) -> Call:
    """One call that a gold call allows."""
    ((name, allowed),) = gold_call.items()
    return Call(name, _first(allowed))


def choices(allowed: Any) -> list[Any]:
    return allowed if isinstance(allowed, list) else [allowed]


def _first(value: Any) -> Any:
    if isinstance(value, dict):
        given = {key: [c for c in choices(v) if c != OMITTED] for key, v in value.items()}
        return {key: _first(values[0]) for key, values in given.items() if values}
    return [_first(entry) for entry in value] if isinstance(value, list) else value


def _assign(
    call: int, faults: list[list[list[str]]], owners: dict[int, int], seen: set[int]
) -> bool:
    """Give a call a gold call that it fits, moving earlier calls to others if that is needed."""
    for wanted, found in enumerate(faults[call]):
        if not found and wanted not in seen:
            seen.add(wanted)
            if wanted not in owners or _assign(owners[wanted], faults, owners, seen):
                owners[wanted] = call
                return True
    return False


def _faults(call: Call, wanted: Json, parameters: Json) -> list[str]:
    ((name, allowed),) = wanted.items()
    if call.name != name:
        return [f"expected a call of {name}"]
    return list(_argument_faults(call.arguments, allowed, parameters))


def _argument_faults(given: Json, allowed: Json, parameters: Json) -> Iterator[str]:
    for name, value in given.items():
        values = choices(allowed.get(name, []))
        if not values:
            yield f"{name} is not expected"
        elif not any(_equal(value, choice, parameters.get(name)) for choice in values):
            shown = " or ".join("left out" if v == OMITTED else repr(_first(v)) for v in values)
            yield f"{name} should be {shown}, not {_shown(value)}"
    for name, values in allowed.items():
        if name not in given and OMITTED not in choices(values):
            yield f"{name} is missing"


def _equal(value: Any, choice: Any, schema: Any) -> bool:
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, str) and isinstance(choice, str):
        return _plain(value) == _plain(choice)
    if isinstance(value, dict) and isinstance(choice, dict):
        keyed = {str(key): entry for key, entry in value.items()}
        return not any(_argument_faults(keyed, choice, {}))
    if isinstance(value, list) and isinstance(choice, list):
        items = schema.get("items")
        return len(value) == len(choice) and all(map(_equal, value, choice, [items] * len(value)))
    if choice == OMITTED:
        return bool(value == []) and schema.get("type") in ("array", "tuple")
    if isinstance(value, float) and isinstance(choice, int) and schema.get("type") == "integer":
        return False
    return isinstance(value, bool) == isinstance(choice, bool) and bool(value == choice)


def _plain(text: str) -> str:
    return _IGNORED.sub("", text).lower().replace("'", '"')


def _shown(value: Any) -> str:
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a huge number"


# An item's `context` and `gold`, from schemas and calls in any of their usual forms


def calls_fields(functions: object, answer: object) -> tuple[Json, Json]:
    """Returns `(context, gold)`. Raises `ValueError` with the cause.

    `functions` are schemas in BFCL's form or OpenAI's. `answer` is `[f(a=1)]`, objects with a
    `name` and `arguments`, or BFCL's `[{"f": {"a": [1, 2]}}]`. Either may be JSON text.
    """
    schemas = [_schema(entry) for entry in _entries(_decoded(functions), "tools", "functions")]
    if not schemas:
        raise ValueError("there is no function schema")
    names, by_name = Names(schemas), {schema["name"]: schema for schema in schemas}
    gold = []
    for entry in _entries(_decoded(answer), "tool_calls"):
        if _lists_allowed_values(entry):
            gold.append({_known(name, names): allowed for name, allowed in entry.items()})
        else:
            calls = _calls(entry, names)
            gold += [{c.name: _allowed(c, by_name[_known(c.name, names)])} for c in calls]
    if not gold:
        raise ValueError("the answer has no function call")
    return {"functions": schemas}, {"calls": gold}


def _decoded(value: object) -> Any:
    if isinstance(value, str) and value.lstrip("[ \t\r\n")[:1] in ("{", '"', "'"):
        try:
            return literal(value)
        except ValueError:
            raise ValueError(f"not valid JSON: {value.strip()[:60]}") from None
    return value


def _entries(value: Any, *wrappers: str) -> list[Any]:
    if isinstance(value, dict):
        value = next((value[key] for key in wrappers if key in value), value)
    return list(value) if isinstance(value, list | tuple) else [value] if value else []


def _schema(entry: Any) -> Json:
    entry = _decoded(entry)
    if isinstance(entry, dict) and isinstance(entry.get("function"), dict):
        entry = entry["function"]
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        raise ValueError(f'a function schema must be an object with a "name": {entry!r:.60}')
    parameters = entry.get("parameters") or {}
    if not isinstance(parameters, dict) or not isinstance(parameters.get("properties") or {}, dict):
        raise ValueError(f'the "parameters" of {entry["name"]} must be a JSON Schema object')
    return entry


def _lists_allowed_values(entry: Any) -> bool:
    if not isinstance(entry, dict) or len(entry) != 1:
        return False
    (allowed,) = entry.values()
    return isinstance(allowed, dict) and all(isinstance(v, list) and v for v in allowed.values())


def _calls(entry: Any, names: Names) -> list[Call]:
    calls = list(find_calls(entry, names)) if isinstance(entry, str) else json_calls(entry, names)
    if not calls:
        raise ValueError(f"the answer is not a function call such as f(a=1): {entry!r:.60}")
    for call in calls:
        if call.fault:
            raise ValueError(f"the answer's call of {call.name} {call.fault}")
    return calls


def _known(name: str, names: Names) -> str:
    if name not in names:
        raise ValueError(f"the answer calls {name}, which has no schema")
    return names.proper(name)


def _allowed(call: Call, function: Json) -> Json:
    """One exact call as allowed values. Giving a default is the same as leaving it out."""
    allowed = {name: [_nested(value)] for name, value in call.arguments.items()}
    required = (function.get("parameters") or {}).get("required") or ()
    for name, schema in parameters_of(function).items():
        if "default" in schema and name not in required:
            default = _nested(schema["default"])
            if name not in allowed:
                allowed[name] = [OMITTED, default]
            elif allowed[name] == [default]:
                allowed[name].append(OMITTED)
    return allowed


def _nested(value: Any) -> Any:
    """Within a dictionary, too, each key has a list of allowed values."""
    if isinstance(value, dict):
        return {key: [_nested(entry)] for key, entry in value.items()}
    return [_nested(entry) for entry in value] if isinstance(value, list) else value
