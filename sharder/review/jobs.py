"""The slow parts of a review. Each imports what it needs, so that the screen does not wait."""

from dataclasses import dataclass
from pathlib import Path

from sharder.errors import SharderError
from sharder.models.meter import Usage
from sharder.models.spec import ModelLike
from sharder.records import ShardedInstruction, Verdict


def recheck(instruction: ShardedInstruction) -> list[Verdict]:
    """Fresh verdicts from the checks that cost nothing."""
    from sharder.validators.free import run_free_checks

    return list(run_free_checks(instruction.replace(verdicts=())).verdicts)


@dataclass(frozen=True)
class Redraft:
    draft: ShardedInstruction | None
    usage: Usage
    failure: str = ""
    """Why there is no draft. It is not raised, since the tries were paid for all the same."""


@dataclass(frozen=True)
class Redrafter:
    model: ModelLike
    requests: Path
    """The cache of replies."""
    max_cost: float | None = None

    def redraft(self, instruction: ShardedInstruction, note: str = "") -> Redraft:
        """Ask for new shards, given the findings and a note. Nothing is stored in the dataset."""
        from sharder.support.concurrency import run_sync

        return run_sync(self._ask(instruction, note))

    async def _ask(self, instruction: ShardedInstruction, note: str) -> Redraft:
        from sharder.benchmark.simulation.services import open_services
        from sharder.drafting.llm import ModelDrafter
        from sharder.support.resources import Resources
        from sharder.tasks.registry import task_named

        if task_named(instruction.task).verbatim:
            return Redraft(None, Usage(), f"the {instruction.task} task is sharded by rule alone")
        async with open_services(Resources(max_cost=self.max_cost), self.requests) as services:
            session = services.session
            drafter = ModelDrafter.of(self.model, session)
            try:
                draft = await drafter.redraft(instruction, instruction.findings, note)
            except SharderError as error:
                return Redraft(None, session.meter.total, str(error))
            return Redraft(draft, session.meter.total)
