"""What happens to the databases after the last child has stopped."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import apsw

from ingress.conversations import erasure, history
from ingress.inbox import identity, unsend
from ingress.inbox.storage.connection import MIGRATIONS as INBOX_MIGRATIONS
from ingress.inbox.storage.connection import Inbox, Moved
from ingress.operations import resolve, users
from ingress.platform import log, sqlite
from ingress.platform.errors import Refused
from ingress.platform.home import Home

_FAILURES = (OSError, apsw.Error, Refused)


def finish_erasing(home: Home) -> None:
    """Leave no erased text on the disk, since nothing else will remove it while the service is down."""
    if (pinned := identity.pinned(home)) and not pinned.may_checkpoint():
        log.failure("checkpoint_failed", Moved(), database=home.inbox.name)
        return
    identity.unpin(home)
    try:
        with Inbox(home) as inbox:
            _erase_unsent(inbox)
            resolve.erase_closed(inbox)
    except _FAILURES as error:
        log.failure("erasure_put_off", error)
    _empty_wal(home.inbox, INBOX_MIGRATIONS)
    _empty_wal(home.sessions, history.MIGRATIONS)
    _empty_wal(home.users, users.MIGRATIONS)


def _erase_unsent(inbox: Inbox) -> None:
    # No process is left, so not even an event that is still marked as running can make another copy.
    while unsent := [found[:2] for found in unsend.to_erase(inbox)]:
        erasure.erase(inbox.home, unsent)
        with inbox.transaction():
            for chat, message_id in unsent:
                unsend.mark_erased(inbox, chat, message_id)


def _empty_wal(path: Path, migrations: Sequence[str]) -> None:
    if not path.exists():
        return
    try:
        with closing(sqlite.connect(path, migrations)) as connection:
            connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
    except _FAILURES as error:
        log.failure("checkpoint_failed", error, database=path.name)
