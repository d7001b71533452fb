"""The texts that an owner writes for an employee: its persona, SOUL.md, and the notices of `[messages]`.

A text of None is one that the owner has not written. An employee may be able to write in its own folder,
so no link there is followed.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ingress.config import editing, schema
from ingress.config.employee import AgentFile
from ingress.config.employee_files import is_folder_name
from ingress.config.messages import NOTICES
from ingress.config.settings import Settings
from ingress.inbox import previous_texts
from ingress.inbox.storage.connection import Inbox
from ingress.operations import audit
from ingress.platform.digests import digest
from ingress.platform.errors import Refused
from ingress.platform.home import write_private
from ingress.platform.translations import OperatorText

PERSONA = "persona"
AUDITED_AS = "employee_text_edited"
MAX_BYTES = 256 << 10
_PERSONA_FILE, _SETTINGS_FILE = "SOUL.md", "agent.toml"

_REFUSALS = {
    "not_found": OperatorText("there is no such employee or text"),
    "not_a_plain_file": OperatorText("{file} is a link, or not an ordinary file, so it is not edited here"),
    "too_long": OperatorText("{file} may be {kilobytes} KiB at most here", kilobytes=MAX_BYTES >> 10),
    "not_text": OperatorText("{file} must be UTF-8 text, without control characters"),
    "text_changed": OperatorText(
        "this text was changed after you opened it, so nothing was saved: compare the two, and try again"
    ),
}


def version(text: str | None) -> str:
    return digest() if text is None else digest(text)


class EmployeeText:
    """Every method raises Refused."""

    def __init__(self, settings: Settings, employee_id: str, name: str) -> None:
        self._settings, self._employee_id, self._name = settings, employee_id, name
        self._file = _PERSONA_FILE if name == PERSONA else _SETTINGS_FILE
        self._path = f"agents/{employee_id}/{self._file}"
        if not (is_folder_name(employee_id) and (name == PERSONA or name in NOTICES)):
            raise self._refusal("not_found")

    def read(self) -> str | None:
        with self._folder() as folder:
            return self._text_in(self._bytes(folder))

    def save(self, inbox: Inbox, admin: str, text: str | None, seen: str) -> None:
        """`seen` is the version that the Admin was shown. It is audited however it ends, without the text."""
        known: dict[str, Any] = {"agent_id": self._employee_id, "text": self._name, "actor": admin}
        try:
            changed = self._replace(inbox, admin, text, seen)
        except Refused as error:
            audit.refusal(inbox.home, AUDITED_AS, error, **known)
            raise
        if changed:
            audit.record(
                inbox.home, AUDITED_AS, outcome="saved", before=seen[:12], after=version(text)[:12], **known
            )

    def restore(self, inbox: Inbox, admin: str, seen: str) -> None:
        """The two versions change places, so this can be undone in the same way."""
        if not (previous := previous_texts.get(inbox, self._employee_id, self._name)):
            raise self._refusal("not_found")
        self.save(inbox, admin, previous.text, seen)

    def _replace(self, inbox: Inbox, admin: str, text: str | None, seen: str) -> bool:
        with self._folder() as folder:
            before = self._text_in(data := self._bytes(folder))
            if version(before) != seen:
                raise self._refusal("text_changed")
            if text == before:
                return False
            edited = self._edited(data, text)
            # The transaction keeps two saves apart, and keeps the older version if the write fails.
            with inbox.transaction():
                if self._bytes(folder) != data:
                    raise self._refusal("text_changed")
                previous_texts.store(inbox, self._employee_id, self._name, before, admin)
                self._write(folder / self._file, edited)
        return True

    def _write(self, path: Path, data: bytes) -> None:
        employee = self._settings.latest().employee(self._employee_id)
        if not (employee and employee.sandboxed and os.path.lexists(path)):
            write_private(path, data)
            return
        # A running sandbox has this file mounted read-only. Replacing the file would remove that mount.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "wb") as file:
            os.posix_fallocate(file.fileno(), 0, max(1, len(data)))
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())

    def _text_in(self, data: bytes) -> str | None:
        if self._name != PERSONA:
            text = schema.table_of(self._path, schema.parse(self._path, data), "messages").get(self._name)
            return None if text is None else str(text)
        try:
            return data.decode("utf-8-sig") or None
        except UnicodeDecodeError:
            raise self._refusal("not_text") from None

    def _edited(self, data: bytes, text: str | None) -> bytes:
        if any(letter < " " and letter not in "\t\r\n" for letter in text or ""):
            raise self._refusal("not_text")
        if self._name == PERSONA:
            edited = (text or "").encode()
        else:
            if text is not None:
                schema.structure(self._path, {"messages": {self._name: text}}, AgentFile)
            edited = editing.with_value(self._path, data, "messages", self._name, text)
        if len(edited) > MAX_BYTES:
            raise self._refusal("too_long")
        return edited

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        """The folder by its descriptor, so that no link can be put in its place after the check."""
        path = self._settings.home.agents / self._employee_id
        if not os.path.lexists(path / _SETTINGS_FILE):
            raise self._refusal("not_found")
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            try:
                if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
                    raise self._refusal("not_a_plain_file", f"agents/{self._employee_id}")
                yield Path(f"/proc/self/fd/{descriptor}")
            finally:
                os.close(descriptor)
        except OSError as error:
            raise Refused(f"{self._path}: {error.strerror}", "file_unavailable") from None

    def _bytes(self, folder: Path) -> bytes:
        try:
            # O_PATH opens nothing yet: not a pipe, and not a live database, whose locks would drop.
            descriptor = os.open(folder / self._file, os.O_PATH | os.O_NOFOLLOW)
        except FileNotFoundError:
            return b""
        try:
            facts = os.fstat(descriptor)
            if not stat.S_ISREG(facts.st_mode) or facts.st_nlink > 1:
                raise self._refusal("not_a_plain_file")
            if facts.st_size > MAX_BYTES:
                raise self._refusal("too_long")
            return Path(f"/proc/self/fd/{descriptor}").read_bytes()
        finally:
            os.close(descriptor)

    def _refusal(self, code: str, file: str | None = None) -> Refused:
        return Refused(_REFUSALS[code](self._settings.language(), file=file or self._path), code)
