"""Sentence embeddings. The model is loaded on first use, since that takes seconds."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharder.text.hub_models import load_model

Matrix = NDArray[np.float32]

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_VARIABLE = "SHARDER_EMBEDDING_MODEL"
REMEMBERED = 20_000

model_turn = threading.Lock()
"""Held while a model reads: each call uses every core, and a tokenizer cannot be shared."""
_vectors: dict[str, Matrix] = {}


def embedding_model() -> str:
    """A Hub name or a folder. SHARDER_EMBEDDING_MODEL serves machines without a network."""
    return os.environ.get(MODEL_VARIABLE, EMBEDDING_MODEL)


def embed(texts: Sequence[str]) -> Matrix:
    """One unit vector a row. Recent texts are remembered."""
    with model_turn:
        if len(_vectors) > REMEMBERED:
            _vectors.clear()
        new = sorted({text for text in texts if text not in _vectors}, key=lambda t: (len(t), t))
        # A batch is padded to its longest text, so only texts of like length share one.
        for _, group in groupby(new, key=lambda text: (len(text) // 32).bit_length() // 2):
            model, batch = embedder(embedding_model(), MODEL_VARIABLE), list(group)
            encoded = model.encode(batch, normalize_embeddings=True, show_progress_bar=False)
            _vectors.update(zip(batch, encoded, strict=True))
        return np.array([_vectors[text] for text in texts], dtype=np.float32)


def similarity(rows: Sequence[str], columns: Sequence[str]) -> Matrix:
    """The cosine of each text in `rows` with each in `columns`."""
    if not rows or not columns:
        return np.zeros((len(rows), len(columns)), dtype=np.float32)
    vectors = embed([*rows, *columns])
    return vectors[: len(rows)] @ vectors[len(rows) :].T


@cache
def embedder(name: str, variable: str) -> Any:
    from sentence_transformers import SentenceTransformer

    # It is so small that a GPU would gain it little, and is better left to the larger models.
    return load_model(SentenceTransformer, name, variable, device="cpu")
