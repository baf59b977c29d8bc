"""The settings. They share one loop, and differ only in the user's next turn."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from sharder.benchmark.conversation import Trial, Turn, Utterance
from sharder.benchmark.recipe import Recipe
from sharder.benchmark.user import User, unrevealed
from sharder.records import ShardedInstruction
from sharder.tasks.base import Task

LEAD_IN = "Please answer this request, taking all of its points together:"
FINAL_REQUEST = "That is everything. Please give your final answer."


@dataclass(frozen=True)
class Scene:
    """A conversation under way."""

    trial: Trial
    instruction: ShardedInstruction
    task: Task
    recipe: Recipe
    user: User
    turns: list[Turn]
    inherited: int


class Setting(ABC):
    name: str
    continues: str | None = None
    """The setting whose finished conversation, of the same trial, this one goes on from."""
    shows_original: bool = False
    recites: bool = False
    """Each turn repeats the earlier ones, so its prompts grow with the square of the turns."""

    @abstractmethod
    async def next_turn(self, scene: Scene) -> Utterance | None:
        """None when the user has nothing more to say."""

    @abstractmethod
    def turns(self, shards: int) -> int:
        """How many turns it takes to say all of that many shards."""

    @abstractmethod
    def has_more(self, shards: int, turns: Sequence[Turn], recipe: Recipe) -> bool:
        """Whether the user would go on after a wrong answer at the end of these turns."""


class OneTurn(Setting):
    def turns(self, shards: int) -> int:
        return 1

    def has_more(self, shards: int, turns: Sequence[Turn], recipe: Recipe) -> bool:
        return False

    async def next_turn(self, scene: Scene) -> Utterance | None:
        return self.say(scene) if len(scene.turns) == scene.inherited else None

    @abstractmethod
    def say(self, scene: Scene) -> Utterance: ...


class Full(OneTurn):
    name = "full"
    shows_original = True

    def say(self, scene: Scene) -> Utterance:
        return Utterance(text=scene.task.full_prompt(scene.instruction))


class Concat(OneTurn):
    name = "concat"

    def order(self, scene: Scene) -> list[int]:
        return list(range(1, len(scene.instruction.shards) + 1))

    def say(self, scene: Scene) -> Utterance:
        order, texts = self.order(scene), scene.instruction.texts
        text = _at_once(scene.task, [texts[number - 1] for number in order])
        return Utterance(text=text, shards=tuple(order))


class ShuffleConcat(Concat):
    name = "shuffle-concat"

    def order(self, scene: Scene) -> list[int]:
        intent, *others = super().order(scene)
        random.Random(f"{scene.recipe.seed}/{scene.trial.sample}").shuffle(others)
        return [intent, *others]


class Recap(OneTurn):
    name = "recap"
    continues = "sharded"

    def say(self, scene: Scene) -> Utterance:
        listed = scene.task.concat_prompt(scene.instruction.texts)
        text = f"To recap, here is everything I need:\n{listed}\n\nPlease answer again."
        return Utterance(text=text, shards=tuple(unrevealed(scene.instruction.texts, scene.turns)))


class Sharded(Setting):
    name = "sharded"

    def shards(self, scene: Scene) -> Sequence[str]:
        return scene.instruction.texts

    def turns(self, shards: int) -> int:
        return shards

    def has_more(self, shards: int, turns: Sequence[Turn], recipe: Recipe) -> bool:
        told = sum(len(turn.user.shards) for turn in turns)
        return told < self.turns(shards) or (recipe.final_turn and bool(turns[-1].user.shards))

    async def next_turn(self, scene: Scene) -> Utterance | None:
        shards = self.shards(scene)
        if not self.has_more(len(shards), scene.turns, scene.recipe):
            return None
        if not (left := unrevealed(shards, scene.turns)):
            return Utterance(text=FINAL_REQUEST)
        if not scene.turns or scene.task.scripted:
            return Utterance(text=shards[left[0] - 1], shards=(left[0],))
        return await scene.user.speak(shards, scene.turns, scene.trial.sample)


class Snowball(Sharded):
    name = "snowball"
    recites = True

    async def next_turn(self, scene: Scene) -> Utterance | None:
        utterance = await super().next_turn(scene)
        if utterance is None or not scene.turns:
            return utterance
        said = scene.task.concat_prompt([turn.user.text for turn in scene.turns])
        return utterance.replace(recital=f"To repeat what I have said so far:\n{said}\n\nAlso:\n")


class Merged(Sharded):
    """Sharded, with the shards merged into `size`. From two on, the intent stays by itself."""

    def __init__(self, size: int) -> None:
        self.name, self.size = f"sharded-{size}", size

    def turns(self, shards: int) -> int:
        return min(shards, self.size)

    def shards(self, scene: Scene) -> Sequence[str]:
        texts = scene.instruction.texts
        if (size := self.turns(len(texts))) == 1:
            return [_at_once(scene.task, texts)]
        rest, parts = texts[1:], size - 1
        groups = [rest[len(rest) * i // parts : len(rest) * (i + 1) // parts] for i in range(parts)]
        return [texts[0], *(g[0] if len(g) == 1 else scene.task.concat_prompt(g) for g in groups)]


def _at_once(task: Task, shards: Sequence[str]) -> str:
    """Given a bare list, a model may answer each point by itself."""
    joined = task.concat_prompt(shards)
    return joined if task.scripted else f"{LEAD_IN}\n{joined}"
