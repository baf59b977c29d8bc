"""Checking a dataset, and storing the verdicts in it."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace

from sharder.errors import RequestFailed, ScoringError, SharderError
from sharder.models.base import NotYet
from sharder.models.meter import Usage
from sharder.store.dataset import Dataset
from sharder.store.files import exclusive
from sharder.support.concurrency import Breaker, run_sync
from sharder.support.resources import USUAL, Resources
from sharder.validators.checker import Checker, open_checker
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
    opened, checks = open_dataset(dataset), checks or Checks()
    if checks.ablate and not checks.solver:
        raise SharderError("--ablate needs a model to solve the instructions: give --model.")
    with exclusive(opened.sidecar("job.lock"), opened.path), opened:
        opened.refresh()
        result = ValidationResult(opened, opened.ids[:limit])
        run_sync(_validate(result, checks, resources))
    return result


async def _validate(result: ValidationResult, checks: Checks, resources: Resources) -> None:
    async def check(id: str) -> None:
        # Nothing is paid for an instruction that a reviewer has thrown out.
        rejected = result.dataset[id].review == "rejected"
        try:
            await check_stored(
                result.dataset, id, free if rejected else checker, only_missing=False
            )
            breaker.succeeded()
        except NotYet:
            breaker.succeeded()
            raise
        except (RequestFailed, ScoringError) as error:
            result.unfinished[id] = str(error)
            await check_stored(result.dataset, id, free, only_missing=False)
            if isinstance(error, RequestFailed):  # a missing database must not block other tasks
                breaker.failed(id, str(error))
        del left[id]
        resources.progress.advance(status=checker.session.meter.status(len(result.unfinished)))

    def jobs() -> list[str]:
        resources.progress.start("Checking", len(left))
        return list(left)

    left = dict.fromkeys(result.ids)
    async with open_checker(result.dataset, checks, resources) as checker:
        free, breaker = replace(checker, checks=Checks()), Breaker()
        result.usage = checker.session.meter.by_role
        await checker.session.rounds.for_each(jobs, check, resources)


async def check_stored(dataset: Dataset, id: str, checker: Checker, *, only_missing: bool) -> None:
    """Only verdicts are written back, so an edit or a decision made meanwhile is kept."""
    verdicts = (await checker.check(dataset[id], only_missing=only_missing)).standing.values()
    await asyncio.to_thread(dataset.update, id, lambda latest: latest.with_verdicts(*verdicts))
