"""One scripted assistant behind all three APIs."""

import inspect
import json

from aiohttp import web

from tests.support.batch_server import BatchServer
from tests.support.chat_server import RESET
from tests.support.providers.chat import Chat
from tests.support.providers.errors import Rejected, openai_error
from tests.support.providers.exchange import Answer, as_text, digest
from tests.support.providers.message_batches import MessageBatches
from tests.support.providers.messages import Messages
from tests.support.providers.responses import Responses

_APIS = {"/chat/completions": Chat, "/responses": Responses, "/messages": Messages}


class ProviderServer(BatchServer):
    """`respond` gets each valid request in the chat format, with `carried` on an assistant message
    whose reasoning the model would use. It returns an `Answer`, or what a `ChatServer` takes.

    `requests` has the valid direct requests, translated. `billed` counts the replies, direct or in
    batches, by a hash of the translated request. No reply is cut at the request's token limit.
    """

    endpoints = ("/v1/chat/completions", "/v1/responses")

    def __init__(self, respond=lambda body: "Hello."):
        super().__init__(respond)
        self.reasons = self.caches = True
        self.redacts = False  # whether a redacted block follows each of Claude's thinking blocks
        self.reasoning_field = None  # where chat replies have their reasoning and take it back
        self.streams_above = None  # the token limit above which chat requests must stream
        self.clock = 0  # in seconds; only a test moves it
        self.stored = 0  # Responses requests that did not say store=false
        self.raw = []  # the path and body of each direct request
        self.rejected = []  # why each invalid request, direct or in a batch, was refused
        self.cached, self.items = {}, set()

    def add_routes(self, router):
        for method, path, handler in MessageBatches(self).routes():
            router.add_route(method, f"/v1/messages/batches{path}", self._faulty(handler))
        super().add_routes(router)

    async def answer_in_batch(self, path, raw, headers):
        if raw.get("stream"):
            response = _api(path).rejection(Rejected("stream: not supported in a batch", "stream"))
        else:
            response = await self._answer(_api(path), raw, headers, [])
        return response.status, json.loads(response.body)

    async def _run_line(self, line):
        status, body = await self.answer_in_batch(line["url"], line["body"], {})
        return {"status_code": status, "request_id": "r", "body": body}

    async def _handle(self, request):
        raw = await request.json()
        self.raw.append((request.path, raw))
        self.paths.append(request.path_qs)
        self.headers.append(request.headers)
        if (api := _api(request.path)) is None or "/v1/v1/" in request.path:
            return openai_error(404, f"Invalid URL (POST {request.path})")
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            response = await self._answer(api, raw, request.headers, self.requests)
        finally:
            self.in_flight -= 1
        if response is RESET:
            request.transport.abort()
            return web.Response()
        return response

    async def _answer(self, api, raw, headers, log):
        try:
            exchange = api(self, raw, headers)
        except Rejected as rejected:
            self.rejected.append(rejected.message)
            return api.rejection(rejected)
        log.append(exchange.body)
        key, result = digest(exchange.body), self.respond(exchange.body)
        result = await result if inspect.isawaitable(result) else result
        if result is RESET:
            return RESET
        if isinstance(result, web.StreamResponse):
            self.billed.update([key] * (result.status == 200))
            return result
        reply = exchange.reply(result if isinstance(result, Answer) else Answer(as_text(result)))
        self.billed.update([key] * (not reply.get("error")))
        if raw.get("stream"):
            return web.Response(text=exchange.events(reply), content_type="text/event-stream")
        return web.json_response(reply)


def _api(path):
    return next((api for end, api in _APIS.items() if path.endswith(end)), None)
