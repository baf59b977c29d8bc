"""The token limit of a reply."""

from typing import NamedTuple

from sharder.models.base import Reply

REPLY_TOKENS = 16_000
"""Room for any answer, and for thinking first. It is lowered where a server has less."""
PAPER_TOKENS = 1_000
PAPER_REASONING_TOKENS = 10_000


class Limit(NamedTuple):
    tokens: int = REPLY_TOKENS
    chosen: bool = False
    """By the user, so it is never lowered."""
    earlier: tuple[int, ...] = ()
    """A stored reply that ended within one of these need not be paid for again."""


def reasons(reply: Reply) -> bool:
    """A reply that spent its whole limit and shows nothing has reasoned out of sight."""
    return bool(reply.reasoning_tokens or reply.thought or (reply.cut_off and reply.is_empty))
