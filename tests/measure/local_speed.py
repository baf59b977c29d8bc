"""The demo's Sharded conversations with the prefix cache and without it.

python -m tests.measure.local_speed [--model local:REPO] [--limit N] [--float32]
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import torch

import sharder
from sharder.models.transports.generation import generator_for
from tests.support.internals import transport_for


def play(dataset, options, generator, out):
    """Prints what it took, and returns the replies of each conversation."""
    experiment = sharder.Experiment(
        [dataset],
        [options.model],
        settings=["sharded"],
        runs=1,
        limit=options.limit,
        recipe=sharder.Recipe(temperature=0, max_tokens=options.max_tokens),
        out=out,
    )
    shapes, embedding = [], generator.model.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape)):
        start, cpu_start = time.perf_counter(), time.process_time()
        result = sharder.evaluate(experiment, sharder.Resources(concurrency=64))
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    read = sum(rows * width for rows, width in shapes if width > 1)  # a step of writing takes one
    usage = result.usage["assistant"]
    print(
        f"{out.name}: {seconds:.1f} s ({cpu:.1f} s of CPU), {read:,} tokens read (with padding) "
        f"for {usage.input_tokens:,} in prompts, {usage.output_tokens:,} written"
    )
    conversations = sharder.Run.open(result).conversations()
    return {one.trial.key: [turn.reply for turn in one.turns] for one in conversations}


def compare(options, folder):
    build = sharder.BuildOptions("custom", starter=True, out=folder / "sql.jsonl")
    dataset = sharder.build(build).path
    # While it lives, the runs share its weights, so neither is timed with loading them.
    generator = generator_for(
        options.model.removeprefix("local:"), transport_for(options.model).address
    )
    print(f"{options.model} in {generator.precision}, on {torch.get_num_threads()} threads")
    cached = play(dataset, options, generator, folder / "with the cache")
    with patch.object(generator, "prefixes", None):
        plain = play(dataset, options, generator, folder / "without it")
    equal = sum(replies == plain.get(key) for key, replies in cached.items())
    print(f"The replies are equal in {equal} of {len(cached)} conversations.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local:ibm-granite/granite-4.0-350m")
    parser.add_argument("--limit", type=int, help="how many instructions to play")
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--float32", action="store_true", help="even on a CPU that has bfloat16")
    options = parser.parse_args()
    if options.float32:
        torch.cpu.get_capabilities = dict
    with tempfile.TemporaryDirectory() as folder:
        compare(options, Path(folder))
