"""`eval --precision`, the order of work, and the comparison of losses."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest

import sharder
from tests.conftest import read_lines, write_lines
from tests.measure import stopping
from tests.support.chat_server import error, said
from tests.support.known_assistants import answer


def item(number, **fields):
    texts = [f"What is number {number}?", "Tell me now."]
    row = {"id": f"n/{number}", "task": "math", "full": f"In full: {texts[0]}"}
    return row | {"gold": {"answer": str(number)}, "shards": [{"text": t} for t in texts]} | fields


def write_set(count):
    return write_lines(Path("set.jsonl"), [item(number) for number in range(count)])


def model(full, sharded):
    """Each is a chance of being right, or a function that gives one for an instruction."""

    def reply(messages, rng):
        told = [one["content"] for one in messages if one["role"] == "user"]
        number, is_full = int(re.search(r"\d+", told[0])[0]), told[0].startswith("In full")
        if not is_full and len(told) == 1:
            return "Go on?"
        chance = full if is_full else sharded
        return answer(
            number if rng.random() < (chance(number) if callable(chance) else chance) else -1
        )

    return reply


class Simulated(sharder.Model):
    """Its luck depends on the request alone, so that a run is the same in any order."""

    def __init__(self, reply, name="m"):
        self.reply, self.name, self.requests = reply, name, 0

    async def complete(self, request):
        self.requests += 1
        rng = random.Random(f"{self.name}{request.sample}{request.messages}")
        return sharder.Reply.of(self.reply(request.messages, rng), input_tokens=9, output_tokens=1)


def evaluate(*models, max_cost=None, out="run", **options):
    experiment = sharder.Experiment("set.jsonl", models, out=out, **options)
    return sharder.evaluate(experiment, sharder.Resources(max_cost=max_cost))


def sharded_row(run="run", model="m", **options):
    rows = sharder.make_report(run, **options).rows
    return next(row for row in rows if (row["model"], row["setting"]) == (model, "sharded"))


def reach(row, name):
    return max(row[name] - row[f"{name}_low"], row[f"{name}_high"] - row[name])


def test_it_stops_at_the_target_and_a_tighter_one_pays_only_for_the_rest():
    write_set(900)
    assistant = Simulated(model(1, 0.7))
    result = evaluate(assistant, precision=8)
    row = sharded_row()
    assert 7 < reach(row, "loss") <= 8 and row["loss_low"] < 30 < row["loss_high"]
    assert result.targets["the loss of m"].low == pytest.approx(row["loss_low"])
    assert row["aptitude"] is None and row["loss_marks"] == [] and not result.shortfall
    assert evaluate(assistant, precision=8).finished == 0
    evaluate(assistant, precision=5)
    row = sharded_row()
    assert 4.5 < reach(row, "loss") <= 5 and row["planned"] == row["conversations"] < 420
    assert assistant.requests == 3 * row["conversations"]


def test_it_repeats_the_noisy_setting_once_the_instructions_run_out():
    write_set(80)
    assert not evaluate(Simulated(model(1, 0.5)), precision=7).shortfall
    played = Counter(one.trial.setting for one in sharder.Run("run").conversations())
    assert played["full"] == 80 and 160 < played["sharded"] < 480
    assert reach(sharded_row(), "loss") <= 7


def test_it_says_when_the_dataset_is_too_small_and_does_not_repeat_in_vain():
    write_set(100)
    result = evaluate(Simulated(model(1, lambda number: number % 2)), precision=5)
    assert "too small" in result.shortfall and result.finished <= 240
    assert 350 < int(re.search(r"needs about (\d+)", result.shortfall)[1]) < 420


def test_with_a_baseline_the_target_is_the_paired_difference():
    write_set(900)
    hard = model(1, lambda number: number % 2)
    base, tuned = Simulated(hard, "base"), Simulated(model(1, lambda n: n % 2 or n % 10 == 0))
    evaluate(base, tuned, precision=5, baseline="base")
    row = sharded_row(baseline="base")
    assert reach(row, "loss_versus") <= 5 < reach(row, "loss") and row["loss_versus_high"] < 0
    assert base.requests == tuned.requests


def test_only_a_small_part_is_repeated_for_the_spread():
    write_set(400)
    evaluate(Simulated(model(1, 0.5)), precision=8, runs=10)
    repeats = Counter(one.trial.id for one in sharder.Run("run").conversations())
    assert Counter(repeats.values())[20] == 30 < len(repeats)
    row = sharded_row()
    assert row["unreliability"] > 90 and row["unreliability_marks"] == ["unequal"]


def test_a_cap_changes_neither_the_result_nor_the_bill():
    write_set(400)
    whole, capped = Simulated(model(0.9, 0.6)), Simulated(model(0.9, 0.6))
    whole.price = capped.price = sharder.Price(1000, 1000)
    evaluate(whole, precision=8, out="whole")
    for cap in (1, 3):
        with pytest.raises(sharder.BudgetReached):
            evaluate(capped, precision=8, max_cost=cap)
    evaluate(capped, precision=8)
    assert sharded_row() == sharded_row("whole") and capped.requests == whole.requests


def test_a_dry_run_is_near_what_a_like_model_takes():
    write_set(1300)
    assistant = Simulated(model(0.995, lambda n: random.Random(n).betavariate(2, 0.257)))
    experiment = sharder.Experiment("set.jsonl", assistant, precision=3, out="run")
    forecast = sharder.estimate_evaluation(experiment)["assistant", "m"].requests
    sharder.evaluate(experiment)
    assert forecast == pytest.approx(assistant.requests, rel=0.25)
    assert sharder.estimate_evaluation(experiment) == {}


def test_three_points_take_a_third_of_the_conversations_of_ten_repeats():
    assert stopping.coverage("like GPT-4.1", 20) <= 0.35 * 3300


def test_failures_do_not_make_it_play_the_whole_dataset(cli, server):
    write_set(900)
    reply, rng = model(1, 0.9), random.Random(0)
    server.respond = lambda body: (
        error(400, "No.") if re.search(r"[37]\?", said(body)[0]) else reply(body["messages"], rng)
    )
    err = cli("eval", "set.jsonl", "--model=m", "--precision=8", "--out=run", code=1).err
    assert "no score keep the interval wider" in err and len(server.requests) < 600


def test_a_capped_run_is_a_fair_sample_with_a_usable_report(cli, server):
    rows = [item(n, meta={"subject": n // 50}) for n in range(200)]
    write_lines(Path("set.jsonl"), rows)
    reply, rng = model(1, lambda number: number < 100), random.Random(0)
    server.respond = lambda body: reply(body["messages"], rng)
    command = ("eval", "set.jsonl", "--model=m", "--price=100,0", "--max-tokens=50", "--out=run")
    cli(*command, "--settings=full,sharded", "--max-cost=2", "--concurrency=64", code=2)
    trials = [row["trial"] for row in read_lines("run/conversations.jsonl")]
    subjects = Counter(int(one["id"][2:]) // 50 for one in trials if one["setting"] == "full")
    assert {one["repeat"] for one in trials} == {0}
    assert max(subjects.values()) - min(subjects.values()) <= 1 < len(subjects)
    row = sharded_row()
    assert 30 < row["loss_low"] < 50 < row["loss_high"] < 70
    assert row["planned"] == 2000 and "unfinished" in row["loss_marks"]


def test_the_loss_and_the_paired_differences_are_in_every_format(cli):
    rows = [item(n, source="one" if n < 100 else "two") for n in range(150)]
    write_lines(Path("set.jsonl"), rows)
    base = Simulated(model(1, lambda n: n % 2), "base")
    tuned = Simulated(model(lambda n: n % 10 != 1, lambda n: n % 2 or n >= 100))
    evaluate(base, tuned, settings=["full", "sharded"], runs=1)
    options = ("report", "run", "--by-source", "--baseline=base")
    found = {
        (r["model"], r["task"]): r for r in cli(*options, "--json").rows if r["setting"] != "full"
    }
    names = (
        "loss",
        "versus",
        "loss_versus",
        "overall_loss",
        "overall_versus",
        "overall_loss_versus",
    )
    assert [found["m", "one"][name] for name in names] == [40, 0, -10, 15, 25, -35]
    assert [found["m", "two"][name] for name in names[:3]] == [-10, 50, -60]
    assert [found["base", "one"][name] for name in names[:3]] == [50, None, None]
    files = {"csv": "r.csv", "latex": "r.tex", "markdown": "r.md", "html": "r.html"}
    out = cli(*options, *(f"--{kind}={name}" for kind, name in files.items())).out
    assert out.startswith("m loses less than base in Sharded, by 35.0 points")
    assert all(
        "-35.0" in text for text in (out, *(Path(name).read_text() for name in files.values()))
    )


@pytest.mark.parametrize(
    ("full", "sharded", "points", "code", "headline"),
    [
        (1, 0.4, 10, 1, "base loses less than m"),
        (0.6, 0.4, 10, 1, "It is not established"),  # as much worse in Full, so it loses no more
        (1, 0.8, 15, 0, "It is not established"),
        (1, 0.8, 1, 3, "It is not established"),
        (1, 1, 0, 0, "m loses less than base"),
    ],
)
def test_the_gate(cli, full, sharded, points, code, headline):
    write_set(200)
    models = Simulated(model(1, 0.8), "base"), Simulated(model(full, sharded))
    evaluate(*models, settings=["full", "sharded"], runs=1)
    out = cli("report", "run", "--baseline=base", f"--fail-if-worse={points}", code=code).out
    assert out.startswith(headline)
    cli("report", "run", f"--fail-if-worse={points}", code=2)


def test_of_several_models_one_is_named_only_if_it_beats_all(cli):
    write_set(100)
    chances = {"a": 0.2, "b": 0.5, "c": 0.95}
    options = {"settings": ["full", "sharded"], "runs": 1}
    evaluate(*(Simulated(model(1, chance), name) for name, chance in chances.items()), **options)
    assert cli("report", "run").out.startswith("c loses less than every other model")
    evaluate(Simulated(model(1, 0.95), "d"), **options)
    assert cli("report", "run").out.startswith("It is not established which of the 4 models")
