"""A `ChatServer` that also speaks OpenAI's Batch protocol.

Whatever it takes or gives is checked against the types of the `openai` package.
"""

import inspect
import itertools
import json
import time
from collections import Counter

from aiohttp import web
from openai.types import Batch, BatchCreateParams, BatchListParams, FileDeleted, FileObject
from openai.types.chat import ChatCompletion
from pydantic import TypeAdapter

from tests.support.chat_server import RESET, ChatServer, completion, error

ROUTE = "/v1/chat/completions"
EXPIRED = {"code": "batch_expired", "message": "The completion window ended before this ran."}
_CREATE, _LIST = TypeAdapter(BatchCreateParams), TypeAdapter(BatchListParams)


def checked(kind, fields):
    assert fields.keys() <= kind.model_fields.keys()
    kind.model_validate(fields, strict=True)
    return fields


class BatchServer(ChatServer):
    """`respond` answers each line too. A test may replace `fate` and `interfere`."""

    endpoints = (ROUTE,)

    def __init__(self, respond=lambda body: "Hello."):
        super().__init__(respond)
        self.files, self.batches = {}, {}
        self.submitted, self.billed = Counter(), Counter()
        """By `custom_id`: how often it was in a batch, and how often it was answered."""
        self.polls = 1  # how often a batch is seen in progress before it ends
        self.most_requests, self.most_bytes, self.most_queued = 50_000, 200_000_000, None
        self.fate = lambda batch: ("completed", 1.0)  # its status, and the share that is run
        self.interfere = lambda call, when: None  # a response to send instead, "before" or "after"
        self._serial, self._polled, self._queued = itertools.count(1), Counter(), {}

    def add_routes(self, router):
        for method, path, handler in (
            ("POST", "files", self._upload),
            ("GET", "files/{id}/content", self._download),
            ("DELETE", "files/{id}", self._delete),
            ("POST", "batches", self._create),
            ("GET", "batches", self._list),
            ("GET", "batches/{id}", self._retrieve),
        ):
            router.add_route(method, f"/v1/{path}", self._faulty(handler))
        super().add_routes(router)

    def _faulty(self, handler):
        async def handle(request):
            call = handler.__name__.strip("_")
            if (response := await _result(self.interfere(call, "before"))) is None:
                usual = await handler(request)
                response = await _result(self.interfere(call, "after"))
                response = usual if response is None else response
            if response is RESET and request.transport:
                request.transport.abort()
            return web.Response() if response is RESET else response

        return handle

    async def _upload(self, request):
        form = await request.post()
        assert form.keys() == {"file", "purpose"} and form["purpose"] == "batch"
        if not form["file"].filename.endswith(".jsonl"):
            return error(400, "A batch's file must be .jsonl.")
        with form["file"].file as file:
            content = file.read()
        if len(content) > self.most_bytes:
            return error(413, "The file is too large.")
        fields = {"id": self._store(content), "bytes": len(content), "created_at": int(time.time())}
        fields |= {"filename": "in.jsonl", "object": "file", "purpose": "batch"}
        return web.json_response(checked(FileObject, fields | {"status": "processed"}))

    async def _download(self, request):
        content = self.files.get(request.match_info["id"])
        return error(404, "No such file.") if content is None else web.Response(body=content)

    async def _delete(self, request):
        self.files.pop(id := request.match_info["id"], None)
        return web.json_response(
            checked(FileDeleted, {"id": id, "deleted": True, "object": "file"})
        )

    async def _create(self, request):
        asked = await request.json()
        assert _CREATE.validate_python(asked, strict=True) == asked
        assert asked["endpoint"] in self.endpoints
        if asked["input_file_id"] not in self.files:
            return error(400, "No such file.")
        id = f"batch_{next(self._serial)}"
        batch = {
            "id": id,
            "object": "batch",
            "created_at": int(time.time()),
            "status": "validating",
        }
        self.batches[id] = batch | asked
        self._validate(self.batches[id])
        return web.json_response(checked(Batch, batch | asked))

    def _validate(self, batch):
        lines = self._lines(batch)
        ids = [line["custom_id"] for line in lines]
        assert lines and len(set(ids)) == len(ids) and all(isinstance(id, str) for id in ids)
        assert all(line.keys() == {"custom_id", "method", "url", "body"} for line in lines)
        assert {(line["method"], line["url"]) for line in lines} == {("POST", batch["endpoint"])}
        assert len({line["body"]["model"] for line in lines}) == 1
        prompt = "messages" if batch["endpoint"] == ROUTE else "input"
        tokens = sum(len(str(line["body"][prompt])) for line in lines) // 4
        if len(lines) > self.most_requests:
            self.fail(batch, "maximum_requests_exceeded", "The file has too many requests.")
        elif self.most_queued and sum(self._queued.values()) + tokens > self.most_queued:
            message = f"The queue is full. Limit: {self.most_queued:,} enqueued tokens."
            self.fail(batch, "token_limit_exceeded", message)
        else:
            self._queued[batch["id"]] = tokens
            self.submitted.update(ids)
            counts = {"total": len(ids), "completed": 0, "failed": 0}
            batch |= {"status": "in_progress", "request_counts": counts}

    def fail(self, batch, code, message, line=None):
        problem = {"code": code, "message": message, "line": line}
        batch |= {"status": "failed", "errors": {"object": "list", "data": [problem]}}

    async def _list(self, request):
        asked = _LIST.validate_python(dict(request.query))
        ids = [id for id in reversed(self.batches) if not id.startswith("msgbatch_")]
        limit = asked.get("limit", 20)
        ids = ids[ids.index(asked["after"]) + 1 :] if "after" in asked else ids
        page = [checked(Batch, self.batches[id]) for id in ids[:limit]]
        return web.json_response({"object": "list", "data": page, "has_more": len(ids) > limit})

    async def _retrieve(self, request):
        if (batch := self.batches.get(id := request.match_info["id"])) is None:
            return error(404, "No such batch.")
        self._polled[id] += 1
        if id in self._queued and self._polled[id] > self.polls:
            del self._queued[id]
            await self._run(batch)
        return web.json_response(checked(Batch, batch))

    async def _run(self, batch):
        status, share = self.fate(batch)
        lines, replies, errors = self._lines(batch), [], []
        for number, line in enumerate(lines if status != "failed" else ()):
            result = {"id": f"req_{number}", "custom_id": line["custom_id"], "error": None}
            if number < share * len(lines):
                response = await self._run_line(line)
                is_reply = response["status_code"] == 200
                (replies if is_reply else errors).append(result | {"response": response})
            elif status == "expired":
                errors.append(result | {"response": None, "error": EXPIRED})
        for name, results in (("output_file_id", replies), ("error_file_id", errors)):
            text = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in reversed(results))
            batch[name] = self._store(text.encode()) if results else None
        counts = {"total": len(lines), "completed": len(replies), "failed": len(errors)}
        batch |= {"status": status, "request_counts": counts}

    async def _run_line(self, line):
        response = await self._response(line["body"])
        self.billed[line["custom_id"]] += response["status_code"] == 200
        return response

    async def _response(self, body):
        result = await _result(self.respond(body))
        if not isinstance(result, web.Response):
            result = completion(result if isinstance(result, str) else json.dumps(result))
        answer = json.loads(result.body)
        if result.status == 200:
            answer |= {"id": "c", "object": "chat.completion", "created": 0, "model": body["model"]}
            answer["choices"][0]["index"] = 0
            if usage := answer["usage"]:
                usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
            if answer["choices"][0]["finish_reason"] != "abort":  # which only other providers send
                checked(ChatCompletion, answer)
        return {"status_code": result.status, "request_id": "r", "body": answer}

    def _lines(self, batch):
        return [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]

    def _store(self, content):
        self.files[id := f"file-{next(self._serial)}"] = content
        return id


async def _result(value):
    return await value if inspect.isawaitable(value) else value
