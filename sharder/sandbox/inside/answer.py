"""The process that runs an answer. It is given inputs, and never what is expected of it."""

import __future__

import ast
import atexit
import builtins
import copy
import dataclasses
import errno
import importlib
import inspect
import io
import numbers
import operator
import os
import pickle
import random
import signal
import sys
import threading
from collections import UserString
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from . import NOT_ALLOWED
from .mirrors import SPECIAL_METHODS
from .values import CODECS, IMMUTABLE
from .wire import Lost, Numbered, Untestable, Wire, built_in_base, constant_of

RECURSION_LIMIT = 50_000

_PRINT, _INPUT = print, input

# Contest sites import these for every solution, and so does LiveCodeBench.
_CONTEST_MODULES = "string re datetime collections heapq bisect copy math random statistics"
_CONTEST_MODULES += " itertools functools operator io sys json"


def _names_in(modules: str) -> dict[str, Any]:
    loaded = {name: importlib.import_module(name) for name in modules.split()}
    members = {
        name: getattr(module, name)
        for module in loaded.values()
        for name in getattr(module, "__all__", dir(module))
        if not name.startswith("_") and not hasattr(builtins, name)
    }
    return members | loaded


_TYPING = _names_in("typing")
_CONTEST = _TYPING | _names_in(_CONTEST_MODULES)


def _namespace(name: str, contest: bool) -> dict[str, Any]:
    random.seed(0)
    sys.setrecursionlimit(RECURSION_LIMIT)
    # The streams that were inherited remember what kind of file they were opened on.
    sys.stdin = sys.__stdin__ = open(0, encoding="utf-8", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", encoding="utf-8", closefd=False)  # type: ignore[misc]  # noqa: SIM115
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(_CONTEST if contest else _TYPING, exit=sys.exit, quit=sys.exit)
    return vars(module)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300].removesuffix(": ")


def _is_harmless_refusal(error: BaseException) -> bool:
    """Whether the sandbox refused what right code may ask for, so that no verdict is possible."""
    if not isinstance(error, PermissionError) or error.errno != errno.EPERM:
        return False
    if not isinstance(error.filename, str | os.PathLike):
        return False
    return Path(error.filename).resolve().is_relative_to(Path.home())  # the scratch folder


def _execute(code: str, namespace: dict[str, Any], echo: bool) -> None:
    if not echo:
        exec(compile(code, "<answer>", "exec"), namespace)
        return
    body = ast.parse(code, "<answer>").body
    exec(compile(ast.Module(body[:-1], []), "<answer>", "exec"), namespace)
    mode = "single" if body and isinstance(body[-1], ast.Expr) else "exec"
    last = ast.Interactive(body[-1:]) if mode == "single" else ast.Module(body[-1:], [])
    exec(compile(last, "<answer>", mode), namespace)


def run_program(job: dict[str, Any], errors: int) -> int:
    """Run a script on standard input. An exception is described in the file `errors`."""
    namespace, status = _namespace("__main__", contest=True), 0
    stdout = sys.stdout
    try:
        _execute(job["code"], namespace, job.get("echo", False))
    except SystemExit as exit:
        status = int(bool(exit.code))
    except BaseException as error:
        cause = NOT_ALLOWED if _is_harmless_refusal(error) else describe(error)
        os.write(errors, cause.encode(errors="replace"))
        with suppress(ValueError, OSError):
            stdout.flush()
        return 1
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not thread.daemon:
            thread.join()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, stdout):
        with suppress(ValueError, AttributeError):
            stream.flush()
    namespace.clear()  # a file that it opened on descriptor 1 is flushed as it goes
    return status


class _Functions:
    """An answer's definitions, and what the tests may ask of them."""

    def __init__(self, job: dict[str, Any], channel: int) -> None:
        self.job = job
        self.namespace = _namespace("answer", job["contest"])
        self.tests = tests = Tests(channel, self.namespace)
        own = self.load, self.entry, self.entry_of_pickle, self.lookup, self.redirect
        operations = tests.operations | {method.__name__: method for method in own}
        tests.operations = {name: self._watched(method) for name, method in operations.items()}

    def load(self, shared: set[str], definitions: list[str]) -> None:
        self.tests.shared |= shared
        exec(self.job["given"], self.namespace)
        self.tests.define(definitions)
        defining, flags = False, 0
        for node in ast.parse(self.job["code"], "<answer>").body:
            module = ast.Module([node], [])
            code = compile(module, "<answer>", "exec", flags, dont_inherit=True)
            if isinstance(node, ast.ImportFrom) and node.module == "__future__":
                flags |= code.co_flags & __future__.annotations.compiler_flag
            is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            # Examples after the definitions may be wrong, or ask for input, and cost nothing.
            with suppress(*([Exception] if defining and not is_definition else [])):
                exec(code, self.namespace)
            defining |= is_definition

    def entry(self, /, *arguments: Any, **keywords: Any) -> Any:
        """The function under test. A method gets a new instance for each call."""
        if len(order := self.job["order"]) == len(arguments):
            arguments = tuple(arguments[index] for index in order)
        owner, _, name = self.job["entry"].rpartition(".")
        function = getattr(self.namespace[owner](), name) if owner else self.namespace[name]
        return function(*arguments, **keywords)

    def entry_of_pickle(self, arguments: bytes) -> Any:
        return self.entry(*pickle.loads(arguments))

    def lookup(self, name: str) -> Any:
        if name not in self.namespace:
            raise NameError(f"the answer does not define {name}")
        return self.namespace[name]

    def redirect(self, write: Any, read: Any, print: Any, input: Any) -> None:
        """Follow the tests where they have replaced the console. None is for the usual."""
        sys.stdout = SimpleNamespace(write=write, flush=lambda: None) if write else sys.__stdout__
        sys.stdin = io.StringIO(read()) if read else sys.__stdin__
        vars(builtins).update(print=print or _PRINT, input=input or _INPUT)

    def _watched(self, operation: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*arguments: Any, **keywords: Any) -> Any:
            remaining = signal.setitimer(signal.ITIMER_PROF, self.job["seconds"])[0]
            try:
                return operation(*arguments, **keywords)
            except Exception as error:
                if _is_harmless_refusal(error):
                    raise Untestable(NOT_ALLOWED) from None
                raise
            finally:
                signal.setitimer(signal.ITIMER_PROF, remaining)
                self.tests.report_changes()

        return watched


def serve_functions(job: dict[str, Any], channel: int) -> int:
    """Do what the tests ask, one operation at a time, until they are done."""
    tests = _Functions(job, channel).tests
    try:
        tests.serve()
    except Untestable as error:
        tests.refuse(str(error))
    except (Lost, SystemExit):
        pass
    return 0


# The answer's end of the wire. An object that is not plain data stays here, under a number.


class Tests(Wire):
    def __init__(self, channel: int, namespace: dict[str, Any]) -> None:
        super().__init__(channel)
        self._namespace = namespace
        self._objects = Numbered()
        self._copies: dict[int, tuple[Any, int, bytes]] = {}
        """By id, what came as a pickle: the value, its number at the other end, and its state."""
        self._defined: set[str] = set()
        self.shared: set[str] = set()
        self.builders = {
            "own": self._objects.__getitem__,
            "shared": self._shared_class,
            "pickled": self._unpickled,
            "lent": self._lent,
        }
        self.operations = {
            "call": operator.call,
            "special": lambda own, name, /, *given, **named: getattr(own, name)(*given, **named),
            "await": lambda number: _run_coroutine(self._objects[number]),
            "data": _as_data,
            **{
                function.__name__: function
                for function in (getattr, setattr, iter, operator.getitem, copy.copy, copy.deepcopy)
            },
        }

    def define(self, sources: list[str]) -> None:
        for source in sources:
            if source not in self._defined:
                self._defined.add(source)
                try:
                    exec(source, self._namespace)
                except Exception as error:
                    raise Untestable(f"it cannot be given the tests' class: {error}") from None

    def report_changes(self) -> None:
        """A change to a value that came as a pickle has no way back."""
        for key, (value, _, state) in list(self._copies.items()):
            if _state(value) != state:
                del self._copies[key]
                self.ask("doubt", f"the tests cannot see how it changes a {type(value).__name__}")

    def is_stand_in(self, value: Any) -> bool:
        return isinstance(value, _Lent)

    def is_shared(self, kind: type) -> bool:
        return kind.__module__ == "answer" and kind.__name__ in self.shared

    def stand_in(self, value: Any) -> list[Any]:
        if self.is_stand_in(value):
            return ["lent", value.number]
        if id(value) in self._copies:
            return ["original", self._copies[id(value)][1]]
        if isinstance(value, type) and self.is_shared(value):
            return ["shared", value.__name__]
        number = self._objects.number(value)
        if inspect.iscoroutine(value):
            return ["coroutine", number]
        if isinstance(value, type):
            return ["class", number, *_described(value)]
        attributes = vars(value).items() if isinstance(value, Exception) else ()
        return ["object", number, type(value), constant_of(value), *attributes]

    def _shared_class(self, name: str, sources: list[str]) -> Any:
        self.define(sources)
        self.shared.add(name)
        if name not in self._namespace:
            raise Untestable(f"it cannot be given the tests' class {name}")
        return self._namespace[name]

    def _unpickled(self, number: int, pickled: bytes) -> Any:
        value = pickle.loads(pickled)
        self._copies[id(value)] = value, number, _state(value)
        return value

    def _lent(self, number: int, name: str, is_iterator: bool) -> "_Lent":
        return (_LentIterator if is_iterator else _LentFunction)(self, number, name)


class _Lent:
    """Something that stays in the tests' process."""

    def __init__(self, tests: Tests, number: int, name: str) -> None:
        self._tests, self.number, self.__name__ = tests, number, name

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            self._tests.ask("doubt", f"it cannot reach .{name} of the tests' {self.__name__}")
        raise AttributeError(name)


class _LentFunction(_Lent):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._tests.ask("call", self.number, *arguments, keywords=keywords)


class _LentIterator(_Lent):
    def __iter__(self) -> "_LentIterator":
        return self

    def __next__(self) -> Any:
        return self._tests.ask("next", self.number)


def _run_coroutine(coroutine: Any) -> Any:
    import asyncio  # only now, since each module that is loaded slows every fork

    return asyncio.run(coroutine)


def _state(value: Any) -> bytes:
    with suppress(Exception):
        return pickle.dumps(value)
    return b""


def _described(kind: type) -> list[Any]:
    """What `mirrors.mirror` takes. Methods that the stand-in inherits by itself are left out."""
    base = built_in_base(kind)
    base = base if base in IMMUTABLE or issubclass(base, Exception) else object
    methods = [
        name
        for name in (*SPECIAL_METHODS, "__dataclass_fields__")
        if _member(kind, name) not in (None, _member(base, name)) or name == "__repr__"
    ]
    fields = getattr(kind, "_fields", ()) if base is tuple else ()
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind)]
    return [str(kind.__module__), kind.__name__, kind.__bases__, tuple(methods), tuple(fields)]


def _member(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


_FORMS: list[tuple[Any, Callable[[Any], Any]]] = [
    (IMMUTABLE, lambda value: constant_of(value)[0]),
    (numbers.Integral, int),
    (numbers.Rational, lambda q: Fraction(int(q.numerator), int(q.denominator))),
    (numbers.Real, float),
    (numbers.Complex, complex),
    (UserString, str),
    (memoryview, bytes),
    (Mapping, dict),
    (Set, set),
    (Sequence, list),
]


def _as_data(value: Any) -> list[Any]:
    """A list with the plain value that an object stands for, or an empty one."""
    for kind, form in _FORMS:
        if isinstance(value, kind):
            return [form(value)]
    if hasattr(type(value), "__array__"):
        return [import_module("numpy").array(value)]
    codec = next((CODECS[base] for base in type(value).__mro__ if base in CODECS), None)
    return [codec.build(*codec.parts(value))] if codec else []
