"""The process that runs an answer. It is given inputs, and never what is expected of it."""

import __future__

import ast
import atexit
import builtins
import errno
import importlib
import io
import os
import pickle
import random
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .objects import Tests
from .reasons import NOT_ALLOWED
from .wire import Lost, Untestable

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


def run_program(job: dict[str, Any], errors: int) -> int:
    """Run a script on standard input. An exception is described in the file `errors`."""
    namespace, status = _namespace("__main__", contest=True), 0
    stdout = sys.stdout
    try:
        exec(compile(job["code"], "<answer>", "exec"), namespace)
    except SystemExit as exit:
        status = int(bool(exit.code))
    except BaseException as error:
        cause = NOT_ALLOWED if _is_harmless_refusal(error) else describe(error)
        os.write(errors, cause.encode(errors="replace"))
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
