"""CPU and requests in flight: `python -m tests.measure.throughput [CONVERSATIONS]`.

Five-shard Sharded math conversations that are never answered right, at 200 ms latency. The bare
loop sends the very same requests through `AsyncOpenAI` with its aiohttp transport. The two take
turns, since a virtual machine's speed drifts, and each figure is the median of the rounds.
"""

import asyncio
import contextlib
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

import openai

import sharder
from sharder.models.transports.chat import ChatDialect
from tests.measure.load import model_server
from tests.support.shop import write_shop

ROUNDS = 5
CASES = {
    "LLM user and judge": ("guesses", "user", "judge"),
    "free user, assistant guesses": ("guesses", None, None),
    "free user, assistant asks for things by name": ("asks", None, None),
    "free user, assistant asks in other words": ("asks-vaguely", None, None),
}


def evaluate(url, names, conversations, concurrency):
    """The CPU seconds that it took."""
    model, user, judge = (name and sharder.ModelSpec(name, url) for name in names)
    with tempfile.TemporaryDirectory() as out:
        experiment = sharder.Experiment(
            ["shop"],
            [model],
            settings=["sharded"],
            limit=conversations // 10,
            user=user,
            judge=judge,
            out=Path(out),
        )
        start = time.process_time()
        assert not sharder.evaluate(experiment, sharder.Resources(concurrency)).failures
        return time.process_time() - start


def warm_up(url, names):
    """Load what is loaded once, and return the requests of ten conversations."""
    bodies, make = [], ChatDialect.body
    with patch.object(
        ChatDialect, "body", lambda *given: bodies.append(make(*given)) or bodies[-1]
    ):
        evaluate(url, names, 10, 10)
    return bodies


async def bare_loop(url, bodies, concurrency):
    async def worker():
        for body in remaining:
            await client.chat.completions.create(**body)

    remaining, http = iter(bodies), openai.DefaultAioHttpClient()
    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=http) as client:
        start = time.process_time()
        await asyncio.gather(*(worker() for _ in range(concurrency)))
        return time.process_time() - start


def main(conversations=1000):
    write_shop(conversations // 10)
    with model_server(latency=2) as (slow_url, counts), model_server(latency=0.2) as (url, _):
        for case, names in CASES.items():
            bodies = warm_up(url, names) * (conversations // 10)
            rounds = [
                (evaluate(url, names, conversations, 256), asyncio.run(bare_loop(url, bodies, 256)))
                for _ in range(ROUNDS)
            ]
            ratios = [ours / bare for ours, bare in rounds]
            print(
                f"{case}: {1000 * median(ours for ours, _ in rounds) / conversations:.1f} ms a "
                f"conversation, {median(ratios):.2f} × the bare loop ({min(ratios):.2f} to "
                f"{max(ratios):.2f}; {len(bodies) / conversations:.0f} requests each)"
            )
        evaluate(slow_url, ("guesses", None, None), 300, 256)
        print(f"In flight at a concurrency of 256, with 2 s latency: {counts[1]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(*map(int, sys.argv[1:]))
