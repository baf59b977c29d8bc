"""Sharding a database question by rule: one message for each column, condition and ordering.

Every word of a shard is the question's own, or part of a fixed frame such as "Only include".
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from sharder.errors import Unshardable
from sharder.records import Shard
from sharder.tasks.database.rules.phrases import (
    DISTINCT,
    RELATIVES,
    NounPhrase,
    QueryParts,
    Subject,
    as_relative_clause,
    conditions,
    is_superlative,
    listed,
    phrase,
    query_parts,
    subject_at,
)
from sharder.text.sentences import as_sentence, masked, sentences
from sharder.text.words import AUXILIARIES, PREPOSITIONS, content_lemmas, lemma, words

# Taking the question apart into what it asks for, of what, and in which order

UNCLEAR = "the rules cannot take the question apart"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_LEAD = _pattern(
    r"(?:please |and |also )*(?:(?:what|which|who)(?:'s| is| are| was| were)"
    r"|(?:find|list|show|give|return|tell|get|display|compute|calculate)(?: me| out)?)\s+"
)
_NEXT = _pattern(r";|,(?= (?:and |also )+(?:list|show|give)\b)")
_COUNT = _pattern(
    rf"how many\s+|(?:{_LEAD.pattern}|count )(?:the )?(?:total )?(?:numbers?|count) of\s+|count "
)
_WHICH = _pattern(r"(?:which|what)\s+(?!(?:is|are|was|were)\b)")
_OPENER = _pattern(r"(?:for|in|among|of) ([^,]+), *")
_ORDER = _pattern(
    r",?\s+(?:and |that are )?("
    r"(?:(?:order|sort|rank)(?:ed)?|listed) (?:by|in|the results?|them|\w+ly|\w+ending)\b"
    r"|in (?:the )?(?:[\w-]+ ){0,3}order\b|from (?:the )?\w+ to (?:the )?\w+est\b)"
)
_EACH = _pattern(
    r"\s+(?:for|in|of|from|by|at|on|corresponding to) "
    r"(?=(?:each|every|different)\b(?:\s+(?!(?:have|has|are|is)\b)[\w']+)*\s*$)"
)
_OWNER = _pattern(r"\s(of|for|in|across|corresponding to)\s")
_NARROWING = _pattern(r"\s(?:that|who|which|whose|with|where)\s")
_ALSO = _pattern(
    r",?\s+(?:along with|together with|as well as|and(?= (?:their|its|the|number of)\b))\s+"
)
_ASKS_TOO = _pattern(r",?\s+(?:and also|and|as well as|along with)\s+(?=how\b|what\b)")
_THERE = _pattern(r"\s+(?:are there|were there|exist|do we have)\b(?: in total)?")
_BARE_VERB = _pattern(r"(?:(?:that )?(?:are|were)\b ?)?(?:\w+(?:ed|en))?$")


@dataclass
class ParsedQuestion:
    subject: Subject | None = None
    count: NounPhrase | None = None
    outputs: list[NounPhrase] = field(default_factory=list)
    """Attributes of the subject."""
    joint: str = ""
    """The word between them and the subject."""
    conditions: list[NounPhrase] = field(default_factory=list)
    """Each can follow the subject's noun."""
    participle: str = ""
    """The "were made" of "How many films were made in each year?"."""
    scope: NounPhrase | None = None
    """An opening such as "Among the old films,"."""
    group: NounPhrase | None = None
    order: NounPhrase | None = None
    extras: list[NounPhrase] = field(default_factory=list)
    """Further things asked for, each complete as it is."""
    remarks: list[NounPhrase] = field(default_factory=list)
    """Whole sentences."""


class Parser:
    """Each `_without` method takes a part off the end of a stretch, and returns the new end."""

    def __init__(self, text: str, query: QueryParts) -> None:
        self.text, self.hidden, self.query = text, masked(text), query
        self.found = ParsedQuestion()

    def parse(self) -> ParsedQuestion:
        spans = []
        for start, end in sentences(self.text):
            cuts = [start, *(cut.end() for cut in _NEXT.finditer(self.hidden, start, end)), end]
            spans += [phrase(self.text, *span).span for span in pairwise(cuts)]
        if not spans:
            raise Unshardable(UNCLEAR)
        for start, end in spans[1:]:
            self._follow_up(start, end)
        self._main(*spans[0])
        return self.found

    def _main(self, start: int, end: int) -> None:
        if opener := _OPENER.match(self.hidden, start, end):
            part, start = phrase(self.text, *opener.span(1)), opener.end()
            if part.text.startswith(("each ", "every ")):
                self.found.group = part
            else:
                self.found.scope = part
        end = self._without_questions(start, self._without_order(start, end))
        count = _COUNT.match(self.hidden, start, end)
        if count and self.query.counts:
            self._counted(count, end)
        elif which := _WHICH.match(self.hidden, start, end):
            self._predicate(self._subject(which.end(), end).end, end)
        elif lead := _LEAD.match(self.hidden, start, end):
            self._requested(lead.end(), end)
        else:
            raise Unshardable(UNCLEAR)

    def _follow_up(self, start: int, end: int) -> None:
        if lead := _LEAD.match(self.hidden, start, end):
            end = self._without_order(start, end)
            self.found.extras += listed(self.text, lead.end(), end, self.query.outputs + 1)
        else:
            self.found.remarks.append(phrase(self.text, start, end))

    def _counted(self, count: re.Match[str], end: int) -> None:
        """As in "How many films were made in 1990?"."""
        start = self._subject(count.end(), end).end
        self.found.count = phrase(self.text, *count.span())
        end = self._without_group(start, self._without_extras(start, end, asked=1))
        if there := _THERE.match(self.hidden, start, end):
            self._narrow(there.end(), end)
        elif count[0].lower().startswith("how"):
            self._predicate(start, end)
        else:
            self._narrow(start, end)

    def _predicate(self, start: int, end: int) -> None:
        """The rest of "Which cinemas in Leeds have a bar?" after its subject."""
        tokens = words(self.hidden, start, end)
        if tokens and tokens[0].lower in PREPOSITIONS - {"of"}:
            verb = next((word for word in tokens if word.lower in AUXILIARIES), None)
            if verb is None or re.search(r"\beach\b", self.hidden[start : verb.start]):
                raise Unshardable(UNCLEAR)
            self._narrow(start, verb.start)
            start = verb.start
        if not (rest := phrase(self.text, start, end)).text:
            return
        if (clause := as_relative_clause(rest)) is None:
            raise Unshardable(UNCLEAR)
        if clause == rest:
            self._narrow(start, end, link="that")
        else:
            self.found.conditions.append(NounPhrase(f"that {clause.text}", clause.span))

    def _requested(self, start: int, end: int) -> None:
        """As in "List the titles of films made in 1990"."""
        narrowing = _NARROWING.search(self.hidden, start, end)
        for joint in _OWNER.finditer(
            self.hidden, start, narrowing.start() + 1 if narrowing else end
        ):
            subject = subject_at(self.text, joint.end(), end, self.query)
            if subject and self._owns(subject, start, joint):
                self.found.subject, self.found.joint = subject, joint[1]
                self.found.outputs = listed(self.text, start, joint.start(), self.query.outputs)
                end = self._without_extras(subject.end, end, len(self.found.outputs))
                self._narrow(subject.end, self._without_group(subject.end, end))
                return
        self._unowned(start, end)

    def _owns(self, subject: Subject, start: int, joint: re.Match[str]) -> bool:
        """Not the "origin" of "country of origin", nor the "films" of "number of films"."""
        before = self.hidden[start : joint.start()].lower().split() or [""]
        quantity = lemma(before[-1]) in ("number", "amount", "count")
        figured = self.query.counts or self.query.aggregates
        owned = self.hidden.startswith(" of ", subject.end)  # "number of seats of the cinemas"
        if joint[1] == "of" and quantity and (figured or owned):
            return False
        if subject.each:
            # "the average price for each genre" is one figure by group, not a genre's attributes.
            return not self.query.grouped or "and" in before or bool(self.found.extras)
        if joint[1] in ("in", "across"):
            return subject.names_table and not subject.kind and "and" not in before[-3:]
        determined = self.hidden[joint.end() :].lower().startswith(("the ", "a ", "all "))
        return subject.names_table or subject.plural or (determined and not quantity)

    def _unowned(self, start: int, end: int) -> None:
        """With no "of the films", the subject is the thing asked for, or is found in it later."""
        end = self._without_group(start, end)
        subject = subject_at(self.text, start, end, self.query)
        alone = self.query.outputs - len(self.found.extras) <= 1 and not self.found.group
        if subject and alone and (subject.names_table or not self.query.aggregates):
            self.found.subject = subject
            self._narrow(subject.end, end)
            return
        if narrowing := _NARROWING.search(self.hidden, start, end):
            if self.hidden[: narrowing.start()].endswith(("along", "together")):
                end = self._without_extras(start, end, asked=1)
            else:
                self._narrow(narrowing.start(), end)
                end = narrowing.start()
        self.found.outputs = listed(self.text, start, end, self.query.outputs)

    def _subject(self, start: int, end: int) -> Subject:
        if (subject := subject_at(self.text, start, end, self.query)) is None:
            raise Unshardable(UNCLEAR)
        self.found.subject = subject
        return subject

    def _narrow(self, start: int, end: int, link: str = "") -> None:
        rest = phrase(self.text, start, end).text
        first = rest.partition(" ")[0].lower()
        if first in ("and", "or", "but") or (first in RELATIVES and link):
            raise Unshardable(UNCLEAR)
        if rest and self.found.group and _BARE_VERB.match(rest) and self.found.count:
            self.found.participle = "" if rest.endswith(("are", "were")) else rest
        elif rest:
            self.found.conditions += conditions(self.text, start, end, self.query, link)

    def _without_order(self, start: int, end: int) -> int:
        if self.query.ordered and (order := _ORDER.search(self.hidden, start, end)):
            self.found.order = phrase(self.text, order.start(1), end)
            return order.start()
        return end

    def _without_questions(self, start: int, end: int) -> int:
        if second := _ASKS_TOO.search(self.hidden, start, end):
            self.found.extras.append(phrase(self.text, second.end(), end))
            return second.start()
        return end

    def _without_extras(self, start: int, end: int, asked: int) -> int:
        """More is asked after the subject only if the query selects more than came before it."""
        wanted = self.query.outputs - asked - len(self.found.extras)
        if wanted > 0 and (also := _ALSO.search(self.hidden, start, end)):
            self.found.extras[:0] = listed(self.text, also.end(), end, wanted)
            return also.start()
        return end

    def _without_group(self, start: int, end: int) -> int:
        if self.query.grouped and (each := _EACH.search(self.hidden, start, end)):
            self.found.group = phrase(self.text, each.end(), end)
            return each.start()
        return end


# A shard for each part


def shard_question(text: str, sql: str) -> list[Shard]:
    query = query_parts(sql)
    question = Parser(text, query).parse()
    topic = question.subject or _implied_subject(text, question, query)
    narrowing = list(_narrowing(question, topic, query))
    if query.filters and not narrowing:
        raise Unshardable(UNCLEAR)  # the condition must be tangled up in another part
    details = [*narrowing, *_asking(question, topic), *_arranging(question)]
    return [_intent(question, topic, query), *sorted(details, key=lambda shard: shard.span or ())]


def _shard(text: str, source: NounPhrase, mark: str = ".") -> Shard:
    return Shard(text=as_sentence(text, mark), span=source.span)


def _implied_subject(text: str, question: ParsedQuestion, query: QueryParts) -> Subject:
    """With no subject of its own, "Show the studio names and cities" is about studio records."""
    for part in filter(None, [*question.outputs, question.group]):
        for word in words(text, *part.span):
            if lemma(word.text) in query.table_words and word.text.isalpha():
                bare = query.single or lemma(word.text) != word.lower
                noun = NounPhrase(
                    word.text if bare else f"{word.text} records", (word.start, word.end)
                )
                return Subject(noun, kind=None, each=False, names_table=True, end=word.end)
    raise Unshardable(UNCLEAR)


def _intent(question: ParsedQuestion, topic: Subject, query: QueryParts) -> Shard:
    noun = topic.noun.text
    if topic.each:
        return _shard(f"I need some information on each {noun}", topic.noun)
    if not topic.plural:
        return _shard(f"I'm looking for a certain {noun}", topic.noun)
    if question.count or question.group or query.aggregates:
        return _shard(f"I have a question about {noun}", topic.noun)
    return _shard(f"I'm looking for some {noun}", topic.noun)


def _narrowing(question: ParsedQuestion, topic: Subject, query: QueryParts) -> Iterator[Shard]:
    if question.scope:
        yield _shard(f"Only consider {question.scope.text}", question.scope)
    if topic.kind and len(question.conditions) == 1:
        # "the first film to win" and "the 3 films with most prizes" say nothing by halves.
        part = question.conditions[0]
        if part.text.startswith("to ") or topic.kind.text.isdigit():
            yield _shard(f"I want the {topic.whole} {part.text}", part)
            return
    if topic.kind and not (question.count and topic.kind.text.lower() in DISTINCT):
        top = is_superlative(topic.kind.text) or re.match(
            r"first|last|different|distinct|\d+$", topic.kind.text
        )
        named = not topic.plural and topic.kind.text[0].isupper()
        yield _shard(_only(topic.whole, topic, definite=bool(top or named)), topic.kind)
    for part in question.conditions:
        if part.text.startswith("except "):
            yield _shard(re.sub(r"^except (?:for )?", "Leave out ", part.text), part)
        else:
            picks_top = (query.ordered and not question.count) or not topic.plural
            definite = picks_top and is_superlative(part.text)
            yield _shard(_only(f"{topic.noun.text} {part.text}", topic, definite), part)


def _only(things: str, topic: Subject, definite: bool) -> str:
    if topic.each:
        return f"Only include each {things}"
    if definite:
        return f"I want the {things}"
    return f"Only include {things}" if topic.plural else f"I mean the {things}"


def _asking(question: ParsedQuestion, topic: Subject) -> Iterator[Shard]:
    noun = topic.noun.text
    if question.count:
        distinct = topic.kind and topic.kind.text.lower() in DISTINCT
        counted = topic.whole if distinct else noun
        if question.participle and not question.count.text.lower().startswith("how"):
            yield _shard(f"Give me the number of {counted} {question.participle}", question.count)
        else:
            yield _shard(
                f"Tell me how many {counted} {question.participle or 'there are'}", question.count
            )
    owner = f"each {noun}" if topic.each else f"those {noun}" if topic.plural else f"that {noun}"
    for output in question.outputs:
        joint = "for" if " of " in output.text or lemma(noun) in output.text else "of"
        joint = "in" if question.joint == "in" else joint
        itself = topic.each and set(content_lemmas(output.text)) <= set(content_lemmas(noun))
        ending = f" {joint} {owner}" if question.subject and not itself else ""
        yield _shard(_including(output.text + ending), output)
    for extra in question.extras:
        tokens = [word.lower for word in words(extra.text)]
        if tokens[0] not in ("how", "what"):
            yield _shard(_including(extra.text), extra)
        elif AUXILIARIES & set(tokens[:-1]) or tokens[-1] == "each":
            yield _shard(extra.text, extra, "?")
        else:
            yield _shard(f"Tell me {extra.text}", extra)


def _including(thing: str) -> str:
    """Told "Give me the year", a model drops the columns that it was asked for before."""
    determined = re.match(r"(?:his|her|its|their|each|every|those|what|how)\b", thing, re.I)
    return f"Include {'' if determined else 'the '}{thing.removesuffix(' as well')} in the answer"


def _arranging(question: ParsedQuestion) -> Iterator[Shard]:
    if question.group:
        yield _shard(f"I need a separate answer for {question.group.text}", question.group)
    if order := question.order:
        command = re.match(r"(?:order|sort|rank) ", order.text, re.IGNORECASE)
        yield _shard(order.text if command else f"I'd like the answer {order.text}", order)
    for remark in question.remarks:
        if re.match(r"that is\b|i\.e\b|in other words", remark.text, re.IGNORECASE):
            raise Unshardable(UNCLEAR)  # it makes sense only right after what it explains
        yield _shard(remark.text, remark)
