"""What LINE says of each official account."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from urllib.parse import urlsplit

from cli.doctor.finding import CAUSE, DATABASE_ERRORS, Finding
from cli.doctor.folding import listed
from ingress.config.accounts import Account
from ingress.config.relay_device import Device, base_url
from ingress.config.settings import Settings
from ingress.inbox import holds
from ingress.inbox.storage.connection import Inbox
from ingress.line.api import Client
from ingress.operations import alerts, quota
from ingress.platform import transport
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_PATH = "/webhook/line"
# How many accounts are checked at the same time. LINE's rate limits are for each channel.
_AT_ONCE = 32

_SHARED_SECRET = Finding(
    "settings",
    "problem",
    OperatorText("{account} has the same channel secret as {others}, and gets all their messages"),
    OperatorText("give each account the secret of its own channel, or remove the one that is repeated"),
)
_PAUSED = Finding(
    "settings",
    "warning",
    OperatorText("{account} is paused: its messages are kept, and not answered"),
    OperatorText("run duduclaw resume --account {account}"),
)
_TOKEN = Finding("token", "ok", OperatorText("{account}: LINE knows it as {bot}"))
_BAD_TOKEN = Finding(
    "token",
    "problem",
    OperatorText("{account}: LINE refuses the channel token"),
    OperatorText(
        "issue one on the Messaging API tab of the LINE Developers Console, and put it in config.toml"
    ),
)
_BAD_CHANNEL_ID = Finding(
    "token",
    "problem",
    OperatorText("{account}: LINE refuses the channel id and secret"),
    OperatorText("copy both again from Basic settings in the LINE Developers Console"),
)
_OTHER_CHANNEL = _BAD_TOKEN._replace(
    message=OperatorText("{account}: the token belongs to another channel than the messages that wait for it")
)
_UNREACHABLE = Finding(
    "token",
    "problem",
    OperatorText("{account}: LINE's API did not answer ({cause})"),
    OperatorText("check this host's outgoing connections, its DNS and proxy, and line_api_url"),
)
_URL = Finding("webhook_url", "ok", OperatorText("{account}: {url}"))
_NO_URL = Finding(
    "webhook_url",
    "problem",
    OperatorText("{account}: LINE has no webhook URL"),
    OperatorText("in the LINE Developers Console, set Webhook URL to {wanted}"),
)
_OTHER_URL = _NO_URL._replace(
    level="warning",
    message=OperatorText("{account}: LINE posts to {url}, which does not look like this service"),
)
_INACTIVE = Finding(
    "webhook_url",
    "problem",
    OperatorText("{account}: the webhook is switched off"),
    OperatorText("turn on Use webhook in the LINE Developers Console"),
)
_TESTED = Finding("webhook_test", "ok", OperatorText("{account}: LINE's own test passed"))
_FAILED = OperatorText("{account}: LINE's own test failed ({cause})")
_TEST_FIXES = {
    401: OperatorText("the channel secret is wrong: copy it again from Basic settings in the Console"),
    404: OperatorText("the URL must end in {path}, and the proxy must pass that on", path=_PATH),
    503: OperatorText("the service refuses webhooks: journalctl -u duduclaw -p warning says why"),
}
_CHECK_REACHABILITY = OperatorText(
    "see that the service and the TLS proxy run, that the name points here, that port 443 is open, "
    "and that the certificate is valid"
)
_UNANSWERED = Finding(
    "line",
    "warning",
    OperatorText("{account}: LINE gave no answer about the {what}"),
    OperatorText("try again later; LINE allows 60 webhook tests an hour"),
)
_UNLIMITED = Finding("quota", "ok", OperatorText("{account}: Push has no limit"))
_QUOTA = Finding(
    "quota",
    "ok",
    OperatorText("{account}: {left} of {limit} Push messages left"),
)
_LOW_QUOTA = _QUOTA._replace(
    level="warning",
    fix=OperatorText('set line_late_reply = "button", which uses none, or take a larger plan'),
)
_REDELIVERY = Finding(
    "redelivery",
    "note",
    OperatorText(
        "no API shows whether Webhook redelivery is on; without it, what LINE sends during an outage is lost"
    ),
    OperatorText("turn it on in the LINE Developers Console, on the Messaging API tab"),
)
_LOSSY = Finding(
    "relay",
    "warning",
    OperatorText(
        "the relay can lose events: it answers LINE first, and what does not get in here is never sent again"
    ),
    OperatorText("where no message may be lost, use the direct webhook"),
)
_BAD_RELAY = Finding(
    "relay",
    "problem",
    CAUSE,
    OperatorText("mend [relay], or take relay_device_key from a backup"),
)


def accounts(settings: Settings) -> Iterator[Finding]:
    view, hook_url = settings.latest(), None
    if (relay := view.config.relay).enabled:
        yield _LOSSY
        try:
            base = base_url(relay.url)
            # The service makes the key when it first connects.
            hook_url = f"{base}/v1/hook/line/<device id>"
            if settings.home.relay_key.exists():
                hook_url = Device(settings.home).hook_url(base)
        except Refused as error:
            yield _BAD_RELAY(cause=error)
    waiting = _destinations_waiting(settings)

    def check(account: Account) -> list[Finding]:
        found: list[Finding] = []
        try:
            for finding in _account(view.client(account), account.name, hook_url, waiting.get(account.name)):
                found.append(finding)
        except (transport.NotSent, transport.Interrupted) as error:
            found.append(_UNREACHABLE(account=account.name, cause=error))
        return found

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from chain.from_iterable(pool.map(check, view.accounts.usable))


def shared_secrets(settings: Settings) -> Iterator[Finding]:
    by_secret = defaultdict(list)
    for account in settings.latest().accounts.usable:
        by_secret[account.credential].append(account.name)
    for first, *others in by_secret.values():
        if others:
            yield _SHARED_SECRET(account=first, others=listed(others))


def pauses(settings: Settings) -> Iterator[Finding]:
    with suppress(*DATABASE_ERRORS), Inbox(settings.home, read_only=True) as inbox:
        yield from (_PAUSED(account=hold.name) for hold in holds.in_force(inbox, "account"))


def redelivery(_: Settings) -> Iterator[Finding]:
    yield _REDELIVERY


def _destinations_waiting(settings: Settings) -> dict[str, str | None]:
    """For each account that has no working token, the destination of the events that wait for it."""
    with suppress(*DATABASE_ERRORS), Inbox(settings.home, read_only=True) as inbox:
        return {hold.name: holds.first_destination(inbox, hold) for hold in holds.in_force(inbox, "token")}
    return {}


def _account(
    client: Client, account: str, hook_url: str | None, destination: str | None
) -> Iterator[Finding]:
    info = client.call("GET", "/v2/bot/info")
    if info.status != 200:
        refused = _BAD_TOKEN if isinstance(client.token, str) else _BAD_CHANNEL_ID
        yield (refused if info.status in (401, 403) else _UNREACHABLE)(
            account=account, cause=f"HTTP {info.status}"
        )
        return
    if destination not in (None, info.fields.get("userId")):
        yield _OTHER_CHANNEL(account=account)
        return
    yield _TOKEN(account=account, bot=info.fields.get("basicId"))
    yield from _webhook(client, account, hook_url)
    match quota.ask(client):
        case None:
            yield _UNANSWERED(account=account, what="quota")
        case (int(limit), used):
            left = max(0, limit - used)
            yield (_QUOTA if left > limit * alerts.LOW_QUOTA else _LOW_QUOTA)(
                account=account, limit=limit, left=left
            )
        case _:
            yield _UNLIMITED(account=account)


def _webhook(client: Client, account: str, hook_url: str | None) -> Iterator[Finding]:
    wanted = hook_url or f"https://<your host>{_PATH}"
    endpoint = client.call("GET", "/v2/bot/channel/webhook/endpoint")
    if endpoint.status not in (200, 404):
        yield _UNANSWERED(account=account, what="webhook URL")
        return
    if not (url := str(endpoint.fields.get("endpoint", ""))):
        yield _NO_URL(account=account, wanted=wanted)
        return
    # The query string is not shown, because it may hold a secret for the TLS proxy.
    url = url.partition("?")[0]
    ours = url == hook_url or urlsplit(url).path.rstrip("/").endswith(_PATH)
    finding = _INACTIVE if not endpoint.fields.get("active") else _URL if ours else _OTHER_URL
    yield finding(account=account, url=url, wanted=wanted)

    tried = client.call("POST", "/v2/bot/channel/webhook/test", {})
    if tried.status != 200:
        yield _UNANSWERED(account=account, what="webhook test")
    elif tried.fields.get("success"):
        yield _TESTED(account=account)
    else:
        status = tried.fields.get("statusCode") or 0
        cause = f"HTTP {status}" if status else tried.fields.get("reason")
        failure = Finding("webhook_test", "problem", _FAILED, _TEST_FIXES.get(status, _CHECK_REACHABILITY))
        yield failure(account=account, cause=cause)
