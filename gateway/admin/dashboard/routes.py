"""Every page and form, with the least role that may use it."""

from typing import NamedTuple

from gateway.admin.dashboard.pages import (
    account,
    activity,
    approvals,
    event,
    files,
    inbox,
    overview,
    replay,
    users,
)
from gateway.admin.dashboard.visit import View
from gateway.admin.methods import DECISION, RESOLUTION
from ingress.operations.replay import AUDITED_AS as REPLAY
from ingress.operations.users import Role


class Route(NamedTuple):
    role: Role | None
    view: View
    # The page that shows a refusal of this form.
    form: View | None = None
    hashes: bool = False
    audited_as: str | None = None
    # For a form that changes nothing, such as a preview: its page is worked out again on each visit.
    reads_only: bool = False


ROUTES = {
    "GET /login": Route(None, account.login_form),
    "POST /login": Route(None, account.login, account.login_form, hashes=True),
    "POST /logout": Route("employee", account.logout),
    "GET /account": Route("employee", account.show),
    "POST /account": Route("employee", account.change_password, account.show, hashes=True),
    "GET /": Route("employee", overview.show),
    "GET /activity": Route("employee", activity.show),
    "GET /files": Route("manager", files.show),
    "GET /files/{id}": Route("manager", files.download),
    "GET /approvals": Route("manager", approvals.show),
    "POST /approvals": Route("admin", approvals.decide, approvals.show, audited_as=DECISION),
    "GET /inbox": Route("admin", inbox.show),
    "POST /inbox/preview": Route("admin", inbox.preview, inbox.show, reads_only=True),
    "POST /inbox/apply": Route("admin", inbox.apply, inbox.preview, audited_as=RESOLUTION),
    "GET /events/{id}": Route("admin", event.show),
    "POST /events/{id}": Route("admin", event.act, event.show, audited_as=RESOLUTION),
    "GET /replay": Route("admin", replay.show),
    "POST /replay/preview": Route("admin", replay.preview, replay.show),
    "POST /replay": Route("admin", replay.start, replay.show, audited_as=REPLAY),
    "POST /replay/cancel": Route("admin", replay.cancel, replay.show, audited_as=REPLAY),
    "GET /users": Route("admin", users.show),
    "POST /users": Route("admin", users.change, users.show, hashes=True),
}
