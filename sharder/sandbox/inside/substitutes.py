"""Substitutes for harmless calls that the kernel's rules cannot tell from harmful ones.

They are a courtesy to right code and no part of the confinement: undoing them gains nothing.
"""

import concurrent.futures
import multiprocessing
import multiprocessing.dummy
import multiprocessing.pool
import os
import pickle
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

CORES = 4
"""A pool with a thread for each core must not pass the limit on threads on a large machine."""
_RECURSIVE = 0
_multiprocessing = import_module("_multiprocessing")


def install(scratch: str) -> None:
    vars(_multiprocessing).update(SemLock=_SemLock)
    _use_threads_for_processes()
    for name in ("chmod", "utime"):  # `shutil.copy` and its kin end with these
        setattr(os, name, _skipped_within(scratch, getattr(os, name)))
    vars(os).update(
        listxattr=lambda *_, **__: [], cpu_count=lambda: CORES, process_cpu_count=lambda: CORES
    )


def _use_threads_for_processes() -> None:
    """So that code which starts workers is tested like any other."""
    maps = ("map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered", "apply_async")
    pool = _like_processes(multiprocessing.pool.ThreadPool, maps)
    executor = _like_processes(concurrent.futures.ThreadPoolExecutor, ("submit",))

    def new_pool(
        processes: Any = None, initializer: Any = None, initargs: Any = (), *_: Any, **__: Any
    ) -> Any:
        return pool(processes, initializer, initargs)

    def new_executor(
        max_workers: Any = None,
        mp_context: Any = None,
        initializer: Any = None,
        initargs: Any = (),
        **_: Any,
    ) -> Any:
        return executor(max_workers, "", initializer, initargs)

    vars(multiprocessing).update(Pool=new_pool, Process=multiprocessing.dummy.Process)
    type.__setattr__(multiprocessing.context.BaseContext, "Pool", staticmethod(new_pool))
    vars(concurrent.futures).update(ProcessPoolExecutor=new_executor)


def _like_processes(pool: type, methods: tuple[str, ...]) -> type:
    """A pool of threads that also refuses what could not be sent to a process, such as a lambda."""

    def checked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(self: Any, func: Any, *arguments: Any, **keywords: Any) -> Any:
            pickle.dumps(func)
            return method(self, func, *arguments, **keywords)

        return call

    return type(pool.__name__, (pool,), {name: checked(getattr(pool, name)) for name in methods})


def _skipped_within(scratch: str, change: Callable[..., None]) -> Callable[..., None]:
    def substitute(path: Any, *arguments: Any, **keywords: Any) -> None:
        if isinstance(path, int) or not Path(os.fsdecode(path)).resolve(True).is_relative_to(
            scratch
        ):
            change(path, *arguments, **keywords)

    return substitute


class _SemLock:
    """What `multiprocessing` makes its locks of, for threads. The real one is in /dev/shm."""

    SEM_VALUE_MAX = 2**31 - 1
    handle, name = 0, None

    def __init__(self, kind: int, value: int, maxvalue: int, *_: object) -> None:
        self.kind, self.maxvalue, self._value = kind, maxvalue, value
        self._changed = threading.Condition()
        self._owner, self._held = 0, 0

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        with self._changed:
            if not (self.kind == _RECURSIVE and self._is_mine()):
                if not self._changed.wait_for(lambda: self._value, timeout if block else 0):
                    return False
                self._value, self._owner = self._value - 1, threading.get_ident()
            self._held += 1
            return True

    def release(self) -> None:
        with self._changed:
            if self._value >= self.maxvalue:
                raise ValueError("semaphore or lock released too many times")
            self._held -= 1
            if self.kind != _RECURSIVE or not self._held:
                self._value += 1
                self._changed.notify()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _is_mine(self) -> bool:
        return self._held > 0 and self._owner == threading.get_ident()

    def _is_zero(self) -> bool:
        return not self._value

    def _count(self) -> int:
        return self._held

    def _get_value(self) -> int:
        return self._value
