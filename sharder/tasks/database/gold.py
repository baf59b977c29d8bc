"""What a gold query tells: the values and the ordering that shards must keep, and its hardness."""

import re
from collections.abc import Sequence

from sqlglot import exp

from sharder.records import Finding
from sharder.tasks.database.parsing import parse

_HIGH = (
    r"(?:high|larg|great|bigg?|long|heav[iy]|tall|most|more|max(?:imum)?|top|best|z)(?:e|er|est)?"
)
_LOW = r"(?:low|small|few|short|light|cheap|least|less|min(?:imum)?|bottom|worst|a)(?:er|est)?"
_FIRST = r"(?: [\w']+){0,6} (?:first|at the top|on top)"
_FROM = r"(?:start|begin)\w* (?:with|from|at)(?: [\w']+){0,4}"


def _direction(words: str, one: str, other: str) -> re.Pattern[str]:
    lead = one.replace("|a)", ")").replace("|z)", ")")
    ranges = rf"{one}(?:(?: \w+){{0,3}} |-)(?:down |up )?to[ -](?:the )?{other}"
    return re.compile(rf"\b(?:{words}|{ranges}|{lead}{_FIRST}|{_FROM} {lead})\b", re.I)


_DOWN = _direction(r"desc\w*ding\w*|desc|decreasing\w*|reversed?|z-a", _HIGH, _LOW)
_UP = _direction(r"ascend\w*|asc|increasing\w*|a-z", _LOW, _HIGH)
# Which way "oldest first" sorts depends on whether the column is an age or a date.
_AGE = r"(?:old|young|new|earl[iy]|late|recent)(?:r|st|er|est)?"
_EITHER = _direction("backwards?", _AGE, _AGE)
_SORTS = re.compile(
    r"\b(?:sort\w*|order(?:ed|ing)?|rank(?:ed|ing)?|arrang\w+|organi[sz]\w+|sequenc\w+"
    r"|alphabeti\w+|lexicograph\w+|chronolog\w+|list\w*(?: \w+){0,3} by)\b",
    re.I,
)
_EXTREME = re.compile(
    r"\b(?:\w{2,}est|(?<!at )(?:most|least)|worst|top|bottom|first|last|m(?:ax|in)(?:imum|imal)?"
    r"|peak|leading|predominant\w*|majority|than (?:any|all|every)\w*)\b",
    re.I,
)


def literals(sql: str, schema: str) -> list[str]:
    """The constants that a query compares to, and its LIMIT unless that only picks an extreme."""
    if (query := parse(sql)) is None:
        return []
    names, found = schema.lower(), []
    for node in query.find_all(exp.Literal, exp.Column, bfs=False):
        if isinstance(node, exp.Column):
            declared = re.search(rf'[(,]\s*"?{re.escape(node.name.lower())}"?[\s,)]', names)
            if declared or node.table or not node.this.args.get("quoted"):
                continue
        if isinstance(node.parent, exp.Limit) and node.name == "1":
            continue
        if not isinstance(node.parent, exp.Ordered | exp.Group | exp.Count):
            found.append(
                node.name.strip("% ") if node.find_ancestor(exp.Like) else node.name.strip()
            )
    return list(dict.fromkeys(filter(None, found)))


def names(sql: str) -> list[str]:
    """The tables and columns of a query, as it writes them."""
    nodes = query.find_all(exp.Table, exp.Column, bfs=False) if (query := parse(sql)) else ()
    return list(dict.fromkeys(name for node in nodes if (name := node.name.strip("%* "))))


def lost_ordering(question: str, sql: str, shards: Sequence[str]) -> list[Finding]:
    """An ordering that the query needs and the question states, but the shards do not."""
    query, said = parse(sql), "\n".join(shards)
    if query is None or (order := query.args.get("order")) is None:
        return []
    cues = [_SORTS, _DOWN, _UP, _EITHER, *[_EXTREME] * bool(query.args.get("limit"))]
    stated = next(filter(None, (cue.search(question) for cue in cues)), None)
    if stated and not any(cue.search(said) for cue in cues):
        return [_finding("No shard asks for the ordering", stated)]
    descending = order.expressions[0].args.get("desc")
    wanted, opposite = (_DOWN, _UP) if descending else (_UP, _DOWN)
    if not (stated := wanted.search(question) or _EITHER.search(question)):
        return []
    if wanted.search(said) or _EITHER.search(said):
        return []
    if opposite.search(said) and not opposite.search(question):
        return [_finding("The shards reverse the direction of the ordering", stated)]
    # Ascending goes without saying, and a superlative gives the direction too.
    if descending and not (query.args.get("limit") and _EXTREME.search(said)):
        return [_finding("No shard gives the direction of the ordering", stated)]
    return []


def _finding(fault: str, stated: re.Match[str]) -> Finding:
    message = f'{fault} that the original states ("{stated[0]}").'
    # These patterns cannot know every way to say an ordering.
    return Finding(kind="ordering", severity="doubt", message=message, words=stated[0], exact=False)


# Spider's four levels of hardness, as its official evaluation counts them

LEVELS = ("easy", "medium", "hard", "extra")


def hardness(sql: str) -> str:
    """One of `LEVELS`. A query beyond Spider's grammar is "extra"."""
    query, nested = parse(sql), 0
    while isinstance(query, exp.SetOperation):
        query, nested = query.this, 1
    if not isinstance(query, exp.Select):
        return "extra"
    filters = [join.args.get("on") for join in query.args.get("joins", [])]
    filters += [_clause(query, "where"), _clause(query, "having")]
    conditions = [condition for part in filters for condition in _conditions(part)]
    nested += sum(len(_own(condition, exp.Subquery)) for condition in conditions)
    clauses = (
        sum(bool(query.args.get(name)) for name in ("where", "group", "order", "limit"))
        + len(query.args.get("joins", []))
        + sum(len(_own(part, exp.Or, exp.Like)) for part in filters if part)
    )
    return _level(clauses, _extras(query), nested)


def _level(clauses: int, extras: int, nested: int) -> str:
    if nested:
        return "hard" if nested == 1 and clauses <= 1 and extras == 0 else "extra"
    if clauses <= 1 and extras == 0:
        return "easy"
    if (clauses <= 1 and extras <= 2) or (clauses <= 2 and extras <= 1):
        return "medium"
    return "hard" if clauses <= 2 or (clauses == 3 and extras <= 2) else "extra"


def _extras(query: exp.Select) -> int:
    """How many kinds of thing the query has several of."""
    where, having = (_conditions(_clause(query, name)) for name in ("where", "having"))
    groups, order = (query.args.get(name) or exp.Tuple() for name in ("group", "order"))
    aggregates = sum(len(_own(part, exp.AggFunc)) for part in (*query.expressions, groups, order))
    # The official script takes these for aggregates, and misses the real ones in HAVING.
    aggregates += sum(_negated(part) for part in where + having) + len(having[1:])
    counts = aggregates, len(query.expressions), len(where), len(groups.expressions)
    return sum(count > 1 for count in counts)


def _clause(query: exp.Select, name: str) -> exp.Expr | None:
    return clause.this if (clause := query.args.get(name)) else None


def _conditions(node: exp.Expr | None) -> list[exp.Expr]:
    if isinstance(node, exp.Paren):
        return _conditions(node.this)
    if isinstance(node, exp.Connector):
        return _conditions(node.left) + _conditions(node.right)
    return [node] if node else []


def _negated(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.Not) or bool(condition.args.get("negate"))


def _own(node: exp.Expr, *kinds: type[exp.Expr]) -> list[exp.Expr]:
    """The nodes of some kinds, not counting those inside subqueries."""
    parts = node.walk(prune=lambda part: isinstance(part, exp.Subquery))
    return [part for part in parts if isinstance(part, kinds)]
