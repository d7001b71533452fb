"""The life of an event: its states, the moves between them, and the reasons that explain a state.

The values of Status and Reason are stored in the inbox and shown to operators, so they never change.
`make diagram` draws TRANSITIONS into docs/design.md.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from ingress.inbox.explained_code import ExplainedCode
from ingress.platform.translations import Language, OperatorText

# Events in the decision lane act on an earlier event, so they never wait in their chat's line.
Lane = Literal["ordinary", "decision"]


class Status(ExplainedCode):
    READY = "ready", OperatorText("Accepted, and waiting for its turn.")
    CLAIMED = "claimed", OperatorText("A worker has it; its turn has not begun.")
    DISPATCHING = "dispatching", OperatorText("Its turn is running, or its answer is being sent.")
    COMPLETED = "completed", OperatorText("Done.")
    FAILED_BEFORE_DISPATCH = "failed_before_dispatch", OperatorText("It never ran. The chat goes on.")
    UNDELIVERED = "undelivered", OperatorText("The turn ran, and no answer arrived. The chat goes on.")
    UNCERTAIN = (
        "uncertain",
        OperatorText("The turn may have run, and there is no receipt. The chat waits for you."),
    )
    QUARANTINED = "quarantined", OperatorText("Held back. The chat waits for you.")
    CLOSED = "closed", OperatorText("Closed, and its text erased.")
    MERGED = "merged", OperatorText("It shares the turn of the message before it.")


# A process is working on the event, under a lease.
RUNNING = (Status.CLAIMED, Status.DISPATCHING)
# The event stays as it is until an operator acts.
PARKED = (Status.UNCERTAIN, Status.QUARANTINED, Status.UNDELIVERED, Status.FAILED_BEFORE_DISPATCH)
# The later events of the same chat wait. The schema's `blocking` column says the same.
BLOCKING = (Status.READY, *RUNNING, Status.UNCERTAIN, Status.QUARANTINED)
# The payload and the saved answer are erased when an event enters one of these states.
FINISHED = (Status.COMPLETED, Status.CLOSED)

_OPERATOR_CLOSES = "an operator closes it"

# From each state, the states that an event may move to, and when it does.
TRANSITIONS: Mapping[Status, Mapping[Status, str]] = {
    Status.READY: {
        Status.READY: "it has to wait",
        Status.CLAIMED: "a command or a download comes first",
        Status.DISPATCHING: "its turn starts, or its saved answer is sent",
        Status.MERGED: "it joins the turn before it",
        Status.COMPLETED: "no answer is due",
        Status.FAILED_BEFORE_DISPATCH: "late, halted, over a limit or damaged",
        Status.QUARANTINED: "its snapshot changed, or cannot be checked",
        Status.UNDELIVERED: "an unsend erased its saved answer",
        Status.UNCERTAIN: "its saved answer is damaged",
        Status.CLOSED: "it was unsent, or its sender forgotten",
    },
    Status.CLAIMED: {
        Status.DISPATCHING: "its turn or its answer starts",
        Status.READY: "its worker died, or its file is not ready",
        Status.COMPLETED: "its photo set has had a notice",
        Status.FAILED_BEFORE_DISPATCH: "a fault keeps recurring",
        Status.QUARANTINED: "a restore holds it",
        Status.CLOSED: "it was unsent, or its sender forgotten",
    },
    Status.DISPATCHING: {
        Status.COMPLETED: "LINE accepted the answer",
        Status.READY: "the turn or the sending is to be tried again",
        Status.UNDELIVERED: "it ran, and no answer arrived",
        Status.UNCERTAIN: "nobody can tell what happened",
        Status.CLOSED: "its sender was forgotten",
    },
    Status.COMPLETED: {Status.DISPATCHING: "a forwarded bot replies after its 200", Status.READY: "replay"},
    Status.MERGED: {
        Status.READY: "the shared turn never started",
        Status.CLOSED: "it was unsent, or its sender forgotten",
    },
    Status.FAILED_BEFORE_DISPATCH: {
        Status.READY: "retry or release",
        Status.QUARANTINED: "a restore holds it",
        Status.CLOSED: _OPERATOR_CLOSES,
    },
    Status.UNDELIVERED: {
        Status.READY: "resend, rerun or release",
        Status.DISPATCHING: "the user collects the answer",
        Status.UNDELIVERED: "its reason changes",
        Status.CLOSED: _OPERATOR_CLOSES,
    },
    Status.UNCERTAIN: {
        Status.READY: "resend, rerun or release",
        Status.DISPATCHING: "a forwarded bot replies after all",
        Status.CLOSED: _OPERATOR_CLOSES,
    },
    Status.QUARANTINED: {
        Status.READY: "retry, rerun or release",
        Status.QUARANTINED: "a restore holds it",
        Status.CLOSED: _OPERATOR_CLOSES,
    },
    Status.CLOSED: {},
}

# The type of the alert that an event raises when it is parked, unless its reason's rule names another.
_ALERTS = {
    Status.UNCERTAIN: "channel_ingress_uncertain",
    Status.QUARANTINED: "channel_ingress_quarantined",
    Status.UNDELIVERED: "channel_ingress_undelivered",
    Status.FAILED_BEFORE_DISPATCH: "channel_ingress_turn_refused",
}
_LATE_ALERT = {Status.FAILED_BEFORE_DISPATCH: "channel_ingress_late_reply_failed"}


class Rule(NamedTuple):
    """What follows from a reason. Whether the event blocks its chat follows from its state."""

    # The states that may have this reason.
    statuses: Sequence[Status]
    explanation: OperatorText
    alerts: Mapping[Status, str] = {}
    # If false, the event raises no alert when it is parked.
    needs_operator: bool = True
    # What an operator may do with a quarantined event, besides closing it.
    remedy: Literal["retry", "rerun", "release"] | None = None
    # Whether a ready event with this reason may wait for long, so that the customer is told.
    delays_answer: bool = False
    # Whether the saved answer goes out by itself on the chat's next reply token.
    awaits_token: bool = False


class Reason(StrEnum):
    rule: Rule

    def __new__(cls, code: str, rule: Rule) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.rule = code, rule
        return member

    # The event waits, and is tried again without anybody's help.
    RUNTIME_UNAVAILABLE = (
        "runtime_unavailable",
        Rule(
            [Status.READY],
            OperatorText(
                "The model or bot could not be reached, so no turn began. It is tried again by itself."
            ),
            delays_answer=True,
        ),
    )
    ACCOUNT_PAUSED = (
        "account_paused",
        Rule(
            [Status.READY],
            OperatorText("Its account is paused. It runs by itself once the account is resumed."),
            delays_answer=True,
        ),
    )
    EMPLOYEE_PAUSED = (
        "employee_paused",
        Rule(
            [Status.READY],
            OperatorText("Its employee takes no messages for now. It runs by itself once the employee does."),
            delays_answer=True,
        ),
    )
    CHANNEL_TOKEN_UNUSABLE = (
        "channel_token_unusable",
        Rule(
            [Status.READY],
            OperatorText(
                "LINE has not accepted the channel token. It goes on by itself once the token works."
            ),
        ),
    )
    SETTINGS_MISTAKE = (
        "settings_mistake",
        Rule(
            [Status.READY],
            OperatorText(
                "A mistake in the settings is in its way. It goes on by itself once that is mended."
            ),
            delays_answer=True,
        ),
    )
    EDGE_UNAVAILABLE = (
        "edge_unavailable",
        Rule(
            [Status.READY],
            OperatorText("This host has lost touch with the edge's database. It goes on by itself."),
        ),
    )
    ATTACHMENT_NOT_READY = (
        "attachment_not_ready",
        Rule(
            [Status.READY],
            OperatorText("The attachment cannot be fetched or transcribed yet. It is tried again by itself."),
            delays_answer=True,
        ),
    )
    DELIVERY_RETRY = (
        "delivery_retry",
        Rule(
            [Status.READY],
            OperatorText("LINE did not take the answer just now. The saved answer is sent again by itself."),
        ),
    )
    DELIVERY_INTERRUPTED = (
        "delivery_interrupted",
        Rule(
            [Status.READY],
            OperatorText(
                "The worker ended while sending. The saved answer is sent again, and cannot show twice."
            ),
        ),
    )

    # The settings or a restore keep the event from going on.
    SNAPSHOT_UNAVAILABLE = (
        "snapshot_unavailable",
        Rule(
            [Status.READY, Status.QUARANTINED],
            OperatorText("The settings could not be read after it arrived, so it was given to nobody."),
            remedy="retry",
            delays_answer=True,
        ),
    )
    REVALIDATION_UNAVAILABLE = (
        "revalidation_unavailable",
        Rule(
            [Status.READY, Status.QUARANTINED, Status.UNDELIVERED],
            OperatorText("The settings could not be read for the check before running or sending."),
            remedy="retry",
            delays_answer=True,
        ),
    )
    AUTHORIZATION_CHANGED = (
        "account_route_authorization_changed",
        Rule(
            [Status.QUARANTINED],
            OperatorText(
                "Its credentials, route or permissions changed while it waited. "
                "It runs under the new ones only if an Admin releases it."
            ),
            remedy="release",
        ),
    )
    AUTHORIZATION_CHANGED_BEFORE_DELIVERY = (
        "authorization_changed_before_delivery",
        Rule(
            [Status.UNDELIVERED],
            OperatorText(
                "Its credentials, route or permissions changed after the turn began, so "
                "the answer was kept back."
            ),
        ),
    )
    LINE_DISABLED = (
        "line_disabled",
        Rule([Status.UNDELIVERED], OperatorText("line_enabled was off when the answer was ready to go.")),
    )
    PAYLOAD_RETENTION_EXPIRED = (
        "payload_retention_expired",
        Rule(
            [Status.QUARANTINED], OperatorText("It waited more than 24 hours, and its text has been erased.")
        ),
    )
    RESTORED_FROM_BACKUP = (
        "restored_from_backup",
        Rule(
            [Status.QUARANTINED, Status.UNCERTAIN, Status.UNDELIVERED],
            OperatorText("It comes from a backup. The original machine may have handled it."),
            alerts={Status.QUARANTINED: "channel_ingress_restored_held"},
            remedy="rerun",
        ),
    )

    # The turn was refused.
    LATE_REPLY_EXPIRED = (
        "late_reply_expired",
        Rule(
            [Status.FAILED_BEFORE_DISPATCH, Status.UNDELIVERED],
            OperatorText('The reply token had expired, and line_late_reply is "fail".'),
            alerts=_LATE_ALERT,
        ),
    )
    REDELIVERED_REPLY_TOKEN_NOT_USED = (
        "redelivered_reply_token_not_used",
        Rule(
            [Status.FAILED_BEFORE_DISPATCH],
            OperatorText(
                'LINE redelivered it, so its reply token is not tried, and line_late_reply is "fail".'
            ),
            alerts=_LATE_ALERT,
        ),
    )
    BUDGET_EXCEEDED = (
        "budget_exceeded",
        Rule([Status.FAILED_BEFORE_DISPATCH], OperatorText("The employee had used up its budget.")),
    )
    SENDER_RATE_LIMITED = (
        "sender_rate_limited",
        Rule(
            [Status.FAILED_BEFORE_DISPATCH], OperatorText("The sender was past the limit of turns an hour.")
        ),
    )
    CONVERSATION_HALTED = (
        "conversation_halted",
        Rule(
            [Status.FAILED_BEFORE_DISPATCH],
            OperatorText("The conversation was halted with !STOP."),
            needs_operator=False,
        ),
    )

    # The turn went wrong. The event is `ready` with one of these when it will be run again.
    TURN_FAILED = (
        "turn_failed",
        Rule(
            [Status.READY, Status.UNDELIVERED],
            OperatorText("The turn failed or timed out."),
            delays_answer=True,
        ),
    )
    TURN_INTERRUPTED = (
        "turn_interrupted",
        Rule(
            [Status.READY, Status.UNDELIVERED],
            OperatorText("The turn was cut short by a stop of the service, or by !STOP."),
        ),
    )
    WORKER_LOST = (
        "worker_lost",
        Rule(
            [Status.READY, Status.UNCERTAIN], OperatorText("The worker process died while it had the event.")
        ),
    )
    HOST_LOST = (
        "host_lost",
        Rule(
            [Status.UNCERTAIN, Status.UNDELIVERED],
            OperatorText("Another host had it, and that host was lost."),
        ),
    )
    LEASE_EXPIRED = (
        "lease_expired",
        Rule(
            [Status.READY, Status.UNCERTAIN],
            OperatorText("The worker did not renew its lease for 90 seconds."),
        ),
    )
    INTERNAL_ERROR = (
        "internal_error",
        Rule(
            [Status.READY, Status.FAILED_BEFORE_DISPATCH, Status.UNCERTAIN],
            OperatorText("A fault in the service. The log's job_failed line has the place."),
        ),
    )
    EVENT_DAMAGED = (
        "event_damaged",
        Rule(
            [Status.FAILED_BEFORE_DISPATCH, Status.UNDELIVERED, Status.UNCERTAIN],
            OperatorText("What was stored of it is damaged, and cannot be read."),
        ),
    )

    # The answer was not delivered.
    FORWARDED_LATE = (
        "forwarded_late",
        Rule(
            [Status.UNDELIVERED, Status.COMPLETED],
            OperatorText(
                "The bot got it after the reply token had expired, so the bot's own reply will have failed."
            ),
        ),
    )
    AWAITING_PICKUP = (
        "awaiting_pickup",
        Rule(
            [Status.UNDELIVERED],
            OperatorText(
                "The answer is saved, and goes out free when the user taps the button or writes again."
            ),
            needs_operator=False,
            awaits_token=True,
        ),
    )
    PICKUP_EXPIRED = (
        "pickup_expired",
        Rule(
            [Status.UNDELIVERED],
            OperatorText("Nobody collected the answer within 24 hours, and it has been erased."),
            needs_operator=False,
        ),
    )
    PUSH_QUOTA_EXCEEDED = (
        "push_quota_exceeded",
        Rule(
            [Status.UNDELIVERED],
            OperatorText(
                "The month's Push quota is used up. The saved answer goes out free if the user writes again."
            ),
            awaits_token=True,
        ),
    )
    REPLY_TOKEN_INVALID = (
        "reply_token_invalid",
        Rule(
            [Status.UNDELIVERED], OperatorText('LINE refused the reply token, and line_late_reply is "fail".')
        ),
    )
    REPLY_TOO_LONG = (
        "reply_too_long",
        Rule(
            [Status.UNDELIVERED],
            OperatorText(
                'The answer did not fit one Reply, and line_late_reply is "fail". '
                "The user has its first part."
            ),
        ),
    )
    REPLY_REJECTED = "reply_rejected", Rule([Status.UNDELIVERED], OperatorText("LINE refused the Reply."))
    PUSH_REJECTED = "push_rejected", Rule([Status.UNDELIVERED], OperatorText("LINE refused the Push."))
    LINE_UNREACHABLE = (
        "line_unreachable",
        Rule(
            [Status.UNDELIVERED],
            OperatorText("LINE was unreachable or rate-limiting, so the saved answer was not sent."),
        ),
    )
    REPLY_DELIVERY_UNCERTAIN = (
        "reply_delivery_uncertain",
        Rule([Status.UNCERTAIN], OperatorText("The Reply was interrupted. The user may have the answer.")),
    )
    PUSH_DELIVERY_UNCERTAIN = (
        "push_delivery_uncertain",
        Rule(
            [Status.UNCERTAIN],
            OperatorText(
                "The Push got no response, however often it was repeated. The user may have the answer."
            ),
        ),
    )
    PICKUP_DELIVERY_UNCERTAIN = (
        "pickup_delivery_uncertain",
        Rule(
            [Status.UNCERTAIN],
            OperatorText(
                "The answer was interrupted while sharing another message's Reply. The user may have it."
            ),
        ),
    )

    # The event is finished, and no turn's answer was sent.
    ACCESS_DENIED = (
        "access_denied",
        Rule([Status.COMPLETED], OperatorText("access.toml does not let this sender or chat in.")),
    )
    PAIRING_REQUIRED = (
        "pairing_required",
        Rule([Status.COMPLETED], OperatorText("The sender has not paired.")),
    )
    NOT_MENTIONED = (
        "not_mentioned",
        Rule([Status.COMPLETED], OperatorText("mention_only is on, and nobody was called.")),
    )
    NOTHING_TO_ANSWER = (
        "nothing_to_answer",
        Rule([Status.COMPLETED], OperatorText("This kind of event needs no answer.")),
    )
    WITH_STAFF = (
        "with_staff",
        Rule([Status.COMPLETED], OperatorText("The chat was with staff, so the employee did not answer.")),
    )
    EMPTY_ANSWER = (
        "empty_answer",
        Rule([Status.COMPLETED], OperatorText("The turn's answer was empty, so nothing was sent.")),
    )
    ATTACHMENT_UNREADABLE = (
        "attachment_unreadable",
        Rule([Status.COMPLETED], OperatorText("The employee cannot read this kind of attachment.")),
    )
    ATTACHMENT_TOO_LARGE = (
        "attachment_too_large",
        Rule([Status.COMPLETED], OperatorText("The attachment is over 20 MiB.")),
    )
    ATTACHMENT_UNAVAILABLE = (
        "attachment_unavailable",
        Rule([Status.COMPLETED], OperatorText("The attachment could not be fetched or saved.")),
    )
    PICKUP_TAP = (
        "pickup_tap",
        Rule([Status.COMPLETED], OperatorText("The user tapped the button that collects an answer.")),
    )
    HALT_APPLIED = "halt_applied", Rule([Status.COMPLETED], OperatorText("!STOP halted the conversation."))
    RESUME_APPLIED = (
        "resume_applied",
        Rule([Status.COMPLETED], OperatorText("!RESUME resumed the conversation.")),
    )
    DECISION_APPLIED = (
        "decision_applied",
        Rule([Status.COMPLETED], OperatorText("The user's decision took effect.")),
    )
    DECISION_UNKNOWN_REQUEST = (
        "decision_unknown_request",
        Rule([Status.COMPLETED], OperatorText("It named no request that this user may decide.")),
    )
    DECISION_NO_LONGER_PENDING = (
        "decision_no_longer_pending",
        Rule([Status.COMPLETED], OperatorText("The request had been decided, or had lapsed.")),
    )
    DECISION_WRONG_KIND = (
        "decision_wrong_kind",
        Rule([Status.COMPLETED], OperatorText("It was the wrong kind of answer for the request.")),
    )

    # The event was closed.
    OPERATOR_CLOSED = "operator_closed", Rule([Status.CLOSED], OperatorText("An operator closed it."))
    RETENTION_CLOSED = (
        "retention_closed",
        Rule([Status.CLOSED], OperatorText("It was closed for being older than retention_days.")),
    )
    FORGOTTEN = (
        "forgotten",
        Rule([Status.CLOSED], OperatorText("An Admin erased all that was stored about its sender.")),
    )
    UNSENT = (
        "unsent",
        Rule(
            [Status.READY, Status.UNDELIVERED, Status.CLOSED],
            OperatorText("The user unsent a message, and any answer that may quote it was erased."),
        ),
    )


STATUS_BY_CODE: Mapping[str, Status] = {status.value: status for status in Status}
REASON_BY_CODE: Mapping[str | None, Reason] = {reason.value: reason for reason in Reason}

_UNBLOCKED = OperatorText("The chat has gone on without it, and the event still waits for you.")


class IllegalMove(Exception):
    """The code asked for a move that TRANSITIONS does not allow. This is always a bug."""


def check_move(old: Status, new: Status, reason: Reason | None) -> None:
    if new not in TRANSITIONS[old]:
        raise IllegalMove(f"{old} cannot become {new}")
    fits = new in reason.rule.statuses if reason else new not in PARKED
    if not fits:
        raise IllegalMove(f"{new} cannot have the reason {reason}")


def alert_type(status: Status, reason: Reason | None) -> str | None:
    """The alert that an event raises on entering this state, if it raises one."""
    if status in PARKED and reason and reason.rule.needs_operator:
        return reason.rule.alerts.get(status, _ALERTS[status])
    return None


def explain(language: Language, status: str, reason: str | None, *, unblocked: bool = False) -> str:
    """Explain the reason and then the state, in words for an operator. Either may be left out."""
    texts = [known.rule.explanation] if (known := REASON_BY_CODE.get(reason)) else []
    if status:
        texts.append(_UNBLOCKED if unblocked else STATUS_BY_CODE[status].explanation)
    return (" " if language == "en" else "").join(text(language) for text in texts)
