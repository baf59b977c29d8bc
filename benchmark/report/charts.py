"""Every chart, drawn with matplotlib. The page embeds them as SVG, and figures.py arranges some."""

import io
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sharder.benchmark.report import tables
from sharder.benchmark.report.analyses import GRADUAL, Analysis, Panel, Point, Series
from sharder.benchmark.report.marks import Mark, symbols
from sharder.benchmark.report.metrics import MEANINGFUL_REPEATS, Estimate, percentile
from sharder.benchmark.report.results import Report, ReportRow
from sharder.benchmark.report.tally import FULL, SHARDED
from sharder.benchmark.report.wording import publishable

# Told apart by colour-blind readers, and the first two by their lightness in grey print.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555")
INK, SOFT, RULE, PAPER = "#000000", "#666666", "#e4e4e4", "#ffffff"
MARKERS = "osD^v"
PERCENTS = range(0, 101, 25)
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "text.parse_math": False,  # a "$" in a name is a dollar sign
    "text.usetex": False,
}

WIDTH = 360
"""Of a chart on the page. Like the other lengths there, in points."""
ROW, NAME_WIDTH = 24, 52
_PAGE_STYLE = STYLE | {
    "font.size": 10.5,
    "svg.fonttype": "none",  # real text
    "axes.spines.left": False,
    "axes.spines.bottom": False,
    "axes.labelcolor": SOFT,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_in_page_style = matplotlib.style.context(["default", _PAGE_STYLE])
_THEMED = {colour: f"var(--c{index})" for index, colour in enumerate(COLOURS)}
_THEMED |= {INK: "var(--ink)", SOFT: "var(--soft)", RULE: "var(--line)", PAPER: "var(--card)"}
"""In place of each colour, one that follows the page from light to dark."""

Bars = dict[str, dict[str, Estimate]]
"""By model and setting."""


# What the charts of all the models show


def compared_settings(report: Report) -> list[str]:
    """Full and Sharded. A report without Sharded shows Full beside the last setting that it has."""
    others = [setting for setting in report.settings if setting != report.reference]
    rival = [SHARDED] if SHARDED in others else others[-1:]
    return [report.reference, *rival] if report.reference in report.settings else rival


def side_by_side(report: Report, metric: str) -> dict[str, Bars]:
    """For each task, one metric of every model."""
    settings, tasks = compared_settings(report), defaultdict[str, Bars](lambda: defaultdict(dict))
    for row in report.rows:
        if row.metrics and (place := row.place).setting in settings:
            bars = tasks[place.task]  # every metric has a panel for each task, if an empty one
            if metric in row.cell.metric_names:
                bars[place.who][place.setting] = getattr(row.metrics, metric)
    return {task: dict(bars) for task, bars in sorted(tasks.items())}


def bar_symbols(report: Report, metrics: Sequence[str]) -> str:
    """Of all the marks on those bars."""
    tasks = (bars for metric in metrics for bars in side_by_side(report, metric).values())
    estimates = (one for bars in tasks for model in bars.values() for one in model.values())
    return symbols(mark for one in estimates for mark in one.marks)


def gradual_curves(report: Report, metric: str) -> dict[str, Series]:
    """For each task, one metric by model and number of shards."""
    tasks = defaultdict[str, Series](dict)
    for panel in report.analyses.get(GRADUAL, []):
        tasks[panel.task] |= {panel.who: panel.series[metric]} if metric in panel.series else {}
    return dict(sorted(tasks.items()))


def curve_marks(report: Report) -> dict[str, str]:
    """The symbols on each model's curves."""
    is_rough = len(report.metric_names) > 1 and min(report.repeats) < MEANINGFUL_REPEATS
    marks = defaultdict[str, set[Mark]](lambda: {Mark.FEW_REPEATS} if is_rough else set())
    for panel in report.analyses.get(GRADUAL, []):
        marks[panel.who] |= panel.marks
    return {who: symbols(own) for who, own in marks.items()}


# The charts that are both on the page and in a paper


def colour_of(name: str, names: Sequence[str]) -> str:
    """`names` is the legend, which gives a series the same colour in every panel."""
    return COLOURS[names.index(name) % len(COLOURS)]


def line_style(name: str, names: Sequence[str]) -> dict[str, Any]:
    marker = MARKERS[names.index(name) % len(MARKERS)]
    return {"color": colour_of(name, names), "marker": marker, "markersize": 3.5}


def draw_bars(
    axes: Axes, bars: Bars, rows: Mapping[str, float], settings: Sequence[str], alpha: float = 1
) -> None:
    """Around each model's place in `rows`, a bar for each setting, with its interval."""
    height = 0.76 / len(settings)
    for who, estimates in bars.items():
        for setting, estimate in estimates.items():
            y = rows[who] + height * (settings.index(setting) + 0.5) - 0.38
            colour, shown = colour_of(setting, settings), tables.figure(estimate)
            axes.barh(y, estimate.value, 0.92 * height, color=colour, alpha=alpha)
            axes.plot(_bounds(estimate), [y, y], color=INK, linewidth=0.9)
            # In a column: at the end of its line, it would be read as that bound.
            _beside(axes, y, 3.4, shown.text, shown.marks)
    axes.set(xlim=(0, 100), xticks=PERCENTS)
    axes.grid(axis="x")


def draw_lines(axes: Axes, series: Series, names: Sequence[str], equal: bool = True) -> None:
    """Unless they are all `equal`, only the first has intervals, and the others are dashed."""
    for index, (name, points) in enumerate(series.items()):
        # Side by side, or models with the same score would hide each other.
        shift = equal * (index - (len(series) - 1) / 2) * min(0.08, 0.5 / len(series))
        places, style = [int(column) + shift for column in points], line_style(name, names)
        if equal or not index:
            lows, highs = zip(*map(_bounds, points.values()), strict=True)
            axes.vlines(places, lows, highs, color=style["color"], alpha=0.5, linewidth=1)
        else:
            style |= {"linestyle": "--", "linewidth": 1, "zorder": 1.9}
        axes.plot(places, [point.value for point in points.values()], clip_on=False, **style)
    columns = [int(column) for points in series.values() for column in points] or [1]
    axes.set_xlim(min(columns) - 0.4, max(columns) + 0.4)
    axes.locator_params(axis="x", integer=True, nbins=10, min_n_ticks=1)
    axes.grid(axis="y")


def _bounds(one: Estimate | Point) -> tuple[float, float]:
    return (one.value, one.value) if one.low is None or one.high is None else (one.low, one.high)


def _beside(axes: Axes, y: float, ems: float, text: str, marks: str = "") -> None:
    """Text that ends so far to the right of the axes, with its marks after that."""
    for part, side in ((text, "right"), (marks, "left")):
        axes.annotate(
            part,
            (1, y),
            (ems, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset fontsize",
            ha=side,
            va="center",
            annotation_clip=False,
            fontsize=0.9 * mpl.rcParams["font.size"],
        )


# The page's charts


@_in_page_style
def bars_svg(title: str, bars: Bars, settings: Sequence[str]) -> Markup:
    """Each name is above its bars, since a phone has no room for it beside them."""
    lines, rows, y = [], {}, 0.0
    for who in bars:
        for line in textwrap.wrap(_printable(who), NAME_WIDTH):
            lines.append((y := y + 0.45, line))
        rows[who], y = y + 0.5, y + 1
    axes = _page_axes(20 + 30 * max(y, 1), left=6, right=66, bottom=18, top=2)
    draw_bars(axes, bars, rows, settings, alpha=0.6)
    for baseline, line in lines:
        axes.text(0, baseline, line)
    axes.set(ylim=(max(y, 1), 0), yticks=[])
    return _svg(axes, title)


@_in_page_style
def curves_svg(title: str, series: Series, models: Sequence[str]) -> Markup:
    axes = _page_axes(200, left=34, bottom=38)
    draw_lines(axes, series, models)
    axes.set(ylim=(0, 100), yticks=PERCENTS, xlabel="shards")
    return _svg(axes, title)


@_in_page_style
def spread_svg(title: str, rows: Sequence[ReportRow]) -> Markup:
    """A box for each setting. Each percentile is taken within an instruction, then averaged."""
    axes = _row_axes([row.place.setting for row in rows], right=88, bottom=18, top=14)
    boxes = []
    for y, row in enumerate(rows):
        repeats = [sorted(scores) for scores in row.cell.scores.values()]
        varied = [one for one in repeats if len(one) > 1]
        low, q1, q3, high = (fmean(percentile(r, n) for r in varied) for n in (10, 25, 75, 90))
        boxes.append((y, low, q1, q3, high, fmean(map(fmean, repeats))))
        _beside(axes, y, 3, f"{high:.0f}")
        _beside(axes, y, 5.6, f"{high - low:.0f}", spread_symbols([row]))
    ys, lows, q1s, q3s, highs, means = zip(*boxes, strict=True)
    widths = [q3 - q1 for q1, q3 in zip(q1s, q3s, strict=True)]
    axes.hlines(ys, lows, highs, color=COLOURS[0])
    axes.plot(lows + highs, ys + ys, "|", color=COLOURS[0], markersize=9, markeredgewidth=1.5)
    axes.barh(ys, widths, 0.64, q1s, color=(COLOURS[0], 0.3), edgecolor=COLOURS[0])
    axes.plot(means, ys, "o", color=INK, markersize=5)
    _beside(axes, -0.75, 3, "A")
    _beside(axes, -0.75, 5.6, "U")
    axes.set(xlim=(0, 100), xticks=PERCENTS)
    axes.grid(axis="x")
    return _svg(axes, title)


def spread_symbols(rows: Iterable[ReportRow]) -> str:
    spreads = (row.metrics.aptitude for row in rows if row.metrics)
    return symbols(mark for one in spreads if one for mark in one.marks)


def series_names(analysis: Analysis, panels: Sequence[Panel]) -> Sequence[str]:
    """What the colours of an analysis stand for, in order."""
    if analysis.chart == "grid":
        return []
    if analysis.chart == "stack":
        return analysis.columns
    names = dict.fromkeys(name for panel in panels for name in panel.series)
    return sorted(names, key=lambda name: name != FULL)  # as in the charts of Full beside Sharded


@_in_page_style
def analysis_svg(analysis: Analysis, panel: Panel, names: Sequence[str]) -> Markup:
    columns, series = analysis.columns_of([panel]), panel.series
    if analysis.chart == "stack":
        _draw_stack(axes := _row_axes(list(series), bottom=2), series, columns)
    elif analysis.chart == "grid":
        _draw_grid(axes := _row_axes(list(series), bottom=38), series, columns)
    elif analysis.chart == "bars":
        _draw_columns(axes := _page_axes(200, left=34, bottom=50), series, columns, names)
    else:
        draw_lines(axes := _page_axes(200, left=40, bottom=38), series, names, equal=False)
    if analysis.chart != "stack":
        axes.set_xlabel(analysis.axis, labelpad=19 if analysis.chart == "bars" else 5)
    if not analysis.percent:
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.locator_params(axis="y", integer=True, nbins=5)
    elif analysis.chart in ("bars", "lines"):
        axes.set(ylim=(0, 100), yticks=PERCENTS)
    return _svg(axes, f"{analysis.title}: {panel.who}, {panel.task}")


def _draw_columns(axes: Axes, series: Series, columns: Sequence[str], names: Sequence[str]) -> None:
    width = min(0.15 * len(columns), 0.76 / len(series))
    for index, (name, points) in enumerate(series.items()):
        shift = width * (index - (len(series) - 1) / 2)
        places = [columns.index(column) + shift for column in points]
        values = [point.value for point in points.values()]
        axes.bar(places, values, 0.96 * width, color=colour_of(name, names))
        for x, point in zip(places, points.values(), strict=True):
            axes.text(x, point.value + 2.5, f"{point.value:.0f}", ha="center")
            if len(series) == 1:
                axes.text(x, -19, f"n = {point.size:,}", ha="center", color=SOFT, fontsize=9)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_xlim(-0.5, len(columns) - 0.5)
    axes.grid(axis="y")


def _draw_stack(axes: Axes, series: Series, columns: Sequence[str]) -> None:
    for y, points in enumerate(series.values()):
        left = 0.0
        for column in columns:
            if share := points[column].value:
                axes.barh(y, share, 0.8, left, color=colour_of(column, columns))
            if share > 8:
                axes.text(
                    left + share / 2, y, f"{share:.0f}", ha="center", va="center", color=PAPER
                )
            left += share
    axes.set(xlim=(0, 100), xticks=[])


def _draw_grid(axes: Axes, series: Series, columns: Sequence[str]) -> None:
    size = min(10.5, 150 / len(columns))
    for y, points in enumerate(series.values()):
        for x, point in enumerate(points.values()):
            # Shaded against an even share, or the first rows would always be the darkest.
            shade = min(0.6, 0.04 + 0.2 * point.value * len(points) / 100)
            axes.barh(y, 0.96, 0.94, x - 0.48, color=COLOURS[0], alpha=shade)
            axes.text(x, y, f"{point.value:.0f}", ha="center", va="center", fontsize=size)
    axes.set_xticks(range(len(columns)), columns, fontsize=size)
    axes.set_xlim(-0.5, len(columns) - 0.5)


def _page_axes(
    height: float, left: float, bottom: float, right: float = 6, top: float = 14
) -> Axes:
    """With fixed margins: a page may have hundreds of charts, and a layout doubles their time."""
    figure = Figure((WIDTH / 72, height / 72), frameon=False)
    width, inner = WIDTH - left - right, height - top - bottom
    box = left / WIDTH, bottom / height, width / WIDTH, inner / height
    return figure.add_axes(box, frameon=False)


def _row_axes(names: Sequence[str], bottom: float, right: float = 6, top: float = 2) -> Axes:
    left = 14 + 6 * max(map(len, names))
    axes = _page_axes(ROW * len(names) + top + bottom, min(left, WIDTH / 2), bottom, right, top)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", pad=8)
    return axes


def _svg(axes: Axes, title: str) -> Markup:
    """An element for the page, in its font and its colours."""
    figure, file, title = axes.figure, io.BytesIO(), _printable(title)
    assert isinstance(figure, Figure)
    # The salt keeps ids apart from those of other charts, and the same from report to report.
    with mpl.rc_context({"svg.hashsalt": title}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser draws them
        figure.savefig(file, format="svg")
    root = ElementTree.fromstring(file.getvalue())
    for element in root.iter():
        _adapt(element)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": title}
    return Markup(ElementTree.tostring(root, "unicode"))


def _adapt(element: ElementTree.Element) -> None:
    """The page's security policy forbids inline styles, so these become attributes."""
    element.tag = _local(element.tag)
    element[:] = [
        one for one in element if _local(one.tag) not in ("metadata", "style", "clipPath")
    ]
    attributes = {_local(name): " ".join(value.split()) for name, value in element.items()}
    for rule in filter(None, attributes.pop("style", "").split("; ")):
        name, _, value = rule.partition(": ")
        attributes[name] = _THEMED.get(value, value)
    unwanted = {"font", "font-family", "clip-path"} | ({"id"} if element.tag == "g" else set())
    element.attrib = {name: value for name, value in attributes.items() if name not in unwanted}
    element.tail = None


def _local(name: str) -> str:
    """Without its namespace, which HTML does not use."""
    return name.rpartition("}")[2]


def _printable(text: str) -> str:
    """XML has no way to write some characters, such as U+FFFF."""
    words = " ".join(publishable(text).split())
    return "".join(char if char.isprintable() else f"[U+{ord(char):04X}]" for char in words)
