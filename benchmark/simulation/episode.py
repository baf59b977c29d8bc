"""One conversation. `BaseEpisode._converse` is the loop, and the only one.

`eval`, the checks and Inspect let a model give the replies, with `play`. A trainer gives them one
at a time, through `sharder.Episode`.
"""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

from sharder.benchmark.simulation.acting import Stage, runnable, running_tools, steps_of
from sharder.benchmark.simulation.conversation import (
    FINISHED,
    RIGHT,
    Conversation,
    StopReason,
    ToolStep,
    Trial,
    Turn,
    Utterance,
    as_messages,
    best_score,
    of_steps,
    told_steps,
)
from sharder.benchmark.simulation.forks import Fork
from sharder.benchmark.simulation.mitigations import MitigatedReply
from sharder.benchmark.simulation.recipe import Recipe, wording_for
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import ConversationState, Setting, is_premature, unsaid
from sharder.benchmark.simulation.user import simulated_user
from sharder.errors import RequestRefused, SharderError
from sharder.jobs.grader import Grade, Grader
from sharder.jobs.job import Job
from sharder.models.base import REPLY_TOKENS, Limit, Message, Model, Reply, Request, said
from sharder.models.budget import tallying
from sharder.models.gate import Kind, cause, classify, without_loop
from sharder.models.transports.completion import ReplyLike, as_reply
from sharder.records import Json, Question, ShardedInstruction
from sharder.tasks.registry import task_named
from sharder.tasks.toolbox import Toolbox, calls_as_text, calls_for_history
from sharder.tasks.world import ToolResult

KEPT_OF_ENDLESS = 4000
"""In characters. The rest would be paid for again in each later turn."""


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
    results: tuple[ToolResult, ...] = ()
    """If the reply called tools that run, what they gave. The turn then goes on."""


@dataclass(frozen=True, kw_only=True)
class _State(ConversationState):
    """It is replaced whole, so a step that raises leaves the episode where it was."""

    setting: Setting
    """The one being played. In Recap that is first Sharded."""
    waiting: Utterance | None = None
    """The user's turn that awaits a reply."""
    steps: tuple[ToolStep, ...] = ()
    """What the assistant has done since."""
    pinned: tuple[Utterance, ...] = ()
    """In a branch, what the user says from here on, whatever the assistant replies."""
    closed: bool = False
    """After those, the user says no more."""
    stop: StopReason | None = None
    stop_detail: str = ""

    @property
    def own_turns(self) -> tuple[Turn, ...]:
        return self.turns[self.inherited :]

    @property
    def is_solved(self) -> bool:
        return any(turn.grade.score == RIGHT for turn in self.own_turns)


_Assistant = Callable[[_State], Awaitable[Reply | None]]
"""Gives the next reply, or None to pause the conversation."""


class BaseEpisode:
    """One conversation on one instruction. `earlier` is the one that its setting continues."""

    def __init__(
        self,
        job: Job,
        instruction: ShardedInstruction,
        setting: Setting,
        recipe: Recipe,
        *,
        assistant: str,
        repeat: int,
        earlier: Conversation | None = None,
    ) -> None:
        recipe.check_judge(job.grader.scoring.judge)
        self.instruction = instruction
        self._job, self._setting, self._recipe, self._earlier = job, setting, recipe, earlier
        self._system = system_prompt(instruction, recipe)
        self._toolbox = toolbox(instruction, recipe)
        self._running = running_tools(instruction, recipe, job.grader.scoring)
        self._stage = Stage(instruction, job.grader.scoring)
        self._state: _State | None = None
        self.trial = Trial(
            id=instruction.id,
            content=instruction.content,
            task=instruction.task,
            model=assistant,
            setting=setting.name,
            repeat=repeat,
        )
        self._sample = self.trial.sample

    async def _converse(self, state: _State, assistant: _Assistant, cuts_count: bool) -> _State:
        """If `cuts_count`, the token limit is part of the task, and to reach it is a failure."""
        while not state.stop:
            if not (utterance := state.waiting or await self._users_turn(state)):
                state = await self._ended(state)
                continue
            state = replace(state, waiting=utterance)
            try:
                reply = await assistant(state)
            except RequestRefused as refusal:
                return _unscored(state, cast(StopReason, refusal.reason), refusal.detail)
            if reply is None:
                break
            if self._calls_tools(reply) and len(state.steps) < self._recipe.max_steps:
                state = replace(state, steps=(*state.steps, await self._step(state, reply)))
                continue
            turn = await self._graded(state, utterance, reply)
            state = replace(
                state, turns=(*state.turns, turn), waiting=None, steps=(), pinned=state.pinned[1:]
            )
            if turn.cut_off and not turn.failure and not cuts_count:
                return _unscored(state, "cut_off", cause(reply))
        return state

    async def play(self, assistant: Model, limit: Limit | None = None) -> Conversation:
        """The whole conversation, with a model as the assistant."""
        return await self._played(self._opening(), assistant, limit)

    async def replay(
        self, parent: Conversation, fork: Fork, number: int, assistant: Model, limit: Limit
    ) -> Conversation:
        """One of the independent branches that leave a stored conversation at a fork."""
        self._system, self._sample = parent.system(self._system), f"{self.trial.sample}/{number}"
        state = replace(
            self._opening(),
            setting=self._setting,
            turns=parent.turns,
            inherited=parent.inherited,
            closed=not parent.ended_early,
        )
        return await self._played(_rewound(state, fork), assistant, limit)

    def _branch(self, job: Job, fork: Fork | None) -> Self:
        """A copy that goes on alone, and spends on its own `job`."""
        branch = copy.copy(self)
        user = simulated_user(job.user, self._recipe.user_temperature)
        state = replace(self._current, user=user)
        branch._stage = Stage(self.instruction, job.grader.scoring)
        branch._job, branch._state = job, _rewound(state, fork) if fork else state
        return branch

    async def _played(self, state: _State, assistant: Model, limit: Limit | None) -> Conversation:
        own = self._recipe.max_tokens
        limit = limit or Limit(own or REPLY_TOKENS, chosen=bool(own))
        await self._stage.open()
        with tallying() as usage:
            self._state = await self._converse(
                state,
                lambda state: assistant.complete(self._request(state, limit)),
                cuts_count=self._recipe.protocol == "paper",
            )
        return self.conversation.replace(usage=usage)

    async def areset(self) -> list[Message]:
        """Start the conversation, or start it again. Returns what the assistant sees first."""
        self._state = await self._converse(self._opening(), _giving(), cuts_count=True)
        return self.messages

    async def astep(self, reply: ReplyLike) -> Step:
        """Grade the assistant's reply, and let the user speak again if there is more to say."""
        if (before := self._current).stop:
            raise SharderError("This conversation is over. Call reset() to play it again.")
        self._state = now = await self._converse(before, _giving(as_reply(reply)), cuts_count=True)
        if now.steps:
            at_reply, grade = _with_pending(before), Grade(kind="discussion")
        else:
            at_reply, grade = replace(before, turns=now.turns), now.turns[-1].grade
        return Step(
            self.messages,
            self.done,
            self._score or 0.0,
            grade,
            len(unsaid(before.setting, at_reply)),
            is_premature(before.setting, at_reply, self._needs),
            now.steps[-1].results if now.steps else (),
        )

    def request(self, limit: Limit) -> Request:
        """For the assistant's next reply."""
        return self._request(self._current, limit)

    @property
    def messages(self) -> list[Message]:
        """What the assistant sees now."""
        return self._messages(self._current)

    @property
    def tools(self) -> list[Json]:
        """What goes with the messages as `tools`. Empty if there are none."""
        return self._toolbox.tools if self._toolbox else self._running

    @property
    def done(self) -> bool:
        return self._current.stop is not None

    @property
    def conversation(self) -> Conversation:
        """The finished conversation, as a run stores it."""
        if (state := self._current).stop is None:
            raise SharderError("This conversation is not over yet.")
        return Conversation(
            trial=self.trial,
            score=self._score,
            stop=state.stop,
            stop_detail=state.stop_detail,
            turns=state.turns,
            inherited=state.inherited,
        )

    def _opening(self) -> _State:
        recipe, first = self._recipe, self._setting.continues
        state = _State(
            self.trial,
            self.instruction,
            task_named(self.instruction.task),
            recipe,
            simulated_user(self._job.user, recipe.user_temperature),
            setting=setting_named(first) if first else self._setting,
        )
        state = cast(_State, self._setting.begin(state, self._job.grader.scoring.files))
        if not (earlier := self._earlier):
            return state
        state = self._going_on(replace(state, turns=earlier.turns))
        return replace(state, stop=earlier.stop) if earlier.refused else state

    async def _users_turn(self, state: _State) -> Utterance | None:
        if state.is_solved and not self._recipe.run_to_end:
            return None
        if state.pinned or state.closed:
            return next(iter(state.pinned), None)
        return await state.setting.next_turn(state)

    def _calls_tools(self, reply: Reply) -> bool:
        return bool(self._running and reply.tool_calls) and classify(reply) is Kind.ANSWER

    async def _step(self, state: _State, reply: Reply) -> ToolStep:
        place = f"{len(state.turns)}/{len(state.steps)}"
        calls = calls_for_history(list(map(runnable, reply.tool_calls)), place)
        so_far = [*steps_of(state.turns), *state.steps]
        whose = f"{self.trial.key} {self._sample}"
        return ToolStep(
            reply=reply.text,
            reasoning=reply.thought,
            native=reply.native,
            tool_calls=calls,
            results=await self._stage.run(calls, so_far, self._job.tool_results, whose),
        )

    async def _graded(self, state: _State, utterance: Utterance, reply: Reply) -> Turn:
        grader, text, thought = self._job.grader, reply.text, reply.thought
        if (kind := classify(reply)) is Kind.ENDLESS:
            text, thought = (without_loop(one)[:KEPT_OF_ENDLESS] for one in (text, thought))
        failure: Any = kind.value if kind in (Kind.ENDLESS, Kind.BROKEN_CALL) else None
        failure = "step_limit" if self._calls_tools(reply) else failure
        is_whole = not failure and not reply.cut_off
        calls = reply.tool_calls if is_whole else ()
        if calls:
            text = f"{text}\n{calls_as_text(calls, self._toolbox)}".lstrip()
        turn = Turn(
            user=utterance,
            mitigated=reply.sent if isinstance(reply, MitigatedReply) else "",
            steps=(*state.steps, *told_steps(reply.steps, len(state.turns))),
            reply=text,
            reasoning=thought,
            reasoning_tokens=reply.reasoning_tokens or None,
            tool_calls=calls_for_history(calls if self._toolbox else (), len(state.turns)),
            native=reply.native if is_whole else {},
            cut_off=reply.cut_off,
            failure=failure,
            grade=await grader.read(self.instruction, text) if is_whole else Grade(kind="missing"),
        )
        if state.task.last_turn_only:
            return turn
        return await scored(turn, self.instruction, state.setting, grader)

    async def _ended(self, state: _State) -> _State:
        """The user has no more to say in the setting that is being played."""
        if state.task.last_turn_only and state.own_turns:
            state = replace(state, turns=(*state.turns[:-1], await self._last_scored(state)))
        stop: StopReason = "solved" if state.is_solved else "exhausted"
        return (
            replace(state, stop=stop) if state.setting is self._setting else self._going_on(state)
        )

    async def _last_scored(self, state: _State) -> Turn:
        if not state.task.has_state:
            return await scored(state.turns[-1], self.instruction, state.setting, self._job.grader)
        so_far = Conversation(trial=self.trial, score=None, stop="exhausted", turns=state.turns)
        return await self._stage.scored(so_far)

    def _going_on(self, state: _State) -> _State:
        """Into the episode's own setting, from the one that it continues."""
        return replace(state, setting=self._setting, inherited=len(state.turns), pinned=())

    def _request(self, state: _State, limit: Limit) -> Request:
        reasoning = [
            text
            for turn in state.turns
            for text in (*(step.reasoning for step in turn.steps), turn.reasoning)
        ]
        return Request(
            self._messages(state, native=True),
            temperature=self._recipe.temperature,
            max_tokens=limit.tokens,
            sample=self._sample,
            tools=self.tools,
            default_limit=not limit.chosen,
            earlier_limits=limit.earlier,
            earlier_reasoning=[*reasoning, *(step.reasoning for step in state.steps)],
            runs_tools=bool(self._running),
            caching="all" if self._running or self._goes_on(state) else "history",
        )

    def _goes_on(self, state: _State) -> bool:
        """Whether the user would speak again after a wrong reply."""
        if state.pinned or state.closed or not state.waiting:
            return len(state.pinned) > 1
        turns = _with_pending(state).turns
        return state.setting.has_more(len(self.instruction.shards), turns, self._recipe)

    def _messages(self, state: _State, native: bool = False) -> list[Message]:
        """Within a turn, an API always gets signed reasoning back, since some demand that."""
        keep, drop = self._recipe.keep_reasoning, self._recipe.drop_reasoning
        messages = as_messages(self._system, state.turns, keep, native and not drop)
        if state.waiting:
            messages.append(said("user", state.waiting.message))
        for step in state.steps:
            messages += of_steps([step], keep or (native and "value" in step.native), native)
        return messages

    @cached_property
    def _needs(self) -> list[str]:
        return task_named(self.instruction.task).needs(self.instruction)

    @property
    def _current(self) -> _State:
        if self._state is None:
            raise SharderError("This conversation has not started. Call reset() first.")
        return self._state

    @property
    def _score(self) -> float | None:
        state = self._current
        is_scored = state.setting is self._setting and state.stop in (None, *FINISHED)
        return best_score(state.own_turns) if is_scored else None


def _with_pending(state: _State) -> _State:
    """As if the user's last turn had been answered."""
    pending = (
        Turn(user=one, reply="", grade=Grade(kind="missing")) for one in [state.waiting] if one
    )
    return replace(state, turns=(*state.turns, *pending))


def _rewound(state: _State, fork: Fork) -> _State:
    """Back at the fork, with all that the user has said since pinned."""
    to_come = state.pinned or filter(None, [state.waiting])
    said, turns = [*(turn.user for turn in state.turns), *to_come], fork.history(state.turns)
    if fork.kept < state.inherited:  # what it continues is played again, and earns nothing
        said[: state.inherited] = [one.replace(unscored=True) for one in said[: state.inherited]]
        state = replace(state, inherited=fork.kept, closed=True)
    pinned = fork.users_turns(said)
    waiting = next(iter(pinned), None)
    return replace(
        state, turns=turns, pinned=pinned, waiting=waiting, steps=(), stop=None, stop_detail=""
    )


def _unscored(state: _State, stop: StopReason, detail: str) -> _State:
    """It has no score in any setting, since nobody knows how it would have gone on."""
    return replace(state, waiting=None, steps=(), stop=stop, stop_detail=detail)


def _giving(*replies: Reply) -> _Assistant:
    left = iter(replies)

    async def assistant(state: _State) -> Reply | None:
        return next(left, None)

    return assistant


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
