"""Every target here is made by the test, and every attempt is harmless even if it gets through."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sharder import ScoringError
from tests.support.internals import OUT_OF_TIME, Stop, launcher, open_sandbox, runs

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")


def run(code, stdin=""):
    return runs.run_program(open_sandbox(), code, stdin)


def refused(code):
    return (run(code)[1] or "").startswith("raised PermissionError")


def test_a_program_has_its_input_libraries_threads_and_a_scratch_folder():
    code = """
import asyncio, hashlib, numpy, os, threading
open("note", "w").write(input())
asyncio.run(asyncio.sleep(0))
report = lambda: print(open("note").read(), numpy.ones(3).sum(), os.getcwd())
threading.Thread(target=report).start()
"""
    output, failure = run(code, "hello\n")
    assert failure is None
    word, total, scratch = output.split()
    assert (word, total) == ("hello", "3.0")
    assert not os.path.exists(scratch)  # noqa: PTH110


@pytest.mark.parametrize(
    "attempt",
    [
        "open(path).read()",
        "os.listdir(os.path.dirname(path))",
        "open(path, 'w')",
        "open(path + '.new', 'w')",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.truncate(path, 0)",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
    ],
)
def test_files_outside_are_out_of_reach(tmp_path, attempt):
    (file := tmp_path / "private.txt").write_text("kept")
    before = file.stat()
    assert refused(f"import os\npath = {str(file)!r}\n{attempt}")
    assert file.stat() == before


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_no_listener_can_be_reached(family, kind, tmp_path):
    with socket.socket(family, kind) as listener:
        listener.bind(("127.0.0.1", 0) if family == socket.AF_INET else "own.sock")
        if kind == socket.SOCK_STREAM:
            listener.listen()
        address = listener.getsockname() if family == socket.AF_INET else f"{tmp_path}/own.sock"
        assert refused(f"import socket\nsocket.socket({family:d}, {kind:d}).connect({address!r})")


def test_the_environment_is_not_passed_on(monkeypatch):
    monkeypatch.setenv("MADE_UP_KEY", "made-up")
    launcher._server.stop()
    output, failure = run("import os\nprint(os.environ)")
    assert failure is None
    assert "made-up" not in output


@linux_only
def test_other_processes_cannot_be_started_read_or_signalled():
    assert refused("import os\nos.fork() or os._exit(0)")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as own:
        assert refused(f"import os\nos.kill({own.pid}, 15)")
        assert refused(f"open('/proc/{own.pid}/cmdline').read()")
        own.communicate(b"\n")
    assert own.returncode == 0


@linux_only
@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("bytes(3 << 30)", "raised MemoryError"),
        ("import resource as r\nr.setrlimit(r.RLIMIT_AS, (-1, -1))", "raised ValueError"),
        ("for _ in range(80): print('x' * 2**20)", "wrote"),
        ("import time\nfor n in range(1100): open(str(n), 'w')\ntime.sleep(5)", "wrote"),
        (
            "import threading as t, time\n"
            "for _ in range(80): t.Thread(target=time.sleep, args=[5]).start()",
            "threads",
        ),
    ],
)
def test_limits(code, failure):
    assert failure in run(code)[1]


def test_time_is_limited_awake_and_asleep(monkeypatch):
    monkeypatch.setattr(runs, "SECONDS_PER_CALL", 1)
    monkeypatch.setattr(runs, "IDLE_SECONDS", 0.3)
    assert run("import time\nwhile time.process_time() < 10: pass")[1] == OUT_OF_TIME
    assert run("import time\ntime.sleep(10)")[1] == OUT_OF_TIME


@linux_only
def test_a_process_that_has_work_to_do_is_not_on_the_wall_clock(monkeypatch):
    monkeypatch.setattr(runs, "IDLE_SECONDS", 0.2)
    assert run("import time\nwhile time.process_time() < 0.5: pass") == ("", None)


def test_threads_get_their_own_results():
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: run("print(input())", str(n)), range(16)))
    assert results == [(f"{n}\n", None) for n in range(16)]


def test_it_recovers_when_its_server_has_died():
    run("pass")
    server = launcher._server._running[0]
    server.kill()
    server.wait()
    assert run("print(1)") == ("1\n", None)


def boot_with(monkeypatch, prelude):
    monkeypatch.setattr(launcher, "_server", launcher._Server())
    monkeypatch.setattr(launcher, "_BOOT", prelude + launcher._BOOT)


def test_a_process_may_end_before_its_keeper_gets_a_core(monkeypatch):
    boot_with(
        monkeypatch,
        "import os, time\nos.register_at_fork(after_in_parent=lambda: time.sleep(0.5))",
    )
    assert run("print(1)") == ("1\n", None)
    assert run("import os\nos._exit(3)") == ("", "exited with status 3")


@linux_only
def test_an_answer_is_not_on_the_clock_while_its_tests_wait_for_a_core(monkeypatch):
    boot_with(monkeypatch, "import os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])")
    monkeypatch.setattr(runs, "IDLE_SECONDS", 1)
    monkeypatch.setattr(runs, "_cores", threading.Semaphore(8))
    answer = runs.Candidate("def f(): return 1", "f")
    slow = runs.PythonTests("import time\nwhile time.process_time() < 0.3: pass\nassert f()", "f")
    with ThreadPoolExecutor(8) as pool:
        failures = list(pool.map(lambda _: runs.run_tests(open_sandbox(), answer, slow), range(8)))
    assert failures == [None] * 8


def test_an_answer_that_keeps_its_tests_busy_for_ever_is_wrong(monkeypatch):
    monkeypatch.setattr(runs, "IDLE_SECONDS", 0.5)
    answer = runs.Candidate("def f():\n    while True: yield 1", "f")
    tests = runs.PythonTests("assert sum(f()) == 3", "f")
    assert runs.run_tests(open_sandbox(), answer, tests) == OUT_OF_TIME


def test_a_failure_on_a_full_disk_is_not_the_answers(monkeypatch):
    open_sandbox()
    full = "lambda path: types.SimpleNamespace(free=0)"
    boot_with(monkeypatch, f"import shutil, types\nshutil.disk_usage = {full}")
    with pytest.raises(ScoringError, match="no space"):
        run("raise OSError(28, 'No space left on device')")


def test_a_keeper_that_fails_says_why_and_leaves_nothing_running(monkeypatch):
    sandbox, job = open_sandbox(), {"code": "import time\ntime.sleep(60)"}
    boot_with(monkeypatch, "import os\nos.walk = lambda folder: os.dup(-1)")
    with (
        tempfile.TemporaryFile() as errors,
        pytest.raises(ScoringError, match="Bad file descriptor"),
        sandbox.start("program", job, launcher.Limits(1, 60), errors.fileno()) as program,
    ):
        program.wait()
    with pytest.raises(ProcessLookupError):
        os.kill(program.pid, 0)


def test_a_process_that_a_scheduler_stops_is_not_a_wrong_answer():
    job, limits = {"code": "import time\ntime.sleep(60)"}, launcher.Limits(1, 60)
    with (
        tempfile.TemporaryFile() as errors,
        open_sandbox().start("program", job, limits, errors.fileno(), stdin="") as program,
    ):
        os.kill(program.pid, signal.SIGTERM)
        with pytest.raises(ScoringError, match="sandbox"):
            program.wait()


def test_a_sandbox_that_cannot_start_is_an_error(monkeypatch):
    sandbox = open_sandbox()
    monkeypatch.setattr(launcher, "_server", launcher._Server())
    monkeypatch.setattr(launcher, "_BOOT", "pass")
    with pytest.raises(ScoringError, match="sandbox"):
        runs.run_program(sandbox, "pass", "")


def test_without_a_sandbox_code_runs_only_if_the_user_says_so(monkeypatch, score):
    boot_with(monkeypatch, "import sys\nsys.modules['nono_py'] = None")
    monkeypatch.setattr(launcher, "_problem", launcher._problem.__wrapped__)
    with pytest.raises(Stop, match="--unsafe-no-sandbox"):
        open_sandbox()
    replies = [
        ("humaneval-starter/3", "def f(c, p): return [c // p + (i < c % p) for i in range(p)]")
    ]
    assert score("humaneval", replies, "--starter", "--unsafe-no-sandbox")[0]["score"] == 100
