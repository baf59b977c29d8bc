"""Whether a prompt shows every test, so that a table of its examples would pass for a solution."""

import ast

from sharder.records import Item
from sharder.tasks.code import syntax


def shows_every_test(item: Item) -> bool:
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
