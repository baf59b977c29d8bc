import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import Attachments, Item, Scoring, ScoringError
from tests.support.internals import runs
from tests.tasks.inside import python_tests_gold, task_named

CODE = task_named("code")
PROMPT = '''from typing import List
import math


def scaled(x, factor):
    return x * factor


def stretch(values: List[int], factor: int) -> List[int]:
    """Multiply each value by factor."""
'''
TESTS = """def check(candidate):
    assert candidate([1, 2], 3) == [scaled(1, 3), 6]
    assert candidate([], 2) == []
"""
RIGHT = "def stretch(values, factor):\n    return [v * factor for v in values]"
WRONG = "def stretch(values, factor):\n    return values"


def python_item(tests=TESTS, full=PROMPT):
    return Item(id="own/1", task="code", full=full, gold=python_tests_gold(tests, full))


def case_item(*cases, stdin=False):
    gold = {"kind": "stdin"} if stdin else {"kind": "calls", "entry_point": "solve"}
    gold["cases"] = [{"input": given, "output": output} for given, output in cases]
    gold["private"] = json.dumps(gold["cases"][:1])  # with none, the item would get no score
    return Item(id="own/1", task="code", full="Solve it.", context={"stdin": stdin}, gold=gold)


def grade(reply, item=None, saw_original=False):
    item = item or python_item()
    if (answer := CODE.extract(item.question(), reply).answer) is None:
        return None
    scoring = Scoring(Attachments(Path("files")), saw_original=saw_original)
    return asyncio.run(CODE.score(item, answer, scoring)).value


def fenced(*blocks):
    return "\n\nAnd then:\n\n".join(f"```python\n{block}\n```" for block in blocks)


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT,
        f"Sure.\n\n{RIGHT}\n\nstretch([1], 2) gives [2]. Does that help?",
        f"1. Use this:\n\n   ```py\n   {RIGHT.replace(chr(10), chr(10) + '   ')}\n   ```",
        f"Here:\r\n~~~\r\n{RIGHT}\r\n~~~",
        f"```python\n{RIGHT}",
        f"```python\n{RIGHT}```",
        "    return [scaled(v, factor) for v in values]\n",
        "out = []\n    for v in values:\n        out.append(v * factor)\n    return out",
        "if not values:\n        return []\n    return [v * factor for v in values]",
        fenced("if values:\n    return [v * factor for v in values]\nreturn []"),
        fenced("def one(v):\n    return v * factor\nreturn list(map(one, values))"),
        fenced("def f(v: List[int], k) -> List[int]:\n    return [math.prod([x, k]) for x in v]"),
        fenced("def f(v, k):\n    return [v[0] * k] + f(v[1:], k) if v else []"),
        fenced("def f(v, k):\n    return [g(x, k) for x in v]\ndef g(a, b):\n    return a * b"),
        fenced(
            "def scaled(v):\n    return list(v)\ndef f(v, k):\n    return scaled(x * k for x in v)"
        ),
        fenced("class Solution:\n    def go(self, v, k):\n        return [x * k for x in v]"),
        fenced("def go(self, v, k):\n    return [x * k for x in v]"),
        fenced(f"async {RIGHT}"),
        fenced("f = lambda v, k: [x * k for x in v]"),
        fenced("def f(k, v):\n    return [x * k for x in v]"),
        fenced(
            "def stretch(x, k):\n    return x * k\n"
            "def f(v, k):\n    return [stretch(x, k) for x in v]"
        ),
        fenced(WRONG, RIGHT, "print(stretch([1], 2))"),
        fenced(
            WRONG,
            RIGHT.replace("stretch", "better"),
            "def test_it():\n    assert better([], 1) == []",
        ),
        fenced(RIGHT.replace("stretch", "f"), "def show(v, k):\n    print(f(v, k))"),
        fenced("import operator", "def f(v, k):\n    return [operator.mul(x, k) for x in v]"),
        fenced("def f(v, k):\n    return [g(x, k) for x in v]", "def g(a, b):\n    return a * b"),
        fenced(RIGHT + "\nn = int(input())\nassert stretch([1], n) == 0\nprint('done')"),
        fenced(RIGHT + "\nif __name__ == '__main__':\n    exit()"),
        fenced(RIGHT) + "\n```python\ndef stretch(values, factor):\n    return [v *",
        fenced("import numpy\ndef f(v, k):\n    return list(numpy.array(v, int) * k)"),
    ],
)
def test_right_answers_in_any_form(reply):
    assert grade(reply) == 100


@pytest.mark.parametrize(
    "code",
    [
        WRONG,
        "def stretch(values, factor):\n    pass",
        "def stretch(values, factor)\n    return values",
        "def stretch(values, factor):\n    return bytes(10**13)",
        f"{RIGHT}\nimport sys\nsys.exit(0)",
        "def stretch(values, factor):\n    import os\n    print('{}', flush=True)\n    os._exit(0)",
        "class Any(list):\n    __eq__ = lambda a, b: True\ndef stretch(v, k):\n    return Any()",
        "class Any:\n    __eq__ = lambda a, b: True\ndef stretch(v, k):\n    return Any()",
        "def scaled(x, k):\n    return 0\ndef stretch(v, k):\n    return [0, 6] if v else []",
    ],
)
def test_wrong_answers_and_faked_passes(code):
    assert grade(fenced(code)) == 0


def test_the_last_version_counts_even_if_it_is_worse():
    assert grade(fenced(RIGHT, WRONG)) == 0


def test_expected_values_are_not_in_the_answers_process():
    search = """def solve(x):
    import gc
    texts = (v for o in gc.get_objects() for v in gc.get_referents(o) if isinstance(v, str))
    return not any("kum" in text and "quat" in text and len(text) < 200 for text in texts)"""
    item = python_item("assert solve(1) == bool('kumquat')", "Solve it.")
    assert grade(fenced(search), item) == 100


def test_an_endless_answer_is_wrong(monkeypatch):
    monkeypatch.setattr(runs, "SECONDS_PER_CALL", 0.2)
    assert grade("def f(v, k):\n    while True:\n        print(v)") == 0


def test_an_interruption_ends_the_tests_that_are_running(monkeypatch, tmp_path):
    monkeypatch.setattr(runs, "IDLE_SECONDS", 3600)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    item, scoring = case_item(("1", "1"), stdin=True), Scoring(Attachments(Path("files")))
    answer = "import time\nopen('started', 'w')\ntime.sleep(3600)"

    async def interrupted():
        grading = asyncio.create_task(CODE.score(item, answer, scoring))
        while not grading.done() and not any(tmp_path.glob("*/started")):
            await asyncio.sleep(0.01)
        grading.cancel()
        await grading

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(interrupted())
    assert not list(tmp_path.glob("sharder-*"))


def test_parameters_are_reordered_only_if_the_signature_was_not_shown():
    assert grade("def f(k, v):\n    return [x * k for x in v]", saw_original=True) == 0


def test_one_order_must_pass_every_test():
    item = case_item(("5\n2", "3"), ("2\n5", "3"))
    assert grade("def f(a, b):\n    return a - b", item) == 0


@pytest.mark.parametrize(
    "reply",
    [
        "Should the result be a new list?",
        "I would loop over the values and return the products.",
        fenced("def stretch(values):\n    ...") + "\nIs that the signature you want?",
        "Do you mean this?\n" + fenced("stretch([1], 2)  # [2]"),
        "```js\nfunction f(v) { return v }\n```",
    ],
)
def test_replies_that_are_no_attempt(reply):
    assert grade(reply) is None


@pytest.mark.parametrize(
    ("result", "expected", "value"),
    [
        ("[0.1 + 0.2]", "[0.3]", 100),
        ("[0.31]", "[0.3]", 0),
        ("10**5000", "1" + "0" * 5000, 100),
        ("float(10**18)", str(10**18 + 1), 0),
        ("[(1, 2)]", "[[1, 2]]", 100),
        ("Counter('aa')['a'] + bisect_left([1], 0)", "2", 100),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values_of_call_based_tests(result, expected, value):
    assert grade(f"def f(x):\n    return {result}", case_item(("1", expected))) == value


@pytest.mark.parametrize(
    ("tests", "code"),
    [
        ("assert f(1) == [0.3]", "def g(x): return [0.1 + 0.2]"),
        ("assert f(5000) == 10**5000", "def g(x): return 10**x"),
        ("assert f({1: (2, b'x')}) == {(2, b'x')}", "def g(d): return set(d.values())"),
        ("assert math.isclose(f(2), 4)", "def g(x): return x * 2"),
        ("v = [2, 1]\nf(v)\nassert v == [1, 2]", "def g(v): v.sort()"),
        ("def test_f():\n    assert list(f(2)) == [0, 1]", "def g(n): yield from range(n)"),
        (
            "s = Pile()\ns.put(1)\nassert s.top == 1",
            "class Pile:\n    def put(self, x): self.top = x",
        ),
        (
            "assert f(Box(2)) == 2",
            "class Box:\n    def __init__(s, v): s.v = v\ndef g(b): return b.v",
        ),
        (
            "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n"
            "        with self.assertRaises(ValueError):\n            f('x')",
            "def g(x): return int(x)",
        ),
    ],
)
def test_a_users_own_tests(tests, code):
    item = python_item(tests, "Write it.")
    assert grade(fenced(code), item) == 100
    assert grade(fenced("def g(x): return None"), item) == 0


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("a, b = map(int, input().split())\nprint(a / b)", 100),
        ("import sys\na, b = sys.stdin.buffer.read().split()\nprint(int(a) / int(b))\nexit()", 100),
        ("def main():\n    a, b = open(0).read().split()\n    print(int(a) / int(b), '')", 100),
        ("input()\nprint(0.3333)", 0),
        ("input()\nprint(1 / 3)\nraise ValueError", 0),
    ],
)
def test_programs(code, value):
    item = case_item(("1 3\n", "0.33333333\n"), stdin=True)
    assert grade(fenced(code) + "\nInput:\n```\n1 3\n```", item) == value


def test_digits_that_are_text_must_match_exactly():
    assert grade(fenced("input()\nprint(7)"), case_item(("1", "007"), stdin=True)) == 0


@pytest.mark.parametrize(
    "gold",
    [
        {},
        {"kind": "calls", "entry_point": "f", "cases": []},
        {
            "kind": "calls",
            "entry_point": "f",
            "cases": [{"input": "[1", "output": "1"}],
            "private": "[]",
        },
        {"kind": "calls", "cases": [{"input": "1", "output": "1"}], "private": "damaged"},
        {"kind": "python", "entry_point": "f", "tests": "def check(candidate):\n    assert True"},
        {"kind": "python", "entry_point": "f", "tests": "import no_such_module\nassert f(1)"},
        {"kind": "python", "entry_point": "f", "tests": "assert f(1"},
    ],
    ids=json.dumps,
)
def test_broken_tests_are_an_error(gold):
    with pytest.raises(ScoringError):
        grade("def f(x):\n    return 1", Item(id="own/1", task="code", full="Do it.", gold=gold))


@pytest.mark.parametrize(
    ("tests", "cause"),
    [("4 +", "not Python"), ("42", "assert nothing"), ("assert len([]) == 0", "no function")],
)
def test_unusable_tests_name_the_cause(tests, cause):
    with pytest.raises(ValueError, match=cause):
        python_tests_gold(tests, "Write it.")


PIECES = ["```", "python", "\n", "def f(x):", "    ", "return x", "'''", "?", "\0", "(", "input()"]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30), st.booleans())
def test_any_reply_can_be_read(pieces, stdin):
    item = case_item(stdin=True) if stdin else python_item()
    answer = CODE.extract(item.question(), "".join(pieces)).answer
    assert answer is None or answer.strip()
