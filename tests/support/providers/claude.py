"""What each Claude model takes. A name that is not Claude's counts as claude-sonnet-5-6."""

import re

from anthropic.types.message_create_params import (
    MessageCreateParamsNonStreaming,
    MessageCreateParamsStreaming,
)

from tests.support.providers.errors import Rejected
from tests.support.providers.shapes import flaw, objects

_FLAWS = {
    "unknown": "Extra inputs are not permitted",
    "missing": "Field required",
    "value": "Input should be one of the permitted values",
    "type": "Input should be of a valid type",
}
_SAMPLING = ("temperature", "top_p", "top_k")
_LIMITS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems", "uniqueItems"),
}


class Claude:
    def __init__(self, name):
        match = re.match(r"claude-([a-z]+)-(\d)(?:-(\d)\b)?", name)
        family, major, minor = match.groups("0") if match else ("sonnet", 5, 6)
        self.family, self.version = family, float(f"{major}.{minor}")
        self.keeps_thinking = self.version >= (4.5 if family == "opus" else 4.6)
        self.binds_thinking = self.version >= (5.1 if family == "fable" else 5.5)

    @property
    def modes(self):
        """The types of thinking that it takes, with the default first."""
        if self.version <= 4.6:
            return ["disabled", "enabled", *["adaptive"] * (self.version == 4.6)]
        if self.version < 5:
            return ["disabled", "adaptive"]
        if (self.family, self.version) == ("sonnet", 5.5):
            return ["adaptive", "between_tools"]
        if self.family == "haiku" or (self.version == 5 and self.family in ("opus", "sonnet")):
            return ["adaptive", "disabled"]
        return ["adaptive"]

    @property
    def least_cached(self):
        if self.version >= 5:
            return 1024 if (self.family, self.version) == ("sonnet", 5) else 512
        if self.family == "sonnet" or self.version == 4.8:
            return 1024
        return 2048 if self.version == 4.7 else 4096


def check_shape(raw, headers):
    """Leaves `thinking.block_binding` and sampling to the headers that allow them."""
    if not (version := headers.get("anthropic-version")):
        raise Rejected("anthropic-version: header is required")
    if version < "2026-10-21":
        raw = {key: value for key, value in raw.items() if key not in _SAMPLING}
    if "thinking-binding-controls" in headers.get("anthropic-beta", "") and "thinking" in raw:
        thinking = {key: value for key, value in raw["thinking"].items() if key != "block_binding"}
        raw = raw | {"thinking": thinking}
    kind = MessageCreateParamsStreaming if raw.get("stream") else MessageCreateParamsNonStreaming
    if found := flaw(kind, raw):
        raise Rejected(f"{'.'.join(map(str, found.path))}: {_FLAWS[found.kind]}")


def check_settings(model, raw, mode):
    if mode not in model.modes:
        message = f'"thinking.type.{mode}" is not supported for this model.'
        if "adaptive" in model.modes:
            message += ' Use "thinking.type.adaptive" and "output_config.effort" to control'
            message += " thinking behavior."
        raise Rejected(message)
    if mode == "enabled" and not 1024 <= raw["thinking"]["budget_tokens"] < raw["max_tokens"]:
        raise Rejected("`thinking.budget_tokens` must be at least 1024 and less than `max_tokens`.")
    if raw["max_tokens"] > (most := 128_000 if model.version >= 4.6 else 64_000):
        raise Rejected(
            f"max_tokens: {raw['max_tokens']} > {most}, which is the maximum allowed number of "
            f"output tokens for {raw['model']}"
        )
    config = raw.get("output_config", {})
    if config.get("effort") and not model.keeps_thinking:  # the same models lack both
        raise Rejected("This model does not support the effort parameter.")
    if model.binds_thinking and raw.get("tool_choice", {}).get("type") in ("any", "tool"):
        raise Rejected('tool_choice: type "tool" and "any" are not supported for this model.')
    _check_sampling(model, raw, mode)
    _check_schema((config.get("format") or {}).get("schema"), "output_config.format.schema")
    for at, tool in enumerate(raw.get("tools", ())):
        _check_schema(tool.get("strict") and tool["input_schema"], f"tools.{at}.custom")


def _check_sampling(model, raw, mode):
    for name in _SAMPLING:
        if model.version > 4.6 and raw.get(name, 1) != 1:
            raise Rejected(f"`{name}` is deprecated for this model.")
    if not 0 <= raw.get("temperature", 1) <= 1:
        raise Rejected("temperature: range: 0..1")
    if mode != "disabled" and raw.get("temperature", 1) != 1:
        raise Rejected("`temperature` may only be set to 1 when thinking is enabled.")
    if "temperature" in raw and "top_p" in raw:
        raise Rejected("`temperature` and `top_p` cannot both be specified for this model.")


def _check_schema(schema, place):
    for one in objects(schema):
        kind = one.get("type")
        if "oneOf" in one:
            raise Rejected(f"{place}: Schema type 'oneOf' is not supported")
        if kind == "object" and one.get("additionalProperties") is not False:
            problem = "'additionalProperties' must be explicitly set to false"
        elif limits := sorted(one.keys() & _LIMITS):
            problem = f"property '{limits[0]}' is not supported"
        elif one.get("minItems", 0) > 1:
            problem = "'minItems' values other than 0 or 1 are not supported"
        else:
            continue
        raise Rejected(f"{place}: For '{kind}' type, {problem}")
