"""The simulated user, who decides which shard to reveal next and how to say it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from sharder.benchmark.simulation.conversation import Turn, Utterance
from sharder.errors import RequestRefused
from sharder.models.base import Message, Model, Request
from sharder.models.structured import HELPER_TOKENS, BadReply, ask_json, object_schema
from sharder.records import Json
from sharder.support.templates import Prompts
from sharder.text.answering import answering_shard
from sharder.text.asking import asks
from sharder.text.values import is_negated, stated_values, states
from sharder.text.words import content_lemmas, vocabulary

PROMPTS = Prompts(__file__)
IDLE_TURNS = 2
"""How often a user model may reveal nothing. It bounds a conversation's length."""
READ_CHARS = 4000
"""How much of the end of a reply the user reads."""

_CHOICE = object_schema(shard={"type": "integer"}, message={"type": "string"})
_ASKING = vocabulary(
    "want need give tell show know mean include provide specify use answer look share clarify "
    "confirm explain elaborate say let help solve more further additional else anything exactly "
    "specific detail information context problem question request bit little"
)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE = re.compile(r"(?:[^.?!。\uff1f\uff01؟।\n]|\.(?=\d))+[.?!。\uff1f\uff01؟।]?")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+")
_PLACEHOLDER = re.compile(r"(?<!\S)\[[A-Za-z][A-Za-z _]{2,30}\]")
_PLEASANTRY = re.compile(r"anything else|(?:other|more|further) questions|does that help", re.I)


class User(ABC):
    @abstractmethod
    async def speak(self, shards: Sequence[str], turns: Sequence[Turn], sample: str) -> Utterance:
        """The next turn of a conversation in which some shards are still unrevealed."""


class VerbatimUser(User):
    """Sends, verbatim, the shard that best answers the assistant's question, else the next."""

    async def speak(self, shards: Sequence[str], turns: Sequence[Turn], sample: str) -> Utterance:
        chosen = answering_shard(questions_in(turns[-1].reply), shards, unrevealed(shards, turns))
        return Utterance(text=shards[chosen - 1], shards=(chosen,))


@dataclass(frozen=True)
class ModelUser(User):
    """A model picks the shard and rephrases it. What it says is checked before it is sent."""

    model: Model
    temperature: float

    async def speak(self, shards: Sequence[str], turns: Sequence[Turn], sample: str) -> Utterance:
        left = unrevealed(shards, turns)
        may_idle = sum(not (t.user.shards or t.user.corrects) for t in turns) < IDLE_TURNS
        chosen = left[0]

        def read(choice: Json) -> Utterance:
            nonlocal chosen
            number, text = int(choice["shard"]), choice["message"].strip()
            if number not in left and not (number == 0 and may_idle):
                raise BadReply(f'"shard" must be one of {left}, which you have not yet said.')
            chosen = number or chosen
            _check_faithful(text, number, shards, left)
            return Utterance(text=text, shards=(number,) if number else ())

        replies = [turn.reply[-READ_CHARS:] for turn in turns]
        values = {"shards": shards, "turns": turns, "replies": replies, "left": left}
        messages: list[Message] = [
            {"role": "system", "content": PROMPTS.render("user")},
            {"role": "user", "content": PROMPTS.render("user_turn", may_idle=may_idle, **values)},
        ]
        request = Request(
            messages,
            temperature=self.temperature,
            max_tokens=HELPER_TOKENS,
            schema=_CHOICE,
            sample=sample,
        )
        try:
            return await ask_json(self.model, request, read, tries=2)
        except (BadReply, RequestRefused):
            return Utterance(text=shards[chosen - 1], shards=(chosen,), fallback=True)


def simulated_user(model: Model | None, temperature: float) -> User:
    return ModelUser(model, temperature) if model else VerbatimUser()


def unrevealed(shards: Sequence[str], turns: Sequence[Turn]) -> list[int]:
    shown = {number for turn in turns for number in turn.user.shards}
    return [number for number in range(1, len(shards) + 1) if number not in shown]


def questions_in(reply: str) -> list[str]:
    """What a reply asks for. A list after "I need to know:" is a question in each line."""
    questions, listing = [], False
    for line in _CODE.sub("", reply)[-READ_CHARS:].splitlines():
        asked = [*filter(asks, _SENTENCE.findall(line))] if asks(line) else []
        if listing and re.match(r"\s*(?:[-*•]|\d+[.)]) ", line):
            questions += asked or [line]
        elif line.strip():
            questions += asked
            listing = bool(asked) and line.rstrip("* ").endswith((":", "\uff1a"))
    return [text.strip("-*• ") for text in questions if not _PLEASANTRY.search(text)][:8]


def _check_faithful(text: str, number: int, shards: Sequence[str], left: list[int]) -> None:
    if not text:
        raise BadReply('"message" is empty.')
    own = shards[number - 1] if number else ""
    if lost := [value for value in stated_values(own) if not states(text, value)]:
        raise BadReply(f"Your message must keep {', '.join(lost)} from detail {number}.")
    if number and not stated_values(own):
        _check_topic(text, number, shards)
    if (gap := _PLACEHOLDER.search(text)) and not any(gap[0] in shard for shard in shards):
        raise BadReply(f"Your message must not have a placeholder such as {gap[0]}.")
    if is_negated(own) and not is_negated(text):
        raise BadReply(f"Your message must keep the negation in detail {number}.")
    known = "\n".join(s for n, s in enumerate(shards, 1) if n == number or n not in left)
    hidden = [value for n in left if n != number for value in stated_values(shards[n - 1])]
    named = hidden + stated_values(text)
    if extra := [v for v in named if states(text, v) and not states(known, v)]:
        raise BadReply(f"Your message must not mention {extra[0]}. Say only the chosen detail.")


def _check_topic(text: str, number: int, shards: Sequence[str]) -> None:
    """A shard with no value counts as said if the message has a word that only that shard has."""
    words = {word for word in _terms(shards[number - 1]) if word.isascii()}
    own = words.difference(*(_terms(s) for n, s in enumerate(shards, 1) if n != number)) or words
    if own and own.isdisjoint(content_lemmas(text)):
        keep = ", ".join(sorted(own)[:5])
        raise BadReply(f"Your message must say detail {number}. Keep its words, such as: {keep}.")


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    """Where words have no spaces between them, each pair of characters stands for one."""
    pairs = (a + b for run in _UNSPACED.findall(text) for a, b in pairwise(run))
    return frozenset([*content_lemmas(_UNSPACED.sub(" ", text)), *pairs]) - _ASKING
