"""OpenAI's Responses API. Nothing is stored there, so reasoning comes and goes encrypted."""

from collections.abc import Iterator

from sharder.models.adjustments import NO_CACHE_MARKS, NO_SCHEMA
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


class ResponsesDialect(Dialect):
    api = route = "responses"
    cached_from = 1024

    def body(self, model: str, request: Request) -> Json:
        marked, (items, _) = self._breakpoints(request), self._history(request)
        body: Json = {
            "model": model,
            "input": [
                item
                for at, message in enumerate(request.messages)
                for item in items[at] or _items(message, at in marked)
            ],
            "max_output_tokens": max(
                SHORTEST_LIMIT, limit_in(request.params) or self.limit(request)
            ),
            "store": False,
            # Requests with one key go to one machine, and so to its cache.
            "prompt_cache_key": shared_prefix(request, self.cached_from)
            or digest(request.messages[:2]),
            **self._temperature(request),
        }
        if NO_CACHE_MARKS not in self.adjustments:  # or every prompt is written, at a higher price
            body["prompt_cache_options"] = {"mode": "explicit"}
        if request.schema and NO_SCHEMA not in self.adjustments:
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
        if "prompt_cache_options" in sent and "prompt_cache_" in complaint:
            yield NO_CACHE_MARKS
        if "format" in sent.get("text", ()) and (
            "json_schema" in complaint or "text.format" in complaint
        ):
            yield NO_SCHEMA


def _items(message: Message, is_marked: bool) -> Iterator[Json]:
    role, text = message["role"], message["content"]
    part = {"type": "input_text", "text": text, "prompt_cache_breakpoint": {"mode": "explicit"}}
    content = [part] if is_marked else text
    if role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": content,
        }
    elif text or role != "assistant":
        yield {"role": role, "content": content}
    for call in message.get("tool_calls", ()):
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
