"""Whether work can move. A pause is the operator's own choice, and is healthy."""

from ingress.board import Board
from ingress.policy.schema import Unreadable
from ingress.policy.settings import Settings


def problems(settings: Settings, board: Board) -> list[str]:
    """Codes only: /healthz is public."""
    found = []
    try:
        view = settings.latest()
        if not view.config.channel_ingress.line_enabled:
            found.append("line_disabled")
        if not view.accounts.usable:
            found.append("no_credentials")
        view.access  # noqa: B018
    except Unreadable:
        found.append("settings_unreadable")
    seats = board.seats
    if any(seat.failing for seat in seats.values() if seat.alive):
        found.append("inbox_unavailable")
    if not any(seat.alive for name, seat in seats.items() if name.startswith("worker")):
        found.append("workers_down")
    return found + [f"{name}_down" for name in ("decision", "scheduler") if not seats[name].alive]
