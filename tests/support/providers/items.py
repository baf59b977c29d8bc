"""The input items of a Responses request.

The id of an item that followed reasoning names that reasoning, so nothing needs to be remembered.
"""

import re

from tests.support.providers import openai_rules as rules
from tests.support.providers.errors import Rejected
from tests.support.providers.exchange import digest, plain, tool_call

_PREFIXES = {"message": "msg", "function_call": "fc", "reasoning": "rs"}


def encrypted(id, model):
    family = str(rules.version(model))
    return f"{family}:{digest(id, family)}"


def check(items, stored):
    """`stored` has the ids that the request may refer to."""
    seen = set()
    for at, item in enumerate(items):
        kind, id = item.get("type", "message"), item.get("id")
        if id in seen:
            raise Rejected(f"Duplicate item found with id {id}.", "input")
        if id and not id.startswith(prefix := _PREFIXES.get(kind, "")):
            problem = f"Invalid 'input[{at}].id': '{id}'. Expected an ID that begins with"
            raise Rejected(f"{problem} '{prefix}'.", f"input[{at}].id", "invalid_value")
        if kind == "reasoning":
            _check_reasoning(at, item, stored)
            _check_follower(item, items[at + 1 : at + 2])
        elif kind == "item_reference" or not item.keys() & {"role", "type"}:
            raise _not_found(id)
        elif (needed := _reasoning_of(id)) and needed not in seen:
            problem = f"Item '{id}' of type '{kind}' was provided without its required"
            raise Rejected(f"{problem} 'reasoning' item: '{needed}'.", "input")
        if item.get("role") == "assistant" and any(map(_is_input, item["content"])):
            problem = "Invalid value: 'input_text'. Supported values are: 'output_text' and"
            raise Rejected(f"{problem} 'refusal'.", f"input[{at}].content[0]", "invalid_value")
        seen |= {id} - {None}
    _check_calls(items)


def withheld(items, model, context):
    """By id, why a reasoning item is not shown to the model."""
    turn = max((at for at, item in enumerate(items) if item.get("role") == "user"), default=0)
    reasons = {}
    for at, item in enumerate(items):
        if item.get("type") != "reasoning":
            continue
        if item.get("encrypted_content") not in (None, encrypted(item["id"], model)):
            reasons[item["id"]] = "model_mismatch"
        elif at < turn and context == "current_turn":
            reasons[item["id"]] = "turn_boundary"
    return reasons


def as_chat(items, unused):
    """The chat messages, and the content of each as it was sent."""
    messages, contents, carried = [], [], False
    for item in items:
        kind = item.get("type", "message")
        if kind == "reasoning":
            carried = item["id"] not in unused
            continue
        if kind == "function_call_output":
            contents.append(item["output"])
            messages.append({"role": "tool", "tool_call_id": item["call_id"]})
        elif kind == "message" or not messages or messages[-1]["role"] != "assistant":
            contents.append(item.get("content", ""))
            messages.append({"role": item.get("role", "assistant").replace("developer", "system")})
        messages[-1]["content"] = plain(contents[-1])
        if kind == "function_call":
            call = tool_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        if carried:
            messages[-1]["carried"], carried = True, False
    return messages, contents


def _check_reasoning(at, item, stored):
    id = item["id"]
    if "status" in item:  # which the SDK's type has, but the API is widely reported to refuse
        raise rules.misshapen("unknown", f"input[{at}].status")
    if item.get("content"):
        problem = "array too long. Expected an array with maximum length 0."
        param = f"input[{at}].content"
        raise Rejected(f"Invalid '{param}': {problem}", param, "array_above_max_length")
    if content := item.get("encrypted_content"):
        family, _, seal = content.partition(":")
        if seal != digest(id, family):
            problem = (
                f"The encrypted content for item {id} could not be verified. "
                "Reason: Encrypted content could not be decrypted or parsed."
            )
            raise Rejected(problem, code="invalid_encrypted_content")
    elif id not in stored:
        raise _not_found(id)


def _check_follower(item, following):
    for one in following:
        is_output = one.get("role") == "assistant" or one.get("type") == "function_call"
        if is_output and ("id" not in one or _reasoning_of(one["id"]) == item["id"]):
            return
    problem = "of type 'reasoning' was provided without its required following item."
    raise Rejected(f"Item '{item['id']}' {problem}", "input")


def _check_calls(items):
    calls, answered = [], set()
    for item in items:
        if item.get("type") == "function_call":
            calls.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            if (id := item.get("call_id")) not in calls:
                problem = f"No tool call found for function call output with call_id {id}."
                raise Rejected(problem, "input")
            answered.add(id)
    for id in calls:
        if id not in answered:
            raise Rejected(f"No tool output found for function call {id}.", "input")


def _reasoning_of(id):
    match = re.fullmatch(r"[a-z]+_(r[0-9a-f]{24})_\d+", id or "")
    return match and f"rs_{match[1]}"


def _is_input(part):
    return isinstance(part, dict) and part["type"] == "input_text"


def _not_found(id):
    problem = (
        f"Item with id '{id}' not found. Items are not persisted when `store` is set to false. "
        "Try again with `store` set to true, or remove this item from your input."
    )
    return Rejected(problem, "input", status=404)
