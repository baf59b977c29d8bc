"""What every model takes and gives: a `Request` in, a `Reply` out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypedDict

from sharder.models.prices import Price
from sharder.models.reasoning import split_reasoning
from sharder.records import Json, Record, storable
from sharder.support.limits import MAX_REPLY_CHARS

Role = Literal["system", "user", "assistant", "tool"]

REPLY_TOKENS = 16_000
"""Room for any answer, and for thinking first. It is lowered where a server has less."""
PAPER_TOKENS = 1_000
PAPER_REASONING_TOKENS = 10_000

_split = lru_cache(maxsize=64)(split_reasoning)  # each reply is asked for its parts many times


class Message(TypedDict):
    """In OpenAI's chat format."""

    role: Role
    content: str
    tool_calls: NotRequired[list[Json]]
    tool_call_id: NotRequired[str]
    reasoning_content: NotRequired[str]
    native: NotRequired[Json]
    """`Reply.native`, where that is to be sent back."""


def said(role: Role, content: str) -> Message:
    return {"role": role, "content": content}


def without_system_role(messages: Sequence[Message]) -> list[Message]:
    """With the system prompt at the start of the user's first turn."""
    if messages[0]["role"] != "system":
        return list(messages)
    opening = "\n\n".join(message["content"] for message in messages[:2])
    return [said("user", opening), *messages[2:]]


class Limit(NamedTuple):
    tokens: int = REPLY_TOKENS
    chosen: bool = False
    """By the user, so it is never lowered."""
    earlier: tuple[int, ...] = ()
    """A stored reply that ended within one of these need not be paid for again."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    _: KW_ONLY
    temperature: float = 0.0
    max_tokens: int = 1000
    schema: Json | None = None
    """A JSON Schema for the reply. A model may ignore it, so use `ask_json`."""
    sample: str = ""
    """Requests that differ only in this are answered, and cached, independently."""
    tools: Sequence[Json] = ()
    """The functions on offer, in OpenAI's format."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The user's own request parameters. They win over `temperature` and `max_tokens`."""
    default_limit: bool = False
    """Nobody chose `max_tokens`, so it is lowered if the server has less room."""
    earlier_limits: Sequence[int] = ()
    """A stored reply that ended within one of these serves as well."""
    earlier_reasoning: Sequence[str] = ()
    """Of each assistant message, for the servers that demand it back."""
    runs_tools: bool = False
    """Calls of `tools` will really be run, so a model must give them as `Reply.tool_calls`."""
    caching: Literal["system", "history", "all"] = "system"
    """How much of the prompt other requests have too. To cache more than that costs extra."""


class Reply(Record):
    """A reply as it came. It is cached raw, so that a fix to a parser costs no calls."""

    raw: str
    reasoning: str = ""
    """What the server sent apart from the text. `raw` may hold more, between tags."""
    tool_calls: tuple[Json, ...] = ()
    """In OpenAI's format."""
    steps: tuple[Json, ...] = ()
    """The messages of an agent that has run tools of its own, on the way to this reply."""
    native: Json = {}
    """What its API wants back in the history, such as signed reasoning. `api` names that API."""
    cut_off: bool = False
    truncated_prompt: bool = False
    """The server dropped a part of the prompt."""
    model: str | None = None
    """The name that the server gave it."""
    fingerprint: str | None = None
    """Providers change it without changing the model, so it is only recorded."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    """A part of `output_tokens`."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    """The parts of `input_tokens` that came from the provider's cache, and that went to it."""
    service_tier: str | None = None
    cost: float | None = None
    """In dollars. Like the tokens, null when it is unknown."""
    adjustments: tuple[str, ...] = ()
    """How the request had to be changed, or what was odd in the reply. See `adjustments.py`."""

    refusal: Literal["content_filter", "context_length", "reply_too_long"] | None = None
    """Why there is no reply to read. `gate.py` says what follows from each."""

    @classmethod
    def of(cls, text: str, **fields: Any) -> Self:
        """From text that may be of any size, and need not be valid Unicode."""
        if len(text) > MAX_REPLY_CHARS:
            return cls(raw="", **fields | {"refusal": "reply_too_long"})
        return cls(raw=storable(text), **fields)

    @property
    def text(self) -> str:
        """What it says, without reasoning or tool calls."""
        return _split(self.raw)[1]

    @property
    def thought(self) -> str:
        """All of its reasoning that can be read."""
        return f"{self.reasoning}\n{_split(self.raw)[0]}".strip()

    @property
    def is_empty(self) -> bool:
        return not self.text and not self.tool_calls

    @property
    def has_reasoned(self) -> bool:
        """A reply that spent its whole limit and shows nothing has reasoned out of sight."""
        return bool(self.reasoning_tokens or self.thought or (self.cut_off and self.is_empty))


class NotYet(Exception):
    """The reply will come in a batch. Let it through: the work is played again once it is there."""


class Model(ABC):
    name: str
    price: Price | None = None
    address: str | None = None
    """Its URL without any secret, or a hash of its files. With another, it is another model."""

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """An error never becomes text: raise `RequestFailed` to be asked again by the next command.

        For a request that will never be answered, set `Reply.refusal`.
        """

    def forget(self, request: Request) -> None:  # noqa: B027 - only a store remembers
        """Let the next command ask again, since the reply was of no use."""
