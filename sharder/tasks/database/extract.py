"""Finding the query in a reply."""

import re
import sqlite3
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sharder.tasks.base import Reading
from sharder.tasks.database.parsing import tokens
from sharder.tasks.replies import retracts
from sharder.text.asking import seeks_details

MAX_BARE_QUERIES = 40  # the last so many starts are tried, which keeps the work linear
QUERY_CHARS = 10_000  # how far a query is read to tell what it is
LEAD_CHARS = 300
MAX_BLANK_LINES = 20

_FENCE = re.compile(r"`{3,}+|~{3,}+")
_LANGUAGE = re.compile(r"[ \t]*+(?:(?!select|with)[\w+-]++[ \t]*+(?=\r?\n)|sql(?:ite)?\b)", re.I)
_DESTROYS = ("DROP", "DELETE", "UPDATE", "ALTER", "ATTACH", "DETACH", "VACUUM")
_WRITES = (*_DESTROYS, "INSERT", "REPLACE", "CREATE", "PRAGMA")
_START = re.compile(
    r"\b(?:select|with\s++(?:recursive\s++)?[\w\"\[\]]++\s*+(?:\([\w\s,]{0,200}+\)\s*+)?"
    r"as\s*+(?:(?:not\s++)?materialized\s*+)?\("
    r"|(?-i:DROP TABLE|DELETE FROM|INSERT INTO|ALTER TABLE|ATTACH|UPDATE \w++ SET))(?:\b|(?<=\())",
    re.I,
)
_CONTINUES = re.compile(
    r"\s*+(?:[(),]|--|(?:SELECT|FROM|WHERE|GROUP|HAVING|ORDER|LIMIT|JOIN|INNER|LEFT|ON|AND|OR|UNION"
    r"|INTERSECT|EXCEPT|select|from|where|group|having|order|limit|join|on|and|or|union)\b)"
)
_GAP = re.compile(r"\.\.\.|…|[=<>]\s*+(?:\?|[:@]\w)")
_PLACEHOLDER = re.compile(
    r"(?<!\w)<[a-z_][\w ]{0,40}+>(?!\w)|\{[a-z_]++\}|\byour_\w|\bsome_(?:table|column|value)\b",
    re.I,
)
_EXAMPLE = re.compile(
    r"\b(?:for (?:example|instance)|e\.g\b|such as|an? (?:\w+ )?example|something like"
    r"|(?:might|could|would) look like|do you (?:mean|want))",
    re.I,
)
_OFFER = re.compile(r"\bif you(?:'d| would| also)? (?:want|need|like|wish|prefer)\b", re.I)


@dataclass(frozen=True)
class _Found:
    sql: str
    start: int
    end: int

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(token.upper for token in tokens(self.sql[:QUERY_CHARS]))

    @cached_property
    def rank(self) -> int:
        """A whole query beats one that reads no table, which beats a statement that writes."""
        return 0 if self.words[0] in _WRITES else 1 + ("FROM" in self.words)

    @property
    def is_template(self) -> bool:
        sql = self.sql[:QUERY_CHARS]
        code = "".join(token.text if token.string is None else "''" for token in tokens(sql))
        return bool(_GAP.search(code) or _PLACEHOLDER.search(sql))


def read_reply(schema: str, reply: str) -> Reading:
    """The last whole query that is more than an offer. A fenced one goes before any in prose."""
    fenced = list(_fenced(reply))
    found = list(fenced)
    if all(query.rank == 1 for query in found):
        near = fenced[-MAX_BARE_QUERIES:]
        bare = _bare(reply, schema)
        found += [b for b in bare if not any(f.start <= b.start < f.end for f in near)]
    whole = [query for query in found if not query.is_template]
    if not whole:
        return Reading(None, sure=not found)
    ends = sorted(query.end for query in found)

    def lead_to(query: _Found) -> str:
        before = ends[index - 1] if (index := bisect_right(ends, query.start)) else 0
        return reply[max(before, query.start - LEAD_CHARS) : query.start]

    last = max(reversed(whole), key=lambda query: query.rank)
    firm = (q for q in reversed(whole) if q.rank == last.rank and not _OFFER.search(lead_to(q)))
    lead = lead_to(best := next(firm, last))
    asks_first = seeks_details(reply[: best.start])
    if _EXAMPLE.search(lead) and (asks_first or reply[best.end :].lstrip("` \n").startswith("?")):
        return Reading(None, sure=False)
    doubtful = (
        asks_first
        or (bool(_EXAMPLE.search(lead)) and seeks_details(reply[best.end :]))
        or best is not last
        or len({query.words for query in whole if query.rank == best.rank}) > 1
        or retracts(reply[best.end :])
        or (best not in fenced and not _parses(best.sql))
    )
    return Reading(best.sql, sure=not doubtful)


def _fenced(reply: str) -> Iterator[_Found]:
    fences = _FENCE.finditer(reply)
    for opening in fences:
        closing = next(fences, None)
        language = _LANGUAGE.match(reply, opening.end())
        start, end = (language or opening).end(), closing.start() if closing else len(reply)
        statements = list(_statements(reply[start:end]))
        # A query is not picked out from between statements that would wreck the database.
        if any(word in _DESTROYS for word, _ in statements):
            yield _Found(reply[start:end].strip(), start, end)
        else:
            yield from (_Found(sql, start, end) for _, sql in statements)


def _statements(block: str) -> Iterator[tuple[str, str]]:
    """The first word and the text of each statement that asks or changes something."""
    first, word, end = None, "", 0
    for token in tokens(block + "\n;"):
        if token.text != ";":
            first, end = first or token, token.end
            word = word or token.upper.strip("(")
            continue
        if first and word in ("SELECT", "WITH", *_WRITES) and word != "CREATE":
            yield word, block[first.start : end]
        first, word = None, ""
    if first and word in ("SELECT", "WITH"):  # an open quotation has swallowed the end
        yield word, block[first.start :].strip()


def _bare(reply: str, schema: str) -> Iterator[_Found]:
    names = set(re.findall(r"\w+", schema.lower())) - {"table", "text", "key"}
    end = 0
    for start in list(_START.finditer(reply))[-MAX_BARE_QUERIES:]:
        if start.start() < end:
            continue
        sql, valid = _extent(reply[start.start() : start.start() + QUERY_CHARS])
        before = reply[max(0, start.start() - 40) : start.start()].rstrip(" \t")
        source = re.search(r"""(?i)\bfrom\b[\s("`\[]*+(\w*)""", sql)
        shouted = start[0].split()[0].isupper()
        # "Select one from these" is valid SQL, and "SELECT picks columns FROM a table" is prose.
        if source and not valid:
            is_sql = shouted and before[-1:] in "\n" and source[0].startswith("FROM")
        elif source:
            is_sql = shouted or source[1].lower() in names or "(" in sql
        else:
            is_sql = valid and shouted and before[-1:] in "\n"
        if is_sql:
            end = start.start() + len(sql)
            yield _Found(sql, start.start(), end)


def _extent(text: str) -> tuple[str, bool]:
    """The statement with which a text starts, and whether SQLite can parse it."""
    end = next((token.start for token in tokens(text) if token.text in ";`"), len(text))
    ends = [*(blank.start() for blank in islice(_breaks(text[:end]), MAX_BLANK_LINES)), end]
    # A blank line ends nothing while the statement is still open, as between two CTEs.
    end = next((at for at in ends if not _is_unfinished(text[:at])), ends[0])
    whole = sql = text[:end].rstrip()
    for _ in range(6):
        if _parses(shorter := sql.rstrip(".?* ")) or _parses(shorter := sql):
            return shorter, True
        # Prose may follow on the next line, or after a full stop or a closing backtick.
        cut = max(sql.rfind("\n"), sql.rfind(". "), sql.rfind("? "), sql.rfind("`"))
        if cut < 0 or (_CONTINUES.match(sql, cut + 1) and sql[cut] == "\n"):
            break
        sql = sql[:cut].rstrip()
    return whole, False


def _breaks(text: str) -> Iterator[re.Match[str]]:
    """Blank lines after which the SQL does not go on."""
    blanks = re.finditer(r"\n[ \t\r]*+\n\s*+", text)
    return (blank for blank in blanks if not _CONTINUES.match(text, blank.end()))


def _parses(sql: str) -> bool:
    return _complaint(sql).startswith(("no such", "not authorized"))


def _is_unfinished(sql: str) -> bool:
    return _complaint(sql) == "incomplete input"


def _complaint(sql: str) -> str:
    """What SQLite says to it, when there are no tables and nothing may be done."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)
        try:
            connection.execute(f"EXPLAIN {sql}")
        except (sqlite3.Error, ValueError) as error:
            return str(error)
    return "not authorized"
