"""What an error response says about its runtime. A body may quote the message, so its text is never kept."""

import email.utils
import re
from contextlib import suppress

import requests

from ingress.inbox.outage_causes import Cause
from ingress.platform import clock, transport
from workers.runtimes.base import RuntimeUnavailable, TurnFailed

MAX_BODY_BYTES = 1 << 16

_NEVER_STARTED = (401, 429, 503)
# The Messages API's status for "overloaded". From a bot, it does not prove that the turn never started.
_MODEL_OVERLOADED = 529
# What a model's url gets if it has http:// for https://, is a web page, or has been retired.
_WRONG_ADDRESS = (301, 302, 303, 307, 308, 405, 410)
_BY_STATUS = {
    401: Cause.KEY_REJECTED,
    402: Cause.NO_CREDIT,
    403: Cause.KEY_REJECTED,
    404: Cause.NOT_FOUND,
    408: Cause.UNREACHABLE,
    429: Cause.RATE_LIMITED,
    503: Cause.OVERLOADED,
    _MODEL_OVERLOADED: Cause.OVERLOADED,
    # A gateway says that it cannot reach the server behind it. Those above 520 are Cloudflare's.
    **dict.fromkeys((502, 504, 521, 522, 523, 524, 530), Cause.UNREACHABLE),
}
# Providers disagree about the status for each of these, so the words decide. The first match wins.
_BY_WORDS = (
    # A spending limit that the owner or the provider has set: Gemini, Anthropic and OpenRouter.
    (
        Cause.NO_CREDIT,
        r"credits are depleted|spending cap|api usage limits|spend_limit_reached|key limit exceeded",
    ),
    # Gemini describes its limit per minute in the words that OpenAI uses for an account without credit.
    (Cause.RATE_LIMITED, r"resource_exhausted"),
    (Cause.NO_CREDIT, r"insufficient[ _](quota|balance|credit|fund)|credit balance|billing_(hard|error|not)"),
    (Cause.NO_CREDIT, r"exceeded your current quota|(out of|no|more|enough) credits|payment required"),
    (
        Cause.KEY_REJECTED,
        r"(invalid|incorrect|expired|pass a valid)[ _](x-)?api[ _-]key|authentication_error",
    ),
    (Cause.KEY_REJECTED, r"api[ _]key[ _](not valid|invalid|expired)|organization has been disabled"),
    (Cause.UNKNOWN_MODEL, r"model_not_found|model_decommissioned|deploymentnotfound|not a valid model"),
    (
        Cause.UNKNOWN_MODEL,
        r"(unknown|invalid|no such)[ _]model|\bmodels?\b[^,{}]{0,120}(not found|not exist)",
    ),
    (Cause.UNKNOWN_MODEL, r"\"model: |no endpoints found for|must provide a model|model is required"),
    (Cause.MISCONFIGURED, r"location is not supported"),
)
_TOO_LARGE = (
    r"request[ _]too[ _]large|context[ _](length|size|window)|prompt is too long"
    r"|exceeds the maximum number of tokens|maximum model length"
)
# OpenRouter refuses a text with 403, which otherwise means that the key is refused.
_FLAGGED = "input was flagged"
_LIMIT_AND_REQUESTED = r"limit:? (\d{1,12}),(?: used:? \d+,)? requested:? ~?(\d{1,12})"


class Rejected(TurnFailed):
    def __init__(self, status: int, cause: Cause | None = None, *, too_large: bool = False) -> None:
        super().__init__(_detail(status, cause), cause, refused=300 <= status < 500, too_large=too_large)
        self.status = status


def of_bot(response: requests.Response) -> RuntimeUnavailable | Rejected:
    """Only the status is used, because a bot's body has no known format."""
    status = response.status_code
    if status in _NEVER_STARTED:
        return RuntimeUnavailable(f"HTTP {status}", _retry_after(response), _BY_STATUS[status])
    return Rejected(status, _by_status(status))


def of_model(response: requests.Response, body: bytes) -> RuntimeUnavailable | Rejected:
    status, words = response.status_code, _words(body)
    if status != 401 and _refuses_the_content(words):
        return Rejected(status, too_large=True)
    cause = (_by_words(words) if status < 500 else None) or _by_status(status)
    if cause is None and status in _WRONG_ADDRESS:
        cause = Cause.NOT_FOUND
    if cause and status in (*_NEVER_STARTED, 402, _MODEL_OVERLOADED):
        return RuntimeUnavailable(_detail(status, cause), _retry_after(response), cause)
    # Many servers say no more than 400 or 413 when the context is full.
    return Rejected(status, cause, too_large=cause is None and status in (400, 413))


def of_error_in_200(error: object, body: bytes) -> Rejected:
    """Some gateways send 200 at once, and then put the provider's error, and its status, in the body."""
    if _refuses_the_content(words := _words(body)):
        return Rejected(200, too_large=True)
    code = error.get("code") if isinstance(error, dict) else None
    by_code = _BY_STATUS.get(code) if isinstance(code, int) else None
    return Rejected(200, _by_words(words) or by_code or Cause.SERVER_ERROR)


def read_body(response: requests.Response) -> bytes:
    """Empty if it cannot be read, since the status still says what happened."""
    try:
        return transport.read(response, MAX_BODY_BYTES)
    except transport.Interrupted:
        return b""


def _detail(status: int, cause: Cause | None) -> str:
    if status == 200:
        return "HTTP 200 with an error in its body"
    return f"HTTP {status}" if cause in (None, _by_status(status)) else f"HTTP {status} ({cause})"


def _words(body: bytes) -> str:
    return body[:MAX_BODY_BYTES].decode(errors="replace").lower()


def _by_status(status: int) -> Cause | None:
    return _BY_STATUS.get(status, Cause.SERVER_ERROR if status >= 500 else None)


def _by_words(words: str) -> Cause | None:
    return next((cause for cause, pattern in _BY_WORDS if re.search(pattern, words)), None)


def _refuses_the_content(words: str) -> bool:
    """Whether the same request would never pass, however long it waited."""
    numbers = re.search(_LIMIT_AND_REQUESTED, words)
    exceeds_whole_rate_limit = numbers and int(numbers[2]) > int(numbers[1]) > 0
    return bool(exceeds_whole_rate_limit or re.search(_TOO_LARGE, words) or _FLAGGED in words)


def _retry_after(response: requests.Response) -> float | None:
    asked = response.headers.get("Retry-After", "").strip()
    seconds = None
    if asked.replace(".", "", 1).isdecimal():
        seconds = float(asked)
    else:
        with suppress(ValueError, OverflowError):
            seconds = email.utils.parsedate_to_datetime(asked).timestamp() - clock.now()
    # A wrong clock or a wrong unit at the server must not park a message until its payload expires.
    return None if seconds is None else min(max(seconds, 0), 3600)
