"""Whether words stand in an order that means something, by a small English language model."""

import random
from collections.abc import Sequence
from functools import cache, lru_cache
from statistics import fmean
from typing import Any

from sharder.text.embedding import model_turn
from sharder.text.hub_models import Network, load_model

LANGUAGE_MODEL = Network("distilbert/distilgpt2", "SHARDER_LANGUAGE_MODEL")
SHUFFLED_WORDS = 40
"""In all. A short text is compared with more shuffles, since each says less."""
MOST_TOKENS = 128


@lru_cache(maxsize=20_000)
def order_gain(text: str, lead: str) -> float:
    """How much likelier the text is after `lead` than its own shuffles, in nats a word.

    A shuffled text is no likelier than its shuffles, so it gets about 0 whatever its words are.
    """
    words, chance = text.split(), random.Random(0)
    count = max(2, SHUFFLED_WORDS // len(words))
    orders = [words, *(chance.sample(words, len(words)) for _ in range(count))]
    with model_turn:
        own, *others = _log_likelihoods(lead, [" " + " ".join(order) for order in orders])
    return (own - fmean(others)) / len(words)


def _log_likelihoods(lead: str, texts: Sequence[str]) -> list[float]:
    import torch

    tokenizer, model = _model(LANGUAGE_MODEL.name)
    start = [tokenizer.eos_token_id, *tokenizer(lead).input_ids[-MOST_TOKENS:]]
    own = tokenizer(texts, padding=True, truncation=True, max_length=MOST_TOKENS)
    ids = torch.tensor([start + row for row in own.input_ids], device=model.device)
    width = ids.shape[1] - len(start)
    with torch.inference_mode():  # the padding comes last, so no word sees it
        logits = model(ids[:, :-1], logits_to_keep=width, use_cache=False).logits
        chances = logits.log_softmax(-1).gather(2, ids[:, -width:, None])[..., 0].cpu()
    return list((chances * torch.tensor(own.attention_mask)).sum(1).tolist())


@cache
def _model(name: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = load_model(AutoTokenizer.from_pretrained, name, LANGUAGE_MODEL.variable)
    tokenizer.pad_token = tokenizer.eos_token
    model = load_model(AutoModelForCausalLM.from_pretrained, name, LANGUAGE_MODEL.variable)
    return tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu")
