"""Whether a query means what the gold query means, as far as data can tell."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock

from sharder.errors import ScoringError
from sharder.store.attachments import Attachments
from sharder.tasks.base import Score
from sharder.tasks.database.engine import MAX_ROWS, QueryFailed, Rows, run_untrusted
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
