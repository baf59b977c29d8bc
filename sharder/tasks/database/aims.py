"""The values that generated data needs, so that every part of a query affects its result."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta

from sqlglot import exp

from sharder.tasks.database.engine import Cell
from sharder.tasks.database.survey import Link, Place, Survey

MAX_GROUP_ROWS = 1000


@dataclass
class Aims:
    tables: list[str]
    """Those that the query reads."""
    links: list[Link]
    """The declared foreign keys, and those that its joins imply and the real data obeys."""
    constants: dict[Place, list[list[Cell]]]
    """For each column that it names: each constant compared to it, followed by its neighbours."""
    compared: list[tuple[Place, Place]] = field(default_factory=list)
    """Columns compared to each other, which need values in common."""
    averaged: list[Place] = field(default_factory=list)
    """Columns compared to a figure of their own, such as their average."""
    counts: list[int] = field(default_factory=list)
    """Numbers of rows that it tests for or cuts at."""
    repeatable: list[Place] = field(default_factory=list)
    """Columns whose real values happen to be unique, though it may presume that they repeat."""


def aims_of(query: exp.Expr, survey: Survey) -> Aims:
    places = _places(query, survey)
    named = [table.name.lower() for table in query.find_all(exp.Table)] + [t for t, _ in places]
    tables = [name for name in survey.tables if name in named] or list(survey.tables)
    aims = Aims(tables, list(survey.links), {place: [] for place in places})
    for test in query.find_all(exp.Predicate):
        for subject, other in _sides(test):
            _aim(aims, survey, test, subject, other)
    for limit in query.find_all(exp.Limit):
        _count(aims, constant(limit.expression, survey))
    # A constant can only be in a foreign key if the table that it points to has it.
    for link in aims.links * 2:
        for column, target in zip(link.columns, link.targets, strict=True):
            if wanted := aims.constants.get((link.child, column)):
                real = survey.tables[link.parent].values[target]
                known = aims.constants.setdefault((link.parent, target), [])
                known += [near for v in wanted if (near := around(v[0], real)) not in known]
    aims.repeatable = [
        (table, column)
        for table, column in dict.fromkeys(_presumed_to_repeat(query, aims, survey))
        if column in survey.tables[table].unique and (column,) not in survey.tables[table].keys
    ]
    return aims


def constant(node: exp.Expr, survey: Survey) -> Cell:
    """The value of a literal, or None."""
    if isinstance(node, exp.Column):
        is_text = node.this.args.get("quoted") and not node.table and not _place(node, survey)
        return node.name if is_text else None
    if node.is_number:
        return as_number(str(node.to_py()))
    return node.name if node.is_string else None


def _sides(test: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    if isinstance(test, exp.Binary):
        yield from ((test.left, test.right), (test.right, test.left))
    elif isinstance(test, exp.Between | exp.In):
        others = [*test.expressions, *map(test.args.get, ("low", "high", "query"))]
        yield from ((test.this, other) for other in others if other)


def _aim(aims: Aims, survey: Survey, test: exp.Expr, subject: exp.Expr, other: exp.Expr) -> None:
    places = _places(_selected(subject), survey)
    if (value := constant(other, survey)) is None:
        for place in places:
            for partner in _places(_selected(other), survey):
                _pair(aims, survey, place, partner, isinstance(test, exp.EQ | exp.In))
    elif _selected(subject).find(exp.Count) or not places:
        _count(aims, value)
    else:
        for table, column in places:
            real = survey.tables[table].values[column]
            near = matching(str(value)) if isinstance(test, exp.Like) else around(value, real)
            aims.constants[table, column] += [near] if near else []


def _pair(aims: Aims, survey: Survey, one: Place, other: Place, equal: bool) -> None:
    linked = {(link.child, column) for link in aims.links for column in link.columns}
    if one in linked or other in linked:
        return
    if one == other:
        aims.averaged += [] if equal else [one]
        return
    for child, parent in sorted([(one, other), (other, one)], key=lambda p: survey.is_unique(p[0])):
        if equal and survey.refers(child, parent):
            aims.links.append(Link(child[0], (child[1],), parent[0], (parent[1],)))
            return
    aims.compared.append((one, other))


def _count(aims: Aims, value: Cell) -> None:
    if (number := as_number(value)) is not None and 0 <= number <= MAX_GROUP_ROWS:
        aims.counts.append(int(number))


def _presumed_to_repeat(query: exp.Expr, aims: Aims, survey: Survey) -> Iterator[Place]:
    yield from ((k.child, c) for k in aims.links for c in k.columns if k.child in aims.tables)
    for select in query.find_all(exp.Select):
        # After a join, a unique name repeats anyway, and grouping by it is grouping by the id.
        if not select.args.get("joins") and (group := select.args.get("group")):
            yield from _places(group, survey)
        if isinstance(select.parent, exp.Intersect):
            yield from (place for part in select.expressions for place in _places(part, survey))


def _selected(node: exp.Expr) -> exp.Expr:
    """What a subquery gives. Anything else stands for itself."""
    return node.selects[0] if isinstance(node, exp.Subquery) and node.selects else node


def _places(node: exp.Expr, survey: Survey) -> list[Place]:
    places = (_place(column, survey) for column in node.find_all(exp.Column))
    return list(dict.fromkeys(filter(None, places)))


def _place(column: exp.Column, survey: Survey) -> Place | None:
    """Looks outwards as SQL does, and then, for a view or a CTE, at any table."""
    name, tables = column.name.lower(), []
    scope: exp.Expr | None = column
    while scope := scope and scope.parent_select:
        sources = [scope.args.get("from_"), *scope.args.get("joins", [])]
        tables += [
            source.this.name.lower()
            for source in filter(None, sources)
            if column.table.lower() in ("", source.this.alias_or_name.lower())
        ]
    if not tables or not set(tables) <= set(survey.tables):
        tables += [table.name.lower() for table in column.root().find_all(exp.Table)]
        tables += survey.tables
    having = (t for t in tables if t in survey.tables and name in survey.tables[t].values)
    return next(((table, name) for table in having), None)


# New values that a column could really hold

_NUMERAL = re.compile(r"-?\d{1,18}(\.\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def shifted(value: Cell, steps: int) -> Cell:
    """Another value of the same kind, some way above or below."""
    if isinstance(value, int | float):
        return round(value + steps, 6)
    if isinstance(value, bytes):
        return value + str(steps).encode()
    if value is None:
        return None
    if numeral := _NUMERAL.fullmatch(value):
        return str(shifted(float(value) if numeral[1] else int(value), steps))
    if _DATE.match(value):
        try:
            return f"{date.fromisoformat(value[:10]) + timedelta(steps)}{value[10:]}"
        except (ValueError, OverflowError):
            pass
    return f"{value} {steps}"


def around(constant: Cell, real: list[Cell]) -> list[Cell]:
    """A constant and its nearest neighbours, as a column with these values would store them.

    Whole numbers stay whole, so that `> 20` is `>= 21`; a flag stays 0 or 1; and no other text
    is made up, so that `= 'yes'` is `!= 'no'` where those are all there is.
    """
    numbers = [number for value in real if (number := as_number(value)) is not None]
    if (number := as_number(constant)) is None or (real and not numbers):
        text = str(constant)
        return [text, shifted(text, -1), shifted(text, 1)] if _DATE.match(text) else [text]
    if numbers and all(value == int(value) for value in numbers):
        near: list[float] = [int(number) + step for step in (0, -1, 1)]
    else:
        near = [round(number + step, 6) for step in (0, -1, 1, -0.1, 0.1)]
    if set(numbers) == {0, 1}:
        near = [value for value in near if value in (0, 1, number)]
    if min([number, *numbers]) >= 0:
        near = [value for value in near if value >= 0]
    if real and all(isinstance(value, str) for value in real):
        # As text '9' sorts after '10', which an answer that casts should not be tripped by.
        lengths = {len(str(value)) for value in (constant, *real)}
        texts = [str(value) for value in near if value != number and len(str(value)) in lengths]
        return [str(constant), *texts]
    return list(near)


def matching(pattern: str) -> list[Cell]:
    """Texts that match a LIKE pattern, and texts that would if it were a little wider."""
    core = pattern.strip("%").replace("%", " ").replace("_", "x")
    return [core, f"{core} too", f"Not {core}", f"Not {core} too", core[:-1] or "x"]


def as_number(value: Cell) -> float | None:
    if isinstance(value, str) and (numeral := _NUMERAL.fullmatch(value)):
        return float(value) if numeral[1] else int(value)
    return value if isinstance(value, int | float) and abs(value) < 1e18 else None
