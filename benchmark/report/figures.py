"""Figures for a paper, as PDF and PNG files. Each can be read without the report."""

import logging
import textwrap
from collections.abc import Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sharder.benchmark.report.charts import (
    PERCENTS,
    SOFT,
    STYLE,
    bar_symbols,
    colour_of,
    compared_settings,
    curve_marks,
    draw_bars,
    draw_lines,
    gradual_curves,
    line_style,
    side_by_side,
)
from sharder.benchmark.report.marks import legend
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.wording import listed, publishable, setting_title, span
from sharder.store.files import replacing

log = logging.getLogger(__name__)

WIDTH = 6.5
"""In inches: the text of most one-column papers."""
COLUMNS = 3
NAME_WIDTH = 26
AXIS_TITLES = {
    "performance": "Performance (mean score)",
    "aptitude": "Aptitude (90th percentile)",
    "unreliability": "Unreliability (90th − 10th)",
}
_PAPER_STYLE: dict[Any, Any] = STYLE | {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
_UNDATED = {"pdf": {"CreationDate": None}, "png": {}}


def write_figures(report: Report, folder: Path) -> None:
    """Write each figure for which the report has data."""
    if not side_by_side(report, "performance"):
        log.warning("No figures were written: no conversation in Full or Sharded has a score.")
    with mpl.rc_context(_PAPER_STYLE):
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
    rows = {who: row for row, who in enumerate(report.models)}
    for index, (axes, (task, metric)) in enumerate(zip(grid, panels, strict=True)):
        draw_bars(axes, bars[metric][task], rows, settings)
        axes.tick_params(axis="y", length=0)
        axes.set(title=_name(task), xlabel=AXIS_TITLES[metric], ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names if index % columns == 0 else [""] * len(names))
    keys = [Patch(color=colour_of(one, settings), label=setting_title(one)) for one in settings]
    title = f"{listed(metrics).capitalize()} in {listed(map(setting_title, settings))}"
    shown = [row.cell for row in report.rows if row.metrics and row.place.setting in settings]
    sizes = span([len(cell.scores) for cell in shown], "instruction")
    repeats = [len(scores) for cell in shown for scores in cell.scores.values()]
    about = f"{sizes} a task, {span(repeats, 'repeat')} each; lines are 95% intervals"
    _finish(figure, title, about, bar_symbols(report, metrics), keys)
    return figure


def _gradual_figure(report: Report) -> Figure:
    """A row for each task, a column for each metric, and a line for each model."""
    metrics = report.metric_names
    curves = {metric: gradual_curves(report, metric) for metric in metrics}
    tasks = curves["performance"]
    panels = [(task, metric) for task in tasks for metric in metrics]
    figure, grid = _grid(len(panels), len(metrics), 2.0)
    for axes, (task, metric) in zip(grid, panels, strict=True):
        draw_lines(axes, curves[metric][task], report.models)
        axes.set(ylim=(0, 100), yticks=PERCENTS)
        axes.set(title=_name(task), xlabel="Number of shards", ylabel=AXIS_TITLES[metric])
    marks = curve_marks(report)
    keys = [
        Line2D([], [], label=f"{_name(who)} {own}", **line_style(who, report.models))
        for who, own in marks.items()
    ]
    points = [p for series in tasks.values() for line in series.values() for p in line.values()]
    sizes = span([point.size for point in points], "instruction")
    about = f"the same {sizes} at every point of a line; bars are 95% intervals"
    _finish(figure, "Gradual sharding", about, "".join(marks.values()), keys)
    return figure


def _grid(panels: int, columns: int, row_height: float) -> tuple[Figure, list[Axes]]:
    rows = ceil(panels / columns)
    figure = Figure((WIDTH, rows * row_height))
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


def _finish(figure: Figure, title: str, about: str, marks: str, keys: Sequence[Artist]) -> None:
    """Add the title above, and below the key and what the marks mean, with the height for them."""
    figure.suptitle(f"{title}\n({about})", fontsize=9)
    key = figure.legend(handles=keys, loc="lower center", ncols=COLUMNS, frameon=False)
    notes = legend(marks)
    notes_height = 0.12 * len(notes)
    below = notes_height + 0.1 + key.get_window_extent().height / figure.dpi
    figure.set_figheight(height := figure.get_figheight() + 0.4 + below)
    figure.text(0.01, 0.05 / height, "\n".join(notes), fontsize=7, color=SOFT, va="bottom")
    key.set_bbox_to_anchor((0.5, (notes_height + 0.03) / height))
    rect = 0, below / height, 1, 1 - below / height
    figure.set_layout_engine(ConstrainedLayoutEngine(rect=rect, wspace=0.06))


def _name(text: str) -> str:
    """A character that the font lacks is shown by its code, so that names stay distinct."""
    font = get_font(findfont(FontProperties()))
    words = " ".join(publishable(text).split())
    drawn = (char if font.get_char_index(ord(char)) else f"[U+{ord(char):04X}]" for char in words)
    return textwrap.fill("".join(drawn), NAME_WIDTH)
