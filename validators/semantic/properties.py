"""What the method asks of shards, beyond saying the same as the original."""

import re
from collections.abc import Iterator

from sharder.records import Finding
from sharder.text.grammar import is_request, statements
from sharder.text.sentences import sentences
from sharder.text.words import words
from sharder.validators.semantic.comparison import Comparison, Passage, Side, doubt, shortened
from sharder.validators.semantic.reader.networks import Networks

# The first shard must be the goal: not a side condition, and not the whole task

NEARER = 0.15
"""By how much, in cosine, the intent must be nearer to a detail, and another shard to the goal."""
SAME_TEXT = 0.9
"""From this cosine on, an intent with all of the original's values is taken to say all of it."""

_COMMA = re.compile(r"[,;:] +")
# What opens a side condition: "If they tie, ...", or "..., breaking ties by name".
_CONDITIONAL = re.compile(r"\W*(?:if|when|unless|otherwise|in case)\b", re.IGNORECASE)
_TRAILING = re.compile(r", +(?=\w+ing |with |if |unless )")


def intent_findings(both: Comparison, networks: Networks) -> Iterator[Finding]:
    intent = both.shards.passages[0]
    if _says_everything(intent, both, networks):
        message = "The first shard seems to give the whole task away."
        yield doubt("whole-intent", intent, message).replace(severity="error", exact=True)
    elif _is_a_given(intent, both):
        yield doubt(
            "side-intent", intent, "The first shard gives a fact, and a later one the goal."
        )
    elif detail := _detail_said(intent, both, networks):
        message = (
            f'The first shard seems to be a detail ("{shortened(detail.text)}"), not the goal.'
        )
        yield doubt("side-intent", intent, message)


def _says_everything(intent: Passage, both: Comparison, networks: Networks) -> bool:
    whole = Passage(both.required.text, both.language)
    own = Side([intent])
    if not all(own.uses(number) for number in whole.firm_quantities):
        return False
    said, wanted = intent.content, whole.content
    if said >= wanted or len(said) < 0.8 * len(wanted):
        return said >= wanted and len(wanted) > 2
    encoded = networks.encode([intent, whole])
    return float(encoded[intent].whole @ encoded[whole].whole) >= SAME_TEXT


def _is_a_given(intent: Passage, both: Comparison) -> bool:
    is_fact = both.task.has_scenery and bool(intent.firm_quantities) and not _asks(intent)
    return is_fact and any(shard.is_question for shard in both.shards.passages[1:])


def _detail_said(intent: Passage, both: Comparison, networks: Networks) -> Passage | None:
    """The part of the original that the intent is about, if that is not where it asks."""
    goals, conditions, facts = _parts(both)
    # An intent that asks for something may well be worded like the fact that it asks about.
    details = conditions if _asks(intent) else conditions + facts
    details = [detail for detail in details if detail not in goals]
    if not goals or not details:
        return None

    def shared(phrase: Passage) -> int:
        return len(phrase.content & intent.content)

    if max(map(shared, goals)) >= max(1, *map(shared, details)):
        return None  # the words settle it, and no model is loaded
    later = both.shards.passages[1:]
    encoded = networks.encode([intent, *later, *goals, *details])

    def cosine(one: Passage, others: list[Passage]) -> float:
        return max((float(encoded[one].whole @ encoded[p].whole) for p in others), default=0)

    # A sound intent may borrow a detail's words, but then no other shard is a better intent.
    to_goal, detail = cosine(intent, goals), max(details, key=lambda one: cosine(one, [intent]))
    rival = max(cosine(goal, later) for goal in goals)
    return detail if min(cosine(intent, [detail]), rival) > to_goal + NEARER else None


def _parts(both: Comparison) -> tuple[list[Passage], list[Passage], list[Passage]]:
    """The original's goals, its side conditions, and its other statements."""
    goals, conditions, facts = list[Passage](), list[Passage](), list[Passage]()
    for index, clause in enumerate(both.required.passages):
        main, *trailing = (Passage(text, both.language) for text in _TRAILING.split(clause.text))
        if clause.is_question:
            goals.append(clause)
        elif _CONDITIONAL.match(clause.text):
            conditions.append(clause)
        elif _asks(main) or (index == 0 and not both.task.has_scenery):
            goals.append(main)
            conditions += trailing
        else:
            facts.append(clause)
    # With no other goal, it is one of these: "If Bo has 4, find the total."
    return goals or [*filter(_asks, conditions)], conditions, facts


def _asks(passage: Passage) -> bool:
    parts = map(words, _COMMA.split(passage.text))
    return passage.is_question or any(map(is_request, parts))


# Shards may come in any order, and each has one fact

_REFERS_BACK = re.compile(
    r"\b(?:the (?:former|latter)|as (?:above|before|mentioned)|previous message)\b",
    re.IGNORECASE,
)
_CONNECTIVE = re.compile(
    r"(?:and|but|or|then|next|otherwise|afterwards?|after (?:that|this)|which)\b", re.IGNORECASE
)


def style_findings(both: Comparison) -> Iterator[Finding]:
    """A warning is of wording alone: every fact is there, once, and can be understood."""
    for shard in both.shards.passages[1:]:
        if leaning := _REFERS_BACK.search(shard.text):
            message = f'"{leaning[0]}" points to another shard, and they may come in any order.'
            yield doubt("leans", shard, message)
        elif leaning := _CONNECTIVE.match(shard.text):
            message = f'"{leaning[0]}" reads oddly if the shards come in another order.'
            yield _warning("leans", shard, message).replace(words=leaning[0])
        if len({number.value for number in shard.firm_quantities}) > 1 and _facts(shard.text) > 1:
            yield _warning("two-facts", shard, "It holds more than one fact. Split it.")


def _warning(kind: str, shard: Passage, message: str) -> Finding:
    return Finding(
        kind=kind, severity="warning", shard=shard.shard, words=shard.text, message=message
    )


def _facts(shard: str) -> int:
    parts = (part for span in sentences(shard) for part in statements(shard, span))
    return sum(bool(re.search(r"\d", shard[part.span[0] : part.span[1]])) for part in parts)
