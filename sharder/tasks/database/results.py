"""Compares an answer's rows with the gold query's, allowing for ties in any order."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise

from sharder.support.printing import counted
from sharder.tasks.database.engine import Cell, Rows
from sharder.tasks.database.parsing import tokens, trimmed

MAX_COLUMN_ORDERS = 720
MAX_TIES = 25_000  # past a LIMIT; with more, only the gold query's own choice is right
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]{1,17})?")


@dataclass(frozen=True)
class Expected:
    """The right results of a query."""

    groups: list[tuple[Rows, int]]
    """In order: rows that tie, and how many of them to take."""

    @property
    def count(self) -> int:
        return sum(taken for _, taken in self.groups)

    @property
    def with_ties(self) -> Rows:
        """The rows, and those that a LIMIT cuts off although they tie."""
        return [row for group, _ in self.groups for row in group]

    def accepts(self, rows: Rows) -> bool:
        """Whether these are the rows, with or without the ties, and with columns in any order."""
        mine = self.with_ties
        if not self.count <= len(rows) <= len(mine):
            return False
        if not rows or len(rows[0]) != len(mine[0]):
            return not rows
        rows = comparable(rows)
        return self._holds(rows) or any(map(self._holds, _rearranged(rows, mine)))

    def tolerates(self, rows: Rows) -> bool:
        """As `accepts`, for made-up data, where a query may find nothing in its own way."""
        return self.accepts(rows) or (is_blank(rows) and is_blank(self.with_ties))

    def difference(self, rows: Rows) -> str:
        """How rows that it does not accept are wrong."""
        mine, rows = self.with_ties, comparable(rows)
        if rows and mine and len(rows[0]) != len(mine[0]):
            return f"it returns {counted(len(rows[0]), 'column')} instead of {len(mine[0])}"
        if Expected([(mine, self.count)]).accepts(rows):
            return "it returns the right rows in a wrong order"
        rows = next(_rearranged(rows, mine), rows)
        extra, missing = Counter(rows) - Counter(mine), Counter(mine) - Counter(rows)
        parts = [f"returns {counted(len(rows), 'row')} instead of {self.count:,}"]
        parts = parts if len(rows) != self.count else []
        parts += [f"has {_shown(row)} in excess" for row in islice(extra, 1)]
        parts += [f"lacks {_shown(row)}" for row in islice(missing, 1)]
        return "it " + ", and ".join(parts)

    def _holds(self, rows: Rows) -> bool:
        rest, spare = iter(rows), len(rows) - self.count
        for group, taken in self.groups:
            extra = min(spare, len(group) - taken)
            part, spare = list(islice(rest, taken + extra)), spare - extra
            if part != group and not Counter(part) <= Counter(group):
                return False
        return True


def expect(sql: str, run: Callable[[str], Rows]) -> Expected:
    """Run a query, and find out which of its rows tie."""
    rows = comparable(run(sql))
    body, limit, ordered = _ending(sql)
    if not rows or not (ordered or limit):
        return Expected([(rows, len(rows))])
    offset = re.search(r"(?i)\bOFFSET\s+(\d+)|^\s*(\d+)\s*,", limit)
    start = int(offset[1] or offset[2]) if offset else 0

    # Sorted by every column as well, once up and once down, only rows that tie change places.
    def ranked(way: str) -> Rows:
        keys = ", ".join(f"{number + 1} {way}" for number in range(len(rows[0])))
        reach = start + len(rows) + MAX_TIES
        return comparable(run(f"{body}{',' if ordered else ' ORDER BY'} {keys} LIMIT {reach}"))

    up, down = ranked("ASC"), ranked("DESC")
    expected = Expected(list(_window(_ties(up, down), start, start + len(rows))))
    return expected if expected.accepts(rows) else Expected([([row], 1) for row in rows])


def is_blank(rows: Rows) -> bool:
    """No rows, or one of NULLs and zeros."""
    return len(rows) <= 1 and all(cell in (None, 0) for row in rows for cell in row)


def comparable(rows: Rows) -> Rows:
    return [tuple(map(_comparable, row)) for row in rows]


def _comparable(cell: Cell) -> Cell:
    """A key is often 7 in one table and '7' in another, and sums differ in their last bits."""
    if isinstance(cell, str) and (numeral := _NUMERAL.fullmatch(cell)):
        cell = float(cell) if numeral[1] else int(cell)
    if isinstance(cell, float) and math.isfinite(cell) and not cell.is_integer():
        mantissa, exponent = math.frexp(cell)
        return math.ldexp(round(mantissa * 2**36), exponent - 36)
    return cell


@lru_cache(maxsize=256)
def _ending(sql: str) -> tuple[str, str, bool]:
    """A query up to its LIMIT, what follows that word, and whether it is sorted."""
    sql = trimmed(sql)
    outer = [token for token in tokens(sql) if token.depth == 0]
    ordered = any((a.upper, b.upper) == ("ORDER", "BY") for a, b in pairwise(outer))
    limit = next((token for token in outer if token.upper == "LIMIT"), None)
    if limit is None:
        return sql, "", ordered
    return trimmed(sql[: limit.start]), sql[limit.end :], ordered


def _ties(up: Rows, down: Rows) -> Iterator[Rows]:
    """Cut wherever both orders have had the same rows. Equal neighbours stay together."""
    surplus: dict[tuple[Cell, ...], int] = {}
    start = 0
    for end, pair in enumerate(zip(up, down, strict=False), 1):
        for row, change in zip(pair, (1, -1), strict=True):
            if total := surplus.pop(row, 0) + change:
                surplus[row] = total
        run_goes_on = [up[start]] == [down[start]] == up[end : end + 1] == down[end : end + 1]
        if not surplus and not run_goes_on:
            yield up[start:end]
            start = end


def _window(groups: Iterator[Rows], start: int, end: int) -> Iterator[tuple[Rows, int]]:
    """The groups that reach into a range of positions, and how far."""
    position = 0
    for group in groups:
        if (taken := min(position + len(group), end) - max(position, start)) > 0:
            yield group, taken
        if (position := position + len(group)) >= end:
            return


def _rearranged(rows: Rows, like: Rows) -> Iterator[Rows]:
    """The rows with their columns in each order in which the values could match."""
    columns = list(zip(*rows, strict=True))
    wanted = [set(column) for column in zip(*like, strict=True)]
    orders: list[tuple[int, ...]] = [()] if columns and wanted else []
    for values in wanted:
        fitting = [n for n, column in enumerate(columns) if values.issuperset(column)]
        longer = ((*order, n) for order in orders for n in _unused(fitting, order, columns))
        orders = list(islice(longer, MAX_COLUMN_ORDERS))
    for order in orders:
        yield list(zip(*(columns[n] for n in order), strict=True))


def _unused(fitting: list[int], order: tuple[int, ...], columns: Rows) -> list[int]:
    """Of columns that are alike, only one needs trying."""
    return list({columns[n]: n for n in fitting if n not in order}.values())


def _shown(row: tuple[Cell, ...]) -> str:
    cells = (f"{cell:.10g}" if isinstance(cell, float) else repr(cell) for cell in row)
    text = ", ".join("NULL" if cell == "None" else cell for cell in cells)
    return f"({text[:120]}…)" if len(text) > 120 else f"({text})"
