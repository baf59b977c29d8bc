"""The settings: Full, Concat, Sharded and the rest. Each says what the user sends next."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sharder.benchmark.simulation.conversation import Trial, Turn, Utterance
from sharder.benchmark.simulation.recipe import Recipe, Wording, untranslated, wording_for
from sharder.benchmark.simulation.user import User, unrevealed
from sharder.errors import SharderError
from sharder.records import ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.tasks.base import LEAD_IN, Task
from sharder.tasks.mistakes import Revision, draw
from sharder.tasks.registry import task_of
from sharder.text.values import states


@dataclass(frozen=True)
class ConversationState:
    """What a setting knows of a conversation when it chooses the user's next turn."""

    trial: Trial
    instruction: ShardedInstruction
    task: Task
    recipe: Recipe
    user: User
    turns: tuple[Turn, ...] = ()
    inherited: int = 0
    """How many of the turns belong to the conversation that this one continues."""
    revision: Revision | None = None

    @property
    def wording(self) -> Wording:
        return wording_for(self.instruction.language, self.recipe.wording)


class Setting(ABC):
    name: str
    continues: str | None = None
    """The setting whose finished conversation, of the same trial, this one goes on from."""
    shows_original: bool = False
    recites: bool = False
    """Each turn repeats the earlier ones, so its prompts grow with the square of the turns."""
    title: str = ""
    """How a report writes it in a sentence, if not as `name.title()`."""
    gloss: str = "a setting that was added to sharder"
    """What it is, for a reader who has not met it."""
    about: str = ""
    """What a report's methods paragraph says of it. The paper's own settings need no words."""
    variant_of: str | None = None
    """A report gives its difference from this setting, in a table of its own."""
    leaves_out: str = "which it cannot play"
    """Of the instructions that are `unfit`, in words that follow "3 of 20 instructions,"."""

    def unfit(self, one: ShardedInstruction, recipe: Recipe, files: Attachments) -> str | None:
        """Why an instruction cannot be played in this setting, in words that follow "it has"."""
        return None

    def begin(self, state: ConversationState, files: Attachments) -> ConversationState:
        """Make the choices that hold for a whole conversation."""
        return state

    @abstractmethod
    async def next_turn(self, state: ConversationState) -> Utterance | None:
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

    async def next_turn(self, state: ConversationState) -> Utterance | None:
        return self.say(state) if len(state.turns) == state.inherited else None

    @abstractmethod
    def say(self, state: ConversationState) -> Utterance: ...


class Full(OneTurn):
    name = "full"
    gloss = "the original instruction, in one message"
    shows_original = True

    def say(self, state: ConversationState) -> Utterance:
        return Utterance(text=state.task.full_prompt(state.instruction))


class Concat(OneTurn):
    name = "concat"
    gloss = "all the shards as a list, in one message"

    def order(self, state: ConversationState) -> list[int]:
        return list(range(1, len(state.instruction.shards) + 1))

    def say(self, state: ConversationState) -> Utterance:
        order, texts = self.order(state), state.instruction.texts
        text = _at_once(state, [texts[number - 1] for number in order])
        return Utterance(text=text, shards=tuple(order))


class ShuffleConcat(Concat):
    name = "shuffle-concat"
    gloss = "all the shards in one message, in a random order"

    def order(self, state: ConversationState) -> list[int]:
        intent, *others = super().order(state)
        random.Random(f"{state.recipe.seed}/{state.trial.sample}").shuffle(others)
        return [intent, *others]


class Recap(OneTurn):
    name = "recap"
    gloss = "Sharded, and then one more turn that repeats all the shards"
    continues = "sharded"

    def say(self, state: ConversationState) -> Utterance:
        listed = state.task.concat_prompt(state.instruction.texts)
        text = f"{state.wording.recap}\n{listed}\n\n{state.wording.answer_again}"
        return Utterance(text=text, shards=tuple(unrevealed(state.instruction.texts, state.turns)))


class Sharded(Setting):
    name = "sharded"
    gloss = "one shard a turn, until the model gives a right answer or none is left"
    user_chooses = True
    """Which shard comes next. If not, they are sent word for word, in the setting's `order`."""

    def order(self, state: ConversationState, left: list[int]) -> list[int]:
        """Of the numbers of the shards that are left. The intent is 1."""
        return left

    def shards(self, state: ConversationState) -> Sequence[str]:
        """The texts that those numbers stand for."""
        return state.instruction.texts

    def turns(self, shards: int) -> int:
        return shards

    def has_more(self, shards: int, turns: Sequence[Turn], recipe: Recipe) -> bool:
        told = sum(len(turn.user.shards) for turn in turns)
        return told < self.turns(shards) or (recipe.final_turn and bool(turns[-1].user.shards))

    async def next_turn(self, state: ConversationState) -> Utterance | None:
        shards = self.shards(state)
        if not self.has_more(len(shards), state.turns, state.recipe):
            return None
        if not (left := unrevealed(shards, state.turns)):
            return Utterance(text=state.wording.final_request)
        if state.turns and self.user_chooses and not state.task.fixed_order:
            return await state.user.speak(shards, state.turns, state.trial.sample)
        number = self.order(state, left)[0]
        return Utterance(text=shards[number - 1], shards=(number,))


class Snowball(Sharded):
    name = "snowball"
    gloss = "Sharded, but each turn also repeats the earlier shards"
    recites = True

    async def next_turn(self, state: ConversationState) -> Utterance | None:
        utterance = await super().next_turn(state)
        if utterance is None or not state.turns:
            return utterance
        said = state.task.concat_prompt([turn.user.text for turn in state.turns])
        return utterance.replace(
            recital=f"{state.wording.snowball}\n{said}\n\n{state.wording.also}\n"
        )


class Revised(Sharded):
    """Sharded, but one shard is first sent with a wrong value, which a later turn corrects."""

    name = "revised"
    gloss = "Sharded, but the user first gets one value wrong, and later corrects it"
    about = (
        "Revised is not in the original paper. It is Sharded, except that one value which the "
        "answer needs was first stated wrongly, and corrected in a later turn that restated "
        "its shard. The value, the mistake and the turn were drawn at random for each repeat. "
        "Only replies from the correction on were scored, and instructions without a suitable "
        "value were left out."
    )
    variant_of = "sharded"
    leaves_out = "in which no mistake could be made"

    def unfit(self, one: ShardedInstruction, recipe: Recipe, files: Attachments) -> str | None:
        if untranslated([one.language]) and "correction" not in recipe.wording:
            return "a language in which the correction needs --wording correction=TEXT"
        if not task_of(one).mistakes(one, files):
            return "no needed value that could believably be mistaken"
        return None

    def begin(self, state: ConversationState, files: Attachments) -> ConversationState:
        instruction, seed = state.instruction, f"{state.recipe.seed}/{state.trial.sample}"
        if lack := self.unfit(instruction, state.recipe, files):
            raise SharderError(f"{instruction.id} cannot be played in Revised: it has {lack}.")
        possible = task_of(instruction).mistakes(instruction, files)
        revision = draw(possible, len(instruction.shards), seed)
        return replace(state, revision=revision)

    def shards(self, state: ConversationState) -> Sequence[str]:
        """As the user believes them to be, so that a user model cannot leak the right value."""
        texts = state.instruction.texts
        if (revision := state.revision) and not _is_corrected(state.turns):
            texts[revision.shard - 1] = revision.misstated(texts[revision.shard - 1])
        return texts

    def turns(self, shards: int) -> int:
        return shards + 1

    def has_more(self, shards: int, turns: Sequence[Turn], recipe: Recipe) -> bool:
        if not _is_corrected(turns) or sum(len(turn.user.shards) for turn in turns) < shards:
            return True
        return recipe.final_turn and bool(turns[-1].user.shards or turns[-1].user.corrects)

    async def next_turn(self, state: ConversationState) -> Utterance | None:
        if not (revision := state.revision) or _is_corrected(state.turns):
            return await super().next_turn(state)
        told = [number for turn in state.turns for number in turn.user.shards]
        if revision.shard in told and len(told) >= revision.due:
            shard = state.instruction.texts[revision.shard - 1]
            apology = state.wording.correcting(*revision.as_written(shard))
            return Utterance(text=f"{apology}\n{shard}", corrects=revision)
        utterance = await super().next_turn(state)
        if utterance and revision.shard in utterance.shards:
            utterance = utterance.replace(misstates=revision)
            shard = self.shards(state)[revision.shard - 1]
            if utterance.text != shard and not states(utterance.text, revision.wrong):
                utterance = utterance.replace(text=shard, fallback=True)
        return utterance and utterance.replace(unscored=True)


def _is_corrected(turns: Sequence[Turn]) -> bool:
    return any(turn.user.corrects for turn in turns)


class Merged(Sharded):
    """Sharded, with the shards merged into `size`. From two on, the intent stays by itself."""

    about = "In Sharded-N, an instruction with more than N shards had them merged into N."

    def __init__(self, size: int) -> None:
        self.name, self.size = f"sharded-{size}", size
        self.gloss = f"Sharded, with the shards merged into at most {size}"

    def turns(self, shards: int) -> int:
        return min(shards, self.size)

    def shards(self, state: ConversationState) -> Sequence[str]:
        texts = state.instruction.texts
        if (size := self.turns(len(texts))) == 1:
            return [_at_once(state, texts)]
        rest, parts = texts[1:], size - 1
        groups = [rest[len(rest) * i // parts : len(rest) * (i + 1) // parts] for i in range(parts)]
        return [texts[0], *(g[0] if len(g) == 1 else state.task.concat_prompt(g) for g in groups)]


class Imported(Setting):
    """A condition of someone else's logs. Nothing is known of it but its conversations."""

    PREFIX = "imported:"
    gloss = "a condition of the imported logs"

    def __init__(self, name: str) -> None:
        self.name, self.title = name, name.removeprefix(self.PREFIX)
        self.about = f"“{self.title}” is a condition of the logs, and none of the paper's settings."

    def turns(self, shards: int) -> int:
        return shards

    def has_more(self, shards: int, turns: Sequence[Turn], recipe: Recipe) -> bool:
        return False

    async def next_turn(self, state: ConversationState) -> Utterance | None:
        raise SharderError(f"{self.name} is known only from logs, so it cannot be played.")


def _at_once(state: ConversationState, shards: Sequence[str]) -> str:
    lead_in, listed = state.task.lead_in(state.instruction), state.task.concat_prompt(shards)
    if lead_in == LEAD_IN:  # a task's own stays as it is
        lead_in = state.wording.lead_in
    return f"{lead_in}\n{listed}" if lead_in else listed


def carriers(shards: Sequence[str], values: Sequence[str]) -> list[set[int]]:
    """For each value that any shard states, the shards that do, counted from 1."""
    numbered = list(enumerate(shards, 1))
    found = ({n for n, text in numbered if states(text, value)} for value in values)
    return [numbers for numbers in found if numbers]


def unsaid(setting: Setting, state: ConversationState) -> list[int]:
    """The shards that the assistant had not been told when it gave its latest reply."""
    return [] if setting.shows_original else unrevealed(_shards(setting, state), state.turns)


def is_premature(setting: Setting, state: ConversationState, values: Sequence[str]) -> bool | None:
    """Whether one of those has one of `values`, the task's `needs`. None if it cannot be told."""
    if state.turns[-1].user.unscored:  # the correction is needed too
        return True
    if not (left := set(unsaid(setting, state))):
        return False
    needed = carriers(_shards(setting, state), values)
    if any(map(left.issuperset, needed)):
        return True
    # Outside a story, a shard with no value in it may still matter: "sort them by age".
    return False if needed and state.task.has_scenery else None


def _shards(setting: Setting, state: ConversationState) -> Sequence[str]:
    return setting.shards(state) if isinstance(setting, Sharded) else state.instruction.texts
