"""When the disk counts as nearly full."""

import shutil
from pathlib import Path

# Room for some hundred thousand more events, and for the WAL.
RESERVE_BYTES = 256 << 20


def nearly_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < RESERVE_BYTES
