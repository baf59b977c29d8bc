"""OpenAI's Chat Completions API, which most servers speak."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sharder.models.adjustments import (
    NEW_LIMIT_NAME,
    NO_JSON_MODE,
    NO_SCHEMA,
    NO_SYSTEM_ROLE,
    ONLY_RESPONSES,
    REASONING_RETURNED,
    STREAMED,
    TURN_AFTER_TOOLS,
)
from sharder.models.base import Message, Reply, Request, without_system_role
from sharder.models.parameters import LIMIT_NAMES
from sharder.models.transports.completion import read_completion
from sharder.models.transports.dialect import Dialect, rejecting
from sharder.models.transports.faults import Fault
from sharder.records import Json

AFTER_TOOLS = "Noted."

_LIMIT_NAME = rejecting("max_tokens", "max_tokens.*max_completion_tokens")
_WANTS_RESPONSES = re.compile(r"v1/responses|responses api|not a chat model")
_WANTS_STREAM = re.compile(
    r"\b(?:must|only|set|enable|requires?)\b.{0,40}\bstream|\bstream\w*\W.{0,20}(?:must|required)"
)
_SYSTEM_ROLE = rejecting(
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


class ChatDialect(Dialect):
    api, route = "chat", "chat/completions"

    def body(self, model: str, request: Request) -> Json:
        body: Json = {"model": model, "messages": self._messages(request)}
        if request.params.keys().isdisjoint(LIMIT_NAMES):
            # `max_tokens` goes first: servers that lack it say so, but Ollama ignores the new name.
            name = "max_completion_tokens" if NEW_LIMIT_NAME in self.adjustments else "max_tokens"
            body[name] = self.limit(request)
        body |= self._temperature(request)
        if request.schema and NO_SCHEMA not in self.adjustments:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema and NO_JSON_MODE not in self.adjustments:
            body["response_format"] = {"type": "json_object"}
        if request.tools:
            body["tools"] = request.tools
        return body | dict(request.params)

    def read(self, answer: object, request: Request) -> Reply:
        return read_completion(answer, self.limit(request))

    def rejected_reasoning(self, request: Request, fault: Fault) -> str | None:
        sent = (name for message in self._messages(request) for name in message)
        return next(iter(fault.parameters_named({n for n in sent if "reasoning" in n})), None)

    def _messages(self, request: Request) -> Sequence[Message | Json]:
        messages = request.messages
        if NO_SYSTEM_ROLE in self.adjustments:
            messages = without_system_role(messages)
        sent: list[Json] = []
        thoughts = iter(request.earlier_reasoning)
        for message in map(dict, messages):
            follows_tool = message["role"] == "user" and sent and sent[-1]["role"] == "tool"
            if follows_tool and TURN_AFTER_TOOLS in self.adjustments:
                sent.append({"role": "assistant", "content": AFTER_TOOLS})
            if message["role"] == "assistant":
                self._as_it_came(message, next(thoughts, ""))
                if request.tools:
                    message["content"] = message["content"] or None  # some refuse an empty text
            sent.append(message)
        return sent

    def _as_it_came(self, message: Json, thought: str) -> None:
        """Reasoning goes back in the field that the server gave it in."""
        if (native := message.pop("native", {})).get("api") == self.api:
            thought = message.pop("reasoning_content", thought)
            if (field := native["field"]) == "<think>":
                message["content"] = f"<think>\n{thought}\n</think>\n\n{message['content']}"
            else:
                message[field] = native.get("value", thought)
        if REASONING_RETURNED in self.adjustments:
            message["reasoning_content"] = thought

    def _remedies(self, sent: Json, fault: Fault) -> Iterator[str]:
        complaint = fault.complaint
        if fault.status in (400, 404) and _WANTS_RESPONSES.search(complaint):
            yield ONLY_RESPONSES
        if not fault.is_bad_request:
            return
        if STREAMED not in self.adjustments and _WANTS_STREAM.search(complaint):
            yield STREAMED
        if "max_tokens" in sent and _LIMIT_NAME.search(complaint):
            yield NEW_LIMIT_NAME
        if "response_format" in sent and _FORMAT.search(complaint):
            yield NO_SCHEMA if sent["response_format"]["type"] == "json_schema" else NO_JSON_MODE
        yield from _for_messages(sent["messages"], complaint)


def _for_messages(messages: Sequence[Json], complaint: str) -> Iterator[str]:
    roles = [message["role"] for message in messages]
    if ("tool", "user") in pairwise(roles) and _ROLE_ORDER.search(complaint):
        yield TURN_AFTER_TOOLS
    if roles[0] == "system" and _SYSTEM_ROLE.search(complaint):
        yield NO_SYSTEM_ROLE
    replies = [message for message in messages if message["role"] == "assistant"]
    is_bare = replies and "reasoning_content" not in replies[0]
    if _WANTS_REASONING.search(complaint) and is_bare:
        yield REASONING_RETURNED
