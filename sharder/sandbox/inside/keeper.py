"""Starts one confined process, enforces what the kernel does not, and reports how it ended."""

import json
import os
import select
import shutil
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import answer, confine, probe, tester

TICK_SECONDS = 0.05
MAX_THREADS = 64
MAX_SCRATCH_BYTES = 256 << 20
MAX_SCRATCH_FILES = 1000

OUT_OF_TIME = "ran out of time"
_READY = b"ready"
_ROLES: dict[str, Callable[..., int]] = {
    "functions": answer.serve_functions,
    "program": answer.run_program,
    "tester": tester.run,
    "probe": probe.run,
}


def keep(control_descriptor: int, job: int, stdin: int, stdout: int, *channel: int) -> None:
    control = socket.socket(fileno=control_descriptor)
    order = json.loads(control.makefile().readline())
    try:
        report = _run(order, control, job, stdin, stdout, *channel)
    except Exception as error:
        report = {"fault": answer.describe(error)}
    shutil.rmtree(order["scratch"], ignore_errors=True)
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
    report = _watch(child, order, control, woken)
    if (state := os.read(setup, 1000)) != _READY and not report.get("dismissed"):
        return {"fault": state.decode(errors="replace") or "its process did not start"}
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
            confine.isolate(order["scratch"])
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
    """Time spent waiting for a core is not counted, so a busy machine fails no answer."""
    asleep, report = 0.0, dict[str, Any]()
    while not (ended := os.wait4(child, 0 if report else os.WNOHANG))[0]:
        ready = select.select([control.fileno(), woken], [], [], TICK_SECONDS)[0]
        if woken in ready:
            os.read(woken, 100)
        elif ready:  # sharder has what it needs, or has died
            report = {"dismissed": True}
        else:
            states = _thread_states(child)
            asleep += 0 if {"R", "D"} & set(states) else TICK_SECONDS
            if asleep > order["idle_seconds"]:
                report = {"failure": OUT_OF_TIME}
            elif len(states) > MAX_THREADS:
                report = {"failure": "started too many threads"}
            elif _overfull(order["scratch"]):
                report = {"failure": "wrote too much"}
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
    if code == -signal.SIGXFSZ:
        return {"failure": "wrote too much"}
    if code < 0:
        return {"failure": f"crashed ({signal.strsignal(-code)})"}
    return {"failure": f"exited with status {code}"} if code else {}


def _thread_states(process: int) -> list[str]:
    """Empty without Linux's /proc, and then all time counts as sleep."""
    states = []
    with suppress(OSError, IndexError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            states.append((thread / "stat").read_text().rpartition(")")[2].split()[0])
    return states


def _overfull(scratch: str) -> bool:
    size = count = 0
    for folder, folders, files in os.walk(scratch):
        if (count := count + len(folders) + len(files)) > MAX_SCRATCH_FILES:
            return True
        with suppress(OSError):
            size += sum(Path(folder, name).lstat().st_size for name in files if name != "stdin")
    return size > MAX_SCRATCH_BYTES
