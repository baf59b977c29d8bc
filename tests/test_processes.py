"""The child process in which queries, formulas and a review's slow work run."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.internals import ChildFailed, ChildProcess, OutOfTime


@pytest.fixture
def child():
    yield (made := ChildProcess(prepare=os.getpid))
    made.close()


def test_it_is_reused_after_an_exception_and_started_again_after_a_kill(child):
    first = child.call(os.getpid)
    with pytest.raises(ChildFailed, match="ZeroDivisionError"):
        child.call(divmod, 1, 0)
    assert child.call(print, "noise") is None and child.call(os.getpid) == first != os.getpid()
    with pytest.raises(ChildFailed, match="-9"):
        child.call(os.kill, first, signal.SIGKILL)
    assert child.call(os.getpid) != first


def test_only_cpu_time_is_limited(child):
    assert child.call(time.sleep, 0.2, cpu_seconds=0.1) is None
    with pytest.raises(OutOfTime):
        child.call(pow, 9, 9**9, cpu_seconds=0.1)
    assert child.call(abs, -1) == 1


def test_the_result_of_an_interrupted_call_is_not_taken_for_the_next(child, ctrl_c):
    child.call(abs, 0)
    threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        child.call(time.sleep, 60)
    assert child.call(abs, -1) == 1


def test_closing_ends_the_call_under_way_and_refuses_later_ones(child):
    threading.Timer(0.1, child.close).start()
    for _ in range(2):
        with pytest.raises(ChildFailed):
            child.call(time.sleep, 600)


@pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")
def test_a_script_with_no_guard_runs_once_and_leaves_no_orphan_when_killed():
    Path("script.py").write_text(
        "import os\n"
        "from sharder.support.processes import ChildProcess\n"
        "child = ChildProcess(prepare=os.getpid)\n"
        "print(child.call(os.getpid), flush=True)\n"
        "child.call(exec, f'import os, time; os.kill({os.getpid()}, 9); time.sleep(600)')\n"
    )
    printed = subprocess.run([sys.executable, "script.py"], capture_output=True, check=False).stdout
    (pid,) = printed.decode().split()
    while is_running(pid):  # the timeout is the test's
        time.sleep(0.01)


def is_running(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())  # a zombie's is empty
    return False
