"""Checking a dataset, and storing the verdicts in it."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from sharder.errors import SharderError
from sharder.jobs.job import Job, Store
from sharder.jobs.options import USUAL, Resources
from sharder.jobs.units import Unit
from sharder.models.budget import Usage
from sharder.store.dataset import Dataset
from sharder.store.files import exclusive
from sharder.validators.checker import Checker
from sharder.validators.semantic.check import language_read
from sharder.validators.with_model.base import Checks
from sharder.validators.with_model.exam import Marks
from sharder.workflows.audit import AuditResult
from sharder.workflows.audit import audit as run_audit
from sharder.workflows.open_dataset import DatasetLike, open_dataset


@dataclass
class ValidationResult:
    dataset: Dataset
    ids: list[str]
    """The instructions that were to be checked. Their verdicts are in the dataset."""
    unfinished: dict[str, str] = field(default_factory=dict)
    """By id, why a check could not be finished."""
    usage: dict[str, Usage] = field(default_factory=dict)
    marks: dict[str, Marks] = field(default_factory=dict)
    """The judge's, by language, if it had anything to judge."""
    audit: AuditResult | None = None
    failures: Counter[str] = field(default_factory=Counter)
    """By cause, with those of the judge's test and the audit."""


def validate(
    dataset: DatasetLike,
    checks: Checks | None = None,
    resources: Resources = USUAL,
    *,
    limit: int | None = None,
    audit: bool = False,
) -> ValidationResult:
    """Bring the free checks' verdicts up to date, and add the paid ones that are lacking.

    With `audit`, also estimate the share of faulty instructions that remain.
    """
    checks = checks or Checks()
    opened = open_dataset(dataset, checks.search)
    if checks.ablate and not checks.solver:
        raise SharderError("--ablate needs a model to solve the instructions: give --model.")
    with exclusive(opened.sidecar("job.lock"), opened.path), opened:
        opened.refresh()
        result = ValidationResult(opened, opened.ids[:limit])
        with Job(checks, resources, opened.files, Store(opened.requests_file)) as job:
            result.usage, result.failures = job.budget.by_role, job.failures
            _check_all(result, checks, job)
            if audit:
                result.audit = run_audit(opened, result.ids, checks, job)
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

    checker.get_ready(one for one in map(dataset.__getitem__, result.ids) if not one.checked)
    if checks.judge:
        _test_judge(result, checker, free)
    job.run("Checking", (Unit(id, id) for id in result.ids), check, len(result.ids), failed=failed)


def _test_judge(result: ValidationResult, checker: Checker, free: Checker) -> None:
    """After the free checks, which show if there is anything to ask it."""
    dataset, ids = result.dataset, result.ids
    check = partial(check_stored, dataset, checker=free, only_missing=False)
    checker.job.run("Checking for free", (Unit(id, id) for id in ids), check, len(ids))
    kept = (one for one in map(dataset.__getitem__, ids) if one.review != "rejected")
    due = {language_read(one) for one in kept if checker.needs_judge(one, only_missing=False)}
    checker.test_judge(
        dataset, (one for one in dataset if one.checked and language_read(one) in due)
    )
    result.marks = checker.marks


async def check_stored(dataset: Dataset, id: str, checker: Checker, *, only_missing: bool) -> None:
    """Only verdicts are written back, so an edit or a decision made meanwhile is kept."""
    verdicts = (await checker.check(dataset[id], only_missing=only_missing)).standing.values()
    await asyncio.to_thread(dataset.update, id, lambda latest: latest.with_verdicts(*verdicts))
