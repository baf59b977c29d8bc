"""The turns of a Messages request."""

import json
import re
from typing import NamedTuple

from tests.support.providers.errors import Rejected
from tests.support.providers.exchange import plain, tool_call

THINKING = ("thinking", "redacted_thinking")


class Turn(NamedTuple):
    role: str
    blocks: dict  # by their place in the request, such as messages.1.content.0

    def of(self, *kinds):
        return [block for block in self.blocks.values() if block["type"] in kinds]


def blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def bare(block):
    """What the model sees of it."""
    if block.get("type") == "tool_result":
        block = block | {"content": plain(block.get("content"))}
    return {key: one for key, one in block.items() if one and key not in _UNSEEN}


_UNSEEN = ("cache_control", "caller")


def merged(messages):
    """Neighbours with one role are one turn."""
    turns = []
    for at, message in enumerate(messages):
        if not message["content"]:
            raise Rejected(
                f"messages.{at}: all messages must have non-empty content except for the "
                "optional final assistant message"
            )
        if not turns or turns[-1].role != message["role"]:
            turns.append(Turn(message["role"], {}))
        for index, block in enumerate(blocks(message["content"])):
            turns[-1].blocks[f"messages.{at}.content.{index}"] = block
    return turns


def check(model, system, turns):
    if not turns:
        raise Rejected("messages: at least one message is required")
    if turns[0].role == "system" or (model.version < 5 and any(t.role == "system" for t in turns)):
        raise Rejected(
            'messages: Unexpected role "system". The Messages API accepts a top-level `system` '
            'parameter, not "system" as an input message role.'
        )
    if turns[-1].role == "assistant" and model.version >= 4.6:
        raise Rejected(
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )
    _check_texts("system", system)
    for turn in turns:
        _check_texts("messages", turn.of("text"))
        if list(turn.blocks.values())[-1]["type"] == "thinking":
            place = list(turn.blocks)[-1].partition(".content")[0]
            raise Rejected(
                f"{place}: The final block in an assistant message cannot be `thinking`."
            )
    _check_calls(turns)


def as_chat(system, turns, carried):
    """`carried` has the places of the thinking blocks that the model uses."""
    messages = [{"role": "system", "content": plain(system)}] if system else []
    for turn in turns:
        for result in turn.of("tool_result"):
            content = plain(result.get("content"))
            messages.append(
                {"role": "tool", "tool_call_id": result["tool_use_id"], "content": content}
            )
        if turn.role != "assistant":
            texts = {}
            for place, block in turn.blocks.items():
                if block["type"] == "text":
                    texts.setdefault(place.partition(".content")[0], []).append(block)
            messages += [{"role": turn.role, "content": plain(parts)} for parts in texts.values()]
            continue
        messages.append({"role": "assistant", "content": plain(turn.of("text"))})
        if uses := turn.of("tool_use"):
            calls = [tool_call(use["id"], use["name"], json.dumps(use["input"])) for use in uses]
            messages[-1]["tool_calls"] = calls
        if carried & turn.blocks.keys():
            messages[-1]["carried"] = True
    return messages


def _check_texts(place, texts):
    for block in texts:
        if not block["text"].strip():
            rule = "contain non-whitespace text" if block["text"] else "be non-empty"
            raise Rejected(f"{place}: text content blocks must {rule}")


def _check_calls(turns):
    waiting, seen = [], set()
    for turn in [*turns, Turn("end", {})]:
        for at, (place, block) in enumerate(turn.blocks.items()):
            if block["type"] == "tool_use":
                if block["id"] in seen or not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
                    raise Rejected(f"{place}: `tool_use` ids must be unique and match the pattern")
                seen.add(block["id"])
            elif block["type"] == "tool_result" and at < len(turn.of("tool_result")):
                if block["tool_use_id"] not in waiting:
                    raise Rejected(
                        f"{place}: unexpected `tool_use_id` found in `tool_result` blocks: "
                        f"{block['tool_use_id']}. Each `tool_result` block must have a "
                        "corresponding `tool_use` block in the previous message."
                    )
                waiting.remove(block["tool_use_id"])
            elif block["type"] == "tool_result":
                raise Rejected(f"{place}: `tool_result` blocks must come first in their message")
        if waiting:
            raise Rejected(
                "messages: `tool_use` ids were found without `tool_result` blocks immediately "
                f"after: {', '.join(waiting)}. Each `tool_use` block must have a corresponding "
                "`tool_result` block in the next message."
            )
        waiting = [use["id"] for use in turn.of("tool_use")]
