"""What an operator may ask for, and which of it applies to an event."""

import unicodedata
from typing import Literal, NamedTuple, get_args

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings, View
from ingress.config.watched import Unsettled
from ingress.inbox import events, payloads
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, Reason, Status
from ingress.inbox.lookup import StoredEvent
from ingress.inbox.payloads import Payload
from ingress.inbox.storage.connection import Inbox
from ingress.operations import changed_settings, outlook
from ingress.operations.outlook import CannotRelease, Release
from ingress.operations.paging import NEWEST
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

Action = Literal["close", "retry", "rerun", "resend", "release"]
ACTIONS: tuple[Action, ...] = get_args(Action)
MAX_NOTE, MAX_RECEIPT = 1000, 200

_REFUSALS = {
    "merged": OperatorText("this message was merged into {leader}: handle that one"),
    "not_parked": OperatorText("the event is {status}, and there is nothing to resolve"),
    "payload_gone": OperatorText("the message is no longer kept: it can only be closed"),
    "no_saved_answer": OperatorText("there is no saved answer to resend"),
    "close_only": OperatorText("an event quarantined for {reason} can only be closed"),
    "may_have_run": OperatorText(
        "the event may have run, so it cannot be retried: use rerun, and confirm the duplicate risk"
    ),
    "never_ran": OperatorText("the event never ran: use retry"),
    "late_reply_refused": OperatorText(
        "the reply deadline has passed and Push is switched off, so no answer could be sent: "
        'set line_late_reply to "push" to deliver it, or close the event'
    ),
    "settings_unreadable": OperatorText(
        "the settings cannot be read, so events can only be closed for now: run duduclaw doctor"
    ),
    "settings_unsettled": OperatorText("a settings file has just changed: try again in a second"),
    "release_only": OperatorText(
        "an event whose settings changed while it waited cannot run as it was: "
        "release it to run under today's settings, or close it"
    ),
    "snapshot_changed": OperatorText(
        "its settings have changed, so it would only be quarantined again: "
        "undo the change, or use release. {changed}"
    ),
    "snapshot_unchanged": OperatorText("its settings have not changed, so there is nothing to release"),
    "another_channel": OperatorText(
        "no account in config.toml is known to be the channel that received it, so it cannot be released"
    ),
    "no_employee": OperatorText("today's settings route it to no employee: mend the route first"),
    "sender_not_admitted": OperatorText(
        "today's access.toml does not admit the sender, or the sender has not paired, "
        "so it cannot be released"
    ),
    "no_answer_due": OperatorText("under today's settings it needs no answer: close it"),
    Reason.BUDGET_EXCEEDED.value: OperatorText(
        "the employee has used up its budget, so the turn would be refused: raise the budget first"
    ),
    Reason.CONVERSATION_HALTED.value: OperatorText(
        "the conversation is halted, so the turn would be refused: send !RESUME in it first"
    ),
    "confirmation_required": OperatorText(
        "{action} may show the user an answer twice or repeat what tools did: "
        "confirm the duplicate risk (--confirm-duplicate-risk)"
    ),
}
# These refusals say that the action does not suit the event. The others say what stands in its way.
UNSUITABLE = frozenset(
    {
        "merged",
        "not_parked",
        "no_saved_answer",
        "close_only",
        "release_only",
        "may_have_run",
        "never_ran",
        "snapshot_unchanged",
    }
)
_CHOOSE = OperatorText("{name} must be one of {choices}")
_NO_NOTE = OperatorText("a note is required: say why")
_BAD_TEXT = OperatorText("{name} must be plain text of at most {limit} characters")
_NUMBER = OperatorText("{name} must be a whole number from {low} to {high}")


class Order(NamedTuple):
    action: Action
    note: str
    confirm_duplicate_risk: bool
    provider_receipt: str | None


def order(
    language: Language,
    action: object,
    note: object,
    confirm_duplicate_risk: object = False,
    provider_receipt: object = None,
) -> Order:
    """Check the operator's input, and build the order from it. Raises Refused."""
    one_of(language, "action", action, ACTIONS)
    said = required_note(language, note)
    receipt = text(language, "provider_receipt", provider_receipt, MAX_RECEIPT)
    wanted = ACTIONS[ACTIONS.index(action)]
    # Where there is no risk, none is recorded as confirmed.
    confirmed = confirm_duplicate_risk is True and wanted in ("rerun", "resend", "release")
    return Order(wanted, said, confirmed, receipt)


def required_note(language: Language, note: object) -> str:
    if not (said := text(language, "note", note, MAX_NOTE)):
        raise Refused(_NO_NOTE(language), "invalid_params")
    return said


def one_of(language: Language, name: str, value: object, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise Refused(_CHOOSE(language, name=name, choices=", ".join(choices)), "invalid_params")
    return str(value)


def text(language: Language, name: str, value: object, limit: int) -> str | None:
    """Check a text from an operator. The result is one line without control characters."""
    if value is None:
        return None
    if isinstance(value, str) and len(value) <= limit:
        line = " ".join(value.split())
        if not any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
            return line or None
    raise Refused(_BAD_TEXT(language, name=name, limit=limit), "invalid_params")


def reason_code(language: Language, value: object) -> str | None:
    """Check the reason by which an operator filters events. None means any reason."""
    return (text(language, "reason", value, 100) or "").lower() or None


def number(language: Language, name: str, value: object, low: int = 0, high: int = NEWEST) -> int:
    if type(value) is not int or not low <= value <= high:
        raise Refused(_NUMBER(language, name=name, low=low, high=high), "invalid_params")
    return value


def needs_confirmation(stored: StoredEvent, action: Action) -> bool:
    if action == "release":
        return _may_have_run(stored) or stored.restored or stored.event.run_action == "rerun"
    shown = stored.in_flight or stored.event.reason is Reason.RESTORED_FROM_BACKUP
    return action == "rerun" or (action == "resend" and shown)


class Rules:
    """The rules under the settings of one moment."""

    def __init__(self, inbox: Inbox, settings: Settings, *, settled: bool = False) -> None:
        self.inbox = inbox
        self.settings = settings
        self.language = settings.language()
        self._view: View = settings.settled() if settled else settings.latest()

    def actions(self, stored: StoredEvent) -> list[Action]:
        return [action for action in ACTIONS if not self.objection(stored, action)]

    def objection(self, stored: StoredEvent, action: Action, *, confirmed: bool = True) -> str | None:
        """The code of the rule that forbids the action, or None if it is allowed."""
        if code := _inapplicable(stored, action):
            return code
        if action == "close":
            return None
        try:
            if code := self._obstacle(stored, action):
                return code
        except Unsettled:
            return "settings_unsettled"
        except Unreadable:
            return "settings_unreadable"
        except CannotRelease as error:
            return error.code
        return "confirmation_required" if needs_confirmation(stored, action) and not confirmed else None

    def check(self, stored: StoredEvent, wanted: Order) -> None:
        if code := self.objection(stored, wanted.action, confirmed=wanted.confirm_duplicate_risk):
            raise self.refusal(stored, wanted.action, code)

    def release(self, event: Event) -> Release:
        """For an event whose release `check` has allowed."""
        payload = self._payload(event)
        assert payload
        return outlook.release(self._view, self.inbox, event, payload)

    def refusal(self, stored: StoredEvent, action: Action, code: str) -> Refused:
        event = stored.event
        leader = events.get(self.inbox, event.merged_into) if event.merged_into else None
        changed = None
        if code == "snapshot_changed":
            changed = outlook.changes(self._view, self.inbox, event, self._payload(event))
        said = _REFUSALS[code](
            self.language,
            action=action,
            status=event.status,
            reason=event.reason,
            leader=leader and short(leader.id),
            changed=changed_settings.describe(self.language, changed or ()),
        )
        return Refused(said.strip(), code)

    def _obstacle(self, stored: StoredEvent, action: Action) -> str | None:
        """What would park the event again at once. Raises Unreadable or CannotRelease."""
        view, inbox, event = self._view, self.inbox, stored.event
        only_in_time = view.config.channel_ingress.line_late_reply == "fail"
        payload = self._payload(event)
        changed = outlook.changes(view, inbox, event, payload) is not None
        if action == "release" and not (changed or _remedy(event) == "release"):
            return "snapshot_unchanged"
        if only_in_time and self._is_late(stored):
            return "late_reply_refused"
        if changed and action != "release":
            return "snapshot_changed"
        if action == "resend":
            return None
        if payload is None:
            return "payload_gone"
        agent = self.release(event).assignment.agent if action == "release" else event.agent
        refused = outlook.turn_refusal(view, inbox, event, payload, agent)
        return refused and refused.value

    def _payload(self, event: Event) -> Payload | None:
        return payloads.get(self.inbox, event.seq)

    def _is_late(self, stored: StoredEvent) -> bool:
        if self.inbox.now < stored.event.deadline:
            return False
        # An event that never had a token, such as an unfollow for a forwarded bot, cannot be late.
        payload = None if stored.has_answer else payloads.get(self.inbox, stored.event.seq)
        return payload is None or bool(payload.reply_token)


def _inapplicable(stored: StoredEvent, action: Action) -> str | None:
    event = stored.event
    if event.status not in PARKED:
        return "merged" if event.status is Status.MERGED else "not_parked"
    if action == "close":
        return None
    if not (stored.has_payload or (action == "resend" and stored.has_answer)):
        return "payload_gone"
    if event.status is Status.QUARANTINED and not _remedy(event):
        return "close_only"
    if action == "release":
        return None
    if _remedy(event) == "release":
        return "release_only"
    if action == "resend":
        return None if stored.has_answer else "no_saved_answer"
    if action == "retry":
        return "may_have_run" if _may_have_run(stored) else None
    return None if _may_have_run(stored) else "never_ran"


def _may_have_run(stored: StoredEvent) -> bool:
    event = stored.event
    # An event whose resend was quarantined has still had its turn.
    return (
        event.status in (Status.UNCERTAIN, Status.UNDELIVERED)
        or _remedy(event) == "rerun"
        or event.run_action == "resend"
    )


def _remedy(event: Event) -> str | None:
    return event.reason.rule.remedy if event.reason else None
