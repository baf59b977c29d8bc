"""An item's tests: written in Python, or pairs of an input and an output."""

import ast
import base64
import builtins
import json
import pickletools
import re
import sys
import textwrap
import zlib
from collections import Counter
from typing import Any, NamedTuple

from sharder.records import Item, Json
from sharder.support.limits import MAX_ROW_BYTES
from sharder.tasks.code import syntax


def python_tests_gold(tests: str, full: str, entry_point: str | None = None) -> Json:
    """Takes top-level asserts, `check(candidate)`, `test_*` functions or `unittest` classes.

    Raises `ValueError` with the cause if the tests could not judge an answer.
    """
    tests = textwrap.dedent(tests)
    try:
        module = syntax.parse_strictly(tests)
    except SyntaxError as error:
        raise ValueError(f"the tests are not Python: {error.msg} (line {error.lineno})") from None
    if not any(map(_asserts, ast.walk(module))):
        raise ValueError("the tests assert nothing")
    entry_point = (entry_point or "").strip() or _tested_name(module, full)
    if not entry_point.isidentifier():
        raise ValueError(f'the entry point "{entry_point}" is not the name of a function')
    if not _has_check(module):
        if entry_point not in syntax.used(module):
            raise ValueError(f"the tests never call {entry_point}")
        if entry_point in {function.name for function in syntax.functions(module)}:
            raise ValueError(f"the tests define {entry_point} themselves")
    return {"kind": "python", "entry_point": entry_point, "tests": tests}


def left_to_the_answer(module: ast.Module, full: str) -> set[str]:
    """The names that the tests use, and that neither they nor the prompt define."""
    given = syntax.bound(syntax.parse_strictly(syntax.given_code(full)))
    return syntax.used(module) - syntax.bound(module) - given - set(vars(builtins))


def _asserts(node: ast.AST) -> bool:
    is_helper = isinstance(node, ast.Attribute) and node.attr.startswith(("assert", "raises"))
    return is_helper or isinstance(node, ast.Assert | ast.Raise)


def _has_check(module: ast.Module) -> bool:
    return any(
        function.name == "check" and len(syntax.parameters(function)) == 1
        for function in syntax.functions(module)
    )


def _tested_name(module: ast.Module, full: str) -> str:
    if (stub := syntax.stub_of(full)) and (
        _has_check(module) or stub[1].name in syntax.used(module)
    ):
        return stub[1].name
    calls = Counter(
        node.func.id
        for node in ast.walk(module)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    )
    missing = left_to_the_answer(module, full) - (sys.stdlib_module_names - calls.keys())
    if _has_check(module):
        named = [*re.findall(r"\bdef (\w+)\(", full)[-1:], *sorted(missing)]
        return named[0] if named else "candidate"
    # A class that only wraps the arguments is called more often than the function under test.
    ranked = sorted(missing & calls.keys(), key=lambda n: (n[0].isupper(), -calls[n], n))
    if not (names := ranked or _redefined_builtins(module, full)):
        raise ValueError("the tests call no function that an answer could define")
    return names[0]


def _redefined_builtins(module: ast.Module, full: str) -> list[str]:
    """Tests that call nothing else mean a built-in's name, like `sum`, as the answer's own.

    It is the one that every assert calls with its input, inside any wrapper such as `set(...)`,
    and the instruction must use the word, or the real built-in would pass any answer.
    """
    tested = [
        [name for node in ast.walk(statement.test) if (name := _innermost_call(node))]
        for statement in ast.walk(module)
        if isinstance(statement, ast.Assert)
    ]
    names = [name for name in (tested[0] if tested else []) if all(name in t for t in tested)]
    return [name for name in names if name in vars(builtins) and name in re.findall(r"\w+", full)]


def _innermost_call(node: ast.AST) -> str | None:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return None
    wraps = any(isinstance(argument, ast.Call) for argument in node.args)
    return None if wraps else node.func.id


def shows_every_test(item: Item) -> bool:
    """If the prompt does, a table of its examples would pass for a solution."""
    gold = item.gold
    if gold.get("kind") != "python":  # a contest's public tests are its statement's examples
        return bool(gold.get("cases")) and not gold.get("private") and "tests" not in item.files
    module = syntax.parse(str(gold.get("tests", "")))
    asserts = [n for n in ast.walk(module) if isinstance(n, ast.Assert)] if module else []
    prompt, tests = _squeezed(item.full), str(gold.get("tests"))
    written = (ast.get_source_segment(tests, node.test) or "" for node in asserts)
    return bool(asserts) and all(_squeezed(test) in prompt for test in written)


def _squeezed(code: str) -> str:
    return "".join(code.split())


# Inputs and outputs, in LiveCodeBench's encodings

_TEXT = {"SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8", "UNICODE"}
_FRAMING = {"PROTO", "FRAME", "MEMOIZE", "PUT", "BINPUT", "STOP"}


class InputOutput(NamedTuple):
    input: str
    output: str


def decode_cases(encoded: str) -> list[InputOutput]:
    """Reads JSON, or base64 of zlib of a pickled JSON string. Raises `ValueError`."""
    if not (encoded := encoded.strip()):
        return []
    try:
        return as_cases(json.loads(encoded if encoded[0] in "[{" else _unpack(encoded)))
    except (zlib.error, RecursionError) as error:
        raise ValueError(str(error)) from None


def as_cases(tests: Any) -> list[InputOutput]:
    if not isinstance(tests, list) or not all(
        isinstance(test, dict)
        and all(isinstance(test.get(key), str) for key in InputOutput._fields)
        for test in tests
    ):
        raise ValueError('expected a list of tests, each with an "input" and an "output" as text')
    return [InputOutput(test["input"], test["output"]) for test in tests]


def _unpack(encoded: str) -> str:
    inflater = zlib.decompressobj()
    pickled = inflater.decompress(base64.b64decode(encoded), MAX_ROW_BYTES)
    if not inflater.eof:
        raise ValueError(f"the data is cut off, or unpacks to over {MAX_ROW_BYTES >> 20:,} MB")
    # The pickle is only disassembled, never run.
    texts = []
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name in _TEXT:
            texts.append(str(argument))
        elif opcode.name not in _FRAMING:
            raise ValueError(f"the pickle holds more than a string ({opcode.name})")
    if len(texts) != 1:
        raise ValueError("the pickle does not hold one string")
    return texts[0]
