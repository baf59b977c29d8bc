"""Some servers, such as Ollama, drop turns of a prompt that is too long, and answer the rest.

That takes shards out of Sharded and leaves Full whole, so it would pass for the very loss
that is being measured. Too low a count of prompt tokens raises the suspicion, and a probe decides.
With no counts, every prompt that is the longest so far is probed.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from sharder.errors import RequestRefused, Stop
from sharder.models.base import Message, Reply, Request, said

Send = Callable[[Request], Awaitable[Reply]]

# In characters.
SHORT_PROMPT = 1000
LONG_PROMPT = 4000
"""A shorter one fits in any usual window, so it is probed only if its count looks wrong."""
MOST_PER_TOKEN = 5
FEWEST_PER_TOKEN = 3

FEWEST_KEPT = 256
"""A count that is lower, and the same for every prompt, is a placeholder."""
REMEMBERED = 10_000

PADDING_WORDS = 40
PROBE_TOKENS = 16
CODE_WORDS = ("marmalade", "walrus", "trombone")
_UNDERSTOOD = said("assistant", "Understood.")


class Window:
    def __init__(self) -> None:
        self._fits: float = 0
        """The size of the longest prompt that a probe has shown to arrive whole."""
        self._overflows = math.inf
        self._tokens: dict[int, int] = {}
        """The fewest that a prompt and its reply take as the history of the next turn."""
        self._padding: int | None = None
        """The tokens that the server counts for the padding of one message."""
        self._first_count, self._counts_vary = 0, False
        self._probing = asyncio.Lock()

    async def dropped(self, request: Request, reply: Reply, send: Send) -> bool:
        texts = tuple(message["content"] for message in request.messages)
        size = sum(map(len, texts))
        if not self._is_suspect(texts, size, reply) or size <= self._fits:
            return False
        async with self._probing:
            if self._fits < size < self._overflows:
                if await self._arrives_whole(replace(request, schema=None), reply, send):
                    self._fits = max(self._fits, size)
                else:
                    self._overflows = size
        return size >= self._overflows

    def _is_suspect(self, texts: tuple[str, ...], size: int, reply: Reply) -> bool:
        if not (tokens := reply.input_tokens):
            return size > LONG_PROMPT and not reply.is_empty
        self._first_count = self._first_count or tokens
        self._counts_vary |= tokens != self._first_count
        if len(self._tokens) > REMEMBERED:
            self._tokens.clear()
        written = min(reply.output_tokens or 0, len(reply.text) // FEWEST_PER_TOKEN)
        self._tokens[hash((*texts, reply.text))] = tokens + written
        may_tell = self._counts_vary or (size > LONG_PROMPT and tokens >= FEWEST_KEPT)
        if size < SHORT_PROMPT or not may_tell:
            return False
        return tokens < self._tokens.get(hash(texts[:-1]), 0) or size > tokens * MOST_PER_TOKEN

    async def _arrives_whole(self, request: Request, reply: Reply, send: Send) -> bool:
        """Servers drop the start or the middle, so more words in any turn must make more tokens."""
        try:
            if not reply.input_tokens:
                return await _recalls_its_turns(request, send)
            tokens = reply.input_tokens
            if any("native" in one for one in request.messages):  # padding would void its reasoning
                plain = [one | {"native": {}} for one in request.messages]
                request = replace(request, messages=plain, max_tokens=PROBE_TOKENS)
                tokens = (await send(request)).input_tokens or 0
            growth = await _growth(request, tokens, send)
        except RequestRefused:  # a server that refuses what is too long drops nothing
            return True
        if self._padding is None:
            greeting = replace(request, messages=[said("user", "Hello.")], max_tokens=PROBE_TOKENS)
            self._padding = await _growth(greeting, (await send(greeting)).input_tokens or 0, send)
        if self._padding < PADDING_WORDS // 2:
            self._fits = math.inf  # its counts are made up, so they are no evidence
            return True
        return growth >= (len(_turns(request.messages)) - 0.5) * self._padding


async def _growth(request: Request, tokens: int, send: Send) -> int:
    padding = dict.fromkeys(_turns(request.messages), "well " * PADDING_WORDS)
    padded = replace(request, messages=_opened_with(padding, request.messages))
    return ((await send(replace(padded, max_tokens=PROBE_TOKENS))).input_tokens or 0) - tokens


async def _recalls_its_turns(request: Request, send: Send) -> bool:
    """The user's first turn, the second and the middle one are the first to go."""
    turns = _turns(request.messages, "user")
    places = sorted({*turns[:2], turns[len(turns) // 2]})

    async def recalls(messages: Sequence[Message], places: Sequence[int]) -> bool:
        words = dict(zip(places, CODE_WORDS, strict=False))
        told = {at: f'Remember that a code word is "{word}".\n\n' for at, word in words.items()}
        question = "List every code word that I gave you. Reply with those words alone."
        asking = [*_opened_with(told, messages), _UNDERSTOOD, said("user", question)]
        answer = await send(replace(request, messages=asking, temperature=0.0))
        return all(word in f"{answer.thought} {answer.text}".lower() for word in words.values())

    if await recalls(request.messages, places):
        return True
    short = ([said("user", "I will ask for it."), _UNDERSTOOD] * len(places))[:-1]
    if await recalls(short, _turns(short, "user")):
        return False
    raise Stop(
        "The server sends no token counts, and its model does not repeat a word when asked to. So "
        "nothing shows that long prompts reach it whole. Have the server send `usage`."
    )


def _turns(messages: Sequence[Message], *roles: str) -> list[int]:
    return [
        at for at, one in enumerate(messages) if one["role"] in (roles or ("user", "assistant"))
    ]


def _opened_with(texts: Mapping[int, str], messages: Sequence[Message]) -> list[Message]:
    opened = [one.copy() for one in messages]
    for at, text in texts.items():
        opened[at]["content"] = text + opened[at]["content"]
    return opened
