"""Who waits for staff, what was said, and the forms with which staff answer."""

import io

from gateway.admin.conversation_methods import staff_request
from gateway.admin.dashboard.views import Attachment, Page, PageRequest, Redirect, Result
from ingress.conversations import attachments
from ingress.conversations.transcripts import Transcripts
from ingress.operations import conversations, staff_actions

_PHOTO_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def show_all(request: PageRequest) -> Result:
    found = conversations.list_chats(staff_request(request.context), request.before(), request.text("search"))
    return Page("conversations", home="/conversations", several=_has_several_accounts(request), **found)


def show(request: PageRequest) -> Result:
    chat = conversations.inspect(staff_request(request.context), request.text("id"), request.before())
    limits = {"photo_types": _PHOTO_TYPES, "max_text": staff_actions.MAX_TEXT}
    switches = request.context.settings.latest().config.channel_ingress
    return Page(
        "conversation",
        home=f"/conversations/{chat['chat']}",
        chat=chat,
        several=_has_several_accounts(request),
        paused=switches.line_paused or not switches.line_enabled,
        **limits,
    )


def _has_several_accounts(request: PageRequest) -> bool:
    """Staff must then see in which business's name they answer."""
    return len(request.context.settings.latest().intake.numbers) > 1


def act(request: PageRequest) -> Result:
    staff, chat, done = staff_request(request.context), request.text("id"), None
    match request.choice("action", ("take", "give_back", "send")):
        case "take":
            result = staff_actions.take(staff, chat)
        case "give_back":
            result, done = staff_actions.give_back(staff, chat, request.text("since") or None), "given_back"
        case _:
            # The form's `once` value is the message's idempotency key, so a repeated form sends nothing, even
            # after a restart.
            text = request.raw("text").replace("\r\n", "\n")
            result = staff_actions.send(staff, chat, text, request.text("once"))
    return Redirect(f"/conversations/{result['chat']}", done=done)


def photo(request: PageRequest) -> Result:
    staff, home = staff_request(request.context), request.context.home
    staff.require_transcripts()
    chat = staff.find(request.text("id"))
    with Transcripts(home) as transcripts:
        stored = transcripts.get(request.number("message"))
    is_photo = stored and stored.chat == chat.latest.chat and stored.message.media_type in _PHOTO_TYPES
    if not (stored and is_photo and (name := stored.message.attachment)):
        raise request.not_found()
    staff.audit_reading("photo", chat)
    try:
        return Attachment(name, io.BytesIO(attachments.read(home.agents / stored.agent, stored.chat, name)))
    except OSError:
        raise request.not_found() from None
