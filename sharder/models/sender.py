"""Pays for a request, and lets its reply through the gate. Batches end here too."""

import uuid
from functools import partial

from sharder.errors import SharderError
from sharder.models.account import Account, Payer
from sharder.models.base import Model, Reply, Request
from sharder.models.gate import LASTING, classify, objection
from sharder.models.receipts import Receipt
from sharder.models.watch import FirstReplies, ServedNames, in_role


class Sender:
    def __init__(self, account: Account) -> None:
        self.account = account
        self.served: ServedNames | None = None
        """Only a run holds a label to one model."""
        self._first: dict[tuple[str, str], FirstReplies] = {}

    def first_replies(self, role: str, label: str) -> FirstReplies:
        if (role, label) not in self._first:
            self._first[role, label] = FirstReplies(label)
        return self._first[role, label]

    def check(self) -> None:
        for first in self._first.values():
            first.check()

    async def send(self, payer: Payer, model: Model, request: Request) -> str:
        """Returns the receipt to store, or raises why the request must be asked again."""
        async with self.first_replies(payer.role, payer.label).asking():
            receipt = await self.account.pay(payer, model, request)
            try:
                dropped = await model.dropped(
                    request, receipt.reply, partial(self._probe, payer, model)
                )
            except SharderError:
                await self.set_aside(receipt)
                raise
            if dropped:
                receipt = receipt.replace(reply=receipt.reply.replace(truncated_prompt=True))
            error = self.hear(payer, receipt.reply)
        if error:
            await self.set_aside(receipt)
            raise error
        return receipt.as_stored()

    def hear(self, payer: Payer, reply: Reply) -> SharderError | None:
        """For a reply that has just come: why its request must be asked again, if it must."""
        self.first_replies(payer.role, payer.label).heard(reply)
        return self.flaw(payer, reply)

    def flaw(self, payer: Payer, reply: Reply) -> SharderError | None:
        """The same for any reply."""
        if classify(reply) not in LASTING:
            return objection(reply)
        return (
            self.served.objection(in_role(payer.label, payer.role), reply) if self.served else None
        )

    async def set_aside(self, receipt: Receipt) -> None:
        """Store what was paid for where no request will find it."""
        await self.account.cache.put(uuid.uuid4().hex, receipt.as_stored())

    async def _probe(self, payer: Payer, model: Model, request: Request) -> Reply:
        receipt = await self.account.pay(payer._replace(role="probe"), model, request)
        await self.set_aside(receipt)
        return receipt.reply
