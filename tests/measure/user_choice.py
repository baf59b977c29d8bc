"""Does the free user send the shard that answers? `python -m tests.measure.user_choice`.

A model wrote and labelled the questions. Each is asked after the intent, and shard 0 means that
none answers. Tune on the even lines of `questions.jsonl` and on `questions_tuning.jsonl`. The odd
lines and `questions_set_aside.jsonl` are held out: do not read their errors.
"""

import asyncio
import json
from collections import defaultdict
from pathlib import Path

from sharder.benchmark.simulation.conversation import Turn, Utterance
from sharder.benchmark.simulation.user import VerbatimUser
from sharder.jobs.grader import Grade

UNANSWERED = "no shard answers"


def cases_in(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


SETS = {
    "even lines": cases_in("questions.jsonl")[::2],
    "tuning": cases_in("questions_tuning.jsonl"),
    "odd lines": cases_in("questions.jsonl")[1::2],
    "set aside": cases_in("questions_set_aside.jsonl"),
}


async def chosen(shards, question):
    intent = Utterance(text=shards[0], shards=(1,))
    turn = Turn(user=intent, reply=question, grade=Grade(kind="clarification"))
    return (await VerbatimUser().speak(shards, [turn], "")).shards[0]


async def choices(cases):
    """For each language, the shard that was sent for each question, and the one that was due."""
    found = defaultdict(list)
    for case in cases:
        for ask in case["asks"]:
            group = case.get("language", "en") if ask["shard"] else UNANSWERED
            found[group].append((await chosen(case["shards"], ask["question"]), ask["shard"] or 2))
    return found


async def main():
    for name, cases in SETS.items():
        for group, pairs in (await choices(cases)).items():
            right = sum(sent == due for sent, due in pairs)
            in_order = sum(due == 2 for _, due in pairs)
            print(f"{name}, {group}: {right} of {len(pairs)}; always the next shard: {in_order}")


if __name__ == "__main__":
    asyncio.run(main())
