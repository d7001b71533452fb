"""Telling the operator, by the main employee's [proactive] settings."""

import re
import subprocess
import sys
import uuid
from collections.abc import Callable
from functools import partial

import orjson
from requests.utils import requote_uri

from ingress.config.employee import Employee
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings, View
from ingress.config.watched import Unsettled
from ingress.delivery.sending import send
from ingress.line.api import Client
from ingress.line.messages import texts
from ingress.operations import apprise_sender, webhook_bodies
from ingress.platform import transport
from ingress.platform.errors import Refused

Channel = Callable[[str], None]
_TIMEOUT_SECONDS = 10
_APPRISE_TIMEOUT_SECONDS = 30
# The start of an http(s) address, or of one of Apprise's, such as tgram:// or mailto://.
ADDRESS = re.compile(r"[a-z][a-z0-9]*://[^/\s]", re.IGNORECASE)


class NotTold(Refused):
    def __init__(self, cause: str, *, doubt: bool = False) -> None:
        super().__init__(f"the notification was not delivered: {cause}", "notification_failed")
        # Whether it may have arrived all the same.
        self.doubt = doubt


def channel(settings: Settings, *, settled: bool = False, verify: bool = False) -> Channel | None:
    """A function that sends a text or raises NotTold. None if no channel is set. Raises Unreadable.

    With `verify`, an address that Apprise does not accept raises NotTold now. That takes about a second.
    """
    view = settings.settled() if settled else settings.latest()
    if (employee := _main(view)) is None or not (proactive := employee.settings.proactive).notify_channel:
        return None
    where = f"agents/{employee.id}/agent.toml: proactive"
    if proactive.notify_channel == "webhook":
        if not ADDRESS.match(url := settings.secret(proactive.notify_url)):
            raise Unreadable(
                f"{where}.notify_url: must be an address such as https://, tgram:// or mailto://"
            )
        if url.lower().startswith(("http://", "https://")):
            return partial(_post, url)
        if verify:
            _run_apprise(url, None)
        return partial(_run_apprise, url)
    if not re.fullmatch(r"\w[\w-]*", chat_id := settings.secret(proactive.notify_chat_id)):
        raise Unreadable(f"{where}.notify_chat_id: must be a LINE id, as /whoami gives it")
    accounts, trouble = view.accounts.usable, view.accounts.trouble
    if not accounts:
        raise trouble or Unreadable("config.toml has no LINE credentials")
    own = (account for account in accounts if account.agent_id.casefold() == employee.id.casefold())
    return partial(_push, view.client(next(own, accounts[0])), chat_id)


def _main(view: View) -> Employee | None:
    # Unlike routing, this also accepts a paused employee, because alerts are needed then too.
    mains = view.roster.mains
    # With one main employee, config.toml has no say, and so may be what the alert is about.
    default = mains[0] if len(mains) == 1 else view.intake.default_agent
    employee_id = default if default in mains or not mains else mains[0]
    try:
        return view.employee(employee_id) or view.roster.last_known(employee_id)
    except Unsettled:
        raise
    except Unreadable:
        # The mistake in this very file is one of the things that the operator must be told of.
        if (known := view.roster.last_known(employee_id)) and known.settings.proactive.notify_channel:
            return known
        raise


def _push(client: Client, chat_id: str, text: str) -> None:
    sent = send(client, chat_id, {"messages": texts(text)[:1]}, str(uuid.uuid4()))
    if sent.kind != "accepted":
        cause = "the Push quota is used up" if sent.kind == "quota_exceeded" else f"LINE: {sent.detail}"
        raise NotTold(cause, doubt=sent.doubt)


def _post(url: str, text: str) -> None:
    # The address is often a secret itself, so no error quotes it.
    headers = {"Content-Type": "application/json"}
    try:
        body = orjson.dumps(webhook_bodies.body_for(url, text))
        with transport.send("POST", requote_uri(url), headers, body, _TIMEOUT_SECONDS) as response:
            status = response.status_code
    except ValueError:
        raise NotTold("notify_url is not a valid address") from None
    except transport.NotSent as error:
        raise NotTold(f"cannot connect to notify_url: {error}") from None
    except transport.Interrupted as error:
        raise NotTold(f"notify_url did not answer: {error}", doubt=True) from None
    if not 200 <= status < 300:
        raise NotTold(f"notify_url answered HTTP {status}")


def _run_apprise(url: str, text: str | None) -> None:
    """Without a text, the address is only checked."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", apprise_sender.__file__],
            input=orjson.dumps({"url": url, "text": text}),
            capture_output=True,
            timeout=_APPRISE_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NotTold("notify_url did not answer") from None
    except OSError as error:
        raise NotTold(f"Apprise cannot be started: {error.strerror}") from None
    if done.returncode == apprise_sender.UNKNOWN_ADDRESS:
        raise NotTold("notify_url is not an address that Apprise accepts")
    if done.returncode == apprise_sender.REFUSED:
        if (status := done.stdout.strip()).isdigit():
            raise NotTold(f"notify_url answered HTTP {int(status)}")
        raise NotTold("notify_url cannot be reached, or refused the message")
    if done.returncode:
        raise NotTold(f"Apprise ended with status {done.returncode}")
