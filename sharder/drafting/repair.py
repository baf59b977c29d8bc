"""Handing a draft's faults back to the model that wrote it."""

import logging

from sharder.drafting.llm import ModelDrafter
from sharder.errors import RequestRefused, Unshardable
from sharder.models.structured import BadReply
from sharder.records import Item, ShardedInstruction
from sharder.validators.checker import Checker

log = logging.getLogger(__name__)


async def draft_and_repair(
    item: Item, drafter: ModelDrafter, checker: Checker, repairs: int
) -> ShardedInstruction:
    """The best of the drafts. It may still fail a check, and is then left for review."""
    try:
        first = await drafter.draft(item)
    except BadReply as error:
        log.warning("%s: %s", item.id, error)
        raise Unshardable("the model kept breaking the format") from error
    drafts = [await checker.check(first, only_missing=True)]
    # A repair pulls the wording back towards the original's, so a mere doubt buys none.
    while drafts[-1].flagged and len(drafts) <= repairs:
        try:
            draft = await drafter.redraft(drafts[-1], drafts[-1].errors)
        except (BadReply, RequestRefused):
            break
        if any(draft.texts == earlier.texts for earlier in drafts):
            break  # asking again would only bring the same answer
        drafts.append(await checker.check(draft, only_missing=True))
    best = min(drafts, key=_badness)
    return best.replace(origin=best.origin and best.origin.replace(tries=len(drafts)))


def _badness(draft: ShardedInstruction) -> tuple[bool, bool, int, int, int]:
    """A draft that got as far as a later check is better than one that failed an earlier one."""
    counts = -len(draft.standing), len(draft.errors), len(draft.findings)
    return draft.flagged, draft.undecided, *counts
