"""The databases on which answers to one question are tried, each with its right results."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

from sqlglot import exp

from sharder.errors import FileError, ScoringError
from sharder.records import digest
from sharder.tasks.database.aims import aims_of
from sharder.tasks.database.engine import CPU_SECONDS, Location, QueryFailed, connect, run, scan
from sharder.tasks.database.generate import Draw, empty_image
from sharder.tasks.database.parsing import parse, tokens
from sharder.tasks.database.results import Expected, expect, is_blank
from sharder.tasks.database.schema import DatabaseFile, read_only
from sharder.tasks.database.survey import Survey, survey

GOLD_SECONDS = 60
SLOWER = 20  # an answer may take this many times as long as the gold query
GENERAL_DATABASES = 12  # kept whatever they show, against the mistakes that no mutant foresees
DRAWS = 120
LOOSE_DRAWS = 160


@dataclass(frozen=True)
class ProbeDatabase:
    name: str
    location: Location
    right: list[Expected]
    """More than one where the gold query leaves it to SQLite which rows to pick."""
    seconds: float = CPU_SECONDS


@lru_cache(maxsize=4096)
def file_case(sql: str, file: DatabaseFile) -> ProbeDatabase:
    """A database on disk. Raises `ScoringError` if the gold query fails on it."""
    started = time.thread_time()
    try:
        with closing(connect(read_only(file.path))) as connection:
            right = _right_results(sql, connection)
    except (QueryFailed, sqlite3.Error) as failure:
        raise ScoringError(f"the gold query fails on {file.path.name}: {failure}") from None
    seconds = max(CPU_SECONDS, SLOWER * (time.thread_time() - started))
    return ProbeDatabase(file.path.name, read_only(file.path), right, seconds)


@lru_cache(maxsize=256)
def check_generable(file: DatabaseFile) -> None:
    """Raises `ScoringError` unless databases like this one can be generated."""
    with _generating(file):
        empty_image(survey(file))


@contextmanager
def _generating(file: DatabaseFile) -> Iterator[None]:
    try:
        yield
    except (QueryFailed, FileError, sqlite3.Error) as failure:
        raise ScoringError(
            f"no databases like {file.path.name} can be generated ({failure}), and wrong queries "
            "often pass on one alone; use a copy without virtual tables and custom collations"
        ) from None


@lru_cache(maxsize=2048)
def generated_cases(sql: str, file: DatabaseFile) -> list[ProbeDatabase]:
    """The same for the same query and data, on any machine."""
    if (query := parse(sql)) is None:
        raise ScoringError("sqlglot cannot parse the gold query")
    with _generating(file):
        found = list(_search(sql, query, survey(file), file_case(sql, file).right[0]))
    return [
        ProbeDatabase(f"generated database {number}", image, [expected])
        for number, (image, expected) in enumerate(found, 1)
    ]


def _search(
    sql: str, query: exp.Query, survey: Survey, real: Expected
) -> Iterator[tuple[bytes, Expected]]:
    """Draw databases until there are enough, and each near miss fails on one."""
    aims, empty, alive = aims_of(query, survey), empty_image(survey), mutants(query)
    repeats_are_accidents = bool(query.args.get("joins")) and not _has_repeats(real)
    general = 0
    for number in range(DRAWS + LOOSE_DRAWS * bool(aims.repeatable)):
        if not alive and general >= GENERAL_DATABASES:
            return
        # A real column's uniqueness is given up only for a near miss that nothing else exposes.
        repeating = aims.repeatable[number % len(aims.repeatable)] if number >= DRAWS else None
        image = Draw(survey, aims, digest(sql, number), repeating).image(empty)
        with closing(connect(image)) as connection, suppress(QueryFailed):
            expected, *others = _right_results(sql, connection)
            if others or (repeats_are_accidents and _has_repeats(expected)):
                continue
            survivors = [mutant for mutant in alive if _passes(mutant, expected, connection)]
            is_general = general < GENERAL_DATABASES and not is_blank(expected.with_ties)
            if survivors != alive or (is_general and not repeating):
                alive, general = survivors, general + is_general
                yield image, expected


def _right_results(sql: str, connection: sqlite3.Connection) -> list[Expected]:
    """The gold query's result, and any other that it has when SQLite chooses differently."""
    ask = partial(run, connection, seconds=GOLD_SECONDS)
    right = [expect(sql, ask)]
    for variant, backwards in _variants(sql):
        scan(connection, backwards)
        with suppress(QueryFailed):
            if not any(expected.accepts(ask(variant)) for expected in right):
                right.append(expect(variant, ask))
    scan(connection, backwards=False)
    return right


@lru_cache(maxsize=256)
def _variants(sql: str) -> list[tuple[str, bool]]:
    """Ties in subqueries broken both ways, and a scan from the end for ungrouped columns."""
    cuts = [token.start for token in tokens(sql) if token.depth and token.upper == "LIMIT"]
    parts = [sql[start:end] for start, end in pairwise([0, *cuts, len(sql)])]
    broken = [(f", 1 {way} ".join(parts), False) for way in ("ASC", "DESC") if cuts]
    return [*broken, (sql, True)]


def _passes(mutant: str, expected: Expected, connection: sqlite3.Connection) -> bool:
    try:
        return expected.tolerates(run(connection, mutant))
    except QueryFailed:
        return False


def _has_repeats(expected: Expected) -> bool:
    return len(set(expected.with_ties)) < len(expected.with_ties)


# Near misses of a query. Databases are generated until they tell these from it.

MAX_MUTANTS = 60

_MISTAKEN_FOR: dict[type[exp.Expr], tuple[type[exp.Expr], ...]] = {
    exp.GT: (exp.GTE, exp.NEQ),
    exp.GTE: (exp.GT, exp.EQ),
    exp.LT: (exp.LTE, exp.NEQ),
    exp.LTE: (exp.LT, exp.EQ),
    exp.EQ: (exp.NEQ,),
    exp.Like: (exp.EQ,),
    exp.And: (exp.Or,),
    exp.Or: (exp.And,),
    exp.Min: (exp.Max, exp.Avg),
    exp.Max: (exp.Min, exp.Avg),
    exp.Avg: (exp.Sum, exp.Max),
    exp.Sum: (exp.Max,),
    exp.Union: (exp.Intersect,),
    exp.Intersect: (exp.Union,),
    exp.Except: (exp.Intersect,),
}


def mutants(query: exp.Expr) -> list[str]:
    """Each differs from the query in one place. Some may mean the same, or be invalid."""
    holder, texts = exp.Paren(this=query.copy()), []
    for node in list(holder.this.walk()):
        for change in _changes(node):
            node.replace(change)
            texts.append(holder.this.sql(dialect="sqlite", comments=False))
            change.replace(node)
        if len(texts) >= MAX_MUTANTS:
            break
    return list(dict.fromkeys(texts))


def _changes(node: exp.Expr) -> Iterator[exp.Expr]:
    yield from (kind(**node.copy().args) for kind in _MISTAKEN_FOR.get(type(node), ()))
    if isinstance(node, exp.Connector | exp.SetOperation):
        yield from (node.left.copy(), node.right.copy())
    elif isinstance(node, exp.Where | exp.Having):
        yield type(node)(this=exp.true())
    elif isinstance(node, exp.Ordered):
        descending = not node.args.get("desc")
        yield exp.Ordered(this=node.this.copy(), desc=descending, nulls_first=not descending)
    elif isinstance(node, exp.Literal):
        yield from _other_literals(node)
    elif isinstance(node, exp.Distinct) and node.expressions:
        yield node.expressions[0].copy()
    elif isinstance(node, exp.Select) and node.args.get("distinct"):
        yield node.distinct(distinct=False)


def _other_literals(literal: exp.Literal) -> Iterator[exp.Expr]:
    if literal.is_number:
        yield from (exp.Literal.number(f"{float(literal.name) + step:.15g}") for step in (-1, 1))
    elif isinstance(literal.parent, exp.Like):
        core = literal.name.strip("%")
        patterns = (f"{core}%", f"%{core}", f"%{core}%")
        yield from (exp.Literal.string(text) for text in patterns if text != literal.name)
