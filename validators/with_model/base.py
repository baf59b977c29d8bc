"""The contract of a check that asks a model."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat

from sharder.jobs.job import Job
from sharder.jobs.options import Grading
from sharder.models.base import Model
from sharder.models.receipts import server_of
from sharder.models.spec import ModelLike, name_of, transport_for
from sharder.records import Item, Json, ShardedInstruction, Verdict
from sharder.support.options import Count, Flag, option_group


@option_group
class Checks(Grading):
    """Checks that ask a model."""

    _: KW_ONLY
    solver: Annotated[ModelLike | None, Flag("M", "--model")] = None
    """Run the Concat-equals-Full check with this model."""
    runs: Annotated[Count | None, Flag("N")] = None
    """Use the paper's rule, with N repeats. By default, a quicker sequential test decides."""
    threshold: Annotated[float, Field(gt=0, le=1), Flag("SHARE")] = 0.8
    """The share of Full's score that Concat must reach."""
    temperature: Annotated[NonNegativeFloat, Flag("T")] = 1.0
    """That model's temperature. The paper's is 1; use 0 for a small model."""
    max_tokens: Annotated[Count | None, Flag("N")] = None
    """The most tokens in its replies. By default 16,000, or what the server has room for."""
    ablate: Annotated[bool, Flag()] = False
    """Also test the intent alone, and leaving out each shard."""


@dataclass(frozen=True)
class PaidCheck(ABC):
    checks: Checks
    name: ClassVar[str]
    role: ClassVar[str]
    """What its requests are billed as."""
    needs: ClassVar[str | None] = None
    """A check that must have passed first."""

    @property
    @abstractmethod
    def model(self) -> ModelLike | None:
        """None if the user did not ask for this check."""

    def suits(self, item: Item) -> bool:
        return True

    @abstractmethod
    def most_requests(self, shards: int) -> int:
        """For one instruction, in an estimate."""

    @abstractmethod
    async def verdict(self, instruction: ShardedInstruction, model: Model, job: Job) -> Verdict:
        """The caller signs it with the model's name and `rule`. A refusal is inconclusive."""

    @property
    def rule(self) -> Json:
        """The options that a verdict depends on. Under others, the check is due again."""
        return {}

    def is_ready(self, instruction: ShardedInstruction) -> bool:
        if self.needs is None:
            return True
        needed = instruction.standing.get(self.needs)
        return bool(needed and needed.passed)

    def is_due(self, instruction: ShardedInstruction, *, only_missing: bool) -> bool:
        """If `only_missing`, a pass or a failure stands, whichever model and options gave it."""
        if (model := self.model) is None or not self.suits(instruction):
            return False
        if (verdict := instruction.standing.get(self.name)) is None:
            return True
        if only_missing and verdict.passed is not None:
            return False
        has_moved = verdict.details.get("server") not in (None, self._server)
        is_same = verdict.model == name_of(model) and not has_moved
        return not (is_same and self.rule.items() <= verdict.details.items())

    @cached_property
    def _server(self) -> str | None:
        return server_of(transport_for(self.model)) if self.model else None
