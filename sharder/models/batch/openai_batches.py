"""OpenAI's Batch protocol, which several providers share."""

import asyncio
import contextlib
import json
from typing import IO, Any

import openai
from openai.types import Batch, FileObject

from sharder.models.batch.api import CALL_TIMEOUT, BatchApi
from sharder.models.transports.api import whole
from sharder.models.transports.faults import Fault
from sharder.models.transports.openai_api import OpenAi
from sharder.models.transports.pacing import Patience
from sharder.records import Json


class OpenAiBatches(BatchApi):
    def __init__(self, endpoint: OpenAi) -> None:
        super().__init__(endpoint, openai)
        self._client = endpoint.client.with_options(timeout=CALL_TIMEOUT)

    def line(self, key: str, body: Json) -> bytes:
        fields = {"custom_id": key, "method": "POST", "url": self._route, "body": body}
        return json.dumps(fields).encode() + b"\n"

    @property
    def _route(self) -> Any:
        return f"/v1/{self._endpoint.dialect.route}"

    async def _list(self) -> object:
        return await self._client.get("/batches", cast_to=object)

    async def upload(self, file: IO[bytes]) -> str:
        """Returns the file's id. If it goes up twice, that costs nothing."""
        files, patience = self._client.files, Patience()

        async def send() -> FileObject:
            file.seek(0)
            uploaded = await files.create(file=("sharder.jsonl", file), purpose="batch")
            if not getattr(uploaded, "id", None):
                raise Fault(None, "the reply does not describe a file")
            return uploaded

        uploaded = await self._persist(send)
        id = uploaded.id
        while str(uploaded.status) in ("pending", "running"):  # Azure reads a file first
            await asyncio.sleep(patience.backoff())
            uploaded = await self._persist(lambda: files.retrieve(id))
        return id

    async def _create(self, file: str) -> Batch:
        return await self._client.batches.create(
            input_file_id=file, endpoint=self._route, completion_window="24h"
        )

    async def find(self, file: str) -> Batch | None:
        """The batch that was made from a file, if one was."""

        async def search() -> Batch | None:
            seen = set()
            async for batch in self._client.batches.list(limit=100):
                if batch.input_file_id == file:
                    return batch
                if batch.id in seen:  # the server ignores the request for the next page
                    break
                seen.add(batch.id)
            return None

        return await self._persist(search)

    async def retrieve(self, id: str) -> Batch:
        async def ask() -> Batch:
            batch = await self._client.batches.retrieve(id)
            if not getattr(batch, "status", None):
                raise Fault(None, "the reply does not describe a batch")
            answered = batch.request_counts.completed if batch.request_counts else 0
            if batch.status == "completed" and answered and not batch.output_file_id:
                raise Fault(None, f"{id} is complete, but names no file of replies")
            return batch

        return await self._persist(ask)

    async def _fetch(self, id: str, target: IO[bytes]) -> None:
        async with self._client.files.with_streaming_response.content(id) as response:
            async for chunk in whole(response.iter_bytes()):
                target.write(chunk)
        target.write(b"\n")

    async def delete(self, file: str) -> None:
        """An account has room for only so many. If this fails, nothing is lost."""
        with contextlib.suppress(Fault), self._endpoint.faults_of(openai):
            await self._client.files.delete(file)
