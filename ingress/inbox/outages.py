"""An outage is a hold on an employee whose runtime is down. This also keeps what its probes need."""

from typing import NamedTuple

from ingress.inbox import events, holds
from ingress.inbox.events import Event
from ingress.inbox.holds import Hold
from ingress.inbox.outage_causes import Cause
from ingress.inbox.storage.connection import Inbox

# A runtime often returns sooner than its Retry-After says, and a probe costs it almost nothing.
MAX_RETRY_AFTER_SECONDS = 30
_TRIAL_CANDIDATES = 20


class Problem(NamedTuple):
    """What a probe that failed has found."""

    cause: Cause
    detail: str
    retry_after: float | None = None


def begin(inbox: Inbox, employee_id: str, problem: Problem, failed: Event) -> None:
    if not current(inbox, employee_id):
        inbox.log("info", "runtime_down", agent=employee_id, cause=problem.cause)
    holds.place(inbox, "runtime", employee_id, problem.cause, problem.detail)
    inbox.db.execute(
        "INSERT INTO ingress_runtimes (employee, failed_seq, probe_after) VALUES (?1, ?2, ?3)"
        " ON CONFLICT DO UPDATE SET failed_seq = ?2, probe_after = ?3",
        (employee_id, failed.seq, inbox.now + min(problem.retry_after or 0, MAX_RETRY_AFTER_SECONDS)),
    )


def restate(inbox: Inbox, employee_id: str, problem: Problem) -> None:
    """The outage goes on with another cause, unless a turn has ended it meanwhile."""
    if current(inbox, employee_id):
        holds.place(inbox, "runtime", employee_id, problem.cause, problem.detail)


def end(inbox: Inbox, employee_id: str) -> None:
    if hold := current(inbox, employee_id):
        inbox.log("info", "runtime_up", agent=employee_id, seconds=round(max(0, inbox.now - hold.since)))
        holds.lift(inbox, "runtime", employee_id)


def current(inbox: Inbox, employee_id: str) -> Hold | None:
    return holds.get(inbox, "runtime", employee_id)


def holding(inbox: Inbox, event: Event, employee_id: str) -> Hold | None:
    """The hold that this event must wait for, if any. An event chosen for a trial is let through once."""
    if not (hold := current(inbox, employee_id)):
        return None
    inbox.db.execute(
        "UPDATE ingress_runtimes SET trial_seq = NULL WHERE employee = ? AND trial_seq = ?",
        (employee_id, event.seq),
    )
    return None if inbox.db.changes() else hold


def start_trial(inbox: Inbox, hold: Hold) -> None:
    """Let one event through, in case the runtime works and only the probe fails.

    It is the least tried of the newest, so that one bad event cannot be the trial every time.
    """
    if candidates := newest_waiting(inbox, hold, _TRIAL_CANDIDATES):
        chosen = min(candidates, key=lambda event: (event.attempt, event.deadline < inbox.now, event.seq))
        inbox.db.execute(
            "UPDATE ingress_runtimes SET trial_seq = ? WHERE employee = ?", (chosen.seq, hold.name)
        )
        holds.readmit(inbox, hold.key, chosen.seq - 1, 1)


def newest_waiting(inbox: Inbox, hold: Hold, limit: int = 1) -> list[Event]:
    clauses = "INDEXED BY events_held WHERE held_for = ? ORDER BY seq DESC LIMIT ?"
    return events.select(inbox, clauses, hold.key, limit)


def last_failed(inbox: Inbox, employee_id: str) -> Event | None:
    seq = inbox.db.execute("SELECT failed_seq FROM ingress_runtimes WHERE employee = ?", (employee_id,)).get
    return None if seq is None else events.get(inbox, seq)


def seconds_to_wait(inbox: Inbox, employee_id: str) -> float:
    """What is left of the Retry-After that began the outage."""
    until = inbox.db.execute(
        "SELECT probe_after FROM ingress_runtimes WHERE employee = ?", (employee_id,)
    ).get
    left = (until or 0.0) - inbox.now
    # More than the longest wait means that the clock was set back.
    return left if 0 < left <= MAX_RETRY_AFTER_SECONDS else 0


def note_usual_probe_error(inbox: Inbox, employee_id: str, problem: Problem | None) -> None:
    inbox.db.execute(
        "UPDATE ingress_runtimes SET usual_probe_error = ? WHERE employee = ?",
        (problem and problem.detail, employee_id),
    )


def usual_probe_error(inbox: Inbox, employee_id: str) -> str | None:
    """The detail with which a probe has failed while the runtime's turns succeeded."""
    query = "SELECT usual_probe_error FROM ingress_runtimes WHERE employee = ?"
    detail: str | None = inbox.db.execute(query, (employee_id,)).get
    return detail
