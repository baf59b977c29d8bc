"""A program that compares LaTeX answers: a line of JSON in, and one out.

It runs as a process of its own, since nothing else can stop SymPy in the middle of `9^{9^{9^9}}`.
"""

import faulthandler
import json
import runpy
import signal
import sys
from pathlib import Path

OUT_OF_TIME = -signal.SIGPROF if sys.platform != "win32" else 1
"""The exit status once an answer's time is up."""


def main() -> None:
    # By its path, since this process may not find the same sharder as the one that started it.
    same_value = runpy.run_path(str(Path(__file__).with_name("values.py")))["same_value"]
    same_value("x + x", "2x")  # loading the libraries does not count against the first answer
    for line in sys.stdin:
        gold, answer, seconds = json.loads(line)
        _limit_time(seconds)
        print(json.dumps(same_value(gold, answer)), flush=True)
        faulthandler.cancel_dump_traceback_later()


def _limit_time(seconds: float) -> None:
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:  # processor time, so that a busy machine gives the same verdicts
        signal.setitimer(signal.ITIMER_PROF, seconds)


if __name__ == "__main__":
    main()
