"""Totals from a run's stored replies: tokens, cost, and what the servers changed in requests."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import islice

from sharder.benchmark.runs.folder import Run
from sharder.models.base import Reply
from sharder.models.budget import Usage
from sharder.models.receipts import Receipt, receipts
from sharder.store.cache import Cache

BATCH = 500
"""Making a `Usage` for each request would double a report's time."""


@dataclass
class Traffic:
    """The requests to one model in one role."""

    usage: Usage = field(default_factory=Usage)
    """Of all the replies that the run holds."""
    paid: Usage = field(default_factory=Usage)
    """Of those that it did not reuse from another."""
    payers: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By `Trial.sample`, the ids of the runs that paid for its reused replies."""
    adjustments: Counter[str] = field(default_factory=Counter)
    """How many requests had each of `Reply.adjustments`."""

    def add(self, stored: list[Receipt]) -> None:
        replies = [receipt.reply for receipt in stored]
        paid = _total([receipt.reply for receipt in stored if not receipt.reused])
        self.paid += paid
        self.usage += paid + _total([receipt.reply for receipt in stored if receipt.reused])
        for reuse in (receipt.reused for receipt in stored if receipt.reused):
            self.payers[reuse.sample].add(reuse.paid_by)
        self.adjustments.update(change for reply in replies for change in reply.adjustments)


def read_traffic(run: Run) -> dict[tuple[str, str], Traffic]:
    """By role and model."""
    if not run.requests_file.exists():
        return {}
    traffic = defaultdict[tuple[str, str], Traffic](Traffic)
    with Cache(run.requests_file) as cache:
        unread = receipts(cache)
        while batch := list(islice(unread, BATCH)):
            by_payer = defaultdict[tuple[str, str], list[Receipt]](list)
            for receipt in batch:
                by_payer[receipt.role, receipt.model].append(receipt)
            for payer, stored in by_payer.items():
                traffic[payer].add(stored)
    return dict(traffic)


def _total(replies: list[Reply]) -> Usage:
    totals = {}
    for name in ("input_tokens", "output_tokens", "reasoning_tokens", "cost"):
        values = [getattr(reply, name) for reply in replies]
        totals[name] = None if None in values else sum(values)
    return Usage(requests=len(replies), **totals)
