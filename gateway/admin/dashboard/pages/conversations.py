"""Who waits for staff, what was said, and the forms with which staff answer."""

import io

from gateway.admin.conversation_methods import desk
from gateway.admin.dashboard.visit import NEWEST, Answer, Attachment, Page, Redirect, Visit
from ingress.conversations import attachments
from ingress.conversations.transcripts import Transcripts
from ingress.operations import conversations, staff_actions

_PHOTO_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def show_all(visit: Visit) -> Answer:
    found = conversations.list_chats(
        desk(visit.context), visit.number("before", NEWEST), visit.text("search")
    )
    return Page("conversations", home="/conversations", **found)


def show(visit: Visit) -> Answer:
    chat = conversations.inspect(desk(visit.context), visit.text("id"), visit.number("before", NEWEST))
    limits = {"photo_types": _PHOTO_TYPES, "max_text": staff_actions.MAX_TEXT}
    return Page("conversation", home=f"/conversations/{chat['chat']}", chat=chat, **limits)


def act(visit: Visit) -> Answer:
    staff, chat, done = desk(visit.context), visit.text("id"), None
    match visit.choice("action", ("take", "give_back", "send")):
        case "take":
            result = staff_actions.take(staff, chat)
        case "give_back":
            result, done = staff_actions.give_back(staff, chat, visit.text("since") or None), "given_back"
        case _:
            # The form's own key makes a second sending harmless even after a restart.
            text = visit.raw("text").replace("\r\n", "\n")
            result = staff_actions.send(staff, chat, text, visit.text("once"))
    return Redirect(f"/conversations/{result['chat']}", done=done)


def photo(visit: Visit) -> Answer:
    staff, home = desk(visit.context), visit.context.home
    staff.require_transcripts()
    chat = staff.find(visit.text("id"))
    with Transcripts(home) as transcripts:
        stored = transcripts.get(visit.number("message"))
    is_photo = stored and stored.chat == chat.latest.chat and stored.message.media_type in _PHOTO_TYPES
    if not (stored and is_photo and (name := stored.message.attachment)):
        raise visit.not_found()
    staff.audit_reading("photo", chat)
    try:
        return Attachment(name, io.BytesIO(attachments.read(home.agents / stored.agent, stored.chat, name)))
    except OSError:
        raise visit.not_found() from None
