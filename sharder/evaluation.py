"""Evaluating models on datasets."""

import logging
from collections.abc import Sequence
from dataclasses import KW_ONLY, field
from pathlib import Path

from sharder.arguments import Count, checked
from sharder.benchmark.choosing import choose, outdated
from sharder.benchmark.folders import default_folder
from sharder.benchmark.grading import Grader
from sharder.benchmark.planning import Agenda, enrol, stored_manifest
from sharder.benchmark.recipe import Conditions, Recipe
from sharder.benchmark.registry import FIVE, setting_named
from sharder.benchmark.run import Plan, Run, RunWriter
from sharder.benchmark.runner import EvaluationResult, Runner
from sharder.benchmark.simulate import Cast
from sharder.benchmark.user import EmbeddedUser, ModelUser
from sharder.cluster import workers_at
from sharder.concurrency import run_sync
from sharder.datasets import DatasetLike, open_datasets
from sharder.errors import SharderError
from sharder.models.base import Model
from sharder.models.session import Session
from sharder.models.spec import ModelLike, name_of
from sharder.resources import USUAL, Resources
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.cache import Cache
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_of
from sharder.workers import Workers

log = logging.getLogger(__name__)


@checked
class Experiment:
    """What to evaluate, and how."""

    datasets: Sequence[DatasetLike]
    models: Sequence[ModelLike]
    _: KW_ONLY
    settings: Sequence[str] | None = None
    """By default the paper's five, or with `gradual`, Full."""
    runs: Count = 10
    limit: Count | None = None
    """The most instructions to take from each dataset."""
    gradual: Count | None = None
    """Take only instructions with this many shards or more, and run them merged to 1, 2, … too."""
    user: ModelLike | None = None
    judge: ModelLike | None = None
    recipe: Recipe = field(default_factory=Recipe)
    out: Path | None = None
    search: Sequence[Path] = ()
    """Where else the instructions' databases may be."""
    unsafe_no_sandbox: bool = False


def evaluate(experiment: Experiment, resources: Resources = USUAL) -> EvaluationResult:
    """Do what the experiment's run still lacks. Calling it again resumes, and retries failures."""
    agenda, run = prepare(experiment)
    with workers_at(resources.ray) as workers, run.writing() as writer:
        return run_sync(_evaluate(experiment, agenda, writer, workers, resources))


def prepare(experiment: Experiment) -> tuple[Agenda, Run]:
    """Check an experiment and choose its instructions, without writing or sending anything."""
    models = tuple(dict.fromkeys(map(name_of, experiment.models)))
    usual = ["full"] if experiment.gradual else FIVE
    named = usual if experiment.settings is None else experiment.settings
    settings = tuple(setting_named(name).name for name in named)
    if not models or not (settings or experiment.gradual):
        raise SharderError("An evaluation needs a model and a setting.")
    datasets = open_datasets(experiment.datasets, experiment.search)
    homes = choose(datasets, experiment.limit, experiment.gradual or 1)
    merged = (f"sharded-{size}" for size in range(1, (experiment.gradual or 0) + 1))
    settings = tuple(dict.fromkeys([*settings, *merged]))
    conditions = Conditions(
        **dict(experiment.recipe),
        user_model=name_of(experiment.user) if experiment.user else None,
        judge_model=name_of(experiment.judge) if experiment.judge else None,
    )
    if not experiment.user:  # what has no effect must not start another run
        conditions = conditions.replace(user_temperature=Recipe().user_temperature)
    if conditions.protocol == "paper" and not experiment.judge:
        raise SharderError("--protocol paper has an LLM read every reply: give --judge-model.")
    if conditions.protocol == "paper" and not experiment.user:
        log.warning("The paper's user was an LLM. Without --user-model, the embedded one plays.")
    plan = Plan(models=models, settings=settings, runs=experiment.runs, ids=tuple(homes))
    folders = [*experiment.search, *(dataset.files.folder for dataset in datasets)]
    names = [places.hub_name(dataset.path) or dataset.name for dataset in datasets]
    run = Run(experiment.out or default_folder(names, conditions, plan))
    leaving = outdated(datasets, homes, run, stored_manifest(run, conditions))
    return Agenda(conditions, plan, homes, leaving, folders), run


async def _evaluate(
    experiment: Experiment,
    agenda: Agenda,
    writer: RunWriter,
    workers: Workers,
    resources: Resources,
) -> EvaluationResult:
    run, recipe = writer.run, experiment.recipe
    with Cache(run.requests_file) as requests, Cache(run.scores_file) as scores:
        async with Session(requests, resources.max_cost, workers.open_model) as session:
            assistants = [session.model(model, "assistant") for model in experiment.models]
            user = session.model(experiment.user, "user") if experiment.user else None
            judge = session.model(experiment.judge, "judge") if experiment.judge else None
            grader = Grader(_scoring(experiment, agenda, run, judge), scores, workers)
            addresses = {m.name: m.address for m in (*assistants, user, judge) if m}
            limits = enrol(agenda, addresses, writer).token_limits
            speaker = ModelUser(user, recipe.user_temperature) if user else EmbeddedUser(workers)
            casts = {
                m.name: Cast(m, speaker, grader, recipe.replace(max_tokens=limits[m.name]))
                for m in assistants
            }
            runner = Runner(casts, writer, session.meter, resources.progress)
            return await runner.run(agenda, resources.concurrency)


def _scoring(experiment: Experiment, agenda: Agenda, run: Run, judge: Model | None) -> Scoring:
    """Raises if some instruction could not be scored, before anything is paid for."""
    files, protocol = Attachments(run.folder / "files", agenda.folders), experiment.recipe.protocol
    scoring = Scoring(files, judge, protocol, unsafe_no_sandbox=experiment.unsafe_no_sandbox)
    for instruction in agenda.instructions():
        task_of(instruction).prepare(instruction, scoring)
    return scoring
