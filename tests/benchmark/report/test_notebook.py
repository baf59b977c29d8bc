"""A report as a data frame, and as the output of a notebook's cell."""

import json
import re

import pandas as pd

from sharder import make_report
from tests.support.chat_server import error, said
from tests.support.known_assistants import waits


def test_the_rows_and_the_frame_have_the_fields_of_json(cli, evaluate):
    evaluate("--runs=1", model="a,b", settings="full,sharded")
    report, lines = make_report("run"), cli("report", "run", "--json").rows
    assert json.loads(json.dumps(report.rows)) == lines
    for frame in (pd.DataFrame(report.rows), report.to_pandas()):
        assert list(frame.columns) == list(lines[0])
        assert list(frame.setting) == [row.place.setting for row in report.rows]
        assert list(frame.performance) == [row.metrics.performance.value for row in report.rows]
        assert list(frame.ratio.isna()) == [row.ratio is None for row in report.rows]
    assert frame.aptitude.dtype == float and frame.aptitude.isna().all()


def test_a_cell_shows_the_figures_with_their_marks_and_keeps_names_as_text(server, evaluate):
    server.respond = lambda body: (
        error(400, "<style>Down.") if "has 111" in said(body)[-1] else waits(body["messages"])
    )
    evaluate(model="<script>m", settings="full,sharded", code=1)
    report = make_report("run")
    assert list(report.to_pandas().performance_marks) == [["missing"]] * 2

    html = report._repr_html_()
    for part in ("&lt;script&gt;m keeps 100.0%*", "100.0<sup>*</sup>", "* Some", "&gt;Down."):
        assert part in html
    assert not {"script", "style", "link"} & set(re.findall(r"<(\w+)", html))
    assert "<script>m keeps 100.0%*" in repr(report) and len(repr(report).splitlines()) == 3
