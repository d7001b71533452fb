"""The `webhook` runtime: the event, in an envelope signed as LINE signs it, posted to an existing bot."""

from collections.abc import Callable
from urllib.parse import urlsplit

import requests

from ingress.config.employee import Runtime
from ingress.inbox.outage_causes import Cause
from ingress.line.outgoing_webhook import OutgoingWebhook
from ingress.platform.transport import OnCancel
from workers.runtimes import http, http_errors
from workers.runtimes.base import RuntimeUnavailable, Secrets, Turn

# With these a server says that the request belongs elsewhere, so the bot has not run.
_MOVED = (301, 307, 308)


def run(turn: Turn) -> str:
    assert turn.webhook
    runtime = turn.employee.settings.runtime
    controls = turn.controls
    post(
        runtime,
        turn.webhook,
        controls.secret,
        runtime.timeout_seconds,
        controls.on_cancel,
        controls.note_response,
    )
    # The bot replies by itself.
    return ""


def post(
    runtime: Runtime,
    webhook: OutgoingWebhook,
    secret: Secrets,
    seconds: float,
    on_cancel: OnCancel | None = None,
    on_response: Callable[[int, bytes], None] = lambda status, body: None,
) -> None:
    headers = webhook.headers | http.own_headers(runtime.headers, secret)
    with http.send(runtime.url, headers, webhook.body, seconds, on_cancel) as response:
        if response.status_code in _MOVED:
            raise RuntimeUnavailable(f"HTTP {response.status_code}: url has moved", cause=Cause.NOT_FOUND)
        if not (http.is_success(response) or _is_apps_script_result(response)):
            on_response(response.status_code, http_errors.read_body(response))
            raise http_errors.of_bot(response)
        # A bot that breaks off its response may not have finished with the event.
        on_response(response.status_code, http.read(response))


def _is_apps_script_result(response: requests.Response) -> bool:
    """Google Apps Script runs the script, and then redirects to its output.

    Other redirects, such as one to a sign-in page, do not show that the bot has run.
    """
    if response.status_code not in (302, 303):
        return False
    location = urlsplit(response.headers.get("Location", ""))
    return location.hostname == "script.googleusercontent.com" or location.path.endswith("/echo")
