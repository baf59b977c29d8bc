"""What `Reply.adjustments` can hold: the ways in which a request or its reply was not as asked.

The short texts are stored with each reply, so they must not change.
"""

from collections.abc import Iterable

NEW_LIMIT_NAME = "max_completion_tokens instead of max_tokens"
NO_TEMPERATURE = "no temperature"
NO_SCHEMA = "no json_schema"
NO_JSON_MODE = "no json_object"
NO_SYSTEM_ROLE = "the system prompt in the first user turn"
REASONING_RETURNED = "its earlier reasoning in the history"
TURN_AFTER_TOOLS = "an assistant turn after tool results"
STREAMED = "a streamed reply"
ONLY_RESPONSES = "the Responses API"
NO_CACHE_MARKS = "no cache breakpoints"
NO_ENCRYPTED = "no encrypted reasoning"
NO_LIMIT = "no token limit"
LOWER_LIMIT = "a lower token limit"
CEILING = "a token limit of "
ONLY_REASONING = "reasoning and no answer"
BROKEN_CALL = "a tool call that could not be parsed"
ABORTED = "an aborted reply"
UNKNOWN_FINISH = "the unknown finish reason "

CHANGES_TO_PROMPTS = (NO_SYSTEM_ROLE, REASONING_RETURNED, TURN_AFTER_TOOLS)

_EXPLANATIONS = {
    NEW_LIMIT_NAME: "the token limit was sent as max_completion_tokens",
    NO_TEMPERATURE: "no temperature was applied, since the model takes none",
    NO_SCHEMA: "the server takes no json_schema, so JSON was asked for without one",
    NO_JSON_MODE: "the server takes no json_object, so JSON was asked for in the prompt alone",
    NO_SYSTEM_ROLE: "the model has no system role, so it got the system prompt in the first user "
    "turn",
    REASONING_RETURNED: "earlier reasoning was sent back in the history, as the server demands",
    TURN_AFTER_TOOLS: "a short assistant turn was put after tool results, as the server demands",
    ONLY_RESPONSES: "the Responses API was used, as the model demands",
    NO_LIMIT: "no token limit was applied",
    LOWER_LIMIT: "the token limit was lowered to fit the context window",
}


def ceiling_in(adjustments: Iterable[str]) -> int | None:
    """The limit that took the place of the default, for a server that has less room."""
    return min((int(a[len(CEILING) :]) for a in adjustments if a.startswith(CEILING)), default=None)


def explained(adjustment: str) -> str | None:
    """As a sentence without its capital and full stop. None for what the gate speaks of."""
    if ceiling := ceiling_in([adjustment]):
        return f"the token limit was lowered to {ceiling:,}, since the server has no more room"
    return _EXPLANATIONS.get(adjustment)
