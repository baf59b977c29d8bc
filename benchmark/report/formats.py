"""A report as CSV, Markdown and a short summary. Names and error messages stay text."""

import csv
import io
import json
import re

from sharder.benchmark.report.comparisons import headlines, loss_tables
from sharder.benchmark.report.marks import legend, symbols
from sharder.benchmark.report.methods import methods
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.tables import (
    Table,
    analysis_tables,
    detail_tables,
    main_table,
    totals,
    why_tables,
)
from sharder.support.printing import counted, printable

# What could start markup, a link, an autolink or a formula. "[3, 5]" alone is none of them.
_MARKUP = re.compile(r"[\\`*_<>|&#~$@]|(?<=\])[(\[:]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def as_csv(report: Report) -> str:
    rows, text = report.rows, io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([list(fields) for fields in rows[:1]])
    writer.writerows([map(_inert, fields.values()) for fields in rows])
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, list):
        return " ".join(value)
    if isinstance(value, dict):
        return json.dumps(value) if value else ""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text


def as_markdown(report: Report) -> str:
    notes = "\n".join(f"- {_escaped(note)}" for note in [*totals(report), *report.notes])
    others = [*detail_tables(report), *analysis_tables(report)]
    parts = [*map(_escaped, headlines(report)), _markdown_table(main_table(report))]
    parts += [*map(_markdown_table, loss_tables(report)), f"## Notes\n\n{notes}"]
    parts += map(_markdown_table, why_tables(report))
    for why in report.whys:
        quotes = (
            f"- {one.conversation.trial.id}. {one.explanation}: “{one.explanation.quote}”"
            for one in why.examples
        )
        parts += filter(None, ["\n".join(map(_escaped, quotes)), _escaped(why.remedy)])
    parts += [*map(_markdown_table, others), f"## Methods\n\n{_escaped(methods(report))}"]
    return "\n\n".join(parts) + "\n"


def _markdown_table(table: Table) -> str:
    rule = ["---:" if name.startswith(">") else "---" for name in table.columns]
    lines = [
        "| " + " | ".join(_escaped(str(cell)) for cell in cells) + " |"
        for cells in [table.header, rule, *table.rows]
    ]
    caption = _escaped(" ".join([table.about, *table.legend]))
    return "\n\n".join(filter(None, [f"## {table.title}", caption, "\n".join(lines)]))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))


def as_summary(report: Report) -> str:
    """A few lines, for a Python prompt."""
    sizes = {
        "model": len(report.models),
        "task": len({row.place.task for row in report.rows}),
        "setting": len(report.settings),
        "note": len(report.notes),
    }
    contents = ", ".join(counted(number, noun) for noun, number in sizes.items())
    lines = [f"<Report of {report.title}: {contents}>", *headlines(report)]
    marks = (
        mark
        for one in report.headlines
        if one.setting in report.main_settings
        for mark in one.ratio.marks
    )
    return printable("\n".join([*lines, *legend(symbols(marks))]))
