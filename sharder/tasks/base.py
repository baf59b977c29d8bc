"""The base class of tasks: how items are prompted and sharded, and replies read and scored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sharder.errors import ScoringError, SharderError
from sharder.models.base import Model
from sharder.records import Finding, Item, Json, Question, Record, Shard, ShardedInstruction
from sharder.store.attachments import Attachments, stored_name
from sharder.store.rows import Row
from sharder.support.templates import Prompts
from sharder.tasks.mistakes import Mistakes, Revision, holds
from sharder.tasks.prose import shard_prose
from sharder.tasks.toolbox import Toolbox
from sharder.tasks.unwrapping import own_turn
from sharder.tasks.world import World

Protocol = Literal["sharder", "paper"]
Points = Annotated[float, Field(ge=0, le=100)]

LEAD_IN = "Please answer this request, taking all of its points together:"


@dataclass(frozen=True)
class Reading:
    """What rules make of a reply."""

    answer: str | None
    """Null if the reply is no attempt."""
    sure: bool = True
    """If not, a judge model decides. Without one, this reading is used."""
    hedged: bool = False
    """The reply offers several answers and commits to none."""


class Score(Record):
    value: Points
    explanation: str = ""


@dataclass(frozen=True)
class Scoring:
    """What a scorer may use besides the item and the answer."""

    files: Attachments
    judge: Model | None = None
    protocol: Protocol = "sharder"
    saw_original: bool = False
    """Whether the assistant was shown the original instruction, and so, say, a signature."""
    unsafe_no_sandbox: bool = False
    scorers: Sequence[str] = ()
    """The functions that the user named as `--scorer MODULE:NAME`. No other is imported."""
    environment: str | None = None
    """The class that the user named as `--environment MODULE:NAME`, likewise."""


class Task(ABC):
    """One kind of problem. A subclass needs a name, `extract`, `score` and `gold_answer`."""

    name: str
    version: int = 1
    """Raise it when `extract` or `score` changes. Runs must then be graded again to go on."""

    verbatim: bool = False
    """Shards are exact pieces of the original: only rules draft them, and `audit` checks them."""
    fixed_order: bool = False
    """Shards are sent in order, so no simulated user chooses among them."""
    always_attempts: bool = False
    """Every reply counts as an answer, so none is classified."""
    last_turn_only: bool = False
    """Only a conversation's last reply is scored, instead of its best."""
    quick_to_score: bool = False
    """Scoring takes less time than looking a score up, so it is neither cached nor sent away."""
    has_scenery: bool = False
    """Items are stories, whose colour the shards may leave out."""
    minds_original: bool = False
    """The scorer reads `Scoring.saw_original`, so an answer's cached score depends on it."""
    has_state: bool = False
    """Its tools change a world, which is what is scored. So they are always on offer."""

    answer_description: str = "the final answer"
    """Tells a judge model what to copy out of a reply."""
    score_description: str = ""
    """For a report's methods. It completes the sentence "In this task, an answer ..."."""
    sharding_guide: Path = Prompts(__file__).folder / "sharding.toml"
    """Advice and worked examples for a model that drafts shards."""

    # Prompting

    def system_prompt(self, question: Question) -> str:
        """The same in every setting. It never says that more will come."""
        return str(question.context.get("text", ""))

    def full_prompt(self, question: Question) -> str:
        return question.full

    def concat_prompt(self, shards: Sequence[str]) -> str:
        return "\n".join(f"- {shard}" for shard in shards)

    def lead_in(self, question: Question) -> str:
        """The line above Concat's list. Given a bare list, a model may answer each point apart."""
        return LEAD_IN

    def toolbox(self, question: Question) -> Toolbox | None:
        """The functions to offer as the request's `tools`, if the run asks for native tools."""
        return None

    def world_class(self, scoring: Scoring) -> type | None:
        """A plain class whose public methods are the tools that really run, with `--tools`."""
        return None

    def new_world(self, item: Item, scoring: Scoring) -> object:
        """An instance of it, for one conversation."""
        raise NotImplementedError

    async def score_world(self, world: World, conversation: object) -> float:
        """Only with `has_state`."""
        raise NotImplementedError

    # Grading

    def unwrap(self, question: Question, reply: str) -> str:
        """What `extract` and the judge read. Free text keeps its form, which may be graded."""
        return own_turn(reply)

    @abstractmethod
    def extract(self, question: Question, reply: str) -> Reading:
        """Find the answer in a reply. It is given no gold answer, so it cannot look for one."""

    @abstractmethod
    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        """Raises `ScoringError` when it cannot tell. Slow work belongs in `asyncio.to_thread`."""

    @abstractmethod
    def gold_answer(self, item: Item) -> str:
        """The right answer as a reviewer wants to see it."""

    def unscorable(self, item: Item) -> str | None:
        """Why no answer to this item can get a score, in words that follow "it has"."""
        return None

    def check_scorable(self, item: Item) -> None:
        if reason := self.unscorable(item):
            raise ScoringError(f"{item.id} gets no score, since it has {reason}")

    def prepare(self, item: Item, scoring: Scoring) -> None:
        """Raise now if this item could not be scored, before any request is paid for."""
        self.check_scorable(item)
        self.files_used(item, scoring.files)

    def files_used(self, item: Item, files: Attachments) -> dict[str, Path]:
        """Every file that scoring reads, by the name under which another machine must have it."""
        return {stored_name(file): files.path(file) for file in item.files.values()}

    def grader_version(self, scoring: Scoring) -> int:
        """`version`, unless grades also depend on code that is not the task's own."""
        return self.version

    def scorer_name(self, judge: str | None) -> str | None:
        """Who scores, where that is a model and so belongs in a report."""
        return None

    def own_scorer(self, item: Item) -> str | None:
        """The user's function that scores the item, as MODULE:NAME. It is given `gold["row"]`."""
        return None

    def cited_shards(self, instruction: ShardedInstruction, reply: str) -> list[int]:
        """For each citation in a reply, the shard that brought what it cites, counted from 1."""
        return []

    # Sharding and checking

    def shard_by_rule(self, item: Item) -> list[Shard]:
        """The intent, then the other shards. Raises `Unshardable`."""
        return shard_prose(item.full)

    def required_text(self, item: Item) -> str:
        """The part of the original that the shards must say. Spare examples are not part of it."""
        return item.full

    def needs(self, item: Item) -> list[str]:
        """Values that the gold answer is made from: literals, arguments, operands."""
        return []

    def secrets(self, item: Item) -> list[str]:
        """Parts of the gold answer that a shard may hold only if the original does."""
        return []

    def audit(self, instruction: ShardedInstruction) -> list[Finding]:
        """Findings that only this task can make. For a `verbatim` task, the whole check."""
        return []

    # The Revised setting

    def mistakes(self, instruction: ShardedInstruction, files: Attachments) -> list[Revision]:
        """The values that the user could first get wrong, each with what is said instead."""
        if self.verbatim:
            return []
        needs, gold = self.needs(instruction), self.gold_answer(instruction)
        return Mistakes(instruction, needs, gold).possible()

    def keeps_mistake(self, revision: Revision, answer: str, reply: str) -> bool:
        """Whether a wrong answer still rests on the value that the user took back."""
        return any(holds(answer, trace) for trace in revision.traces)

    # The paper's format

    def from_paper(self, row: Row, shards: list[Json], files: Attachments) -> ShardedInstruction:
        """Read one row of the paper's release. `shards` are in order, with `shard` as the text."""
        raise row.error(f"the paper's format has no {self.name} task")

    def to_paper(self, instruction: ShardedInstruction, files: Attachments) -> Json:
        """The task's own fields of such a row: not `task_id` or `task`, and `shards` if special."""
        raise SharderError(f"{instruction.id}: the paper's format has no {self.name} task.")


class ScriptedTask(Task):
    """Writing from material that comes piece by piece, such as a table or documents."""

    verbatim = fixed_order = always_attempts = True

    def concat_prompt(self, shards: Sequence[str]) -> str:
        """Paragraphs, since a bullet cannot hold a whole document, or bullets of its own."""
        return "\n\n".join(shards)

    def lead_in(self, question: Question) -> str:
        return ""

    def extract(self, question: Question, reply: str) -> Reading:
        return Reading(reply.strip())
