"""OpenAI's Responses API. Nothing is stored there, so reasoning comes and goes encrypted."""

import re
from collections.abc import Iterator

from sharder.models.adjustments import NO_CACHE_MARKS, NO_ENCRYPTED, NO_SCHEMA
from sharder.models.base import Message, Reply, Request
from sharder.models.parameters import LIMIT_NAMES, limit_in, merged
from sharder.models.transports.completion import read_completion
from sharder.models.transports.dialect import Dialect, as_completion, shared_prefix
from sharder.models.transports.faults import Fault, fault_in
from sharder.records import Json, digest, storable_json

SHORTEST_LIMIT = 16
_RENAMED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}
"""Parameters of Chat Completions, so that a label means the same in both."""
_PASSING = ("server_error", "rate_limit_exceeded")
_NO_KEY, _NO_PHASE = "no cache key", "no message phases"
_REFUSALS = {
    _NO_KEY: re.compile("prompt_cache_key"),
    NO_CACHE_MARKS: re.compile("prompt_cache_(?:options|breakpoint)"),
    NO_ENCRYPTED: re.compile(r"encrypted content is not supported|['\"`.]include\b"),
    _NO_PHASE: re.compile(r"\bphase\b"),
}
"""What not every server or model takes, and how they say so."""


class ResponsesDialect(Dialect):
    api = route = "responses"
    cached_from = 1024
    spellings = {"reasoning_effort": ("effort",)}

    def body(self, model: str, request: Request) -> Json:
        marked, (items, _) = self._breakpoints(request), self._history(request)
        body: Json = {
            "model": model,
            "input": [
                item
                for at, message in enumerate(request.messages)
                for item in items[at] or _items(message, at in marked, self._takes(_NO_PHASE))
            ],
            "max_output_tokens": max(
                SHORTEST_LIMIT, limit_in(request.params) or self.limit(request)
            ),
            "store": False,
            **self._temperature(request),
        }
        if self._takes(NO_ENCRYPTED) and not request.schema:  # only OpenAI gives it unasked
            body["include"] = ["reasoning.encrypted_content"]
        if self._takes(_NO_KEY):  # requests with one key go to one machine, and so to its cache
            body["prompt_cache_key"] = shared_prefix(request, self.cached_from) or _opening(request)
        if self._takes(NO_CACHE_MARKS):  # or every prompt is written, at a higher price
            body["prompt_cache_options"] = {"mode": "explicit"}
        if request.schema and self._takes(NO_SCHEMA):
            form = {"name": "reply", "schema": request.schema, "strict": True}
            body["text"] = {"format": {"type": "json_schema", **form}}
        if request.tools:  # strict tools would make their optional arguments required
            body["tools"] = [
                {"type": "function", **tool["function"], "strict": False} for tool in request.tools
            ]
        for name, value in request.params.items():
            outer, inner = _RENAMED.get(name, (name, None))
            if name not in LIMIT_NAMES:
                body = merged(body, {outer: {inner: value} if inner else value})
        return body

    def read(self, answer: object, request: Request) -> Reply:
        if not isinstance(answer, dict) or "choices" in answer:  # a batch from before the switch
            return read_completion(answer, self.limit(request))
        try:
            if error := answer.get("error"):
                raise fault_in(error, None if error.get("code") in _PASSING else 400)
            items, limit = storable_json(answer["output"]), self.limit(request)
            completion = as_completion(
                answer, _message(items), _finish(answer), _usage(answer), limit
            )
            kept = list(_to_send_back(items))
        except (LookupError, TypeError, AttributeError):
            raise Fault(None, "the reply is not a response") from None
        reply = read_completion(completion | {"service_tier": answer.get("service_tier")}, limit)
        return self._with_items(reply, kept, request)

    def _remedies(self, sent: Json, fault: Fault) -> Iterator[str]:
        complaint = fault.complaint if fault.is_bad_request else ""
        for adjustment, refusal in _REFUSALS.items():
            if self._takes(adjustment) and refusal.search(complaint):
                yield adjustment
        if "format" in sent.get("text", ()) and (
            "json_schema" in complaint or "text.format" in complaint
        ):
            yield NO_SCHEMA

    def _takes(self, unless: str) -> bool:
        return unless not in self.adjustments


def _opening(request: Request) -> str:
    """A hash of what every turn of a conversation begins with."""
    return digest(request.messages[: 1 + (request.messages[0]["role"] == "system")])


def _items(message: Message, is_marked: bool, with_phase: bool) -> Iterator[Json]:
    role, text, calls = message["role"], message["content"], message.get("tool_calls", ())
    part = {"type": "input_text", "text": text, "prompt_cache_breakpoint": {"mode": "explicit"}}
    content = [part] if is_marked else text
    if role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": content,
        }
    elif role != "assistant":
        yield {"role": role, "content": content}
    elif text:
        # A model does worse without its phases, which would pass for the effect of its reasoning.
        phase = {"phase": "commentary" if calls else "final_answer"} if with_phase else {}
        yield {"role": role, "content": text, **phase}
    for call in calls:
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _message(items: list[Json]) -> Json:
    def texts(kind: str, *fields: str) -> str:
        lists = (item.get(name) or () for item in items if item["type"] == kind for name in fields)
        parts = (part.get("text") or part.get("refusal") for own in lists for part in own)
        return "\n\n".join(filter(None, parts))

    calls = [
        {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
        for item in items
        if item["type"] == "function_call"
    ]
    reasoning = texts("reasoning", "summary", "content")
    return {
        "content": texts("message", "content"),
        "reasoning_content": reasoning,
        "tool_calls": calls,
    }


def _finish(answer: Json) -> object:
    if (status := answer.get("status")) == "completed":
        return "stop"
    return (answer.get("incomplete_details") or {}).get("reason") or status


def _usage(answer: Json) -> Json:
    usage = answer.get("usage") or {}
    return {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens_details": usage.get("output_tokens_details"),
    }


def _to_send_back(items: list[Json]) -> Iterator[Json]:
    """All, as they came, but for what the API gives and then refuses to take."""
    thoughts = [item for item in items if item["type"] == "reasoning"]
    # An item that is only an id stands for something stored, and nothing is.
    if all(item.get("encrypted_content") or item.get("content") for item in thoughts):
        for item in items:
            refused = ["status"] if item in thoughts else []
            yield {name: v for name, v in item.items() if v is not None and name not in refused}
