"""A report as flat records, CSV and Markdown. Names and error messages stay text."""

import csv
import io
import json
import re

from sharder.benchmark.report.methods import methods
from sharder.benchmark.report.metrics import METRICS, Estimate
from sharder.benchmark.report.results import Difference, Report, ReportRow
from sharder.benchmark.report.tables import (
    Table,
    analysis_tables,
    detail_tables,
    main_table,
    totals,
)
from sharder.records import Json
from sharder.support.terminal import printable

# What could start markup, a link, an autolink or a formula. "[3, 5]" alone is none of them.
_MARKUP = re.compile(r"[\\`*_<>|&#~$@]|(?<=\])[(\[:]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def records(report: Report) -> list[Json]:
    """The lines of `--json`, and the rows of the CSV."""
    gains = {one.place: one for one in report.differences if one.cost}
    lines = [
        _record(row, report.k)
        | _gain(row, gains.get(row.place))
        | {"failed_replies": row.cell.replies["failed"], "set_aside": row.cell.set_aside}
        for row in report.rows
    ]
    # The marks come last, so that each column of the CSV stays where it has always been.
    return [dict(sorted(line.items(), key=lambda one: one[0].endswith("_marks"))) for line in lines]


def _gain(row: ReportRow, gain: Difference | None) -> Json:
    """What a mitigation changes."""
    extra = gain.cost.extra if gain and gain.cost else (None,) * 3
    names = ("extra_requests", "extra_tokens", "extra_cost")
    return {
        "mitigation": row.mitigation,
        **_flattened("gain", gain.metrics.performance if gain else None),
        **{name: value and round(value, 9) for name, value in zip(names, extra, strict=True)},
    }


def _record(row: ReportRow, k: int | None) -> Json:
    cell = row.cell
    fields: Json = {name: getattr(row.place, name) for name in ("model", "task", "setting")}
    estimates = {name: getattr(row.metrics, name, None) for name in METRICS}
    for name, estimate in (estimates | {"ratio": row.ratio}).items():
        fields |= _flattened(name, estimate)
    return fields | {
        "instructions": len(cell.scores),
        "runs": min(map(len, cell.scores.values()), default=0),
        "planned": cell.planned,
        "conversations": cell.conversations,
        "errors": cell.errors.total(),
        "cut_off": cell.cut_off,
        "replies": cell.replies["all"],
        "cut_off_replies": cell.replies["cut_off"],
        "empty_replies": cell.replies["empty"],
        "unsure_replies": cell.replies["guess"],
        "user_fallbacks": cell.replies["fallback"],
        "condition": row.place.condition,
        **_flattened("pass_k", row.pass_k),
        "k": k if row.pass_k else None,
        "model_name": cell.model_name,
        "parameters": cell.parameters,
        "left_out": cell.left_out,
        **_flattened("withdrawn_kept", row.withdrawn_kept),
    }


def _flattened(name: str, estimate: Estimate | None) -> Json:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None,) * 3
    return {
        name + suffix: None if value is None else round(value, 6)
        for suffix, value in zip(("", "_low", "_high"), values, strict=True)
    } | {f"{name}_marks": sorted(map(str, estimate.marks)) if estimate else []}


def as_csv(report: Report) -> str:
    rows, text = records(report), io.StringIO()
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
    parts = [_markdown_table(main_table(report)), f"## Notes\n\n{notes}"]
    parts += [*map(_markdown_table, others), f"## Methods\n\n{_escaped(methods(report))}"]
    return "\n\n".join(parts) + "\n"


def _markdown_table(table: Table) -> str:
    rule = ["---:" if name.startswith(">") else "---" for name in table.columns]
    lines = [
        "| " + " | ".join(map(_escaped, cells)) + " |"
        for cells in [table.header, rule, *table.rows]
    ]
    return "\n\n".join(
        filter(None, [f"## {table.title}", _escaped(table.caption), "\n".join(lines)])
    )


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))
