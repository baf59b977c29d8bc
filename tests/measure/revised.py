"""How many instructions can Revised play? `python -m tests.measure.revised DATASET...`.

For math it also hides the worked solution, and counts how many of the numbers that are then
chosen the solution really uses.
"""

import sys
from collections import Counter, defaultdict

from sharder import open_dataset
from sharder.tasks.registry import task_of
from sharder.text.values import states


def measure(dataset):
    counts = defaultdict(Counter)
    for one in dataset:
        possible, count = task_of(one).mistakes(one, dataset.files), counts[one.task]
        count["instructions"] += 1
        count["playable"] += bool(possible)
        if one.task == "math" and one.gold.get("solution"):
            count["with a known stale result"] += any(revision.traces for revision in possible)
            blind = one.replace(gold={"answer": one.gold["answer"]})
            chosen = {revision.right for revision in task_of(one).mistakes(blind, dataset.files)}
            used = "; ".join(task_of(one).needs(one))
            count["numbers chosen without the solution"] += len(chosen)
            count["of them in the solution"] += sum(states(used, value) for value in chosen)
    return counts


if __name__ == "__main__":
    for name in sys.argv[1:]:
        for task, count in measure(open_dataset(name)).items():
            print(f"{name}, {task}:", ", ".join(f"{n} {what}" for what, n in count.items()))
