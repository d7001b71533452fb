"""The conversation as every model runtime shows it to its model.

A message reads the same in every later request as in its own, so that providers' prompt caches hit.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ingress.conversations import attachments, markers
from ingress.conversations.message import Message
from ingress.platform import clock
from workers.runtimes import labels, photos
from workers.runtimes.base import SEVERAL_MESSAGES, Turn
from workers.runtimes.labels import label, quoted
from workers.runtimes.photos import Photo

# A photo is sent again with this many later turns. After that, quoting it brings it back.
_PHOTO_TURNS = 5
_EARLIER_PHOTOS = 10
_LATE_SECONDS = 60
# Without this, the customer's request for a person looks unanswered, and the model calls staff again.
_BACK_FROM_STAFF = (
    "the chat was with our staff until here, and is yours again. They may have answered where you cannot "
    "see it. Answer what follows, and do not call them again for what came before"
)

_KINDS = {
    "image": "a photo",
    "video": "a video",
    "audio": "a voice note",
    "file": "a file",
    "location": "a location",
    "sticker": "a sticker",
    "postback": "a tap on a button",
}


class Said(NamedTuple):
    """All the messages between two answers of the model."""

    text: str
    photos: Sequence[Photo] = ()


class Exchange(NamedTuple):
    said: Said
    answer: str


def build(
    turn: Turn, history: Sequence[Sequence[Message]], look_up: Callable[[str], Message | None]
) -> tuple[list[Exchange], Said]:
    """The earlier exchanges, and what is to be answered. `look_up` finds a quoted message that is older."""
    current, writer = turn.incoming.messages, _Writer(turn, look_up)
    with_photos, earlier = _turns_with_photos(history), []
    with_staff = False
    for number, messages in enumerate(history):
        answer = messages[-1]
        if with_staff and answer.speaker == "employee":
            writer.lines.append(label(_BACK_FROM_STAFF))
        writer.add([one for one in messages if one.speaker != "employee"], number in with_photos)
        if answer.speaker != "employee":
            with_staff = with_staff or answer.speaker == "staff"
            continue
        with_staff = _called_staff(turn, answer)
        if answer.event in turn.incoming.undelivered:
            writer.lines.append(label(f"your answer {quoted(answer.text)} was not delivered: nobody saw it"))
        elif writer.lines:
            # Many chat templates require the two roles to alternate, beginning with the user.
            earlier.append(Exchange(writer.take(), answer.text))
    if with_staff:
        writer.lines.append(label(_BACK_FROM_STAFF))
    writer.add(current, True)
    now, zone = clock.now(), turn.incoming.zone
    written = max(message.written_at for message in current)
    is_next_day = labels.local_time(now, zone).date() != labels.local_time(written, zone).date()
    if now - written > _LATE_SECONDS or is_next_day:
        writer.lines.append(label(f"this reaches you late: it is now {labels.when(now, zone)}"))
    return earlier, writer.take()


def _called_staff(turn: Turn, answer: Message) -> bool:
    return bool(turn.employee.settings.handover) and markers.parse(answer.text, "", lambda _: False).handover


def _turns_with_photos(history: Sequence[Sequence[Message]]) -> set[int]:
    """The earlier turns whose photos are still shown. Those of the latest such turn always are."""
    chosen, count = set[int](), 0
    for number in reversed(range(len(history))[-_PHOTO_TURNS:]):
        own = sum(message.media_type in photos.MEDIA_TYPES for message in history[number])
        if count and count + own > _EARLIER_PHOTOS:
            break
        chosen.add(number)
        count += own
    return chosen


class _Writer:
    """Collects the lines and photos of one `Said`."""

    def __init__(self, turn: Turn, look_up: Callable[[str], Message | None]) -> None:
        self.lines: list[str] = []
        self._photos: list[Photo] = []
        self._turn, self._look_up = turn, look_up
        # The customers' messages so far, each as it last read.
        self._seen: dict[str | None, Message] = {}

    def take(self) -> Said:
        said = Said("\n".join(self.lines), self._photos)
        self.lines, self._photos = [], []
        return said

    def add(self, messages: Sequence[Message], with_photos: bool) -> None:
        """The messages of one turn. Several are numbered."""
        messages = [message for message in messages if message.text or message.kind != "merged"]
        heading, several = "", len(messages) > 1
        if several:
            self.lines.append(SEVERAL_MESSAGES(self._turn.language, count=len(messages)))
        for number, message in enumerate(messages, 1):
            if (own_heading := self._heading(message)) != heading:
                self.lines.append(heading := own_heading)
            self.lines += self._notes(message, with_photos)
            if several or message.text:
                text = labels.plain(message.text) or f"({_KINDS.get(message.kind, message.kind)})"
                self.lines.append(f"{number}. {text}" if several else text)
            self._seen[message.line_id] = message

    def _heading(self, message: Message) -> str:
        when = labels.when(message.written_at, self._turn.incoming.zone)
        if message.speaker == "customer" and not self._turn.incoming.in_group:
            return label(when)
        return label(f"{when}, from {self._speaker(message)}")

    def _speaker(self, message: Message) -> str:
        if message.kind == "notice":
            return "the chat service, to the customer"
        if message.speaker != "customer":
            return "you" if message.speaker == "employee" else "our staff, to the customer"
        if not self._turn.incoming.in_group:
            return "the customer"
        named = message.name and self._turn.employee.settings.model.speaker_names
        return labels.member(message.sender) + (f" named {quoted(message.name or '')}" if named else "")

    def _notes(self, message: Message, with_photos: bool) -> list[str]:
        notes = []
        if message.quotes:
            source = self._seen.get(message.quotes) or self._look_up(message.quotes)
            if source is None or source == message:
                what = self._unknown_quote(message)
            else:
                what = f"{self._content(source, with_photos)} {quoted(source.text) if source.text else ''}"
                what = f"{what.strip()}, from {self._speaker(source)}"
            notes.append(f"edits {what}; it now reads" if message.kind == "edit" else f"in reply to {what}")
        if message.kind in _KINDS or message.details:
            notes.append(self._content(message, with_photos))
        return list(map(label, notes))

    def _content(self, message: Message, with_photos: bool) -> str:
        """What kind of message it is. If it has a photo to show, that is added."""
        words = _KINDS.get(message.kind, "the message")
        if message.kind == "audio" and message.text:
            words += ", transcribed by a machine"
        if message.media_type in photos.MEDIA_TYPES:
            words += self._show(self._photo(message) if with_photos else None)
        return f"{words} {labels.data(message.details)}" if message.details else words

    def _unknown_quote(self, message: Message) -> str:
        incoming = self._turn.incoming
        fetch = incoming.quoted_photos.get(message.quotes or "") if message in incoming.messages else None
        if found := fetch and fetch():
            return "a photo" + self._show(photos.prepare(*found))
        return "a message that you cannot see"

    def _show(self, photo: Photo | None) -> str:
        """Returns the words by which the model can tell which image it is."""
        if photo is None:
            return " (not shown)"
        self._photos.append(photo)
        return f" (image {len(self._photos)} of this message)"

    def _photo(self, message: Message) -> Photo | None:
        turn = self._turn
        if message.attachment and message.media_type and turn.employee.can_read("image"):
            with suppress(OSError):
                content = attachments.read(turn.employee.folder, turn.chat, message.attachment)
                return photos.prepare(content, message.media_type)
        return None
