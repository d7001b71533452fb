"""What happens to the home before any child exists: a pending restore, and opening the inbox."""

from collections.abc import Callable

import apsw

from ingress.config.settings import Settings
from ingress.conversations import history
from ingress.inbox import identity, restored
from ingress.inbox.storage.connection import Inbox
from ingress.operations.backup import databases, leftovers, marker, moving
from ingress.platform import log, sqlite
from ingress.platform.errors import Refused
from ingress.platform.home import Home


def swap(settings: Settings) -> None:
    """Finish a pending restore. Raises Refused if the home that results may not run."""
    if marker.pending(settings.home):
        # Imported here, so that an ordinary start does not load it.
        from ingress.operations.backup import swapping

        if (pinned := identity.pinned(settings.home)) and pinned.home_moved():
            raise Refused(f"{settings.home.root} was replaced while the service ran: start the service again")
        identity.unpin(settings.home)
        outcome = swapping.finish(settings.home, settings.language())
        if "error" in outcome:
            log.warning("restore_abandoned", cause=outcome["error"])
        else:
            (log.warning if outcome["left_waiting"] else log.info)("restore_applied", **outcome)
    moving.refuse_if_retired(settings.home, settings.language())


def prepare_inbox(home: Home, tick: Callable[[], None]) -> None:
    """Migrate or refuse the inbox before anything is forked, and bind the children to its files."""
    databases.refuse_orphaned_wals(home)
    leftovers.remove(home)
    existed = home.inbox.exists()
    # The connection is closed again, because a SQLite connection must not cross a fork.
    with Inbox(home) as inbox:
        identity.pin(home)
        if not existed:
            log.info("inbox_created")
        park_restored_events(inbox, tick)
    _upgrade_history(home)


def _upgrade_history(home: Home) -> None:
    """Done here so that the workers do not all try at once. Webhooks are accepted even if it fails."""
    try:
        if home.sessions.exists():
            sqlite.connect(home.sessions, history.MIGRATIONS).close()
    except (Refused, apsw.Error) as error:
        log.failure("history_not_opened", error)


def park_restored_events(inbox: Inbox, tick: Callable[[], None]) -> None:
    """Park the events of a restored inbox.

    The marker is removed last, so an interrupted start repeats this.
    """
    if marker.is_from_backup(inbox.home) and not moving.claim_first_start(inbox.home):
        count = 0
        for status in restored.AT_RISK:
            after_seq: int | None = 0
            while after_seq is not None:
                with inbox.transaction():
                    parked, after_seq = restored.park(inbox, status, after_seq)
                count += parked
                tick()
        with inbox.transaction():
            restored.void_the_rest(inbox)
        log.info("restore_held", count=count)
    try:
        marker.drop(inbox.home)
    except OSError as error:
        raise Refused(f"{inbox.home.restore_marker.name} cannot be removed: {error.strerror}") from None
