"""Relays requests to whoever reads a folder, such as a strong model with no API.

    python -m tests.measure.relay serve FOLDER        prints the server's address
    python -m tests.measure.relay next FOLDER QUEUE   prints the requests that wait
    python -m tests.measure.relay put FOLDER FILE     takes a JSON object of replies by id

Questions about one original go to different queues, so that nobody can compare them.
"""

import asyncio
import json
import sys
import threading
from collections import Counter
from pathlib import Path

from tests.support.chat_server import ChatServer
from tests.support.providers.exchange import digest

QUEUES, AT_ONCE = 3, 40


def serve(folder):
    seen = Counter()

    async def respond(body):
        id = digest(messages := body["messages"])[:6]
        original = messages[1]["content"].partition("</original>")
        seen[original[0]] += 1
        queue = (seen[original[0]] + int(digest(original[0]), 16)) % QUEUES if original[1] else 0
        if not any(folder.glob(f"{id}.*")):
            (folder / f"{id}.{queue}").write_text(json.dumps(messages))
        while not (reply := folder / f"{id}.reply").exists():
            await asyncio.sleep(1)
        return reply.read_text()

    folder.mkdir(exist_ok=True)
    with ChatServer(respond) as server:
        print(server.url, flush=True)
        threading.Event().wait()


def show(folder, queue):
    """A beginning that requests share, such as the system prompt, is printed once."""
    files = sorted(folder.glob(f"*.{queue}"))
    waiting = [file for file in files if not file.with_suffix(".reply").exists()]
    requests = [(json.loads(file.read_text()), file.stem) for file in waiting[:AT_ONCE]]
    before = None
    for (*opening, last), id in sorted(requests, key=lambda one: str(one[0][:-1])):
        if opening != before:
            print("=== The next requests begin so:", *map(_shown, opening), sep="\n")
        print(f"=== Request {id}\n{_shown(last)}")
        before = opening
    print(f"{len(waiting)} wait.")


def _shown(message):
    return f"[{message['role']}] {message['content']}"


if __name__ == "__main__":
    action, folder, *rest = sys.argv[1:]
    if action == "put":
        for id, reply in json.loads(Path(*rest).read_text()).items():
            Path(folder, f"{id}.part").write_text(json.dumps(reply, ensure_ascii=False))
            Path(folder, f"{id}.part").rename(Path(folder, f"{id}.reply"))
    else:
        {"serve": serve, "next": show}[action](Path(folder), *rest)
