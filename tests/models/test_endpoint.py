"""Servers that misbehave, and what a run costs."""

import asyncio
import re
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

import sharder
from tests.support.chat_server import RESET, billed, completion, error, said
from tests.support.internals import Throttle, turn
from tests.support.shop import RIGHT, WRONG, paraphrasing_user, write_shop

FULL = ("eval", "shop", "--model", "m", "--settings", "full", "--out", "run")


def scores():
    return [one.score for one in sharder.Run.open("run").conversations()]


@pytest.fixture(autouse=True)
def shop(monkeypatch):
    turn(monkeypatch, FIRST_PAUSE=0.01)
    turn(monkeypatch, FIRST_CONTACT_PATIENCE=0.05)
    write_shop()


@pytest.mark.parametrize(
    "fault",
    [
        lambda: error(429, "slow down", **{"Retry-After": "0.05"}),
        lambda: error(500, "oops"),
        lambda: web.Response(status=503, text="<html>down</html>"),
        lambda: RESET,
        lambda: web.json_response({"error": {"message": "overloaded", "code": 502}}),
        lambda: web.json_response({"choices": []}),
        lambda: web.json_response({"choices": [{"message": None}]}),
        lambda: web.Response(text='{"choices": [', content_type="application/json"),
    ],
)
def test_a_passing_fault_is_waited_out(cli, server, fault):
    server.respond = lambda body: fault() if len(server.requests) <= 4 else RIGHT
    cli(*FULL, "--runs", 1)
    assert len(server.requests) == 5
    assert cli("report", "run", "--json").rows[0]["performance"] == 100


@pytest.mark.parametrize(
    ("status", "message", "code", "advice"),
    [
        (429, "You exceeded your quota", "insufficient_quota", "account"),
        (401, "Incorrect key: sk-very-secret", None, "Check OPENAI_API_KEY"),
        (404, "model 'm' not found", None, "--base-url"),
    ],
)
def test_a_lasting_fault_stops_the_run_and_keeps_its_progress(
    cli, server, monkeypatch, status, message, code, advice
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    server.respond = lambda body: (
        RIGHT if len(server.requests) <= 3 else error(status, message, code)
    )
    outcome = cli(*FULL, "--runs", 50, "--concurrency", 1, code=2)
    assert advice in outcome.err and "sk-very-secret" not in outcome.err
    assert len(server.requests) == 4
    assert cli("report", "run", "--json").rows[0]["conversations"] == 3


def test_nothing_listening_is_said(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        assert url in cli(*FULL, "--base-url", url, code=2).err


def test_a_paid_endpoint_needs_its_key_before_anything_is_sent(cli):
    assert "OPENAI_API_KEY" in cli(*FULL, code=2).err


def test_a_rejected_parameter_is_changed_once_and_recorded(cli, server, monkeypatch):
    turn(monkeypatch, HEAD_START=300)

    def reasoning_model(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        return error(400, "'temperature' is not supported") if "temperature" in body else RIGHT

    server.respond = reasoning_model
    cli(*FULL, "--runs", 8)
    assert len(server.requests) == 8 + 2
    assert server.requests[-1]["max_completion_tokens"] == 16_000
    assert "no temperature" in cli("report", "run").out


@pytest.mark.parametrize("accepted", ["json_object", None])
def test_a_rejected_response_format_falls_back(cli, server, accepted):
    def picky(body):
        if body.get("response_format", {}).get("type") not in (accepted, None):
            return error(400, "This response_format type is unavailable")
        return paraphrasing_user(body) if body["model"] == "u" else WRONG

    server.respond = picky
    cli("eval", "shop", "--model", "m", "--user-model", "u", "--settings", "sharded", "--runs", 1)
    assert len(server.requests_to("u")) == 4 + (1 if accepted else 2)
    assert "oh, and" in said(server.requests[-1])[-1]


def test_azure_gets_its_deployment_path_and_key(cli, server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    cli(*FULL, "--runs", 3)
    path = "/openai/deployments/m/chat/completions?api-version=2025-04-01-preview"
    assert server.paths == [path] * 3
    assert server.headers[0]["api-key"] == "azure-key"
    assert dict(server.headers[0]) == dict(server.headers[2])


def test_missing_usage_is_unknown_and_never_zero(cli, server):
    server.respond = lambda body: completion(RIGHT, usage=False)
    assert "cost unknown" in cli(*FULL, "--runs", 1, "--price", "m=1,1").err
    assert cli("report", "run").out.count("unknown") == 3


def test_concurrency_backs_off_under_a_rate_limit_and_recovers(cli, server):
    served, refused, crowded = [], [], asyncio.Event()

    async def limited_at_first(body):
        if len(served) < 100 and server.in_flight > 4:
            refused.append(body)
            return error(429, "slow down")
        served.append(body)
        if len(served) > 200:
            if server.in_flight > 12:
                crowded.set()
            await crowded.wait()
        while not refused and len(served) > 1:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        return RIGHT

    server.respond = limited_at_first
    cli(*FULL, "--runs", 400, "--concurrency", 32)
    assert len(refused) < 150, "without backing off, 28 workers would be refused again and again"
    assert crowded.is_set()


def test_rpm_spaces_the_requests(cli, server):
    cli(*FULL, "--runs", 1)  # or the time that imports take would pass for spacing
    started, arrivals = time.monotonic(), []
    server.respond = lambda body: arrivals.append(time.monotonic() - started) or RIGHT
    cli(*FULL, "--runs", 5, "--rpm", 150)
    assert len(arrivals) == 4
    assert all(arrival >= 0.4 * number for number, arrival in enumerate(arrivals))


def test_a_pause_holds_back_requests_that_were_booked_before_it():
    async def wait_for_a_slot():
        async with throttle.slot():
            return time.monotonic()

    async def scene():
        await wait_for_a_slot()
        booked = asyncio.create_task(wait_for_a_slot())
        await asyncio.sleep(0)
        throttle.rate_limited(paused := time.monotonic(), retry_after=0.7)
        return await booked - paused

    throttle = Throttle(rpm=120)
    assert asyncio.run(scene()) >= 0.69


def test_a_budget_is_never_passed_and_the_run_goes_on_with_more(cli, server):
    server.respond = lambda body: RIGHT
    priced = (*FULL, "--runs", 40, "--max-tokens", 10, "--price", "m=0,1000")  # a cent a reply
    assert "--max-cost" in cli(*priced, "--max-cost", 0.105, code=2).err
    assert len(server.requests) == 10
    cli(*priced, "--max-cost", 0.105, code=2)
    assert len(server.requests) == 10, "earlier starts count"
    cli(*priced, "--max-cost", 1)
    assert len(server.requests) == 40
    assert "$0.4000" in cli("report", "run").out


def test_a_budget_needs_a_price(cli, server):
    assert "--price m=INPUT,OUTPUT" in cli(*FULL, "--max-cost", 1, code=2).err
    assert server.requests == []


def test_a_dry_run_sends_and_writes_nothing_and_counts_what_is_left(cli, server):
    options = (
        "eval",
        "shop",
        "--model",
        "gpt-6-luna",
        "--settings",
        "full,sharded",
        "--user-model",
        "u",
    )
    rows = [line.split() for line in cli(*options, "--runs", 2, "--dry-run").out.splitlines()]
    assistant, user = (next(row for row in rows if role in row) for role in ("assistant", "user"))
    assert (assistant[2], assistant[-1][0], user[2], user[-1]) == ("12", "$", "8", "unknown")
    assert server.requests == [] and not Path("runs").exists()
    server.respond = lambda body: paraphrasing_user(body) if body["model"] == "u" else WRONG
    cli(*options, "--runs", 2)
    assert (len(server.requests_to("gpt-6-luna")), len(server.requests_to("u"))) == (12, 8)
    assert not cli(*options, "--runs", 2, "--dry-run").out


def test_a_helpers_token_limit_is_lowered_for_a_small_window_and_the_assistants_never(cli, server):
    def small(body):
        if body["max_tokens"] > 1500:
            return error(400, "'max_tokens' is too large. The maximum context length is 2048.")
        return paraphrasing_user(body) if body["model"] == "u" else WRONG

    server.respond = small
    cli(*FULL, "--runs", 1, "--settings", "sharded", "--user-model", "u")
    assert [body["max_tokens"] for body in server.requests_to("u")] == [4000, 2000, 1000] * 4
    assert "no room" in cli(*FULL, "--runs", 1, "--max-tokens", 2000, "--out", "big", code=2).err


def test_a_request_over_the_minutes_tokens_fails_at_once(cli, server):
    server.respond = lambda body: error(429, "Request too large for m on tokens per min (TPM)")
    assert "Request too large" in cli(*FULL, "--runs", 1, code=1).err
    assert len(server.requests) == 1


def test_a_routers_error_is_read_for_the_providers(cli, server):
    wrapped = {"message": "Provider returned error", "metadata": {"raw": "context length is 8"}}
    server.respond = lambda body: web.json_response({"error": wrapped}, status=400)
    cli(*FULL, "--runs", 1)
    assert [one.stop for one in sharder.Run.open("run").conversations()] == ["context_length"]


@pytest.mark.parametrize("tokens", [(2000, 50, 1000, 0), (2000, 50, 0, 1500), (400_000, 50, 0, 0)])
@pytest.mark.parametrize("model", ["gpt-5.4", "claude-sonnet-4-5"])
def test_long_and_cached_prompts_cost_what_the_price_table_says(server, model, tokens):
    names = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    listed = calc_price(Usage(**dict(zip(names, tokens, strict=True))), model).total_price
    server.respond = lambda body: billed(RIGHT, *tokens)
    spent = sharder.evaluate(sharder.Experiment(["shop"], [model], settings=["full"], runs=1))
    assert spent.usage["assistant"].cost == pytest.approx(float(listed))


def test_an_instruction_that_upsets_the_server_does_not_stop_the_others(cli, server, monkeypatch):
    turn(monkeypatch, PATIENCE=0.02)
    write_shop(2)
    server.respond = lambda body: error(502, "bad") if "Stall 0" in str(body) else RIGHT
    assert "4 × HTTP 502: bad" in cli(*FULL, "--runs", 4, "--concurrency", 2, code=1).err
    assert cli("report", "run", "--json").rows[0]["conversations"] == 4


def test_a_server_that_goes_down_stops_the_run(cli, server, monkeypatch):
    turn(monkeypatch, PATIENCE=0.02)

    def respond(body):
        server.down = len(server.requests) > 2
        return error(503, "down") if server.down else RIGHT

    server.respond = respond
    message = cli(*FULL, "--runs", 50, "--concurrency", 1, code=2).err
    assert "HTTP 503" in message and "2 of 50" in message and scores() == [100, 100]
    assert "×" not in message, "no conversation is to blame"


def test_a_long_rate_limit_leaves_patience_for_the_next_fault(cli, server, monkeypatch):
    turn(monkeypatch, PATIENCE=0.5)
    limited = [error(429, "wait", **{"Retry-After": "0.2"}) for _ in range(3)]
    replies = iter([*limited, error(500, "oops"), RIGHT])
    server.respond = lambda body: next(replies)
    cli(*FULL, "--runs", 1)
    assert scores() == [100]


def test_a_server_that_breaks_in_the_middle_of_a_run_stops_it(cli, server):
    write_shop(10)
    server.respond = lambda body: RIGHT if len(server.requests) <= 40 else error(400, "no")
    message = cli(*FULL, "--runs", 100, code=2).err
    assert "HTTP 400: no" in message and len(scores()) == 40 and len(server.requests) < 500


def test_reasoning_that_is_counted_only_in_the_total_is_paid_for(cli, server):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 1010}
    choices = [{"message": {"content": RIGHT}}]
    server.respond = lambda body: web.json_response({"choices": choices, "usage": usage})
    assert "$1.0000" in cli(*FULL, "--runs", 1, "--price", "m=0,1000").err


def test_a_budget_counts_what_was_spent_before_the_price_was_given(cli, server):
    cli(*FULL, "--runs", 8, "--max-tokens", 10)
    cli(*FULL, "--runs", 40, "--max-tokens", 10, "--price", "0,1000", "--max-cost", 0.105, code=2)
    assert len(server.requests) == 10


@pytest.mark.parametrize("through_server", [True, False])
def test_a_reply_past_the_size_limit_is_the_models_failure(server, through_server):
    server.respond = endless = lambda _: "x" * 1_000_001
    model = "m" if through_server else sharder.FunctionModel(endless, "m")
    result = sharder.evaluate(sharder.Experiment(["shop"], [model], settings=["full"], runs=1))
    assert result.failed_replies == {"endless": 1}


def test_progress_has_the_work_spend_failures_and_scores(cli, server, monkeypatch):
    turn(monkeypatch, LOG_SECONDS=0)
    server.respond = lambda body: error(400, "no") if len(server.requests) == 1 else RIGHT
    log = cli(*FULL, "--runs", 4, "--concurrency", 1, "--price", "0,1000", code=1).err
    assert re.search(r"Conversations  3/4  \d:\d\d:\d\d left  \$0.02  1 failed  full 100", log)


def test_a_slow_reply_that_fails_leaves_the_whole_patience(cli, server, monkeypatch):
    # The first reply takes ten minutes.
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 600 * bool(server.requests))
    for module in ("pacing", "endpoint"):
        monkeypatch.setattr(f"sharder.models.transports.{module}.time", clock)
    server.respond = lambda body: error(502, "restarting") if len(server.requests) <= 3 else RIGHT
    cli(*FULL, "--runs", 1)
    assert scores() == [100]


def test_a_models_own_price_beats_the_one_for_all(cli, server):
    assert "$0.0100" in cli(*FULL, "--runs", 1, "--price", "0,0", "--price", "m=0,1000").err


def test_checking_stops_when_everything_fails(cli, server, monkeypatch):
    turn(monkeypatch, FAILURES_IN_A_ROW=3)
    write_shop(10)
    server.respond = lambda body: error(400, "no")
    assert "HTTP 400" in cli("validate", "shop", "--model", "m", "--concurrency", 1, code=2).err
    assert len(server.requests) == 3


def test_a_limit_that_fills_the_window_stops_the_run_and_ends_no_conversation(cli, server):
    complaint = "The maximum context length is 8192: 80 in the messages, 10000 in the completion."
    server.respond = lambda body: error(400, complaint)
    assert "Lower --max-tokens" in cli(*FULL, "--runs", 2, "--max-tokens", 10_000, code=2).err
    server.respond = lambda body: RIGHT
    cli(*FULL, "--runs", 2, "--max-tokens", 10_000)
    assert scores() == [100, 100]


def test_a_budget_allows_for_reasoning_that_is_billed_beyond_the_limit(cli, server):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 5100}
    choices = [{"message": {"content": RIGHT}, "finish_reason": "stop"}]
    server.respond = lambda body: web.json_response({"choices": choices, "usage": usage})
    for _ in range(2):  # 50 cents a reply
        budget = ("--price", "0,100", "--max-cost", 1.2, "--max-tokens", 1000)
        cli(*FULL, *budget, "--concurrency", 1, code=2)
    assert len(server.requests) == 2


def test_uncounted_replies_of_a_start_without_a_price_count_at_their_most(cli, server):
    server.respond = lambda body: completion(RIGHT, usage=False)
    command = (*FULL, "--max-tokens", 1000, "--runs")
    cli(*command, 10)
    cli(*command, 20, "--price", "0,100", "--max-cost", 1.25, code=2)  # 10 cents a reply
    assert len(server.requests) == 12


def test_a_dry_run_counts_the_final_turn_after_a_single_message(cli, server):
    server.respond = lambda body: WRONG
    recipe = sharder.Recipe(final_turn=True)
    experiment = sharder.Experiment(["shop"], ["m"], settings=["sharded-1"], runs=1, recipe=recipe)
    forecast = sharder.estimate_evaluation(experiment)
    sharder.evaluate(experiment)
    assert forecast["assistant", "m"].requests == len(server.requests) == 2
