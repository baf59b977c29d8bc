"""The audit's interval against the truth: `python -m tests.measure.audit_coverage DATA DRAFTS`.

Each mixture has a known share of faulty instructions, from cases that were set aside. It also
prints how many labelled and planted faults pass, and so how much easier the planted ones are.
"""

import random
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

from sharder.validators.free import run_free_checks
from sharder.validators.planting import KINDS, plant
from sharder.validators.remaining import remaining
from sharder.workflows.audit import PLANTED, count
from tests.measure.semantic_cases import cases

SHARES, MIXTURES, SIZE = (0, 0.05, 0.1, 0.2, 0.35, 0.5), 10, 100


def checked(found):
    sound, faulty = [], []
    for case in found:
        (sound if case.sound else faulty).append(run_free_checks(case.instruction))
    return sound, faulty


def planted(bases, size):
    cases = islice(plant([one for one in bases if one.passed], list(KINDS)), size)
    return [(kind, run_free_checks(case).passed) for kind, case in cases]


def coverage(sound, faulty):
    """To spare time, each mixture draws its planted faults from one pool of twice as many."""
    pool, held, widths = planted(sound, 2 * PLANTED), Counter(), []
    for share in SHARES:
        for seed in range(MIXTURES):
            chance, bad = random.Random(f"{share}/{seed}"), round(share * SIZE)
            spoiled = chance.choices(faulty, k=bad)
            counts = count([*chance.choices(sound, k=SIZE - bad), *spoiled])
            counts.planted = Counter(outcome for _, outcome in chance.sample(pool, PLANTED))
            truth, found = (
                sum(bool(one.passed) for one in spoiled) / counts.usable,
                remaining(counts),
            )
            held[share] += found.low <= truth <= found.high
            widths.append((truth, found.share, found.high))
    means = (f"{sum(column) / len(column):.1%}" for column in zip(*widths, strict=True))
    print(f"  held {held.total()} of {len(widths)}; mean truth, estimate and bound:", *means)
    return pool


if __name__ == "__main__":
    found = list(cases(*map(Path, sys.argv[1:]), held_out=True))
    for file in dict.fromkeys(case.file for case in found):
        sound, faulty = checked(case for case in found if case.file == file)
        print(file, "sound", Counter(one.passed for one in sound))
        print(file, "faulty", Counter(one.passed for one in faulty), flush=True)
        pool = coverage(sound, faulty)
        print("  planted", Counter(outcome for _, outcome in pool))
        print(
            "  planted that passed", Counter(kind for kind, outcome in pool if outcome), flush=True
        )
