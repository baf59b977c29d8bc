"""What an endpoint's error means: wait, give up on the request, or stop everything.

Providers reword their errors, so these patterns will miss some. An error that they miss is a
failure, which is never scored, and a job whose first requests mostly fail stops.
"""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime

from sharder.errors import RequestFailed, RequestRefused, SharderError, Stop
from sharder.models.adjustments import BROKEN_CALL
from sharder.models.base import Reply, Request

# In characters of a message.
SHOWN = 400
READ = 4000

QUOTED_WORDS = 4
"""So many words in a row that an error shares with the prompt are a quotation."""
ROOMY_LIMIT = 1 / 3
"""A token limit up to this share of the context window is not to blame when the window is full."""

_NO_QUOTA = re.compile(
    r"insufficient_quota|insufficient (?:credits|balance)|billing_hard_limit|spend_limit_reached"
)
_NO_MONEY = re.compile(r"\b(?:balance|billing|credits|arrear\w*|(?:spend\w*|usage) limits?)\b")
_BAD_KEY = re.compile(
    r"api.?key.{0,30}(?:not valid|invalid|expired|not found)|(?:valid|incorrect).(?:x-)?api.?key"
    r"|authentication_error|unauthenticated"
)
_FILTERED = re.compile(r"content[_ ](?:filter|policy|management)|invalid_prompt|moderation")
_POLICY_CODE = re.compile(r"_policy|content_filter|invalid_prompt")
_BROKEN_CALL = re.compile(r"tool_use_failed|(?:error|failed) (?:to )?pars\w+ (?:the )?tool.call")
_UNPARSED = re.compile(r"raw='(.*)'", re.S)
_TOO_LONG = re.compile(
    r"context[_ ](?:length|window|size|limit)|prompt is too long|too many tokens"
    r"|maximum model length|input token count.{0,30}exceeds"
)
_LIMIT_TOO_LARGE = re.compile(
    r"max_\w*tokens.{0,60}(?:too large|greater than|less than|at most|exceed|range|<=| > )"
)
_WINDOW = re.compile(
    r"(?:context (?:length|window|size|limit)|max_model_len|new_tokens\W+must be)\D{0,30}(\d{1,9})"
)
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(?:invalid|unknown|not a valid) model"
    r"|model\b.{0,80}(?:not found|not exist)"
)
_ECHOED_FIELD = re.compile(
    r"""["'](?:role|temperature|max_\w*tokens)\\?["']: ?(?:[\d.]+|\\?["']\w+\\?["'])"""
)
_WORD = re.compile(r"\\[nrt]|(\w+)")  # an escaped line break is no part of the next word


@dataclass
class Fault(Exception):
    """An error from an endpoint, before it is judged."""

    status: int | None
    """Null if no HTTP response came."""
    message: str
    code: str = ""
    retry_after: float | None = None
    own_words: str | None = None
    """The message without what it quotes of the request."""
    generation: str = ""
    """What the model wrote, if the error is about that."""
    sent_at: float = 0.0
    """When its request went out, by `time.monotonic`."""

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.summary}" if self.status else self.summary

    def about(self, request: Request) -> "Fault":
        """A prompt may speak of temperature or moderation, and an error may quote the prompt."""
        if not self.is_bad_request:
            return self
        prompt = " ".join(message["content"] for message in request.messages)
        own_words = _unquoted(_ECHOED_FIELD.sub("…", self.message[:READ]), prompt)
        return replace(self, own_words=own_words)

    @property
    def summary(self) -> str:
        return self.message[:SHOWN]

    @property
    def complaint(self) -> str:
        return f"{self.code} {self.own_words or self.message[:READ]}".lower()

    @property
    def is_rate_limit(self) -> bool:
        if self.status == 429 or "rate_limit" in self.code.lower():
            return True
        return self.status in (402, 413) and self.retry_after is not None

    @property
    def is_oversized(self) -> bool:
        """The request alone may be more than the account's tokens for a minute."""
        return self.is_rate_limit and "request too large" in self.complaint

    @property
    def is_bad_request(self) -> bool:
        return self.status in (400, 422) and not self.is_rate_limit

    @property
    def reply(self) -> Reply | None:
        """Some errors are about what the model wrote, or are a lasting answer to the prompt."""
        if _BROKEN_CALL.search(self.complaint):
            return Reply.of(self.generation, adjustments=(BROKEN_CALL,))
        if self.is_bad_request and "model output limit was reached" in self.complaint:
            return Reply(raw="", cut_off=True)
        if self.status in (400, 403) and _POLICY_CODE.search(self.code.lower()):
            return Reply.of(self.summary, refusal="content_filter", input_tokens=0, output_tokens=0)
        return None

    @property
    def window(self) -> int | None:
        """The context window's size, if the error names it."""
        return int(named[1]) if (named := _WINDOW.search(self.complaint)) else None

    def may_need_lower_limit(self, max_tokens: int) -> bool:
        """It costs nothing to find out, however the error is worded."""
        if self.is_oversized:
            return any(int(n) >= max_tokens for n in re.findall(r"\d{1,9}", self.message))
        names_limit = re.search(r"max_\w*tokens", self.complaint)
        return self.is_bad_request and bool(names_limit or _TOO_LONG.search(self.complaint))

    def blames_limit(self, max_tokens: int) -> bool:
        """The prompt and the most that the reply may take do not fit together."""
        if not self.is_bad_request:
            return False
        # However it is worded, such an error repeats the limit, next to what it counts.
        near = r"(?:token|completion|output)"
        repeated = rf"{near}\W{{0,3}}\w?\W{{1,4}}{max_tokens}\b|\b{max_tokens}\D{{1,20}}{near}"
        complaint = _WINDOW.sub("", self.complaint)
        return bool(_LIMIT_TOO_LARGE.search(self.complaint) or re.search(repeated, complaint))

    def leaves_no_room(self, max_tokens: int) -> bool:
        """The limit is at fault, and not a conversation that has filled the window."""
        if not self.blames_limit(max_tokens):
            return False
        if (window := self.window) is None:
            return True
        counts = map(int, re.findall(r"\b(\d{1,8}) (?:\w+ )?tokens", self.complaint))
        prompt_fits = all(count <= window + max_tokens for count in counts)
        return prompt_fits and max_tokens > ROOMY_LIMIT * window

    def parameters_named(self, names: Iterable[str]) -> list[str]:
        words = set(re.findall(r"\w+", self.complaint)) if self.is_bad_request else set()
        return [name for name in names if name.lower() in words]

    def final(self, where: str, key_advice: str) -> SharderError | None:
        """The error to raise, or None if waiting may help. `where` is the model and its address."""
        status, complaint = self.status or 500, self.complaint
        no_quota = Stop(f"The account for {where} is out of quota ({self}).")
        if _NO_QUOTA.search(complaint) and not (status == 402 and self.is_rate_limit):
            return no_quota
        if status == 429 and self.is_oversized:
            return RequestFailed(str(self))
        if self.is_rate_limit or status in (408, 409) or status >= 500:
            return None
        if _FILTERED.search(complaint):
            return RequestRefused("content_filter", self.summary)
        if status == 402 or _NO_MONEY.search(complaint):
            return no_quota
        if status == 413 or _TOO_LONG.search(complaint):
            return RequestRefused("context_length", self.summary)
        if status in (401, 403) or _BAD_KEY.search(complaint):
            return Stop(f"{where} refused the key ({self}). {key_advice}")
        if status in (404, 405) or _NO_MODEL.search(complaint):
            return Stop(f"There is no model {where} ({self}). Check its name and --base-url.")
        return RequestFailed(str(self))


def fault_in(body: object, status: int | None, retry_after: str | None = None) -> Fault:
    """Read an error body. With no `status`, it came inside an HTTP 200 and may name its own."""
    if isinstance(body, list) and len(body) == 1:  # as Gemini sends it
        (body,) = body
    error = body.get("error", body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {}
    code = fields.get("code")
    if status is None and str(code).isdigit():
        status = int(str(code))
    elif status is None and fields.get("type") == "invalid_request_error":
        status = 400
    # OpenRouter's own message is "Provider returned error", with the provider's beside it.
    upstream = metadata.get("raw") if isinstance(metadata := fields.get("metadata"), dict) else ""
    message = " ".join(f"{fields.get('message') or error} {upstream or ''}".split())
    labels = (str(fields[name]) for name in ("code", "status", "type", "param") if fields.get(name))
    details = fields.get("details")
    reason = [str(details.get("error_code", ""))] if isinstance(details, dict) else []
    unparsed = _UNPARSED.search(str(fields.get("message") or error))
    written = str(fields.get("failed_generation") or (unparsed[1] if unparsed else ""))
    return Fault(
        status, message, " ".join([*labels, *reason]), _seconds(retry_after), generation=written
    )


def _unquoted(message: str, prompt: str) -> str:
    """With each run of words that the prompt has too blanked out."""
    said = " ".join(filter(None, _WORD.findall(prompt.lower())))
    words, letters = [word for word in _WORD.finditer(message) if word[1]], list(message)
    for first in range(len(words) - QUOTED_WORDS + 1):
        run = words[first : first + QUOTED_WORDS]
        if " ".join(word[1] for word in run).lower() in said:
            start, end = run[0].start(), run[-1].end()
            letters[start:end] = "…" * (end - start)
    return "".join(letters)


def _seconds(retry_after: str | None) -> float | None:
    if retry_after is None:
        return None
    try:
        return float(retry_after)
    except ValueError:
        pass
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return None
