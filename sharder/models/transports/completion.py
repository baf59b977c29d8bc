"""Reads a chat completion into a `Reply`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sharder.errors import SharderError
from sharder.models.adjustments import ABORTED, BROKEN_CALL, ONLY_REASONING, UNKNOWN_FINISH
from sharder.models.base import Reply
from sharder.models.transports.faults import Fault, fault_in
from sharder.records import Json, storable, storable_json
from sharder.support.limits import MAX_REPLY_CHARS

ReplyLike = str | Reply | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Text, an assistant's message that may have `tool_calls`, or an agent's messages of one turn."""

# Finish reasons, in lower case and without any detail after a colon.
_CALLING = {"tool_calls", "function_call", "tool_use"}
_COMPLETE = {"stop", "eos", "eos_token", "stop_sequence", "end_turn", "complete", "completed"}
_COMPLETE |= _CALLING
_CUT_OFF = {"length", "max_tokens", "max_output_tokens"}
_CUT_OFF |= {"model_length", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "content_filtered", "refusal", "safety", "recitation"}
_FILTERED |= {"blocklist", "prohibited_content", "spii"}
_ABORTED = {"abort", "aborted", "insufficient_system_resource", "error"}


def read_completion(completion: object, limit: int) -> Reply:
    """`limit` is the request's. Raises `Fault` if it is an error that was not billed."""
    if not isinstance(completion, dict):
        raise fault_in(completion, None)
    about: Json = {}
    try:
        about = _billing(completion) | _identity(completion)
        if (choices := completion.get("choices")) and not choices[0].get("error"):
            return _read_choice(choices[0], about, limit)
        fault = fault_in(choices[0] if choices else completion, None)
    except (LookupError, TypeError, AttributeError, ValueError):
        fault = Fault(None, "the reply is not a chat completion")
    if about.get("output_tokens"):  # so that each try counts against the budget
        return Reply(raw="", adjustments=(ABORTED,), **about)
    raise fault


def as_reply(given: object) -> Reply:
    """What a user's code has replied. Raises `SharderError` if it is no `ReplyLike`."""
    if isinstance(given, Reply):
        return given
    if isinstance(given, str):
        return Reply.of(given)
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        *steps, last = map(_as_dict, given if isinstance(given, list | tuple) else [given])
        # Some agents give the whole conversation back.
        users = [at for at, one in enumerate(steps) if one["role"] in ("user", "system")]
        own = storable_json(steps[max(users, default=-1) + 1 :])
        if last.keys() & {"content", "tool_calls"} and last.get("role", "assistant") == "assistant":
            for step in own:
                read_message(step)  # one that is malformed must fail now
            return read_message(last, steps=own)
    raise SharderError(
        "A reply is a string, an assistant's message in OpenAI's format, a list of messages that "
        f"ends in one, or a sharder.Reply, not {given!r:.80}."
    )


def _as_dict(message: Any) -> Json:
    """The `openai` client's messages are pydantic models."""
    return dict(message.model_dump() if hasattr(message, "model_dump") else message)


def read_message(message: Mapping[str, Any], **fields: Any) -> Reply:
    """An assistant's message in OpenAI's format."""
    content = message.get("content") or message.get("refusal") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    if isinstance(content, list):
        reasoning = reasoning or _text(content, "thinking")
        content = _text(content, "text")
    calls = json.dumps(
        [_call(call) for call in message.get("tool_calls") or ()], ensure_ascii=False
    )
    if len(calls) > MAX_REPLY_CHARS:
        return Reply(raw="", refusal="reply_too_long", **fields)
    return Reply.of(
        str(content),
        reasoning=storable(str(reasoning)[:MAX_REPLY_CHARS]).strip(),
        tool_calls=json.loads(storable(calls)),
        native=_where_it_reasoned(message),
        **fields,
    )


def _where_it_reasoned(message: Mapping[str, Any]) -> Json:
    """Unless that is in `reasoning_content`, where a history has it anyway."""
    content = message.get("content")
    has_parts = isinstance(content, list) and _text(content, "thinking")
    if message.get("reasoning_details") or has_parts:
        field = "content" if has_parts else "reasoning_details"
        return {"api": "chat", "field": field, "value": storable_json(message[field])}
    if isinstance(content, str) and content.lstrip().startswith("<think>"):
        return {"api": "chat", "field": "<think>"}
    is_renamed = message.get("reasoning") and not message.get("reasoning_content")
    return {"api": "chat", "field": "reasoning"} if is_renamed else {}


def _read_choice(choice: Json, about: Json, limit: int) -> Reply:
    # A few servers lack the field. One that has it and leaves it null has not finished.
    implied = "length" if about["output_tokens"] == limit else "stop"
    given = storable(str(choice.get("finish_reason", implied) or "null"))[:80]
    finish = given.partition(":")[0].strip().lower()
    if "malformed_function_call" in given.lower():
        return Reply(raw="", adjustments=(BROKEN_CALL,), **about)
    if finish in _FILTERED:
        return Reply(raw="", refusal="content_filter", **about)
    if finish in _ABORTED:
        return Reply(raw="", adjustments=(ABORTED,), **about)
    reply = read_message(choice["message"], cut_off=finish in _CUT_OFF, **about)
    if reply.cut_off:
        return reply
    if finish not in _COMPLETE or (finish in _CALLING and reply.is_empty):
        return reply.replace(adjustments=(f'{UNKNOWN_FINISH}"{given}"',))
    # If the text itself is all thinking, the model said no more. Here the server may have lost it.
    if reply.is_empty and (reply.reasoning or (reply.reasoning_tokens and not reply.raw)):
        return reply.replace(adjustments=(ONLY_REASONING,))
    return reply


def _identity(completion: Json) -> Json:
    named = {"model": completion.get("model"), "fingerprint": completion.get("system_fingerprint")}
    return {field: storable(str(value))[:200] for field, value in named.items() if value}


def _billing(completion: Json) -> Json:
    usage = completion.get("usage") or {}
    read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if (read is not None and read <= 0) or (written or 0) < 0:  # placeholders would lift the cap
        read = written = None
    prompt = usage.get("prompt_tokens_details") or {}
    thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    if read is not None and written is not None:
        # Some providers bill reasoning, but count it in the total alone.
        unlisted = max(0, (usage.get("total_tokens") or 0) - read - written)
        written, thought = written + unlisted, thought or unlisted or None
    return {
        "input_tokens": read,
        "output_tokens": written,
        "reasoning_tokens": thought,
        "cached_tokens": prompt.get("cached_tokens") or 0,
        "cache_write_tokens": prompt.get("cache_write_tokens") or 0,
        "service_tier": completion.get("service_tier") or None,
    }


def _text(parts: list[Json], kind: str) -> str:
    """The text of the parts of one kind. Mistral nests a list of parts in each thought."""
    values = (part[kind] for part in parts if part.get("type") == kind)
    return "".join(value if isinstance(value, str) else _text(value, "text") for value in values)


def _call(call: Json) -> Json:
    """With its arguments as JSON text. Gemini signs a call in `extra_content`, and wants that."""
    name, arguments = call["function"]["name"], call["function"].get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    kept = {field: call[field] for field in ("id", "extra_content") if call.get(field)}
    return kept | {"type": "function", "function": {"name": str(name), "arguments": arguments}}
