"""Starts confined processes, enforces what the kernel does not, and reports how each ended.

The server is a warm Python that forks a keeper for each request, since starting a new one takes
far longer. It never reads a job, so a process that it forks holds no other job's tests in memory.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import OUT_OF_TIME, WROTE_TOO_MUCH, answer, confine, tester

TICK_SECONDS = 0.05
MAX_DESCRIPTORS = 8
MAX_THREADS = 64
MAX_SCRATCH_BYTES = 256 << 20
MAX_SCRATCH_FILES = 1000
LEAST_FREE_BYTES = 1 << 20

_READY = b"ready"
_ROLES: dict[str, Callable[..., int]] = {
    "functions": answer.serve_functions,
    "program": answer.run_program,
    "tester": tester.run,
    "probe": confine.probe,
}


def serve() -> None:
    """Ends when sharder does, which closes the socket that is standard input."""
    sys.set_int_max_str_digits(0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers need no waiting for
    confine.warm_up()
    gc.freeze()
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, MAX_DESCRIPTORS)[1]:
        if os.fork() == 0:
            try:
                os.dup2(2, requests.detach())
                _keep(*descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def _keep(control_descriptor: int, job: int, stdin: int, stdout: int, *channel: int) -> None:
    control = socket.socket(fileno=control_descriptor)
    order = json.loads(control.makefile().readline())
    try:
        report = _run(order, control, job, stdin, stdout, *channel)
    except Exception as error:
        report = {"fault": answer.describe(error)}
    if not order["caller"]:  # or the folder is the caller's
        shutil.rmtree(order["scratch"], ignore_errors=True)
    _tell(control, report)


def _tell(control: socket.socket, report: dict[str, Any]) -> None:
    with suppress(OSError):  # sharder has died, and the child must still be ended
        control.sendall(json.dumps(report).encode() + b"\n")


def _run(
    order: dict[str, Any], control: socket.socket, job: int, stdin: int, stdout: int, *channel: int
) -> dict[str, Any]:
    (setup, setup_end), (woken, wake) = os.pipe(), os.pipe()
    os.set_blocking(wake, False)
    # The server ignores SIGCHLD. Until that is undone, a child that ends leaves no status.
    signal.signal(signal.SIGCHLD, lambda *_: None)
    if (child := os.fork()) == 0:
        for descriptor in (control.detach(), setup, woken, wake):
            os.close(descriptor)
        _become_confined(order, setup_end, stdin, stdout)
        _work(order["role"], job, channel)
    for descriptor in (job, stdin, stdout, setup_end, *channel):
        os.close(descriptor)
    signal.set_wakeup_fd(wake)
    _tell(control, {"pid": child})
    try:
        report = _watch(child, order, control, woken)
    except Exception:
        os.kill(child, signal.SIGKILL)  # nothing would limit it any more
        os.waitpid(child, 0)
        raise
    if (state := os.read(setup, 1000)) != _READY and not report.get("dismissed"):
        return {"fault": state.decode(errors="replace") or "its process did not start"}
    disk = Path(order["scratch"]).parent
    if shutil.disk_usage(disk).free < LEAST_FREE_BYTES:  # a failed write is not the code's fault
        return {"fault": f"there is no space left in {disk}"}
    return report


def _become_confined(order: dict[str, Any], setup: int, stdin: int, stdout: int) -> None:
    try:
        os.dup2(stdin, 0)
        os.dup2(stdout, 1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        os.chdir(order["scratch"])
        os.environ.update(HOME=order["scratch"], TMPDIR=order["scratch"])
        confine.limit(order["cpu_seconds"], order["memory_bytes"])
        if order["isolated"]:
            confine.isolate(order["scratch"], hides_answers=order["role"] == "program")
    except Exception as error:
        os.write(setup, (str(error) or repr(error)).encode())
        os._exit(1)
    os.write(setup, _READY)
    os.close(setup)  # from here on, nothing that the code does can pass for the sandbox's fault


def _work(role: str, job: int, channel: tuple[int, ...]) -> None:
    status = 1
    try:
        with os.fdopen(job, "rb") as file:
            details = json.load(file)
        status = _ROLES[role](details, *channel)
    finally:
        os._exit(status)


def _watch(child: int, order: dict[str, Any], control: socket.socket, woken: int) -> dict[str, Any]:
    """Neither its wait for a core nor its caller's counts, so a busy machine fails no answer."""
    asleep, report = 0.0, dict[str, Any]()
    callers = [order["caller"]] if order["caller"] else []
    while not (ended := os.wait4(child, 0 if report else os.WNOHANG))[0]:
        ready = select.select([control.fileno(), woken], [], [], TICK_SECONDS)[0]
        if woken in ready:
            os.read(woken, 100)
        elif ready:  # sharder has what it needs, or has died
            report = {"dismissed": True}
        else:
            asleep += 0 if any(map(_is_awake, [child, *callers])) else TICK_SECONDS
            # An answer can keep its tests busy for ever, say with an endless generator.
            if asleep + sum(map(_cpu_seconds, callers)) > order["idle_seconds"]:
                report = {"failure": OUT_OF_TIME}
            elif len(_thread_states(child)) > MAX_THREADS:
                report = {"failure": "started too many threads"}
            elif _is_overfull(order["scratch"]):
                report = {"failure": WROTE_TOO_MUCH}
        if report:
            os.kill(child, signal.SIGKILL)
    _, status, usage = ended
    code = os.waitstatus_to_exitcode(status)
    if "failure" in report or (report and code == -signal.SIGKILL):
        return report
    return _ending(code, usage.ru_utime + usage.ru_stime >= order["cpu_seconds"])


def _ending(code: int, out_of_time: bool) -> dict[str, Any]:
    if code in (-signal.SIGXCPU, -signal.SIGPROF) or (code and out_of_time):
        return {"failure": OUT_OF_TIME}
    if code == -signal.SIGKILL:
        return {"fault": "its process was killed from outside, perhaps for want of memory"}
    if code in (-signal.SIGTERM, -signal.SIGHUP):  # a scheduler signals every process of a job
        return {"fault": "its process was stopped from outside"}
    if code == -signal.SIGXFSZ:
        return {"failure": WROTE_TOO_MUCH}
    if code < 0:
        return {"failure": f"crashed ({signal.strsignal(-code)})"}
    return {"failure": f"exited with status {code}"} if code else {}


# What a process is using, seen from outside. Without Linux's /proc, it seems to be asleep.


def _thread_states(process: int) -> list[str]:
    states = []
    with suppress(OSError, IndexError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            states.append(_status(thread)[0])
    return states


def _is_awake(process: int) -> bool:
    """Running, or waiting for a core or the disk."""
    return not {"R", "D"}.isdisjoint(_thread_states(process))


def _cpu_seconds(process: int) -> float:
    with suppress(OSError):
        return sum(map(int, _status(Path(f"/proc/{process}"))[11:13])) / os.sysconf("SC_CLK_TCK")
    return 0.0


def _is_overfull(scratch: str) -> bool:
    size = count = 0
    for folder, folders, files in os.walk(scratch):
        if (count := count + len(folders) + len(files)) > MAX_SCRATCH_FILES:
            return True
        with suppress(OSError):
            size += sum(Path(folder, name).lstat().st_size for name in files if name != "stdin")
    return size > MAX_SCRATCH_BYTES


def _status(folder: Path) -> list[str]:
    """The fields of `stat` that follow the name, which may hold anything."""
    return (folder / "stat").read_text(errors="replace").rpartition(")")[2].split()
