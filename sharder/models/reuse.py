"""Takes a reply from another run that has paid for the very same request."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sharder.errors import Stop
from sharder.models.base import Model, Reply
from sharder.models.receipts import Receipt, Reuse, read_receipt
from sharder.store.cache import Cache

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Lender:
    """A run whose replies may be copied."""

    id: str
    file: Path
    addresses: Mapping[str, str | None]
    """Of the models that it lends for, by label. A request's key holds all else that matters."""
    limits: Sequence[int] = ()
    """The token limits that its replies were asked for with."""


class Lenders:
    def __init__(self, caches: Mapping[Lender, Cache] | None = None) -> None:
        self._caches = dict(caches or {})

    def __bool__(self) -> bool:
        return bool(self._caches)

    async def copy_of(
        self, model: Model, key: str, sample: str, serves: Callable[[Reply], bool]
    ) -> Receipt | None:
        """From the first that has it. Nothing is charged for it."""
        for lender in list(self._caches):
            if (model.name, model.address) not in lender.addresses.items():
                continue
            receipt = await self._read(lender, key)
            if receipt and serves(receipt.reply):
                reused = receipt.reused or Reuse(paid_by=lender.id, sample=sample)
                return receipt.replace(charged=0.0, most_tokens=None, reused=reused)
        return None

    async def _read(self, lender: Lender, key: str) -> Receipt | None:
        try:
            if (cache := self._caches.get(lender)) and (stored := await cache.get(key)):
                return read_receipt(stored, cache)
        except Stop as error:
            if self._caches.pop(lender, None):
                _pass_over(error)
        return None


@contextmanager
def open_lenders(lenders: Sequence[Lender]) -> Iterator[Lenders]:
    with ExitStack() as files:
        caches = {}
        for lender in lenders:
            try:
                caches[lender] = files.enter_context(Cache(lender.file))
            except Stop as error:
                _pass_over(error)
        yield Lenders(caches)


def _pass_over(error: Stop) -> None:
    """Another run's damage must not stop this one."""
    log.warning("Replies cannot be reused from %s", error)
