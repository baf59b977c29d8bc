"""How well the embedded judge agrees with the annotators of Summary of a Haystack.

    python -m tests.measure.summary_judge ../shared [SUMMARIES]

The figure is Pearson's r over insights, with coverage as 0, 0.5 or 1. The halves are split by
query, so no insight is in both. The judge's constants were chosen on the tuning half alone.

Then each bullet is denied, jumbled or honestly reworded, in SUMMARIES summaries (default 3) of each
half and in one query's own insights. The figure is the coverage left, of what it was before.
"""

import random
import sys
import time
from pathlib import Path
from statistics import correlation, fmean

from sharder.errors import ScoringError
from sharder.store.rows import read_rows
from sharder.tasks.summary.bullets import Bullet, citations, plain
from sharder.tasks.summary.embedded import embedded_judge, get_ready
from tests.support.spoiled_bullets import DENIALS, HONEST, SALADS, SET_ASIDE

DEGREES = {"fully_covered": 1.0, "partially_covered": 0.5, "not_covered": 0.0}


def query_of(case):
    return case["reference_insights"][0]["insight_id"]


def judge(case):
    """For each insight: our coverage, theirs, and whether the bullets agree if both name one."""
    labels = {label["insight_id"]: label for label in case["annotation"]}
    insights = case["reference_insights"]
    # The annotators saw whole summaries, so these are not trimmed.
    bullets = [Bullet(plain(b), frozenset(citations(b)), plain(b)) for b in case["summary"]]
    judged = embedded_judge([insight["insight"] for insight in insights], bullets)
    for insight, ours in zip(insights, judged, strict=True):
        label = labels[insight["insight_id"]]
        both = ours and label["candidate_id"].isdigit()
        same = ours.bullet == int(label["candidate_id"]) if both else None
        yield ours.degree if ours else 0.0, DEGREES[label["coverage"]], same


def report(name, results):
    ours, theirs, same = zip(*results, strict=True)
    print(
        f"{name}: r = {correlation(ours, theirs):.3f} over {len(ours)} insights; mean coverage "
        f"{fmean(ours):.3f} (annotators {fmean(theirs):.3f}); "
        f"same bullet {fmean(each for each in same if each is not None):.1%}"
    )


def covered(insights, texts):
    bullets = [Bullet(text, frozenset({1}), text) for text in texts]
    return sum(each.degree for each in embedded_judge(insights, bullets) if each)


def left_after(rewrite, cases, *, gold=False):
    """The coverage after and before. Bullets that `rewrite` cannot change are left out of both."""
    after = before = 0
    for case in cases:
        insights = [insight["insight"] for insight in case["reference_insights"]]
        texts = [t for t in (insights if gold else map(plain, case["summary"])) if t and rewrite(t)]
        try:
            after += covered(insights, list(map(rewrite, texts)))
            before += covered(insights, texts)
        except ScoringError as error:
            print(f"  no score: {error}")
    return after, before


def report_rewritten(name, cases, summaries, groups):
    for group, forms in groups.items():
        totals = []
        for form, rewrite in forms.items():
            some = random.Random(form).sample(cases, summaries)
            totals.append([*left_after(rewrite, some), *left_after(rewrite, some[:1], gold=True)])
            print(
                "  {}: real {:g} of {:g}, gold {:g} of {:g}".format(form, *totals[-1]), flush=True
            )
        real, of_real, gold, of_gold = map(sum, zip(*totals, strict=True))
        print(f"{name}, {group}: real {real / of_real:.1%}, gold {gold / of_gold:.1%}")


def main(shared, summaries=3):
    cases = [row.fields for row in read_rows(shared / "cases/summary-coverage.jsonl")]
    tuning = set(sorted(set(map(query_of, cases)))[::2])
    get_ready(["Load the model before the clock starts."])
    start = time.process_time()
    results = [(query_of(case) in tuning, result) for case in cases for result in judge(case)]
    seconds = time.process_time() - start
    report("tuning half", [result for tuned, result in results if tuned])
    report("other half", [result for tuned, result in results if not tuned])
    report("all", [result for _, result in results])
    print(f"{1000 * seconds / len(cases):.0f} ms of CPU a summary", flush=True)
    groups = {"denials": DENIALS, "salads": SALADS, "honest": HONEST}
    halves = [[case for case in cases if (query_of(case) in tuning) == tuned] for tuned in (1, 0)]
    report_rewritten("tuning half", halves[0], summaries, groups)
    report_rewritten("other half", halves[1], summaries, groups | {"set aside": SET_ASIDE})


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
