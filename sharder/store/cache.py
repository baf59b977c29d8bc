"""Results that must never be paid for twice, in SQLite."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from sharder.errors import Stop
from sharder.store.files import is_read_only, make_folder

_GET = "SELECT value FROM results WHERE key = ?"
_PUT = "INSERT OR IGNORE INTO results VALUES (?, ?)"
_RETIRED = "SELECT key FROM results WHERE key > ?1 || '/' AND key < ?1 || '0'"
_RETIRE = "UPDATE results SET key = key || '/' || rowid WHERE key = ?"


class _Statement(NamedTuple):
    sql: str
    values: tuple[str, ...]
    result: asyncio.Future[str | None]


class Cache:
    """Text by key. It is stored before it is returned, and computed once however many ask."""

    def __init__(self, path: Path | None = None) -> None:
        """With no path, it lasts as long as the process. A read-only file is left untouched."""
        self.path = path
        self._read_only = path is not None and is_read_only(path)
        with explaining(path):
            self._db = open_to_read(path) if path and self._read_only else _open_to_write(path)
        self._thread = ThreadPoolExecutor(1, "cache")
        self._underway: dict[str, asyncio.Event] = {}
        self._waiting: list[_Statement] = []
        self._draining: asyncio.Task[None] | None = None

    async def once(self, key: str, compute: Callable[[], Awaitable[str]]) -> str:
        while underway := self._underway.get(key):
            await underway.wait()
        done = self._underway[key] = asyncio.Event()
        try:
            if (value := await self._execute(_GET, key)) is None:
                if self._read_only:
                    raise Stop(f"{self.path} is read-only, so a new result could not be stored.")
                value = await compute()
                await self._execute(_PUT, key, value)
            return value
        finally:
            del self._underway[key]
            done.set()

    async def get(self, key: str) -> str | None:
        return await self._execute(_GET, key)

    async def put(self, key: str, value: str) -> None:
        await self._execute(_PUT, key, value)

    async def retire(self, key: str) -> None:
        """Free a key, but keep its value among `values`: it was still paid for."""
        await self._execute(_RETIRE, key)

    async def has_retired(self, key: str) -> bool:
        return await self._execute(_RETIRED, key) is not None

    async def sync(self) -> None:
        """Make all that has been stored safe from a power cut too."""
        await asyncio.wrap_future(self._thread.submit(self._checkpoint))

    def values(self) -> Iterator[str]:
        with explaining(self.path):
            yield from (value for (value,) in self._db.execute("SELECT value FROM results"))

    def __contains__(self, key: str) -> bool:
        with explaining(self.path):
            return self._db.execute(_GET, (key,)).fetchone() is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._thread.shutdown()
        with closing(self._db):
            # An interruption must not drop a reply that has been paid for.
            unfinished, self._waiting = self._waiting, []
            self._transact(unfinished)

    def _execute(self, sql: str, *values: str) -> asyncio.Future[str | None]:
        """Statements that arrive together share one trip to the thread, and one transaction."""
        self._waiting.append(statement := _Statement(sql, values, asyncio.Future()))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return statement.result

    async def _drain(self) -> None:
        while batch := self._waiting:
            self._waiting = []
            work = asyncio.wrap_future(self._thread.submit(self._transact, batch))
            # Or asyncio prints a failure that came when nobody was waiting any more.
            work.add_done_callback(asyncio.Future.exception)
            await asyncio.wait([work])
            for index, statement in enumerate(batch):
                if statement.result.cancelled():
                    continue
                if error := work.exception():
                    statement.result.set_exception(error)
                else:
                    statement.result.set_result(work.result()[index])

    def _transact(self, batch: list[_Statement]) -> list[str | None]:
        with explaining(self.path), self._db:
            rows = [self._db.execute(sql, values).fetchone() for sql, values, _ in batch]
        return [row and row[0] for row in rows]

    def _checkpoint(self) -> None:
        with explaining(self.path):
            self._db.execute("PRAGMA wal_checkpoint").fetchall()


@contextmanager
def explaining(path: Path | None) -> Iterator[None]:
    """Turns an error of SQLite into one that names the file."""
    try:
        yield
    except sqlite3.Error as error:
        raise Stop(f"{path}: {error}") from error


def _open_to_write(path: Path | None) -> sqlite3.Connection:
    if path:
        make_folder(path.parent)
    db = sqlite3.connect(path or ":memory:", timeout=60, check_same_thread=False)
    # A commit to the write-ahead log survives a killed process without waiting for a sync.
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT)")
    return db


def open_to_read(path: Path) -> sqlite3.Connection:
    """Even to read, SQLite would make a write-ahead log and an index of it beside the file."""
    path = path.resolve()
    has_log, has_index = (Path(f"{path}-{suffix}").exists() for suffix in ("wal", "shm"))
    # A log is left by a kill, or belongs to another user's job that is still running.
    with_log = "readonly_shm=1" if has_index else "vfs=unix-none"
    uri = f"{path.as_uri()}?mode=ro&{with_log if has_log else 'immutable=1'}"
    db = sqlite3.connect(uri, timeout=60, check_same_thread=False, uri=True)
    if has_log and not has_index:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the index in memory
    return db


class NoCache(Cache):
    """Stores nothing, for work that may go on without end, such as training."""

    def __init__(self) -> None:
        self.path = None

    async def once(self, key: str, compute: Callable[[], Awaitable[str]]) -> str:
        return await compute()

    async def get(self, key: str) -> str | None:
        return None

    async def put(self, key: str, value: str) -> None:
        pass

    async def retire(self, key: str) -> None:
        pass
