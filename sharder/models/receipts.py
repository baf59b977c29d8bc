"""A reply as it is stored: under which key, who paid what for it, and which runs may reuse it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from sharder.errors import Stop
from sharder.models.base import Model, Reply, Request
from sharder.records import Record, digest, explain
from sharder.store.cache import Cache

log = logging.getLogger(__name__)


class Reuse(Record):
    """Enough for a report to tell that two runs hold the same reply."""

    paid_by: str
    """The id of the run that paid, however many others the reply has passed through."""
    sample: str
    """The request's."""


class Receipt(Record):
    role: str
    model: str
    charged: float
    """What counts against the budget: the cost, or its upper bound if the server gave no usage."""
    reply: Reply
    most_tokens: tuple[int, int] | None = None
    """Upper bounds of the tokens read and written, if the server did not count them."""
    server: str | None = None
    """See `server_of`. Null in earlier formats."""
    reused: Reuse | None = None
    """Set on a copy from another run, which cost nothing here."""

    def as_stored(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


def receipts(cache: Cache) -> Iterator[Receipt]:
    return (read_receipt(stored, cache) for stored in cache.values())


def read_receipt(stored: str, cache: Cache) -> Receipt:
    try:
        return Receipt.model_validate_json(stored)
    except ValidationError as error:
        cause = f"a stored reply is damaged, or a newer sharder wrote it ({explain(error)})"
        raise Stop(f"{cache.path}: {cause}") from None


def request_key(label: str, model: str, request: Request, api: str | None = None) -> str:
    """What makes a request distinct.

    It is part of the stored format: with another key, every stored reply would be paid for again.
    So what later releases added counts only where it is used.
    """
    always = ("messages", "temperature", "max_tokens", "schema", "sample")
    added = {"model": model != label and model, "params": request.params, "tools": request.tools}
    added["api"] = api if api and api != "chat" else False
    fields = {name: getattr(request, name) for name in always}
    return digest(label, fields | {name: value for name, value in added.items() if value})


@dataclass(frozen=True, eq=False)
class OtherRun:
    """A run whose replies may be reused."""

    id: str
    file: Path
    addresses: Mapping[str, str | None]
    """Of the models that it answers for, by label. A request's key holds all else that matters."""
    limits: Sequence[int] = ()
    """The token limits that its replies were asked for with."""


class Reusable:
    """The replies that other runs have paid for. Their damage must not stop this one."""

    def __init__(self, runs: Sequence[OtherRun], closing: ExitStack) -> None:
        self._caches: dict[OtherRun, Cache] = {}
        for run in runs:
            with self._sparing(run):
                self._caches[run] = closing.enter_context(Cache(run.file))

    def copies(self, model: Model, key: str, sample: str) -> Iterator[Receipt]:
        """From each run that has the very same request. Nothing is charged for them."""
        for run, cache in list(self._caches.items()):
            with self._sparing(run):
                if (model.name, model.address) in run.addresses.items() and (
                    stored := cache.get(key)
                ):
                    receipt = read_receipt(stored, cache)
                    reused = receipt.reused or Reuse(paid_by=run.id, sample=sample)
                    yield receipt.replace(charged=0.0, most_tokens=None, reused=reused)

    @contextmanager
    def _sparing(self, run: OtherRun) -> Iterator[None]:
        try:
            yield
        except Stop as error:
            self._caches.pop(run, None)
            log.warning("Replies cannot be reused from %s", error)


def server_of(address: str | None) -> str | None:
    """Tells one address from another, and may be published."""
    return address and digest(address)[:8]
