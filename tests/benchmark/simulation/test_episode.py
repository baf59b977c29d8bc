"""Conversations that other people's code steps through."""

import asyncio
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sharder
from tests.support.chat_server import error, said
from tests.support.internals import SETTINGS
from tests.support.shop import RIGHT, write_shop

EVERY_SETTING = [*sorted(SETTINGS.keys() - {"revised"}), "sharded-1", "sharded-3"]
"""Every one that takes any instruction."""
WRONG = "The answer is 3."


def answer(messages):
    """It asks, guesses and is right by turns, so that conversations take several courses."""
    size = sum(len(message["content"]) for message in messages)
    return ("How many are there?", WRONG, "It may be 4, or 5", RIGHT, WRONG)[size % 5]


def drive(episode, assistant=answer):
    step = episode.step(assistant(episode.reset()))
    while not step.done:
        step = episode.step(assistant(step.messages))
    return step


def helpers(body):
    if body["model"] == "u":
        return {"shard": 0, "message": "I don't know."}
    return {"kind": "hedge", "answer": ""} if body["model"] == "j" else answer(body["messages"])


@pytest.fixture
def shop():
    dataset = sharder.open_dataset(write_shop())
    return dataset, dataset.ids[0]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("gsm8k", {}),
        ("gsm8k", {"user": "u", "judge": "j"}),
        ("gsm8k", {"recipe": sharder.Recipe(final_turn=True, run_to_end=True, hint=True, seed=4)}),
        ("totto", {}),
        ("summhay", {}),
    ],
)
def test_every_setting_gives_the_conversations_that_eval_stores(server, source, options):
    server.respond = helpers
    built = sharder.build(sharder.BuildOptions(source, starter=True, limit=2)).path
    paths = [built, write_shop()] if source == "gsm8k" else [built]
    experiment = sharder.Experiment(paths, ["m"], settings=EVERY_SETTING, runs=2, **options)
    stored = list(sharder.Run.open(sharder.evaluate(experiment).folder).conversations())
    homes = {id: dataset for dataset in map(sharder.open_dataset, paths) for id in dataset.ids}
    assert len(stored) == len(homes) * len(EVERY_SETTING) * 2
    for expected in stored:
        trial = expected.trial
        episode = sharder.Episode(
            homes[trial.id], trial.id, trial.setting, repeat=trial.repeat, **options
        )
        assert drive(episode).score == expected.score
        assert episode.conversation.replace(trial=trial, usage=expected.usage) == expected


def test_a_step_gives_this_turns_grade_and_the_best_score_so_far(shop):
    episode = sharder.Episode(*shop, recipe=sharder.Recipe(run_to_end=True))
    episode.reset()
    steps = [episode.step(reply) for reply in (WRONG, f"<think>Hm.</think>{RIGHT}", WRONG)]
    assert [(s.grade.score, s.score, s.done) for s in steps] == [
        (0, 0, False),
        (100, 100, False),
        (0, 100, False),
    ]
    assert said({"messages": steps[-1].messages}, "assistant") == [WRONG, RIGHT, WRONG]
    assert not Path("runs").exists()


def test_recap_plays_its_sharded_part_first_and_scores_only_the_recap(shop):
    episode = sharder.Episode(*shop, "recap")
    episode.reset()
    step = episode.step(RIGHT)
    assert (step.grade.score, step.score, step.done) == (100, 0, False)
    assert step.messages[-1]["content"].startswith("To recap")
    step = episode.step(WRONG)
    assert (step.score, step.done, step.messages[-1]["content"]) == (0, True, WRONG)


def test_it_works_from_threads_and_from_event_loops(server, shop):
    server.respond = helpers

    def make(_=None):
        return sharder.Episode(*shop, user="u")

    def plain(_=None):
        return drive(make(), lambda messages: WRONG).messages

    async def awaited():
        await (episode := make()).areset()
        while not (step := await episode.astep(WRONG)).done:
            pass
        assert episode.usage["user"].requests > 0
        return step.messages

    async def both():
        return [plain(), *await asyncio.gather(awaited(), awaited())]

    with ThreadPoolExecutor(4) as threads:
        results = [*threads.map(plain, range(8)), *asyncio.run(both()), *asyncio.run(both())]
    assert results == [plain()] * 14


def solve(path, id):
    return drive(sharder.Episode(path, id), lambda messages: RIGHT).score


def test_it_works_in_a_forked_worker(shop):
    arguments = shop[0].path, shop[1]
    assert solve(*arguments) == 100
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(solve, arguments) == 100


def test_a_step_that_fails_can_be_taken_again(server, shop):
    episode = sharder.Episode(*shop, user="u")
    first = episode.reset()
    server.respond = lambda body: error(400, "Not now.")
    with pytest.raises(sharder.SharderError, match="Not now"):
        episode.step(WRONG)
    assert episode.messages == first
    server.respond = helpers
    assert len(episode.step(WRONG).messages) == len(first) + 2


def test_misuse_is_explained(shop):
    with pytest.raises(sharder.SharderError, match="nope"):
        sharder.Episode(shop[0], "nope")
    episode = sharder.Episode(*shop, "full")
    with pytest.raises(sharder.SharderError, match="reset"):
        episode.step(RIGHT)
    first = episode.reset()
    with pytest.raises(sharder.SharderError, match="'text'"):
        episode.step({"text": RIGHT})
    assert episode.step(RIGHT).done
    with pytest.raises(sharder.SharderError, match="is over"):
        episode.step(RIGHT)
    assert episode.reset() == first
