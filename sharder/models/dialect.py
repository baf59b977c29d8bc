"""Servers differ in the parameters that they accept. This learns each one's from its errors."""

import json
import re

from sharder.models.base import Reply, Request
from sharder.models.prices import Price
from sharder.records import Json

_NEW_LIMIT = "max_completion_tokens instead of max_tokens"
_NO_TEMPERATURE = "no temperature"
_NO_SCHEMA = "no json_schema"
_NO_JSON_MODE = "no json_object"

_ABOUT_FORMAT = re.compile(r"response_format|json_schema|json_object|structured output|json mode")
_UNSUPPORTED = re.compile(r"max_completion_tokens|unsupported|not supported|unrecognized|unknown")


class Dialect:
    def __init__(self) -> None:
        self.adjustments: tuple[str, ...] = ()

    def body(self, model: str, request: Request) -> Json:
        # `max_tokens` goes first: servers that lack it say so, but Ollama ignores the new name.
        limit = "max_completion_tokens" if _NEW_LIMIT in self.adjustments else "max_tokens"
        body: Json = {"model": model, "messages": request.messages, limit: request.max_tokens}
        if _NO_TEMPERATURE not in self.adjustments:
            body["temperature"] = request.temperature
        if request.schema and _NO_SCHEMA not in self.adjustments:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema and _NO_JSON_MODE not in self.adjustments:
            body["response_format"] = {"type": "json_object"}
        return body

    def adapt(self, sent: Json, complaint: str) -> str | None:
        """The change that answers the server's complaint about `sent`, if there is one."""
        if "max_tokens" in sent and "max_tokens" in complaint and _UNSUPPORTED.search(complaint):
            change = _NEW_LIMIT
        elif "temperature" in sent and "temperature" in complaint:
            change = _NO_TEMPERATURE
        elif "response_format" in sent and _ABOUT_FORMAT.search(complaint):
            strict = sent["response_format"]["type"] == "json_schema"
            change = _NO_SCHEMA if strict else _NO_JSON_MODE
        else:
            return None
        if change not in self.adjustments:
            self.adjustments += (change,)
        return change

    def reply(self, completion: Json, price: Price | None) -> Reply:
        choice = completion["choices"][0]
        filtered = choice.get("finish_reason") == "content_filter"
        message = {} if filtered else choice["message"]
        usage = completion.get("usage") or {}
        read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if read is not None and written is not None:
            # Some providers bill reasoning, but count it in the total alone.
            written = max(written, (usage.get("total_tokens") or 0) - read)
        details = usage.get("prompt_tokens_details") or {}
        cache = (details.get(name) or 0 for name in ("cached_tokens", "cache_write_tokens"))
        cost = None
        if price and read is not None and written is not None:
            cost = price.cost(read, written, *cache)
        return Reply.of(
            _text(message),
            cut_off=choice.get("finish_reason") == "length",
            input_tokens=read,
            output_tokens=written,
            cost=cost,
            adjustments=self.adjustments,
            refusal="content_filter" if filtered else None,
        )


def _text(message: Json) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if calls := [call["function"] for call in message.get("tool_calls") or ()]:
        content = f"{content}\n{json.dumps(calls, ensure_ascii=False)}".strip()
    return str(content)
