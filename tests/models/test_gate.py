"""A reply is an answer, the model's own failure, or no measurement. Only two of them are scored."""

import asyncio
import random
import re
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

import sharder
from tests.support.chat_server import completion, error, said
from tests.support.internals import loops, turn, without_loop
from tests.support.shop import RIGHT, WRONG, knows_everything, patient, write_shop

EVAL = ("eval", "shop", "--model", "m", "--out", "run")
ONCE = (*EVAL, "--settings", "full", "--runs", 1)
LOOP = "So the answer is 71, but wait. " * 300
THOUGHT = {"completion_tokens_details": {"reasoning_tokens": 10}}
NO_MEASUREMENT = {
    "in the reasoning field": lambda: completion("", reasoning_content=RIGHT),
    "all spent on reasoning": lambda: completion("", "length", reasoning="Let me see"),
    "all spent out of sight": lambda: completion("", "length"),
    "thought, and then lost": lambda: completion(None, usage=THOUGHT),
    "calls that are not there": lambda: completion(None, "tool_calls"),
    "as an error": lambda: error(400, "max_tokens or model output limit was reached"),
    **{
        f"ended by {finish}": lambda finish=finish: completion("Let me add", finish)
        for finish in ("timeout", "cancelled", "network_error", "max_output_tokens", "tired", None)
    },
}


@pytest.fixture(autouse=True)
def shop(monkeypatch):
    turn(monkeypatch, FIRST_PAUSE=0.001)
    write_shop()


def conversations(run="run"):
    return list(sharder.Run.open(run).conversations())


def scores(cli, run="run"):
    return {row["setting"]: row["performance"] for row in cli("report", run, "--json").rows}


@pytest.mark.parametrize("fault", NO_MEASUREMENT)
def test_a_server_that_gives_no_answers_is_stopped_and_asked_again_once_mended(cli, server, fault):
    write_shop(20)
    command = (*EVAL, "--settings", "full,sharded", "--runs", 3, "--concurrency", 64)
    server.respond = lambda body: NO_MEASUREMENT[fault]()
    cli(*command, code=2)
    assert len(server.requests) == 32
    assert scores(cli) == {"full": None, "sharded": None}
    server.respond = patient
    cli(*command)
    assert scores(cli) == {"full": 100, "sharded": 100}


@pytest.mark.parametrize("fault", NO_MEASUREMENT)
def test_what_is_no_measurement_is_paid_for_but_never_lent(cli, server, fault):
    server.respond = lambda body: NO_MEASUREMENT[fault]()
    cli(*ONCE, code=None)
    assert sharder.make_report(["run"]).usage["assistant", "m"].requests == len(server.requests)
    server.respond = patient
    cli(*ONCE, "--out", "other", "--reuse", "run")
    assert scores(cli, "other") == {"full": 100}


def test_a_build_stops_too(cli, server):
    server.respond = lambda body: completion("", reasoning_content="{}")
    lines = [
        f"Tom has {n} pears. He buys 2. He eats 1. How many are left?,{n + 1}" for n in range(80)
    ]
    Path("own.csv").write_text("\n".join(["question,answer", *lines]))
    assert (
        "reasoning parser"
        in cli("build", "custom", "--from", "own.csv", "--model", "m", code=2).err
    )
    assert len(server.requests) == 32


def test_one_hard_instruction_does_not_pass_for_a_broken_server(cli, server):
    write_shop(4)
    server.respond = lambda body: completion("", "length") if "Stall 0" in str(body) else RIGHT
    for _ in range(2):
        cli(*EVAL, "--settings", "full,concat,sharded", "--runs", 15, code=1)
    assert len(conversations()) == 3 * 3 * 15


def test_a_content_filter_of_any_name_leaves_no_score(cli, server):
    server.respond = lambda body: completion("Let me add", "content_filtered")
    cli(*ONCE)
    assert [(one.stop, one.score) for one in conversations()] == [("content_filter", None)]


@pytest.mark.parametrize("code", ["cyber_policy", "bio_policy", "content_policy_violation"])
def test_a_refusal_by_policy_is_not_asked_again(cli, server, code):
    server.respond = lambda body: error(400, "This request was flagged.", code)
    for _ in range(2):
        cli(*ONCE)
    assert [(one.stop, one.score) for one in conversations()] == [("content_filter", None)]
    assert len(server.requests) == 1


def test_a_turn_that_is_too_long_leaves_no_score_in_any_setting(cli, server):
    write_shop(3)
    too_long = "This model's maximum context length is 64000 tokens."
    server.respond = lambda body: error(400, too_long) if len(said(body)) > 3 else patient(body)
    cli(*EVAL, "--runs", 1)
    rows = {row["setting"]: row for row in cli("report", "run", "--json").rows}
    for setting in ("sharded", "recap", "snowball"):
        assert (rows[setting]["performance"], rows[setting]["cut_off"]) == (None, 3)
    assert "–*" in cli("report", "run").out
    server.respond = patient
    cli(*EVAL, "--runs", 1)
    assert set(scores(cli).values()) == {100}


BROKEN_CALLS = {
    "ollama": (500, {"error": "error parsing tool call: raw='f(71', err=unexpected end"}),
    "groq": (400, {"error": {"code": "tool_use_failed", "failed_generation": "f(71"}}),
}


@pytest.mark.parametrize("provider", BROKEN_CALLS)
def test_a_broken_tool_call_is_the_models_wrong_reply(cli, server, provider):
    status, body = BROKEN_CALLS[provider]
    server.respond = lambda _: (
        RIGHT if len(server.requests) % 8 < 3 else web.json_response(body, status=status)
    )
    for _ in range(2):
        cli(*ONCE, "--runs", 80, "--concurrency", 1)
    (row,) = cli("report", "run", "--json").rows
    assert (row["performance"], row["failed_replies"], len(server.requests)) == (37.5, 50, 80)
    assert {one.turns[0].reply for one in conversations()} == {RIGHT, "f(71"}


def test_an_endless_reply_earns_nothing_and_is_not_sent_back_whole(cli, server):
    server.respond = lambda body: (
        completion(LOOP, "length") if len(said(body)) < 3 else patient(body)
    )
    cli(*ONCE, "--settings", "sharded")
    (one,) = conversations()
    assert [turn.failure for turn in one.turns] == ["endless", "endless", None, None, None]
    assert one.score == 100 and len(str(server.requests[-1])) < len(LOOP) / 4


def test_a_model_that_always_loops_is_stopped_early(cli, server):
    write_shop(20)
    server.respond = lambda body: completion(LOOP, "length")
    assert "without end" in cli(*EVAL, code=2).err
    assert len(server.requests) == 32


@given(st.text(max_size=200), st.text(min_size=1, max_size=300), st.integers(0, 300))
def test_a_loop_is_found_wherever_it_was_cut_off(opening, passage, extra):
    text = opening + (passage * 3000)[: 2000 + extra]
    assert loops(text) and len(without_loop(text)) <= len(opening + passage)


def test_a_long_reply_is_no_loop():
    assert not loops("".join(f"Step {n}: we add {n * n} to the total.\n" for n in range(500)))


def prose(seed, words):
    draw = random.Random(seed).choices
    return " ".join(draw(["we", "then", "add", "the", "fruit", "so", "far", "as", "told"], k=words))


def ollama(window, words=250, counts=True, kept=0):
    """A perfect, wordy model behind a server that drops whole turns until the prompt fits."""

    def respond(body):
        system = said(body, "system")
        turns = [message for message in body["messages"] if message["role"] != "system"]
        while len(turns) > kept + 1 and len(str([system, *turns])) // 4 > window:
            turns.pop(kept)
        seen = {"messages": turns}
        if "code word" in turns[-1]["content"]:
            text = "".join(re.findall(r'code word is "(\w+)"', " ".join(said(seen))))
        else:
            text = RIGHT if knows_everything(seen) else f"{prose(len(turns), words)}. What else?"
        tokens = {"prompt_tokens": len(str([system, *turns])) // 4}
        return completion(text, usage=counts and tokens | {"completion_tokens": len(text) // 4})

    return respond


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize(("window", "words"), [(1024, 250), (2048, 500), (2048, 3000), (1200, 290)])
def test_a_server_that_drops_early_turns_stops_the_run(cli, server, window, words, counts):
    write_shop(3)
    command = (*EVAL, "--settings", "full,sharded", "--runs", 2)
    server.respond = ollama(window, words, counts)
    assert "OLLAMA_CONTEXT_LENGTH" in cli(*command, code=2).err
    assert scores(cli)["sharded"] is None
    server.respond = ollama(100_000, words, counts)
    cli(*command)
    assert scores(cli) == {"full": 100, "sharded": 100}


@pytest.mark.parametrize(("counts", "probes"), [(True, 0), (False, 1)])
def test_a_server_with_room_is_probed_only_if_it_does_not_count(cli, server, counts, probes):
    server.respond = ollama(100_000, counts=counts)
    cli(*EVAL, "--settings", "sharded", "--runs", 10)
    assert len(server.requests) == 50 + probes


def test_a_server_that_counts_only_what_it_has_not_cached_is_not_stopped(cli, server):
    def respond(body):
        is_cached = not said(body)[0].startswith("well")
        read = body["messages"][-1:] if is_cached else body["messages"]
        text = RIGHT if knows_everything(body) else prose(0, 300)
        return completion(text, usage={"prompt_tokens": len(str(read)) // 4})

    server.respond = respond
    cli(*ONCE, "--settings", "sharded")
    assert scores(cli) == {"sharded": 100}


def test_counts_that_are_made_up_prove_no_loss(cli, server):
    server.respond = lambda body: completion(prose(0, 900), usage={"prompt_tokens": 500})
    cli(*ONCE, "--settings", "sharded", "--runs", 3)
    assert len(server.requests) == 15 + 3


def test_the_first_answers_open_up_the_whole_concurrency(cli, server):
    async def slowly(body):
        await asyncio.sleep(0.3)
        return WRONG

    server.respond = slowly
    cli(*ONCE, "--runs", 200, "--concurrency", 64)
    assert server.most_in_flight > 32


@pytest.mark.parametrize("counts", [True, False])
def test_a_server_that_keeps_the_first_turn_and_drops_the_next_stops_the_run(cli, server, counts):
    server.respond = ollama(2048, 500 if counts else 800, counts, kept=1)
    cli(*EVAL, "--settings", "full,sharded", "--runs", 2, code=2)
    assert scores(cli)["sharded"] is None


def test_a_mitigation_gets_no_credit_for_an_endless_reply(server):
    def tidied(messages, model):
        return model(messages) + "\n"

    server.respond = lambda body: completion(LOOP, "length")
    experiment = sharder.Experiment(
        ["shop"], ["m"], settings=["full"], runs=1, mitigations=[tidied]
    )
    assert [one.score for one in conversations(sharder.evaluate(experiment).folder)] == [0, 0]


def test_a_reply_that_fills_its_limit_and_has_no_finish_reason_is_cut_off(cli, server):
    usage = {"prompt_tokens": 100, "completion_tokens": 50}
    answer = {"choices": [{"message": {"content": RIGHT}}], "usage": usage}
    server.respond = lambda body: web.json_response(answer)
    cli(*ONCE, "--max-tokens", 50)
    assert [one.stop for one in conversations()] == ["cut_off"]


def test_long_thinking_that_the_template_opened_is_no_endless_reply(cli, server):
    cut = completion(prose(0, 16_000), "length", usage={"completion_tokens": 16_000})
    replies = iter([f"Hm.</think>{RIGHT}", cut, f"Hm.</think>{RIGHT}"])
    server.respond = lambda body: next(replies)
    command = (*EVAL, "--settings", "full", "--runs", 2, "--concurrency", 1)
    cli(*command, code=1)
    cli(*command)
    (row,) = cli("report", "run", "--json").rows
    assert (row["performance"], row["performance_marks"]) == (100, ["redrawn"])
    cli(*command, "--max-tokens", 32_000)
    assert cli("report", "run", "--json").rows[0]["performance_marks"] == []


def test_the_papers_protocol_scores_a_model_that_is_mostly_cut_off(cli, server):
    server.respond = lambda body: completion("Let me add", "length", {"completion_tokens": 1000})
    cli(*EVAL, "--settings", "full", "--runs", 40, "--protocol", "paper", "--judge-model", "j")
    assert scores(cli) == {"full": 0}


def test_stored_replies_that_were_cut_off_do_not_pass_for_a_broken_server(cli, server, monkeypatch):
    write_shop(4)
    server.respond = lambda body: completion("Let me add", "length", {"completion_tokens": 16_000})
    cli(*ONCE)
    Path("run/conversations.jsonl").write_text("")  # as after a kill, once they were reopened
    turn(monkeypatch, FAILURES_IN_A_ROW=3)
    cli(*ONCE)
    assert len(server.requests) == len(conversations()) == 4
