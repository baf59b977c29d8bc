"""The one event loop. It has a thread of its own, so scripts, notebooks and threads all use it.

Connections and locks belong to the loop that made them, so they can outlive a call. And Ctrl-C
reaches only the thread that waits, so it never lands between a reply and its storing.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

THREAD = "sharder"
WAKING_SECONDS = 0.05
"""Python sees a signal that went to another thread only when the main one wakes."""

_starting = threading.Lock()
_loops: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """After Ctrl-C, it cancels the work and lets it clean up, or it would go on spending."""
    outcome, ended = Future[T](), SimpleQueue[None]()

    async def report() -> None:
        try:
            outcome.set_result(await work)
        except BaseException as error:
            outcome.set_exception(error)
        ended.put(None)

    def wait() -> None:  # on a queue, since an interruption can break the waits of `threading`
        while not outcome.done():
            with suppress(Empty):
                ended.get(timeout=WAKING_SECONDS)

    running = asyncio.run_coroutine_threadsafe(report(), current_loop())
    try:
        wait()
    except BaseException:
        running.cancel()
        wait()
        raise
    return outcome.result()


async def run_async(work: Coroutine[Any, Any, T]) -> T:
    """From any other loop."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, current_loop()))


def uninterrupted(action: Callable[[], None]) -> None:
    """Ctrl-C waits until it is done."""

    async def act() -> None:
        action()

    run_sync(act())


def current_loop() -> asyncio.AbstractEventLoop:
    """A forked child inherits no thread, and user code on the loop cannot wait for that loop."""
    caller = threading.current_thread().name
    name = f"{caller}+" if caller.rstrip("+") == THREAD else THREAD
    with _starting:
        if (loop := _loops.get((os.getpid(), name))) is None:
            loop = _loops[os.getpid(), name] = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=[loop], name=name, daemon=True).start()
    return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these also throws it out of the loop. Its caller still gets it.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
