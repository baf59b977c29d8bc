"""The task that `inspect eval sharder/conversations` runs. Each sample is one conversation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from inspect import unwrap
from statistics import fmean
from typing import Any

import inspect_ai
from click import ClickException
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig, get_model, model_roles
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import registry_info
from pydantic import ValidationError

from sharder.benchmark.report.metrics import METRICS, profile
from sharder.benchmark.runs.selection import playable
from sharder.benchmark.simulation.conversation import Conversation
from sharder.benchmark.simulation.episode import BaseEpisode
from sharder.benchmark.simulation.recipe import Recipe
from sharder.benchmark.simulation.registry import setting_named
from sharder.errors import ScoringError, SharderError
from sharder.integrations.inspect_model import InspectAssistant, InspectHelper
from sharder.jobs.job import Job
from sharder.jobs.options import USUAL, Grading
from sharder.records import ShardedInstruction, explain
from sharder.store.dataset import Dataset
from sharder.tasks.registry import task_of
from sharder.workflows.open_dataset import open_dataset

REPEATS = 10
CONVERSATION = "sharder:conversation"
"""Where a sample's store has the finished conversation, as a run would hold it."""


class BadTaskArgument(SharderError, ClickException):
    """Inspect's command prints it without a traceback."""


@inspect_ai.task
def conversations(
    dataset: str,
    setting: str = "sharded",
    search: str | Sequence[str] = (),
    scorer: str | Sequence[str] = (),
    unsafe_no_sandbox: bool = False,
    include_undecided: bool = False,
    environment: str | None = None,
    **recipe: Any,
) -> inspect_ai.Task:
    """Evaluate a model on a sharded dataset, in one setting.

    `search`, `scorer` and `environment` are `--from`, `--scorer` and `--environment` of `sharder
    eval`. The other arguments are fields of `sharder.Recipe`, such as `hint` or `tools`.
    """
    try:
        opened, name = open_dataset(dataset, _listed(search)), setting_named(setting).name
        options = _recipe(recipe)
        samples = list(map(_sample, playable(opened, name, options, include_undecided)))
    except SharderError as error:
        raise BadTaskArgument(str(error)) from None
    grading = Grading(
        unsafe_no_sandbox=unsafe_no_sandbox, scorers=_listed(scorer), environment=environment
    )
    return inspect_ai.Task(
        dataset=MemoryDataset(samples, opened.name, str(opened.path)),
        solver=converse(opened, name, options, grading),
        scorer=conversation_score(),
        config=GenerateConfig(temperature=options.temperature),
        epochs=REPEATS,
        continue_on_fail=True,
        display_name=f"{opened.name} {name}",
    )


@solver
def converse(dataset: Dataset, setting: str, recipe: Recipe, grading: Grading) -> Solver:
    """Play the conversation that `sharder eval` would. Epoch 1 is its repeat 0."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        # Inspect tells which models have which roles only once a sample runs.
        options, user = replace(grading, judge=_helper("judge")), _helper("user")
        job = Job(options, USUAL, dataset.files, None, user=user, protocol=recipe.protocol)
        instruction = dataset[str(state.sample_id)]
        task_of(instruction).prepare(instruction, job.grader.scoring)
        assistant = InspectAssistant(get_model(), recipe.keep_reasoning)
        episode = BaseEpisode(
            job,
            instruction,
            setting_named(setting),
            recipe,
            assistant=assistant.name,
            repeat=state.epoch - 1,
        )
        conversation = await episode.play(assistant)
        state.store.set(CONVERSATION, conversation.model_dump(mode="json"))
        if assistant.outputs:
            state.output = assistant.outputs[-1]
        state.messages = assistant.chat(episode.messages, reasoning=True)
        return state

    return solve


def _sample(instruction: ShardedInstruction) -> Sample:
    """The viewer shows its input and target. The model sees only what the setting sends."""
    return Sample(
        id=instruction.id,
        input=instruction.full,
        target=task_of(instruction).gold_answer(instruction),
        metadata={"task": instruction.task, "shards": instruction.texts},
    )


def _helper(role: str) -> InspectHelper | None:
    return InspectHelper(get_model(role=role)) if role in model_roles() else None


def _recipe(arguments: dict[str, Any]) -> Recipe:
    for name in arguments.keys() & {"temperature", "max_tokens"}:
        raise SharderError(f"Set {name} with Inspect's own --{name.replace('_', '-')}.")
    if prompt := arguments.get("system_prompt"):  # -T cuts text at its commas
        arguments = arguments | {"system_prompt": ",".join(_listed(prompt))}
    try:
        return Recipe(**arguments)
    except ValidationError as error:
        raise SharderError(f"-T {explain(error)}") from None


def _listed(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


@metric(scores="unreduced")
def paper_metrics() -> Metric:
    """Performance, aptitude and unreliability. A dataset of several tasks has them for each."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        tasks = defaultdict[str, dict[object, list[float]]](dict)
        for one in scores:
            instructions = tasks[(one.sample_metadata or {})["task"]]
            instructions.setdefault(one.sample_id, []).append(one.score.as_float())
        return {
            f"{task}/{name}" if len(tasks) > 1 else name: value
            for task, instructions in sorted(tasks.items())
            for name, value in _means(list(instructions.values())).items()
        } or {"performance": math.nan}

    return compute


def _means(instructions: list[list[float]]) -> dict[str, float]:
    seen = zip(*(profile(repeats).seen for repeats in instructions), strict=True)
    known = ([value for value in values if not math.isnan(value)] for values in seen)
    return {name: fmean(values) for name, values in zip(METRICS, known, strict=True) if values}


@scorer(metrics=[paper_metrics()])
def conversation_score() -> Scorer:
    """From 0 to 100. Replies are graded as they come, since a right one ends the conversation."""

    async def score(state: TaskState, target: Target) -> Score:
        if (stored := state.store.get(CONVERSATION)) is None:
            raise ScoringError(
                f"{state.sample_id} has no score: an error or one of Inspect's limits stopped its "
                "conversation before the end."
            )
        conversation = Conversation.model_validate(stored)
        grades = [turn.grade for turn in conversation.own_turns]
        details = {
            "stop": conversation.stop,
            "turn_classes": [grade.kind for grade in grades],
            "turn_scores": [grade.score for grade in grades],
        }
        if conversation.score is None:
            return Score.unscored(explanation=conversation.stop_detail, metadata=details)
        best = max(reversed(grades), key=lambda grade: -1 if grade.score is None else grade.score)
        return Score(
            value=conversation.score,
            answer=best.answer,
            explanation=best.explanation or None,
            metadata=details,
        )

    return score


# Inspect puts the package's name before a task's, but not if this package is an editable install.
if "/" not in registry_info(conversations).name:
    inspect_ai.task(name="sharder/conversations")(unwrap(conversations))
