"""Calling functions in a child process, for work that a thread could not be stopped in.

`multiprocessing` will not do. Its `spawn` runs the user's script again unless that has a `__main__`
guard, and its `fork` is unsafe beside threads.
"""

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, BinaryIO, TypeVar, cast

from sharder.errors import SharderError

T = TypeVar("T")

# The child must find this copy of sharder, and no module in the user's folder.
_BOOT = f"""
import sys
if sys.argv[1] not in sys.path:
    sys.path.insert(0, sys.argv[1])
from {__name__} import _serve
_serve()
"""
_COMMAND = [sys.executable, "-P", "-c", _BOOT, str(Path(__file__).parents[2])]
_OUT_OF_TIME = 1 if sys.platform == "win32" else -signal.SIGPROF


class ChildFailed(SharderError):
    """The function raised an exception, or its process ended."""


class OutOfTime(ChildFailed):
    """The function used up its time, which ended its process."""


class ChildProcess:
    """Runs one call at a time, for any thread, and keeps what it has loaded.

    It starts on first use, and again if it has ended. Each time, it first calls `prepare`.
    It does not outlive this object, or this process.
    """

    def __init__(self, prepare: Callable[[], object]) -> None:
        self._prepare = prepare
        self._turn = threading.Lock()
        self._process: Popen[bytes] | None = None
        self._end: Callable[[], object] = lambda: None
        self._closed = False

    def call(
        self, function: Callable[..., T], *arguments: object, cpu_seconds: float | None = None
    ) -> T:
        """The child imports `function` by its name. A busy machine uses up no `cpu_seconds`."""
        with self._turn:
            if self._process is None or self._process.poll() is not None:
                self._start()
            return cast(T, self._exchange(function, arguments, cpu_seconds))

    def close(self) -> None:
        """For good, and from any thread. A call that is under way fails."""
        self._closed = True
        self._end()

    def _start(self) -> None:
        self._end()
        # In a session of its own, since Ctrl-C is for the command, or for the user's editor.
        self._process = Popen(
            _COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
        )
        self._end = weakref.finalize(self, _kill, self._process)
        if self._closed:  # looked at only now, so that no `close` can fall in between
            self._end()
        try:
            self._exchange(self._prepare, (), None)
        except ChildFailed:
            self._end()
            raise

    def _exchange(
        self, function: Callable[..., Any], arguments: tuple[object, ...], seconds: float | None
    ) -> Any:
        process, job = self._process, pickle.dumps((function, arguments, seconds))
        assert process and process.stdin and process.stdout
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            failure, result = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self._end()
            if (status := process.wait()) == _OUT_OF_TIME and seconds:
                raise OutOfTime(f"it took more than {seconds:g} s of CPU time") from None
            raise ChildFailed(f"its process ended with exit status {status}") from None
        except BaseException:
            self._end()  # or this call's result would be taken for the next one's
            raise
        if failure is not None:
            raise ChildFailed(failure)
        return result


def _kill(process: Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


# The child's side


def _serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):  # what a library reads or prints must not get between the calls
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # SQLite would take it for a timeout
    jobs = queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    while True:
        replies.write(_outcome(jobs.get()))
        replies.flush()


def _listen(requests: BinaryIO, jobs: queue.SimpleQueue[bytes]) -> None:
    """In a thread, so that the parent's death is noticed in the middle of a call too."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)


def _outcome(job: bytes) -> bytes:
    try:
        function, arguments, seconds = pickle.loads(job)
        _limit_time(seconds or 0)
        return pickle.dumps((None, function(*arguments)))
    except Exception as error:
        return pickle.dumps((str(error) if isinstance(error, SharderError) else repr(error), None))
    finally:
        _limit_time(0)


def _limit_time(seconds: float) -> None:
    """It ends the process, since Python cannot interrupt a long step in C. 0 lifts the limit."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:  # Windows has no timer of CPU time
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()
