"""A reply as statements, and the figures that each of them puts forward."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache

from sharder.tasks.math.notation import ORDINAL, PERCENT, in_symbols, plain
from sharder.tasks.math.numerals import Numeral, in_digits, numerals, scale_words
from sharder.tasks.replies import ABBREVIATED
from sharder.tasks.unwrapping import plain_characters

MIXED_UNITS = re.compile(
    r"\b\d{1,9} (?:hours?|minutes?|feet|foot|pounds?),? (?:and )?\d\d? (?:min|sec|inch|ounce)"
)
"""Neither part of "2 hours and 5 minutes" is the quantity."""

_STATEMENT = re.compile(
    r"(?:\d\d?\.(?= +\S)|#++ *\d\d?\.|\S)"  # the stop of a list's "2." ends nothing
    rf"(?:[^\n.!?。]++|{ABBREVIATED}\.|\n[ \t]*+(?==)"  # working may go on below, from its "="
    r"|(?<=:)\s++(?=[*$\\(\[ ]*+\d[^\n=]{0,40}+(?:\n\n|\Z))"  # "a total of:", and below it "$8"
    r"|[.!?](?![*_]*+(?:\s|$)|[\u3040-\u9fff]))*+(?:[.!?。][*_]*+)?",
    re.IGNORECASE,
)
# Numbers that name or order things: "2." in a list, "Step 3", "June 5", "a 10-day trip", "3:30".
_LABELS = re.compile(
    r"^(?:#++ *\d+[.:)](?= +\S)|\d{1,2}[.)](?= +\S)|[-*+•](?= ))"
    r"|\b(?=[a-z]*+ ?\d)(?:"  # this look ahead only saves time
    r"(?:step|day|week|month|year|case|option|scenario|january|february|march|april|june|july"
    r"|august|september|october|november|december)s? \d{1,2}(?:-\d{1,2})?\b(?![.,]\d)"
    rf"|\d{{1,9}}-(?=[a-z]{{3}})|\d\d?:(?!00)\d\d?\b|{MIXED_UNITS.pattern})"
)
_LIST_NUMBER = re.compile(r"\W*\d\d?[.)] ")
_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
_ASKED_LABEL = re.compile(r"\b(?:which|what) (step|day|week|month|year|floor|place|position)\b")
_BOLD = re.compile(r"\*\*[^*\n]{1,300}\*\*")
_ASIDE = re.compile(
    r"\((?!or )[^()]{0,200}\)|\b(?:since|because|if|when|given|assuming|after|considering|based on"
    r"|although|while|not|rather than|instead of)\b(?:[^,;:]|,\d){0,200}"
)
_OPERATOR = r"(?:[+×÷*^√]| (?:[-–x/]|minus) )"
_OPERAND_AFTER = re.compile(
    rf"%?(?: *[a-z/]+){{0,3}}?[ )]*{_OPERATOR}[ (]*(?:[$€£]?\d|$|unknown|[a-z]\b)"
    r"|(?:[^,;:=]|,\d){0,60}= *\S"
)
_OPERAND_BEFORE = re.compile(rf"{_OPERATOR}[ ($€£]*$")
_RESULT = re.compile(r"[=≈][ $€£]*$")
_PREDICATE = re.compile(
    r"(?:\b(?:is|are|was|were|be|equals|total of|about|approximately|indeed)|:)[ $€£]*$"
)
_SUBJECT = re.compile(r"^\W*(?:\w+, )?the .*? (?:is|was|be) (?=(?:\w+ )?[-$€£]*\d)")
_BACKGROUND = re.compile(
    r"\b(?:the|all|his|her|their|its|these|those|each|every|per|for|over|in|on|at|by|from|with"
    r"|among|(?<!total )of)[ $€£]+$"
)
_RATE = re.compile(r" ?/| (?:[a-z]+ )?(?:per|each)\b")
_OWN_MATTERS = re.compile(
    r" (?:\w+ )?(?:question|thing|detail|piece of info|possibilit"
    r"|reading|interpretation|assumption)"
)
_THINGS = re.compile(r" (?!dollar|cent|euro|pound|buck|rupee|peso|coin|credit)[a-z]{3,}s\b")
_MONEY = re.compile(r"how much|\b(?:cost|price|profit|money|pay|dollars|earn)")
_ASKED_UNIT = re.compile(
    r"how (?:many|much) (?:more |fewer |total )?([a-z]+)|number of ([a-z]+)|, in ([a-z]+),"
    r"|\bin ([a-z]+s)\W*$|(percent)"
)
_ASKING_CLAUSE = re.compile(
    r"\b(?:how|what|calculate|find)\b.*?(?=[,?]| (?:if|when|after|given|assuming|so that|to)\b|$)"
)
_FILLERS = "many much what will would does have were that they them this these with there each"
_NEARBY = 40  # characters on either side of a figure that tell its part in the sentence


@dataclass(frozen=True)
class Problem:
    """What a question gives, and what it asks for."""

    language: str
    given: frozenset[Fraction]
    unit: str
    """A pattern for the unit asked for, which may match nothing."""
    scales: tuple[str, ...]
    """Asked "how many dozen", the answer "7 dozen" is 7."""
    money: bool
    asks_price: bool
    topic: frozenset[str]
    """The stems of the words in the clause that asks."""
    label: str
    """Asked "on which day", the answer is a number that names, as in "day 12" or "the 12th"."""
    question: str

    def as_worked_in(self, reply: str) -> "Problem":
        """What a reply works out last is its own, even if the question has that number too."""
        working, _, result = reply.rpartition("=")
        if not re.search(rf"\d.*{_OPERATOR}", plain(working[-200:].rpartition("\n")[2])):
            return self
        found = numerals(plain(result[:_NEARBY]), self.language)[:1]
        return replace(self, given=self.given - {number.value for number in found})


@lru_cache(maxsize=4096)
def problem_of(question: str, language: str) -> Problem:
    text = plain(plain_characters(question))
    sentences = _STATEMENT.findall(text) or [""]
    ask = next((s for s in reversed(sentences) if "?" in s), sentences[-1])
    units = [_singular(match[match.lastindex or 0]) for match in _ASKED_UNIT.finditer(ask)]
    clause = match[0] if (match := _ASKING_CLAUSE.search(ask)) else ask
    given = numerals(text, language) + numerals(in_digits(text, language), language)
    return Problem(
        language,
        given=frozenset(number.value for number in given),
        unit="|".join(units).replace("percent", "per ?cent|%") or "(?!)",
        scales=tuple(w for w in scale_words(language) if re.search(rf"(?:many|in) {w}", ask)),
        money=bool(_MONEY.search(ask)) and "$" in question,
        asks_price=bool(re.search(r"\b(?:cost|price)\b", clause)) and "many" not in clause,
        topic=_stems(clause) - _stems(_FILLERS),
        label=match[1] if (match := _ASKED_LABEL.search(ask)) else "",
        question=question,
    )


@dataclass(frozen=True)
class Figure:
    """A number that could be the answer."""

    number: Numeral
    weight: int
    """How much it looks like the point of its statement. Below zero, it is background."""
    bold: bool
    given: bool
    """The question has it too."""
    percent: bool
    beside_the_point: bool
    """It counts something else than was asked for, such as the reply's own questions."""


@dataclass(frozen=True)
class ReplyStatement:
    """A sentence, or a line that has none."""

    written: str
    start: int
    problem: Problem
    is_answer: bool = False
    """It is all that follows "the answer is", so its number counts even if it only names."""

    @property
    def end(self) -> int:
        return self.start + len(self.written)

    @cached_property
    def spelled(self) -> bool:
        """Number words count only where there are no digits."""
        listed = _LIST_NUMBER.match(self.written)
        return not _DIGIT.search(self.written, listed.end() if listed else 0)

    @cached_property
    def text(self) -> str:
        """Plain, in lower case, and with its numbers in digits."""
        text = plain(self.written.replace("\n", " "))
        names = self.is_answer or bool(self.problem.label)
        if self.spelled:
            text = in_digits(text, self.problem.language, ordinals=names)
        text = ORDINAL.sub("", text) if names else text
        return in_symbols(text, self.problem.question)

    @cached_property
    def numbers(self) -> list[Numeral]:
        text = _LABELS.sub(self._blanked, self.text)
        for scale in self.problem.scales:
            text = text.replace(scale, " " * len(scale))
        return [n for n in numerals(text, self.problem.language) if not self._is_pronoun(n)]

    @cached_property
    def figures(self) -> list[Figure]:
        """The numbers that are not only worked with, the likeliest first."""
        figures = [self._weigh(number) for number in self.numbers if not self._is_operand(number)]
        # Among equals, working ends in its point, while English prose leads with it.
        leads = "=" not in self.text and self.problem.language.startswith("en")
        return sorted(figures if leads else figures[::-1], key=lambda f: -f.weight)

    @cached_property
    def on_topic(self) -> bool:
        """Whether it has half of the words with which the problem asks."""
        topic = self.problem.topic
        return len(topic & _stems(self.text)) * 2 >= len(topic) > 0

    @cached_property
    def _bold(self) -> set[Fraction]:
        question = self.problem.question
        parts = (in_symbols(plain(part), question) for part in _BOLD.findall(self.written))
        return {n.value for part in parts for n in numerals(part, self.problem.language)}

    @cached_property
    def _asides(self) -> set[int]:
        # In "the cost of 10 suits at $750 each is $7,500", all before the verb is background.
        point = subject.end() if (subject := _SUBJECT.match(self.text)) else 0
        asides = _ASIDE.finditer(self.text, point)
        return {*range(point), *(at for aside in asides for at in range(*aside.span()))}

    def _blanked(self, label: re.Match[str]) -> str:
        name = label[0].partition(" ")[0]
        is_heading = self.text.startswith(":", label.end())
        counts = (
            name.isalpha() and not is_heading and (self.is_answer or name == self.problem.label)
        )
        return label[0] if counts else " " * len(label[0])

    def _weigh(self, number: Numeral) -> Figure:
        (before, after), problem = self._around(number), self.problem
        bold, given = number.value in self._bold, number.value in problem.given
        in_unit = self._in_unit(number) or (problem.money and "$" in before[-2:] + number.text)
        signs = [
            (3, in_unit),
            (2, bold),
            (2, _RESULT.search(before)),
            (1, _PREDICATE.search(before)),
            (-2, given),
            (-2, given and _RATE.match(after)),
            (-2, _BACKGROUND.search(before)),
            (-4, number.start in self._asides),
        ]
        weight = sum(weight for weight, present in signs if present)
        counts_other = _OWN_MATTERS.match(after) or (problem.asks_price and _THINGS.match(after))
        percent = PERCENT.match(after) is not None
        is_money = re.search("[$€£]", before[-2:] + number.text)
        return Figure(
            number,
            weight,
            bold,
            given,
            percent,
            bool(counts_other and not in_unit and not is_money),
        )

    def _around(self, number: Numeral) -> tuple[str, str]:
        before = self.text[max(0, number.start - _NEARBY) : number.start]
        return before, self.text[number.end : number.end + 2 * _NEARBY]

    def _in_unit(self, number: Numeral) -> bool:
        """As in "14 goats" or "the number of goats is 14"."""
        (before, after), unit = self._around(number), self.problem.unit
        return bool(
            re.match(rf" *(?:[a-z]+ )??(?:{unit})", after)
            or (
                "number of" in before and re.search(rf"number of (?:{unit})[a-z ]{{0,20}}$", before)
            )
            or (self.problem.label and before.endswith(f"{self.problem.label} "))
        )

    def _is_operand(self, number: Numeral) -> bool:
        before, after = self._around(number)
        return bool(
            number.in_formula or _OPERAND_BEFORE.search(before) or _OPERAND_AFTER.match(after)
        )

    def _is_pronoun(self, number: Numeral) -> bool:
        """Whether it is the "one" of "one more thing" or the "ein" of "ein Rad"."""
        if not self.spelled or number.text != "1":
            return False
        before, after = self._around(number)
        alone = not after.strip(" .!") and (not before or _PREDICATE.search(before))
        return not alone and not self._in_unit(number)


def statements(reply: str, problem: Problem) -> list[ReplyStatement]:
    found = _STATEMENT.finditer(reply)
    return [ReplyStatement(match[0].rstrip(), match.start(), problem) for match in found]


def _stems(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\b[a-z]{4}", text))


def _singular(noun: str) -> str:
    """What a noun's singular and plural begin with."""
    return re.sub(r"(?<=...)(?:ies|es|s|y)$", "", noun)
