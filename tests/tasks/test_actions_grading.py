"""Reading and scoring function calls."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import Attachments, Item, Scoring
from tests.tasks.inside import calls_fields, task_named

TASK = task_named("actions")
RENT = {
    "name": "boat.rent",
    "parameters": {
        "type": "object",
        "properties": {
            "dock": {"type": "string"},
            "hours": {"type": "integer"},
            "seats": {"type": "integer", "default": 1},
        },
        "required": ["dock", "hours"],
    },
}
A, B = "boat.rent(dock='Heron Cove', hours=2)", "boat.rent(dock='Otter Bay', hours=5)"
WRONG = "boat.rent(dock='Otter Bay', hours=6)"
OBJECTS = [
    {"name": "boat.rent", "arguments": {"dock": "Heron Cove", "hours": 2}},
    {"name": "boat_rent", "arguments": '{"dock": "Otter Bay", "hours": 5}'},
]


def item_of(answer=f"[{A}, {B}]", functions=(RENT,)):
    context, gold = calls_fields(functions, answer)
    return Item(id="x", task="actions", full="Rent two boats.", context=context, gold=gold)


def grade(reply, item=None):
    item = item or item_of()
    if (answer := TASK.extract(item.question(), reply).answer) is None:
        return None
    assert answer in reply
    return asyncio.run(TASK.score(item, answer, Scoring(Attachments(None, []))))


@pytest.mark.parametrize(
    "reply",
    [
        f"[{B}, {A}]",
        f"Here's what I'd call: [{A}, {B}]. Anything else?",
        f"```python\n[\n  {A},  # it's the nearer one\n\n  {B},\n]\n```",
        f"```tool_code\nprint(default_api.{A})\nprint(default_api.{B})\n```",
        f"{A}; {B}",
        f"{A}, {B}]",
        f"[{A}]\n[{B}]",
        f"1. For the cove: `{A}`\n2. For the bay: `{B}`",
        f"The cove is {A}, and the bay is {B}. Together:\n[{A}, {B}]",
        f"[{A}, {B}]\n\nI used `boat.rent()` twice, so P(rain=0) is no matter.",
        f"[{A}, {B}]\n\nIf you want longer, use {WRONG}.",
        f"[{A}, {WRONG}]\nSorry, I misread that:\n[{A}, {B}]",
        f"[boat.rent(\n dock = 'heron-cove',\n hours = 2, # short (I think\n seats=1,\n), {B}]",
        "On it.\n" + json.dumps(OBJECTS),
        f"[{A}, {B}]\n" + json.dumps(OBJECTS),
        str(OBJECTS),
        "\n".join(f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in OBJECTS),
        json.dumps({"tool_calls": [{"function": call} for call in OBJECTS]}, indent=2),
    ],
)
def test_right_calls_in_any_form(reply):
    assert grade(reply).value == 100


@pytest.mark.parametrize(
    ("reply", "explanation"),
    [
        (f"[{A}, {WRONG}]", "call 2, boat.rent: hours should be 5, not 6"),
        (f"[{A}]", "1 call instead of 2"),
        (f"[{A}, {B}, {B}]", "3 calls instead of 2"),
        (f"[{A}]\n[{B}]\n[{B}]", "3 calls instead of 2"),
        (f"[{A}, {A}]", "dock should be 'Otter Bay'"),
        (f"[{A}, {B}, pay('cash')]", "pay"),
        (f"[{A}, ship.rent(dock='Otter Bay', hours=5)]", "ship.rent"),
        (f"[{A}, boat.rent(dock='Otter Bay')]", "hours is missing"),
        (f"[{A}, boat.rent(dock='Otter Bay', hours=5, oars=2)]", "oars"),
        (f"[{A}, boat.rent('Otter Bay', 5)]", "without a name"),
        (f"[{A}, boat.rent(dock='Otter Bay', hours=4, hours=5)]", "hours twice"),
        (f"[{A}, {B}, boat.rent(dock='Ot", "not closed"),
    ],
)
def test_wrong_calls_are_explained(reply, explanation):
    score = grade(reply)
    assert score.value == 0
    assert explanation in score.explanation


@pytest.mark.parametrize(
    "reply",
    [
        "Which dock (or docks) do you mean?",
        "I can call boat.rent(dock, hours) once I know more.",
        f"Which dock do you want? For example, [{A}, {B}]",
        f"Do you mean something like {A}?",
        "[boat.rent(dock=<dock>, hours=?)]",
        "[boat.rent(dock='<your dock>', hours=2)]",
        "[boat.rent(dock=, hours=2)]",
        "This is all that I have: " + json.dumps(RENT | {"description": "Rents."}),
    ],
)
def test_questions_and_templates_are_surely_no_attempt(reply):
    reading = TASK.extract(item_of().question(), reply)
    assert (reading.answer, reading.sure) == (None, True)


def test_rival_answers_are_a_hedge():
    reading = TASK.extract(item_of().question(), f"[{A}, {B}]\nor\n[{A}, {WRONG}]")
    assert (reading.answer, reading.hedged) == (None, True)


@pytest.mark.filterwarnings("ignore:invalid escape")
@pytest.mark.parametrize(
    ("kind", "allowed", "value", "right"),
    [
        ("integer", [5], "5.0", False),
        ("integer", [5], "'5'", False),
        ("integer", [1], "True", False),
        ("integer", [5], "9**9**9**9", False),
        ("integer", [5], "0x" + "f" * 9000, False),
        ("float", [5.0], "5", True),
        ("float", [-0.25], "-1/4", True),
        ("boolean", [True], "true", True),
        ("boolean", [True], "1", False),
        ("string", ["May 1, 2031"], "'may 1 2031'", True),
        ("string", ["a), b"], "'a), b'", True),
        ("string", ["C:\\data"], "'C:\\data'", True),
        ("string", ["x", ""], "None", False),
        ("array", [["a", "b"]], "['A', 'B']", True),
        ("array", [["a", "b"]], "['b', 'a']", False),
        ("tuple", [[1.0, 2.5]], "(1, 2.5)", True),
        ("dict", [{"min": [1], "max": [9, ""]}], "{'min': 1}", True),
        ("dict", [{"min": [1], "max": [9]}], "{'min': 1}", False),
        ("dict", [{"min": [1]}], "{'min': 1, 'max': 9}", False),
        ("array", [[{"op": ["gt", ">"]}]], "[{'op': '>'}]", True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values(kind, allowed, value, right):
    function = {"name": "f", "parameters": {"properties": {"from": {"type": kind}}}}
    item = item_of([{"f": {"from": allowed}}], [function])
    assert grade(f"[f(from={value})]", item).value == 100 * right


def test_a_call_that_fits_two_gold_calls_leaves_room_for_the_other():
    item = item_of([{"f": {"a": [1, 2]}}, {"f": {"a": [1]}}], [{"name": "f"}])
    assert grade("[f(a=1), f(a=2)]", item).value == 100
    assert grade("[f(a=2), f(a=2)]", item).value == 0


def test_an_argument_is_never_run(tmp_path):
    reply = f"[{A}, boat.rent(dock='Otter Bay', hours=__import__('os').mkdir('ran') or 5)]"
    assert grade(reply).value == 0
    assert not (tmp_path / "ran").exists()


PIECES = [A, "boat.rent(", "hours=", *"()[]{}'\",\\\n?#-1", '"name":', '"boat.rent"', " or ", "\0"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join))
def test_any_reply_can_be_graded(reply):
    score = grade(reply)
    assert score is None or score.value in (0, 100)


@pytest.mark.parametrize("piece", ["(", "[", "-", "1+", "{'a':", "\\'", "boat.rent(hours="])
def test_deep_nesting_is_just_wrong(piece):
    assert grade("[boat.rent(hours=" + piece * 20_000 + "1)]").value == 0


@pytest.mark.parametrize("answer", [[A, B], OBJECTS, json.dumps(OBJECTS), f"{A}\n{B}"])
def test_every_form_of_gold_answer_gives_the_same_item(answer):
    assert item_of(answer, json.dumps([{"type": "function", "function": RENT}])) == item_of()


@pytest.mark.parametrize(
    ("functions", "answer", "cause"),
    [
        ([], A, "schema"),
        ('[{"name": ', A, "JSON"),
        ([{"parameters": {}}], A, 'with a "name"'),
        ([RENT], "two boats", "two boats"),
        ([RENT], None, "no function"),
        ([RENT], "[sail(to='sea')]", "sail.*schema"),
        ([RENT], "boat.rent('Otter Bay')", "without a name"),
    ],
)
def test_bad_fields_name_the_cause(functions, answer, cause):
    with pytest.raises(ValueError, match=cause):
        calls_fields(functions, answer)


def test_the_system_prompt_has_the_schemas_and_the_format():
    prompt = TASK.system_prompt(item_of().question())
    assert json.dumps(RENT) in prompt
    assert "[function_name(parameter=1), " in prompt
