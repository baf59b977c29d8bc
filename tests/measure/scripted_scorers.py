"""Whether the gold answers of ToTTo and the haystack score 100, and their shards pass the audit.

python -m tests.measure.scripted_scorers ../shared
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from sharder.records import Origin, ShardedInstruction
from sharder.sources.base import Selection, Skipped
from sharder.sources.loading import SourceReader
from sharder.store.attachments import Attachments
from sharder.tasks.registry import task_named
from sharder.workflows.score_replies import score_replies


def read(source, path):
    with tempfile.TemporaryDirectory() as folder:
        entries = list(SourceReader.find(source, Selection(), path).read(Attachments(Path(folder))))
    items = [entry for entry in entries if not isinstance(entry, Skipped)]
    failing = 0
    for item in items:
        task = task_named(item.task)
        draft = ShardedInstruction.drafted(item, task.shard_by_rule(item), Origin(drafter="rules"))
        failing += any(finding.severity == "error" for finding in task.audit(draft))
    print(f"{source}: {len(items)} of {len(entries)} items read; {failing} fail the audit")
    return items


def score(what, source, path, replies, **options):
    scores = [
        each.grade.score for each in score_replies(source, replies, path=path, **options).replies
    ]
    print(
        f"{what}: {scores.count(100)} of {len(scores)} score 100; "
        f"mean {sum(scores) / len(scores):.1f}"
    )


def main(shared):
    path = shared / "sources/totto"
    items = read("totto", path)
    references = [(item.id, each) for item in items for each in item.gold["references"]]
    score("references", "totto", path, references)

    path = shared / "sources/summhay"
    items = read("summhay", path)
    repeats = Counter(len(each["documents"]) for item in items for each in item.gold["insights"])
    print("insights by their number of documents:", dict(sorted(repeats.items())))
    print(
        "items by their number of documents:",
        dict(Counter(len(i.meta["documents"]) for i in items)),
    )
    perfect = [(item.id, task_named("summary").gold_answer(item)) for item in items]
    score("perfect summaries", "summhay", path, perfect)
    score("the same by the paper's protocol", "summhay", path, perfect, protocol="paper")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
