"""The settings, the employees that they describe, and the people who look after them."""

from collections.abc import Iterator
from contextlib import suppress

import apsw

from cli.doctor.finding import CAUSE, Finding
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.operations import notify
from ingress.operations.users import Users
from ingress.platform.errors import Refused
from ingress.platform.translations import Phrase
from ingress.routing import validation
from workers.runtimes import check

_READABLE = Finding("settings", "ok", Phrase("設定檔沒有問題", "the files are in order"))
_UNREADABLE = Finding(
    "settings",
    "problem",
    CAUSE,
    Phrase(
        "修改 {home} 裡的這個檔案；服務會自己重讀",
        "mend that in {home}; the service reads it again by itself",
    ),
)
_DISABLED = Finding(
    "settings",
    "problem",
    Phrase("line_enabled = false：webhook 都得到 503", "line_enabled is false: every webhook gets 503"),
    Phrase("在 config.toml 設 line_enabled = true", "set line_enabled = true in config.toml"),
)
_PAUSED = Finding(
    "settings",
    "warning",
    Phrase("已暫停：訊息會收下，但不會回覆", "paused: messages are kept, and not answered"),
    Phrase("duduclaw resume", "duduclaw resume"),
)
_OPEN_DASHBOARD = Finding(
    "settings",
    "warning",
    Phrase("儀表板以未加密的 HTTP 聽在 {bind}", "the dashboard listens on {bind}, in plain HTTP"),
    Phrase(
        '設 admin_bind = "127.0.0.1"，並改用 SSH 通道', 'set admin_bind = "127.0.0.1", and use an SSH tunnel'
    ),
)
_STARTS = Finding("runtime", "ok", Phrase("{id}：{provider} 可以啟動", "{id}: {provider} can start"))
_STARTS_SANDBOXED = Finding(
    "runtime", "ok", Phrase("{id}：{provider} 可以在沙箱裡啟動", "{id}: {provider} can start in its sandbox")
)
_CANNOT_START = Finding(
    "runtime",
    "problem",
    Phrase("{id}：{cause}", "{id}: {cause}"),
    Phrase(
        "安裝或啟動它，或修改 agents/{id}/agent.toml 的 [runtime]；這段期間訊息會等著",
        "install or start it, or mend [runtime] in agents/{id}/agent.toml; its messages wait meanwhile",
    ),
)
_NO_SANDBOX = _CANNOT_START._replace(
    check="sandbox",
    fix=Phrase(
        "安裝 bubblewrap 套件，並允許一般使用者建立 user namespace",
        "install the package bubblewrap, and let ordinary users create user namespaces",
    ),
)
_ADMIN = Finding("admin", "ok", Phrase("已有管理者", "there is an Admin"))
_NO_ADMIN = Finding(
    "admin",
    "warning",
    Phrase("沒有管理者，卡住的對話沒有人能核准處理", "there is no Admin, so nobody can free a blocked chat"),
    Phrase("duduclaw user add EMAIL", "duduclaw user add EMAIL"),
)
_TARGET = Finding(
    "alerts",
    "ok",
    Phrase("已設定通知對象；--test-alert 可以試送", "there is a target; --test-alert sends it one"),
)
_SENT = Finding("alerts", "ok", Phrase("測試告警已送出", "the test alert was sent"))
_NO_TARGET = Finding(
    "alerts",
    "warning",
    Phrase("告警只會進日誌與儀表板", "alerts go only to the log and the dashboard"),
    Phrase(
        "在主要 AI 員工的 agent.toml 填 [proactive]：notify_channel，加上 notify_url 或 notify_chat_id",
        "in the main employee's agent.toml, give [proactive] a notify_channel, "
        "and notify_url or notify_chat_id",
    ),
)
_BAD_TARGET = _NO_TARGET._replace(level="problem", message=CAUSE)
_TEST_ALERT = Phrase("這是 duduclaw doctor 的測試告警。", "This is a test alert from duduclaw doctor.")


def files(settings: Settings) -> Iterator[Finding]:
    view, causes = settings.latest(), []
    for look in (lambda: validation.check(view), lambda: view.access, lambda: view.accounts.trouble):
        try:
            if isinstance(found := look(), Unreadable):
                raise found
        except Unreadable as error:
            causes.append(str(error))
    with suppress(Unreadable):
        for employee_id in view.roster.ids:
            try:
                if employee := view.employee(employee_id):
                    settings.secret(employee.settings.runtime.api_key)
            except Unreadable as error:
                causes.append(str(error))
    for cause in dict.fromkeys(causes):
        yield _UNREADABLE(cause=cause, home=settings.home.root)
    if not causes:
        yield _READABLE
    config = view.config
    if not config.channel_ingress.line_enabled:
        yield _DISABLED
    elif config.channel_ingress.line_paused:
        yield _PAUSED
    if (bind := config.gateway.admin_bind) not in ("localhost", "::1") and not bind.startswith("127."):
        yield _OPEN_DASHBOARD(bind=bind)


def runtimes(settings: Settings) -> Iterator[Finding]:
    view = settings.latest()
    for employee_id in view.roster.ids:
        with suppress(Unreadable):
            if (employee := view.employee(employee_id)) is None or not employee.takes_messages:
                continue
            provider = employee.settings.runtime.provider
            if cause := check.problem(settings.home, employee):
                finding = _NO_SANDBOX if cause.startswith("the sandbox") else _CANNOT_START
            else:
                finding = (
                    _STARTS_SANDBOXED if employee.sandboxed and provider in ("command", "claude") else _STARTS
                )
            yield finding(id=employee_id, provider=provider, cause=cause)


def admin(settings: Settings) -> Iterator[Finding]:
    # A users.db that cannot be read is reported with the other databases.
    with suppress(Refused, apsw.Error), Users(settings.home) as users:
        yield _ADMIN if users.has_admin() else _NO_ADMIN


def alerts(settings: Settings, *, send: bool) -> Iterator[Finding]:
    view = settings.latest()
    language = view.language
    try:
        if (tell := notify.channel(settings)) is None:
            yield _NO_TARGET._replace(level="problem") if send else _NO_TARGET
        elif send:
            tell(_TEST_ALERT(language))
            yield _SENT
        else:
            yield _TARGET
    except Refused as error:
        yield _BAD_TARGET(cause=error)
