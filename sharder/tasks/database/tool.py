"""`run_sql`, the tool of the database task."""

from pathlib import Path

from sharder.tasks.database.engine import QueryFailed, preview_untrusted
from sharder.tasks.database.schema import read_only

MOST_ROWS = 50


class Sql:
    """It has the instruction's own database, and none of those that are made for grading."""

    def __init__(self, database: Path) -> None:
        self._location = read_only(database)

    def run_sql(self, query: str) -> str:
        """Runs one read-only SQLite query on the database, and returns its first rows.

        It is for trying things out. The user wants the query itself, so give that in your reply.
        """
        try:
            names, *rows = preview_untrusted(self._location, query, MOST_ROWS + 1)
        except QueryFailed as failure:
            raise ValueError(f"the query failed: {failure}") from None
        cells = (
            ["NULL" if cell is None else str(cell) for cell in row] for row in rows[:MOST_ROWS]
        )
        lines = [" | ".join(row) for row in (list(map(str, names)), *cells)]
        ending = ["(no rows)"] if not rows else ["(more rows follow)"] * (len(rows) > MOST_ROWS)
        return "\n".join([*lines, *ending])
