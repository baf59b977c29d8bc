"""Every test runs in an empty folder, with no keys."""

import json
import os
import signal
import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from sharder.cli import main
from tests.support.chat_server import ChatServer

pytest_plugins = ["tests.support.hub_server"]

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
STARTER = ROOT / "data/raw/starter"
SOURCES = sorted(folder.name for folder in STARTER.iterdir() if folder.is_dir())

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, print_blob=True, max_examples=100
)
settings.load_profile("seeded")

# Downloaded models stay where they are, although each test gets its own cache folder.
_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
os.environ.setdefault("HF_HOME", str(_cache / "huggingface"))

# Each worker would give its models every core, and their threads would then wait for each other.
if _workers := int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 0)):
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // _workers)))

SLOWEST = ("test_manual.py", "test_error_rates.py", "test_ray_cluster.py", "test_rule_drafters.py")
"""These start first, so that no worker is left alone with one at the end."""


def pytest_configure(config):
    config.option.loadscopereorder = False  # or the files with the most tests would start first


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOWEST)


@pytest.fixture(autouse=True, scope="session")
def certificates():
    """Reading the machine's certificates afresh for each client is a third of a short command."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ssl, "create_default_context", cache(ssl.create_default_context))
        yield


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture(scope="session")
def embedder():
    """Loads the embedding model before a loopback Hub takes the real one's place."""
    from tests.support.internals import ENGLISH_EMBEDDER

    ENGLISH_EMBEDDER.load()


@pytest.fixture
def shared():
    """The real benchmark files, for the tests that can run only where they are."""
    if not SHARED.is_dir():
        pytest.skip("the real data is not here")
    return SHARED


@pytest.fixture
def server(monkeypatch):
    with ChatServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


@pytest.fixture
def ctrl_c():
    """Call it to press Ctrl-C. That works even in a job that was started with SIGINT ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Run `sharder ...` in this process, and check its exit code (`code=None` takes any)."""

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        outcome = Outcome(exit.value.code or 0, *capsys.readouterr())
        assert code in (None, outcome.code), outcome.err
        return outcome

    return run


@pytest.fixture
def score(cli, tmp_path):
    """`score("gsm8k", [(id, reply), ...], "--starter")` gives the rows of `sharder score`."""

    def run(source, replies, *arguments, code=0):
        file = write_lines(tmp_path / "replies.jsonl", [{"id": i, "reply": r} for i, r in replies])
        return cli("score", source, "--replies", file, "--json", *arguments, code=code).rows

    return run


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
