"""Concat-equals-Full, and ablation."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharder
from tests.measure import early_stopping
from tests.support.chat_server import error, said
from tests.support.internals import PaperRule, SequentialRule
from tests.support.shop import FULL, RIGHT, SHARDS, WRONG, instruction, patient, write_shop


@pytest.mark.parametrize(
    ("solver", "passed", "requests"),
    [
        (patient, True, 6),
        (lambda body: RIGHT if said(body) == [FULL] else WRONG, False, 4),
        (lambda body: WRONG, None, 11),
        (lambda body: error(400, "no", "content_filter"), None, 1),
    ],
)
def test_concat_passes_fails_or_is_inconclusive_and_stops_early(
    cli, server, solver, passed, requests
):
    write_shop()
    server.respond = solver
    for _ in range(2):
        (row,) = cli("validate", "shop", "--model", "m", "--json", code=int(passed is False)).rows
    assert row["passed"] is passed and row["checks"]["concat"]["model"] == "m"
    assert len(server.requests) <= requests


def test_a_narrow_failure_is_said_to_be_within_noise(cli, server):
    write_shop()
    server.respond = lambda body: RIGHT if said(body) == [FULL] else WRONG
    assert "within noise" in cli("validate", "shop", "--model", "m", "--runs", 2, code=1).out


def test_eval_never_reuses_the_checks_samples(cli, server):
    write_shop()
    server.respond = patient
    cli("validate", "shop", "--model", "m")
    server.requests.clear()
    cli("eval", "shop", "--model", "m", "--settings", "full,concat")
    assert len(server.requests) == 20


def test_an_edit_voids_a_verdict(cli, server):
    server.respond = patient
    with write_shop() as dataset:
        cli("validate", "shop", "--model", "m")
        edited = instruction(texts=[*SHARDS[:4], "Each melon costs 5 coins."]).shards
        assert dataset.update("shop/0", lambda stored: stored.replace(shards=edited)).passed is None


@pytest.mark.parametrize(
    ("needed", "findings"),
    [("Noor", [("intent-suffices", 1)]), ("12", [("unneeded", n) for n in (3, 4, 5)])],
)
def test_ablation_finds_shards_that_the_answer_does_not_need(cli, server, needed, findings):
    write_shop()
    server.respond = lambda body: RIGHT if needed in said(body)[0] else WRONG
    (row,) = cli("validate", "shop", "--model", "m", "--ablate", "--json", code=None).rows
    assert [(finding["kind"], finding["shard"]) for finding in row["findings"]] == findings


@given(st.data(), st.integers(1, 10), st.sampled_from([0.5, 0.8, 1.0]))
def test_stopping_early_never_changes_the_outcome(data, runs, threshold):
    arm = st.lists(st.sampled_from([0, 0, 37.5, 100, 100]), min_size=runs, max_size=runs)
    scores = {name: data.draw(arm) for name in ("full", "concat", "shuffle-concat")}
    assert early_stopping.replay(scores, threshold)[0] == early_stopping.full_rule(
        scores, threshold
    )


def test_recorded_scores_give_the_full_rules_outcomes(shared):
    outcomes, disagreements, share = early_stopping.measure(shared, PaperRule)
    assert (outcomes, disagreements) == ({"pass": 299, "fail": 89, "inconclusive": 12}, 0)
    assert share <= 0.6
    _, disagreements, share = early_stopping.measure(shared, SequentialRule)
    assert disagreements <= 0.03 * 400 and share <= 0.3


@given(st.data(), st.sampled_from([0.5, 0.8, 1.0]))
def test_the_sequential_rule_ends_and_is_right_when_every_repeat_agrees(data, threshold):
    arm = st.lists(st.sampled_from([0, 0, 37.5, 100, 100]), min_size=10, max_size=10)
    scores = {name: data.draw(arm) for name in early_stopping.ARMS}
    assert early_stopping.replay(scores, threshold, SequentialRule)[1] <= 30
    steady = {name: drawn[:1] * 10 for name, drawn in scores.items()}
    if (paper := early_stopping.full_rule(steady, threshold)) != "inconclusive":
        assert early_stopping.replay(steady, threshold, SequentialRule)[0] == paper


def test_the_sequential_rule_tells_graded_scores_apart():
    def passes(sharded):
        return early_stopping.simulate(SequentialRule, 40, sharded, graded=True, trials=200)[0]

    assert passes(40) > 0.85 and passes(20) < 0.03


def test_explicit_runs_keep_the_papers_rule_and_its_verdict_stands(cli, server):
    write_shop()
    server.respond = patient
    cli("validate", "shop", "--model", "m")
    assert len(server.requests) == 5  # one shuffle is Concat's own order
    (strict,) = cli("validate", "shop", "--model", "m", "--runs", 10, "--json").rows
    assert 5 < len(server.requests) <= 17
    assert cli("validate", "shop", "--model", "m", "--json").rows == [strict]


def test_a_weak_model_does_not_lift_a_failure(cli, server):
    write_shop()
    server.respond = lambda b: RIGHT if b["model"] == "strong" and said(b) == [FULL] else WRONG
    cli("validate", "shop", "--model", "strong", code=1)
    assert cli("validate", "shop", "--model", "weak", "--json", code=1).rows[0]["passed"] is False


def test_an_estimate_counts_the_checks_that_stored_instructions_lack(cli, server):
    server.respond, build = lambda body: WRONG, ("build", "gsm8k", "--starter", "--limit", 2)
    verify = (*build, "--verify-model", "m", "--runs", 2)
    cli(*build)
    assert re.search(r"solver +m +12 ", cli(*verify, "--dry-run").out)
    cli(*verify)
    assert not cli(*verify, "--dry-run").out
    assert re.search(r"solver +m +12 ", cli(*verify, "--threshold", 0.9, "--dry-run").out)


def test_a_refusal_makes_an_ablation_inconclusive(cli, server):
    write_shop()
    server.respond = lambda body: RIGHT if patient(body) == RIGHT else error(400, "content_filter")
    (row,) = cli("validate", "shop", "--model", "m", "--ablate", "--json").rows
    assert [row["checks"][name]["passed"] for name in ("concat", "ablation")] == [True, None]


def test_an_inconclusive_verdict_does_not_lift_the_same_models_failure():
    def verdict(passed):
        return sharder.Verdict(check="concat", content=shop.content, passed=passed, model="m")

    shop = instruction()
    failed = shop.with_verdicts(verdict(False))
    assert failed.with_verdicts(verdict(None)).flagged
    assert failed.with_verdicts(verdict(None)).with_verdicts(verdict(True)).passed


def test_the_same_verdicts_again_change_nothing():
    shop = instruction()
    verdicts = [
        sharder.Verdict(check="concat", content=shop.content, passed=passed, model=model)
        for model, passed in (("a", True), ("b", False))
    ]
    judged = shop.with_verdicts(*verdicts)
    assert judged.flagged and judged.with_verdicts(*verdicts) == judged


def test_another_temperature_makes_the_check_due_again(cli, server):
    write_shop()
    server.respond = patient
    for temperature in (1, 0, 0):
        cli("validate", "shop", "--model", "m", "--runs", 1, "--temperature", temperature)
    assert [body["temperature"] for body in server.requests] == [1] * 3 + [0] * 3


def test_another_judge_grades_the_solvers_stored_replies_again(cli, server):
    def respond(body):
        if body["model"] == "m":
            return RIGHT if said(body) == [FULL] else "It is 5 or so, though 71 and 9 come up."
        if "faults" in str(body["response_format"]):
            return {"faults": []}
        return {"kind": "answer_attempt", "answer": "71" if body["model"] == "good" else "9"}

    write_shop()
    server.respond = respond
    cli("validate", "shop", "--model", "m", "--runs", 1, "--judge-model", "bad", code=1)
    cli("validate", "shop", "--model", "m", "--runs", 1, "--judge-model", "good")
    assert len(server.requests_to("m")) == 3


def test_an_estimate_counts_the_ablation_that_a_new_verdict_may_allow(cli, server):
    write_shop()
    server.respond = lambda body: WRONG if body["model"] == "weak" else patient(body)
    cli("validate", "shop", "--model", "weak", "--runs", 1)
    forecast = sharder.estimate_validation("shop", sharder.Checks(solver="m", runs=1, ablate=True))
    cli("validate", "shop", "--model", "m", "--runs", 1, "--ablate")
    assert forecast["solver", "m"].requests == len(server.requests_to("m")) == 3 + 5
