"""A reply that one run has paid for is not paid for by the next, nor counted twice."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

import sharder
from tests.support.chat_server import ChatServer, error, said
from tests.support.shop import WRONG, paraphrasing_user, write_shop

EVAL = ("eval", "shop", "--model", "m", "--runs", 2, "--price", "10,100")
FULL = (*EVAL, "--settings", "full")
PRICE = (100 * 10 + 10 * 100) / 1e6


@pytest.fixture
def sent(cli, server):
    """Runs a command, and gives the requests that it sent. No two replies are alike."""
    write_shop(2)
    serial = itertools.count(1000)
    server.respond = lambda body: (
        paraphrasing_user(body) if body["model"] == "u" else f"The answer is {next(serial)}."
    )

    def run(*arguments, code=0):
        server.requests.clear()
        run.said = cli(*arguments, code=code).err
        return list(server.requests)

    return run


def newest():
    return next(Path("runs").glob("shop@*"))


def samples(*runs):
    rows = sharder.make_report(runs).rows
    assert not any(row.cell.not_run for row in rows)
    return sum(row.cell.conversations for row in rows)


def test_a_final_turn_pays_only_for_the_turns_that_differ(sent):
    first = sent(*EVAL)
    second = sent(*EVAL, "--final-turn")
    assert len(second) == 4 * 3 and not any(body in first for body in second)
    assert f"44 replies, which saves ${44 * PRICE:.4f}" in sent.said


def test_a_user_model_pays_nothing_for_full_and_concat(sent):
    sent(*EVAL)
    asked = [body for body in sent(*EVAL, "--user-model", "u") if body["model"] == "m"]
    assert asked and all(len(said(body)) > 1 for body in asked)


def test_a_run_outlives_its_neighbour_and_its_budget_owes_it_nothing(sent):
    sent(*EVAL)
    frugal = (*EVAL, "--final-turn", "--max-cost", 12 * PRICE + 0.11)
    sent(*frugal)
    shutil.rmtree("runs/shop")
    before = (newest() / "conversations.jsonl").read_text().splitlines()
    (newest() / "conversations.jsonl").write_text("")
    assert not sent(*frugal)
    assert {*(newest() / "conversations.jsonl").read_text().splitlines()} == {*before}


def test_a_named_folder_reuses_only_when_asked(sent):
    sent(*FULL)
    assert len(sent(*FULL, "--out", "runs/fresh")) == 4
    assert len(sent(*FULL, "--out", "runs/more", "--reuse", "shop", "--runs", 3)) == 2
    assert not sent(*FULL, "--out", "runs/none", "--reuse", "typo", code=2)
    assert "typo" in sent.said and not Path("runs/none").exists()


@pytest.mark.parametrize(
    "change",
    [
        ("--seed", 1),
        ("--temperature", 0.5),
        ("--param", "top_p=0.5"),
        ("--max-tokens", 50),
        ("--hint",),
    ],
)
def test_any_difference_in_a_request_is_paid_for(sent, change):
    sent(*FULL)
    assert len(sent(*FULL, *change)) == 4


def test_another_endpoint_is_another_model(sent):
    sent(*FULL)
    with ChatServer() as other:
        sent(*FULL, "--base-url", other.url, "--out", "runs/b", "--reuse", "shop")
        assert len(other.requests) == 4 and "endpoint" in sent.said
        sent(*FULL, "--base-url", other.url, "--runs", 3, "--same-models")
        assert len(sent(*FULL, "--out", "runs/c", "--reuse", "shop")) == 4


def test_a_pool_counts_a_reply_once_however_it_was_passed_on(sent, server):
    server.respond = lambda body: WRONG  # so that only the records tell replies apart
    sent(*FULL, "--out", "runs/a")
    sent(*FULL, "--out", "runs/independent")
    sent(*FULL, "--out", "runs/b", "--reuse", "a", "--runs", 3)
    sent(*FULL, "--out", "runs/c", "--reuse", "b", "--runs", 4)
    assert samples("a", "b") == samples("b", "a") == 6
    assert samples("a", "c") == samples("c", "b") == samples("a", "b", "c") == 8
    assert samples("independent", "c") == 12 and samples("a", "independent", "b") == 10


def test_a_report_bills_a_reply_once_and_says_that_it_is_shared(sent):
    sent(*FULL, "--out", "runs/a")
    sent(*FULL, "--out", "runs/b", "--reuse", "a", "--runs", 3)
    alone, both = sharder.make_report("b"), sharder.make_report(["a", "b"])
    assert alone.usage["assistant", "m"].cost == pytest.approx(2 * PRICE)
    assert both.usage["assistant", "m"].requests == 6
    assert any("Counted once" in note and "4 conversations" in note for note in both.notes)


def test_runs_without_ids_are_still_pooled_rightly(sent, server):
    server.respond = lambda body: WRONG
    for name in ("a", "independent"):
        sent(*FULL, "--out", f"runs/{name}")
        file = Path(f"runs/{name}/run.json")
        file.write_text(
            json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "id"})
        )
    assert not sent(*FULL, "--out", "runs/b", "--reuse", "a")
    assert samples("a", "b") == 4 and samples("a", "independent", "b") == 8


def test_runs_that_differ_keep_all_their_samples(sent):
    sent(*EVAL)
    sent(*EVAL, "--final-turn")
    assert samples("shop", newest()) == 40


def test_the_concat_checks_samples_are_never_reused(sent):
    sent("validate", "shop", "--model", "m", code=None)
    assert len(sent(*FULL, "--include-undecided")) == 4


def test_a_neighbours_replies_under_a_higher_limit_are_not_picked_over(sent):
    sent(*FULL, "--max-tokens", 32_000)
    assert [body["max_tokens"] for body in sent(*FULL)] == [16_000] * 4


def test_a_damaged_neighbour_is_passed_over(sent):
    sent(*FULL)
    Path("runs/shop/requests.sqlite").write_text("not a database, whatever its name may say")
    assert len(sent(*FULL, "--run-to-end")) == 4 and "requests.sqlite" in sent.said


def experiment(**options):
    model = sharder.ModelSpec("m", price=sharder.Price(10, 100))
    return sharder.Experiment(["shop"], [model], runs=2, **options)


def test_a_dry_run_deducts_what_can_be_reused_and_knows_the_replies_length(sent):
    sent(*EVAL)
    forecast = sharder.estimate_evaluation(experiment(recipe=sharder.Recipe(final_turn=True)))
    used = forecast["assistant", "m"]
    assert (used.requests, used.output_tokens, forecast.unpaid.requests) == (12, 120, 44)
    assert not sent(*EVAL, "--final-turn", "--dry-run") and "44 replies" in sent.said
    assert [path.name for path in Path("runs").iterdir()] == ["shop"]


def test_a_dry_run_deducts_the_turns_of_unfinished_conversations(sent, server):
    server.respond = lambda body: WRONG if len(said(body)) < 4 else error(400, "odd")
    sent(*EVAL, "--settings", "sharded", code=1)
    forecast = sharder.estimate_evaluation(experiment(settings=["sharded"]))
    server.respond = lambda body: WRONG
    assert forecast["assistant", "m"].requests == len(sent(*EVAL, "--settings", "sharded")) == 8
