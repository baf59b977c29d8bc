"""A large run, written as format 2 stores it: two models, five settings, ten repeats."""

import json
import random
import sqlite3
from contextlib import closing
from itertools import product

import sharder
from tests.support.internals import task_named

MODELS, REPEATS, SHARDS = ("first", "second"), 10, 5
SETTINGS = ("full", "concat", "sharded", "recap", "snowball")
SENTENCE = "Adding up the crates that have been mentioned so far gives a running total. "
SPENT = {"input_tokens": 400, "output_tokens": 200, "cost": 0.001}


def write_run(folder, conversations):
    """Replies have 800 characters on average, and each has its receipt."""
    count = conversations // (len(MODELS) * len(SETTINGS) * REPEATS)
    instructions, rng = [_instruction(number) for number in range(count)], random.Random(0)
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps(_manifest(instructions)))
    with (
        (folder / "instructions.jsonl").open("w") as snapshots,
        (folder / "conversations.jsonl").open("w") as log,
        closing(sqlite3.connect(folder / "requests.sqlite")) as db,
        db,
    ):
        db.execute("CREATE TABLE results (key TEXT PRIMARY KEY, value TEXT)")
        for instruction in instructions:
            system = task_named("math").system_prompt(instruction.question())
            snapshot = {"instruction": instruction.model_dump(mode="json"), "system": system}
            print(json.dumps(snapshot), file=snapshots)
            for conversation in _conversations(instruction, rng):
                print(json.dumps(conversation), file=log)
                db.executemany("INSERT INTO results VALUES (?, ?)", _receipts(conversation))
    return sharder.Run(folder)


def _manifest(instructions):
    ids = [instruction.id for instruction in instructions]
    return {
        "format": 2,
        "conditions": {},
        "tasks": {"math": task_named("math").version},  # or resuming would grade it all again
        "plans": [{"models": MODELS, "settings": SETTINGS, "runs": REPEATS, "ids": ids}],
    }


def _instruction(number):
    texts = ["How many crates?", *(f"Van {n} has {number + 7 * n} crates." for n in range(1, 5))]
    sums = "+".join(str(number + 7 * n) for n in range(1, 5))
    return sharder.ShardedInstruction(
        id=f"crates/{number}",
        task="math",
        full=" ".join(texts),
        gold={"answer": str(4 * number + 70), "solution": sums},
        shards=[{"text": text} for text in texts],
    )


def _conversations(instruction, rng):
    about = {"id": instruction.id, "content": instruction.content, "task": instruction.task}
    for model, repeat in product(MODELS, range(REPEATS)):
        sharded = _turns(instruction, rng, range(1, SHARDS + 1))
        for setting in SETTINGS:
            shards = range(1, SHARDS + 1) if setting == "snowball" else [SHARDS]
            own = sharded if setting == "sharded" else _turns(instruction, rng, shards)
            earlier = sharded if setting == "recap" else []
            yield {
                "trial": about | {"model": model, "setting": setting, "repeat": repeat},
                "score": (score := own[-1]["grade"]["score"]),
                "stop": "solved" if score else "exhausted",
                "turns": [*earlier, *own],
                "inherited": len(earlier),
                "usage": {"assistant": {"requests": 1, **SPENT}},
            }


def _turns(instruction, rng, shards):
    turns = []
    for shard in shards:
        right = shard == SHARDS and rng.random() < 0.6
        grade = {"kind": "answer_attempt", "answer": str(shard), "score": 100.0 * right}
        if shard < SHARDS and rng.random() < 0.5:
            grade = {"kind": "clarification"}
        user = {"text": instruction.texts[shard - 1], "shards": [shard]}
        reply = SENTENCE * rng.randint(1, 20)
        turns.append({"user": user, "reply": reply, "reasoning": "", "grade": grade})
    return turns


def _receipts(conversation):
    trial = conversation["trial"]
    for number, turn in enumerate(conversation["turns"][conversation["inherited"] :]):
        receipt = {"role": "assistant", "model": trial["model"], "charged": SPENT["cost"]}
        receipt["reply"] = {"raw": turn["reply"], **SPENT}
        yield str((*trial.values(), number)), json.dumps(receipt)
