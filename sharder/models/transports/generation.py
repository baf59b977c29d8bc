"""Loads a model, and generates for many requests at once in a thread that has it to itself."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
import transformers
from huggingface_hub import try_to_load_from_cache

from sharder.errors import Stop
from sharder.models.gate import loops
from sharder.models.transports.prefixes import PrefixCache, prefix_cache_for
from sharder.records import Json

log = logging.getLogger(__name__)

BATCH_SIZE = 16
GATHER_SECONDS = 0.05
STRAGGLERS = 4
SHORTEST_ROUND = 32
"""In tokens. A new batch takes time to set up, so each runs at least this long."""
LOOP_CHECKS = 64
"""A reply is looked at after every so many tokens, and stopped if it repeats itself."""


class Written(NamedTuple):
    tokens: list[int]
    end: int | None
    """The token after them, which ended the turn. None if the reply was cut off."""
    cached: int
    """How many of the prompt's tokens did not have to be read."""


@dataclass(eq=False)
class _Row:
    tokens: list[int]
    """The prompt, and what has been written so far."""
    limit: int
    sampling: Json
    written: int = 0
    cached: int = 0
    result: Future[Written] = field(default_factory=Future)

    @property
    def is_open(self) -> bool:
        return not self.result.done()

    @property
    def reply(self) -> list[int]:
        return self.tokens[len(self.tokens) - self.written :]

    def add(self, token: int, is_end: bool, decode: Callable[[list[int]], str]) -> None:
        if not is_end:
            self.tokens.append(token)
            self.written += 1
        is_looping = self.written % LOOP_CHECKS == 0 and loops(decode(self.reply))
        if is_end or is_looping or self.written == self.limit:
            with suppress(InvalidStateError):  # it was cancelled just now
                self.result.set_result(Written(self.reply, token if is_end else None, self.cached))


class Generator:
    """Each reply is given as soon as it ends, and a batch's last few go on in the next."""

    def __init__(self, location: str) -> None:
        self._name = f"local:{location}"
        self.model, self.tokenizer = model, tokenizer = _read_weights(self._name, location)
        self.commit = _commit_of(location)
        self.precision = str(model.dtype).removeprefix("torch.")
        self.prefixes = prefix_cache_for(model)
        text_config = model.config.get_text_config()
        self.window: float = getattr(text_config, "max_position_embeddings", None) or math.inf
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._rows: list[_Row] = []
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "generator")

    async def write(self, prompt: list[int], limit: int, sampling: Json) -> Written:
        """`sampling` has arguments of the model's `generate`."""
        row = _Row(list(prompt), limit, sampling)
        with self._lock:
            self._rows.append(row)
        self._thread.submit(self._work)
        try:
            return await asyncio.wrap_future(row.result)
        except torch.OutOfMemoryError as error:
            raise Stop(f"{self._name} ran out of memory. Lower --concurrency.") from error
        except (ValueError, TypeError) as error:
            raise Stop(f"{self._name} rejects a parameter: {error}") from error

    def _open_rows(self) -> list[_Row]:
        with self._lock:
            self._rows = [row for row in self._rows if row.is_open]
            return list(self._rows)

    def _work(self) -> None:
        while self._open_rows():
            time.sleep(GATHER_SECONDS)
            if batch := self._next_batch():
                self._serve(batch)

    def _next_batch(self) -> list[_Row]:
        """The row that has waited longest, and those that are most like it."""
        rows = self._open_rows()
        alike = [row for row in rows if row.sampling == rows[0].sampling]
        # Every prompt is padded to the longest, and padding takes as long to read as text.
        alike.sort(key=lambda row: abs(len(row.tokens) - len(rows[0].tokens)))
        batch = alike[:BATCH_SIZE]
        with self._lock:
            self._rows.sort(key=batch.__contains__)  # to the back of the queue
        return batch

    def _serve(self, batch: list[_Row]) -> None:
        prefixes = self.prefixes
        try:
            if prefixes:
                self._generate_from(prefixes, batch)
            else:
                self._generate(batch, {})
        except Exception as error:
            if _is_out_of_memory(error) and (_give_up_prefixes() or prefixes):
                log.info("%s is short of memory, and goes on without a prefix cache.", self._name)
                for row in batch:
                    row.cached = 0  # it will be read afresh
                return  # the open rows are still in the queue
            for row in batch:
                with suppress(InvalidStateError):
                    row.result.set_exception(error)

    def _generate_from(self, prefixes: PrefixCache, batch: list[_Row]) -> None:
        width = max(len(row.tokens) for row in batch)
        paddings = [width - len(row.tokens) for row in batch]
        cache, reused = prefixes.start([row.tokens for row in batch])
        for row, count in zip(batch, reused, strict=True):
            if not row.written:  # a straggler has read its prompt in an earlier batch
                row.cached = count
        self._generate(batch, prefixes.as_argument(cache))
        for at, row in enumerate(batch):
            prefixes.keep(row.tokens, cache, at, paddings[at])

    def _generate(self, batch: list[_Row], options: Json) -> None:
        steps, leave = 0, False

        def take_tokens(ids: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            nonlocal steps, leave
            # On some GPUs, `generate` makes one more step after it is stopped, with padding.
            if not leave:
                for row, token in zip(batch, ids[:, -1].tolist(), strict=True):
                    if row.is_open:
                        row.add(token, token in self._ends, self.tokenizer.decode)
                steps += 1
                leave = steps >= SHORTEST_ROUND and self._is_in_the_way(batch)
            return torch.tensor([leave or not row.is_open for row in batch], device=ids.device)

        inputs = self.tokenizer.pad(
            {"input_ids": [row.tokens for row in batch]}, padding_side="left", return_tensors="pt"
        )
        self.model.generate(
            **inputs.to(self.model.device),
            **batch[0].sampling,
            **options,
            max_new_tokens=max(row.limit - row.written for row in batch),
            num_beams=1,
            use_cache=True,  # training turns it off, and many checkpoints are saved so
            pad_token_id=self.tokenizer.pad_token_id,
            stopping_criteria=[take_tokens],
        )

    def _is_in_the_way(self, batch: list[_Row]) -> bool:
        """A step takes as long for one reply as for many, so the last few join the next batch."""
        running = sum(row.is_open for row in batch)
        waiting = sum(row.sampling == batch[0].sampling for row in self._open_rows()) - running
        return running <= min(STRAGGLERS, waiting)


_in_use = WeakValueDictionary[tuple[str, str | None], Generator]()
_loading = threading.Lock()
"""`transformers` changes global state while it loads, so two models at once break each other."""


def generator_for(location: str, version: str | None) -> Generator:
    """The labels of one model share one copy of its weights."""
    with _loading:
        generator = _in_use.get((location, version)) or Generator(location)
        return _in_use.setdefault((location, version), generator)


def _give_up_prefixes() -> bool:
    """Of every model, since they share the GPU. True if any had a cache."""
    with _loading:
        holders = [generator for generator in _in_use.values() if generator.prefixes]
    for generator in holders:
        generator.prefixes = None
    return bool(holders)


def _is_out_of_memory(error: Exception) -> bool:
    """Apple's GPUs raise a plain `RuntimeError`."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def _read_weights(name: str, location: str) -> tuple[Any, Any]:
    log.info("Loading %s. A model from the Hub is downloaded the first time.", location)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = torch.accelerator.current_accelerator(check_available=True)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(location)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            location, dtype="auto" if device or _cpu_has_bfloat16() else torch.float32
        ).to(device or "cpu")
    except (OSError, ValueError, ImportError, torch.OutOfMemoryError) as error:
        raise Stop(f"Cannot load {name}: {str(error).strip().splitlines()[0]}") from error
    if not tokenizer.chat_template:
        raise Stop(f"{name} has no chat template. Use an instruction-tuned model.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return model.float() if model.dtype == torch.float16 and not device else model, tokenizer


def _commit_of(location: str) -> str | None:
    """Of a repository that was just loaded. The Hub's cache names a folder after it."""
    if Path(location).is_dir():
        return None
    file = try_to_load_from_cache(location, "tokenizer_config.json")  # an adapter has no config
    return Path(file).parent.name if isinstance(file, str) else None


def _cpu_has_bfloat16() -> bool:
    """Half precision is up to three times faster on a CPU that has it, and far slower on others."""
    capabilities: Json = getattr(torch.cpu, "get_capabilities", dict)()  # old torch cannot tell
    return bool(capabilities.get("avx512_bf16"))
