"""A run that was graded by an earlier version of a task is graded again before it goes on."""

import pytest

import sharder
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Failure
from sharder.tasks.base import Reading
from sharder.tasks.math.task import Math
from sharder.workflows.regrade import regraded
from tests.support.shop import RIGHT, WRONG, write_shop

RUN = Run("runs/shop")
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
            earlier.setattr(Math, "version", 0)
            earlier.setattr(Math, "extract", lambda *_: reading)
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
    monkeypatch.setattr(Math, "unscorable", lambda _, item: "no proof" * (item.id == "shop/0"))
    write_shop(2)
    assert "1 with no proof" in cli(*COMMAND).err
    cli("validate", "shop", "--model", "m", "--runs", 1, code=None)
    assert "Stall 0" not in str(server.requests)
    assert [one.trial.id for one in RUN.conversations()] == ["shop/1"]


def regrade(**options):
    with RUN.writing() as writer, regraded(writer, **options):
        return list(RUN.conversations())


def test_a_corrected_score_costs_no_request_and_is_reported(old_run, cli, server, capsys):
    old_run(RIGHT, Reading("1"))
    assert [conversation.score for conversation in regrade()] == [100]
    told = " ".join(capsys.readouterr().err.split())
    assert "1 score higher" in told and "conversations.before-1.jsonl" in told
    cli(*COMMAND)
    assert not server.requests


def test_a_run_that_is_up_to_date_or_new_is_left_alone(old_run, capsys):
    with RUN.writing() as writer, regraded(writer) as same:
        assert same is writer
    old_run(RIGHT, Reading("71"))
    regrade()
    assert "No score changed" in " ".join(capsys.readouterr().err.split())
    with RUN.writing() as writer, regraded(writer) as same:
        assert same is writer


def test_a_conversation_that_ended_on_a_wrong_answer_is_played_on(old_run, cli, server):
    old_run(WRONG, Reading("71"))
    (stored,) = RUN.conversations()
    with RUN.writing() as writer, regraded(writer) as writer:
        assert not writer.is_done(stored.trial)
        writer.add(Failure(trial=stored.trial, cause="the new writer reaches the files"))
    cli(*COMMAND)
    assert [(one.score, len(one.turns)) for one in RUN.conversations()] == [(0, 5)]
    assert len(server.requests) == 4


def test_the_new_writer_adds_to_the_new_file(old_run):
    old_run(RIGHT, Reading("1"))
    (stored,) = RUN.conversations()
    second = stored.replace(trial=stored.trial.replace(repeat=1))
    with RUN.writing() as writer, regraded(writer) as writer:
        writer.add(second)
        assert writer.finished(stored.trial).score == 100
    assert [one.trial.repeat for one in RUN.conversations()] == [0, 1]


def test_a_stored_judgement_stands_without_the_judge_being_asked(old_run, server):
    judgement = {"kind": "answer_attempt", "answer": "71"}
    old_run("It is 9, or so, not 71 \u2212 0.", Reading(None, sure=False), JUDGED, judgement)
    (turn,) = regrade(judge="j")[0].turns
    assert (turn.grade.by, turn.grade.score, server.requests) == ("judge", 100, [])


@pytest.mark.parametrize(
    ("reply", "requests"), [("It might be 71.", 0), ("So 5 coins are left of the 71.", 1)]
)
def test_the_judge_is_asked_only_before_a_guess_reopens_a_conversation(
    old_run, server, reply, requests
):
    old_run(reply, Reading("71"), JUDGED, {"kind": "answer_attempt", "answer": "71"})
    assert [conversation.score for conversation in regrade(judge="j")] == [100]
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
