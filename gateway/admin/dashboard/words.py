"""What the pages call states, actions and problems."""

from ingress.inbox.lifecycle import REASON_BY_CODE, Status
from ingress.platform.translations import Language, OperatorText, term

# Each state's label, and the CSS class that gives it its colour.
STATES: dict[str, tuple[OperatorText, str]] = {
    Status.UNCERTAIN: (OperatorText("Uncertain"), "bad"),
    Status.QUARANTINED: (OperatorText("Quarantined"), "bad"),
    Status.UNDELIVERED: (OperatorText("Undelivered"), "warn"),
    Status.FAILED_BEFORE_DISPATCH: (OperatorText("Never ran"), "warn"),
    Status.READY: (OperatorText("Ready"), "busy"),
    Status.CLAIMED: (OperatorText("Claimed"), "busy"),
    Status.DISPATCHING: (OperatorText("Dispatching"), "busy"),
    Status.COMPLETED: (OperatorText("Completed"), "good"),
    Status.MERGED: (OperatorText("Merged"), "quiet"),
    Status.CLOSED: (OperatorText("Closed"), "quiet"),
}
# Each action's label and explanation. An event's page offers them in this order, the safest first.
ACTIONS = {
    "forget": (
        OperatorText("Forget this person"),
        OperatorText("Erase this person's messages, files and id for good, in every account and group."),
    ),
    "resend": (
        OperatorText("Resend"),
        OperatorText("Send the saved answer. No new turn runs."),
    ),
    "retry": (
        OperatorText("Retry"),
        OperatorText("Put it back in line. It never ran, so nothing repeats."),
    ),
    "release": (
        OperatorText("Release"),
        OperatorText("Run it under today's settings, and not those that it arrived under."),
    ),
    "rerun": (
        OperatorText("Rerun"),
        OperatorText("Run the turn again. The user may be answered twice, and tools may act twice."),
    ),
    "replay": (
        OperatorText("Replay"),
        OperatorText("Run these events again. Users may be answered twice, by Push, which uses quota."),
    ),
    "show_payload": (
        OperatorText("Read"),
        OperatorText("Whoever ran the command can then read this message and its sender's LINE id, once."),
    ),
    "close": (
        OperatorText("Close"),
        OperatorText("Leave it unanswered and erase its text, for good."),
    ),
}
CONSENTS = {
    "close": OperatorText("Closed", context="consents"),
    "retry": OperatorText("Retry allowed"),
    "rerun": OperatorText("Rerun allowed"),
    "resend": OperatorText("Resend allowed"),
    "release": OperatorText("Release allowed"),
    "replay": OperatorText("Replay allowed"),
    "repeat": OperatorText("Repeated by itself"),
}
ROLES = {
    "admin": OperatorText("Admin"),
    "manager": OperatorText("Manager"),
    "employee": OperatorText("Employee", context="roles"),
}
PROBLEMS = {
    "line_disabled": OperatorText("line_enabled is off: webhooks get 503 and nothing runs."),
    "no_credentials": OperatorText("There are no usable LINE credentials."),
    "settings_unreadable": OperatorText("The settings cannot be read, so nothing runs. Run duduclaw doctor."),
    "inbox_unavailable": OperatorText("The inbox cannot be written. Check the disk."),
    "inbox_moved": OperatorText(
        "The inbox's files were deleted, moved or replaced. Put them back or restore a backup, and restart."
    ),
    "database_missing": OperatorText("sessions.db or users.db is gone. Run duduclaw doctor."),
    "settings_incomplete": OperatorText(
        "The settings of an account or an employee cannot be used. Run duduclaw doctor."
    ),
    "token_rejected": OperatorText(
        "An account has no channel token that works, so its messages wait. Run duduclaw doctor."
    ),
    "claims_failing": OperatorText("A worker cannot claim events. Look for claim_failed in the log."),
    "scheduler_failing": OperatorText(
        "A task of the scheduler keeps failing. Look for periodic_task_failed in the log."
    ),
    "runtime_down": OperatorText("A model or a bot is down, and its messages wait."),
    "webhook_down": OperatorText("The webhook process is not running."),
    "admin_down": OperatorText("The admin process is not running."),
    "proxy_down": OperatorText("The proxy for your bot's replies is not running."),
    "relay_down": OperatorText("The relay client is not running."),
    "edge_down": OperatorText("The edge process is down, so no turn starts and no answer is sent."),
    "edge_unreachable": OperatorText("The edge's database cannot be reached. Run duduclaw doctor."),
    "relay_disconnected": OperatorText("The relay client is not connected."),
    "workers_down": OperatorText("No worker is running."),
    "decision_down": OperatorText("The decision worker is not running."),
    "scheduler_down": OperatorText("The scheduler is not running."),
}
DONE = {
    "given_back": OperatorText("The chat is back with the assistant."),
    "saved": OperatorText("Saved."),
    "applied": OperatorText("Applied."),
    "password": OperatorText("Your password is changed. Sign in again."),
}
# For each status of an approval request: its explanation and its CSS class.
REQUESTS = {
    "pending": (OperatorText("It waits for an Admin's decision."), "busy"),
    "approved": (
        OperatorText("Approved. It is applied when the same command runs again, within 30 minutes."),
        "good",
    ),
    "denied": (OperatorText("Denied, or revoked. Nothing was applied."), "quiet"),
    "applied": (OperatorText("The command has used this approval."), "good"),
    "withdrawn": (OperatorText("Withdrawn, because its events changed before anybody decided."), "quiet"),
    "voided": (OperatorText("Void, because its events changed or a backup was restored."), "quiet"),
    "expired": (OperatorText("Expired. Nothing was applied."), "quiet"),
}
_DAYS, _HOURS = OperatorText("{n} d"), OperatorText("{n} h")
_MINUTES, _SECONDS = OperatorText("{n} min"), OperatorText("{n} s")
# A duration is shown in the units of the first row whose minimum, in seconds, it reaches.
_UNITS = (
    (2 * 86400, ((86400, _DAYS), (3600, _HOURS))),
    (3600, ((3600, _HOURS), (60, _MINUTES))),
    (120, ((60, _MINUTES), (1, _SECONDS))),
    (1, ((1, _SECONDS),)),
)
_APPROVED_BY = OperatorText("command line, approved by {admin}")


def tone(status: str, reason: str | None) -> str:
    known = REASON_BY_CODE.get(reason)
    return "quiet" if known and not known.rule.needs_operator else STATES[status][1]


def process(language: Language, name: str) -> str:
    """A process's name for display. In English it is the name that the log uses, such as worker-2."""
    kind, dash, number = name.partition("-")
    # The catalogue translates "admin" as the role, so the admin process is called "dashboard".
    return (
        name if language == "en" else term(language, "dashboard" if kind == "admin" else kind) + dash + number
    )


def duration(language: Language, seconds: float) -> str:
    parts = []
    for size, phrase in next((units for least, units in _UNITS if seconds >= least), ()):
        amount, seconds = divmod(seconds, size)
        if amount:
            parts.append(phrase(language, n=int(amount)))
    return " ".join(parts) or _SECONDS(language, n=f"{round(max(0, seconds), 1):g}")


def size(count: int) -> str:
    """The units read the same in both languages."""
    unit, name = next(
        one for one in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")) if max(count, 1) >= one[0]
    )
    return f"{round(count / unit, 1):g} {name}"


def actor(language: Language, stored: str) -> str:
    admin = stored.removeprefix("command line, approved by ")
    return stored if admin == stored else _APPROVED_BY(language, admin=admin)
