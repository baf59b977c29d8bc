"""Signed thinking blocks. A signature names its model, its prefix and the block before it."""

from tests.support.providers.errors import Rejected
from tests.support.providers.exchange import digest
from tests.support.providers.turns import THINKING, bare, blocks

_BOUND = (
    ". The block is bound to a different conversation. Remove the block, or set "
    '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)


class Thinking:
    """Checks a request's blocks, and signs those of its reply."""

    def __init__(self, model, raw, turns):
        self._model, self._name = model, raw["model"]
        binding = raw.get("thinking", {}).get("block_binding") or {}
        self._drops = binding.get("prefix_mismatch_behavior") == "drop_block"
        opening = [*raw.get("tools", ()), *blocks(raw.get("system", ""))]
        self._prefix, self._previous = digest([bare(one) for one in opening]), ""
        self.carried = set()  # the places of the blocks that the model uses
        for turn in turns:
            if _is_new_turn(turn) and not model.keeps_thinking:
                self.carried.clear()
            for place, block in turn.blocks.items():
                if block["type"] in THINKING:
                    self._read(place, block)
                else:
                    self._prefix = digest(self._prefix, turn.role, bare(block))
        if raw.get("thinking", {}).get("type") == "enabled":
            _check_loop(turns)

    def _read(self, place, block):
        field = "signature" if block["type"] == "thinking" else "data"
        invalid = f"{place}: Invalid `{field}` in `{block['type']}` block"
        *signed, seal = block[field].split("|")
        if seal != digest(signed, block.get("thinking")):
            raise Rejected(invalid)
        name, prefix, previous, _ = signed
        if name != self._name:
            return
        is_intact = prefix == self._prefix and self._previous in ("", previous)
        if self._model.binds_thinking and not is_intact:
            if not self._drops:
                raise Rejected(invalid + _BOUND)
            return
        self._previous = seal
        self.carried.add(place)

    def block(self, id, text):
        """A redacted one if `text` is None."""
        signed = [self._name, self._prefix, self._previous, id]
        self._previous = digest(signed, text)
        signature = "|".join([*signed, self._previous])
        if text is None:
            return {"type": "redacted_thinking", "data": signature}
        return {"type": "thinking", "thinking": text, "signature": signature}


def _is_new_turn(turn):
    return turn.role == "user" and not turn.of("tool_result")


def _check_loop(turns):
    """With a budget, the turn in progress must begin with its thinking."""
    start = max((at for at, turn in enumerate(turns) if _is_new_turn(turn)), default=-1) + 1
    for turn in turns[start : start + 1]:
        place, block = next(iter(turn.blocks.items()))
        if block["type"] not in THINKING:
            raise Rejected(
                f"{place}.type: Expected `thinking` or `redacted_thinking`, but found "
                f"`{block['type']}`. When `thinking` is enabled, a final `assistant` message must "
                "start with a thinking block."
            )
