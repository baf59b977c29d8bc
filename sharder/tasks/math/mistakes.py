"""Revised in math: a solution's steps, such as `<<16-3=13>>`, are redone with the wrong number.

That shows whether the answer needs the number, whether the story still makes sense with another,
and what an assistant that kept the other would answer.
"""

import ast
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from sharder.records import Item, ShardedInstruction
from sharder.tasks.mistakes import Mistakes, forms_of, is_percent
from sharder.text.values import numbers

_STEP = re.compile(r"<<([^<>=]{1,200})=[^<>=]*>>")
_OPERATORS: dict[type, Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class MathMistakes(Mistakes):
    def __init__(self, instruction: ShardedInstruction, needs: Iterable[str]) -> None:
        super().__init__(instruction, needs, gold="")
        self._working = Working.of(instruction)
        self.surely_needed = bool(instruction.gold.get("solution"))
        # The working tells for itself. With no solution at all, each number is taken to be needed.
        if self._working or not self.surely_needed:
            self.needed = {number.value for text in self.texts for number in numbers(text)}

    def traces(self, right: Fraction, wrong: Fraction, percent: bool) -> list[Fraction] | None:
        if not self._working:
            return []
        answer = self._working.answer_with(right, wrong, percent)
        return [answer] if answer else None


@dataclass(frozen=True)
class Working:
    steps: list[ast.expr]
    results: list[Fraction]
    given: Counter[Fraction]
    """The numbers that the problem gives. "Half" gives 2 as well, and "20%" gives 0.2."""

    @classmethod
    def of(cls, item: Item) -> Self | None:
        """None unless the solution marks its steps, and the last one gives the gold answer."""
        marked = _STEP.findall(item.gold.get("solution", ""))
        try:
            steps = [ast.parse(step.strip(), mode="eval").body for step in marked]
            results = [_value(step, {}) for step in steps]
        except (SyntaxError, ValueError, ZeroDivisionError):
            return None
        if not steps or results[-1:] != [one.value for one in numbers(str(item.gold["answer"]))]:
            return None
        given = Counter[Fraction]()
        for number in numbers(item.full):
            given.update(forms_of(number.value, is_percent(item.full, number.end)))
            if number.value.numerator == 1 < number.value.denominator:
                given[1 / number.value] += 1
        return cls(steps, results, given)

    def answer_with(self, right: Fraction, wrong: Fraction, percent: bool) -> Fraction | None:
        """The answer if `wrong` held in place of `right`.

        None if it is the same, if a step then makes no sense (half a person, less than no money),
        or if an operand could stand for either of two things.
        """
        changes = dict(zip(forms_of(right, percent), forms_of(wrong, percent), strict=True))
        if any(self.given[value] > 1 for value in changes):
            return None
        unchanged = {*self.given, Fraction(100)} - changes.keys()
        for step, before in zip(self.steps, self.results, strict=True):
            if any(value in changes and value in unchanged for value in _operands(step)):
                return None
            try:
                after = _value(step, changes)
            except ZeroDivisionError:
                return None
            if not _is_like(after, before):
                return None
            if after == before or changes.setdefault(before, after) != after:
                unchanged.add(before)
        return after if after != before else None


def _is_like(after: Fraction, before: Fraction) -> bool:
    """It keeps its sign. A whole number stays whole, and dollars and cents stay so."""
    rounder = next((size for size in (1, 100) if size % before.denominator == 0), None)
    keeps_sign = after * before > 0 or after == before
    return keeps_sign and (rounder is None or rounder % after.denominator == 0)


def _operands(step: ast.expr) -> list[Fraction]:
    return [_value(node, {}) for node in ast.walk(step) if isinstance(node, ast.Constant)]


def _value(node: ast.expr, changes: Mapping[Fraction, Fraction]) -> Fraction:
    match node:
        case ast.Constant(value=int() | float() as number):
            return changes.get(exact := Fraction(str(number)), exact)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _value(operand, changes) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, changes), _value(right, changes))
    raise ValueError("not arithmetic")
