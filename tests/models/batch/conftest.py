import pytest

from tests.support.batch_server import BatchServer
from tests.support.internals import BATCH_PAUSE, turn
from tests.support.shop import patient


@pytest.fixture
def provider(monkeypatch):
    turn(monkeypatch, SHORTEST_POLL=0.001, LISTING_DELAY=0.05, FIRST_PAUSE=0.01)
    monkeypatch.setattr(BATCH_PAUSE, 0.01)
    with BatchServer(patient) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running
