"""Time and memory at ten times the usual size: `python -m tests.measure.growth`."""

import contextlib
import tempfile
import time
import tracemalloc
from pathlib import Path

import sharder
from sharder.drafting.drafters import draft_by_rule
from sharder.tasks.registry import task_named
from sharder.validators.free import run_free_checks
from tests.support.shop import write_shop

REPLIES = {
    "math": "She sells 12 * 3 = 36 pears, so the total is **36**.\n",
    "database": "Here is a try:\n```sql\nSELECT a FROM t WHERE b > 3;\n```\n",
    "actions": "Calling [weather(city='Oslo', days=3)] now.\n",
    "code": "A draft:\n```python\ndef f(x):\n    return x + 1\n```\n",
}


def drafting(scale):
    facts = " ".join(f"Crate {100 + n} holds {900 + n} pears." for n in range(6 * scale))
    item = sharder.Item(id="x", task="math", full=f"{facts} How many pears?", gold={"answer": "1"})
    return lambda: run_free_checks(draft_by_rule(item))


def reading(task):
    question = sharder.Question(
        id="x", task=task, full="How many?", context={"schema": "", "functions": []}
    )
    return lambda scale: lambda: task_named(task).extract(question, REPLIES[task] * 50 * scale)


def opening(scale):
    path = write_shop(600 * scale, Path(f"{scale}.jsonl")).path
    return lambda: sum(1 for _ in sharder.Dataset(path))


def cost(work):
    work()
    start = time.process_time()
    for _ in range(3):
        work()
    seconds = (time.process_time() - start) / 3
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


if __name__ == "__main__":
    jobs = {"drafting and checking 6 facts": drafting, "reading 600 instructions": opening}
    jobs |= {f"reading a 2 to 3 kB {task} reply": reading(task) for task in REPLIES}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, job in jobs.items():
            (usual, small), (tenfold, large) = cost(job(1)), cost(job(10))
            growth = f"{tenfold / usual:.0f} × the time and {large / small:.0f} × the memory"
            print(f"{name}: {1000 * usual:.1f} ms; tenfold, {growth}")
