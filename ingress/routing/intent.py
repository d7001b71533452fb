"""What an event asks for, from its content alone."""

import re
from typing import Literal, NamedTuple

from ingress.config.calls import has_at, mention_span
from ingress.config.employee import Employee
from ingress.config.messages import WELCOME
from ingress.line.webhook import LineEvent, string, table

PICKUP_DATA = "duduclaw:pickup"
COMMANDS = ("help", "status", "new", "usage", "whoami", "pair")
MEDIA = ("image", "video", "audio", "file")

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_CHOICES = {
    **dict.fromkeys(("確認", "approve", "承認", "อนุมัติ", "ok"), "approved"),
    **dict.fromkeys(("取消", "deny", "拒否", "ปฏิเสธ", "no"), "denied"),
    **dict.fromkeys(("回答", "answer"), "answered"),
}
_TYPED = re.compile(
    rf"(確認|approve|承認|อนุมัติ|取消|deny|拒否|ปฏิเสธ|回答|answer)\s*({_UUID})(?![0-9a-z-])[\s:：]*(.*)",
    re.I | re.S,
)
_TAPPED = re.compile(rf"duduclaw:decide:apv:(ok|no):({_UUID})")
_COMMAND = re.compile(rf"[/／]({'|'.join(COMMANDS)})(?:\s+(.*))?", re.I | re.S | re.A)
_SWITCH = re.compile(r"[!！](stop|resume)", re.I | re.A)

Kind = Literal["nothing", "text", "edit", "media", "sticker", "command", "decision", "switch", "pickup"]


class Intent(NamedTuple):
    kind: Kind
    text: str = ""
    # The name of the command or the switch, or the user's choice in a decision.
    name: str = ""
    request_id: str = ""
    argument: str = ""


def of(event: LineEvent) -> Intent:
    if event.fields.get("mode") == "standby" or not event.conversation:
        return Intent("nothing")
    if event.type == "postback":
        return _postback(string(table(event.fields, "postback"), "data"))
    if event.is_edit:
        # An edit is never a command or a decision, whatever it says.
        return Intent("edit" if (text := spoken_text(event)).strip() else "nothing", text)
    kind = event.kind if event.type == "message" else ""
    if kind == "text":
        return of_text(spoken_text(event))
    if kind == "location":
        fields = ("title", "address", "latitude", "longitude")
        return Intent(
            "text", "📍 " + ", ".join(str(event.message[key]) for key in fields if key in event.message)
        )
    if kind == "sticker":
        return Intent("sticker", string(event.message, "text"))
    return Intent("media" if kind in MEDIA else "nothing")


def of_text(text: str) -> Intent:
    if not (bare := text.strip()):
        return Intent("nothing")
    if found := _COMMAND.fullmatch(bare.replace("\u3000", " ")):
        return Intent("command", text, found[1].lower(), argument=(found[2] or "").strip())
    if found := _SWITCH.fullmatch(bare):
        return Intent("switch", text, found[1].lower())
    if found := _TYPED.fullmatch(bare):
        choice, request_id, rest = _CHOICES.get(found[1].lower()), found[2].lower(), found[3]
        if choice == "answered" and rest:
            return Intent("decision", text, choice, request_id, rest)
        # "approve <id>, but only if ..." is not consent.
        if choice == "denied" or (choice == "approved" and not rest):
            return Intent("decision", text, choice, request_id)
    return Intent("text", text)


def spoken_text(event: LineEvent) -> str:
    """Without a leading mention of the account, by which a group's members get its attention."""
    text = string(event.message, "text")
    for mention in event.mentions:
        if mention.get("isSelf") is True and 0 in (span := mention_span(text, mention)):
            return text[span.stop :].lstrip() or text
    return text


def is_welcomed(event: LineEvent, employee: Employee) -> bool:
    """Whether the account has entered a chat, and the owner has written a welcome for that."""
    return (
        event.type in ("follow", "join")
        and event.fields.get("mode") != "standby"
        and bool(event.conversation and employee.settings.messages.get(WELCOME.name))
    )


def is_sticker_with_words(event: LineEvent) -> bool:
    """Whether LINE says what the sticker means. Otherwise a model cannot understand it."""
    return event.kind == "sticker" and bool(event.message.get("text") or event.message.get("keywords"))


def is_plain(event: LineEvent) -> bool:
    """Whether a message of a one-to-one chat may share a turn with its neighbours."""
    if event.kind != "text" or event.redelivered or "quotedMessageId" in event.message:
        return False
    text = string(event.message, "text")
    # An unknown command goes to the employee, who may know it.
    return not has_at(text) and not text.lstrip().startswith(("/", "／")) and of(event).kind == "text"


def decision_data(request_id: str, *, approve: bool) -> str:
    return f"duduclaw:decide:apv:{'ok' if approve else 'no'}:{request_id}"


def _postback(data: str) -> Intent:
    if data == PICKUP_DATA:
        return Intent("pickup")
    if found := _TAPPED.fullmatch(data):
        return Intent("decision", data, _CHOICES[found[1]], found[2])
    # A button of the operator's own, such as a rich menu's.
    return Intent("text" if data.strip() else "nothing", data)
