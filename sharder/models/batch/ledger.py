"""The requests that wait for a batch, and the batches that hold them, in SQLite.

The file lies beside the request cache for as long as a job is unfinished. A request that has not
been submitted needs no keeping, since playing the job again gives it back. So only what concerns a
batch is committed.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sharder.errors import RequestFailed, RequestRefused, SharderError, Stop
from sharder.models.base import Request
from sharder.models.budget import Bound
from sharder.records import Record
from sharder.store.cache import explaining, open_to_read

_TABLES = """
CREATE TABLE IF NOT EXISTS requests (
    number INTEGER PRIMARY KEY, lane TEXT, file TEXT, key TEXT UNIQUE, role TEXT,
    read INTEGER, written INTEGER, cost REAL, request TEXT
);
CREATE INDEX IF NOT EXISTS places ON requests (lane, file);
CREATE TABLE IF NOT EXISTS batches (file TEXT PRIMARY KEY, record TEXT);
CREATE TABLE IF NOT EXISTS setbacks (key TEXT PRIMARY KEY, record TEXT);
CREATE TABLE IF NOT EXISTS dialects (lane TEXT PRIMARY KEY, adjustments TEXT);
"""
_ENDINGS = {"failed": RequestFailed, "refused": RequestRefused, "stop": Stop}
_ENTRIES = "SELECT number, key, role, read, written, cost, request FROM requests"


class Entry(NamedTuple):
    """A request that was put off."""

    number: int
    key: str
    role: str
    bound: Bound
    request: Request


class PendingBatch(Record):
    """It is recorded before the provider is asked to create it, so that no kill can lose it."""

    lane: str
    """The model that it is for."""
    file: str
    """The provider's id for the uploaded requests. The batch can be found by it."""
    submitted_at: float
    requests: int
    tokens: int
    """Roughly, of its prompts."""
    queued: int
    """The same, with those of the lane's batches that were under way before it."""
    adjustments: tuple[str, ...]
    """The `Dialect` that its requests were written in."""
    id: str | None = None
    """Null until the provider is known to have created it."""
    status: str = "submitting"
    answered: int = 0


class Setback(Record):
    """What the batches so far have made of a request that still has no reply."""

    tries: int = 0
    max_tokens: int | None = None
    """The lower limit to send it with, if the server has no room for its own."""
    ending: Literal["failed", "refused", "stop"] | None = None
    """Set once it is not to be submitted again."""
    cause: tuple[str, ...] = ()

    def ended_by(self, error: SharderError) -> "Setback":
        kinds = (name for name, kind in _ENDINGS.items() if isinstance(error, kind))
        return self.replace(ending=next(kinds, "stop"), cause=error.args)

    def error(self) -> SharderError | None:
        return _ENDINGS[self.ending](*self.cause) if self.ending else None


class BatchLedger:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path, self._db = path, db

    def add(self, lane: str, key: str, role: str, bound: Bound, request: Request) -> None:
        values = lane, key, role, *bound, json.dumps(vars(request))
        self._do("INSERT OR IGNORE INTO requests VALUES (NULL, ?, NULL, ?, ?, ?, ?, ?, ?)", *values)

    def entries(self, lane: str, file: str | None) -> Iterator[Entry]:
        """Those in a batch's file, or with None the unsent ones, in the order of their coming."""
        query = f"{_ENTRIES} WHERE lane = ? AND file IS ? ORDER BY number"
        with explaining(self.path), closing(self._db.execute(query, (lane, file))) as rows:
            yield from map(_entry, rows)

    def take(self, batch: PendingBatch, key: str) -> Entry | None:
        """Remove a request of the batch, and return it."""
        row = self._do(f"{_ENTRIES} WHERE key = ? AND file = ?", key, batch.file).fetchone()
        if row is None:
            return None
        self._do("DELETE FROM requests WHERE key = ?", key)
        return _entry(row)

    def size(self, lane: str) -> int:
        return int(self._do("SELECT count(*) FROM requests WHERE lane = ?", lane).fetchone()[0])

    def drop(self, entry: Entry) -> None:
        self._do("DELETE FROM requests WHERE number = ?", entry.number)

    def drop_unsent(self) -> None:
        self._do("DELETE FROM requests WHERE file IS NULL")

    def keep_within(self, dollars: float) -> int:
        """Keep the first requests that the money must cover, at least one. Returns how many go."""
        order = "OVER (ORDER BY number)"
        totals = (
            f"SELECT number, sum(cost) {order} AS total, count() {order} AS place FROM requests"
        )
        beyond = f"SELECT number FROM ({totals} WHERE file IS NULL) WHERE total > ? AND place > 1"
        return self._do(f"DELETE FROM requests WHERE number IN ({beyond})", dollars).rowcount

    def most_cost_of_batches(self) -> float:
        return float(self._do("SELECT total(cost) FROM requests WHERE file NOT NULL").fetchone()[0])

    def batches(self) -> list[PendingBatch]:
        rows = self._do("SELECT record FROM batches ORDER BY rowid")
        return [PendingBatch.model_validate_json(record) for (record,) in rows]

    def open(self, batch: PendingBatch, last: Entry) -> None:
        """It holds the lane's unsent requests, up to `last`."""
        self._do(
            "UPDATE requests SET file = ? WHERE lane = ? AND file IS NULL AND number <= ?",
            *(batch.file, batch.lane, last.number),
        )
        self._do("INSERT INTO batches VALUES (?, ?)", batch.file, batch.model_dump_json())
        self._commit()

    def update(self, batch: PendingBatch) -> None:
        self._do(
            "UPDATE batches SET record = ? WHERE file = ?", batch.model_dump_json(), batch.file
        )
        self._commit()

    def close(self, batch: PendingBatch, *, resubmit: bool) -> None:
        """Its remaining requests go into another batch of this round, or else wait for the next."""
        change = "UPDATE requests SET file = NULL" if resubmit else "DELETE FROM requests"
        self._do(f"{change} WHERE lane = ? AND file = ?", batch.lane, batch.file)
        self._do("DELETE FROM batches WHERE file = ?", batch.file)
        self._commit()

    def setback(self, key: str) -> Setback:
        row = self._do("SELECT record FROM setbacks WHERE key = ?", key).fetchone()
        return Setback.model_validate_json(row[0]) if row else Setback()

    def note(self, key: str, setback: Setback) -> None:
        self._do("INSERT OR REPLACE INTO setbacks VALUES (?, ?)", key, setback.model_dump_json())

    def dialect(self, lane: str) -> tuple[str, ...] | None:
        row = self._do("SELECT adjustments FROM dialects WHERE lane = ?", lane).fetchone()
        return tuple(json.loads(row[0])) if row else None

    def save_dialect(self, lane: str, adjustments: tuple[str, ...]) -> None:
        self._do("INSERT OR REPLACE INTO dialects VALUES (?, ?)", lane, json.dumps(adjustments))
        self._commit()

    def end_command(self) -> bool:
        """Let the next one try again what has failed. Returns whether any batch is pending."""
        self._db.rollback()
        self._do("DELETE FROM setbacks")
        self._commit()
        return bool(self.batches())

    def _do(self, sql: str, *values: object) -> sqlite3.Cursor:
        with explaining(self.path):
            return self._db.execute(sql, values)

    def _commit(self) -> None:
        with explaining(self.path):
            self._db.commit()


def _entry(row: tuple[Any, ...]) -> Entry:
    number, key, role, read, written, cost, request = row
    return Entry(number, key, role, Bound(read, written, cost), Request(**json.loads(request)))


def ledger_beside(requests: Path) -> Path:
    return requests.with_name(requests.name.removesuffix("requests.sqlite") + "batches.sqlite")


@contextmanager
def open_ledger(path: Path) -> Iterator[BatchLedger]:
    """For the holder of the job's lock. After Ctrl-C or a kill, all stays as it was committed."""
    with explaining(path):
        db = sqlite3.connect(path, timeout=60, check_same_thread=False)
        db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {_TABLES}")
    ledger, is_needed = BatchLedger(path, db), True
    try:
        yield ledger
    except SharderError:
        is_needed = ledger.end_command()
        raise
    else:
        is_needed = ledger.end_command()
    finally:
        db.close()
        if not is_needed:
            path.unlink()


def pending_batches(requests: Path) -> list[PendingBatch]:
    """Of the job with this request cache, as they were when a command last asked the provider."""
    if not (path := ledger_beside(requests)).exists():
        return []
    with explaining(path), closing(open_to_read(path)) as db:
        is_set_up = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'batches'").fetchone()
        return BatchLedger(path, db).batches() if is_set_up else []
