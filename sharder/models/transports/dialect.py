"""How one API writes a request and a reply. Servers differ, so it learns from their errors."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from sharder.models.adjustments import NO_CACHE_MARKS, NO_TEMPERATURE, ceiling_in
from sharder.models.base import Message, Reply, Request
from sharder.models.transports.faults import Fault
from sharder.records import Json, digest

CHARS_PER_TOKEN = 4

_REJECTS = (
    r"(?:unsupported|not support|n't support|unrecognized|unknown|deprecated|not allowed"
    r"|not permitted|not enabled|not accept|only .{0,40}(?:supported|allowed))"
)


def rejecting(subject: str, *others: str) -> re.Pattern[str]:
    """A complaint that the subject is not accepted, as against one that merely names it."""
    near = (f"{subject}.{{0,80}}{_REJECTS}", f"{_REJECTS}.{{0,80}}{subject}")
    return re.compile("|".join([*near, *others]))


_TEMPERATURE = rejecting(
    "temperature",
    r"temperature\W{1,3}(?:may|must|can|should|has to)",
    r"invalid\W{1,3}(?:(?:value|parameter|for)\W{1,3})*temperature",
)


@dataclass(frozen=True)
class Dialect(ABC):
    adjustments: tuple[str, ...] = ()

    api: ClassVar[str]
    route: ClassVar[str]
    cached_from: ClassVar[int] = 0
    """The fewest tokens that its provider caches, if sharder has to say what to cache."""
    spellings: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The words by which its server knows the parameters that are translated for it."""

    @abstractmethod
    def body(self, model: str, request: Request) -> Json: ...

    @abstractmethod
    def read(self, answer: object, request: Request) -> Reply:
        """Raises `Fault` if it is an error that was not billed."""

    @abstractmethod
    def _remedies(self, sent: Json, fault: Fault) -> Iterator[str]:
        """Each is offered only if `sent` lacks it, so no complaint is answered twice."""

    def limit(self, request: Request) -> int:
        ceiling = ceiling_in(self.adjustments) if request.default_limit else None
        return min(ceiling or request.max_tokens, request.max_tokens)

    def remedy(self, request: Request, sent: Json, fault: Fault) -> str | None:
        """The adjustment that answers the server's complaint about `sent`, if there is one."""
        ours = {name: value for name, value in sent.items() if name not in request.params}
        if fault.is_bad_request and "temperature" in ours and self._blames_temperature(fault):
            return NO_TEMPERATURE
        return next(self._remedies(ours, fault), None)

    def rejected_parameters(self, request: Request, fault: Fault) -> list[str]:
        """The user's own that the server complains of, under whatever name they were sent."""
        sent_as = self.spellings.get
        return [one for one in request.params if fault.parameters_named([one, *sent_as(one, ())])]

    def rejected_reasoning(self, request: Request, fault: Fault) -> str | None:
        """The field, if the user asked for reasoning to be sent back and the server refuses it."""
        return None

    def _blames_temperature(self, fault: Fault) -> bool:
        return bool(_TEMPERATURE.search(fault.complaint))

    def _temperature(self, request: Request) -> Json:
        return {} if NO_TEMPERATURE in self.adjustments else {"temperature": request.temperature}

    def _breakpoints(self, request: Request) -> set[int]:
        """The messages at whose end the provider is to look in its cache, and to write to it."""
        if NO_CACHE_MARKS in self.adjustments:
            return set()
        roles = [message["role"] for message in request.messages]
        # Where the model was called, each earlier request ended.
        ends = [at - 1 for at, role in enumerate(roles) if at and role == "assistant"]
        # OpenAI looks only at marks, and the request that Recap goes on from wrote nothing.
        wanted = {"system": [], "history": ends[-2:], "all": [*ends[-1:], len(roles) - 1]}
        return {*wanted[request.caching], *[0] * (roles[0] == "system")}

    def _history(self, request: Request) -> tuple[list[Sequence[Json]], str]:
        """Each message's native items, if they may be sent, and a hash of all that is sent.

        Reasoning is bound to what came before it. Once a fork or a mitigation has changed that, or
        the reply itself, a provider would refuse it.
        """
        items, sent = list[Sequence[Json]](), digest(request.tools)
        for message in request.messages:
            native = message.get("native", {})
            holds = native.get("api") == self.api and native["seal"] == _seal(sent, message)
            items.append(native["items"] if holds else ())
            sent = digest(_seal(sent, message), holds)
        return items, sent

    def _with_items(self, reply: Reply, items: list[Json], request: Request) -> Reply:
        if request.schema or reply.cut_off or reply.is_empty:
            return reply
        message: Message = {"role": "assistant", "content": reply.text}
        message["tool_calls"] = list(reply.tool_calls)
        seal = _seal(self._history(request)[1], message)
        return reply.replace(native={"api": self.api, "items": items, "seal": seal})


def _seal(before: str, message: Message) -> str:
    """A call that the history has had to mend no longer matches, so the mended one is sent."""
    calls = [(call.get("id"), call["function"]) for call in message.get("tool_calls", ())]
    return digest(before, message["role"], message["content"].strip(), calls)


def shared_prefix(request: Request, tokens: int = 0) -> str:
    """A hash of the system prompt and tools, if they may be that long."""
    first = request.messages[0]
    fixed = (first["content"] if first["role"] == "system" else "") + str(request.tools)
    return digest(fixed) if len(fixed) >= tokens * CHARS_PER_TOKEN / 2 else ""


def as_completion(answer: Json, message: Json, finish: object, usage: Json, limit: int) -> Json:
    """Another API's reply in the form of Chat Completions, so that one reader judges them all."""
    # Not every server says so when it has cut a reply off.
    is_cut = finish == "stop" and usage.get("completion_tokens") == limit
    choice = {"message": message, "finish_reason": "length" if is_cut else finish}
    return {"model": answer.get("model"), "choices": [choice], "usage": usage}
