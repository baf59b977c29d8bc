"""What a reviewer does to a dataset. Each action is on disk when its function returns."""

import getpass
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, Self

from sharder.errors import FileError, SharderError
from sharder.records import Origin, Review, Shard, ShardedInstruction, Verdict, storable
from sharder.store import places
from sharder.store.dataset import Dataset
from sharder.support.limits import MAX_SHARDS

Decision = Literal["accept", "reject"]
LONGEST_LOOK = 180  # seconds; a longer one was a break, and should not spoil the pace


class Changed(SharderError):
    """The stored instruction is no longer the one that the reviewer saw. Nothing was written."""


@dataclass(frozen=True)
class Reviewer:
    name: str
    person: bool = False
    sampling: bool = False
    """Whether the instructions come from a random sample."""

    @classmethod
    def at_keyboard(cls) -> Self:
        try:
            return cls(getpass.getuser(), person=True)
        except (KeyError, OSError):  # an account with no name, as in some containers
            return cls("unknown", person=True)

    def signed(self, content: str, reason: str, **fields: Any) -> Review:
        return Review(
            content=content,
            reviewer=storable(self.name),
            person=self.person,
            at=datetime.now(UTC),
            reason=storable(reason).strip(),
            sampled=self.sampling,
            **fields,
        )


@dataclass(frozen=True)
class Done:
    """One stored action, with what `undo` needs."""

    instruction: ShardedInstruction
    """As it was stored by this action."""
    review: Review
    origin: Origin | None = None
    """The instruction's origin before an edit."""


def decide(
    dataset: Dataset,
    seen: ShardedInstruction,
    decision: Decision,
    reviewer: Reviewer,
    reason: str = "",
) -> Done:
    """Accept or reject `seen`, which overrules its reviews and settles a dispute among them.

    Raises `Changed` if that is not what is stored any more.
    """
    stored = _record(dataset, seen, reviewer.signed(seen.content, reason, action=decision))
    return Done(stored, stored.reviews[-1])


def edit(
    dataset: Dataset,
    seen: ShardedInstruction,
    shards: Sequence[Shard],
    reviewer: Reviewer,
    reason: str = "",
    origin: Origin | None = None,
) -> Done:
    """Replace the shards, which voids the verdicts and decisions on the old ones.

    Give `origin` if they are a new draft. Raises `Changed`, like `decide`.
    """
    if not 1 <= len(shards) <= MAX_SHARDS:
        raise SharderError(f"An instruction has from 1 to {MAX_SHARDS} shards.")
    edited = seen.replace(shards=tuple(shards), origin=origin or seen.origin)
    if edited.texts == seen.texts:
        raise SharderError("The shards are the same as before.")
    review = reviewer.signed(edited.content, reason, action="edit", before=seen.shards)
    stored = _record(dataset, seen, review, shards=edited.shards, origin=edited.origin)
    return Done(stored, stored.reviews[-1], seen.origin)


def undo(dataset: Dataset, done: Done) -> None:
    """Take back one action and nothing else. Raises `Changed` if others have built on an edit."""
    id, review = done.instruction.id, done.review

    def without(latest: ShardedInstruction) -> ShardedInstruction:
        others = tuple(other for other in latest.reviews if other.key != review.key)
        if review.before is None:
            return latest.replace(reviews=others)
        is_last = [last.key for last in latest.reviews[-1:]] == [review.key]
        if latest.content != review.content or not is_last:
            raise Changed(f"Someone has changed or judged {id} since, so the edit stays.")
        return latest.replace(reviews=others, shards=review.before, origin=done.origin)

    dataset.update(id, without)


def _record(
    dataset: Dataset, seen: ShardedInstruction, review: Review, **changes: Any
) -> ShardedInstruction:
    def add(latest: ShardedInstruction) -> ShardedInstruction:
        if latest.content != seen.content:
            raise Changed(f"Not saved: someone changed {seen.id} meanwhile.")
        own = [one for one in latest.reviews if one.reviewer == review.reviewer]
        saw = tuple(dict.fromkeys(one.key for one in (*seen.reviews, *own)))
        return latest.replace(reviews=(*latest.reviews, review.replace(saw=saw)), **changes)

    if places.hub_name(dataset.path):
        raise only_a_copy(str(dataset.path))
    return dataset.update(seen.id, add)


def only_a_copy(dataset: str) -> SharderError:
    return SharderError(
        f"{dataset} is a copy in a cache, where a review would be lost. To review it, copy its "
        f".jsonl file and its files/ folder from under {places.hub_copies()} to {places.SHARDED}."
    )


class ReviewSession:
    """One reviewer's way through a queue, with undo. It knows nothing of the screen."""

    def __init__(self, dataset: Dataset, ids: Sequence[str], reviewer: Reviewer) -> None:
        self.dataset, self.ids, self.reviewer = dataset, ids, reviewer
        self.place = 0
        self.current: ShardedInstruction | None = None
        """The version that the reviewer sees, or null past the end of the queue."""
        self._history: list[tuple[int, Done | None]] = []
        """Each action and where it was taken. A skip stores nothing."""
        self._started = time.time()
        self._seconds, self._since = 0.0, time.monotonic()
        self._go(0)

    @property
    def counts(self) -> Counter[str]:
        """How many instructions have had an "accept", a "reject" and an "edit" in this session."""
        latest = {
            (d.instruction.id, d.review.action == "edit"): d.review.action for d in self._actions()
        }
        return Counter(latest.values())

    @property
    def edited(self) -> set[str]:
        return {done.instruction.id for done in self._actions() if done.review.action == "edit"}

    @property
    def pace(self) -> float | None:
        """Seconds a decision."""
        counts = self.counts
        decided = counts["accept"] + counts["reject"]
        return self._seconds / decided if decided else None

    @property
    def shown(self) -> ShardedInstruction:
        if self.current is None:
            raise SharderError("This is the end of the queue.")
        return self.current

    def decide(self, decision: Decision, reason: str = "") -> None:
        with self._showing_changes():
            done = decide(self.dataset, self.shown, decision, self.reviewer, reason)
        self._history.append((self.place, done))
        self._advance(self.place + 1)

    def edit(self, shards: Sequence[Shard]) -> None:
        with self._showing_changes():
            self._stay(edit(self.dataset, self.shown, shards, self.reviewer))

    def take_draft(self, draft: ShardedInstruction, model: str, note: str) -> None:
        """The edit is recorded as the model's, not the reviewer's."""
        author = replace(self.reviewer, name=model, person=False)
        with self._showing_changes():
            done = edit(self.dataset, self.shown, draft.shards, author, note, draft.origin)
            self._stay(done)

    def skip(self) -> None:
        """Past the end, start again with what was skipped."""
        self._history.append((self.place, None))
        self._advance(self.place + 1 if self.current else 0)

    def back(self) -> None:
        earlier = (at for at in reversed(range(self.place)) if self.ids[at] in self.dataset)
        self._go(next(earlier, self.place))

    def undo(self) -> str:
        """Take back the last action and return to where it was. Returns the action's name."""
        if not self._history:
            raise SharderError("There is nothing to undo.")
        place, done = self._history[-1]
        try:
            if done:
                undo(self.dataset, done)
        except SharderError as error:
            if not isinstance(error, FileError):
                self._history.pop()  # it can never be undone, and must not block what came before
            raise
        finally:
            self._go(place)
        self._history.pop()
        return done.review.action if done else "skip"

    def add_verdicts(self, id: str, verdicts: Sequence[Verdict]) -> None:
        """The text on the screen stays the same, whatever others have stored meanwhile."""
        self.dataset.update(id, lambda latest: latest.with_verdicts(*verdicts))
        if self.current and self.current.id == id:
            self.current = self.current.with_verdicts(*verdicts)

    def _actions(self) -> Iterator[Done]:
        return (done for _, done in self._history if done)

    def _stay(self, done: Done) -> None:
        self._history.append((self.place, done))
        self._go(self.place)

    def _advance(self, start: int) -> None:
        self.dataset.refresh()
        places = range(start, len(self.ids))
        self._go(next((at for at in places if self._is_open(self.ids[at])), len(self.ids)))

    def _is_open(self, id: str) -> bool:
        """Not if it has been decided since this session began, here or by a second reviewer."""
        if id not in self.dataset:
            return False
        decision = self.dataset[id].decision
        return decision is None or decision.at.timestamp() < self._started

    def _go(self, place: int) -> None:
        now = time.monotonic()
        self._seconds, self._since = self._seconds + min(now - self._since, LONGEST_LOOK), now
        there = place < len(self.ids) and self.ids[place] in self.dataset
        self.place, self.current = place, self.dataset[self.ids[place]] if there else None

    @contextmanager
    def _showing_changes(self) -> Iterator[None]:
        try:
            yield
        except Changed as error:
            self._go(self.place)
            raise Changed(f"{error} This is the new version.") from None
