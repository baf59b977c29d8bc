"""Reads a run of format 1 or 2 by today's rules. Those scored replies that are no measurement.

Their conversations do not say which stored reply each turn is, so turns are matched by their text.
A false match costs nothing: `eval` plays the conversation again from its stored replies.
"""

from collections.abc import Iterable
from pathlib import Path

from sharder.benchmark.simulation.conversation import Conversation, Turn
from sharder.benchmark.simulation.mitigations import WITH
from sharder.benchmark.simulation.recipe import Conditions
from sharder.models.base import Reply
from sharder.models.gate import LASTING, Kind, cause, classify
from sharder.models.receipts import receipts
from sharder.store.cache import Cache


class LateGate:
    def __init__(self, requests: Path, conditions: Conditions) -> None:
        self._cuts_count = conditions.protocol == "paper"
        self._causes: dict[tuple[str, str, str], str] = {}
        if requests.exists():
            with Cache(requests) as cache:
                for receipt in receipts(cache):
                    reply = receipt.reply
                    if receipt.role == "assistant" and classify(reply) not in LASTING:
                        self._causes[receipt.model, reply.text, reply.thought] = cause(reply)

    def __call__(self, conversation: Conversation) -> Conversation:
        """Without its score, unless every reply in it was a measurement."""
        if conversation.refused:
            return conversation if conversation.score is None else conversation.replace(score=None)
        label = conversation.trial.model
        models = {label, label.rpartition(WITH)[0]}
        for turn in conversation.turns:
            if self._was_cut_short(turn):
                return conversation.replace(score=None, stop="cut_off")
            if why := self._cause(models, turn):
                return conversation.replace(score=None, stop="unmeasured", stop_detail=why)
        return conversation

    def _was_cut_short(self, turn: Turn) -> bool:
        if not turn.cut_off:
            return False
        kind = classify(Reply(raw=turn.reply, reasoning=turn.reasoning, cut_off=True))
        is_failure = kind is Kind.ENDLESS or (kind is Kind.CUT_OFF and self._cuts_count)
        return not is_failure or bool(turn.grade.score)

    def _cause(self, models: Iterable[str], turn: Turn) -> str | None:
        text = turn.reply.rpartition("\n")[0] if turn.tool_calls else turn.reply
        return next(
            filter(None, (self._causes.get((m, text, turn.reasoning)) for m in models)), None
        )
