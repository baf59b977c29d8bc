"""The actions scorer on gold answers and on real replies, and the yield of sharding by rule.

python -m tests.measure.actions_scorer ../shared
"""

import sys
import tempfile
from pathlib import Path

from sharder.errors import Unshardable
from sharder.records import Item
from sharder.sources.base import Selection
from sharder.sources.registry import source_named
from sharder.store.attachments import Attachments
from sharder.support.limits import MIN_SHARDS
from sharder.tasks.registry import task_named
from sharder.workflows.score_replies import score_replies
from tests.conftest import read_lines

TASK, SOURCE = task_named("actions"), source_named("bfcl")


def shards_of(item):
    try:
        return TASK.shard_by_rule(item)
    except Unshardable:
        return []


def measure_subset(path, subset, files):
    entries = list(SOURCE.read(path, Selection(subset=subset), files))
    everything = list(SOURCE.read(path, Selection(ids=frozenset(e.id for e in entries)), files))
    scored = score_replies(
        "bfcl", [(i.id, TASK.gold_answer(i)) for i in everything], path=path
    ).replies
    wrong = [each.id for each in scored if not each.grade or each.grade.score != 100]
    print(f"{subset}: {len(scored) - len(wrong)} of {len(scored)} gold answers score 100", *wrong)
    counts = [len(shards_of(entry)) for entry in entries if isinstance(entry, Item)]
    kept = [count for count in counts if count >= MIN_SHARDS]
    mean = sum(kept) / max(len(kept), 1)
    print(f"  {len(kept)} of {len(counts)} shard by rule, into {mean:.1f} shards on average")


def measure_replies(path, file):
    cases = read_lines(file)
    scored = score_replies(
        "bfcl", [(case["id"], case["reply"]) for case in cases], path=path
    ).replies
    pairs = [(case, each.grade) for case, each in zip(cases, scored, strict=True)]
    for line, (case, grade) in enumerate(pairs, 1):
        if (grade.score == 100) != case["right"]:
            print(
                f"  line {line}, {case['id']}: labelled right={case['right']};", grade.explanation
            )
    for name, count in {
        "verdict agrees": sum((g.score == 100) == c["right"] for c, g in pairs),
        "attempt agrees": sum(g.attempt == (c["label"] == "answer_attempt") for c, g in pairs),
        "rules unsure": sum(g.by == "guess" for _, g in pairs),
    }.items():
        print(f"{name}: {count} of {len(pairs)} ({count / len(pairs):.1%})")


def main(shared):
    path = shared / "sources" / "bfcl"
    with tempfile.TemporaryDirectory() as folder:
        for subset in SOURCE.subsets:
            measure_subset(path, subset, Attachments(Path(folder), []))
    measure_replies(path, shared / "cases" / "actions-replies.jsonl")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
