"""The five settings and the experiments, as a server sees them."""

import asyncio
import re
from pathlib import Path

import pytest

import sharder
from sharder import Verdict
from tests.conftest import read_lines
from tests.support.chat_server import completion, error, said
from tests.support.internals import alter_task, turn
from tests.support.shop import FULL, RIGHT, SHARDS, WRONG, instruction, patient, write_shop

FINAL_REQUEST = "That is everything. Please give your final answer."


@pytest.fixture
def run(cli, server):
    """Evaluate the shop, and return its conversations by setting."""

    def evaluate(*options, respond=patient, code=0):
        server.respond = respond
        evaluate.outcome = cli(
            "eval", "shop", "--model", "m", "--runs", 1, "--out", "run", *options, code=code
        )
        return {c.trial.setting: c for c in sharder.Run.open("run").conversations()}

    write_shop()
    return evaluate


def messages(conversation):
    return [turn.user.message for turn in conversation.turns]


def test_each_setting_says_what_the_method_says(run):
    done = run()
    bullets = [f"- {shard}" for shard in SHARDS]
    assert list(done) and set(done) == {"full", "concat", "sharded", "recap", "snowball"}
    assert messages(done["full"]) == [FULL]
    assert [m.splitlines()[1:] for m in messages(done["concat"])] == [bullets]
    assert messages(done["sharded"]) == list(SHARDS)
    assert done["recap"].turns[:-1] == done["sharded"].turns
    assert "\n".join(bullets) in messages(done["recap"])[-1]
    for number, message in enumerate(messages(done["snowball"]), 1):
        assert [shard for shard in SHARDS if shard in message] == list(SHARDS[:number])
    assert {conversation.score for conversation in done.values()} == {100}


def test_the_assistant_has_one_system_prompt_and_limit_and_never_sees_the_gold(run, server):
    run(respond=lambda body: WRONG)
    assert (
        len({(said(b, "system")[0], b["max_tokens"], b["temperature"]) for b in server.requests})
        == 1
    )
    assert server.requests[0]["max_tokens"] == 16_000
    assert "71" not in str(server.requests)


def test_an_item_never_answered_right_costs_a_request_a_shard(run, server):
    assert run("--settings", "sharded", respond=lambda body: WRONG)["sharded"].stop == "exhausted"
    assert len(server.requests) == 5


def test_a_right_answer_ends_the_conversation_unless_it_runs_to_the_end(run, cli):
    def right_second(body):
        return RIGHT if len(said(body)) == 2 else WRONG

    done = run("--settings", "sharded,recap", respond=right_second)
    assert (len(done["sharded"].turns), done["sharded"].stop) == (2, "solved")
    assert (done["sharded"].score, done["recap"].score) == (100, 0)
    cli(
        "eval",
        "shop",
        "--model",
        "m",
        "--runs",
        1,
        "--settings",
        "sharded",
        "--run-to-end",
        "--out",
        "on",
    )
    (whole,) = sharder.Run.open("on").conversations()
    assert (len(whole.turns), whole.score) == (5, 100)


def test_recap_added_later_continues_the_stored_conversation(run, server):
    run("--settings", "sharded")
    server.requests.clear()
    done = run("--settings", "recap")
    assert len(server.requests) == 1
    assert done["recap"].turns[:5] == done["sharded"].turns


def test_recap_alone_plays_its_sharded_conversation_without_reporting_it(run, server):
    assert list(run("--settings", "recap")) == ["recap"]
    assert len(server.requests) == 6


def test_repeats_are_independent_and_only_new_work_is_done(run, server, cli):
    run("--settings", "full", "--runs", 3)
    assert len(server.requests) == 3
    run("--settings", "full", "--runs", 3)
    assert len(server.requests) == 3
    run("--settings", "full,concat", "--runs", 4, "--model", "other")
    assert (len(server.requests_to("m")), len(server.requests_to("other"))) == (8, 8)
    assert {row["conversations"] for row in cli("report", "run", "--json").rows} == {4}


def test_shuffle_concat_keeps_the_intent_first(run):
    run("--settings", "shuffle-concat", "--runs", 8)
    orders = {c.turns[0].user.shards for c in sharder.Run.open("run").conversations()}
    assert len(orders) > 1
    assert all(order[0] == 1 and sorted(order) == [1, 2, 3, 4, 5] for order in orders)


def test_gradual_sharding_merges_without_losing_a_shard(run):
    done = run("--gradual", 5, respond=lambda body: WRONG)
    for size in range(1, 6):
        sent = messages(done[f"sharded-{size}"])
        assert len(sent) == size
        assert all("\n".join(sent).count(shard) == 1 for shard in SHARDS)


def test_hint_final_turn_and_temperature(run, server):
    options = ("--settings", "sharded", "--hint", "--final-turn", "--temperature", 0.5)
    done = run(*options, respond=lambda body: RIGHT if FINAL_REQUEST in said(body) else WRONG)
    assert messages(done["sharded"]) == [*SHARDS, FINAL_REQUEST]
    assert done["sharded"].score == 100
    assert "later messages" in said(server.requests[0], "system")[0]
    assert {body["temperature"] for body in server.requests} == {0.5}


@pytest.mark.parametrize(
    "raw",
    [f"<think>{RIGHT}</think>{WRONG}", f"{RIGHT}</think>\n{WRONG}", f"{WRONG}<think>{RIGHT}"],
)
def test_reasoning_is_neither_graded_nor_sent_back(run, server, raw):
    assert run("--settings", "sharded", respond=lambda body: raw)["sharded"].score == 0
    assert set(said(server.requests[-1], "assistant")) == {WRONG}


def test_an_empty_reply_is_the_models_own_failure(run, cli):
    run("--settings", "full", respond=lambda body: completion(None))
    (row,) = cli("report", "run", "--json").rows
    assert (row["performance"], row["empty_replies"]) == (0, 1)
    assert row["performance_marks"] == ["failed_replies"]


def test_a_full_context_ends_the_conversation_and_only_the_refused_turn_is_asked_again(run, server):
    def overflowing(body):
        too_long = error(400, "maximum context length exceeded", "context_length_exceeded")
        return too_long if len(said(body)) > 2 else WRONG

    for _ in range(2):
        done = run("--settings", "sharded,recap", respond=overflowing)
    assert sum(len(said(body)) < 3 for body in server.requests) == 2
    assert (done["sharded"].stop, len(done["sharded"].turns)) == ("context_length", 2)
    assert done["recap"].score is None


def test_failures_are_no_zeros_and_only_they_are_retried(run, server, cli):
    run(
        "--settings",
        "full,concat",
        respond=lambda b: RIGHT if FULL in said(b) else error(400, "odd"),
        code=1,
    )
    assert "1 × HTTP 400: odd" in run.outcome.err
    rows = cli("report", "run", "--json").rows
    assert [(r["performance"], r["errors"]) for r in rows] == [(100, 0), (None, 1)]
    server.requests.clear()
    run("--settings", "full,concat")
    assert len(server.requests) == 1
    assert [row["errors"] for row in cli("report", "run", "--json").rows] == [0, 0]


def test_a_scorer_that_raises_is_an_error_and_the_reply_is_kept(run, server, monkeypatch):
    with monkeypatch.context() as patch:
        alter_task(patch, "math", score=lambda *arguments: 1 / 0)
        assert run("--settings", "full", code=1) == {}
    assert "ZeroDivisionError" in run.outcome.err
    assert run("--settings", "full")["full"].score == 100
    assert len(server.requests) == 1


def test_other_conditions_are_refused_in_the_same_folder(run, server):
    run("--settings", "full")
    run("--settings", "full", "--temperature", 0, code=2)
    assert "--temperature 1.0" in run.outcome.err
    assert len(server.requests) == 1


def test_edited_shards_are_run_again_and_never_mixed(run, server, cli):
    run("--settings", "full,concat")
    path = Path("data/sharded/shop.jsonl")
    path.write_text(
        path.read_text().replace('"text": "Noor buys 12 pears."', '"text": "Some pears."')
    )
    done = run("--settings", "full,concat")
    assert "changed since" in run.outcome.err
    assert len(server.requests) == 3, "Full's request is the same as before"
    assert done["concat"].score == 0
    assert [row["conversations"] for row in cli("report", "run", "--json").rows] == [1, 1]


def test_failed_and_rejected_instructions_are_left_out_unless_accepted(cli, server):
    with write_shop(4) as dataset:
        for id in ("shop/0", "shop/1"):
            failed = Verdict(check="semantic", content=dataset[id].content, passed=False)
            dataset.update(id, lambda stored, failed=failed: stored.with_verdicts(failed))
    cli("review", "shop", "--accept", "shop/1", "--reject", "shop/2", "--reviewer", "a test")
    outcome = cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1)
    assert re.search(r"shop: 1 failed.*1 rejected", outcome.err)
    assert re.search(r"2 instructions.*`sharder validate --model`", outcome.err)
    assert {c.trial.id for c in sharder.Run.open("shop").conversations()} == {"shop/1", "shop/3"}


def test_a_slow_server_is_kept_full(cli, server, monkeypatch):
    turn(monkeypatch, LONGEST_SILENCE=0.1)
    everyone = asyncio.Event()

    async def when_all_are_here(body):
        if server.in_flight == 64:
            everyone.set()
        await asyncio.wait_for(everyone.wait(), 60)
        return RIGHT

    write_shop()
    server.respond = when_all_are_here
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 100, "--concurrency", 64)
    assert server.most_in_flight == 64


def test_a_callable_is_an_assistant_also_inside_a_running_loop():
    async def notebook():
        agent = sharder.FunctionModel(lambda messages: patient({"messages": messages}), "agent")
        return sharder.evaluate(sharder.Experiment(["shop"], [agent], runs=1))

    write_shop()
    outcome = asyncio.run(notebook())
    assert [
        row.metrics.performance.value for row in sharder.make_report([outcome.folder]).rows
    ] == [100] * 5


def test_a_run_is_shown_and_exported_as_it_was_sent(run, server, cli):
    hostile = "[red]x[/x] \x1b[2J {{ 7 * 7 }} " + WRONG
    run("--settings", "sharded", respond=lambda body: hostile)
    shown = cli("show", "run", "shop/0").out
    assert "[red]x[/x] \\x1b[2J {{ 7 * 7 }}" in shown
    assert "shard 5" in shown and "answer: 1000" in shown
    assert "shop/0" in cli("show", "run").out
    cli("export", "run", "--out", "chats.jsonl")
    (chat,) = read_lines("chats.jsonl")
    assert chat["messages"][:-1] == server.requests[-1]["messages"]
    assert (chat["score"], chat["turn_scores"]) == (0, [0] * 5)


def test_an_instruction_that_is_rejected_later_leaves_the_report(run, cli):
    write_shop(2)
    run("--settings", "full")
    cli("review", "shop", "--reject", "shop/1", "--reviewer", "a test")
    run("--settings", "full")
    (row,) = cli("report", "run", "--json", "--html", "page.html").rows
    assert (row["planned"], row["conversations"]) == (1, 1)


def test_an_empty_reply_is_never_sent_back_empty(run, server):
    run("--settings", "sharded", respond=lambda body: completion(None))
    assert all(said(server.requests[-1], "assistant"))


def test_a_filtered_reply_is_paid_for_once(run, server):
    done = run(respond=lambda body: completion(None, "content_filter"))
    assert {conversation.stop for conversation in done.values()} == {"content_filter"}
    assert len(server.requests) == 3


def test_the_order_of_datasets_and_an_idle_option_start_no_new_run(cli, server):
    write_shop()
    with sharder.Dataset("data/sharded/other.jsonl") as other:
        other.add(instruction(7))
    options = ("--model", "m", "--settings", "full", "--runs", 1)
    cli("eval", "shop", "other", *options)
    cli("eval", "other", "shop", *options, "--user-temperature", 0)
    assert len(server.requests) == 2
    assert "give --out runs/shop+other" in cli("eval", "shop", *options, "--dry-run").err
    assert "has no --hint" in cli("eval", "shop", *options, "--hint", "--dry-run").err


def test_a_run_keeps_the_token_limit_that_it_began_with(cli, server, monkeypatch):
    write_shop()
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1)
    turn(monkeypatch, REPLY_TOKENS=5000)
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 2)
    assert [body["max_tokens"] for body in server.requests] == [16_000, 16_000]


def test_a_run_goes_on_under_a_new_scorer_that_grades_it_again(cli, server, monkeypatch):
    write_shop()
    command = ("eval", "shop", "--model", "m", "--settings", "full", "--runs")
    cli(*command, 1)
    alter_task(monkeypatch, "math", version=99)
    assert "graded again" in cli(*command, 1).err
    assert sharder.Run.open("shop").manifest().tasks == {"math": 99}
    assert not list(Path("runs/shop").glob("*.before-*"))
    Path("sharder.toml").write_text("seed = 3\nid_column = 'k'")  # not meant for `score RUN`
    cli("score", "runs/shop")
    Path("sharder.toml").unlink()
    assert "already" in cli(*command, 2).err and len(server.requests) == 2


def reshard(texts):
    with sharder.open_dataset("shop") as dataset:
        dataset.update("shop/0", lambda old: old.replace(shards=instruction(texts=texts).shards))


def test_runs_on_different_shards_of_one_item_are_never_pooled(cli, server):
    write_shop()
    command = ("eval", "shop", "--model", "m", "--settings", "concat", "--runs", 1, "--out")
    cli(*command, "a")
    cli("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1, "--out", "full")
    reshard([*SHARDS[:4], "Melons are 5 coins each."])
    cli(*command, "b")
    rows = cli("report", "full", "a", Path("b").resolve(), "--json").rows
    assert [(row["condition"], row["setting"], row["conversations"]) for row in rows] == [
        ("full+a", "full", 1),
        ("full+a", "concat", 1),
        ("b", "concat", 1),
    ]


def test_an_edited_instruction_that_is_not_run_again_leaves_the_report(cli, server):
    write_shop(2)
    command = ("eval", "shop", "--model", "m", "--runs", 1, "--gradual", 5)
    cli(*command)
    reshard([*SHARDS[:3], " ".join(SHARDS[3:])])
    assert "edited" in cli(*command).err
    assert {row["conversations"] for row in cli("report", "shop", "--json").rows} == {1}
    reshard(SHARDS)
    cli("eval", "shop", "--model", "m", "--runs", 1, "--settings", "full")
    assert "12 planned, 12 finished" in cli("report", "shop").out


def test_a_command_keeps_its_folder_when_another_run_is_given_the_same_judge(cli, server):
    write_shop()
    server.respond = patient
    command = ("eval", "shop", "--model", "m", "--runs", 1, "--settings")
    cli(*command, "full")
    cli(*command, "concat", "--judge-model", "j")
    cli("score", "runs/shop", "--judge-model", "j")
    cli(*command, "concat", "--judge-model", "j")
    assert len(server.requests) == 2


def test_an_assistant_on_the_command_line_replaces_the_configured_model(cli, server):
    write_shop()
    Path("sharder.toml").write_text('[eval]\nmodel = "m"')
    Path("own_agent.py").write_text(f"def reply(messages): return {RIGHT!r}")
    cli("eval", "shop", "--assistant", "own_agent:reply", "--settings", "full", "--runs", 1)
    assert server.requests == []


def test_a_system_prompt_of_ones_own_is_added_in_every_setting(run, server, cli):
    run("--system-prompt", "Be brief.", respond=lambda body: WRONG)
    (system,) = {said(body, "system")[0] for body in server.requests}
    assert "Stall 0." in system and system.endswith("\n\nBe brief.")
    assert "--system-prompt 'Be brief.'" in cli("report", "run").out
    run("--system-prompt", "Be kind.", code=2)


@pytest.mark.parametrize("name", ["requests.sqlite", "requests.sqlite-wal", "run.json"])
def test_an_export_never_overwrites_a_file_of_the_run(run, cli, name):
    run("--settings", "full")
    assert f"run/{name}" in cli("export", "run", "--out", f"run/{name}", code=2).err
