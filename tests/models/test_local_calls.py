"""A `local:` model's tool calls. The tokenizer and the templates are at work; its words are set."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from sharder import Request, Run
from tests.support import clerk
from tests.support.internals import Stop, transport_for
from tests.support.training import END, write_tiny_model

TOOLS = [{"type": "function", "function": {"name": "pick", "parameters": {}}}]
CALL = '<tool_call>\n{"name": "pick", "arguments": {"a": 1}}\n</tool_call>'
SHOWN = "<tool_call>{{ call.function | tojson }}</tool_call>"
# It asks for calls in tags, but leaves them out of a history.
FORGETFUL = '<tool_call>{"name": N, "arguments": A}</tool_call>' + clerk.TAGGED.replace(SHOWN, "")
OWN_FORM = clerk.TAGGED.replace(
    SHOWN, "CALL {{ call.function.name }} {{ call.function.arguments | tojson }}"
)
OWN_FORM_READ = {
    "start_anchor": "<|im_start|>assistant\n",
    "fields": {
        "content": {"content": "text"},
        "tool_calls": {
            "open_pattern": r"CALL (?P<name>\w+) ",
            "close": END,
            "repeats": True,
            "content": "json",
            "transform": {"function": {"name": "{name}", "arguments": "{content}"}},
        },
    },
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """While it lives, every other use of the model shares its tokenizer."""
    model = transport_for(f"local:{write_tiny_model(tmp_path_factory.mktemp('tiny'))}")
    asyncio.run(model.complete(Request([{"role": "user", "content": "Hello."}], max_tokens=1)))
    return model


@pytest.fixture
def model(loaded, monkeypatch):
    tokenizer = loaded.generator.tokenizer
    monkeypatch.setattr(tokenizer, "chat_template", clerk.TAGGED)
    monkeypatch.setattr(tokenizer, "response_template", None, raising=False)

    def says(*texts, cut_off=False):
        """Returns the prompts that it will have been given."""
        prompts, end = [], None if cut_off else tokenizer.convert_tokens_to_ids(END)

        async def write(prompt, *_):
            prompts.append(tokenizer.decode(prompt))
            return tokenizer.encode(texts[len(prompts) - 1]), end, 0

        monkeypatch.setattr(loaded.generator, "write", write)
        return prompts

    def ask(runs_tools=True):
        asked = Request([{"role": "user", "content": "Go."}], tools=TOOLS, runs_tools=runs_tools)
        return asyncio.run(loaded.complete(asked))

    return SimpleNamespace(name=loaded.name, tokenizer=tokenizer, says=says, ask=ask)


def play(cli, model):
    flags = "--environment", clerk.SHOP, "--settings", "full", "--runs", 1, "--out", "run"
    cli("eval", clerk.write_first("storefront", 1), "--model", model.name, *flags)


@pytest.mark.parametrize(
    ("written", "text", "arguments"),
    [
        (CALL, "", [{"a": 1}]),
        (f"Wait.\n{CALL}\n{CALL.replace('1', '2')}", "Wait.", [{"a": 1}, {"a": 2}]),
        (CALL.removesuffix("</tool_call>"), "", [{"a": 1}]),
        (CALL.replace("1", '"</tool_call>é"'), "", [{"a": "</tool_call>é"}]),
        (CALL.replace('{"a": 1}', r'"{\"a\": 1}"'), "", [{"a": 1}]),
        ('<tool_call>{"name": "pick"}</tool_call>', "", [{}]),
        (f"<think>Perhaps {CALL}</think>No.", "No.", []),
        ("Which one?", "Which one?", []),
    ],
)
def test_calls_are_read_from_their_tags(model, written, text, arguments):
    model.says(written)
    reply = model.ask()
    assert (reply.text, reply.adjustments) == (text, ())
    assert [json.loads(call["function"]["arguments"]) for call in reply.tool_calls] == arguments


@pytest.mark.parametrize(
    "broken", ['{"name": "list_orders", }', "[1]", '{"arguments": {}}', '{"name": "a"} {}', ""]
)
def test_a_broken_call_is_the_models_failure_and_nothing_of_its_reply_is_run(cli, model, broken):
    model.says(f"{CALL}<tool_call>{broken}</tool_call>")
    play(cli, model)
    [conversation] = Run.open("run").conversations()
    [turn] = conversation.turns
    assert (conversation.score, turn.failure, turn.steps) == (0, "broken_call", ())


def test_a_call_stays_text_if_it_is_cut_off_or_not_to_be_run(model):
    model.says(CALL, cut_off=True)
    cut_off = model.ask()
    model.says(CALL)
    for reply in cut_off, model.ask(runs_tools=False):
        assert (reply.text, reply.tool_calls, reply.adjustments) == (CALL, (), ())


CANCEL = '<tool_call>{"name": "cancel_order", "arguments": {"number": 102}}</tool_call>'


@pytest.mark.parametrize(
    ("template", "call"),
    [(clerk.TAGGED, CANCEL), (FORGETFUL, CANCEL), (OWN_FORM, 'CALL cancel_order {"number": 102}')],
    ids=["tagged", "forgetful", "own form"],
)
def test_a_call_is_run_and_the_model_sees_it_with_its_result(cli, model, template, call):
    model.tokenizer.chat_template = template
    model.tokenizer.response_template = OWN_FORM_READ if template == OWN_FORM else None
    prompts = model.says(call, "Done.")
    play(cli, model)
    assert [one.score for one in Run.open("run").conversations()] == [100]
    assert prompts[1].count('{"number": 102}') == prompts[1].count("Order 102 is now") == 1


@pytest.mark.parametrize(
    "template",
    [OWN_FORM, "{{ messages[0].content }}", clerk.TAGGED.replace("in messages", "in messages[:2]")],
    ids=["unknown form", "no tools", "no results"],
)
def test_a_model_whose_calls_cannot_be_read_is_stopped_before_it_writes(model, template):
    model.tokenizer.chat_template, prompts = template, model.says(CALL)
    with pytest.raises(Stop, match="vLLM"):
        model.ask()
    assert not prompts
