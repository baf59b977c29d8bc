"""Under each mitigation, models of known behaviour give the figures and costs that they must."""

import asyncio
import re
import sys
from pathlib import Path

import pytest

import sharder
from sharder import BudgetReached
from tests.conftest import write_lines
from tests.support import known_assistants as known
from tests.support.batch_server import BatchServer
from tests.support.chat_server import completion, error, said
from tests.support.internals import turn

PRICED = ["--model=m", "--price=m=1000,1000"]  # 110 tokens a request, so 11 cents
ONCE = ["--runs=1", "--out=run"]


def behaving(assistant):
    def respond(body):
        texts = re.findall(r"<message>\n(.*?)\n</message>", said(body)[-1], re.S)
        return " ".join(texts) if texts else assistant(body["messages"])

    return respond


@pytest.fixture(autouse=True)
def crates(server):
    server.respond = behaving(known.sticks)
    write_lines(Path("set.jsonl"), map(known.worked_crates, range(2)))


def figures(cli, *names):
    rows = cli("report", "run", "--json").rows
    return {(r["model"], r["setting"]): tuple(r[name] for name in names) for r in rows}


def evaluate(*mitigations, max_cost=None, **options):
    model = sharder.ModelSpec("m", price=sharder.Price(1000, 1000))
    options = {"settings": ["sharded"], "runs": 1, "out": "run"} | options
    experiment = sharder.Experiment(["set.jsonl"], [model], mitigations=mitigations, **options)
    return sharder.evaluate(experiment, sharder.Resources(max_cost=max_cost))


def test_both_cure_a_model_that_sticks_to_its_first_answer(cli, server):
    command = ["eval", "set.jsonl", *PRICED, *ONCE, "--settings=full,sharded"]
    command.append("--mitigation=user-turns,rewrite")
    assert re.search(r"assistant\s+m\s+36\s", cli(*command, "--dry-run").out)
    cli(*command)
    assert figures(cli, "performance", "gain", "extra_requests", "extra_cost") == {
        ("m", "full"): (100, None, None, None),
        ("m", "sharded"): (0, None, None, None),
        ("m + user-turns", "full"): (100, 0, 0, 0),
        ("m + user-turns", "sharded"): (100, 100, 0, 0),
        ("m + rewrite", "full"): (100, 0, 0, 0),
        ("m + rewrite", "sharded"): (100, 100, 4, 0.44),
    }
    assert len(server.requests) == 34  # each last rewrite is the Full prompt, which is cached
    cli(*command)
    assert len(server.requests) == 34
    printed = cli("report", "run", "--details", "--html=a.html").out
    assert "+$0.4400 (+80%)" in printed and "mitigation rewrite" in printed
    assert "Python code" not in printed
    assert "instead:" in cli("show", "run", "crates/0", "--model=m + rewrite").out


def test_neither_cures_a_model_that_cannot_add(cli, server):
    server.respond = behaving(lambda _: known.answer(1))
    evaluate("user-turns", "rewrite", settings=["sharded", "recap", "revised"])
    assert set(figures(cli, "performance").values()) == {(0,)}


def test_revised_leaves_out_what_has_no_value_to_mistake(cli, server):
    server.respond = behaving(known.listens)
    plain = known.crates(2) | {"shards": [{"text": "How many?"}, {"text": "A few."}]}
    write_lines(Path("set.jsonl"), [known.worked_crates(0), plain])
    command = ["eval", "set.jsonl", "--model=m", *ONCE, "--settings=revised"]
    assert re.search(r"assistant\s+m\s+6\s", cli(*command, "--dry-run").out)
    assert re.search("Revised.* 1 of 2", cli(*command, "--mitigation=rewrite").err)
    assert set(figures(cli, "performance", "planned", "left_out").values()) == {(100, 1, 1)}
    printed = cli("report", "run").out
    assert re.search("Revised.* 1 of 2", printed) and "resumes" not in printed
    assert "Revised" in cli(*command, "--ids=2", code=2).err


def test_changed_code_gets_a_row_of_its_own_and_pays_only_for_what_is_new(cli, server, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", [*sys.path])
    code = "from cure_parts import KEPT\ndef cure(messages, model): return model(messages[KEPT:])"

    def run(kept, comment=""):
        Path("own_cure.py").write_text(code + comment)
        Path("cure_parts.py").write_text(f"KEPT = {kept}")
        before = len(server.requests)
        cli(
            "eval", "set.jsonl", "--model=m", *ONCE, "--settings=full", "--mitigation=own_cure:cure"
        )
        del sys.modules["own_cure"], sys.modules["cure_parts"]
        return len(figures(cli)), len(server.requests) - before

    assert [run(0), run(0, "  # why"), run(-2), run(1)] == [(2, 2), (2, 0), (3, 0), (4, 2)]


def test_the_same_request_again_is_another_sample(cli, server):
    async def vote(messages, model):
        return max(await asyncio.gather(*(model(messages) for _ in range(3))))

    def cold(messages, model):
        messages[-1]["content"] += " Check."
        return model(messages, temperature=0).upper()

    evaluate(vote, cold, settings=["full"])
    assert sorted(body["temperature"] for body in server.requests) == [0] * 2 + [1] * 6
    assert list(figures(cli, "performance", "extra_requests").values()) == [
        (100, None),
        (100, 2),
        (100, 0),
    ]


def stubborn(messages, model):
    try:
        return model([{"role": "user", "content": f"Think: {messages}"}])
    except Exception:
        return known.answer(510)


def test_a_spent_budget_is_no_score_even_if_it_is_caught(cli):
    evaluate(settings=["full"])
    with pytest.raises(BudgetReached):
        evaluate(stubborn, settings=["full"], max_cost=0.3)
    assert list(figures(cli, "conversations").values()) == [(2,), (0,)]


def test_in_batches_a_caught_wait_is_no_score_either(cli, monkeypatch):
    turn(monkeypatch, SHORTEST_POLL=0.001)
    with BatchServer(behaving(lambda _: known.answer(1))) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        options = [f"--mitigation=rewrite,{__name__}:stubborn", "--settings=sharded", "--limit=1"]
        cli("eval", "set.jsonl", *PRICED, *ONCE, *options, "--batch")
    assert list(figures(cli, "performance", "replies").values()) == [(0, 5)] * 3
    assert set(provider.billed.values()) == {1}


def test_runs_that_share_their_replies_count_once(cli, server):
    command = ["eval", "set.jsonl", "--model=m", "--runs=1", "--settings=sharded"]
    command.append("--mitigation=rewrite")
    cli(*command, "--out=run")
    sent, again = len(server.requests), [*command, "--out=again", "--reuse=run"]
    assert not cli(*again, "--dry-run").out
    cli(*again)
    assert len(server.requests) == sent
    assert [r["conversations"] for r in cli("report", "run", "again", "--json").rows] == [2, 2]


def test_a_mitigation_may_handle_a_refusal(cli, server):
    def shorten(messages, model):
        try:
            return model(messages)
        except sharder.SharderError:
            return model(messages[-1:])

    server.respond = lambda body: (
        error(400, "too long", "context_length_exceeded") if len(said(body)) > 2 else "Hm."
    )
    evaluate(shorten)
    assert list(figures(cli, "cut_off", "replies").values()) == [(2, 4), (0, 10)]


@pytest.mark.parametrize(
    ("mitigation", "cause"),
    [
        (lambda messages, model: 1 / 0, "raised ZeroDivisionError"),
        (lambda messages, model: messages, "list"),
        (lambda messages, model: model("Hello"), '"role"'),
    ],
)
def test_a_fault_in_a_mitigation_is_an_error_and_no_score(mitigation, cause):
    outcome = evaluate(mitigation, settings=["full"], limit=1)
    assert outcome.finished == 1 and cause in next(iter(outcome.failures))


def test_a_reply_keeps_its_reasoning_and_a_cut_off_rewrite_is_counted(server):
    server.respond = lambda body: completion(
        "Hm.",
        "length" if "<message>" in said(body)[0] else "stop",
        usage={"completion_tokens": 50},
        reasoning_content="Well.",
    )
    evaluate("rewrite", limit=1, recipe=sharder.Recipe(max_tokens=50))
    turns = next(c for c in sharder.Run("run").conversations() if c.trial.model != "m").turns
    assert [(t.reasoning, t.cut_off) for t in turns] == [("Well.", False), ("Well.", True)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("redo", "Choose user-turns or rewrite"), ("no:such", "Cannot load"), ("json:dumps", "take")],
)
def test_a_wrong_name_is_refused_before_any_request(cli, server, name, cause):
    assert cause in cli("eval", "set.jsonl", "--model=m", f"--mitigation={name}", code=2).err
    assert not server.requests
