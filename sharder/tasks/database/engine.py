"""One query on one database, read-only and within limits.

An answer runs in a child process, since SQLite's memory limit holds for a whole process. That
process imports this file, which is why it imports so little.
"""

import sqlite3
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice

from sharder.errors import ScoringError
from sharder.support.processes import ChildFailed, ChildProcess

Cell = int | float | str | bytes | None
Rows = list[tuple[Cell, ...]]
Location = str | bytes
"""The URI of a file, or the compressed image of a database."""

CPU_SECONDS = 3.0
MAX_ROWS = 1_000_000
MAX_RESULT_BYTES = 128 << 20
MAX_CELL_BYTES = 16 << 20
MAX_HEAP_BYTES = 512 << 20

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class QueryFailed(Exception):
    """A query that is invalid, writes, or passes a limit."""


def connect(location: Location) -> sqlite3.Connection:
    """A connection that can only read."""
    if isinstance(location, bytes):
        connection = sqlite3.connect(":memory:")
        connection.deserialize(zlib.decompress(location))
    else:
        connection = sqlite3.connect(location, uri=True)
    connection.text_factory = lambda cell: cell.decode(errors="backslashreplace")
    if sys.version_info >= (3, 12):  # Spider writes "strings", which some builds refuse.
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, True)
    connection.executescript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_CELL_BYTES)
    connection.set_authorizer(_authorize)
    return connection


def run(
    connection: sqlite3.Connection,
    sql: str,
    seconds: float = CPU_SECONDS,
    max_rows: int = MAX_ROWS,
) -> Rows:
    """The rows of a query."""
    with _querying(connection, sql, seconds) as cursor:
        return _fetch(cursor, max_rows)


@contextmanager
def _querying(connection: sqlite3.Connection, sql: str, seconds: float) -> Iterator[sqlite3.Cursor]:
    """Its time is CPU time, which a busy machine does not use up."""
    deadline = time.thread_time() + seconds
    connection.set_progress_handler(lambda: time.thread_time() > deadline, 1000)
    try:
        cursor = connection.execute(sql)
        if cursor.description is None:
            raise QueryFailed("it is not a query")
        yield cursor
    except MemoryError:
        raise QueryFailed(f"it needs more than {MAX_HEAP_BYTES >> 20} MB of memory") from None
    except (sqlite3.Error, ValueError) as error:
        causes = {
            sqlite3.SQLITE_INTERRUPT: f"it was stopped after {seconds:.0f} s of CPU time",
            sqlite3.SQLITE_AUTH: "it does more than read",
        }
        raise QueryFailed(causes.get(getattr(error, "sqlite_errorcode", 0), str(error))) from None


def scan(connection: sqlite3.Connection, backwards: bool) -> None:
    """Choose the direction in which tables are read, which should not change any result."""
    connection.set_authorizer(None)
    connection.execute(f"PRAGMA reverse_unordered_selects = {backwards}")
    connection.set_authorizer(_authorize)


def _fetch(cursor: Iterable[tuple[Cell, ...]], max_rows: int) -> Rows:
    rows: Rows = []
    size = 0
    for row in cursor:
        rows.append(row)
        size += sum(len(cell) if isinstance(cell, str | bytes) else 8 for cell in row)
        if len(rows) > max_rows:
            raise QueryFailed(f"it returns more than {max_rows:,} rows")
        if size > MAX_RESULT_BYTES:
            raise QueryFailed(f"it returns more than {MAX_RESULT_BYTES >> 20} MB")
    return rows


def _authorize(action: int, table: str | None, *_: str | None) -> int:
    # Table-valued functions such as json_each ask to update the schema, though they never do.
    declaring = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or declaring else sqlite3.SQLITE_DENY


_idle: list[ChildProcess] = []
"""There are as many processes as there have been queries at once."""


def run_untrusted(location: Location, sql: str, seconds: float, max_rows: int) -> Rows:
    """Like `run`, within a limit on memory too."""
    if isinstance(outcome := _in_child(_rows_or_cause, location, sql, seconds, max_rows), str):
        raise QueryFailed(outcome)
    return outcome


def preview_untrusted(location: Location, sql: str, max_rows: int) -> Rows:
    """The names of a query's columns, and then its first rows."""
    if isinstance(outcome := _in_child(_preview_or_cause, location, sql, max_rows), str):
        raise QueryFailed(outcome)
    return outcome


def _in_child(function: Callable[..., Rows | str], *arguments: object) -> Rows | str:
    try:
        child = _idle.pop()
    except IndexError:
        child = ChildProcess(prepare=_limit_memory)
    try:
        return child.call(function, *arguments)
    except ChildFailed as failure:
        raise ScoringError(f"the query could not be run: {failure}") from None
    finally:
        _idle.append(child)


def _limit_memory() -> None:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"PRAGMA hard_heap_limit = {MAX_HEAP_BYTES}")


def _rows_or_cause(location: Location, sql: str, seconds: float, max_rows: int) -> Rows | str:
    with closing(connect(location)) as connection:
        try:
            return run(connection, sql, seconds, max_rows)
        except QueryFailed as failure:
            return str(failure)


def _preview_or_cause(location: Location, sql: str, max_rows: int) -> Rows | str:
    try:
        with closing(connect(location)) as db, _querying(db, sql, CPU_SECONDS) as cursor:
            names = tuple(column[0] for column in cursor.description)
            return [names, *_fetch(islice(cursor, max_rows), max_rows)]
    except QueryFailed as failure:
        return str(failure)
