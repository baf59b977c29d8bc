"""The choices that shape a conversation. Results under different recipes are never pooled."""

import shlex
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Self

from pydantic import NonNegativeFloat, field_validator, model_validator

from sharder.errors import SharderError
from sharder.records import Json, Record
from sharder.support.options import Count, Flag
from sharder.support.templates import Prompts
from sharder.tasks.base import LEAD_IN, Protocol
from sharder.text.language import ENGLISH, base_language

TRANSLATIONS = Prompts(__file__).folder / "wording.toml"


class Wording(Record):
    """The few sentences that sharder adds, in English. Stored runs depend on these very words."""

    lead_in: str = LEAD_IN
    """Above Concat's list."""
    recap: str = "To recap, here is everything I need:"
    answer_again: str = "Please answer again."
    """Below Recap's list."""
    snowball: str = "To repeat what I have said so far:"
    also: str = "Also:"
    """Between what Snowball repeats and the new shard."""
    final_request: str = "That is everything. Please give your final answer."
    correction: str = "Sorry, I made a mistake earlier: it is {right}, not {wrong}. I meant to say:"
    """In Revised, above the shard as it should have been."""
    hint: str = (
        "The user may not give every detail at once. More may follow in later messages, so do not "
        "assume what you have not been told."
    )

    def correcting(self, right: str, wrong: str) -> str:
        return self.correction.replace("{right}", right).replace("{wrong}", wrong)


def wording_for(language: str | None, own: Mapping[str, str] | None = None) -> Wording:
    """The user's `own` sentences, else ours in that language, else ours in English."""
    ours = _translations().get(base_language(language), Wording())
    return Wording(**dict(ours) | dict(own or {}))


def untranslated(languages: Iterable[str | None]) -> list[str]:
    """Those for which we have no sentences."""
    return sorted(set(map(base_language, languages)) - {ENGLISH, *_translations()})


@cache
def _translations() -> dict[str, Wording]:
    tables = tomllib.loads(TRANSLATIONS.read_text(encoding="utf-8"))
    return {language: Wording(**table) for language, table in tables.items()}


class Recipe(Record):
    """The conversation."""

    temperature: Annotated[NonNegativeFloat, Flag("T")] = 1.0
    """The evaluated model's temperature."""
    user_temperature: Annotated[NonNegativeFloat, Flag("T")] = 1.0
    """The user model's temperature."""
    max_tokens: Annotated[Count | None, Flag("N")] = None
    """The most tokens in a reply. By default 16,000, or what the server has room for."""
    protocol: Annotated[Protocol, Flag()] = "sharder"
    """Where sharder and the paper differ, which to follow."""
    hint: Annotated[bool, Flag()] = False
    """Tell the model that more details may follow."""
    final_turn: Annotated[bool, Flag()] = False
    """After the last shard, ask for the final answer."""
    run_to_end: Annotated[bool, Flag()] = False
    """Go on after a right answer."""
    seed: Annotated[int, Flag("N")] = 0
    """The seed of the sample, of Shuffle-Concat's order and of Revised's mistakes."""
    system_prompt: Annotated[str | None, Flag("TEXT")] = None
    """Add this to the system prompt, in every setting."""
    tools: Annotated[bool, Flag()] = False
    """Give the model a tool that really runs: run_sql on the database, or run_python."""
    max_steps: Annotated[Count, Flag("N")] = 20
    """The most replies that call tools, in one turn."""
    native_tools: Annotated[bool, Flag()] = False
    """Send an instruction's functions as the API's tools."""
    keep_reasoning: Annotated[bool, Flag()] = False
    """Send reasoning back in later turns at a chat server too. The other two APIs do so anyway."""
    drop_reasoning: Annotated[bool, Flag()] = False
    """Send no reasoning back in later turns, whatever the API."""
    wording: Annotated[dict[str, str], Flag("KEY=TEXT")] = {}
    """Replace a sentence that sharder adds, such as lead_in. Repeat for more."""

    @field_validator("wording")
    @classmethod
    def _has_known_keys(cls, wording: dict[str, str]) -> dict[str, str]:
        own = {key.strip().replace("-", "_"): text for key, text in wording.items()}
        for key in own.keys() - Wording.model_fields.keys():
            raise ValueError(
                f"there is no key {key}. The keys are {', '.join(Wording.model_fields)}"
            )
        return own

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.keep_reasoning and self.drop_reasoning:
            raise SharderError("Give --keep-reasoning or --drop-reasoning, not both.")
        return self

    def check_judge(self, judge: object) -> None:
        if self.protocol == "paper" and not judge:
            raise SharderError("--protocol paper has a model read every reply: give --judge-model.")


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
