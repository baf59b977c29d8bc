from dataclasses import fields
from typing import Annotated

from typer import Argument

from sharder.cli.flags import Without
from sharder.cli.output import progress_bar, say, suggest
from sharder.sources.base import OwnData, Selection
from sharder.sources.loading import fetch
from sharder.sources.registry import SOURCES

_ONLY_FOR_READING = Without("seed", "ids", "options", *(field.name for field in fields(OwnData)))


def command(
    source: Annotated[str, Argument(metavar="SOURCE", help=", ".join(SOURCES) + ".")],
    selection: Annotated[Selection, _ONLY_FOR_READING],
) -> None:
    """Download a source into data/raw/."""
    with progress_bar() as progress:
        folder = fetch(source, selection, progress)
    say(f"{source} is in {folder}.")
    chosen = {"--split": selection.split, "--subset": selection.subset}
    suggest("build", source, *(word for pair in chosen.items() if pair[1] for word in pair))
