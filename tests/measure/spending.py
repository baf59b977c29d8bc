"""What experiments cost.

python -m tests.measure.spending reuse        what a follow-up sends to a loopback server
python -m tests.measure.spending paper FILE   the paper's experiment, as `--dry-run` estimates it

FILE has instructions of the paper's release. Each task's figures are scaled to the paper's count.
"""

import contextlib
import json
import logging
import sys
import tempfile
from collections import Counter
from itertools import cycle
from pathlib import Path

import sharder
from tests.measure.load import answer
from tests.support.chat_server import ChatServer, said
from tests.support.shop import write_shop

INSTRUCTIONS = {
    "code": 100,
    "database": 107,
    "actions": 105,
    "math": 103,
    "data2text": 120,
    "summary": 92,
}
PLAIN = {"reasoning_effort": "none"}


def reuse():
    """Five-shard instructions that are never answered right, and no two replies alike."""

    def sent(title, **options):
        server.requests.clear()
        model = sharder.ModelSpec("guesses", server.url)
        result = sharder.evaluate(sharder.Experiment(["shop"], [model], **options))
        asked = server.requests_to("guesses")
        texts = [json.dumps(body) for body in asked]
        reused = result.reused.get("assistant")
        print(
            f"{title}: {len(asked):,} sent to the assistant, {reused.requests if reused else 0:,} "
            f"reused; {sum(len(said(body)) == 1 for body in asked)} of those sent are single-turn, "
            f"and {sum(text in earlier for text in texts)} had been sent before"
        )
        earlier.update(texts)

    write_shop(10)
    with ChatServer(answer) as server:
        earlier = set()
        sent("The first run")
        sent("--final-turn", recipe=sharder.Recipe(final_turn=True))
        sent("--user-model", user=sharder.ModelSpec("user", server.url))


def paper(file):
    """One model in Full, Concat and Sharded, with ten repeats."""
    model, helper = (sharder.ModelSpec(name, params=PLAIN) for name in ("gpt-6-sol", "gpt-6-luna"))
    dataset = sharder.import_paper(file).dataset
    ways = {
        "the paper's protocol": (
            {"user": helper, "recipe": sharder.Recipe(protocol="paper")},
            False,
        ),
        "the defaults": ({}, False),
        "--batch": ({}, True),
    }
    for title, (options, batch) in ways.items():
        requests, dollars = Counter(), Counter()
        for task, count in INSTRUCTIONS.items():
            ids = [one.id for one in dataset if one.task == task]
            experiment = sharder.Experiment(
                [dataset],
                [model],
                settings=["full", "concat", "sharded"],
                ids=ids,
                include_undecided=True,
                judge=helper if options or task == "summary" else None,  # which rules cannot score
                **options,
            )
            for (role, _), used in sharder.estimate_evaluation(experiment, batch=batch).items():
                requests[role] += used.requests * count / len(ids)
                dollars[role] += used.cost * count / len(ids)
        roles = ", ".join(f"{role} {n:,.0f} (${dollars[role]:.2f})" for role, n in requests.items())
        print(f"{title}: {requests.total():,.0f} requests, ${dollars.total():.0f}; {roles}")
    _headline(dataset, model, helper)


def _headline(dataset, model, helper):
    """Its loss to within 3 points, on copies of these instructions as many as the paper's."""
    with sharder.Dataset("copies.jsonl") as copies:
        for task, count in INSTRUCTIONS.items():
            own = cycle(one for one in dataset if one.task == task)
            copies.add(*(next(own).replace(id=f"{task}/{number}") for number in range(count)))
    options = {"user": helper, "judge": helper, "recipe": sharder.Recipe(protocol="paper")}
    experiment = sharder.Experiment(copies, model, precision=3, include_undecided=True, **options)
    used = sharder.estimate_evaluation(experiment).values()
    requests, dollars = sum(one.requests for one in used), sum(one.cost for one in used)
    print(f"--precision 3 in the paper's protocol: {requests:,} requests, ${dollars:.0f}")


if __name__ == "__main__":
    logging.disable()
    files = [Path(name).resolve() for name in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        {"reuse": reuse, "paper": paper}[sys.argv[1]](*files)
