"""The process that holds the tests and gives the verdict. It is confined too."""

import ast
import json
import math
import os
import pickle
import random
import re
import reprlib
import sys
import unittest
from contextlib import suppress
from numbers import Real
from types import CoroutineType, FunctionType, ModuleType
from typing import Any

from .answer import RECURSION_LIMIT, describe
from .mirrors import Mirror, Wrong
from .remote import TESTS, Answer, Definitions
from .wire import Lost, Untestable


class Broken(BaseException):
    """The tests could judge no answer."""


class _Failed:
    def __repr__(self) -> str:
        return "an error"


class Tester:
    def __init__(self, job: dict[str, Any], channel: int) -> None:
        self.job = job
        self.tree = ast.parse(tests := job.get("tests", ""))
        self.definitions = Definitions(tests, job.get("given", ""), job["missing"], job["own"])
        self.answer = Answer(channel, self.definitions)
        self.awaits = bool(re.search(r"\b(await|asyncio)\b", tests))
        self.last_call: tuple[Any, ...] = ()
        self.last_result: Any = _Failed()

    def verdict(self) -> dict[str, Any]:
        verdict: dict[str, Any] = {}
        with suppress(Lost):
            verdict = self._run()
        if self.answer.lost:
            return {"lost": True}
        doubt = self.answer.doubt_a_failure if verdict else self.answer.doubt_a_pass
        return {"untestable": doubt} if doubt and "broken" not in verdict else verdict

    def _run(self) -> dict[str, Any]:
        try:
            self.answer.ask("load", self.definitions.shared, self.definitions.wanted())
            self.run_cases() if "cases" in self.job else self.run_python()
        except Wrong as wrong:
            return {"failure": str(wrong)}
        except Broken as error:
            return {"broken": str(error)}
        except Untestable as error:
            return {"untestable": str(error)}
        except BaseException as error:
            return {} if self.answer.lost else self._blame(error)
        return {} if self.answer.calls else {"broken": "they never call the answer"}

    def _blame(self, error: BaseException) -> dict[str, Any]:
        if self.answer.raised is error:
            return {"failure": f"raised {describe(error)}"}
        if not self.answer.calls or isinstance(error, NameError | ImportError | PermissionError):
            return {"broken": describe(error)}
        is_assertion = isinstance(error, AssertionError)
        # A library's code may need the real object, and `type` sees through a stand-in.
        asks_type = re.search(r"\btype\(", self.job.get("tests", ""))
        if (kind := self.answer.library_object) and (asks_type or not is_assertion):
            return {
                "untestable": f"the tests need a {kind}, which cannot leave the answer's process"
            }
        cause = "" if is_assertion else f" ({describe(error)})"
        return {"failure": f"failed a test{cause}: {self._last()}"}

    def _last(self) -> str:
        return f"({_brief(list(self.last_call))[1:-1]}) gave {_brief(self.last_result)}"

    def candidate(self, /, *arguments: Any, **keywords: Any) -> Any:
        self.last_call, self.last_result = arguments, _Failed()
        if "cases" in self.job:  # they can be large, and nobody looks at them afterwards
            result = self.answer.call("entry_of_pickle", pickle.dumps(arguments))
        else:
            result = self.answer.call("entry", *arguments, keywords=keywords)
        if type(result) is CoroutineType and not self.awaits:
            try:
                result.send(None)
            except StopIteration as done:
                result = done.value
        self.last_result = result
        return result

    def run_cases(self) -> None:
        for given, output in self.job["cases"]:
            try:
                arguments = [_value(line) for line in given.split("\n") if line.strip()]
                expected = _value(output)
            except (ValueError, SyntaxError):
                raise Broken("a test's values are not JSON") from None
            if not matches(self.candidate(*arguments), expected):
                raise Wrong(f"failed a test: {self._last()}, not {_brief(expected)}")

    def run_python(self) -> None:
        random.seed(0)
        module = sys.modules[TESTS] = ModuleType(TESTS)
        namespace = vars(module)
        exec(self.job["given"], namespace)
        namespace |= {name: self._borrow(name) for name in self.job["borrowed"]}
        namespace |= {self.job["entry_point"]: self._entry(), "__same__": same}
        tree = ast.fix_missing_locations(Forgiving().visit(self.tree))
        exec(compile(tree, "<tests>", "exec"), namespace)
        called_already = self.answer.calls > 0
        for name, value in list(namespace.items()):
            if type(value) is FunctionType and value.__code__.co_filename == "<tests>":
                self._run_function(name, value, called_already)
            elif issubclass(type(value), type) and value.__module__ == TESTS:
                self._run_class(value)

    def _entry(self) -> Any:
        """What is under test: the answer's class of that name, or else a way to call it."""
        with suppress(NameError):
            if isinstance(own := self.answer.ask("lookup", self.job["entry_point"]), Mirror):
                return own
        return self.candidate

    def _borrow(self, name: str) -> Any:
        """A name that the tests use without defining: a module, or something of the answer's."""
        if name in sys.stdlib_module_names:
            return __import__(name)
        try:
            return self.answer.ask("lookup", name)
        except NameError:  # it fails only if the tests come to use it
            return lambda *_, **__: self.answer.ask("lookup", name)

    def _run_function(self, name: str, function: Any, called_already: bool) -> None:
        required = function.__code__.co_argcount - len(function.__defaults__ or ())
        if name == "check" and required == 1 and not called_already:
            function(self.candidate)
        elif name.startswith("test") and not required:
            function()
        elif name.startswith("test_") and not called_already:
            raise Broken(f"{name} takes arguments, and pytest's fixtures are not supported")

    def _run_class(self, kind: type) -> None:
        if issubclass(kind, unittest.TestCase):
            for test in unittest.defaultTestLoader.loadTestsFromTestCase(kind):
                unittest.TestSuite([test]).debug()
        elif kind.__name__.startswith("Test"):
            for name in filter(lambda name: name.startswith("test"), vars(kind)):
                getattr(kind(), name)()


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text.strip())


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() < 10_000 else "<a huge integer>"


_brief = _Brief().repr


def run(job: dict[str, Any], channel: int) -> int:
    """Writes the verdict to standard output, which the tests themselves cannot print to."""
    sys.setrecursionlimit(RECURSION_LIMIT)
    verdict = os.dup(1)
    os.dup2(2, 1)
    os.write(verdict, json.dumps(Tester(job, channel).verdict()).encode())
    return 0


# Equality that forgives rounding in floats, and nothing else

ROUNDING = 1e-9
CONTEST_TOLERANCE = 1e-6


def same(a: Any, b: Any) -> Any:
    """Python's `==`, for tests that are written in Python."""
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=ROUNDING / 1000, abs_tol=ROUNDING / 1000)
    if any(type(whole) is int and isinstance(near, float) for whole, near in ((a, b), (b, a))):
        return a == b or (max(abs(a), abs(b)) < 1 / ROUNDING and abs(a - b) < ROUNDING)
    if type(a) is type(b) and isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if type(a) is type(b) is dict:
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return a == b


def matches(got: Any, expected: Any) -> bool:
    """For an expected value from JSON, which has no tuples and prints floats to a few places."""
    if type(got).__module__ == "numpy" and hasattr(type(got), "tolist"):
        got = got.tolist()
    if isinstance(expected, list) and isinstance(got, list | tuple):
        with suppress(ValueError):  # an array among the elements
            if got == expected:
                return True
        return len(got) == len(expected) and all(map(matches, got, expected))
    if isinstance(expected, float) and isinstance(got, Real):
        return close(got, expected)
    return bool(same(got, expected))


def close(got: Any, expected: float) -> bool:
    # LeetCode rounds what it expects to five places.
    return abs(got) < 1e308 and math.isclose(got, expected, rel_tol=CONTEST_TOLERANCE, abs_tol=1e-5)


class Forgiving(ast.NodeTransformer):
    """Turns `assert a == b` into `assert __same__(a, b)`."""

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        match node.test:
            case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                node.test = ast.Call(ast.Name("__same__", ast.Load()), [left, right], [])
        return node
