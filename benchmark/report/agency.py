"""What agents did with their tools: how much, how early, and how much of it they took back."""

from dataclasses import dataclass, field

from sharder.benchmark.report.behaviour import Mean
from sharder.benchmark.simulation.conversation import RIGHT, Conversation
from sharder.records import Json


@dataclass
class Agency:
    steps: Mean = field(default_factory=Mean)
    tokens: Mean | None = field(default_factory=Mean)
    """Null once a conversation's are unknown."""
    early: int = 0
    undone: int = 0
    has_state: bool = False
    sees_state: bool = True

    def add(self, conversation: Conversation, has_state: bool) -> None:
        self.steps.add(sum(len(turn.steps) for turn in conversation.own_turns))
        used = conversation.usage.get("assistant")
        if (
            self.tokens
            and used
            and used.input_tokens is not None
            and used.output_tokens is not None
        ):
            self.tokens.add(used.input_tokens + used.output_tokens)
        else:
            self.tokens = None
        self.has_state = has_state
        self.sees_state &= has_state
        if self.sees_state:
            self._add_changes(conversation)

    def _add_changes(self, conversation: Conversation) -> None:
        """A change that is made before the last shard, and is kept, may have needed no later one.

        So it counts as early only if it was undone, or if the conversation was lost.
        """
        turns = conversation.turns
        last = max(
            (at for at, turn in enumerate(turns) if turn.user.shards or turn.user.corrects),
            default=0,
        )
        made = [(at, result.changes) for at, turn in enumerate(turns) for result in turn.results]
        self.sees_state = all(changes is not None for _, changes in made)
        final = {part: one.after for _, changes in made for part, one in (changes or {}).items()}
        for changes in (changes for at, changes in made if changes and at < last):
            # A total or a status that moves on is not undone. A value that the model chose is.
            is_undone = any(
                final[part] == one.before or (one.is_chosen and final[part] != one.after)
                for part, one in changes.items()
            )
            self.undone += is_undone
            self.early += is_undone or conversation.score != RIGHT

    @property
    def fields(self) -> Json:
        means = {"steps": self.steps, "tokens": self.tokens}
        counts = {"early_calls": self.early, "undone_calls": self.undone}
        is_known = self.sees_state and self.steps.count
        return {
            name: round(one.total / one.count, 6) if one and one.count else None
            for name, one in means.items()
        } | {name: count if is_known else None for name, count in counts.items()}
