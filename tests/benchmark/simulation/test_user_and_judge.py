"""The simulated users, the judge, and grading a run again."""

import itertools
from pathlib import Path

import pytest

import sharder
from sharder.benchmark.simulation.conversation import Utterance
from sharder.benchmark.simulation.registry import SETTINGS
from sharder.benchmark.simulation.settings import Setting
from sharder.tasks.base import Score
from tests.support.chat_server import ChatServer, said
from tests.support.shop import (
    RIGHT,
    SHARDS,
    WRONG,
    instruction,
    paraphrasing_user,
    patient,
    write_shop,
)

EVAL = ("eval", "shop", "--model", "m", "--runs", 1, "--out", "run")


@pytest.fixture
def talk(cli, server):
    """One Sharded conversation, with each role played by a function."""

    def play(*options, m=lambda body: WRONG, **roles):
        server.respond = lambda body: (roles | {"m": m})[body["model"]](body)
        named = [word for role in roles for word in (f"--{role}-model", role)]
        cli(*EVAL, "--settings", "sharded", *named, *options)
        return next(sharder.Run.open("run").conversations())

    write_shop()
    return play


def order(conversation):
    return [number for turn in conversation.turns for number in turn.user.shards]


@pytest.mark.parametrize(
    ("question", "answering"),
    [
        ("What is the price of one melon?", 5),
        ("I need to know:\n- How many melons does she purchase?", 4),
        ("Is there anything else I can help with?", 2),
        ("Can you tell me more?", 2),
        ("Which planet has the widest rings?", 2),
        ("```sql\nSELECT ? FROM melons\n```", 2),
    ],
)
def test_the_free_user_answers_the_question_or_goes_on(talk, question, answering):
    conversation = talk(m=lambda body: question)
    assert order(conversation)[1] == answering
    assert sorted(turn.user.text for turn in conversation.turns) == sorted(SHARDS)


def test_a_user_model_picks_and_rephrases_at_its_own_temperature(talk, server):
    conversation = talk("--user-temperature", 0.2, user=paraphrasing_user, judge=lambda body: "?")
    assert order(conversation) == [1, 5, 4, 3, 2]
    assert conversation.turns[0].user.text == SHARDS[0]
    assert conversation.turns[1].user.text == f"oh, and {SHARDS[4]}"
    assert {body["temperature"] for body in server.requests_to("user")} == {0.2}
    assert len(server.requests) == 9
    assert conversation.usage["user"].requests == 4


@pytest.mark.parametrize(
    "misbehave",
    [
        {"shard": 0, "message": "no idea"},
        {"shard": 99, "message": "Noor buys 12 pears"},
        {"shard": 1, "message": "as I said"},
        {"shard": "2", "message": "Noor buys 12 pears"},
        {"shard": 2, "message": "Noor buys some pears"},
        {"shard": 2, "message": "Noor buys 12 pears and 7 melons"},
        {"shard": 2, "message": "Noor buys 12 pears, 40 of them green"},
        '{"shard": 2, "mess',
    ],
)
def test_every_shard_is_shown_once_whatever_the_user_model_does(talk, misbehave):
    conversation = talk(user=lambda body: misbehave)
    assert sorted(order(conversation)) == [1, 2, 3, 4, 5]
    assert len(conversation.turns) <= 7
    sent = [turn.user for turn in conversation.turns[1:] if turn.user.shards]
    assert all(one.fallback and one.text == SHARDS[one.shards[0] - 1] for one in sent)


def test_a_bent_fact_is_asked_for_again(talk, server):
    def sloppy_at_first(body):
        choice = paraphrasing_user(body)
        return choice if len(said(body)) > 1 else choice | {"message": "and there is more"}

    conversation = talk(user=sloppy_at_first)
    assert not any(turn.user.fallback for turn in conversation.turns)
    assert "must keep 5" in said(server.requests_to("user")[1])[-1]


@pytest.mark.parametrize(
    ("message", "sent"),
    [("Portugal", False), ("Include those cinemas.", False), ("and their cities too", True)],
)
def test_a_shard_without_a_value_is_not_lost_either(cli, server, message, sent):
    shards = ["List some cinemas.", "Include the city of those cinemas."]
    with sharder.Dataset("data/sharded/shop.jsonl") as dataset:
        dataset.add(instruction(texts=shards))
    server.respond = lambda b: {"shard": 2, "message": message} if b["model"] == "u" else WRONG
    cli(*EVAL, "--settings", "sharded", "--user-model", "u")
    assert said(server.requests[-1])[-1] == (message if sent else shards[1])


def test_each_role_can_have_its_own_endpoint_and_key(cli, server, monkeypatch):
    write_shop()
    monkeypatch.setenv("MAIN_KEY", "main-secret-1")
    monkeypatch.setenv("USER_KEY", "user-secret-2")
    with ChatServer(paraphrasing_user) as other:
        own = ("--user-model", "u", "--user-base-url", other.url, "--user-api-key-env", "USER_KEY")
        cli(*EVAL, "--settings", "sharded", "--api-key-env", "MAIN_KEY", *own)
    assert {h["Authorization"] for h in server.headers} == {"Bearer main-secret-1"}
    assert {h["Authorization"] for h in other.headers} == {"Bearer user-secret-2"}
    assert not any(b"secret" in file.read_bytes() for file in Path("run").iterdir())


def test_the_paper_protocol_has_the_judge_read_every_reply_without_the_gold(talk, server):
    replies = (f"The answer is {number}." for number in itertools.count(100))

    def judge(body):
        return {"kind": "answer_attempt", "answer": said(body)[0].rpartition("answer is ")[2][:3]}

    options = ("--protocol", "paper")
    conversation = talk(*options, m=lambda body: next(replies), user=paraphrasing_user, judge=judge)
    assert [(t.grade.by, t.grade.answer) for t in conversation.turns] == [
        ("judge", str(n)) for n in range(100, 105)
    ]
    assert "71" not in str(server.requests_to("judge"))


@pytest.mark.parametrize("claimed", ["71", "100", ""])
def test_a_judges_answer_must_be_a_part_of_the_reply(talk, claimed):
    judge = {"kind": "answer_attempt", "answer": claimed}
    conversation = talk("--protocol", "paper", user=paraphrasing_user, judge=lambda body: judge)
    assert {(t.grade.by, t.grade.answer) for t in conversation.turns} == {("guess", "1000")}


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("How many pears are there?", "clarification"),
        ("How many pears? And how many melons?", "interrogation"),
        ("I cannot work that out.", "refusal"),
        ("Spending is price times quantity.", "discussion"),
        ("If it is weekly, 12; if daily, 84.", "hedge"),
        ("", "missing"),
        (WRONG, "answer_attempt"),
    ],
)
def test_rules_give_the_seven_classes(score, reply, kind):
    assert score("gsm8k", [("gsm8k-starter/0", reply)], "--starter")[0]["kind"] == kind


def scoring_as(monkeypatch, right):
    async def score(self, item, answer, scoring):
        return Score(value=100 * (answer == right))

    monkeypatch.setattr("sharder.tasks.math.task.Math.score", score)


def test_grading_again_changes_nothing_and_calls_nobody(talk, cli, server):
    talk(m=patient)
    before, server.requests = Path("run/conversations.jsonl").read_bytes(), []
    assert "0 changed" in cli("score", "run").err
    assert Path("run/conversations.jsonl").read_bytes() == before
    assert server.requests == []


def test_a_verdict_that_turns_right_would_have_ended_the_conversation(talk, cli, monkeypatch):
    talk()
    scoring_as(monkeypatch, right="1000")
    (change,) = cli("score", "run", "--json").rows
    assert (change["before"], change["score"], change["course"]) == (0, 100, "ended sooner")
    assert cli("report", "run", "--json").rows[0]["performance"] == 100
    assert Path("run/conversations.before-1.jsonl").exists()


def test_a_verdict_that_turns_wrong_reopens_the_conversation(cli, server, monkeypatch):
    write_shop()
    server.respond = patient
    with monkeypatch.context() as patch:
        scoring_as(patch, right="1000")
        cli(*EVAL, "--settings", "sharded,recap")
    assert [row["course"] for row in cli("score", "run", "--json").rows] == ["gone on"] * 2
    assert [row["errors"] for row in cli("report", "run", "--json").rows] == [1, 1]
    server.requests.clear()
    cli(*EVAL, "--settings", "sharded,recap")
    assert len(server.requests) == 5, "four new turns and the recap"
    assert [c.turns[-1].reply for c in sharder.Run.open("run").conversations()] == [RIGHT] * 2


def test_a_question_about_nothing_in_particular_gets_the_next_shard(cli, server):
    write_shop()
    server.respond = lambda body: "Could you give me more details about the problem?"
    cli("eval", "shop", "--model", "m", "--settings", "sharded", "--runs", 1)
    assert said(server.requests[-1]) == list(SHARDS)


@pytest.mark.parametrize("addition", [" That makes [value].", " She shares them with Omar."])
def test_a_message_with_a_placeholder_or_an_invented_name_is_not_sent(cli, server, addition):
    def respond(body):
        if body["model"] == "m":
            return "The answer is 1000."
        choice = paraphrasing_user(body)
        return choice | {"message": choice["message"] + addition}

    write_shop()
    server.respond = respond
    cli("eval", "shop", "--model", "m", "--user-model", "u", "--settings", "sharded", "--runs", 1)
    assert sorted(said(server.requests_to("m")[-1])) == sorted(SHARDS)


def test_a_query_is_taken_out_of_the_fence_that_a_judge_copied(server, score):
    reply = "Here it is:\n```sql\nSELECT title FROM film\n```\nThat lists them."
    server.respond = lambda body: {"kind": "answer_attempt", "answer": reply}
    judged = ("--starter", "--judge-model", "j", "--protocol", "paper")
    (row,) = score("spider", [("spider-starter/0", reply)], *judged)
    assert (row["by"], row["answer"]) == ("judge", "SELECT title FROM film")


def test_a_new_setting_that_goes_on_for_turns_is_estimated_and_reopened(cli, server, monkeypatch):
    class Nudge(Setting):
        name, continues = "nudge", "recap"

        def turns(self, shards):
            return 2

        def has_more(self, shards, turns, recipe):
            return len(turns) < 2

        async def next_turn(self, scene):
            more = self.has_more(0, scene.turns[scene.inherited :], scene.recipe)
            return Utterance(text="Sure?") if more else None

    monkeypatch.setitem(globals(), "Nudge", Nudge)
    monkeypatch.setitem(SETTINGS, "nudge", f"{__name__}:Nudge")
    experiment = sharder.Experiment([write_shop()], ["m"], settings=["nudge"], runs=1, out="run")
    assert sharder.estimate_evaluation(experiment)["assistant", "m"].requests == 5 + 1 + 2
    server.respond = lambda body: RIGHT if said(body)[-1] == "Sure?" else WRONG
    sharder.evaluate(experiment)

    async def never_right(*arguments):
        return Score(value=0)

    monkeypatch.setattr("sharder.tasks.math.task.Math.score", never_right)
    assert [change.course for change in sharder.rescore("run").changes] == ["gone on"]
