"""Joining reviewers' copies of a dataset, and how far the reviewers agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import combinations
from os import PathLike, fspath
from statistics import fmean

from sharder.errors import FileError
from sharder.records import Review, ShardedInstruction, Verdict, with_what_each_saw
from sharder.review.decisions import only_a_copy
from sharder.store import places
from sharder.store.dataset import Dataset
from sharder.store.readiness import blank_part
from sharder.workflows.open_dataset import DatasetLike, is_dataset, open_dataset

# The time of an edit in the file is unknown. A fixed one gives it the same key in every merge.
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Agreement:
    instructions: int
    """How many have two or more independent reviews."""
    share: float | None
    """Of the pairs of an instruction's reviewers, how many agree, on average: from 0 to 1."""
    alpha: float | None
    """Krippendorff's, for nominal values. Null if all say the same, which chance would too."""


@dataclass(frozen=True)
class Merged:
    added: int
    """How many reviews the dataset did not have."""
    disputed: list[str]
    agreement: Agreement


def merge_reviews(dataset: DatasetLike, copies: DatasetLike | Iterable[DatasetLike]) -> Merged:
    """Take the reviews and edits of the copies into `dataset`: all of them, or on an error none."""
    ours = open_dataset(dataset)
    if places.hub_name(ours.path):
        raise only_a_copy(str(ours.path))
    ours.refresh()
    theirs = defaultdict[str, list[ShardedInstruction]](list)
    for copy in [copies] if isinstance(copies, str | PathLike | Dataset) else copies:
        for instruction in _changed_in(_open_copy(copy), ours):
            theirs[instruction.id].append(instruction)
    had = sum(len(_keys(ours[id])) for id in theirs)
    with ours:
        joined = ours.update_all({id: partial(_join, others) for id, others in theirs.items()})
    added = sum(len(_keys(one)) for one in joined) - had
    return Merged(added, [one.id for one in ours if one.dispute], _agreement(ours))


def _open_copy(copy: DatasetLike) -> Dataset:
    """It is never closed, since that would move its journal into its file."""
    if isinstance(copy, Dataset):
        return Dataset(copy.path)
    if (name := fspath(copy)).startswith(places.HUB):
        raise FileError(name, "a published dataset does not say who reviewed it; merge the files")
    if not is_dataset(name):
        raise FileError(name, "there is no such file; name each copy's .jsonl file")
    return open_dataset(name)


def _changed_in(copy: Dataset, ours: Dataset) -> list[ShardedInstruction]:
    """The instructions that may bring something. Raises if one of them has no place in `ours`."""
    if not len(copy):
        raise FileError(copy.path, "it has no instructions, so nothing was merged")
    changed, unfit = [], dict[str, str]()
    for theirs in copy:
        if (own := ours.get(theirs.id)) is None:
            unfit[theirs.id] = f"is not in {ours.path}"
        elif theirs != own and (why := _why_unfit(theirs, own)):
            unfit[theirs.id] = why
        elif theirs != own:
            changed.append(theirs)
    if len(unfit) < len(copy):  # where the dataset has moved on, an idle line is no obstacle
        unfit = {id: why for id, why in unfit.items() if not _is_idle(copy[id], ours.get(id))}
    if unfit:
        (id, why), *more = unfit.items()
        others = f", and {len(more):,} more of its {len(copy):,} do not fit" * bool(more)
        raise FileError(
            copy.path,
            f"{id} {why}{others}. Nothing was merged. If this is a copy of {ours.name}, "
            "make such lines match, or delete them from it",
        )
    return changed


def _why_unfit(theirs: ShardedInstruction, own: ShardedInstruction) -> str | None:
    if theirs.replace(shards=own.shards).content != own.content:
        return "has another original, gold answer or context than in the dataset"
    if (part := blank_part(theirs)) and theirs.content != own.content:
        return f"has nothing in {part}"
    drafts = [one.origin and one.origin.content for one in (theirs, own)]
    if all(drafts) and _lineage(theirs).isdisjoint(_lineage(own)):
        return "is another draft than in the dataset"
    return None


def _lineage(instruction: ShardedInstruction) -> set[str | None]:
    origin = instruction.origin
    return {*instruction.versions, origin.content if origin else None}


def _is_idle(theirs: ShardedInstruction, own: ShardedInstruction | None) -> bool:
    """Whether it has no edit or review that `own` lacks."""
    if own is None or not _keys(theirs) <= _keys(own):
        return False
    return not theirs.edited or theirs.content in {one.content for one in own.reviews}


def _keys(instruction: ShardedInstruction) -> set[str]:
    return {review.key for review in instruction.reviews}


# One instruction


def _join(copies: list[ShardedInstruction], own: ShardedInstruction) -> ShardedInstruction:
    copies = sorted(copies, key=ShardedInstruction.to_line)  # so that their order cannot matter
    sides = [own, *copies]
    own = own.replace(verdicts=(*own.verdicts, *_new_verdicts(own, copies)))
    histories = [_history(side, sides) for side in sides]
    had = {one.key for one in histories[0]}
    if all(one.key in had for history in histories[1:] for one in history):
        return own
    reviews = _union(histories)
    versions = {content: shards for side in sides for content, shards in side.versions.items()}
    versions |= {side.content: side.shards for side in reversed(sides)}
    seen = {key for one in reviews for key in one.saw or ()}
    last = [one.content for one in reviews if one.key not in seen and one.content in versions]
    content = last[-1] if last else own.content  # several differ only in a dispute
    origin = next((side.origin for side in sides if side.content == content), own.origin)
    joined = own.replace(shards=versions[content], origin=origin, reviews=tuple(reviews))
    displaced = {content: versions[content] for content in versions.keys() - joined.versions.keys()}
    kept = (one.replace(shards=displaced.pop(one.content, one.shards)) for one in reviews)
    return joined.replace(reviews=tuple(kept))


def _history(side: ShardedInstruction, sides: Sequence[ShardedInstruction]) -> list[Review]:
    """Its reviews. If its shards were changed in the file, that becomes an edit like any other."""
    reviews, content = with_what_each_saw(side.reviews), side.content
    if not _was_edited_in_the_file(side, sides):
        return reviews
    edit = Review(
        action="edit",
        content=content,
        reviewer="unknown",
        person=False,
        at=LONG_AGO,
        reason="edited in the file",
        before=next((one.shards for one in sides if not one.edited), None),
        saw=tuple(one.key for one in reviews if one.content != content),
    )
    later = [one for one in reviews if one.content == content]
    earlier = [one for one in reviews if one.content != content]
    return [*earlier, edit, *(one.replace(saw=(*(one.saw or ()), edit.key)) for one in later)]


def _was_edited_in_the_file(side: ShardedInstruction, sides: Sequence[ShardedInstruction]) -> bool:
    own, content = sides[0], side.content
    if not side.edited or all(one.content == content for one in sides):
        return False
    if side is not own and any(one.content == content for one in own.reviews):
        return False
    edits = [one for other in sides for one in other.reviews if one.action == "edit"]
    return not any(
        edit.content == content or [shard.text for shard in edit.before or ()] == side.texts
        for edit in edits
    )


def _union(histories: Iterable[Sequence[Review]]) -> list[Review]:
    """Each review once, oldest first."""
    reviews: dict[str, Review] = {}
    for review in (review for history in histories for review in history):
        first = reviews.get(review.key, review)
        saw = {*(first.saw or ()), *(review.saw or ())}
        reviews[review.key] = first.replace(saw=tuple(sorted(saw)))
    return sorted(reviews.values(), key=lambda one: (one.at.timestamp(), one.key))


def _new_verdicts(own: ShardedInstruction, copies: Iterable[ShardedInstruction]) -> list[Verdict]:
    """Of the checks that only copies have had. Where those differ, the gravest."""
    had = {(verdict.check, verdict.content) for verdict in own.verdicts}
    found = [verdict for copy in copies for verdict in copy.standing.values()]
    found.sort(key=lambda verdict: (True, None, False).index(verdict.passed))
    new = {(verdict.check, verdict.content): verdict for verdict in found}
    return [verdict for key, verdict in new.items() if key not in had]


# Agreement


def _agreement(instructions: Iterable[ShardedInstruction]) -> Agreement:
    units = [said for one in instructions if (said := _opinions(one)).total() > 1]
    if not units:
        return Agreement(0, None, None)
    pooled = sum(units, Counter[str]())
    observed = fmean([_alike(unit) for unit in units], weights=[unit.total() for unit in units])
    by_chance = _alike(pooled)
    alpha = (observed - by_chance) / (1 - by_chance) if len(pooled) > 1 else None
    return Agreement(len(units), fmean(map(_alike, units)), alpha)


def _alike(counts: Counter[str]) -> float:
    """The share of pairs whose two values are the same."""
    total = counts.total()
    return sum(n * (n - 1) for n in counts.values()) / (total * (total - 1))


def _opinions(instruction: ShardedInstruction) -> Counter[str]:
    """Each independent reviewer's last word: to accept it as it was, to edit it, or to reject it.

    Reviews are told apart by what they saw, since two people may have one name.
    """
    reviews = with_what_each_saw(instruction.reviews)
    apart = [one for one in reviews if any(map(one.is_independent_of, reviews))]
    unswayed = [one for one in apart if not _is_swayed(one, apart)]
    said = Counter[str]()
    for last in (one for one in unswayed if not any(other.has_seen(one) for other in unswayed)):
        edited = any(one.action == "edit" and last.has_seen(one) for one in unswayed)
        said["edit" if edited and last.action == "accept" else last.action] += 1
    return said


def _is_swayed(review: Review, others: Iterable[Review]) -> bool:
    """Whether its author had seen another reviewer's opinion, as one who settles a dispute has."""
    seen = list(filter(review.has_seen, others))
    is_after_a_merge = any(one.is_independent_of(other) for one, other in combinations(seen, 2))
    return is_after_a_merge or not all(map(review.continues, seen))
