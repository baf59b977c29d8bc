"""The user's own request parameters. They pass through unread, but for the few that we rely on."""

from collections.abc import Mapping
from typing import Any

from sharder.errors import SharderError
from sharder.records import digest

LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")
SEED_NAMES = ("seed", "random_seed")

CHAT_ONLY = (*SEED_NAMES, "stop", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs")

_RESERVED = {
    "model": "name the model with --model, or with `name` in [models.LABEL]",
    "messages": "sharder writes the messages. To add to them, use --system-prompt",
    **dict.fromkeys(("input", "system"), "use --system-prompt to add to the messages"),
    **dict.fromkeys(("previous_response_id", "conversation"), "sharder sends the history itself"),
    "tools": "an instruction brings its own. To send them as tools, use --native-tools",
    "stream": "sharder reads whole replies",
    "n": "only the first reply would be read. For more repeats, use --runs",
    "extra_body": "every parameter goes into the request's body, so give its keys directly",
}
_OFF = (None, False, "none", "disabled")


def check_parameters(params: Mapping[str, Any]) -> None:
    for name in params.keys() & _RESERVED.keys():
        raise SharderError(f"{name} cannot be set as a parameter: {_RESERVED[name]}.")
    for name in params.keys() & LIMIT_NAMES:
        if type(params[name]) is not int or params[name] < 1:
            raise SharderError(f"{name} must be a whole number above 0, not {params[name]!r}.")


def limit_in(params: Mapping[str, Any]) -> int | None:
    return max((params[name] for name in LIMIT_NAMES if name in params), default=None)


def seeds_in(params: Mapping[str, Any]) -> dict[str, int]:
    """A negative one asks for a random seed."""
    return {n: params[n] for n in SEED_NAMES if type(params.get(n)) is int and params[n] >= 0}


def seeded_for(sample: str, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """With a seed for each repeat, or all would be alike. The first has the user's own."""
    if (repeat := sample.rpartition("#")[2]) in ("", "0"):
        return params
    derived = {
        name: int(digest(seed, repeat), 16) % 2**31 for name, seed in seeds_in(params).items()
    }
    return {**params, **derived}


def merged(body: Mapping[str, Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """The user's win, key by key, so that one option of an object leaves ours beside it."""
    inner = {
        name: merged(body[name], value)
        for name, value in params.items()
        if isinstance(value, dict) and isinstance(body.get(name), dict)
    }
    return {**body, **params, **inner}


def tier_in(params: Mapping[str, Any]) -> str | None:
    return str(tier) if (tier := params.get("service_tier")) else None


def asks_for_reasoning(params: Mapping[str, Any]) -> bool | None:
    """Whether they turn reasoning on or off, or None if they do not say."""
    for name, value in params.items():
        if "reasoning" in name or "thinking" in name or name == "effort":
            values = value.values() if isinstance(value, dict) else [value]
            return not all(one in _OFF for one in values)
        if isinstance(value, dict) and (inner := asks_for_reasoning(value)) is not None:
            return inner
    return None
