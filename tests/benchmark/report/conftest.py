import pytest

from tests.support.known_assistants import waits, write_crates


@pytest.fixture
def evaluate(cli, server, workspace):
    """Runs `eval` on three instructions, with an assistant that gets them right."""
    write_crates(workspace / "crates.jsonl", 3)
    server.respond = lambda body: waits(body["messages"])

    def run(*options, model="m", settings="full", out="run", code=0):
        common = [f"--model={model}", f"--settings={settings}", f"--out={out}", "--runs=2"]
        return cli("eval", "crates.jsonl", *common, *options, code=code)

    return run


@pytest.fixture
def methods(cli):
    """The methods paragraph of a report on some runs."""
    return lambda *runs: cli("report", *runs, "--details").out.partition("\nMethods\n")[2].strip()
