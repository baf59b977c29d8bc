"""A conversation's score, and the paper's three metrics, in Inspect's terms."""

import math
from collections import defaultdict
from statistics import fmean

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import TaskState

from sharder.benchmark.report.metrics import METRICS, profile
from sharder.benchmark.simulation.conversation import Conversation
from sharder.errors import ScoringError

CONVERSATION = "sharder:conversation"
"""Where a sample's store has the finished conversation, as a run would hold it."""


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
