"""The periodic task that asks LINE for each account's Push quota."""

import time
from functools import partial

from ingress.inbox import quotas
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts, quota
from ingress.platform.threads import run_in_thread
from ingress.process import Process

_QUOTA_SECONDS = 300
# The first poll is delayed, so that a service that keeps restarting does not keep calling LINE.
_FIRST_QUOTA_SECONDS = 20


class Quotas:
    def __init__(self) -> None:
        self._due_at = time.monotonic() + _FIRST_QUOTA_SECONDS

    async def __call__(self, process: Process) -> None:
        if time.monotonic() >= self._due_at:
            await poll_quotas(process)
            self._due_at = time.monotonic() + _QUOTA_SECONDS


async def poll_quotas(process: Process) -> None:
    view = process.settings.latest()
    for account in view.accounts.usable if view.intake.enabled else ():
        if found := await run_in_thread(quota.ask, view.client(account)):
            await process.writer.submit(
                partial(_note_quota, account=account.name, limit=found[0], used=found[1])
            )


def _note_quota(inbox: Inbox, account: str, limit: int | None, used: int) -> None:
    alerts.note_quota(inbox, quotas.store(inbox, account, limit, used))
