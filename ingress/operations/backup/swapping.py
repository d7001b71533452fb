"""Putting an archive's files in the place of the home's.

The name of one folder in restore/ records how far that has got, so any start can finish it:

    scratch    being unpacked and checked; nothing else has been touched
    staged     complete, and the marker is written
    leaving    the home's own files are moving to restore/replaced
    arriving   the archive's files are moving into the home
"""

import shutil
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import apsw
import orjson

from ingress.inbox import restored
from ingress.inbox.storage.connection import Inbox
from ingress.operations import audit
from ingress.operations.backup import contents, databases, leftovers, marker, moving, unpacking
from ingress.operations.backup.work_area import Progress, work_area
from ingress.platform import clock
from ingress.platform.errors import Refused
from ingress.platform.home import Home, sync_folder, write_private
from ingress.platform.translations import Language, OperatorText

Outcome = dict[str, Any]

_TIMEOUT_SECONDS = 10

_PENDING = OperatorText("a restore is not finished yet: starting the service finishes it")
_NO_MARKER = OperatorText(
    "the marker {name} cannot be written ({cause}), so the restore was abandoned and nothing has changed"
)
_IN_USE = OperatorText(
    "another program has {name} open, so the restore was abandoned and nothing has changed"
)
_FAILED = OperatorText("the restore cannot be staged ({cause}); nothing has changed")
_STUCK = OperatorText(
    "the restore stopped half-way: {cause}. Mend that, and starting the service finishes it"
)


def refuse_if_pending(home: Home, language: Language) -> None:
    if marker.pending(home):
        raise Refused(_PENDING(language), "restore_pending")


def stage(home: Home, language: Language, file: BinaryIO, actor: str, progress: Progress | None) -> None:
    """Unpack and check an archive. A running service notices the staged restore, and restarts with it."""
    try:
        with work_area(home, language, progress) as area:
            refuse_if_pending(home, language)
            unpacking.unpack(area, file)
            moving.allow_return(home, incoming := Home(area.scratch))
            if moving.must_park_events(home, incoming):
                write_private(incoming.restore_marker, marker.TEXT)
            _announce(home, language)
            (home.restore / "outcome").unlink(missing_ok=True)
            area.scratch.rename(home.restore / "staged")
            sync_folder(home.restore)
    except OSError as error:
        raise Refused(_FAILED(language, cause=error.strerror), "restore_failed") from None
    audit.record(home, "backup_restore_staged", severity="warning", actor=actor)


def finish(home: Home, language: Language) -> Outcome:
    """Do the pending restore. The caller holds the instance lock, and has no database open."""
    try:
        with ExitStack() as stack:
            return _swap(home, language, stack)
    except OSError as error:
        raise Refused(
            _STUCK(language, cause=f"{error.filename}: {error.strerror}"), "restore_stuck"
        ) from None


def outcome(home: Home) -> Outcome:
    """Of the latest restore: `replaced`, `left_waiting` and `holds_events`, or else `error`."""
    found: Outcome = orjson.loads((home.restore / "outcome").read_bytes())
    return found


def _announce(home: Home, language: Language) -> None:
    try:
        marker.announce(home)
    except OSError as error:
        said = _NO_MARKER(language, name=home.restore_marker.name, cause=error.strerror)
        raise Refused(said, "marker_unwritable") from None


def _swap(home: Home, language: Language, stack: ExitStack) -> Outcome:
    staged, leaving, arriving = (home.restore / name for name in ("staged", "leaving", "arriving"))
    if staged.exists():
        left_waiting = _waiting(home)
        try:
            _wait_until_alone(home, language, stack)
            _announce(home, language)
        except Refused as error:
            return _abandon(home, staged, str(error))
        kept = home.restore / f"replaced-{datetime.fromtimestamp(clock.now(), UTC):%Y%m%dT%H%M%S.%fZ}"
        holds_events = moving.must_park_events(home, Home(staged))
        _record(home, {"replaced": str(kept), "left_waiting": left_waiting, "holds_events": holds_events})
        _rename(staged, leaving)
    kept = home.restore / Path(outcome(home)["replaced"]).name
    if leaving.exists():
        kept.mkdir(mode=0o700, exist_ok=True)
        # Going back to these files is a restore too.
        write_private(Home(kept).restore_marker, marker.TEXT)
        for path in sorted(home.root.iterdir()):
            if not contents.is_host_only(home, path.name) and path != home.restore_marker:
                path.rename(kept / path.name)
        sync_folder(kept)
        sync_folder(home.root)
        _rename(leaving, arriving)
    if (theirs := Home(arriving).restore_marker).exists():
        _rename(theirs, home.restore_marker)
    for path in sorted(arriving.iterdir()):
        path.rename(home.root / path.name)
    sync_folder(home.root)
    audit.record(home, "backup_restored", severity="warning", **outcome(home))
    arriving.rmdir()
    sync_folder(home.restore)
    return outcome(home)


def _wait_until_alone(home: Home, language: Language, stack: ExitStack) -> None:
    give_up_at = clock.steady() + _TIMEOUT_SECONDS
    while True:
        with ExitStack() as locks:
            if (in_use := databases.lock_exclusively(home, locks)) is None:
                stack.enter_context(locks.pop_all())
                return
        if clock.steady() > give_up_at:
            raise Refused(_IN_USE(language, name=in_use.name))
        time.sleep(0.05)


def _waiting(home: Home) -> int | None:
    """The number of unfinished events in the inbox that is about to be replaced. None if it is damaged."""
    with suppress(Refused, apsw.Error), closing(Inbox(home, read_only=True)) as inbox:
        return restored.waiting(inbox)
    return None


def _abandon(home: Home, staged: Path, error: str) -> Outcome:
    _record(home, {"error": error})
    # Rename it first, so that a half-erased folder is never taken for a complete one.
    shutil.rmtree(discarded := home.restore / leftovers.DISCARDED, ignore_errors=True)
    _rename(staged, discarded)
    shutil.rmtree(discarded, ignore_errors=True)
    if not marker.is_from_backup(home):
        marker.drop(home)
    audit.record(home, "backup_restore_abandoned", severity="warning", error=error)
    return outcome(home)


def _record(home: Home, result: Outcome) -> None:
    write_private(home.restore / "outcome", orjson.dumps(result))


def _rename(old: Path, new: Path) -> None:
    old.rename(new)
    sync_folder(new.parent)
