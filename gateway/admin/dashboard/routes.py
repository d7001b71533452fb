"""Every page and form, with the lowest role that may use it."""

from typing import NamedTuple

from gateway.admin.dashboard.pages import (
    account,
    activity,
    approvals,
    conversations,
    employees,
    event,
    files,
    forget,
    inbox,
    overview,
    replay,
    users,
)
from gateway.admin.dashboard.views import View
from gateway.admin.guards import MAX_BODY_BYTES
from ingress.operations import employee_texts
from ingress.operations.approvals import AUDITED_AS as DECISION
from ingress.operations.forget import AUDITED_AS as FORGET
from ingress.operations.replay import AUDITED_AS as REPLAY
from ingress.operations.resolve import AUDITED_AS as RESOLUTION
from ingress.operations.staff_actions import AUDITED_AS as STAFF_ACTION
from ingress.operations.users import Role


class Route(NamedTuple):
    role: Role | None
    view: View
    # The page that is shown again, with the error, if this form is refused.
    form: View | None = None
    hashes_password: bool = False
    audited_as: str | None = None
    # True for a form that changes nothing, such as a preview. Its view runs again whenever its page is
    # opened.
    reads_only: bool = False
    max_bytes: int = MAX_BODY_BYTES


ROUTES = {
    "GET /login": Route(None, account.login_form),
    "POST /login": Route(None, account.login, account.login_form, hashes_password=True),
    "POST /logout": Route("employee", account.logout),
    "GET /account": Route("employee", account.show),
    "POST /account": Route("employee", account.change_password, account.show, hashes_password=True),
    "GET /": Route("employee", overview.show),
    "GET /activity": Route("employee", activity.show),
    "GET /activity/{id}": Route("employee", activity.events_of_alert),
    "GET /conversations": Route("manager", conversations.show_all),
    "GET /conversations/{id}": Route("manager", conversations.show),
    "POST /conversations/{id}": Route(
        "manager", conversations.act, conversations.show, audited_as=STAFF_ACTION
    ),
    "GET /conversations/{id}/photos/{message}": Route("manager", conversations.photo),
    "GET /files": Route("manager", files.show),
    "GET /files/{id}": Route("manager", files.download),
    "GET /approvals": Route("manager", approvals.show),
    "POST /approvals": Route("admin", approvals.decide, approvals.show_one, audited_as=DECISION),
    "GET /approvals/{id}": Route("manager", approvals.show_one),
    "GET /inbox": Route("admin", inbox.show),
    "POST /inbox/preview": Route("admin", inbox.preview, inbox.show, reads_only=True),
    "POST /inbox/apply": Route("admin", inbox.apply, inbox.preview, audited_as=RESOLUTION),
    "GET /events/{id}": Route("admin", event.show),
    "POST /events/{id}": Route("admin", event.act, event.show, audited_as=RESOLUTION),
    "GET /replay": Route("admin", replay.show),
    "POST /replay/preview": Route("admin", replay.preview, replay.show, reads_only=True),
    "POST /replay": Route("admin", replay.start, replay.show, audited_as=REPLAY),
    "POST /replay/cancel": Route("admin", replay.cancel, replay.show, audited_as=REPLAY),
    "GET /employees": Route("admin", employees.choose),
    "GET /employees/{id}": Route("admin", employees.show),
    "GET /employees/{id}/{name}": Route("admin", employees.edit),
    # URL encoding makes three bytes of each byte of Chinese text, so this form needs a higher limit.
    "POST /employees/{id}/{name}": Route(
        "admin",
        employees.change,
        employees.edit,
        audited_as=employee_texts.AUDITED_AS,
        max_bytes=4 * employee_texts.MAX_BYTES,
    ),
    "GET /forget": Route("admin", forget.show),
    "POST /forget": Route("admin", forget.apply, forget.show, audited_as=FORGET),
    "GET /users": Route("admin", users.show),
    "POST /users": Route("admin", users.change, users.show, hashes_password=True),
}
