import pytest

from tests.support.lost_assistants import write_crates


@pytest.fixture
def lose(cli, server, workspace):
    """Evaluates an assistant into `run`, and forgets the requests that this took."""

    def run(assistant, *options, count=2, settings="full,sharded", runs=1):
        write_crates(workspace / "crates.jsonl", count)
        server.respond = lambda body: assistant(body["messages"])
        common = ("--model=m", f"--settings={settings}", f"--runs={runs}", "--concurrency=1")
        cli("eval", "crates.jsonl", *common, "--out=run", *options)
        server.requests.clear()

    return run
