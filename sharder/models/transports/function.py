"""A Python callable as a model, for evaluating an agent."""

import copy
import inspect
import traceback
from functools import partial
from pathlib import Path

from sharder.errors import RequestFailed, SharderError, Stop
from sharder.models.adjustments import NO_LIMIT, NO_TEMPERATURE
from sharder.models.base import Model, Reply, Request
from sharder.models.fingerprint import fingerprint_of_callable, fingerprint_of_module
from sharder.models.prices import Price
from sharder.models.spec import PYTHON, Assistant, ModelSpec, Transport
from sharder.models.transports.completion import as_reply
from sharder.support.plugins import call_own, load_own, module_file

CODE_ADDRESS = "code "
"""Begins a function's address, which is a hash of its code."""


class FunctionModel(Model):
    """Calls `function(messages)`, with `tools` too if it has that parameter.

    A plain function is called from several threads at once.
    """

    def __init__(self, function: Assistant, name: str = "", price: Price | None = None) -> None:
        self.function, self.price = function, price
        self.name = name or getattr(function, "__name__", type(function).__name__).strip("<>")

    @property
    def address(self) -> str:  # type: ignore[override]
        """As it is now: a notebook may change what the function reads between two runs."""
        return CODE_ADDRESS + fingerprint_of_callable(self.function)

    async def complete(self, request: Request) -> Reply:
        takes_tools = _takes_tools(self.function)
        if request.tools and not (takes_tools or request.runs_tools):
            raise Stop(f"For --native-tools, give {self.name} a parameter `tools`.")
        offered = {"tools": copy.deepcopy(list(request.tools))} if takes_tools else {}
        messages = copy.deepcopy(list(request.messages))
        try:
            given = await call_own(partial(self.function, **offered), messages)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            raise RequestFailed(f"{self.name} raised {error!r} ({place})") from error
        try:
            return as_reply(given).replace(adjustments=(NO_TEMPERATURE, NO_LIMIT))
        except SharderError as error:
            raise RequestFailed(f"{self.name} returned {type(given).__name__}. {error}") from None


def _takes_tools(function: Assistant) -> bool:
    try:
        return "tools" in inspect.signature(function).parameters
    except ValueError:  # some callables that are written in C have no signature
        return False


class Imported(Transport):
    """`python:MODULE:NAME`, which `--assistant` names. The module runs only when it is opened."""

    def __init__(self, spec: ModelSpec) -> None:
        self.name, self.price = spec.name.removeprefix(PYTHON), spec.price
        code = fingerprint_of_module(module_file(self.name), self.name.partition(":")[0])
        self.address = CODE_ADDRESS + code

    def open(self) -> None:
        if not callable(function := load_own(self.name, "assistant")[0]):
            raise SharderError(f"{self.name} is not callable.")
        self._function = FunctionModel(function, self.name)

    async def complete(self, request: Request) -> Reply:
        return await self._function.complete(request)
