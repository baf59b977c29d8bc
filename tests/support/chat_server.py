"""An OpenAI-compatible server on loopback whose behaviour a test scripts."""

import inspect
import json

from aiohttp import web

from tests.support.loopback import LoopbackServer


def completion(text, finish="stop", usage=True, **message):
    """`usage` may be a dict of further counts."""
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    tokens = {"prompt_tokens": 100, "completion_tokens": 10} if usage else None
    if isinstance(usage, dict):
        tokens |= usage
    return web.json_response({"choices": [choice], "usage": tokens})


def billed(text, prompt, written, cache_read=0, cache_write=0):
    """A completion with these counts of tokens."""
    cache = {"cached_tokens": cache_read, "cache_write_tokens": cache_write}
    counts = {"prompt_tokens": prompt, "completion_tokens": written, "prompt_tokens_details": cache}
    return completion(text, usage=counts)


def error(status, message, code=None, **headers):
    body = {"error": {"message": message, "code": code}}
    return web.json_response(body, status=status, headers=headers)


def said(body, role="user"):
    """The texts of one role in a request."""
    return [message["content"] for message in body["messages"] if message["role"] == role]


RESET = object()


class ChatServer(LoopbackServer):
    """Answers with `respond(body)`: a text, a dict to send as JSON text, a response, or RESET."""

    def __init__(self, respond=lambda body: "Hello."):
        self.respond = respond
        self.requests, self.paths, self.headers = [], [], []
        self.in_flight = self.most_in_flight = 0
        self.down = False  # whether it refuses to list its models

    def requests_to(self, model):
        return [body for body in self.requests if body["model"] == model]

    def add_routes(self, router):
        router.add_post("/{path:.*}", self._handle)
        router.add_get("/v1/models", self._models)

    async def _start(self):
        app = web.Application(client_max_size=1 << 26)
        self.add_routes(app.router)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _models(self, request):
        return web.json_response({"data": []}, status=503 if self.down else 200)

    async def _handle(self, request):
        body = await request.json()
        self.requests.append(body)
        self.paths.append(request.path_qs)
        self.headers.append(request.headers)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            result = self.respond(body)
            result = await result if inspect.isawaitable(result) else result
        finally:
            self.in_flight -= 1
        if result is RESET:
            request.transport.abort()
            return web.Response()
        if isinstance(result, web.StreamResponse):
            return result
        return completion(result if isinstance(result, str) else json.dumps(result))
