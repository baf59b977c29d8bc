"""Whether a reply counts. It is an answer, the model's own failure, or no measurement.

Only the first two are scored, or lent to another run.
"""

from enum import StrEnum

from sharder.errors import RequestFailed, RequestRefused, SharderError, Stop
from sharder.models.adjustments import ABORTED, BROKEN_CALL, ONLY_REASONING, UNKNOWN_FINISH
from sharder.models.base import REPLY_TOKENS, Reply

REPEATS = 4
"""So many copies of a passage at the end of a reply are a loop."""
# In characters.
SHORTEST_LOOP = 1000
"""All its repeats together. A right answer may hold a few hundred equal characters in a row."""
LANDMARK = 100
PERIODS_TRIED = 20


class Kind(StrEnum):
    ANSWER = "answer"

    # The model's own failures. They earn nothing, and the conversation goes on.
    EMPTY = "empty"
    ENDLESS = "endless"
    BROKEN_CALL = "broken_call"

    # No measurement, and to ask again would only select for luck. So the reply stays stored.
    CUT_OFF = "cut_off"
    FILTERED = "filtered"

    # No measurement, until the server is mended. So it is asked again.
    INTERRUPTED = "interrupted"
    ONLY_REASONING = "only_reasoning"
    OUT_OF_TOKENS = "out_of_tokens"
    NO_ROOM = "no_room"
    DROPPED_PROMPT = "dropped_prompt"


MEASURED = (Kind.ANSWER, Kind.EMPTY, Kind.ENDLESS, Kind.BROKEN_CALL)
LASTING = (*MEASURED, Kind.CUT_OFF, Kind.FILTERED)

_CAUSES = {
    Kind.EMPTY: "the reply was empty. Check the server's chat template",
    Kind.ENDLESS: "the reply went on without end. Check the server's chat template and stop tokens",
    Kind.BROKEN_CALL: "the server could not parse the model's tool call. Check its tool parser",
    Kind.CUT_OFF: "the reply was cut off at the token limit. Raise --max-tokens",
    Kind.FILTERED: "the server's filter withheld the reply",
    Kind.INTERRUPTED: "the server aborted the reply",
    Kind.ONLY_REASONING: "all of the reply came as reasoning, with no answer. Check the server's "
    "reasoning parser and chat template",
    Kind.OUT_OF_TOKENS: "the model spent all of its tokens on reasoning. Lower its reasoning "
    "effort, or raise --max-tokens (for a user model or a judge, its label's max_tokens)",
    Kind.NO_ROOM: "the server cut the reply off short of --max-tokens. Serve the model with a "
    "longer context, or a higher limit of its own",
    Kind.DROPPED_PROMPT: "the server drops a part of long prompts, which would pass for getting "
    "lost. Serve the model with a longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH)",
}


class NoMeasurement(RequestFailed):
    def __init__(self, reply: Reply) -> None:
        super().__init__(cause(reply))
        self.reply = reply


def classify(reply: Reply) -> Kind:
    if reply.truncated_prompt:
        return Kind.DROPPED_PROMPT
    if reply.refusal == "content_filter":
        return Kind.FILTERED
    if reply.refusal == "reply_too_long" or (reply.cut_off and _is_endless(reply)):
        return Kind.ENDLESS
    if reply.refusal:
        return Kind.NO_ROOM
    if reply.cut_off:
        return Kind.OUT_OF_TOKENS if reply.is_empty else Kind.CUT_OFF
    if ABORTED in reply.adjustments or _unknown_finish(reply):
        return Kind.INTERRUPTED
    if ONLY_REASONING in reply.adjustments:
        return Kind.ONLY_REASONING
    if BROKEN_CALL in reply.adjustments:
        return Kind.BROKEN_CALL
    return Kind.EMPTY if reply.is_empty else Kind.ANSWER


def cause(reply: Reply) -> str:
    """Why it is no answer, and what to do about that."""
    if (kind := classify(reply)) is Kind.INTERRUPTED and (finish := _unknown_finish(reply)):
        return f"the reply ended with {finish}, so it may not be whole"
    return _CAUSES[kind]


def objection(reply: Reply) -> SharderError | None:
    """The error that stands in place of a reply which nobody may read."""
    match classify(reply):
        case Kind.DROPPED_PROMPT:
            return Stop(f"Stopped, since {cause(reply)}. Then run the same command again.")
        case Kind.FILTERED:
            return RequestRefused("content_filter", reply.raw or cause(reply))
        case Kind.NO_ROOM:
            return RequestRefused("context_length", cause(reply))
        case kind:
            return None if kind in LASTING else NoMeasurement(reply)


def _is_endless(reply: Reply) -> bool:
    """Thinking can rightly take any number of tokens, unless it loops. An answer cannot."""
    is_vast = (reply.output_tokens or 0) >= REPLY_TOKENS and len(reply.text) >= REPLY_TOKENS
    return is_vast or loops(reply.text or reply.thought)


def _unknown_finish(reply: Reply) -> str | None:
    return next((one for one in reply.adjustments if one.startswith(UNKNOWN_FINISH)), None)


def loops(text: str) -> bool:
    """Tells a reply that repeats itself without end from one that is only long."""
    return _period(text) is not None


def without_loop(text: str) -> str:
    """Up to where it first repeats itself."""
    if (period := _period(text)) is None:
        return text
    end = len(text)
    while end > period and text[end - 1] == text[end - 1 - period]:
        end -= 1
    return text[:end]


def _period(text: str) -> int | None:
    """The length of the passage that the text ends by repeating."""
    landmark, before = text[-LANDMARK:], len(text) - 1
    for _ in range(PERIODS_TRIED):
        if (start := text.rfind(landmark, 0, before)) < 0:
            return None
        period, before = len(text) - LANDMARK - start, start + LANDMARK - 1
        if (span := max(REPEATS * period, SHORTEST_LOOP)) > len(text):
            return None
        if text[-span:-period] == text[period - span :]:
            return period
    return None
