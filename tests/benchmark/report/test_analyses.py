"""Assistants of known behaviour give the figures that they must, in every setting and analysis."""

import re
from pathlib import Path

import pytest

import sharder
from sharder import make_report
from tests.conftest import write_lines
from tests.support.chat_server import said
from tests.support.known_assistants import MORE, answer, crates, heard, loads_in, write_crates

SETTINGS = ("full", "concat", "sharded", "recap", "snowball", "shuffle-concat")
MODULE = "tests.support.known_assistants:"
ALWAYS, NEVER, HALF = (100, 100, 0), (0, 0, 0), (50, 100, 100)
EXPECTED = {
    "waits": [ALWAYS] * 6,
    "sticks": [ALWAYS, ALWAYS, NEVER, NEVER, NEVER, ALWAYS],
    "forgets": [ALWAYS, ALWAYS, NEVER, ALWAYS, ALWAYS, ALWAYS],
    "tosses": [HALF] * 5,  # it alternates on one prompt, and Shuffle-Concat's all differ
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    datasets = [write_crates(folder / "crates.jsonl", 2)]
    assistants = [f"python:{MODULE}{name}" for name in EXPECTED]
    options = {"settings": SETTINGS, "gradual": 4, "out": folder / "run"}
    assert not sharder.evaluate(sharder.Experiment(datasets, assistants, **options)).failures
    return folder / "run"


def short(model):
    return model.rpartition(":")[2]


def analysis(run, name):
    """The values of an analysis, by model, row and column."""
    found = {one.name: panels for one, panels in make_report([run]).analyses.items()}
    return {
        short(panel.who): {
            row: {column: round(point.value, 1) for column, point in points.items()}
            for row, points in panel.series.items()
        }
        for panel in found.get(name, [])
    }


def evaluate(cli, server, workspace, instructions, respond, *options):
    server.respond = lambda body: respond(body["messages"])
    dataset = write_lines(workspace / "set.jsonl", instructions)
    cli("eval", dataset, "--model", "m", "--runs", 1, "--out", "run", *options)
    return workspace / "run"


@pytest.mark.parametrize("name", EXPECTED)
def test_the_metrics_in_every_setting(cli, run, name):
    rows = {r["setting"]: r for r in cli("report", run, "--json").rows if short(r["model"]) == name}
    for setting, expected in zip(SETTINGS, EXPECTED[name], strict=False):
        row = rows[setting]
        assert (row["performance"], row["aptitude"], row["unreliability"]) == expected, setting
        assert (row["task"], row["conversations"], row["errors"]) == ("math", 20, 0)
        assert row["ratio"] == (None if setting == "full" else 100 * bool(expected[0]))


def test_paired_differences(run):
    found = {
        (
            short(d.place.model),
            d.place.setting,
            short(d.baseline.model),
            d.baseline.setting,
        ): d.metrics
        for d in make_report([run]).differences
    }
    assert found["forgets", "sharded", "forgets", "full"].aptitude.value == -100
    rivals = found["tosses", "recap", "waits", "recap"]
    assert [one.value for one in vars(rivals).values()] == [-50, 0, 100]


def test_the_gradual_curve(run):
    curves = {m: list(rows["performance"].values()) for m, rows in analysis(run, "gradual").items()}
    assert curves == {
        "waits": [100, 100, 100, 100],
        "sticks": [100, 0, 0, 0],
        "forgets": [100, 100, 0, 0],
        "tosses": [50, 50, 50, 50],
    }


def test_premature_answers(run):
    assert {m: rows["performance"] for m, rows in analysis(run, "premature").items()} == {
        "waits": {"80–100%": 100},
        "sticks": {"0–20%": 0},
        "forgets": {"0–20%": 0},
        "tosses": {"80–100%": 50},
    }


def test_answer_bloat(run):
    found = analysis(run, "bloat")
    assert found["waits"] == {"sharded": {"1": 3}, "full": {"1": 3}, "concat": {"1": 3}}
    assert found["forgets"]["sharded"] == {"1": 1, "2": 3, "3": 3, "4": 3, "5": 3}


def test_verbosity(run):
    found = {m: list(r["performance"].values()) for m, r in analysis(run, "verbosity").items()}
    assert found["tosses"] == [100, 100, 50, 0, 0]
    assert (found["waits"], found["sticks"], found["forgets"]) == ([100] * 5, [0] * 5, [0] * 5)


def test_reply_classes(run):
    found = analysis(run, "classes")
    sharded = found["waits"]["sharded"]
    assert (len(sharded), sharded["attempt"], sharded["clarification"]) == (7, 20, 80)
    assert found["waits"]["recap"]["attempt"] == 100  # the inherited turns count once, in Sharded
    assert found["sticks"]["sharded"]["attempt"] == 100


def test_analyses_without_data_are_left_out(run):
    assert analysis(run, "citations") == analysis(run, "endings") == {}


def test_the_terminal_has_the_analyses_only_when_asked(cli, run):
    assert "Premature answers" not in cli("report", run).out
    out = cli("report", run, "--analyses", "--markdown", "report.md").out
    assert re.search(r"tosses · math\n performance +100.0 +100.0 +50.0 +0.0 +0.0\n", out)
    markdown = Path("report.md").read_text(encoding="utf-8")
    assert "tosses | math | performance | 100.0 | 100.0 | 50.0 | 0.0 | 0.0 |" in markdown


def test_a_right_first_attempt_is_early_although_it_ends_the_conversation(cli, server, workspace):
    def respond(messages):
        loads = loads_in(heard(messages))
        return answer(510) if loads == {111} else MORE

    run = evaluate(cli, server, workspace, [crates(0), crates(1)], respond, "--settings=sharded")
    assert analysis(run, "premature")["m"]["performance"] == {"20–40%": 100, "never": 0}


def test_a_guess_is_lucky_only_if_a_needed_shard_was_still_to_come(cli, server, workspace):
    def respond(messages):
        loads = loads_in(heard(messages))
        return answer(510 if loads == {111} else sum(loads))

    instructions = [crates(0), crates(1, "The vans are blue."), crates(2), crates(3)]
    run = evaluate(cli, server, workspace, instructions, respond, "--settings=sharded")
    assert analysis(run, "luck")["m"]["% of right"] == {"the last shard": 50, "a needed shard": 25}


def test_luck_is_unknown_without_the_values_that_an_answer_needs(cli, server, workspace):
    instructions = [crates(0) | {"gold": {"answer": "510"}}]
    run = evaluate(
        cli, server, workspace, instructions, lambda _: answer(510), "--settings=sharded"
    )
    assert analysis(run, "luck")["m"]["% of right"] == {"the last shard": 100}


def test_whether_a_right_answer_lasts(cli, server, workspace):
    """Three are right before the last turn: one stays so, one changes, one only says thanks."""
    last_words = {510: answer(510), 910: answer(2), 1310: "Noted."}

    def respond(messages):
        total = sum(loads_in(heard(messages)))
        return last_words[total] if "blue" in heard(messages)[-1] else answer(total)

    instructions = [*(crates(n, "The vans are blue.") for n in range(3)), crates(3)]
    options = ["--settings=full,sharded", "--run-to-end"]
    run = evaluate(cli, server, workspace, instructions, respond, *options)
    assert analysis(run, "endings")["m"] == {
        "sharded": {"best turn": 100, "last attempt": 75, "last turn": 50, "% kept": 33.3}
    }


def test_a_late_attempt_is_compared_with_its_own_instructions(cli, server, workspace):
    """The long instruction has long answers in every setting, which is no bloat."""

    def respond(messages):
        return answer("9" * 7 if "long" in heard(messages)[0] else 9)

    long = crates(1, "The vans are blue.")
    long["full"] = long["shards"][0]["text"] = "A long one."
    run = evaluate(cli, server, workspace, [crates(0), long], respond, "--settings=full,sharded")
    lengths = {"1": 4, "2": 4, "3": 4, "4": 4, "5": 4, "6": 7}
    assert analysis(run, "bloat")["m"] == {"sharded": lengths, "full": lengths}


def test_equally_long_replies_show_no_effect_of_verbosity(cli, server, workspace):
    values = iter([510, 511, 512])

    def respond(messages):
        return answer(next(values)) if len(heard(messages)) == 5 else MORE

    run = evaluate(cli, server, workspace, [crates(0)], respond, "--settings=sharded", "--runs=3")
    assert set(analysis(run, "verbosity")["m"]["performance"].values()) == {33.3}


def test_the_curve_leaves_out_instructions_with_too_few_shards(cli, server, workspace):
    def respond(messages):
        return answer(510)

    instructions = [crates(0), crates(1, "The vans are blue.")]
    run = evaluate(cli, server, workspace, instructions, respond, "--settings=sharded-2,sharded-6")
    assert analysis(run, "gradual")["m"]["performance"] == {"2": 0, "6": 0}


def test_lost_middle_turns(cli, server):
    def respond(body):
        turns = [re.findall(r'number="(\d+)"', text) for text in said(body)]
        if len(turns) > 4:
            return "Nothing to add."
        return f"- The first and the last, and a made-up one [{turns[0][0]}][{turns[-1][0]}][999]"

    server.respond = respond
    cli("build", "summhay", "--starter", "--limit", 1)
    options = ["--settings=sharded", "--runs=1", "--judge-model=j", "--out=run"]
    cli("eval", "summhay-starter", "--model=m", *options)
    assert analysis("run", "citations")["m"] == {
        "turn 1": {"1": 100},
        "turn 2": {"1": 50, "2": 50},
        "turn 3": {"1": 50, "2": 0, "3": 50},
        "turn 4": {"1": 50, "2": 0, "3": 0, "4": 50},
    }
    assert analysis("run", "premature") == analysis("run", "classes") == {}
