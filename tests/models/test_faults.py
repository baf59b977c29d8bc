"""A server's fault is never scored as the model's."""

import asyncio
import json

import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

import sharder
from tests.models import provider_replies as providers
from tests.support.chat_server import error, said
from tests.support.internals import turn
from tests.support.shop import RIGHT, WRONG, paraphrasing_user, write_shop

EVAL = ("eval", "shop", "--model", "m", "--out", "run")
ONCE = (*EVAL, "--settings", "full", "--runs", 1)


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def conversations():
    return list(sharder.Run.open("run").conversations())


@pytest.fixture(autouse=True)
def shop(monkeypatch):
    turn(monkeypatch, FIRST_PAUSE=0.001)
    write_shop()


@each(providers.ABORTED)
def test_an_aborted_reply_is_metered_asked_again_and_never_scored(cli, server, case):
    server.respond = lambda body: case.response()
    assert "aborted" in cli(*ONCE, code=1).err
    assert conversations() == []
    server.requests.clear()
    server.respond = lambda body: case.response() if len(server.requests) == 1 else RIGHT
    assert "Sent 2 requests" in cli(*ONCE).err
    assert [one.score for one in conversations()] == [100]


@each(providers.CUT_OFF)
def test_a_reply_that_fills_the_window_has_no_score(cli, server, case):
    server.respond = lambda body: case.response()
    cli(*ONCE)
    assert [(one.stop, one.score) for one in conversations()] == [("context_length", None)]


@each(providers.FILTERED)
def test_a_filtered_reply_is_one_metered_request(cli, server, case):
    server.respond = lambda body: case.response()
    assert "$0.0100" in cli(*ONCE, "--price", "0,1000").err
    cli(*ONCE)
    assert [one.stop for one in conversations()] == ["content_filter"]
    assert len(server.requests) == 1


@each(providers.RATE_LIMITS)
def test_a_rate_limit_is_waited_out_whatever_its_status(cli, server, case):
    server.respond = lambda body: case.response() if len(server.requests) < 4 else RIGHT
    cli(*ONCE)
    assert [one.score for one in conversations()] == [100]


def test_a_request_that_never_fits_the_rate_limit_fails_and_ends_no_conversation(cli, server):
    server.respond = lambda body: providers.RATE_LIMITS[0].response()
    assert "Request too large" in cli(*ONCE, code=1).err
    assert conversations() == []


def with_window(case, window):
    def respond(body):
        if body["max_tokens"] + 300 <= window:
            return paraphrasing_user(body) if body["model"] == "u" else WRONG
        text = json.dumps(case.body).replace("WINDOW", str(window))
        text = text.replace("LIMIT", str(body["max_tokens"]))
        return web.json_response(text=text, status=case.status)

    return respond


@each(providers.NO_ROOM)
def test_a_limit_that_does_not_fit_stops_the_run_which_goes_on_with_a_lower(cli, server, case):
    server.respond = with_window(case, 8192)
    assert "Lower --max-tokens" in cli(*ONCE, "--max-tokens", 8000, code=2).err
    assert conversations() == [] and len(server.requests) == 1
    cli(*ONCE, "--max-tokens", 4000)
    assert [one.score for one in conversations()] == [0]


@each(providers.NO_ROOM)
def test_a_helpers_limit_that_does_not_fit_is_halved(cli, server, case):
    server.respond = with_window(case, 4096)
    summary = cli(*ONCE, "--settings", "sharded", "--user-model", "u").err
    assert [body["max_tokens"] for body in server.requests_to("u")] == [4000, 2000] * 4
    assert "lowered" in summary


@pytest.mark.parametrize(
    ("limit", "counts"),
    [(1000, "8500 tokens (7500 in the messages"), (4000, "54000 tokens (50000 in the messages")],
)
def test_a_prompt_that_fills_the_window_ends_only_its_conversation(cli, server, limit, counts):
    full = f"maximum context length is 8192 tokens. Requested {counts}, {limit} in the completion)"
    server.respond = lambda body: error(400, full) if len(said(body)) > 2 else WRONG
    cli(*ONCE, "--settings", "sharded", "--max-tokens", limit)
    assert [(one.stop, one.score) for one in conversations()] == [("context_length", None)]
    assert "context length is 8192" in cli("show", "run", "shop/0").out


@each(providers.BAD_KEYS + providers.NO_MONEY)
def test_a_bad_key_or_an_empty_balance_stops_at_the_first_request(cli, server, case):
    server.respond = lambda body: case.response()
    message = cli(*EVAL, "--concurrency", 1, code=2).err
    assert ("OPENAI_API_KEY" if case in providers.BAD_KEYS else "The account") in message
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "quoting",
    [
        lambda body: f"Could not parse the message: {said(body, 'system')[0]}",
        lambda body: f"Validation failed for the input {body}",
        lambda body: f"Unknown field in {json.dumps(body)}",
        lambda body: "Cannot process 'the temperature in Oslo'",
    ],
)
def test_an_error_that_quotes_the_prompt_is_not_read_for_the_prompts_words(cli, server, quoting):
    words = "If a temperature is not supported, check the balance, moderation and context length."
    server.respond = lambda body: error(400, quoting(body))
    assert "1 conversation failed" in cli(*ONCE, "--system-prompt", words, code=1).err
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "complaint",
    [
        "Unsupported value: 'temperature' does not support 0.5 with this model.",
        "Unsupported parameter: 'temperature' is not supported with this model.",
        "`temperature` is deprecated for this model.",
        "`temperature` may only be set to 1 when thinking is enabled.",
        "invalid temperature: only 1 is allowed for this model",
    ],
)
def test_a_rejected_temperature_is_left_out_and_said(cli, server, complaint):
    server.respond = lambda body: error(400, complaint) if "temperature" in body else RIGHT
    assert "no temperature" in cli(*ONCE, "--temperature", 0.5).err


@each(providers.NO_SYSTEM_ROLE)
def test_a_refused_system_prompt_goes_into_the_first_user_turn(cli, server, case):
    server.respond = lambda body: case.response() if said(body, "system") else WRONG
    assert "system role" in cli(*ONCE, "--settings", "sharded").err
    refused, *accepted = server.requests
    opening = "\n\n".join(message["content"] for message in refused["messages"])
    assert [said(body)[0] for body in accepted] == [opening] * 5
    assert "system" in cli("report", "run").out
    assert cli("report", "run", "--json").rows[0]["performance_marks"] == ["adjusted"]


@pytest.mark.parametrize(("tier", "factor"), [("default", 1), ("flex", 0.5), ("priority", 2)])
def test_a_reply_is_priced_at_its_tier_and_with_its_cached_tokens(server, tier, factor):
    usage = {"prompt_tokens": 900, "completion_tokens": 50}
    usage["prompt_tokens_details"] = {"cached_tokens": 600}
    body = {"choices": [{"message": {"content": RIGHT}}], "usage": usage, "service_tier": tier}
    server.respond = lambda _: web.json_response(body)
    experiment = sharder.Experiment(["shop"], ["gpt-6.1-sol"], settings=["full"], runs=1)
    tokens = Usage(input_tokens=900, output_tokens=50, cache_read_tokens=600)
    standard = float(calc_price(tokens, "gpt-6.1-sol").total_price)
    assert sharder.evaluate(experiment).usage["assistant"].cost == pytest.approx(factor * standard)


def test_a_refusal_that_left_no_reply_is_asked_again(cli, server):
    command = (*EVAL, "--settings", "full,sharded,recap", "--runs", 1)
    server.respond = lambda body: error(400, "Something about the context size.")
    cli(*command)
    assert [one.score for one in conversations()] == [None] * 3
    assert "assistant" in cli(*command, "--dry-run").out
    server.respond = lambda body: RIGHT
    cli(*ONCE)
    assert sorted(str(one.score) for one in conversations()) == ["100.0", "None", "None"]
    cli(*command)
    assert [one.score for one in conversations()] == [100] * 3


@pytest.mark.parametrize("wording", ["Try later, friend.", "See our context window plans."])
def test_a_run_whose_first_conversations_fail_alike_stops_at_once(cli, server, wording):
    write_shop(30)
    server.respond = lambda body: error(400, f"{wording} (request {len(server.requests)})")
    message = cli(*EVAL, code=2).err
    assert wording in message
    assert sum(body["max_tokens"] == 16_000 for body in server.requests) == 32, "of 1,200"


def test_instructions_that_always_fail_do_not_block_a_run_for_good(cli, server):
    write_shop(20)
    server.respond = lambda body: RIGHT if "Stall 19" in str(body) else error(400, "content filter")
    command = (*EVAL, "--settings", "full,concat", "--runs", 1, "--concurrency", 1)
    cli(*command, code=2)
    cli(*command, code=2)
    assert [one.trial.id for one in conversations() if one.score] == ["shop/19"] * 2


def test_quick_failures_do_not_stop_a_run_whose_replies_are_slower(cli, server):
    async def too_long_in_one_turn(body):
        if "pears" in said(body)[0]:
            return error(400, "prompt is too long")
        await asyncio.sleep(0.5)
        return RIGHT

    write_shop(6)
    server.respond = too_long_in_one_turn
    cli(*EVAL, "--settings", "full,concat,sharded", "--runs", 1)
    assert sum(one.score == 100 for one in conversations()) == 6
