"""Runs an agent's calls in the world of its conversation."""

import json
from collections.abc import Sequence
from functools import partial

from sharder.benchmark.simulation.conversation import Conversation, ToolStep, Turn
from sharder.benchmark.simulation.recipe import Recipe
from sharder.errors import SharderError, Stop
from sharder.records import Json, ShardedInstruction, digest
from sharder.store.cache import Cache
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_named
from sharder.tasks.toolbox import parsed_arguments
from sharder.tasks.world import ToolResult, World, tools_of

Call = tuple[str, str]
"""A tool's name, and its arguments as JSON."""


def running_tools(instruction: ShardedInstruction, recipe: Recipe, scoring: Scoring) -> list[Json]:
    """Those that really run, if the recipe or the task asks for any."""
    task = task_named(instruction.task)
    if not (recipe.tools or task.has_state):
        return []
    if task.has_state:
        task.prepare(instruction, scoring)  # it says which environment to name
    if (kind := task.world_class(scoring)) is None:
        raise SharderError(f"--tools has no tool for {instruction.id}, whose task is {task.name}.")
    return tools_of(kind)


def runnable(call: Json) -> Json:
    """Arguments that are no JSON object become one that no tool takes, so that it is not run."""
    arguments = call["function"]["arguments"]
    if not arguments.strip() or parsed_arguments(arguments) is not None:
        return call
    broken = json.dumps({"(this was not a valid JSON object)": arguments})
    return call | {"function": call["function"] | {"arguments": broken}}


def steps_of(turns: Sequence[Turn]) -> list[ToolStep]:
    return [step for turn in turns for step in turn.steps]


class Stage:
    """The history says what the state is, and the live world only saves making it again.

    So after a fork, in Recap, or when a run is graded again, the calls are made anew on a fresh
    instance.
    """

    def __init__(self, instruction: ShardedInstruction, scoring: Scoring) -> None:
        self._instruction, self._scoring = instruction, scoring
        self._task = task_named(instruction.task)
        self._world: World | None = None
        self._made: list[Call] | None = None
        """Null while one is under way, since it may raise halfway."""

    async def open(self) -> None:
        """So that a row which the environment cannot take costs no request."""
        if self._task.has_state:
            await self._after(())

    async def run(
        self, calls: Sequence[Json], after: Sequence[ToolStep], stored: Cache, whose: str
    ) -> tuple[ToolResult, ...]:
        """`stored` has the results that were given before, to the conversation `whose` they are."""
        world, results = await self._after(after), []
        for call in map(_as_call, calls):
            if self._task.has_state:
                key, result = digest(whose, self._made, call), await self._make(world, call)
                stored.put(key, result.model_dump_json())
                if known := stored.get(key):
                    self._compare(call, result, ToolResult.model_validate_json(known))
            else:  # a script that reads the clock must give a resumed conversation the same
                key = digest(self._instruction.content, call)
                result = ToolResult.model_validate_json(
                    await stored.once(key, partial(_json, world, call))
                )
            results.append(result)
        return tuple(results)

    async def scored(self, conversation: Conversation) -> Turn:
        """Its last turn, with the score of the final state."""
        world, last = await self._after(steps_of(conversation.turns)), conversation.turns[-1]
        score = await self._task.score_world(world, conversation)
        return last.replace(grade=last.grade.replace(score=score))

    async def _after(self, steps: Sequence[ToolStep]) -> World:
        ours = (step for step in steps if self._task.has_state and not step.ran_itself)
        pairs = [pair for one in ours for pair in zip(one.tool_calls, one.results, strict=True)]
        if self._world is None or self._made != [_as_call(call) for call, _ in pairs]:
            world = World(self._task.has_state)
            await world.open(partial(self._task.new_world, self._instruction, self._scoring))
            self._world, self._made = world, []
            for call, then in pairs:
                now = await self._make(self._world, _as_call(call))
                self._compare(_as_call(call), now, then)
        return self._world

    async def _make(self, world: World, call: Call) -> ToolResult:
        made, self._made = self._made or [], None
        result = await world.call(*call)
        self._made = [*made, call]
        return result

    def _compare(self, call: Call, now: ToolResult, then: ToolResult) -> None:
        if now.text != then.text:
            self._made = None
            raise Stop(
                f"On {self._instruction.id}, {call[0]}({call[1][:80]}) now gives "
                f"{now.text[:80]!r}, and earlier gave {then.text[:80]!r}. An environment must give "
                "the same results for the same calls: seed its randomness, and fix its clock. If "
                "you have changed it, evaluate with another --out."
            )


async def _json(world: World, call: Call) -> str:
    return (await world.call(*call)).model_dump_json()


def _as_call(call: Json) -> Call:
    return call["function"]["name"], call["function"]["arguments"]
