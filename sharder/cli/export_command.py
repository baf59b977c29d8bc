from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from sharder.benchmark.runs.export import (
    ExportFilter,
    export_chats,
    export_lost,
    export_pairs,
    export_preferences,
    export_rescues,
    refuse_file_of_a_run,
)
from sharder.benchmark.runs.folder import Run
from sharder.cli.flags import (
    typed_flags,
)
from sharder.cli.output import say, suggest
from sharder.support.printing import counted
from sharder.workflows.open_dataset import is_dataset
from sharder.workflows.paper import export_paper

RunFormat = Literal["chats", "preferences", "pairs", "rescues", "lost"]

_FOR_RUNS = {"--format", "--model", "--setting", "--min-score", "--max-score", "--reasoning"}
_ROWS = {
    "chats": (export_chats, "conversation"),
    "preferences": (export_preferences, "preference pair"),
    "pairs": (export_pairs, "pair"),
    "rescues": (export_rescues, "preference pair"),
}
_NEEDS = {
    "chats": "No conversation with a score passes the filters.",
    "preferences": "A pair needs two repeats of an instruction with different scores.",
    "pairs": "A pair needs a Full reply that scored above 0, and a conversation with every shard.",
    "rescues": "A pair needs a reply that `sharder explain` or `sharder fork` has improved on.",
    "lost": "No instruction is solved in Full and lost in Sharded, so no file was written.",
}


def command(
    ctx: typer.Context,
    target: Annotated[str, typer.Argument(metavar="DATASET-OR-RUN")],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    only: ExportFilter,
    format: Annotated[
        RunFormat,
        Option(
            help="What to write of a run. chats: whole conversations. preferences: a better and a "
            "worse reply. pairs: a Sharded conversation with the reply from Full. "
            "rescues: a reply that was to blame, and what rescued it. lost: a dataset "
            "of the instructions that are solved in Full and lost in Sharded."
        ),
    ] = "chats",
    reasoning: Annotated[
        bool, Option("--reasoning", help="Keep the model's reasoning with its replies.")
    ] = False,
) -> None:
    """Write a run as training data, or a dataset in the paper's format."""
    wants_a_run = bool(typed_flags(ctx) & _FOR_RUNS)
    if wants_a_run and is_dataset(target):
        raise typer.BadParameter(f"{target} is a dataset, and only a run takes those options")
    if not wants_a_run and (is_dataset(target) or not Run.find(target)):
        _export_dataset(target, out)
        return
    only = replace(only, settings=[name.lower() for name in only.settings])
    if format == "lost":
        written, noun = export_lost(target, out, only=only), "instruction"
    else:
        export, noun = _ROWS[format]
        written = export(target, out, only=only, reasoning=reasoning)
    if written or format != "lost":
        say(f"Wrote {counted(written, noun)} to {out}.")
    if not written:
        say(_NEEDS[format], "yellow")
    suggest(*(("status", out) if written and format == "lost" else ("report", target)))


def _export_dataset(target: str, out: Path) -> None:
    refuse_file_of_a_run(out)
    done = export_paper(target, out)
    say(f"Wrote {counted(done.written, 'instruction')} to {out}.")
    if done.flagged:
        say(
            f"Left out {done.flagged:,} that failed a check, or are undecided or disputed. Accept "
            f"them in `sharder review {target} --flagged`.",
            "yellow",
        )
    if done.rejected:
        say(f"Left out {counted(done.rejected, 'rejected instruction')}.")
    suggest("publish", target, "--repo", "USER/NAME")
