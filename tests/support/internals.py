"""What tests need from inside sharder, since no command or public name shows it as quickly.

That is the parsers of property tests, the sandbox, and limits that take too long to reach.
The tests of reports, sources and tasks have a module like this one in their own folders.
"""
# ruff: noqa: F401 - the tests import these names from here

from sharder.benchmark.simulation.recipe import TRANSLATIONS, Wording, wording_for
from sharder.benchmark.simulation.registry import SETTINGS
from sharder.errors import Stop
from sharder.hub.repository import read_table
from sharder.models.gate import loops, without_loop
from sharder.models.prices import listed_price
from sharder.models.receipts import request_key
from sharder.models.spec import transport_for
from sharder.models.structured import BadReply, ask_json, object_schema
from sharder.models.transports.pacing import Throttle
from sharder.review import edits
from sharder.review.decisions import ReviewSession, undo
from sharder.review.queue import FaultEstimate, Filter, by_doubt, draw, estimates
from sharder.review.screen.display import wrap
from sharder.review.screen.keys import KEYS
from sharder.sandbox import launcher, runs
from sharder.sandbox.inside import OUT_OF_TIME
from sharder.sandbox.launcher import open_sandbox
from sharder.sources.sampling import sample_ids
from sharder.store import rows
from sharder.store.cache import Cache
from sharder.store.rows import BadRow, read_rows
from sharder.store.table import scan_table
from sharder.support.processes import ChildFailed, ChildProcess, OutOfTime
from sharder.tasks.code.gold import decode_cases
from sharder.tasks.registry import task_named
from sharder.text.quantities import quantities
from sharder.text.small_models import ENGLISH_EMBEDDER, ENGLISH_ENTAILER, entail
from sharder.text.words import STOP_WORDS, readings, verb_forms
from sharder.validators.semantic.check import load_readers
from sharder.validators.with_model.stopping import PaperRule, SequentialRule

BATCH_PAUSE = "sharder.models.batch.api.FIRST_PAUSE"
HUB_SILENCE = "sharder.hub.remote.SILENCE_SECONDS"
KNOBS = {
    "FIRST_PAUSE": "sharder.models.transports.pacing",
    "PATIENCE": "sharder.models.transports.pacing",
    "FIRST_CONTACT_PATIENCE": "sharder.models.transports.pacing",
    "HEAD_START": "sharder.models.transports.endpoint",
    "SHORTEST_ROUND": "sharder.models.transports.generation",
    "_in_use": "sharder.models.transports.generation",
    "CACHE_BYTES": "sharder.models.transports.prefixes",
    "PASS_TOKENS": "sharder.models.transports.prefixes",
    "LONGEST_SILENCE": "sharder.models.watch",
    "SHORTEST_POLL": "sharder.models.batch.rounds",
    "LISTING_DELAY": "sharder.models.batch.lane",
    "FAILURES_IN_A_ROW": "sharder.jobs.units",
    "is_this_machine": "sharder.models.addresses",
    "is_openai": "sharder.models.spec",
    "LOG_SECONDS": "sharder.cli.output",
    "SILENCE_SECONDS": "sharder.cli.output",
    "REPLY_TOKENS": "sharder.benchmark.runs.labels",
    "RELEASE_SHA256": "sharder.workflows.paper",
    "STARTER": "sharder.store.places",
}


def turn(monkeypatch, **knobs):
    for name, value in knobs.items():
        monkeypatch.setattr(f"{KNOBS[name]}.{name}", value)


def alter_task(monkeypatch, name, **attributes):
    """As another version of sharder would have it."""
    for attribute, value in attributes.items():
        monkeypatch.setattr(type(task_named(name)), attribute, value)
