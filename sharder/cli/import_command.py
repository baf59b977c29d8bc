from pathlib import Path
from typing import Annotated

import typer

from sharder.cli.output import say, suggest
from sharder.support.printing import counted
from sharder.workflows.open_dataset import short_name
from sharder.workflows.paper import import_paper


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A JSON list, or JSON Lines.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, in data/sharded/.")
    ] = None,
    reviewed_by: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Mark the instructions as accepted by this person (not a model).",
        ),
    ] = None,
    path: Annotated[
        Path | None,
        typer.Option("--from", metavar="PATH", help="The folder of Spider's databases."),
    ] = None,
) -> None:
    """Read instructions in the paper's format. Those already in the dataset stay as they are."""
    done = import_paper(file, out, reviewed_by=reviewed_by, search=[path] if path else [])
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
