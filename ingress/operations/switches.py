"""Pausing and resuming: one key of config.toml, changed with the rest of the file left as it is."""

import time
from collections.abc import Callable

from ingress.config import editing, environment, schema
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import lookup
from ingress.inbox.storage.connection import Inbox
from ingress.operations import account_pauses
from ingress.platform import instance
from ingress.platform.errors import Refused
from ingress.platform.home import write_private
from ingress.platform.translations import OperatorText

_POLL_SECONDS = 0.05
_VARIABLE = f"{environment.CONFIG}CHANNEL_INGRESS__LINE_PAUSED"
_RESUMED = OperatorText("the pause was lifted while waiting")


def set_paused(settings: Settings, paused: bool) -> bool:
    """Returns whether that changed anything."""
    settings.latest().intake  # noqa: B018 (names what is wrong with a file that cannot be edited)
    if environment.sets(environment.of(settings.home), _VARIABLE):
        raise Refused(f"the environment sets {_VARIABLE}: start the service without it")
    # config.toml may be a symbolic link, which must not be replaced by a file.
    path = settings.home.config.resolve()
    try:
        data = path.read_bytes()
        if (edited := _edited(data, paused)) is None:
            return False
        write_private(path, edited)
    except OSError as error:
        raise Refused(f"config.toml cannot be changed: {error.strerror}") from None
    return True


def wait_until_idle(settings: Settings, account: str | None, tell: Callable[[int], object]) -> None:
    """Return once no turn of the paused account, or of the paused service, is running and none can start.

    `tell` is called with the number that are left.
    """
    if not instance.is_running(settings.home):
        return
    with Inbox(settings.home) as inbox:
        # A worker reads the switch under the write lock. After this empty transaction, every claim sees the
        # pause.
        with inbox.transaction():
            pass
        told = 0
        while True:
            running = _running(inbox, settings, account)
            if not (account_pauses.is_paused(inbox, account) if account else _is_paused(settings)):
                raise Refused(_RESUMED(settings.language()), "resumed")
            if not running:
                return
            if running != told:
                tell(told := running)
            time.sleep(_POLL_SECONDS)


def _running(inbox: Inbox, settings: Settings, account: str | None) -> int:
    # Turns end when the service stops, although their rows say `dispatching` until its next start.
    if not instance.is_running(settings.home):
        return 0
    if account:
        return account_pauses.turns_running(inbox, settings.latest(), account)
    return lookup.turns_running(inbox)


def _is_paused(settings: Settings) -> bool:
    try:
        return settings.latest().config.channel_ingress.line_paused
    except Unreadable:
        # Nothing is claimed under such settings either.
        return True


def _edited(data: bytes, paused: bool) -> bytes | None:
    switches = schema.table_of("config.toml", schema.parse("config.toml", data), "channel_ingress")
    if switches.get("line_paused", False) is paused:
        return None
    return editing.with_value("config.toml", data, "channel_ingress", "line_paused", paused)
