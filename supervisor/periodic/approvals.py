"""The periodic task that announces requests for approval, and tidies up after them."""

from functools import partial

from ingress.inbox import approvals as stored
from ingress.inbox import erasures
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts, approvals, notify, resolve
from ingress.operations.notify import NotTold
from ingress.platform import clock, log
from ingress.platform.home import Home
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import OperatorText
from ingress.process import Process

_REQUEST = OperatorText(
    "{summary}. Decide it under Approvals in the dashboard ({id}); a reply here approves nothing."
)


async def process_approvals(process: Process) -> None:
    inbox, settings = process.inbox, process.settings
    inbox.now = clock.now()
    if erasures.pending(inbox):
        await run_in_thread(_erase_closed, process.home)
    if approvals.lapsed(inbox):
        await process.writer.submit(approvals.sweep)
    if not (due := alerts.approval_notices_due(inbox)):
        return
    tell, language = notify.channel(settings, settled=True), settings.language()
    for approval in due:
        await process.writer.submit(partial(alerts.begin_approval_notice, approval=approval))
        try:
            if tell:
                # The note is left out, because an AI employee may have written it.
                await run_in_thread(tell, _REQUEST(language, **approvals.card(approval, language)))
        except NotTold as error:
            log.warning("alert_not_sent", cause=str(error))
            if not error.doubt:
                continue
        await process.writer.submit(partial(stored.mark_pushed, approval_id=approval.id))


def _erase_closed(home: Home) -> None:
    with Inbox(home) as inbox:
        resolve.erase_closed(inbox)
