"""The semantic check keeps its error rates on real cases. Those that are held out stay unseen."""

from collections import Counter

from tests.measure.semantic_cases import cases
from tests.measure.semantic_check import measure


def test_damage_seldom_passes_and_sound_shards_seldom_fail(shared):
    tuned = [case for case in cases(shared, held_out=False) if case.file != "damaged-shards"]
    outcomes, _ = measure(tuned)
    sound, damaged = (
        sum((counts for (_, label), counts in outcomes.items() if label == wanted), Counter())
        for wanted in ("sound", "damaged")
    )
    assert sound.total() > 50 and damaged.total() > 50
    assert damaged[True] <= 0.08 * damaged.total()
    assert sound[False] <= 0.08 * sound.total() and sound[True] >= 0.75 * sound.total()
