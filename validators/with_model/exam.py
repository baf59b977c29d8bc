"""A judge earns its say on planted faults and intact controls, made from the dataset itself.

It is a sequential test: a right answer earns a point and a wrong one costs several, so a good
judge passes after 12 questions, one that always agrees or objects fails after 4 or 5, and one slip,
which may be the fault of the question, is forgiven.
"""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from sharder.errors import Unshardable
from sharder.jobs.job import Job
from sharder.jobs.units import Unit
from sharder.models.spec import ModelLike, name_of
from sharder.records import Item, Record, ShardedInstruction, Verdict, digest
from sharder.support.limits import MIN_SHARDS
from sharder.tasks.registry import task_named, task_of
from sharder.text.sentences import sentences
from sharder.validators.free import run_free_checks
from sharder.validators.planting import KINDS, in_turn, plant, with_texts
from sharder.validators.semantic.check import language_read
from sharder.validators.with_model.judging import CoverageCheck, identity

log = logging.getLogger(__name__)

AnItem = TypeVar("AnItem", bound=Item)

BASES = 24
"""So many instructions of each task and language are enough to make the questions from."""
FAULT_POINTS, FAULT_COST = 8, 5
CONTROL_POINTS, CONTROL_COST = 3, 3
MOST_SLIPS = 2
MOST_DRAFTS = 12
"""The controls are the originals cut by rule, since only those are surely intact. So a judge must
also accept one of so many real drafts, or it may be one that objects to any rewording."""
USUAL_QUESTIONS = FAULT_POINTS + CONTROL_POINTS + 1
FIRST_QUESTIONS = 2


class Marks(Record):
    who: str
    """A hash of the model, its server, its parameters and our prompt."""
    language: str
    passed: bool
    planted: int
    caught: int
    controls: int
    accepted: int
    rejects_drafts: bool

    def __str__(self) -> str:
        return (
            f"caught {self.caught} of {self.planted} planted faults, and accepted {self.accepted} "
            f"of {self.controls} intact controls"
        ) + f", but none of {MOST_DRAFTS} drafts that passed the free check" * self.rejects_drafts


def stored_marks(judge: ModelLike, instructions: Iterable[ShardedInstruction]) -> dict[str, Marks]:
    """By language. A judge is tested once on a dataset."""
    who = identity(judge)
    found = (marks_of(verdict) for one in instructions for verdict in one.verdicts)
    return {marks.language: marks for marks in found if marks and marks.who == who}


def marks_of(verdict: Verdict | None) -> Marks | None:
    return verdict.detail("marks", Marks) if verdict else None


def by_language(instructions: Iterable[AnItem]) -> dict[str, list[AnItem]]:
    """The first few of each task, in turn."""
    groups = defaultdict[str, dict[str, list[AnItem]]](dict)
    for one in (one for one in instructions if not task_named(one.task).verbatim):
        if len(group := groups[language_read(one)].setdefault(one.task, [])) < BASES:
            group.append(one)
    return {name: list(in_turn([*map(iter, tasks.values())])) for name, tasks in groups.items()}


@dataclass
class _Part:
    """The planted faults, the controls, or the real drafts."""

    cases: Iterator[ShardedInstruction]
    is_sound: bool
    goal: int
    cost: int
    slips: int = MOST_SLIPS
    asked: int = 0
    right: int = 0
    waiting: list[ShardedInstruction] = field(default_factory=list)

    def ready(self) -> list[ShardedInstruction]:
        """The cases that would bring it to its goal, as far as there are any."""
        self.waiting += islice(self.cases, max(0, self.lacking - len(self.waiting)))
        return self.waiting[: self.lacking]

    @property
    def lacking(self) -> int:
        return max(0, self.goal - self.right + self.cost * (self.asked - self.right))

    @property
    def has_failed(self) -> bool:
        wrong = self.asked - self.right
        is_hopeless = wrong > self.slips or (wrong == self.slips and not self.right)
        return bool(self.lacking) and is_hopeless


def examine(
    check: CoverageCheck, language: str, bases: Sequence[ShardedInstruction], job: Job
) -> Marks | None:
    """None if the test could not be finished. `bases` have their free verdicts."""
    judge = check.model
    assert judge
    kinds = [kind for kind in KINDS if kind != "a giveaway"]  # a judge has no say on those
    planted = (one.instruction for one in plant(bases, kinds))
    faults = _Part(_distinct(planted), False, FAULT_POINTS, FAULT_COST)
    intact = in_turn([_arrangements(one) for one in bases])
    controls = _Part(_distinct(intact), True, CONTROL_POINTS, CONTROL_COST)
    trusted = [with_texts(one, one.texts) for one in bases if _is_trusted(one)]
    drafts = _Part(iter(trusted), True, int(len(trusted) >= MOST_DRAFTS), 0, MOST_DRAFTS)
    parts, model = (faults, controls, drafts), job.model(judge, check.role)

    async def ask(question: tuple[_Part, ShardedInstruction]) -> None:
        part, case = question
        verdict = await check.verdict(await job.workers.call(run_free_checks, case), model, job)
        part.waiting.remove(case)
        part.asked += 1
        part.right += verdict.passed is part.is_sound

    while any(part.lacking for part in parts) and not any(part.has_failed for part in parts):
        if not all(len(part.ready()) == part.lacking for part in parts):
            log.warning("Too few questions can be made to test the judge %s.", name_of(judge))
            return None
        most = None if faults.asked else FIRST_QUESTIONS
        wave = [Unit(case.id, (part, case)) for part in parts for case in part.ready()[:most]]
        failures = job.failures.total()
        job.run("Testing the judge", wave, ask, len(wave))
        if job.failures.total() > failures:
            return None
    return Marks(
        who=identity(judge),
        language=language,
        passed=not any(part.lacking for part in parts),
        planted=faults.asked,
        caught=faults.right,
        controls=controls.asked,
        accepted=controls.right,
        rejects_drafts=drafts.has_failed,
    )


def _is_trusted(instruction: ShardedInstruction) -> bool:
    """Not on a judge's word."""
    if instruction.review != "pending":
        return instruction.review == "accepted"
    semantic = instruction.standing["semantic"]
    return bool(semantic.passed) and not instruction.flagged and "cleared" not in semantic.details


def _arrangements(base: ShardedInstruction) -> Iterator[ShardedInstruction]:
    """The original's own words, cut by rule, in a few ways."""
    texts = [base.full[start:end] for start, end in sentences(base.full)]
    with suppress(Unshardable):
        by_rule = [shard.text for shard in task_of(base).shard_by_rule(base)]
        if len(by_rule) >= MIN_SHARDS and not run_free_checks(with_texts(base, by_rule)).flagged:
            texts = by_rule
    yield with_texts(base, texts)
    intent, *later = texts
    for at in range(len(later) - 1):
        yield with_texts(
            base, [intent, *later[:at], " ".join(later[at : at + 2]), *later[at + 2 :]]
        )
    for seed in range(10):
        order = random.Random(seed).sample(later, len(later))
        yield with_texts(base, [intent, *order])
        yield with_texts(base, [intent, " ".join(order[:2]), *order[2:]] if later else texts)


def _distinct(cases: Iterable[ShardedInstruction]) -> Iterator[ShardedInstruction]:
    seen = set[str]()
    for case in cases:
        if (key := digest(case.full, case.texts)) not in seen:
            seen.add(key)
            yield case
