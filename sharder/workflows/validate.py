"""Checking a dataset, and storing the verdicts in it."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from sharder.errors import SharderError
from sharder.jobs.job import Job, Store
from sharder.jobs.options import USUAL, Resources
from sharder.jobs.units import Unit
from sharder.models.budget import Usage
from sharder.store.dataset import Dataset
from sharder.store.files import exclusive
from sharder.validators.checker import Checker
from sharder.validators.with_model.base import Checks
from sharder.workflows.open_dataset import DatasetLike, open_dataset


@dataclass
class ValidationResult:
    dataset: Dataset
    ids: list[str]
    """The instructions that were to be checked. Their verdicts are in the dataset."""
    unfinished: dict[str, str] = field(default_factory=dict)
    """By id, why a check could not be finished."""
    usage: dict[str, Usage] = field(default_factory=dict)

    @property
    def failures(self) -> Counter[str]:
        """By cause."""
        return Counter(self.unfinished.values())


def validate(
    dataset: DatasetLike,
    checks: Checks | None = None,
    resources: Resources = USUAL,
    *,
    limit: int | None = None,
) -> ValidationResult:
    """Bring the free checks' verdicts up to date, and add the paid ones that are lacking."""
    checks = checks or Checks()
    opened = open_dataset(dataset, checks.search)
    if checks.ablate and not checks.solver:
        raise SharderError("--ablate needs a model to solve the instructions: give --model.")
    with exclusive(opened.sidecar("job.lock"), opened.path), opened:
        opened.refresh()
        result = ValidationResult(opened, opened.ids[:limit])
        with Job(checks, resources, opened.files, Store(opened.requests_file)) as job:
            _check_all(result, checks, job)
    return result


def _check_all(result: ValidationResult, checks: Checks, job: Job) -> None:
    dataset, checker, free = result.dataset, Checker(checks, job), Checker(Checks(), job)

    async def check(id: str) -> None:
        # Nothing is paid for an instruction that a reviewer has thrown out.
        is_rejected = dataset[id].review == "rejected"
        await check_stored(dataset, id, free if is_rejected else checker, only_missing=False)

    async def failed(id: str, cause: str) -> None:
        result.unfinished[id] = cause
        await check_stored(dataset, id, free, only_missing=False)

    result.usage = job.budget.by_role
    checker.get_ready(one for one in map(dataset.__getitem__, result.ids) if not one.checked)
    job.run("Checking", (Unit(id, id) for id in result.ids), check, len(result.ids), failed=failed)


async def check_stored(dataset: Dataset, id: str, checker: Checker, *, only_missing: bool) -> None:
    """Only verdicts are written back, so an edit or a decision made meanwhile is kept."""
    verdicts = (await checker.check(dataset[id], only_missing=only_missing)).standing.values()
    await asyncio.to_thread(dataset.update, id, lambda latest: latest.with_verdicts(*verdicts))
