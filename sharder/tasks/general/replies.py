"""What replies have in common, whatever was asked."""

import re

from sharder.tasks.base import Reading

_LABELLED = re.compile(
    r"^[ \t>#*_-]{0,12}(?:(?:the|my) )?(?:(?:final|correct|best) )?answer"
    r"[*_ ]{0,4}[:\uff1a][*_]{0,3}\s{0,9}(\S.*)",
    re.IGNORECASE | re.MULTILINE,
)
_BOXED = re.compile(r"\\boxed\{(?:\\text(?:bf)?\{([^{}]{1,300})\}|([^{}]{1,300}))\}")
_IN_PASSING = re.compile(
    r"\b(?:answer|(?:correct|right|best) (?:option|choice))"
    r"(?: (?:is|would be|must be)\b:?|[*_]{0,2}:)\s{0,9}(\S.{0,300})",
    re.IGNORECASE,
)
_DECLINES = re.compile(
    r"\b(?:please (?:provide|specify|tell|give|share|clarify|send|paste)|(?:could|can) you"
    r"|i(?:'d| would| will|'ll)? need (?:more|to know|the|some|a)|i (?:do not|don't) (?:know|have)"
    r"|(?:i|i am|i'm) (?:cannot|can't|unable|not sure)|(?:not enough|insufficient) information)\b",
    re.IGNORECASE,
)
BRIEF_CHARS = 600  # a longer reply has done some work, whatever it goes on to ask


def declared(reply: str) -> str | None:
    """What a reply last sets apart as its answer, on an "Answer:" line or in a box."""
    found = [*_LABELLED.finditer(reply), *_BOXED.finditer(reply)]
    last = max(found, key=re.Match.start, default=None)
    return last[last.lastindex or 0].strip() if last else None


def mentioned(reply: str) -> str | None:
    """What follows the last "the answer is"."""
    found = _IN_PASSING.findall(reply)
    return found[-1].strip() if found else None


def declines(text: str) -> bool:
    """Whether a text asks for more, or says that it cannot answer."""
    return text.rstrip("*_ \n").endswith("?") or bool(_DECLINES.search(text.replace("’", "'")))


def whole_reply(reply: str) -> Reading:
    """For free text, where the reply is the answer unless it only asks or declines."""
    if not reply.strip():
        return Reading(None)
    if declines(reply):
        return Reading(None if len(reply) <= BRIEF_CHARS else reply, sure=False)
    return Reading(reply)
