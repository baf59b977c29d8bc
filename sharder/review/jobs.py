"""The slow parts of a review. Each imports what it needs, so that the screen does not wait."""

from dataclasses import dataclass

from sharder.errors import SharderError
from sharder.jobs.options import Grading, Resources
from sharder.models.budget import Usage
from sharder.models.spec import ModelLike
from sharder.records import ShardedInstruction, Verdict
from sharder.store.dataset import Dataset
from sharder.support.event_loop import run_sync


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
    dataset: Dataset
    resources: Resources

    def redraft(self, instruction: ShardedInstruction, note: str = "") -> Redraft:
        """Ask for new shards, given the findings and a note. Nothing is stored in the dataset."""
        from sharder.drafting.drafters import ModelDrafter
        from sharder.jobs.job import Job, Store
        from sharder.tasks.registry import task_named

        if task_named(instruction.task).verbatim:
            return Redraft(None, Usage(), f"the {instruction.task} task is sharded by rule alone")
        files, store = self.dataset.files, Store(self.dataset.requests_file)
        with Job(Grading(), self.resources, files, store) as job:
            drafter = ModelDrafter.of(self.model, job)
            try:
                draft = run_sync(drafter.redraft(instruction, instruction.findings, note))
            except SharderError as error:
                return Redraft(None, job.budget.total, str(error))
            return Redraft(draft, job.budget.total)
