"""`sharder import LOG... --dataset D`, and `score` on a dataset."""

import json
from collections import Counter
from pathlib import Path

import pytest

import sharder
from tests.conftest import read_lines, write_lines
from tests.support.chat_server import said
from tests.support.known_assistants import answer
from tests.support.lost_assistants import Assumes, crates, write_crates

SYSTEM = "Their own prompt."


def texts(number):
    return [shard["text"] for shard in crates(number)["shards"]]


def right(number):
    return answer(crates(number)["gold"]["answer"])


def log(kind, **fields):
    return {"role": "log", "content": {"type": kind, **fields}}


def traced(number, conv_type, replies, verdict=False, conv_id=None, **fields):
    """As the paper's code writes it."""
    trace = [{"role": "system", "content": SYSTEM}]
    told = [" ".join(texts(number))] if conv_type in ("full", "concat") else texts(number)
    for turn, (text, reply) in enumerate(zip(told, replies, strict=False), 1):
        is_right = verdict and turn == len(replies)
        trace += [{"role": "user", "content": f"Well, {text}"}]
        trace += [log("shard_revealed", shard_id=turn)] * (len(told) > 1)
        trace += [log("their_own"), {"role": "assistant", "content": reply}]
        trace += [log("answer-evaluation", exact_answer="", is_correct=is_right, score=None)]
    return {
        "conv_id": conv_id or f"{conv_type}{number}",
        "conv_type": conv_type,
        "task": "math",
        "task_id": f"crates/{number}",
        "assistant_model": "theirs",
        "is_correct": verdict,
        "trace": trace,
    } | fields


def lost(number, conv_type="sharded", **fields):
    replies = ["Go on.", f"I see. {Assumes.planted}", *["Go on."] * 3, answer(1)]
    return traced(number, conv_type, replies, **fields)


def chat(number, told, replies, **fields):
    pairs = zip(told, replies, strict=True)
    turns = [
        [{"role": "user", "content": u}, {"role": "assistant", "content": a}] for u, a in pairs
    ]
    return {"id": f"crates/{number}", "messages": sum(turns, [])} | fields  # noqa: RUF017


@pytest.fixture
def bring(cli, workspace):
    write_crates(workspace / "crates.jsonl", 3)

    def run(rows, *options, code=0, name="log.jsonl"):
        file = write_lines(workspace / name, rows)
        return cli("import", file, "--dataset=crates.jsonl", "--out=run", *options, code=code)

    return run


def figures(cli, *runs):
    return {row["setting"]: row for row in cli("report", "run", *runs, "--json").rows}


def test_logs_are_graded_anew_beside_their_own_verdicts(cli, bring):
    rows = [
        traced(0, "concat", [right(0)], verdict=False),
        traced(1, "concat", [right(1)], verdict=True),
        lost(0),
        traced(1, "sharded", ["Go on.", right(1), "Go on."]),
        traced(2, "sharded", ["Go on.", answer(5)], verdict=True),
    ]
    verdicts = bring(rows, "--json").rows
    assert [(one["log_id"], one["log_score"], one["score"], one["turn"]) for one in verdicts] == [
        ("concat0", 0, 100, 1),
        ("concat1", 100, 100, None),
        ("sharded0", 0, 0, None),
        ("sharded1", 0, 100, 2),
        ("sharded2", 100, None, 2),  # nobody knows how it would have gone on
    ]
    sharded = figures(cli)["sharded"]
    assert (sharded["reference"], sharded["ratio"]) == ("concat", 50)
    stored = Path("run/conversations.jsonl").read_text()
    cli("score", "run")
    assert Path("run/conversations.jsonl").read_text() == stored
    assert sharder.Run("run").to_pandas().messages[0][0]["content"] == SYSTEM


def test_the_report_claims_nothing_that_was_not_seen(cli, bring):
    bring([traced(0, "concat", [right(0)]), lost(0)])
    out = cli("report", "run", "--details", "--analyses", "--html=r.html", "--latex=r.tex").out
    assert "of its Concat score" in out and "no Full" in out and "imported from logs" in out
    for claim in ("% of Full", "We followed", "We evaluated", "temperature", "word for word"):
        assert claim not in out


def test_a_forks_condition_stays_its_own_unless_the_user_says(cli, bring, workspace):
    rows = [lost(0), lost(0, "sharded_v2"), lost(0, "revised")]
    rows += [lost(0, conv_id="x", user_model="another")]
    bring(rows)
    assert {name: row["conversations"] for name, row in figures(cli).items()} == {
        "sharded": 1,
        "imported:sharded_v2": 1,
        "imported:revised": 1,
        "imported:sharded (another)": 1,
    }
    bring(rows[:2], "--setting=sharded_v2=sharded", "--out=merged")
    assert [one.trial.repeat for one in sharder.Run("merged").conversations()] == [0, 1]
    bring(rows, "--setting=typo=sharded", code=2)


def test_openai_messages_get_a_setting_only_where_their_words_show_it(cli, bring):
    parts = [{"type": "text", "text": right(0)}]
    verbatim = [
        chat(0, [crates(0)["full"]], [parts]),
        *[chat(0, texts(0), ["Go on."] * 5 + [f"<think>{right(0)}</think>No idea."])] * 2,
    ]
    bring(verbatim, "--model-name=mine")
    found = {name: (row["model"], row["performance"]) for name, row in figures(cli).items()}
    assert found == {"full": ("mine", 100), "sharded": ("mine", 0)}
    assert figures(cli)["sharded"]["conversations"] == 2
    reworded = [*verbatim, chat(1, ["Hi", "All of it"], ["Yes?", right(1)], id=1)]
    settings = [row["setting"] for row in bring(reworded, "--out=other", "--json").rows]
    assert settings == ["full", *["imported:messages"] * 3]
    bring(reworded, "--out=third", "--setting=messages=sharded")
    cli("report", "third", "--analyses")


def test_exported_chats_come_back_with_their_scores_and_are_never_pooled(cli, bring, server):
    assistant = Assumes(2)
    server.respond = lambda body: assistant(body["messages"])
    cli("eval", "crates.jsonl", "--model=m", "--runs=2", "--out=own")
    cli("export", "own", "--out=chats.jsonl")
    assert not any(row["differs"] for row in bring(read_lines("chats.jsonl"), "--json").rows)
    rows = cli("report", "own", "run", "--json").rows
    own, imported = (
        [(r["setting"], r["performance"]) for r in half] for half in (rows[:5], rows[5:])
    )
    assert own == imported and {row["condition"] for row in rows} == {"", "imported"}
    cli("eval", "crates.jsonl", "--model=m", "--out=run", code=2)
    bring([lost(0)], "--out=own", code=2)


def test_importing_again_adds_only_what_is_new(cli, bring):
    bring([lost(0)])
    bring([lost(0), lost(0, conv_id="second"), lost(1)], name="more.jsonl")
    bring([lost(0)], "--out=again")
    sharded = figures(cli, "again")["sharded"]
    assert sharded["conversations"] == sharded["planned"] == 3


@pytest.mark.parametrize(
    "bad",
    [
        {"task_id": "crates/9"},
        {"task": "code"},
        {"trace": "text"},
        {"trace": []},
        {"trace": [{"role": "assistant", "content": "Hello."}]},
        {"trace": [{"role": "user", "content": 7}]},
        {"trace": [{"content": "Hello."}]},
        {"score": "good"},
        {"conv_type": ["sharded"]},
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(cli, bring, bad):
    assert "log.jsonl, line 2" in bring([lost(0), lost(1) | bad], code=2).err
    assert not Path("run").exists()
    bring([lost(2)])
    bring([lost(0), lost(1) | bad], code=2)
    assert len(list(sharder.Run("run").conversations())) == 1


def test_an_imported_run_is_explained_and_forked_with_a_model_that_is_named(cli, bring, server):
    assistant = Assumes()
    server.respond = lambda body: assistant(body["messages"])
    bring([traced(0, "concat", [right(0)]), lost(0, "theirs"), traced(0, "theirs", ["Bye."])])
    cli("explain", "run", code=2)
    [row] = cli("explain", "run", "--model=mine", "--json").rows
    assert (row["model"], row["turn"], row["quote"]) == ("theirs", 2, Assumes.planted)
    [row] = cli(
        "fork", "run", "crates/0", "--turn=2", "--drop", "--model=mine", "--runs=1", "--json"
    ).rows
    assert row["score"] == 100
    assert {said(body, "system")[0] for body in server.requests} == {SYSTEM}
    assert "mine was asked in its place" in cli("report", "run").out


def test_score_takes_a_dataset_and_the_papers_ids(score, cli, workspace):
    question = {"question": "What is 2 and 3?", "answer": "2 + 3\n#### 5"}
    papers = question | {"task_id": "sharded-GSM8K/1", "task": "math"}
    papers["shards"] = [{"shard_id": 1, "shard": "What is the sum?"}]
    Path("paper.json").write_text(json.dumps([papers]))
    source = write_lines(workspace / "test.jsonl", [question | {"answer": "#### 9"}, question])
    replies = [("sharded-GSM8K/1", answer(5)), ("gsm8k/1", answer(6)), (1, answer(5))]
    cli("import", "paper.json")
    for target, options in {"paper": (), "paper.json": (), "gsm8k": ("--from", source)}.items():
        assert [row["score"] for row in score(target, replies, *options)] == [100, 0, 100]
    score("paper", [("gsm8k/2", "")], code=2)


def test_the_real_logs_import_whole(cli, shared):
    logs = shared / "logs"
    rows = cli("import", logs, "--dataset", logs / "instructions.json", "--out=run", "--json").rows
    lines = sum(len(read_lines(file)) for file in logs.glob("*.jsonl"))
    assert len(rows) == lines and Counter(row["differs"] for row in rows)[True] <= lines / 10
    assert all(row["instructions"] > 1 for row in cli("report", "run", "--json").rows)
