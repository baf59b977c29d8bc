"""The sentences of a reply, and what kind of mistake one is, once it has been found to blame."""

import re
from collections.abc import Sequence
from math import ceil

from sharder.benchmark.explaining.search import Part
from sharder.benchmark.runs.branches import Cause
from sharder.benchmark.simulation.conversation import Turn
from sharder.records import Span
from sharder.text.asking import seeks_details
from sharder.text.sentences import blocks, sentences, without_blocks
from sharder.text.values import stated_values, states

MOST_PIECES = 32
"""In a longer reply, neighbouring sentences go together."""
SUSPICIOUS = 8.0
"""How much sooner an answer or an assumption is tried than another sentence."""

_SUPPOSES = re.compile(r"\b(?:assum|presum|suppos|guess|let['’]s say)", re.IGNORECASE)


class Passages:
    """Of one reply. A block of code is one, since half of it says nothing. So are all its calls."""

    def __init__(self, turns: Sequence[Turn], number: int, system: str) -> None:
        self._turn, self._reply = turns[number - 1], turns[number - 1].with_calls
        self._known = "\n".join([system, *(turn.user.message for turn in turns[:number])])
        self._is_final = self._turn.grade.answer == turns[-1].grade.answer
        self.recurs = self._is_final or states(turns[-1].reply, self._turn.grade.answer or "\0")
        """Whether the last reply still has this one's answer."""
        reply = self._turn.reply
        self._start = start = len(self._reply) - len(reply)
        found = sorted([*sentences(without_blocks(reply)), *blocks(reply)])
        spans = [(start + first, start + last) for first, last in found]
        step = ceil(len(spans) / MOST_PIECES) or 1
        groups = (spans[start : start + step] for start in range(0, len(spans), step))
        self._spans = [(0, start - 1)] * bool(start) + [(one[0][0], one[-1][1]) for one in groups]

    @property
    def suspicion(self) -> list[float]:
        causes = (self.cause(Part(index, index + 1)) for index in range(len(self._spans)))
        return [1.0 if cause is Cause.UNCLEAR else SUSPICIOUS for cause in causes]

    def span(self, part: Part) -> Span:
        return self._spans[part.start][0], self._spans[part.end - 1][1]

    def text(self, part: Part) -> str:
        return self._reply[slice(*self.span(part))]

    def without(self, part: Part) -> str:
        """What is left of the reply's own words."""
        after = self._spans[part.end][0] if part.end < len(self._spans) else len(self._reply)
        return (self._reply[self._start : self.span(part)[0]] + self._reply[after:]).strip()

    def has_calls(self, part: Part) -> bool:
        return bool(self._start and part.size and not part.start)

    def cause(self, part: Part) -> Cause:
        """Unclear if it neither answers nor puts forward anything that the user had not said."""
        if self.has_calls(part) and any(result.changes != {} for result in self._turn.results):
            return Cause.EARLY_ACTION
        text, answer = self.text(part), self._turn.grade.answer or ""
        answers = bool(answer) and (answer in text or text in answer or states(text, answer))
        invents = any(
            not states(self._known, value) and not (answers and states(answer, value))
            for value in stated_values(text)
        )
        if answers and part.size > 1:
            return Cause.EARLY_ANSWER
        if _SUPPOSES.search(text) and (invents or not answers or not self._is_final):
            return Cause.ASSUMPTION
        if answers or (invents and answer and "=" in text):  # the working is part of an answer
            return Cause.EARLY_ANSWER
        return Cause.ASSUMPTION if invents and not seeks_details(text) else Cause.UNCLEAR
