"""Showing an Admin one event as LINE sent it. Each reading is audited."""

from typing import Any

from ingress.config.settings import Settings
from ingress.inbox import kept, payloads
from ingress.inbox.events import Event
from ingress.inbox.payloads import Payload
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.line import exact_json
from ingress.line.webhook import LineEvent
from ingress.operations import audit, resolve
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

AUDITED_AS = "channel_ingress_payload_shown"
_HIDDEN = "(hidden)"
_GONE = OperatorText("the message is no longer kept: only keep_payload_days keeps a completed one")


def find(inbox: Inbox, settings: Settings, id_or_prefix: object) -> tuple[Event, Payload]:
    stored = resolve.find(inbox, settings.language(), id_or_prefix)
    event, days = stored.event, settings.latest().config.channel_ingress.keep_payload_days
    # Expired text is not deleted while the service is stopped, so it is left out here.
    payload = kept.get(inbox, event.seq) if event.received_at > inbox.now - days * DAY else None
    if payload is None and stored.has_payload:
        payload = payloads.get(inbox, event.seq)
    if payload is None:
        raise Refused(_GONE(settings.language()), "payload_gone")
    return event, payload


def show(inbox: Inbox, settings: Settings, actor: str, id_or_prefix: object) -> dict[str, Any]:
    """The caller has an Admin's authority for this."""
    with inbox.reading():
        event, payload = find(inbox, settings, id_or_prefix)
        response = kept.response(inbox, event.seq)
    audit.record(inbox.home, AUDITED_AS, ingress_id=event.id, actor=actor)
    shown: dict[str, Any] = {
        "ingress_id": event.id,
        "payload": _without_token(payload.event),
        "merged": list(map(_without_token, payload.merged)),
        "response": None,
    }
    if response:
        body, token = response.body.decode(errors="replace"), payload.reply_token
        # A bot's error page may quote the request.
        shown["response"] = {
            "status": response.status,
            "body": body.replace(token, _HIDDEN) if token else body,
        }
    return shown


def _without_token(event: LineEvent) -> dict[str, Any]:
    fields: dict[str, Any] = exact_json.loads(event.dump())
    return fields | {"replyToken": _HIDDEN} if "replyToken" in fields else fields
