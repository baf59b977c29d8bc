"""A report as tables of text, which the terminal, Markdown, LaTeX and the page all show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from sharder.benchmark.report.analyses import Analysis, Panel, Series
from sharder.benchmark.report.behaviour import ExtraCost
from sharder.benchmark.report.marks import legend, symbols
from sharder.benchmark.report.metrics import Estimate, Metrics
from sharder.benchmark.report.results import Report, ReportRow
from sharder.benchmark.report.tally import Cell
from sharder.benchmark.report.wording import as_typed, setting_title
from sharder.benchmark.runs.branches import Cause
from sharder.benchmark.simulation.registry import setting_named
from sharder.models.budget import Usage
from sharder.support.printing import counted

NOTHING = "–"
GAP = 2
"""The characters between two columns."""


@dataclass(frozen=True)
class Entry:
    """A figure in a table. Its parts are kept apart, so that each format can line them up."""

    text: str
    marks: str = ""
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text}{self.marks} {self.interval}".rstrip()


Row = Sequence[str | Entry]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    """One whose name starts with `>` holds figures."""
    rows: Sequence[Row]
    groups: int = 0
    """How many of the first columns group the rows, and so can be shown as headings."""
    about: str = ""

    @property
    def header(self) -> list[str]:
        return [name.removeprefix(">") for name in self.columns]

    @cached_property
    def entries(self) -> list[list[Entry]]:
        """The rows, with plain text as entries too."""
        return [[one if isinstance(one, Entry) else Entry(one) for one in row] for row in self.rows]

    @property
    def legend(self) -> list[str]:
        return legend("".join(entry.marks for row in self.entries for entry in row))

    def grouped(self) -> Iterator[tuple[list[str], Iterator[list[Entry]]]]:
        """Each heading, with the rows under it."""
        return groupby(self.entries, key=lambda row: [one.text for one in row[: self.groups]])

    @cached_property
    def most_marks(self) -> list[int]:
        """On one figure, in each column."""
        return [max(len(one.marks) for one in column) for column in zip(*self.entries, strict=True)]

    def holds_figures(self, column: int) -> bool:
        return self.columns[column].startswith(">")

    def pages(self, widths: Sequence[int], width: int) -> Iterator[list[int]]:
        """Splits a wide table. Each part has the row labels, and as many columns as fit."""
        label, *others = range(self.groups, len(self.columns))
        page = [label]
        for column in others:
            if len(page) > 1 and sum(widths[i] + GAP for i in [*page, column]) - 1 > width:
                yield page
                page = [label]
            page = [*page, column]
        yield page


def ratio_name(report: Report) -> str:
    return f"% of {setting_title(report.reference)}"


def why_tables(report: Report) -> list[Table]:
    """By cause and by turn, if `explain` has been run."""
    causes, turns = list[Row](), list[Row]()
    for why in report.whys:
        explained = f"{len(why.explained):,} of {counted(why.lost, 'lost conversation')}"
        heading = [why.who, f"{setting_title(why.setting)}, {explained}"]
        for rows, shares in ((causes, why.by_cause), (turns, why.by_turn)):
            names = (Cause(one.name).words if rows is causes else one.name for one in shares)
            rows += (
                [*heading, name, figure(one.estimate), f"{one.conversations:,}"]
                for name, one in zip(names, shares, strict=True)
            )
    figures = _figures(["% of the loss", "conversations"])
    about = (
        "Found by replaying conversations that were lost although the model solves them in "
        f"{setting_title(report.reference)}. With 95% intervals."
    )
    made = [
        Table("Why it got lost", ["model", "setting", "cause", *figures], causes, 2, about),
        Table("The turn to blame", ["model", "setting", "turn", *figures], turns, 2),
    ]
    return [table for table in made if table.rows]


def detail_tables(report: Report) -> list[Table]:
    """All but the main table and the analyses."""
    made = [*experiment_tables(report), metrics_table(report), *difference_tables(report)]
    made += [models_table(report), _conversations(report), usage_table(report.usage)]
    return [table for table in made if table.rows]


def figure(estimate: Estimate | None, signed: bool = False) -> Entry:
    if estimate is None:
        return Entry(NOTHING)
    number = _decimal(estimate.value, signed)
    return Entry(number, symbols(estimate.marks), interval(estimate, signed))


def score(row: ReportRow) -> Entry:
    return (
        figure(row.metrics.performance) if row.metrics else Entry(NOTHING, symbols(row.cell.marks))
    )


def interval(estimate: Estimate, signed: bool = False) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"[{_decimal(estimate.low, signed)}, {_decimal(estimate.high, signed)}]"


def _decimal(value: float, signed: bool) -> str:
    """A difference keeps its sign even as "-0.0", which shows on which side of 0 a bound lies."""
    return f"{value:+.1f}" if signed and round(value, 9) else f"{value:z.1f}"


def _each(report: Report, metrics: Metrics | None, signed: bool = False) -> list[Entry]:
    return [figure(getattr(metrics, name, None), signed) for name in report.metric_names]


def _figures(names: Sequence[str]) -> list[str]:
    return [f">{name}" for name in names]


def main_table(report: Report) -> Table:
    """The paper's main table, with the tasks as rows so that it fits a terminal or a page."""
    settings = report.settings
    lines = defaultdict[str, dict[str, dict[str, str | Entry]]](lambda: defaultdict(dict))
    for row in report.rows:
        lines[row.place.who][row.place.task][row.place.setting] = replace(score(row), interval="")
    for line in report.headlines:
        lines[line.who][ratio_name(report)][line.setting] = replace(figure(line.ratio), interval="")
        if bounds := interval(line.ratio):
            lines[line.who]["95% interval"][line.setting] = bounds
    rows: list[Row] = [
        [who, task, *(values.get(setting, "") for setting in settings)]
        for who, tasks in lines.items()
        for task, values in tasks.items()
    ]
    about = "The mean score, from 0 to 100."
    if any(line.tasks > 1 for line in report.headlines):
        about += f" “{ratio_name(report)}” is averaged over tasks."
    return Table("Performance", ["model", "task", *_figures(settings)], rows, 1, about)


def metrics_table(report: Report) -> Table:
    pass_k = [f"pass^{report.k}"] if report.k else []
    rows: list[Row] = [
        [
            *(row.place.who, row.place.task, row.place.setting),
            *_each(report, row.metrics),
            *(figure(row.pass_k) for _ in pass_k),
            figure(row.ratio),
        ]
        for row in report.rows
    ]
    columns = [
        "model",
        "task",
        "setting",
        *_figures([*report.metric_names, *pass_k, ratio_name(report)]),
    ]
    about = "Performance is the mean score."
    if "aptitude" in report.metric_names:
        about = (
            "Aptitude is the 90th percentile of an instruction's scores, and unreliability the "
            "90th minus the 10th."
        )
    if report.k:
        about += f" pass^{report.k} is the chance of being right in all of {report.k} repeats."
    return Table("Metrics, with 95% intervals", columns, rows, 2, about)


def difference_tables(report: Report) -> tuple[Table, Table]:
    """Between settings, and between models. Either may have no rows."""
    settings, models = list[Row](), list[Row]()
    for one in report.telling_differences:
        place, baseline = one.place, one.baseline
        gaps = _each(report, one.metrics, signed=True)
        rest: Row = [place.task, place.setting, *gaps, f"{one.instructions:,}"]
        if place.setting == baseline.setting:
            models.append([f"{place.who} minus {baseline.who}", *rest])
        elif baseline.setting == report.reference:
            settings.append([place.who, *rest])
    columns = ["model", "task", "setting", *_figures([*report.metric_names, "n"])]
    about = "Paired over the n instructions that both sides have, with 95% intervals."
    return (
        Table(f"Each setting minus {setting_title(report.reference)}", columns, settings, 2, about),
        Table("One model minus another", columns, models, 2, about),
    )


def experiment_tables(report: Report) -> list[Table]:
    """Of mitigations, of tools, and of each setting that varies another, such as Revised."""
    made = [_mitigations(report), _tools(report)]
    for setting in report.settings:
        if original := setting_named(setting).variant_of:
            made.append(_variant(report, setting, original))
    return [table for table in made if table.rows]


def _mitigations(report: Report) -> Table:
    rows: list[Row] = [
        [
            *(one.place.who, one.place.task, one.place.setting),
            figure(one.metrics.performance, signed=True),
            *_extra(one.cost),
        ]
        for one in report.telling_differences
        if one.cost
    ]
    columns = ["model", "task", "setting", *_figures(["performance", "requests", "tokens", "cost"])]
    about = (
        "Paired by instruction, with a 95% interval. Requests, tokens and cost are the assistant's "
        "in one conversation."
    )
    return Table("Each mitigation minus the plain model", columns, rows, 2, about)


def _tools(report: Report) -> Table:
    forms = {"steps": "{:,.1f}", "tokens": "{:,.0f}"}
    about = "Steps are replies that call tools. They and the tokens are means for a conversation."
    if any(row["early_calls"] is not None for row in report.rows):
        forms |= {"early_calls": "{:,}", "undone_calls": "{:,}"}
        about += (
            " Early calls changed the state before the last shard, and were then undone or ended "
            "in a wrong state. They are totals over all conversations. "
            "Recap's include the turns that it continues."
        )
    rows: list[Row] = [
        [
            *(row.place.who, row.place.task, row.place.setting),
            *(
                NOTHING if row[name] is None else form.format(row[name])
                for name, form in forms.items()
            ),
        ]
        for row in report.rows
    ]
    columns = ["model", "task", "setting", *_figures([name.replace("_", " ") for name in forms])]
    acts = any(row["steps"] or row["early_calls"] is not None for row in report.rows)
    return Table("Tools", columns, rows if acts else [], 2, about)


def _extra(cost: ExtraCost) -> list[str]:
    requests, tokens, dollars = cost.extra
    money = "unknown" if dollars is None else f"{'-' if dollars < 0 else '+'}${abs(dollars):,.4f}"
    if dollars is not None and cost.plain.dollars:
        money += f" ({dollars / cost.plain.dollars:+z.0%})"
    return [f"{requests:+z.1f}", "unknown" if tokens is None else f"{tokens:+z,.0f}", money]


def _variant(report: Report, setting: str, original: str) -> Table:
    gaps = {
        one.place: one.metrics.performance
        for one in report.differences
        if one.baseline.setting == original
    }
    scored = [row for row in report.rows if row.metrics and row.place.setting == setting]
    withdraws = any(row.withdrawn_kept for row in scored)
    rows: list[Row] = [
        [
            *(row.place.who, row.place.task, f"{len(row.cell.scores):,}"),
            figure(gaps.get(row.place), signed=True),
            *[figure(row.withdrawn_kept)] * withdraws,
        ]
        for row in scored
    ]
    names = ["instructions", f"minus {setting_title(original)}"]
    about = f"Performance minus {setting_title(original)}'s on the same instructions"
    if withdraws:
        names.append("% with the withdrawn value")
        about += (
            ", and how often the final answer is wrong and still has the value that the user "
            "withdrew"
        )
    columns = ["model", "task", *_figures(names)]
    return Table(setting_title(setting), columns, rows, 1, f"{about}. With 95% intervals.")


def models_table(report: Report) -> Table:
    helpers = [(model.label, model) for setup in report.setups for model in setup.helpers]
    rows = dict.fromkeys(
        (
            model.role,
            name if model.name == model.label else f"{name} = {model.name}",
            model.temperature or NOTHING,
            f"{model.token_limit:,}" if model.token_limit else NOTHING,
            (as_typed(model.parameters) or NOTHING) if model.parameters_known else "not recorded",
        )
        for name, model in [*report.assistants, *sorted(helpers, key=lambda one: one[1].role)]
        if not model.mitigation and not model.imported
    )
    columns = ["role", "model", ">temperature", ">token limit", "parameters"]
    about = "What each model was really sent."
    if any(model.is_code for _, model in [*report.assistants, *helpers]):
        about += " For Python code, the temperature and limit are not known."
    return Table("Models", columns, list(rows), 1, about)


def totals(report: Report) -> list[str]:
    """The conversations and the requests of the whole report, in a line each."""
    counts = _counts([row.cell for row in report.rows])
    planned = counts.pop("planned")
    parts = [f"{planned:,} planned", *(f"{n:,} {what}" for what, n in counts.items() if n)]
    lines = [f"Conversations: {', '.join(parts)}."]
    if report.usage:
        used = sum(report.usage.values(), Usage())
        read, written, cost = _amounts(used)
        amounts = f"input tokens {read}, output tokens {written}, cost {cost}"
        lines.append(f"Requests: {used.requests:,} ({amounts}).")
    return lines


def _conversations(report: Report) -> Table:
    """One row for a model and task if all of it finished, and else one for each setting."""
    groups = defaultdict[tuple[str, str], dict[str, Cell]](dict)
    for row in report.rows:
        groups[row.place.who, row.place.task][row.place.setting] = row.cell
    names, rows = ["planned", "finished", "ended early", "with an error"], []
    for (who, task), cells in groups.items():
        parts = {f"{task}, {setting}": [cell] for setting, cell in cells.items()}
        if all(cell.planned == cell.conversations for cell in cells.values()):
            parts = {task: list(cells.values())}
        for label, part in parts.items():
            counts, scored = _counts(part), {key for cell in part for key in cell.scores}
            rows.append([who, label, f"{len(scored):,}", *(f"{counts[name]:,}" for name in names)])
    return Table("Conversations", ["model", "task", *_figures(["instructions", *names])], rows, 1)


def _counts(cells: list[Cell]) -> dict[str, int]:
    return {
        "planned": sum(cell.planned for cell in cells),
        "finished": sum(cell.conversations for cell in cells),
        "ended early": sum(cell.cut_off for cell in cells),
        "with an error": sum(cell.errors.total() - cell.cut_off for cell in cells),
        "not yet run": sum(cell.not_run for cell in cells),
    }


def usage_table(usage: dict[tuple[str, str], Usage], title: str = "Requests") -> Table:
    rows = [[*payer, f"{used.requests:,}", *_amounts(used)] for payer, used in usage.items()]
    columns = ["role", "model", *_figures(["requests", "tokens in", "tokens out", "cost"])]
    thought = [used.reasoning_tokens for used in usage.values()]
    if any(thought):
        columns.insert(-1, ">of them reasoning")
        for row, tokens in zip(rows, thought, strict=True):
            row.insert(-1, "unknown" if tokens is None else f"{tokens:,}")
    return Table(title, columns, rows, 1)


def _amounts(used: Usage) -> list[str]:
    dollars = "${:,.4f}" if used.cost and used.cost < 1 else "${:,.2f}"
    forms = [(used.input_tokens, "{:,}"), (used.output_tokens, "{:,}"), (used.cost, dollars)]
    return ["unknown" if value is None else form.format(value) for value, form in forms]


def analysis_tables(report: Report) -> list[Table]:
    return [analysis_table(analysis, panels) for analysis, panels in report.analyses.items()]


def analysis_table(analysis: Analysis, panels: Sequence[Panel]) -> Table:
    columns = analysis.columns_of(panels)
    if analysis.chart == "stack":  # its columns have long names, which read better downwards
        columns = list(dict.fromkeys(name for panel in panels for name in panel.series))
        panels = [_transposed(panel) for panel in panels]
    rows: list[Row] = [
        [p.who, p.task, *row] for p in panels for row in _panel_rows(analysis, p, columns)
    ]
    corner = "" if analysis.columns else analysis.axis
    header = ["model", "task", corner, *_figures(columns)]
    return Table(analysis.title, header, rows, groups=2, about=analysis.about)


def _transposed(panel: Panel) -> Panel:
    series: Series = defaultdict(dict)
    for name, points in panel.series.items():
        for column, point in points.items():
            series[column][name] = point
    return replace(panel, series=series)


def _panel_rows(analysis: Analysis, panel: Panel, columns: Sequence[str]) -> Iterator[Row]:
    marks = symbols(panel.marks)
    for index, (name, points) in enumerate(panel.series.items()):
        row = [points.get(column) for column in columns]
        yield [name, *(Entry(f"{p.value:,.1f}", marks) if p else Entry(NOTHING) for p in row)]
        # The rows of a line chart rest on the same counts, and those of a bar chart do not.
        if analysis.counted and (analysis.chart == "bars" or not index):
            yield [f"  {analysis.counted}", *(f"{point.size:,}" if point else "" for point in row)]
