"""The numbers behind the charts that put the models side by side, for the page and for files."""

from collections import defaultdict
from collections.abc import Sequence

from sharder.benchmark.report.analyses import GRADUAL, Series
from sharder.benchmark.report.marks import symbols
from sharder.benchmark.report.metrics import Estimate
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.tally import FULL, SHARDED

Bars = dict[str, dict[str, Estimate]]
"""By model and setting."""


def compared_settings(report: Report) -> list[str]:
    """Full and Sharded. A report without Sharded shows Full beside the last setting that it has."""
    others = [setting for setting in report.settings if setting != FULL]
    rival = [SHARDED] if SHARDED in others else others[-1:]
    return [FULL, *rival] if FULL in report.settings else rival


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
