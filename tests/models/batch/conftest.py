import pytest

from tests.support.batch_server import BatchServer
from tests.support.internals import turn
from tests.support.shop import patient


@pytest.fixture
def provider(monkeypatch):
    turn(monkeypatch, SHORTEST_POLL=0.001)
    turn(monkeypatch, LISTING_DELAY=0.05)
    with BatchServer(patient) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running
