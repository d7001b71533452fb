"""What an operator may ask for, and which of it applies to an event."""

import unicodedata
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import events, payloads
from ingress.inbox.lifecycle import PARKED, Reason, Status
from ingress.inbox.lookup import StoredEvent
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

Action = Literal["close", "retry", "rerun", "resend"]
ACTIONS: tuple[Action, ...] = get_args(Action)
MAX_NOTE, MAX_RECEIPT = 1000, 200

_REFUSALS = {
    "merged": OperatorText("this message was merged into {leader}: handle that one"),
    "not_parked": OperatorText("the event is {status}, and there is nothing to resolve"),
    "payload_gone": OperatorText("the message is no longer kept: it can only be closed"),
    "no_saved_answer": OperatorText("there is no saved answer to resend"),
    "close_only": OperatorText("an event held for {reason} can only be closed"),
    "may_have_run": OperatorText(
        "the event may have run, so it cannot be retried: use rerun, and confirm the duplicate risk"
    ),
    "never_ran": OperatorText("the event never ran: use retry"),
    "late_reply_refused": OperatorText(
        "the reply deadline has passed and Push is switched off, so no answer could be sent: "
        'set line_late_reply to "push" to deliver it, or close the event'
    ),
    "settings_unreadable": OperatorText("config.toml cannot be read, so events can only be closed for now"),
    "confirmation_required": OperatorText(
        "{action} may show the user an answer twice or repeat what tools did: "
        "confirm the duplicate risk (--confirm-duplicate-risk)"
    ),
}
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
    """From values that nobody has checked yet."""
    one_of(language, "action", action, ACTIONS)
    if not (said := text(language, "note", note, MAX_NOTE)):
        raise Refused(_NO_NOTE(language), "invalid_params")
    receipt = text(language, "provider_receipt", provider_receipt, MAX_RECEIPT)
    wanted = ACTIONS[ACTIONS.index(action)]
    # Where there is no risk, none is recorded as confirmed.
    confirmed = confirm_duplicate_risk is True and wanted in ("rerun", "resend")
    return Order(wanted, said, confirmed, receipt)


def one_of(language: Language, name: str, value: object, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise Refused(_CHOOSE(language, name=name, choices=", ".join(choices)), "invalid_params")
    return str(value)


def text(language: Language, name: str, value: object, limit: int) -> str | None:
    """On one line, and with nothing in it that a terminal would obey."""
    if value is None:
        return None
    if isinstance(value, str) and len(value) <= limit:
        line = " ".join(value.split())
        if not any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
            return line or None
    raise Refused(_BAD_TEXT(language, name=name, limit=limit), "invalid_params")


def number(language: Language, name: str, value: object, low: int = 0, high: int = 1 << 62) -> int:
    if type(value) is not int or not low <= value <= high:
        raise Refused(_NUMBER(language, name=name, low=low, high=high), "invalid_params")
    return value


def needs_confirmation(stored: StoredEvent, action: Action) -> bool:
    shown = stored.in_flight or stored.event.reason is Reason.RESTORED_FROM_BACKUP
    return action == "rerun" or (action == "resend" and shown)


class Rules:
    """The rules under the settings of one moment."""

    def __init__(self, inbox: Inbox, settings: Settings) -> None:
        self.inbox = inbox
        self.language = settings.language()
        self._late_reply: str | None = None
        with suppress(Unreadable):
            self._late_reply = settings.latest().config.channel_ingress.line_late_reply

    def actions(self, stored: StoredEvent) -> list[Action]:
        return [action for action in ACTIONS if not self.objection(stored, action)]

    def objection(self, stored: StoredEvent, action: Action, *, confirmed: bool = True) -> str | None:
        """The code of the rule that forbids it."""
        if code := _inapplicable(stored, action):
            return code
        if action == "close":
            return None
        if self._late_reply is None:
            return "settings_unreadable"
        if self._late_reply == "fail" and self._is_late(stored):
            return "late_reply_refused"
        return "confirmation_required" if needs_confirmation(stored, action) and not confirmed else None

    def check(self, stored: StoredEvent, wanted: Order) -> None:
        if code := self.objection(stored, wanted.action, confirmed=wanted.confirm_duplicate_risk):
            raise self.refusal(stored, wanted.action, code)

    def refusal(self, stored: StoredEvent, action: Action, code: str) -> Refused:
        event = stored.event
        leader = events.get(self.inbox, event.merged_into) if event.merged_into else None
        said = _REFUSALS[code](
            self.language,
            action=action,
            status=event.status,
            reason=event.reason,
            leader=leader and short(leader.id),
        )
        return Refused(said, code)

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
    remedy = event.reason and event.reason.rule.remedy
    if event.status is Status.QUARANTINED and not remedy:
        return "close_only"
    if action == "resend":
        return None if stored.has_answer else "no_saved_answer"
    # An event whose resend was quarantined has still had its turn.
    ran = (
        event.status in (Status.UNCERTAIN, Status.UNDELIVERED)
        or remedy == "rerun"
        or event.run_action == "resend"
    )
    if action == "retry":
        return "may_have_run" if ran else None
    return None if ran else "never_ran"
