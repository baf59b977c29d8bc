"""What these tests need that has no public name."""

from sharder.benchmark.report.latex import as_latex, escaped
from sharder.benchmark.report.marks import Mark
from sharder.benchmark.report.metrics import (
    Estimate,
    difference,
    mean_ratio,
    pass_all,
    profile,
    summarize,
)
from sharder.benchmark.report.tables import (
    Table,
    analysis_tables,
    detail_tables,
    figure,
    main_table,
)
from sharder.benchmark.simulation.registry import SETTINGS
from sharder.benchmark.simulation.settings import Sharded
from sharder.cli.report_view import table_view
from sharder.text.redaction import shareable

__all__ = [
    "SETTINGS",
    "Estimate",
    "Mark",
    "Sharded",
    "Table",
    "as_latex",
    "difference",
    "escaped",
    "figure",
    "mean_ratio",
    "pass_all",
    "profile",
    "shareable",
    "summarize",
    "table_view",
]

MOST_CONVERSATIONS = "sharder.benchmark.report.page.MOST_CONVERSATIONS"


def every_table(report):
    return [main_table(report), *detail_tables(report), *analysis_tables(report)]
