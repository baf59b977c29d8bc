"""What the tests of the two scripted tasks share."""

from sharder import Shard
from tests.sources import reading
from tests.support.drafts import drafted
from tests.support.internals import task_named


def read(source, path=None, **selection):
    return reading.read(source, path, starter=path is None, **selection)


def sharded(item):
    return drafted(item, task_named(item.task).shard_by_rule(item))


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
