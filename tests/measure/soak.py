"""5,000 conversations under faults and ten kills: `python -m tests.measure.soak`."""

import contextlib
import subprocess
import tempfile
import time

from tests.measure.commands import SHARDER, report
from tests.measure.load import model_server
from tests.support.shop import write_shop

CONCURRENCY, KILLS = 64, 10


def evaluate(url, out):
    options = f"--model m --base-url {url} --runs 5 --concurrency {CONCURRENCY} --out {out}"
    return subprocess.Popen([*SHARDER, "eval", "shop", *options.split()], stderr=subprocess.DEVNULL)


def main():
    write_shop(200)
    with model_server(latency=0.02) as (url, counts):
        assert evaluate(url, "clean").wait() == 0
        needed = counts[0]
    with model_server(latency=0.02, fault_rate=0.05) as (url, counts):
        for kill in range(1, KILLS + 1):
            process = evaluate(url, "soaked")
            while counts[0] < needed * kill / (KILLS + 1):
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
            process.wait()
        assert evaluate(url, "soaked").wait() == 0
        repeated = counts[0] - needed
    assert report("clean") == report("soaked")
    print("The reports are the same.")
    print(f"{repeated} of {needed:,} requests were repeated over {KILLS} kills.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
