"""Builds a request's body. Servers differ in what they accept, so it learns from their errors."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sharder.models.adjustments import (
    CEILING,
    NEW_LIMIT_NAME,
    NO_JSON_MODE,
    NO_SCHEMA,
    NO_SYSTEM_ROLE,
    NO_TEMPERATURE,
    REASONING_RETURNED,
    TURN_AFTER_TOOLS,
    ceiling_in,
)
from sharder.models.base import Message, Request, without_system_role
from sharder.models.parameters import LIMIT_NAMES
from sharder.records import Json

AFTER_TOOLS = "Noted."

_REJECTS = (
    r"(?:unsupported|not support|n't support|unrecognized|unknown|deprecated|not allowed"
    r"|not permitted|not enabled|not accept|only .{0,40}(?:supported|allowed))"
)


def _rejecting(subject: str, *others: str) -> re.Pattern[str]:
    """A complaint that the subject is not accepted, as against one that merely names it."""
    near = (f"{subject}.{{0,80}}{_REJECTS}", f"{_REJECTS}.{{0,80}}{subject}")
    return re.compile("|".join([*near, *others]))


_LIMIT_NAME = _rejecting("max_tokens", "max_tokens.*max_completion_tokens")
_TEMPERATURE = _rejecting(
    "temperature",
    r"temperature\W{1,3}(?:may|must|can|should|has to)",
    r"invalid\W{1,3}(?:(?:value|parameter|for)\W{1,3})*temperature",
)
_SYSTEM_ROLE = _rejecting(
    r"(?:system\W{1,3}(?:role|message|prompt|instruction)|role\b.{0,40}\bsystem"
    r"|developer instruction|messages\W0\W{1,2}role)",
    "roles must alternate",
    r"only user and assistant roles",
)
_FORMAT = re.compile(r"response_format|json_schema|json_object|structured output|json mode")
_WANTS_REASONING = re.compile(
    r"missing.{0,40}reasoning_content|reasoning_content.{0,60}(?:back|missing)"
)
_ROLE_ORDER = re.compile(r"user\W{1,3}after (?:role )?\W?tool|roles must alternate")


class Dialect:
    def __init__(self, adjustments: tuple[str, ...] = ()) -> None:
        self.adjustments = adjustments

    def body(self, model: str, request: Request) -> Json:
        body: Json = {"model": model, "messages": self._messages(request)}
        if request.params.keys().isdisjoint(LIMIT_NAMES):
            # `max_tokens` goes first: servers that lack it say so, but Ollama ignores the new name.
            name = "max_completion_tokens" if NEW_LIMIT_NAME in self.adjustments else "max_tokens"
            body[name] = self.limit(request)
        if NO_TEMPERATURE not in self.adjustments:
            body["temperature"] = request.temperature
        if request.schema and NO_SCHEMA not in self.adjustments:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema and NO_JSON_MODE not in self.adjustments:
            body["response_format"] = {"type": "json_object"}
        if request.tools:
            body["tools"] = request.tools
        return body | dict(request.params)

    def limit(self, request: Request) -> int:
        ceiling = ceiling_in(self.adjustments) if request.default_limit else None
        return min(ceiling or request.max_tokens, request.max_tokens)

    def lower_limit(self, ceiling: int) -> None:
        """For good, so that every setting gets the same."""
        if ceiling_in(self.adjustments) is None:
            self.adjustments += (f"{CEILING}{ceiling}",)

    def adapt(self, request: Request, sent: Json, complaint: str) -> str | None:
        """The change that answers the server's complaint about `sent`, if there is one."""
        ours = {name: value for name, value in sent.items() if name not in request.params}
        change = next(_remedies(ours, complaint), None)
        if change and change not in self.adjustments:
            self.adjustments += (change,)
        return change

    def _messages(self, request: Request) -> Sequence[Message | Json]:
        messages = request.messages
        if NO_SYSTEM_ROLE in self.adjustments:
            messages = without_system_role(messages)
        if not request.tools and REASONING_RETURNED not in self.adjustments:
            return messages
        sent: list[Json] = []
        thoughts = iter(request.earlier_reasoning)
        for message in map(dict, messages):
            follows_tool = message["role"] == "user" and sent and sent[-1]["role"] == "tool"
            if follows_tool and TURN_AFTER_TOOLS in self.adjustments:
                sent.append({"role": "assistant", "content": AFTER_TOOLS})
            if message["role"] == "assistant":
                message["content"] = message["content"] or None  # some refuse an empty text
                if REASONING_RETURNED in self.adjustments:
                    message["reasoning_content"] = next(thoughts, "")
            sent.append(message)
        return sent


def _remedies(sent: Json, complaint: str) -> Iterator[str]:
    """Each is offered only if `sent` lacks it, so no complaint is answered twice."""
    messages = sent["messages"]
    roles = [message["role"] for message in messages]
    if "max_tokens" in sent and _LIMIT_NAME.search(complaint):
        yield NEW_LIMIT_NAME
    if "temperature" in sent and _TEMPERATURE.search(complaint):
        yield NO_TEMPERATURE
    if "response_format" in sent and _FORMAT.search(complaint):
        yield NO_SCHEMA if sent["response_format"]["type"] == "json_schema" else NO_JSON_MODE
    if ("tool", "user") in pairwise(roles) and _ROLE_ORDER.search(complaint):
        yield TURN_AFTER_TOOLS
    if roles[0] == "system" and _SYSTEM_ROLE.search(complaint):
        yield NO_SYSTEM_ROLE
    replies = [message for message in messages if message["role"] == "assistant"]
    is_bare = replies and "reasoning_content" not in replies[0]
    if _WANTS_REASONING.search(complaint) and is_bare:
        yield REASONING_RETURNED
