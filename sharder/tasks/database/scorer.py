"""Whether a query means what the gold query means, as far as data can tell."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from threading import Lock

from sharder.errors import ScoringError
from sharder.store.attachments import Attachments
from sharder.tasks.base import Score
from sharder.tasks.database.engine import MAX_ROWS, QueryFailed, Rows, run_untrusted
from sharder.tasks.database.parsing import SqlToken, tokens
from sharder.tasks.database.results import expect
from sharder.tasks.database.schema import DatabaseFile
from sharder.tasks.database.suite import ProbeDatabase, file_case, generated_cases

SPARE_ROWS = 10_000
SUITE_FOLDERS = ("test_suite_database", "database", "databases")

_preparing = Lock()  # so that answers to one question, graded at once, share the work


def score_query(answer: str, gold: str, database: DatabaseFile, suite: list[Path]) -> Score:
    """Try an answer on the real database, on generated ones, and on the files of a `suite`."""
    tried = 0
    for tried, case in enumerate(_cases(gold, database, suite), 1):
        if (fault := _fault(answer, case, is_real=tried == 1)) is not None:
            name = "the real database" if tried == 1 else case.name
            return Score(value=0, explanation=f"On {name}, {fault}.")
    where = f"{tried} databases" if tried > 1 else "the real database, the only one tried"
    return Score(value=100, explanation=f"The same result as the gold query on {where}.")


def official_suite(name: str, files: Attachments) -> list[Path]:
    """The user's copies of the test-suite databases of Zhong et al. (2020) for a database."""
    folders = [root / folder / name for root in files.roots() for folder in SUITE_FOLDERS]
    paths = (path for folder in folders for path in folder.glob("*.sqlite") if path.stem != name)
    return sorted({path.resolve() for path in paths})


def _cases(gold: str, database: DatabaseFile, suite: list[Path]) -> Iterator[ProbeDatabase]:
    """Lazily, since most wrong answers fail on the first."""
    yield file_case(gold, database)
    with _preparing:
        generated = generated_cases(gold, database)
    yield from generated
    for path in suite:
        try:
            case = file_case(gold, DatabaseFile.at(path))
        except ScoringError:
            continue
        if len(case.right) == 1:
            yield case


def _fault(answer: str, case: ProbeDatabase, is_real: bool) -> str | None:
    def ask(sql: str, max_rows: int = MAX_ROWS) -> Rows:
        return run_untrusted(case.location, sql, case.seconds, max_rows)

    try:
        rows = ask(answer, max(len(right.with_ties) for right in case.right) + SPARE_ROWS)
    except QueryFailed as failure:
        return f"the query fails: {failure}"
    if any(right.accepts(rows) if is_real else right.tolerates(rows) for right in case.right):
        return None
    # ORDER BY with LIMIT 1 is a fair way to a maximum where the real data has no tie for it.
    if not is_real and len(rows) < case.right[0].count:
        with suppress(QueryFailed):
            if case.right[0].accepts(expect(answer, ask).with_ties):
                return None
    return case.right[0].difference(rows)


# Differences that `--protocol paper` ignores, such as DISTINCT. Wrong constants still fail.


def score_leniently(answer: str, gold: str, database: DatabaseFile, suite: list[Path]) -> Score:
    if (score := score_query(answer, gold, database, suite)).value:
        return score
    answer = _mended(answer, gold)
    pairs = [(answer, gold), (_without_distinct(answer), _without_distinct(gold))]
    for pair in dict.fromkeys(pairs):
        if (lenient := score_query(*pair, database, suite)).value:
            note = f"Right only under --protocol paper. {lenient.explanation}"
            return lenient.replace(explanation=note)
    return score


def _without_distinct(sql: str) -> str:
    pairs = pairwise(tokens(sql))
    doomed = {b for a, b in pairs if b.upper == "DISTINCT" and a.upper not in ("IS", "NOT")}
    return _rewritten(sql, lambda token: "" if token in doomed else token.text)


def _mended(answer: str, gold: str) -> str:
    """The answer with `> =` closed up, and its strings in the gold query's case and spacing."""
    strings = (token.string for token in tokens(gold) if token.string)
    spellings = {text.strip().casefold(): text.replace("'", "''") for text in strings}

    def respelled(token: SqlToken) -> str:
        text = spellings.get((token.string or "").strip().casefold()) if token.string else None
        return token.text if text is None or text == token.string else f"'{text}'"

    return _rewritten(re.sub(r"([<>!]) =", r"\1=", answer), respelled)


def _rewritten(sql: str, change: Callable[[SqlToken], str]) -> str:
    parts, end = [], 0
    for token in tokens(sql):
        parts += [sql[end : token.start], change(token)]
        end = token.end
    return "".join(parts)
