"""Sharding a request for function calls by rule.

The gold calls tell which words are values, and whose. Every shard is made of the request's own
words, and a value that only some calls have never leaves the words that say which.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sharder.errors import Unshardable
from sharder.records import Json, Shard
from sharder.tasks.actions.rules.cases import CallSentence, cases, series_in
from sharder.tasks.actions.rules.phrases import (
    DetailPhrase,
    goal,
    has_topic,
    is_only_phrases,
    phrases,
    without,
)
from sharder.tasks.actions.rules.steps import RequestStep, asks, label_of, request_in, steps
from sharder.tasks.actions.rules.tokens import (
    ORDINALS,
    Token,
    Tokens,
    added,
    calls_of,
    mentions,
    sentence,
    span_of,
    spelled,
    stripped,
    tokenize,
    values_in,
)
from sharder.text.words import vocabulary

# Steps stay together if they would lose their meaning when shuffled apart

_PRONOUNS = vocabulary("it its that this them these those they their he she his her")
_ABOUT_ALL = vocabulary("all both each")
_SAME = re.compile(r"\bsame\b(?! function)")
_RESULT = re.compile(r"\b(?:(?:this|that) result|the resulting)\b")
_THIS_CASE = re.compile(r"\b(?:this|that) (?:\w+ )?(?:scenario|case|time|one)\b(?!,)")

Group = list[RequestStep]
"""Steps that make one shard."""


def _values_of(group: Group) -> Tokens:
    return [value for step in group for value in values_in(step.tokens)]


@dataclass(frozen=True)
class CallRequest:
    everyone: frozenset[int]
    """All of its gold calls."""
    one_function: bool

    def is_shared(self, value: Token) -> bool:
        """Every call has it, in one role. A stop between two legs of a trip has two."""
        one_role = len(value.parameters) == 1 or len(self.everyone) == 1
        return value.calls == self.everyone and one_role

    def grouped(self, steps: list[RequestStep]) -> list[Group]:
        groups = [steps[:1]]
        for index, step in enumerate(steps[1:], 1):
            if step.moves_on and _RESULT.search(spelled(step.tokens[:12])):
                start = len(groups) - 1
            elif values_in(step.tokens):
                start = self._leans_on(step, groups)
            else:
                start = len(groups) - self._goes_on(step, groups, not _values_of(steps[index:]))
            groups[start:] = [[*(each for group in groups[start:] for each in group), step]]
        return groups

    def _goes_on(self, step: RequestStep, groups: list[Group], is_closing: bool) -> bool:
        """Whether a step without values belongs to the one before it."""
        words = {token.word for token in step.tokens}
        if not self.one_function:
            if len(groups) > 1 and (not step.moves_on or (is_closing and words & _PRONOUNS)):
                return True
            is_aside = not step.moves_on and not request_in(step.tokens)
            return not step.link or is_aside or self._refers(step)
        if not _values_of(groups[-1]):
            return not has_topic(step.tokens) or _points_back(step.tokens)
        if not self._is_about_some(groups[-1]) or words & _ABOUT_ALL:
            return not is_closing and _points_back(step.tokens)
        if is_closing:
            asked = any(asks(each.tokens) for group in groups for each in group)
            return asked and bool(words & (ORDINALS | {"this", "that"}))
        return not step.moves_on or _points_back(step.tokens)

    def _leans_on(self, step: RequestStep, groups: list[Group]) -> int:
        """The earliest group that a step cannot be understood without, else a new one."""
        last, values = len(groups) - 1, values_in(step.tokens)
        if label_of(step.tokens) and self.one_function:
            return last + 1
        if not _values_of(groups[last]) and groups[last][0].link and not step.moves_on:
            return last  # "Next, I have a trip to plan." sets the scene for what follows
        calls, earlier = calls_of(values), calls_of(_values_of(groups[last]))
        if calls == self.everyone and any(token.word in _ABOUT_ALL for token in step.tokens):
            return last + 1
        if not all(map(self.is_shared, values)):
            if earlier and earlier <= calls != self.everyone and not step.moves_on:
                return last
            lenders = [i for i, group in enumerate(groups) if self._lends(group, step, i == last)]
            if lenders:
                return lenders[0]
        goes_on = (calls <= earlier and not step.moves_on) or self._refers(step)
        return last if goes_on and self._is_about_some(groups[last]) else last + 1

    def _is_about_some(self, group: Group) -> bool:
        latest = next((calls for step in group[::-1] if (calls := calls_of(step.tokens))), None)
        return latest is not None and not latest == calls_of(_values_of(group)) == self.everyone

    def _refers(self, step: RequestStep) -> bool:
        if self.one_function:  # "it" and "the same" in a request then mean the intent
            is_new_request = asks(step.tokens) and (step.moves_on or not step.is_joined)
            is_anaphoric = _points_back(step.tokens) and not is_new_request
            about_all = any(token.word in _ABOUT_ALL for token in step.tokens)
            return not about_all and (is_anaphoric or bool(_THIS_CASE.search(spelled(step.tokens))))
        return _points_back(step.tokens) or bool(_SAME.search(spelled(step.tokens)))

    def _lends(self, group: Group, step: RequestStep, is_last: bool) -> bool:
        """Whether the step's calls use a value of the group's that the step does not state."""
        calls, said = calls_of(step.tokens), {token.text.lower() for token in step.tokens}
        lists = (series for each in group for series in series_in(each.tokens))
        if any(all(item[0].calls & calls for item in series.items) for series in lists):
            return False  # it holds for all of them alike, as "give it in both formats" does
        return any(
            value.calls & calls
            and not self.is_shared(value)
            and not (value.repeated and (value.text.lower() in said or not is_last))
            for value in _values_of(group)
        )


def _points_back(tokens: Tokens) -> bool:
    """A pronoun comes before anything in the step that it could stand for."""
    return any(
        token.word in _PRONOUNS and not has_topic(tokens[:index]) and not values_in(tokens[:index])
        for index, token in enumerate(tokens)
    )


# The intent, and the shards of each group

MAX_CHARS = 10_000  # the rules compare words pairwise; BFCL's longest request is an eighth of this


def shard_request(text: str, gold: Sequence[Json]) -> list[Shard]:
    if len(text) > MAX_CHARS:
        raise Unshardable("the request is too long for the rules")
    found = [step for each in tokenize(text, mentions(text, gold)) for step in steps(each)]
    if not any(values_in(step.tokens) for step in found):
        raise Unshardable("the request states none of the arguments")
    one_function = len({name for call in gold for name in call}) == 1
    request = CallRequest(frozenset(range(len(gold))), one_function)
    first = next(index for index, step in enumerate(found) if values_in(step.tokens))
    return _assembled(request, found[:first], request.grouped(found[first:]))


def _assembled(
    request: CallRequest, opening: list[RequestStep], groups: list[Group]
) -> list[Shard]:
    """`opening` is what comes before the first value. It is the intent, or the intent's setting."""
    head: Tokens = []
    if not _states_goal(opening):
        candidates = groups if request.one_function else groups[:1]
        asking = [step.tokens for group in candidates for step in group if asks(step.tokens)]
        closing = [g for g in groups if not _values_of(g) and any(map(_can_be_intent, g))]
        if closing and request.one_function and not asks(groups[0][0].tokens):
            opening = opening + closing[0]
            groups = [group for group in groups if group is not closing[0]]
        elif asking:
            head = goal(request_in(asking[0]) or asking[0])
            head = head if asks(head) else []
    shards = [shard for group in groups for shard in _shards_of(request, group, groups, head)]
    intent = [step.tokens for step in opening] + ([head] if head else [])
    if head or _states_goal(opening):
        return [_shard(intent), *shards]
    if not any(asks(step.tokens) for step in opening + groups[0]):
        raise Unshardable("the rules find no goal in the request")
    # The goal cannot be said without a detail, so the first request stands for it.
    text = " ".join([*map(sentence, intent), shards[0].text])
    return [shards[0].replace(text=text), *shards[1:]]


def _shards_of(
    request: CallRequest, group: Group, groups: list[Group], head: Tokens
) -> list[Shard]:
    parts: list[Tokens] = []
    shards, shared = [], []
    for step in group:
        taken = _shared_details(request, step.tokens, is_first=step is groups[0][0])
        link = step.link if parts and not step.is_joined else []
        parts.append(link + without(step.tokens, taken))
        shared += [_shard([phrase.message()]) for phrase in taken]
    if len(parts) > 1:
        shards = [_shard(parts)]
    elif parts[0] != head:
        elsewhere = [value for other in groups if other is not group for value in _values_of(other)]
        for case in _unbound(cases(parts[0]), elsewhere) or [CallSentence(parts[0], parts[0])]:
            shards += _shards_of_case(case, head if request.one_function else [])
    return shards + shared


def _unbound(found: list[CallSentence], elsewhere: Tokens) -> list[CallSentence]:
    """None, if another sentence gives some of them values: only their order says which."""
    calls = [calls_of(case.own) for case in found]
    tied = (v for v in elsewhere if not v.repeated and len({bool(v.calls & c) for c in calls}) > 1)
    return [] if any(tied) else found


def _shared_details(request: CallRequest, tokens: Tokens, is_first: bool) -> list[DetailPhrase]:
    """The phrases that hold for every call. After the first step, only a closing one can."""
    if not request.one_function or not request_in(tokens):
        return []
    return [
        phrase
        for phrase in phrases(tokens)
        if (is_first or phrase.end == len(tokens) or calls_of(tokens) == request.everyone)
        and goal(tokens[: phrase.start])
        and has_topic(tokens[: phrase.start])
        and all(map(request.is_shared, values_in(phrase.body)))
        and not all(value.repeated for value in values_in(phrase.body))
    ]


def _shards_of_case(case: CallSentence, head: Tokens) -> Iterator[Shard]:
    """The case, then those of its details that can be tied to it by a name."""
    tokens, key = case.tokens, _key(case.tokens)
    details = [
        phrase
        for phrase in phrases(tokens)
        if key
        and key[-1] in tokens[: phrase.start]
        and values_in(tokens[: phrase.start][-3:])
        and phrase.opener.word in ("with", "using", "has")
    ]
    rest = _briefly(without(tokens, details), head)
    own = [token for token in rest if token in case.own]
    yield Shard(text=sentence(rest), span=span_of(own or case.own))
    for phrase in details:
        if phrase.opener.word == "has" and label_of(tokens):
            message = [*key, phrase.opener, *phrase.body]
        else:
            message = [*added("for"), *key, *added(", use"), *phrase.body]
        yield Shard(text=sentence(message), span=span_of(phrase.body))


def _briefly(tokens: Tokens, head: Tokens) -> Tokens:
    """After the intent, "Do it for Ohio" is enough for "Find the sales tax for Ohio"."""
    rest = stripped(tokens[len(head) :])
    if not (head and len(rest) > 1 and tokens[: len(head)] == head and is_only_phrases(rest)):
        return tokens
    if rest[0].word in ("for", "with", "using"):
        return added("do it") + rest
    is_member = rest[0].word in ("one", "another") or rest[1].word == "other"
    return added("do it for") + rest if is_member and "each" not in spelled(rest) else tokens


def _key(tokens: Tokens) -> Tokens:
    """Words that name one call and no other: "the second car", or a name that only it has."""
    if len(calls_of(tokens)) != 1:
        return []
    own = (token for token in values_in(tokens) if len(token.calls) == 1 and not token.repeated)
    names = [[token] for token in own if re.match(r"""[A-Z]|['"][^\W\d]""", token.text)]
    if label := label_of(tokens):
        return added("the") + label[1:]
    return names[0] if names else []


def _shard(sentences: list[Tokens]) -> Shard:
    span = span_of([token for tokens in sentences for token in tokens])
    return Shard(text=" ".join(map(sentence, sentences)), span=span)


def _can_be_intent(step: RequestStep) -> bool:
    """Not "Use this function" or "Now do it again", which only add to a goal."""
    words = [token.word for token in step.tokens]
    return asks(step.tokens) and "use" not in words[:2] and not {"again", "same"} & set(words)


def _states_goal(opening: list[RequestStep]) -> bool:
    return any(asks(step.tokens) and has_topic(step.tokens) for step in opening)
