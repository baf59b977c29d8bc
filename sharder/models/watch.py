"""Stops a job whose model does not answer, or is no longer the model that it was."""

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass

from sharder.errors import RequestFailed, RequestRefused, Stop
from sharder.models.base import Reply
from sharder.models.gate import Kind, cause, classify

FIRST_REQUESTS = 32
LONGEST_SILENCE = 30.0
"""In seconds. A server that takes longer over its first reply is not left idle."""


class FirstReplies:
    """Of one model in one role. Until half of them are answers, no more requests are sent."""

    def __init__(self, model: str, cuts_count: bool) -> None:
        """If `cuts_count`, as in the paper's protocol, a reply that is cut off is scored."""
        self._model, self._cuts_count, self._is_trusted = model, cuts_count, False
        self._kinds, self._causes = Counter[Kind | None](), list[str]()
        self._in_flight = 0
        self._change = asyncio.Event()

    @contextlib.asynccontextmanager
    async def asking(self) -> AsyncIterator[None]:
        # Errors come sooner than replies, so the requests under way are heard out.
        while not self._is_trusted and self._kinds.total() + self._in_flight >= FIRST_REQUESTS:
            if not self._in_flight:
                self.check()
            self._change.clear()
            try:
                async with asyncio.timeout(None if self._kinds else LONGEST_SILENCE):
                    await self._change.wait()
            except TimeoutError:
                break
        self._in_flight += 1
        try:
            yield
        except (RequestFailed, RequestRefused) as error:
            self._count(None, str(error))
            raise
        finally:
            self._in_flight -= 1
            self._change.set()

    def heard(self, reply: Reply) -> None:
        if not self._is_trusted:
            if (kind := classify(reply)) is Kind.CUT_OFF and self._cuts_count:
                kind = Kind.ANSWER
            self._count(kind, None if kind is Kind.ANSWER else cause(reply))

    def trust(self) -> None:
        self._is_trusted = True
        self._change.set()

    def check(self) -> None:
        if self._is_trusted or self._kinds.total() < FIRST_REQUESTS:
            return
        commonest = Counter(map(_gist, self._causes)).most_common(1)[0][0]
        example = next(one for one in self._causes if _gist(one) == commonest)
        raise Stop(
            f"Stopped, since {len(self._causes)} of the first {FIRST_REQUESTS} requests to "
            f"{self._model} got no answer: {example}"
        )

    def _count(self, kind: Kind | None, why: str | None) -> None:
        if self._is_trusted or self._kinds.total() >= FIRST_REQUESTS:
            return
        self._kinds[kind] += 1
        self._causes += [why] if why else []
        # A model may truly break most of its tool calls. If it breaks all, the parser is suspect.
        answers = self._kinds[Kind.ANSWER]
        if answers and 2 * (answers + self._kinds[Kind.BROKEN_CALL]) >= FIRST_REQUESTS:
            self.trust()


def _gist(cause: str) -> str:
    """Its beginning, without counts and request ids."""
    return re.sub(r"[\w-]*\d[\w-]*", "#", cause)[:60]


def in_role(label: str, role: str) -> str:
    """A helper may share an assistant's label, and yet be at another server."""
    return label if role == "assistant" else f"{label} (the {role})"


@dataclass
class ServedNames:
    """The models that a run's servers have named in their replies, by `in_role`."""

    names: Mapping[str, Sequence[str]]
    save: Callable[[Mapping[str, Sequence[str]]], None] = lambda _: None
    same_models: bool = False
    """The user has said that a new name is no new model."""

    def objection(self, label: str, reply: Reply) -> Stop | None:
        """The first reply that is asked about decides which model the label stands for."""
        known = self.names.get(label)
        if known is not None and (not reply.model or reply.model in known):
            return None
        if known and not self.same_models:
            return Stop(
                f"The server now answers for {label} as {reply.model}, and earlier in this run as "
                f"{known[-1]}. Evaluate it with another --out, or if it is the very same model, "
                "add --same-models."
            )
        self.names = {**self.names, label: (*(known or ()), *filter(None, [reply.model]))}
        self.save(self.names)
        return None
