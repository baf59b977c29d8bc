"""A report as one HTML file, which needs nothing else and may load nothing else."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import jinja2
from markupsafe import Markup

from sharder.benchmark.report import charts, comparisons, marks, tables
from sharder.benchmark.report.browser import Browser
from sharder.benchmark.report.methods import methods
from sharder.benchmark.report.results import Report, ReportRow
from sharder.benchmark.report.tally import FULL, SHARDED, Cell
from sharder.benchmark.report.wording import publishable
from sharder.records import Json

ASSETS = Path(__file__).parent / "assets"
WIDEST_MAIN_TABLE = 14
"""In columns: the paper's six tasks and a ratio, in each of two settings."""


def as_html(report: Report, browser: Browser) -> Iterator[str]:
    """The page, in pieces. `browser.add` must have been the listener of `read_report`."""
    style, script = ((ASSETS / name).read_text("utf-8") for name in ("report.css", "report.js"))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2").generate(
        policy=Markup(
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
        style=Markup(style),
        script=Markup(script),
        data=map(Markup, browser.lines(report.runs)),
        report=report,
        browser=browser,
        charts=charts,
        comparisons=comparisons,
        marks=marks,
        tables=tables,
        methods=methods(report),
        shade=_shade,
        **_layout(report),
    )


def _layout(report: Report) -> Json:
    repeated = defaultdict[tuple[str, str], dict[str, Cell]](dict)
    for row in report.rows:
        if "aptitude" in row.cell.metric_names:
            repeated[row.place.who, row.place.task][row.place.setting] = row.cell
    tasks, settings = sorted({row.place.task for row in report.rows}), report.settings
    step = max(1, WIDEST_MAIN_TABLE // (len(tasks) + 1))
    return {
        "title": ", ".join(run.folder.resolve().name for run in report.runs),
        "tasks": tasks,
        "setting_groups": [settings[at : at + step] for at in range(0, len(settings), step)],
        "rows": {(r.place.who, r.place.task, r.place.setting): r for r in report.rows},
        "ratios": {(line.who, line.setting): line for line in report.headlines},
        "headlines": [line for line in report.headlines if line.setting == SHARDED],
        "repeated": repeated,
        "full": FULL,
    }


def _shade(row: ReportRow) -> str:
    """The class of a score: a step darker for each 15% of Full that is lost."""
    return f"lost{min(4, max(0, round((100 - row.ratio.value) / 15)))}" if row.ratio else ""


def _shown(value: object) -> object:
    """Every name and message on the page passes here, before it is escaped."""
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return publishable(str(value)) if plain else value


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
