"""The settings, the employees that they describe, and the people who look after them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from cli.doctor.finding import CAUSE, DATABASE_ERRORS, Finding
from ingress.config.employee import Employee
from ingress.config.schema import Unreadable, is_loopback
from ingress.config.settings import Settings, View
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.operations import notify
from ingress.operations.users import Users
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText
from ingress.routing import validation
from workers.runtimes import check, probe

# A runtime that hangs takes its probe's whole timeout, so several are probed at the same time.
_PROBES_AT_ONCE = 8

_READABLE = Finding("settings", "ok", OperatorText("the files are in order"))
_UNREADABLE = Finding(
    "settings",
    "problem",
    CAUSE,
    OperatorText("mend that in {home}; the service reads it again by itself"),
)
_DISABLED = Finding(
    "settings",
    "problem",
    OperatorText("line_enabled is false: every webhook gets 503"),
    OperatorText("set line_enabled = true in config.toml"),
)
_PAUSED = Finding(
    "settings",
    "warning",
    OperatorText("paused: messages are kept, and not answered"),
    OperatorText("duduclaw resume"),
)
_OPEN_DASHBOARD = Finding(
    "settings",
    "warning",
    OperatorText("the dashboard listens on {bind}, in plain HTTP"),
    OperatorText('set admin_bind = "127.0.0.1", and use an SSH tunnel'),
)
_STARTS = Finding("runtime", "ok", OperatorText("{id}: {provider} can start"))
_STARTS_SANDBOXED = Finding("runtime", "ok", OperatorText("{id}: {provider} can start in its sandbox"))
_CANNOT_START = Finding(
    "runtime",
    "problem",
    OperatorText("{id}: {cause}"),
    OperatorText(
        "install or start it, or mend [runtime] in agents/{id}/agent.toml; its messages wait meanwhile"
    ),
)
_NO_SANDBOX = _CANNOT_START._replace(
    check="sandbox",
    fix=OperatorText("install the package bubblewrap, and let ordinary users create user namespaces"),
)
_ADMIN = Finding("admin", "ok", OperatorText("there is an Admin"))
_NO_ADMIN = Finding(
    "admin",
    "warning",
    OperatorText("there is no Admin, so nobody can free a blocked chat"),
    OperatorText("duduclaw user add EMAIL"),
)
_TARGET = Finding(
    "alerts",
    "ok",
    OperatorText("there is a target; --test-alert sends it one"),
)
_SENT = Finding("alerts", "ok", OperatorText("the test alert was sent"))
_NO_TARGET = Finding(
    "alerts",
    "warning",
    OperatorText("alerts go only to the log and the dashboard"),
    OperatorText(
        "in the main employee's agent.toml, give [proactive] a notify_channel, "
        "and notify_url or notify_chat_id"
    ),
)
_BAD_TARGET = _NO_TARGET._replace(level="problem", message=CAUSE)
_LOCAL_LINK = Finding(
    "alerts",
    "warning",
    OperatorText("a call for staff links to {address}, which a phone cannot open"),
    OperatorText("set dashboard_url under [gateway] in config.toml"),
)
_TEST_ALERT = OperatorText("This is a test alert from duduclaw doctor.")


def files(settings: Settings) -> Iterator[Finding]:
    view, causes = settings.latest(), list(map(str, _mistakes(settings)))
    for cause in dict.fromkeys(causes):
        yield _UNREADABLE(cause=cause, home=settings.home.root)
    if not causes:
        yield _READABLE
    config = view.config
    if not config.channel_ingress.line_enabled:
        yield _DISABLED
    elif config.channel_ingress.line_paused:
        yield _PAUSED
    if not is_loopback(bind := config.gateway.admin_bind):
        yield _OPEN_DASHBOARD(bind=bind)


def _mistakes(settings: Settings) -> Iterator[Unreadable]:
    """Each file is read by itself too, so that a mistake in one does not hide those in the others."""
    view = settings.latest()
    try:
        yield from validation.mistakes(view)
    except Unreadable as error:
        yield error
    try:
        view.access  # noqa: B018
    except Unreadable as error:
        yield error
    with suppress(Unreadable):
        for employee_id in view.roster.ids:
            try:
                if employee := view.employee(employee_id):
                    settings.secret(employee.settings.runtime.api_key)
            except Unreadable as error:
                yield error


def runtimes(settings: Settings) -> Iterator[Finding]:
    view, employees, channels = settings.latest(), [], []
    for employee_id in view.roster.ids:
        with suppress(Unreadable):
            if (employee := view.employee(employee_id)) and employee.takes_messages:
                channels.append(_channel(view, employee))
                employees.append(employee)
    with ThreadPoolExecutor(_PROBES_AT_ONCE) as pool:
        problems = list(pool.map(partial(check.problem, settings.home), employees, channels))
    yield from map(_runtime_finding, employees, problems)


def _runtime_finding(employee: Employee, problem: Problem | None) -> Finding:
    provider = employee.settings.runtime.provider
    if problem is None:
        finding = _STARTS_SANDBOXED if employee.sandboxed and provider in ("command", "claude") else _STARTS
    elif problem.cause is not Cause.MISCONFIGURED:
        finding = _CANNOT_START._replace(fix=problem.cause.explanation)
    else:
        finding = _NO_SANDBOX if problem.detail.startswith("the sandbox") else _CANNOT_START
    return finding(id=employee.id, provider=provider, cause=problem.detail if problem else "")


def _channel(view: View, employee: Employee) -> probe.Channel | None:
    """The account with which to probe a bot. The settings hold no destination, so one is made up."""
    if not employee.is_forwarded:
        return None
    usable = view.accounts.usable
    own = [one for one in usable if one.agent_id == employee.id] or [
        one for one in usable if not one.agent_id
    ]
    account = next(iter(own or usable), None)
    return probe.Channel("U" + "0" * 32, (account.secret,)) if account else None


def admin(settings: Settings) -> Iterator[Finding]:
    with suppress(*DATABASE_ERRORS), Users(settings.home) as users:
        yield _ADMIN if users.has_admin() else _NO_ADMIN


def alerts(settings: Settings, *, send: bool) -> Iterator[Finding]:
    view = settings.latest()
    language = view.language
    try:
        if (tell := notify.channel(settings, verify=not send)) is None:
            yield _NO_TARGET._replace(level="problem") if send else _NO_TARGET
        elif send:
            tell(_TEST_ALERT(language))
            yield _SENT
        else:
            yield _TARGET
        address = view.salvaged_config.gateway.dashboard_address
        if tell and is_loopback(urlsplit(address).hostname or "") and _has_handover(view):
            yield _LOCAL_LINK(address=address)
    except Refused as error:
        yield _BAD_TARGET(cause=error)


def _has_handover(view: View) -> bool:
    with suppress(Unreadable):
        return any(one and one.settings.handover for one in map(view.employee, view.roster.ids))
    return False
