"""The small models that read text on this machine: for embeddings, entailment and word order.

Each is loaded on first use, since that takes seconds, and downloaded if it is not on disk.
"""

import logging
import os
import random
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharder.errors import Stop

log = logging.getLogger(__name__)

Matrix = NDArray[np.float32]

model_turn = threading.RLock()
"""Held while a model reads: each call uses every core, and a tokenizer cannot be shared."""


@dataclass(frozen=True)
class SmallModel:
    default: str
    variable: str
    """Names a folder that holds it, on a machine that cannot download it."""
    build: Callable[[str, bool], Any]
    """Takes a Hub name or a folder, and whether to use only what is on disk."""

    @property
    def name(self) -> str:
        return os.environ.get(self.variable, self.default)

    def load(self) -> Any:
        """Raises `Stop` if it can be neither found nor downloaded."""
        with model_turn:
            return _loaded(self, self.name)


@cache
def _loaded(model: SmallModel, name: str) -> Any:
    import transformers
    from huggingface_hub import is_offline_mode

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for from_disk in (True, False):  # the second try also finishes a download that was cut short
        if not (from_disk or Path(name).is_dir() or is_offline_mode()):
            log.info("Downloading the model %s. That is needed only once.", name)
        try:
            return model.build(name, from_disk)
        # A missing config file shows as a TypeError.
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            cause = str(error).partition("\n")[0]
    raise Stop(
        f"Cannot load {name}: {cause}\nIt is downloaded from the Hugging Face Hub once. Without a "
        f"network, copy it to a folder and name that in {model.variable}."
    )


# Embeddings


def _embedder(name: str, from_disk: bool) -> Any:
    from sentence_transformers import SentenceTransformer

    # It is so small that a GPU would gain it little, and is better left to the larger models.
    return SentenceTransformer(name, local_files_only=from_disk, device="cpu")


ENGLISH_EMBEDDER = SmallModel(
    "sentence-transformers/all-MiniLM-L6-v2", "SHARDER_EMBEDDING_MODEL", _embedder
)
MULTILINGUAL_EMBEDDER = SmallModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "SHARDER_MULTILINGUAL_EMBEDDING_MODEL",
    _embedder,
)
REMEMBERED_TEXTS = 20_000

_vectors: dict[str, Matrix] = {}


def embed(texts: Sequence[str]) -> Matrix:
    """One unit vector a row. Recent texts are remembered."""
    with model_turn:
        if len(_vectors) > REMEMBERED_TEXTS:
            _vectors.clear()
        new = sorted({text for text in texts if text not in _vectors}, key=lambda t: (len(t), t))
        # A batch is padded to its longest text, so only texts of like length share one.
        for _, group in groupby(new, key=lambda text: (len(text) // 32).bit_length() // 2):
            model, batch = ENGLISH_EMBEDDER.load(), list(group)
            encoded = model.encode(batch, normalize_embeddings=True, show_progress_bar=False)
            _vectors.update(zip(batch, encoded, strict=True))
        return np.array([_vectors[text] for text in texts], dtype=np.float32)


def similarity(rows: Sequence[str], columns: Sequence[str]) -> Matrix:
    """The cosine of each text in `rows` with each in `columns`."""
    if not rows or not columns:
        return np.zeros((len(rows), len(columns)), dtype=np.float32)
    vectors = embed([*rows, *columns])
    return vectors[: len(rows)] @ vectors[len(rows) :].T


# Entailment: whether one text follows from another, or contradicts it

PAIR_TOKENS = 320
BATCH = 16
MOST_PADDING = 200
"""In characters. A further call of the model costs about as much as reading this many."""
REMEMBERED_PAIRS = 50_000


def _entailer(name: str, from_disk: bool) -> Any:
    """On a GPU if there is one. Its stored half precision is several times slower on a CPU."""
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(
        name, local_files_only=from_disk, max_length=PAIR_TOKENS, model_kwargs={"dtype": "float32"}
    )
    for layer in model.modules():
        if hasattr(layer, "pos_ebd_size"):
            layer.register_forward_pre_hook(_only_near_positions, with_kwargs=True)
    return model


def _only_near_positions(layer: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> None:
    """DeBERTa projects 512 relative positions in each layer, which is half of a short pair's time.

    Those further apart than the text is long are never used, so the result is the same.
    """
    if (table := named.get("rel_embeddings")) is not None:
        middle = len(table) // 2
        layer.pos_ebd_size = reach = min(middle, inputs[0].shape[1])
        named["rel_embeddings"] = table[middle - reach : middle + reach]


ENGLISH_ENTAILER = SmallModel(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "SHARDER_ENTAILMENT_MODEL", _entailer
)
MULTILINGUAL_ENTAILER = SmallModel(
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "SHARDER_MULTILINGUAL_ENTAILMENT_MODEL",
    _entailer,
)

Pair = tuple[str, str]
"""A premise and a claim."""


class Odds(NamedTuple):
    """The log odds that a premise entails a claim, and that it contradicts it."""

    entailed: float
    contradicted: float


_remembered: dict[str, dict[Pair, Odds]] = {}


def entail(entailer: SmallModel, pairs: Sequence[Pair]) -> dict[Pair, Odds]:
    """Recent pairs are remembered: a repaired draft, say, has most of them again."""
    with model_turn:
        known = _remembered.setdefault(entailer.name, {})
        if len(known) > REMEMBERED_PAIRS:
            known.clear()
        new = sorted({pair for pair in pairs if pair not in known}, key=lambda p: (_size(p), p))
        for batch in _of_like_length(new):
            known.update(zip(batch, _judged(entailer, batch), strict=True))
        return {pair: known[pair] for pair in pairs}


def _of_like_length(pairs: list[Pair]) -> list[list[Pair]]:
    """A batch is padded to its longest pair. `pairs` come shortest first."""
    batches: list[list[Pair]] = []
    for pair in pairs:
        if not batches or sum(_size(pair) - _size(p) for p in batches[-1]) > MOST_PADDING:
            batches.append([])
        batches[-1].append(pair)
    return batches


def _size(pair: Pair) -> int:
    return sum(map(len, pair))


def _judged(entailer: SmallModel, pairs: list[Pair]) -> list[Odds]:
    model = entailer.load()
    logits = model.predict(pairs, batch_size=BATCH, show_progress_bar=False)
    entailed, contradicted = (
        logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
        for label in map(model.config.label2id.get, ("entailment", "contradiction"))
    )
    return list(map(Odds, entailed.tolist(), contradicted.tolist()))


# Word order: whether English words stand in an order that means something


def _language_model(name: str, from_disk: bool) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=from_disk)
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name, local_files_only=from_disk)
    return tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu")


LANGUAGE_MODEL = SmallModel("distilbert/distilgpt2", "SHARDER_LANGUAGE_MODEL", _language_model)
SHUFFLED_WORDS = 40
"""In all. A short text is compared with more shuffles, since each says less."""
TEXT_TOKENS = 128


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

    tokenizer, model = LANGUAGE_MODEL.load()
    start = [tokenizer.eos_token_id, *tokenizer(lead).input_ids[-TEXT_TOKENS:]]
    own = tokenizer(texts, padding=True, truncation=True, max_length=TEXT_TOKENS)
    ids = torch.tensor([start + row for row in own.input_ids], device=model.device)
    width = ids.shape[1] - len(start)
    with torch.inference_mode():  # the padding comes last, so no word sees it
        logits = model(ids[:, :-1], logits_to_keep=width, use_cache=False).logits
        chances = logits.log_softmax(-1).gather(2, ids[:, -width:, None])[..., 0].cpu()
    return list((chances * torch.tensor(own.attention_mask)).sum(1).tolist())
