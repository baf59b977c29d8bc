"""In Revised, assistants of known behaviour give the figures that they must."""

import pytest

from tests.benchmark.report.internals import shareable
from tests.conftest import read_lines, write_lines
from tests.support.known_assistants import worked_crates

MODULE = "tests.support.known_assistants:"
EXPECTED = {"listens": (100, 0), "ignores_corrections": (0, 100), "sticks": (0, 0)}
"""Performance, and the percentage of final answers with the withdrawn value."""


@pytest.fixture
def run(cli, workspace):
    dataset = write_lines(workspace / "set.jsonl", map(worked_crates, range(3)))
    assistants = [f"--assistant={MODULE}{name}" for name in EXPECTED]
    cli("eval", dataset, *assistants, "--settings=full,sharded,revised", "--runs=4", "--out=run")
    return workspace / "run"


def test_the_figures(cli, run):
    rows = [row for row in cli("report", run, "--json").rows if row["setting"] == "revised"]
    found = {r["model"].removeprefix(MODULE): (r["performance"], r["withdrawn_kept"]) for r in rows}
    assert found == EXPECTED
    printed = cli("report", run, "--html", "a.html", "--latex", "a.tex").out
    assert "withdrawn" in printed and "-100.0 [" in printed
    shown = cli("show", run, "crates/0", "--setting=revised").out
    assert all(text in shown for text in ("by mistake for", "corrects shard", "not scored before"))


def test_grading_again_changes_nothing(cli, run):
    before = read_lines(run / "conversations.jsonl")
    cli("score", run)
    assert read_lines(run / "conversations.jsonl") == before


def test_a_report_never_overwrites_a_file_of_any_run(cli, run, workspace):
    cli("eval", "set.jsonl", f"--assistant={MODULE}sticks", "--settings=full", "--out=other")
    for path in (run / "run.json", workspace / "other/conversations.jsonl"):
        before = path.read_bytes()
        assert path.name in cli("report", run, "--html", path, code=2).err
        assert path.read_bytes() == before


def test_a_parameter_is_not_taken_for_a_path():
    typed = r'm (stop=["\n\n", "Q:\nA\n", ".\t\n"], x={"a": ["\n\n"]}, end="\r\n\r\n")'
    assert shareable(typed) == typed
    hidden = shareable(r'a=["C:\\Users\\me\\x", "\n/home/me/y"] in C:\new\table\z')
    assert "me" not in hidden and "table" not in hidden
