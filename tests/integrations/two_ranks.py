"""A step of GRPO in two processes: `python -m tests.integrations.two_ranks MODEL DATASET`.

TRL's own code gathers the prompts for the vLLM server. Only that server's client is a stand-in.
"""

import json
import os
import sys
from datetime import timedelta
from pathlib import Path
from unittest.mock import MagicMock, patch

import torch
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from sharder.integrations.trl import Rollouts
from tests.support.training import END

PATIENCE = timedelta(seconds=60)
"""After it, a process that is left waiting fails."""


def client_for(model):
    """It replies 1 and 2 by turns. Both are wrong, so each conversation runs to its end."""
    replies = [AutoTokenizer.from_pretrained(model).encode(digit + END) for digit in "12"]

    def generate(prompts, **_):
        ids = [replies[place % 2] for place in range(len(prompts))]
        logprobs = [[[-10.8]] * len(reply) for reply in ids]
        return {"prompt_ids": prompts, "completion_ids": ids, "logprobs": logprobs}

    return MagicMock(generate=generate)


def join(rank):
    ranks = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(ranks, MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME=loopback)
    meeting = Path("meeting").resolve().as_uri()
    torch.distributed.init_process_group("gloo", meeting, PATIENCE, world_size=2, rank=rank)


def train(rank, model, dataset):
    join(rank)
    rollouts = Rollouts(dataset, lambda steps: float(steps[-1].messages[-1]["content"]))
    seen = {}

    def play(prompts, trainer):
        played = rollouts.play(prompts, trainer)
        seen.update(turns=list(map(len, played["steps"])), has_logprobs=bool(played["logprobs"]))
        return played

    config = GRPOConfig(
        output_dir="out",
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
        max_steps=1,
        learning_rate=0.1,
        num_generations=2,
        per_device_train_batch_size=2,
        use_vllm=True,
        vllm_mode="server",
    )
    with patch.multiple(
        "trl.generation.vllm_generation",
        is_vllm_available=lambda **_: True,
        VLLMClient=lambda **_: client_for(model),
    ):
        trainer = GRPOTrainer(
            model, rollouts.reward, config, train_dataset=rollouts.prompts, rollout_func=play
        )
    seen["before"] = trainer.model.model.norm.weight.tolist()
    trainer.train()
    seen["after"] = trainer.model.model.norm.weight.tolist()
    Path(f"rank-{rank}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    # Forked, so that the slow imports are done once.
    torch.multiprocessing.start_processes(train, tuple(sys.argv[1:]), nprocs=2, start_method="fork")
