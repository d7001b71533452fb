"""The files that answers have named with 📎DELIVER."""

from pathlib import Path

from gateway.admin.dashboard.visit import NEWEST, Answer, Attachment, Page, Visit
from ingress.conversations.delivered_files import open_inside
from ingress.inbox import downloads
from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_PAGE = 100
_GONE = OperatorText("that file is no longer a regular file in the employee's folder")


def show(visit: Visit) -> Answer:
    found = downloads.page(visit.context.inbox, visit.number("before", NEWEST), _PAGE + 1)
    return Page("files", files=found[:_PAGE], before=found[_PAGE - 1].id if found[_PAGE:] else None)


def download(visit: Visit) -> Answer:
    if not (entry := downloads.get(visit.context.inbox, visit.number("id"))):
        raise visit.not_found()
    # Checked again: the employee may have put a link in its place since.
    if not (opened := open_inside(visit.context.home.agents / entry.agent, entry.path)):
        raise Refused(_GONE(visit.context.language), "not_found")
    return Attachment(mask_ids(Path(entry.path).name), opened[1])
