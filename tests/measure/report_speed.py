"""The time and memory of resuming a large run, and of reporting on it.

python -m tests.measure.report_speed [CONVERSATIONS]
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.measure.commands import timed
from tests.support import chromium
from tests.support.chat_server import ChatServer
from tests.support.synthetic_run import MODELS, write_run


def resume(run, dataset):
    dataset.write_bytes(b"".join(snapshot.instruction.to_line() for snapshot in run.snapshots()))
    with ChatServer() as server:
        options = ("--model", ",".join(MODELS), "--base-url", server.url, "--out", run.folder)
        measured = timed("eval", dataset, *options)
    assert not server.requests
    return measured


def browse(file):
    with chromium.chromium() as browser:
        page, started = browser.new_page(), time.perf_counter()
        page.goto(file.as_uri())
        loaded = time.perf_counter()
        page.fill("#text", "words that no reply has")
        page.get_by_text("No conversation matches.").wait_for()
        return f"{loaded - started:.1f} s to open, {time.perf_counter() - loaded:.2f} s to search"


def main(conversations):
    with tempfile.TemporaryDirectory() as scratch:
        run, page = write_run(Path(scratch, "run"), conversations), Path(scratch, "report.html")
        size = run.conversations_file.stat().st_size
        print(f"{conversations:,} conversations in {size / 1e6:,.0f} MB")
        print("resuming:", resume(run, Path(scratch, "crates.jsonl")))
        print("--analyses:", timed("report", run.folder, "--analyses"))
        print("--html:", timed("report", run.folder, "--html", page))
        print(f"The page has {page.stat().st_size / 1e6:.1f} MB.")
        if chromium.PATH:
            print("In Chromium:", browse(page))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
