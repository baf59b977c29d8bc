"""Evaluating models on datasets."""

import logging
from collections.abc import Sequence
from dataclasses import KW_ONLY, field
from itertools import islice
from pathlib import Path

from sharder.benchmark.runs.folder import Plan, Run, RunWriter
from sharder.benchmark.runs.limits import papers_limit
from sharder.benchmark.runs.naming import default_folder
from sharder.benchmark.runs.neighbours import ids_begun, lenders_for, with_batches_for
from sharder.benchmark.runs.participants import Participants
from sharder.benchmark.runs.planning import Workload, enrol, stored_manifest
from sharder.benchmark.runs.runner import EvaluationResult, Runner
from sharder.benchmark.runs.selection import choose, outdated
from sharder.benchmark.runs.unfit import unfit
from sharder.benchmark.simulation.episode import BaseEpisode, Environment
from sharder.benchmark.simulation.mitigations import MitigationLike, load_mitigations
from sharder.benchmark.simulation.recipe import Conditions, Recipe
from sharder.benchmark.simulation.registry import FIVE, setting_named
from sharder.benchmark.simulation.services import Services, open_services
from sharder.benchmark.simulation.user import simulated_user
from sharder.errors import SharderError
from sharder.models.base import Model
from sharder.models.reuse import Lender
from sharder.models.spec import ModelLike, name_of
from sharder.models.token_limit import PAPER_TOKENS
from sharder.models.watch import ServedNames
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.support.arguments import Count, checked
from sharder.support.concurrency import run_sync
from sharder.support.resources import USUAL, Resources
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_of
from sharder.workflows.open_dataset import DatasetLike, open_datasets
from sharder.workflows.regrade import regraded

log = logging.getLogger(__name__)

FIRST_TRIES = 3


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
    sample: Count | None = None
    """Take a random sample of this many from each dataset, drawn by the recipe's seed."""
    ids: Sequence[str] = ()
    """Take only these instructions."""
    include_undecided: bool = False
    """Also take the instructions that the semantic check is unsure of."""
    gradual: Count | None = None
    """Take only instructions with this many shards or more, and run them merged to 1, 2, … too."""
    user: ModelLike | None = None
    judge: ModelLike | None = None
    recipe: Recipe = field(default_factory=Recipe)
    out: Path | None = None
    """The run's folder. By default one in runs/, which reuses the replies of the others there."""
    reuse: Sequence[str | Path] = ()
    """Runs to take a reply from, wherever they have paid for the very same request."""
    search: Sequence[Path] = ()
    """Where else the instructions' databases may be."""
    unsafe_no_sandbox: bool = False
    scorers: Sequence[str] = ()
    """Your own scoring functions, as MODULE:NAME, if the instructions were built with any."""
    mitigations: Sequence[MitigationLike] = ()
    """Names, MODULE:NAME or functions. Each model is evaluated under each, and without any."""
    same_models: bool = False
    """The run's models are the same as before, although a server, a name or some code is not."""


def evaluate(experiment: Experiment, resources: Resources = USUAL) -> EvaluationResult:
    """Do what the experiment's run still lacks. Calling it again resumes, and retries failures."""
    workload, run = prepare(experiment)
    lenders = lenders_of(experiment, workload, run)
    for other in with_batches_for(workload, lenders):
        with other.writing():
            run_sync(_collect_batches(other, workload, resources))
    with (
        run.writing() as locked,
        regraded(
            locked,
            judge=experiment.judge,
            search=workload.folders,
            unsafe_no_sandbox=experiment.unsafe_no_sandbox,
            scorers=experiment.scorers,
            resources=resources,
        ) as writer,
    ):
        return run_sync(_evaluate(experiment, workload, lenders, writer, resources))


def prepare(experiment: Experiment) -> tuple[Workload, Run]:
    """Check an experiment and choose its instructions, without writing or sending anything."""
    helpers = experiment.user, experiment.judge
    participants = Participants.of(
        experiment.models, helpers, experiment.recipe.max_tokens, experiment.same_models
    )
    if experiment.out and (earlier := Run(experiment.out)).manifest_file.exists():
        participants = participants.beside_earlier_code(earlier.manifest())
    mitigations = load_mitigations(experiment.mitigations)
    mitigated = {one.label(m): (m, one) for m in participants.assistants for one in mitigations}
    models = (*participants.assistants, *mitigated)
    usual = ["full"] if experiment.gradual else FIVE
    named = usual if experiment.settings is None else experiment.settings
    settings = tuple(setting_named(name).name for name in named)
    if not models or not (settings or experiment.gradual):
        raise SharderError("An evaluation needs a model and a setting.")
    conditions = _conditions(experiment)
    datasets = open_datasets(experiment.datasets, experiment.search)
    homes = choose(
        datasets,
        experiment.limit,
        experiment.gradual or 1,
        sample=experiment.sample,
        ids=experiment.ids,
        seed=experiment.recipe.seed,
        include_undecided=experiment.include_undecided,
        begun=ids_begun(experiment.out, conditions, models),
    )
    merged = (f"sharded-{size}" for size in range(1, (experiment.gradual or 0) + 1))
    settings = tuple(dict.fromkeys([*settings, *merged]))
    plan = Plan(models=models, settings=settings, runs=experiment.runs, ids=tuple(homes))
    plan = plan.replace(unfit=unfit(settings, homes, conditions))
    folders = [*experiment.search, *(dataset.files.folder for dataset in datasets)]
    names = [places.hub_name(dataset.path) or dataset.name for dataset in datasets]
    run = Run(experiment.out or default_folder(names, conditions, plan, participants))
    leaving = outdated(datasets, homes, run, stored_manifest(run, conditions, participants))
    return Workload(conditions, participants, plan, homes, leaving, folders, mitigated), run


def _conditions(experiment: Experiment) -> Conditions:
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
        log.warning(
            "The paper's user was a model. Without --user-model, shards are sent word for word."
        )
    return conditions


def lenders_of(experiment: Experiment, workload: Workload, run: Run) -> list[Lender]:
    named = [Run.open(name) for name in experiment.reuse]
    return lenders_for(run, workload, named, search=experiment.out is None)


def environment_for(
    experiment: Experiment, workload: Workload, services: Services, files: Attachments
) -> Environment:
    """What cannot be scored is found before it is paid for."""
    recipe = experiment.recipe
    user = services.session.model(experiment.user, "user") if experiment.user else None
    scoring = Scoring(
        files,
        None,
        recipe.protocol,
        unsafe_no_sandbox=experiment.unsafe_no_sandbox,
        scorers=experiment.scorers,
    )
    grader = services.grader(scoring, experiment.judge)
    for instruction in workload.instructions():
        task_of(instruction).prepare(instruction, grader.scoring)
    speaker = simulated_user(user, recipe.user_temperature)
    return Environment(speaker, grader, recipe)


async def _evaluate(
    experiment: Experiment,
    workload: Workload,
    lenders: Sequence[Lender],
    writer: RunWriter,
    resources: Resources,
) -> EvaluationResult:
    run = writer.run
    async with open_services(resources, run.requests_file, run.scores_file, lenders) as services:
        session = services.session
        models = workload.participants.assistants.values()
        assistants = [session.model(model, "assistant") for model in models]
        files = Attachments(run.folder / "files", workload.folders)
        environment = environment_for(experiment, workload, services, files)
        enrol(workload, writer, environment.grader.scoring)
        session.sender.served = _served_names(run, experiment.same_models)
        for assistant in assistants:
            if assistant.name not in run.manifest().token_limits:
                await _decide_papers_limit(assistant, workload, environment, run)
        players = workload.with_mitigations(assistants)
        limits = workload.limits(run.manifest(), lenders)
        return await Runner(players, limits, environment, writer, session, resources).run(workload)


def _served_names(run: Run, same_models: bool) -> ServedNames:
    return ServedNames(
        run.manifest().served,
        lambda names: run.save_manifest(run.manifest().replace(served=names)),
        same_models,
    )


async def _decide_papers_limit(
    assistant: Model, workload: Workload, environment: Environment, run: Run
) -> None:
    firsts = (job for job in workload.jobs() if job.trials[0].model == assistant.name)
    episodes = (
        BaseEpisode(
            job.instruction,
            setting_named(trial.setting),
            environment,
            assistant=trial.model,
            repeat=trial.repeat,
        )
        for job in islice(firsts, FIRST_TRIES)
        for trial in job.trials[:1]
    )
    limit = await papers_limit(assistant, episodes)
    manifest = run.manifest()
    run.save_manifest(
        manifest.replace(
            token_limits=manifest.token_limits | {assistant.name: limit},
            earlier_limits=tuple(sorted({*manifest.earlier_limits, PAPER_TOKENS})),
        )
    )


async def _collect_batches(other: Run, workload: Workload, resources: Resources) -> None:
    """Into the run that submitted them, from which this one then reuses the replies."""
    log.info("%s has batches pending whose replies this run can reuse.", other.folder)
    async with open_services(Resources(), other.requests_file) as services:
        services.session.sender.served = _served_names(other, same_models=False)
        for model in workload.participants.assistants.values():
            services.session.model(model, "assistant")
        await services.session.rounds.collect(resources.progress)
