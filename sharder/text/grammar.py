"""Just enough English grammar to cut a sentence into statements. When unsure, it cuts nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from sharder.records import Span
from sharder.text.sentences import masked, sentences, trimmed
from sharder.text.values import numbers
from sharder.text.words import (
    AUXILIARIES,
    DETERMINERS,
    PREPOSITIONS,
    QUESTION_WORDS,
    STOP_WORDS,
    SUBJECT_PRONOUNS,
    SUBORDINATORS,
    Word,
    lemma,
    readings,
    verb_forms,
    vocabulary,
    words,
)

COMMANDS = vocabulary(
    "calculate compute find determine work figure tell give list show get return write create "
    "make convert estimate solve identify explain describe provide please help count check "
    "generate search retrieve fetch look predict compare evaluate express round translate sort "
    "summarize summarise name state choose select pick implement build draft suggest recommend"
)
PERIODS = vocabulary(
    "second minute hour day night week weekend fortnight month year decade morning afternoon "
    "evening semester season time"
)
_ADVERBS = vocabulary("also then only just now still already always never often even later first")
_CONTRACTED = ("'s", "'re", "'ve", "'ll", "'d", "'m")


def _is_adverb(word: Word) -> bool:
    return word.lower in _ADVERBS or (word.lower.endswith("ly") and "ADV" in readings(word.lower))


def is_quantity(word: Word) -> bool:
    found = numbers(word.text)
    return word.text == "$" or bool(found and found[0].start <= 1 and found[0].form != "ordinal")


def main_verb(words: Sequence[Word]) -> int | None:
    """Where the finite verb is, if the words begin with a subject and its verb."""
    for index, word in enumerate(words):
        subject, _, tail = word.lower.partition("'")
        if subject in SUBJECT_PRONOUNS and f"'{tail}" in _CONTRACTED:
            return index
        demonstrative = word.lower == "that" and words[index - 1].lower in PREPOSITIONS
        if index and word.lower in SUBORDINATORS and not demonstrative:
            return None
        if index and _is_finite(words, index):
            return index
    return None


def _starts_with_verb(words: Sequence[Word]) -> bool:
    """Whether the words are a predicate without its subject, as in "then sells 3 eggs"."""
    words = [word for word in words[:5] if not _is_adverb(word)]
    if len(words) < 2 or not words[0].text.islower():
        return False
    if words[0].lower in AUXILIARIES:
        return True
    forms, following = verb_forms(words[0].lower), words[1]
    takes_object = is_quantity(following) or following.lower in DETERMINERS
    unambiguous = readings(words[0].lower).keys() == {"VERB"} and following.lower in STOP_WORDS
    return bool(forms & {"VBZ", "VBD"}) and (takes_object or unambiguous)


def is_request(words: Sequence[Word]) -> bool:
    """Whether the words open as a question or a command does."""
    opening = [word.lower.partition("'")[0] for word in words[:2]]
    if not opening:
        return False
    if opening[0] in PREPOSITIONS:
        return opening[-1] in ("how", "what", "which")
    if opening[0] in COMMANDS:
        return len(words) > 1 and not verb_forms(words[1].lower) & {"VBZ", "VBD"}
    return opening[0] in QUESTION_WORDS - {"when"} or (
        opening[0] == "when" and opening[-1] in AUXILIARIES
    )


def _is_finite(words: Sequence[Word], index: int) -> bool:
    word = words[index]
    before = next((w for w in reversed(words[:index]) if not _is_adverb(w)), None)
    if before is None or not word.text.islower() or before.lower in ("to", "and", "or", "but"):
        return False
    if word.lower in AUXILIARIES:
        return before.lower not in ("a", "the", "per")  # "a can of beans"
    forms = verb_forms(word.lower)
    if not forms & {"VB", "VBZ", "VBD"} or word.lower in STOP_WORDS:
        return False
    if before.lower in SUBJECT_PRONOUNS:
        return True
    if not _can_end_subject(before) or index + 1 == len(words):
        return False
    plural = before.lower.endswith("s") or before.lower in ("people", "children", "men", "women")
    if not forms & {"VBZ", "VBD"} and not plural:
        return False
    is_name = before.text.istitle() and not readings(before.lower)
    only_finite = readings(word.lower).keys() == {"VERB"} and "VBN" not in forms
    return only_finite or _object_follows(words[index + 1 :]) or (is_name and "VBZ" not in forms)


def _can_end_subject(word: Word) -> bool:
    if word.lower in ("each", "one", "both", "all", "this", "that", "other", "another"):
        return True
    return word.text[0].isalpha() and not (
        word.lower in DETERMINERS | PREPOSITIONS or word.lower.endswith("'s") or is_quantity(word)
    )


def _object_follows(words: Sequence[Word]) -> bool:
    first, second = words[0], words[min(1, len(words) - 1)]
    if first.lower in DETERMINERS:
        return second.lower not in PERIODS and first.lower != "that"  # not "3 plants a day"
    if first.lower in ("him", "them", "me", "us", "it", "to"):
        return first.lower != "to" or "VB" in verb_forms(second.lower)
    hedged = first.lower in ("about", "only", "around", "for", "at") and is_quantity(second)
    return is_quantity(first) or hedged


# Statements that can each stand alone

_JOINT = re.compile(r"(?:[;,] +| +)(?:and|but|while|whereas|so(?! that)) +|; +|, +", re.IGNORECASE)
_LIST_JOINT = re.compile(r",? +and +|, +")
# What follows one of these may still be inside the clause that it opens.
_OPENS_CLAUSE = SUBORDINATORS | vocabulary("since until once while suppose assuming")
# With one of these, the parts of a sentence say something together that none says alone.
_COLLECTIVE = vocabulary(
    "between total together ratio both combined altogether respectively sum difference either "
    "or than mix mixes split exchange trade not no"
)
_PHRASE_OPENERS = PREPOSITIONS | vocabulary("every last next yesterday today tomorrow")
_JUNK = " \t\r\n\xa0,;"
LONGEST_SENTENCE = 1000
"""In characters. A longer one is a list of data, whose joints would take quadratic time to try."""


@dataclass(frozen=True)
class Clause:
    """A stretch of text, and the words from earlier in its sentence that complete it."""

    span: Span
    borrowed: str = ""

    def text(self, source: str) -> str:
        return f"{self.borrowed} {source[self.span[0] : self.span[1]]}".strip()


def statements(text: str, sentence: Span) -> list[Clause]:
    """Of "Ann has 3 cats and feeds them", these are "Ann has 3 cats" and "Ann feeds them"."""
    if sentence[1] - sentence[0] > LONGEST_SENTENCE:
        return [Clause(sentence)]
    # Only this sentence is looked at, so the work stays in line with the text's length.
    offset, own = sentence[0], text[sentence[0] : sentence[1]]
    parts = [item for clause in _clauses(own) for item in _listed(own, clause)]
    return [replace(part, span=(part.span[0] + offset, part.span[1] + offset)) for part in parts]


def _clauses(text: str) -> Iterator[Clause]:
    hidden, current = masked(text), Clause((0, len(text)))
    joints = list(_JOINT.finditer(hidden))
    for index, joint in enumerate(joints):
        left = replace(current, span=trimmed(text, current.span[0], joint.start(), _JUNK))
        # The next stretch must be a clause by itself, not thanks to a verb further on.
        ends = [j.start() for j in joints[index + 1 : index + 4] if not _inside_subject(text, j)]
        right = words(text, joint.end(), ends[0] if ends else len(text))
        borrowed = _completion(left.text(text), joint[0], right)
        if borrowed is not None:
            yield left
            current = Clause((joint.end(), len(text)), borrowed)
    yield current


def _inside_subject(text: str, joint: re.Match[str]) -> bool:
    """The comma of "and on Monday, he ran" does not end the clause that "and" opens."""
    before = re.split(r"\b(?:and|but|while)\b|[;,]", text[: joint.start()])[-1].split()
    return joint[0].strip() == "," and bool(before) and before[0].lower() in _PHRASE_OPENERS


def _completion(left_text: str, joint: str, right: list[Word]) -> str | None:
    """What the right side needs from the left to stand alone. None if they must stay together."""
    left = words(left_text)
    verb = main_verb(left)
    if verb is None or len(right) < 2 or _leaves_clause_open(left, verb, joint):
        return None
    if _starts_with_verb(right):
        return _subject(left_text, left, verb, right)
    if (right_verb := main_verb(right)) is None or right[0].lower in SUBORDINATORS - {"that"}:
        return None
    if not _stands_alone(right, right_verb):
        return None
    # In "he gave it to Bob and Ann sold it", only a comma or a plain subject settles the reading.
    plain = any(word.lower in SUBJECT_PRONOUNS for word in right[: right_verb + 1])
    if joint.strip() == "and" and not plain and left[-1].text.istitle() and right[0].text.istitle():
        return None
    # After "but at noon," the clause on the right is the one that "but" was waiting for.
    waiting = any(word.lower in ("and", "but") for word in left[verb:])
    if joint.strip() == "," and (waiting or right[0].lower in PREPOSITIONS or _is_gerund(right[0])):
        return None
    has_own_opener = right[0].lower in _PHRASE_OPENERS or _is_adverb(right[0])
    return "" if has_own_opener else _opener(left_text, left, verb)


def _stands_alone(clause: Sequence[Word], verb: int) -> bool:
    """Not the "pears Ann bought" of "twice the figs and pears Ann bought"."""
    has_object = any(word.text.isalnum() or is_quantity(word) for word in clause[verb + 1 :])
    pronoun = next((i for i, w in enumerate(clause[:verb]) if w.lower in SUBJECT_PRONOUNS), 0)
    return has_object and (
        not pronoun or clause[0].lower in _PHRASE_OPENERS or _is_adverb(clause[0])
    )


def _leaves_clause_open(left: Sequence[Word], verb: int, joint: str) -> bool:
    if left[0].lower in _OPENS_CLAUSE | {"after", "before", "as", "should", "had", "were"}:
        return True
    if any(word.text == ":" or word.lower == "between" for word in left):
        return True
    return ";" not in joint and any(word.lower in _OPENS_CLAUSE for word in left[verb:])


def _subject(text: str, left: Sequence[Word], verb: int, right: Sequence[Word]) -> str | None:
    """The left side's subject, if the verb on the right has the same one."""
    own_verb = next(word for word in right if not _is_adverb(word))
    tense = verb_forms(left[verb].lower) & verb_forms(own_verb.lower) & {"VBZ", "VBD"}
    if not tense and own_verb.lower not in AUXILIARIES:
        return None
    if "'" in left[verb].lower or left[verb - 1].lower == "there":
        return None
    if left[verb].lower in AUXILIARIES and "VBN" in verb_forms(own_verb.lower):
        return None  # "it was cut and sold": the auxiliary is shared too
    subject = list(left[:verb])
    while subject and _is_adverb(subject[-1]):
        subject.pop()
    while subject and (_is_adverb(subject[0]) or subject[0].text == ","):
        subject.pop(0)
    if not subject or any(is_quantity(word) for word in subject):
        return None  # saying a number twice would read as twice as many
    return text[subject[0].start : subject[-1].end]


def _opener(text: str, left: Sequence[Word], verb: int) -> str | None:
    """A phrase such as "On Monday," holds for both sides."""
    if left[0].lower not in _PHRASE_OPENERS:
        return ""
    comma = next((word for word in left[:verb] if word.text == ","), None)
    if comma is None or numbers(text[: comma.end]):
        return None
    return text[: comma.end]


def _is_gerund(word: Word) -> bool:
    return "VBG" in verb_forms(word.lower)


def _listed(text: str, clause: Clause) -> list[Clause]:
    """A list such as "He buys 3 pens and 2 hats" gives "He buys 3 pens" and "He buys 2 hats"."""
    start, end = clause.span
    whole = words(clause.text(text))
    verb = main_verb(whole)
    if verb is None or any(w.lower in _COLLECTIVE | _OPENS_CLAUSE or w.text == ":" for w in whole):
        return [clause]
    first = next((word for word in words(text, start, end) if is_quantity(word)), None)
    if first is None or first.start == start:
        return [clause]
    stem = Clause((start, first.start), clause.borrowed).text(text)
    if (
        len(words(stem)) <= verb
        or numbers(stem)
        or re.search(r", \w+ly$|\b(?:each|every|per)\b", stem)
        or words(stem)[-1].lower in ("a", "an", "the", "of")
    ):
        return [clause]
    joints = list(_LIST_JOINT.finditer(masked(text), first.start, end))
    cuts = [first.start, *(position for joint in joints for position in joint.span()), end]
    spans = list(zip(cuts[::2], cuts[1::2], strict=True))
    if not joints or "and" not in joints[-1][0] or not _parallel([words(text, *s) for s in spans]):
        return [clause]
    return [replace(clause, span=(start, spans[0][1])), *(Clause(s, stem) for s in spans[1:])]


def _parallel(items: list[list[Word]]) -> bool:
    """Whether the items are built alike, so that no tail of the last belongs to them all."""
    items = [[word for word in item if word.text not in ".?!"] for item in items]
    if not all(len(item) > 1 and is_quantity(item[0]) for item in items):
        return False
    if {item[1].lower for item in items} >= {"hours", "minutes"}:
        return False

    def shape(item: list[Word]) -> tuple[int, int, int]:
        linking = [w for w in item[1:] if w.lower in PREPOSITIONS - {"of"} or _is_gerund(w)]
        rates = [word for word in item if word.lower in ("each", "every", "per", "a", "an")]
        return len(linking), sum(map(is_quantity, item)), len(rates)

    def has_tail(item: list[Word]) -> bool:
        return any(w.lower in STOP_WORDS - {"of"} or w.lower in _PHRASE_OPENERS for w in item[1:])

    alike = all(shape(a) == shape(b) for a, b in pairwise(items))
    return (
        alike and has_tail(items[-1]) <= has_tail(items[0]) and len(items[-1]) <= len(items[0]) + 2
    )


# The person that "he" or "she" stands for, when the text has only one

CALENDAR = vocabulary(
    "monday tuesday wednesday thursday friday saturday sunday january february march april may "
    "june july august september october november december"
)
_PEOPLE = vocabulary(
    "mother mom mum father dad parent brother sister son daughter wife husband aunt uncle cousin "
    "niece nephew grandma grandpa grandmother grandfather grandson granddaughter sibling twin "
    "friend boyfriend girlfriend partner neighbor neighbour boss teacher coach doctor man woman "
    "boy girl child kid baby lady guy student customer client owner manager farmer driver "
    "worker employee colleague roommate classmate person someone dog cat puppy kitten pet horse"
)
# Someone known by a trade, doing something: "his dentist drills".
_AGENT = re.compile(r"\b(?:[Hh]is|[Hh]er|[Tt]he|[Aa]n?) \w{2,}(?:er|or|ist|ian|man) \w+(?:s|ed)\b")
_PRONOUN = re.compile(r"\b(he|she|him|his|her)\b(?!['’])", re.IGNORECASE)


def only_person(text: str) -> str | None:
    """The name of the text's subject, if no one else in it could be "he" or "she"."""
    all_words = words(text)
    genders = {match[1].lower() in ("she", "her") for match in _PRONOUN.finditer(text)}
    if len(genders) != 1 or any(word.lower.removesuffix("'s") in _PEOPLE for word in all_words):
        return None
    if _AGENT.search(text):
        return None
    starts = {start for start, _ in sentences(text)}
    names: dict[str, bool] = {}
    for index, word in enumerate(all_words):
        name = re.sub(r"['’]s$", "", word.text)
        ordinary = word.start in starts and (index or len(name) < 3) and readings(name.lower())
        if name.istitle() and not ordinary and lemma(name) not in STOP_WORDS | CALENDAR:
            is_subject = index == 0 or all_words[index - 1].lower not in PREPOSITIONS | {"the", "a"}
            names.setdefault(name, is_subject and not _is_common(text, name, index))
    return next(iter(names)) if len(names) == 1 and all(names.values()) else None


def _is_common(text: str, name: str, index: int) -> bool:
    """A dictionary word that opens the text is a name only if it has a capital elsewhere too."""
    elsewhere = re.search(rf"[a-z,] {re.escape(name)}\b", text)
    return index == 0 and bool(readings(name.lower())) and not elsewhere


def with_name(sentence: str, name: str) -> str:
    """Put the name for the sentence's first pronoun, unless it has the name already."""
    match = _PRONOUN.search(sentence)
    if match is None or name in sentence:
        return sentence
    pronoun = match[1].lower()
    if pronoun == "her" and match.start():
        return sentence  # it may be an object: "it took her nine seconds"
    replacement = f"{name}'s" if pronoun in ("his", "her") else name
    return sentence[: match.start()] + replacement + sentence[match.end() :]
