"""Anthropic's batches, under the `polls`, `fate` and `interfere` of a `BatchServer`."""

import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

from aiohttp import web
from anthropic.types.messages import MessageBatch

from tests.support.providers.errors import anthropic_body, anthropic_error
from tests.support.providers.shapes import conforming

_COUNTS = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
_UNRUN = {"cancelled": {"type": "canceled"}, "canceled": {"type": "canceled"}}
_UNRUN["failed"] = {"type": "errored", "error": anthropic_body(500, "Internal server error")}


class MessageBatches:
    def __init__(self, server):
        self._server, self._waiting, self._results, self._polled = server, {}, {}, Counter()

    def routes(self):
        return (
            ("POST", "", self._create),
            ("GET", "", self._list),
            ("GET", "/{id}", self._retrieve),
            ("GET", "/{id}/results", self._download),
        )

    async def _create(self, request):
        server, asked = self._server, await request.json()
        if len(await request.read()) > server.most_bytes:
            return anthropic_error(413, "Request exceeds the maximum allowed number of bytes.")
        if problem := _problem(asked, server.most_requests):
            return anthropic_error(400, problem)
        id, now = f"msgbatch_{len(server.batches) + 1}", datetime.now(UTC)
        self._waiting[id] = asked["requests"], request.headers
        server.submitted.update(one["custom_id"] for one in asked["requests"])
        server.batches[id] = {
            "id": id,
            "type": "message_batch",
            "processing_status": "in_progress",
            "request_counts": _COUNTS | {"processing": len(asked["requests"])},
            "created_at": now.isoformat(),
            "expires_at": (now + timedelta(days=1)).isoformat(),
            "ended_at": None,
            "results_url": None,
        }
        return web.json_response(conforming(MessageBatch, server.batches[id]))

    async def _list(self, request):
        batches, query = self._server.batches, request.query
        ids = [id for id in reversed(batches) if id.startswith("msgbatch_")]
        limit = int(query.get("limit", 20))
        if "before_id" in query:
            ids = ids[: ids.index(query["before_id"])]
            page = ids[-limit:]
        else:
            ids = ids[ids.index(query["after_id"]) + 1 :] if "after_id" in query else ids
            page = ids[:limit]
        ends = {"first_id": page[0] if page else None, "last_id": page[-1] if page else None}
        data = [conforming(MessageBatch, batches[id]) for id in page]
        return web.json_response({"data": data, "has_more": len(ids) > limit, **ends})

    async def _retrieve(self, request):
        if (batch := self._server.batches.get(id := request.match_info["id"])) is None:
            return anthropic_error(404, "No such batch.")
        self._polled[id] += 1
        if id in self._waiting and self._polled[id] > self._server.polls:
            await self._run(batch, *self._waiting.pop(id))
        return web.json_response(conforming(MessageBatch, batch))

    async def _download(self, request):
        if (results := self._results.get(request.match_info["id"])) is None:
            return anthropic_error(404, "No results for this batch.")
        text = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in reversed(results))
        return web.Response(body=text.encode(), content_type="application/x-jsonl")

    async def _run(self, batch, requests, headers):
        status, share = self._server.fate(batch)
        results = []
        for at, one in enumerate(requests):
            result = _UNRUN.get(status, {"type": "expired"})
            if status != "failed" and at < share * len(requests):
                result = await self._result(one["params"], headers)
            results.append({"custom_id": one["custom_id"], "result": result})
        self._results[batch["id"]] = results
        batch |= {
            "processing_status": "ended",
            "request_counts": _COUNTS | Counter(one["result"]["type"] for one in results),
            "ended_at": datetime.now(UTC).isoformat(),
            "results_url": f"{self._server.url}/messages/batches/{batch['id']}/results",
        }

    async def _result(self, params, headers):
        status, body = await self._server.answer_in_batch("/messages", params, headers)
        if status != 200:
            error = body if "type" in body else anthropic_body(status, body["error"]["message"])
            return {"type": "errored", "error": error}
        body["usage"]["service_tier"] = "batch"
        return {"type": "succeeded", "message": body}


def _problem(asked, most):
    """Faults in `params` show only in the results."""
    for key in asked.keys() - {"requests"}:
        return f"{key}: Extra inputs are not permitted"
    if not 0 < len(requests := asked.get("requests", ())) <= most:
        return f"requests: List should have at least 1 and at most {most} items"
    for at, one in enumerate(requests):
        if one.keys() != {"custom_id", "params"}:
            return f"requests.{at}: Input should have `custom_id` and `params`, and nothing else"
        if not re.fullmatch(pattern := "^[a-zA-Z0-9_-]{1,64}$", one["custom_id"]):
            return f"requests.{at}.custom_id: String should match pattern '{pattern}'"
    if len({one["custom_id"] for one in requests}) < len(requests):
        return "requests: `custom_id`s must be unique within a batch"
    return None
