"""Keeps the keys and values of the tokens that a model has read, so that it reads them once."""

import inspect
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache, DynamicLayer

from sharder.records import Json

CACHE_BYTES = 2 * 2**30
PASS_TOKENS = 32
"""One more pass through the model is taken to cost as much as reading so many tokens."""
_UNUSUAL_ROPE = ("dynamic", "longrope", "mrope")
"""With these, a key depends on more than its position, such as on the length of the whole text."""


@dataclass(eq=False, frozen=True, slots=True)
class _Token:
    state: torch.Tensor
    """Its keys and values in all layers, as one vector."""


class Start(NamedTuple):
    cache: DynamicCache
    """For the first columns of a batch that is padded on the left."""
    reused: list[int]
    """How many tokens of each row were not read for it."""


class PrefixCache:
    """A tree of tokens, in which texts that begin alike share their beginning."""

    def __init__(self, model: Any, sample: DynamicCache) -> None:
        self._model, self._keyword = model, _cache_keyword(model)
        self._shapes = [part[0, :, 0].shape for part in _parts(sample)]
        self._padding = torch.zeros_like(_states(sample, 0, slice(1))[0])
        self._tree = OrderedDict[tuple[_Token | None, int], _Token]()
        """By the token before and its own id. The least recently used is first."""

    def start(self, rows: list[list[int]]) -> Start:
        """The batch is left to read an equally long tail of each row, so no row gets a gap.

        What the cache lacks before a row's tail is read for that row alone, without padding.
        """
        tail = _cheapest_tail([self._count_new(row, rows[:at]) for at, row in enumerate(rows)])
        heads, reused = [], []
        for row in rows:
            known = self._find(head := row[:-tail])
            heads.append(known if len(known) == len(head) else self._read(head, known))
            reused.append(len(known))
        return Start(self._padded(heads), reused)

    def as_argument(self, cache: DynamicCache) -> Json:
        return {self._keyword: cache}

    def keep(self, tokens: list[int], cache: DynamicCache, row: int, padding: int) -> None:
        """`cache` has them in this row, after so many columns of padding."""
        tokens = tokens[: cache.get_seq_length() - padding]  # the last one written is not yet read
        known = self._find(tokens)
        new = _states(cache, row, slice(padding + len(known), padding + len(tokens)))
        self._add(tokens, known, new)

    def _find(self, tokens: list[int]) -> list[_Token]:
        """Their longest prefix that is here."""
        path: list[_Token] = []
        for token in tokens:
            if (found := self._tree.get((path[-1] if path else None, token))) is None:
                break
            path.append(found)
        return path

    def _count_new(self, row: list[int], earlier: list[list[int]]) -> int:
        """At least one, since the reply's first token comes of reading the prompt's last."""
        known = max([len(self._find(row)), *(_count_shared(row, other) for other in earlier)])
        return max(1, len(row) - known)

    def _read(self, tokens: list[int], known: list[_Token]) -> list[_Token]:
        cache = self._padded([known])
        _forward(self._model, tokens, len(known), self.as_argument(cache))
        return self._add(tokens, known, _states(cache, 0, slice(len(known), None)))

    def _add(self, tokens: list[int], known: list[_Token], new: torch.Tensor) -> list[_Token]:
        path = known + [_Token(state.clone()) for state in new]  # a view would hold on to them all
        # Backwards, so that a token is dropped only after all that follow it.
        for at in reversed(range(len(path))):
            key = path[at - 1] if at else None, tokens[at]
            self._tree[key] = path[at]
            self._tree.move_to_end(key)
        while len(self._tree) * self._padding.nbytes > CACHE_BYTES:
            self._tree.popitem(last=False)
        return path

    def _padded(self, paths: list[list[_Token]]) -> DynamicCache:
        cache, width = DynamicCache(), max(map(len, paths))
        if not width:
            return cache
        rows = ([self._padding] * (width - len(p)) + [token.state for token in p] for p in paths)
        states = torch.stack([state for row in rows for state in row])
        flat = states.split([shape.numel() for shape in self._shapes], dim=1)
        parts = [
            part.view(len(paths), width, *shape).transpose(1, 2)
            for part, shape in zip(flat, self._shapes, strict=True)
        ]
        for layer, (keys, values) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            cache.update(keys, values, layer)
        return cache


def prefix_cache_for(model: Any) -> PrefixCache | None:
    """None unless a token's keys and values are the same in any batch, whatever follows it."""
    if model.generation_config.cache_implementation or not _has_plain_positions(model):
        return None
    # Only the model knows what kind of cache it makes.
    sample = _forward(model, [0], 0, {}).get(_cache_keyword(model))
    # Sliding windows and hybrid layers are subclasses, so the types must be these very ones.
    is_plain = type(sample) is DynamicCache and all(
        type(layer) is DynamicLayer and layer.get_seq_length() == 1 for layer in sample.layers
    )
    return PrefixCache(model, sample) if is_plain and sample.layers else None


def _has_plain_positions(model: Any) -> bool:
    """A model that takes no positions may count padding among them."""
    rope = str(getattr(model.config.get_text_config(), "rope_parameters", None))
    is_told = {"position_ids", "logits_to_keep"} <= set(inspect.signature(model.forward).parameters)
    return is_told and not any(kind in rope for kind in _UNUSUAL_ROPE)


def _cache_keyword(model: Any) -> str:
    """It depends on the version of `transformers`."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def _forward(model: Any, tokens: list[int], start: int, options: Json) -> Any:
    with torch.no_grad():
        return model(
            input_ids=torch.tensor([tokens[start:]], device=model.device),
            position_ids=torch.arange(start, len(tokens), device=model.device)[None],
            logits_to_keep=1,
            use_cache=True,
            **options,
        )


def _parts(cache: Any) -> list[torch.Tensor]:
    """Each is by row, head, column and feature."""
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


def _states(cache: DynamicCache, row: int, columns: slice) -> torch.Tensor:
    """One vector for each column."""
    parts = [part[row, :, columns].transpose(0, 1).flatten(1) for part in _parts(cache)]
    return torch.cat(parts, dim=1)


def _count_shared(one: list[int], other: list[int]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _cheapest_tail(new: list[int]) -> int:
    """A long tail has rows read again what is known, and a short one takes more passes."""

    def cost(tail: int) -> int:
        return tail * len(new) + sum(PASS_TOKENS + count - tail for count in new if count > tail)

    return min([1, *new], key=cost)
