"""Anthropic's Messages API."""

import json

from anthropic.types import Message, RawMessageStreamEvent

from tests.support.providers import claude, turns
from tests.support.providers.cache import Prompt
from tests.support.providers.errors import Rejected, anthropic_error
from tests.support.providers.exchange import THOUGHT, digest, halves, plain, present, tokens
from tests.support.providers.shapes import conforming
from tests.support.providers.thinking import Thinking

_LIVES = {"5m": 300, "1h": 3600}
_LOOK_BACK = 20


class Messages:
    def __init__(self, server, raw, headers):
        claude.check_shape(raw, headers)
        self.server, self.raw, self.model = server, raw, claude.Claude(raw["model"])
        self.mode = raw.get("thinking", {}).get("type", self.model.modes[0])
        claude.check_settings(self.model, raw, self.mode)
        self.system, self.turns = turns.blocks(raw.get("system", "")), turns.merged(raw["messages"])
        turns.check(self.model, self.system, self.turns)
        self.thinking = Thinking(self.model, raw, self.turns)
        config = raw.get("output_config", {})
        self.body = present(
            model=raw["model"],
            messages=turns.as_chat(self.system, self.turns, self.thinking.carried),
            tools=[_function(tool) for tool in raw.get("tools", ())] or None,
            response_format=_format(config.get("format")),
            temperature=raw.get("temperature"),
            max_completion_tokens=raw["max_tokens"],
            reasoning_effort=config.get("effort"),
        )
        self.prompt = self._cached_prompt()

    @staticmethod
    def rejection(rejected):
        return anthropic_error(rejected.status, rejected.message)

    def _cached_prompt(self):
        raw = self.raw
        prompt = Prompt(self.server, [raw["model"], self.mode, raw.get("output_config")])
        seen = [("tools", tool) for tool in raw.get("tools", ())]
        seen += [("system", block) for block in self.system]
        for turn in self.turns:
            for place, block in turn.blocks.items():
                if block["type"] not in turns.THINKING or place in self.thinking.carried:
                    seen.append((turn.role, block))
        marks, steps, last_kind = {}, [0], None
        for role, block in seen:
            end, kind = prompt.add([role, turns.bare(block)], _size(block)), block.get("type")
            steps.append(steps[-1] + (kind != last_kind or kind not in ("tool_use", "tool_result")))
            last_kind = kind
            if control := block.get("cache_control"):
                marks[end] = _LIVES[control.get("ttl", "5m")]
        if control := raw.get("cache_control"):
            life = _LIVES[control.get("ttl", "5m")]
            if marks.setdefault(len(seen), life) != life:
                raise Rejected("cache_control: its ttl differs from that of the last block")
        _check_marks(list(marks.values()))
        near = {at for end in marks for at in range(end + 1) if steps[end] - steps[at] < _LOOK_BACK}
        prompt.look_up(near, marks, self.model.least_cached)
        return prompt

    def reply(self, answer):
        id, content = digest(self.body, repr(answer)), []
        reasons = self.server.reasons and self.mode in ("adaptive", "enabled")
        if reasons:
            usual = "omitted" if self.model.version > 4.6 else "summarized"
            is_shown = (self.raw.get("thinking", {}).get("display") or usual) == "summarized"
            content.append(self.thinking.block(id, "Let me think." * is_shown))
            if self.server.redacts:
                content.append(self.thinking.block(id, None))
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for at, (name, arguments) in enumerate(answer.written_calls()):
            use = {"type": "tool_use", "id": f"toolu_{id}_{at}", "name": name}
            content.append(use | {"input": json.loads(arguments), "caller": {"type": "direct"}})
        reply = {"id": f"msg_{id}", "type": "message", "role": "assistant", "content": content}
        reply |= {"model": self.raw["model"], "stop_sequence": None, "stop_details": None}
        reply["usage"] = self._usage(answer.tokens(), THOUGHT * reasons)
        if answer.finish == "refusal":
            reply["stop_details"] = {"type": "refusal", "category": None, "explanation": None}
        stops = {"stop": "tool_use" if answer.calls else "end_turn", "length": "max_tokens"}
        return conforming(Message, reply) | {"stop_reason": stops.get(answer.finish, answer.finish)}

    def _usage(self, said, thought):
        written = self.prompt.write()
        return {
            "input_tokens": self.prompt.size - self.prompt.read - sum(written.values()),
            "cache_read_input_tokens": self.prompt.read,
            "cache_creation_input_tokens": sum(written.values()),
            "cache_creation": {
                f"ephemeral_{ttl}_input_tokens": written.get(life, 0)
                for ttl, life in _LIVES.items()
            },
            "output_tokens": said + thought,
            "output_tokens_details": {"thinking_tokens": thought},
        }

    def events(self, reply):
        usage = reply["usage"]
        opening = reply | {"content": [], "stop_reason": None, "stop_details": None}
        opening["usage"] = usage | {"output_tokens": 1, "output_tokens_details": None}
        events = [{"type": "message_start", "message": opening}]
        for at, block in enumerate(reply["content"]):
            empty, deltas = _deltas(block)
            events.append({"type": "content_block_start", "index": at, "content_block": empty})
            events += [{"type": "content_block_delta", "index": at, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": at})
        end = {"stop_sequence": None, "stop_details": reply["stop_details"]}
        counts = {key: value for key, value in usage.items() if key != "cache_creation"}
        events += [
            {"type": "message_delta", "delta": end, "usage": counts},
            {"type": "message_stop"},
        ]
        for event in events:
            conforming(RawMessageStreamEvent, event)
        end["stop_reason"] = reply["stop_reason"]
        events.insert(1, {"type": "ping"})
        return "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)


def _deltas(block):
    """A block as it starts, and what is added to it."""
    if block["type"] == "text":
        pieces = halves(block["text"])
        return block | {"text": ""}, [{"type": "text_delta", "text": one} for one in pieces]
    if block["type"] == "tool_use":
        pieces = halves(json.dumps(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": one} for one in pieces]
        return block | {"input": {}}, deltas
    if block["type"] == "thinking":
        thought = {"type": "thinking_delta", "thinking": block["thinking"]}
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return block | {"thinking": "", "signature": ""}, [thought, signature]
    return block, []


def _size(block):
    kind = block.get("type")
    if kind in turns.THINKING:
        return THOUGHT * (kind == "thinking")
    if kind == "tool_use":
        return tokens(block["name"] + json.dumps(block["input"]))
    if kind in ("text", "tool_result"):
        return tokens(plain(block.get("content", [block])))
    return tokens(json.dumps(turns.bare(block)))


def _check_marks(lives):
    if len(lives) > 4:
        limit = "A maximum of 4 blocks with cache_control may be provided."
        raise Rejected(f"{limit} Found {len(lives)}.")
    if lives != sorted(lives, reverse=True):
        raise Rejected("a ttl='1h' cache_control block must not come after a ttl='5m' one")


def _function(tool):
    fields = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
    return {"type": "function", "function": fields | {"parameters": tool["input_schema"]}}


def _format(wanted):
    if not wanted:
        return None
    named = {"name": wanted["schema"].get("title", "output"), "schema": wanted["schema"]}
    return {"type": "json_schema", "json_schema": named}
