"""Comparing formulas works from threads, and no answer makes it hang."""

from concurrent.futures import ThreadPoolExecutor

from tests.tasks.inside import equivalence, equivalent


def test_each_thread_gets_its_own_verdict():
    with ThreadPoolExecutor(8) as threads:
        verdicts = threads.map(lambda n: equivalent(r"\frac{6}{2}", f"{n}/1"), range(24))
    assert list(verdicts) == [n == 3 for n in range(24)]


def test_an_answer_that_cannot_be_worked_out_is_given_up(monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr(equivalence, "LIMIT_SECONDS", 0.5)
        assert equivalent("2", "9^{9^{9^9}}") is None
    assert equivalent("2", "1+1")


def test_an_answer_is_not_read_only_as_far_as_a_stray_brace():
    assert equivalent("3", "3} + {4") is False
