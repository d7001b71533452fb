"""Every notice that a customer can read, and `[messages]`, in which the owner gives their own words for them.

A notice's name is part of the settings format, and is listed in docs/settings.md.
"""

import re
from collections.abc import Mapping
from string import Formatter
from typing import Any, NamedTuple

from ingress.config import schema
from ingress.platform.translations import ChatLanguage, ChatText

# In the owner's words, only a word in braces is a placeholder. Any other brace is sent as it is.
_PLACEHOLDER = re.compile(r"\{\s*(\w+)\s*\}")
_MAX_CHARACTERS = 2000


class NoticeText(NamedTuple):
    name: str
    # Our own words. Without them, nothing is said unless the owner wrote something.
    default: ChatText | None
    # Each placeholder, with the format of its value.
    placeholders: Mapping[str, str]
    # The line breaks that separate it from the text that it is appended to.
    separator: str
    # Placeholders that the owner's words may not leave out.
    required: tuple[str, ...]


NOTICES: dict[str, NoticeText] = {}


def _notice(name: str, default: ChatText | None = None, *, required: tuple[str, ...] = ()) -> NoticeText:
    english = default.template("en") if default else ""
    placeholders = {field: spec or "" for _, field, spec, _ in Formatter().parse(english) if field}
    separator = english.removesuffix(english.lstrip("\n"))
    NOTICES[name] = NoticeText(name, default, placeholders, separator, required)
    return NOTICES[name]


WELCOME = _notice("welcome")
TURN_FAILED = _notice("turn_failed", ChatText("Sorry, something went wrong. Please send that again."))
TURN_INTERRUPTED = _notice("turn_interrupted", ChatText("Sorry, that was interrupted. Please send it again."))
DELAYED = _notice(
    "delayed",
    ChatText("Sorry, we cannot answer right now. We have your message, and will reply as soon as we can."),
)
BUDGET_EXCEEDED = _notice(
    "budget_exceeded", ChatText("This AI employee has used up its budget, and cannot answer for now.")
)
RATE_LIMITED = _notice(
    "rate_limited", ChatText("You have sent too many messages this hour. Please try again later.")
)
CALL_LOST = _notice(
    "call_lost", ChatText("That AI employee can no longer take your message. Please send it again.")
)
PAIRING_REQUIRED = _notice(
    "pairing_required", ChatText("Please pair first: ask the operator for a code, then send /pair CODE.")
)
ATTACHMENT_UNREADABLE = _notice(
    "attachment_unreadable", ChatText("I cannot read that kind of message. Please write it as text.")
)
ATTACHMENT_TOO_LARGE = _notice(
    "attachment_too_large", ChatText("That is over {megabytes} MB, which is more than I can take.")
)
ATTACHMENT_UNAVAILABLE = _notice(
    "attachment_unavailable", ChatText("I could not get that attachment. Please send it again.")
)
FILE_READY = _notice(
    "file_ready",
    ChatText("The file {name} is ready. It cannot be sent in this chat, so please ask our staff for it."),
)
FILE_REFUSED = _notice("file_refused", ChatText("A file could not be provided."))
TOO_MANY_FILES = _notice(
    "too_many_files", ChatText("One answer can carry {limit} files, so {count} more could not be provided.")
)
USING_TOOL = _notice("using_tool", ChatText("Still working, using {tool}…"))
STILL_WORKING = _notice(
    "still_working", ChatText("Still working on it. Tap below in a moment for the answer.")
)
GET_ANSWER_LABEL = _notice("get_answer_label", ChatText("Get the answer"))
NO_ANSWER_WAITING = _notice(
    "no_answer_waiting",
    ChatText("No answer is waiting. If you have not had yours, please send your message again."),
)
# The details are required, because the user must see what they approve.
TOOL_APPROVAL = _notice(
    "tool_approval", ChatText("May I use the tool {tool}?\n{details}"), required=("details",)
)
HOW_TO_APPROVE = _notice(
    "how_to_approve",
    ChatText("\n\nWithin {minutes} minutes, tap a button or reply:\napprove {id}\ndeny {id}"),
)
HOW_TO_ANSWER = _notice(
    "how_to_answer", ChatText("\n\nWithin {minutes} minutes, reply:\nanswer {id} your answer")
)
APPROVE_LABEL = _notice("approve_label", ChatText("Approve"))
DENY_LABEL = _notice("deny_label", ChatText("Deny"))
APPROVED = _notice("approved", ChatText("Approved."))
DENIED = _notice("denied", ChatText("Denied."))
ANSWERED = _notice("answered", ChatText("Got your answer."))
REQUEST_UNKNOWN = _notice("request_unknown", ChatText("There is no such request for you to decide."))
REQUEST_CLOSED = _notice("request_closed", ChatText("That request has been decided, or has lapsed."))
REQUEST_WRONG_KIND = _notice(
    "request_wrong_kind", ChatText("Please answer that request in the way its card shows.")
)
REQUEST_LAPSED = _notice(
    "request_lapsed",
    ChatText("The request that was waiting for your decision has lapsed, because its turn has ended."),
)
HANDOVER = _notice("handover", ChatText("Our staff have been called, and will answer you here."))
# Staff may have answered in LINE's Official Account Manager, which we cannot see.
HANDOVER_UNANSWERED = _notice(
    "handover_unanswered",
    ChatText("If our staff have not reached you, we are sorry. Automatic answers are back on in this chat."),
)
HALTED = _notice("halted", ChatText("This conversation is halted. Send !RESUME to go on."))
RESUMED = _notice("resumed", ChatText("This conversation has resumed."))
HELP_HELP = _notice("help_help", ChatText("/help this list"))
HELP_STATUS = _notice("help_status", ChatText("/status who is answering"))
HELP_NEW = _notice("help_new", ChatText("/new forget this conversation"))
HELP_USAGE = _notice("help_usage", ChatText("/usage usage"))
HELP_WHOAMI = _notice("help_whoami", ChatText("/whoami your LINE id"))
HELP_PAIR = _notice("help_pair", ChatText("/pair CODE pair with a code"))
HELP_CALL = _notice("help_call", ChatText("@name call another AI employee"))
HELP_ADMIN = _notice("help_admin", ChatText("\n!STOP halt this conversation\n!RESUME resume it"))
ADMINS_ONLY = _notice("admins_only", ChatText("Only an admin may use that command here."))
STATUS = _notice("status", ChatText("{name} ({id}) is answering, and the service is running."))
FORGOTTEN = _notice("forgotten", ChatText("{name} has forgotten this conversation."))
USAGE = _notice(
    "usage",
    ChatText(
        "{name} has used\ntoday: {day_tokens:,} tokens, {day_cents:.2f} cents\n"
        "this month: {month_tokens:,} tokens, {month_cents:.2f} cents"
    ),
)
WHOAMI = _notice("whoami", ChatText("Your LINE id: {sender}"))
WHOAMI_GROUP = _notice("whoami_group", ChatText("\nThis conversation's id: {conversation}"))
WHOAMI_UNKNOWN = _notice("whoami_unknown", ChatText("LINE did not give your id."))
PAIRED = _notice("paired", ChatText("You are paired."))
PAIRING_FAILED = _notice("pairing_failed", ChatText("That code is wrong, or has expired."))
CALL_ARMED = _notice("call_armed", ChatText("Your next message within {minutes} minutes goes to {name}."))


class Messages(dict[str, str]):
    """The `[messages]` table: the owner's words, by the name of the notice."""


class Wording(NamedTuple):
    """Says notices to the customers of one employee, in one account. An empty text means: send nothing."""

    language: ChatLanguage
    own: Mapping[str, str] = Messages()

    def say(self, notice: NoticeText, /, **values: object) -> str:
        if notice.default and notice.name not in self.own:
            return notice.default(self.language, **values)
        return self.say_if_written(notice, **values)

    def say_if_written(self, notice: NoticeText, /, **values: object) -> str:
        """Only the owner's words, never ours. This is for speaking in the name of an existing bot."""
        text = _PLACEHOLDER.sub(
            lambda found: format(values[found[1]], notice.placeholders[found[1]]),
            self.own.get(notice.name, ""),
        )
        return text and notice.separator + text


def _read_messages(table: Any) -> Messages:
    if not isinstance(table, dict):
        raise ValueError("must be a table")
    for name, text in table.items():
        if name not in NOTICES:
            raise ValueError(schema.unknown_key(name, list(NOTICES)))
        if not isinstance(text, str):
            raise ValueError(f"{name}: must be a quoted string")
        _check_placeholders(NOTICES[name], _PLACEHOLDER.findall(text))
        # All that is said at once must fit in one request to LINE, beside the answers that are waiting.
        if len(text) > _MAX_CHARACTERS:
            raise ValueError(f"{name} is longer than {_MAX_CHARACTERS} characters")
    return Messages({name: text.strip() for name, text in table.items()})


def _check_placeholders(notice: NoticeText, used: list[str]) -> None:
    for word in used:
        if not notice.placeholders:
            raise ValueError(f"{notice.name} takes no placeholder, but has {_in_braces(word)}")
        if word not in notice.placeholders:
            known = _in_braces(*notice.placeholders)
            raise ValueError(f"{notice.name} has no placeholder {_in_braces(word)}, only {known}")
    if missing := [word for word in notice.required if word not in used]:
        raise ValueError(f"{notice.name} must contain {_in_braces(*missing)}")


def _in_braces(*words: str) -> str:
    return " ".join("{" + word + "}" for word in words)


schema.read_with(Messages, _read_messages)
