"""A dataset's estimated share of faults.

It is kept in the semantic verdict of each instruction that it is about, so it reaches runs and
published copies. It lapses for one that is checked anew, and for all if a review finds a fault.
"""

from collections.abc import Iterable

from sharder.records import Record, ShardedInstruction
from sharder.store.readiness import usable


class Audit(Record):
    faulty: float
    """Of the usable instructions, in per cent."""
    faulty_low: float
    faulty_high: float
    instructions: int
    planted: int
    caught: int
    reviews: int
    unseen: tuple[str, ...]
    """The kinds of fault that could not be planted, or that mostly passed."""

    def __str__(self) -> str:
        reviews = f", and {self.reviews:,} reviews" if self.reviews else ""
        return (
            f"An audit estimated that {self.faulty:.1f}% of {self.instructions:,} usable "
            f"instructions are still faulty (95% interval {self.faulty_low:.1f} to "
            f"{self.faulty_high:.1f}%), from the checks' verdicts, their catching {self.caught} of "
            f"{self.planted} planted faults{reviews}. It cannot see {', or '.join(self.unseen)}."
        )


def audit_of(instruction: ShardedInstruction) -> Audit | None:
    verdict = instruction.standing.get("semantic")
    return verdict.detail("audit", Audit) if verdict else None


def refuted_audits(dataset: Iterable[ShardedInstruction]) -> set[Audit]:
    """Those after which a review found a fault in an instruction that they took for usable."""
    return {
        audit
        for one in dataset
        for verdict in (one.verdicts if one.reviews else ())
        if (audit := verdict.detail("audit", Audit))
        and (verdict.content != one.content or not usable(one))
    }


def without_audits(instruction: ShardedInstruction, refuted: set[Audit]) -> ShardedInstruction:
    is_refuted = refuted and audit_of(instruction) in refuted
    return with_audit(instruction, None) if is_refuted else instruction


def with_audit(instruction: ShardedInstruction, audit: Audit | None) -> ShardedInstruction:
    if (verdict := instruction.standing.get("semantic")) is None:
        return instruction
    details = {name: value for name, value in verdict.details.items() if name != "audit"}
    own = {"audit": audit.model_dump()} if audit else {}
    return instruction.with_verdicts(verdict.replace(details=details | own))


def audit_sentence(audit: Audit, covered: int, total: int) -> str:
    """`covered` of the `total` instructions at hand were among those audited."""
    part = f" It covers {covered:,} of these {total:,}." if covered < total else ""
    return f"{audit}{part}"
