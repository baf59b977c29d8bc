from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Annotated

from typer import Argument, Option

from sharder.benchmark.report.marks import Mark, symbols
from sharder.benchmark.runs.branches import Branches
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Conversation
from sharder.benchmark.simulation.registry import setting_order
from sharder.cli.flags import AsJson
from sharder.cli.instruction_view import branch_view, conversation_view, instruction_view
from sharder.cli.output import console, emit, say, suggest, table
from sharder.errors import SharderError
from sharder.workflows.open_dataset import is_dataset, open_dataset


def command(
    target: Annotated[str, Argument(metavar="DATASET-OR-RUN")],
    id: Annotated[str | None, Argument(metavar="[ID]", help="An instruction's id.")] = None,
    setting: Annotated[
        str | None, Option(metavar="NAME", help="In a run, only this setting.")
    ] = None,
    model: Annotated[str | None, Option(metavar="M", help="In a run, only this model.")] = None,
    repeat: Annotated[
        int | None,
        Option("--repeat", "--run", min=1, metavar="N", help="In a run, only this repeat."),
    ] = None,
    reasoning: Annotated[
        bool, Option("--reasoning", help="Show the model's reasoning in full.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show one instruction of a dataset, or its conversations in a run.

    With no id, it shows a dataset's first instruction, or lists a run's.
    """
    if is_dataset(target) or (run := Run.find(target)) is None:
        _show_instruction(target, id, as_json)
        return

    def wanted(conversation: Conversation) -> bool:
        trial = conversation.trial
        filters = zip(
            (id, setting, model, repeat),
            (trial.id, trial.setting, trial.model, trial.repeat + 1),
            strict=True,
        )
        return all(asked in (None, value) for asked, value in filters)

    conversations = filter(wanted, run.conversations())
    if as_json:
        for conversation in conversations:
            emit(conversation.model_dump(mode="json"))
    elif id is None:
        _list(run, conversations)
    else:
        _show_conversations(run, id, list(conversations), reasoning)


def _show_instruction(name: str, id: str | None, as_json: bool) -> None:
    dataset = open_dataset(name)
    if not len(dataset):
        raise SharderError(f"{dataset.path} is empty.")
    instruction = dataset[id or dataset.ids[0]]
    if as_json:
        emit(instruction.model_dump(mode="json"))
    else:
        console().print(*instruction_view(instruction), sep="\n")
    suggest("review", name)


def _list(run: Run, conversations: Iterable[Conversation]) -> None:
    """A table for each model."""
    scores = defaultdict[str, dict[str, dict[str, list[float | None]]]](dict)
    for one in conversations:
        trial = one.trial
        scores[trial.model].setdefault(trial.id, {}).setdefault(trial.setting, []).append(one.score)
    order = {id: place for place, id in enumerate(run.contents())}
    for model, instructions in scores.items():
        settings = sorted(
            {name for row in instructions.values() for name in row}, key=setting_order
        )
        rows = [
            [id, *(_mean(row.get(name, [])) for name in settings)]
            for id, row in sorted(instructions.items(), key=lambda pair: order[pair[0]])
        ]
        columns = ["id", *(f">{name}" for name in settings)]
        console().print(table(columns, rows, f"Mean scores of {model}"))
    suggest("show", run.folder, next((id for ids in scores.values() for id in ids), "ID"))


def _mean(scores: list[float | None]) -> str:
    known = [score for score in scores if score is not None]
    return (f"{fmean(known):.0f}" if known else "–") + symbols([Mark.MISSING] * (None in scores))


def _show_conversations(
    run: Run, id: str, conversations: list[Conversation], reasoning: bool
) -> None:
    versions = [s.instruction for s in run.snapshots() if s.instruction.id == id]
    if not versions:
        raise SharderError(f"{run.folder} has no instruction {id}. List them without an id.")
    console().print(*instruction_view(versions[-1]), sep="\n")
    conversations.sort(
        key=lambda c: (c.trial.model, c.trial.repeat, setting_order(c.trial.setting))
    )
    out, branches = console(), Branches(run)
    for one in conversations:
        out.print(*conversation_view(one, reasoning, branches.explanation(one)), sep="\n")
        probes = defaultdict[str, list[float | None]](list)
        for branch in branches.of(one):
            if branch.by == "fork":
                out.print(*branch_view(branch, reasoning), sep="\n")
            else:
                probes[str(branch.fork)].append(branch.score)
        if probes:
            rows = [[change, len(scores), _mean(scores)] for change, scores in probes.items()]
            out.print(table(["what explain tried", ">branches", ">score"], rows))
    if not conversations:
        say("No finished conversation matches.")
    suggest("report", run.folder)
