"""The choices that shape a conversation. Results under different recipes are never pooled."""

import shlex

from pydantic import Field

from sharder.records import Json, Record
from sharder.tasks.base import Protocol


class Recipe(Record):
    temperature: float = Field(default=1.0, ge=0)
    user_temperature: float = Field(default=1.0, ge=0)
    max_tokens: int | None = Field(default=None, gt=0)
    """For every assistant. By default its own, else 16,000, or the paper's in its protocol."""
    protocol: Protocol = "sharder"
    hint: bool = False
    """The system prompt warns that details may come later."""
    final_turn: bool = False
    """When the shards run out, the user asks once for the final answer."""
    run_to_end: bool = False
    """A conversation goes on after a right answer."""
    seed: int = 0
    """For Shuffle-Concat's order and Revised's mistakes."""
    system_prompt: str | None = None
    """Added to the task's own, in every setting."""
    native_tools: bool = False
    """Functions are sent as `tools`, and not written out in the system prompt."""
    keep_reasoning: bool = False
    """The assistant's earlier reasoning goes back to it in the history."""
    wording: dict[str, str] = {}
    """Your own text for the sentences that sharder adds, by the fields of `Wording`."""


class Conditions(Recipe):
    """A recipe, and the names of the models that help to carry it out."""

    user_model: str | None = None
    judge_model: str | None = None

    def differences(self, other: "Conditions") -> Json:
        """This one's values, where the other's differ."""
        return {name: value for name, value in self if getattr(other, name) != value}


def as_flags(values: Json) -> str:
    """Conditions as a user would type them."""
    flags = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if value is None or value is False:
            flags.append(f"no {flag}")
        elif isinstance(value, dict):
            pairs = [f"{flag} {shlex.quote(f'{key}={text}')}" for key, text in value.items()]
            flags += pairs or [f"no {flag}"]
        else:
            flags.append(flag if value is True else f"{flag} {shlex.quote(str(value))}")
    return ", ".join(flags)
