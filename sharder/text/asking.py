"""The ways in which a reply asks the user for something."""

import re

TELL = r"(?:provide|specify|tell|give|share|clarify|confirm|send|paste)"
_ASKS = re.compile(
    rf"\b(?:(?:please|(?:can|could|once|if) you) {TELL}|(?:need|have) to know"
    r"|i(?:['’]d| would|['’]ll| will)? need (?!to )|let me know (?:wh|how|the))"
)


def asks(text: str) -> bool:
    return "?" in text or _ASKS.search(text.lower()) is not None
