"""The semantic check on the held-out cases: `python -m tests.measure.semantic_check DATA [DRAFTS]`.

It prints only counts, so that nobody reads these cases' errors and tunes on them.
"""

import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from sharder.validators.semantic.check import semantic_verdict
from tests.measure.semantic_cases import cases, small_model_drafts


def measure(found):
    """The outcomes by file and label, and the seconds that each sound instruction took, by file."""
    outcomes, seconds = defaultdict(Counter), defaultdict(list)
    # Damaged copies find most of their passages remembered, so only the sound ones are timed.
    for case in sorted(found, key=lambda case: not case.sound):
        start = time.perf_counter()
        passed = semantic_verdict(case.instruction).passed
        seconds[case.file] += [time.perf_counter() - start] * case.sound
        for label in ["sound"] if case.sound else ["damaged", f"damaged: {case.label}"]:
            outcomes[case.file, label][passed] += 1
    return outcomes, seconds


if __name__ == "__main__":
    folders = list(map(Path, sys.argv[1:]))
    outcomes, seconds = measure([*cases(*folders, held_out=True), *small_model_drafts(folders[0])])
    print(f"{'':48}{'passed':>12}{'undecided':>12}{'failed':>12}")
    for (file, label), counts in sorted(outcomes.items()):
        shares = (f"{counts[o]} ({counts[o] / counts.total():.0%})" for o in (True, None, False))
        print(f"{f'{file}, {counts.total()} {label}':48}", *(f"{share:>11}" for share in shares))
    for file, times in seconds.items():  # the slowest one loaded the models
        print(f"{file}: {(len(times) - 1) / (sum(times) - max(times)):.1f} instructions a second")
