"""A dataset's estimated share of faults.

It is kept in the semantic verdict of each instruction that it is about, so it reaches runs and
published copies, and lapses for an instruction that is edited or checked anew.
"""

from contextlib import suppress

from pydantic import ValidationError

from sharder.records import Record, ShardedInstruction


class Audit(Record):
    faulty: float
    """Of the usable instructions, in per cent."""
    faulty_low: float
    faulty_high: float
    instructions: int
    planted: int
    caught: int
    reviews: int

    def __str__(self) -> str:
        reviews = f", and {self.reviews:,} reviews" if self.reviews else ""
        return (
            f"An audit estimated that {self.faulty:.1f}% of {self.instructions:,} usable "
            f"instructions are still faulty (95% interval {self.faulty_low:.1f} to "
            f"{self.faulty_high:.1f}%), from the checks' verdicts, their catching {self.caught} of "
            f"{self.planted} planted faults{reviews}."
        )


def audit_of(instruction: ShardedInstruction) -> Audit | None:
    verdict = instruction.standing.get("semantic")
    with suppress(ValidationError):
        return Audit.model_validate(verdict and verdict.details.get("audit"))
    return None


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
