"""Which instructions are usable, and how far a set of them has been checked."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import Field

from sharder.records import Finding, Item, Record, ShardedInstruction
from sharder.support.printing import counted

REJECTED = "rejected in review"
DISPUTED = "disputed in review"
BLANK = "with an empty part"
FAILED = "failed a check"
UNDECIDED = "undecided"
HOW_TO_SETTLE = (
    "Undecided instructions are held back from `eval` and `publish`. Settle them with `sharder "
    "review`, or `sharder validate` with --model or a --judge-model that passes its test; "
    "or add --include-undecided."
)

# The parts of an item that must say something, or every model would get one score on it.
_CONTEXT = ("schema", "functions", "query")
_GOLD = ("answer", "answers", "references", "sql", "tests", "calls", "insights")


def usable(instruction: ShardedInstruction) -> bool:
    return why_unusable(instruction) is None


def why_unusable(instruction: ShardedInstruction, include_undecided: bool = False) -> str | None:
    """A reviewer's decision beats the checks. Without one, none may have failed or be unsure."""
    if (review := instruction.review) == "rejected":
        return REJECTED
    if review == "disputed":
        return DISPUTED
    if blank_part(instruction):  # a file may be edited by hand, or come from anyone
        return BLANK
    if review == "accepted":
        return None
    if instruction.flagged:
        return FAILED
    return UNDECIDED if instruction.undecided and not include_undecided else None


class Census(Record):
    """Counts of instructions."""

    total: int = 0
    accepted_by_person: int = 0
    accepted_by_machine: int = 0
    """By a model or a script."""
    rejected: int = 0
    disputed: int = Field(default=0, exclude_if=lambda number: not number)
    """Reviewers contradict each other. None is ever published, so a repository omits the count."""
    flagged: int = 0
    """Pending review, and failed a check."""
    undecided: int = 0
    """Pending review, and the semantic check is unsure."""
    unchecked: int = 0
    """With no semantic check of their present text."""
    concat_passed: int = 0
    concat_failed: int = 0
    concat_inconclusive: int = 0
    concat_never_run: int = 0

    @classmethod
    def of(cls, instructions: Iterable[ShardedInstruction]) -> Self:
        return cls(**Counter(label for one in instructions for label in _labels(one)))

    @property
    def accepted(self) -> int:
        return self.accepted_by_person + self.accepted_by_machine

    @property
    def pending(self) -> int:
        return self.total - self.accepted - self.rejected - self.disputed

    def caveats(self) -> list[str]:
        """What a reader of results from these instructions should know."""
        notes = [
            (self.disputed, "Disputed among reviewers: {} (`sharder review`)."),
            (self.unchecked, "Not yet checked for lost meaning: {} (`sharder validate`)."),
            (self.undecided, "Undecided in the semantic check: {} (`sharder review`)."),
            (
                self.concat_never_run,
                "Not yet verified with a model: {} (`sharder validate --model`).",
            ),
            (self.concat_inconclusive, "Not verified, as the model never solved the original: {}."),
        ]
        return [note.format(counted(n, "instruction")) for n, note in notes if n]


def _labels(instruction: ShardedInstruction) -> list[str]:
    labels, standing, decision = ["total"], instruction.standing, instruction.decision
    if decision and decision.action == "accept":
        labels.append("accepted_by_person" if decision.person else "accepted_by_machine")
    elif decision:
        labels.append("rejected")
    elif instruction.dispute:
        labels.append("disputed")
    elif any(verdict.passed is False for verdict in standing.values()):
        labels.append("flagged")
    elif instruction.undecided:
        labels.append("undecided")
    if "semantic" not in standing:
        labels.append("unchecked")
    outcomes = {True: "concat_passed", False: "concat_failed", None: "concat_inconclusive"}
    concat = standing.get("concat")
    return [*labels, outcomes[concat.passed] if concat else "concat_never_run"]


def is_blank(value: object) -> bool:
    """Whether nothing would show of it. A list is blank if all its entries are; 0 is not blank."""
    if isinstance(value, str):
        return not any(char.isprintable() and not char.isspace() for char in value)
    return all(map(is_blank, value)) if isinstance(value, list) else value is None


def blank_part(item: Item) -> str | None:
    """The first part that is blank and must not be, such as `shard 2`."""
    return next((name for name, value in _parts(item) if is_blank(value)), None)


def _parts(item: Item) -> Iterator[tuple[str, object]]:
    yield "the instruction", item.full
    for place, fields, names in (("context", item.context, _CONTEXT), ("gold", item.gold, _GOLD)):
        yield from ((f'the {place} "{name}"', fields[name]) for name in names if name in fields)
    if isinstance(item, ShardedInstruction):
        yield from ((f"shard {number}", text) for number, text in enumerate(item.texts, 1))


def is_cleared_untested(instruction: ShardedInstruction) -> bool:
    """Whether it passed the semantic check on the word of a judge that nobody had tested."""
    verdict = instruction.standing.get("semantic")
    details = verdict.details if verdict and verdict.passed else {}
    return bool(details.get("cleared")) and "marks" not in details


def with_doubts_reopened(instruction: ShardedInstruction) -> ShardedInstruction:
    """With the semantic check undecided again, if only such a judge had cleared it."""
    if not is_cleared_untested(instruction):
        return instruction
    verdict = instruction.standing["semantic"]
    doubts = (
        Finding(kind="untested-judge", severity="doubt", message=message, exact=False)
        for message in verdict.details["cleared"]
    )
    reader, findings = verdict.details.get("reader"), (*doubts, *verdict.findings)
    return instruction.with_verdicts(
        verdict.replace(passed=None, findings=findings, model=reader, details={})
    )
