"""Chat Completions. The rules of OpenAI's models apply only to their names."""

import json
import re

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParams

from tests.support.providers import openai_rules as rules
from tests.support.providers.errors import Rejected
from tests.support.providers.exchange import THOUGHT, digest, halves, plain, tool_call
from tests.support.providers.shapes import conforming

_ONLY_RESPONSES = re.compile(r"(gpt-|o\d).*(pro|codex|deep-research|cyber)")
_REASONING = "Let me think."


class Chat:
    rejection = staticmethod(rules.rejection)

    def __init__(self, server, raw, headers):
        self.raw, self.field = raw, server.reasoning_field
        rules.check_shape(CompletionCreateParams, self._standard())
        self.reasons = server.reasons and bool(self.field)
        if re.match(r"gpt-\d|o\d", raw["model"]):
            self._check_model(server)
        limit = raw.get("max_completion_tokens") or raw.get("max_tokens") or 0
        if (most := server.streams_above) is not None and limit > most and not raw.get("stream"):
            raise Rejected(f"Requests with max_tokens > {most} must have stream=true")
        if raw.get("stream_options") and not raw.get("stream"):
            message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
            raise Rejected(message, "stream_options")
        self.body = {key: value for key, value in raw.items() if not key.startswith("stream")}
        self.body["messages"] = [self._translated(message) for message in raw["messages"]]
        _check_calls(raw["messages"])
        rules.check_schemas(self.body, "response_format")
        contents = [message.get("content") for message in raw["messages"]]
        self.prompt = rules.cached_prompt(server, raw, self.body, contents)

    def _standard(self):
        if not self.field:
            return self.raw
        messages = [_without(message, self.field) for message in self.raw["messages"]]
        return self.raw | {"messages": messages}

    def _translated(self, message):
        carried = {"carried": True} if message.get(self.field) == _REASONING else {}
        return _without(message, self.field) | {"content": plain(message.get("content"))} | carried

    def _check_model(self, server):
        raw, model = self.raw, self.raw["model"]
        if _ONLY_RESPONSES.match(model):
            message = "This model is only supported in v1/responses and not in v1/chat/completions."
            raise Rejected(message, "model", status=404)
        self.reasons = rules.reasons(server, model, raw.get("reasoning_effort"), "reasoning_effort")
        if "max_tokens" in raw and rules.version(model) >= 5:
            message = rules.unsupported("max_tokens").message
            message += " Use 'max_completion_tokens' instead."
            raise Rejected(message, "max_tokens", "unsupported_parameter")
        if self.reasons and raw.get("temperature") not in (None, 1):
            message = (
                f"Unsupported value: 'temperature' does not support {raw['temperature']} with "
                "this model. Only the default (1) value is supported."
            )
            raise Rejected(message, "temperature", "unsupported_value")
        if self.reasons and raw.get("tools") and rules.version(model) >= 5.6:
            message = (
                f"Function tools with reasoning_effort are not supported for {model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'."
            )
            raise Rejected(message, "reasoning_effort")

    def reply(self, answer):
        id, thought = digest(self.body, repr(answer)), THOUGHT * self.reasons
        message = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.finish == "refusal":
            message |= {"content": None, "refusal": answer.text or "I can't help with that."}
        if calls := answer.written_calls():
            calls = [tool_call(f"call_{id}_{at}", *call) for at, call in enumerate(calls)]
            message |= {"content": answer.text or None, "tool_calls": calls}
        if self.reasons and self.field:
            message[self.field] = _REASONING
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {
            "prompt_tokens": self.prompt.size,
            "completion_tokens": answer.tokens() + thought,
            "total_tokens": self.prompt.size + answer.tokens() + thought,
            "prompt_tokens_details": rules.cache_details(self.prompt, self.raw["model"]),
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
        reply = {"id": f"chatcmpl-{id}", "object": "chat.completion", "created": 0}
        reply |= {"model": self.raw["model"], "choices": [choice], "usage": usage}
        conforming(ChatCompletion, reply)
        finishes = {"stop": "tool_calls" if calls else "stop", "refusal": "stop"}
        choice["finish_reason"] = finishes.get(answer.finish, answer.finish)
        return reply

    def events(self, reply):
        (choice,) = reply["choices"]
        message, deltas = choice["message"], [{"role": "assistant"}]
        for field in (self.field, "content", "refusal"):
            deltas += [{field: half} for half in halves(message.get(field) or "") if half]
        for at, call in enumerate(message.get("tool_calls", ())):
            first, rest = halves(call["function"]["arguments"])
            opening = tool_call(call["id"], call["function"]["name"], first)
            for piece in (opening, {"function": {"arguments": rest}}):
                deltas.append({"tool_calls": [{"index": at, **piece}]})
        base = reply | {"object": "chat.completion.chunk", "usage": None}
        chunks = [base | {"choices": [{"index": 0, "delta": delta}]} for delta in [*deltas, {}]]
        last = chunks[-1]["choices"][0]
        if (self.raw.get("stream_options") or {}).get("include_usage"):
            chunks.append(base | {"choices": [], "usage": reply["usage"]})
        for chunk in chunks:
            conforming(ChatCompletionChunk, chunk)
        last["finish_reason"] = choice["finish_reason"]
        return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def _without(message, field):
    return {key: value for key, value in message.items() if key != field}


def _check_calls(messages):
    waiting = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                problem = (
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    "preceeding message with 'tool_calls'."
                )
                raise Rejected(problem, "messages")
            waiting.remove(message["tool_call_id"])
        elif waiting:
            problem = (
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'."
            )
            raise Rejected(problem, "messages")
        else:
            waiting = [call["id"] for call in message.get("tool_calls", ())]
