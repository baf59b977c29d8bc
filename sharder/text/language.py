"""Which language a text is in."""

from functools import cache
from typing import Any

ENGLISH = "en"
ENGLISH_ODDS = 0.002
"""Formulas and code look like no language, so English stands unless it is this much less likely."""
SAMPLE_CHARS = 20_000


def base_language(code: str | None) -> str:
    """Without its region: `pt` for `pt-BR`. With no code, English."""
    return (code or ENGLISH).partition("-")[0].lower()


def language_of(text: str) -> str:
    """A code such as `de`. Many instructions joined together give a surer answer than one."""
    if _identifier().classify(text[:SAMPLE_CHARS])[0] == ENGLISH:  # quicker than ranking them all
        return ENGLISH
    chances = dict(_identifier().rank(text[:SAMPLE_CHARS]))
    best: str = max(chances, key=chances.__getitem__)
    is_english = best == "zxx" or chances[ENGLISH] >= ENGLISH_ODDS * chances[best]  # zxx: none
    return ENGLISH if is_english else best


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
