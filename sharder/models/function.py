"""A Python callable as a model, for evaluating an agent or a mitigation."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from sharder.errors import RequestFailed, SharderError, Stop
from sharder.models.adjustments import NO_LIMIT, NO_TEMPERATURE
from sharder.models.base import Message, Model, Reply, Request
from sharder.models.fingerprint import fingerprint_of_callable, fingerprint_of_module
from sharder.models.prices import Price
from sharder.support.plugins import load_own, module_file

Assistant = Callable[[list[Message]], str | Awaitable[str]]
CODE_ADDRESS = "code "
"""Begins a function's address, which is a hash of its code."""


def imported_address(reference: str) -> str:
    """Of `MODULE:NAME`, without running the module."""
    return CODE_ADDRESS + fingerprint_of_module(module_file(reference), reference.partition(":")[0])


class FunctionModel(Model):
    """Calls `function(messages)`. A plain function is called from several threads at once."""

    def __init__(self, function: Assistant, name: str, price: Price | None = None) -> None:
        self.function, self.name, self.price = function, name, price
        self.address = CODE_ADDRESS + fingerprint_of_callable(function)
        # Threads start on demand, so the run's concurrency is the real limit.
        self._threads = ThreadPoolExecutor(4096, "assistant")

    @classmethod
    def imported(cls, reference: str, price: Price | None = None) -> Self:
        """Load `MODULE:NAME`, looking in the working directory too."""
        function = load_own(reference, "assistant")[0]
        if not callable(function):
            raise SharderError(f"{reference} is not callable.")
        model = cls(function, reference, price)
        model.address = imported_address(reference)
        return model

    async def complete(self, request: Request) -> Reply:
        if request.tools:
            raise Stop(
                f"{self.name} is given messages alone, so it cannot run with --native-tools. "
                "Subclass sharder.Model, or step a sharder.Episode, which both get the tools."
            )
        messages = [message.copy() for message in request.messages]
        try:
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(self._threads, self.function, messages)
            text = await result if inspect.isawaitable(result) else result
        except Exception as error:
            raise RequestFailed(f"{self.name} raised {error!r}") from error
        if not isinstance(text, str):
            raise RequestFailed(f"{self.name} returned {type(text).__name__}, not str")
        return Reply.of(text, adjustments=(NO_TEMPERATURE, NO_LIMIT))

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
