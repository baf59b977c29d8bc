"""What the commands `fork` and `explain` share."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, TypeVar

import typer

from sharder.benchmark.runs.folder import Run
from sharder.cli.output import say
from sharder.cli.servers import Servers
from sharder.models.spec import PYTHON
from sharder.workflows.replaying import Replaying

R = TypeVar("R", bound=Replaying)

RunName = Annotated[str, typer.Argument(metavar="RUN", help="Its folder, or its name in runs/.")]
Assistant = Annotated[
    str | None,
    typer.Option(
        metavar="MODULE:NAME",
        help="A Python function, in place of --model.",
        rich_help_panel="The models",
    ),
]


def with_models(options: R, run: str, servers: Servers, assistant: str | None) -> R:
    """The run's own are looked up as if they were typed, so that labels and keys apply to them."""
    if assistant:
        options = replace(options, models=[servers.spec(PYTHON + assistant, "--assistant")])
    return options.filled(Run.open(run).manifest(), servers.spec)


def exit_on(failures: Counter[str]) -> None:
    if failures:
        say(f"{failures.total():,} failed. The same command retries them.", "red")
        for cause, number in failures.most_common(10):
            say(f"  {number:,} × {cause}", "red")
        raise typer.Exit(1)
