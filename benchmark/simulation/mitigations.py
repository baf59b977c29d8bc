"""Mitigations: functions that stand between a conversation and the model, and how they are named.

A mitigation takes the messages and the model, and returns the reply as text. `model(messages)`
gives the model's reply, and is awaited in an `async def`.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from sharder.errors import SharderError
from sharder.models.base import Message, said
from sharder.models.fingerprint import fingerprint
from sharder.support.plugins import load_own
from sharder.support.templates import Prompts

PROMPTS = Prompts(__file__)
WITH = " + "
"""In a row's label, between the model and its mitigation."""

AskModel = Callable[..., Awaitable[str]]
MitigationFunction = Callable[[list[Message], Any], str | Awaitable[str]]
MitigationLike = str | MitigationFunction


async def user_turns(messages: list[Message], model: AskModel) -> str:
    """In one message, since some servers refuse two of the user's in a row."""
    return await model(_afresh(messages, "\n\n".join(_asked(messages))))


async def rewrite(messages: list[Message], model: AskModel) -> str:
    if len(texts := _asked(messages)) == 1:
        return await model(messages)
    request = [said("user", PROMPTS.render("rewrite", texts=texts))]
    instruction = await model(request, tools=False)
    return await model(_afresh(messages, instruction or "\n\n".join(texts)))


def _asked(messages: list[Message]) -> list[str]:
    return [message["content"] for message in messages if message["role"] == "user"]


def _afresh(messages: list[Message], instruction: str) -> list[Message]:
    return [*(one for one in messages if one["role"] == "system"), said("user", instruction)]


@dataclass(frozen=True)
class Mitigation:
    name: str
    """A user's own ends in a hash of its code, so that two versions never share a row."""
    function: MitigationFunction
    about: str = ""
    """For the methods paragraph."""
    requests: int | None = None
    """In each turn but the first, which is the plain model's. Null if that is not known."""

    def label(self, model: str) -> str:
        return f"{model}{WITH}{self.name}"


BUILT_IN = {
    one.name: one
    for one in (
        Mitigation(
            "user-turns",
            user_turns,
            "the model was sent the user's turns so far as one message, without its own replies",
            requests=1,
        ),
        Mitigation(
            "rewrite",
            rewrite,
            "the model rewrote the user's turns so far as one instruction, and then answered that "
            "in a new conversation",
            requests=2,
        ),
    )
}


def load_mitigations(given: Iterable[MitigationLike]) -> list[Mitigation]:
    """Each from a built-in one's name, `MODULE:NAME`, or a function."""
    loaded: dict[str, Mitigation] = {}
    for one in map(_load, given):
        if loaded.setdefault(one.name, one) != one:
            raise SharderError(f"Two mitigations are called {one.name}. Give each its own name.")
    return list(loaded.values())


def _load(given: MitigationLike) -> Mitigation:
    if isinstance(given, str) and given in BUILT_IN:
        return BUILT_IN[given]
    function = _imported(given) if isinstance(given, str) else given
    if not inspect.isfunction(function):
        raise SharderError(f"The mitigation {given} must be a function, written with def.")
    name = given if isinstance(given, str) else f"{function.__module__}:{function.__name__}"
    try:
        inspect.signature(function).bind("messages", "model")
    except TypeError:
        raise SharderError(f"The mitigation {name} must take (messages, model).") from None
    module = name.partition(":")[0]
    return Mitigation(f"{name}@{fingerprint(function, module)}", function)


def _imported(reference: str) -> Any:
    if ":" not in reference:
        raise SharderError(
            f'There is no mitigation "{reference}". Choose {" or ".join(BUILT_IN)}, or name your '
            "own as MODULE:NAME: cures:remind is the function remind in cures.py."
        )
    return load_own(reference, "mitigation")[0]
