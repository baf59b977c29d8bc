from collections import Counter
from dataclasses import replace
from typing import Annotated

from sharder.benchmark.runs.branches import Explanation
from sharder.cli.flags import AsJson, DryRun, Without
from sharder.cli.instruction_view import explained_view
from sharder.cli.output import console, emit, progress_bar, say, say_usage, suggest, table
from sharder.cli.replaying import Assistant, RunName, exit_on, with_models
from sharder.cli.servers import USER_FIELDS, Servers
from sharder.cli.summaries import show_forecast
from sharder.jobs.options import Resources
from sharder.records import Json
from sharder.support.printing import counted
from sharder.workflows.estimate import estimate_explanation
from sharder.workflows.explain import Explaining, ExplainResult, explain


def command(
    run: RunName,
    options: Annotated[Explaining, Without("user")],
    servers: Annotated[Servers, Without(*USER_FIELDS)],
    resources: Annotated[Resources, Without("ray")],
    assistant: Assistant = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Replay lost conversations with parts taken out, to find the turn and sentence to blame."""
    options = with_models(options, run, servers, assistant)
    if dry_run:
        forecast = estimate_explanation(run, options, batch=resources.batch)
        show_forecast(forecast, "that each conversation takes the usual number of requests")
        return
    with progress_bar() as progress:
        result = explain(run, options, replace(resources, progress=progress))
    if not result.lost:
        say("There is nothing to explain: no conversation is lost that the model solves at once.")
        return
    say(f"Explained {len(result.explained):,} of {counted(result.lost, 'lost conversation')}.")
    say_usage(result.usage)
    if as_json:
        for one in result.explained:
            emit(_row(one.explanation))
    elif result.explained:
        _show(result)
    suggest("report", run, "--html", "report.html")
    exit_on(result.failures)


def _row(one: Explanation) -> Json:
    fields = {"turn", "cause", "quote", "loss", "requests"}
    return one.trial.model_dump(exclude={"content"}) | one.model_dump(mode="json", include=fields)


def _show(result: ExplainResult) -> None:
    """The causes, and one conversation with the commonest."""
    out, found = console(), [one.explanation for one in result.explained]
    counts = Counter((one.trial.model, one.cause) for one in found)
    if len(found) > 1:
        rows = [[model, cause.words, number] for (model, cause), number in counts.most_common()]
        out.print(table(["model", "cause", ">conversations"], rows))
    example = max(
        result.explained,
        key=lambda one: (
            bool(one.explanation.quote),
            counts[one.explanation.trial.model, one.explanation.cause],
        ),
    )
    out.print(*explained_view(example, out.width), sep="\n")
