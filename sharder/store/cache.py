"""Results that must never be paid for twice, in SQLite."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Self

from sharder.errors import Stop
from sharder.store.files import is_read_only, make_folder


class Cache:
    """Text by key. It is stored before it is returned, and computed once however many ask."""

    def __init__(self, path: Path | None = None) -> None:
        """With no path, it lasts as long as the process. A read-only file is left untouched."""
        self.path = path
        self._read_only = path is not None and is_read_only(path)
        with explaining(path):
            self._db = open_to_read(path) if path and self._read_only else _open_to_write(path)
        self._held: dict[str, asyncio.Event] = {}

    async def once(self, key: str, compute: Callable[[], Awaitable[str]]) -> str:
        async with self.holding(key):
            if (value := self.get(key)) is None:
                self.check_writable()
                self.put(key, value := await compute())
            return value

    @asynccontextmanager
    async def holding(self, key: str) -> AsyncIterator[None]:
        """Whoever else wants this key waits, and then finds what was put."""
        while held := self._held.get(key):
            await held.wait()
        self._held[key] = asyncio.Event()
        try:
            yield
        finally:
            self._held.pop(key).set()

    def check_writable(self) -> None:
        if self._read_only:
            raise Stop(f"{self.path} is read-only, so a new result could not be stored.")

    def get(self, key: str) -> str | None:
        return self._do("SELECT value FROM results WHERE key = ?", key)

    def put(self, key: str, value: str) -> None:
        self._do("INSERT OR IGNORE INTO results VALUES (?, ?)", key, value)

    def retire(self, key: str) -> None:
        """Free a key, but keep its value among `values`: it was still paid for."""
        self._do("UPDATE results SET key = key || '/' || rowid WHERE key = ?", key)

    def has_retired(self, key: str) -> bool:
        query = "SELECT key FROM results WHERE key > ?1 || '/' AND key < ?1 || '0' LIMIT 1"
        return self._do(query, key) is not None

    def set_aside(self, key: str) -> list[str]:
        """The values that were put under `key:` and anything."""
        query = "SELECT value FROM results WHERE key > ?1 || ':' AND key < ?1 || ';'"
        with explaining(self.path):
            return [value for (value,) in self._db.execute(query, (key,))]

    def sync(self) -> None:
        """Make all that has been stored safe from a power cut too."""
        self._do("PRAGMA wal_checkpoint")

    def values(self) -> Iterator[str]:
        with explaining(self.path):
            yield from (value for (value,) in self._db.execute("SELECT value FROM results"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    def _do(self, sql: str, *values: str) -> str | None:
        with explaining(self.path):
            rows: list[tuple[str]] = self._db.execute(sql, values).fetchall()
        return rows[0][0] if rows else None


class NoCache(Cache):
    """Stores nothing, for work that may go on without end, such as training."""

    def __init__(self) -> None:
        self.path, self._read_only, self._held = None, False, {}

    def _do(self, sql: str, *values: str) -> None:
        return None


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
    db = sqlite3.connect(path or ":memory:", 60, isolation_level=None, check_same_thread=False)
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
