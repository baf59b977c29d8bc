"""Whether the named sentence matters on fresh samples: `python -m tests.measure.rescues RUN...`.

On a copy of each explained run, at temperature 0.7, it plays each conversation that has a named
sentence again: without that sentence, and without a random other one of the same reply.
"""

import random
import shutil
import sys
import tempfile
from collections import Counter

import sharder
from sharder.benchmark.explaining.lost import is_rescued
from sharder.benchmark.explaining.passages import Passages
from sharder.benchmark.explaining.search import Part
from sharder.jobs.units import Unit
from sharder.workflows.replaying import Replay, Replaying

SAMPLES, FIRST_NUMBER = 3, 1000


def forks(parent, why):
    """With no other sentence in that reply, there is nothing to compare with."""
    if not why.span:
        return {}
    passages = Passages(parent.turns, why.turn, "")
    parts = (Part(at, at + 1) for at in range(len(passages.suspicion)))
    others = [one for one in parts if not why.span[0] <= passages.span(one)[0] < why.span[1]]
    if not others:
        return {"the whole reply": why.rescue}
    other = random.Random(parent.trial.id).choice(others)
    return {"named": why.rescue, "random": why.rescue.replace(reply=passages.without(other))}


def measure(folder):
    replay, outcomes = Replay(folder, Replaying(same_models=True)), Counter()
    conditions = replay.manifest.conditions.replace(temperature=0.7)
    replay.manifest = replay.manifest.replace(conditions=conditions)
    explained = list(filter(None, map(replay.branches.explained, replay.run.conversations())))
    print(folder, Counter(one.explanation.cause.value for one in explained))
    print("requests", sum(one.explanation.requests for one in explained), flush=True)
    tries = [
        (one, name, fork, FIRST_NUMBER + number)
        for one in explained
        for name, fork in forks(one.conversation, one.explanation).items()
        for number in range(SAMPLES)
    ]

    async def play(attempt):
        one, name, fork, number = attempt
        score = (await replay.branch(one.conversation, "fork", fork, number)).score
        lost = one.conversation.score, one.explanation.loss
        outcomes[name, score if score is None else is_rescued(score, *lost)] += 1

    with replay.playing([one.conversation for one in explained], sharder.Resources()) as job:
        job.run("Sampling", (Unit(one[1], one) for one in tries), play, len(tries))
    print(sorted(outcomes.items(), key=str), flush=True)


if __name__ == "__main__":
    for run in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(shutil.copytree(run, f"{scratch}/run"))
