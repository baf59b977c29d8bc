"""A real, small model in this process."""

import asyncio
import json
import random
import re
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

import pytest
import torch
import transformers
from transformers import GenerationMixin

from sharder import Request
from tests.conftest import ROOT
from tests.support.internals import Stop, transport_for, turn
from tests.support.shop import write_shop
from tests.support.training import TOKENIZER

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def said(role, content):
    return {"role": role, "content": content}


def uncached(replies):
    return [reply.replace(cached_tokens=0) for reply in replies]


FRUIT = [said("user", "Name a fruit.")]
ONCE = ("eval", "shop", "--model", MODEL, "--settings", "full", "--runs", 1, "--max-tokens", 2)


@pytest.fixture(autouse=True, scope="module")
def full_precision():
    """In half precision, a close choice between two tokens depends on the CPU and the batch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cpu, "get_capabilities", dict)
        turn(patch, _in_use=WeakValueDictionary())  # other tests' weights may still be alive
        yield


def test_a_cpu_with_half_precision_uses_it(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    turn(monkeypatch, _in_use={})
    model, question = transport_for(MODEL), [said("user", "What is the capital of France?")]
    assert "Paris" in asyncio.run(model.complete(Request(question, max_tokens=12))).text
    assert model.generator.model.dtype == torch.bfloat16


def test_a_batch_gives_each_request_its_own_reply(loaded):
    async def alone_and_together():
        model = transport_for(MODEL)
        prompts = ("What is the capital of France?", "Tell me a long story about a lighthouse.")
        requests = [Request([said("user", prompt)], max_tokens=12) for prompt in prompts]
        alone = [await model.complete(request) for request in requests]
        return alone, await asyncio.gather(*map(model.complete, requests))

    alone, together = asyncio.run(alone_and_together())
    assert uncached(together) == uncached(alone)
    assert "Paris" in alone[0].text and not alone[0].cut_off
    assert re.fullmatch(r"HuggingFaceTB/\S+@\w{12} in float32", alone[0].model)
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
    assert uncached([interrupted]) == uncached([alone])
    assert alone.output_tokens == 20 and not came_first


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
    assert len(apart.adjustments) == 1
    assert uncached([apart.replace(adjustments=())]) == uncached([folded])


def test_a_checkpoint_saved_without_its_cache_still_reads_its_prompt_once(ask, loaded, monkeypatch):
    monkeypatch.setattr(loaded.generator.model.generation_config, "use_cache", False)
    monkeypatch.setattr(loaded.generator, "prefixes", None)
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


WORDS = ["red", "fox", "table", "seven", "runs", "over", "select", "name", "from", "city"]


def write_model(kind="llama", dtype=torch.float32, **options):
    """Its random weights are large, so that a wrong key or position changes the reply."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), initializer_range=0.5, **sizes, **heads, **options
    )
    transformers.set_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).to(dtype).save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    return "local:tiny"


def started(name):
    model = transport_for(name)
    answers(model, [Request(FRUIT, max_tokens=1)])
    return model


def answers(model, requests):
    async def together():
        return await asyncio.gather(*map(model.complete, requests))

    return asyncio.run(together())


def text(chance, words):
    return " ".join(chance.choices(WORDS, k=words))


def converse(model, seed):
    """Conversations of unlike lengths that share system prompts, fork, and start again."""
    chance, replies = random.Random(seed), []
    systems = [[said("system", text(chance, words))] for words in (1, 40, 90)]
    histories = chance.choices(systems, k=6)
    for _ in range(4):
        prompts = [[*one, said("user", text(chance, chance.randint(1, 50)))] for one in histories]
        prompts.append(chance.choice(prompts))
        new = answers(model, [Request(one, max_tokens=chance.randint(1, 8)) for one in prompts])
        longer = [[*p, said("assistant", r.text)] for p, r in zip(prompts, new, strict=True)]
        histories = chance.choices([*longer, *systems], k=6)
        replies += new
    return replies


@contextmanager
def counting_tokens(model):
    """The tokens in each pass through the model, with their padding."""
    counts, embedding = [], model.generator.model.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, given: counts.append(given[0].numel())):
        yield counts


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "knobs", [{}, {"PASS_TOKENS": 0}, {"PASS_TOKENS": 1000}, {"CACHE_BYTES": 10_000}], ids=str
)
def test_the_prefix_cache_changes_no_reply(monkeypatch, seed, knobs):
    turn(monkeypatch, **knobs)
    model = started(write_model())
    cached = converse(model, seed)
    model.generator.prefixes = None
    assert uncached(cached) == converse(model, seed)
    assert any(reply.cached_tokens for reply in cached)
    assert all(reply.cached_tokens < reply.input_tokens for reply in cached)


def test_a_shared_system_prompt_is_read_once_and_a_history_is_not_read_again():
    model, system = started(write_model()), said("system", text(random.Random(0), 300))
    prompts = [[system, said("user", word)] for word in WORDS[:4]]
    with counting_tokens(model) as read:
        first = answers(model, [Request(prompt, max_tokens=1) for prompt in prompts])
    assert sum(read) == sum(one.input_tokens - one.cached_tokens for one in first) < 400
    longer = [*prompts[0], said("assistant", "Yes."), *FRUIT]
    with counting_tokens(model) as read:
        (second,) = answers(model, [Request(longer, max_tokens=1)])
    assert second.cached_tokens == first[0].input_tokens == second.input_tokens - sum(read)


def test_a_straggler_is_not_read_again(monkeypatch):
    turn(monkeypatch, SHORTEST_ROUND=2)
    model = started(write_model())
    story = Request([said("user", text(random.Random(0), 300))], max_tokens=100)

    async def story_and_two_questions():
        told = asyncio.create_task(model.complete(story))
        for _ in range(2):
            await model.complete(Request(FRUIT, max_tokens=1))
        return await told

    with counting_tokens(model) as read:
        interrupted = asyncio.run(story_and_two_questions())
    assert sum(read) < 2 * 300 and interrupted.cached_tokens < 30
    model.generator.prefixes = None
    assert uncached([interrupted]) == answers(model, [story])


def test_a_full_prefix_cache_drops_what_was_used_least_recently(monkeypatch):
    turn(monkeypatch, CACHE_BYTES=250 * 128)  # two and a half prompts, at 128 bytes a token
    model = started(write_model())

    def share_cached(word):
        request = Request([said("system", f"{word} " * 90), *FRUIT], max_tokens=1)
        (reply,) = answers(model, [request])
        return reply.cached_tokens / (reply.input_tokens - 1)

    shares = [share_cached(word) for word in ("red", "fox", "red", "city", "red", "fox")]
    assert shares[2] == shares[4] == 1 and 0.1 < shares[5] < 0.5


GRANITE = {"num_local_experts": 0, "shared_intermediate_size": 16, "mamba_n_heads": 4}
DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}


@pytest.mark.parametrize(
    ("kind", "options", "is_cached"),
    [
        ("granitemoehybrid", GRANITE | {"layer_types": ["attention", "attention"]}, True),
        ("granitemoehybrid", GRANITE | {"layer_types": ["mamba", "attention"]}, False),
        ("mistral", {"sliding_window": None}, True),
        ("mistral", {"sliding_window": 8}, False),
        ("llama", {"rope_parameters": DYNAMIC_ROPE}, False),
        ("mpt", {}, False),
    ],
)
def test_only_plain_attention_is_cached(kind, options, is_cached):
    model = transport_for(write_model(kind, **options))
    first, second = (answers(model, [Request(FRUIT, max_tokens=4)])[0] for _ in range(2))
    assert uncached([second]) == [first] and bool(second.cached_tokens) == is_cached


@pytest.mark.parametrize("failing_pass", [1, 3])
def test_the_prefix_cache_is_given_up_when_memory_runs_out(failing_pass):
    model, request = started(write_model()), Request(FRUIT, max_tokens=6)
    usual, embedding = answers(model, [request]), model.generator.model.get_input_embeddings()

    def run_out(*_):
        if len(read) >= failing_pass and model.generator.prefixes:
            raise torch.OutOfMemoryError

    with counting_tokens(model) as read, embedding.register_forward_pre_hook(run_out):
        assert answers(model, [request]) == uncached(usual)


def test_too_little_memory_even_without_the_prefix_cache_stops_the_run(monkeypatch):
    def run_out(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(GenerationMixin, "generate", run_out)
    with pytest.raises(Stop, match="--concurrency"):
        started(write_model())


def test_a_run_states_its_precision_and_keeps_to_it(cli, monkeypatch):
    write_shop()
    command = ("eval", "shop", "--model", write_model(dtype=torch.bfloat16), *ONCE[4:6], *ONCE[8:])
    cli(*command, "--runs", 1, "--out", "full")
    assert "served as tiny in float32" in " ".join(cli("report", "full", "--details").out.split())

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    turn(monkeypatch, _in_use={})  # or the weights in full precision might serve
    assert "tiny in bfloat16" in cli(*command, "--runs", 2, "--out", "full", code=2).err
    cli(*command, "--runs", 1, "--out", "half")
    assert len(cli("report", "full", "half", "--json").rows) == 2


def test_a_run_whose_replies_name_no_precision_goes_on(cli, monkeypatch):
    """Earlier releases stored no served name for a local model."""
    write_shop()
    command = ("eval", "shop", "--model", write_model(), *ONCE[4:6], *ONCE[8:], "--out", "run")
    with monkeypatch.context() as earlier:
        earlier.setattr(type(transport_for("local:tiny")), "_served_name", lambda *_: None)
        cli(*command, "--runs", 1)
    manifest = json.loads((file := Path("run/run.json")).read_text())
    file.write_text(json.dumps({key: manifest[key] for key in manifest.keys() - {"served"}}))
    before = cli("show", "run", "--json").rows
    cli(*command, "--runs", 2)
    after = cli("show", "run", "--json").rows
    assert len(after) == 2 * len(before) and all(row in after for row in before)
