"""What the tests of the two scripted tasks share."""

from pathlib import Path

from sharder.records import Origin, Shard, ShardedInstruction
from sharder.sources.base import Selection
from sharder.sources.loading import SourceReader
from sharder.store.attachments import Attachments
from sharder.store.rows import Row
from sharder.tasks.registry import task_named

FILES = Attachments(Path("files"))


def read(source, path=None, **selection):
    reader = SourceReader.find(source, Selection(**selection), path, starter=path is None)
    return list(reader.read(FILES))


def sharded(item):
    shards = task_named(item.task).shard_by_rule(item)
    return ShardedInstruction.drafted(item, shards, Origin(drafter="rules"))


def audited(instruction, texts=None):
    """The findings on an instruction, with these shards in place of its own."""
    if texts is not None:
        instruction = instruction.replace(shards=tuple(Shard(text=text) for text in texts))
    return task_named(instruction.task).audit(instruction)


def errors(findings):
    return [(each.kind, each.shard) for each in findings if each.severity == "error"]


def edited(instruction, shard, old, new):
    texts = instruction.texts
    assert old in texts[shard - 1]
    texts[shard - 1] = texts[shard - 1].replace(old, new, 1)
    return texts


def exported(instruction):
    shards = [{"shard": text} for text in instruction.texts]
    own = task_named(instruction.task).to_paper(instruction, FILES)
    return {"task_id": instruction.id, "task": instruction.task, "shards": shards} | own


def imported(row):
    return task_named(row["task"]).from_paper(Row(Path("rows"), 1, 0, row), row["shards"], FILES)
