"""The folder that holds one service's settings and data."""

import fcntl
import os
import tempfile
from pathlib import Path


class Home:
    def __init__(self, root: Path) -> None:
        self.given_path = root.expanduser().absolute()
        self.root = root = self.given_path.resolve()
        self.config = root / "config.toml"
        self.access = root / "access.toml"
        self.agents = root / "agents"
        self.presets = root / "presets"
        self.agent_resolved = root / "agent_resolved"
        self.inbox = root / "channel_ingress.db"
        self.users = root / "users.db"
        self.sessions = root / "sessions.db"
        self.audit = root / "security_audit.jsonl"
        self.restore_marker = root / "channel_ingress.restored"
        self.retired_marker = root / "channel_ingress.moved"
        self.relay_key = root / "relay_device_key"
        self.backups = root / "backups"
        # A restore that is being prepared, and the files that earlier restores replaced.
        self.restore = root / "restore"
        # Locks and sockets, which are not backed up.
        self.run = root / "run"
        # What alerts and notices need of each employee, for a start at which its own file cannot be read.
        self.last_known = self.run / "employees.json"

    @classmethod
    def find(cls) -> "Home":
        return cls(Path(os.environ.get("DUDUCLAW_HOME") or "~/.duduclaw"))

    @property
    def half_restored(self) -> bool:
        """Whether some of its files are the old ones, or missing. See operations/backup/swapping.py."""
        return any((self.restore / name).exists() for name in ("leaving", "arriving"))

    def open_run_file(self, name: str) -> int:
        self.run.mkdir(mode=0o700, exist_ok=True)
        return os.open(self.run / name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def write_private(path: Path, data: bytes) -> None:
    """Replace a file, durably and all at once, with one that only its owner can read."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    sync_folder(path.parent)


def lock_folder(folder: Path, kind: int = fcntl.LOCK_EX) -> int | None:
    """The descriptor that holds the lock, or None if another has it.

    The lock is on the folder itself, because a lock file could be deleted while it is held.
    """
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
