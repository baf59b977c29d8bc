"""The mistake that the user makes in the Revised setting: which value, and what is said instead.

The value is one that the gold answer needs and that only one shard states, so the other shards
never contradict the mistake or give it away.
"""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction

from sharder.records import Record, ShardedInstruction
from sharder.text.language import ENGLISH, base_language
from sharder.text.values import Number, numbers, states

_QUOTES = ("''", '""', "“”", "‘’", "``")
_CURRENCIES = "$€£"
_NAME = re.compile(r"[^\W\d_]{2,}(?:[ _-][^\W\d_]+){0,4}")
_NUMBER_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
)  # fmt: skip
_YEARS = range(1500, 2100)
_STEPS = (-1, 1, -2, 2, -3, 3, -4, 4)

_PLAIN = re.compile(r"(?P<sign>-?)(?P<digits>\d{1,12}|\d{1,3}(?:,\d{3}){1,3})(?P<part>\.\d{1,6})?")
# A piece of something larger: a time, a date, a range, a power, a name such as H2O or T-800.
_JOINED_BEFORE = re.compile(r"(?:[A-Za-z_^/]|\w[-–:.]|\d[ \xa0\u202f])$")
_JOINED_AFTER = re.compile(r"[\^/_]|[-–:.,x ]\d|[A-Za-z]+\d| ?[ap]\.?m\b", re.I)
# "The two banks" only counts what the other shards list.
_COUNTS_A_LIST = re.compile(r"\b(?:the|these|those|all|other|both|his|her|their|its) $", re.I)
_UNITS_IN_A_WHOLE = {
    "second": (60,),
    "minute": (60,),
    "hour": (24,),
    "day": (7, 30, 31, 365),
    "week": (4, 52),
    "month": (12,),
    "inch": (12,),
    "ounce": (16,),
    "degree": (90, 180, 360),
}


class Revision(Record):
    """In Revised, the value that the user first gets wrong, and later corrects."""

    shard: int
    start: int
    """Where the value stands in that shard."""
    right: str
    wrong: str
    traces: tuple[str, ...] = ()
    """An answer that kept the wrong value holds one of these. In math it is the result."""
    surely_needed: bool = True
    """False in a word problem that has no worked solution to tell."""
    due: int = 0
    """The correction comes once this many shards, and the wrong one, have been sent."""

    def misstated(self, shard: str) -> str:
        return shard[: self.start] + self.wrong + shard[self.start + len(self.right) :]

    def as_written(self, shard: str) -> tuple[str, str]:
        """The right value and the wrong one, with the shard's quotes, currency or percent sign."""
        end = self.start + len(self.right)
        before, after = shard[: self.start][-1:], shard[end : end + 1]
        if before + after not in _QUOTES:
            before, after = before * (before in _CURRENCIES), after * (after == "%")
        return before + self.right + after, before + self.wrong + after


def draw(possible: list[Revision], shards: int, seed: str) -> Revision:
    """Each value is as likely as any other, and so is each later turn for the correction."""
    chance = random.Random(seed)
    place = chance.choice(sorted({(one.shard, one.start) for one in possible}))
    revision = chance.choice([one for one in possible if (one.shard, one.start) == place])
    return revision.replace(due=chance.randint(revision.shard, shards))


def holds(text: str, value: str) -> bool:
    """The 3 of the alias T3 is no value, and neither is that of a list's "3."."""
    if [one.text for one in numbers(value)] != [value]:
        return states(text, value)
    wanted = numbers(value)[0].value
    spans = ((one.start, one.end) for one in numbers(text) if one.value == wanted)
    return any(not _is_label(text, start, end) for start, end in spans)


def _is_label(text: str, start: int, end: int) -> bool:
    before = text[:start].rpartition("\n")[2]
    opens_item = not before.strip(" *#") and text.startswith((". ", ") "), end)
    return opens_item or before[-1:].isalpha() or before.lower().endswith(("_", "step "))


class Mistakes:
    """Finds the values that could be mistaken. A task with rules of its own subclasses it."""

    def __init__(self, instruction: ShardedInstruction, needs: Iterable[str], gold: str) -> None:
        """`gold` is the right answer as text: a wrong value that it holds could not be traced."""
        self.instruction = instruction
        self.texts = list(instruction.texts)
        """The shards whose numbers count."""
        self.needed = {number.value for value in needs for number in numbers(value)}
        self.surely_needed = True
        self._gold = gold
        self._gold_numbers = {number.value for number in numbers(gold)}

    def possible(self, names: Mapping[str, Sequence[str]] | None = None) -> list[Revision]:
        """In the intent only if no other shard has a suitable value.

        `names` has the gold answer's text values, each with others that could take its place.
        """
        found = [*self._of_numbers(), *self._of_names(names or {})]
        found = [one for one in found if _keeps_article(self.instruction.texts[one.shard - 1], one)]
        return [one for one in found if one.shard > 1] or found

    def is_clear(self, shard: str, number: Number) -> bool:
        """Whether every reader takes the number for the same value."""
        is_english = base_language(self.instruction.language) == ENGLISH
        return is_english or number.text.isdigit()  # 1,500 differs from one country to the next

    def traces(self, right: Fraction, wrong: Fraction, percent: bool) -> list[Fraction] | None:
        """What an answer that kept `wrong` would hold. None if that mistake will not do."""
        traces = forms_of(wrong, percent)
        return None if self._gold_numbers.intersection(traces) else traces

    def _of_numbers(self) -> Iterator[Revision]:
        stated = Counter(number.value for text in self.texts for number in numbers(text))
        for shard, text in enumerate(self.texts, 1):
            for number in numbers(text):
                is_key = number.value in self.needed and stated[number.value] == 1
                if is_key and self.is_clear(text, number):
                    yield from self._of_number(shard, number, stated)

    def _of_number(
        self, shard: int, number: Number, stated: Counter[Fraction]
    ) -> Iterator[Revision]:
        text, nearest = self.texts[shard - 1], None
        for wrong, spelling in wrong_numbers(text, number):
            traces = self.traces(number.value, wrong, is_percent(text, number.end))
            if wrong in stated or traces is None:
                continue
            # Only the nearest will do: a person who is 6 feet tall is not mistaken for 8.
            if abs(wrong - number.value) != (nearest := nearest or abs(wrong - number.value)):
                break
            yield Revision(
                shard=shard,
                start=number.start,
                right=number.text,
                wrong=spelling,
                traces=tuple(map(_as_decimal, traces)),
                surely_needed=self.surely_needed,
            )

    def _of_names(self, names: Mapping[str, Sequence[str]]) -> Iterator[Revision]:
        told = "\n".join(self.instruction.texts)
        for name, others in names.items():
            stem = name[: max(4, len(name) - 2)]  # "Asian" would give away Asia
            if not _NAME.fullmatch(name) or len(re.findall(rf"\b{stem}", told, re.I)) != 1:
                continue
            fresh = [one for one in others if _NAME.fullmatch(one) and _is_unlike(one, name)]
            alike = [one for one in fresh if _shape(one) == _shape(name)] or fresh
            alike = [one for one in alike if not states(told, one) and not states(self._gold, one)]
            for shard, text in enumerate(self.instruction.texts, 1):
                if said := re.search(rf"\b{name}\b", text, re.I):
                    for other in alike:
                        wrong = _cased_like(other, said[0], name)
                        yield Revision(
                            shard=shard,
                            start=said.start(),
                            right=said[0],
                            wrong=wrong,
                            traces=(other,),
                        )


# Wrong names


def _is_unlike(other: str, name: str) -> bool:
    """Not the same thing in another spelling, as Cat and cats are."""
    first, second = sorted([other.lower(), name.lower()])
    return not second.startswith(first)


def _shape(name: str) -> tuple[int, bool]:
    return len(name.split()), name.isupper()


def _cased_like(other: str, said: str, stored: str) -> str:
    if said.istitle() and not other.istitle() and (other.islower() or stored.isupper()):
        return other.title()
    return other.lower() if said.islower() else other


def _keeps_article(shard: str, revision: Revision) -> bool:
    """Neither "a 8-hour day" nor "an cat"."""
    if not re.search(r"\ban? \W?$", shard[: revision.start], re.I):
        return True
    vowel = re.compile(r"[aeiou8]|1[18](?!\d)", re.I)
    return bool(vowel.match(revision.right)) == bool(vowel.match(revision.wrong))


# Wrong numbers: near the right one, and written like it


def wrong_numbers(shard: str, number: Number) -> Iterator[tuple[Fraction, str]]:
    """Nearest first, with spellings. There are none if other words would have to change too."""
    before, after = shard[max(0, number.start - 8) : number.start], shard[number.end :]
    plain, size = _PLAIN.fullmatch(number.text), abs(number.value)
    is_word = number.text.lower() in _NUMBER_WORDS and not _COUNTS_A_LIST.search(before)
    if not (plain or is_word) or size in (0, 1) or re.match(r"-?0\d", number.text):
        return
    limits = [100] if is_percent(shard, number.end) else _wholes(after)
    if _JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after) or size in limits:
        return
    # It stays on its side of its neighbours, so that "from 10 to 20" is still a range.
    fences = [*map(Fraction, (0, 1, -1, *limits))]
    fences += [one.value for one in numbers(shard) if one != number]
    step = _step(size)
    for wrong in (number.value + count * step for count in _STEPS):
        is_near = size / 2 <= abs(wrong) <= size * 2
        is_inside = all((wrong - fence) * (number.value - fence) > 0 for fence in fences)
        if not (is_near and is_inside):
            continue
        if spelling := _digits(wrong, plain) if plain else _word(wrong, number.text):
            yield wrong, spelling


def is_percent(text: str, end: int) -> bool:
    """Of the number that ends there."""
    return text.startswith(("%", " %", " percent"), end)


def forms_of(value: Fraction, percent: bool) -> list[Fraction]:
    return [value, value / 100] if percent else [value]


def _as_decimal(value: Fraction) -> str:
    return f"{Decimal(value.numerator) / value.denominator:f}"


def _wholes(after: str) -> list[int]:
    """Nobody mistakes the 7 days of a week, or works 8 days in one."""
    unit = re.match(rf"[ -]({'|'.join(_UNITS_IN_A_WHOLE)})", after, re.I)
    return list(_UNITS_IN_A_WHOLE[unit[1].lower()]) if unit else []


def _step(size: Fraction) -> Fraction:
    """A round number stays as round: 4,000 moves by 500, 35 by 5, and 37 by 1."""
    if size.denominator == 1 and int(size) in _YEARS and size % 100:
        return Fraction(1)
    steps = (Fraction(10) ** power * lead for power in range(12, -8, -1) for lead in (5, 1))
    return next(step for step in steps if size % step == 0 and (size >= 3 * step or step == 1))


def _digits(wrong: Fraction, like: re.Match[str]) -> str | None:
    places = max(0, len(like["part"] or "") - 1)
    spelling = f"{Decimal(_as_decimal(wrong)):{',' * (',' in like['digits'])}.{places}f}"
    return spelling if Fraction(spelling.replace(",", "")) == wrong else None


def _word(wrong: Fraction, like: str) -> str | None:
    if wrong.denominator != 1 or wrong >= len(_NUMBER_WORDS):
        return None
    return _NUMBER_WORDS[int(wrong)].title() if like.istitle() else _NUMBER_WORDS[int(wrong)]
