"""A run that was graded by an earlier version of a task is graded again before it goes on."""

import pytest

import sharder
from sharder import Reading
from tests.support.internals import alter_task
from tests.support.shop import RIGHT, WRONG, write_shop

RUN = sharder.Run("runs/shop")
COMMAND = (
    "eval",
    "shop",
    "--model",
    "m",
    "--settings",
    "sharded",
    "--runs",
    1,
    "--out",
    RUN.folder,
)
JUDGED = (*COMMAND, "--judge-model", "j")


@pytest.fixture
def old_run(cli, server, monkeypatch):
    """Makes a run under an earlier version that read every reply as `reading`."""

    def make(reply, reading, command=COMMAND, judgement=None):
        write_shop()
        server.respond = lambda body: judgement if body["model"] == "j" else reply
        with monkeypatch.context() as earlier:
            alter_task(earlier, "math", version=0, extract=lambda *_: reading)
            cli(*command)
        server.requests.clear()

    return make


def test_a_report_marks_old_grades_until_they_are_renewed(cli, old_run):
    old_run(RIGHT, Reading("71"))
    assert cli("report", RUN.folder, "--json").rows[0]["performance_marks"] == ["old_grader"]
    cli("score", RUN.folder)
    assert cli("report", RUN.folder, "--json").rows[0]["performance_marks"] == []


def test_what_can_get_no_score_loses_it_and_is_not_paid_for(cli, server, old_run, monkeypatch):
    old_run(RIGHT, Reading("71"))
    alter_task(monkeypatch, "math", unscorable=lambda _, item: "no proof" * (item.id == "shop/0"))
    write_shop(2)
    assert "1 with no proof" in cli(*COMMAND).err
    cli("validate", "shop", "--model", "m", "--runs", 1, code=None)
    assert "Stall 0" not in str(server.requests)
    assert [one.trial.id for one in RUN.conversations()] == ["shop/1"]


def test_a_corrected_score_costs_no_request_and_the_old_one_is_kept(old_run, cli, server):
    old_run(RIGHT, Reading("1"))
    assert "conversations.before-1.jsonl" in cli(*COMMAND).err
    assert [one.score for one in RUN.conversations()] == [100] and not server.requests
    assert '"score":0.0' in (RUN.folder / "conversations.before-1.jsonl").read_text()


def test_a_run_is_graded_again_only_once(old_run, cli):
    old_run(RIGHT, Reading("71"))
    assert ["graded again" in cli(*COMMAND).err for _ in range(2)] == [True, False]
    assert not list(RUN.folder.glob("*.before-*"))


def test_a_conversation_that_ended_on_a_wrong_answer_is_played_on(old_run, cli, server):
    old_run(WRONG, Reading("71"))
    cli(*COMMAND)
    assert [(one.score, len(one.turns)) for one in RUN.conversations()] == [(0, 5)]
    assert len(server.requests) == 4


def test_new_conversations_join_those_that_were_graded_again(old_run, cli):
    old_run(RIGHT, Reading("1"))
    cli(*COMMAND, "--runs", 2)
    assert [(one.trial.repeat, one.score) for one in RUN.conversations()] == [(0, 100), (1, 100)]


def test_a_stored_judgement_stands_without_the_judge_being_asked(old_run, cli, server):
    judgement = {"kind": "answer_attempt", "answer": "71"}
    old_run("It is 9, or so, not 71 \u2212 0.", Reading(None, sure=False), JUDGED, judgement)
    cli(*JUDGED)
    (turn,) = next(RUN.conversations()).turns
    assert (turn.grade.by, turn.grade.score, server.requests) == ("judge", 100, [])


@pytest.mark.parametrize(
    ("reply", "requests"), [("It might be 71.", 0), ("So 5 coins are left of the 71.", 1)]
)
def test_the_judge_is_asked_only_before_a_guess_reopens_a_conversation(
    old_run, cli, server, reply, requests
):
    old_run(reply, Reading("71"), JUDGED, {"kind": "answer_attempt", "answer": "71"})
    cli(*JUDGED)
    assert [conversation.score for conversation in RUN.conversations()] == [100]
    assert len(server.requests) == requests


def test_grading_again_records_the_new_judges_parameters_and_endpoint(cli, server):
    write_shop()
    server.respond = lambda body: RIGHT
    cli(*COMMAND)
    judge = sharder.ModelSpec("j", label="strict", params={"top_p": 0.5})
    sharder.rescore(RUN, judge=judge)
    manifest = RUN.manifest()
    assert manifest.parameters == {"strict": {"top_p": 0.5}}
    assert (manifest.model_names, manifest.endpoints["strict"]) == ({"strict": "j"}, server.url)
