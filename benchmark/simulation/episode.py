"""The conversation loop, one step at a time: give the messages, take a reply, grade it.

`eval` and the checks have a model take the steps, with `play`. A trainer takes them itself, through
`sharder.Episode`.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from sharder.benchmark.simulation.conversation import (
    FINISHED,
    RIGHT,
    Conversation,
    StopReason,
    Trial,
    Turn,
    Utterance,
    as_messages,
    best_score,
)
from sharder.benchmark.simulation.grading import Grade, Grader
from sharder.benchmark.simulation.mitigated import MitigatedReply
from sharder.benchmark.simulation.needs import is_premature, unsaid
from sharder.benchmark.simulation.recipe import Recipe
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import ConversationState, Setting
from sharder.benchmark.simulation.user import User
from sharder.benchmark.simulation.wording import wording_for
from sharder.errors import RequestRefused, SharderError
from sharder.models.base import Message, Model, Reply, Request, said
from sharder.models.completion import read_message
from sharder.models.gate import Kind, cause, classify
from sharder.models.loops import without_loop
from sharder.models.meter import tallying
from sharder.models.token_limit import REPLY_TOKENS, Limit
from sharder.records import Json, Question, ShardedInstruction
from sharder.tasks.registry import task_named
from sharder.tasks.toolbox import Toolbox, calls_as_text, calls_for_history

ReplyLike = str | Reply | Mapping[str, Any]
"""Text, or an assistant's message in OpenAI's format, which may have `tool_calls`."""
KEPT_OF_ENDLESS = 4000
"""In characters. The rest would be paid for again in each later turn."""


@dataclass(frozen=True)
class Environment:
    """Everything in a conversation but the assistant: who speaks to it, who grades it, and how."""

    user: User
    grader: Grader
    recipe: Recipe


@dataclass(frozen=True)
class Step:
    """What came of one reply."""

    messages: list[Message]
    """What the assistant sees next. Once `done`, the whole conversation, with its last reply."""
    done: bool
    score: float
    """The conversation's score so far, from 0 to 100."""
    grade: Grade
    """This reply's class, answer and score."""
    unsaid: int = 0
    """How many shards the user had not yet said when this reply was given."""
    premature: bool | None = None
    """Whether the right answer needs one of them. Null if the task cannot tell."""


@dataclass(frozen=True)
class _Position:
    """It is replaced whole, so a step that raises leaves the episode where it was."""

    setting: Setting
    """The one being played. In Recap that is first Sharded."""
    state: ConversationState
    waiting: Utterance | None = None
    """The user's turn that awaits a reply. None once the conversation is over."""
    stop: StopReason = "exhausted"
    stop_detail: str = ""


class BaseEpisode:
    """One conversation on one instruction. `earlier` is the one that its setting continues."""

    def __init__(
        self,
        instruction: ShardedInstruction,
        setting: Setting,
        environment: Environment,
        *,
        assistant: str,
        repeat: int,
        earlier: Conversation | None = None,
    ) -> None:
        self.instruction = instruction
        self._setting, self._environment, self._earlier = setting, environment, earlier
        self._system = system_prompt(instruction, environment.recipe)
        self._toolbox = toolbox(instruction, environment.recipe)
        self._position: _Position | None = None
        self.trial = Trial(
            id=instruction.id,
            content=instruction.content,
            task=instruction.task,
            model=assistant,
            setting=setting.name,
            repeat=repeat,
        )

    async def areset(self) -> list[Message]:
        """Start the conversation, or start it again. Returns what the assistant sees first."""
        task, environment = task_named(self.instruction.task), self._environment
        state = ConversationState(
            self.trial, self.instruction, task, environment.recipe, environment.user
        )
        state = self._setting.begin(state, environment.grader.scoring.files)
        if earlier := self._earlier:
            state = replace(state, turns=earlier.turns)
            self._position = await self._continued(state, earlier.stop)
        else:
            first = self._setting.continues
            start = _Position(setting_named(first) if first else self._setting, state)
            self._position = await self._users_turn(start)
        return self.messages

    async def astep(self, reply: ReplyLike) -> Step:
        """Grade the assistant's reply, and let the user speak again if there is more to say."""
        at = await self._take(_as_reply(reply))
        return Step(
            self.messages,
            self.done,
            self._score or 0.0,
            self._turns[-1].grade,
            len(unsaid(at.setting, at.state)),
            is_premature(at.setting, at.state, self._needs),
        )

    async def _take(self, reply: Reply, *, cuts_count: bool = True) -> _Position:
        """Returns where the conversation stood with this reply, before the user went on.

        If `cuts_count`, the token limit is part of the task, and to reach it is a failure.
        """
        position = self._current
        if position.waiting is None:
            raise SharderError("This conversation is over. Call reset() to play it again.")
        turn = await self._graded(position, position.waiting, reply)
        state = replace(position.state, turns=(*position.state.turns, turn))
        position = replace(position, state=state)
        if turn.grade.score == RIGHT:
            position = replace(position, stop="solved")
        if turn.cut_off and not turn.failure and not cuts_count:
            self._position = self._abandoned(position, "cut_off", cause(reply))
        elif turn.grade.score == RIGHT and not self._environment.recipe.run_to_end:
            self._position = await self._ended(position)
        else:
            self._position = await self._users_turn(position)
        return position

    async def play(self, assistant: Model, limit: Limit | None = None) -> Conversation:
        """Step through the whole conversation, with a model as the assistant."""
        recipe = self._environment.recipe
        limit = limit or Limit(recipe.max_tokens or REPLY_TOKENS, chosen=bool(recipe.max_tokens))
        with tallying() as usage:
            await self.areset()
            while not self.done:
                try:
                    reply = await assistant.complete(self.request(limit))
                except RequestRefused as refusal:
                    stop = cast(StopReason, refusal.reason)
                    self._position = self._abandoned(self._current, stop, refusal.detail)
                else:
                    await self._take(reply, cuts_count=recipe.protocol == "paper")
        return self.conversation.replace(usage=usage)

    def request(self, limit: Limit) -> Request:
        """For the assistant's next reply."""
        return Request(
            self.messages,
            temperature=self._environment.recipe.temperature,
            max_tokens=limit.tokens,
            sample=self.trial.sample,
            tools=self.tools,
            default_limit=not limit.chosen,
            earlier_limits=limit.earlier,
            earlier_reasoning=[turn.reasoning for turn in self._turns],
        )

    @property
    def messages(self) -> list[Message]:
        """What the assistant sees now."""
        messages = as_messages(self._system, self._turns, self._environment.recipe.keep_reasoning)
        waiting = self._current.waiting
        return [*messages, said("user", waiting.message)] if waiting else messages

    @property
    def tools(self) -> list[Json]:
        """What goes with the messages as `tools`. Empty unless the recipe has `native_tools`."""
        return self._toolbox.tools if self._toolbox else []

    @property
    def done(self) -> bool:
        return self._current.waiting is None

    @property
    def conversation(self) -> Conversation:
        """The finished conversation, as a run stores it."""
        if not self.done:
            raise SharderError("This conversation is not over yet.")
        position = self._current
        return Conversation(
            trial=self.trial,
            score=self._score,
            stop=position.stop,
            stop_detail=position.stop_detail,
            turns=self._turns,
            inherited=position.state.inherited,
        )

    @cached_property
    def _needs(self) -> list[str]:
        return task_named(self.instruction.task).needs(self.instruction)

    @property
    def _current(self) -> _Position:
        if self._position is None:
            raise SharderError("This conversation has not started. Call reset() first.")
        return self._position

    @property
    def _turns(self) -> tuple[Turn, ...]:
        return self._current.state.turns

    @property
    def _score(self) -> float | None:
        if self._current.setting is not self._setting or self._current.stop not in FINISHED:
            return None
        return best_score(self._turns[self._current.state.inherited :])

    async def _graded(self, position: _Position, utterance: Utterance, reply: Reply) -> Turn:
        grader, text, thought = self._environment.grader, reply.text, reply.thought
        if (kind := classify(reply)) is Kind.ENDLESS:
            text, thought = (without_loop(one)[:KEPT_OF_ENDLESS] for one in (text, thought))
        failure = kind.value if kind in (Kind.ENDLESS, Kind.BROKEN_CALL) else None
        is_whole = not failure and not reply.cut_off
        calls = reply.tool_calls if is_whole else ()
        if calls:
            text = f"{text}\n{calls_as_text(calls, self._toolbox)}".lstrip()
        turn = Turn(
            user=utterance,
            mitigated=reply.sent if isinstance(reply, MitigatedReply) else "",
            reply=text,
            reasoning=thought,
            reasoning_tokens=reply.reasoning_tokens or None,
            tool_calls=calls_for_history(calls if self._toolbox else (), len(position.state.turns)),
            cut_off=reply.cut_off,
            failure=failure,
            grade=await grader.read(self.instruction, text) if is_whole else Grade(kind="missing"),
        )
        if position.state.task.last_turn_only:
            return turn
        return await scored(turn, self.instruction, position.setting, grader)

    async def _users_turn(self, position: _Position) -> _Position:
        if utterance := await position.setting.next_turn(position.state):
            return replace(position, waiting=utterance)
        return await self._ended(position)

    async def _ended(self, position: _Position) -> _Position:
        state, grader = position.state, self._environment.grader
        if state.task.last_turn_only and len(state.turns) > state.inherited:
            last = await scored(state.turns[-1], self.instruction, position.setting, grader)
            state = replace(state, turns=(*state.turns[:-1], last))
        if position.setting is not self._setting:
            return await self._continued(state, position.stop)
        return replace(position, state=state, waiting=None)

    async def _continued(self, state: ConversationState, stop: StopReason) -> _Position:
        """Go on from an earlier conversation, if that was finished."""
        position = _Position(self._setting, replace(state, inherited=len(state.turns)))
        return (
            await self._users_turn(position) if stop in FINISHED else replace(position, stop=stop)
        )

    def _abandoned(self, position: _Position, stop: StopReason, detail: str) -> _Position:
        """It has no score in any setting, since nobody knows how it would have gone on."""
        return _Position(self._setting, position.state, stop=stop, stop_detail=detail)


def system_prompt(question: Question, recipe: Recipe) -> str:
    tools = toolbox(question, recipe)
    prompt = tools.system_prompt if tools else task_named(question.task).system_prompt(question)
    hint = wording_for(question.language, recipe.wording).hint
    added = [text for text in (recipe.system_prompt, recipe.hint and hint) if text]
    return "\n\n".join([prompt, *added]).strip() if added else prompt


def toolbox(question: Question, recipe: Recipe) -> Toolbox | None:
    return task_named(question.task).toolbox(question) if recipe.native_tools else None


async def scored(
    turn: Turn, instruction: ShardedInstruction, setting: Setting, grader: Grader
) -> Turn:
    if turn.user.unscored:
        return turn
    grade = await grader.score(instruction, turn.grade, saw_original=setting.shows_original)
    return turn.replace(grade=grade)


def _as_reply(reply: ReplyLike) -> Reply:
    if isinstance(reply, Reply):
        return reply
    if isinstance(reply, str):
        return Reply.of(reply)
    if isinstance(reply, Mapping) and reply.keys() & {"content", "tool_calls"}:
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            return read_message(reply)
    raise SharderError(
        "A reply is a string, an assistant's message in OpenAI's format, or a sharder.Reply, "
        f"not {reply!r:.80}."
    )
