"""What an endpoint's error means: wait, give up on the request, or stop everything."""

import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from sharder.errors import RequestFailed, RequestRefused, SharderError, Stop

_NO_QUOTA = re.compile(r"insufficient_quota|insufficient (?:credits|balance)|billing_hard_limit")
_FILTERED = re.compile(r"content[_ ](?:filter|policy|management)|invalid_prompt|moderation")
_TOO_LONG = re.compile(
    r"context[_ ](?:length|window|size)|prompt is too long|too many tokens|maximum model length"
)
_LIMIT_TOO_LARGE = re.compile(r"_tokens\W{1,3}is too large|\d+ in the completion")
_WINDOW = re.compile(r"context length (?:is|of) (\d{1,12})")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(?:invalid|unknown|not a valid) model"
    r"|model\b.{0,80}(?:not found|not exist)"
)


@dataclass
class Fault(Exception):
    """An error from an endpoint, before it is judged."""

    status: int | None
    """Null if no HTTP response came."""
    message: str
    code: str = ""
    retry_after: float | None = None

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.status else self.message

    @property
    def complaint(self) -> str:
        return f"{self.code} {self.message}".lower()

    @property
    def is_cut_off(self) -> bool:
        """Some of OpenAI's reasoning models make an error of running out of tokens."""
        return self.status == 400 and "model output limit was reached" in self.complaint

    @property
    def is_limit_too_large(self) -> bool:
        """The prompt and the most that the reply may take do not fit together."""
        return self.status == 400 and bool(_LIMIT_TOO_LARGE.search(self.complaint))

    def leaves_no_room(self, max_tokens: int) -> bool:
        """The reply's limit alone fills the server's window, so no prompt will ever fit."""
        window = _WINDOW.search(self.complaint)
        return self.is_limit_too_large and window is not None and max_tokens >= int(window[1])

    def final(self, model: str, url: str, key_env: str) -> SharderError | None:
        """The error to raise, or None if waiting may help."""
        status, where = self.status or 500, f"{model} at {url}"
        if status == 402 or _NO_QUOTA.search(self.complaint):
            return Stop(f"The account for {where} is out of quota ({self}).")
        if status == 429 and "request too large" in self.complaint:
            return RequestFailed(str(self))  # it is over the tokens for a whole minute
        if status in (408, 409, 429) or status >= 500:
            return None
        if _FILTERED.search(self.complaint):
            return RequestRefused("content_filter", self.message)
        if status == 413 or _TOO_LONG.search(self.complaint):
            return RequestRefused("context_length", self.message)
        if status in (401, 403):
            return Stop(f"{where} refused the key ({self}). Check {key_env}.")
        if status in (404, 405) or _NO_MODEL.search(self.complaint):
            return Stop(f"There is no model {where} ({self}). Check its name and --base-url.")
        return RequestFailed(str(self))


def fault_in(body: object, status: int | None, retry_after: str | None = None) -> Fault:
    """Read an error body. With no `status`, it came inside an HTTP 200 and may name its own."""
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
    labels = " ".join(str(fields[name]) for name in ("code", "type", "param") if fields.get(name))
    return Fault(status, message, labels, _seconds(retry_after))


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
