"""Runs the checks on an instruction, the cheapest first."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from sharder.errors import RequestRefused
from sharder.jobs.job import Job
from sharder.models.receipts import server_of
from sharder.models.spec import name_of
from sharder.records import Item, ShardedInstruction, Verdict, digest
from sharder.tasks.registry import task_of
from sharder.validators.free import FREE_CHECKS, run_free_checks
from sharder.validators.semantic.check import language_read, load_readers
from sharder.validators.verdicts import inconclusive
from sharder.validators.with_model.ablation import AblationCheck
from sharder.validators.with_model.base import Checks, PaidCheck
from sharder.validators.with_model.concat import ConcatCheck
from sharder.validators.with_model.exam import Marks, by_language, examine, stored_marks
from sharder.validators.with_model.judging import CoverageCheck, cleared, doubts_of

log = logging.getLogger(__name__)

PAID_CHECKS: tuple[type[PaidCheck], ...] = (CoverageCheck, ConcatCheck, AblationCheck)


def paid_checks(checks: Checks) -> list[PaidCheck]:
    return [kind(checks) for kind in PAID_CHECKS]


def due_checks(
    instruction: ShardedInstruction, checks: Checks, *, only_missing: bool
) -> list[PaidCheck]:
    """Those that would run, if each passed."""
    due: dict[str, PaidCheck] = {}
    for check in paid_checks(checks):
        if not check.is_due(instruction, only_missing=only_missing):
            continue
        if check.needs in due or check.is_ready(instruction):
            due[check.name] = check
    return list(due.values())


class Checker:
    """Its judge has no say until `test_judge` has given it good marks."""

    def __init__(self, checks: Checks, job: Job) -> None:
        self.checks, self.job = checks, job
        self.marks: dict[str, Marks] = {}
        """The judge's, by language."""
        self._barred: set[str] = set()
        """The languages in which it failed its test, or could not be tested."""
        self._remembered: dict[str, tuple[Verdict, ...]] = {}
        """The free checks' verdicts, where each round of batches would ask for them again."""
        self._coverage, *self._solving = paid_checks(checks)
        for check in (self._coverage, *self._solving):
            if check.model:  # a missing key or price is found before anything is paid for
                job.model(check.model, check.role)

    def get_ready(self, items: Iterable[Item]) -> None:
        """Load the models that will read these, so that a missing one costs no request."""
        if self.job.has_models and not self.job.resources.ray:  # Ray's nodes load their own
            self.job.progress.start("Loading the semantic check")
            load_readers(items)

    def test_judge(
        self, dataset: Iterable[ShardedInstruction], bases: Iterable[ShardedInstruction]
    ) -> None:
        """In each language of `bases`, unless `dataset` has its marks. The user is told."""
        judge = self.checks.judge
        assert judge
        known = stored_marks(judge, dataset)
        for language, own in by_language(bases).items():
            marks = known.get(language) or examine(
                CoverageCheck(self.checks), language, own, self.job
            )
            if marks:
                self.marks[language] = marks
            if marks and marks.passed:
                log.info("The judge %s passed its test: it %s.", name_of(judge), marks)
            else:
                self._barred.add(language)
                how = f"failed its test: it {marks}" if marks else "could not be tested"
                log.warning("The judge %s %s. It clears and fails nothing.", name_of(judge), how)

    def needs_judge(self, instruction: ShardedInstruction, *, only_missing: bool) -> bool:
        return self._coverage.is_due(instruction, only_missing=only_missing)

    async def check(
        self, instruction: ShardedInstruction, *, only_missing: bool
    ) -> ShardedInstruction:
        """Add every verdict. With `only_missing`, pay for no repeat, and stop at a failure."""
        instruction = await self._with_free_checks(instruction, only_missing)
        language = language_read(instruction) if self.checks.judge else ""
        marks = self.marks.get(language)
        if marks and self.needs_judge(instruction, only_missing=only_missing):
            instruction = await self._judged(instruction, marks)
        if language in self._barred and task_of(instruction).scorer_name("a judge"):
            return instruction  # the same judge would grade the solver, and so settle doubts
        earlier = [*FREE_CHECKS, CoverageCheck.name]
        for check in self._solving:
            if only_missing and _failed(instruction, earlier):
                break
            if check.is_due(instruction, only_missing=only_missing) and check.is_ready(instruction):
                instruction = instruction.with_verdicts(await self._pay_for(check, instruction))
            earlier.append(check.name)
        return instruction

    def lacks_a_check(self, instruction: ShardedInstruction) -> bool:
        if not FREE_CHECKS.keys() <= instruction.standing.keys():
            return True
        if self.marks and self.needs_judge(instruction, only_missing=True):
            return True
        due = due_checks(instruction, replace(self.checks, judge=None), only_missing=True)
        return bool(due) and not instruction.flagged

    async def _judged(self, instruction: ShardedInstruction, marks: Marks) -> ShardedInstruction:
        judge = self.checks.judge
        assert judge
        semantic, recorded = instruction.standing["semantic"], {"marks": marks.model_dump()}
        if not marks.passed:
            details = semantic.details | recorded | {"judge": name_of(judge)}
            is_free = "cleared" not in semantic.details
            return instruction.with_verdicts(
                semantic.replace(details=details) if is_free else semantic
            )
        if "cleared" in semantic.details:  # a new judge decides anew
            others = tuple(one for one in instruction.verdicts if one.check != "semantic")
            instruction = await self._with_free_checks(instruction.replace(verdicts=others), True)
        verdict = await self._pay_for(self._coverage, instruction)
        verdict = verdict.replace(details=verdict.details | recorded)
        if verdict.passed and doubts_of(instruction):
            instruction = instruction.with_verdicts(cleared(instruction, verdict))
        return instruction.with_verdicts(verdict)

    async def _with_free_checks(
        self, instruction: ShardedInstruction, only_missing: bool
    ) -> ShardedInstruction:
        if not self.job.resources.batch:
            return await self.job.workers.call(run_free_checks, instruction, only_missing)
        if (key := digest(instruction.model_dump_json(), only_missing)) not in self._remembered:
            checked = await self.job.workers.call(run_free_checks, instruction, only_missing)
            self._remembered[key] = checked.verdicts
        return instruction.replace(verdicts=self._remembered[key])

    async def _pay_for(self, check: PaidCheck, instruction: ShardedInstruction) -> Verdict:
        assert check.model, "or the check would not be due"
        model = self.job.model(check.model, check.role)
        try:
            verdict = await check.verdict(instruction, model, self.job)
        except RequestRefused as refusal:
            verdict = inconclusive(instruction, check.name, f"{model.name} refused it ({refusal}).")
        details = check.rule | {"server": server_of(model.address)} | verdict.details
        return verdict.replace(model=model.name, details=details)


def _failed(instruction: ShardedInstruction, checks: list[str]) -> bool:
    return any(v.passed is False for name, v in instruction.standing.items() if name in checks)
