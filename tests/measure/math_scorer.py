"""How well rules read math replies: `python -m tests.measure.math_scorer ../shared`.

`--read` lists each sure reading that differs from the file's label, since the labels are often
wrong themselves.
"""

import sys
import time
from pathlib import Path
from statistics import fmean

from sharder.records import Question
from sharder.tasks.math.extract import read_reply
from sharder.tasks.math.notation import value_of
from sharder.workflows.score_replies import score_replies
from tests.conftest import read_lines


def grades(source, replies):
    return [scored.grade for scored in score_replies("gsm8k", replies, path=source).replies]


def report(name, graded):
    wrong = [grade for case, grade in graded if (grade.score == 100) != case["right"]]
    sure = sum(grade.by == "rule" for _, grade in graded)
    sure_wrong = sum(grade.by == "rule" for grade in wrong)
    labels = fmean(grade.attempt == (case["label"] == "answer_attempt") for case, grade in graded)
    print(
        f"{name}: {len(graded)} replies; verdict agrees on {1 - len(wrong) / len(graded):.2%} "
        f"({len(wrong)} differ); unsure {1 - sure / len(graded):.1%}; among the {sure} sure "
        f"{1 - sure_wrong / sure:.2%} ({sure_wrong} differ); attempt agrees on {labels:.1%}"
    )


def report_guesses(name, graded, golds):
    """By the labels, not by `right`, which is false wherever the label has no `answer`."""
    given = withheld = unlabelled = differ = 0
    for case, grade in graded:
        value = value_of(case.get("answer") or "", "en")
        attempt, credit = case["label"] == "answer_attempt", grade.score == 100
        if attempt and value is None:
            unlabelled += credit and grade.by == "guess"
            continue
        deserved = attempt and value == golds[case["id"]]
        differ += credit != deserved
        given += grade.by == "guess" and credit and not deserved
        withheld += grade.by == "guess" and deserved and not credit
    print(
        f"{name}: guesses wrongly give credit {given} times and wrongly withhold it {withheld} "
        f"times ({unlabelled} more get credit where the label has no number); "
        f"{differ} verdicts in all differ from the labels"
    )


def differs(case, grade):
    labelled = value_of(case.get("answer") or "", "en")
    if grade.attempt and labelled is not None:
        return labelled != value_of(grade.answer, "en")
    return grade.attempt != (case["label"] == "answer_attempt")


def main(shared):
    source = shared / "sources/gsm8k"
    problems = {f"gsm8k/{i}": row for i, row in enumerate(read_lines(source / "test.jsonl"))}
    golds = grades(source, [(id, row["answer"]) for id, row in problems.items()])
    print(f"gold solutions that score 100: {sum(g.score == 100 for g in golds)} of {len(golds)}")

    cases = read_lines(shared / "cases/math-replies.jsonl")
    graded = list(zip(cases, grades(source, [(c["id"], c["reply"]) for c in cases]), strict=True))
    aside = [pair for pair in graded if int(pair[0]["id"].split("/")[1]) % 6 == 0]
    values = {
        id: value_of(row["answer"].rpartition("####")[2], "en") for id, row in problems.items()
    }
    for name, part in (("all", graded), ("set aside", aside)):
        report(name, part)
        report_guesses(name, part, values)
    for line, (case, grade) in enumerate(graded, 1):
        if "--read" in sys.argv and grade.by == "rule" and differs(case, grade):
            label = case.get("answer") or case["label"]
            print(f"{line} {case['id']}: {grade.answer} | {label} | {case['reply'][-300:]!r}")

    start = time.process_time()
    for case in cases:
        question = Question(id=case["id"], task="math", full=problems[case["id"]]["question"])
        read_reply(question, case["reply"])
    print(f"CPU to read a reply: {(time.process_time() - start) / len(cases) * 1000:.2f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
