"""The two small networks that read a language: one aligns words, and one judges entailment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sharder.text.language import ENGLISH
from sharder.text.small_models import (
    ENGLISH_EMBEDDER,
    ENGLISH_ENTAILER,
    MULTILINGUAL_EMBEDDER,
    MULTILINGUAL_ENTAILER,
    Matrix,
    SmallModel,
    model_turn,
)
from sharder.validators.semantic.comparison import Passage

# Those on which the multilingual entailment model was trained.
OTHER_LANGUAGES = frozenset(
    "ar bn de es fa fr he hi id it ja ko mr nl pl ps pt ru sv sw ta tr uk ur vi zh".split()  # noqa: SIM905
)
PROVEN_LANGUAGES = frozenset({ENGLISH, "de", "es", "zh"})
"""In these it catches every reversed negation of `tests/measure/languages.py`, and was measured
on further cases. In the others it lets too many planted faults through."""


@dataclass(frozen=True)
class Encoded:
    """A passage as unit vectors: one for each of its terms, in context, and one for the whole."""

    terms: Matrix
    whole: Matrix


@dataclass(frozen=True)
class Networks:
    name: str
    aligner: SmallModel
    entailer: SmallModel
    framing: str = "{}"
    """Around a premise and a claim. The model judges statements better than requests."""

    def encode(self, passages: Sequence[Passage]) -> dict[Passage, Encoded]:
        texts = [passage.text for passage in passages]
        with model_turn:
            model = self.aligner.load()
            vectors = model.encode(texts, output_value="token_embeddings", show_progress_bar=False)
            spans = model.tokenizer(texts, return_offsets_mapping=True)["offset_mapping"]
        tokens = (row.float().cpu().numpy() for row in vectors)
        return {p: _encoded(p, *both) for p, *both in zip(passages, tokens, spans, strict=True)}


ENGLISH_NETWORKS = Networks("english", ENGLISH_EMBEDDER, ENGLISH_ENTAILER, 'The user said: "{}"')
MULTILINGUAL_NETWORKS = Networks("multilingual", MULTILINGUAL_EMBEDDER, MULTILINGUAL_ENTAILER)


def products(rows: Matrix, others: Matrix) -> Matrix:
    """Of each row with each other. `@` would wake threads that then compete with the models'."""
    return np.asarray(np.einsum("ik,jk->ij", rows, others))


def networks_for(language: str) -> Networks | None:
    if language == ENGLISH:
        return ENGLISH_NETWORKS
    return MULTILINGUAL_NETWORKS if language in OTHER_LANGUAGES else None


def _encoded(passage: Passage, tokens: Matrix, spans: list[tuple[int, int]]) -> Encoded:
    starts, ends = np.array(spans[: len(tokens)]).T
    within = [(starts < term.end) & (ends > term.start) for term in passage.terms]
    terms = products(np.array(within, dtype=np.float32).reshape(-1, len(tokens)), tokens.T)
    return Encoded(_unit(terms), _unit(tokens.mean(axis=0)))


def _unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))
