"""A model with a mitigation in front of it."""

import asyncio
import contextvars
import copy
import inspect
import threading
from collections import Counter
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sharder.benchmark.simulation.mitigations import Mitigation
from sharder.errors import RequestFailed, RequestRefused, SharderError
from sharder.models.base import Message, Model, Reply, Request
from sharder.models.gate import Kind, classify
from sharder.records import digest


class MitigatedReply(Reply):
    sent: str = ""
    """The last user message of the request that it answers, if that is not the user's own."""


class MitigatedModel(Model):
    """`model` is the session's, so each request is cached, priced and capped as the plain one's."""

    def __init__(self, model: Model, mitigation: Mitigation) -> None:
        self.name, self.price = mitigation.label(model.name), model.price
        self._model, self._mitigation = model, mitigation

    async def complete(self, request: Request) -> Reply:
        calls, name = _Calls(self._model, request), self._mitigation.name
        try:
            try:
                text = await self._run(copy.deepcopy(list(request.messages)), calls)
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

    async def _run(self, messages: list[Message], calls: "_Calls") -> object:
        function = self._mitigation.function
        if inspect.iscoroutinefunction(function):
            return await function(messages, calls)
        # It blocks for as long as the model takes, so it must not hold one of the loop's threads.
        thread = ThreadPoolExecutor(1, "mitigation")
        result = await asyncio.wrap_future(thread.submit(function, messages, calls))
        thread.shutdown(wait=False)
        return await result if inspect.isawaitable(result) else result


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
        return MitigatedReply.of(text, cut_off=cut_off)


def _checked(messages: Sequence[Message]) -> list[Message]:
    def is_message(one: object) -> bool:
        return isinstance(one, dict) and "role" in one and isinstance(one.get("content"), str)

    if not messages or not all(map(is_message, messages)):
        raise TypeError('the model takes a list of {"role": ..., "content": ...} messages')
    return copy.deepcopy(list(messages))


def _last_of_user(request: Request) -> str:
    return next((m["content"] for m in reversed(request.messages) if m["role"] == "user"), "")
