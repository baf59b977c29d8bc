"""Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sharder.models.adjustments import NO_CACHE_MARKS, NO_SCHEMA
from sharder.models.base import Message, Reply, Request
from sharder.models.parameters import LIMIT_NAMES, limit_in, merged
from sharder.models.transports.completion import read_completion
from sharder.models.transports.dialect import Dialect, as_completion
from sharder.models.transports.faults import Fault, fault_in
from sharder.records import Json, storable_json

_FORMAT = re.compile(r"output_config\.format|json_schema|output.format|structured output")


@dataclass(frozen=True)
class MessagesDialect(Dialect):
    is_anthropics: bool = False
    """Its own server refuses any temperature, and samples at 1."""

    api, route = "anthropic", "v1/messages"
    cached_from = 512
    spellings = {"reasoning_effort": ("effort", "thinking")}

    def body(self, model: str, request: Request) -> Json:
        marked, (items, _) = self._breakpoints(request), self._history(request)
        body: Json = {"model": model, "messages": []}
        body["max_tokens"] = limit_in(request.params) or self.limit(request)
        for at, message in enumerate(request.messages):
            blocks = list(items[at] or _blocks(message))
            if at in marked:
                blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
            _add(body, message["role"], blocks)
        if not (self.is_anthropics and request.temperature == 1):
            body |= self._temperature(request)
        if request.schema and NO_SCHEMA not in self.adjustments:
            from anthropic import transform_schema  # it takes fewer keywords than JSON Schema has

            form = {"type": "json_schema", "schema": transform_schema(request.schema)}
            body["output_config"] = {"format": form}
        if request.tools:
            body["tools"] = [_tool(**tool["function"]) for tool in request.tools]
        params = {name: value for name, value in request.params.items() if name not in LIMIT_NAMES}
        return merged(merged(body, _for_effort(params.pop("reasoning_effort", None))), params)

    def read(self, answer: object, request: Request) -> Reply:
        if not isinstance(answer, dict) or answer.get("type") == "error":
            raise fault_in(answer, None)
        try:
            blocks, reason = storable_json(answer["content"]), answer.get("stop_reason")
            finish, limit = "stop" if reason == "end_turn" else reason, self.limit(request)
            completion = as_completion(answer, _message(blocks), finish, _usage(answer), limit)
            kept = [
                {name: value for name, value in block.items() if value is not None}
                for block in blocks
                if block["type"] != "text" or block["text"].strip()
            ]
        except (LookupError, TypeError, AttributeError):
            raise Fault(None, "the reply is not a message") from None
        return self._with_items(read_completion(completion, limit), kept, request)

    def _blames_temperature(self, fault: Fault) -> bool:
        return "temperature" in fault.complaint

    def _remedies(self, sent: Json, fault: Fault) -> Iterator[str]:
        complaint = fault.complaint if fault.is_bad_request else ""
        if NO_CACHE_MARKS not in self.adjustments and "cache_control" in complaint:
            yield NO_CACHE_MARKS
        if "format" in sent.get("output_config", ()) and _FORMAT.search(complaint):
            yield NO_SCHEMA


def _add(body: Json, role: str, blocks: list[Json]) -> None:
    """Tools' results are the user's to give, all in one message."""
    messages, speaker = body["messages"], "assistant" if role == "assistant" else "user"
    if role == "system" and not messages:
        body["system"] = [*body.get("system", ()), *blocks]
    elif messages and messages[-1]["role"] == speaker:
        messages[-1]["content"] += blocks
    else:
        messages.append({"role": speaker, "content": blocks})


def _blocks(message: Message) -> Iterator[Json]:
    text, calls = message["content"], message.get("tool_calls", ())
    if message["role"] == "tool":
        yield {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
    elif text.strip() or not calls:
        yield {"type": "text", "text": text}
    for call in calls:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        yield {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}


def _tool(name: str, parameters: Json, **about: str) -> Json:
    return {"name": name, "input_schema": parameters, **about}


def _for_effort(effort: object) -> Json:
    """So that `reasoning_effort` means here what it means elsewhere."""
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}} if effort else {}


def _message(blocks: Sequence[Json]) -> Json:
    def texts(kind: str) -> list[str]:
        return [block[kind] for block in blocks if block["type"] == kind and block[kind]]

    calls = [
        {"id": block["id"], "function": {"name": block["name"], "arguments": block["input"]}}
        for block in blocks
        if block["type"] == "tool_use"
    ]
    reasoning = "\n\n".join(texts("thinking"))
    return {"content": "".join(texts("text")), "reasoning_content": reasoning, "tool_calls": calls}


def _usage(answer: Json) -> Json:
    """Its `input_tokens` are only those that the cache had no part in."""
    usage = answer.get("usage") or {}
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    thought = (usage.get("output_tokens_details") or {}).get("thinking_tokens")
    return {
        "prompt_tokens": usage["input_tokens"] + read + written if usage else None,
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens_details": {"reasoning_tokens": thought},
    }
