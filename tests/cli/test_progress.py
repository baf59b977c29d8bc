import asyncio
import io
import sys

import pytest

from tests.support.chat_server import error
from tests.support.internals import turn
from tests.support.shop import patient, write_shop
from tests.support.terminal import Terminal


@pytest.mark.parametrize(("is_terminal", "notice"), [(False, "Waiting for m"), (True, " for m")])
def test_a_job_that_waits_on_a_silent_server_says_so(cli, server, monkeypatch, is_terminal, notice):
    async def silent_until_noticed(body):
        while notice not in screen.getvalue():
            await asyncio.sleep(0.01)
        return patient(body)

    write_shop()
    screen, server.respond = io.StringIO(), silent_until_noticed
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    turn(monkeypatch, SILENCE_SECONDS=0.1)
    monkeypatch.setattr(sys, "stderr", screen)
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1)
    assert notice in screen.getvalue() and len(server.requests) == 1


def test_a_notice_gets_a_line_of_its_own_above_the_bar(server):
    write_shop()
    rejection = "'temperature' is not supported"
    server.respond = lambda body: error(400, rejection) if "temperature" in body else patient(body)
    with Terminal("eval", "shop", "--model=m", "--settings=full", "--runs=1") as terminal:
        screen = terminal.wait("Next: ")
    assert "\nm rejected" in screen and "━" not in screen


@pytest.mark.parametrize(("installed", "program"), [(True, "sharder"), (False, "env/sharder")])
def test_the_next_command_runs_as_it_is_printed(cli, monkeypatch, tmp_path, installed, program):
    (tmp_path / "sharder").touch(0o755 if installed else 0o644)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["env/sharder"])
    write_shop()
    assert cli("show", "shop").err == f"Next: {program} review shop\n"
