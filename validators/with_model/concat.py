"""The Concat-equals-Full check: a model must do as well on the joined shards as on the original.

It plays the evaluator's own conversations, but from a cache of its own. Its samples stop early and
select the instructions, so they are biased, and no report ever sees them.
"""

import asyncio
import random
from collections.abc import Iterator
from statistics import fmean

from sharder.benchmark.simulation.conversation import RIGHT
from sharder.benchmark.simulation.episode import BaseEpisode
from sharder.benchmark.simulation.recipe import Recipe
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import Setting
from sharder.errors import RequestFailed, RequestRefused, ScoringError
from sharder.jobs.job import Job
from sharder.models.base import (
    PAPER_REASONING_TOKENS,
    PAPER_TOKENS,
    REPLY_TOKENS,
    Limit,
    Model,
    NotYet,
)
from sharder.models.spec import ModelLike, name_of, spec_of
from sharder.records import Finding, Item, Json, ShardedInstruction, Verdict
from sharder.support.printing import counted
from sharder.tasks.registry import task_named
from sharder.validators.verdicts import inconclusive, verdict_on
from sharder.validators.with_model.base import Checks, PaidCheck
from sharder.validators.with_model.stopping import (
    FULL,
    PAPER_RUNS,
    SHARDED_ARMS,
    PaperRule,
    stopping_rule,
)

NOISE = 0.05
"""A gap is within noise if chance alone gives one as large more often than this."""
SHUFFLES = 2000


class SolverCheck(PaidCheck):
    """A check in which a model tries to solve the instruction."""

    role = "solver"

    def suits(self, item: Item) -> bool:
        return not task_named(item.task).unscorable(item)

    @property
    def rule(self) -> Json:
        # Without `runs`, a verdict by the paper's rule is good enough, and stands.
        options = ["threshold", "temperature", "max_tokens", *["runs"] * bool(self.checks.runs)]
        judge = {"judge": name_of(self.checks.judge)} if self.checks.judge else {}
        params = spec_of(self.checks.solver).params if self.checks.solver else {}
        own = {"params": params} if params else {}
        return {name: getattr(self.checks, name) for name in options} | judge | own

    async def score(
        self,
        instruction: ShardedInstruction,
        setting: Setting,
        repeat: int,
        model: Model,
        job: Job,
    ) -> float:
        recipe = Recipe(temperature=self.checks.temperature, max_tokens=self.checks.max_tokens)
        episode = BaseEpisode(
            job, instruction, setting, recipe, assistant=model.name, repeat=repeat
        )
        chosen, verdict = self.checks.max_tokens, instruction.standing.get(ConcatCheck.name)
        last = (verdict and verdict.details.get("max_tokens")) or REPLY_TOKENS
        earlier = (PAPER_TOKENS, PAPER_REASONING_TOKENS, last)  # the first two were once defaults
        conversation = await episode.play(
            model, Limit(chosen or REPLY_TOKENS, bool(chosen), earlier)
        )
        if conversation.score is None:
            raise RequestRefused(conversation.stop, conversation.stop_detail)
        return conversation.score


class ConcatCheck(SolverCheck):
    name = "concat"

    @property
    def model(self) -> ModelLike | None:
        return self.checks.solver

    def most_requests(self, shards: int) -> int:
        return (1 + len(SHARDED_ARMS)) * (self.checks.runs or PAPER_RUNS)

    async def verdict(self, instruction: ShardedInstruction, model: Model, job: Job) -> Verdict:
        """Full's requests do not depend on the shards, so a redraft finds them in the cache."""
        await asyncio.to_thread(
            task_named(instruction.task).prepare, instruction, job.grader.scoring
        )
        sampling = stopping_rule(self.checks.runs, self.checks.threshold)
        try:
            await self._sample(sampling, instruction, model, job)
            repeats = counted(sampling.runs, "repeat")
            doubt = f"{model.name} never solved the original, in {repeats}."
        except RequestRefused as refusal:
            doubt = f"{model.name} got no score on it ({refusal})."
        if sampling.outcome in ("pass", "fail"):
            verdict = verdict_on(
                instruction, self.name, _shortfalls(sampling, model.name, self.checks)
            )
        else:
            verdict = inconclusive(instruction, self.name, doubt)
        return verdict.replace(details={"scores": sampling.scores})

    async def _sample(
        self, sampling: PaperRule, instruction: ShardedInstruction, model: Model, job: Job
    ) -> None:
        """Until the rule has an outcome.

        In batches, each repeat would take a round. So a reply that is still to come is supposed to
        be right, and the repeats that would then follow are asked for with it.
        """
        supposed = False
        while sampling.outcome is None:
            drawn = sampling.scores[arm := sampling.next_arm()]
            try:
                score = await self.score(instruction, setting_named(arm), len(drawn), model, job)
            except NotYet:
                score, supposed = RIGHT, True
            except (RequestFailed, RequestRefused, ScoringError):
                if not supposed:
                    raise
                break  # this repeat may turn out not to be needed
            drawn.append(score)
        if supposed:
            raise NotYet


def _shortfalls(sampling: PaperRule, model: str, checks: Checks) -> Iterator[Finding]:
    full = sampling.scores[FULL]
    for arm in sampling.failing_arms():
        scores = sampling.scores[arm]
        message = (
            f"{model} averaged {fmean(scores):.0f} over {counted(len(scores), 'repeat')} of {arm}, "
            f"against {fmean(full):.0f} over {len(full)} of full."
        )
        if checks.temperature and _chance_of_gap(full, scores) > NOISE:
            message += (
                " So small a sample may be within noise: to be surer, give --runs 10 or more."
            )
        yield Finding(kind=f"{arm}-below-full", message=message)


def _chance_of_gap(full: list[float], arm: list[float]) -> float:
    """A permutation test. Early stopping makes it rough, which is enough for advice."""
    pooled, draw = full + arm, random.Random(0).sample
    return fmean(sum(draw(pooled, len(arm))) <= sum(arm) + 1e-9 for _ in range(SHUFFLES))
