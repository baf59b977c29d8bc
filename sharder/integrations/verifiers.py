"""Conversations as an environment for `verifiers`, which finds its three parts in `__all__`."""

import ssl
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import openai
import verifiers.v1 as vf
from pydantic import field_validator
from verifiers.v1.dialects.chat import message_to_wire

from sharder.benchmark.runs.selection import playable
from sharder.benchmark.simulation.episode import Step
from sharder.benchmark.simulation.recipe import Recipe
from sharder.errors import ScoringError, SharderError
from sharder.models.base import Message, Reply, said
from sharder.models.transports.completion import read_message
from sharder.records import Json
from sharder.store.dataset import Dataset
from sharder.workflows.episode import Episode
from sharder.workflows.open_dataset import open_dataset

__all__ = ["ConversationEnv", "Instructions", "OneReply"]


class InstructionsConfig(vf.TasksetConfig):
    dataset: str = ""  # verifiers needs a default for every field
    """A sharded dataset's name or path."""
    setting: str = "sharded"
    """One of the settings of `sharder eval`."""
    recipe: Recipe = Recipe()
    """The choices that shape a conversation."""
    user: str | None = None
    """A model to play the user."""
    judge: str | None = None
    """A model to decide what rules cannot."""
    scorers: list[str] = []
    """Your own scorers, as MODULE:NAME, if the dataset was built with any."""
    environment: str | None = None
    """Your own environment, as MODULE:NAME, if the dataset was built with one."""
    search: list[Path] = []
    """Where the databases are, if not in data/raw/."""
    unsafe_no_sandbox: bool = False
    """Run the model's code even if there is no sandbox."""
    include_undecided: bool = False
    """Also play the instructions that await a review."""

    @field_validator("recipe")
    @classmethod
    def _leaves_sampling_alone(cls, recipe: Recipe) -> Recipe:
        if recipe.max_tokens or recipe.temperature != Recipe().temperature:
            raise ValueError("set temperature and max_tokens with verifiers' own --sampling")
        return recipe


class InstructionData(vf.TaskData):
    """It has no prompt, since the episode speaks first."""

    tools: list[Json] = []


class Instruction(vf.Task[InstructionData]):
    pass


class Instructions(vf.Taskset[Instruction, InstructionsConfig]):
    """Those that `sharder eval` would play."""

    def load(self) -> Iterator[Instruction]:
        config = self.config
        for one in playable(self._dataset, config.setting, config.recipe, config.include_undecided):
            tools = self.episode(one.id).tools  # and finds what could not be scored
            yield Instruction(InstructionData(id=one.id, name=one.id, tools=tools), config.task)

    def episode(self, id: str) -> Episode:
        config = self.config
        options = config.model_dump(
            include={"user", "judge", "scorers", "environment", "search", "unsafe_no_sandbox"}
        )
        return Episode(self._dataset, id, config.setting, recipe=config.recipe, **options)

    @cached_property
    def _dataset(self) -> Dataset:
        if not self.config.dataset:
            raise SharderError("Name a dataset with --env.taskset.dataset.")
        return open_dataset(self.config.dataset, self.config.search)


class OneReply(vf.Harness[vf.HarnessConfig]):
    """Asks the model once, in this process. The built-in harnesses run tools themselves."""

    APPENDS_SYSTEM_PROMPT = SUPPORTS_RESUME = True
    EXECUTES_CODE = NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: InstructionData,
    ) -> vf.ProgramResult:
        http = openai.DefaultAsyncHttpxClient(verify=self._certificates, trust_env=False)
        request: dict[str, Any] = {"model": ctx.model, "messages": _history(data)}
        if data.tools:
            request["tools"] = data.tools
        async with openai.AsyncOpenAI(
            base_url=endpoint, api_key=secret, timeout=None, http_client=http
        ) as client:
            await client.chat.completions.create(**request)  # the endpoint adds it to the trace
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        """Each client would read them again, which takes longer than the rest of a turn."""
        return ssl.create_default_context()


class ConversationConfig(vf.EnvConfig):
    # The usual runtime is a rented machine, and the harness needs none.
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())


class ConversationEnv(vf.Env[ConversationConfig]):
    """The reward is the score, from 0 to 1. A conversation that has none ends in an error."""

    async def run(self, task: Instruction, agents: vf.Agents) -> None:
        episode = self.taskset.episode(task.data.id)
        news, steps = await episode.areset(), []
        async with agents.agent.interaction(task) as interaction:
            trace = interaction.trace
            while not episode.done:
                segment = await interaction.turn(news)
                if trace.errors:
                    return
                if segment.terminated:
                    raise ScoringError(f"{trace.stop_condition} stopped the conversation early.")
                sent = message_to_wire(segment.messages[-1])
                steps.append(await episode.astep(_reply(sent, trace.calls[-1].finish_reason)))
                news = _following(sent, episode.messages)
            _record(trace, episode, steps)


def _history(data: InstructionData) -> list[Message]:
    messages: list[Message] = list(map(message_to_wire, data.prompt))
    for message, following in pairwise(messages):
        # The calls of a cut-off reply get no results, and servers refuse a history with such calls.
        if following["role"] != "tool" and "tool_calls" in message:
            del message["tool_calls"]
            message["content"] = message["content"] or ""
    if not data.system_prompt:
        return messages
    return [said("system", data.system_prompt), *(m for m in messages if m["role"] != "system")]


def _reply(sent: Message, finish_reason: str | None) -> Reply:
    if finish_reason is None:
        raise ScoringError("The server did not finish a reply. A filter may have withheld it.")
    return read_message(sent, cut_off=finish_reason == "length")


def _following(sent: Message, messages: list[Message]) -> list[Message]:
    """What comes after the last reply. The episode renames calls; the trace has the model's ids."""
    news = list(takewhile(lambda one: one["role"] != "assistant", reversed(messages)))[::-1]
    kept = messages[-len(news) - 1]
    calls = zip(kept.get("tool_calls", ()), sent.get("tool_calls", ()), strict=False)
    ids = {ours["id"]: theirs["id"] for ours, theirs in calls}
    return [
        one | {"tool_call_id": ids[one["tool_call_id"]]} if one["role"] == "tool" else one
        for one in news
    ]


def _record(trace: vf.Trace, episode: Episode, steps: list[Step]) -> None:
    trace.record_reward("score", steps[-1].score / 100)
    guesses = sum(bool(step.premature and step.grade.attempt) for step in steps)
    trace.record_metric("premature_attempts", guesses)
    trace.info["conversation"] = episode.conversation.model_dump(mode="json")
