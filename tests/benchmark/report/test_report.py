"""What a report counts, what it keeps apart, and what its files may hold."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sharder import make_report
from tests.benchmark.report.internals import (
    Estimate,
    Table,
    every_table,
    figure,
    shareable,
    table_view,
)
from tests.conftest import write_lines
from tests.support.chat_server import completion, error, said
from tests.support.known_assistants import answer, crates, waits


def failing(fault, when):
    return lambda body: fault() if when(said(body)) else waits(body["messages"])


def test_an_error_is_never_a_zero_and_never_vanishes(cli, server, evaluate):
    server.respond = failing(lambda: error(400, "Out of order."), lambda texts: "111" in texts[-1])
    evaluate(settings="full,sharded", code=1)
    report = cli("report", "run", "--json", "--csv=r.csv", "--markdown=r.md", "--html=r.html")
    for row in report.rows:
        assert [row[name] for name in ("performance", "conversations", "errors")] == [100, 4, 2]
    assert re.search(r"math, sharded +2 +6 +4 +0 +2\n", cli("report", "run", "--details").out)
    for text in (report.err, *(Path(name).read_text("utf-8") for name in ("r.md", "r.html"))):
        assert re.search(r"4 conversations.*HTTP 400: Out of order", text)

    server.respond = lambda body: waits(body["messages"])
    evaluate(settings="full,sharded")
    rows = cli("report", "run", "--json").rows
    assert {(row["conversations"], row["errors"]) for row in rows} == {(6, 0)}


def test_a_run_in_which_everything_failed_has_no_figures(cli, server, evaluate):
    server.respond = lambda body: error(400, "Out of order.")
    evaluate(settings="full,sharded", code=1)
    cli("report", "run", "--analyses", "--html=r.html", "--markdown=r.md", "--latex=r.tex")
    assert "No figures" in cli("report", "run", "--figures=figures", "--details").err
    assert not list(Path().glob("figures/*"))
    rows = cli("report", "run", "--json").rows
    assert [(row["performance"], row["errors"]) for row in rows] == [(None, 6), (None, 6)]


def test_every_cause_of_failure_is_counted(cli, server, evaluate):
    server.respond = lambda body: error(400, f"Fault {len(server.requests)}.")
    evaluate("--concurrency=1", code=1)
    assert "1 more conversation" in cli("report", "run").out


def test_what_the_server_refuses_or_cuts_off_is_counted(cli, server, evaluate):
    full_context = failing(lambda: error(400, "context length"), lambda texts: len(texts) > 2)
    server.respond = lambda body: (
        completion("The answer", "length", usage=False)
        if "111" in said(body)[0]
        else full_context(body)
    )
    evaluate(settings="full,sharded,recap", code=None)
    report = cli("report", "run", "--json")
    full, sharded, recap = report.rows
    assert (full["cut_off_replies"], sharded["cut_off"], sharded["errors"]) == (2, 6, 6)
    assert (recap["performance"], recap["errors"]) == (None, 6)
    assert "--max-tokens" in report.err


def test_a_stopped_run_says_what_is_missing_and_allows_for_it(cli, evaluate):
    evaluate(settings="full,concat")
    log = Path("run/conversations.jsonl")
    lines = log.read_text().splitlines(keepends=True)
    kept = [line for line in lines if not ("crates/2" in line and '"concat"' in line)]
    log.write_text("".join(kept) + lines[0][:40])
    report = cli("report", "run", "--json")
    assert re.search(r"2 conversations.*`sharder eval`", report.err)
    assert report.rows[1]["ratio_marks"] == ["missing"] and report.rows[1]["ratio_low"] < 67


def test_an_edited_instruction_is_not_mixed_with_its_old_self(cli, evaluate, workspace):
    evaluate()
    edited = crates(0) | {"gold": {"answer": "5"}}
    write_lines(workspace / "crates.jsonl", [edited, crates(1), crates(2)])
    evaluate()
    [row] = cli("report", "run", "--json").rows
    assert (row["conversations"], round(row["performance"])) == (6, 67)


@pytest.mark.parametrize(
    ("options", "label"),
    [
        (["--user-model=u"], "--user-model u"),
        (["--judge-model=j"], "--judge-model j"),
        (["--temperature=0"], "--temperature 0"),
        (["--run-to-end"], "--run-to-end"),
    ],
)
def test_runs_under_other_conditions_are_kept_apart(cli, evaluate, options, label):
    evaluate()
    evaluate(*options, out="other")
    report = cli("report", "run", "other", "--json")
    assert [row["conversations"] for row in report.rows] == [6, 6]
    assert report.rows[1]["condition"].startswith(label)
    assert "kept apart" in report.err


def test_runs_under_other_protocols_are_kept_apart(cli, server, evaluate):
    def respond(body):
        return {"kind": "hedge", "answer": ""} if body["model"] == "j" else answer(1)

    server.respond = respond
    evaluate("--user-model=u", "--judge-model=j")
    evaluate("--user-model=u", "--judge-model=j", "--protocol=paper", out="other")
    rows = cli("report", "run", "other", "--json").rows
    conditions = [row["condition"].partition(",")[0] for row in rows]
    assert conditions == ["--protocol sharder", "--protocol paper"]


def test_runs_of_other_task_versions_are_kept_apart(cli, evaluate):
    evaluate()
    evaluate(out="other")
    manifest = Path("other/run.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"tasks": {"math": 99}}))
    assert cli("report", "run", "other", "--json").rows[1]["condition"] == "math v99"


def test_like_runs_are_pooled_openly_and_a_run_counts_once(cli, evaluate, workspace):
    evaluate()
    evaluate(out="other")
    report = cli("report", "run", "other", workspace / "run", "--json")
    assert [row["conversations"] for row in report.rows] == [12]
    assert "are pooled" in report.err


def test_too_few_repeats_are_called_so_where_aptitude_is_shown(cli, evaluate):
    evaluate()
    assert "(--runs)" not in cli("report", "run").out
    assert "(--runs)" in cli("report", "run", "--details").out
    evaluate("--runs=5")
    assert "(--runs)" not in cli("report", "run", "--details").out


def test_the_terminal_leads_with_the_headline_and_keeps_the_rest_behind_a_flag(cli, evaluate):
    evaluate(settings="full,sharded")
    brief, whole = cli("report", "run").out, cli("report", "run", "--details").out
    assert re.match(r"m .*100.0%.*Full.*Sharded \[.*\]\.\n\nPerformance\n", brief)
    for part in ("unreliability", "minus Full", "tokens in", "Methods"):
        assert part in whole
        assert part not in brief
    assert not re.search(r"\b0 (cut off|with an error|not yet run)", brief)


def test_a_caveat_comes_once_and_only_if_it_applies(evaluate):
    def notes(*runs):
        return [note for note in make_report(runs).notes if "word for word" in note]

    evaluate()
    evaluate(settings="sharded", out="a")
    evaluate(settings="sharded", out="b")
    assert notes("run") == []
    assert ["user" in note and "(runs" not in note for note in notes("a", "b")] == [True]
    assert notes("run", "a", "b")[0].endswith("(runs a and b).")
    assert make_report(["a", "b"]).provenance.census.total == 3


@pytest.mark.parametrize(("misread", "is_warned"), [(0, False), (1, False), (3, True)])
def test_a_clear_loss_in_concat_is_put_down_to_the_wording(
    cli, server, evaluate, misread, is_warned
):
    concats = [f"- One van has {number + 1}11 crates" for number in range(misread)]
    server.respond = failing(lambda: answer(1), lambda texts: any(c in texts[-1] for c in concats))
    evaluate(settings="full,concat")
    warning = re.search(r"Concat.*80%.* m on math", cli("report", "run").out)
    assert bool(warning) == is_warned


@pytest.mark.parametrize(
    ("estimate", "signed", "shown"),
    [
        (Estimate(3.3, 3.07, 3.45), False, "3.3 [3.1, 3.5]"),
        (Estimate(0.1, -0.04, 0.6), True, "+0.1 [-0.0, +0.6]"),
        (Estimate(0.1, 0.04, 0.6), True, "+0.1 [+0.0, +0.6]"),
        (Estimate(-1e-15), True, "0.0"),
    ],
)
def test_an_interval_is_as_precise_as_its_value(estimate, signed, shown):
    assert str(figure(estimate, signed)) == shown


def test_pass_k_is_being_right_in_every_repeat(cli, server, evaluate):
    replies = {answer(510): [510, 510, 1], answer(910): [910] * 3, answer(1310): [1] * 3}
    server.respond = lambda body: answer(replies[waits(body["messages"])].pop())
    evaluate("--runs=3", "--concurrency=1")
    [row] = cli("report", "run", "--json").rows
    assert (row["k"], round(row["pass_k"]), round(row["performance"])) == (3, 33, 56)
    assert "pass^3" in cli("report", "run", "--details").out


def test_the_baseline_is_what_the_others_are_compared_with(cli, evaluate):
    evaluate("--runs=1", model="a,b,c")
    differences = make_report("run", baseline="b").differences
    assert [(d.place.model, d.baseline.model) for d in differences] == [("a", "b"), ("c", "b")]
    assert "c minus b" in cli("report", "run", "--baseline=b").out
    assert '"a", "b", "c"' in cli("report", "run", "--baseline=x", "--csv=r.csv", code=2).err
    assert not Path("r.csv").exists()

    evaluate("--runs=1", "--hint", model="b", out="hinted")
    assert "several ways" in cli("report", "run", "hinted", "--baseline=b", code=2).err
    assert "minus b (--hint)" in cli("report", "run", "hinted", "--baseline=b (--hint)").out


def test_a_task_with_nothing_in_full_is_said_to_have_no_ratio(cli, server, evaluate):
    server.respond = lambda body: answer(1)
    evaluate(settings="full,concat")
    report = cli("report", "run", "--json")
    assert report.rows[1]["ratio"] is None
    assert "m scores 0 on math in Full" in report.err


def test_usage_is_what_was_sent_and_unknown_is_not_zero(cli, server, evaluate):
    evaluate("--price=m=1000,2000")
    server.respond = lambda body: completion(answer(1), usage=False)
    evaluate(model="silent")
    out = cli("report", "run", "--details").out
    assert re.search(r" m +6 +600 +60 +\$0.7200\n", out)
    assert re.search(r" silent +6 +unknown +unknown +unknown\n", out)


def test_many_models_are_each_compared_with_the_first(evaluate):
    evaluate("--runs=1", "--limit=1", model="e,d,c,b,a")
    pairs = [(d.place.model, d.baseline.model) for d in make_report(["run"]).differences]
    assert pairs == [(model, "e") for model in "dcba"]


@pytest.mark.parametrize(
    "name",
    ["=1+1", " @SUM(A1)", "<img src=x>|![a](b)[red]\x1b[2J", "**a** `b` https://a.invalid $x$"],
)
def test_hostile_names_and_causes_stay_text(cli, server, evaluate, name):
    server.respond = failing(lambda: error(400, name), lambda texts: "111" in texts[-1])
    evaluate(model=name, code=1)
    out = cli("report", "run", "--csv=r.csv", "--markdown=r.md").out
    shown = name.strip().replace("\x1b", r"\x1b")
    assert shown in out

    [row] = csv.DictReader(Path("r.csv").read_text("utf-8").splitlines())
    assert row["model"].removeprefix("'") == shown
    assert row["model"][0] not in "=+-@"

    blocks = MarkdownIt().enable("table").parse(Path("r.md").read_text("utf-8"))
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text"}
    assert shown in [span.content for span in spans]


def test_every_table_fits_eighty_columns(evaluate):
    evaluate("--gradual=5", model="some-lab/a-rather-long-name", settings="full,sharded,snowball")
    for table in every_table(make_report("run")):
        lines = [line.plain for line in table_view(table, 80) if line.plain != table.about]
        assert max(map(len, lines)) <= 80, table.title


def test_columns_that_do_not_fit_go_on_below():
    table = Table("T", ["group", "name", ">a", ">b"], [["g", "x", "1234", "5678"]], groups=1)
    lines = [line.plain for line in table_view(table, 12)]
    assert lines == [
        "T",
        " name     a",
        "g",
        " x     1234",
        "",
        " name     b",
        "g",
        " x     5678",
        "",
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("local:/home/ann/models/tuned", "local:…/tuned"),
        (r"local:C:\Users\Ann Lee\tuned", "local:…/tuned"),
        ("raised OSError('/home/ann/a.txt') in ~/work/b.py", "raised OSError('…/a.txt') in …/b.py"),
        ("at https://ann:pw@llm.invalid/v1?key=1 or 127.0.0.1:80", "at [address] or [address]"),
        ("bad key sk-" + "a1" * 12, "bad key [key]"),
        ("org/model, accounts/lab/models/x, 3/4 and 1 / 2", None),
    ],
)
def test_what_is_shared_names_no_path_address_or_key(text, shown):
    assert re.sub("…[0-9a-f]{4}/", "…/", shareable(text)) == (shown or text)


def test_checkpoints_in_different_folders_keep_different_names():
    assert shareable("local:/runs/a/final") != shareable("local:/runs/b/final")


@given(st.text("/\\:~. ask-_1", max_size=60))
def test_any_text_can_be_shared_and_loses_its_home_folder(text):
    assert "ann" not in shareable(f"{text}\n/home/ann/file")


def test_a_report_never_overwrites_its_run(cli, evaluate):
    evaluate()
    assert "run/run.json" in cli("report", "run", "--latex=run/run.json", code=2).err
    assert cli("report", "run", "--json").rows[0]["conversations"] == 6


def test_a_damaged_run_is_an_error_that_names_the_line(cli, evaluate):
    evaluate()
    with Path("run/conversations.jsonl").open("a") as log:
        log.write("{}\n")
    assert "conversations.jsonl, line 7" in cli("report", "run", code=None).err


def test_a_report_loads_no_model_and_draws_only_when_asked(evaluate):
    evaluate(settings="full,sharded")
    script = (
        "import sys\nfrom sharder.cli import main\n"
        "for options in (['--details', '--analyses', '--latex=r.tex'], ['--html=r.html']):\n"
        "    try: main(['report', 'run', *options])\n"
        "    except SystemExit as exit: print('loaded', exit.code or 0, *sys.modules)"
    )
    lines = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8").splitlines()
    plain, page = (set(line.split()) for line in lines if line.startswith("loaded 0 "))
    assert not {"matplotlib", "pandas"} & plain and "matplotlib" in page
    assert not {"torch", "transformers", "huggingface_hub"} & page
