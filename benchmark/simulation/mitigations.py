"""Mitigations: functions that stand between a conversation and the model, and how they are named.

A mitigation takes the messages and the model, and returns the reply as text. `model(messages)`
gives the model's reply, and is awaited in an `async def`.
"""

import asyncio
import contextvars
import copy
import inspect
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sharder.errors import RequestFailed, RequestRefused, SharderError
from sharder.models.base import Message, Model, Reply, Request, said
from sharder.models.fingerprint import fingerprint
from sharder.models.gate import Kind, classify
from sharder.records import digest
from sharder.support.plugins import call_own, load_own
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
    """The steps of the turn that is under way stay, or an agent would repeat them for ever."""
    last = max(at for at, one in enumerate(messages) if one["role"] == "user")
    system = (one for one in messages if one["role"] == "system")
    return [*system, said("user", instruction), *messages[last + 1 :]]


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


class MitigatedReply(Reply):
    sent: str = ""
    """The last user message of the request that it answers, if that is not the user's own."""


class MitigatedModel(Model):
    """`model` is the job's, so each request is cached, priced and capped as the plain one's."""

    def __init__(self, model: Model, mitigation: Mitigation) -> None:
        self.name, self.price = mitigation.label(model.name), model.price
        self._model, self._mitigation = model, mitigation

    async def complete(self, request: Request) -> Reply:
        calls, name = _Calls(self._model, request), self._mitigation.name
        try:
            try:
                messages = copy.deepcopy(list(request.messages))
                text = await call_own(self._mitigation.function, messages, calls)
            except SharderError:
                await calls.settle()
                raise
            except Exception as error:
                await calls.settle()
                raise RequestFailed(f"the mitigation {name} raised {error!r}") from error
            await calls.settle()
        finally:
            calls.close()
        if not isinstance(text, str):
            raise RequestFailed(f"the mitigation {name} returned {type(text).__name__}, not text")
        return calls.reply_with(text)


class _Calls:
    """The `model` that a mitigation gets for one turn."""

    def __init__(self, model: Model, request: Request) -> None:
        self._model, self._request = model, request
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()
        self._context = contextvars.copy_context()  # it holds the conversation's tally of costs
        self._made: list[tuple[Request, asyncio.Task[Reply]]] = []
        self._repeats = Counter[str]()
        self._closed = False

    def __call__(
        self, messages: Sequence[Message], *, temperature: float | None = None, tools: bool = True
    ) -> str | Awaitable[str]:
        """The model's reply. Without `tools`, native functions are not offered."""
        if self._closed:
            raise RequestFailed("a mitigation called the model after its turn had ended")
        messages, turn = _checked(messages), self._request
        request = replace(
            turn,
            messages=messages,
            temperature=turn.temperature if temperature is None else float(temperature),
            tools=turn.tools if tools else (),
            caching=turn.caching if messages == turn.messages else "system",
            earlier_reasoning=self._reasoning_behind(messages),
        )
        if threading.current_thread() is self._thread:
            return self._ask(request)
        return asyncio.run_coroutine_threadsafe(self._ask(request), self._loop).result()

    async def _ask(self, request: Request) -> str:
        # The same request again is another sample, as a vote among several replies needs.
        key = digest(request.messages, request.temperature, request.tools)
        self._repeats[key] += 1
        if self._repeats[key] > 1:
            request = replace(request, sample=f"{request.sample}/{self._repeats[key]}")
        task = asyncio.create_task(self._model.complete(request), context=self._context.copy())
        self._made.append((request, task))
        return (await asyncio.shield(task)).text

    def _reasoning_behind(self, messages: Sequence[Message]) -> list[str]:
        replies = [one["content"] for one in self._request.messages if one["role"] == "assistant"]
        thoughts = dict(zip(replies, self._request.earlier_reasoning, strict=False))
        return [thoughts.get(one["content"], "") for one in messages if one["role"] == "assistant"]

    async def settle(self) -> None:
        """Wait for what is being paid for, and raise any fault, even one that was caught.

        A mitigation's own fallback must not turn an outage or a spent budget into a score. Only a
        refusal, such as a full context, is for it to handle.
        """
        tasks = (task for _, task in self._made)
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, BaseException) and not isinstance(outcome, RequestRefused):
                raise outcome

    def close(self) -> None:
        self._closed = True
        for _, task in self._made:
            task.cancel()

    def reply_with(self, text: str) -> MitigatedReply:
        """If it is a reply of the model's, that keeps its reasoning and tool calls."""
        answered = [(asked, task.result()) for asked, task in self._made if not task.exception()]
        cut_off = any(classify(reply) is Kind.CUT_OFF for _, reply in answered)
        for asked, reply in reversed(answered):
            if reply.text == text:
                sent, own = _last_of_user(asked), _last_of_user(self._request)
                changes = {"cut_off": cut_off or reply.cut_off, "sent": "" if sent == own else sent}
                return MitigatedReply(**dict(reply) | changes)
        last = answered[-1][1] if answered else None
        if last and classify(last) in (Kind.ENDLESS, Kind.BROKEN_CALL):
            return MitigatedReply(**dict(last))  # what is made of a failure earns no more than it
        return MitigatedReply.of(text, cut_off=cut_off)


def _checked(messages: Sequence[Message]) -> list[Message]:
    def is_message(one: object) -> bool:
        return isinstance(one, dict) and "role" in one and isinstance(one.get("content"), str)

    if not messages or not all(map(is_message, messages)):
        raise TypeError('the model takes a list of {"role": ..., "content": ...} messages')
    return copy.deepcopy(list(messages))


def _last_of_user(request: Request) -> str:
    return next((m["content"] for m in reversed(request.messages) if m["role"] == "user"), "")
