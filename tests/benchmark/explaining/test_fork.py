"""`sharder fork` and `Episode.fork`."""

import pytest

import sharder
from tests.conftest import read_lines
from tests.support.chat_server import said
from tests.support.known_assistants import answer, heard
from tests.support.lost_assistants import Assumes, Lost, crates, write_crates

TEXTS = [shard["text"] for shard in crates(0)["shards"]]
RIGHT = answer(crates(0)["gold"]["answer"])


def fork(cli, *options, code=0):
    return cli("fork", "run", "crates/0", "--json", *options, code=code).rows


def test_a_replaced_reply_rescues_and_the_users_turns_stay_as_they_were(cli, server, lose):
    lose(Assumes(2))
    before = cli("report", "run", "--details").out
    rows = fork(cli, "--turn=2", "--reply=How many has van E?", "--runs=3")
    assert [(row["parent_score"], row["score"]) for row in rows] == [(0, 100)] * 3
    assert len(server.requests) == 3 * 4
    assert all(said(body) == TEXTS[: len(said(body))] for body in server.requests)
    assert {said(body, "assistant")[1] for body in server.requests} == {"How many has van E?"}
    assert cli("report", "run", "--details").out == before
    assert cli("show", "run", "crates/0").out.count("reply 2 replaced · score 100") == 3
    assert len(fork(cli, "--turn=2", "--reply=How many has van E?", "--runs=4")) == 4
    assert len(server.requests) == 4 * 4
    cli("export", "run", "--format=rescues", "--out=pairs.jsonl")
    assert [row["chosen"][0]["content"] for row in read_lines("pairs.jsonl")] == [
        "How many has van E?"
    ]


def test_a_dropped_reply_joins_the_turns_around_it(cli, server, lose):
    lose(Assumes(5), "--temperature=0", "--final-turn")
    [row] = fork(cli, "--turn=5", "--drop")
    assert row["score"] == 100
    assert [said(body) for body in server.requests] == [[*TEXTS[:4], "\n\n".join(TEXTS[4:])]]


def test_with_no_change_the_reply_is_sampled_again(cli, server, lose):
    lose(Assumes(2))
    assert [row["score"] for row in fork(cli, "--turn=6")] == [0] * 5
    assert len(server.requests) == 5


def test_a_reply_that_is_put_in_earns_nothing(cli, server, lose):
    lose(Assumes(1))
    assert [row["score"] for row in fork(cli, "--turn=3", f"--reply={RIGHT}", "--runs=1")] == [0]


def test_a_branch_may_outlast_a_parent_that_ended_early(cli, server, lose):
    sound = Lost()
    lose(lambda messages: RIGHT if len(heard(messages)) == 2 else sound(messages))
    [row] = fork(cli, "--turn=2", "--reply=Go on.", "--runs=1")
    assert [turn["user"]["text"] for turn in row["turns"]] == TEXTS[2:] and row["score"] == 100


@pytest.mark.parametrize("setting", ["snowball", "recap", "revised"])
def test_every_setting_replays_its_own_turns(cli, server, lose, setting):
    lose(lambda messages: "Go on.", settings=setting, count=1)
    [parent] = sharder.Run("run").conversations()
    server.respond = lambda body: RIGHT if len(said(body)) in (2, len(parent.turns)) else "Hm."
    [row] = fork(cli, "--turn=3", "--reply=Well.", "--runs=1")
    assert said(server.requests[-1]) == [turn.user.message for turn in parent.turns]
    assert row["score"] == 100


@pytest.mark.parametrize(
    "options",
    [
        ["--turn=7"],
        ["--turn=0"],
        [],
        ["--turn=6", "--drop"],
        ["--turn=6", "--reply=x"],
        ["--turn=2", "--drop", "--reply=x"],
        ["--turn=2", "--repeat=2"],
        ["--turn=2", "--setting=recap"],
    ],
)
def test_a_fork_that_cannot_be_played_is_refused(cli, server, lose, options):
    lose(Assumes(2), count=1)
    fork(cli, *options, code=2)
    assert not server.requests


@pytest.fixture
def episode(workspace):
    """The assistant has asked for van E, and so been told of it first."""
    episode = sharder.Episode(write_crates(workspace / "crates.jsonl", 1), "crates/0")
    episode.reset()
    for reply in ("Which van has 155 crates?", "Go on.", "Go on."):
        episode.step(reply)
    return episode


def test_an_episodes_fork_goes_on_alone(episode):
    before, branch = episode.messages, episode.fork()
    assert branch.messages == before
    assert branch.step(RIGHT).done and branch.conversation.score == 100
    assert episode.messages == before and not episode.step("Go on.").done


def test_a_fork_at_a_turn_pins_what_the_user_has_said_since(episode):
    told, branch = heard(episode.messages), episode.fork(1)
    assert heard(branch.messages) == TEXTS[:1] and told != TEXTS[:4]
    steps = [branch.step("Go on.") for _ in range(6)]
    assert heard(steps[-1].messages)[:4] == told and steps[-1].done
    assert sorted(heard(steps[-1].messages)) == sorted(TEXTS)
    assert heard(episode.fork(2, drop=True).messages) == [told[0], f"{told[1]}\n\n{told[2]}"]
    with pytest.raises(sharder.SharderError):
        episode.fork(4)
