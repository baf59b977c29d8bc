"""TRL's real trainers, on a model with a few random weights."""

import json
import os
import runpy
import subprocess
import sys
from itertools import compress
from pathlib import Path

import datasets
import pytest

import sharder
from tests.conftest import ROOT, write_lines
from tests.support import clerk, known_assistants
from tests.support.internals import alter_task
from tests.support.training import (
    END,
    counting_gradients,
    write_tiny_model,
    write_tiny_vision_model,
)

trl = pytest.importorskip("trl")

from sharder.integrations.trl import Rollouts  # noqa: E402

SHARDS = ["How many hens are there?", "There are 3 red hens.", "There are 4 white hens."]
HENS = {
    "id": "hens/0",
    "task": "math",
    "full": " ".join(SHARDS),
    "gold": {"answer": "7", "solution": "3+4"},
    "shards": [{"text": text} for text in SHARDS],
}
ON_CPU = {"output_dir": "out", "use_cpu": True, "bf16": False, "report_to": "none", "max_steps": 1}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("cache").resolve())
    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    write_lines(Path("hens.jsonl"), [HENS])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


def trainer_for(model, rollouts):
    """Its model writes only 7 and the end of its turn, so it is right now and then."""
    from transformers import AutoTokenizer

    likely = AutoTokenizer.from_pretrained(model).convert_tokens_to_ids(["7", END])
    config = trl.GRPOConfig(
        **ON_CPU,
        num_generations=8,
        max_completion_length=2,
        generation_kwargs={"sequence_bias": [[[id], 50.0] for id in likely]},
    )
    return trl.GRPOTrainer(
        model,
        train_dataset=rollouts.prompts,
        rollout_func=rollouts.play,
        reward_funcs=rollouts.reward,
        args=config,
    )


def test_rewards_vary_and_only_the_assistants_tokens_get_a_gradient(tiny):
    trainer = trainer_for(tiny, Rollouts("hens.jsonl", lambda steps: steps[-1].score / 100))
    with counting_gradients() as counts:
        trainer.train()
    assert trainer.state.log_history[0]["reward_std"] > 0
    assert counts["assistant", True] > 0 == counts["assistant", False]
    assert counts["user", False] > 0 == counts["user", True]
    # The model is taught the ends of turn that it wrote, and not those that a limit forced.
    assert counts["end", True] > 0 < counts["end", False]


@pytest.mark.parametrize("setting", ["full", "sharded", "recap", "revised"])
def test_a_rollouts_tokens_are_its_conversation_in_the_chat_template(tiny, setting):
    rollouts = Rollouts("hens.jsonl", len, setting)
    trainer = trainer_for(tiny, rollouts)
    played = rollouts.play([rollouts.prompts[0]["prompt"]] * 8, trainer)
    tokenizer = trainer.processing_class
    for prompt, rest, steps in zip(
        played["prompt_ids"], played["completion_ids"], played["steps"], strict=True
    ):
        expected = tokenizer.apply_chat_template(steps[-1].messages, tokenize=False)
        sampled = tokenizer.decode(prompt + rest).removesuffix(END)
        assert steps[-1].done
        assert f"{sampled}{END}\n" == expected.replace("(no reply)", "")


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("storefront", {"environment": clerk.SHOP}),
        ("spider", {"recipe": sharder.Recipe(tools=True), "search": [clerk.FILES]}),
    ],
)
def test_an_agents_calls_are_sampled_and_their_results_are_not(tiny, source, options):
    dataset = clerk.write_first(source, 1)
    rollouts = Rollouts(dataset, lambda steps: steps[-1].score, **options)
    trainer, prompt = trainer_for(tiny, rollouts), rollouts.prompts[0]["prompt"]
    tokenizer, written = trainer.processing_class, []
    tokenizer.chat_template = clerk.TAGGED
    tools = sharder.Episode(dataset, prompt[0]["content"], **options).tools

    def generate(contexts, *_):
        role, text = tokenizer.decode(contexts[0]).split("<|im_start|>")[-2].split("\n", 1)
        text, calls = clerk.reply([{"role": role, "content": text}], tools)
        written.append(text + "".join(f"<tool_call>{json.dumps(c)}</tool_call>" for c in calls))
        return [tokenizer.encode(written[-1] + END)], None, None

    trainer._generate_single_turn = generate
    played = rollouts.play([prompt], trainer)
    assert rollouts.reward(**played) == [100]
    [ids], [mask], [steps] = played["completion_ids"], played["env_mask"], played["steps"]
    assert tokenizer.decode(list(compress(ids, mask))) == END.join(written) + END
    assert steps[-2].results
    for call in (call for message in steps[-1].messages for call in message.get("tool_calls", ())):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    expected = tokenizer.apply_chat_template(steps[-1].messages, tools=tools, tokenize=False)
    assert tokenizer.decode(played["prompt_ids"][0] + ids) + "\n" == expected


def test_a_checkpoint_that_also_takes_images_is_trained_on_the_whole_conversation():
    rollouts = Rollouts("hens.jsonl", lambda steps: steps[-1].score / 100)
    trainer = trainer_for(write_tiny_vision_model("vision"), rollouts)
    with counting_gradients() as counts:
        trainer.train()
    assert counts["assistant", True] > 0 == counts["user", True]
    played = rollouts.play([rollouts.prompts[0]["prompt"]] * 8, trainer)
    assert max(map(len, played["steps"])) == len(SHARDS)
    for prompt, rest, steps in zip(
        played["prompt_ids"], played["completion_ids"], played["steps"], strict=True
    ):
        turns = (f"<|im_start|>{m['role']}\n{m['content']}{END}\n" for m in steps[-1].messages)
        sampled = trainer.processing_class.decode(prompt + rest).removesuffix(END)
        assert f"{sampled}{END}\n" == "".join(turns).replace("(no reply)", "")


def test_two_processes_that_share_a_vllm_stay_in_step(tiny):
    write_lines(Path("two.jsonl"), [HENS, HENS | {"id": "hens/1", "shards": HENS["shards"][:2]}])
    command = [sys.executable, "-m", "tests.integrations.two_ranks", tiny, "two.jsonl"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ranks = [json.loads(Path(f"rank-{rank}.json").read_text()) for rank in (0, 1)]
    assert sorted(rank["turns"] for rank in ranks) == [[2, 2], [3, 3]]
    assert all(rank["has_logprobs"] for rank in ranks)
    assert ranks[0]["before"] == ranks[1]["before"] != ranks[0]["after"] == ranks[1]["after"]


def test_a_conversation_that_cannot_be_scored_gets_no_reward(tiny, monkeypatch, caplog):
    async def broken(*arguments):
        raise OSError("no disk")

    alter_task(monkeypatch, "math", score=broken)
    rollouts = Rollouts("hens.jsonl", lambda steps: 1.0, "full")
    played = rollouts.play(
        [rollouts.prompts[0]["prompt"]] * 8, trainer := trainer_for(tiny, rollouts)
    )
    is_whole = trainer.eos_token_ids.__contains__
    attempted = [len(ids) > 1 and is_whole(ids[-1]) for ids in played["completion_ids"]]
    assert any(attempted)
    assert rollouts.reward(**played) == [None if one else 1.0 for one in attempted]


def test_the_example_saves_a_model_that_eval_loads(tiny, cli):
    example = runpy.run_path(str(ROOT / "examples/train_grpo.py"))
    example["main"]("hens.jsonl", tiny, Path("trained"), 1, 1, 2, max_tokens=2)
    models = {f"local:{tiny}", "local:trained"}
    flags = "--settings", "full", "--runs", 1, "--max-tokens", 2, "--out", "run"
    for model in models:
        cli("eval", "hens.jsonl", "--model", model, *flags)
    assert {row["model"] for row in cli("report", "run", "--json").rows} == models


def test_the_examples_reward_is_highest_for_waiting_and_lowest_for_guessing():
    reward = runpy.run_path(str(ROOT / "examples/train_grpo.py"))["reward"]

    def earned(*replies):
        (episode := sharder.Episode("hens.jsonl", "hens/0")).reset()
        return reward([episode.step(reply) for reply in replies])

    assert earned("Go on.", "Go on.", "It is 7.") == 1
    assert earned("Go on.", "It is 3.", "It is 7.") == 0.75
    assert earned("Go on.", "Go on.", "It is 8.") == 0
    assert earned("It is 7.") == -0.5


@pytest.mark.parametrize(
    ("format", "kind"), [("chats", "SFT"), ("pairs", "SFT"), ("preferences", "DPO")]
)
def test_a_trainer_takes_its_export_as_it_is(tiny, cli, format, kind):
    known_assistants.write_crates(Path("crates.jsonl"), 1)
    flags = "--settings", "full,sharded", "--runs", 2, "--out", "run"
    cli("eval", "crates.jsonl", "--assistant", "tests.support.known_assistants:tosses", *flags)
    cli("export", "run", "--format", format, "--out", "rows.jsonl")
    rows = datasets.load_dataset("json", data_files="rows.jsonl", split="train")
    config = getattr(trl, f"{kind}Config")(**ON_CPU, per_device_train_batch_size=1)
    trainer = getattr(trl, f"{kind}Trainer")(tiny, args=config, train_dataset=rows)
    assert trainer.train().training_loss > 0
