"""Loads code by name, be it ours, another package's or the user's own, and calls the user's."""

import asyncio
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from sharder.errors import SharderError, Stop

T = TypeVar("T")


def load_named(name: str, built_in: dict[str, str], noun: str, kind: type[T]) -> T:
    group = f"sharder.{noun}s"
    if name in built_in:
        point = EntryPoint(name, built_in[name], group)
    elif name in (plugged := entry_points(group=group)).names:
        point = plugged[name]
    else:
        known = ", ".join([*built_in, *sorted(plugged.names)])
        raise SharderError(f'There is no {noun} "{name}". The {noun}s are {known}.')
    try:
        instance = point.load()()
    except Exception as error:
        raise SharderError(f"Cannot load the {noun} {name} ({point.value}): {error!r}") from error
    if not isinstance(instance, kind):
        raise SharderError(f"{point.value} is not a subclass of sharder.{kind.__name__}.")
    if (own := getattr(instance, "name", None)) != name:
        raise SharderError(f'{point.value} is registered as "{name}", but its name is "{own}".')
    return instance


def load_own(reference: str, noun: str) -> tuple[Any, Path | None]:
    """What the user named as MODULE:NAME, and its file. That may be in the working directory."""
    module_name, _, name = reference.partition(":")
    if not module_name or not name or module_name.endswith(".py"):
        raise Stop(
            f"Cannot load the {noun} {reference}. Name it as MODULE:NAME: my_code:run is the "
            "function run in my_code.py."
        )
    _look_here_too()
    try:
        module = importlib.import_module(module_name)
        found = attrgetter(name)(module)
    except (Exception, SystemExit) as error:
        raise Stop(f"Cannot load the {noun} {reference}: {error!r}") from error
    return found, Path(file) if (file := getattr(module, "__file__", None)) else None


async def call_own(
    function: Callable[..., object], *arguments: object, on: ThreadPoolExecutor | None = None
) -> object:
    """A user's function, plain or async. Whatever goes wrong in it raises an `Exception`."""

    def call() -> object:
        try:
            return function(*arguments)
        except StopIteration as error:  # no future can carry this one
            raise RuntimeError(repr(error)) from error

    try:
        result = await asyncio.wrap_future((on or _threads(os.getpid())).submit(call))
        return await result if inspect.isawaitable(result) else result
    except (SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError(repr(error)).with_traceback(error.__traceback__) from error


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """They start on demand, so a job's concurrency is the real limit. A fork inherits none."""
    return ThreadPoolExecutor(4096, "own")


def module_file(reference: str) -> Path | None:
    """The file that `load_own` would run. What is wrong with a reference is for that to say."""
    _look_here_too()
    try:
        spec = importlib.util.find_spec(reference.partition(":")[0])
    except (ImportError, ValueError):
        return None
    return Path(spec.origin) if spec and spec.origin else None


def _look_here_too() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
