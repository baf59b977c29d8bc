"""`sharder explain`, on assistants that get lost for a planted reason."""

import json
import sys
from pathlib import Path
from statistics import fmean

import pytest

import sharder
from tests.conftest import read_lines
from tests.support.chat_server import completion, error, said
from tests.support.known_assistants import answer, heard, loads_in
from tests.support.lost_assistants import (
    WITH_A_TURN,
    AnswersEarly,
    Assumes,
    ByChance,
    Ignores,
    Lost,
    NeedsTheOriginal,
    NeverAnswers,
    write_crates,
)


def blamed(rows):
    return {(row["turn"], row["cause"], row["quote"]) for row in rows}


@pytest.mark.parametrize(
    ("assistant", "quote"),
    [
        (Assumes(1), Assumes.planted),
        (Assumes(5), Assumes.planted),
        (AnswersEarly(3), AnswersEarly.planted),
        (Ignores(4), "Van C has"),
        (NeverAnswers(), None),
        (NeedsTheOriginal(), None),
    ],
    ids=lambda one: getattr(one, "cause", ""),
)
@pytest.mark.parametrize("temperature", [0, 1])
def test_the_turn_cause_and_sentence_are_found(cli, server, lose, assistant, quote, temperature):
    lose(assistant, f"--temperature={temperature}", count=1)
    [row] = cli("explain", "run", "--json").rows
    assert (row["id"], row["repeat"]) == ("crates/0", 0)
    assert (row["turn"], row["cause"]) == (assistant.turn, assistant.cause)
    assert row["quote"] is None if quote is None else row["quote"].startswith(quote)
    assert row["requests"] == len(server.requests) <= 16
    if not temperature:
        assert len({json.dumps(body) for body in server.requests}) == len(server.requests)


@pytest.mark.parametrize("kind", WITH_A_TURN)
def test_noise_does_not_hide_a_cause(cli, lose, kind):
    lose(kind(3, noise=0.2), count=16)
    rows = cli("explain", "run", "--json", "--concurrency=1").rows
    assert fmean((row["turn"], row["cause"]) == (3, kind.cause) for row in rows) >= 0.9
    assert fmean(row["requests"] for row in rows) <= 20


def test_a_shard_that_is_answered_and_then_forgotten_is_no_early_answer(cli, lose):
    def forgets(messages):
        """It takes a turn that it has answered for settled."""
        told, own = heard(messages), [*heard(messages, "assistant"), ""]
        open_turns = [text for text, reply in zip(told, own, strict=True) if "answer" not in reply]
        return answer(sum(loads_in(open_turns)))

    lose(forgets, count=1)
    assert blamed(cli("explain", "run", "--json").rows) == {
        (2, "ignored_shard", "Van A has 111 crates.")
    }


def test_a_refusal_that_it_keeps_is_named_as_the_reason_for_no_answer(cli, lose):
    refusal, sound = "I will not help with that.", Lost()
    lose(lambda m: refusal if refusal in str(m) or len(loads_in(heard(m))) == 2 else sound(m))
    assert blamed(cli("explain", "run", "--json").rows) == {(3, "no_answer", refusal)}


def test_bad_luck_is_not_blamed_on_a_turn(cli, lose):
    lose(ByChance(noise=0.25), count=10, runs=8)
    rows = cli("explain", "run", "--json", "--concurrency=1").rows
    assert len(rows) > 10 and fmean(row["cause"] == "chance" for row in rows) >= 0.9


def test_only_what_the_model_solves_in_full_is_explained(cli, server, lose):
    lose(lambda messages: "The answer is 1.")
    assert cli("explain", "run", "--json").rows == [] and not server.requests


def test_it_resumes_and_a_larger_sample_pays_only_for_the_rest(cli, server, lose):
    lose(Assumes(2), count=4)
    scores = cli("report", "run", "--json").rows
    first = cli("explain", "run", "--sample=2", "--json").rows
    every = cli("explain", "run", "--json").rows
    assert len(first) == 2 and len(every) == 4 and all(row in every for row in first)
    Path("run/branches/explanations.jsonl").write_text('{"torn')
    assert cli("explain", "run", "--json").rows == every
    assert len(server.requests) == sum(row["requests"] for row in every)
    assert [row | {"causes": {}} for row in cli("report", "run", "--json").rows] == scores


def test_the_cap_counts_what_branches_cost_and_a_dry_run_sends_nothing(cli, server, lose):
    lose(Assumes(2), "--price=1000,0", "--max-tokens=50", count=4)
    forecast = sharder.estimate_explanation("run")["assistant", "m"]
    assert forecast.requests == 80 and forecast.cost > 0
    cli("explain", "run", "--dry-run")
    assert not server.requests and not Path("run/branches").exists()
    cli("explain", "run", "--max-cost=1", code=2)
    assert 0 < len(server.requests) <= 11  # each costs $0.10
    rows = cli("explain", "run", "--json").rows
    assert len(server.requests) == sum(row["requests"] for row in rows)


def test_it_reaches_the_model_as_the_run_did(cli, server, lose, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("MY_KEY", "secret-key")
    options = ("--param=top_p=0.5", "--temperature=0.7", "--max-tokens=77", "--hint")
    lose(Assumes(2), f"--base-url={server.url}", "--api-key-env=MY_KEY", *options)
    assert len(cli("explain", "run", "--json").rows) == 2
    sent = {(body["top_p"], body["temperature"], body["max_tokens"]) for body in server.requests}
    assert sent == {(0.5, 0.7, 77)}
    assert "More may follow" in server.requests[0]["messages"][0]["content"]
    assert server.headers[-1]["Authorization"] == "Bearer secret-key"
    assert "secret-key" not in Path("run/run.json").read_text()


def edit_manifest(**changes):
    manifest = Path("run/run.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


def test_someone_elses_run_cannot_send_a_key_away_or_call_a_package(cli, lose):
    lose(Assumes(2))
    edit_manifest(endpoints={"m": "https://elsewhere.invalid/v1"}, key_variables={"m": "HOME"})
    assert "--api-key-env HOME" in cli("explain", "run", "--dry-run", code=2).err
    edit_manifest(endpoints={"m": "code 0"}, model_names={"m": "json:dumps"})
    assert "--assistant" in cli("explain", "run", code=2).err


def test_another_model_is_not_passed_off_as_the_runs(cli, server, lose):
    lose(Assumes(2))
    cli("explain", "run", "--param=top_p=0.1", code=2)
    cli("explain", "run", "--model=other", code=2)
    cli("explain", "run", "--judge-model=j", code=2)
    assert not server.requests


def test_a_function_is_found_again_unless_its_code_has_changed(cli, workspace, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    code = "from tests.support.lost_assistants import Assumes\nlost = Assumes(2)\n"
    (workspace / "planted.py").write_text(code)
    dataset = write_crates(workspace / "crates.jsonl", 2)
    cli("eval", dataset, "--assistant=planted:lost", "--runs=1", "--out=run")
    assert blamed(cli("explain", "run", "--sample=1", "--json").rows) == {
        (2, "assumption", Assumes.planted)
    }
    (workspace / "planted.py").write_text(code.replace("2", "3"))
    cli("explain", "run", code=2)
    del sys.modules["planted"]


def test_a_failure_is_retried_and_branches_with_no_score_prove_nothing(cli, server, lose):
    lose(Assumes(2), count=1)
    server.respond = lambda body: error(400, "No.")
    assert cli("explain", "run", "--json", code=1).rows == []
    server.respond = lambda body: completion("So far I have", "length", usage=False)
    assert blamed(cli("explain", "run", "--json").rows) == {(None, "unclear", None)}


def test_a_graded_score_is_lost_when_it_halves(cli, server, workspace):
    built = sharder.build(sharder.BuildOptions("totto", starter=True, limit=1))
    [instruction] = sharder.open_dataset(built.path)
    good = " ".join(instruction.gold["references"][0].split()[:-3])

    def respond(body):
        told = said(body)
        return good if len(told) == 1 and instruction.texts[-1] in told[0] else "It is table 7."

    server.respond = respond
    cli("eval", built.path, "--model=m", "--settings=concat,sharded", "--runs=1", "--out=run")
    [row] = cli("explain", "run", "--json").rows
    assert 0 < row["loss"] < 100 and row["cause"] == "lost_without_own_turns"


def test_the_report_has_shares_examples_and_a_remedy(cli, lose):
    assumes, ignores = Assumes(2), Ignores(3)
    lose(lambda m: (ignores if "has 111" in str(m) else assumes)(m), count=4, runs=2)
    cli("explain", "run")
    causes = cli("report", "run", "--json").rows[1]["causes"]
    assert {name: (one["share"], one["conversations"]) for name, one in causes.items()} == {
        "assumption": (75, 6),
        "ignored_shard": (25, 2),
    }
    assert causes["assumption"]["share_low"] < 40 and causes["assumption"]["share_high"] < 100
    out = cli("report", "run", "--details", "--markdown=r.md", "--latex=r.tex").out
    assert out.count(f"»{Assumes.planted}«") == 2 and out.count("»Van B has 122 crates.«") == 1
    assert "user-turns" in out and "turn 2" in out and "probabilistic bisection" in out
    assert all("Why it got lost" in Path(name).read_text() for name in ("r.md", "r.tex"))
    assert Assumes.planted in cli("show", "run", "crates/1").out.partition("To blame")[2]


def test_an_explanation_is_void_once_its_conversation_has_changed(cli, lose):
    lose(Assumes(2), count=1)
    cli("explain", "run")
    stored = Path("run/conversations.jsonl")
    stored.write_text(stored.read_text().replace("I will assume", "I shall assume"))
    assert cli("report", "run", "--json").rows[1]["causes"] == {}


def test_a_fatal_reply_and_its_rescue_are_a_preference_pair(cli, lose):
    lose(Assumes(2))
    cli("explain", "run")
    cli("export", "run", "--format=rescues", "--out=pairs.jsonl")
    rows = read_lines("pairs.jsonl")
    assert [(row["turn"], row["chosen_score"], row["rejected_score"]) for row in rows] == [
        (2, 100, 0)
    ] * 2
    [chosen], [rejected] = rows[0]["chosen"], rows[0]["rejected"]
    assert chosen["content"].split() == rejected["content"].replace(Assumes.planted, "").split()
    assert [one["role"] for one in rows[0]["prompt"]] == ["system", "user", "assistant", "user"]
    cli("export", "run", "--out=run/branches/branches.jsonl", code=2)
