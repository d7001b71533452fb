"""What every child of the supervisor is given, and what it builds for itself."""

from typing import NamedTuple

from ingress.config.settings import Settings
from ingress.delivery.notices import Notices
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.writer import Writer
from ingress.platform.registry import ProcessEntry, ProcessRegistry


class ProcessContext(NamedTuple):
    """What a child inherits from the supervisor. None of it is unsafe across a fork."""

    settings: Settings
    registry: ProcessRegistry
    entry: ProcessEntry


class Process:
    """Make it on the running event loop, and use its writer and inbox only there."""

    def __init__(self, context: ProcessContext, *, urgent: bool = False) -> None:
        self.settings, self.registry, self.entry = context
        self.home = self.settings.home
        self.inbox = Inbox(self.home, urgent=urgent, even_if_moved=True)
        # Open the lock files now, while the home exists. If it is moved later, a write must still raise
        # Moved.
        self.inbox.lock  # noqa: B018
        self.inbox.notify = self.registry.wake
        self.writer = Writer(self.inbox, self.entry)
        self.notices = Notices(self.writer, self.settings)
        self.entry.register()
