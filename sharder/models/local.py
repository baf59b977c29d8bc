"""A Hugging Face chat model, run in this process."""

import asyncio
import logging
import math
import threading
from typing import Any

import torch
import transformers

from sharder.errors import RequestRefused, Stop
from sharder.models.address import weights_address
from sharder.models.base import Model, Reply, Request
from sharder.models.chat_template import TokenPrompt, read_reply, render
from sharder.models.generation import Generator
from sharder.models.parameters import LIMIT_NAMES
from sharder.models.prices import FREE
from sharder.records import Json

log = logging.getLogger(__name__)

SAMPLING = ("temperature", "top_p", "top_k", "min_p", "typical_p", "repetition_penalty")

_LOADING = threading.Lock()
"""`transformers` changes global state while it loads, so two models at once break each other."""


class LocalModel(Model):
    """Generates for concurrent requests in one batch, on a GPU if there is one."""

    price = FREE

    def __init__(self, name: str, repo_or_folder: str) -> None:
        self.name, self._location = name, repo_or_folder
        self.address = weights_address(repo_or_folder)
        self._tokenizer: Any = None
        self._model: Any = None
        self._generator: Generator | None = None
        self._loading = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        async with self._loading:  # so that only one request takes up a thread with it
            generator = self._generator or await asyncio.to_thread(self._load)
        variables = {k: v for k, v in request.params.items() if k not in SAMPLING + LIMIT_NAMES}
        prompt = render(self.name, self._tokenizer, request, variables)
        limit = min(request.max_tokens, self._room_after(prompt))
        try:
            pending = generator.submit(prompt.tokens, int(limit), _sampling(request))
            tokens, cut_off = await asyncio.wrap_future(pending)
        except torch.OutOfMemoryError as error:
            raise Stop(f"{self.name} ran out of memory. Lower --concurrency.") from error
        except (ValueError, TypeError) as error:
            raise Stop(f"{self.name} rejects a parameter: {error}") from error
        reply = read_reply(self._tokenizer, prompt, tokens, cut_off=cut_off)
        commit = getattr(self._model.config, "_commit_hash", None)
        has_no_room = cut_off and limit < request.max_tokens and not request.schema
        return reply.replace(
            model=commit and f"{self._location}@{commit[:12]}",
            refusal="context_length" if has_no_room else reply.refusal,
            input_tokens=len(prompt.tokens),
            output_tokens=len(tokens),
            cost=0.0,
            adjustments=prompt.adjustments,
        )

    async def close(self) -> None:
        if self._generator:
            self._generator.cancel()

    def _load(self) -> Generator:
        with _LOADING:
            if self._generator is None:
                self._read_weights()
                self._generator = Generator(self._model, self._tokenizer)
            return self._generator

    def _read_weights(self) -> None:
        log.info("Loading %s. A model from the Hub is downloaded the first time.", self._location)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        device = torch.accelerator.current_accelerator(check_available=True)
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(self._location)
            model = transformers.AutoModelForCausalLM.from_pretrained(
                self._location, dtype="auto" if device or _cpu_has_bfloat16() else torch.float32
            ).to(device or "cpu")
        except (OSError, ValueError, ImportError, torch.OutOfMemoryError) as error:
            raise Stop(f"Cannot load {self.name}: {str(error).strip().splitlines()[0]}") from error
        if not self._tokenizer.chat_template:
            raise Stop(f"{self.name} has no chat template. Use an instruction-tuned model.")
        if self._tokenizer.pad_token is None:
            self._tokenizer.pad_token = self._tokenizer.eos_token
        self._model = model.float() if model.dtype == torch.float16 and not device else model

    def _room_after(self, prompt: TokenPrompt) -> float:
        window = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if window and (size := len(prompt.tokens)) >= window:
            raise RequestRefused("context_length", f"{size} tokens do not fit in {window}")
        return window - size if window else math.inf


def _cpu_has_bfloat16() -> bool:
    """Half precision is up to three times faster on a CPU that has it, and far slower on others."""
    capabilities: Json = getattr(torch.cpu, "get_capabilities", dict)()  # old torch cannot tell
    return bool(capabilities.get("avx512_bf16"))


def _sampling(request: Request) -> Json:
    """The arguments of `generate`."""
    # As OpenAI does, sample from the whole distribution, whatever the model's defaults are.
    usual = {"top_k": 0, "top_p": 1.0, "min_p": None, "repetition_penalty": 1.0}
    chosen = {name: value for name, value in request.params.items() if name in SAMPLING}
    options: Json = usual | {"temperature": request.temperature} | chosen
    for name in ("temperature", "repetition_penalty"):  # transformers refuses 1 for 1.0
        if isinstance(options[name], int):
            options[name] = float(options[name])
    return options | {"do_sample": bool(options["temperature"])}
