"""Checks of JSON against the SDKs' types.

Requests are walked here because pydantic checks an `Iterable` lazily and lets unknown keys pass.
"""

import json
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Required, Union, get_args, get_origin

from pydantic import TypeAdapter
from typing_extensions import get_type_hints, is_typeddict

_adapter = cache(TypeAdapter)


class Flaw(NamedTuple):
    path: tuple
    kind: str  # unknown, missing, value or type


def conforming(kind, reply):
    _adapter(kind).validate_json(json.dumps(reply), strict=True)
    return reply


def flaw(kind, value, path=()):
    """The first way in which `value` is not a `kind`, or None."""
    origin, args = get_origin(kind), get_args(kind)
    if kind in (object, Any):
        return None
    if origin in (Required, Annotated):
        return flaw(args[0], value, path)
    if origin in (Union, UnionType):
        return _in_union(args, value, path)
    if origin is Literal:
        is_listed = any(type(value) is type(one) and value == one for one in args)
        return None if is_listed else Flaw(path, "value")
    if is_typeddict(kind):
        return _in_fields(kind, value, path) if type(value) is dict else Flaw(path, "type")
    if origin in (dict, Mapping) and type(value) is dict:
        return _first(flaw(args[1], one, (*path, key)) for key, one in value.items())
    if origin not in (None, dict, Mapping) and type(value) is list:
        return _first(flaw(args[0], one, (*path, at)) for at, one in enumerate(value))
    fits = type(value) is (kind or NoneType) or (kind is float and type(value) is int)
    return None if fits else Flaw(path, "type")


def objects(schema):
    """A JSON schema and all those in it."""
    if not isinstance(schema, dict):
        return
    yield schema
    inner = [schema.get("items")]
    for key in ("properties", "$defs", "definitions"):
        inner += schema.get(key, {}).values()
    for key in ("anyOf", "allOf", "oneOf"):
        inner += schema.get(key, ())
    for one in inner:
        yield from objects(one)


def _in_union(kinds, value, path):
    flaws = []
    for kind in [kind for kind in kinds if _is_meant(kind, value)] or kinds:
        if (found := flaw(kind, value, path)) is None:
            return None
        flaws.append(found)
    return max(flaws, key=lambda found: len(found.path))


def _is_meant(kind, value):
    if not (is_typeddict(kind) and type(value) is dict):
        return True
    fields = _fields(kind)
    tags = [tag for tag in ("type", "role") if tag in value]
    return all(tag in fields and not flaw(fields[tag], value[tag]) for tag in tags)


def _in_fields(kind, value, path):
    fields = _fields(kind)
    for key, one in value.items():
        if key not in fields:
            return Flaw((*path, key), "unknown")
        if found := flaw(fields[key], one, (*path, key)):
            return found
    needed = (key for key, field in fields.items() if get_origin(field) is Required)
    return _first(Flaw((*path, key), "missing") for key in needed if key not in value)


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)


def _first(flaws):
    return next(filter(None, flaws), None)
