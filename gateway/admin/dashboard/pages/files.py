"""The files that answers have named with 📎DELIVER."""

import os
from pathlib import Path
from typing import BinaryIO

from gateway.admin.dashboard.views import Attachment, Page, PageRequest, Result
from ingress.conversations.delivered_files import open_inside, sha256
from ingress.inbox import downloads
from ingress.inbox.downloads import Download
from ingress.inbox.storage.connection import Inbox
from ingress.operations import paging
from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_PAGE = 100
_REPLACED = OperatorText("the employee has written another file under that name since, so this one is gone")
_GONE = OperatorText("that file is no longer a regular file in the employee's folder")


def show(request: PageRequest) -> Result:
    found = downloads.page(request.context.inbox, request.before(), _PAGE + 1)
    files, before = paging.split(found, _PAGE, lambda file: file.id)
    return Page("files", files=files, before=before)


def download(request: PageRequest) -> Result:
    if not (entry := downloads.get(request.context.inbox, request.number("id"))):
        raise request.not_found()
    # The path is checked again, because the employee may have replaced the file with a symbolic link.
    if not (opened := open_inside(request.context.home.agents / entry.agent, entry.path)):
        raise Refused(_GONE(request.context.language), "not_found")
    if not _is_as_delivered(request.context.inbox, entry, opened[1]):
        opened[1].close()
        raise Refused(_REPLACED(request.context.language), "not_found")
    return Attachment(mask_ids(Path(entry.path).name), opened[1])


def _is_as_delivered(inbox: Inbox, entry: Download, file: BinaryIO) -> bool:
    if os.fstat(file.fileno()).st_size != entry.bytes:
        return False
    # A file that was recorded under schema 1 has no digest.
    return sha256(file) == entry.sha256 if entry.sha256 else downloads.is_latest_of_its_name(inbox, entry)
