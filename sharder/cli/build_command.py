from collections import Counter
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from sharder.cli.flags import (
    DryRun,
    Without,
)
from sharder.cli.output import console, progress_bar, say, say_usage, suggest, table
from sharder.cli.servers import USER_FIELDS, Servers
from sharder.cli.summaries import show_forecast
from sharder.jobs.options import Resources
from sharder.models.spec import ModelSpec, name_of, spec_of
from sharder.store.readiness import HOW_TO_SETTLE
from sharder.support.printing import counted
from sharder.workflows.build import BuildOptions, BuildResult, build
from sharder.workflows.estimate import estimate_build
from sharder.workflows.open_dataset import short_name


def command(
    options: Annotated[
        BuildOptions, Without("scorers", "search", "ablate", solver="--verify-model")
    ],
    servers: Annotated[Servers, Without(*USER_FIELDS)],
    resources: Resources,
    verify: Annotated[
        bool,
        Option(
            "--verify",
            help="Run the Concat-equals-Full check with --model.",
            rich_help_panel="Checks that ask a model",
        ),
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Draft shards for a source's items, check them, and add them to a dataset.

    Running it again does only what is missing, and never overwrites an edit or a review.
    """
    servers.check_params(has_model=bool(options.model))
    if verify and not options.checks.solver:
        if not options.model:
            raise typer.BadParameter("--verify needs --model or --verify-model")
        options = replace(options, checks=replace(options.checks, solver=options.model))
    if dry_run:
        show_forecast(estimate_build(options, batch=resources.batch))
        return
    with progress_bar() as progress:
        built = build(options, replace(resources, progress=progress))
    _summarize(built, spec_of(options.model) if options.model else None)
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
        ("dropped", _named(built.dropped_ids), "{}"),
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


def _named(dropped: dict[str, list[str]]) -> Counter[str]:
    first = {why: ", ".join(ids[:5]) + ", …" * (len(ids) > 5) for why, ids in dropped.items()}
    return Counter({f"{why}: {first[why]}": len(ids) for why, ids in dropped.items()})
