"""The tests' end of the wire to the answer's process. Nothing from there is trusted."""

import ast
import builtins
import gc
import operator
import pickle
import re
import sys
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from . import mirrors
from .values import CODECS
from .wire import Lost, Numbered, Untestable, Wire

TESTS = "__tests__"
"""The name of the module that the tests run in."""
WATCHED_ATTRIBUTES = 8
WATCHED_BYTES = 100_000


class Definitions:
    """The tests' own classes and imports, which the answer may use as if both were in one file.

    The answer is sent the source only of what it names or is handed, and never of a value.
    """

    def __init__(self, tests: str, given: str, missing: Iterable[str], own: Iterable[str]) -> None:
        """`missing` are the names that the answer uses and lacks, and `own` those that it has."""
        self._statements = _statements(tests)
        self._missing = sorted(missing)
        named = self._statements.keys() & {*self._missing, *own}
        self.shared = {*_statements(given), *named}
        """The names of the classes whose instances the answer may send as the tests' own."""
        self._classes: dict[str, type] = {}

    def wanted(self) -> list[str]:
        return self._sources(self._missing)

    def share(self, kind: type) -> list[str]:
        """The statements that define a class. There are none for one that the prompt gives."""
        self._classes[kind.__name__] = kind
        self.shared.add(kind.__name__)
        return self._sources([kind.__name__])

    def class_named(self, name: str) -> type:
        if name in self.shared and name not in self._classes:
            for kind in gc.get_objects():  # it may be defined inside a function
                is_class = issubclass(type(kind), type)
                if is_class and (kind.__module__, kind.__name__) == (TESTS, name):
                    self._classes[name] = kind
        if name not in self._classes:
            raise Untestable(f"it returns a {name} before the tests have defined that class")
        return self._classes[name]

    def _sources(self, names: Iterable[str]) -> list[str]:
        """Each after those that it mentions."""
        seen, sources = set[str](), list[str]()

        def add(name: str) -> None:
            if name in self._statements and name not in seen:
                seen.add(name)
                for word in re.findall(r"\w+", self._statements[name]):
                    add(word)
                sources.append(self._statements[name])

        for name in names:
            add(name)
        return sources


def _statements(code: str) -> dict[str, str]:
    """Those that import a name or make a class, by that name."""
    found = {}
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.ClassDef(name=name) if not name.startswith("Test"):
                found[name] = ast.unparse(node)
            case ast.Assign([ast.Name(name)], ast.Call(args=[ast.Constant(first), *_])):
                if name == first:  # as with `namedtuple` and `Enum`
                    found[name] = ast.unparse(node)
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    found[(alias.asname or alias.name).partition(".")[0]] = ast.unparse(node)
    return found


@dataclass
class _Fetched:
    """A copy of an attribute, which the tests may change: `node.children.append(leaf)`."""

    owner: Any
    name: str
    value: Any
    fingerprint: bytes


class Answer(Wire):
    def __init__(self, channel: int, definitions: Definitions) -> None:
        super().__init__(channel)
        self._definitions = definitions
        self._remotes: dict[int, Any] = {}
        self._remote_numbers: dict[int, int] = {}
        self._lent = Numbered()
        self._pickled = Numbered()
        self._fetched: deque[_Fetched] = deque(maxlen=WATCHED_ATTRIBUTES)
        self._usual_console = self._console = _console()
        self.calls = 0
        self.lost = False
        self.used_by_name: set[int] = set()
        """The ids of the stand-ins whose attributes the tests have used."""
        self.library_object = ""
        """The class of the latest stand-in for an object of a library's class, or of a subclass."""
        self.doubt_a_pass = self.doubt_a_failure = ""
        """Why that outcome of the tests would not show what the answer is worth."""
        self.builders = {
            "class": self._class,
            "shared": definitions.class_named,
            "object": self._object,
            "coroutine": self._coroutine,
            "lent": self._lent.__getitem__,
            "original": self._pickled.__getitem__,
        }
        # Not `getattr`, which would lead from a function of the tests' to all that they hold.
        self.operations = {
            "call": self._call_back,
            "next": lambda number: next(self._lent[number]),
            "doubt": self._doubt,
        }

    def ask(self, operation: str, *arguments: Any, keywords: Any = None) -> Any:
        for fetched in list(self._fetched):
            if (now := self.fingerprint(fetched.value)) != fetched.fingerprint:
                fetched.fingerprint = now
                super().ask("setattr", fetched.owner, fetched.name, fetched.value)
        return super().ask(operation, *arguments, keywords=keywords)

    def attribute(self, owner: Any, name: str) -> Any:
        value = self.ask("getattr", owner, name)
        is_mutable = type(value) in CODECS and CODECS[type(value)].assign
        if is_mutable and len(fingerprint := self.fingerprint(value)) < WATCHED_BYTES:
            self._fetched.append(_Fetched(owner, name, value, fingerprint))
        return value

    def call(self, operation: str, *arguments: Any, keywords: Any = None) -> Any:
        """Like `ask`, for what may print or read, and counts as a call of the answer."""
        self.calls += 1
        if any(map(operator.is_not, now := _console(), self._console)):
            self._console = now
            self.ask("redirect", *self._redirections())
        return self.ask(operation, *arguments, keywords=keywords)

    def lose(self) -> Lost:
        self.lost = True
        return super().lose()

    def is_stand_in(self, value: Any) -> bool:
        return id(value) in self._remote_numbers

    def is_shared(self, kind: type) -> bool:
        return kind.__module__ == TESTS and not isinstance(kind, mirrors.Mirror)

    def stand_in(self, value: Any) -> list[Any]:
        if self.is_stand_in(value):
            return ["own", self._remote_numbers[id(value)]]
        if isinstance(value, type) and self.is_shared(value):
            return ["shared", value.__name__, self._definitions.share(value)]
        if not isinstance(value, Iterator):
            with suppress(Exception):
                if TESTS.encode() not in (pickled := pickle.dumps(value)):
                    return ["pickled", self._pickled.number(value), pickled]
        name = str(getattr(value, "__name__", type(value).__name__))
        return ["lent", self._lent.number(value), name, isinstance(value, Iterator)]

    def _redirections(self) -> list[Callable[..., Any] | None]:
        """A way to write, read, `print` and `input`, for each that the tests have replaced."""
        ways: list[Callable[..., Any]] = [
            lambda text: sys.stdout.write(text),
            lambda: sys.stdin.read(),
            lambda *values, **options: print(*values, **options),
            lambda *prompt: input(*prompt),
        ]
        states = zip(ways, self._console, self._usual_console, strict=True)
        return [None if now is usual else way for way, now, usual in states]

    def _call_back(self, number: int, /, *arguments: Any, **keywords: Any) -> Any:
        return self._lent[number](*arguments, **keywords)

    def _doubt(self, reason: str) -> None:
        self.doubt_a_failure = str(reason)

    def _class(self, number: int, *description: Any) -> Any:
        if number not in self._remotes:
            kind = mirrors.mirror(self, *description)
            return self._keep(number, kind) if isinstance(kind, mirrors.Mirror) else kind
        return self._remotes[number]

    def _object(self, number: int, kind: type, constant: tuple[Any, ...], *attributes: Any) -> Any:
        if number in self._remotes:
            return self._remotes[number]
        is_mirror = isinstance(kind, mirrors.Mirror)
        if not (is_mirror or issubclass(kind, Exception) or kind is object):
            raise Untestable(f"a {kind.__name__} cannot be copied from the answer's process")
        made = mirrors.instance(kind, constant)
        if attributes and not is_mirror:
            vars(made).update(attributes)
        if is_mirror and (module := made.__class__.__module__) != "answer":
            is_pythons_own = kind.__module__ == module == "builtins"  # such as a generator
            self.library_object = self.library_object if is_pythons_own else kind.__name__
        return self._keep(number, made)

    def _coroutine(self, number: int) -> Coroutine[Any, Any, Any]:
        async def outcome() -> Any:
            return self.ask("await", number)

        return outcome()

    def _keep(self, number: int, remote: Any) -> Any:
        self._remotes[number], self._remote_numbers[id(remote)] = remote, number
        return remote


def _console() -> tuple[Any, ...]:
    return sys.stdout, sys.stdin, builtins.print, builtins.input
