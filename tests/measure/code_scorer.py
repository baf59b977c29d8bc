"""HumanEval's own solutions through the scorer: `python -m tests.measure.code_scorer ../shared`."""

import re
import sys
import time
from pathlib import Path

from sharder.jobs.options import Resources
from sharder.store.rows import read_rows
from sharder.workflows.score_replies import score_replies


def forms(row):
    whole = row["prompt"] + row["canonical_solution"]
    renamed = re.sub(rf"(?<![\w.]){row['entry_point']}(?=\()", "my_answer", whole)
    return {
        "as given": f"Here it is:\n\n```python\n{whole}```\nThat should do it.",
        "renamed": f"```python\n{renamed}```",
        "unfenced": whole,
        "unfenced, in prose": f"Here it is:\n\n{renamed}\nThat should do it.",
        "body alone": row["canonical_solution"],
    }


def busy_seconds():
    """The CPU time of the whole machine, since the sandbox's processes are not our children."""
    stat = Path("/proc/stat")
    return sum(map(int, stat.read_text().split()[1:4])) / 100 if stat.exists() else float("nan")


def main(shared):
    path = shared / "sources" / "humaneval" / "HumanEval.jsonl.gz"
    rows = {row.fields["task_id"].lower(): forms(row.fields) for row in read_rows(path)}
    for form in rows["humaneval/0"]:
        replies = [(id, replies[form]) for id, replies in rows.items()]
        started, busy = time.perf_counter(), busy_seconds()
        results = score_replies("humaneval", replies, path=path, resources=Resources(1)).replies
        wall, cpu = time.perf_counter() - started, busy_seconds() - busy
        failed = [r for r in results if not r.grade or r.grade.score != 100]
        print(
            f"{form}: {len(results) - len(failed)} of {len(results)} score 100; per answer, one at "
            f"a time, {1000 * wall / len(results):.0f} ms ({1000 * cpu / len(results):.0f} ms of "
            "the machine's CPU)"
        )
        for result in failed[:10]:
            print(" ", result.id, result.error or result.grade.explanation or result.grade.kind)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
