"""Choosing the instructions to evaluate."""

from pathlib import Path

import pytest

import sharder
from tests.conftest import write_lines
from tests.workflows.test_choosing import story


@pytest.fixture
def figs(cli):
    rows = [{"question": story(n), "answer": n + 40, "topic": n // 4} for n in range(4, 16)]
    file = write_lines(Path("own.jsonl"), rows)
    cli("build", "custom", "--from", file, "--name", "figs", "--language", "fi")
    cli("review", "figs", *(f"--accept=figs/{n}" for n in range(1, 12)))  # no model reads Finnish
    cli("review", "figs", "--reject", "figs/0", "--reason", "dull")
    return sharder.open_dataset("figs")


def chosen(dataset, seed=0, **choice):
    experiment = sharder.Experiment(
        [dataset],
        [lambda messages: "Hm."],
        settings=["full"],
        runs=1,
        recipe=sharder.Recipe(seed=seed),
        **choice,
    )
    run = sharder.Run.open(sharder.evaluate(experiment, sharder.Resources(1)).folder)
    played = {conversation.trial.id for conversation in run.conversations()}
    return [id for id in dataset.ids if id in played]


def test_a_sample_is_of_fit_instructions_and_spread_over_subjects(figs):
    samples = [chosen(figs, seed, sample=3) for seed in range(8)]
    assert all([figs[id].meta["subject"] for id in ids] == list("123") for ids in samples)
    assert not any("figs/0" in ids for ids in samples)
    assert len(set(map(tuple, samples))) > 1


def test_ids_are_never_left_out_unseen(figs):
    assert chosen(figs, ids=["figs/11", "1"]) == ["figs/1", "figs/11"]
    for ids, message in {("1", "99"): "99, which is in none", ("0",): "rejected in review"}.items():
        with pytest.raises(sharder.SharderError, match=message):
            chosen(figs, ids=ids)


def test_a_language_without_translations_is_pointed_out(figs, cli, server):
    outcome = cli("eval", "figs", "--model", "m", "--settings", "concat", "--runs", 1, "--limit", 1)
    assert " fi." in outcome.err and "--wording" in outcome.err
