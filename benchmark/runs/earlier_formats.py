"""Reads a run of format 1 or 2 by today's rules."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from sharder.benchmark.runs.manifest import RunManifest
from sharder.benchmark.simulation.conversation import Conversation, Turn, as_messages
from sharder.benchmark.simulation.mitigations import WITH
from sharder.benchmark.simulation.recipe import Conditions
from sharder.models.base import PAPER_REASONING_TOKENS, PAPER_TOKENS, Reply, Request, said
from sharder.models.gate import LASTING, Kind, cause, classify
from sharder.models.receipts import receipts, request_key
from sharder.store.cache import Cache

if TYPE_CHECKING:
    from sharder.benchmark.runs.folder import Run


class LateGate:
    """Takes the score from a conversation with a reply that was no measurement.

    An old conversation does not say which stored reply each turn is, so turns are matched by their
    text. A false match costs nothing: `eval` plays the conversation again from its stored replies.
    """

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


def with_limits_of_format_1(run: "Run", manifest: RunManifest) -> RunManifest:
    """It recorded none, but they are part of the keys of its replies."""
    unknown = manifest.assistants - manifest.token_limits.keys()
    if not unknown or manifest.conditions.max_tokens or not run.requests_file.exists():
        return manifest
    systems = {(s.instruction.id, s.instruction.content): s.system for s in run.snapshots()}
    limits: dict[str, int] = {}
    with Cache(run.requests_file) as cache:
        for one in run.every_conversation():
            if (label := (trial := one.trial).model) in unknown - limits.keys() and one.turns:
                opening = as_messages(systems[trial.id, trial.content], ())
                request = Request(
                    [*opening, said("user", one.turns[0].user.message)],
                    temperature=manifest.conditions.temperature,
                    max_tokens=PAPER_REASONING_TOKENS,
                    sample=trial.sample,
                )
                reasoned = cache.get(request_key(label, label, request))
                limits[label] = PAPER_REASONING_TOKENS if reasoned else PAPER_TOKENS
    return manifest.replace(token_limits=manifest.token_limits | limits)
