"""One POST to a model server or a bot. Its errors say whether the turn never started or may have run."""

from collections.abc import Mapping

import requests

from ingress.inbox.outage_causes import Cause
from ingress.platform import transport
from workers.runtimes import http_errors
from workers.runtimes.base import (
    CANNOT_CONNECT,
    MAX_ANSWER_BYTES,
    RuntimeUnavailable,
    Secrets,
    TurnFailed,
)

# JSON may spell one byte of an answer with six, and a model's reasoning comes along with it.
MAX_RESPONSE_BYTES = 8 * MAX_ANSWER_BYTES


def own_headers(headers: Mapping[str, str], secret: Secrets) -> dict[str, str]:
    """The `headers` setting, with its secret:// values read."""
    return {name.title(): secret(value) for name, value in headers.items()}


def ask_model(
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    seconds: float,
    on_cancel: transport.OnCancel | None = None,
) -> bytes:
    """The body of a model's 2xx response."""
    with send(url, headers, body, seconds, on_cancel) as response:
        if not is_success(response):
            raise http_errors.of_model(response, http_errors.read_body(response))
        return read(response)


def send(
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    seconds: float,
    on_cancel: transport.OnCancel | None = None,
) -> requests.Response:
    """The response, whatever its status, with its body unread."""
    try:
        return transport.send("POST", url, headers, body, seconds, on_cancel=on_cancel)
    except transport.Malformed:
        raise RuntimeUnavailable(
            "url, api_key or headers holds a character that HTTP does not allow"
        ) from None
    except transport.NotSent as error:
        raise RuntimeUnavailable(f"{CANNOT_CONNECT}: {error}", cause=Cause.UNREACHABLE) from None
    except transport.Interrupted as error:
        raise TurnFailed(f"request interrupted: {error}", _cause(error)) from None


def is_success(response: requests.Response) -> bool:
    return 200 <= response.status_code < 300


def read(response: requests.Response) -> bytes:
    try:
        return transport.read(response, MAX_RESPONSE_BYTES)
    except transport.Interrupted as error:
        raise TurnFailed(f"response not read: {error}", _cause(error)) from None


def _cause(error: transport.Interrupted) -> Cause | None:
    if str(error) == "aborted":
        return None
    return Cause.NOT_RESPONDING if str(error) == "timed out" else Cause.SERVER_ERROR
