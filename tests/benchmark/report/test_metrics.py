"""The metrics, against the paper's worked examples and against NumPy."""

from dataclasses import astuple
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import metrics
from tests.benchmark.report.internals import difference, mean_ratio, pass_all, profile, summarize
from tests.measure.interval_coverage import coverage, coverage_with_failures, graded, strong

SCORES = st.lists(st.floats(0, 100), min_size=2, max_size=12)


def runs(successes):
    return [100.0] * successes + [0.0] * (10 - successes)


def values(found):
    return [found.performance.value, found.aptitude.value, found.unreliability.value]


@pytest.mark.parametrize(
    ("successes", "expected"),
    [
        ([10] * 9 + [0], [90, 90, 0]),
        ([10] * 6 + [0] * 4, [60, 60, 0]),
        ([6] * 3 + [7] * 6 + [0], [60, 90, 90]),
    ],
)
def test_the_worked_examples(successes, expected):
    assert values(metrics(map(runs, successes))) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "printed"),
    [([82.9, 91.7, 97.1, 32.2, 91.9, 23.9], 94.5), ([61.3, 42.3, 65.0, 20.5, 67.9, 10.6], 57.9)],
)
def test_the_ratios_printed_for_gpt_4o(scores, printed):
    full = [88.4, 93.6, 96.1, 42.1, 93.8, 23.9]
    tasks = [[(profile([a]), profile([b]))] for a, b in zip(scores, full, strict=True)]
    # The paper's ratios come from scores that it had not yet rounded.
    assert mean_ratio(tasks).value == pytest.approx(printed, abs=0.1)


@given(SCORES)
def test_percentiles_are_numpys(scores):
    low, high = np.percentile(scores, [10, 90])
    assert values(metrics([scores])) == pytest.approx([fmean(scores), high, high - low], abs=1e-9)


@given(st.lists(SCORES, min_size=2, max_size=6))
def test_an_interval_holds_its_value_and_is_possible(scores):
    for estimate in vars(metrics(scores)).values():
        assert -1e-9 <= estimate.low <= estimate.value <= estimate.high <= 100 + 1e-9


@given(st.integers(0, 10), st.integers(1, 10))
def test_pass_k_is_the_share_of_sets_of_k_repeats_that_are_all_right(successes, k):
    expected = fmean(100 * all(chosen) for chosen in combinations(runs(successes), k))
    assert pass_all([(runs(successes), 0)], k).value == pytest.approx(expected)


def test_one_instruction_has_no_interval():
    assert metrics([runs(5)]).performance.low is None


def test_twenty_solved_instructions_are_no_certainty():
    estimate = metrics([runs(10)] * 20).performance
    assert (estimate.low, estimate.high) == (
        pytest.approx(88.3, abs=1.5),
        100,
    )  # as Jeffreys has it


def test_pairing_finds_a_small_loss_among_very_different_instructions():
    full, sharded = [runs(n) for n in range(1, 11)] * 10, [runs(n) for n in range(10)] * 10
    paired = difference([(profile(a), profile(b)) for a, b in zip(sharded, full, strict=True)])
    assert metrics(sharded).performance.high > metrics(full).performance.low
    assert -13 < paired.performance.low < -10 < paired.performance.high < -7


def test_there_is_no_ratio_to_nothing():
    assert mean_ratio([[(profile(runs(3)), profile(runs(0)))]]) is None


@pytest.mark.parametrize("world", [strong, graded])
def test_intervals_cover_at_about_their_stated_rate(world):
    rates = coverage(world, size=20, experiments=100)
    assert min(rates.values()) >= 88
    assert 92 <= fmean(rates.values()) <= 98


@pytest.mark.parametrize("by_length", [False, True])
@pytest.mark.parametrize("share", [0.05, 0.25])
def test_intervals_hold_the_truth_although_conversations_fail(share, by_length):
    rates = coverage_with_failures(strong, 20, 50, share, by_length)
    assert min(rates.values()) >= 93


@given(st.lists(st.tuples(SCORES, st.integers(0, 12)), min_size=2, max_size=5))
def test_an_interval_holds_whatever_the_missing_scores_were(instructions):
    whole = metrics([scores for scores, _ in instructions])
    partial = summarize([profile(s[:kept], len(s[kept:])) for s, kept in instructions])
    for name, truth in vars(whole).items() if partial else ():
        if estimate := getattr(partial, name):
            assert estimate.low - 1e-6 <= truth.value <= estimate.high + 1e-6


@given(st.lists(st.tuples(*[st.sampled_from([0, 40, 100])] * 2), min_size=2, max_size=8))
def test_changing_the_baseline_only_mirrors_a_difference(scores):
    pairs = [(profile([a]), profile([b])) for a, b in scores]
    one, other = (difference([pair[::step] for pair in pairs]).performance for step in (1, -1))
    if sorted(a - b for a, b in scores) != sorted(b - a for a, b in scores):
        assert astuple(one)[:3] == pytest.approx((-other.value, -other.high, -other.low))
