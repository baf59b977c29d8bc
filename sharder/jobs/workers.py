"""Where heavy work runs: scoring, checking, embedding, and models in process.

Conversations, the request cache, the budget and every write stay with the caller. So a worker holds
nothing that its death could lose, and no paid request is ever sent twice.
"""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from sharder.models.base import Model
from sharder.models.spec import ModelLike, transport_for
from sharder.records import Item
from sharder.tasks.base import Score, Scoring
from sharder.tasks.registry import task_named

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Workers:
    """The threads of this process."""

    async def call(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """`function` must be safe to run twice, and depend on its arguments alone."""
        return await asyncio.to_thread(function, *arguments)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        return await task_named(item.task).score(item, answer, scoring)

    def transport_for(self, model: ModelLike) -> Model:
        return transport_for(model)


HERE = Workers()
