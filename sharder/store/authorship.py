"""Whether a model wrote an instruction's shards, so that it has no say on their doubts."""

import re

from sharder.records import Finding, ShardedInstruction

# Where a model is loaded from or served, and which snapshot of it this is.
_PLACE = re.compile(r"^(?:local:|python:)?(?:.*[/\\])?")
_SNAPSHOT = re.compile(r"[-:@](?:latest|\d{4}-?\d\d-?\d\d)$")


def drafted_by(instruction: ShardedInstruction, *names: str) -> bool:
    """Two models with like names count as one. That costs a judge's say, and never a fault."""
    drafter = instruction.origin and instruction.origin.model
    return bool(drafter) and _family(str(drafter)) in map(_family, names)


def is_self_cleared(instruction: ShardedInstruction) -> bool:
    """Whether it passed the semantic check on its drafter's word, as stored verdicts may have."""
    verdict = instruction.standing.get("semantic")
    if verdict is None or not (verdict.passed and verdict.details.get("cleared")):
        return False
    return drafted_by(instruction, verdict.model or "")


def with_doubts_reopened(instruction: ShardedInstruction) -> ShardedInstruction:
    """With the semantic check undecided again, if only the drafter had said that all was well."""
    if not is_self_cleared(instruction):
        return instruction
    verdict = instruction.standing["semantic"]
    doubts = (
        Finding(kind="self-cleared", severity="doubt", message=message, exact=False)
        for message in verdict.details["cleared"]
    )
    reader, findings = verdict.details.get("reader"), (*doubts, *verdict.findings)
    return instruction.with_verdicts(
        verdict.replace(passed=None, findings=findings, model=reader, details={})
    )


def _family(name: str) -> str:
    return _SNAPSHOT.sub("", _PLACE.sub("", name.casefold().rstrip("/\\")))
