"""One POST to a model server or a bot, sorted into never started, failed, or answered."""

import email.utils
from collections.abc import Mapping
from contextlib import suppress

import requests

from ingress.platform import clock, transport
from workers.runtimes.base import MAX_ANSWER_BYTES, RuntimeUnavailable, Turn, TurnFailed

# JSON may spell one byte of an answer with six, and a model's reasoning comes along with it.
MAX_RESPONSE_BYTES = 8 * MAX_ANSWER_BYTES

NEVER_STARTED = (401, 429, 503)


class Rejected(TurnFailed):
    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


def post(turn: Turn, url: str, headers: Mapping[str, str], body: bytes) -> bytes:
    """The body of a 2xx response."""
    with send(turn, url, headers, body) as response:
        if response.status_code in NEVER_STARTED:
            raise unavailable(response)
        if not 200 <= response.status_code < 300:
            raise Rejected(response.status_code)
        try:
            return transport.read(response, MAX_RESPONSE_BYTES)
        except transport.Interrupted as error:
            raise TurnFailed(f"response not read: {error}") from None


def send(
    turn: Turn, url: str, headers: Mapping[str, str], body: bytes, on_cancel: transport.OnCancel | None = None
) -> requests.Response:
    """The response, whatever its status, with its body unread. By default it is aborted with its turn."""
    timeout = turn.employee.settings.runtime.timeout_seconds
    try:
        return transport.send(
            "POST", url, headers, body, timeout, on_cancel=on_cancel or turn.controls.on_cancel
        )
    except transport.Malformed:
        raise RuntimeUnavailable("url or api_key holds a character that HTTP does not allow") from None
    except transport.NotSent as error:
        raise RuntimeUnavailable(f"cannot connect: {error}") from None
    except transport.Interrupted as error:
        raise TurnFailed(f"request interrupted: {error}") from None


def unavailable(response: requests.Response) -> RuntimeUnavailable:
    asked = response.headers.get("Retry-After", "").strip()
    seconds = None
    if asked.replace(".", "", 1).isdecimal():
        seconds = float(asked)
    else:
        with suppress(ValueError, OverflowError):
            seconds = email.utils.parsedate_to_datetime(asked).timestamp() - clock.now()
    # A wrong clock or a wrong unit at the server must not park a message until its payload expires.
    return RuntimeUnavailable(
        f"HTTP {response.status_code}", None if seconds is None else min(max(seconds, 0), 3600)
    )
