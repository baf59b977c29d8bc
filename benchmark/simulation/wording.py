"""The few sentences that sharder adds to an instruction's own, in that instruction's language."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache

from sharder.errors import SharderError
from sharder.records import Record
from sharder.support.templates import Prompts
from sharder.tasks.base import LEAD_IN
from sharder.text.language import ENGLISH, base_language

TRANSLATIONS = Prompts(__file__).folder / "wording.toml"


class Wording(Record):
    """By default in English. Stored runs depend on these very words."""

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


def own_wording(pairs: Iterable[str]) -> dict[str, str]:
    """From the values of `--wording KEY=TEXT`."""
    own = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or (key := key.strip().replace("-", "_")) not in Wording.model_fields:
            keys = ", ".join(Wording.model_fields)
            raise SharderError(f"Write --wording as KEY=TEXT, not {pair}. The keys are {keys}.")
        own[key] = text
    return own


@cache
def _translations() -> dict[str, Wording]:
    tables = tomllib.loads(TRANSLATIONS.read_text(encoding="utf-8"))
    return {language: Wording(**table) for language, table in tables.items()}
