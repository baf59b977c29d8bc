"""In which languages the free check catches planted faults: `python -m tests.measure.languages`.

`languages.jsonl` has six model-written problems a language, each with sound shards and four faults
that change no number. Name languages to measure only those.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import sharder
from sharder.validators.semantic.check import semantic_verdict


def cases():
    for line in Path(__file__).with_suffix(".jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        for kind, (at, text) in {"sound": (0, row["shards"][0]), **row["faults"]}.items():
            texts = filter(None, [*row["shards"][:at], text, *row["shards"][at + 1 :]])
            yield (
                kind,
                sharder.ShardedInstruction(
                    id=kind,
                    task="math",
                    full=row["full"],
                    gold={"answer": row["answer"]},
                    language=row["language"],
                    shards=[{"text": one} for one in texts],
                ),
            )


def would_pass(instruction):
    findings = semantic_verdict(instruction).findings
    return all(one.severity == "warning" or one.kind == "language" for one in findings)


if __name__ == "__main__":
    passed = defaultdict(Counter)
    for kind, instruction in cases():
        if instruction.language in (sys.argv[1:] or [instruction.language]):
            passed[instruction.language][kind] += would_pass(instruction)
    for language, counts in passed.items():
        sound = counts.pop("sound")
        print(language, f"sound passed {sound}, faults passed {dict(+counts)}")
