"""What every child of the supervisor is given, and builds for itself."""

from typing import NamedTuple

from ingress.config.settings import Settings
from ingress.delivery.notices import Notices
from ingress.delivery.sender import Courier
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.writer import Writer
from ingress.platform.registry import Board, Seat


class Birthright(NamedTuple):
    """All that may cross a fork."""

    settings: Settings
    board: Board
    seat: Seat


class Process:
    """Make it on the running event loop, and use its writer and inbox only there."""

    def __init__(self, given: Birthright, *, urgent: bool = False) -> None:
        self.settings, self.board, self.seat = given
        self.home = self.settings.home
        self.inbox = Inbox(self.home, urgent=urgent, even_if_moved=True)
        # Opened now, while the home is there: a write must not fail on the way to its refusal.
        self.inbox.lock  # noqa: B018
        self.inbox.ring = self.board.wake
        self.writer = Writer(self.inbox, self.seat)
        self.courier = Courier(self.writer, self.settings)
        self.notices = Notices(self.writer, self.settings)
        self.seat.take()
