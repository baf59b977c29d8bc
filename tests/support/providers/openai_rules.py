"""What Chat Completions and Responses share."""

import json
import re

from tests.support.providers.cache import Prompt
from tests.support.providers.errors import Rejected, openai_error
from tests.support.providers.exchange import THOUGHT, plain, tokens
from tests.support.providers.shapes import flaw, objects

_FLAWS = {
    "unknown": ("Unknown parameter: '{}'.", "unknown_parameter"),
    "missing": ("Missing required parameter: '{}'.", "missing_required_parameter"),
    "value": ("Invalid value for '{}'.", "invalid_value"),
    "type": ("Invalid type for '{}'.", "invalid_type"),
}
_LIVES = {"30m": 1800, "12h": 43_200}
_LEAST = 1024


def rejection(rejected):
    return openai_error(rejected.status, rejected.message, rejected.code, rejected.param)


def version(model):
    """A name that is not OpenAI's counts as a current model."""
    if match := re.match(r"gpt-(\d+(\.\d+)?)", model):
        return float(match[1])
    return 5 if re.match(r"o\d", model) else 6


def misshapen(kind, param):
    message, code = _FLAWS[kind]
    return Rejected(message.format(param), param, code)


def check_shape(kind, raw):
    if found := flaw(kind, raw):
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in found.path)
        raise misshapen(found.kind, "".join(steps).lstrip("."))


def reasons(server, model, effort, param):
    if effort in ("none", "minimal") and re.match(r"gpt-6.*astra|gpt-6\.\d-sol", model):
        message = f"Unsupported value: '{effort}' is not supported with the '{model}' model."
        raise Rejected(message, param, "unsupported_value")
    if effort and version(model) < 5:
        raise unsupported(param, "unsupported_parameter")
    return server.reasons and version(model) >= 5 and effort != "none"


def unsupported(param, code=None):
    message = f"Unsupported parameter: '{param}' is not supported with this model."
    return Rejected(message, param, code)


def check_schemas(body, format_param):
    """`body` is in the chat format."""
    wanted = body.get("response_format", {})
    if wanted.get("type") == "json_object" and "json" not in str(body["messages"]).lower():
        message = f"Messages must contain the word 'json' in some form to use '{format_param}'."
        raise Rejected(message, format_param)
    if (named := wanted.get("json_schema", {})).get("strict"):
        _check_strict(named.get("schema"), f"response_format '{named['name']}'", format_param)
    for at, tool in enumerate(body.get("tools", ())):
        if (named := tool["function"]).get("strict"):
            _check_strict(named.get("parameters"), f"function '{named['name']}'", f"tools[{at}]")


def _check_strict(schema, name, param):
    for one in objects(schema):
        if one.get("type") != "object":
            continue
        if one.get("additionalProperties") is not False:
            problem = "'additionalProperties' is required to be supplied and to be false."
        elif set(one.get("properties", ())) - set(one.get("required", ())):
            problem = "'required' is required to be an array including every key in properties."
        else:
            continue
        raise Rejected(f"Invalid schema for {name}: {problem}", param, "invalid_json_schema")


def cached_prompt(server, raw, body, contents):
    """`contents` has, for each of the messages in `body`, its content as it was sent."""
    head = [raw.get("prompt_cache_key"), "input" in raw, body.get("reasoning_effort")]
    prompt = Prompt(server, [body["model"], *head])
    for name in ("tools", "response_format"):
        if name in body:
            prompt.add(body[name], tokens(json.dumps(body[name])))
    if version(body["model"]) >= 5.6:
        _by_breakpoints(prompt, raw.get("prompt_cache_options", {}), body["messages"], contents)
    elif "prompt_cache_options" in raw:
        raise unsupported("prompt_cache_options")
    elif any(mark for content in contents for _, mark in _parts(content)):
        raise unsupported("prompt_cache_breakpoint")
    else:
        _by_intervals(prompt, body["messages"])
    return prompt


def cache_details(prompt, model):
    written = sum(prompt.write().values())
    return {"cached_tokens": prompt.read, "cache_write_tokens": written * (version(model) >= 5.6)}


def _by_breakpoints(prompt, options, messages, contents):
    ttl = options.get("ttl", "30m")
    roles = [message["role"].replace("developer", "system") for message in messages]
    marks, endings, opening = [], [], []
    for at, (message, content) in enumerate(zip(messages, contents, strict=True)):
        end = prompt.add([message["role"], message.get("carried")], _thought(message))
        for text, mark in _parts(content):
            end = prompt.add(text, tokens(text))
            if mark:
                marks.append((end, _LIVES[mark.get("ttl", ttl)]))
        if calls := _calls(message):
            prompt.add(calls, tokens(calls))
        ends_group = roles[at + 1 : at + 2] != [roles[at]]
        if ends_group and set(roles[: at + 1]) == {"system"}:
            opening = [end]
        if roles[at] == "user" or (ends_group and roles[at] == "tool") or opening == [end]:
            endings.append(end)
    positions, writes = [end for end, _ in marks[:2] + marks[-50:]], marks[-4:]
    if options.get("mode") != "explicit":
        positions += endings[-21:] + opening
        writes = [(end, _LIVES[ttl]) for end in endings[-1:]] + marks[-3:]
    prompt.look_up(positions, dict(writes), _LEAST)


def _by_intervals(prompt, messages):
    """Before GPT-5.6, any prefix matches, in steps of 128 tokens."""
    text = "".join("...." * _thought(one) + one["content"] + _calls(one) for one in messages)
    steps = [text[at : at + 512] for at in range(0, len(text), 512)]
    ends = [prompt.add(step, tokens(step)) for step in steps][: len(text) // 512]
    prompt.look_up(ends, dict.fromkeys(ends, _LIVES["30m"]), _LEAST)


def _parts(content):
    if not isinstance(content, list):
        return [(content or "", None)]
    return [(plain([part]), part.get("prompt_cache_breakpoint")) for part in content]


def _calls(message):
    functions = (call["function"] for call in message.get("tool_calls", ()))
    return "".join(function["name"] + function["arguments"] for function in functions)


def _thought(message):
    return THOUGHT if message.get("carried") else 0
