"""A large run, written directly: two models, five settings, ten repeats, five shards."""

import random
import sqlite3
from contextlib import closing
from itertools import product

from sharder.benchmark.runs.folder import Run, Snapshot
from sharder.benchmark.runs.manifest import Plan, RunManifest
from sharder.benchmark.simulation.conversation import Conversation, Trial, Turn, Utterance
from sharder.benchmark.simulation.episode import system_prompt
from sharder.benchmark.simulation.recipe import Conditions
from sharder.benchmark.simulation.registry import FIVE
from sharder.jobs.grader import Grade
from sharder.models.base import Reply
from sharder.models.budget import Usage
from sharder.models.receipts import Receipt
from sharder.records import Shard, ShardedInstruction
from sharder.store.cache import Cache
from sharder.tasks.registry import task_named

MODELS, REPEATS, SHARDS = ("first", "second"), 10, 5
SENTENCE = "Adding up the crates that have been mentioned so far gives a running total. "
USAGE = {"assistant": Usage(requests=1, input_tokens=400, output_tokens=200, cost=0.001)}


def write_run(folder, conversations):
    """Replies have 800 characters on average, and each has its receipt."""
    count = conversations // (len(MODELS) * len(FIVE) * REPEATS)
    instructions = [_instruction(number) for number in range(count)]
    plan = Plan(models=MODELS, settings=FIVE, runs=REPEATS, ids=tuple(i.id for i in instructions))
    run, rng = Run(folder), random.Random(0)
    with run.writing() as writer, Cache(run.requests_file):
        tasks = {"math": task_named("math").version}  # or resuming would grade it all again
        run.save_manifest(RunManifest(conditions=Conditions(), tasks=tasks, plans=(plan,)))
        with closing(sqlite3.connect(run.requests_file)) as db, db:
            for instruction in instructions:
                writer.add(
                    Snapshot(
                        instruction=instruction, system=system_prompt(instruction, Conditions())
                    )
                )
                for conversation in _conversations(instruction, rng):
                    writer.add(conversation)
                    db.executemany("INSERT INTO results VALUES (?, ?)", _receipts(conversation))
    return run


def _instruction(number):
    texts = ["How many crates?", *(f"Van {n} has {number + 7 * n} crates." for n in range(1, 5))]
    sums = "+".join(str(number + 7 * n) for n in range(1, 5))
    return ShardedInstruction(
        id=f"crates/{number}",
        task="math",
        full=" ".join(texts),
        gold={"answer": str(4 * number + 70), "solution": sums},
        shards=tuple(Shard(text=text) for text in texts),
    )


def _conversations(instruction, rng):
    about = {"id": instruction.id, "content": instruction.content, "task": instruction.task}
    for model, repeat in product(MODELS, range(REPEATS)):
        sharded = _turns(instruction, rng, range(1, SHARDS + 1))
        for setting in FIVE:
            shards = range(1, SHARDS + 1) if setting == "snowball" else [SHARDS]
            own = sharded if setting == "sharded" else _turns(instruction, rng, shards)
            earlier = sharded if setting == "recap" else []
            yield Conversation(
                trial=Trial(**about, model=model, setting=setting, repeat=repeat),
                score=own[-1].grade.score,
                stop="solved" if own[-1].grade.score else "exhausted",
                turns=(*earlier, *own),
                inherited=len(earlier),
                usage=USAGE,
            )


def _turns(instruction, rng, shards):
    turns = []
    for shard in shards:
        right = shard == SHARDS and rng.random() < 0.6
        grade = Grade(kind="answer_attempt", answer=str(shard), score=100.0 * right)
        if shard < SHARDS and rng.random() < 0.5:
            grade = Grade(kind="clarification")
        user = Utterance(text=instruction.texts[shard - 1], shards=(shard,))
        turns.append(Turn(user=user, reply=SENTENCE * rng.randint(1, 20), grade=grade))
    return turns


def _receipts(conversation):
    trial = conversation.trial
    for number, turn in enumerate(conversation.own_turns):
        reply = Reply(raw=turn.reply, input_tokens=400, output_tokens=200, cost=0.001)
        receipt = Receipt(role="assistant", model=trial.model, charged=0.001, reply=reply)
        yield f"{trial.key}{number}", receipt.model_dump_json()
