"""This module works out why a model call failed, where the harness gives no more than a status or the provider's words.

Those words may quote the request, as in `messages.401.content.0`. So a number counts only where it is given as a
status, and a phrase only where it stands apart from a field's path.
"""

import re

from teammates.protocol.states import Failure

_READ_CHARS = 4000


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?<!\w\.)(?:{'|'.join(phrases)})(?!\.?\w)", re.IGNORECASE)


_STATUS = _any_of(
    r"^([45]\d\d)",
    r"(?:status|status[ _]?code|code|http|error|rejected)[\"':= (]+([45]\d\d)",
)
_NO_CREDIT = _any_of(
    r"(?:insufficient|out of|no|not enough|requires more)[ _](?:credits?|balance|funds)",
    r"credit balance",
    r"credits (?:are|have been) (?:depleted|exhausted|used up)",
    r"insufficient_quota",
    r"payment required",
    # Google says nearly the same of a limit for each minute, so only OpenAI's and Codex's own forms count.
    r"exceeded your current quota.{0,200}platform\.openai\.com",
    r"quota exceeded\. check your plan and billing details",
)
_PASSES = _any_of(r"resets?", r"(?:try again|retry) (?:in|at|after) (?:\w+ )?\d\w*")
_LIMIT = _any_of(
    r"rate[ -]?limit(?:s|ed)?",
    r"rate_limit_(?:error|exceeded)",
    r"too many requests",
    r"throttling(?: error|exception)",
    r"tokens per (?:min|minute|day)",
    r"(?:usage|spend|spending|key|daily|weekly|monthly)[ _]limits?(?:_reached)?",
    r"(?:quota|budget) (?:has been |is |was )?(?:exceeded|exhausted|reached)",
    r"(?:exceeded|exhausted) your (?:\w+ )?(?:quota|budget|capacity)",
    r"(?:insufficient|out of|no)[ _](?:quota|budget)",
    r"resource[ _]?(?:has been )?exhausted",
)
_OVERFLOW = _any_of(
    r"context[ _]?(?:window|length|size|limit)[ _]?(?:is |was |has been )?(?:exceeded|exhausted|full|exceeds)",
    r"(?:exceeds?|exceeded|(?:longer|greater) than|out of room in) [\w' ]{0,30}context (?:window|length|size|limit)",
    r"maximum (?:context|prompt) length",
    r"(?:prompt|input) (?:is |as )?too long",
    r"input token count .{0,30}exceeds the maximum",
    r"request_too_large",
)
_LOGIN = _any_of(
    r"unauthori[sz]ed",
    r"unauthenticated",
    r"authentication[ _](?:error|failed|required)",
    r"(?:invalid|incorrect|missing|no)[ _](?:x-)?api[ _-]?key",
    r"(?:api[ _-]?key|(?:access|oauth|refresh) token) (?:is |has |has been )?(?:not valid|invalid|expired|revoked)",
    r"(?:organization|account) (?:has been|is) (?:disabled|suspended|deactivated)",
    r"not logged in",
    r"run /login",
)
_NO_SUCH_MODEL = _any_of(
    r"model[ _]not[ _]found",
    r"(?:unknown|invalid|unsupported|no such|not a valid) model",
    r"model(?: \S+)? (?:does not exist|is not (?:found|supported))",
    r"model identifier is invalid",
)
_OUTAGE = _any_of(
    r"overloaded(?:_error)?",
    r"at capacity",
    r"high demand",
    r"(?:service|temporarily) unavailable",
    r"server[ _]error",
    r"bad gateway",
    r"timed out",
    r"(?:^|(?:request|gateway|connect|connection|headers|read|idle) ?)timeout(?:error)?",
    r"(?:connection|network) (?:error|failed|failure|refused|reset|closed|lost)",
    r"(?:cannot|could not|unable to|failed to) connect",
    r"fetch failed",
    r"error sending request",
    r"socket hang up",
    r"stream disconnected",
    r"ECONNREFUSED|ECONNRESET|ECONNABORTED|ETIMEDOUT|ENOTFOUND|ENETUNREACH|EHOSTUNREACH|EAI_AGAIN",
)


def classify(text: str, status: int | None = None, retryable: bool = False) -> Failure:
    """`status` is the provider's, in HTTP. `retryable` is the harness's own view, which counts if there is none."""
    text = text[:_READ_CHARS].strip()
    if status is None or not 400 <= status < 600:
        status = _status_in(text)
    # Providers send a full context, an empty account and a bad key under many a status, so these words come first.
    if status == 402 or _NO_CREDIT.search(text):
        return "limit" if _PASSES.search(text) else "credit"
    if status == 429 or _LIMIT.search(text):
        return "limit"
    if status == 413 or _OVERFLOW.search(text):
        return "overflow"
    if status in (401, 403, 407) or _LOGIN.search(text):
        return "login"
    if status == 404 or (status in (400, None) and _NO_SUCH_MODEL.search(text)):
        return "model"
    if status is not None:
        return "outage" if status >= 500 or status == 408 else "other"
    return "outage" if retryable or not text or _OUTAGE.search(text) else "other"


def refine(named: Failure, text: str) -> Failure:
    """A harness may have one name for a limit that resets and for an empty account. Only the words tell them apart."""
    return classify(text, 429) if named == "limit" else named


def _status_in(text: str) -> int | None:
    found = _STATUS.search(text)
    return int(found[1] or found[2]) if found else None
