"""Does `explain` find a planted cause? `python -m tests.measure.planted_causes [SEED]`."""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

import sharder
from tests.support.lost_assistants import WITH_A_TURN, WITH_NO_TURN, ByChance, write_crates

CONVERSATIONS = 100


class Served(sharder.Model):
    name = "planted"

    def __init__(self, assistant):
        self.assistant = assistant

    async def complete(self, request):
        return sharder.Reply.of(self.assistant(request.messages))


def explained(assistant, count):
    with tempfile.TemporaryDirectory() as folder:
        size = int(count / (assistant.noise if type(assistant) is ByChance else 0.6)) + 20
        dataset, model = write_crates(Path(folder, "crates.jsonl"), size), Served(assistant)
        settings, one_by_one = ["full", "sharded"], sharder.Resources(1)
        experiment = sharder.Experiment(
            dataset, model, settings=settings, runs=1, out=Path(folder, "run")
        )
        run = sharder.evaluate(experiment, one_by_one)
        options = sharder.Explaining(models=model, sample=count)
        return [one.explanation for one in sharder.explain(run, options, one_by_one).explained]


def measure(kind, noise, luck, seed):
    turns, found = WITH_A_TURN.get(kind, [None]), []
    for turn in turns:
        assistant = kind(turn, noise, luck, f"{seed}/{turn}")
        found += [(turn, one) for one in explained(assistant, CONVERSATIONS // len(turns))]
    right = fmean((one.turn, one.cause) == (turn, kind.cause) for turn, one in found)
    unclear = fmean(one.cause == "unclear" for _, one in found)
    blamed = fmean(one.turn is not None for _, one in found)
    requests = fmean(one.requests for _, one in found)
    print(
        f"{kind.cause:24} noise {noise:.0%} luck {luck:.0%}: {len(found)} conversations, "
        f"right {right:.0%}, unclear {unclear:.0%}, given a turn {blamed:.0%}, "
        f"{requests:.1f} requests",
        flush=True,
    )


if __name__ == "__main__":
    seed = sys.argv[1] if sys.argv[1:] else "0"
    for noise, luck in ((0, 0), (0.2, 0), (0.2, 0.2)):
        for kind in (*WITH_A_TURN, *WITH_NO_TURN[:-1]):
            measure(kind, noise, luck, seed)
    for noise in (0.2, 0.35, 0.5):
        measure(ByChance, noise, 0, seed)
