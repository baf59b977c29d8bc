from dataclasses import replace
from statistics import fmean
from typing import Annotated

import typer

from sharder.cli.flags import AsJson, Without
from sharder.cli.instruction_view import branch_view
from sharder.cli.output import console, emit, progress_bar, say, say_usage, suggest
from sharder.cli.replaying import Assistant, RunName, exit_on, with_models
from sharder.cli.servers import Servers
from sharder.jobs.options import Resources
from sharder.support.printing import counted
from sharder.workflows.fork import Forking, fork


def command(
    run: RunName,
    id: Annotated[str, typer.Argument(metavar="ID", help="An instruction's id.")],
    options: Forking,
    servers: Servers,
    resources: Annotated[Resources, Without("ray")],
    assistant: Assistant = None,
    as_json: AsJson = False,
) -> None:
    """Drop or replace one reply, and play the rest again with the user's turns as they were."""
    options = with_models(options, run, servers, assistant)
    with progress_bar() as progress:
        result = fork(run, id, options, replace(resources, progress=progress))
    parent, scores = result.parent, [b.score for b in result.branches if b.score is not None]
    for branch in result.branches:
        if as_json:
            flat = branch.trial.model_dump(exclude={"content"}) | {"parent_score": parent.score}
            emit(flat | branch.model_dump(mode="json", exclude={"trial", "parent", "by"}))
        else:
            console().print(*branch_view(branch), sep="\n")
    if scores:
        before = "had no score" if parent.score is None else f"scored {parent.score:.0f}"
        say(
            f"Repeat {parent.trial.repeat + 1} of {parent.trial.setting} {before}. With "
            f"{result.branches[0].fork}, it scores {fmean(scores):.0f} over "
            f"{counted(len(scores), 'branch')}.",
            "bold",
        )
    say_usage(result.usage)
    suggest("show", run, id, "--setting", parent.trial.setting, "--repeat", parent.trial.repeat + 1)
    exit_on(result.failures)
