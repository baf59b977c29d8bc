"""`sharder report`: the headline, the main table and the caveats, and on request the rest."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Exit, Option

from sharder.benchmark.report import comparisons, tables
from sharder.benchmark.report.analyses import Example, lost_example
from sharder.benchmark.report.methods import methods
from sharder.benchmark.report.results import Report
from sharder.cli.flags import AsJson
from sharder.cli.instruction_view import explained_view
from sharder.cli.output import console, emit, plain, say, suggest
from sharder.cli.report_view import example_view, table_view
from sharder.workflows.report import make_report

GATE = {"pass": (0, "green"), "fail": (1, "red"), "undecided": (3, "yellow")}


def command(
    runs: Annotated[
        list[str], Argument(metavar="RUN...", help="A run's folder, or its name in runs/.")
    ],
    details: Annotated[
        bool,
        Option(
            "--details",
            help="Also print aptitude, unreliability, pass^k, differences, costs and methods.",
        ),
    ] = False,
    analyses: Annotated[
        bool, Option("--analyses", help="Also print premature answers and the other analyses.")
    ] = False,
    example: Annotated[
        bool, Option("--example", help="Also print one conversation in which a model got lost.")
    ] = False,
    baseline: Annotated[
        str | None, Option(metavar="MODEL", help="Compare every other model with this one.")
    ] = None,
    fail_if_worse: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            min=0,
            max=100,
            help="Exit 1 if a model is surely worse than the baseline by this much, and 3 if the "
            "data cannot tell.",
        ),
    ] = None,
    by_source: Annotated[
        bool, Option("--by-source", help="Group the results by source dataset instead of by task.")
    ] = False,
    html: Annotated[
        Path | None,
        Option(
            metavar="FILE", dir_okay=False, help="Write one page with charts and conversations."
        ),
    ] = None,
    latex: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="Write booktabs tables for a paper."),
    ] = None,
    figures: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Write figures for a paper, as PDF and PNG."),
    ] = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Write the metrics as CSV.")
    ] = None,
    markdown: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="Write the whole report as Markdown."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how much each model loses when instructions arrive in shards. No model is called."""
    report = make_report(
        runs,
        by_source=by_source,
        baseline=baseline,
        html=html,
        csv=csv,
        markdown=markdown,
        latex=latex,
        figures=figures,
    )
    gate = None if fail_if_worse is None else comparisons.gate(report, fail_if_worse)
    if as_json:
        for row in report.rows:
            emit(row)
        _print_notes(report.notes, console(stderr=True))
    else:
        _print_report(report, details, analyses, baseline is not None)
    shown = _print_example(report) if example and not as_json else None
    for path in filter(None, (html, csv, markdown, latex, figures)):
        if path.exists():
            say(f"Wrote {path}.")
    if gate:
        _close(gate)
    elif shown:
        suggest("show", shown.run.folder, shown.sharded.trial.id)
    elif html:
        suggest("show", report.runs[0].folder)
    else:
        suggest("report", *runs, *([] if details else ["--details"]), "--html", "report.html")


def _close(gate: comparisons.Gate) -> None:
    code, colour = GATE[gate.outcome]
    for reason in gate.reasons:
        say(reason, colour)
    if gate.outcome == "undecided":
        say(
            "There is not enough data to tell. Get more with `sharder eval --precision --baseline`."
        )
    raise Exit(code)


def _print_report(report: Report, details: bool, analyses: bool, compare: bool) -> None:
    out = console()
    if headlines := comparisons.headlines(report):
        out.print(*(plain(line, "bold") for line in headlines), "", sep="\n")
    shown = [tables.main_table(report)]
    shown += (
        comparisons.loss_tables(report, details)
        if details or len(report.rows) > len(report.settings)
        else []
    )
    shown += tables.why_tables(report)
    shown += tables.detail_tables(report) if details else _asked_for(report, compare)
    shown += tables.analysis_tables(report) if analyses else []
    for table in (table for table in shown if table.rows):
        out.print(*table_view(table, out.width), sep="\n")
    for why in report.whys:
        for example in why.examples if details else ():
            out.print(*explained_view(example, out.width), "", sep="\n")
        if why.remedy:
            out.print(plain(why.remedy + "\n"))
    out.print(plain("\n".join(tables.totals(report)), "dim"))
    _print_notes(report.notes if details or analyses or compare else report.main_notes, out)
    if details and report.rows:
        out.print(plain("\nMethods", "bold"))
        out.print(plain(methods(report)), soft_wrap=not out.is_terminal)


def _print_example(report: Report) -> Example | None:
    if example := lost_example(report.cells):
        out = console()
        out.print("", *example_view(example, out.width), "", sep="\n")
    else:
        say("There is no example: it needs an instruction that scores lower in Sharded than Full.")
    return example


def _asked_for(report: Report, compare: bool) -> Iterator[tables.Table]:
    """Without --details, only the tables that answer to something that the user chose."""
    yield from tables.experiment_tables(report)
    if compare and not report.main_settings:
        yield tables.difference_tables(report)[1]
    models = (model for setup in report.setups for model in setup.participants)
    if any(model.parameters or model.name != model.plain_label for model in models):
        yield tables.models_table(report)


def _print_notes(notes: Iterable[str], out: Console) -> None:
    for note in notes:
        lines = plain(note).wrap(out, out.width - 2) if out.is_terminal else [plain(note)]
        out.print(plain("• ") + plain("\n  ").join(lines), soft_wrap=True)
