"""Auditing a dataset: plant faults, run the checks that it had, and estimate what remains."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from sharder.errors import SharderError
from sharder.jobs.job import Job
from sharder.jobs.units import Unit
from sharder.models.receipts import server_of
from sharder.models.spec import LOCAL, PYTHON, ModelLike, name_of, transport_for
from sharder.records import ShardedInstruction, Verdict
from sharder.sources.sampling import fair_order
from sharder.store.audits import Audit, with_audit
from sharder.store.dataset import Dataset
from sharder.store.readiness import usable, why_unusable
from sharder.validators.checker import Checker
from sharder.validators.planting import KINDS, Planted, plant
from sharder.validators.remaining import Counts, Outcome, remaining
from sharder.validators.semantic.check import compare
from sharder.validators.with_model.base import Checks
from sharder.validators.with_model.exam import marks_of
from sharder.validators.with_model.judging import identity

PLANTED = 60
_RULE = ("runs", "threshold", "temperature", "max_tokens")
SUBTLE = "a subtle change of meaning, which takes a judge or a review"
NEVER_PLANTED = ("wording that can be read in two ways", "a wrong gold answer")


@dataclass
class AuditResult:
    estimate: Audit | None = None
    """Null if a request failed, or if no fault could be planted in a usable instruction."""
    kinds: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each kind of fault, how many were held back, and how many were planted."""
    reviews_to_halve: int | None = None
    """So many more reviews of a random sample would halve the bound, if they found no fault."""


def cases_to_plant(dataset: Dataset, ids: Iterable[str], undecided: bool = False) -> list[Planted]:
    chosen = (one for one in map(dataset.__getitem__, ids) if not why_unusable(one, undecided))
    fit = fair_order(chosen, seed=0)
    return list(islice(plant([dataset[id] for id in fit[:PLANTED]], list(KINDS)), PLANTED))


def checks_had(instruction: ShardedInstruction, given: Checks) -> Checks:
    """The models that checked it, and the rule by which they did."""
    coverage, concat = map(instruction.standing.get, ("coverage", "concat"))
    had = replace(given, judge=None, solver=None, ablate=False)
    if coverage and (marks := marks_of(coverage)):
        if identity(judge := _model_of(coverage, given.judge, "--judge-model")) != marks.who:
            raise SharderError(
                f"{coverage.model} judged {instruction.id} with other parameters. Name it with "
                "--judge-model, and it reads the dataset again."
            )
        had = replace(had, judge=judge)
    if concat:
        rule = {name: concat.details[name] for name in _RULE if name in concat.details}
        had = replace(had, solver=_model_of(concat, given.solver, "--model"), **rule)
    return had


def _model_of(verdict: Verdict, given: ModelLike | None, flag: str) -> ModelLike:
    """A dataset may come from anyone, so it never names code to run, or a server."""
    if given and name_of(given) == verdict.model:
        return given
    name, server = verdict.model or "", verdict.details.get("server")
    is_remote = server and not name.startswith((LOCAL, PYTHON))
    if is_remote and server == server_of(transport_for(name).address):
        return name
    raise SharderError(
        f"The audit repeats the {verdict.check} check, which {name} made. Name it with {flag}, "
        "and its server with --base-url."
    )


def audit(dataset: Dataset, ids: list[str], checks: Checks, job: Job) -> AuditResult:
    """The estimate is stored with the verdicts of the instructions that it is about."""
    outcomes = _check_planted(dataset, ids, checks, job)
    if job.failures:  # what is left is what needed no model, and so is the easy part
        return AuditResult()
    counts = count(map(dataset.__getitem__, ids))
    counts.planted = sum(outcomes.values(), Counter())
    if not counts.planted:
        return AuditResult()
    found, planted = remaining(counts), counts.planted.total()
    kinds = {kind: (n.total() - n[True], n.total()) for kind, n in outcomes.items()}
    seen = {kind for kind, (caught, of) in kinds.items() if 2 * caught > of}
    estimate = Audit(
        faulty=round(100 * found.share, 1),
        faulty_low=round(100 * found.low, 2),
        faulty_high=round(100 * found.high, 2),
        instructions=counts.usable,
        planted=planted,
        caught=planted - counts.planted[True],
        reviews=counts.found_sound.total() + counts.found_faulty.total(),
        unseen=(*sorted(KINDS.keys() - seen), *NEVER_PLANTED, *[SUBTLE] * (not counts.is_judged)),
    )
    for id in ids:
        dataset.update(id, partial(with_audit, audit=estimate if usable(dataset[id]) else None))
    return AuditResult(estimate, kinds, found.reviews_to_halve)


def _check_planted(
    dataset: Dataset, ids: list[str], checks: Checks, job: Job
) -> dict[str, Counter[Outcome]]:
    outcomes, cases = defaultdict[str, Counter[Outcome]](Counter), cases_to_plant(dataset, ids)
    checkers = {
        case.instruction.id: _checker(dataset[case.instruction.id], checks, job) for case in cases
    }

    async def check(case: Planted) -> None:
        checker = checkers[case.instruction.id]
        outcomes[case.kind][_outcome(await checker.check(case.instruction, only_missing=True))] += 1

    job.run("Auditing", (Unit(case.instruction.id, case) for case in cases), check, len(cases))
    return {kind: outcomes[kind] for kind in KINDS if kind in outcomes}


def _checker(base: ShardedInstruction, given: Checks, job: Job) -> Checker:
    checker = Checker(checks_had(base, given), job)
    if marks := marks_of(base.standing.get("coverage")):
        checker.marks = {marks.language: marks}
    return checker


def count(instructions: Iterable[ShardedInstruction]) -> Counts:
    counts, judged = Counts(), 0
    for instruction in instructions:
        edits = [review for review in instruction.reviews if review.before]
        draft = instruction.replace(shards=edits[0].before) if edits else instruction
        outcome, origin = _outcome(draft if draft.checked else instruction), instruction.origin
        counts.drafts[outcome] += 1
        counts.drafts[False] += origin.tries - 1 if origin else 0  # each was repaired
        # A script that accepts everything has read nothing.
        is_read = any(review.person or review.sampled for review in instruction.reviews)
        if is_read and (edits or instruction.review == "rejected"):
            counts.found_faulty[outcome] += 1
        elif is_read and instruction.review == "accepted":
            counts.found_sound[outcome] += 1
        if usable(instruction):
            counts.usable += 1
            judged += _is_judged(instruction)
            counts.unread[_outcome(instruction)] += not (
                is_read and instruction.review == "accepted"
            )
    counts.is_judged = 2 * judged > counts.usable
    return counts


def _is_judged(instruction: ShardedInstruction) -> bool:
    """Or so exact a copy of the original that nothing subtle can be wrong with it."""
    if marks_of(instruction.standing.get("coverage")):
        return True
    return (both := compare(instruction)).task.verbatim or both.is_copy


def _outcome(instruction: ShardedInstruction) -> Outcome:
    return False if instruction.flagged else None if instruction.undecided else True
