"""Charts as inline SVG. Colours come from the page's style sheet, so they follow its theme."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from statistics import fmean
from textwrap import wrap

from markupsafe import Markup

from sharder.benchmark.report.analyses import Analysis, Panel, Point, Series
from sharder.benchmark.report.comparisons import Bars
from sharder.benchmark.report.marks import symbols
from sharder.benchmark.report.metrics import percentile
from sharder.benchmark.report.tables import figure
from sharder.benchmark.report.tally import FULL, Cell
from sharder.benchmark.report.wording import publishable

COLOURS = 7
WIDTH = 360
_LEFT, _RIGHT, _TOP, _BOTTOM, _HEIGHT = 38, 354, 16, 156, 202
_LABELS = 88
"""The width of the names at the left of a chart with rows."""
_ROW = 26
_BAR, _NAME_LINE, _NAME_WIDTH = 13, 13, 56

Marks = Iterator[Markup]


def chart(analysis: Analysis, panel: Panel, names: Sequence[str]) -> Markup:
    """`names` is the legend, which gives a series the same colour in every panel."""
    columns, series = analysis.columns_of([panel]), panel.series
    if analysis.chart == "stack":
        return _svg(analysis.title, _ROW * len(series) + 4, _stack(series, columns))
    if analysis.chart == "grid":
        height = 20 * len(series) + 40
        return _svg(analysis.title, height, _grid(series, columns, analysis.axis))
    highest = max(point.value for row in series.values() for point in row.values())
    plot = _Plot(columns, 100 if analysis.percent else _round_up(highest), names)
    marks = plot.bars(series) if analysis.chart == "bars" else plot.lines(series)
    return _svg(analysis.title, _HEIGHT, plot.axes(analysis.axis), marks)


def legend(analysis: Analysis, panels: Sequence[Panel]) -> Sequence[str]:
    """The names of the colours, in order."""
    if analysis.chart == "stack":
        return analysis.columns
    names = list(dict.fromkeys(name for panel in panels for name in panel.series))
    names.sort(key=lambda name: name != FULL)  # as in the charts of Full beside Sharded
    return names if analysis.chart != "grid" and len(names) > 1 else []


def model_bars(title: str, bars: Bars, settings: Sequence[str]) -> Markup:
    """Under each model's name, a bar for each setting, with its interval."""

    def x(score: float) -> float:
        return 6 + 2.3 * score

    marks, y = [], 2.0
    for who, estimates in bars.items():
        for line in wrap(publishable(who), _NAME_WIDTH):
            marks.append(_text(x(0), (y := y + _NAME_LINE) - 3, line, "start strong"))
        for setting, one in estimates.items():
            size = {"width": max(x(one.value) - x(0), 1), "height": _BAR - 2}
            marks.append(
                _mark("rect", f"bar c{settings.index(setting)}", setting, x=x(0), y=y, **size)
            )
            if one.low is not None and one.high is not None:
                ends = {"x1": x(one.low), "x2": x(one.high), "y1": y + 5.5, "y2": y + 5.5}
                marks.append(_mark("line", "whisker", "", **ends))
            marks.append(_text(_RIGHT, y + 9, figure(one), "end"))
            y += _BAR
        y += 6
    ticks = range(0, 101, 25)
    rules = (_mark("line", "rule", x1=x(tick), x2=x(tick), y1=_NAME_LINE, y2=y) for tick in ticks)
    labels = (_text(x(tick), y + 11, tick) for tick in ticks)
    return _svg(title, y + 16, rules, labels, iter(marks))


def model_curves(series: Series, models: Sequence[str]) -> Markup:
    """A line for each model, by the number of shards."""
    columns = sorted({column for points in series.values() for column in points}, key=int)
    plot = _Plot(columns, 100, models)
    return _svg("Gradual sharding", _HEIGHT, plot.axes("shards"), plot.lines(series, equal=True))


def box_plot(cells: dict[str, Cell]) -> Markup:
    """A box for each setting. Each percentile is taken within an instruction, then averaged."""
    return _svg("Aptitude and unreliability", _ROW * len(cells) + 36, _boxes(cells))


def _boxes(cells: dict[str, Cell]) -> Marks:
    def x(score: float) -> float:
        return _LABELS + score * 2

    bottom = _ROW * len(cells) + 18
    for tick in range(0, 101, 25):
        yield _mark("line", "rule", x1=x(tick), x2=x(tick), y1=16, y2=bottom)
        yield _text(x(tick), bottom + 13, tick)
    yield _text(322, 11, "A", "end") + _text(352, 11, "U", "end")
    for index, (setting, cell) in enumerate(cells.items()):
        repeats = [sorted(scores) for scores in cell.scores.values()]
        varied = [one for one in repeats if len(one) > 1]
        low, q1, q3, high = (fmean(percentile(r, n) for r in varied) for n in (10, 25, 75, 90))
        mean, y = fmean(map(fmean, repeats)), 30 + _ROW * index
        tip = f"{setting}: P {mean:.1f}, A {high:.1f}, U {high - low:.1f}"
        whiskers = f"M{x(low):.1f} {y - 5}v10m0 -5H{x(high):.1f}m0 -5v10"
        spread = cell.metrics and cell.metrics.aptitude
        marks = symbols(spread.marked(cell.marks).marks if spread else ())
        yield _text(_LABELS - 8, y + 4, setting + marks, "end strong")
        yield _mark("path", "stroke c0", d=whiskers)
        yield _mark("rect", "box c0", tip, x=x(q1), y=y - 8, width=x(q3) - x(q1), height=16, rx=2)
        yield _mark("circle", "mean", tip, cx=x(mean), cy=y, r=3.5)
        yield _text(322, y + 4, f"{high:.0f}", "end strong")
        yield _text(352, y + 4, f"{high - low:.0f}", "end strong")


@dataclass(frozen=True)
class _Plot:
    """Named columns from left to right, and values from 0 up to `top`."""

    columns: Sequence[str]
    top: float
    legend: Sequence[str]

    @property
    def step(self) -> float:
        return (_RIGHT - _LEFT) / len(self.columns)

    def x(self, column: str) -> float:
        return _LEFT + self.step * (self.columns.index(column) + 0.5)

    def y(self, value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * value / self.top

    def colour(self, name: str) -> str:
        return f"c{self.legend.index(name) % COLOURS if self.legend else 0}"

    def axes(self, title: str) -> Marks:
        for tick in (self.top * quarter / 4 for quarter in range(5)):
            yield _mark("line", "rule", x1=_LEFT, x2=_RIGHT, y1=self.y(tick), y2=self.y(tick))
            yield _text(_LEFT - 6, self.y(tick) + 4, f"{tick:,g}", "end")
        for column in self.columns:
            yield _text(self.x(column), _BOTTOM + 14, column, "strong")
        yield _text((_LEFT + _RIGHT) / 2, _HEIGHT - 4, title)

    def bars(self, series: Series) -> Marks:
        width = min(44, 0.76 * self.step / len(series))
        for index, (name, points) in enumerate(series.items()):
            for column, point in points.items():
                x, y = self.x(column) + width * (index - len(series) / 2), self.y(point.value)
                size = {"width": width - 1, "height": max(_BOTTOM - y, 1)}
                yield _mark("rect", self.colour(name), _tip(name, column, point), x=x, y=y, **size)
                if width > 16:
                    yield _text(x + width / 2, y - 4, f"{point.value:.0f}", "strong")
                if len(series) == 1:
                    yield _text(self.x(column), _BOTTOM + 26, f"n = {point.size:,}", "small")

    def lines(self, series: Series, equal: bool = False) -> Marks:
        """Unless they are all equal, the first is the main line and the others are dashed."""
        for index, (name, points) in reversed(list(enumerate(series.items()))):
            minor, colour = index > 0 and not equal, self.colour(name)
            spots = [(self.x(column), self.y(point.value)) for column, point in points.items()]
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in spots)
            yield _mark("polyline", f"stroke {colour}" + " dashed" * minor, points=path)
            for (x, y), (column, point) in zip(spots, points.items(), strict=True):
                if not minor and point.low is not None and point.high is not None:
                    low, high = self.y(point.low), self.y(point.high)
                    yield _mark("line", f"stroke {colour} interval", x1=x, x2=x, y1=low, y2=high)
                tip = _tip(name, column, point)
                yield _mark("circle", colour, tip, cx=x, cy=y, r=2.5 if minor else 3.5)


def _stack(series: Series, columns: Sequence[str]) -> Marks:
    for row, (name, points) in enumerate(series.items()):
        x, y = float(_LABELS), 4 + _ROW * row
        yield _text(_LABELS - 8, y + 14, name, "end strong")
        for index, column in enumerate(columns):
            point = points[column]
            if width := (_RIGHT - _LABELS) * point.value / 100:
                tip = _tip(name, column, point)
                yield _mark("rect", f"c{index}", tip, x=x, y=y, width=width, height=20)
            if width > 22:
                yield _text(x + width / 2, y + 14, f"{point.value:.0f}", "inverse")
            x += width


def _grid(series: Series, columns: Sequence[str], title: str) -> Marks:
    step = min(48, (_RIGHT - 52) / len(columns))
    for row, (name, points) in enumerate(series.items()):
        y = 2 + 20 * row
        yield _text(46, y + 13, name, "end strong")
        for index, (column, point) in enumerate(points.items()):
            # Shaded against an even share, or the first rows would always be the darkest.
            x, shade = 52 + step * index, min(0.6, 0.04 + 0.2 * point.value * len(points) / 100)
            cell = {"x": x, "y": y, "width": step - 1, "height": 19, "opacity": shade}
            yield _mark("rect", "c0", _tip(name, f"from turn {column}", point), **cell)
            yield _text(x + step / 2, y + 13, f"{point.value:.0f}", "strong")
    bottom = 20 * len(series)
    for index, column in enumerate(columns):
        yield _text(52 + step * (index + 0.5), bottom + 15, column, "strong")
    yield _text(52 + step * len(columns) / 2, bottom + 34, title)


def _round_up(value: float) -> float:
    """A top for an axis, whose quarters are whole and round."""
    unit = 10 ** floor(log10(max(value / 4, 1)))
    return float(4 * unit * max(1, ceil(value / 4 / unit)))


def _tip(name: str, column: str, point: Point) -> str:
    return f"{publishable(name)}, {column}: {point.value:,.1f} (n = {point.size:,})"


def _svg(label: str, height: float, *layers: Marks) -> Markup:
    marks = Markup().join(mark for layer in layers for mark in layer)
    frame = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>')
    return frame.format(WIDTH, height, label, marks)


def _text(x: float, y: float, text: object, style: str = "") -> Markup:
    return Markup('<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>').format(style, x, y, text)


def _mark(tag: str, style: str, tip: str = "", **attributes: float | str) -> Markup:
    written = Markup().join(
        Markup(' {}="{}"').format(name, value if isinstance(value, str) else round(value, 2))
        for name, value in attributes.items()
    )
    title = Markup("<title>{}</title>").format(tip) if tip else ""
    return Markup('<{0} class="{1}"{2}>{3}</{0}>').format(tag, style, written, title)
