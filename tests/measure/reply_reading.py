"""How well rules read replies, with no judge: `python -m tests.measure.reply_reading ../shared`.

The replies to some problems, or every third case of a kind, are set aside: `--errors` never
shows them.
"""

import asyncio
import json
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from sharder.errors import SharderError
from sharder.jobs.grader import Grader
from sharder.records import Item
from sharder.sources.base import Selection
from sharder.sources.loading import SourceReader
from sharder.store.attachments import Attachments
from sharder.store.cache import Cache
from sharder.support.progress import Progress
from sharder.tasks.base import Scoring
from sharder.tasks.general.choice import with_options
from tests.conftest import read_lines


def by_number(cases):
    """Whole problems are set aside, since the replies to one are much alike."""
    return [case | {"aside": int(case["id"].rpartition("/")[2]) % 3 == 0} for case in cases]


def latex(shared, files):
    rows = read_lines(shared / "benchmarks/math500.jsonl")
    for case in by_number(read_lines(shared / "cases/latex-replies.jsonl")):
        row = rows[int(case["id"].rpartition("/")[2])]
        gold = {"answer": row["answer"]}
        yield case, Item(id=case["id"], task="latex", full=row["problem"], gold=gold)


def choice(shared, files):
    rows = {f"custom/{row['id']}": row for row in read_lines(shared / "benchmarks/mmlu_pro.jsonl")}
    for case in by_number(read_lines(shared / "cases/choice-replies.jsonl")):
        row = rows[case["id"]]
        full = with_options(row["question"], row["options"])
        yield case, Item(id=case["id"], task="choice", full=full, gold={"answer": row["answer"]})


def odd(shared, files, name="odd-replies"):
    seen = Counter()
    for case in read_lines(shared / f"cases/{name}.jsonl"):
        seen[case["kind"]] += 1
        path, selection = shared / "sources" / case["source"], {"ids": frozenset([case["id"]])}
        if "row" in case:
            path, selection["options"] = files.folder / "row.jsonl", {"scorer": case["scorer"]}
            path.write_text(json.dumps(case["row"]) + "\n")
        selection = Selection(**selection)
        try:
            (item,) = SourceReader.find(case["source"], selection, path, False, Progress()).read(
                files
            )
            item = item.replace(language=case.get("language", item.language))
        except SharderError as error:
            item = error
        yield case | {"aside": seen[case["kind"]] % 3 == 0}, item


def odd_2(shared, files):
    return odd(shared, files, "odd-replies-2")


async def measure(name, pairs, files):
    counts = defaultdict(Counter)
    with Cache() as scores:
        grader = Grader(Scoring(files), scores)
        for case, item in pairs:
            try:
                grade = await grader.grade(item, case["reply"]) if isinstance(item, Item) else None
            except SharderError as error:
                grade, item = None, error
            wrong = grade is None or (grade.score == 100) != case["right"]
            sure = grade is not None and grade.by == "rule"
            for part in ("all", "set aside" if case["aside"] else "the rest"):
                counts[part].update(replies=1, misgraded=wrong, sure=sure, both=wrong and sure)
                counts[part].update(errors=grade is None)
            if wrong and not case["aside"] and "--errors" in sys.argv:
                print(f"  {case['id']} {case['reply'][-200:]!r}: {grade or item}")
    for part, count in sorted(counts.items()):
        print(
            f"{name}, {part}: {count['misgraded']} of {count['replies']} misgraded, "
            f"{count['both']} of them as sure and {count['errors']} with an error for a score; "
            f"unsure of {1 - count['sure'] / count['replies']:.1%}"
        )


def main(shared):
    with tempfile.TemporaryDirectory() as folder:
        files = Attachments(Path(folder), [shared / "sources"])
        for cases in (latex, choice, odd, odd_2):
            asyncio.run(measure(cases.__name__, cases(shared, files), files))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
