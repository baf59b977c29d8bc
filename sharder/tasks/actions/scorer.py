"""BFCL's rules for whether calls are the gold ones.

A gold call is `{"f": {"a": [1, 2], "b": ["x", ""]}}`: each argument has its allowed values, and
`""` among them makes it optional. A dictionary among them lists allowed values in the same way.
"""

import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sharder.records import Json
from sharder.support.plural import counted
from sharder.tasks.actions.calls import Call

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
