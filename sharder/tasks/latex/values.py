"""Whether two formulas have the same value. It may run for ever, so only `verifier` loads it.

The parser is math-verify's, but its comparison is not used. That one ignores case, drops trailing
letters as units, and takes any two tiny numbers for equal.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
from latex2sympy2_extended import NormalizationConfig, latex2sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

ROUNDED_PLACES = 6
"""A decimal with this many places, not counting leading zeros, may stand for what rounds to it."""

_TIDYING = NormalizationConfig(malformed_operators=True, nits=True, boxed="none")
_IMAGINARY = sympy.Symbol("i", real=True)


def same_value(gold: str, answer: str) -> bool:
    try:
        return _Comparison(_tolerance(f"{gold} {answer}")).same(_parsed(gold), _parsed(answer))
    except Exception:  # the parser raises nothing narrower
        return False


@dataclass(frozen=True)
class _Listing:
    """Values with commas between them, which SymPy would sort."""

    parts: Sequence[Any]
    braced: bool


@dataclass(frozen=True)
class _Solved:
    """Inequalities that have been solved for a variable, such as `1 < x < 5`."""

    values: dict[Any, Any]
    """By variable, since `x < a` is solved for either letter."""
    written: Any


def _parsed(latex: str) -> Any:
    value = latex2sympy(
        latex,
        is_real=True,
        normalization_config=_TIDYING,
        conversion_config=ConversionConfig(lowercase_symbols=False),
    )
    if value is sympy.EmptySet and re.search(r"\d", latex):
        raise ValueError("an interval whose ends are the wrong way round")
    parts = getattr(value, "_unsorted_args", [value])
    if solved := _solved(parts, latex):
        return _Solved(solved, value)
    return _Listing(parts, r"\{" in latex) if isinstance(value, sympy.FiniteSet) else value


def _solved(parts: Sequence[Any], latex: str) -> dict[Any, Any]:
    """The parser makes a comma of "and" and of "or", so the text has to tell which it was."""
    chains = [part.args if isinstance(part, sympy.And) else [part] for part in parts]
    relations = [relation for chain in chains for relation in chain]
    if not all(isinstance(one, Relational) for one in relations):
        return {}
    if all(isinstance(one, sympy.Eq) for one in relations):
        return {}
    solved = {}
    for variable in set.intersection(*map(_isolated, relations)):
        sets = [_common([_allowed(one, variable) for one in chain]) for chain in chains]
        common = _common(sets)
        either = re.search(r"\bor\b", latex) or (common.is_empty and "," in latex)
        if not (values := sympy.Union(*sets) if either else common).is_empty:
            solved[variable] = values
    return solved


def _isolated(relation: Any) -> set[Any]:
    """The letters that stand alone on one side, and are not on the other."""
    sides = (relation.args, relation.args[::-1])
    return {side for side, other in sides if side.is_Symbol and not other.has(side)}


def _allowed(relation: Any, variable: Any) -> Any:
    relation = relation if relation.lhs == variable else relation.reversed
    bound, sign = _exact(relation.rhs), relation.rel_op
    below = sympy.Interval(-sympy.oo, bound, right_open=sign != "<=")
    above = sympy.Interval(bound, sympy.oo, left_open=sign != ">=")
    return {"<": below, ">": above, "!": below | above, "=": sympy.FiniteSet(bound)}[sign[0]]


def _common(sets: Sequence[Any]) -> Any:
    """SymPy does not make one interval of `a < x` and `x < b`."""
    common = sympy.Intersection(*sets)
    if isinstance(common, sympy.Intersection) and len(common.args) == 2:
        for above, below in (common.args, common.args[::-1]):
            if above.is_Interval and below.is_Interval and above.end == -below.start == sympy.oo:
                return sympy.Interval(above.start, below.end, above.left_open, below.right_open)
    return common


def _tolerance(text: str) -> Any:
    """Half a unit in the last place of the coarsest long decimal, as a share of that decimal."""
    shares = [
        max(sympy.Rational(1, 2 * int(whole + places)), sympy.Rational(1, 10**15))
        for whole, places in re.findall(r"(\d*)\.(\d+)", text)
        if len(places.lstrip("0")) >= ROUNDED_PLACES
    ]
    return max(shares, default=0)


def _exact(value: Any) -> Any:
    floats = {number: sympy.Rational(str(number)) for number in value.atoms(sympy.Float)}
    return value.xreplace(floats).doit()


@dataclass(frozen=True)
class _Comparison:
    tolerance: Any

    def same(self, gold: Any, answer: Any) -> bool:
        gold, answer = _equation(gold), _equation(answer)
        if isinstance(gold, Relational) and isinstance(answer, Relational):
            return self._same_relation(gold, answer)
        if isinstance(answer, sympy.Eq):  # "x = 5" for 5
            return self.same(gold, answer.rhs)
        if isinstance(gold, sympy.Eq):
            return _is_name(gold.lhs) and self.same(gold.rhs, answer)
        if isinstance(gold, _Solved) or isinstance(answer, _Solved):
            return any(self.same(*pair) for pair in _solutions(gold, answer))
        gold, answer = _as_set(gold), _as_set(answer)
        if isinstance(gold, _Listing) or isinstance(answer, _Listing):
            return self._same_listing(gold, answer)
        if isinstance(gold, sympy.MatrixBase) and isinstance(answer, sympy.MatrixBase):
            return gold.shape == answer.shape and self._in_order(gold.flat(), answer.flat())
        if isinstance(gold, sympy.Expr) and isinstance(answer, sympy.Expr):
            return self._same_expression(gold, answer)
        if type(gold) is type(answer) and isinstance(gold, sympy.Union | sympy.And):
            return self._in_any_order(gold.args, answer.args)
        if type(gold) is type(answer) and isinstance(gold, sympy.Interval | sympy.Tuple):
            return self._in_order(gold.args, answer.args)
        return bool(gold == answer)

    def _same_expression(self, gold: Any, answer: Any) -> bool:
        gold, answer = (_exact(one).subs(_IMAGINARY, sympy.I) for one in (gold, answer))
        if gold.has(sympy.nan, sympy.zoo):
            return False
        if gold == answer:
            return True
        difference = gold - answer
        if self.tolerance and difference.is_number:
            return bool(abs(difference.evalf(50)) <= self.tolerance * abs(gold.evalf(50)))
        return difference.equals(0) is True

    def _same_relation(self, gold: Any, answer: Any) -> bool:
        if isinstance(gold, sympy.Eq) and isinstance(answer, sympy.Eq):
            if self._in_order(gold.args, answer.args):
                return True
            if gold.lhs.is_Symbol and gold.rhs.is_number:  # `2x = 10` is not solved yet
                return self._in_order(gold.args, answer.args[::-1])
        gold, answer = (one.reversed if ">" in one.rel_op else one for one in (gold, answer))
        factor = sympy.simplify(_exact(gold.lhs - gold.rhs) / _exact(answer.lhs - answer.rhs))
        keeps = factor.is_positive if "<" in gold.rel_op else factor.is_nonzero
        return bool(gold.rel_op == answer.rel_op and factor.is_number and keeps)

    def _same_listing(self, gold: Any, answer: Any) -> bool:
        if isinstance(gold, _Listing) and isinstance(answer, _Listing):
            # "x = 1, y = 2" is not "2, 1".
            names = {part.lhs for part in gold.parts if isinstance(part, sympy.Eq)}
            is_named = all(isinstance(part, sympy.Eq) for part in answer.parts)
            match = self._in_order if len(names) > 1 and not is_named else self._in_any_order
            return match(gold.parts, answer.parts)
        return self._in_order(_entries(gold), _entries(answer))

    def _in_order(self, gold: Sequence[Any], answer: Sequence[Any]) -> bool:
        return len(gold) == len(answer) > 0 and all(map(self.same, gold, answer))

    def _in_any_order(self, gold: Sequence[Any], answer: Sequence[Any]) -> bool:
        left = list(answer)
        for wanted in gold:
            at = next((at for at, one in enumerate(left) if self.same(wanted, one)), None)
            if at is None:
                return False
            del left[at]
        return not left


def _equation(value: Any) -> Any:
    """The two ends of a chain such as `x = 2 + 3 = 5`."""
    links = getattr(value, "_unsorted_args", ()) if isinstance(value, sympy.And) else ()
    if links and all(isinstance(link, sympy.Eq) for link in links):
        return sympy.Eq(links[0].lhs, links[-1].rhs, evaluate=False)
    return value


def _is_name(value: Any) -> bool:
    if isinstance(value, sympy.Tuple | sympy.Mul):  # "(x, y) = ..." and "AB = ..."
        return all(map(_is_name, value.args))
    return isinstance(value, sympy.Symbol | AppliedUndef)


def _solutions(gold: Any, answer: Any) -> list[tuple[Any, Any]]:
    """What to compare, where one or both are solved inequalities."""
    if not isinstance(gold, _Solved):
        return [(wanted, given) for given, wanted in _solutions(answer, gold)]
    if not isinstance(answer, _Solved | Relational):
        return [(values, answer) for values in gold.values.values()]
    theirs = answer.values if isinstance(answer, _Solved) else {}
    pairs = [(values, theirs[name]) for name, values in gold.values.items() if name in theirs]
    # `y < 2x` may be a region, which can be written in any form. `2x < 10` is not solved yet.
    if isinstance(gold.written, Relational) and len(gold.written.free_symbols) > 1:
        pairs.append((gold.written, getattr(answer, "written", answer)))
    return pairs


def _as_set(value: Any) -> Any:
    if isinstance(value, sympy.Union | sympy.Intersection | sympy.Complement):
        value = value.func(*value.args)
    if isinstance(value, sympy.FiniteSet):
        return _Listing(getattr(value, "_unsorted_args", value.args), braced=False)
    return value


def _entries(value: Any) -> Sequence[Any]:
    """What `1, 2` can stand for. The parser takes the point `(1, 2)` for an open interval."""
    if isinstance(value, _Listing):
        return () if value.braced and len(value.parts) > 1 else value.parts
    if isinstance(value, sympy.Interval) and value.is_open:
        return [value.start, value.end]
    return value.args if isinstance(value, sympy.Tuple) else [value]
