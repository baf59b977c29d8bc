"""Only the summary task needs a neural model to grade, and only if it has no judge."""

import subprocess
import sys

from tests.conftest import ROOT

PROGRAM = """
import asyncio, sys
from pathlib import Path
import sharder
from tests.tasks.inside import TASKS, Attachments, Item, Scoring, task_named

def own(task, **gold):
    return Item(id=task, task=task, full="Which?\\nA. 2\\nB. 3", gold=gold), Attachments(Path())

def always(row, reply):
    return True

class Judge:
    async def complete(self, request):
        return sharder.Reply(raw='{"reason": "", "correct": true}')

sets = map(sharder.Dataset, sorted(Path(sys.argv[1]).glob("*-starter.jsonl")))
cases = [(next(iter(dataset)), dataset.files) for dataset in sets] + [
    own("latex", answer="1/2 + x"), own("choice", answer="A"), own("exact", answers=["2"]),
    own("bleu", references=["It is 2."]), own("judged", references=["It is 2.\\nSurely."]),
    own("function", scorer="__main__:always", row={}),
]
others = {"summary", "environment"}  # one needs torch, and the other grades no reply
cases = {item.task: (item, files) for item, files in cases if item.task not in others}
assert cases.keys() == TASKS.keys() - others
for name, (item, files) in cases.items():
    task, scoring = task_named(name), Scoring(files, Judge(), scorers=["__main__:always"])
    task.prepare(item, scoring)
    reply = task.unwrap(item, task.gold_answer(item))
    asyncio.run(task.score(item, task.extract(item, reply).answer or reply, scoring))
    assert not {"torch", "transformers"} & sys.modules.keys(), name
"""


def test_grading_imports_no_torch():
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{PROGRAM}"
    subprocess.run([sys.executable, "-c", program, ROOT / "data/sharded"], check=True)
