"""Figures for a paper, as PDF and PNG files. Each can be read without the report."""

import logging
import textwrap
from collections.abc import Iterator, Sequence
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sharder.benchmark.report.analyses import GRADUAL, Point, Series
from sharder.benchmark.report.comparisons import (
    Bars,
    bar_symbols,
    compared_settings,
    gradual_curves,
    side_by_side,
)
from sharder.benchmark.report.marks import Mark, legend, symbols
from sharder.benchmark.report.metrics import MEANINGFUL_REPEATS, Estimate
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.tables import marked
from sharder.benchmark.report.wording import listed, publishable, setting_title, span
from sharder.store.files import replacing

log = logging.getLogger(__name__)

WIDTH = 6.5
"""In inches: the text of most one-column papers."""
COLUMNS = 3
NAME_WIDTH = 26
# Told apart by colour-blind readers, and the first two by their lightness in grey print.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555")
MARKERS = "osD^v"
AXIS_TITLES = {
    "performance": "Performance (mean score)",
    "aptitude": "Aptitude (90th percentile)",
    "unreliability": "Unreliability (90th − 10th)",
}
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # a "$" in a name is a dollar sign
    "text.usetex": False,
}
_UNDATED = {"pdf": {"CreationDate": None}, "png": {}}


def write_figures(report: Report, folder: Path) -> None:
    """Write each figure for which the report has data."""
    if not side_by_side(report, "performance"):
        log.warning("No figures were written: no conversation in Full or Sharded has a score.")
    with mpl.rc_context(STYLE):
        for name, figure in _figures(report):
            for suffix, metadata in _UNDATED.items():
                with replacing(folder / f"{name}.{suffix}") as file:
                    figure.savefig(file, format=suffix, dpi=200, metadata=metadata)


def _figures(report: Report) -> Iterator[tuple[str, Figure]]:
    if side_by_side(report, "performance"):
        yield "performance", _bar_figure(report, ["performance"])
        if spread := report.metric_names[1:]:
            yield "aptitude-unreliability", _bar_figure(report, spread)
    if gradual_curves(report, "performance"):
        yield "gradual-sharding", _gradual_figure(report)


def _bar_figure(report: Report, metrics: Sequence[str]) -> Figure:
    """A panel for each task and metric, and in it a bar for each model and setting."""
    bars = {metric: side_by_side(report, metric) for metric in metrics}
    tasks, settings = list(bars[metrics[0]]), compared_settings(report)
    panels = [(task, metric) for task in tasks for metric in metrics]
    columns = (
        len(metrics) if len(metrics) > 1 else min(len(tasks), 2 if len(tasks) == 4 else COLUMNS)
    )
    names = [_name(who) for who in report.models]
    model_height = max(0.36, 0.14 * (1 + max(name.count("\n") for name in names)))
    figure, grid = _grid(len(panels), columns, 0.7 + model_height * len(names))
    for index, (axes, (task, metric)) in enumerate(zip(grid, panels, strict=True)):
        _draw_bars(axes, bars[metric][task], report.models, settings)
        axes.set(title=_name(task), xlabel=AXIS_TITLES[metric], ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names if index % columns == 0 else [""] * len(names))
    keys = [Patch(color=c, label=setting_title(s)) for s, c in zip(settings, COLOURS, strict=False)]
    title = f"{listed(metrics).capitalize()} in {listed(map(setting_title, settings))}"
    shown = [row.cell for row in report.rows if row.metrics and row.place.setting in settings]
    sizes = span([len(cell.scores) for cell in shown], "instruction")
    repeats = [len(scores) for cell in shown for scores in cell.scores.values()]
    about = f"{sizes} a task, {span(repeats, 'repeat')} each; lines are 95% intervals"
    _finish(figure, title, about, bar_symbols(report, metrics), keys)
    return figure


def _draw_bars(axes: Axes, bars: Bars, models: Sequence[str], settings: Sequence[str]) -> None:
    height = 0.76 / len(settings)
    for who, estimates in bars.items():
        for setting, estimate in estimates.items():
            order = settings.index(setting)
            y = models.index(who) + height * (order + 0.5) - 0.38
            low, high = _bounds(estimate)
            axes.barh(y, estimate.value, 0.92 * height, color=COLOURS[order])
            axes.plot([low, high], [y, y], color="#222222", linewidth=0.8)
            # In a column: at the end of its line, it would be read as that bound.
            axes.text(102, y, marked(estimate), ha="left", va="center", fontsize=7)
    axes.set(xlim=(0, 125), xticks=range(0, 101, 25))
    axes.spines["bottom"].set_bounds(0, 100)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _gradual_figure(report: Report) -> Figure:
    """A row for each task, a column for each metric, and a line for each model."""
    metrics = report.metric_names
    curves = {metric: gradual_curves(report, metric) for metric in metrics}
    tasks = curves["performance"]
    panels = [(task, metric) for task in tasks for metric in metrics]
    styles = dict(zip(report.models, zip(cycle(COLOURS), cycle(MARKERS)), strict=False))
    figure, grid = _grid(len(panels), len(metrics), 2.0)
    for axes, (task, metric) in zip(grid, panels, strict=True):
        _draw_curves(axes, curves[metric][task], styles)
        axes.set(title=_name(task), xlabel="Number of shards", ylabel=AXIS_TITLES[metric])
    rough = [Mark.FEW_REPEATS] * (len(metrics) > 1 and min(report.repeats) < MEANINGFUL_REPEATS)
    marks = dict.fromkeys(report.models, symbols(rough))
    for panel in report.analyses[GRADUAL]:
        marks[panel.who] = "".join(dict.fromkeys(marks[panel.who] + panel.marks))
    keys = [
        Line2D([], [], color=colour, marker=marker, markersize=3.5, label=_name(who) + marks[who])
        for who, (colour, marker) in styles.items()
        if any(who in series for series in tasks.values())
    ]
    points = [p for series in tasks.values() for line in series.values() for p in line.values()]
    sizes = span([point.size for point in points], "instruction")
    about = f"the same {sizes} at every point of a line; bars are 95% intervals"
    _finish(figure, "Gradual sharding", about, "".join(marks.values()), keys)
    return figure


def _draw_curves(axes: Axes, series: Series, styles: dict[str, tuple[str, str]]) -> None:
    for index, (who, points) in enumerate(series.items()):
        # Side by side, or models with the same score would hide each other.
        shift = (index - (len(series) - 1) / 2) * min(0.08, 0.5 / len(series))
        (colour, marker), shards = styles[who], [int(number) + shift for number in points]
        lows, highs = zip(*map(_bounds, points.values()), strict=True)
        axes.vlines(shards, lows, highs, color=colour, alpha=0.5, linewidth=0.8)
        values = [point.value for point in points.values()]
        axes.plot(shards, values, color=colour, marker=marker, markersize=3.5, clip_on=False)
    axes.set_ylim(0, 100)
    axes.locator_params(axis="x", integer=True, nbins=8)
    axes.grid(axis="y")


def _grid(panels: int, columns: int, row_height: float) -> tuple[Figure, list[Axes]]:
    rows = ceil(panels / columns)
    figure = Figure((WIDTH, rows * row_height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


def _finish(figure: Figure, title: str, about: str, marks: str, keys: Sequence[Artist]) -> None:
    """Add the title, what the marks mean and the key, and the height that they take."""
    lines = [title, f"({about})", *legend(marks)]
    figure.suptitle("\n".join(lines), fontsize=9)
    key = figure.legend(handles=keys, loc="outside lower center", ncols=COLUMNS, frameon=False)
    added = 0.1 + 0.15 * len(lines) + key.get_window_extent().height / figure.dpi
    figure.set_figheight(figure.get_figheight() + added)


def _bounds(one: Estimate | Point) -> tuple[float, float]:
    return (one.value, one.value) if one.low is None or one.high is None else (one.low, one.high)


def _name(text: str) -> str:
    """A character that the font lacks is shown by its code, so that names stay distinct."""
    font = get_font(findfont(FontProperties()))
    words = " ".join(publishable(text).split())
    drawn = (char if font.get_char_index(ord(char)) else f"[U+{ord(char):04X}]" for char in words)
    return textwrap.fill("".join(drawn), NAME_WIDTH)
