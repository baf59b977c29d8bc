"""A local model's tool calls: how its chat template is given them, and how they are read back."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import jinja2

from sharder.models.base import Message, said
from sharder.models.reasoning import split_reasoning
from sharder.records import Json

Parser = Callable[[str, str, str], Json]
"""To a message, from a prompt, its reply, and the token that ended that."""

_OPENS, _CLOSES = "<tool_call>", "</tool_call>"
_ASKS_FOR_TAGS = re.compile(r'<tool_call>\s*\{"name".*"arguments"')
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_ARGUMENTS, _RESULT = {"text": "probe_argument"}, "probe_result"


@dataclass(frozen=True)
class CallFormat:
    parse: Parser
    in_text: bool = False
    """The template leaves calls out of a history, so they must be in the text of their reply."""

    def read(self, prompt: str, reply: str, end: str = "") -> Json | None:
        """An assistant's message. None if a call is broken."""
        with suppress(*_MALFORMED):
            message = self.parse(prompt, reply, end)
            return message | {"tool_calls": list(map(_sound, message.get("tool_calls") or ()))}
        return None


def call_format(
    tokenizer: Any, apply: Callable[..., str], tools: Sequence[Json]
) -> CallFormat | None:
    """The one that reads back a call which the chat template has written. None if none does."""
    function = {"name": "probe_tool", "arguments": json.dumps(_ARGUMENTS)}
    call = {"id": "probecall", "type": "function", "function": function}
    question = said("user", "probe_question")
    calling: Message = {"role": "assistant", "content": "", "tool_calls": [call]}
    result: Message = {"role": "tool", "content": _RESULT, "tool_call_id": "probecall"}
    try:
        called = apply(for_template([question, calling]), add_generation_prompt=False)
        if _RESULT not in apply(for_template([question, calling, result])):
            return None
    except (jinja2.TemplateError, TypeError):
        return None
    if function["name"] not in called:
        return CallFormat(_by_tags, in_text=True) if _ASKS_FOR_TAGS.search(called) else None
    own = CallFormat(partial(_by_response_template, tokenizer, tools))
    # The tokenizer's parser finds for itself where in a prompt the reply begins.
    tagged = called.rpartition(question["content"])[2]
    for format, prompt, reply in ((own, called, ""), (CallFormat(_by_tags), "", tagged)):
        if (format.read(prompt, reply) or {}).get("tool_calls") == [_sound(call)]:
            return format
    return None


def for_template(messages: Sequence[Message], format: CallFormat | None = None) -> list[Json]:
    """A template wants a call's arguments as an object, and may want a result's tool by name."""
    shown: list[Json] = []
    names: dict[str, str] = {}
    for message in messages:
        one: Json = dict(message)
        if calls := [call | _sound(call) for call in message.get("tool_calls", ())]:
            names = {call["id"]: call["function"]["name"] for call in calls}
            one["tool_calls"] = calls
            if format and format.in_text:
                one["content"] = "\n".join([one["content"], *map(_in_tags, calls)]).lstrip()
        elif name := names.get(message.get("tool_call_id", "")):
            one["name"] = name
        shown.append(one)
    return shown


def _sound(call: Json) -> Json:
    """With its arguments as an object. Small models often write them as a string of JSON."""
    name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    if not (isinstance(name, str) and isinstance(arguments, dict)):
        raise TypeError("a call has a name, and an object of arguments")
    return {"function": {"name": name, "arguments": arguments}}


def _by_response_template(
    tokenizer: Any, tools: Sequence[Json], prompt: str, reply: str, end: str
) -> Json:
    message: Json = tokenizer.parse_response(reply + end, prefix=prompt, tools=list(tools))
    content = (message.get("content") or "").removesuffix(end).strip()
    return message | {"content": content, "reasoning": message.get("thinking")}


def _by_tags(prompt: str, reply: str, end: str) -> Json:
    """`<tool_call>{"name": ..., "arguments": ...}</tool_call>`, outside of any reasoning."""
    reasoning, rest = split_reasoning(reply)
    content, calls = "", []
    while _OPENS in rest:
        before, _, rest = rest.partition(_OPENS)
        # An argument may hold the closing tag, so only the JSON says where a call ends.
        function, length = json.JSONDecoder().raw_decode(rest := rest.lstrip())
        extra, _, rest = rest[length:].partition(_CLOSES)
        if extra.strip():
            raise ValueError("a call is one object")
        content += before
        calls.append({"function": function})
    return {"content": (content + rest).strip(), "reasoning": reasoning, "tool_calls": calls}


def _in_tags(call: Json) -> str:
    return f"{_OPENS}\n{json.dumps(call['function'], ensure_ascii=False)}\n{_CLOSES}"
