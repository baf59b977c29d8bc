"""Whether one text follows from another, or contradicts it, by a small model."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sharder.text.embedding import model_turn
from sharder.text.hub_models import Network, load_model

ENGLISH_ENTAILER = Network(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "SHARDER_ENTAILMENT_MODEL"
)
MOST_TOKENS = 320
BATCH = 16
MOST_PADDING = 200
"""In characters. A further call of the model costs about as much as reading this many."""
REMEMBERED = 50_000

Pair = tuple[str, str]
"""A premise and a claim."""


class Odds(NamedTuple):
    """The log odds that a premise entails a claim, and that it contradicts it."""

    entailed: float
    contradicted: float


_remembered: dict[str, dict[Pair, Odds]] = {}


def entail(entailer: Network, pairs: Sequence[Pair]) -> dict[Pair, Odds]:
    """Recent pairs are remembered: a repaired draft, say, has most of them again."""
    with model_turn:
        known = _remembered.setdefault(entailer.name, {})
        if len(known) > REMEMBERED:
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


def _judged(entailer: Network, pairs: list[Pair]) -> list[Odds]:
    model = _entailer(entailer.name, entailer.variable)
    logits = model.predict(pairs, batch_size=BATCH, show_progress_bar=False)
    entailed, contradicted = (
        logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
        for label in map(model.config.label2id.get, ("entailment", "contradiction"))
    )
    return list(map(Odds, entailed.tolist(), contradicted.tolist()))


@cache
def _entailer(name: str, variable: str) -> Any:
    """On a GPU if there is one. Its stored half precision is several times slower on a CPU."""
    from sentence_transformers import CrossEncoder

    options = {"max_length": MOST_TOKENS, "model_kwargs": {"dtype": "float32"}}
    model = load_model(CrossEncoder, name, variable, **options)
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
