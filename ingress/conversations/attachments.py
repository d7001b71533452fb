"""Attachments on disk, at agents/<id>/attachments/<chat>/<message id>.<type>.

An employee may write in its own folder, so no link in there is ever followed.
"""

import mimetypes
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import requests

from ingress.inbox.lifecycle import Reason
from ingress.line.api import Client
from ingress.line.tokens import TokenRefused
from ingress.line.webhook import LineEvent, string
from ingress.platform import log, transport
from ingress.platform.home import Home

MAX_BYTES = 20 << 20
_MESSAGE_ID = re.compile(r"[\w-]{1,100}", re.ASCII)
_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,10}")
_CONTENT_RANGE = re.compile(r"bytes \d+-\d+/(\d{1,18})", re.ASCII)
# The last bytes of a whole JPEG and of a whole PNG.
_IMAGE_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")


class NotFetched(Exception):
    def __init__(
        self, detail: str, reason: Reason = Reason.ATTACHMENT_UNAVAILABLE, *, passing: bool = False
    ) -> None:
        super().__init__(detail)
        self.reason = reason
        self.passing = passing


def fetch(client: Client, event: LineEvent, employee_folder: Path, chat: str) -> tuple[Path, str]:
    """Stream the content to its file. Returns the path and the media type."""
    too_large = NotFetched(f"over {MAX_BYTES >> 20} MiB", Reason.ATTACHMENT_TOO_LARGE)
    if not _MESSAGE_ID.fullmatch(event.message_id):
        raise NotFetched("the message has no usable id")
    size = event.message.get("fileSize")
    if not isinstance(size, int) or size < 0:
        size = None
    elif size > MAX_BYTES:
        raise too_large
    with client.content(event.message_id) as response:
        if response.status_code == 401:
            raise TokenRefused
        if (status := response.status_code) != 200:
            raise NotFetched(f"HTTP {status}", passing=200 < status < 300 or status == 429 or status >= 500)
        media_type = _media_type(response)
        suffix = Path(string(event.message, "fileName")).suffix
        name = event.message_id + (
            suffix if _SUFFIX.fullmatch(suffix) else mimetypes.guess_extension(media_type) or ""
        )
        with _folder(employee_folder, "attachments", chat, create=True) as folder:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
            try:
                with open(name, "xb", opener=partial(os.open, mode=0o600, dir_fd=folder)) as file:
                    for chunk in _whole(response, size):
                        if file.tell() + len(chunk) > MAX_BYTES:
                            raise too_large
                        file.write(chunk)
            except BaseException:
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=folder)
                raise
    return employee_folder / "attachments" / chat / name, media_type


def fetch_image(client: Client, message_id: str) -> tuple[bytes, str] | None:
    """Into memory only, with its media type. None if the message is no image, or LINE does not give it."""
    if _MESSAGE_ID.fullmatch(message_id):
        with suppress(transport.NotSent, transport.Interrupted), client.content(message_id) as response:
            if response.status_code == 200 and (media_type := _media_type(response)).startswith("image/"):
                return transport.read(response, MAX_BYTES), media_type
    return None


def _media_type(response: requests.Response) -> str:
    return response.headers.get("Content-Type", "application/octet-stream").partition(";")[0].strip()


def _whole(response: requests.Response, size: int | None) -> Iterator[bytes]:
    """The body in chunks. After the last one, raises unless something shows that it is the whole file."""
    if size is None and (part := _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))):
        size = int(part[1])
    known_end = transport.has_known_end(response)
    received, ending = 0, b""
    for chunk in transport.chunks(response):
        received, ending = received + len(chunk), (ending + chunk[-8:])[-8:]
        yield chunk
    if size is not None:
        if received < size:
            raise NotFetched(f"only {received} of {size} bytes came", passing=True)
    elif not received:
        raise NotFetched("the download is empty", passing=True)
    elif not (known_end or ending.endswith(_IMAGE_ENDINGS)):
        raise NotFetched("the download has no length, and may have been cut short", passing=True)


def read(employee_folder: Path, chat: str, name: str) -> bytes:
    with _folder(employee_folder, "attachments", chat) as folder:
        # Without O_NONBLOCK, a pipe in the file's place would hang the turn.
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    with os.fdopen(descriptor, "rb") as file:
        return file.read(MAX_BYTES) or b""


def erase(home: Home, chat: str, message_ids: set[str]) -> None:
    for found in home.agents.glob(f"*/attachments/{chat}"):
        _remove(found, lambda name, _: name.partition(".")[0] in message_ids)


def erase_conversation(employee_folder: Path, chat: str) -> None:
    _remove(employee_folder / "attachments" / chat, lambda _name, _facts: True)


def erase_if_newer(employee_folder: Path, path: str, since: float) -> bool:
    """Erase any file of the employee's that was written after that time. Returns whether it is gone."""
    *parents, name = Path(path).parts
    try:
        with _folder(employee_folder, *parents) as folder:
            # A file's time comes from a coarser clock than ours.
            if os.stat(name, dir_fd=folder, follow_symlinks=False).st_mtime < since - 0.02:
                return False
            os.unlink(name, dir_fd=folder)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def expire(home: Home, before: float) -> None:
    for found in home.agents.glob("*/attachments/*"):
        _remove(found, lambda _, facts: facts.st_mtime < before)


def _remove(chat_folder: Path, chosen: Callable[[str, os.stat_result], bool]) -> None:
    employee_folder = chat_folder.parents[1]
    try:
        with _folder(employee_folder, "attachments", chat_folder.name) as folder:
            for name in os.listdir(folder):  # noqa: PTH208 (a descriptor)
                facts = os.stat(name, dir_fd=folder, follow_symlinks=False)
                if not stat.S_ISDIR(facts.st_mode) and chosen(name, facts):
                    os.unlink(name, dir_fd=folder)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except PermissionError:
        # One folder that its employee has locked must not keep everything else from being erased.
        log.warning("attachments_not_erased", agent=employee_folder.name, folder=chat_folder.name)


@contextmanager
def _folder(root: Path, *names: str, create: bool = False) -> Iterator[int]:
    with ExitStack() as opened:
        opened.callback(os.close, folder := os.open(root, os.O_DIRECTORY))
        for name in names:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)
            opened.callback(os.close, folder := os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder))
        yield folder
