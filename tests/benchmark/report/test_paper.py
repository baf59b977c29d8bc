"""What goes into a paper: the LaTeX tables, the figures and the methods paragraph."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sharder import make_report
from tests.benchmark.report.internals import Mark, as_latex, escaped
from tests.conftest import write_lines
from tests.support.chat_server import error, said
from tests.support.known_assistants import crates, waits

NAMES = [r"a_b&c%d#e{f}~g^h\relax", '[1]*<x>|"y"--z!`', "$x$ é中"]
CAPTION = "The Marrow Bay Ferry's Guillemot was built in 1994."
DOCUMENT = r"""\documentclass{article}\usepackage{booktabs,graphicx}
\begin{document}\input{tables}%s\end{document}
"""
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler"
)


@needs_latex
def test_the_tables_and_a_figure_compile_and_names_stay_text(cli, evaluate):
    evaluate(model=",".join(NAMES), settings="full,concat,sharded,recap,snowball")
    cli("report", "run", "--latex=tables.tex", "--figures=figures")
    tables = Path("tables.tex")
    opening, _, paragraph = tables.read_text("utf-8").partition("to use it)\n")
    tables.write_text(f"{opening}\n{re.sub('(?m)^% ', '', paragraph)}", "utf-8")
    Path("paper.tex").write_text(DOCUMENT % r"\includegraphics[scale=0.7]{figures/performance}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], encoding="utf-8")
    for part in ("b&c%d#e{f}", r"h\relax", '[1]*<x>|"y"--z!', "[U+4E2D]", "$x$", "Rubin"):
        assert part in text
    assert re.search(r"sharded +0\.0 +\[−\d+\.\d, \+\d+\.\d\]", text)


@needs_latex
@pytest.mark.parametrize(
    ("price", "cost"), [(["--price=m=1000,1000"], r"\+\$\d+\.\d{4} \(\+\d+%\)"), ([], "unknown")]
)
def test_the_cost_of_a_mitigation_compiles_and_tables_can_be_referred_to(evaluate, price, cost):
    evaluate("--mitigation=rewrite", *price, settings="full,sharded,recap")
    make_report("run", latex="tables.tex")
    Path("paper.tex").write_text(DOCUMENT % r"See Table~\ref{tab:performance}.")
    for _ in range(2):
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], encoding="utf-8")
    assert re.search(rf"sharded .* {cost}\n", text) and "See Table 1." in text
    mitigated = text.partition("Each mitigation")[2].partition("Table ")[0]
    assert " recap " in mitigated and " full " not in mitigated


@needs_latex
def test_every_mark_compiles_and_is_explained_under_its_table(evaluate):
    evaluate("--runs=1", "--limit=1")
    report = make_report("run")
    [row] = report.rows
    row.metrics = row.metrics.marked(set(Mark))
    Path("tables.tex").write_text(as_latex(report), "utf-8")
    Path("paper.tex").write_text(DOCUMENT % "")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], encoding="utf-8")
    under_first = text.partition("95%")[0].partition("100.0")[2]
    assert all(under_first.count(symbol) == 2 for symbol in "\u2217†?#‡§!¶\u223c")


@needs_latex
def test_more_tables_than_latex_can_hold_back_still_compile(evaluate):
    evaluate("--runs=1", "--limit=1", settings="full,sharded")
    report = make_report("run")
    many = [*report.differences] * 1000
    Path("tables.tex").write_text(as_latex(replace(report, differences=many)), "utf-8")
    Path("paper.tex").write_text(DOCUMENT % "")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)


@given(st.text())
@example('°±≠†‡§¶…\\^~<>|"`#$%&_{}[]*')
def test_no_text_becomes_a_latex_command_or_comment(text):
    ours = r"\\(text[a-z]+\{\}|dots\{\}|texttt\{\\char\d+\}|sharderchar\{[^ -~]\}\{\w+\}|[#$%&_{}])"
    ours += r"|\\(d?dag|S|P)\{\}|\\ensuremath\{(\\neq|\\pm|\^\\circ)\}"
    rest = re.sub(r"\{[\[\]*]?\}", "", re.sub(ours, "", escaped(text)))
    assert not set(rest) & set("\\{}$&#%_^~\n")


def test_one_repeat_never_passes_for_perfect_reliability(cli, evaluate):
    evaluate("--runs=1", settings="full,sharded")
    make_report("run", figures="figures", latex="one.tex")
    assert {file.stem for file in Path("figures").iterdir()} == {"performance"}
    assert "unreliability" not in Path("one.tex").read_text("utf-8").partition("% Caveats")[0]
    evaluate(settings="full,sharded")
    make_report("run", latex="two.tex")
    assert re.search(r"\\sim}\$ & .*5 repeats", Path("two.tex").read_text("utf-8"))


def test_every_chart_is_drawn_but_with_no_spread_for_a_model_with_one_repeat(evaluate):
    evaluate("--runs=1", "--gradual=2", model="once", settings="full,sharded", out="once")
    evaluate("--gradual=2", model="twice", settings="full,sharded", out="twice")
    report = make_report(["once", "twice"], figures="figures", html="report.html")
    for one in (*report.rows, *report.differences):
        models = {one.place.model, getattr(one, "baseline", one.place).model}
        assert (one.metrics.unreliability is None) == ("once" in models)
    html = Path("report.html").read_text("utf-8")
    charts = dict(re.findall(r'aria-label="([^"]*)">(.*?)</svg>', html, re.DOTALL))
    for metric, shows_once in {"performance": True, "aptitude": False}.items():
        bars, curves = charts[f"{metric}: math"], charts[f"{metric} by shards: math"]
        assert (">once<" in bars, ">twice<" in bars) == (shows_once, True)
        assert ("var(--c0)" in curves, "var(--c1)" in curves) == (shows_once, True)
    names = ("performance", "aptitude-unreliability", "gradual-sharding")
    for suffix, signature in {"pdf": b"%PDF", "png": b"\x89PNG"}.items():
        files = {file.stem: file.read_bytes()[:4] for file in Path("figures").glob(f"*.{suffix}")}
        assert files == dict.fromkeys(names, signature)


def test_a_task_whose_full_side_failed_is_not_averaged_silently(cli, server, evaluate):
    cli("build", "totto", "--starter", "--limit=1")
    evaluate(model="a,b", settings="full,sharded")
    common = ["totto-starter", "--model=a,b", "--runs=1", "--out=b"]
    server.respond = lambda body: CAPTION
    cli("eval", *common, "--settings=sharded")
    server.respond = lambda body: error(400, "Down.") if body["model"] == "b" else CAPTION
    cli("eval", *common, "--settings=full", code=1)
    headlines = make_report(["run", "b"]).headlines
    assert [(one.tasks, "narrowed" in one.ratio.marks) for one in headlines] == [(1, True)] * 2


def test_ratios_over_different_tasks_are_not_shown_as_comparable(cli, server, evaluate):
    evaluate(settings="full,sharded")
    assert "same tasks" not in cli("report", "run").out
    cli("build", "totto", "--starter", "--limit=1")
    server.respond = lambda body: CAPTION
    cli("eval", "totto-starter", "--model=other", "--settings=full,sharded", "--runs=1", "--out=b")
    outcome = cli("report", "run", "b", "--details")
    assert "other keeps 100.0%≠" in outcome.out and "sacreBLEU" in outcome.out


def test_the_methods_say_what_was_done(cli, server, evaluate, workspace, methods):
    origin = {"drafter": "model", "model": "drafter-1"}
    about = {"source": "depot", "revision": "abc123", "split": "dev", "origin": origin}
    write_lines(workspace / "crates.jsonl", [crates(number) | about for number in range(3)])
    server.respond = lambda body: (
        error(400, "Out of order.") if "has 311" in said(body)[-1] else waits(body["messages"])
    )
    evaluate("--temperature=0.5", "--judge-model=j", "--hint", settings="full,sharded", code=1)
    paragraph = methods("run")
    for fact in (
        "3 instructions from depot (dev split, revision abc123)",
        "sharded by drafter-1",
        "m with temperature 0.5 and at most 16,000 tokens a reply",
        "No model played the user",
        "unsure, by j",
        "details might come later",
        "2 scored repeats",
        "no score for 4 conversations",
        "not for every model and setting",
        "an answer is right if its final number equals the gold one",
        "Bayesian bootstrap",
    ):
        assert fact in paragraph
    cli("report", "run", "--markdown=r.md", "--html=r.html")
    assert "Rubin" in Path("r.md").read_text("utf-8").splitlines()[-1]
    assert "revision abc123" in Path("r.html").read_text("utf-8")
