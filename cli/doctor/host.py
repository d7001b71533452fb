"""The home's files, its disk and databases, and the service itself."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import apsw

from cli.common import local_time
from cli.doctor.finding import Finding
from ingress.config.settings import Settings
from ingress.inbox import integrity
from ingress.inbox.storage.connection import Inbox
from ingress.operations import reports
from ingress.operations.backup import archives, databases, marker, moving
from ingress.platform import clock, disk, instance, sqlite
from ingress.platform.digests import short
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_LOW_BYTES = 4 * disk.RESERVE_BYTES

_RUNNING = Finding("service", "ok", OperatorText("running, on {home}"))
_STOPPED = Finding(
    "service",
    "warning",
    OperatorText("not running, on {home}"),
    OperatorText("sudo systemctl start duduclaw, or duduclaw run"),
)
_PRIVATE = Finding("permissions", "ok", OperatorText("private to the service's user"))
_EXPOSED = Finding(
    "permissions",
    "problem",
    OperatorText("other users have access to {paths}"),
    OperatorText("chmod 700 {home}"),
)
_INACCESSIBLE = Finding(
    "permissions",
    "problem",
    OperatorText("the service cannot use {paths}"),
    OperatorText("sudo chown -R --reference={home} {home} && sudo chmod -R u+rwX {home}"),
)
_ENOUGH_SPACE = Finding("disk", "ok", OperatorText("{megabytes} MB free"))
_LOW_SPACE = Finding(
    "disk",
    "warning",
    OperatorText("{megabytes} MB free; with none, webhooks get 503"),
    OperatorText("free some: old copies in backups/ and restore/ can go, or lower retention_days"),
)
_SOUND = Finding("database", "ok", OperatorText("{name} is sound"))
_DAMAGED = Finding(
    "database",
    "problem",
    OperatorText("{name}: {cause}"),
    OperatorText("if it is damaged, go back to the latest backup: duduclaw restore FILE"),
)
_UNREADABLE = Finding(
    "database",
    "problem",
    OperatorText("{name}: the payload or the saved answer of {count} event(s) is damaged: {ids}"),
    OperatorText("see duduclaw ops channel-ingress show <id>, close each of them, and check the disk"),
)
_BLOCKED = Finding(
    "inbox",
    "warning",
    OperatorText("{count} chat(s) wait for an operator"),
    OperatorText("duduclaw status lists them"),
)
_LEFT_OVER = Finding(
    "backup",
    "note",
    OperatorText("a restore or an upgrade kept copies, which may hold messages"),
    OperatorText("once you are sure that you need none: rm -r {paths}"),
)
_RETIRED = Finding(
    "backup",
    "problem",
    OperatorText("this home has moved to another host, and no longer starts"),
    OperatorText(
        "if its archive was never started, delete channel_ingress.moved in the home to undo the move"
    ),
)
_RESTORED = Finding(
    "backup",
    "note",
    OperatorText("this data is from a backup, and its waiting events will be held"),
    OperatorText("start or restart the service, then see duduclaw status"),
)
_BACKED_UP = Finding("backup", "ok", OperatorText("the latest scheduled one is of {at}"))
_OVERDUE = Finding(
    "backup",
    "warning",
    OperatorText("the schedule is on, and there is no recent backup"),
    OperatorText("keep the service running, and look for backup_failed in its log"),
)
_UNSCHEDULED = Finding(
    "backup",
    "note",
    OperatorText("there is no backup schedule"),
    OperatorText("set schedule_enabled = true in [backup], or run duduclaw export regularly"),
)


def service(settings: Settings) -> Iterator[Finding]:
    yield (_RUNNING if instance.is_running(settings.home) else _STOPPED)(home=settings.home.root)


def permissions(settings: Settings) -> Iterator[Finding]:
    """Check the files' permissions. Even under sudo, the command has become the service's user by now."""
    home = settings.home
    written = [home.root, home.run, home.backups, home.restore, home.audit, *home.root.glob("*.db*")]
    read = [home.config, home.access, home.agents, home.relay_key]
    with suppress(OSError):
        written += [*home.run.glob("*"), *filter(Path.is_dir, home.agents.glob("*"))]
        read += [*home.agents.glob("*/agent.toml"), *home.agents.glob("*/SOUL.md"), *home.presets.glob("*/*")]
    # Path.exists may raise for a folder that cannot be entered, and os.path.exists does not.
    inaccessible = [
        path
        for paths, access in ((written, os.R_OK | os.W_OK), (read, os.R_OK))
        for path in paths
        if os.path.exists(path) and not os.access(path, access)  # noqa: PTH110
    ]
    mode = home.root.stat().st_mode
    exposed = [home.root] if mode & (stat.S_IWGRP | stat.S_IWOTH) else []
    if mode & (stat.S_IXGRP | stat.S_IXOTH):
        secrets = filter(os.path.exists, dict.fromkeys([*read, *written[4:]]))
        exposed += [path for path in secrets if path.is_file() and path.stat().st_mode & 0o066]
    for finding, paths in ((_INACCESSIBLE, inaccessible), (_EXPOSED, exposed)):
        if paths:
            named = ", ".join(str(path.relative_to(home.root)) for path in paths[:5])
            yield finding(paths=named, home=shlex.quote(str(home.root)))
    if not (inaccessible or exposed):
        yield _PRIVATE


def disk_space(settings: Settings) -> Iterator[Finding]:
    free = shutil.disk_usage(settings.home.root).free
    finding = _ENOUGH_SPACE if free >= _LOW_BYTES else _LOW_SPACE
    yield (finding._replace(level="problem") if free < disk.RESERVE_BYTES else finding)(megabytes=free >> 20)


def database_files(settings: Settings) -> Iterator[Finding]:
    home = settings.home
    for path, migrations in databases.of(home).items():
        if os.path.lexists(path):
            fault = "it is a symbolic link" if path.is_symlink() else databases.fault(path, migrations)
        elif not (fault := sqlite.orphaned_wal(path)):
            if path != home.inbox or not instance.is_running(home):
                continue
            fault = "it is missing, although the service is running"
        if fault:
            yield _DAMAGED(name=path.name, cause=fault)
        elif path == home.inbox:
            yield from _inbox_contents(settings)
        else:
            yield _SOUND(name=path.name)


def _inbox_contents(settings: Settings) -> Iterator[Finding]:
    name, damaged, blocked = settings.home.inbox.name, [], 0
    try:
        # An inbox with an older schema cannot be read until the service has upgraded it.
        with suppress(Refused), Inbox(settings.home, read_only=True) as inbox:
            damaged = list(integrity.unreadable(inbox))
            blocked = reports.summary(inbox, settings)["blocked_chats"]
    except apsw.Error as error:
        yield _DAMAGED(name=name, cause=error)
        return
    if damaged:
        yield _UNREADABLE(name=name, count=len(damaged), ids=", ".join(map(short, damaged[:5])))
    else:
        yield _SOUND(name=name)
    if blocked:
        yield _BLOCKED(count=blocked)


def backups(settings: Settings) -> Iterator[Finding]:
    home = settings.home
    if home.retired_marker.exists():
        yield _RETIRED
    if (marker.is_from_backup(home) and moving.must_park_events(home, home)) or marker.pending(home):
        yield _RESTORED
    if kept := sorted([*home.restore.glob("replaced-*"), *home.root.glob("*.db.schema-*")]):
        yield _LEFT_OVER(paths=shlex.join(map(str, kept)))
    schedule = settings.latest().config.backup
    latest = max((taken_at for taken_at, _ in archives.stored_archives(home, "scheduled")), default=0)
    if not schedule.schedule_enabled:
        yield _UNSCHEDULED
    elif clock.now() - latest > (schedule.interval_hours + 1) * 3600:
        yield _OVERDUE
    else:
        yield _BACKED_UP(at=local_time(latest))
