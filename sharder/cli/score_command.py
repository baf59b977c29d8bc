from collections import Counter
from dataclasses import fields, replace
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from sharder.benchmark.runs.folder import Run
from sharder.cli.flags import (
    AsJson,
    Without,
    listed,
    typed_flags,
)
from sharder.cli.output import console, emit, progress_bar, say, say_usage, suggest, table
from sharder.cli.servers import USER_FIELDS, Servers
from sharder.jobs.options import Grading, Resources
from sharder.records import Json
from sharder.sources.base import OwnData, Selection
from sharder.sources.registry import SOURCES
from sharder.support.printing import counted
from sharder.tasks.base import Protocol
from sharder.workflows.open_dataset import is_dataset
from sharder.workflows.regrade import RescoreResult, rescore
from sharder.workflows.score_replies import Scored, is_only_dataset, read_replies, score_replies

MOST_ROWS = 30
FOR_REPLIES_ONLY = {"--starter", "--split", "--subset", "--seed", "--protocol", "--option"} | {
    f"--{field.name.replace('_', '-')}" for field in fields(OwnData)
}


def command(
    ctx: typer.Context,
    target: Annotated[str, typer.Argument(metavar="SOURCE-DATASET-OR-RUN")],
    selection: Annotated[Selection, Without("ids", "subject_column")],
    grading: Annotated[Grading, Without("scorers", "search")],
    servers: Annotated[Servers, Without("params", *USER_FIELDS)],
    resources: Annotated[Resources, Without("batch", "ray")],
    replies: Annotated[
        Path | None, typer.Option(metavar="FILE", help='Lines of {"id": ..., "reply": ...}.')
    ] = None,
    path: Annotated[
        Path | None,
        typer.Option("--from", metavar="PATH", help="The source's files, or a run's databases."),
    ] = None,
    starter: Annotated[
        bool, typer.Option("--starter", help="Use the small set that ships with sharder.")
    ] = False,
    protocol: Annotated[
        Protocol, typer.Option(help="Where sharder and the paper differ, which to follow.")
    ] = "sharder",
    as_json: AsJson = False,
) -> None:
    """Grade a file of replies against a source or a dataset, or grade a run again."""
    if replies is None:
        if (target in SOURCES or is_dataset(target)) and not Run.find(target):
            raise typer.BadParameter("name the replies to grade with --replies")
        if typed_flags(ctx) & FOR_REPLIES_ONLY - {"--scorer" if selection.scorers else ""}:
            raise typer.BadParameter("a run keeps its own instructions and protocol")
        grading = replace(grading, scorers=listed(selection.scorer), search=[path] if path else [])
        with progress_bar() as progress:
            rescored = rescore(
                target, resources=replace(resources, progress=progress), **vars(grading)
            )
        _show_changes(rescored, as_json)
        return
    with progress_bar() as progress:
        result = score_replies(
            target,
            read_replies(replies),
            path=path,
            starter=starter,
            selection=selection,
            protocol=protocol,
            resources=replace(resources, progress=progress),
            **vars(replace(grading, scorers=selection.scorers)),
        )
    rows = [_row(scored) for scored in result.replies]
    _summarize(rows)
    say_usage(result.usage)
    if as_json:
        for row in rows:
            emit(row)
    else:
        worst = sorted(rows, key=lambda row: (row["score"] is not None, row["score"] or 0))
        shown = rows if len(rows) <= MOST_ROWS else worst[:MOST_ROWS]
        title = f"The {MOST_ROWS} lowest; --json has all" * (shown is not rows)
        console().print(table(["id", ">score", "answer", "why"], map(_cells, shown), title))
    if not is_only_dataset(target):
        suggest("build", target, *(["--from", path] if path else ["--starter"] * starter))
    if any(scored.error for scored in result.replies):
        raise typer.Exit(1)


def _show_changes(rescored: RescoreResult, as_json: bool) -> None:
    rows = [
        change.before.trial.model_dump(include={"id", "model", "setting", "repeat"})
        | {"before": change.before.score, "score": change.after.score, "course": change.course}
        for change in rescored.changes
    ]
    if as_json:
        for row in rows:
            emit(row)
    elif rows:
        cells = [
            ["" if value is None else value for value in row.values()] for row in rows[:MOST_ROWS]
        ]
        console().print(table([*list(rows[0])[:-1], "would have"], cells))
    say(f"Graded {counted(rescored.conversations, 'conversation')} again; {len(rows):,} changed.")
    say_usage(rescored.usage)
    courses = Counter(change.course for change in rescored.changes)
    if sooner := courses["ended sooner"]:
        say(
            f"{sooner:,} would have ended sooner. Their scores are valid, but Recap still follows "
            "the longer conversation."
        )
    if reopened := courses["gone on"]:
        say(
            f"{reopened:,} ended at an answer that is now wrong, and would have gone on. They have "
            f"no score until `sharder eval ... --out {rescored.folder}`, with this judge, plays "
            "their remaining turns.",
            "yellow",
        )
    if rescored.backup:
        say(f"The earlier grades are kept in {rescored.backup}.")
    suggest("report", rescored.folder)


def _row(result: Scored) -> Json:
    if (grade := result.grade) is None:
        return {
            "id": result.id,
            "attempt": False,
            "answer": None,
            "score": None,
            "error": result.error,
        }
    return {
        "id": result.id,
        "attempt": grade.attempt,
        **grade.model_dump(),
        "score": grade.score or 0.0,
    }


def _cells(row: Json) -> list[str]:
    if "error" in row:
        return [row["id"], "error", "", row["error"]]
    answer = " ".join(row["answer"].split())[:60] if row["attempt"] else f"({row['kind']})"
    return [row["id"], f"{row['score']:.0f}", answer, row["explanation"][:80]]


def _summarize(rows: list[Json]) -> None:
    if graded := [row for row in rows if "error" not in row]:
        mean, attempts = fmean(row["score"] for row in graded), sum(r["attempt"] for r in graded)
        tried = counted(attempts, "attempt")
        say(f"Mean score {mean:.1f} over {len(graded):,} graded, with {tried}.")
    if unsure := sum(row["by"] == "guess" for row in graded):
        say(f"The rules were unsure of {unsure:,}; --judge-model would settle them.")
    if errors := [row for row in rows if "error" in row]:
        first = errors[0]["error"]
        say(f"{counted(len(errors), 'error')}, left out of the mean. The first: {first}", "red")
