"""What a SQLite file declares, and the fields of an item that asks about it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Self

from sharder.errors import FileError
from sharder.records import Attachment, Json
from sharder.store.attachments import Attachments
from sharder.store.rows import Row
from sharder.tasks.database.parsing import quoted


@dataclass(frozen=True)
class Column:
    name: str
    type: str


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    targets: tuple[str, ...]
    """Empty for the other table's primary key."""


@dataclass(frozen=True)
class SqlTable:
    name: str
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...]
    unique: tuple[tuple[str, ...], ...]
    foreign_keys: tuple[ForeignKey, ...]


@dataclass(frozen=True)
class DatabaseFile:
    """A file as it is now, which makes it a key for caches."""

    path: Path
    version: tuple[int, int]

    @classmethod
    def at(cls, path: Path) -> Self:
        status = path.stat()
        return cls(path.resolve(), (status.st_size, status.st_mtime_ns))


def read_only(path: Path) -> str:
    """A URI by which nothing on disk changes, not even a journal."""
    return f"{path.resolve().as_uri()}?mode=ro&immutable=1"


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(read_only(path), uri=True)) as connection:
            connection.text_factory = lambda cell: cell.decode(errors="replace")
            yield connection
    except sqlite3.Error as error:
        raise FileError(path, f"it cannot be read as a SQLite database ({error})") from None


def tables_of(connection: sqlite3.Connection) -> list[SqlTable]:
    names = connection.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    return [_table(connection, name) for (name,) in names.fetchall()]


def _schema_text(path: Path) -> str:
    """Compact CREATE statements, for a prompt."""
    with reading(path) as connection:
        statements = [_statement(table) for table in tables_of(connection)]
        views = connection.execute("SELECT sql FROM sqlite_master WHERE type = 'view'")
        statements += [f"{sql};" for (sql,) in views]
    if not statements:
        raise FileError(path, "the database has no tables")
    return "\n".join(statements)


def _table(connection: sqlite3.Connection, name: str) -> SqlTable:
    def ask(sql: str, argument: str = name) -> list[tuple[str, ...]]:
        return connection.execute(sql, [argument]).fetchall()

    columns = ask("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden != 1")
    primary_key = ask("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk")
    indexes = ask(
        "SELECT name FROM pragma_index_list(?) WHERE \"unique\" AND origin != 'pk' AND NOT partial"
    )
    unique = [ask("SELECT name FROM pragma_index_info(?)", index) for (index,) in indexes]
    links = ask('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?)')
    keys = [
        ForeignKey(tuple(r[2] for r in rows), rows[0][1], tuple(r[3] for r in rows if r[3]))
        for rows in (list(group) for _, group in groupby(links, key=lambda row: row[0]))
    ]
    return SqlTable(
        name,
        tuple(Column(*column) for column in columns),
        tuple(column for (column,) in primary_key),
        tuple(tuple(column for (column,) in key) for key in unique if all(map(all, key))),
        tuple(dict.fromkeys(reversed(keys))),
    )


def _statement(table: SqlTable) -> str:
    parts = [f"{_name(column.name)} {column.type}".strip() for column in table.columns]
    if table.primary_key:
        parts.append(f"PRIMARY KEY {_names(table.primary_key)}")
    parts += [f"UNIQUE {_names(key)}" for key in table.unique]
    parts += [
        f"FOREIGN KEY {_names(key.columns)} REFERENCES {_name(key.table)}{_names(key.targets)}"
        for key in table.foreign_keys
    ]
    return f"CREATE TABLE {_name(table.name)} ({', '.join(parts)});"


def _names(names: tuple[str, ...]) -> str:
    return f"({', '.join(map(_name, names))})" if names else ""


def _name(name: str) -> str:
    """Quoted only where SQLite needs it, which also tells a model to quote it."""
    if name.isidentifier():
        with closing(sqlite3.connect(":memory:")) as connection:
            try:
                connection.execute(f"SELECT {name} FROM (SELECT 1 AS {name})")
                return name
            except sqlite3.Error:
                pass
    return quoted(name)


# An item's fields, for any source


def sql_fields(
    sql: str, database: Path, files: Attachments
) -> tuple[Json, Json, dict[str, Attachment]]:
    """The `context`, `gold` and `files` of a question that `sql` answers on a SQLite file."""
    if not database.is_file():
        raise FileError(database, "no such database")
    context = {"schema": _schema_text(database)}
    attachment = files.add_file(f"database/{database.stem}/{database.name}", database)
    return context, {"sql": sql}, {"database": attachment}


def db_id(row: Row) -> str:
    if not re.fullmatch(r"\w[\w .-]*", name := row.get("db_id", str)):
        raise row.error(f'"{name}" is not the name of a database')
    return name


def database_name(name: str) -> str:
    """Where Spider keeps a database."""
    return f"database/{name}/{name}.sqlite"
