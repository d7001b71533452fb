"""Right after the commit, and before any claim: give each event its route, its lane and its snapshot."""

from ingress import log
from ingress.digests import short
from ingress.inbox import events, intake, marks, unsend
from ingress.inbox.events import Event
from ingress.inbox.states import CHANGED, Lane
from ingress.inbox.store import Inbox
from ingress.line.webhook import LineEvent, string
from ingress.policy import intent, waiting
from ingress.policy.calls import has_at
from ingress.policy.employee import Employee
from ingress.policy.intent import Intent
from ingress.policy.schema import Unreadable
from ingress.policy.settings import Settings
from ingress.policy.snapshot import Authority, Changed

ARMED_SECONDS = 600
# An event this old may have arrived under other settings than today's.
_STALE_SECONDS = 300
_BATCH = 256


def take_snapshots(inbox: Inbox, settings: Settings) -> None:
    """One batch, oldest first."""
    if not (due := intake.due_for_snapshot(inbox, _BATCH)):
        return
    held = intake.backing_off(inbox)
    anyone_armed = marks.any_named(inbox, "armed")
    for event, line_event, unsent in due:
        first, until = held.get(event.chat, (event.seq, 0))
        if unsent:
            unsend.erase(inbox, event)
        elif inbox.now - (event.updated_at if event.run_action else event.received_at) > _STALE_SECONDS:
            _quarantine(inbox, event, line_event, "snapshot_unavailable")
        elif first < event.seq and inbox.now < until:
            # In order, within a chat: the message before may arm this one.
            events.amend(inbox, event, retry_at=until)
        else:
            try:
                anyone_armed |= _take(
                    inbox,
                    Authority(settings.settled(inbox.now), inbox, event),
                    event,
                    line_event,
                    anyone_armed,
                )
            except Changed:
                _quarantine(inbox, event, line_event, CHANGED)
            except Unreadable as error:
                event = waiting.back_off(
                    inbox, _in_lane(inbox, event, line_event), error, "snapshot_unavailable"
                )
                if event.retry_at:
                    held[event.chat] = (event.seq, event.retry_at)
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                # A fault of ours on one odd event must not hold up every other.
                inbox.log("error", "snapshot_failed", ingress_id=short(event.id), error=log.describe(error))
                events.move(inbox, event, "quarantined", "snapshot_unavailable")
    if len(due) == _BATCH:
        inbox.wake("snapshots")


def _take(inbox: Inbox, now: Authority, event: Event, line_event: LineEvent, anyone_armed: bool) -> bool:
    """Returns whether the event armed a call."""
    if not now.standing.allowed:
        events.move(inbox, event, "completed", "access_denied")
        return False
    wanted = intent.of(line_event)
    if wanted.kind == "switch" and not now.standing.admin:
        wanted = Intent("text", wanted.text)
    speaker = f"{event.chat}:{event.sender}"
    called, alone = _called(now, wanted, line_event)
    armed = None
    if anyone_armed and wanted.kind in ("text", "media", "command"):
        armed = marks.get(inbox, "armed", speaker, at=event.received_at)
    if called:
        employee: Employee | None = called
    elif armed:
        employee = now.router.reachable(armed)
    else:
        employee = now.router.default()
    if employee is None and not armed:
        raise Changed
    # Nothing below raises: the event is now either settled or given its snapshot.
    if armed:
        marks.drop(inbox, "armed", speaker)
    if alone and employee and event.sender:
        marks.put(inbox, "armed", speaker, employee.id, until=event.received_at + ARMED_SECONDS)
    if employee is None:
        # It can match no snapshot, so the worker quarantines it and asks the sender to send it again.
        events.amend(inbox, event, snapshot="", agent=armed, called=True)
        inbox.wake("ordinary")
    elif reason := _ignored(now, event, line_event, wanted, employee, addressed=bool(called or armed)):
        events.move(inbox, event, "completed", reason, agent=employee.id)
    else:
        lane = _lane(wanted, forwarded=employee.is_forwarded)
        columns = {"snapshot": now.snapshot(employee, paired=now.paired), "agent": employee.id}
        more: dict[str, object] = {"called": True} if called or armed else {}
        if lane != event.lane:
            more.update(lane=lane, queued=lane == "ordinary")
        if event.reason:
            more.update(reason=None, failures=0)
        events.amend(inbox, event, **columns, **more)
        inbox.wake(lane)
    return alone


def _called(now: Authority, wanted: Intent, line_event: LineEvent) -> tuple[Employee | None, bool]:
    """Whom the text calls, and whether the call is all that it says."""
    text = string(line_event.message, "text")
    if wanted.kind == "text" and has_at(text):
        for call in now.view.roster.names.calls(text, line_event.mentions):
            for employee in filter(None, map(now.router.reachable, call.employee_ids)):
                return employee, not (text[: call.start] + text[call.end :]).strip()
    return None, False


def _ignored(
    now: Authority,
    event: Event,
    line_event: LineEvent,
    wanted: Intent,
    employee: Employee,
    *,
    addressed: bool,
) -> str | None:
    if wanted.kind == "nothing" and not employee.is_forwarded:
        return "nothing_to_answer"
    chatter = line_event.type == "message" and wanted.kind not in ("command", "decision", "switch")
    if now.standing.mention_only and chatter and not event.one_to_one and not addressed:
        return None if any(one.get("isSelf") is True for one in line_event.mentions) else "not_mentioned"
    return None


def _lane(wanted: Intent, *, forwarded: bool = False) -> Lane:
    # A forwarded bot makes no requests of ours, and gets even an unsend in its turn.
    urgent = ("pickup",) if forwarded else ("pickup", "decision", "switch")
    return "decision" if wanted.kind in urgent else "ordinary"


def _in_lane(inbox: Inbox, event: Event, line_event: LineEvent) -> Event:
    """For an event without a route: a decision blocks nobody, even while it is in trouble."""
    if event.lane == "ordinary" and (_lane(intent.of(line_event)) == "decision"):
        return events.amend(inbox, event, lane="decision", queued=False)
    return event


def _quarantine(inbox: Inbox, event: Event, line_event: LineEvent, reason: str) -> None:
    events.move(inbox, _in_lane(inbox, event, line_event), "quarantined", reason)
