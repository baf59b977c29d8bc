"""Drafting with no model. The rules themselves belong to each task."""

from sharder.errors import Unshardable
from sharder.records import Item, Origin, ShardedInstruction
from sharder.store.readiness import is_blank
from sharder.support.limits import MAX_SHARDS, MIN_SHARDS
from sharder.tasks.registry import task_named

TOO_FEW = f"fewer than {MIN_SHARDS} shards"


def draft_by_rule(item: Item) -> ShardedInstruction:
    """Raises `Unshardable`."""
    shards = [one for one in task_named(item.task).shard_by_rule(item) if not is_blank(one.text)]
    if len(shards) < MIN_SHARDS:
        raise Unshardable(TOO_FEW)
    if len(shards) > MAX_SHARDS:
        raise Unshardable(f"more than {MAX_SHARDS} shards")
    return ShardedInstruction.drafted(item, shards, Origin(drafter="rules"))
