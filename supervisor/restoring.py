"""What happens to a restored home before any worker exists."""

from collections.abc import Callable

from ingress import log
from ingress.errors import Refused
from ingress.inbox import restored
from ingress.inbox.store import Inbox
from ingress.operations.backup import marker
from ingress.policy.settings import Settings

_AT_RISK = ("quarantined", "ready", "claimed", "dispatching", "failed_before_dispatch", "undelivered")


def swap(settings: Settings) -> None:
    if marker.pending(settings.home):
        # Imported here, to spare every ordinary start.
        from ingress.operations.backup import swapping

        outcome = swapping.finish(settings.home, settings.language())
        if "error" in outcome:
            log.warning("restore_abandoned", cause=outcome["error"])
        else:
            (log.warning if outcome["left_waiting"] else log.info)("restore_applied", **outcome)


def hold(inbox: Inbox, pulse: Callable[[], None]) -> None:
    """The marker goes last: a start that is killed on the way does it all again."""
    if marker.came_in(inbox.home):
        count = 0
        for status in _AT_RISK:
            after_seq: int | None = 0
            while after_seq is not None:
                with inbox.transaction():
                    held, after_seq = restored.hold(inbox, status, after_seq)
                count += held
                pulse()
        with inbox.transaction():
            restored.void_the_rest(inbox)
        log.info("restore_held", count=count)
    try:
        marker.drop(inbox.home)
    except OSError as error:
        raise Refused(f"{inbox.home.restore_marker.name} cannot be removed: {error.strerror}") from None
