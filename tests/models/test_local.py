"""A real, small model in this process."""

import asyncio
import gc

import pytest
import torch
from transformers import GenerationMixin

from sharder import Request
from tests.conftest import ROOT
from tests.support.internals import transport_for, turn
from tests.support.shop import write_shop

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def said(role, content):
    return {"role": role, "content": content}


FRUIT = [said("user", "Name a fruit.")]
ONCE = ("eval", "shop", "--model", MODEL, "--settings", "full", "--runs", 1, "--max-tokens", 2)


@pytest.fixture(autouse=True, scope="module")
def full_precision():
    """In half precision, a close choice between two tokens depends on the CPU and the batch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cpu, "get_capabilities", dict)
        yield


def test_a_cpu_with_half_precision_uses_it(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    gc.collect()  # or the weights that another test loaded might serve
    model, question = transport_for(MODEL), [said("user", "What is the capital of France?")]
    assert "Paris" in asyncio.run(model.complete(Request(question, max_tokens=12))).text
    assert model.generator.model.dtype == torch.bfloat16
    del model
    gc.collect()


def test_a_batch_gives_each_request_its_own_reply(loaded):
    async def alone_and_together():
        model = transport_for(MODEL)
        prompts = ("What is the capital of France?", "Tell me a long story about a lighthouse.")
        requests = [Request([said("user", prompt)], max_tokens=12) for prompt in prompts]
        alone = [await model.complete(request) for request in requests]
        return alone, await asyncio.gather(*map(model.complete, requests))

    alone, together = asyncio.run(alone_and_together())
    assert together == alone
    assert "Paris" in alone[0].text and not alone[0].cut_off
    assert (alone[1].cut_off, alone[1].output_tokens, alone[1].cost) == (True, 12, 0)


def stopping_one_step_late(self, generate=GenerationMixin.generate, **options):
    """As `transformers` does on Apple's GPUs."""
    rows = generate(self, **options)
    padded = torch.nn.functional.pad(rows, (0, 1), value=options["pad_token_id"])
    options["stopping_criteria"][0](padded)


@pytest.mark.parametrize("generate", [GenerationMixin.generate, stopping_one_step_late])
def test_a_long_reply_holds_up_no_other_and_is_not_changed_by_them(monkeypatch, loaded, generate):
    monkeypatch.setattr(GenerationMixin, "generate", generate)
    turn(monkeypatch, SHORTEST_ROUND=2)
    story = Request([said("user", "Tell me a long story about a lighthouse.")], max_tokens=20)

    async def story_and_two_questions():
        model = transport_for(MODEL)
        alone, told = await model.complete(story), asyncio.create_task(model.complete(story))
        for _ in range(2):
            await model.complete(Request(FRUIT, max_tokens=3))
        return alone, told.done(), await told

    alone, came_first, interrupted = asyncio.run(story_and_two_questions())
    assert interrupted == alone and alone.output_tokens == 20 and not came_first


def test_a_local_model_goes_through_a_run(cli, loaded):
    write_shop()
    cli(
        "eval",
        "shop",
        "--model",
        MODEL,
        "--settings",
        "full,concat",
        "--runs",
        1,
        "--max-tokens",
        8,
        "--out",
        "run",
    )
    rows = cli("show", "run", "--json").rows
    assert [(row["stop"], row["usage"]["assistant"]["output_tokens"]) for row in rows] == [
        ("cut_off", 8)
    ] * 2


def test_a_folder_without_a_model_is_named(cli, tmp_path):
    write_shop()
    assert "Cannot load local:" in cli("eval", "shop", "--model", f"local:{tmp_path}", code=2).err


@pytest.fixture(scope="module")
def loaded():
    """While it lives, every other use of the model shares its weights."""
    model = transport_for(MODEL)
    asyncio.run(model.complete(Request([said("user", "Hello.")], max_tokens=1)))
    return model


@pytest.fixture
def ask(loaded, monkeypatch):
    """Ask the model, perhaps under another chat template."""

    def ask(messages=FRUIT, template=None, **options):
        if template:
            monkeypatch.setattr(loaded.generator.tokenizer, "chat_template", template)
        return asyncio.run(loaded.complete(Request(messages, max_tokens=3, **options)))

    return ask


@pytest.mark.parametrize("treatment", ["{{ raise_exception('no') }}", ""])
def test_a_template_that_refuses_or_drops_the_system_role_gets_the_prompt_from_the_user(
    ask, treatment
):
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}" + treatment + "{% else %}"
        "{{ m.role }}: {{ m.content }}\n{% endif %}{% endfor %}assistant:"
    )
    apart = ask([said("system", "Be brief."), *FRUIT], template)
    folded = ask([said("user", "Be brief.\n\nName a fruit.")], template)
    assert len(apart.adjustments) == 1 and apart.replace(adjustments=()) == folded


def test_a_checkpoint_saved_without_its_cache_still_reads_its_prompt_once(ask, loaded, monkeypatch):
    monkeypatch.setattr(loaded.generator.model.generation_config, "use_cache", False)
    lengths, embedding = [], loaded.generator.model.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, given: lengths.append(given[0].shape[1])):
        reply = ask()
    assert lengths == [reply.input_tokens, 1, 1]


def test_sampling_parameters_take_effect(ask):
    greedy = ask().text
    assert ask(temperature=50).text != greedy
    assert ask(temperature=50, params={"top_k": 1}).text == greedy


@pytest.mark.parametrize(("name", "value"), [("top_p", -1), ("enable_thinking", False)])
def test_a_parameter_that_is_wrong_or_would_be_ignored_stops_the_run(cli, loaded, name, value):
    write_shop()
    assert name in cli(*ONCE, "--param", f"{name}={value}", code=2).err


@pytest.mark.parametrize("params", [{"think": True}, {"chat_template_kwargs": {"think": True}}])
def test_a_templates_variable_takes_effect_and_cut_off_reasoning_is_no_answer(ask, params):
    template = "{{ messages[0].content }} Reply:{% if think %}<think>{% endif %}"
    thinking, plain = ask(template=template, params=params), ask(template=template)
    assert thinking.reasoning and not thinking.text
    assert plain.text and not plain.reasoning


def test_tools_are_refused_unless_the_template_shows_them(cli, ask):
    dataset = ROOT / "data/sharded/bfcl-starter.jsonl"
    assert "--native-tools" in cli("eval", dataset, *ONCE[2:], "--native-tools", code=2).err
    tools = [{"type": "function", "function": {"name": "pick_fruit"}}]
    template = "{{ tools | tojson }} {{ messages[0].content }}"
    assert ask(template=template, tools=tools).input_tokens > ask(template=template).input_tokens
