"""One of Inspect's models as one of ours: the assistant, the user or the judge."""

import json
from collections.abc import Sequence

from inspect_ai import model as inspect
from inspect_ai.tool import ToolCall, ToolInfo
from inspect_ai.util import JSONSchema

from sharder.errors import RequestRefused
from sharder.models.adjustments import ONLY_REASONING, UNKNOWN_FINISH
from sharder.models.base import Message, Model, Reply, Request
from sharder.models.gate import objection
from sharder.models.transports.completion import read_message
from sharder.records import Json


class InspectHelper(Model):
    """The user or the judge. Inspect sends, retries, caches and logs its requests."""

    def __init__(self, model: inspect.Model) -> None:
        self.name, self._model = str(model), model

    async def complete(self, request: Request) -> Reply:
        schema = request.schema and inspect.ResponseSchema(
            name="reply", json_schema=JSONSchema.model_validate(request.schema), strict=True
        )
        usual = inspect.GenerateConfig(
            temperature=request.temperature,
            max_tokens=request.max_tokens,
            response_schema=schema or None,
        )
        config = usual.merge(self._model.config)  # what --model-role sets wins
        return _as_reply(await self._model.generate(_as_chat(request.messages), config=config))


class InspectAssistant(Model):
    """The evaluated model, in one conversation. Inspect's own flags say how it is sampled."""

    def __init__(self, model: inspect.Model, keep_reasoning: bool) -> None:
        self.name, self._model, self._keep_reasoning = str(model), model, keep_reasoning
        self.outputs: list[inspect.ModelOutput] = []
        """One for each of its replies."""

    async def complete(self, request: Request) -> Reply:
        tools = [
            ToolInfo.model_validate({"description": ""} | tool["function"])
            for tool in request.tools
        ]
        chat = self.chat(request.messages, reasoning=self._keep_reasoning)
        reply = _as_reply(output := await self._model.generate(chat, tools))
        self.outputs.append(output)
        return reply

    def chat(self, messages: Sequence[Message], *, reasoning: bool) -> list[inspect.ChatMessage]:
        """Reasoning goes back as it came, since providers sign or encrypt it."""
        chat = _as_chat(messages)
        replies = [message for message in chat if message.role == "assistant"]
        for message, output in zip(replies, self.outputs, strict=True):
            if reasoning and (thoughts := _thoughts(output)):
                text = [inspect.ContentText(text=message.text)] if message.text else []
                message.content = [*thoughts, *text]
        return chat


def _as_chat(messages: Sequence[Message]) -> list[inspect.ChatMessage]:
    chat: list[inspect.ChatMessage] = []
    called: dict[str, str] = {}
    for message in messages:
        role, text = message["role"], message["content"]
        if role == "system":
            chat.append(inspect.ChatMessageSystem(content=text))
        elif role == "user":
            chat.append(inspect.ChatMessageUser(content=text))
        elif role == "tool":
            id = message["tool_call_id"]
            chat.append(inspect.ChatMessageTool(content=text, tool_call_id=id, function=called[id]))
        else:
            calls = [_as_call(call) for call in message.get("tool_calls", ())]
            called = {call.id: call.function for call in calls}
            chat.append(inspect.ChatMessageAssistant(content=text, tool_calls=calls or None))
    return chat


def _as_call(call: Json) -> ToolCall:
    return ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))


def _as_reply(output: inspect.ModelOutput) -> Reply:
    if output.stop_reason == "content_filter":
        raise RequestRefused("content_filter", output.error or output.completion)
    # Inspect gives this one reason both for a prompt that is too long, whose error it returns as
    # the reply, and for a real reply that reached the end of the window.
    if output.stop_reason == "model_length" and not (output.usage and output.usage.output_tokens):
        raise RequestRefused("context_length", output.error or output.completion)
    thoughts = (part.summary if part.redacted else part.reasoning for part in _thoughts(output))
    message = {
        "content": output.message.text,
        "reasoning": "\n".join(filter(None, thoughts)),
        "tool_calls": [
            {"id": call.id, "function": {"name": call.function, "arguments": call.arguments}}
            for call in output.message.tool_calls or ()
        ],
    }
    reply = read_message(
        message,
        cut_off=output.stop_reason in ("max_tokens", "model_length"),
        reasoning_tokens=output.usage.reasoning_tokens if output.usage else None,
    )
    if output.stop_reason == "model_length":
        reply = reply.replace(refusal="context_length")
    elif output.stop_reason == "unknown":
        reply = reply.replace(adjustments=(f'{UNKNOWN_FINISH}"unknown"',))
    elif output.stop_reason == "stop" and reply.reasoning and reply.is_empty:
        reply = reply.replace(adjustments=(ONLY_REASONING,))
    if error := objection(reply):
        raise error
    return reply


def _thoughts(output: inspect.ModelOutput) -> list[inspect.ContentReasoning]:
    return [part for part in output.message.content if isinstance(part, inspect.ContentReasoning)]
