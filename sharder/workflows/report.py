"""Reports on runs, and writes the report to files."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from sharder.benchmark.report.formats import as_csv, as_markdown
from sharder.benchmark.report.latex import as_latex
from sharder.benchmark.report.page import Browser, as_html
from sharder.benchmark.report.results import Report, read_report
from sharder.benchmark.runs.export import refuse_file_of_a_run
from sharder.benchmark.runs.folder import Run, RunLike, open_run
from sharder.store.files import replacing


def make_report(
    runs: RunLike | Sequence[RunLike],
    *,
    by_source: bool = False,
    baseline: str | None = None,
    html: str | Path | None = None,
    csv: str | Path | None = None,
    markdown: str | Path | None = None,
    latex: str | Path | None = None,
    figures: str | Path | None = None,
) -> Report:
    """The metrics of each model, task (or with `by_source`, source) and setting.

    `baseline` is the model that the others are compared with. `figures` is a folder to write to,
    and the other paths are files.
    """
    opened = [open_run(run) for run in ([runs] if isinstance(runs, str | PathLike | Run) else runs)]
    for path in map(Path, filter(None, (html, csv, markdown, latex))):
        refuse_file_of_a_run(path)
    browser = Browser()
    report = read_report(opened, by_source, browser.add if html else None, baseline)
    if html:
        _write(html, as_html(report, browser))
    if csv:
        _write(csv, [as_csv(report)])
    if markdown:
        _write(markdown, [as_markdown(report)])
    if latex:
        _write(latex, [as_latex(report)])
    if figures:
        from sharder.benchmark.report.figures import write_figures  # matplotlib is slow to load

        write_figures(report, Path(figures))
    return report


def _write(path: str | Path, parts: Iterable[str]) -> None:
    with replacing(Path(path)) as file:
        file.writelines(part.encode() for part in parts)
