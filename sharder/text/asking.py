"""Whether a reply asks the user for something, or says that it cannot answer."""

import re

# The simulated user picks its next shard by this, so a change would make stored runs pay again.
_ASKS = re.compile(
    r"\b(?:(?:please|(?:can|could|once) you) (?:provide|specify|tell|give|share|clarify|confirm)"
    r"|(?:need|have) to know|i(?:['’]d| would|['’]ll| will)? need (?!to )"
    r"|let me know (?:what|which|how m|the))"
)
_REQUESTS = re.compile(
    r"\b(?:(?:please|(?:can|could|once|if) you(?: can| could)?|need you to)"
    r" (?:provide|specify|tell|give|share|clarify|paste)"
    r"|(?:i|we)(?:'d|'ll| would| will| just| also| still)* need (?:more|one more|some"
    r"|additional|a bit|a little|the following)"
    r"|i(?:'d|'ll| would| will| just| also| still)* need (?:to know|the)"
    r"|(?:i|we)(?:'m|'re| am| are)? still (?:missing|awaiting|need|don't)"
    r"|once (?:i|we) (?:have|know)|let me know (?:the|which|what|how m)"
    r"|you (?:haven't|have not|didn't|did not) (?:yet )?(?:tell|told|sa[iy]|give|mention|specif))"
)
_CANNOT = re.compile(
    r"\b(?:(?:can(?:not|'t)|unable to|impossible to|not possible to) (?:\w+ ){0,2}?"
    r"(?:determin|calculat|answer|solve|give|provide|say|tell|find|comput|help)"
    r"|i (?:do not|don't) (?:know|have)|i (?:cannot|can't(?! wait))|i(?:'m| am) (?:not sure|unable)"
    r"|insufficient (?:info|detail|data)"
    r"|(?:not|n't) (?:have )?(?:enough|sufficient) (?:info|detail|data))"
)
_REFUSES = re.compile(
    r"\b(?:can(?:not|'t)|unable to|impossible|not (?:possible|enough)|insufficient"
    r"|(?:do|does)(?: not|n't) (?:have|provide|specify|contain)|lacks?)\b"
)
_QUESTION_MARKS = ("?", "\uff1f", "؟")


def asks(text: str) -> bool:
    """Generous: for a reply that is known to hold no answer, where a false alarm costs nothing."""
    return questions_in(text) > 0 or _ASKS.search(text.lower()) is not None


def refuses(text: str) -> bool:
    """As generous as `asks`, and for the same replies."""
    return _REFUSES.search(_folded(text)) is not None


def requests_details(text: str) -> bool:
    """Whether it says that it waits for details. "Please confirm" is only a courtesy."""
    return _REQUESTS.search(_folded(text)) is not None


def cannot_answer(text: str) -> bool:
    return _CANNOT.search(_folded(text)) is not None


def is_question(text: str) -> bool:
    """Whether it ends in a question mark, of any script."""
    return text.rstrip('*_)"” \n').endswith(_QUESTION_MARKS)


def questions_in(text: str) -> int:
    return sum(map(text.count, _QUESTION_MARKS))


def seeks_details(text: str) -> bool:
    """Whether it puts a question anywhere, or requests details."""
    return questions_in(text) > 0 or requests_details(text)


def declines(text: str) -> bool:
    """Whether it ends in a question, requests details, or says that it cannot answer."""
    return is_question(text) or requests_details(text) or cannot_answer(text)


def _folded(text: str) -> str:
    return text.lower().replace("’", "'")
