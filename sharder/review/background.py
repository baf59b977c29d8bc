"""Slow work in a process of its own: the free checks, and a model's new draft.

A thread would not do: importing `torch` holds the interpreter's lock long enough to stall the
keys, and a thread cannot be stopped when the reviewer quits.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from sharder.errors import SharderError
from sharder.records import ShardedInstruction
from sharder.review.decisions import ReviewSession
from sharder.review.jobs import recheck
from sharder.support.processes import ChildProcess

T = TypeVar("T")
NICENESS = 5  # on a busy machine, the keys come first


class Background:
    """Runs one call at a time, and keeps what it has loaded."""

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


class Rechecker:
    """Runs the free checks while the reviewer works."""

    def __init__(self, session: ReviewSession, on_done: Callable[[str], None]) -> None:
        """`on_done` is given what went wrong, or an empty text."""
        self._session, self._on_done = session, on_done
        self._background = Background()
        self._waiting: dict[str, ShardedInstruction] = {}
        self._failed: set[str] = set()
        self._asked = asyncio.Event()

    def request(self, instruction: ShardedInstruction) -> bool:
        """Have it checked if it needs that. Returns whether a check is on its way."""
        if instruction.checked or instruction.content in self._failed:
            return False
        self._waiting.pop(instruction.id, None)
        self._waiting[instruction.id] = instruction
        self._asked.set()
        return True

    async def run(self) -> None:
        try:
            # A check that nobody needs loads the models before the first edit does.
            if (first := self._session.current) and not self._waiting:
                with suppress(SharderError):
                    await self._background.call(recheck, first)
            while await self._asked.wait():
                self._asked.clear()
                while self._waiting:
                    await self._check(self._waiting.popitem()[1])  # the one on the screen first
        finally:
            self._background.stop()

    async def _check(self, instruction: ShardedInstruction) -> None:
        try:
            verdicts = await self._background.call(recheck, instruction)
            self._session.add_verdicts(instruction.id, verdicts)
        except (SharderError, OSError) as error:
            self._failed.add(instruction.content)
            self._on_done(f"Cannot check {instruction.id}: {error}")
        else:
            self._on_done("")
