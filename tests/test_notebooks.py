"""What a person in a notebook hands over, and gets back."""

import asyncio
import multiprocessing

import datasets
import pandas as pd
import pytest

import sharder
from tests.support.chat_server import said
from tests.support.shop import RIGHT, WRONG, patient, write_shop

ROWS = [
    {
        "question": f"Mina has {n} red pens. She buys 4 blue pens. She gives 2 pens away. "
        "How many pens does she have now?",
        "answer": n + 2,
    }
    for n in (7, 9)
]


def waits(messages):
    return patient({"messages": messages})


class Stubborn:
    async def __call__(self, messages):
        return WRONG


def evaluate(*models, **options):
    options = {"settings": ["full", "sharded"], "runs": 2} | options
    return sharder.evaluate(sharder.Experiment([write_shop(2)], models, **options)).folder


@pytest.mark.parametrize("kind", [list, pd.DataFrame, datasets.Dataset.from_list])
def test_rows_in_memory_are_built_once(kind):
    first = sharder.build(kind(ROWS))
    frame = sharder.open_dataset(first.path).to_pandas()
    assert list(frame.full) == [row["question"] for row in ROWS] and frame.usable.all()
    assert (first.passed, sharder.build(kind(ROWS)).already_done) == (2, 2)


def test_columns_and_a_name_can_be_chosen():
    rows = [{"text": row["question"], "n": row["answer"], "other": 1} for row in ROWS]
    selection = sharder.Selection(name="pens", instruction_column="text", answer_column="n")
    dataset = sharder.open_dataset(
        sharder.build(sharder.BuildOptions(rows, selection=selection)).path
    )
    assert [(one.id, one.gold["answer"]) for one in dataset] == [("pens/0", "9"), ("pens/1", "11")]


def test_any_callable_is_a_model():
    frame = sharder.make_report(evaluate(waits, Stubborn(), lambda _: RIGHT)).to_pandas()
    scores = frame[frame.setting == "sharded"].set_index("model").performance
    assert dict(scores) == {"waits": 100, "Stubborn": 0, "lambda": 100}


def test_two_callables_of_one_name_are_never_pooled():
    with pytest.raises(sharder.SharderError, match="lambda"):
        evaluate(lambda _: RIGHT, lambda _: WRONG)


def test_a_run_is_a_table_of_conversations():
    frame = sharder.Run.open(evaluate(waits)).to_pandas()
    assert dict(frame.groupby("setting").turns.sum()) == {"full": 4, "sharded": 20}
    assert set(frame.score) == {100}
    assert said({"messages": frame.messages[0]}, "assistant")[-1] == RIGHT


def test_it_works_where_a_loop_is_running():
    async def cell():
        return sharder.make_report(evaluate(waits))

    assert set(pd.DataFrame(asyncio.run(cell()).rows).performance) == {100}


def test_an_async_model_may_step_an_episode_of_its_own():
    async def rehearses(messages):
        (episode := sharder.Episode("shop", "shop/0", "full")).reset()
        return RIGHT if episode.step(RIGHT).score else WRONG

    assert set(sharder.Run.open(evaluate(rehearses, settings=["full"])).to_pandas().score) == {100}


@pytest.mark.parametrize("error", [SystemExit, StopIteration, asyncio.CancelledError])
def test_whatever_a_callable_raises_only_fails_its_conversation(error):
    def raising(messages):
        raise error

    experiment = sharder.Experiment([write_shop()], [raising], settings=["full"], runs=2)
    assert sharder.evaluate(experiment).failures.total() == 2


def test_a_model_that_exits_leaves_sharder_working():
    class Exits(sharder.Model):
        name = "exits"

        async def complete(self, request):
            raise SystemExit(3)

    with pytest.raises(SystemExit):
        evaluate(Exits())
    assert len(sharder.Run.open(evaluate(waits, out="next")).to_pandas()) == 8


def test_a_forked_child_evaluates_too():
    evaluate(waits)
    child = multiprocessing.get_context("fork").Process(
        target=evaluate, args=[waits], kwargs={"out": "child"}, daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
