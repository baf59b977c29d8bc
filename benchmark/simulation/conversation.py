"""The nouns of a run: a trial to do, and the conversation that it gave."""

import copy
from collections.abc import Sequence
from typing import Literal

from sharder.jobs.grader import Grade
from sharder.models.base import Message, said
from sharder.models.budget import Usage
from sharder.records import Json, Record, digest
from sharder.tasks.base import Points
from sharder.tasks.mistakes import Revision

StopReason = Literal[
    "solved",
    "exhausted",
    # These leave no score.
    "content_filter",
    "context_length",
    "cut_off",
    # And these were scored by an earlier release.
    "reply_too_long",
    "unmeasured",
]
FINISHED = ("solved", "exhausted")
UNSCORED = {
    "content_filter": "the server's content filter refused a turn",
    "context_length": "the server's context length had no room for a turn. Serve a longer one",
    "cut_off": "a reply was cut off at the token limit. A higher --max-tokens pays only for these",
    "reply_too_long": "a reply was too long to store. The same `sharder eval` plays on",
}
RIGHT = 100.0
NO_REPLY = "(no reply)"  # strict servers refuse a history with an empty message in it
TOOL_RESULT = "The call was noted, but has not been run."  # it must not say if the call was right


class Trial(Record):
    """The unit of work. Within a run, its key says whether it has been done."""

    id: str
    """The instruction's."""
    content: str
    task: str
    model: str
    setting: str
    repeat: int

    @property
    def key(self) -> str:
        return digest(self.id, self.content, self.model, self.setting, self.repeat)

    @property
    def sample(self) -> str:
        """Keeps repeats independent. Settings that make the very same request share its reply."""
        return f"{self.id}#{self.repeat}"


class Utterance(Record):
    """What the user says in one turn."""

    text: str
    shards: tuple[int, ...] = ()
    """The shards that it reveals for the first time, counted from 1."""
    recital: str = ""
    """What Snowball repeats before `text`."""
    fallback: bool = False
    """The user model failed to say the shard faithfully, so it was sent verbatim."""
    unscored: bool = False
    """A correction is still to come, so the reply to this is not scored."""
    misstates: Revision | None = None
    corrects: Revision | None = None

    @property
    def message(self) -> str:
        return self.recital + self.text


class LoggedGrade(Record):
    """What an imported log's own code made of a reply."""

    kind: str | None = None
    answer: str | None = None
    score: float | None = None


class Log(Record):
    """Where an imported conversation came from, and its verdict there."""

    id: str
    """Its own, or else its file's name and line."""
    key: str
    """The same when it is imported again."""
    system: str
    score: float | None = None
    user_model: str | None = None
    dataset: str | None = None
    said_all: bool = True
    """False if it ended before the user had said every shard."""
    unanswered: bool = False
    """It ended with a turn of the user's, which is left out."""

    @property
    def variant(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.user_model, self.dataset)))


class Turn(Record):
    user: Utterance
    mitigated: str = ""
    """What a mitigation sent in place of the user's message, if it sent something else."""
    reply: str
    """As it is graded: without any reasoning, and with any tool calls as its last line."""
    reasoning: str = ""
    """What the model thought before it replied, if its server gave that."""
    reasoning_tokens: int | None = None
    """Null if there were none, or the server did not count them."""
    tool_calls: tuple[Json, ...] = ()
    """Native calls, as they go back in the history."""
    native: Json = {}
    """What its API wants back in the history, such as signed reasoning."""
    cut_off: bool = False
    failure: Literal["endless", "broken_call"] | None = None
    """The model's own. Of an endless reply, the turn keeps only the beginning."""
    grade: Grade
    logged: LoggedGrade | None = None

    @property
    def is_whole(self) -> bool:
        """Only then is the reply graded."""
        return not self.cut_off and not self.failure


class Conversation(Record):
    trial: Trial
    score: Points | None
    """Null if the server or the token limit ended it, since the rest cannot be known."""
    stop: StopReason
    stop_detail: str = ""
    """Why it has no score, in the server's words if it gave any."""
    turns: tuple[Turn, ...]
    inherited: int = 0
    """How many of the turns are those of the conversation that this one continues."""
    usage: dict[str, Usage] = {}
    """By role, for its own turns. A request that two conversations share counts in both."""
    log: Log | None = None

    @property
    def own_turns(self) -> tuple[Turn, ...]:
        return self.turns[self.inherited :]

    @property
    def refused(self) -> bool:
        return self.stop not in FINISHED

    @property
    def ended_early(self) -> bool:
        """Whether our simulated user may have had more to say."""
        return not self.log and (self.refused or self.turns[-1].grade.score == RIGHT)

    def system(self, ours: str) -> str:
        """The system prompt that it was held with."""
        return self.log.system if self.log else ours


class Failure(Record):
    """A trial that could not be finished. It has no score, and running `eval` again retries it."""

    trial: Trial
    cause: str


def as_messages(
    system: str, turns: Sequence[Turn], keep_reasoning: bool = False, native: bool = False
) -> list[Message]:
    """With `native`, each reply has what its API wants back."""
    messages = [said("system", system)] if system else []
    for turn in turns:
        reply = said("assistant", turn.reply or NO_REPLY)
        if keep_reasoning and turn.reasoning:
            reply["reasoning_content"] = turn.reasoning
        if native and turn.native and (keep_reasoning or turn.native["api"] != "chat"):
            reply["native"] = turn.native
        messages += [said("user", turn.user.message), reply]
        if turn.tool_calls:
            reply["content"] = turn.reply.rpartition("\n")[0]
            reply["tool_calls"] = copy.deepcopy(list(turn.tool_calls))
        for call in turn.tool_calls:
            messages.append({"role": "tool", "content": TOOL_RESULT, "tool_call_id": call["id"]})
    return messages


def best_score(turns: Sequence[Turn]) -> float | None:
    """A reply that is no attempt earns nothing. With no reply at all there is no score."""
    return max((turn.grade.score or 0.0 for turn in turns), default=None)
