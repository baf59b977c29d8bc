"""A dataset as a DataFrame."""

import sharder
from tests.support.shop import FULL, SHARDS, instruction


def judged(number, passed, *findings):
    one = instruction(number)
    verdict = sharder.Verdict(
        check="semantic", content=one.content, passed=passed, findings=findings
    )
    return one.replace(verdicts=(verdict,))


def test_each_instruction_is_a_row_that_can_be_filtered():
    lost = sharder.Finding(kind="lost", message="A number is lost.")
    with sharder.Dataset("shop.jsonl") as dataset:
        dataset.add(judged(0, True), judged(1, False, lost), judged(2, None), judged(3, None))
        sharder.decide(dataset, dataset["shop/3"], "accept", sharder.Reviewer("a test"))
    frame = dataset.to_pandas().set_index("id")
    assert frame.loc["shop/0", ["full", "shards"]].tolist() == [FULL, list(SHARDS)]
    assert list(frame[frame.passed].index) == ["shop/0"]
    assert list(frame[frame.usable].index) == ["shop/0", "shop/3"]
    assert frame[frame.flagged].errors.tolist() == [["lost"]]
    assert frame[frame.undecided].review.tolist() == ["pending", "accepted"]


def test_an_empty_dataset_has_the_columns():
    frame = sharder.Dataset("none.jsonl").to_pandas()
    assert frame.empty and {"id", "shards", "review", "passed"} <= set(frame.columns)
