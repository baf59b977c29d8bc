from collections import Counter
from typing import Annotated

import typer
from typer import Option

from sharder.cli import model_options as model_opt
from sharder.cli import options as opt
from sharder.cli import source_options as source_opt
from sharder.cli.forecast_view import show_forecast
from sharder.cli.instruction_view import finding_line, verdict_fields
from sharder.cli.output import console, emit, plain, progress_bar, say, say_usage, suggest
from sharder.cli.review_summary import suggest_after
from sharder.records import Json, ShardedInstruction
from sharder.store.readiness import HOW_TO_SETTLE, Census
from sharder.support.plural import counted
from sharder.support.resources import Resources
from sharder.validators.with_model.base import Checks
from sharder.workflows.estimate import estimate_validation
from sharder.workflows.open_dataset import open_dataset
from sharder.workflows.validate import ValidationResult, validate

MOST_SHOWN = 30


def command(
    dataset: opt.DatasetName,
    model: Annotated[
        str | None, Option(metavar="M", help="Run the Concat-equals-Full check with this model.")
    ] = None,
    runs: opt.CheckRuns = None,
    threshold: opt.Threshold = 0.8,
    temperature: opt.CheckTemperature = 1.0,
    ablate: Annotated[
        bool, Option("--ablate", help="Also test the intent alone, and leaving out each shard.")
    ] = False,
    judge_model: model_opt.CoverageJudge = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Check only the first N instructions.")
    ] = None,
    max_tokens: model_opt.MaxTokens = None,
    scorers: source_opt.Scorers = None,
    path: opt.FilesFrom = None,
    params: model_opt.Params = None,
    base_url: model_opt.BaseUrl = None,
    api_key_env: model_opt.ApiKeyEnv = None,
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
    as_json: opt.AsJson = False,
) -> None:
    """Check that the shards say what the original says. Exits with 1 if an instruction fails."""
    endpoint = model_opt.Endpoint(base_url, api_key_env, prices, rpm)
    checks = Checks(
        judge=endpoint.optional(judge_model, judge_base_url, judge_api_key_env),
        solver=endpoint.optional(model, params=params),
        runs=runs,
        threshold=threshold,
        temperature=temperature,
        ablate=ablate,
        max_tokens=max_tokens,
        unsafe_no_sandbox=unsafe_no_sandbox,
        scorers=scorers or (),
    )
    opened = open_dataset(dataset, [path] if path else [])
    if dry_run:
        show_forecast(estimate_validation(opened, checks, limit=limit, batch=batch))
        return
    with progress_bar() as progress:
        result = validate(
            opened,
            checks,
            Resources(concurrency, max_cost=max_cost, batch=batch, ray=ray, progress=progress),
            limit=limit,
        )
    outcomes, shown = Counter[bool | None](), 0
    for id in result.ids:
        row = _row(instruction := opened[id], result.unfinished.get(id))
        outcomes[row["passed"]] += 1
        if as_json:
            emit(row)
        elif (instruction.flagged or instruction.undecided) and (shown := shown + 1) <= MOST_SHOWN:
            grave = (finding for finding in instruction.findings if finding.severity != "warning")
            console().print(plain(id, "bold"), *map(finding_line, grave), sep="\n")
    _summarize(result, outcomes, dataset, model)
    if outcomes[False] or result.unfinished:
        raise typer.Exit(1)


def _row(instruction: ShardedInstruction, error: str | None) -> Json:
    return {
        "id": instruction.id,
        "passed": None if error and not instruction.flagged else instruction.passed,
        **verdict_fields(instruction),
        "error": error,
    }


def _summarize(
    result: ValidationResult, outcomes: Counter[bool | None], name: str, model: str | None
) -> None:
    say(f"{outcomes[True]:,} passed, {outcomes[False]:,} failed, {outcomes[None]:,} undecided.")
    for cause, number in result.failures.most_common(5):
        say(f"{counted(number, 'check')} could not be finished: {cause}", "red")
    say_usage(result.usage)
    census = Census.of(result.dataset[id] for id in result.ids)
    if decided := outcomes[False] - census.flagged:
        say(f"A reviewer has accepted or rejected {decided:,} of those that failed.")
    if census.concat_inconclusive:
        say(
            f"On {counted(census.concat_inconclusive, 'instruction')}, Concat-equals-Full is "
            "undecided, as the model did not solve the original. That holds none back from `eval` "
            "or `publish`, and a stronger model may decide."
        )
    if model:
        say(
            "This check stops early, so its scores are no measurement. To measure Concat against "
            f"Full: sharder eval {name} --model {model} --settings full,concat"
        )
    if census.undecided:
        say(HOW_TO_SETTLE)
    if census.flagged or census.undecided:
        suggest("review", name, "--flagged")
    else:
        suggest_after(census, name)
