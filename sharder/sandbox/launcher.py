"""Starting confined processes, from any thread.

This does not use `support.processes`, which trusts its child: it unpickles the replies, passes on
the environment with its keys, and reuses the process. Here a reply is only ever read as JSON, the
environment is empty, and each job gets a fresh fork that has seen no other job's tests.
"""

import atexit
import json
import logging
import os
import selectors
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from sharder.errors import ScoringError, Stop
from sharder.records import Json

log = logging.getLogger(__name__)

_BOOT = """
import sys
sys.path += sys.argv[1:]
from inside.keeper import serve
sys.path.pop()
del sys.argv[1:]
serve()
"""
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # the order of a set must not decide a score
    "PYTHONUTF8": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # each arena would take 64 MB of the memory limit
}
_HALT_SECONDS = 0.1
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "PYTHONHOME")


@dataclass(frozen=True)
class Limits:
    cpu_seconds: int
    idle_seconds: float
    """Time asleep or blocked, and its caller's CPU time. Waiting for a core is free."""
    memory_bytes: int = 2 << 30


class _Server:
    """The process that the others are forked from. It is started when needed, again if it died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self.stop)

    def request(self, descriptors: list[int]) -> None:
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self.stop()
                self._running = self._start()
            socket.send_fds(self._running[1], [b"."], descriptors)

    def stop(self) -> None:
        if self._running:
            (process, requests), self._running = self._running, None
            requests.close()
            process.kill()
            process.wait()

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        packages = {*site.getsitepackages(), site.getusersitepackages()}
        path = [*(folder for folder in sys.path if folder in packages), str(Path(__file__).parent)]
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-BPS", "-c", _BOOT, *path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=_ENVIRONMENT | {k: os.environ[k] for k in _NEEDED_TO_START if k in os.environ},
                start_new_session=True,
            )
        return process, ours


_server = _Server()


@dataclass(frozen=True)
class Process:
    pid: int
    scratch: Path
    _report: Callable[[], Json]
    _stdout: BinaryIO

    def wait(self) -> str | None:
        """Why it failed, such as "ran out of time", or None if it ended well."""
        failure: str | None = self._report().get("failure")
        return failure

    def output(self) -> str:
        self._stdout.seek(0)
        return self._stdout.read().decode(errors="replace")


@dataclass(frozen=True)
class Sandbox:
    isolated: bool = True
    """If not, only the limits and the empty environment are left."""
    halted: threading.Event = field(default_factory=threading.Event)
    """Set it, from any thread, to end what is running. Whoever waits gets a `ScoringError`."""

    @contextmanager
    def start(
        self,
        role: str,
        job: Json,
        limits: Limits,
        *channel: int,
        stdin: str | None = None,
        caller: Process | None = None,
    ) -> Iterator[Process]:
        """Run a role of `inside.keeper`. The process does not outlive the block.

        One that has a `caller` works in the caller's scratch folder, and what it prints is dropped.
        """
        try:
            with ExitStack() as stack:
                scratch = caller.scratch if caller else _scratch_folder(stack)
                given, stdout = _streams(stack, scratch, stdin, quiet=caller is not None)
                control, keepers_end = map(stack.enter_context, socket.socketpair())
                order = {"role": role, "scratch": str(scratch), "isolated": self.isolated}
                order |= asdict(limits) | {"caller": caller and caller.pid}
                control.sendall(json.dumps(order).encode() + b"\n")
                with keepers_end, tempfile.TemporaryFile() as details:
                    details.write(json.dumps(job).encode())
                    details.seek(0)
                    files = (keepers_end, details, given, stdout)
                    _server.request([*(file.fileno() for file in files), *channel])
                stack.callback(_dismiss, control)
                report = partial(self._next_report, control)
                yield Process(report()["pid"], scratch, report, stdout)
        except OSError as error:
            raise ScoringError(f"the sandbox failed: {error}") from error

    def _next_report(self, control: socket.socket) -> Json:
        """A keeper says when its process has started, and how it ended."""
        with selectors.DefaultSelector() as selector:
            selector.register(control, selectors.EVENT_READ)
            while not self.halted.is_set() and not selector.select(_HALT_SECONDS):
                pass
        if self.halted.is_set():
            raise ScoringError("it was interrupted")
        with control.makefile("rb", buffering=0) as reports:  # a buffer would take the next one
            report: Json = json.loads(
                reports.readline() or '{"fault": "it ended without a report"}'
            )
        if "fault" in report:
            raise ScoringError(f"the sandbox failed: {report['fault']}")
        return report


def _scratch_folder(stack: ExitStack) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="sharder-", ignore_cleanup_errors=True)
    return Path(stack.enter_context(folder)).resolve()


def _streams(
    stack: ExitStack, scratch: Path, stdin: str | None, quiet: bool
) -> tuple[BinaryIO, BinaryIO]:
    """A program's are in its folder, so it can open /dev/stdin. A verdict is out of all reach."""
    if stdin is None:
        printed = Path(os.devnull).open("w+b") if quiet else tempfile.TemporaryFile()  # noqa: SIM115
        return stack.enter_context(Path(os.devnull).open("rb")), stack.enter_context(printed)
    (scratch / "stdin").write_bytes(stdin.encode(errors="replace"))
    given = stack.enter_context((scratch / "stdin").open("rb"))
    return given, stack.enter_context((scratch / "stdout").open("w+b"))


def _dismiss(control: socket.socket) -> None:
    with suppress(OSError):
        control.shutdown(socket.SHUT_WR)
        while control.recv(1024):  # the keeper hangs up once the process is gone
            pass


def open_sandbox(unsafe_no_sandbox: bool = False) -> Sandbox:
    """Raises `Stop` if code cannot be confined here, unless the user accepts that."""
    if not hasattr(os, "fork"):
        raise Stop("Code cannot be run on this system. On Windows, use WSL 2.")
    if (problem := _problem()) is None:
        return Sandbox()
    if not unsafe_no_sandbox:
        raise Stop(
            f"There is no sandbox here for the model's code: {problem}.\nIt needs macOS, or Linux "
            "5.13 or later with Landlock. On a machine that you can afford to lose, such as a "
            "throwaway container, --unsafe-no-sandbox runs the code without one."
        )
    _warn_once(problem)
    return Sandbox(isolated=False)


@cache
def _problem() -> str | None:
    """The sandbox is tried before it is trusted."""
    with tempfile.NamedTemporaryFile() as bait:
        try:
            with Sandbox().start("probe", {"bait": bait.name}, Limits(10, 60)) as probe:
                failure, allowed = probe.wait(), probe.output().splitlines()
        except ScoringError as error:
            return str(error).removeprefix("the sandbox failed: ")
    if failure:
        return f"a trial {failure}"
    return f"it does not stop {', '.join(allowed)}" if allowed else None


@cache
def _warn_once(problem: str) -> None:
    log.warning("The model's code runs without a sandbox: %s.", problem)
