"""Peak memory as runs grow: `python -m tests.measure.scale [CONVERSATIONS...]`.

Five-turn Sharded conversations, at ten runs an instruction. The server answers at once.
"""

import contextlib
import sys
import tempfile

from tests.measure.commands import timed
from tests.measure.load import model_server
from tests.support.shop import write_shop


def main(sizes):
    with model_server(latency=0) as (url, _):
        options = f"--model guesses --base-url {url} --settings sharded --concurrency 256".split()
        for size in sizes:
            write_shop(size // 10)
            evaluate = ("eval", "shop", *options, "--out", f"runs/{size}")
            print(f"{size:,} conversations: {timed(*evaluate)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main([int(size) for size in sys.argv[1:]] or [10_000, 100_000])
