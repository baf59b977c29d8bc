"""The checks with a judge: `python -m tests.measure.judged DATA DRAFTS OUT MODEL URL`.

It takes 100 sound and 200 damaged cases, with all of `DRAFTS`, and prints only counts.
"""

import logging
import random
import sys
from collections import Counter
from pathlib import Path

import sharder
from tests.measure.semantic_cases import cases, written


def chosen(data, drafts):
    own = [case for file in sorted(drafts.glob("*.jsonl")) for case in written(file)]
    found = [case for case in cases(data, held_out=True) if case.label != "lossy"]
    random.Random(0).shuffle(found)
    sound = [case for case in own if case.sound][::2] + [case for case in found if case.sound]
    return sound[:100] + [case for case in own + found if not case.sound][:200]


def measure(found, out, judge):
    random.Random(0).shuffle(found)
    if not out.exists():
        lines = (case.instruction.replace(id=str(n)).to_line() for n, case in enumerate(found))
        out.write_bytes(b"".join(lines))
    result = sharder.validate(out, sharder.Checks(judge=judge), sharder.Resources(concurrency=300))
    outcomes = (
        ("sound" if case.sound else "damaged", case.file, str(result.dataset[str(n)].passed))
        for n, case in enumerate(found)
    )
    print(*sorted(Counter(outcomes).items()), result.usage, result.failures, sep="\n")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    data, drafts, out, model, url = sys.argv[1:]
    measure(chosen(Path(data), Path(drafts)), Path(out), sharder.ModelSpec(model, url))
