"""Real processes that are killed, interrupted, doubled or run out of disk."""

import asyncio
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import sharder
from tests.conftest import read_lines, write_lines
from tests.support.internals import turn
from tests.support.shop import FULL, RIGHT, instruction, patient, write_shop

EVAL = (
    "eval",
    "shop",
    "--model",
    "m",
    "--settings",
    "sharded,recap",
    "--runs",
    "10",
    "--concurrency",
    "4",
)
NAMES = ("Noor", "Ines", "Tariq", "Wen")
CONVERSATIONS, REQUESTS = 3 * 10 * 2, 3 * 10 * 6


def start(*arguments, **options):
    command = [sys.executable, "-m", "sharder", *arguments]
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def strike(server, command, blow, after):
    """From request number `after` on, no reply comes until the blow has been dealt."""
    respond, dealt = server.respond, threading.Event()

    async def holding(body):
        while len(server.requests) >= after and not dealt.is_set():
            await asyncio.sleep(0.005)
        return await respond(body)

    # A scheduler's job, like any in the background, starts with SIGINT ignored.
    deaf = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    server.respond, process = holding, start(*command, **(deaf if blow == signal.SIGTERM else {}))
    try:
        while len(server.requests) < after:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
    finally:
        process.send_signal(blow)
        dealt.set()
    message = process.communicate()[1]
    assert "Traceback" not in message and ("is kept" in message) == (blow != signal.SIGKILL)
    assert process.returncode == (-blow if blow == signal.SIGKILL else 128 + blow)


@pytest.fixture
def slow(server):
    async def respond(body):
        await asyncio.sleep(0.02)
        return patient(body)

    write_shop(3)
    server.respond = respond
    return server


def assert_whole():
    keys = [conversation.trial.key for conversation in sharder.Run.open("shop").conversations()]
    assert len(keys) == len(set(keys)) == CONVERSATIONS


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_only_requests_in_flight_are_repeated(cli, slow, blow):
    strike(slow, EVAL, blow, after=50)
    cli(*EVAL)
    assert REQUESTS <= len(slow.requests) <= REQUESTS + 4
    assert_whole()


def test_ctrl_c_as_the_first_reply_comes_stops_everything(cli, slow, monkeypatch, ctrl_c):
    async def interrupting(body):
        if len(slow.requests) == 1:
            ctrl_c()
        await asyncio.sleep(0 if len(slow.requests) == 1 else 5)
        return patient(body)

    turn(monkeypatch, HEAD_START=300)
    slow.respond = interrupting
    cli(*EVAL, code=130)
    assert len(slow.requests) <= 1 + 4


def test_ctrl_c_never_parts_new_scores_from_their_judge(cli, slow, monkeypatch, ctrl_c):
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1)
    log = Path("runs/shop/conversations.jsonl")
    log.write_text(log.read_text().replace('"score":100.0', '"score":0.0'))
    monkeypatch.setattr(shutil, "copyfile", lambda *files: ctrl_c())
    cli("score", "runs/shop", "--judge-model", "j", code=130)
    run = sharder.Run.open("shop")
    assert {conversation.score for conversation in run.conversations()} == {100}
    assert run.manifest().conditions.judge_model == "j"


def test_a_torn_last_line_is_done_again_from_the_cache(cli, slow):
    cli(*EVAL)
    log = Path("runs/shop/conversations.jsonl")
    log.write_bytes(log.read_bytes()[:-200])
    assert (
        sum(row["conversations"] for row in cli("report", "shop", "--json").rows)
        == CONVERSATIONS - 1
    )
    cli(*EVAL)
    assert len(slow.requests) == REQUESTS
    assert_whole()


def test_two_processes_on_one_run_pay_once(slow):
    processes = [start(*EVAL), start(*EVAL)]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
    assert len(slow.requests) == REQUESTS
    assert_whole()


def test_a_full_disk_is_said_and_loses_nothing(cli, slow):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    process = start(*EVAL, preexec_fn=small_disk)
    message = process.communicate()[1]
    assert process.returncode == 2 and "Error:" in message and "Traceback" not in message
    cli(*EVAL)
    assert len(slow.requests) <= REQUESTS + 4
    assert_whole()


@contextmanager
def files_of_at_most(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_line_torn_by_a_full_disk_stays_the_last_when_space_comes_back(cli, slow):
    evaluate = ("eval", "shop", "--model", "m", "--settings", "full", "--runs")
    cli(*evaluate, 1)
    run = sharder.Run.open("shop")
    short = next(run.conversations())
    long = short.replace(turns=(short.turns[0].replace(reply=RIGHT * 1_000_000),))
    with run.writing() as writer:
        with pytest.raises(OSError), files_of_at_most(10_000_000):
            writer.add(long)
        with suppress(OSError):
            writer.add(short)
    cli(*evaluate, 2)
    assert len(slow.requests) == len(list(run.conversations())) == 6


def test_a_dataset_that_is_moved_while_in_use_loses_nothing():
    path, away = write_shop().path, Path("shop.jsonl~")
    dataset = sharder.Dataset(path)
    dataset.add(instruction(1))
    path.rename(away)
    assert not len(sharder.Dataset(path))
    with pytest.raises(sharder.SharderError, match=r"shop\.jsonl.*moved"):
        dataset.add(instruction(2))
    away.rename(path)
    with dataset:
        dataset.add(instruction(3))
    assert [row["id"] for row in read_lines(path)] == ["shop/0", "shop/1", "shop/3"]


def test_what_a_kill_left_of_a_deleted_dataset_does_not_come_back():
    path = write_shop().path
    sharder.Dataset(path).add(instruction(7))
    path.unlink()
    sharder.Dataset(path).close()
    assert (
        not path.exists() and "shop/7" in sharder.Dataset(path).sidecar("journal.old").read_text()
    )
    assert write_shop(2).ids == ["shop/0", "shop/1"]


def test_a_dataset_that_was_never_closed_has_lost_nothing():
    path = write_shop(2).path
    abandoned = sharder.Dataset(path)
    abandoned.add(instruction(7))
    sharder.decide(
        abandoned, abandoned["shop/0"], "accept", sharder.Reviewer("a test", person=False)
    )
    with abandoned.sidecar("journal").open("ab") as journal:
        journal.write(b'new {"id": "torn')
    with sharder.Dataset(path) as reopened:
        reopened.add(instruction(8))
    assert [row["id"] for row in read_lines(path)] == ["shop/0", "shop/1", "shop/7", "shop/8"]
    assert sharder.Dataset(path)["shop/0"].review == "accepted"


def test_an_edit_by_hand_under_a_journal_keeps_both():
    path = write_shop().path
    abandoned = sharder.Dataset(path)
    sharder.decide(
        abandoned, abandoned["shop/0"], "accept", sharder.Reviewer("a test", person=False)
    )
    path.write_text(path.read_text().replace('"text": "Noor buys', '"text": "Noor gets'))
    stored = sharder.Dataset(path)["shop/0"]
    assert (stored.texts[1], len(stored.reviews), stored.review) == (
        "Noor gets 12 pears.",
        1,
        "pending",
    )


def test_writers_in_several_processes_lose_no_line():
    script = (
        "import sys; from pathlib import Path; from sharder import Dataset\n"
        "from tests.support.shop import instruction\n"
        "for n in range(int(sys.argv[1]), 60, 3):\n"
        "    with Dataset(Path(sys.argv[2])) as dataset: dataset.add(instruction(n))"
    )
    path, root = Path("shop.jsonl").resolve(), Path(__file__).parents[2]
    writers = [
        subprocess.Popen([sys.executable, "-c", script, str(n), path], cwd=root) for n in range(3)
    ]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(row["id"] for row in read_lines(path)) == sorted(f"shop/{n}" for n in range(60))


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("job", ["build", "validate"])
def test_building_and_checking_repeat_only_requests_in_flight(cli, slow, job, blow):
    rows = [{"question": FULL.replace("Noor", name), "answer": 71} for name in NAMES]
    write_lines(Path("test.jsonl"), rows)
    # No model reads Icelandic for its meaning, so the process that is struck need load none.
    build = ("build", "custom", "--from", "test.jsonl", "--language", "is")

    def command(out):
        if job == "validate":
            cli(*build, "--out", out)
            return "validate", out, "--model", "m", "--runs", "10", "--concurrency", "2"
        return *build, "--out", out, "--verify-model", "m", "--runs", "10", "--concurrency", "2"

    cli(*command("clean.jsonl"))
    needed, again = len(slow.requests), command("struck.jsonl")
    # Two unfinished items of four can hold half of the requests, so past that, one is finished.
    strike(slow, again, blow, after=1.75 * needed)
    if blow != signal.SIGKILL:
        assert read_lines(Path("struck.jsonl")) and not list(Path(".sharder").glob("*.journal"))
    cli(*again)
    assert len(slow.requests) <= 2 * needed + 2
    struck, clean = (Path(f"{name}.jsonl").read_text() for name in ("struck", "clean"))
    assert sorted(struck.splitlines()) == sorted(clean.splitlines())


def test_checking_stops_at_a_budget_and_goes_on_with_more(cli, slow):
    priced = ("validate", "shop", "--model", "m", "--max-tokens", 10, "--price", "0,1000")
    priced += ("--runs", 10)
    cli(*priced, "--max-cost", 0.305, code=2)
    assert len(slow.requests) == 30
    assert "3 passed" in cli(*priced, "--max-cost", 1).err


def test_an_instruction_that_could_not_be_read_back_is_not_stored():
    dataset = write_shop()
    with pytest.raises(sharder.SharderError, match=r"shop/0 .*shards"):
        dataset.update("shop/0", lambda stored: stored.replace(shards=()))
    assert len(sharder.open_dataset("shop")["shop/0"].shards) == 5
