"""Runs the checks on an instruction, the cheapest first."""

from collections.abc import Iterable

from sharder.errors import RequestRefused
from sharder.jobs.job import Job
from sharder.models.base import Model
from sharder.models.receipts import server_of
from sharder.records import Item, ShardedInstruction, Verdict, digest
from sharder.validators.free import FREE_CHECKS, run_free_checks
from sharder.validators.semantic.check import load_readers
from sharder.validators.verdicts import inconclusive
from sharder.validators.with_model.ablation import AblationCheck
from sharder.validators.with_model.base import Checks, PaidCheck
from sharder.validators.with_model.concat import ConcatCheck
from sharder.validators.with_model.judging import (
    CoverageCheck,
    judge_of,
    may_judge,
    needs_settling,
    settled,
)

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
    def __init__(self, checks: Checks, job: Job) -> None:
        self.checks, self.job = checks, job
        self._remembered: dict[str, tuple[Verdict, ...]] = {}
        """The free checks' verdicts, where each round of batches would ask for them again."""
        self._paid = paid_checks(checks)
        for check in self._paid:
            if check.model:  # a missing key or price is found before anything is paid for
                job.model(check.model, check.role)

    def get_ready(self, items: Iterable[Item]) -> None:
        """Load the models that will read these, so that a missing one costs no request."""
        if self.job.has_models and not self.job.resources.ray:  # Ray's nodes load their own
            self.job.progress.start("Loading the semantic check")
            load_readers(items)

    async def check(
        self, instruction: ShardedInstruction, *, only_missing: bool
    ) -> ShardedInstruction:
        """Add every verdict. With `only_missing`, pay for no repeat, and stop at a failure."""
        judge = self._judge_for(instruction)
        if judge and not only_missing and judge_of(instruction) not in (None, judge.name):
            others = (verdict for verdict in instruction.verdicts if verdict.check != "semantic")
            instruction = instruction.replace(verdicts=tuple(others))  # a new judge decides anew
        instruction = await self._with_free_checks(instruction, only_missing)
        if judge and needs_settling(instruction):
            instruction = instruction.with_verdicts(await settled(instruction, judge))
        earlier = list(FREE_CHECKS)
        for check in self._paid:
            if only_missing and _failed(instruction, earlier):
                break
            if check.is_due(instruction, only_missing=only_missing) and check.is_ready(instruction):
                instruction = instruction.with_verdicts(await self._pay_for(check, instruction))
            earlier.append(check.name)
        return instruction

    def lacks_a_check(self, instruction: ShardedInstruction) -> bool:
        if not FREE_CHECKS.keys() <= instruction.standing.keys():
            return True
        if may_judge(self.checks.judge, instruction) and needs_settling(instruction):
            return True
        return not instruction.flagged and bool(
            due_checks(instruction, self.checks, only_missing=True)
        )

    def _judge_for(self, instruction: ShardedInstruction) -> Model | None:
        judge = self.checks.judge
        return self.job.model(judge, "judge") if judge and may_judge(judge, instruction) else None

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
        details = check.rule | {"server": server_of(model)} | verdict.details
        return verdict.replace(model=model.name, details=details)


def _failed(instruction: ShardedInstruction, checks: list[str]) -> bool:
    return any(v.passed is False for name, v in instruction.standing.items() if name in checks)
