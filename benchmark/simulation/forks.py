"""Where a branch leaves its parent conversation, and what it changes there."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Self

from sharder.benchmark.simulation.conversation import Turn, Utterance
from sharder.jobs.grader import Grade
from sharder.records import Record

BLANK = "OK."
"""Stands for a reply of which nothing is left. Strict servers refuse an empty message."""


class Fork(Record):
    """The user's later turns are pinned, so that the change is all that differs."""

    kept: int
    """How many of the parent's turns come before the model replies anew."""
    reply: str | None = None
    """What the last of those replies is replaced by."""
    removed: str = ""
    """What was taken out of that reply, if this is all that was done to it."""
    without_calls: bool = False
    """The calls that were made on the way to that reply are taken out too, and so undone."""
    joined: int = 1
    """So many of the user's next turns come in one message, without the replies between them."""
    repeated: tuple[int, ...] = ()
    """The user's turns, counted from 1, that this message then says again."""

    @classmethod
    def at(cls, turn: int, *, drop: bool = False, reply: str | None = None) -> Self:
        """The reply in that turn is dropped, replaced, or else sampled again."""
        if reply is not None:
            return cls(kept=turn, reply=reply, without_calls=True)
        return cls(kept=turn - 1, joined=1 + drop)

    def history(self, turns: Sequence[Turn]) -> tuple[Turn, ...]:
        if self.reply is None:
            return tuple(turns[: self.kept])
        old = turns[self.kept - 1]
        keeps_calls = self.reply.endswith(old.reply.rpartition("\n")[2])
        # It is not the model's own, so it earns no score. Its reasoning would undo the change.
        new = Turn(
            user=old.user,
            steps=() if self.without_calls else old.steps,
            reply=self.reply or BLANK,
            tool_calls=old.tool_calls if keeps_calls else (),
            grade=Grade(kind="discussion"),
        )
        return (*turns[: self.kept - 1], new)

    def users_turns(self, said: Sequence[Utterance]) -> tuple[Utterance, ...]:
        """From all that the user said in the parent, what comes after the history."""
        end = self.kept + self.joined
        if not (together := said[self.kept : end]):
            return ()
        texts = [one.text for one in (*together, *(said[turn - 1] for turn in self.repeated))]
        first = together[-1].replace(
            text="\n\n".join(texts),
            recital=together[0].recital,
            shards=tuple(number for one in together for number in one.shards),
            corrects=next(filter(None, (one.corrects for one in together)), None),
        )
        return (first, *said[end:])

    def __str__(self) -> str:
        changes = []
        if self.reply is not None:
            without = f"without “{shorten(self.removed, 50, placeholder='…')}”"
            change = (without if self.removed else "replaced") if self.reply else "blanked"
            changes.append(f"reply {self.kept} {change}")
        if self.joined > 1:
            changes.append(f"{_turns('reply', self.kept + 1, self.joined - 1)} dropped")
        if self.repeated:
            changes.append(f"{_turns('turn', self.repeated[0], len(self.repeated))} said again")
        return ", ".join(changes) or f"reply {self.kept + 1} sampled again"


def _turns(noun: str, first: int, count: int) -> str:
    plural = "replies" if noun == "reply" else f"{noun}s"
    return f"{noun} {first}" if count == 1 else f"{plural} {first} to {first + count - 1}"
