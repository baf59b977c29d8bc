"""`eval --batch`, against a loopback provider."""

import json
import random
import re
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

import sharder
from tests.support.chat_server import RESET, billed, completion, error, said
from tests.support.shop import RIGHT, WRONG, paraphrasing_user, patient, write_shop

EVAL = ("eval", "shop", "--model", "m", "--runs", 2, "--price", "10,100")
BATCH = (*EVAL, "--out", "runs/b", "--batch")
FULL = (*BATCH, "--settings", "full")
PRICE = (100 * 10 + 10 * 100) / 1e6
LEDGER = Path("runs/b/batches.sqlite")


def conversations(run):
    """Without their cost."""
    stored = sharder.Run.open(run).conversations()
    return {one.trial.key: one.replace(usage={}) for one in stored}


def usage(run):
    return sharder.make_report([run]).usage["assistant", "m"]


def paid_once(provider):
    return set(provider.billed.values()) <= {0, 1}


def first_time(response):
    """Gives the response once, and then None."""
    left = [response]
    return lambda: left.pop() if left else None


def interrupt_when_waiting(provider, ctrl_c):
    pressed = first_time(ctrl_c)
    provider.polls = 1e9

    def interfere(call, when):
        if call == "retrieve" and (press := pressed()):
            press()

    provider.interfere = interfere


def test_another_run_waits_for_pending_batches_that_hold_its_requests(cli, provider, ctrl_c):
    write_shop(3)
    interrupt_when_waiting(provider, ctrl_c)
    cli(*EVAL, "--batch", code=130)
    provider.polls = 1
    cli(*EVAL, "--batch", "--final-turn")
    assert set(provider.submitted.values()) == {1}
    assert not Path("runs/shop/batches.sqlite").exists()


@pytest.mark.parametrize("whole", [0, 1])
def test_a_server_that_gives_no_answers_gets_no_more_batches(cli, provider, whole):
    write_shop(6)
    replies = Counter()

    def respond(body):
        replies["all"] += 1
        return RIGHT if replies["all"] <= whole else completion("", reasoning_content=RIGHT)

    provider.respond = respond
    cli(*BATCH, code=None)
    assert len(provider.batches) == whole and (whole or replies["all"] == 32)
    provider.respond = patient
    cli(*BATCH)
    assert {one.score for one in conversations("runs/b").values()} == {100}


def test_five_settings_take_six_rounds_and_give_the_direct_run_at_half_price(cli, provider):
    write_shop(3)
    cli(*EVAL, "--out", "runs/direct")
    direct = len(provider.requests)
    provider.requests.clear()
    assert "Round 6" in cli(*BATCH).err
    assert len(provider.batches) == 6 and len(provider.requests) == 1
    assert provider.submitted.total() == len(provider.submitted) == direct - 1
    assert conversations("runs/b") == conversations("runs/direct")
    assert usage("runs/b").cost == pytest.approx(PRICE + (direct - 1) * PRICE / 2)
    assert not list(Path("runs/b").glob("batches*"))
    assert not {batch["input_file_id"] for batch in provider.batches.values()} & {*provider.files}
    cli(*BATCH)
    assert len(provider.batches) == 6 and len(provider.requests) == 1


def test_each_model_has_its_own_batches_and_helpers_stay_direct(cli, provider):
    write_shop(2)
    provider.respond = lambda body: (paraphrasing_user if body["model"] == "u" else patient)(body)
    cli(*BATCH, "--model", "other", "--settings", "sharded", "--user-model", "u")
    assert len(provider.batches) == 2 * 5
    assert Counter(body["model"] for body in provider.requests) == {"m": 1, "other": 1, "u": 16}


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_faults_gives_the_direct_run_and_pays_for_nothing_twice(cli, provider, seed):
    write_shop(3)
    luck = random.Random(seed)

    def steady(body):
        if "Stall 1" in str(body) and len(said(body)) == 3:
            return error(400, "maximum context length exceeded", "context_length_exceeded")
        return patient(body) + "\u2028Thanks."

    provider.respond = steady
    cli(*EVAL, "--out", "runs/direct")
    fates = [("completed", 1)] * 5 + [("expired", 0.7), ("completed", 0.9), ("failed", 0)]
    hiccups = [lambda: error(503, "down"), lambda: RESET, lambda: web.Response(text="<html>")]

    def interfere(call, when):
        hiccup = luck.choice(hiccups[:2] if call == "download" else hiccups)
        return hiccup() if call != "list" and luck.random() < 0.03 else None

    provider.respond = lambda body: error(500, "oops") if luck.random() < 0.05 else steady(body)
    provider.fate, provider.interfere = lambda batch: luck.choice(fates), interfere
    cli(*BATCH)
    assert conversations("runs/b") == conversations("runs/direct") and paid_once(provider)
    assert usage("runs/b").requests == usage("runs/direct").requests


@pytest.mark.parametrize(
    ("call", "when"),
    [("upload", "after"), ("create", "before"), ("create", "after"), ("delete", "before")],
)
def test_a_kill_at_any_call_submits_nothing_twice(cli, provider, call, when):
    write_shop(3)
    killed = threading.Event()

    def interfere(*moment):
        if moment == (call, when) and not killed.is_set():
            killed.set()
            process.kill()
            return RESET
        return None

    provider.interfere = interfere
    process = subprocess.Popen([sys.executable, "-m", "sharder", *map(str, FULL)])
    assert process.wait() == -9
    cli(*FULL)
    assert provider.submitted.total() == 5 and len(provider.requests) == 1
    assert usage("runs/b").requests == len(conversations("runs/b")) == 6


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_lost_answer_to_creating_a_batch_never_makes_two(cli, provider, when):
    write_shop(3)
    lost = first_time(error(502, "bad gateway"))
    provider.interfere = lambda *moment: lost() if moment == ("create", when) else None
    cli(*FULL)
    assert len(provider.batches) == 1


@pytest.mark.parametrize("again", [FULL, tuple(word for word in FULL if word != "--batch")])
def test_a_stopped_command_is_taken_up_with_or_without_the_option(cli, provider, ctrl_c, again):
    write_shop(3)
    interrupt_when_waiting(provider, ctrl_c)
    cli(*FULL, code=130)
    (shown,) = cli("status", "--json").rows[-1]["batches"]
    assert (shown["model"], shown["requests"], shown["answered"]) == ("m", 5, 0)
    assert shown["id"] in provider.batches and shown["id"] in cli("status").out
    provider.polls = 0
    assert "earlier command" in cli(*again).err
    assert provider.submitted.total() == 5 and len(provider.requests) == 1
    assert len(conversations("runs/b")) == 6 and not LEDGER.exists()


def test_a_batch_that_the_provider_does_not_know_is_not_given_up_unasked(cli, provider, ctrl_c):
    write_shop(3)
    interrupt_when_waiting(provider, ctrl_c)
    cli(*FULL, code=130)
    provider.batches, provider.polls = {}, 0
    assert f"delete {LEDGER}" in cli(*FULL, code=2).err
    assert provider.submitted.total() == 5
    LEDGER.unlink()
    cli(*FULL)


def test_another_models_batches_are_left_for_a_command_with_that_model(cli, provider, ctrl_c):
    write_shop(3)
    interrupt_when_waiting(provider, ctrl_c)
    cli(*FULL, code=130)
    provider.polls = 0
    assert "Batches for m are pending" in cli(*("n" if word == "m" else word for word in FULL)).err
    cli(*FULL)
    assert provider.submitted.total() == len(provider.submitted) == 10


def test_a_cancelled_batch_stops_the_command_and_keeps_its_replies(cli, provider):
    write_shop(3)
    provider.fate = lambda batch: ("cancelled", 0.5)
    assert "cancelled" in cli(*FULL, code=2).err
    assert usage("runs/b").requests == 1 + 3
    provider.fate = lambda batch: ("completed", 1)
    cli(*FULL)
    assert paid_once(provider) and usage("runs/b").requests == 6


@pytest.mark.parametrize(
    "limit", [{"most_requests": 4}, {"most_bytes": 3000}, {"most_queued": 500}]
)
def test_batches_shrink_to_the_providers_limits(cli, provider, limit):
    write_shop(6)
    vars(provider).update(limit)
    assert "Round 2" not in cli(*FULL).err
    assert provider.submitted.total() == 11 and len(provider.batches) > 2
    assert len(conversations("runs/b")) == 12


def test_a_prompt_that_no_queue_can_hold_fails_alone(cli, provider):
    with write_shop(3) as dataset:
        dataset.update("shop/1", lambda one: one.replace(context={"text": "Long. " * 2000}))
    provider.most_queued = 1000
    assert re.search("2 × .*queue", cli(*FULL, code=1).err)
    assert len(conversations("runs/b")) == 4


def test_a_request_that_keeps_failing_is_tried_again_by_the_next_command(cli, provider):
    write_shop(3)
    provider.respond = lambda body: error(500, "oops") if "Stall 2" in str(body) else RIGHT
    assert "2 × HTTP 500: oops (6 batches" in cli(*FULL, code=1).err
    provider.respond = patient
    cli(*FULL)
    assert len(conversations("runs/b")) == 6 and paid_once(provider)


def test_a_line_that_fails_its_file_is_left_out_of_the_next(cli, provider):
    write_shop(3)

    def fate(batch):
        lines = provider.files[batch["input_file_id"]].splitlines()
        if bad := [number for number, line in enumerate(lines, 1) if b"Stall 1" in line]:
            provider.fail(batch, "invalid_request", "This line is odd.", bad[0])
        return batch["status"] if bad else "completed", 1

    provider.fate = fate
    assert "2 × HTTP 400: This line is odd." in cli(*FULL, code=1).err
    assert len(conversations("runs/b")) == 4


def test_a_model_without_batches_stops_the_run(cli, provider):
    write_shop(3)
    refusal = "model_not_found", "This model is not supported by the batch API."
    provider.fate = lambda batch: provider.fail(batch, *refusal) or ("failed", 0)
    assert refusal[1] in cli(*FULL, code=2).err
    assert len(provider.batches) == 1 and not LEDGER.exists()


def test_no_batch_api_is_found_before_anything_is_paid(cli, server):
    write_shop()
    assert "batch API" in cli(*BATCH, code=2).err
    assert not server.requests and not LEDGER.exists()


def test_a_function_cannot_be_batched(cli):
    write_shop()
    arguments = ("eval", "shop", "--assistant", "builtins:str", "--batch")
    assert re.search("--batch.*builtins:str", cli(*arguments, code=2).err)


def test_the_first_request_teaches_the_batches_what_the_model_takes(cli, provider):
    write_shop(3)

    def reasoner(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        limits.append(body["max_completion_tokens"])
        return completion(RIGHT, reasoning_content="Hm.")

    provider.respond, limits = reasoner, []
    cli(*FULL)
    assert limits == [16_000] * 6 and len(provider.batches) == 1


def test_what_only_a_batch_reveals_is_learnt_from_its_errors(cli, provider):
    write_shop(3)

    def batches_only(body):
        if provider.in_flight:
            return error(400, "This deployment only serves batches.")
        return error(400, "temperature is not supported") if "temperature" in body else RIGHT

    provider.respond = batches_only
    assert re.search("6 requests.*no temperature", cli(*FULL).err)
    assert len(provider.batches) == 2


def test_an_aborted_reply_is_paid_for_but_never_scored(cli, provider):
    write_shop(3)
    aborted = first_time(completion(WRONG, "abort"))
    provider.respond = lambda body: RIGHT if provider.in_flight else aborted() or RIGHT
    cli(*FULL)
    assert {one.score for one in conversations("runs/b").values()} == {100}
    assert usage("runs/b").requests == 7


def test_a_budget_holds_at_the_batch_price(cli, provider):
    write_shop(10)
    limited = (*BATCH, "--settings", "sharded", "--max-tokens", 10)
    assert "--max-cost" in cli(*limited, "--max-cost", 0.06, code=2).err
    assert 0.05 < usage("runs/b").cost <= 0.06
    cli(*limited, "--max-cost", 0.11)
    assert usage("runs/b").cost == pytest.approx(2 * PRICE + 98 * PRICE / 2)
    assert provider.submitted.total() == 98


def test_a_dry_run_halves_the_price_of_what_is_batched(provider):
    write_shop()
    model, user = (sharder.ModelSpec(name, price=sharder.Price(10, 100)) for name in "mu")
    experiment = sharder.Experiment(["shop"], [model], user=user)
    direct, batched = (sharder.estimate_evaluation(experiment, batch=b) for b in (False, True))
    assert batched["assistant", "m"].cost == pytest.approx(direct["assistant", "m"].cost / 2)
    assert batched["user", "u"] == direct["user", "u"]


def test_the_key_reaches_no_file(cli, provider, monkeypatch):
    write_shop(2)
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-very-secret")
    provider.fate = lambda batch: provider.fail(batch, "odd", f"Odd for {key}.") or ("failed", 0)
    assert "Odd for [key]" in cli(*FULL, code=1).err
    assert key not in json.dumps([str(file.read_bytes()) for file in Path("runs/b").iterdir()])


@pytest.mark.parametrize("model", ["gemini-2.5-pro", "claude-sonnet-4-5", "gpt-4.1"])
def test_a_batch_costs_what_the_table_says_of_batches(provider, model):
    tokens = Usage(input_tokens=10_000, output_tokens=50, cache_read_tokens=9000)
    usual, batch = (
        float(calc_price(tokens, model, price_context=context).total_price)
        for context in (None, {"processing": "batch"})
    )
    provider.respond = lambda body: billed(RIGHT, 10_000, 50, 9000)
    experiment = sharder.Experiment([write_shop()], [model], settings=["full"], runs=2)
    spent = sharder.evaluate(experiment, sharder.Resources(batch=True)).usage["assistant"]
    assert len(provider.requests) == provider.submitted.total() == 1  # the first goes directly
    assert spent.cost == pytest.approx(usual + (batch if batch < usual else usual / 2))


def test_a_cap_below_the_most_that_a_reply_can_cost_still_buys_batches(cli, provider):
    write_shop()
    cli(*FULL, "--runs", 3, "--max-cost", 0.5)
    assert len(conversations("runs/b")) == 3 and provider.batches
