"""The traffic counters that transactions add to ingress_traffic."""

from ingress.inbox.storage.connection import Inbox


def count_other_push(inbox: Inbox) -> None:
    """A Push that LINE accepted, and that completed no answer: a card, a notice or a first part."""
    inbox.tallies["other_pushes"] += 1


def totals(inbox: Inbox) -> dict[str, float]:
    """The totals since the inbox was created."""
    return dict(inbox.db.execute("SELECT name, sum(amount) FROM ingress_traffic GROUP BY name"))


def series(inbox: Inbox, first_minute: int, minutes: int, steps: int) -> list[dict[str, float]]:
    """The tallies of `steps` periods of that many minutes each."""
    periods: list[dict[str, float]] = [{} for _ in range(steps)]
    query = """
        SELECT (minute - ?1) / ?2, name, sum(amount) FROM ingress_traffic
        WHERE minute >= ?1 AND minute < ?1 + ?2 * ?3 GROUP BY 1, 2
    """
    for step, name, amount in inbox.db.execute(query, (first_minute, minutes, steps)):
        periods[step][name] = amount
    return periods
