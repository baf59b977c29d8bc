"""A Python callable as a model, for evaluating an agent."""

from sharder.errors import RequestFailed, SharderError, Stop
from sharder.models.adjustments import NO_LIMIT, NO_TEMPERATURE
from sharder.models.base import Model, Reply, Request
from sharder.models.fingerprint import fingerprint_of_callable, fingerprint_of_module
from sharder.models.prices import Price
from sharder.models.spec import PYTHON, Assistant, ModelSpec, Transport
from sharder.support.plugins import call_own, load_own, module_file

CODE_ADDRESS = "code "
"""Begins a function's address, which is a hash of its code."""


class FunctionModel(Model):
    """Calls `function(messages)`. A plain function is called from several threads at once."""

    def __init__(self, function: Assistant, name: str = "", price: Price | None = None) -> None:
        self.function, self.price = function, price
        self.name = name or getattr(function, "__name__", type(function).__name__).strip("<>")
        self.address = CODE_ADDRESS + fingerprint_of_callable(function)

    async def complete(self, request: Request) -> Reply:
        if request.tools:
            raise Stop(
                f"{self.name} is given messages alone, so it cannot run with --native-tools. "
                "Subclass sharder.Model, or step a sharder.Episode, which both get the tools."
            )
        messages = [message.copy() for message in request.messages]
        try:
            text = await call_own(self.function, messages)
        except Exception as error:
            raise RequestFailed(f"{self.name} raised {error!r}") from error
        if not isinstance(text, str):
            raise RequestFailed(f"{self.name} returned {type(text).__name__}, not str")
        return Reply.of(text, adjustments=(NO_TEMPERATURE, NO_LIMIT))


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
