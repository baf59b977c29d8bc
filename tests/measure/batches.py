"""`eval --batch` against a loopback provider, through the real `openai` client.

python -m tests.measure.batches soak     5,000 conversations under faults and ten kills
python -m tests.measure.batches memory   the peak memory of 200,000 conversations
"""

import contextlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter

from tests.measure.commands import SHARDER, report
from tests.measure.load import answer
from tests.support.batch_server import BatchServer
from tests.support.chat_server import RESET, error, said
from tests.support.shop import RIGHT, WRONG, write_shop

KILLS = [
    ("upload", "after"),
    ("create", "after"),
    ("retrieve", "before"),
    ("download", "after"),
    ("create", "before"),
    ("delete", "before"),
    ("create", "after"),
    ("download", 0.15),  # seconds later: while it stores the replies
    ("delete", 1.0),  # while it plays them
    ("retrieve", "after"),
]
FATES = [("completed", 1.0)] * 7 + [("expired", 0.8), ("completed", 0.95), ("failed", 0)]


def evaluate(server, out, *options):
    usual = f"eval shop --model m --base-url {server.url} --concurrency 64 --out {out}"
    with open(f"{out}.log", "a") as log:  # noqa: PTH123
        return subprocess.Popen([*SHARDER, *usual.split(), *options], stderr=log)


class Provider(BatchServer):
    """Mixes in faults, and counts each request that comes again although it need not have."""

    def __init__(self):
        super().__init__(self._reply)
        self.most_requests, self.most_queued = 600, 300_000
        self.fate, self.interfere = lambda batch: self._luck.choice(FATES), self._interfere
        self.process, self.kills, self.needless = None, list(KILLS), 0
        self._luck, self._taken, self._calls = random.Random(0), set(), 0

    def _reply(self, body):
        is_unlucky = not self.in_flight and self._luck.random() < 0.02
        return error(500, "oops") if is_unlucky else answer(body)

    def _validate(self, batch):
        super()._validate(batch)
        if batch["status"] != "failed":
            ids = {line["custom_id"] for line in self._lines(batch)}
            self.needless += len(ids & self._taken)
            self._taken |= ids

    async def _run(self, batch):
        await super()._run(batch)
        files = (self.files.get(batch[name], b"") for name in ("output_file_id", "error_file_id"))
        lines = (json.loads(line) for file in files for line in file.splitlines())
        final = {one["custom_id"] for one in lines if _status(one) in (200, 400)}
        self._taken -= {line["custom_id"] for line in self._lines(batch)} - final

    def _interfere(self, call, when):
        self._calls += 1
        if self.kills and self._calls > 20 and call == self.kills[0][0]:
            moment = self.kills[0][1]
            if moment == when or (isinstance(moment, float) and when == "after"):
                self.kills, self._calls = self.kills[1:], 0
                if moment != when:
                    self._loop.call_later(moment, self.process.kill)
                    return None
                self.process.kill()
                return RESET
        if self._luck.random() < 0.02 and (call, when) != ("create", "before"):
            return self._luck.choice([lambda: RESET, lambda: error(503, "down")])()
        return None


def _status(line):
    return line["response"] and line["response"]["status_code"]


def soak():
    write_shop(200)
    with BatchServer(answer) as server:
        assert evaluate(server, "direct", "--runs=5").wait() == 0
    with Provider() as provider:
        codes = []
        while not codes or codes[-1] == -9:
            provider.process = evaluate(provider, "batched", "--runs=5", "--batch")
            codes.append(provider.process.wait())
    assert codes == [-9] * len(KILLS) + [0], codes
    assert report("direct") == report("batched")
    ends = Counter(batch["status"] for batch in provider.batches.values())
    print(f"The reports are the same, after {len(KILLS)} kills. Batches: {dict(ends)}.")
    print(
        f"{provider.billed.total():,} replies in batches and {len(provider.requests)} direct; "
        f"{sum(n > 1 for n in provider.billed.values())} paid twice; {provider.needless} requests "
        "submitted again while pending, or after a reply or a refusal."
    )


def memory(conversations=200_000):
    """Five settings. To save time, 19 of 20 instructions are answered right at once."""

    def respond(body):
        return (
            WRONG
            if int(re.search(r"Stall (\d+)", str(said(body, "system")))[1]) % 20 == 0
            else RIGHT
        )

    write_shop(conversations // 50)
    with BatchServer(respond) as server:
        started, process = time.perf_counter(), evaluate(server, "large", "--batch")
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"{conversations:,} conversations, {server.billed.total():,} replies in "
        f"{len(server.batches)} batches: {time.perf_counter() - started:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB at most"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        {"soak": soak, "memory": memory}[sys.argv[1]](*map(int, sys.argv[2:]))
