from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from sharder.benchmark.runs.folder import Run
from sharder.cli.flags import DATASET_HELP, AsJson
from sharder.cli.instruction_view import verdict_fields
from sharder.cli.output import console, emit, say, show_error, suggest, table
from sharder.cli.summaries import estimate_text, some_of, suggest_after
from sharder.errors import SharderError
from sharder.models.batch.ledger import pending_batches
from sharder.records import Json, ShardedInstruction
from sharder.review.queue import estimates
from sharder.store.dataset import Dataset
from sharder.store.readiness import Census, usable
from sharder.support.printing import counted
from sharder.validators.free import FREE_CHECKS
from sharder.workflows.open_dataset import local_datasets, open_dataset, short_name

MOST_KINDS = 8
HEADINGS = {"flagged": "failed"}


def command(
    dataset: Annotated[str | None, Argument(metavar="[DATASET]", help=DATASET_HELP)] = None,
    as_json: AsJson = False,
) -> None:
    """Show how far a dataset has been checked and reviewed, or list the datasets and runs here."""
    if dataset is None:
        _overview(as_json)
        return
    opened = open_dataset(dataset)
    census = Census.of(opened)
    if as_json:
        for instruction in opened:
            emit(_row(instruction))
    else:
        _show_reviews(opened, census)
        _show_checks(opened)
        for estimate in estimates(opened):
            console().print(estimate_text(estimate), soft_wrap=True)
        _show_batches([{"dataset": opened.name, "batches": _batches(opened.requests_file)}])
    suggest_after(census, dataset)


def _row(instruction: ShardedInstruction) -> Json:
    decision = instruction.decision
    return {
        "id": instruction.id,
        "review": instruction.review,
        "task": instruction.task,
        "shards": len(instruction.shards),
        "passed": instruction.passed,
        "undecided": instruction.undecided,
        "usable": usable(instruction),
        **verdict_fields(instruction),
        "edits": sum(review.action == "edit" for review in instruction.reviews),
        "sampled": any(review.sampled for review in instruction.reviews),
        "reviewer": decision and decision.reviewer,
        "person": decision and decision.person,
        "reason": decision and decision.reason,
    }


def _show_reviews(dataset: Dataset, census: Census) -> None:
    machines = census.accepted_by_machine
    held = {"failed a check": census.flagged, "undecided": census.undecided}
    rows = [
        ["accepted", census.accepted, f"{machines:,} by a model or a script" if machines else ""],
        ["rejected", census.rejected, ""],
        ["pending", census.pending, ", ".join(f"{n:,} {why}" for why, n in held.items() if n)],
    ]
    if census.disputed:
        rows.append(["disputed", census.disputed, some_of([i.id for i in dataset if i.dispute])])
    fit = census.total - census.rejected - census.disputed - sum(held.values())
    console().print(
        f"{dataset.name}: {counted(census.total, 'instruction')}, {fit:,} ready to evaluate"
    )
    console().print(table(["review", ">instructions", ""], rows))


def _show_checks(dataset: Dataset) -> None:
    outcomes = defaultdict[str, Counter[bool | None]](Counter)
    outcomes.update({name: Counter() for name in (*FREE_CHECKS, "concat")})
    kinds, examples = Counter[tuple[str, str]](), dict[tuple[str, str], str]()
    for instruction in dataset:
        for name, verdict in instruction.standing.items():
            outcomes[name][verdict.passed] += 1
        for kind in dict.fromkeys((f.kind, f.severity) for f in instruction.findings):
            kinds[kind] += 1
            examples.setdefault(kind, instruction.id)
    rows = [
        [name, n[True], n[False], n[None], len(dataset) - n.total()] for name, n in outcomes.items()
    ]
    console().print(table(["check", ">passed", ">failed", ">undecided", ">not run"], rows))
    if kinds:
        rows = [[*kind, n, examples[kind]] for kind, n in kinds.most_common(MOST_KINDS)]
        console().print(table(["finding", "severity", ">instructions", "for example"], rows))


def _overview(as_json: bool) -> None:
    """One unreadable file does not hide the others."""
    places: list[Path | Run] = [*local_datasets(), *Run.local()]
    rows = []
    for place in places:
        try:
            rows.append(_run_row(place) if isinstance(place, Run) else _dataset_row(place))
        except (SharderError, OSError) as error:
            show_error(error)
    datasets, runs = ([row for row in rows if kind in row] for kind in ("dataset", "run"))
    if as_json:
        for row in rows:
            emit(row)
    else:
        for group in filter(None, (_without_batches(datasets), _without_batches(runs))):
            named = ((HEADINGS.get(name, name), value) for name, value in group[0].items())
            columns = [f">{name}" if isinstance(value, int) else name for name, value in named]
            console().print(table(columns, ([*map(_cell, row.values())] for row in group)))
        _show_batches(rows)
    _suggest_for(datasets, runs)
    if len(rows) < len(places):
        raise Exit(1)


def _dataset_row(path: Path) -> Json:
    census = Census.of(dataset := Dataset(path))
    return {
        "dataset": short_name(path),
        "instructions": census.total,
        "accepted": census.accepted,
        "rejected": census.rejected,
        "disputed": census.disputed,
        "pending": census.pending,
        "flagged": census.flagged,
        "undecided": census.undecided,
        "batches": _batches(dataset.requests_file),
    }


def _run_row(run: Run) -> Json:
    planned = run.manifest().planned()
    done = sum(
        (t := one.trial).repeat < planned.get((t.model, t.setting, t.id), 0)
        for one in run.conversations()
        if one.score is not None
    )
    return {
        "run": str(run.folder),
        "models": sorted({model for model, _, _ in planned}),
        "conversations": done,
        "planned": sum(planned.values()),
        "batches": _batches(run.requests_file) + _batches(run.branch_requests_file),
    }


def _batches(requests: Path) -> list[Json]:
    return [
        {
            "model": batch.lane,
            "id": batch.id,
            "submitted": datetime.fromtimestamp(batch.submitted_at, UTC).isoformat("T", "seconds"),
            "status": batch.status,
            "requests": batch.requests,
            "answered": batch.answered,
        }
        for batch in pending_batches(requests)
    ]


def _without_batches(rows: list[Json]) -> list[Json]:
    return [{name: value for name, value in row.items() if name != "batches"} for row in rows]


def _show_batches(rows: list[Json]) -> None:
    lines = [
        [row.get("run") or row["dataset"], *map(_cell, batch.values())]
        for row in rows
        for batch in row["batches"]
    ]
    if lines:
        columns = ["for", "model", "id", "submitted", "status", ">requests", ">answered"]
        console().print(table(columns, lines, "Pending batches, as last seen"))
        say("The command that submitted them collects them, and goes on.")


def _cell(value: str | int | list[str] | None) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, list):
        return ", ".join(value)
    return value if isinstance(value, str) else f"{value:,}"


def _suggest_for(datasets: list[Json], runs: list[Json]) -> None:
    if waiting := [row for row in datasets if row["pending"] or row["disputed"]]:
        worst = max(waiting, key=lambda row: (row["disputed"], row["flagged"]))
        suggest("review", worst["dataset"])
    elif runs:
        suggest("report", runs[-1]["run"])
    elif datasets:
        suggest("eval", datasets[0]["dataset"], "--model", "MODEL")
    else:
        say("There are no datasets or runs here yet.")
        suggest("build", "spider", "--starter")
