"""Function-calling items with --native-tools, against a server that keeps OpenAI's rules."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharder
from sharder import Question
from tests.conftest import read_lines
from tests.models import provider_replies as providers
from tests.support.chat_server import completion, error, said
from tests.support.drafts import drafted
from tests.support.internals import task_named
from tests.support.shop import instruction
from tests.support.strict_tools import faults_of_history, faults_of_tools

EVAL = ("eval", "trips", "--model", "m", "--runs", 1, "--native-tools", "--out", "run")
SHARDS = ("Find me two trains.", "One goes to Oslo.", "The other goes to Bergen.")
FUNCTION = {
    "name": "rail/find.train",
    "description": "Finds a train.",
    "parameters": {
        "type": "dict",
        "properties": {
            "to": {"type": "string"},
            "via": {"type": "tuple"},
            "fee": {"type": "float"},
        },
        "required": ["to"],
    },
}


@pytest.fixture(autouse=True)
def trips():
    item = sharder.Item(
        id="trips/0",
        task="actions",
        full=" ".join(SHARDS),
        context={"functions": [FUNCTION]},
        gold={"calls": [{FUNCTION["name"]: {"to": [city]}} for city in ("Oslo", "Bergen")]},
    )
    shards = [sharder.Shard(text=text) for text in SHARDS]
    with sharder.Dataset("data/sharded/trips.jsonl") as dataset:
        dataset.add(drafted(item, shards))


def call(name, arguments, id):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def caller(body):
    """A message that calls the first tool for each city that the user has named."""
    name, told = body["tools"][0]["function"]["name"], " ".join(said(body))
    cities = [city for city in ("Oslo", "Bergen") if city in told]
    calls = [call(name, json.dumps({"to": c}), f"call_{len(told)}{c}") for c in cities]
    return {"content": None, "tool_calls": calls} if calls else {"content": "Where to?"}


def strictly(respond):
    def check(body):
        if faults := [*faults_of_tools(body["tools"]), *faults_of_history(body["messages"])]:
            return error(400, faults[0])
        message = respond(body)
        finish = "tool_calls" if message.get("tool_calls") else "stop"
        return completion(message.pop("content"), finish, **message)

    return check


def scores():
    return {one.trial.setting: one.score for one in sharder.Run.open("run").conversations()}


def test_native_tools_run_through_all_five_settings(cli, server):
    server.respond = strictly(caller)
    cli(*EVAL)
    assert scores() == dict.fromkeys(["full", "concat", "sharded", "recap", "snowball"], 100)
    recap = max(server.requests, key=lambda body: len(body["messages"]))["messages"]
    assert "".join(message["role"][0] for message in recap) == "suauatuattu"
    assert len({message["content"] for message in recap if message["role"] == "tool"}) == 1
    assert "Finds a train" not in recap[0]["content"]
    assert "0 changed" in cli("score", "run").err
    cli("export", "run", "--out", "chats.jsonl")
    for chat in read_lines("chats.jsonl"):
        assert chat["tools"] == server.requests[0]["tools"]
        assert not list(faults_of_history(chat["messages"]))


def test_a_broken_call_scores_nothing_and_does_not_break_the_next_request(cli, server):
    calls = [call("no such.tool", '{"to": "Os', None), call("f", "", "a"), call("f", "[]", "a")]
    server.respond = strictly(lambda body: {"content": "Here.\nLook.", "tool_calls": calls})
    cli(*EVAL, "--settings", "sharded")
    assert scores() == {"sharded": 0}
    assert said(server.requests[-1], "assistant") == ["Here.\nLook."] * 2


def test_an_episode_gives_the_tools_and_takes_whole_messages(cli, server):
    server.respond = strictly(caller)
    cli(*EVAL, "--settings", "sharded")
    episode = sharder.Episode("trips", "trips/0", recipe=sharder.Recipe(native_tools=True))
    messages = episode.reset()
    while not episode.done:
        messages = episode.step(caller({"messages": messages, "tools": episode.tools})).messages
    assert episode.conversation.turns == next(sharder.Run.open("run").conversations()).turns


def test_other_tasks_get_no_tools_and_a_function_is_refused(cli, server):
    with sharder.Dataset("data/sharded/shop.jsonl") as shop:
        shop.add(instruction())
    cli("eval", "shop", *EVAL[2:], "--settings", "full")
    assert "tools" not in server.requests[0]
    Path("tool_agent.py").write_text("def reply(messages): return ''")
    refusal = cli("eval", "trips", "--assistant", "tool_agent:reply", "--native-tools", code=2).err
    assert "tool_agent:reply" in refusal and "--native-tools" in refusal


@pytest.mark.parametrize("case", providers.WANTS_REASONING, ids=lambda case: case.name)
def test_reasoning_goes_back_to_a_server_that_demands_it(cli, server, case):
    def respond(body):
        replies = [message for message in body["messages"] if message["role"] == "assistant"]
        thoughts = [message.get("reasoning_content") for message in replies]
        if thoughts != [f"Thought {number}." for number in range(len(replies))]:
            return case.response()
        message = caller(body) | {"reasoning_content": f"Thought {len(replies)}."}
        return completion(message.pop("content"), **message)

    server.respond = respond
    assert "earlier reasoning" in cli(*EVAL, "--settings", "sharded,recap").err
    assert scores() == {"sharded": 100, "recap": 100}


def test_a_server_that_lets_no_user_follow_a_tool_gets_a_turn_between(cli, server):
    def respond(body):
        if "tu" in "".join(message["role"][0] for message in body["messages"]):
            return providers.WANTS_TURN_AFTER_TOOLS.response()
        return strictly(caller)(body)

    server.respond = respond
    assert "tool results" in cli(*EVAL, "--settings", "sharded,recap").err
    assert scores() == {"sharded": 100, "recap": 100}


TYPES = st.sampled_from(["dict", "float", "tuple", "any", "String", "List[int]", ["int", "null"]])
LOOSE_SCHEMAS = st.recursive(
    st.fixed_dictionaries({}, optional={"type": TYPES, "required": st.booleans()}),
    lambda inner: st.fixed_dictionaries(
        {"type": TYPES},
        optional={
            "properties": st.dictionaries(st.sampled_from(["type", "items", "a"]), inner),
            "items": inner | st.lists(inner, max_size=2),
            "anyOf": st.lists(inner, min_size=1, max_size=2),
            "required": st.lists(st.sampled_from("ab"), max_size=3),
            "description": st.none(),
        },
    ),
    max_leaves=6,
)
NAMES = st.builds(str.__add__, st.sampled_from(["", "x" * 63]), st.text("a._é2", min_size=1))


def toolbox(functions):
    question = Question(id="q", task="actions", full="", context={"functions": functions})
    return task_named("actions").toolbox(question)


@given(st.dictionaries(NAMES, LOOSE_SCHEMAS, min_size=1, max_size=5))
def test_any_functions_become_legal_tools_whose_names_lead_back(functions):
    box = toolbox([{"name": name, "parameters": schema} for name, schema in functions.items()])
    assert list(faults_of_tools(box.tools)) == []
    assert [box.proper(tool["function"]["name"]) for tool in box.tools] == list(functions)


def test_bfcls_own_functions_become_legal_tools(shared):
    rows = [row for path in shared.glob("sources/bfcl/*.json") for row in read_lines(path)]
    assert rows and not [f for row in rows for f in faults_of_tools(toolbox(row["function"]).tools)]
