"""What LINE says of each official account."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from cli.doctor.finding import CAUSE, Finding
from ingress.config.relay_device import Device, base_url
from ingress.config.settings import Settings
from ingress.line.api import Client
from ingress.operations import alerts, quota
from ingress.platform import transport
from ingress.platform.errors import Refused
from ingress.platform.translations import Phrase

_PATH = "/webhook/line"

_TOKEN = Finding(
    "token", "ok", Phrase("{account}：LINE 認得這個 token（{bot}）", "{account}: LINE knows it as {bot}")
)
_BAD_TOKEN = Finding(
    "token",
    "problem",
    Phrase("{account}：LINE 拒絕了 channel token", "{account}: LINE refuses the channel token"),
    Phrase(
        "在 LINE Developers Console 的 Messaging API 分頁重新發行，填入 config.toml",
        "issue one on the Messaging API tab of the LINE Developers Console, and put it in config.toml",
    ),
)
_UNREACHABLE = Finding(
    "token",
    "problem",
    Phrase(
        "{account}：LINE 的 API 沒有正常回應（{cause}）", "{account}: LINE's API did not answer ({cause})"
    ),
    Phrase(
        "檢查這台主機的對外連線、DNS、proxy 與 line_api_url",
        "check this host's outgoing connections, its DNS and proxy, and line_api_url",
    ),
)
_URL = Finding("webhook_url", "ok", Phrase("{account}：{url}", "{account}: {url}"))
_NO_URL = Finding(
    "webhook_url",
    "problem",
    Phrase("{account}：LINE 上沒有設定 webhook 網址", "{account}: LINE has no webhook URL"),
    Phrase(
        "在 LINE Developers Console 把 Webhook URL 設為 {wanted}",
        "in the LINE Developers Console, set Webhook URL to {wanted}",
    ),
)
_OTHER_URL = _NO_URL._replace(
    level="warning",
    message=Phrase(
        "{account}：LINE 把事件送到 {url}，看起來不是這個服務",
        "{account}: LINE posts to {url}, which does not look like this service",
    ),
)
_INACTIVE = Finding(
    "webhook_url",
    "problem",
    Phrase("{account}：webhook 沒有啟用", "{account}: the webhook is switched off"),
    Phrase(
        "在 LINE Developers Console 開啟 Use webhook", "turn on Use webhook in the LINE Developers Console"
    ),
)
_TESTED = Finding(
    "webhook_test", "ok", Phrase("{account}：LINE 的測試通過", "{account}: LINE's own test passed")
)
_FAILED = Phrase("{account}：LINE 的測試失敗（{cause}）", "{account}: LINE's own test failed ({cause})")
_TEST_FIXES = {
    401: Phrase(
        "channel secret 不對：從 Console 的 Basic settings 重新複製",
        "the channel secret is wrong: copy it again from Basic settings in the Console",
    ),
    404: Phrase(
        f"網址必須以 {_PATH} 結尾，proxy 也要轉送它",
        f"the URL must end in {_PATH}, and the proxy must pass that on",
    ),
    503: Phrase(
        "服務拒收：journalctl -u duduclaw -p warning 會說明原因",
        "the service refuses webhooks: journalctl -u duduclaw -p warning says why",
    ),
}
_NO_WAY_IN = Phrase(
    "確認服務與 TLS proxy 都在執行、網域指向這台主機、443 埠開放，而且憑證有效",
    "see that the service and the TLS proxy run, that the name points here, that port 443 is open, "
    "and that the certificate is valid",
)
_UNANSWERED = Finding(
    "line",
    "warning",
    Phrase("{account}：LINE 沒有回答 {what}", "{account}: LINE gave no answer about the {what}"),
    Phrase("稍後再試；webhook 測試每小時最多 60 次", "try again later; LINE allows 60 webhook tests an hour"),
)
_UNLIMITED = Finding("quota", "ok", Phrase("{account}：Push 沒有上限", "{account}: Push has no limit"))
_QUOTA = Finding(
    "quota",
    "ok",
    Phrase(
        "{account}：本月 {limit} 則 Push 還剩 {left} 則", "{account}: {left} of {limit} Push messages left"
    ),
)
_LOW_QUOTA = _QUOTA._replace(
    level="warning",
    fix=Phrase(
        '設 line_late_reply = "button"，它不用額度；或升級方案',
        'set line_late_reply = "button", which uses none, or take a larger plan',
    ),
)
_REDELIVERY = Finding(
    "redelivery",
    "note",
    Phrase(
        "沒有 API 能查 Webhook redelivery 是否開啟；沒開的話，停機期間的訊息會遺失",
        "no API shows whether Webhook redelivery is on; without it, what LINE sends during an outage is lost",
    ),
    Phrase(
        "在 LINE Developers Console 的 Messaging API 分頁開啟它",
        "turn it on in the LINE Developers Console, on the Messaging API tab",
    ),
)
_LOSSY = Finding(
    "relay",
    "warning",
    Phrase(
        "relay 路徑可能遺失事件：它先回 200 給 LINE，這邊沒收下的事件不會重送",
        "the relay can lose events: it answers LINE first, and what does not get in here is never sent again",
    ),
    Phrase("需要可靠收件請改用直接 webhook", "where no message may be lost, use the direct webhook"),
)
_BAD_RELAY = Finding(
    "relay",
    "problem",
    CAUSE,
    Phrase(
        "修改 [relay]，或從備份取回 relay_device_key", "mend [relay], or take relay_device_key from a backup"
    ),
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
    for account in view.accounts.usable:
        try:
            yield from _account(view.client(account), account.name, hook_url)
        except (transport.NotSent, transport.Interrupted) as error:
            yield _UNREACHABLE(account=account.name, cause=error)


def redelivery(_: Settings) -> Iterator[Finding]:
    yield _REDELIVERY


def _account(client: Client, account: str, hook_url: str | None) -> Iterator[Finding]:
    info = client.call("GET", "/v2/bot/info")
    if info.status != 200:
        yield (_BAD_TOKEN if info.status in (401, 403) else _UNREACHABLE)(
            account=account, cause=f"HTTP {info.status}"
        )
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
    # A query may hold a secret of the proxy's.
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
        failure = Finding("webhook_test", "problem", _FAILED, _TEST_FIXES.get(status, _NO_WAY_IN))
        yield failure(account=account, cause=cause)
