"""Moving a service to a new host with `export --final`.

The old home is retired before its archive gets its name, so the two can never both answer. The archive's
events therefore need not be parked, but only on the archive's first start in a home.
"""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ingress.operations.backup import marker
from ingress.platform import instance
from ingress.platform.errors import Refused
from ingress.platform.home import Home, write_private
from ingress.platform.translations import Language, OperatorText

_FINAL = "This home has moved with `duduclaw export --final` ({move_id}).\n"
_MOVE_ID = re.compile(rb"--final` \(([0-9a-f]{32})\)")

_RUNNING = OperatorText(
    "--final needs a stopped service: run `systemctl disable --now duduclaw.socket duduclaw` first"
)
_NOT_STARTED = OperatorText(
    "this data has just come from a backup: start the service once before `export --final`"
)
_RETIRED = OperatorText(
    "this home has moved to another host with `export --final`, and running both would answer customers "
    "twice. If its archive has not been started anywhere, delete {path} to undo the move. If it has, "
    "export from that host and restore here"
)


@contextmanager
def stopped_for_export(home: Home, language: Language) -> Iterator[bytes]:
    """Keeps the service from starting meanwhile. Gives the marker to put in the archive."""
    try:
        lock = instance.claim(home)
    except Refused as error:
        raise Refused(_RUNNING(language), error.code) from None
    try:
        refuse_if_retired(home, language)
        if marker.is_from_backup(home):
            raise Refused(_NOT_STARTED(language), "restore_not_held")
        yield _FINAL.format(move_id=uuid.uuid4().hex).encode()
    finally:
        os.close(lock)


def retire(home: Home, final_marker: bytes) -> None:
    write_private(home.retired_marker, final_marker)
    # If the move is undone, this home goes on, and the archive becomes an ordinary backup of it.
    if record := _use_record(home, home.retired_marker):
        write_private(record, b"")


def refuse_if_retired(home: Home, language: Language) -> None:
    if home.retired_marker.exists():
        raise Refused(_RETIRED(language, path=home.retired_marker), "home_retired")


def allow_return(home: Home, incoming: Home) -> None:
    """A home that is still retired has not run since, so it may take its own final archive back."""
    record = _use_record(home, incoming.restore_marker)
    if record and record == _use_record(home, home.retired_marker):
        record.unlink(missing_ok=True)


def must_park_events(home: Home, incoming: Home) -> bool:
    """Whether the unpacked archive is an ordinary one, or a final one that this home has already run on."""
    record = _use_record(home, incoming.restore_marker)
    return record is None or record.exists()


def claim_first_start(home: Home) -> bool:
    """True only once for each final archive: after that, this home may have answered its events."""
    record = _use_record(home, home.restore_marker)
    if record is None or record.exists():
        return False
    home.restore.mkdir(mode=0o700, exist_ok=True)
    write_private(record, b"")
    return True


def _use_record(home: Home, marker_file: Path) -> Path | None:
    """The file that says this home has run on that marker's data. It is in a folder that restores keep."""
    with suppress(OSError):
        if found := _MOVE_ID.search(marker_file.read_bytes()):
            return home.restore / f"used-{found[1].decode()}"
    return None
