"""Calls between the tests' process and the answer's, in either direction.

A value travels as JSON: a number or a string as it is, and all else as `[tag, number, *parts]`.
The number is that of a mutable value within one call. By it a value that is held twice arrives
once, and what the callee changes in an argument is changed for the caller.
"""

import json
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any

from .values import (
    CODECS,
    IMMUTABLE,
    TYPES,
    Codec,
    flat,
    library_codec,
    library_tag,
    paired,
    refill,
)

MAX_MESSAGE_BYTES = 256 << 20
_MAX_DIGITS = 4000
_LARGE = 1 << 4096
_ATOMS = {type(None), bool, float, str}
_BY_TAG = {kind.__name__: codec for kind, codec in CODECS.items()}


class Lost(BaseException):
    """The other process ended, or sent nonsense. No `except Exception` in a test hides it."""


class Untestable(BaseException):
    """The tests need something that cannot be done across two processes."""


class Numbered:
    """Objects that stay at one end, and that the other knows by number."""

    def __init__(self) -> None:
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}

    def __getitem__(self, number: int) -> Any:
        return self._objects[number]

    def number(self, value: Any) -> int:
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._objects)
            self._objects.append(value)
        return self._numbers[id(value)]


class Wire:
    """One end. A subclass says what is done with values that are not plain data."""

    operations: dict[str, Callable[..., Any]]
    """What the other end may ask for."""
    builders: dict[str, Callable[..., Any]]
    """For the tags that the other end's `stand_in` gives."""

    def __init__(self, descriptor: int) -> None:
        self._reader = os.fdopen(descriptor, "rb")
        self._writer = os.fdopen(descriptor, "wb", closefd=False)
        self._asking = threading.RLock()
        self.raised: BaseException | None = None
        """The latest exception that came from the other end."""

    def stand_in(self, value: Any) -> list[Any]:
        """A tag and parts, for a value that has no codec."""
        raise NotImplementedError

    def is_stand_in(self, value: Any) -> bool:
        raise NotImplementedError

    def is_shared(self, kind: type) -> bool:
        """Whether both ends have this class of the tests', so that its instances are data."""
        raise NotImplementedError

    def ask(self, operation: str, *arguments: Any, keywords: Any = None) -> Any:
        call = _Call(self)
        with self._asking:
            self._send(call.pack("ask", operation, arguments, tuple(flat(keywords or {}))))
            while (message := self._receive())[0] == "ask":
                self._answer(message)
            outcome, value, *_ = call.unpack(message)
        if outcome == "returned":
            return value
        if outcome == "untestable":
            raise Untestable(str(value))
        if not issubclass(type(value), Exception):
            raise self.lose()
        self.raised = value
        raise value

    def serve(self) -> None:
        """Raises `Lost` once the other end is gone."""
        while True:
            self._answer(self._receive())

    def fingerprint(self, value: Any) -> bytes:
        return _Call(self).pack(value)

    def lose(self) -> Lost:
        return Lost()

    def _answer(self, message: list[Any]) -> None:
        call = _Call(self)
        _, operation, arguments, keywords = call.unpack(message)
        given = list(call.mutables.values())
        try:
            outcome = "returned", self.operations[operation](*arguments, **paired(*keywords))
        except Exception as error:
            outcome = "raised", error
        self._send(call.pack(*outcome, *given))

    def refuse(self, reason: str) -> None:
        self._send(_Call(self).pack("untestable", reason))

    def _send(self, message: bytes) -> None:
        try:
            self._writer.write(message)
            self._writer.flush()
        except OSError:
            raise self.lose() from None

    def _receive(self) -> list[Any]:
        try:
            first, *rest = json.loads(self._reader.readline(MAX_MESSAGE_BYTES), parse_int=_short)
        except RecursionError:
            raise Untestable("a value is nested too deeply") from None
        except Exception:
            raise self.lose() from None
        return [first, *rest]


class _Call:
    """The values of one request and of its reply."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self.mutables: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}
        self._packed: set[int] = set()

    def pack(self, *values: Any) -> bytes:
        try:
            return json.dumps(self._nodes(values), check_circular=False).encode() + b"\n"
        except RecursionError:
            raise Untestable("a value is nested too deeply") from None

    def unpack(self, message: list[Any]) -> list[Any]:
        try:
            return self._values(message)
        except Exception as error:
            raise Untestable(f"a value cannot be copied ({type(error).__name__})") from None

    def _nodes(self, values: Any) -> list[Any]:
        return [
            v if type(v) in _ATOMS or (type(v) is int and -_LARGE < v < _LARGE) else self._node(v)
            for v in values
        ]

    def _node(self, value: Any) -> list[Any]:
        if id(value) in self._packed:
            return ["same", self._numbers[id(value)]]
        if (kind := type(value)) is list:  # by far the most common, so it goes the short way
            return ["list", self._number(value), *self._nodes(value)]
        if kind is type and value in TYPES.values():
            return ["type", None, value.__name__]
        if self._wire.is_shared(kind):
            if isinstance(value, Enum):
                return ["member", None, *self._nodes([kind, value.value])]
            return ["instance", self._number(value), *self._nodes(_instance_parts(value))]
        if tag := self._tag(value):
            codec = _codec(tag)
            with suppress(ValueError):  # such as a stream that is closed
                parts = list(codec.parts(value))
                return [tag, self._number(value) if codec.assign else None, *self._nodes(parts)]
        tag, *parts = self._wire.stand_in(value)
        return [tag, None, *self._nodes(parts)]

    def _tag(self, value: Any) -> str | None:
        if type(value) in CODECS:
            return type(value).__name__
        return None if self._wire.is_stand_in(value) else library_tag(value)

    def _number(self, value: Any) -> int:
        self._packed.add(id(value))
        if id(value) not in self._numbers:
            self._keep(len(self.mutables), value)
        return self._numbers[id(value)]

    def _keep(self, number: int, value: Any) -> Any:
        self.mutables[number], self._numbers[id(value)] = value, number
        return value

    def _values(self, nodes: Sequence[Any]) -> list[Any]:
        return [self._value(*node) if type(node) is list else node for node in nodes]

    def _value(self, tag: str, number: int, *nodes: Any) -> Any:
        match tag:
            case "list" if number not in self.mutables:
                new = self._keep(number, [])
                new += self._values(nodes)
                return new
            case "same":
                return self.mutables[number]
            case "type":
                return TYPES[nodes[0]]
            case "member":
                kind, value = self._values(nodes)
                return self._shared(kind, Enum)(value)
            case "instance":
                return self._instance(number, *nodes)
            case _ if tag in self._wire.builders:
                return self._wire.builders[tag](*self._values(nodes))
        return self._built(_codec(tag), number, nodes)

    def _built(self, codec: Codec, number: int, nodes: Sequence[Any]) -> Any:
        if codec.empty and number not in self.mutables:
            self._keep(number, codec.empty())
        new = codec.build(*self._values(nodes))
        if not codec.assign:
            return new
        if number not in self.mutables:
            return self._keep(number, new)
        if type(old := self.mutables[number]) is not type(new):
            raise self._wire.lose()
        codec.assign(old, new)
        return old

    def _instance(self, number: int, *nodes: Any) -> Any:
        kind, constant = self._values(nodes[:2])
        if number not in self.mutables:
            self._keep(number, built_in_base(self._shared(kind)).__new__(kind, *constant))
        self._shared(type(self.mutables[number]))
        instance, (content, *attributes) = self.mutables[number], self._values(nodes[2:])
        if content is not None:
            refill(instance, content)
        getattr(instance, "__dict__", {}).clear()
        for name, value in paired(*attributes).items():
            if not name.startswith("__"):
                object.__setattr__(instance, name, value)
        return instance

    def _shared(self, kind: Any, base: type = object) -> Any:
        if not (issubclass(kind, base) and self._wire.is_shared(kind)):
            raise self._wire.lose()
        return kind


def built_in_base(kind: type) -> Any:
    return next(base for base in kind.__mro__ if base.__module__ == "builtins")


def constant_of(value: Any) -> tuple[Any, ...]:
    """What the built-in base of a value's class was made from, if it is fixed from the start."""
    if issubclass(base := built_in_base(type(value)), BaseException):
        return tuple(base.__reduce__(value)[1])
    if base is str:
        return (str.__str__(value),)  # `str` itself would call the subclass's `__str__`
    return (base(value),) if base in IMMUTABLE else ()


def _instance_parts(value: Any) -> list[Any]:
    base, state = built_in_base(type(value)), object.__getstate__(value)
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    content = base(value) if base in (list, dict, set) else None
    return [type(value), constant_of(value), content, *flat((attributes or {}) | (slots or {}))]


def _codec(tag: str) -> Codec:
    return _BY_TAG.get(tag) or library_codec(tag)


def _short(digits: str) -> int:
    if len(digits) > _MAX_DIGITS:
        raise ValueError("too many digits")
    return int(digits)
