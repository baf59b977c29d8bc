"""The Python API refuses mistakes early, and takes a model of one's own."""

import dataclasses

import pydantic
import pytest

import sharder
from tests.support.shop import RIGHT, write_shop


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: sharder.BuildOptions("gsm8k", limit=0),
        lambda: sharder.Resources(0),
        lambda: sharder.Checks(threshold=80),
        lambda: sharder.Experiment(["gsm8k"], [7]),
        lambda: sharder.Selection(ids="gsm8k/0"),
    ],
)
def test_a_mistaken_option_is_refused_at_once(mistake):
    with pytest.raises(pydantic.ValidationError):
        mistake()


def test_a_model_of_ones_own_is_priced_from_its_tokens():
    @dataclasses.dataclass
    class Own(sharder.Model):
        name: str
        price: sharder.Price

        async def complete(self, request):
            return sharder.Reply.of(RIGHT, input_tokens=0, output_tokens=10)

    model = Own("own", sharder.Price(0, 1000))
    experiment = sharder.Experiment([write_shop()], [model], settings=["full"], runs=3)
    assert sharder.estimate_evaluation(experiment)["assistant", "own"].requests == 3
    assert sharder.evaluate(experiment).usage["assistant"].cost == pytest.approx(0.03)
