"""What the employees' models have used, and how many turns each sender has had."""

from datetime import datetime, tzinfo
from typing import NamedTuple

from ingress.config.employee import Employee
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox


class Usage(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0
    cents: float = 0


def add(inbox: Inbox, agent: str, usage: Usage, zone: tzinfo | None) -> None:
    inbox.db.execute(
        """
        INSERT INTO ingress_usage VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
            input_tokens = input_tokens + excluded.input_tokens,
            output_tokens = output_tokens + excluded.output_tokens,
            cents = cents + excluded.cents
        """,
        (agent, _day(inbox, zone), *usage),
    )


def today(inbox: Inbox, agent: str, zone: tzinfo | None) -> Usage:
    return _between(inbox, agent, day := _day(inbox, zone), day)


def this_month(inbox: Inbox, agent: str, zone: tzinfo | None) -> Usage:
    day = _day(inbox, zone)
    return _between(inbox, agent, day[:-2] + "01", day)


def is_over_budget(inbox: Inbox, employee: Employee, zone: tzinfo | None) -> bool:
    budget = employee.settings.budget
    limits = ((budget.daily_cap_cents, today), (budget.monthly_limit_cents, this_month))
    return any(limit and used(inbox, employee.id, zone).cents >= limit for limit, used in limits)


def count_turn(inbox: Inbox, event: Event, cap: int) -> bool:
    """Count the event towards its sender's hourly cap, only once. Returns False if the cap is reached."""
    sender = event.sender or event.conversation
    query = "SELECT count(*) FROM ingress_turns WHERE sender = ? AND at > ? AND seq != ?"
    if inbox.db.execute(query, (sender, inbox.now - 3600, event.seq)).get >= cap:
        return False
    inbox.db.execute("INSERT OR IGNORE INTO ingress_turns VALUES (?, ?, ?)", (event.seq, sender, inbox.now))
    return True


def _day(inbox: Inbox, zone: tzinfo | None) -> str:
    """Today's date in the given time zone, or else in the host's."""
    return datetime.fromtimestamp(inbox.now, zone).date().isoformat()


def _between(inbox: Inbox, agent: str, first_day: str, last_day: str) -> Usage:
    query = """
        SELECT ifnull(sum(input_tokens), 0), ifnull(sum(output_tokens), 0), total(cents)
        FROM ingress_usage WHERE agent = ? AND day BETWEEN ? AND ?
    """
    return Usage(*inbox.db.execute(query, (agent, first_day, last_day)).get)
