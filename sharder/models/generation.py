"""Generates tokens for many requests at once, in a thread that has the model to itself."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from sharder.models.loops import loops
from sharder.records import Json

BATCH_SIZE = 16
GATHER_SECONDS = 0.05
STRAGGLERS = 4
SHORTEST_ROUND = 32
"""In tokens. A batch that is given up must be read again, so each runs at least this long."""
LOOP_CHECKS = 64
"""A reply is looked at after every so many tokens, and stopped if it repeats itself."""


class Written(NamedTuple):
    tokens: list[int]
    """Without the one that ends the turn."""
    cut_off: bool


@dataclass(eq=False)
class _Job:
    tokens: list[int]
    """The prompt, and what has been written so far."""
    limit: int
    sampling: Json
    written: int = 0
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
                self.result.set_result(Written(self.reply, cut_off=not is_end))


class Generator:
    """Each reply is given as soon as it ends, and a batch's last few go on in the next."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._jobs: list[_Job] = []
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "generator")

    def submit(self, prompt: list[int], limit: int, sampling: Json) -> Future[Written]:
        """`sampling` has arguments of the model's `generate`."""
        job = _Job(list(prompt), limit, sampling)
        with self._lock:
            self._jobs.append(job)
        self._thread.submit(self._work)
        return job.result

    def cancel(self) -> None:
        for job in self._open_jobs():
            job.result.cancel()

    def _open_jobs(self) -> list[_Job]:
        with self._lock:
            self._jobs = [job for job in self._jobs if job.is_open]
            return list(self._jobs)

    def _work(self) -> None:
        while self._open_jobs():
            time.sleep(GATHER_SECONDS)
            if batch := self._next_batch():
                self._generate(batch)

    def _next_batch(self) -> list[_Job]:
        """The job that has waited longest, and those that are most like it."""
        jobs = self._open_jobs()
        alike = [job for job in jobs if job.sampling == jobs[0].sampling]
        # Every prompt is padded to the longest, and padding takes as long to read as text.
        alike.sort(key=lambda job: abs(len(job.tokens) - len(jobs[0].tokens)))
        batch = alike[:BATCH_SIZE]
        with self._lock:
            self._jobs.sort(key=batch.__contains__)  # to the back of the queue
        return batch

    def _generate(self, batch: list[_Job]) -> None:
        steps, leave = 0, False

        def take_tokens(rows: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            nonlocal steps, leave
            # On some GPUs, `generate` makes one more step after it is stopped, with padding.
            if not leave:
                for job, token in zip(batch, rows[:, -1].tolist(), strict=True):
                    if job.is_open:
                        job.add(token, token in self._ends, self._tokenizer.decode)
                steps += 1
                leave = steps >= SHORTEST_ROUND and self._is_in_the_way(batch)
            return torch.tensor([leave or not job.is_open for job in batch], device=rows.device)

        try:
            inputs = self._tokenizer.pad(
                {"input_ids": [job.tokens for job in batch]},
                padding_side="left",
                return_tensors="pt",
            )
            self._model.generate(
                **inputs.to(self._model.device),
                **batch[0].sampling,
                max_new_tokens=max(job.limit - job.written for job in batch),
                num_beams=1,
                use_cache=True,  # training turns it off, and many checkpoints are saved so
                pad_token_id=self._tokenizer.pad_token_id,
                stopping_criteria=[take_tokens],
            )
        except Exception as error:
            for job in batch:
                with suppress(InvalidStateError):
                    job.result.set_exception(error)

    def _is_in_the_way(self, batch: list[_Job]) -> bool:
        """A step takes as long for one reply as for many, so the last few join the next batch."""
        writing = sum(job.is_open for job in batch)
        waiting = sum(job.sampling == batch[0].sampling for job in self._open_jobs()) - writing
        return writing <= min(STRAGGLERS, waiting)
