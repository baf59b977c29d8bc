"""Stores the replies of a batch that has ended, and notes why other requests got none."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from openai.types import Batch

from sharder.errors import RequestFailed, SharderError
from sharder.models.base import Reply, Request
from sharder.models.batch.ledger import BatchLedger, Entry, PendingBatch
from sharder.models.chain import Account
from sharder.models.gate import Kind, classify
from sharder.models.transports.api import Api
from sharder.models.transports.dialect import Dialect
from sharder.models.transports.faults import Fault, fault_in
from sharder.records import Json

TRIES = 6
"""Batches that one command puts a request in, before it counts as failed."""


@dataclass(frozen=True)
class Results:
    """Reading them a second time, after a kill, stores and charges nothing twice."""

    endpoint: Api
    ledger: BatchLedger
    account: Callable[[str], Account]
    """By role."""
    batch: PendingBatch

    def store(self, lines: Iterable[bytes], ended: Batch) -> None:
        """`lines` are those of its output and error files."""
        for parsed in _parsed(lines):
            self._read(parsed)
        errors = (ended.errors and ended.errors.data) or []
        # A file that fails as a whole may name the lines that are to blame.
        blamed = {error.line: fault_in(error.to_dict(), 400) for error in errors if error.line}
        why = f": {errors[0].message}" if errors else ""
        unanswered = f"its batch ended as {ended.status}, with no reply to it{why}"
        for line, entry in enumerate(self.ledger.entries(self.batch.lane, self.batch.file), 1):
            if line in blamed:
                self._meet(entry, blamed[line])
            else:
                self._try_again(entry, self.endpoint.without_key(unanswered))

    def _read(self, line: Json) -> None:
        if (entry := self.ledger.take(self.batch, str(line.get("custom_id")))) is None:
            return
        try:
            reply = self._dialect.read(_body_in(line), self._as_sent(entry))
        except Fault as fault:
            self._meet(entry, fault)
        else:
            self._keep(entry, reply, _time_of(line))

    def _meet(self, entry: Entry, fault: Fault) -> None:
        """As for a request that was sent directly, except that trying again takes a round."""
        request, dialect = self._as_sent(entry), self._dialect
        try:
            remedy = self.endpoint.remedy(request, dialect, fault)
        except SharderError as error:
            self.ledger.note(entry.key, self.ledger.setback(entry.key).ended_by(error))
            return
        if isinstance(remedy, Reply):
            self._keep(entry, remedy)
        elif remedy:
            setback = self.ledger.setback(entry.key)
            self.ledger.note(entry.key, setback.replace(max_tokens=remedy.max_tokens))
        else:
            self._try_again(entry, str(fault))

    def _keep(self, entry: Entry, reply: Reply, at: datetime | None = None) -> None:
        key, account = entry.key, self.account(entry.role)
        reply = self.endpoint.received(reply, entry.request, self._as_sent(entry), self._dialect)
        account.first_replies.heard(reply)
        if error := account.flaw(reply):
            key = f"{key}:{self.batch.file}"  # it was billed, but no request may find it
            if classify(reply) is Kind.INTERRUPTED:
                self._try_again(entry, str(error))
            else:
                self.ledger.note(entry.key, self.ledger.setback(entry.key).ended_by(error))
        if account.cache.get(key) is None:
            account.keep(
                entry.request, account.budget.charge(account, entry.request, reply, at), key
            )

    def _try_again(self, entry: Entry, cause: str) -> None:
        setback = self.ledger.setback(entry.key)
        if (setback := setback.replace(tries=setback.tries + 1)).tries >= TRIES:
            setback = setback.ended_by(RequestFailed(f"{cause} ({TRIES} batches were tried)"))
        self.ledger.note(entry.key, setback)

    @property
    def _dialect(self) -> Dialect:
        return self.endpoint.dialect_with(self.batch.adjustments)

    def _as_sent(self, entry: Entry) -> Request:
        return as_sent(entry, self.ledger)


def as_sent(entry: Entry, ledger: BatchLedger) -> Request:
    """A conversation's turns are rounds apart, by when its history has left the cache."""
    limit = ledger.setback(entry.key).max_tokens or entry.request.max_tokens
    return replace(entry.request, max_tokens=limit, caching="system")


def _parsed(lines: Iterable[bytes]) -> Iterator[Json]:
    """The request of a line that cannot be read counts as unanswered."""
    for line in lines:
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict):
            yield value


def _time_of(line: Json) -> datetime | None:
    """When its reply was written, which may be a day before it is collected."""
    try:
        created = (body := line["response"]["body"]).get("created") or body["created_at"]
        return datetime.fromtimestamp(created, UTC) if created else None
    except (LookupError, TypeError, ValueError, OverflowError, AttributeError):
        return None


def _body_in(line: Json) -> object:
    """Raises `Fault` if the line holds an error."""
    if not isinstance(response := line.get("response"), dict):
        raise fault_in(line.get("error"), None)
    status, body = response.get("status_code"), response.get("body") or line.get("error")
    if isinstance(status, int) and status >= 400:
        raise fault_in(body, status)
    return body
