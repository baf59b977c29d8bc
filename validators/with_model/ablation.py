"""Does the intent alone yield the answer, and which shards can be left out?"""

from statistics import fmean

from sharder.benchmark.simulation.settings import Concat, ConversationState
from sharder.jobs.job import Job
from sharder.models.base import Model, NotYet
from sharder.models.spec import ModelLike
from sharder.records import Finding, ShardedInstruction, Verdict
from sharder.validators.verdicts import verdict_on
from sharder.validators.with_model.concat import ConcatCheck, SolverCheck

RUNS = 3


class AblationCheck(SolverCheck):
    name = "ablation"
    needs = ConcatCheck.name  # only shards that suffice together are worth taking apart

    @property
    def model(self) -> ModelLike | None:
        return self.checks.solver if self.checks.ablate else None

    def most_requests(self, shards: int) -> int:
        return min(self.checks.runs or RUNS, RUNS) * shards

    async def verdict(self, instruction: ShardedInstruction, model: Model, job: Job) -> Verdict:
        scores = instruction.standing[ConcatCheck.name].details["scores"]["concat"]
        bar, numbers = self.checks.threshold * fmean(scores), range(1, len(instruction.shards) + 1)

        async def suffices(shards: list[int]) -> bool:
            # Every run must reach the bar, so a shard that is needed costs one request as a rule.
            for repeat in range(min(self.checks.runs or RUNS, RUNS)):
                score = await self.score(instruction, _Part(shards), repeat, model, job)
                if not score or score < bar:
                    return False
            return True

        async def unneeded() -> list[int]:
            found, waiting = [], False
            for left_out in numbers[1:]:
                try:
                    if await suffices([n for n in numbers if n != left_out]):
                        found.append(left_out)
                except NotYet:  # the other shards' requests can go into the same batch
                    waiting = True
            if waiting:
                raise NotYet
            return found

        if await suffices([1]):
            message = "The intent alone already yields the answer."
            findings = [Finding(kind="intent-suffices", shard=1, message=message)]
        else:
            message = "The answer does not need this shard."
            findings = [
                Finding(kind="unneeded", severity="warning", shard=shard, message=message)
                for shard in await unneeded()
            ]
        return verdict_on(instruction, self.name, findings)


class _Part(Concat):
    """Concat with some of the shards."""

    def __init__(self, shards: list[int]) -> None:
        self._shards = shards

    def order(self, state: ConversationState) -> list[int]:
        return self._shards
