"""The nouns of a run: a trial to do, and the conversation that it gave."""

import copy
from collections.abc import Iterator, Sequence
from typing import Literal

from sharder.jobs.grader import Grade
from sharder.models.base import Message, said
from sharder.models.budget import Usage
from sharder.models.transports.completion import read_message
from sharder.records import Json, Record, digest
from sharder.tasks.base import Points
from sharder.tasks.mistakes import Revision
from sharder.tasks.toolbox import calls_for_history
from sharder.tasks.world import NO_OUTPUT, ToolResult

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


class ToolStep(Record):
    """A reply that called tools, and what they gave."""

    reply: str = ""
    reasoning: str = ""
    native: Json = {}
    tool_calls: tuple[Json, ...]
    results: tuple[ToolResult, ...]
    """One for each call."""
    ran_itself: bool = False
    """The assistant has tools of its own, and only told us of this."""

    @property
    def calls(self) -> list[str]:
        """As text."""
        functions = (call["function"] for call in self.tool_calls)
        return [f"{one['name']}({one['arguments']})" for one in functions]


class Turn(Record):
    user: Utterance
    mitigated: str = ""
    """What a mitigation sent in place of the user's message, if it sent something else."""
    steps: tuple[ToolStep, ...] = ()
    """What the assistant did before it spoke to the user."""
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
    failure: Literal["endless", "broken_call", "step_limit"] | None = None
    """The model's own. Of an endless reply, the turn keeps only the beginning."""
    grade: Grade
    logged: LoggedGrade | None = None

    @property
    def is_whole(self) -> bool:
        """Only then is the reply graded."""
        return not self.cut_off and not self.failure

    @property
    def results(self) -> list[ToolResult]:
        return [result for step in self.steps for result in step.results]

    @property
    def with_calls(self) -> str:
        """The reply, after a line for each call that was made on the way."""
        return "\n".join([*(call for step in self.steps for call in step.calls), self.reply])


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

    @property
    def messages(self) -> list[Message]:
        """In OpenAI's format, without the system prompt."""
        return as_messages("", self.turns)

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
        messages += [said("user", turn.user.message), *of_steps(turn.steps, keep_reasoning, native)]
        text = turn.reply.rpartition("\n")[0] if turn.tool_calls else turn.reply or NO_REPLY
        results = [TOOL_RESULT] * len(turn.tool_calls)
        messages += _with_results(turn, text, results, keep_reasoning, native)
    return messages


def of_steps(steps: Sequence[ToolStep], keep_reasoning: bool, native: bool) -> Iterator[Message]:
    for step in steps:
        results = [result.text for result in step.results]
        yield from _with_results(step, step.reply, results, keep_reasoning, native)


def _with_results(
    one: Turn | ToolStep, text: str, results: Sequence[str], keep_reasoning: bool, native: bool
) -> Iterator[Message]:
    reply = said("assistant", text)
    if keep_reasoning and one.reasoning:
        reply["reasoning_content"] = one.reasoning
    if native and one.native and (keep_reasoning or one.native["api"] != "chat"):
        reply["native"] = one.native
    if one.tool_calls:
        reply["tool_calls"] = copy.deepcopy(list(one.tool_calls))
    yield reply
    for call, result in zip(one.tool_calls, results, strict=True):
        yield {"role": "tool", "content": result, "tool_call_id": call["id"]}


def told_steps(messages: Sequence[Json], turn: int) -> tuple[ToolStep, ...]:
    """From the messages of an assistant that has run its own tools."""
    answers = [read_message(one).raw for one in messages if one["role"] in ("tool", "function")]
    texts = {one.get("tool_call_id"): read_message(one).raw for one in messages}
    steps, in_order = list[ToolStep](), iter(answers)
    for reply in (read_message(one) for one in messages if one.get("tool_calls")):
        given = ((call.get("id"), next(in_order, "")) for call in reply.tool_calls)
        results = (texts.get(id, usual) if id else usual for id, usual in given)
        step = ToolStep(
            reply=reply.text,
            reasoning=reply.thought,
            tool_calls=calls_for_history(reply.tool_calls, f"{turn}/{len(steps)}"),
            results=tuple(ToolResult(text=text or NO_OUTPUT, changes=None) for text in results),
            ran_itself=True,
        )
        steps.append(step)
    return tuple(steps)


def best_score(turns: Sequence[Turn]) -> float | None:
    """A reply that is no attempt earns nothing. With no reply at all there is no score."""
    return max((turn.grade.score or 0.0 for turn in turns), default=None)
