"""A program written against one release works with the next. `interface.txt` may only grow."""

import dataclasses
import inspect
from pathlib import Path

import pydantic
import pytest

import sharder
from sharder.benchmark.report.results import Difference, Headline, ReportRow
from sharder.benchmark.report.tally import Place
from sharder.benchmark.simulation.conversation import Utterance
from sharder.cli import COMMANDS, _command
from sharder.review.decisions import Done
from sharder.workflows.regrade import Change
from sharder.workflows.score_replies import Scored
from tests.support.shop import RIGHT, write_shop

CONSTRUCTED = {"Dataset", "Episode", "FunctionModel"}
PROMISED = Path(__file__).with_name("interface.txt")
# Of these classes, only what docs/python.md names is public.
PARTLY_PUBLIC = {
    "Row": {"place", "metrics", "ratio"},
    "Run": {"open", "folder", "conversations", "failures"},
    "Report": {"rows", "headlines", "differences", "usage", "notes"},
    "Dataset": {"path", "name", "files", "ids", "get", "add", "update", "refresh", "close"},
    "Attachments": {"add_file", "add_bytes", "find", "path"},
}
INTERNAL = {
    "play",
    "forget",
    "imported",
    "to_line",
    "from_paper",
    "to_paper",
    "at_keyboard",
    "signed",
}
RETURNED = (Change, Difference, Done, Headline, Place, ReportRow, Scored, Utterance)


def arguments(name, function):
    """An argument that can be given by position is promised at that position."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for index, parameter in enumerate(parameters):
        place = f"{index}: " * (parameter.kind == parameter.POSITIONAL_OR_KEYWORD)
        yield f"{name}({place}{parameter.name})"


def members(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("sharder.")]
    names = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    public = {member for member in names - INTERNAL if not member.startswith(("_", "model_"))}
    for member in public & PARTLY_PUBLIC.get(name, public):
        yield f"{name}.{member}"
        if inspect.isroutine(method := getattr(kind, member, None)) and callable(method):
            yield from arguments(f"{name}.{member}", method)


def interface():
    for name in sharder.__all__:
        yield name
        if inspect.isfunction(value := getattr(sharder, name)):
            yield from arguments(name, value)
            continue
        yield from members(name, value)
        is_result = name.endswith("Result") or name == "Report"
        if not is_result and (dataclasses.is_dataclass(value) or name in CONSTRUCTED):
            yield from arguments(name, value)
    for kind in RETURNED:
        yield from members(kind.__name__.removeprefix("Report"), kind)
    for command in COMMANDS:
        flags = (flag for option in _command(command).params for flag in option.opts)
        yield from (f"sharder {command} {flag}" for flag in flags if flag.startswith("-"))


def test_the_interface_is_what_was_promised():
    promised, present = set(PROMISED.read_text().splitlines()), set(interface())
    assert sorted(promised - present) == [], "these were released, so they must stay"
    assert sorted(present - promised) == [], "add these to interface.txt, or make them private"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: sharder.BuildOptions("gsm8k", limit=0),
        lambda: sharder.Resources(0),
        lambda: sharder.Checks(threshold=80),
        lambda: sharder.Experiment("gsm8k", ["m"]),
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
