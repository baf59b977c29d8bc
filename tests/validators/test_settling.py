"""Undecided instructions: who holds them back, and who can settle them."""

import itertools
import re
from pathlib import Path

import pytest

import sharder
from tests.support.chat_server import error, said
from tests.support.drafts import drafted
from tests.support.internals import Filter, by_doubt
from tests.support.shop import FULL, SHARDS, instruction

# The check has no model for Icelandic, so this is undecided however its weights are fitted.
ICELANDIC = "Anna á 3 epli. Hún kaupir 4 epli í viðbót. Hvað á hún þá mörg epli?"
INVENTED = [*SHARDS, "The recipe calls for fresh basil and garlic."]


def store(*instructions):
    Path("set.jsonl").write_bytes(b"".join(one.to_line() for one in instructions))
    return "set.jsonl"


def icelandic(id="is/0", bought="4"):
    texts = ["Hvað á Anna mörg epli?", "Anna á 3 epli.", f"Hún kaupir {bought} epli í viðbót."]
    shards = [sharder.Shard(text=text) for text in texts]
    return sharder.ShardedInstruction(
        id=id, task="math", full=ICELANDIC, gold={"answer": "7"}, shards=shards
    )


def judge(yes):
    def respond(body):
        if "faults" in str(body["response_format"]):
            return {"faults": []}
        asked = re.findall(r"^\d+\.", said(body)[0].partition("Questions:")[2], re.M)
        numbers = range(1, len(asked) + 1)
        return {"answers": [{"question": n, "why": "So it is.", "yes": yes(body)} for n in numbers]}

    return respond


def test_an_undecided_instruction_is_held_back_and_comes_first_in_review(cli, server):
    path = store(instruction(), icelandic("is/wrong", bought="5"), icelandic())
    outcome = cli("validate", path, "--json", code=1)
    assert [row["passed"] for row in outcome.rows] == [True, False, None]
    assert "1 undecided" in outcome.err and "--include-undecided" in outcome.err
    assert by_doubt(sharder.open_dataset(path), Filter(flagged=True)) == ["is/0", "is/wrong"]
    evaluate = ("eval", path, "--model", "m", "--settings", "full", "--runs", 1)
    assert re.search(r"1 undecided.*--include-undecided", cli(*evaluate).err, re.S)
    assert [said(body) for body in server.requests] == [[FULL]]
    cli(*evaluate, "--include-undecided")
    assert said(server.requests[-1]) == [ICELANDIC]
    publish = ("publish", path, "--repo", "me/set", "--unreviewed", "--dry-run")
    assert re.search(r"1 undecided.*--include-undecided", cli(*publish, "one").err, re.S)
    assert "set: 2 instructions" in cli(*publish, "two", "--include-undecided").err


def test_a_doubt_that_comes_after_an_evaluation_takes_no_result_away(cli, server):
    path = store(instruction(), icelandic())
    evaluate = ("eval", path, "--model", "m", "--settings", "full", "--runs", 1, "--out", "run")
    cli(*evaluate)
    cli("validate", path)
    assert "1 undecided" in cli(*evaluate).err
    assert cli("report", "run", "--json").rows[0]["conversations"] == len(server.requests) == 2


def test_a_reviewer_or_concat_equals_full_settles_it(cli, server):
    path = store(icelandic("a"), icelandic("b"))
    cli("validate", path)
    cli("review", path, "--accept", "a")
    assert [row["usable"] for row in cli("status", path, "--json").rows] == [True, False]
    server.respond = lambda body: "7"
    assert all(row["passed"] for row in cli("validate", path, "--model", "m", "--json").rows)
    assert all(row["usable"] for row in cli("status", path, "--json").rows)


@pytest.mark.parametrize("yes", [True, False])
def test_a_judge_settles_it_once_and_another_judge_anew(cli, server, yes):
    path = store(icelandic())
    server.respond = judge(lambda body: yes == (body["model"] == "first"))
    for options in (["--judge-model", "first"], [], ["--judge-model", "first"]):
        (row,) = cli("validate", path, *options, "--json", code=int(not yes)).rows
        assert (row["passed"], row["checks"]["semantic"]["model"]) == (yes, "first")
    assert sum("Questions:" in said(body)[0] for body in server.requests) == 1
    (row,) = cli("validate", path, "--judge-model", "second", "--json", code=int(yes)).rows
    assert row["passed"] is not yes


def test_a_judge_may_clear_a_reading_but_not_an_exact_value(cli, server):
    path = store(instruction(texts=INVENTED), icelandic(bought="5"))
    assert [row["passed"] for row in cli("validate", path, "--json", code=1).rows] == [False, False]
    server.respond = judge(lambda body: True)
    rows = cli("validate", path, "--judge-model", "j", "--json", code=1).rows
    assert [row["passed"] for row in rows] == [True, False]
    (question,) = (said(body)[0] for body in server.requests if "Questions:" in said(body)[0])
    assert "support all of message 6" in question


@pytest.mark.parametrize(
    "reply", [lambda: {"answers": []}, lambda: error(400, "no", "content_filter")]
)
def test_a_judge_with_no_answer_leaves_it_undecided(cli, server, reply):
    server.respond = lambda body: reply()
    cli("validate", path := store(icelandic()), "--judge-model", "j")
    assert sharder.open_dataset(path)["is/0"].undecided


def drafter(drafts, yes):
    """It writes each of `drafts` in turn, and answers the check's questions."""
    drafts, answer = iter(drafts), judge(lambda body: yes)

    def respond(body):
        match body["response_format"]["json_schema"]["schema"]["required"]:
            case ["segments"]:
                return {"segments": re.split(r"(?<=[.?]) ", said(body)[-1])}
            case ["messages"]:
                last = len(re.findall(r"^\d+\. ", said(body)[-1].partition("Your last")[0], re.M))
                numbered = enumerate(next(drafts), 1)
                return {"messages": [{"segment": min(n, last), "text": t} for n, t in numbered]}
        return answer(body)

    return respond


BUILD = ("build", "custom", "--from", "one.csv")


def questions(server):
    return [body["model"] for body in server.requests if "Questions:" in said(body)[0]]


@pytest.mark.parametrize(("yes", "repairs", "shards"), [(True, 0, INVENTED), (False, 1, SHARDS)])
def test_a_judge_is_asked_before_a_repair_is_bought(cli, server, yes, repairs, shards):
    Path("one.csv").write_text(f'question,answer\n"{FULL}",71\n')
    server.respond = drafter([INVENTED, SHARDS], yes)
    cli(*BUILD, "--model", "m", "--judge-model", "j")
    (built,) = sharder.open_dataset("custom")
    assert (built.passed, built.texts, built.origin.tries) == (True, list(shards), 1 + repairs)


def test_with_no_judge_a_failed_draft_is_repaired_and_checked_afresh(cli, server):
    Path("one.csv").write_text(f'question,answer\n"{FULL}",71\n')
    server.respond = drafter([INVENTED, SHARDS], yes=True)
    cli(*BUILD, "--model", "m")
    (built,) = sharder.open_dataset("custom")
    assert (built.passed, built.texts, len(server.requests)) == (True, list(SHARDS), 3)
    assert f"6. {INVENTED[5]}" in said(server.requests[-1])[-1]


@pytest.mark.parametrize(
    ("texts", "word", "opposite"),
    [
        (["How old is Bob?", "Ann is 10 years old.", "Bob is 4 years older."], "older", "younger"),
        (["How many apples does it have?", "A shop has 7 apples.", "It buys 7."], "buys", "sells"),
    ],
)
def test_a_drafter_that_says_yes_passes_no_flipped_word(cli, server, texts, word, opposite):
    Path("one.csv").write_text(f"question,answer\n{' '.join([*texts[1:], texts[0]])},14\n")
    flipped = [text.replace(word, opposite) for text in texts]
    server.respond = drafter(itertools.repeat(flipped), yes=True)
    cli(*BUILD, "--model", "m")
    (built,) = sharder.open_dataset("custom")
    assert (built.undecided or built.flagged) and not questions(server)


@pytest.mark.parametrize(
    ("drafter_name", "judge_name"),
    [
        ("big", "big"),
        ("quick", "big"),
        ("big", "careful"),
        ("quick", "careful"),
        ("lab/Big", "big:latest"),
        ("big-2026-01-02", "big"),
    ],
)
def test_a_drafter_has_no_say_under_any_name(cli, server, drafter_name, judge_name):
    Path("sharder.toml").write_text('[models.quick]\nname = "big"\n[models.careful]\nname = "big"')
    Path("one.csv").write_text(f"question,answer\n{ICELANDIC},7\n")
    server.respond = drafter([icelandic().texts], yes=True)
    cli(*BUILD, "--model", drafter_name, "--judge-model", judge_name)
    assert said(server.requests[1])[-1].endswith("in Icelandic.")
    assert (
        cli("validate", "custom", "--judge-model", judge_name, "--json").rows[0]["passed"] is None
    )
    assert cli("validate", "custom", "--judge-model", "other", "--json").rows[0]["passed"]
    assert questions(server) == ["other"]


def by_model(one):
    return drafted(one, one.shards, "model", model="m")


@pytest.mark.parametrize("check", ["semantic", "coverage"])
def test_a_drafter_does_not_overrule_another_judge(cli, server, check):
    fault = {"kind": "lost", "shard": 0, "words": "Anna", "why": "It is gone."}
    strict, lenient = judge(lambda body: check != "semantic"), judge(lambda body: True)
    finds = lambda body: check == "coverage" and "faults" in str(body["response_format"])  # noqa: E731
    server.respond = lambda body: {"faults": [fault]} if finds(body) else strict(body)
    cli("validate", path := store(by_model(icelandic())), "--judge-model", "j", code=1)
    paid, server.respond = len(server.requests), lenient
    cli("validate", path, "--judge-model", "m", code=1)
    assert len(server.requests) == paid


def test_what_a_drafter_once_cleared_is_not_published_and_validate_reopens_it(cli, server):
    server.respond = judge(lambda body: True)
    cli("validate", path := store(icelandic()), "--judge-model", "m")
    store(*map(by_model, sharder.open_dataset(path)))
    evaluate = ("eval", path, "--model", "a", "--settings", "full", "--runs", 1, "--out", "run")
    server.respond = lambda body: "7"
    assert "1 undecided" in cli(*evaluate, code=2).err
    cli(*evaluate, "--include-undecided")
    cli(*evaluate)  # a run that has it goes on
    paid = len(server.requests)
    publish = ("publish", path, "--repo", "me/set", "--unreviewed", "--dry-run", "hub")
    assert "1 undecided" in cli(*publish, code=2).err
    cli(*publish, "--include-undecided")
    assert "| Semantic | 0 | 0 | 1 |" in Path("hub/README.md").read_text()
    assert cli("validate", path, "--json").rows[0]["passed"] is None
    cli(*evaluate, "--include-undecided")
    assert len(server.requests) == paid


def test_an_older_verdict_stands_until_validate_runs(cli, server):
    old = sharder.Verdict(check="semantic", content=icelandic().content, passed=False)
    path = store(icelandic().with_verdicts(old))
    assert cli("status", path, "--json").rows[0]["passed"] is False
    (row,) = cli("validate", path, "--json").rows
    (verdict,) = (v for v in sharder.open_dataset(path)["is/0"].verdicts if v.check == "semantic")
    assert row["passed"] is None and verdict.passed is None and verdict.details["version"] > 1
