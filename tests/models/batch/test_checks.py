"""`build --batch` and `validate --batch` give what they give directly."""

import json
from pathlib import Path

import pytest

import sharder
from tests.conftest import write_lines
from tests.support import judges
from tests.support.chat_server import said
from tests.support.shop import FULL, RIGHT, SHARDS, WRONG, patient, write_shop

BUILD = ("build", "gsm8k", "--from", "test.jsonl", "--model", "m", "--verify")
SOUND = [(5, SHARDS[0]), *enumerate(SHARDS[1:], 1)]
LOSSY = [*SOUND[:4], (4, "A melon costs 6 coins.")]


def drafter_and_solver(body):
    """Its first draft of the second item is faulty."""
    if "response_format" not in body:
        return patient(body)
    wanted = body["response_format"]["json_schema"]["schema"]["required"][0]
    if wanted == "segments":
        return {"segments": [*SHARDS[1:], SHARDS[0]]}
    is_faulty = "Well." in said(body)[-1] and "6 coins" not in json.dumps(body)
    return {"messages": [{"segment": n, "text": t} for n, t in (LOSSY if is_faulty else SOUND)]}


def outcomes(path):
    return [
        (one.id, one.texts, {name: (v.passed, v.findings) for name, v in one.standing.items()})
        for one in sharder.Dataset(Path(path))
    ]


def test_a_build_gives_the_same_dataset_in_the_sources_order(cli, provider):
    provider.respond = drafter_and_solver
    rows = [{"question": start + FULL, "answer": "#### 71"} for start in ("", "Well. ", "So. ")]
    write_lines(Path("test.jsonl"), rows)
    cli(*BUILD, "--out", "direct.jsonl")
    direct = len(provider.requests)
    provider.requests.clear()
    cli(*BUILD, "--out", "batched.jsonl", "--batch")
    assert outcomes("batched.jsonl") == outcomes("direct.jsonl")
    assert provider.submitted.total() + len(provider.requests) == direct
    assert 2 < len(provider.batches) < 7 and not list(Path(".sharder").glob("*batches*"))


@pytest.mark.parametrize(
    ("options", "most_rounds"), [((), 1), (("--runs", 10), 1), (("--ablate",), 3)]
)
def test_sound_instructions_are_verified_in_few_rounds_and_at_no_extra_request(
    cli, provider, options, most_rounds
):
    write_shop(2, Path("direct.jsonl")), write_shop(2, Path("batched.jsonl"))
    cli("validate", "direct.jsonl", "--model", "m", *options)
    direct = len(provider.requests)
    cli("validate", "batched.jsonl", "--model", "m", *options, "--batch")
    assert outcomes("batched.jsonl") == outcomes("direct.jsonl")
    assert len(provider.batches) == most_rounds and provider.submitted.total() == direct - 1


def test_no_verdict_rests_on_a_reply_that_was_only_supposed(cli, provider):
    provider.respond = lambda body: RIGHT if FULL in said(body)[0] else WRONG
    for name, options in (("direct.jsonl", ()), ("batched.jsonl", ("--batch",))):
        write_shop(2, Path(name))
        cli("validate", name, "--model", "m", *options, code=1)
    assert outcomes("batched.jsonl") == outcomes("direct.jsonl")


def test_status_shows_a_datasets_pending_batches(cli, provider, ctrl_c):
    write_shop(2)
    provider.polls, pressed = 1e9, []

    def interfere(call, when):
        if call == "retrieve" and not pressed:
            pressed.append(ctrl_c())

    provider.interfere = interfere
    cli("validate", "shop", "--model", "m", "--batch", code=130)
    (id,) = provider.batches
    assert id in cli("status", "shop").out and id in cli("status").out


def test_an_estimate_counts_the_judge_and_the_sequential_test(cli, provider):
    write_shop(2)
    forecast = sharder.estimate_validation("shop", sharder.Checks(solver="m", judge="j"))
    assert (forecast["solver", "m"].requests, forecast.if_unsteady) == (2 * 6, 2 * 24)
    judged = sharder.Checks(judge="j")
    assert not sharder.estimate_validation("shop", judged)  # its shards are copies
    path = judges.store(judges.icelandic(), judges.reversed_one(1))
    assert sharder.estimate_validation(path, judged)["judge", "j"].requests == 12 + 2
