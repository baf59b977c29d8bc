"""Which instructions to review: the most doubtful first, or a random sample."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from sharder.errors import FileError
from sharder.records import Record, Review, ShardedInstruction, Verdict, digest, explain
from sharder.store.dataset import Dataset
from sharder.store.files import replacing

Doubt = tuple[bool, bool, bool, bool, int, bool, float, int]


@dataclass(frozen=True)
class Filter:
    flagged: bool = False
    """Only those that failed a check, that the semantic check is unsure of, or in dispute."""
    task: str | None = None
    scope: Literal["pending", "unconfirmed", "all"] = "pending"
    """With "unconfirmed", also those that only a model or a script has decided."""

    def admits(self, instruction: ShardedInstruction) -> bool:
        if self.task not in (None, instruction.task):
            return False
        if self.flagged and not (
            instruction.flagged or instruction.undecided or instruction.dispute
        ):
            return False
        if (decision := instruction.decision) is None:
            return True
        return self.scope == "all" or (self.scope == "unconfirmed" and not decision.person)


def doubt(instruction: ShardedInstruction) -> Doubt:
    """A sort key, greater for what needs a reviewer more: undecided, then failed, then the rest.

    Within each, the semantic check's odds of a fault decide.
    """
    verdicts = _latest_verdicts(instruction)
    outcomes = {verdict.passed for verdict in verdicts}
    severities = [finding.severity for verdict in verdicts for finding in verdict.findings]
    return (
        bool(instruction.dispute),
        instruction.decision is None,
        "doubt" in severities and instruction.undecided,
        False in outcomes,
        severities.count("error"),
        outcomes != {True},
        max((verdict.details.get("risk", -math.inf) for verdict in verdicts), default=0.0),
        severities.count("warning"),
    )


def _latest_verdicts(instruction: ShardedInstruction) -> list[Verdict]:
    """Hashing each instruction would double the wait for a large queue, so it is spared where
    only an edit of the file could have voided the verdicts. At worst, that one comes late."""
    if instruction.reviews or len({verdict.content for verdict in instruction.verdicts}) > 1:
        return list(instruction.standing.values())
    return list({verdict.check: verdict for verdict in instruction.verdicts}.values())


def by_doubt(dataset: Dataset, wanted: Filter) -> list[str]:
    """The ids to review, the most doubtful first, and otherwise in the dataset's order."""
    doubts = {one.id: doubt(one) for one in dataset if wanted.admits(one)}
    return sorted(doubts, key=doubts.__getitem__, reverse=True)


# A random sample, and what it says about the rest

TAIL = 0.025  # on each side of a 95% interval
ENDLESS = 1_000_000  # stands in for a population of unknown size


class Sample(Record):
    """A draw. Its population is kept, since reviews and builds change what is pending."""

    task: str | None
    flagged: bool
    seed: int
    at: datetime
    population: tuple[str, ...]
    """In random order, so that however early the reviewer stops, the sample is random."""
    size: int

    @property
    def ids(self) -> list[str]:
        return list(self.population[: self.size])

    def reviews_of(self, instruction: ShardedInstruction) -> list[Review]:
        return [
            review for review in instruction.reviews if review.at.timestamp() >= self.at.timestamp()
        ]


@dataclass(frozen=True)
class FaultEstimate:
    sample: Sample | None
    """Null if the record of the draw is not beside the dataset."""
    judged: int
    faulty: int
    """Rejected, or in need of an edit."""
    skipped: int
    by_person: bool
    rest: int | None
    """How many of the population the sample did not reach."""

    @property
    def share(self) -> float:
        return self.faulty / self.judged

    @property
    def interval(self) -> tuple[float, float]:
        """Of the faulty share of the rest. What was skipped could be sound or faulty."""
        seen, rest = self.judged + self.skipped, self.rest or ENDLESS
        least = fewest_in_rest(self.faulty, seen, rest)
        most = rest - fewest_in_rest(self.judged - self.faulty, seen, rest)
        return least / rest, most / rest


def draw(
    dataset: Dataset, size: int, seed: int = 0, task: str | None = None, flagged: bool = False
) -> Sample:
    """A sample of the pending instructions. The same choices again resume or enlarge it."""
    file = _folder(dataset) / f"{digest(task, flagged, seed)}.json"
    if file.exists() and _reached(dataset, earlier := _read(file)):
        sample = earlier.replace(size=max(size, earlier.size))
    else:
        wanted = Filter(flagged, task)
        pending = (one.id for one in dataset if wanted.admits(one) and not one.dispute)
        ids = sorted(pending, key=lambda id: digest(seed, id))
        now = datetime.now(UTC)
        sample = Sample(
            task=task, flagged=flagged, seed=seed, at=now, population=tuple(ids), size=size
        )
    with replacing(file) as written:
        written.write(sample.model_dump_json().encode())
    return sample


def estimates(dataset: Dataset) -> list[FaultEstimate]:
    """One for each sample, oldest first. They are not pooled, as their populations differ."""
    samples = sorted(map(_read, _folder(dataset).glob("*.json")), key=lambda sample: sample.at)
    found = [_estimate(_reached(dataset, sample), sample) for sample in samples]
    if not samples:
        found = [_estimate([one for one in dataset if any(r.sampled for r in one.reviews)], None)]
    return [estimate for estimate in found if estimate.judged]


def fewest_in_rest(hits: int, seen: int, rest: int) -> int:
    """An exact lower confidence bound on the hits among `rest`, given `hits` among `seen`."""

    def plausible(unseen_hits: int) -> bool:
        all_hits, everything = hits + unseen_hits, seen + rest
        ways = _log_comb(everything, seen)
        chances = (
            math.exp(_log_comb(all_hits, k) + _log_comb(everything - all_hits, seen - k) - ways)
            for k in range(hits, min(seen, all_hits) + 1)
        )
        return sum(chances) > TAIL

    return bisect_left(range(rest), True, key=plausible)


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _reached(dataset: Dataset, sample: Sample) -> list[ShardedInstruction]:
    """The sample as far as it was reviewed, with what was skipped or decided in another way."""
    drawn = [dataset[id] for id in sample.ids if id in dataset]
    while drawn and not any(review.sampled for review in sample.reviews_of(drawn[-1])):
        drawn.pop()
    return drawn


def _estimate(reached: Sequence[ShardedInstruction], sample: Sample | None) -> FaultEstimate:
    judged = faulty = 0
    by_person = True
    for instruction in reached:
        reviews = sample.reviews_of(instruction) if sample else instruction.reviews
        decision = instruction.decision
        if reviews:
            judged += 1
            # Accepted after an edit still means that the draft was faulty.
            edited = any(review.action == "edit" for review in reviews)
            faulty += edited or instruction.review != "accepted"
            by_person &= (decision or reviews[-1]).person
    rest = len(sample.population) - len(reached) if sample else None
    return FaultEstimate(sample, judged, faulty, len(reached) - judged, by_person, rest)


def _folder(dataset: Dataset) -> Path:
    return dataset.sidecar("samples")


def _read(file: Path) -> Sample:
    try:
        return Sample.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise FileError(file, explain(error)) from None
