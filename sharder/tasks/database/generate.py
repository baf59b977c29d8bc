"""Small random databases like a real one, with many values near the gold query's constants."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from random import Random

from sharder.tasks.database.aims import Aims, as_number, shifted
from sharder.tasks.database.engine import Cell
from sharder.tasks.database.parsing import quoted
from sharder.tasks.database.survey import Facts, Link, Place, Row, Survey


def empty_image(survey: Survey) -> bytes:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA page_size = 512")
        for statement in survey.definitions:
            connection.execute(statement)
        return connection.serialize()


class Draw:
    """One database. Its rows start as real rows, and change only where the query looks."""

    def __init__(self, survey: Survey, aims: Aims, seed: str, repeating: Place | None) -> None:
        self.survey, self.aims, self.repeating = survey, aims, repeating
        self.random = Random(seed)
        self.on_target = self.random.choice((0.3, 0.5, 0.8))
        self.pools = {place: self._pool(place) for place in aims.constants}
        for one, other in aims.compared:
            self.pools[one] = self.pools[other] = self.pools[one] + self.pools[other]
        self.crowded = self.random.choice(aims.tables) if aims.counts else None
        self.rows = {table: self._rows(table) for table in survey.tables}
        for place in aims.averaged:
            if self.random.random() < 0.3:
                self._centre(place)
        for table in _parents_first(list(survey.tables), aims.links):
            self._complete(table)

    def image(self, empty: bytes) -> bytes:
        """The database, as `engine.connect` takes it."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.deserialize(empty)
            connection.execute("BEGIN")
            for table, rows in self.rows.items():
                columns = self.survey.tables[table].values
                connection.executemany(
                    f"INSERT OR IGNORE INTO {quoted(table)} ({', '.join(map(quoted, columns))}) "
                    f"VALUES ({', '.join('?' * len(columns))})",
                    [tuple(row.values()) for row in rows],
                )
            # A row that broke a CHECK, or was dropped from a cycle of links, may leave orphans.
            while sum(connection.execute(_orphans(link)).rowcount for link in self.aims.links):
                pass
            connection.execute("COMMIT")
            return zlib.compress(connection.serialize(), 1)

    def _pool(self, place: Place) -> list[Cell]:
        """Few values, so that rows agree and groups form."""
        real = self.survey.tables[place[0]].values[place[1]]
        pool = self.random.sample(real, min(len(real), self.random.randint(1, 4)))
        return pool + [value for near in self.aims.constants[place] for value in near]

    def _rows(self, table: str) -> list[Row]:
        real = self.survey.tables[table].rows
        size = self.random.randint(2, 9) if table in self.aims.tables else 4
        if table in self.aims.tables and self.aims.counts and self.random.random() < 0.3:
            size += min(self.random.choice(self.aims.counts), 20)
        rows = [dict(self.random.choice(real)) for _ in range(size)]
        for (owner, column), pool in self.pools.items():
            constants = self.aims.constants[owner, column]
            for row in rows if owner == table else ():
                if constants and self.random.random() < self.on_target:
                    near = self.random.choice(constants)
                    row[column] = self.random.choice([near[0], self.random.choice(near)])
                elif pool and self.random.random() < 0.75:
                    row[column] = self.random.choice(pool)
        return rows

    def _centre(self, place: Place) -> None:
        """Space a column's values evenly, so that one of them is their average."""
        table, column = place
        real = [v for v in self.survey.tables[table].values[column] if as_number(v) is not None]
        if real:
            del self.rows[table][3:]
            lowest = self.random.choice(real)
            for step, row in enumerate(self.rows[table]):
                row[column] = shifted(lowest, step)

    def _complete(self, table: str) -> None:
        """Point a table's rows at rows of others, and make them obey what the real ones do."""
        facts, rows = self.survey.tables[table], self.rows[table]
        links = [link for link in self.aims.links if link.child == table]
        for link in links:
            parents = self.rows[link.parent]
            favoured = self.random.sample(
                parents, self.random.randint(len(parents) > 0, len(parents))
            )
            for row in rows:
                self._point(row, link, favoured)
        if table == self.crowded and self.random.random() < 0.7:
            size = self.random.choice(self.aims.counts) + self.random.randint(-2, 1)
            rows[1:1] = [dict(rows[0]) for _ in range(size - 1)]
        keys = [*facts.keys, *((c,) for c in facts.unique if (table, c) != self.repeating)]
        taken: dict[tuple[str, ...], set[tuple[Cell, ...]]] = {key: set() for key in keys}
        decided: dict[tuple[str, str, Cell], Cell] = {}
        self.rows[table] = [row for row in rows if self._settle(row, facts, links, taken, decided)]

    def _point(self, row: Row, link: Link, parents: list[Row]) -> None:
        if parents and any(row[column] is not None for column in link.columns):
            parent = self.random.choice(parents)
            if all(parent[target] is not None for target in link.targets):
                row.update(zip(link.columns, map(parent.get, link.targets), strict=True))

    def _settle(
        self,
        row: Row,
        facts: Facts,
        links: list[Link],
        taken: dict[tuple[str, ...], set[tuple[Cell, ...]]],
        decided: dict[tuple[str, str, Cell], Cell],
    ) -> bool:
        """Change a row until it agrees with those before it, and say whether that worked."""
        for attempt in range(8):
            for first, second in facts.dependencies:
                row[second] = decided.get((first, second, row[first]), row[second])
            cells = {key: tuple(row[column] for column in key) for key in taken}
            clashes = [key for key in taken if cells[key] in taken[key] and None not in cells[key]]
            if not clashes:
                break
            for key in clashes:
                self._change(row, key, facts, links, attempt and len(taken[key]) * attempt)
        pairs = {(a, b, row[a]): row[b] for a, b in facts.dependencies}
        if clashes or any(decided.get(pair, value) != value for pair, value in pairs.items()):
            return False
        decided.update(pairs)
        for key, values in cells.items():
            taken[key].add(values)
        return True

    def _change(
        self, row: Row, key: tuple[str, ...], facts: Facts, links: list[Link], reach: int
    ) -> None:
        """Give one column of a key another value: a real one, or one within `reach` of that."""
        linked = {column: link for link in links for column in link.columns}
        column = self.random.choice([column for column in key if column not in linked] or key)
        if column in linked:
            self._point(row, linked[column], self.rows[linked[column].parent])
        elif real := facts.values[column]:
            value = self.random.choice(real)
            row[column] = shifted(value, self.random.randint(1, reach)) if reach else value


def _parents_first(tables: list[str], links: list[Link]) -> Iterator[str]:
    """Where links form a cycle, any of its tables comes first."""
    while tables:
        waiting = {k.child for k in links if k.parent in tables and k.parent != k.child}
        table = next((table for table in tables if table not in waiting), tables[0])
        tables = [other for other in tables if other != table]
        yield table


def _orphans(link: Link) -> str:
    columns, targets = (", ".join(map(quoted, names)) for names in (link.columns, link.targets))
    present = " AND ".join(f"{quoted(column)} NOTNULL" for column in link.columns)
    return (
        f"DELETE FROM {quoted(link.child)} WHERE {present} "
        f"AND (({columns}) IN (SELECT {targets} FROM {quoted(link.parent)})) IS NOT 1"
    )
