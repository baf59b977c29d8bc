import re
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from sharder.benchmark.runs.folder import Run
from sharder.cli import model_options as model_opt
from sharder.cli import options as opt
from sharder.cli import source_options as source_opt
from sharder.cli.output import console, emit, progress_bar, say, say_usage, suggest, table
from sharder.records import Json
from sharder.sources.registry import SOURCES
from sharder.support.plural import counted
from sharder.support.resources import Resources
from sharder.workflows.regrade import RescoreResult, rescore
from sharder.workflows.score_replies import Scored, read_replies, score_replies

FOR_REPLIES_ONLY = re.compile(
    r"starter|split|subset|seed|protocol|name|template|language|skip_bad_rows|source_options"
    r"|\w+_column"
)


def command(
    ctx: typer.Context,
    target: Annotated[str, typer.Argument(metavar="SOURCE-OR-RUN")],
    replies: Annotated[
        Path | None, typer.Option(metavar="FILE", help='Lines of {"id": ..., "reply": ...}.')
    ] = None,
    path: source_opt.From = None,
    starter: source_opt.Starter = False,
    split: source_opt.Split = "",
    subset: source_opt.Subset = "",
    seed: opt.Seed = 0,
    name: source_opt.Name = "",
    instruction_column: source_opt.InstructionColumn = "",
    template: source_opt.Template = "",
    answer_column: source_opt.AnswerColumn = "",
    context_column: source_opt.ContextColumn = "",
    id_column: source_opt.IdColumn = "",
    choices_column: source_opt.ChoicesColumn = "",
    scorer: source_opt.Scorer = "",
    language: source_opt.Language = "",
    skip_bad_rows: source_opt.SkipBadRows = False,
    source_options: source_opt.SourceOptions = None,
    judge_model: model_opt.JudgeModel = None,
    base_url: model_opt.BaseUrl = None,
    api_key_env: model_opt.ApiKeyEnv = None,
    judge_base_url: model_opt.JudgeBaseUrl = None,
    judge_api_key_env: model_opt.JudgeApiKeyEnv = None,
    protocol: opt.Protocol = "sharder",
    unsafe_no_sandbox: opt.UnsafeNoSandbox = False,
    concurrency: model_opt.Concurrency = 8,
    rpm: model_opt.Rpm = None,
    prices: model_opt.Prices = None,
    max_cost: model_opt.MaxCost = None,
    as_json: opt.AsJson = False,
) -> None:
    """Grade a file of replies against a source, or grade a run's conversations again."""
    judge = model_opt.Endpoint(base_url, api_key_env, prices, rpm).optional(
        judge_model, judge_base_url, judge_api_key_env
    )
    selection = source_opt.selection(
        split,
        subset,
        seed,
        source_options,
        name=name,
        instruction_column=instruction_column,
        template=template,
        answer_column=answer_column,
        context_column=context_column,
        id_column=id_column,
        choices_column=choices_column,
        scorer=scorer,
        language=language,
        skip_bad_rows=skip_bad_rows,
    )
    if replies is None:
        if target in SOURCES and not Run.find(target):
            raise typer.BadParameter("name the replies to grade with --replies")
        typed = [name for name in ctx.params if opt.was_typed(ctx, name)]
        if any(map(FOR_REPLIES_ONLY.fullmatch, typed)) or ("scorer" in typed and ":" not in scorer):
            raise typer.BadParameter("a run keeps its own instructions and protocol")
        with progress_bar() as progress:
            rescored = rescore(
                target,
                judge=judge,
                search=[path] if path else [],
                scorers=opt.listed(scorer),
                unsafe_no_sandbox=unsafe_no_sandbox,
                resources=Resources(concurrency, max_cost=max_cost, progress=progress),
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
            judge=judge,
            protocol=protocol,
            unsafe_no_sandbox=unsafe_no_sandbox,
            resources=Resources(concurrency, max_cost=max_cost, progress=progress),
        )
    rows = [_row(scored) for scored in result.replies]
    if as_json:
        for row in rows:
            emit(row)
    else:
        console().print(table(["id", ">score", "answer", "why"], map(_cells, rows)))
    _summarize(rows)
    say_usage(result.usage)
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
        cells = [["" if value is None else value for value in row.values()] for row in rows[:50]]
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
