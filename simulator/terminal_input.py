"""What a line typed at `simulate` sends, and who sends it."""

import mimetypes
import shlex
from pathlib import Path
from typing import Any

from ingress.platform.errors import Refused
from simulator.line import Simulator
from simulator.line.records import Event

HELP = """\
:photo FILE...           send a photo, or a set of them
:voice FILE              send a voice note
:quote TEXT              reply to the latest answer
:quote-mine TEXT         reply to your own latest message or photo
:tap DATA [date=VALUE]   tap a button of your own, such as a rich menu's
:as NAME                 speak as this member of a group
:alone                   go back to the one-to-one chat"""


class Speakers:
    """The user of the one-to-one chat, and the members of one group."""

    def __init__(self, line: Simulator) -> None:
        self._line = line
        self.first = self._user = line.user()
        self.name = "you"
        self._members: dict[str, str] = {}
        self._the_group = line.group(self.first)
        self._group: str | None = None
        # By user and group, the id of their latest message.
        self._latest: dict[tuple[str, str | None], str] = {}

    def events(self, typed: str) -> list[Event]:
        """There are none if the line only changes the speaker. Raises Refused."""
        word, _, rest = typed.strip().partition(" ")
        rest = rest.strip()
        match word:
            case ":as" if rest:
                if rest not in self._members:
                    self._members[rest] = self._line.user(rest)
                self.name, self._user, self._group = rest, self._members[rest], self._the_group
                return []
            case ":alone":
                self.name, self._user, self._group = "you", self.first, None
                return []
            case ":photo" if rest:
                return self._photos(_words(rest))
            case ":voice" if rest:
                return [self._media("audio", " ".join(_words(rest)), duration=1000)]
            case ":quote" if rest:
                answered = [one.ids[-1] for one in self._line.sent if one.to == (self._group or self._user)]
                return [self._quote(rest, answered[-1] if answered else None)]
            case ":quote-mine" if rest:
                return [self._quote(rest, self._latest.get((self._user, self._group)))]
            case ":tap" if rest:
                return [self._tap(rest)]
            case ":help" | ":as" | ":photo" | ":voice" | ":quote" | ":quote-mine" | ":tap":
                raise Refused(HELP, "usage")
        return [self.text(typed)]

    def text(self, text: str, **fields: Any) -> Event:
        return self._remembered(self._line.text(self._user, text, self._group, **fields))

    def press(self, action: dict[str, Any]) -> Event:
        if action["type"] == "message":
            return self.text(action["text"])
        return self._line.postback(self._user, action["data"], self._group)

    def _tap(self, typed: str) -> Event:
        data, _, last = typed.rpartition(" ")
        picker, _, value = last.partition("=")
        if data and picker in ("date", "time", "datetime"):
            return self._line.postback(self._user, data, self._group, **{picker: value})
        return self._line.postback(self._user, typed, self._group)

    def _quote(self, text: str, message_id: str | None) -> Event:
        if message_id is None:
            raise Refused("there is nothing to quote yet")
        return self.text(text, quotedMessageId=message_id)

    def _photos(self, names: list[str]) -> list[Event]:
        events = [self._media("image", name) for name in names]
        if len(events) > 1:
            for index, event in enumerate(events, 1):
                whole = {"id": events[0]["message"]["id"], "total": len(events)}
                event["message"]["imageSet"] = whole | {"index": index}
        return events

    def _media(self, kind: str, name: str, **fields: Any) -> Event:
        try:
            data = Path(name).expanduser().read_bytes()
        except OSError as error:
            raise Refused(f"{name} cannot be read: {error.strerror}") from None
        media_type = mimetypes.guess_type(name)[0]
        return self._remembered(self._line.media(self._user, kind, data, self._group, media_type, **fields))

    def _remembered(self, event: Event) -> Event:
        self._latest[self._user, self._group] = event["message"]["id"]
        return event


def _words(typed: str) -> list[str]:
    try:
        return shlex.split(typed)
    except ValueError as error:
        raise Refused(f"the command cannot be read: {error}") from None
