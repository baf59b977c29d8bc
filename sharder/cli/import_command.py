from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from sharder.benchmark.simulation.settings import Imported
from sharder.cli.flags import AsJson, Without, typed_flags
from sharder.cli.output import console, emit, progress_bar, say, say_usage, suggest, table
from sharder.cli.servers import USER_FIELDS, Servers
from sharder.jobs.options import Resources
from sharder.records import Json
from sharder.support.printing import counted
from sharder.workflows.import_logs import Importing, LogsResult, import_logs
from sharder.workflows.open_dataset import short_name
from sharder.workflows.paper import ImportResult, import_paper

MOST_ROWS = 50


def command(
    ctx: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Logs or folders of logs, or else instructions."),
    ],
    options: Importing,
    servers: Annotated[Servers, Without("params", *USER_FIELDS)],
    resources: Annotated[Resources, Without("batch", "ray")],
    dataset: Annotated[
        str | None,
        typer.Option(
            "--dataset",
            metavar="DATASET",
            help="The logs' instructions: a dataset, or a file in the paper's format.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="By default, in runs/ or data/sharded/.")
    ] = None,
    reviewed_by: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Mark the instructions as accepted by this person (not a model).",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a run from logs of conversations, or a dataset from instructions in the paper's format.

    What was imported before stays as it is.
    """
    if dataset is None:
        if len(files) > 1 or typed_flags(ctx) & {"--setting", "--model-name", "--json"}:
            raise typer.BadParameter("logs need --dataset, and instructions come in one file")
        done = import_paper(files[0], out, reviewed_by=reviewed_by, search=options.search)
        _show_instructions(done, reviewed_by)
        return
    if reviewed_by:
        raise typer.BadParameter("--reviewed-by is for instructions, and not for logs")
    with progress_bar() as progress:
        result = import_logs(files, dataset, out, options, replace(resources, progress=progress))
    _show_logs(result, as_json)


def _show_logs(result: LogsResult, as_json: bool) -> None:
    rows = result.verdicts
    kept = f" It had {result.already_done:,} more already." if result.already_done else ""
    say(f"Imported {counted(len(rows), 'conversation')} into {result.folder}.{kept}")
    for name, number in Counter(row["setting"] for row in rows).items():
        if (theirs := name.removeprefix(Imported.PREFIX)) != name:
            say(
                f"{theirs} ({number:,}) is kept as a condition of its own. If it is one of ours, "
                f"import it into a new run with --setting {theirs.partition(' (')[0]}=sharded."
            )
    say_usage(result.usage)
    differing = [row for row in rows if row["differs"]]
    if judged := sum(row["log_score"] is not None for row in rows):
        say(f"Our scores differ from the logs' in {len(differing):,} of {judged:,}.")
    if as_json:
        for row in rows:
            emit(row)
    elif differing:
        columns = ["log", "id", ">theirs", ">ours", ">turn", "their answer", "our answer"]
        title = f"The first {MOST_ROWS}; `sharder show --json` has all" * (
            len(differing) > MOST_ROWS
        )
        console().print(table(columns, map(_cells, differing[:MOST_ROWS]), title))
    suggest("report", result.folder)


def _cells(row: Json) -> list[object]:
    scores = ("none" if one is None else f"{one:.0f}" for one in (row["log_score"], row["score"]))
    answers = (" ".join((row[name] or "–").split())[:30] for name in ("log_answer", "answer"))
    return [row["log_id"], row["id"], *scores, row["turn"], *answers]


def _show_instructions(done: ImportResult, reviewed_by: str | None) -> None:
    kept = f" It had {done.already_done:,} of them already." if done.already_done else ""
    say(f"Imported {counted(done.added, 'instruction')} into {done.dataset.path}.{kept}")
    if reviewed_by:
        say("These now count as reviewed by a person, and `publish` will say so in the card.")
    if done.differing:
        edited = counted(len(done.differing), "instruction")
        say(f"Your edits of {edited}, such as {done.differing[0]}, are kept.")
    if done.missing:
        say(
            f"Grading will need {counted(len(done.missing), 'file')} not found here, such as "
            f"{done.missing[0]}. Get them with `sharder fetch`, or name their folder with --from.",
            "yellow",
        )
    name = short_name(done.dataset.path)
    if done.pending:
        say(f"Pending review: {done.pending:,}. If a person has reviewed them, give --reviewed-by.")
        suggest("validate", name)
    else:
        suggest("eval", name, "--model", "MODEL")
