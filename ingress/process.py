"""What every child of the supervisor is given, and builds for itself."""

from typing import NamedTuple

from ingress.config.settings import Settings
from ingress.delivery.notices import Notices
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.writer import Writer
from ingress.platform.registry import ProcessEntry, ProcessRegistry


class ProcessContext(NamedTuple):
    """All that may cross a fork."""

    settings: Settings
    registry: ProcessRegistry
    entry: ProcessEntry


class Process:
    """Make it on the running event loop, and use its writer and inbox only there."""

    def __init__(self, context: ProcessContext, *, urgent: bool = False) -> None:
        self.settings, self.registry, self.entry = context
        self.home = self.settings.home
        self.inbox = Inbox(self.home, urgent=urgent, even_if_moved=True)
        # Opened now, while the home is there: a write must not fail on the way to its refusal.
        self.inbox.lock  # noqa: B018
        self.inbox.notify = self.registry.wake
        self.writer = Writer(self.inbox, self.entry)
        self.notices = Notices(self.writer, self.settings)
        self.entry.register()
