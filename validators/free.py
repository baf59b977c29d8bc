"""The checks that need no LLM and no key. A new one is a function and a line in `FREE_CHECKS`."""

from collections.abc import Callable, Iterator

from sharder.records import Finding, ShardedInstruction, Verdict
from sharder.store.readiness import blank_part, is_blank
from sharder.support.limits import MIN_SHARDS
from sharder.validators.semantic.check import semantic_verdict
from sharder.validators.verdicts import verdict_on


def structure_verdict(instruction: ShardedInstruction) -> Verdict:
    """Is this a well-formed sharded instruction at all?"""
    return verdict_on(instruction, "structure", _findings(instruction))


def _findings(instruction: ShardedInstruction) -> Iterator[Finding]:
    if (count := len(instruction.shards)) < MIN_SHARDS:
        message = f"There are only {count} shards, and a conversation needs {MIN_SHARDS}."
        yield Finding(kind="too-few", message=message)
    if part := blank_part(instruction.replace(shards=())):
        yield Finding(kind="empty", message=f"{part.capitalize()} is empty.")
    for number, shard in enumerate(instruction.shards, 1):
        if is_blank(shard.text):
            yield Finding(kind="empty", shard=number, message="The shard is empty.")
        if shard.span and not 0 <= shard.span[0] < shard.span[1] <= len(instruction.full):
            message = f"Its span {list(shard.span)} is not within the original."
            yield Finding(kind="span", shard=number, message=message)


FREE_CHECKS: dict[str, Callable[[ShardedInstruction], Verdict]] = {
    "structure": structure_verdict,
    "semantic": semantic_verdict,
}


def run_free_checks(
    instruction: ShardedInstruction, only_missing: bool = False
) -> ShardedInstruction:
    """The instruction, with an up-to-date verdict from each check, or from those that it lacks."""
    skipped = instruction.standing if only_missing else {}
    due = (check for name, check in FREE_CHECKS.items() if name not in skipped)
    return instruction.with_verdicts(*(check(instruction) for check in due))
