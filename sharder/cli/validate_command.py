from collections import Counter
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from sharder.cli.flags import (
    AsJson,
    DatasetName,
    DryRun,
    Without,
)
from sharder.cli.instruction_view import finding_line, verdict_fields
from sharder.cli.output import console, emit, plain, progress_bar, say, say_usage, suggest, table
from sharder.cli.servers import USER_FIELDS, Servers
from sharder.cli.summaries import show_forecast, suggest_after
from sharder.jobs.options import Resources
from sharder.models.spec import name_of
from sharder.records import Json, ShardedInstruction
from sharder.store.audits import Audit
from sharder.store.readiness import HOW_TO_SETTLE, Census
from sharder.support.printing import counted
from sharder.validators.with_model.base import Checks
from sharder.workflows.audit import AuditResult
from sharder.workflows.estimate import estimate_validation
from sharder.workflows.open_dataset import open_dataset
from sharder.workflows.validate import ValidationResult, validate

MOST_SHOWN = 30


def command(
    dataset: DatasetName,
    checks: Checks,
    servers: Annotated[Servers, Without(*USER_FIELDS)],
    resources: Resources,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Check only the first N instructions.")
    ] = None,
    audit: Annotated[
        bool, Option("--audit", help="Plant faults, and estimate the share of faults that remain.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Check that the shards say what the original says. Exits with 1 if an instruction fails."""
    servers.check_params(has_model=bool(checks.solver))
    opened = open_dataset(dataset, checks.search)
    if dry_run:
        show_forecast(
            estimate_validation(opened, checks, limit=limit, batch=resources.batch, audit=audit)
        )
        return
    with progress_bar() as progress:
        result = validate(
            opened, checks, replace(resources, progress=progress), limit=limit, audit=audit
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
    _summarize(result, outcomes, dataset, name_of(checks.solver) if checks.solver else None)
    if result.audit:
        _show_audit(result.audit, dataset, as_json)
    if outcomes[False] or result.failures:
        raise typer.Exit(1)


def _row(instruction: ShardedInstruction, error: str | None) -> Json:
    return {
        "id": instruction.id,
        "passed": None if error and not instruction.flagged else instruction.passed,
        **verdict_fields(instruction),
        "error": error,
    }


def _show_audit(audit: AuditResult, name: str, as_json: bool) -> None:
    estimate, more = audit.estimate, audit.reviews_to_halve
    if as_json:
        figures = estimate.model_dump() if estimate else dict.fromkeys(Audit.model_fields)
        kinds = {kind: {"caught": n, "planted": of} for kind, (n, of) in audit.kinds.items()}
        emit(figures | {"kinds": kinds, "reviews_to_halve": more})
    if estimate is None:
        say("There is no estimate: a request failed, or no usable instruction could take a fault.")
        return
    if not as_json:
        rows = [
            [kind, str(planted), str(caught)] for kind, (caught, planted) in audit.kinds.items()
        ]
        console().print(table(["fault", ">planted", ">held back"], rows, "Audit"))
    say(str(estimate))
    if more:
        say(
            f"{counted(more, 'more review')} with no fault found would halve the upper bound: "
            f"sharder review {name} --sample {more}"
        )


def _summarize(
    result: ValidationResult, outcomes: Counter[bool | None], name: str, model: str | None
) -> None:
    say(f"{outcomes[True]:,} passed, {outcomes[False]:,} failed, {outcomes[None]:,} undecided.")
    for cause, number in result.failures.most_common(5):
        say(f"{counted(number, 'check')} could not be finished: {cause}", "red")
    say_usage(result.usage)
    census = Census.of(result.dataset[id] for id in result.ids)
    if decided := outcomes[False] - census.flagged:
        say(f"{decided:,} of those that failed have been reviewed.")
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
