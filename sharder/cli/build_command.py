from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from sharder.cli import model_options as model_opt
from sharder.cli import options as opt
from sharder.cli import source_options as source_opt
from sharder.cli.forecast_view import show_forecast
from sharder.cli.output import console, progress_bar, say, say_usage, suggest, table
from sharder.models.spec import ModelSpec, name_of
from sharder.store.readiness import HOW_TO_SETTLE
from sharder.support.plural import counted
from sharder.support.resources import Resources
from sharder.validators.with_model.base import Checks
from sharder.workflows.build import BuildOptions, BuildResult, build
from sharder.workflows.estimate import estimate_build
from sharder.workflows.open_dataset import short_name


def command(
    source: source_opt.SourceName,
    path: source_opt.From = None,
    starter: source_opt.Starter = False,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Try only the first N items.")
    ] = None,
    sample: source_opt.Sample = None,
    ids: source_opt.Ids = "",
    model: Annotated[
        str | None, Option(metavar="M", help="A model to draft the shards. By default, rules do.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="By default data/sharded/SOURCE.jsonl, or SOURCE-SPLIT.jsonl for another split.",
        ),
    ] = None,
    split: source_opt.Split = "",
    subset: source_opt.Subset = "",
    seed: opt.Seed = 0,
    repairs: Annotated[
        int, Option(min=0, metavar="N", help="How many times the model may redo a faulty draft.")
    ] = 2,
    redraft: Annotated[
        bool, Option("--redraft", help="Replace stored drafts that nobody edited or reviewed.")
    ] = False,
    verify: Annotated[
        bool, Option("--verify", help="Run the Concat-equals-Full check with --model.")
    ] = False,
    verify_model: Annotated[
        str | None, Option(metavar="M", help="Run that check with this model instead.")
    ] = None,
    runs: opt.CheckRuns = None,
    threshold: opt.Threshold = 0.8,
    temperature: opt.CheckTemperature = 1.0,
    max_tokens: model_opt.MaxTokens = None,
    judge_model: model_opt.CoverageJudge = None,
    name: source_opt.Name = "",
    instruction_column: source_opt.InstructionColumn = "",
    template: source_opt.Template = "",
    answer_column: source_opt.AnswerColumn = "",
    context_column: source_opt.ContextColumn = "",
    id_column: source_opt.IdColumn = "",
    choices_column: source_opt.ChoicesColumn = "",
    subject_column: source_opt.SubjectColumn = "",
    scorer: source_opt.Scorer = "",
    language: source_opt.Language = "",
    skip_bad_rows: source_opt.SkipBadRows = False,
    source_options: source_opt.SourceOptions = None,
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
) -> None:
    """Draft shards for a source's items, check them, and add them to a dataset.

    Running it again does only what is missing, and never overwrites an edit or a review.
    """
    if verify and not (verify_model or model):
        raise typer.BadParameter("--verify needs --model or --verify-model")
    endpoint = model_opt.Endpoint(base_url, api_key_env, prices, rpm)
    drafter = endpoint.optional(model, params=params)
    checks = Checks(
        judge=endpoint.optional(judge_model, judge_base_url, judge_api_key_env),
        solver=endpoint.optional(verify_model) or (drafter if verify else None),
        runs=runs,
        threshold=threshold,
        temperature=temperature,
        max_tokens=max_tokens,
        unsafe_no_sandbox=unsafe_no_sandbox,
    )
    selection = source_opt.selection(
        split,
        subset,
        seed,
        source_options,
        ids,
        name=name,
        instruction_column=instruction_column,
        template=template,
        answer_column=answer_column,
        context_column=context_column,
        id_column=id_column,
        choices_column=choices_column,
        subject_column=subject_column,
        scorer=scorer,
        language=language,
        skip_bad_rows=skip_bad_rows,
    )
    options = BuildOptions(
        source,
        path=path,
        starter=starter,
        selection=selection,
        limit=limit,
        sample=sample,
        out=out,
        model=drafter,
        repairs=repairs,
        checks=checks,
        redraft=redraft,
    )
    if dry_run:
        show_forecast(estimate_build(options, batch=batch))
        return
    with progress_bar() as progress:
        resources = Resources(
            concurrency, max_cost=max_cost, batch=batch, ray=ray, progress=progress
        )
        built = build(options, resources)
    _summarize(built, drafter)
    if not (built.passed or built.undecided or built.flagged or built.earlier):
        say("No instruction was made.", "red")
        raise typer.Exit(1)
    suggest("review", short_name(built.path))
    if built.failures:
        raise typer.Exit(1)


def _summarize(built: BuildResult, model: ModelSpec | None) -> None:
    repaired = f"{built.repaired:,} of them after a repair" if built.repaired else ""
    rows = [["passed", f"{built.passed:,}", repaired]]
    if built.undecided:
        rows.append(["undecided", f"{built.undecided:,}", "the semantic check is unsure"])
    for outcome, counts, wording in (
        ("failed", built.flagged, 'stored for review, with a finding of the kind "{}"'),
        ("dropped", built.dropped, "{}"),
        ("skipped", built.skipped, "{}"),
        ("unfinished", built.failures, "{}; the same command tries again"),
        ("already there", built.earlier, "drafted by {}"),
    ):
        rows += [[outcome, f"{n:,}", wording.format(why)] for why, n in counts.most_common()]
    console().print(table(["outcome", ">items", "why"], rows, str(built.path)))
    if built.undecided:
        say(HOW_TO_SETTLE)
    if "rules" in built.drafters:
        advice = "This task needs no model." if model else "Give --model to have an LLM draft."
        say(f"The shards were drafted by the rule-based drafter. {advice}")
    names = (name_of(model), name_of(model.name)) if model else ()
    if others := sum(
        n for by, n in built.earlier.items() if names and by not in (*names, *built.drafters)
    ):
        say(
            f"{counted(others, 'instruction')} from before had another drafter and stayed as they "
            "were. Use --redraft to replace them, or another --out.",
            "yellow",
        )
    say_usage(built.usage)
