"""What `fork` and `explain` share: a run, its models as it reached them, and a job to play in."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, replace
from typing import Annotated, Literal, Self

from sharder.benchmark.report.setups import RunSetup
from sharder.benchmark.runs.branches import Branch, Branches, version
from sharder.benchmark.runs.earlier_formats import with_limits_of_format_1
from sharder.benchmark.runs.folder import RunLike, open_run
from sharder.benchmark.runs.labels import Labels
from sharder.benchmark.runs.manifest import RunManifest
from sharder.benchmark.runs.reaching import as_in_run
from sharder.benchmark.simulation.conversation import Conversation
from sharder.benchmark.simulation.episode import BaseEpisode
from sharder.benchmark.simulation.forks import Fork
from sharder.benchmark.simulation.registry import setting_named
from sharder.errors import SharderError
from sharder.jobs.job import Job, Store
from sharder.jobs.options import Grading, Resources
from sharder.models.base import REPLY_TOKENS, Limit
from sharder.models.spec import ModelLike, chosen_limit, name_of
from sharder.support.options import ONE_OR_MORE, Flag, option_group
from sharder.tasks.registry import task_of
from sharder.workflows.regrade import regrade_outdated

log = logging.getLogger(__name__)


@option_group
class Replaying(Grading):
    """The models. By default they are the run's, and are reached as it reached them."""

    _: KW_ONLY
    models: Annotated[
        Sequence[ModelLike], ONE_OR_MORE, Flag("M", "--model", "repeats or commas")
    ] = ()
    """Only this one of the run's models. For an imported run, the model to ask."""
    user: Annotated[ModelLike | None, Flag("M", "--user-model")] = None
    """The run's user model. It is asked only if a branch outlasts its parent."""
    same_models: Annotated[bool, Flag()] = False
    """Go on although a model has moved or been renamed."""

    def filled(self, manifest: RunManifest, named: Callable[[str, str], ModelLike]) -> Self:
        """With the run's models where none is given. `named` takes a label and its flag."""
        if manifest.imported and not self.models:
            raise SharderError(
                "The run was imported, so nothing says how to reach its model. Name it with "
                f"--model. The logs have {', '.join(sorted(manifest.assistants))}."
            )
        plain = sorted(manifest.assistants & manifest.endpoints.keys())
        user, judge = manifest.conditions.user_model, manifest.conditions.judge_model
        return replace(
            self,
            models=self.models or [named(label, "--model") for label in plain],
            user=self.user or (named(user, "--user-model") if user else None),
            judge=self.judge or (named(judge, "--judge-model") if judge else None),
        )


class Replay:
    """Making one writes and sends nothing."""

    def __init__(self, run: RunLike, options: Replaying) -> None:
        self.run = run = open_run(run)
        self.manifest = manifest = with_limits_of_format_1(run, run.manifest())
        self.options = options.filled(manifest, lambda label, _: label)
        self.players = {self._stands_for(name_of(model)): model for model in self.options.models}
        """By the label that its conversations have, each model as it was given."""
        self.snapshots = {one.instruction.id: one for one in run.snapshots()}
        self.branches = Branches(run)
        setup = RunSetup(run)
        self.greedy = {one.label for one in setup.assistants if one.temperature == "0"}
        """The models that were really sampled at temperature 0."""

    def model(self, label: str) -> ModelLike:
        return as_in_run(self.players[label], self.manifest)

    @property
    def judge(self) -> ModelLike | None:
        return self.options.judge and as_in_run(self.options.judge, self.manifest)

    @contextmanager
    def holding(self, resources: Resources) -> Iterator[None]:
        """The run's lock. Its scores are brought up to date, since branches are set beside them."""
        run = self.run
        with run.writing() as writer:
            self.branches = Branches(run)
            with self._job(Store(run.requests_file, run.scores_file), resources, None) as job:
                regrade_outdated(writer, job)
            yield

    @contextmanager
    def playing(
        self, parents: Collection[Conversation], resources: Resources, with_user: bool = False
    ) -> Iterator[Job]:
        """Its replies are stored apart, so that they count in neither the run's costs nor marks."""
        run, options, imported = self.run, self.options, self.manifest.imported
        self._models = {label: self.model(label) for label in {one.trial.model for one in parents}}
        user = as_in_run(options.user, self.manifest) if with_user and options.user else None
        self._refuse_others([] if imported else list(self._models.values()), user)
        served = None if imported else run.served_names(options.same_models)
        store = Store(
            run.branch_requests_file, run.scores_file, served=served, tool_results=run.tools_file
        )
        with self._job(store, resources, user) as self._playing:
            for model in self._models.values():
                self._playing.model(model, "assistant")
            for id in {one.trial.id for one in parents}:
                instruction = self.snapshots[id].instruction
                task_of(instruction).prepare(instruction, self._playing.grader.scoring)
            yield self._playing

    async def branch(
        self, parent: Conversation, by: Literal["fork", "explain"], fork: Fork, number: int
    ) -> Branch:
        """Play it, from stored replies as far as there are any, and keep it."""
        trial, job, model = parent.trial, self._playing, self._models[parent.trial.model]
        episode = BaseEpisode(
            job,
            self.snapshots[trial.id].instruction,
            setting_named(trial.setting),
            self.manifest.conditions,
            assistant=trial.model,
            repeat=trial.repeat,
        )
        assistant, limit = job.model(model, "assistant"), self._limit(trial.model)
        played = await episode.replay(parent, fork, number, assistant, limit)
        branch = Branch(
            trial=trial,
            parent=version(parent),
            player=assistant.name,
            by=by,
            fork=fork,
            number=number,
            turns=played.turns[fork.kept :],
            score=played.score,
            stop=played.stop,
        )
        self.branches.add(branch)
        return branch

    def _job(self, store: Store, resources: Resources, user: ModelLike | None) -> Job:
        grading, files = replace(self.options, judge=self.judge), self.options.search
        protocol = self.manifest.conditions.protocol
        return Job(
            grading, resources, self.run.attachments(files), store, user=user, protocol=protocol
        )

    def _limit(self, label: str) -> Limit:
        chosen = chosen_limit(self._models[label], self.manifest.conditions.max_tokens)
        return Limit(self.manifest.token_limits.get(label, chosen or REPLY_TOKENS), bool(chosen))

    def _stands_for(self, label: str) -> str:
        manifest, own = self.manifest, sorted(self.manifest.assistants)
        if label in own and (manifest.imported or label in manifest.endpoints):
            return label
        if not manifest.imported:
            plain = ", ".join(one for one in own if one in manifest.endpoints)
            raise SharderError(f"Of {self.run.folder}, only {plain} can be replayed, not {label}.")
        if len(own) > 1 or len(self.options.models) > 1:
            raise SharderError(
                f"The logs have {', '.join(own)}. Say which of them {label} is, by giving it that "
                "label under [models.LABEL] in sharder.toml."
            )
        log.info("%s is asked in place of %s.", label, own[0])
        return own[0]

    def _refuse_others(self, assistants: list[ModelLike], user: ModelLike | None) -> None:
        conditions, options = self.manifest.conditions, self.options
        for role, model in (("user_model", options.user), ("judge_model", options.judge)):
            if (name_of(model) if model else None) != (own := getattr(conditions, role)):
                raise SharderError(f"The run had {own or 'no model'} as its {role[:-6]}.")
        helpers = [user, self.judge]
        labels = Labels.of(assistants, helpers, conditions.max_tokens, options.same_models)
        if clash := labels.clash(self.run, self.manifest):
            raise SharderError(
                f"In {self.run.folder}, {clash}. Another model's branches would explain nothing. "
                "If it has only moved, add --same-models."
            )
