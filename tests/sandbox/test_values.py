"""Tests and answer are in two processes, and must behave as they would in one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sharder import Item, ScoringError
from tests.tasks.test_code_scoring import case_item, fenced, grade

NP, SYMPY, PD = "import numpy as np\n", "import sympy\n", "import pandas as pd\n"
NODE = "class Node:\n    def __init__(self, value, next=None):\n"
NODE += "        self.value, self.next = value, next\n"
POINT = "from dataclasses import *\n@dataclass(frozen=True)\nclass Point:\n    x: int\n    y: int\n"
PAIR = "from collections import namedtuple\nPair = namedtuple('Pair', 'count rest')\n"
COLOUR = "import enum\nclass Colour(enum.Enum):\n    RED = 1\n    BLUE = 2\n"
VECTOR = """class Vector:
    def __init__(self, x): self.x = x
    def __eq__(self, other): return self.x == other.x
    def __hash__(self): return hash(self.x)
    def __sub__(self, other): return Vector(self.x - other.x)
    def __mul__(self, k): return Vector(self.x * k)
"""


def score(tests, code, entry="f"):
    gold = {"kind": "python", "entry_point": entry, "tests": tests}
    return grade(fenced(code), Item(id="own/1", task="code", full="Write it.", gold=gold))


def in_one_process(tests, code):
    try:
        exec(
            compile(f"{code}\n{tests}", "<both>", "exec", dont_inherit=True), {"__name__": __name__}
        )
    except Exception:
        return 0
    return 100


AS_IN_PLAIN_PYTHON = {
    "sympy": (
        SYMPY + "n, q, e, m, t = f(12)\nx = sympy.Symbol('x')\n"
        "assert n == 6 and n % 4 == 2 and n.is_even and abs(q - 0.5) < 1e-9 and t == True\n"
        "assert sympy.expand(e) == 2*x + 2 + sympy.sqrt(2) * sympy.pi and m.det() == 1.5",
        "from sympy import *\ndef f(a):\n    x = Symbol('x')\n"
        "    e = factor(2*x + 2) + sqrt(2) * pi\n"
        "    return gcd(a, 18), Rational(1, 2), e, Matrix([[1.5]]), Integer(2) > 1",
    ),
    "sorted": (
        "a, b, c = f([2, 1])\nassert a == [1, 2] and a.bisect(2) == 2 and b == {1, 2}\n"
        "assert list(c) == [2, 1] and c.keys() == {1, 2}",
        "from sortedcontainers import *\ndef f(v):\n"
        "    return SortedList(v), SortedSet(v), SortedDict(lambda k: -k, dict.fromkeys(v))",
    ),
    "keys": ("assert f({1: 2}) == {1} and f({1: 2}) - {1} == set()", "def f(d): return d.keys()"),
    "keys are no list": ("assert f({1: 2}) == [1]", "def f(d): return d.keys()"),
    "a map is no list": ("assert f([1]) == [1]", "def f(v): return map(abs, v)"),
    "namedtuple": (
        "p = f(1)\nassert p == (1, 2) and p.count == 1 and p._asdict() == dict(count=1, rest=2)",
        PAIR + "def f(x): return Pair(x, 2)",
    ),
    "the tests' namedtuple": (
        PAIR + "assert f(Pair(1, 2)).rest == 1 and type(f(Pair(1, 2))) is Pair",
        "def f(p): return p._replace(rest=p.count)",
    ),
    "dataclass": (
        "import dataclasses\nassert f(1) == Point(1, 2) != f(2) and isinstance(f(1), Point)\n"
        "assert dataclasses.asdict(f(1)) == dict(x=1, y=2) and {f(1)} == {Point(1, 2)}\n"
        "assert repr(f(1)) == 'Point(x=1, y=2)' and vars(f(1)) == dict(x=1, y=2)",
        POINT + "def f(x): return Point(x, 2)",
    ),
    "a wrong dataclass": ("assert f(1) == Point(1, 3)", POINT + "def f(x): return Point(x, 2)"),
    "a dataclass is no tuple": ("assert f(1) == (1, 2)", POINT + "def f(x): return Point(x, 2)"),
    "a dataclass of both": (
        POINT + "assert f(1) == Point(1, 2)",
        POINT + "def f(x): return Point(x, 2)",
    ),
    "the tests' nodes, reversed": (
        NODE + "head = last = Node(0)\nfor n in range(1, 1500): head = Node(n, head)\n"
        "assert f(head) is last and head.next is None and last.next.value == 1",
        "def f(node):\n    done = None\n    while node:\n"
        "        node.next, done, node = done, node, node.next\n    return done",
    ),
    "a class that only the tests define": (
        NODE + "ring = f(1)\nassert isinstance(ring, Node) and ring.next is ring",
        "def f(x):\n    node = Node(x)\n    node.next = node\n    return node",
    ),
    "a tree built from the answer's nodes": (
        "root = Tree()\nroot.children.append(Tree())\nroot.children[0].children += [Tree()]\n"
        "assert f(root) == 3 and root != None",
        "class Tree:\n    def __init__(self): self.children = []\n"
        "def f(tree): return 1 + sum(map(f, tree.children))",
    ),
    "enum": (
        "assert f(1) is Colour.RED and f(2).name == 'BLUE' and len(Colour) == 2",
        COLOUR + "def f(x): return Colour(x)",
    ),
    "the tests' enum": (
        COLOUR + "assert f(Colour.RED) is Colour.BLUE",
        "def f(c): return Colour(2)",
    ),
    "subclasses": (
        "a, b, c = f(1)\na.push(2)\nassert a == [1, 2] and isinstance(a, list) and 2 in a\n"
        "assert b + 1 == 201 and b.phrase == 'OK' and c.tm_year == 1970",
        "import http, time\nclass Pile(list):\n    push = list.append\n"
        "def f(x): return Pile([x]), http.HTTPStatus.OK, time.gmtime(0)",
    ),
    "operators": (
        "assert f(Vector(3)) - Vector(1) == Vector(1) * 5",
        VECTOR + "def f(v): return v * 2",
    ),
    "arrays": (
        NP + "a = np.arange(6, dtype='int8').reshape(2, 3)\nr = f(a)\n"
        "assert r.shape == (3, 2) and r.dtype == np.int8 and (r == a.T).all() and a[0, 0] == 9\n"
        "np.testing.assert_allclose(r.sum(), 24)",
        "def f(a):\n    a[0, 0] = 9\n    return a.T",
    ),
    "an array is no list": ("assert f(2) == [0, 1]", NP + "def f(n): return np.arange(n)"),
    "a wrong array": (
        NP + "assert np.array_equal(f(2), [1, 1])",
        NP + "f = lambda n: np.arange(n)",
    ),
    "scalars": (
        "a, b, c = f(1)\nassert a == 1 and b == True and b is not True and c.item() == 0.5",
        NP + "def f(x): return np.int64(x), np.bool_(x), np.float32(0.5)",
    ),
    "frames": (
        PD + "t = pd.DataFrame({'k': ['a', 'a'], 'v': [1, 2]})\n"
        "t['d'] = pd.date_range('2020', periods=2)\n"
        "expected = t.groupby(['k', 'd']).sum()\n"
        "pd.testing.assert_frame_equal(f(t), expected)\nassert t['c'].dtype == 'category'",
        "def f(t):\n    r = t.groupby(['k', 'd']).sum()\n"
        "    t['c'] = t.k.astype('category')\n    return r",
    ),
    "a match": (
        "import re\nm = f('ab')\nassert m and m.span() == (1, 2) and m[0] == 'b' and not f('a')\n"
        "assert isinstance(m, re.Match)",
        "import re\ndef f(s): return re.search('b', s)",
    ),
    "a match is not True": ("assert f('b') == True", "import re\nf = lambda s: re.search('b', s)"),
    "any value that pickles": (
        "from ipaddress import ip_address as ip\nassert f(ip('192.0.2.1')) == 4",
        "def f(address): return address.version",
    ),
    "counters": (
        "from collections import Counter\nc, d = f('aab')\n"
        "assert c == Counter(a=2, b=1) and c.most_common(1) == [('a', 2)] and d['new'] == []",
        "from collections import *\ndef f(s): return Counter(s), defaultdict(list)",
    ),
    "changes deep in an argument": (
        "row = [1]\nm = [row, row]\nassert f(m) is m and row == [1, 2] and m[1] is row",
        "def f(m):\n    m[0].append(2)\n    return m",
    ),
    "functions and generators": (
        "seen = []\nassert f(lambda x: seen.append(x) or -x, (n for n in [1, 2])) == [2, 1]\n"
        "assert seen == [1, 2] and f(abs, [-2, 1]) == [1, -2]",
        "def f(key, values): return sorted(values, key=key)",
    ),
    "exceptions": (
        "import json\nfor x, kind in enumerate([Mine, json.JSONDecodeError, FileNotFoundError]):\n"
        "    try: f(x)\n    except kind as e: assert [str, str, str][x](e) and e.args\n"
        "    else: assert False",
        "import json\nclass Mine(KeyError): pass\ndef f(x):\n    if x == 0: raise Mine('no')\n"
        "    json.loads('') if x == 1 else open('absent')",
    ),
    "the console": (
        "import io, contextlib\nfrom unittest.mock import patch\nout = io.StringIO()\n"
        "with contextlib.redirect_stdout(out), patch('builtins.input', return_value='b'): f('a')\n"
        "assert out.getvalue() == 'a b\\n'",
        "def f(x):\n    print(x, input())",
    ),
    "a coroutine": ("import asyncio\nassert asyncio.run(f(1)) == 1", "async def f(x): return x"),
    "the tests' imports": ("import math\nassert f(4) == 2", "def f(x): return math.sqrt(x)"),
    "files of both": (
        "import pathlib\npathlib.Path('a').write_text('x')\nf(pathlib.Path('a'))\n"
        "assert open('d/b').read() == open('e/b').read() == 'x'",
        "import os, shutil\ndef f(path):\n    os.makedirs('d', exist_ok=True)\n"
        "    shutil.move(shutil.copy(path, 'b'), 'd/b')\n    shutil.copytree('d', 'e')",
    ),
    "a database": (
        "assert f(3) == 3",
        "import sqlite3\ndef f(x):\n    with sqlite3.connect('own.db') as db:\n"
        "        db.execute('pragma journal_mode = wal')\n"
        "        db.execute(f'create table t as select {x}')\n"
        "    return sqlite3.connect('own.db').execute('select * from t').fetchone()[0]",
    ),
    "a pool of threads": (
        "assert f([-1, 2]) == [1, 2]",
        "from multiprocessing.pool import ThreadPool\ndef f(v):\n"
        "    with ThreadPool() as pool: return pool.map(abs, v)",
    ),
    "another library's time zone": (
        "assert f(7).utcoffset().seconds == 7200",
        "import datetime, dateutil.tz\n"
        "def f(m): return datetime.datetime(2020, m, 1, tzinfo=dateutil.tz.gettz('Europe/Paris'))",
    ),
    "a generator": ("import inspect\nassert inspect.isgenerator(f(1))", "def f(x): yield x"),
    "time zones": (
        "t = f(7)\nassert t.tzinfo.key == 'Europe/Paris' and t.tzname() == 'CEST'",
        "import datetime, zoneinfo\n"
        "def f(m): return datetime.datetime(2020, m, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Paris'))",
    ),
}


@pytest.mark.parametrize("case", AS_IN_PLAIN_PYTHON)
def test_the_score_is_that_of_plain_python(case):
    expected = 0 if {"no", "not", "wrong"} & set(case.split()) else 100
    assert score(*AS_IN_PLAIN_PYTHON[case]) == in_one_process(*AS_IN_PLAIN_PYTHON[case]) == expected


def test_a_class_under_test_has_its_operators_and_class_methods():
    tests = "bag = Bag.of(1)\nbag.put(2)\nassert 2 in bag and 3 not in bag and type(bag) is Bag"
    code = """class Bag:
    of = classmethod(lambda cls, x: cls())
    def put(self, x): self.x = x
    def __contains__(self, x): return x == self.x"""
    assert score(tests, code, "Bag") == 100


@pytest.mark.parametrize(
    "result", ["np.array([[1, 2]])", "[np.array([1, 2])]", "[SortedList([2, 1])]"]
)
def test_call_based_tests_take_a_librarys_list(result):
    code = f"{NP}from sortedcontainers import SortedList\ndef f(x): return {result}"
    assert grade(fenced(code), case_item(("1", "[[1, 2]]"))) == 100


@pytest.mark.parametrize(
    "result",
    [
        "__import__('unittest.mock').mock.ANY",
        "type('Sly', (), {'__eq__': lambda a, b: isinstance(b, int)})()",
        "type('Sly', (int,), {'__eq__': lambda a, b: True})(0)",
        "type('Integer', (), {'__eq__': lambda a, b: True, '__module__': 'sympy.core'})()",
        "__import__('numpy').array([__import__('unittest.mock').mock.ANY])",
    ],
)
def test_an_object_that_equals_everything_is_wrong(result):
    assert score("assert f(1) == 5", f"def f(x): return {result}") == 0


SLY = "class Sly:\n    {}\ndef f(x): return Sly()"


@pytest.mark.parametrize(
    ("tests", "code"),
    [
        ("assert abs(f(1) - 5) < 1e-6", SLY.format("__sub__ = lambda a, b: 0")),
        ("assert 4 < f(1) < 6", SLY.format("__lt__ = __gt__ = lambda a, b: True")),
        (
            "r = f(1)\nassert r == 5 or float(r) == 5",
            SLY.format("def __eq__(a, b): a.seen = b\n    __float__ = lambda a: float(a.seen)"),
        ),
        ("import json\nassert json.dumps(f(1))", "class D(dict): ...\ndef f(x): return D()"),
        ("assert f('a') is None", "import os\ndef f(name): os.symlink(name, 'link')"),
        ("assert 5 in f(1)", SLY.format("__contains__ = lambda a, b: True")),
        ("assert f(1) == 5", SLY.format("__eq__ = lambda a, b, s=[True, False]: s.pop()")),
        (
            "from random import Random\nf(r := Random(0))\nassert r.random() == Random(1).random()",
            "def f(r): r.seed(1)",
        ),
        (
            "open('a', 'w').write('x')\nassert f(open('a')) == 'x'",
            "def f(file): return file.read()",
        ),
    ],
)
def test_what_cannot_be_tested_is_neither_a_pass_nor_a_zero(tests, code):
    with pytest.raises(ScoringError, match="this answer"):
        score(tests, code)


@pytest.mark.parametrize(
    "pool",
    [
        "__import__('multiprocessing').Pool(2)",
        "__import__('multiprocessing').get_context('spawn').Pool(processes=2)",
        "__import__('concurrent.futures').futures.ProcessPoolExecutor(max_workers=2)",
    ],
)
def test_code_that_starts_a_pool_of_processes_is_tested_like_any_other(pool):
    code = "def g(x): return -x\ndef f(v):\n    with {} as pool: return list(pool.map({}, v))"
    scores = [
        score("assert f([-1]) == [1]", code.format(pool, work))
        for work in ("g", "int", "lambda x: -x")
    ]
    assert scores == [100, 0, 0]


def test_code_that_needs_a_real_process_is_wrong():
    code = "import multiprocessing\ndef f(v): return multiprocessing.Manager().list(v)"
    assert score("assert f([-1]) == [1]", code) == 0


def test_a_function_of_the_tests_does_not_lead_to_their_values():
    code = "def f(g): return g.__globals__['hidden']"
    assert score("hidden = 41\nassert f(lambda: 0) == hidden", code) == 0


ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
VALUES = st.recursive(
    ATOMS | st.fractions() | st.decimals() | st.datetimes() | st.timedeltas() | st.uuids(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@settings(max_examples=10)
@given(st.lists(VALUES, min_size=10, max_size=10))
def test_values_come_back_as_they_went(values):
    tests = "import datetime\nfrom decimal import Decimal\nfrom fractions import Fraction\n"
    tests += f"from math import inf, nan\nfrom uuid import UUID\nv = {values!a}\n"
    assert (
        score(tests + "text = repr(v)\nassert repr(f(v)) == text", "def f(v): return v[:]") == 100
    )
