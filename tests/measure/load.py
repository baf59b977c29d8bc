"""A loopback model server in a process of its own, so that its CPU is not counted as ours."""

import asyncio
import itertools
import multiprocessing
import random
import time
from contextlib import contextmanager

from aiohttp import web

from tests.support.chat_server import RESET, ChatServer, completion, error, said
from tests.support.shop import RIGHT, paraphrasing_user

_serial = itertools.count(1000)
WORKING = "Let me work through what is known so far, one step at a time. " * 6
QUESTIONS = {
    "5": "what does a melon cost?",
    "7": "how many melons does she buy?",
    "3": "what does a pear cost?",
}
FAULTS = [
    lambda: error(429, "slow down", **{"Retry-After": "0.05"}),
    lambda: error(500, "oops"),
    lambda: web.Response(status=503, text="<html>down</html>"),
    lambda: RESET,
    lambda: web.json_response({"error": {"message": "overloaded", "code": 502}}),
    lambda: web.Response(text='{"choices": [', content_type="application/json"),
]


def asking_for_more(body):
    """A question about the last detail that is still missing."""
    told = " ".join(said(body))
    return next(
        (question for value, question in QUESTIONS.items() if value not in told), "is that all?"
    )


def answer(body):
    """Each model's name says how it behaves. No two replies of the first three are alike."""
    match body["model"]:
        case "guesses":
            return f"{WORKING}\nThe answer is {next(_serial)}."
        case "asks":
            return f"{WORKING}\nFor step {next(_serial)}, {asking_for_more(body)}"
        case "asks-vaguely":
            return f"{WORKING}\nFor step {next(_serial)}, what are the quantities?"
        case "user":
            return paraphrasing_user(body)
        case "judge":
            return {"kind": "discussion", "answer": ""}
    # Any other gives the same reply to the same messages, so that two runs can be compared.
    luck = random.Random(str(said(body, "system") + said(body)))
    if luck.random() < 0.02:
        return error(400, "This was flagged.", "content_filter")
    text = luck.choice(
        [RIGHT, "The answer is 8.", "The answer is 9.", "I cannot tell."] * 5 + [None]
    )
    is_cut = text and luck.random() < 0.03
    return completion(text, "length", {"completion_tokens": 16_000}) if is_cut else completion(text)


def _serve(pipe, latency, fault_rate, counts):
    luck = random.Random(0)

    async def respond(body):
        server.requests.clear(), server.paths.clear(), server.headers.clear()
        counts[1] = server.most_in_flight
        if luck.random() < fault_rate:
            return luck.choice(FAULTS)()
        counts[0] += 1
        await asyncio.sleep(latency)
        return answer(body)

    with ChatServer(respond) as server:
        pipe.send(server.url)
        time.sleep(3600)


@contextmanager
def model_server(latency, fault_rate=0.0):
    """Yields its URL, and its counts: requests answered, and the most in flight at once."""
    context = multiprocessing.get_context("fork")
    (ours, theirs), counts = context.Pipe(), context.RawArray("q", 2)
    process = context.Process(
        target=_serve, args=(theirs, latency, fault_rate, counts), daemon=True
    )
    process.start()
    try:
        yield ours.recv(), counts
    finally:
        process.kill()
