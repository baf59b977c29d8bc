"""What an `eval` command asks for, and whether that fits what its run already holds."""

import logging
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, field
from functools import cached_property, lru_cache
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sharder.benchmark.runs.earlier_formats import with_limits_of_format_1
from sharder.benchmark.runs.folder import Run, RunWriter, Snapshot
from sharder.benchmark.runs.labels import Labels
from sharder.benchmark.runs.manifest import Plan, RunManifest
from sharder.benchmark.runs.neighbours import default_folder, ids_begun, runs_to_reuse
from sharder.benchmark.runs.selection import Choice, choose, identity, outdated, unfit
from sharder.benchmark.simulation.acting import running_tools
from sharder.benchmark.simulation.episode import system_prompt
from sharder.benchmark.simulation.mitigations import MitigationLike, load_mitigations
from sharder.benchmark.simulation.recipe import Conditions, Recipe, as_flags
from sharder.benchmark.simulation.registry import FIVE, setting_named
from sharder.errors import SharderError
from sharder.jobs.options import Grading
from sharder.models.base import REPLY_TOKENS
from sharder.models.spec import ModelLike, name_of
from sharder.records import ShardedInstruction, digest
from sharder.sources.sampling import fair_order
from sharder.store import places
from sharder.store.audits import audit_of, refuted_audits, without_audits
from sharder.store.dataset import Dataset
from sharder.support.options import ONE_OR_MORE, Count, Flag, option_group
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_named

log = logging.getLogger(__name__)

RUNS = 10
PARSED = 64
"""So many instructions are kept parsed. A dataset of long documents may not fit in memory twice."""


@option_group
class Experiment(Choice, Grading):
    """What to evaluate."""

    datasets: Annotated[
        Sequence[str | Path | Dataset], ONE_OR_MORE, Flag("DATASET...", form="argument")
    ]
    """A name in data/sharded/, a path, or hf:USER/NAME."""
    models: Annotated[
        Sequence[ModelLike], ONE_OR_MORE, Flag("M", "--model", "repeats or commas")
    ] = ()
    """A name at the endpoint, a label in sharder.toml, or local:REPO. Several as A,B."""
    _: KW_ONLY
    settings: Annotated[Sequence[str] | None, ONE_OR_MORE, Flag("A,B", form="commas")] = None
    """By default full, concat, sharded, recap and snowball. Also shuffle-concat and revised."""
    runs: Annotated[Count | None, Flag("N")] = None
    """Repeats of each conversation, by default 10. With --precision, of a small random part."""
    precision: Annotated[float | None, Field(gt=0, le=100), Flag("POINTS")] = None
    """Play Full and Sharded only until each model's loss is known to within so many points."""
    baseline: Annotated[str | None, Flag("MODEL")] = None
    """With --precision, the target is each other model's difference from this one."""
    gradual: Annotated[int | None, Field(ge=2), Flag("K")] = None
    """Run Full, and each instruction of K shards or more merged into 1, 2, … K."""
    mitigations: Annotated[
        Sequence[MitigationLike], Flag("NAME", "--mitigation", "repeats or commas")
    ] = ()
    """Also try each model with a mitigation: user-turns, rewrite or MODULE:NAME."""
    user: Annotated[ModelLike | None, Flag("M", "--user-model")] = None
    """A model to play the user. Without one, shards are sent word for word."""
    out: Annotated[Path | None, Flag("DIR")] = None
    """The run's folder. By default, one in runs/."""
    reuse: Annotated[Sequence[str | Path], Flag("RUN")] = ()
    """Reuse another run's replies. Without --out, every run in runs/ is searched."""
    same_models: Annotated[bool, Flag()] = False
    """Go on with a run whose models have only moved or been renamed."""
    recipe: Recipe = field(default_factory=Recipe)

    def __post_init__(self) -> None:
        if self.baseline and not self.precision:
            raise SharderError("--baseline goes with --precision, or with `sharder report`.")


class Evaluation:
    """An experiment, with its instructions, plan and run. Making one writes and sends nothing."""

    def __init__(self, experiment: Experiment, datasets: list[Dataset]) -> None:
        self.experiment, self.labels = experiment, _labels(experiment)
        self.conditions = conditions = _conditions(experiment)
        mitigations, plain = load_mitigations(experiment.mitigations), self.labels.assistants
        self.mitigated = {one.label(model): (model, one) for model in plain for one in mitigations}
        """By its label in the plan, each plain model's label with a mitigation."""
        models, settings = (*plain, *self.mitigated), _settings(experiment)
        if not models or not settings:
            raise SharderError("An evaluation needs a model and a setting.")
        self._chosen = chosen = choose(
            datasets,
            experiment,
            min_shards=experiment.gradual or 1,
            seed=conditions.seed,
            begun=ids_begun(experiment.out, conditions, models),
        )
        self.instruction = lru_cache(PARSED)(lambda id: chosen[id][id])
        self.plan = plan = Plan(
            models=models,
            settings=settings,
            runs=experiment.runs or (1 if experiment.precision else RUNS),
            ids=tuple(fair_order(map(self.instruction, chosen), conditions.seed)),
            breadth_first=True,
            unfit=unfit(settings, chosen, conditions),
        )
        self.folders = [*experiment.search, *(dataset.files.folder for dataset in datasets)]
        """Where the instructions' databases and tests are."""
        names = [places.hub_name(dataset.path) or dataset.name for dataset in datasets]
        self.run = run = Run(experiment.out or default_folder(names, conditions, plan, self.labels))
        self._outdated = outdated(datasets, chosen, run, self.manifest())
        named = [Run.open(name) for name in experiment.reuse]
        self.others = runs_to_reuse(run, conditions, plan, self.labels, named, not experiment.out)

    @cached_property
    def versions(self) -> dict[str, tuple[str, str]]:
        """The content and the task of each instruction."""
        return {one.id: (one.content, one.task) for one in self.instructions()}

    def instructions(self) -> Iterator[ShardedInstruction]:
        return map(self.instruction, self._chosen)

    def manifest(self) -> RunManifest:
        """The run's, or a new one, with these models. Refuses a run of other conditions."""
        run, conditions, labels = self.run, self.conditions, self.labels
        if not run.manifest_file.exists():
            return labels.recorded_in(RunManifest(id=uuid.uuid4().hex[:12], conditions=conditions))
        manifest = with_limits_of_format_1(run, run.manifest())
        old = manifest.conditions.differences(conditions)
        is_only_limit = old.keys() == {"max_tokens"}
        if is_only_limit and (_is_raised(manifest, conditions) or not run.has_scores()):
            manifest = _with_new_limit(manifest, conditions, labels)
        elif old:
            new = conditions.differences(manifest.conditions)
            raise SharderError(
                f"{run.folder} was run with {as_flags(old)}, and this command has {as_flags(new)}. "
                "Their results cannot be mixed: use the same options, or another --out."
            )
        if clash := labels.clash(run, manifest):
            raise SharderError(
                f"In {run.folder}, {clash}. Their results cannot be mixed: use another --out, or "
                "give the model a label of its own under [models.LABEL] in sharder.toml. If it has "
                "only moved, add --same-models."
            )
        return labels.recorded_in(manifest)

    def record(self, writer: RunWriter, scoring: Scoring) -> None:
        """Write the plan, the models and the instructions into the run."""
        manifest, tasks = self.manifest(), self._record_instructions(writer, scoring)
        if self._outdated:
            log.warning(
                "%d instructions of %s have since failed a check, or been rejected, removed or "
                "edited. They leave its reports until they are evaluated again.",
                len(self._outdated), self.run.folder,
            )  # fmt: skip
        # With a target, the plan is only what may be drawn from.
        datasets, plans = dict(manifest.datasets), [] if self.experiment.precision else [self.plan]
        for dataset, ids in groupby(self._chosen, self._chosen.__getitem__):
            datasets[identity(dataset)] = _with(datasets.get(identity(dataset), ()), *ids)
        withdrawn = self._outdated.union(manifest.withdrawn).difference(self.plan.ids)
        self.run.save_manifest(
            manifest.replace(
                tasks=manifest.tasks | tasks,
                versions=_with(manifest.versions, metadata.version("instruction-sharder")),
                folders=_with(manifest.folders, *(str(one.resolve()) for one in self.folders)),
                plans=tuple(dict.fromkeys([*manifest.plans, *plans])),
                datasets=datasets,
                withdrawn=tuple(sorted(withdrawn)),
            )
        )

    def _record_instructions(self, writer: RunWriter, scoring: Scoring) -> dict[str, int]:
        """Returns the version of each task's grader."""
        run, tasks, edited = self.run, dict[str, int](), 0
        known = {
            s.instruction.id: (
                s.instruction.content,
                digest(s.system, s.tools),
                _status(s.instruction),
            )
            for s in run.snapshots()
        }
        refuted = refuted_audits(one for dataset in set(self._chosen.values()) for one in dataset)
        for instruction in (without_audits(one, refuted) for one in self.instructions()):
            name, system = instruction.task, system_prompt(instruction, self.conditions)
            tasks[name] = tasks.get(name) or task_named(name).grader_version(scoring)
            tools = tuple(running_tools(instruction, self.conditions, scoring))
            now = (instruction.content, digest(system, tools), _status(instruction))
            before = known.get(instruction.id)
            if before and before[0] == now[0] and before[1] != now[1]:
                raise SharderError(
                    f"The {name} prompt or its tools have changed since {run.folder} was run. Use "
                    "another --out."
                )
            if before != now:
                writer.add(Snapshot(instruction=instruction, system=system, tools=tools))
                edited += bool(before and before[0] != now[0])
        if edited:
            log.warning(
                "%d instructions have changed since they were last run in %s. They are run again, "
                "and their old conversations are left out of its reports.", edited, run.folder,
            )  # fmt: skip
        return tasks


def _labels(experiment: Experiment) -> Labels:
    helpers, limit = (experiment.user, experiment.judge), experiment.recipe.max_tokens
    labels = Labels.of(experiment.models, helpers, limit, experiment.same_models)
    if experiment.out and (earlier := Run(experiment.out)).manifest_file.exists():
        return labels.beside_earlier_code(earlier.manifest())
    return labels


def _settings(experiment: Experiment) -> tuple[str, ...]:
    usual = ["full"] if experiment.gradual else ["sharded"] if experiment.precision else FIVE
    named = usual if experiment.settings is None else experiment.settings
    named = ["full", *named] if experiment.precision else named
    merged = (f"sharded-{size}" for size in range(1, (experiment.gradual or 0) + 1))
    return _with((), *(setting_named(name.lower()).name for name in named), *merged)


def _conditions(experiment: Experiment) -> Conditions:
    conditions = Conditions(
        **dict(experiment.recipe),
        user_model=name_of(experiment.user) if experiment.user else None,
        judge_model=name_of(experiment.judge) if experiment.judge else None,
    )
    conditions.check_judge(experiment.judge)
    if experiment.user:
        return conditions
    if conditions.protocol == "paper":
        log.warning(
            "The paper's user was a model. Without --user-model, shards are sent word for word."
        )
    # What has no effect must not start another run.
    return conditions.replace(user_temperature=Recipe().user_temperature)


def _with(known: Sequence[str], *new: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*known, *new]))


def _is_raised(manifest: RunManifest, conditions: Conditions) -> bool:
    stored = manifest.conditions.max_tokens or min(manifest.token_limits.values(), default=0)
    return conditions.protocol != "paper" and (conditions.max_tokens or REPLY_TOKENS) >= stored


def _with_new_limit(manifest: RunManifest, conditions: Conditions, labels: Labels) -> RunManifest:
    limits, new = manifest.token_limits, conditions.max_tokens or REPLY_TOKENS
    return manifest.replace(
        conditions=conditions,
        token_limits={
            label: limit
            for label, limit in limits.items()
            if label not in labels.assistants or limit > new
        },
        earlier_limits=tuple(sorted({*manifest.earlier_limits, *limits.values()})),
    )


def _status(instruction: ShardedInstruction) -> str:
    """Reports count checks and reviews, so a change in them is worth a new snapshot."""
    outcomes = {name: verdict.passed for name, verdict in instruction.standing.items()}
    return digest(instruction.review, outcomes, str(audit_of(instruction)))
