"""The noun phrases of a database question: what it is about, and what narrows that down."""

import re
from dataclasses import dataclass

import lemminflect
from sqlglot import exp

from sharder.errors import Unshardable
from sharder.records import Span
from sharder.tasks.database.parsing import parse
from sharder.text.grammar import is_quantity
from sharder.text.sentences import masked, trimmed
from sharder.text.values import numbers
from sharder.text.words import (
    AUXILIARIES,
    DETERMINERS,
    PREPOSITIONS,
    STOP_WORDS,
    Word,
    content_lemmas,
    lemma,
    readings,
    verb_forms,
    vocabulary,
    words,
)

# What the gold query says about its question

ANY_NUMBER = 99


@dataclass(frozen=True)
class QueryParts:
    """It guides where a question is cut. None of its words is ever put into a shard."""

    outputs: int
    conditions: int
    filters: bool
    alternatives: bool
    """Some conditions are joined by OR or UNION, so they cannot be stated one by one."""
    counts: bool
    aggregates: bool
    grouped: bool
    ordered: bool
    single: bool
    """It asks for the one top row."""
    table_words: frozenset[str]
    value_words: frozenset[str]


def query_parts(sql: str) -> QueryParts:
    if (query := parse(sql)) is None or (select := query.find(exp.Select)) is None:
        raise Unshardable("the gold query cannot be parsed")
    limit = select.args.get("limit")
    # Spider writes many strings in double quotes, which parse as quoted names.
    values = [node.name for node in query.find_all(exp.Literal)]
    values += [node.name for node in query.find_all(exp.Identifier) if node.quoted]
    return QueryParts(
        outputs=ANY_NUMBER if select.is_star else len(select.expressions),
        conditions=sum(
            1 for _ in query.find_all(exp.Where, exp.Having, exp.Limit, exp.SetOperation)
        )
        + sum(1 for node in query.find_all(exp.And) if not node.find_ancestor(exp.Join)),
        filters=bool(query.find(exp.Where, exp.Having)),
        alternatives=bool(query.find(exp.Or, exp.Union)),
        counts=any(column.find(exp.Count) for column in select.expressions),
        aggregates=all(column.find(exp.AggFunc) for column in select.expressions),
        grouped="group" in select.args,
        ordered=bool(query.find(exp.Order)),
        single=limit is not None and limit.expression.name == "1",
        table_words=_lemmas([table.name for table in query.find_all(exp.Table)]),
        value_words=_lemmas(values),
    )


def _lemmas(names: list[str]) -> frozenset[str]:
    return frozenset(content_lemmas(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(names))))


# Noun phrases

RELATIVES = vocabulary("that who whom whose which where when")
DISTINCT = vocabulary("different distinct distinctive unique")
_ENDS_PHRASE = RELATIVES | PREPOSITIONS | AUXILIARIES | vocabulary("and or but both either not ,")
_KINDS = vocabulary("female male official left right handed total currently")
_SHARE_A_NOUN = vocabulary(
    "first second middle last average mean minimum maximum min max total largest smallest "
    "highest lowest earliest latest home cell mobile"
)
_JUNK = " \t\r\n,;.?"


@dataclass(frozen=True)
class NounPhrase:
    text: str
    span: Span


@dataclass(frozen=True)
class Subject:
    """In "all the French singers who sing jazz", the noun is "singers" and the kind "French"."""

    noun: NounPhrase
    kind: NounPhrase | None
    each: bool
    names_table: bool
    end: int

    @property
    def plural(self) -> bool:
        return is_plural(self.noun.text.split()[-1].lower())

    @property
    def whole(self) -> str:
        return f"{self.kind.text} {self.noun.text}" if self.kind else self.noun.text


def phrase(text: str, start: int, end: int) -> NounPhrase:
    start, end = trimmed(text, start, end, _JUNK)
    return NounPhrase(" ".join(text[start:end].split()), (start, end))


def is_plural(word: str) -> bool:
    singular = readings(word).get("NOUN", word if word.endswith("ss") else word.removesuffix("s"))
    return singular != word or word in ("people", "series")


def is_superlative(text: str) -> bool:
    lowered = re.sub(r"\bat (?:least|most)\b", "", masked(text).lower()).split()
    extremes = ("most", "least", "maximum", "minimum", "best", "worst", "top")
    return any(w in extremes or (w.endswith("est") and "ADJ" in readings(w)) for w in lowered)


def subject_at(text: str, start: int, end: int, query: QueryParts) -> Subject | None:
    """The noun phrase that begins at `start`."""
    tokens = words(masked(text), start, end)
    each = False
    while tokens and tokens[0].lower in DETERMINERS | {"of"} and len(tokens) > 1:
        each |= tokens.pop(0).lower in ("each", "every")
    length = next((i for i in range(len(tokens)) if _ends_phrase(tokens, i)), len(tokens))
    if each and [word.lower for word in tokens[length : length + 1]] == ["of"]:
        length = len(tokens)  # "each type of film" is one thing
    tokens = tokens[:length]
    kind = max((i + 1 for i, word in enumerate(tokens) if _tells_kind(word, query)), default=0)
    if 0 < kind < len(tokens) and tokens[kind - 1].lower in ("most", "least"):
        kind += 1 + (tokens[kind].lower.endswith("ly"))
    elif 0 < kind < len(tokens) - 1 and tokens[kind].lower.endswith("ed"):
        kind += is_superlative(tokens[kind - 1].text)  # "highest rated"
    if kind >= len(tokens) or not _is_noun(tokens[-1]):
        return None
    noun = phrase(text, tokens[kind].start, tokens[-1].end)
    before = phrase(text, tokens[0].start, tokens[kind - 1].end) if kind else None
    if any("'" in word.lower for word in tokens[kind:]) or (before and "'s " in f"{before.text} "):
        return None  # in "the owner's name" it is unclear which of the two is the subject
    names_table = lemma(tokens[-1].text) in query.table_words
    return Subject(noun, before, each, names_table, tokens[-1].end)


def _is_noun(word: Word) -> bool:
    parts = readings(word.lower)
    could_be = "NOUN" in parts or not parts or word.lower.endswith("s")
    return word.text.isalpha() and word.lower not in STOP_WORDS and could_be


def _ends_phrase(tokens: list[Word], index: int) -> bool:
    word, following = tokens[index], tokens[index + 1 : index + 2]
    if word.lower in _ENDS_PHRASE or word.text in "(.?":
        return True
    if not index or not _is_noun(before := tokens[index - 1]):
        return False
    if word.lower in DETERMINERS or (following and following[0].lower == "than"):
        return True
    if word.lower == "using" or lemma(word.text) == "correspond":
        return True
    if is_plural(before.lower) and before.text.islower() and before.lower != "series":
        return True
    if before.lower in _KINDS | DISTINCT | _SHARE_A_NOUN or is_superlative(before.text):
        return False
    forms = verb_forms(word.lower)
    if "NOUN" not in readings(word.lower):
        return bool(forms)
    takes_object = following and following[0].lower in ("the", "a", "most", "more")
    return "VBG" in forms or bool(forms & {"VBZ", "VBD"} and takes_object)


def _tells_kind(word: Word, query: QueryParts) -> bool:
    if word.lower in _KINDS | DISTINCT or is_quantity(word) or is_superlative(word.text):
        return True
    if word.lower in ("first", "last") or not word.text[0].isalnum():
        return True
    if word.text.istitle() and word.lower.endswith(("an", "ese", "ish", "ch")):
        return True
    return lemma(word.text) in query.value_words - query.table_words or (
        word.text.istitle() and lemma(word.text) in query.value_words
    )


def as_relative_clause(predicate: NounPhrase) -> NounPhrase | None:
    """The predicate as it would follow "that": "does the studio have" is "the studio has"."""
    first, _, rest = predicate.text.partition(" ")
    if first not in ("do", "does", "did") or rest.startswith("not "):
        is_verb = first in AUXILIARIES or first == "both" or verb_forms(first)
        inverted = first in AUXILIARIES and re.match(r"(?:each|every)\b", rest)
        return predicate if is_verb and not inverted else None
    subject, _, verb = rest.rpartition(" ")
    if first == "do":
        return NounPhrase(rest, predicate.span)
    if "VB" not in verb_forms(verb) or re.search(r"\b(?:each|every)\b", subject):
        return None
    finite = lemminflect.getInflection(verb, "VBZ" if first == "does" else "VBD")[0]
    return NounPhrase(f"{subject} {finite}", predicate.span)


def listed(text: str, start: int, end: int, most: int) -> list[NounPhrase]:
    """The items of "a, b and c". "average and maximum age" gives each its noun."""
    joints = re.finditer(r",? +and +|, +", masked(text)[start:end])
    cuts = [start, *(start + at for joint in joints for at in joint.span()), end]
    items = [phrase(text, a, b) for a, b in zip(cuts[::2], cuts[1::2], strict=True)]
    if len(items) > most or not all(item.text for item in items):
        return [phrase(text, start, end)]
    for index in reversed(range(len(items) - 1)):
        own, following = _bare(items[index].text), _bare(items[index + 1].text).split()
        if own.lower() in _SHARE_A_NOUN and len(following) > 1:
            items[index] = NounPhrase(" ".join([own, *following[1:]]), items[index].span)
    return [NounPhrase(_bare(item.text), item.span) for item in items]


def _bare(text: str) -> str:
    return re.sub(r"^(?:(?:all|both|the|of|a) )+", "", text)


def conditions(text: str, start: int, end: int, query: QueryParts, link: str) -> list[NounPhrase]:
    """What follows a noun, cut wherever each side is sure to hold of that noun by itself."""

    def linked(part: NounPhrase) -> NounPhrase:
        return NounPhrase(f"{link} {part.text}".strip(), part.span)

    tokens = words(link) + words(masked(text), start, end)
    if query.conditions > 1 and not query.alternatives:
        for index in range(2, len(tokens) - 1):
            if (borrowed := _cut_before(tokens, index)) is not None:
                after = tokens[index + (tokens[index].lower in ("and", "but"))].start
                first = linked(phrase(text, start, tokens[index].start))
                return [first, *conditions(text, after, end, query, borrowed)]
    return [linked(phrase(text, start, end))]


def _cut_before(tokens: list[Word], index: int) -> str | None:
    """The word that the second side needs from the first, or None if this is no place to cut."""
    before = [word.lower for word in tokens[:index]]
    word, following = tokens[index].lower, tokens[index + 1].lower
    if {"both", "between", "either"} & set(before) or RELATIVES & set(before[2:]):
        return None
    if word not in ("and", "but"):
        # Nothing can be said of "Asia" or "2014", so what follows them is about the noun.
        last = tokens[index - 1].text
        closed = last[0].isupper() or last[0] in "'\"" or last.isdigit()
        simple = before[0] in ("in", "from", "on") and index <= 5
        opens = word in RELATIVES | {"with"} or (word, following) == ("for", "which")
        return "" if closed and simple and opens else None
    if following in RELATIVES or following == "for":
        return ""
    if following == "also":
        following = tokens[min(index + 2, len(tokens) - 1)].lower
    forms = verb_forms(following)
    is_verb = following in AUXILIARIES or (bool(forms) and "NOUN" not in readings(following))
    if is_verb and before[0] in ("that", "who", "which") and not numbers(following):
        helps = before[1] in AUXILIARIES and before[2:3] not in (["a"], ["an"])
        shares_auxiliary = helps and following not in AUXILIARIES
        return None if shares_auxiliary else before[0]
    if following == "not" and before[1] in ("is", "are", "was", "were"):
        return " ".join(before[:2])
    if before[0] == "with" and following in ("the", "a") and "than" not in before:
        return "with"
    return None
