from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from sharder.benchmark.report.tables import figure
from sharder.benchmark.runs.evaluation import Experiment
from sharder.benchmark.simulation.conversation import UNSCORED
from sharder.cli.flags import (
    DryRun,
    typed_flags,
)
from sharder.cli.output import progress_bar, saving, say, say_usage, suggest
from sharder.cli.servers import Servers
from sharder.cli.summaries import show_forecast
from sharder.jobs.options import Resources
from sharder.models.adjustments import explained
from sharder.models.budget import Usage
from sharder.models.spec import PYTHON
from sharder.support.printing import counted
from sharder.workflows.estimate import estimate_evaluation
from sharder.workflows.evaluate import EvaluationResult, evaluate

AS_SO_FAR = (
    "that scores vary as in the run so far (or else as GPT-4.1's do on GSM8K), that no "
    "conversation ends early"
)
FAILED_REPLIES = {
    "endless": "Endless replies",
    "broken_call": "Broken tool calls",
    "step_limit": "Turns that reached --max-steps",
}


def command(
    ctx: typer.Context,
    experiment: Experiment,
    servers: Servers,
    resources: Resources,
    assistants: Annotated[
        list[str] | None,
        Option(
            "--assistant",
            metavar="MODULE:NAME",
            help="Evaluate a Python function from messages to a reply.",
            rich_help_panel="What to evaluate",
        ),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Simulate conversations, and store them in a run. The same command again resumes it."""
    # Either flag replaces both of sharder.toml's, or a model there would be paid for unasked.
    typed = typed_flags(ctx)
    wanted = typed & {"--model", "--assistant"} or {"--model", "--assistant"}
    models = list(experiment.models) if "--model" in wanted else []
    servers.check_params(has_model=bool(models) or "--param" not in typed)
    if "--assistant" in wanted:
        models += [servers.spec(PYTHON + one, "--assistant") for one in assistants or ()]
    if not models:
        raise typer.BadParameter("name what to evaluate with --model or --assistant")
    experiment = replace(experiment, models=models)
    if dry_run:
        forecast = estimate_evaluation(experiment, batch=resources.batch)
        show_forecast(forecast, *[AS_SO_FAR] * bool(experiment.precision))
        return
    with progress_bar() as progress:
        outcome = evaluate(experiment, replace(resources, progress=progress))
    _summarize(outcome)
    for name, estimate in outcome.targets.items():
        say(f"{name[0].upper()}{name[1:]}: {figure(estimate)}", "bold")
    if outcome.shortfall:
        say(f"The target is not met: {outcome.shortfall}.", "yellow")
    suggest("report", outcome.folder)
    if outcome.failures:
        raise typer.Exit(1)


def _summarize(outcome: EvaluationResult) -> None:
    earlier = f"; {outcome.already_done:,} were done already" if outcome.already_done else ""
    say(f"Finished {counted(outcome.finished, 'conversation')} in {outcome.folder}{earlier}.")
    say_usage(outcome.usage)
    if outcome.reused:
        reused = sum(outcome.reused.values(), Usage())
        say(f"Reused from other runs: {saving(reused)}. For fresh samples, give a new --out alone.")
    if (used := outcome.usage.get("assistant")) and used.reasoning_tokens:
        say(f"The assistant spent {counted(used.reasoning_tokens, 'token')} on reasoning.", "dim")
    for failure, number in outcome.failed_replies.items():
        say(f"{FAILED_REPLIES[failure]}, which earn nothing: {number:,}.", "yellow")
    for (model, adjustment), number in outcome.adjustments.items():
        if change := explained(adjustment):
            say(f"In {counted(number, 'request')} to {model}, {change}.", "yellow")
    for reason, number in outcome.refusals.items():
        say(f"No score for {counted(number, 'conversation')}: {UNSCORED[reason]}.", "yellow")
    if failed := outcome.failures.total():
        say(f"{counted(failed, 'conversation')} failed. The same command retries them.", "red")
        for cause, number in outcome.failures.most_common(10):
            say(f"  {number:,} × {cause}", "red")
