"""Running `sharder` in a process of its own."""

import os
import subprocess
import sys
import time

SHARDER = [sys.executable, "-m", "sharder"]


def report(run):
    command = [*SHARDER, "report", run, "--json"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def timed(*arguments):
    started, command = time.perf_counter(), [*SHARDER, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, f"{command} failed"
    seconds, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB at most"
