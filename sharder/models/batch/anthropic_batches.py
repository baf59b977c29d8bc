"""Anthropic's Message Batches. They have no files, and no label by which to find one again."""

import json
import time
from typing import IO, Any

import anthropic
from anthropic.types.messages import MessageBatch
from openai.types import Batch

from sharder.models.batch.api import CALL_TIMEOUT, BatchApi
from sharder.models.transports.anthropic_api import Anthropic
from sharder.models.transports.api import whole
from sharder.models.transports.faults import Fault
from sharder.records import Json

CLOCK_SKEW = 900
"""In seconds."""
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


class AnthropicBatches(BatchApi):
    """In place of a file's id, it has when the batch was made, its size, and its first request."""

    def __init__(self, endpoint: Anthropic) -> None:
        super().__init__(endpoint, anthropic)
        self._client = endpoint.client.with_options(timeout=CALL_TIMEOUT)
        self._requests: list[Json] = []

    def line(self, key: str, body: Json) -> bytes:
        return json.dumps({"custom_id": key, "params": body}).encode() + b"\n"

    async def upload(self, file: IO[bytes]) -> str:
        file.seek(0)
        self._requests = requests = list(map(json.loads, file))
        return f"{time.time()} {len(requests)} {requests[0]['custom_id']}"

    async def find(self, file: str) -> Batch | None:
        """Only a batch's results show whose it is, so one of the right size is waited for."""
        (made, size, first), batches = file.split(), self._client.messages.batches

        async def search() -> Batch | None:
            alike = []
            async for batch in batches.list(limit=100):
                if batch.created_at.timestamp() < float(made) - CLOCK_SKEW:
                    break
                if sum(batch.request_counts.to_dict().values()) == int(size):  # type: ignore[arg-type]
                    alike.append(batch)
            for batch in alike:
                if (await batches.retrieve(batch.id)).processing_status != "ended":
                    return _partial(id="", status="in_progress")
                results = await batches.results(batch.id)
                if first in [one.custom_id async for one in whole(results)]:
                    return _as_batch(await batches.retrieve(batch.id))
            return None

        return await self._persist(search)

    async def retrieve(self, id: str) -> Batch:
        async def ask() -> Batch:
            return _as_batch(await self._client.messages.batches.retrieve(id))

        return await self._persist(ask)

    async def _fetch(self, id: str, target: IO[bytes]) -> None:
        async for one in whole(await self._client.messages.batches.results(id)):
            if response := _response(one.result.to_dict(mode="json", warnings=False)):
                line = {"custom_id": one.custom_id, "response": response}
                target.write(json.dumps(line).encode() + b"\n")

    async def delete(self, file: str) -> None:
        """Nothing was uploaded."""

    async def _list(self) -> object:
        return await self._client.get("/v1/messages/batches", cast_to=object)

    async def _create(self, file: str) -> Batch:
        batches = self._client.messages.batches
        return _as_batch(await batches.create(requests=[], extra_body={"requests": self._requests}))


def _as_batch(batch: MessageBatch) -> Batch:
    if not getattr(batch, "processing_status", None):
        raise Fault(None, "the reply does not describe a batch")
    counts, status = batch.request_counts, "in_progress"
    if has_ended := batch.processing_status == "ended":
        status = "cancelled" if counts.canceled else "expired" if counts.expired else "completed"
    answered = {"completed": counts.succeeded, "failed": counts.errored}
    results = batch.id if has_ended else None
    return _partial(id=batch.id, status=status, request_counts=answered, output_file_id=results)


def _partial(**fields: Any) -> Batch:
    """With only what a `Lane` reads."""
    return Batch.construct(**fields)


def _response(result: Json) -> Json | None:
    """None for a request that was never run."""
    if result["type"] == "succeeded":
        return {"status_code": 200, "body": result["message"]}
    if result["type"] == "errored":
        error = result["error"]["error"]
        return {"status_code": _STATUSES.get(error["type"], 500), "body": error}
    return None
