"""Running an answer against an item's tests."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import permutations
from threading import Event

from sharder.errors import ScoringError
from sharder.records import Item, storable
from sharder.sandbox import runs
from sharder.sandbox.inside import OUT_OF_TIME
from sharder.sandbox.launcher import open_sandbox
from sharder.tasks.base import Score, Scoring
from sharder.tasks.code import syntax
from sharder.tasks.code.extract import as_body, is_body
from sharder.tasks.code.gold import (
    InputOutput,
    as_cases,
    decode_cases,
    left_to_the_answer,
    python_tests_gold,
)
from sharder.tasks.code.statement import split_starter

MAX_TIMEOUTS = 2
"""A wrong order of arguments can loop for ever. So can a wrong answer, in every order."""
TOLERANCE = 1e-6

_DECIMAL = re.compile(r"-?\d{1,300}(\.\d+)?(?:[eE][-+]?\d{1,3})?")


class Scorer:
    def __init__(self, item: Item, scoring: Scoring, halted: Event | None = None) -> None:
        self.item, self.scoring, self.kind = item, scoring, item.gold.get("kind")
        self.sandbox = replace(open_sandbox(scoring.unsafe_no_sandbox), halted=halted or Event())

    def check_tests(self) -> None:
        """Raises `ScoringError` unless there are tests, and all can be read."""
        if self.kind not in ("python", "calls", "stdin"):
            raise ScoringError(f"{self.item.id} has no tests")
        if self.kind == "python":
            _ = self.python_tests
        elif not self.public + self.private:
            raise ScoringError(f"{self.item.id} has no tests")

    def score(self, answer: str) -> Score:
        try:
            if self.kind == "stdin":
                return _score(self._run_program(answer))
            return self._score_function(self._completed(answer))
        except SyntaxError as error:
            return _score(f"is not valid Python: {error.msg} (line {error.lineno})")

    @cached_property
    def python_tests(self) -> runs.PythonTests:
        gold, full = self.item.gold, self.item.full
        try:
            gold = python_tests_gold(gold.get("tests", ""), full, gold.get("entry_point"))
        except ValueError as error:
            raise ScoringError(f"{self.item.id}: {error}") from None
        module = syntax.parse_strictly(gold["tests"])
        borrowed = sorted(left_to_the_answer(module, full) - {gold["entry_point"]})
        return runs.PythonTests(gold["tests"], gold["entry_point"], self.given, borrowed)

    @cached_property
    def public(self) -> list[InputOutput]:
        return self._decoded(lambda: as_cases(self.item.gold.get("cases", [])))

    @cached_property
    def private(self) -> list[InputOutput]:
        if attachment := self.item.files.get("tests"):
            path = self.scoring.files.path(attachment)
            return self._decoded(lambda: decode_cases(path.read_text(encoding="utf-8")))
        return self._decoded(lambda: decode_cases(self.item.gold.get("private", "")))

    def _decoded(self, decode: Callable[[], list[InputOutput]]) -> list[InputOutput]:
        try:
            return decode()
        except ValueError as error:
            raise ScoringError(f"the tests of {self.item.id} cannot be read: {error}") from None

    def _batches(self) -> Iterator[list[InputOutput]]:
        """Most wrong answers fail a public test, which spares unpacking the long ones."""
        yield self.public
        yield self.private

    @cached_property
    def prompt(self) -> str:
        """The code that the original asks to have completed, if any."""
        return split_starter(self.item.full)[1] or self.item.full

    @cached_property
    def given(self) -> str:
        return syntax.given_code(self.item.full)

    @cached_property
    def signature(self) -> syntax.Function | None:
        return syntax.signature_in(self.prompt)

    def _completed(self, answer: str) -> str:
        """A bare body gets its `def`, and a bare method its class."""
        if self.signature and is_body(answer):
            imports = [n for n in self.signature.body if isinstance(n, ast.Import | ast.ImportFrom)]
            lines = [f"def {self.signature.name}({ast.unparse(self.signature.args)}):"]
            lines += [*(f"    {ast.unparse(node)}" for node in imports), as_body(answer)]
            answer = "\n".join(lines)
        module = syntax.parse_strictly(answer)
        methods = [
            f for f in syntax.functions(module) if f.args.args and f.args.args[0].arg == "self"
        ]
        if not methods:
            return answer
        names = "".join(f"\n    {method.name} = {method.name}" for method in methods)
        return f"{answer}\nclass Solution:{names}"

    def _score_function(self, code: str) -> Score:
        failures: list[str] = []
        doubt: runs.CannotTest | None = None
        for candidate in self._candidates(code):
            try:
                failure = self._run_function(candidate)
            except runs.CannotTest as error:  # another order of its parameters may yet pass
                doubt = error
                continue
            if failure is None:
                reordered = list(candidate.order) != sorted(candidate.order)
                note = "passed, with its parameters in another order" if reordered else ""
                return Score(value=100, explanation=note)
            failures.append(failure)
            if failures.count(OUT_OF_TIME) == MAX_TIMEOUTS:
                break
        if doubt:
            raise doubt
        return _score(failures[0] if failures else "defines no function")

    def _candidates(self, code: str) -> Iterator[runs.Candidate]:
        module, expected = syntax.parse_strictly(code), self._parameters()
        name = self.python_tests.entry_point if self.kind == "python" else self._entry_point()
        helpers = syntax.defined(syntax.parse_strictly(self.given))
        plain = runs.Candidate(
            code,
            name,
            given=self.given,
            contest=self.kind == "calls",
            missing=sorted(syntax.used(module) - syntax.bound(module) - helpers),
            own=sorted(syntax.bound(module)),
        )
        helpers |= set(self.python_tests.borrowed if self.kind == "python" else ())
        found = _entries(module, name, None if expected is None else len(expected), helpers)
        if name in syntax.defined(module) and name not in [entry.name for entry in found]:
            yield plain  # a class, or a function that was made by a call
            return
        shown = self.scoring.saw_original and self.signature is not None
        for entry in found[:1] if shown else found:
            # A method that was written without its class has been put into one.
            is_bare = "." not in entry.path and [a.arg for a in entry.node.args.args[:1]] == [
                "self"
            ]
            path = f"Solution.{entry.path}" if is_bare else entry.path
            for order in [()] if shown else _orders(entry, expected or ()):
                yield replace(plain, entry=path, order=order)

    def _entry_point(self) -> str:
        return str(self.item.gold.get("entry_point") or "")

    def _parameters(self) -> list[str] | None:
        """The arguments that the tests pass, by name where that is known."""
        if self.signature:
            return syntax.parameters(self.signature)
        if self.kind == "calls":
            first = (self.public or self.private)[0]
            return ["" for line in first.input.split("\n") if line.strip()]
        names = (self.python_tests.entry_point, "candidate")
        for node in ast.walk(syntax.parse_strictly(self.python_tests.tests)):
            match node:
                case ast.Call(func=ast.Name(id=name), args=arguments) if name in names:
                    starred = any(isinstance(argument, ast.Starred) for argument in arguments)
                    return None if starred or node.keywords else [""] * len(arguments)
        return None

    def _run_function(self, candidate: runs.Candidate) -> str | None:
        if self.kind == "python":
            return runs.run_tests(self.sandbox, candidate, self.python_tests)
        failures = (runs.run_cases(self.sandbox, candidate, b) for b in self._batches() if b)
        return next(filter(None, failures), None)

    def _run_program(self, code: str) -> str | None:
        code = _started(code)
        for number, case in enumerate((case for b in self._batches() for case in b), 1):
            output, failure = runs.run_program(self.sandbox, code, case.input.replace("\r\n", "\n"))
            if failure:
                return f"{failure} in test {number}"
            if not _same_output(output, case.output):
                got, expected = output.strip()[:60], case.output.strip()[:60]
                return f"failed test {number}: it printed {got!r}, not {expected!r}"
        return None


def _score(failure: str | None) -> Score:
    if failure is None:
        return Score(value=100)
    return Score(value=0, explanation=storable(f"The code {failure}"))


def _started(code: str) -> str:
    """A program that only defines its `main` is run by calling that."""
    module = syntax.parse_strictly(code)
    idle = [f.name for f in syntax.functions(module) if not syntax.parameters(f)]
    idle = [name for name in idle if name not in syntax.used(module)]
    acts = any(
        isinstance(n, ast.If | ast.For | ast.While | ast.Try | ast.With) for n in module.body
    )
    prints = any("print" in syntax.used(n) for n in module.body if isinstance(n, ast.Expr))
    return f"{code}\n{idle[0]}()" if len(idle) == 1 and not acts and not prints else code


def _same_output(got: str, expected: str) -> bool:
    """Line by line and word by word. Only where a fraction is expected may a number be near."""
    got_lines, expected_lines = got.strip().split("\n"), expected.strip().split("\n")
    return len(got_lines) == len(expected_lines) and all(
        len(a) == len(b) and (a == b or all(map(_same_word, a, b)))
        for a, b in zip(map(str.split, got_lines), map(str.split, expected_lines), strict=True)
    )


def _same_word(got: str, expected: str) -> bool:
    if got == expected:
        return True
    if not _DECIMAL.fullmatch(got) or not (number := _DECIMAL.fullmatch(expected)):
        return False
    if not number[1]:
        return "." in got and got.rstrip("0") == f"{expected}."
    return abs(float(got) - float(expected)) <= TOLERANCE * max(1, abs(float(expected)))


# Which of an answer's functions the tests call, and in what order it takes its arguments

MAX_PERMUTED = 7
MAX_ORDERS = 120


@dataclass(frozen=True)
class EntryFunction:
    path: str
    """A function's name, or `Class.method`."""
    node: syntax.Function | ast.Lambda

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def takes(self, count: int) -> bool:
        most = len(syntax.parameters(self.node))
        least = most - len(self.node.args.defaults)
        return least <= count and (count <= most or self.node.args.vararg is not None)


def _entries(
    module: ast.Module, name: str, count: int | None, helpers: set[str]
) -> list[EntryFunction]:
    """The function to test, chosen without running anything.

    There are two if `name` is defined but serves another function: a model that never saw the
    name may have given it to a helper.
    """
    defined = list({entry.path: entry for entry in _definitions(module)}.values())
    defined = [e for e in defined if e.name == name or not _only_reports(e.node)] or defined
    called = set[str]().union(*(_mentions(entry.node) - {entry.name} for entry in defined))
    others = [entry for entry in defined if entry.name not in helpers | {name}]
    fitting = [entry for entry in others if count is None or entry.takes(count)]
    roots = [entry for entry in fitting if entry.name not in called]
    if named := [entry for entry in defined if entry.name == name]:
        return [named[-1], *[root for root in roots if name in _mentions(root.node)][-1:]]
    inside = {entry.node for entry in defined}
    shown = _mentions(module, skipping=inside)

    def likelihood(entry: EntryFunction) -> tuple[bool, ...]:
        has_helpers = bool(_mentions(entry.node) & {e.name for e in defined} - {entry.name})
        return not entry.name.startswith("_"), entry.name in shown, has_helpers

    return sorted(roots or fitting or others, key=likelihood)[-1:]


def _orders(entry: EntryFunction, expected: Sequence[str]) -> list[tuple[int, ...]]:
    """Ways to hand over the arguments: as they are, then by how well the names agree."""
    own = syntax.parameters(entry.node)[: len(expected)]
    if len(own) != len(expected) or len(own) > MAX_PERMUTED:
        return [()]
    likeness = [[SequenceMatcher(None, a, b).ratio() for b in expected] for a in own]
    same, *others = permutations(range(len(own)))
    others.sort(key=lambda order: -sum(row[i] for row, i in zip(likeness, order, strict=True)))
    return [same, *others][:MAX_ORDERS]


def _definitions(module: ast.Module) -> Iterator[EntryFunction]:
    for node in module.body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() if not syntax.is_scaffolding(node):
                yield EntryFunction(node.name, node)
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as function):
                yield EntryFunction(name, function)
            case ast.ClassDef() if _needs_no_arguments(node):
                for method in syntax.functions(node):
                    if not method.name.startswith("__") and not syntax.is_scaffolding(method):
                        yield EntryFunction(f"{node.name}.{method.name}", method)


def _only_reports(function: ast.AST) -> bool:
    """It prints or asserts, and returns nothing, as one that tries out the solution does."""
    nodes = list(ast.walk(function))
    if any(isinstance(node, ast.Return | ast.Yield) and node.value for node in nodes):
        return False
    return "print" in syntax.used(function) or any(isinstance(node, ast.Assert) for node in nodes)


def _needs_no_arguments(kind: ast.ClassDef) -> bool:
    return all(
        EntryFunction("", f).takes(0) for f in syntax.functions(kind) if f.name == "__init__"
    )


def _mentions(node: ast.AST, skipping: set[syntax.Function | ast.Lambda] | None = None) -> set[str]:
    """Names that are read, or called as methods, other than a function's own variables."""
    names, pending = set(), [node]
    while pending:
        match child := pending.pop():
            case ast.Name(id=name, ctx=ast.Load()) | ast.Call(func=ast.Attribute(attr=name)):
                names.add(name)
        pending += [n for n in ast.iter_child_nodes(child) if n not in (skipping or ())]
    return names if isinstance(node, ast.Module) else names - syntax.bound(node)
