from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from sharder.benchmark.runs.runner import EvaluationResult
from sharder.benchmark.simulation.conversation import UNSCORED
from sharder.benchmark.simulation.recipe import Recipe
from sharder.benchmark.simulation.registry import SETTINGS
from sharder.benchmark.simulation.wording import own_wording
from sharder.cli import model_options as model_opt
from sharder.cli import options as opt
from sharder.cli import source_options as source_opt
from sharder.cli.forecast_view import show_forecast
from sharder.cli.output import progress_bar, saving, say, say_usage, suggest
from sharder.models.adjustments import explained
from sharder.models.meter import Usage
from sharder.models.spec import PYTHON
from sharder.support.plural import counted
from sharder.support.resources import Resources
from sharder.workflows.estimate import estimate_evaluation
from sharder.workflows.evaluate import Experiment, evaluate

FAILED_REPLIES = {"endless": "Endless replies", "broken_call": "Broken tool calls"}


def command(
    ctx: typer.Context,
    datasets: opt.DatasetNames,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="M",
            help="A name at the endpoint, a label in sharder.toml, or local:REPO. Several as A,B.",
        ),
    ] = None,
    params: model_opt.Params = None,
    assistants: Annotated[
        list[str] | None,
        Option(
            "--assistant",
            metavar="MODULE:NAME",
            help="Evaluate a Python function from messages to a reply.",
        ),
    ] = None,
    mitigations: Annotated[
        list[str] | None,
        Option(
            "--mitigation",
            metavar="NAME",
            help="Also try each model with a mitigation: user-turns, rewrite or MODULE:NAME.",
        ),
    ] = None,
    settings: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help=f"Any of {', '.join(SETTINGS)}, sharded-N. By default, the paper's five.",
        ),
    ] = None,
    runs: Annotated[int, Option(min=1, metavar="N", help="Repeats of each conversation.")] = 10,
    limit: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Take the first N instructions of each dataset."),
    ] = None,
    sample: source_opt.Sample = None,
    ids: source_opt.Ids = "",
    include_undecided: Annotated[
        bool,
        Option(
            "--include-undecided",
            help="Also evaluate instructions that the semantic check is unsure of.",
        ),
    ] = False,
    scorers: source_opt.Scorers = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. By default, one in runs/.")
    ] = None,
    reuse: Annotated[
        list[str] | None,
        Option(
            metavar="RUN",
            help="Reuse another run's replies. Without --out, every run in runs/ is searched.",
        ),
    ] = None,
    same_models: Annotated[
        bool,
        Option(
            "--same-models", help="Go on with a run whose models have only moved or been renamed."
        ),
    ] = False,
    user_model: Annotated[
        str | None,
        Option(
            metavar="M",
            help="A model to play the user. Without one, shards are sent word for word.",
        ),
    ] = None,
    judge_model: model_opt.JudgeModel = None,
    temperature: Annotated[float, Option(min=0, help="The evaluated model's temperature.")] = 1.0,
    user_temperature: Annotated[float, Option(min=0, help="The user model's temperature.")] = 1.0,
    max_tokens: model_opt.MaxTokens = None,
    system_prompt: Annotated[
        str | None, Option(metavar="TEXT", help="Add this to the system prompt, in every setting.")
    ] = None,
    native_tools: Annotated[
        bool, Option("--native-tools", help="Send an instruction's functions as the API's tools.")
    ] = False,
    keep_reasoning: Annotated[
        bool, Option("--keep-reasoning", help="Send the model's reasoning back in later turns.")
    ] = False,
    protocol: opt.Protocol = "sharder",
    gradual: Annotated[
        int | None,
        Option(
            min=2,
            metavar="K",
            help="Gradual sharding: run each instruction merged into 1, 2, … K shards.",
        ),
    ] = None,
    hint: Annotated[
        bool, Option("--hint", help="Tell the model that more details may follow.")
    ] = False,
    final_turn: Annotated[
        bool, Option("--final-turn", help="After the last shard, ask for the final answer.")
    ] = False,
    run_to_end: Annotated[bool, Option("--run-to-end", help="Go on after a right answer.")] = False,
    wording: Annotated[
        list[str] | None,
        Option(metavar="KEY=TEXT", help="Replace a sentence that sharder adds, such as lead_in."),
    ] = None,
    seed: opt.Seed = 0,
    path: opt.FilesFrom = None,
    base_url: model_opt.BaseUrl = None,
    api_key_env: model_opt.ApiKeyEnv = None,
    user_base_url: model_opt.UserBaseUrl = None,
    user_api_key_env: model_opt.UserApiKeyEnv = None,
    judge_base_url: model_opt.JudgeBaseUrl = None,
    judge_api_key_env: model_opt.JudgeApiKeyEnv = None,
    concurrency: model_opt.Concurrency = 8,
    rpm: model_opt.Rpm = None,
    prices: model_opt.Prices = None,
    max_cost: model_opt.MaxCost = None,
    batch: model_opt.Batch = False,
    dry_run: opt.DryRun = False,
    ray: opt.Ray = None,
    unsafe_no_sandbox: opt.UnsafeNoSandbox = False,
) -> None:
    """Simulate conversations, and store them in a run. The same command again resumes it."""
    if opt.was_typed(ctx, "models") != opt.was_typed(ctx, "assistants"):
        # Either flag replaces both of sharder.toml's, or a model there would be paid for unasked.
        models, assistants = (models, None) if opt.was_typed(ctx, "models") else (None, assistants)
    names = [name for given in models or () for name in opt.listed(given)]
    if not names and not assistants:
        raise typer.BadParameter("name what to evaluate with --model or --assistant")
    if not names and opt.was_typed(ctx, "params"):
        raise typer.BadParameter("--param is for --model, and none is given")
    endpoint = model_opt.Endpoint(base_url, api_key_env, prices, rpm)
    specs = [endpoint.spec(name, params=params) for name in names]
    specs += [endpoint.spec(PYTHON + reference) for reference in assistants or ()]
    experiment = Experiment(
        datasets,
        specs,
        settings=opt.listed(settings.lower()) if settings else None,
        runs=runs,
        limit=limit,
        sample=sample,
        ids=opt.listed(ids),
        include_undecided=include_undecided,
        scorers=scorers or (),
        mitigations=[name for given in mitigations or () for name in opt.listed(given)],
        gradual=gradual,
        user=endpoint.optional(user_model, user_base_url, user_api_key_env),
        judge=endpoint.optional(judge_model, judge_base_url, judge_api_key_env),
        recipe=Recipe(
            temperature=temperature,
            user_temperature=user_temperature,
            max_tokens=max_tokens,
            protocol=protocol,
            hint=hint,
            final_turn=final_turn,
            run_to_end=run_to_end,
            seed=seed,
            wording=own_wording(wording or ()),
            system_prompt=system_prompt or None,
            native_tools=native_tools,
            keep_reasoning=keep_reasoning,
        ),
        out=out,
        reuse=reuse or (),
        same_models=same_models,
        search=[path] if path else [],
        unsafe_no_sandbox=unsafe_no_sandbox,
    )
    if dry_run:
        show_forecast(estimate_evaluation(experiment, batch=batch))
        return
    with progress_bar() as progress:
        resources = Resources(
            concurrency, max_cost=max_cost, batch=batch, ray=ray, progress=progress
        )
        outcome = evaluate(experiment, resources)
    _summarize(outcome)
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
