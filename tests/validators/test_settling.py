"""Undecided instructions: who holds them back, and who can settle them."""

import re
from pathlib import Path

import pytest

import sharder
from tests.support import judges
from tests.support.chat_server import error, said
from tests.support.internals import Filter, by_doubt
from tests.support.judges import icelandic, is_question, reversed_one, store
from tests.support.shop import FULL, SHARDS, instruction

INVENTED = [*SHARDS, "The recipe calls for fresh basil and garlic."]
EXAM = 12


def test_an_undecided_instruction_is_held_back_and_comes_first_in_review(cli, server):
    path = store(instruction(), icelandic(1, "31", "5"), icelandic())
    outcome = cli("validate", path, "--json", code=1)
    assert [row["passed"] for row in outcome.rows] == [True, False, None]
    assert "1 undecided" in outcome.err and "--include-undecided" in outcome.err
    assert by_doubt(sharder.open_dataset(path), Filter(flagged=True)) == ["is/0", "is/1"]
    evaluate = ("eval", path, "--model", "m", "--settings", "full", "--runs", 1)
    assert re.search(r"1 undecided.*--include-undecided", cli(*evaluate).err, re.S)
    assert [said(body) for body in server.requests] == [[FULL]]
    cli(*evaluate, "--include-undecided")
    assert said(server.requests[-1]) == [icelandic().full]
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
    path = store(icelandic(1), icelandic())
    cli("validate", path)
    cli("review", path, "--accept", "is/1")
    assert [row["usable"] for row in cli("status", path, "--json").rows] == [True, False]
    server.respond = lambda body: "93" if "11" in said(body)[0] else "90"
    assert all(row["passed"] for row in cli("validate", path, "--model", "m", "--json").rows)
    assert all(row["usable"] for row in cli("status", path, "--json").rows)


def judged(cli, *options, judge="j"):
    outcome = cli("validate", "set.jsonl", f"--judge-model={judge}", "--json", *options, code=None)
    return [row["passed"] for row in outcome.rows], outcome.err


@pytest.fixture
def mixed():
    """Sound but in doubt, reversed, wrong in an exact value, and a mere copy."""
    store(icelandic(), reversed_one(1), icelandic(2, "32", "5"), icelandic(3, "Sko, ", ""))


def test_a_judge_that_passes_its_test_settles_each_doubt_with_one_request(cli, server, mixed):
    server.respond = judges.knows
    for _ in range(2):
        assert judged(cli)[0] == [True, False, False, True]
    assert len(server.requests) <= EXAM + 2
    marks = sharder.open_dataset("set.jsonl")["is/0"].standing["coverage"].details["marks"]
    assert (marks["caught"], marks["planted"], marks["accepted"], marks["controls"]) == (8, 8, 3, 3)
    assert len({str(body["messages"][0]) for body in server.requests}) == 1


@pytest.mark.parametrize("judge", [judges.agrees, judges.objects, judges.guesses])
def test_a_judge_that_fails_clears_nothing_and_spoils_nothing(cli, server, mixed, judge):
    server.respond = judge
    for _ in range(2):
        outcomes, told = judged(cli)
        assert outcomes == [None, None, False, True] and "failed its test" in told
    assert len(server.requests) <= (2 * EXAM if judge is judges.guesses else 4)
    marks = sharder.open_dataset("set.jsonl")["is/0"].standing["semantic"].details["marks"]
    assert marks["passed"] is False


def test_a_judge_that_reads_only_digits_fails(cli, server):
    def digits(body):
        original, messages = judges.case_in(body)
        ours, theirs = (re.findall(r"\d+", text) for text in (original, " ".join(messages)))
        return judges.agrees(body) if ours == theirs else judges.objects(body)

    store(*map(reversed_one, range(3)))
    server.respond = digits
    assert judged(cli)[0] == [None] * 3


@pytest.mark.parametrize("accepts", [0, 3])
def test_a_judge_must_accept_some_real_drafts_but_may_know_better_than_the_check(
    cli, server, accepts
):
    def vouched(one):
        return one.with_verdicts(
            sharder.Verdict(check="semantic", content=one.content, passed=True, details=current)
        )

    store(icelandic(20))
    cli("validate", "set.jsonl")
    current = sharder.open_dataset("set.jsonl")["is/20"].standing["semantic"].details
    drafts = [*map(reversed_one, range(12 - accepts)), *map(icelandic, range(12, 12 + accepts))]
    store(*map(vouched, drafts))
    server.respond = judges.knows
    assert judged(cli)[0] == [not accepts] * (12 - accepts) + [True] * accepts


def test_one_slip_is_forgiven(cli, server):
    store(*map(icelandic, range(4)))
    server.respond = lambda body: judges.knows(body) if server.requests[1:] else judges.agrees(body)
    assert judged(cli, "--concurrency=1")[0] == [True] * 4


def test_a_good_judge_passes_where_every_draft_is_faulty(cli, server):
    store(*map(reversed_one, range(3)))
    server.respond = judges.knows
    assert judged(cli)[0] == [False] * 3


def test_only_a_judge_that_has_passed_overrules_another(cli, server, mixed):
    def strict(body):
        is_first = judges.case_in(body)[1] == icelandic().texts
        return judges.objects(body) if is_first else judges.knows(body)

    server.respond = judges.knows
    assert judged(cli)[0][0] is True
    server.respond = judges.objects
    assert judged(cli, judge="sour")[0][0] is True
    server.respond = strict
    assert judged(cli, judge="strict")[0][0] is False
    server.respond = judges.agrees
    assert judged(cli, judge="sweet")[0][0] is False


@pytest.mark.parametrize(
    "reply", [lambda: {"answers": []}, lambda: error(400, "", "content_filter")]
)
def test_a_judge_with_no_answer_leaves_it_undecided(cli, server, reply):
    store(icelandic())
    server.respond = lambda body: reply()
    assert judged(cli)[0] == [None]


def test_a_test_that_the_server_spoils_is_held_again(cli, server):
    store(icelandic())
    server.respond = lambda body: error(400, "Something odd.")
    cli("validate", "set.jsonl", "--judge-model=j", code=None)
    server.respond = judges.knows
    assert judged(cli)[0] == [True]


def test_a_fault_counts_only_if_it_quotes_real_words(cli, server):
    def judge(body):
        if judges.case_in(body)[1] != reversed_one(1).texts:
            return judges.knows(body)
        words = "a goat" if len(said(body)) == 1 else "selur"
        fault = {"kind": "contradicted", "shard": 1, "words": words, "why": "No."}
        return {"faults": [fault]}

    store(icelandic(), reversed_one(1))
    server.respond = judge
    judged(cli)
    [fault] = sharder.open_dataset("set.jsonl")["is/1"].errors
    assert (fault.shard, fault.words) == (3, "selur")


def drafter(write, judge):
    def respond(body):
        if is_question(body):
            return judge(body)
        if "segments" in str(body["response_format"]):
            return {"segments": re.split(r"(?<=[.?]) ", said(body)[-1])}
        *facts, question = re.findall(r"^\d+\. (.*)", said(body)[-1].split("Your last")[0], re.M)
        numbered = enumerate(
            write([f"{question}?", *(f"{one}." for one in facts)], "Your last" in said(body)[-1])
        )
        last = len(facts) + 1
        return {"messages": [{"segment": min(n, last) or last, "text": t} for n, t in numbered]}

    return respond


def build(cli, fulls, *options):
    Path("own.csv").write_text("question,answer\n" + "".join(f'"{one}",7\n' for one in fulls))
    cli("build", "custom", "--from=own.csv", "--model=m", *options)
    return list(sharder.open_dataset("custom"))


def careless(texts, is_repair):
    """It reverses a word of the first item, until it is told."""
    slip = "kaupir 30" if not is_repair else "selur 30"
    return [texts[0], *(judges.reworded(one).replace(slip, "selur 30") for one in texts[1:])]


def test_a_drafter_earns_its_say_and_repairs_what_it_finds(cli, server):
    server.respond, size = drafter(careless, judges.knows), 30
    for _ in range(2):
        built = build(cli, [icelandic(number).full for number in range(size)], "--language=is")
    assert all(one.passed for one in built) and built[0].texts == icelandic().texts
    assert [one.origin.tries for one in built] == [2] + [1] * (size - 1)
    assert len(server.requests) <= 3 * size + 2 + EXAM <= 3.5 * size


@pytest.mark.parametrize(
    ("texts", "word", "opposite"),
    [
        (["How old is Bob?", "Ann is 10 years old.", "Bob is 4 years older."], "older", "younger"),
        (["How many apples does it have?", "A shop has 7 apples.", "It buys 7."], "buys", "sells"),
    ],
)
def test_a_drafter_that_says_yes_passes_no_flipped_word(cli, server, texts, word, opposite):
    flipped = [text.replace(word, opposite) for text in texts]
    server.respond = drafter(lambda *_: flipped, judges.agrees)
    [built] = build(cli, [" ".join([*texts[1:], texts[0]])])
    assert built.undecided or built.flagged


def test_a_small_build_with_no_doubt_pays_for_no_test(cli, server):
    server.respond = drafter(lambda texts, _: texts, judges.knows)
    [built] = build(cli, [FULL])
    assert built.passed and len(server.requests) == 2


@pytest.mark.parametrize("fault", [INVENTED, [FULL, *SHARDS[1:]]], ids=["invented", "given away"])
def test_a_failed_draft_is_repaired_and_checked_afresh(cli, server, fault):
    server.respond = drafter(lambda _, is_repair: SHARDS if is_repair else fault, judges.agrees)
    [built] = build(cli, [FULL])
    assert (built.passed, built.texts, built.origin.tries) == (True, list(SHARDS), 2)


def test_what_an_untested_judge_once_cleared_is_held_back_and_validate_reopens_it(cli, server):
    details = {"version": 2, "cleared": ["A doubt."]}
    old = {"check": "semantic", "content": icelandic().content, "model": "j", "details": details}
    path = store(icelandic().with_verdicts(sharder.Verdict(**old, passed=True)))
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


@pytest.mark.parametrize("is_testable", [True, False])
def test_a_judge_with_no_say_settles_nothing_by_grading_the_solver(cli, server, is_testable):
    def respond(body):
        if is_question(body):
            return judges.agrees(body) if is_testable else error(400, "Something odd.")
        return {"reason": "", "correct": True} if body["model"] == "j" else "Bananas."

    store(reversed_one(0).replace(task="judged", gold={"references": ["90"]}))
    server.respond = respond
    assert judged(cli, "--model=m")[0] == [None] and not server.requests_to("m")
