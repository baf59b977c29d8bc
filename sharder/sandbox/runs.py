"""Testing an answer. The verdict is never made in the answer's own process."""

import json
import os
import socket
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sharder.errors import ScoringError
from sharder.records import Json, storable
from sharder.sandbox.inside import NOT_ALLOWED, WROTE_TOO_MUCH
from sharder.sandbox.launcher import Limits, Sandbox

SECONDS_PER_CALL = 6
"""Of CPU time. It is LiveCodeBench's limit, and twice HumanEval's."""
SECONDS_PER_ANSWER = 120
IDLE_SECONDS = 10
_TESTER_LIMITS = Limits(cpu_seconds=120, idle_seconds=3600, memory_bytes=8 << 30)

# More at once would only use more memory.
_cores = threading.BoundedSemaphore(max(2, os.cpu_count() or 1))


class CannotTest(ScoringError):
    """The answer may be right or wrong: the sandbox keeps its tests from telling."""

    def __str__(self) -> str:
        return storable(f"this answer cannot be tested in the sandbox: {self.args[0][:300]}")


@dataclass(frozen=True)
class Candidate:
    """Code, and the way to call it."""

    code: str
    entry: str
    """A function's name, or `Class.method`."""
    order: tuple[int, ...] = ()
    """For each of its parameters, which of the tests' arguments it gets."""
    given: str = ""
    """The prompt's imports and helpers."""
    contest: bool = False
    """Whether the common modules are imported for it, as contest sites do."""
    missing: Sequence[str] = ()
    """Names that it uses and lacks. The tests' imports and classes may supply them."""
    own: Sequence[str] = ()
    """Names that it defines. Its class of such a name is the same as the tests'."""


@dataclass(frozen=True)
class PythonTests:
    tests: str
    entry_point: str
    given: str = ""
    borrowed: Sequence[str] = ()
    """Further names that the tests expect the answer to define."""


def run_tests(sandbox: Sandbox, candidate: Candidate, tests: PythonTests) -> str | None:
    """Why the candidate fails, or None if it passes."""
    return _test(sandbox, candidate, asdict(tests), Limits(SECONDS_PER_ANSWER, IDLE_SECONDS))


def run_cases(sandbox: Sandbox, candidate: Candidate, cases: Sequence[Sequence[str]]) -> str | None:
    """The same for pairs of arguments, one JSON value a line, and the JSON to be returned."""
    # The answer also waits while the tester reads its cases, which takes long if they are large.
    megabytes = sum(len(text) for case in cases for text in case) / 1e6
    seconds = max(SECONDS_PER_ANSWER, SECONDS_PER_CALL * len(cases))
    limits = Limits(seconds, IDLE_SECONDS + 5 * megabytes)
    return _test(sandbox, candidate, {"cases": cases}, limits)


def _test(sandbox: Sandbox, candidate: Candidate, tests: Json, limits: Limits) -> str | None:
    job = asdict(candidate) | {"seconds": SECONDS_PER_CALL}
    tests = tests | {"missing": candidate.missing, "own": candidate.own}
    one_end, other_end = socket.socketpair()
    with (
        one_end,
        other_end,
        _cores,
        sandbox.start("tester", tests, _TESTER_LIMITS, one_end.fileno()) as tester,
        sandbox.start("functions", job, limits, other_end.fileno(), caller=tester) as answer,
    ):
        one_end.close()  # so that each process notices when the other ends
        other_end.close()
        if (failure := tester.wait()) == WROTE_TOO_MUCH:  # to the folder that the two share
            return failure
        if failure or not (output := tester.output()):
            raise ScoringError(f"the tests {failure or 'ended without a verdict'}")
        verdict: dict[str, str] = json.loads(output)
        if "broken" in verdict:
            raise ScoringError(f"the tests are broken: {verdict['broken']}")
        if "untestable" in verdict:
            raise CannotTest(verdict["untestable"])
        if "lost" in verdict:
            return answer.wait() or "exited before the tests were done"
        return verdict.get("failure")


def run_program(sandbox: Sandbox, code: str, stdin: str) -> tuple[str, str | None]:
    """What a script prints, and why it failed, if it did."""
    printed, failure = _run(sandbox, {"code": code}, stdin)
    if failure == f"raised {NOT_ALLOWED}":
        raise CannotTest(NOT_ALLOWED)
    return "" if failure else printed, failure


def run_snippet(sandbox: Sandbox, code: str) -> tuple[str, str | None]:
    """The same for a model's tool. As in a notebook, a last expression is printed too."""
    return _run(sandbox, {"code": code, "echo": True}, "")


def _run(sandbox: Sandbox, job: Json, stdin: str) -> tuple[str, str | None]:
    limits = Limits(SECONDS_PER_CALL, IDLE_SECONDS)
    with (
        _cores,
        tempfile.TemporaryFile() as errors,
        sandbox.start("program", job, limits, errors.fileno(), stdin=stdin) as program,
    ):
        failure = program.wait()
        errors.seek(0)
        raised = failure and errors.read(300).decode(errors="replace")
        return program.output(), f"raised {raised}" if raised else failure
