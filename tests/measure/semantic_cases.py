"""The labelled cases of the semantic check, each either for tuning or held out.

`DATA/cases/` has the paper's instructions with damaged copies, and o3's drafts. `DRAFTS` is a
folder of model-written instructions, one JSON Lines file a language, each line with an `item`, its
sound `shards`, and `damaged` copies by kind. All of them quote benchmarks, so none ships.
"""

import json
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import sharder
from tests.measure.damage import damaged

# The share of each file's originals that tuning may see.
TUNED = {
    "damaged-shards": 1.0,
    "damaged-shards-2": 0.3,
    "model-drafts": 0.3,
    "english": 0.7,
    "english-tuning": 1.0,
}
TUNED_IN_OTHER_LANGUAGES = 0.5
SOUND = ("none", "sound", "plain")


@dataclass(frozen=True)
class LabelledCase:
    file: str
    label: str
    instruction: sharder.ShardedInstruction

    @property
    def original(self):
        return self.instruction.id.split("~")[0]

    @property
    def sound(self):
        return self.label in SOUND


def cases(data, drafts=None, *, held_out):
    files = [published(data / f"cases/{name}.json") for name in list(TUNED)[:3]]
    files += [written(path) for path in sorted(drafts.glob("*.jsonl"))] if drafts else []
    for found in files:
        originals = sorted(
            {case.original for case in found}, key=lambda id: zlib.crc32(id.encode())
        )
        share = TUNED.get(found[0].file, TUNED_IN_OTHER_LANGUAGES)
        tuned = originals[: int(len(originals) * share + 1e-9)]
        yield from (
            c for c in found if (c.original not in tuned) == held_out and c.label != "unclear"
        )


def small_model_drafts(data):
    """The half that is set aside."""
    found = published(data / "cases/small-model-drafts.json")
    return [case for case in found if zlib.crc32(case.original.encode()) % 2 == 0]


def published(file):
    labels = {r["task_id"]: r.get("damage") or r["label"] for r in json.loads(file.read_text())}
    with tempfile.TemporaryDirectory() as folder:
        sharder.import_paper(file, out=Path(folder) / "cases.jsonl")
        instructions = list(sharder.Dataset(Path(folder) / "cases.jsonl"))
    return [LabelledCase(file.stem, labels[one.id], one) for one in instructions]


def written(file):
    found = []
    for row in map(json.loads, file.read_text().splitlines()):
        for label, texts in ({"none": row["shards"]} | row["damaged"]).items():
            fields = row["item"] | {"id": f"{row['item']['id']}~{label}"}
            shards = [{"text": text} for text in texts]
            found.append(
                LabelledCase(file.stem, label, sharder.ShardedInstruction(**fields, shards=shards))
            )
    return found


def with_each_shard_dropped(found):
    """The cases, and copies of each sound one that lack one shard. Some of those lose nothing."""
    for case in found:
        yield case
        shards = case.instruction.shards
        for index in range(1, len(shards) if case.sound else 0):
            copy = case.instruction.replace(shards=shards[:index] + shards[index + 1 :])
            yield LabelledCase("each dropped", "dropped-words", copy)


def with_scripted_damage(found):
    """The cases, and for each sound English one two more copies, damaged by our own script."""
    for case in found:
        yield case
        instruction = case.instruction
        if case.sound and instruction.language in (None, "en"):
            copies = damaged(instruction.full, instruction.texts)
            # An added negation fits nearly any text, so it is the last choice.
            for label in sorted(copies, key=lambda label: label == "negation added")[:2]:
                shards = tuple(sharder.Shard(text=text) for text in copies[label])
                copy = instruction.replace(id=f"{case.original}~{label}", shards=shards)
                yield LabelledCase("scripted", label, copy)
