"""A figure stands on equal ground, or says on its face that it does not."""

import csv
import re
from pathlib import Path

from sharder import make_report
from tests.conftest import write_lines
from tests.support.chat_server import error, said
from tests.support.known_assistants import answer, crates, forgets, loads_in, waits, write_crates


def number_of(body):
    """Of the instruction, once a load has been told."""
    return min(loads_in(said(body)), default=0) // 100 - 1


def in_every_format(cli, *runs):
    files = ("--csv=r.csv", "--html=r.html", "--latex=r.tex", "--markdown=r.md")
    terminal = cli("report", *runs, *files).out
    texts = {suffix: Path(f"r.{suffix}").read_text("utf-8") for suffix in ("html", "tex", "md")}
    texts["html"] = re.sub("</?sup[^>]*>", "", texts["html"])
    rows = list(csv.DictReader(Path("r.csv").read_text("utf-8").splitlines()))
    return texts | {"terminal": terminal, "csv": rows, "json": cli("report", *runs, "--json").rows}


def test_errors_that_fall_on_wrong_conversations_make_no_model_look_better(cli, server, evaluate):
    def respond(body):
        is_hard = len(said(body)) > 1 and number_of(body) % 3
        if is_hard and body["model"] == "flaky" and number_of(body) % 4:
            return error(400, "Out of order.")
        return answer(1) if is_hard else waits(body["messages"])

    write_crates(Path("crates.jsonl"), 40)
    server.respond = respond
    evaluate(model="steady,flaky", settings="sharded", code=1)
    report = make_report("run")
    steady, flaky = (row.metrics.performance for row in report.rows)
    gap = report.differences[0].metrics.performance
    assert flaky.value > steady.value + 20 and flaky.low < steady.value and gap.low < 0 < gap.high

    shown = in_every_format(cli, "run")
    assert [row["performance_marks"] for row in shown["json"]] == [[], ["missing"]]
    assert [row["performance_marks"] for row in shown["csv"]] == ["", "missing"]
    value = f"{flaky.value:.1f}"
    marked = {
        "terminal": f"{value}*",
        "html": f"{value}*",
        "md": rf"{value}\*",
        "tex": rf"{value}$\rlap{{$^{{*}}$}}",
    }
    for name, figure in marked.items():
        assert figure in shown[name] and "no score" in shown[name]


def test_models_side_by_side_are_on_the_same_instructions(cli, server, evaluate):
    write_crates(Path("crates.jsonl"), 40)
    server.respond = lambda body: waits(body["messages"]) if number_of(body) < 20 else answer(1)
    evaluate(model="a")
    evaluate("--limit=20", model="b")
    shown = in_every_format(cli, "run")
    figures = ("performance", "instructions", "set_aside", "performance_marks")
    assert [[row[name] for name in figures] for row in shown["json"]] == [
        [100, 20, 20, ["narrowed"]],
        [100, 20, 0, []],
    ]
    assert "100.0‡" in shown["terminal"] and "100.0‡" in shown["html"] and r"\ddag" in shown["tex"]
    evaluate(model="b")
    assert [row["performance"] for row in cli("report", "run", "--json").rows] == [50, 50]


def test_so_are_settings_and_runs_and_a_model_that_never_answered_narrows_none(
    cli, server, evaluate
):
    evaluate()
    evaluate("--limit=2", settings="sharded", out="other")
    server.respond = lambda body: error(400, "Out of order.")
    evaluate("--limit=1", model="typo", code=1)
    rows = cli("report", "run", "other", "--json").rows
    assert [row["instructions"] for row in rows] == [2, 2, 0]


def test_models_with_no_instruction_in_common_are_marked(cli, evaluate):
    evaluate("--ids=0,1", model="a")
    evaluate("--ids=2", model="b")
    rows = cli("report", "run", "--json").rows
    assert [row["performance_marks"] for row in rows] == [["unequal"]] * 2


def test_what_one_repeat_cannot_show_is_null(cli, evaluate):
    evaluate("--runs=1")
    shown = in_every_format(cli, "run")
    for name in ("aptitude", "unreliability", "pass_k"):
        for field in (name, f"{name}_low", f"{name}_high"):
            assert (shown["json"][0][field], shown["csv"][0][field]) == (None, "")
    assert make_report("run").rows[0].metrics.unreliability is None


def test_weak_shards_are_marked_on_their_own_task(cli, server, evaluate):
    other = [
        crates(n)
        | {"id": f"other/{n}", "task": "latex", "gold": {"answer": crates(n)["gold"]["answer"]}}
        for n in range(3)
    ]
    write_lines(Path("crates.jsonl"), [*map(crates, range(20)), *other])
    server.respond = lambda body: (
        answer(1)
        if "- One van" in said(body)[0] and number_of(body) > 11
        else waits(body["messages"])
    )
    evaluate("--runs=1", settings="full,concat,sharded")
    rows = cli("report", "run", "--json").rows
    marked = [
        (row["task"], row["setting"]) for row in rows if "weak_shards" in row["performance_marks"]
    ]
    assert marked == [("math", "concat"), ("math", "sharded")]
    assert re.search(r"math +100.0 +60.0§ +100.0§", cli("report", "run").out)


def test_show_keeps_models_apart(cli, server, evaluate):
    server.respond = lambda body: waits(body["messages"]) if body["model"] == "a" else answer(1)
    evaluate(model="a,b")
    assert re.findall(r"crates/0 +(\d+)", cli("show", "run").out) == ["100", "0"]


def test_whether_a_right_answer_lasts_is_asked_of_the_scores_own_conversations(server, evaluate):
    def respond(body):
        if len(said(body)) == 5 and number_of(body) == 0 and not refused:
            refused.append(body)
            return error(400, "content filter")
        return waits(body["messages"]) if number_of(body) < 1 else answer(1)

    refused, server.respond = [], respond
    evaluate("--run-to-end", settings="sharded")
    report = make_report("run")
    (panel,) = next(panels for one, panels in report.analyses.items() if one.name == "endings")
    best = panel.series["sharded"]["best turn"]
    assert (round(best.value, 6), best.size) == (
        round(report.rows[0].metrics.performance.value, 6),
        5,
    )


def test_the_methods_are_true_of_recap(evaluate, methods):
    evaluate(settings="recap")
    assert "best answer" not in methods("run")
    evaluate(settings="full,sharded")
    paragraph = methods("run")
    assert re.search(r"Full and Sharded[^.]* best", paragraph)
    assert re.search(r"Recap[^.]* last turn", paragraph)


def test_marks_push_no_number_out_of_line(cli, server, evaluate):
    server.respond = lambda body: "" if body["model"] == "mute" else waits(body["messages"])
    evaluate(model="sure,mute", code=None)
    lines = cli("report", "run", "--details").out.splitlines()
    for label in (" math ", " full "):
        sure, mute, *_ = (line for line in lines if line.startswith(label))
        assert "†" in mute and "†" not in sure and sure.index(".") == mute.index(".")


def test_a_model_with_no_full_does_not_narrow_anothers_loss(cli, server):
    exact = crates(1) | {"id": "other/1", "task": "exact", "gold": {"answers": ["x"]}}
    write_lines(Path("two.jsonl"), [crates(0), exact])
    server.respond = lambda body: forgets(body["messages"])
    common = ("eval", "two.jsonl", "--runs=1")
    cli(*common, "--model=both", "--settings=full,sharded", "--out=a")
    cli(*common, "--model=one", "--settings=sharded", "--ids=crates/0", "--out=b")
    rows = cli("report", "a", "b", "--json").rows
    own = [row for row in rows if (row["model"], row["setting"]) == ("both", "sharded")]
    assert sorted(row["loss"] for row in own) == [0, 100]
    assert {row["overall_loss"] for row in own} == {50}
