"""Whether work can move. A pause is the operator's own choice, and is healthy."""

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import identity
from ingress.platform import sqlite
from ingress.platform.registry import Board
from ingress.routing import validation

_SINGLE_PROCESSES = ("webhook", "decision", "scheduler", "admin", "relay")


def problems(settings: Settings, board: Board) -> list[str]:
    """Codes only: /healthz is public."""
    found, seats = _settings_problems(settings, board), board.seats
    living = [seat for seat in seats.values() if seat.alive]
    if identity.moved(settings.home):
        found.append("inbox_moved")
    if any(map(sqlite.orphaned_wal, (settings.home.sessions, settings.home.users))):
        found.append("database_missing")
    if any(seat.failing for seat in living):
        found.append("inbox_unavailable")
    if not any(seat.name.startswith("worker") for seat in living):
        found.append("workers_down")
    found += [f"{name}_down" for name in _SINGLE_PROCESSES if name in seats and not seats[name].alive]
    if any(seat.name == "relay" and not seat["relay_connected"] for seat in living):
        found.append("relay_disconnected")
    stalled = {seat.name for seat in living if seat.stalled}
    if stalled - {"scheduler"}:
        found.append("claims_failing")
    if "scheduler" in stalled:
        found.append("scheduler_failing")
    return found


def _settings_problems(settings: Settings, board: Board) -> list[str]:
    found = []
    try:
        view = settings.latest()
        if not view.config.channel_ingress.line_enabled:
            found.append("line_disabled")
        if not view.accounts.any_usable:
            found.append("no_credentials")
        view.access  # noqa: B018
    except Unreadable:
        found.append("settings_unreadable")
    # The full check reads every employee, so it is repeated here only while the scheduler finds a problem.
    if not found and board.seats["scheduler"]["settings_problem"]:
        try:
            validation.check(view)
        except Unreadable:
            found.append("settings_incomplete")
    return found
