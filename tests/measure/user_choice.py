"""Does the embedded user send the shard that answers? `python -m tests.measure.user_choice`.

Each question in `questions.jsonl`, which a model wrote and labelled, is asked after the intent.
The even lines are for tuning, and the odd ones are held out.
"""

import asyncio
import json
from pathlib import Path

from sharder.benchmark.simulation.conversation import Turn, Utterance
from sharder.benchmark.simulation.user import VerbatimUser
from sharder.jobs.grader import Grade

LINES = Path(__file__).with_name("questions.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


async def chosen(shards, question):
    intent = Utterance(text=shards[0], shards=(1,))
    turn = Turn(user=intent, reply=question, grade=Grade(kind="clarification"))
    return (await VerbatimUser().speak(shards, [turn], "")).shards[0]


async def main():
    for half, cases in (("tuned on", CASES[::2]), ("held out", CASES[1::2])):
        asks = [(case["shards"], ask) for case in cases for ask in case["asks"] if ask["shard"]]
        right = [await chosen(shards, ask["question"]) == ask["shard"] for shards, ask in asks]
        in_order = sum(ask["shard"] == 2 for _, ask in asks)
        print(f"{half}: {sum(right)} of {len(asks)}; always the next shard would get {in_order}")


if __name__ == "__main__":
    asyncio.run(main())
