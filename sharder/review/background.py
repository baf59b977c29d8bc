"""Slow work in a process of its own.

A thread would not do: importing `torch` holds the interpreter's lock long enough to stall the
keys, and a thread cannot be stopped when the reviewer quits.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sharder.support.processes import ChildProcess

T = TypeVar("T")
NICENESS = 5  # on a busy machine, the keys come first


class Background:
    def __init__(self) -> None:
        self._child = ChildProcess(prepare=_give_way)

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Any failure is raised as a `SharderError`."""
        return await asyncio.to_thread(partial(self._child.call, function, *arguments))

    def stop(self) -> None:
        """Abandon the call that is under way."""
        self._child.close()
        self._child = ChildProcess(prepare=_give_way)


def _give_way() -> None:
    if sys.platform != "win32":
        os.nice(NICENESS)
