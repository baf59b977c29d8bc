"""The semantic check keeps its error rates on a fixed part of the cases that were set aside.

A failure shows only counts. Whoever reads these cases' errors and tunes on them spoils the measure.
"""

import random
from collections import Counter
from pathlib import Path

from tests.measure.semantic_cases import cases

ORIGINALS = 12
"""Of the paper's instructions, each with its damaged copies, and as many of o3's drafts."""


def sample(shared):
    found = list(cases(shared, held_out=True))
    for file in sorted({case.file for case in found}):
        originals = sorted({case.original for case in found if case.file == file})
        chosen = random.Random(0).sample(originals, ORIGINALS)
        yield from (case for case in found if case.file == file and case.original in chosen)


def outcomes(cli, instructions):
    """How many passed (True), failed (False) and were left undecided (None)."""
    lines = (one.replace(id=str(number)).to_line() for number, one in enumerate(instructions))
    Path("cases.jsonl").write_bytes(b"".join(lines))
    rows = cli("validate", "cases.jsonl", "--json", code=None).rows
    return Counter(row["passed"] for row in rows)


def test_damage_seldom_passes_and_intact_shards_seldom_fail(cli, shared):
    chosen = list(sample(shared))
    intact = outcomes(cli, [case.instruction for case in chosen if case.sound])
    damaged = outcomes(cli, [case.instruction for case in chosen if not case.sound])
    assert intact.total() >= 20 and damaged.total() >= 35
    # On all the cases these are 6%, 6% and 85%. The bounds allow for the size of the sample.
    assert damaged[True] <= 0.15 * damaged.total()
    assert intact[False] <= 0.15 * intact.total()
    assert intact[True] >= 0.70 * intact.total()
