"""The task behind `--environment MODULE:NAME`. `gold` has that name, and the whole `row`.

As with a scorer, the name in a dataset is only compared with the one that the user gives.
"""

import copy
import inspect
import json
from typing import Any

from sharder.errors import Stop
from sharder.records import Item, Question, Shard, digest
from sharder.store.files import sha256
from sharder.support.plugins import load_own
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.general.function import points
from sharder.tasks.world import World, crash, tools_of
from sharder.text.sentences import sentences

PROMPTS = Prompts(__file__)
FEWEST_SHARDS = 3


class Environment(Task):
    name = "environment"
    score_description = "is what the agent did, and is scored by the final state of its environment"
    has_state = last_turn_only = True

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("environment", context=question.context.get("text", ""))

    def world_class(self, scoring: Scoring) -> type | None:
        return load_environment(scoring.environment) if scoring.environment else None

    def new_world(self, item: Item, scoring: Scoring) -> object:
        kind = _named(item, scoring)
        try:
            return kind(copy.deepcopy(item.gold["row"]))
        except Exception as error:
            raise crash(kind, "__init__", error) from error

    async def score_world(self, world: World, conversation: object) -> float:
        instance: Any = world.instance
        try:
            result = await world.run(lambda: instance.score(conversation))
        except Exception as error:
            raise crash(type(instance), "score", error) from error
        return points(result, f"{type(instance).__name__}.score")

    def extract(self, question: Question, reply: str) -> Reading:
        return Reading(None)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        raise NotImplementedError("`extract` finds no answer to score")

    def prepare(self, item: Item, scoring: Scoring) -> None:
        _named(item, scoring)

    def grader_version(self, scoring: Scoring) -> int:
        file = scoring.environment and load_own(scoring.environment, "environment")[1]
        return int(digest(self.version, file and file.is_file() and sha256(file))[:12], 16)

    def own_scorer(self, item: Item) -> str:
        return str(item.gold["environment"])

    def gold_answer(self, item: Item) -> str:
        others = {name: cell for name, cell in item.gold["row"].items() if cell != item.full}
        return (
            f"Scored by {item.gold['environment']}, with {json.dumps(others, ensure_ascii=False)}"
        )

    def shard_by_rule(self, item: Item) -> list[Shard]:
        """A request to act begins with its intent, so its sentences stay in their order."""
        if len(spans := sentences(item.full)) < FEWEST_SHARDS:
            return super().shard_by_rule(item)
        return [Shard(text=item.full[slice(*span)], span=span) for span in spans]


def _named(item: Item, scoring: Scoring) -> type:
    if (reference := str(item.gold["environment"])) != scoring.environment:
        given = f", not {scoring.environment}" if scoring.environment else ""
        raise Stop(
            f"These instructions take place in the class {reference}{given}. sharder never runs "
            f"code just because a dataset names it. If you trust it, add --environment {reference}."
        )
    return load_environment(reference)


def load_environment(reference: str) -> type:
    """Only for a name that the user gave, never for one that was read from a dataset."""
    kind: Any = load_own(reference, "environment")[0]
    try:
        inspect.signature(kind).bind("row")
        inspect.signature(kind.score).bind("self", "conversation")
    except (TypeError, ValueError, AttributeError):
        raise Stop(
            f"The environment {reference} must be a class with __init__(self, row) and "
            "score(self, conversation)."
        ) from None
    tools_of(kind)  # a tool that cannot be offered should say so now
    return kind  # type: ignore[no-any-return]
