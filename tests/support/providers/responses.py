"""OpenAI's Responses API, without streaming and without conversations on the server."""

from typing import get_args

from openai.types.responses import Response, ResponseError
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from tests.support.providers import items
from tests.support.providers import openai_rules as rules
from tests.support.providers.errors import Rejected
from tests.support.providers.exchange import THOUGHT, digest, present
from tests.support.providers.shapes import conforming

_FAILURES = get_args(ResponseError.model_fields["code"].annotation)


class Responses:
    rejection = staticmethod(rules.rejection)

    def __init__(self, server, raw, headers):
        self.server, self.raw, self.stores = server, raw, raw.get("store") is not False
        server.stored += self.stores
        rules.check_shape(ResponseCreateParamsNonStreaming, raw)
        for name in ("model", "input"):
            if not raw.get(name):
                raise rules.misshapen("missing", name)
        model, reasoning = raw["model"], raw.get("reasoning") or {}
        self.reasons = rules.reasons(server, model, reasoning.get("effort"), "reasoning.effort")
        self.context = _context(model, reasoning.get("context"))
        self._check_settings()
        given = raw["input"]
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items.check(given, server.items if self.stores else ())
        self.withheld = items.withheld(given, model, self.context)
        if raw.get("instructions"):
            given = [{"role": "system", "content": raw["instructions"]}, *given]
        messages, contents = items.as_chat(given, self.withheld)
        self.body = present(
            model=model,
            messages=messages,
            tools=[_nested(tool, "function") for tool in raw.get("tools", ())] or None,
            response_format=_format(raw.get("text", {}).get("format")),
            temperature=raw.get("temperature"),
            max_completion_tokens=raw.get("max_output_tokens"),
            reasoning_effort=reasoning.get("effort"),
        )
        rules.check_schemas(self.body, "text.format")
        self.prompt = rules.cached_prompt(server, raw, self.body, contents)

    def _check_settings(self):
        raw = self.raw
        if id := raw.get("previous_response_id"):
            message = f"Previous response with id '{id}' not found."
            raise Rejected(message, "previous_response_id", "previous_response_not_found")
        if (limit := raw.get("max_output_tokens")) is not None and limit < 16:
            message = (
                "Invalid 'max_output_tokens': integer below minimum value. "
                f"Expected a value >= 16, but got {limit} instead."
            )
            raise Rejected(message, "max_output_tokens", "integer_below_min_value")
        for name in ("temperature", "top_p"):
            if self.reasons and raw.get(name) not in (None, 1):
                raise rules.unsupported(name)
        if rules.version(raw["model"]) < 5 and "reasoning.encrypted_content" in (
            raw.get("include") or ()
        ):
            raise Rejected("Encrypted content is not supported with this model.", "include")

    def reply(self, answer):
        """An unknown `finish` is the code of a failure if it can be, else why it is incomplete."""
        raw, thought = self.raw, THOUGHT * self.reasons
        id = "r" * self.reasons + digest(self.body, repr(answer))
        is_whole = answer.finish in ("stop", "refusal")
        reply = {
            "id": f"resp_{id}",
            "object": "response",
            "created_at": 0,
            "model": raw["model"],
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "output": self._output(id, answer, "completed" if is_whole else "incomplete"),
            "parallel_tool_calls": True,
            "tool_choice": raw.get("tool_choice", "auto"),
            "tools": raw.get("tools", []),
            "reasoning": (raw.get("reasoning") or {}) | {"context": self.context},
            "input_transformations": [
                {"type": "reasoning", "id": item, "action": "removed", "reason": reason}
                for item, reason in self.withheld.items()
            ],
            "usage": {
                "input_tokens": self.prompt.size,
                "input_tokens_details": rules.cache_details(self.prompt, raw["model"]),
                "output_tokens": answer.tokens() + thought,
                "output_tokens_details": {"reasoning_tokens": thought},
                "total_tokens": self.prompt.size + answer.tokens() + thought,
            },
        }
        if self.stores:
            self.server.items.update(item["id"] for item in reply["output"])
        if answer.finish in _FAILURES:
            error = {"code": answer.finish, "message": answer.text or "The response failed."}
            reply |= {"status": "failed", "error": error, "output": [], "usage": None}
        conforming(Response, reply)
        if not is_whole and not reply["error"]:
            reason = "max_output_tokens" if answer.finish == "length" else answer.finish
            reply |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return reply

    def _output(self, id, answer, status):
        output = []
        if self.reasons:
            content = items.encrypted(f"rs_{id}", self.raw["model"])
            output.append(
                {"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": content}
            )
        if answer.text or (status == "completed" and not answer.calls):
            part = {"type": "output_text", "text": answer.text, "annotations": [], "logprobs": []}
            if answer.finish == "refusal":
                part = {"type": "refusal", "refusal": answer.text or "I can't help with that."}
            message = {"type": "message", "id": f"msg_{id}_0", "role": "assistant"}
            phase = "commentary" if answer.calls else "final_answer"
            output.append(message | {"status": status, "phase": phase, "content": [part]})
        for at, (name, arguments) in enumerate(answer.written_calls()):
            call = {"type": "function_call", "id": f"fc_{id}_{at}", "call_id": f"call_{id}_{at}"}
            output.append(call | {"name": name, "arguments": arguments, "status": status})
        return output


def _context(model, asked):
    keeps_all = rules.version(model) >= 5.6
    if asked == "all_turns" and not keeps_all:
        message = f"Unsupported value: 'all_turns' is not supported with the '{model}' model."
        raise Rejected(message, "reasoning.context", "unsupported_value")
    return "all_turns" if keeps_all and asked != "current_turn" else "current_turn"


def _format(wanted):
    return _nested(wanted, "json_schema") if wanted and "schema" in wanted else wanted


def _nested(flat, kind):
    assert flat["type"] == kind
    return {"type": kind, kind: {key: value for key, value in flat.items() if key != "type"}}
