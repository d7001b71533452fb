"""Right after the commit, and before any claim: give each event its route, its lane and its snapshot."""

import time

from ingress.config.calls import has_at
from ingress.config.employee import Employee
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.config.watched import SETTLE_SECONDS
from ingress.inbox import claims, decisions, events, intake, isolation, marks, unsend
from ingress.inbox.events import Event
from ingress.inbox.states import CHANGED, Lane
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent, string
from ingress.routing import intent, waiting
from ingress.routing.intent import Intent
from ingress.routing.snapshot import Authority, Changed

ARMED_SECONDS = 600
# An event this old may have arrived under other settings than today's.
_STALE_SECONDS = 300
_BATCH = 256
_LAST_SECONDS = 20


def take_snapshots(inbox: Inbox, settings: Settings) -> None:
    """One batch, oldest first."""
    if not (due := intake.due_for_snapshot(inbox, _BATCH)):
        return
    held = intake.backing_off(inbox)
    anyone_armed = marks.any_named(inbox, "armed")

    def take_one(seq: int) -> None:
        nonlocal anyone_armed
        event, line_event, unsent = intake.load(inbox, seq)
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
                now = Authority(settings.settled(inbox.now), inbox, event)
                anyone_armed |= _take(inbox, now, event, line_event, anyone_armed)
            except Changed:
                _quarantine(inbox, event, line_event, CHANGED)
            except Unreadable as error:
                event = waiting.back_off(
                    inbox, _in_lane(inbox, event, line_event), error, "snapshot_unavailable"
                )
                if event.retry_at:
                    held[event.chat] = (event.seq, event.retry_at)

    isolation.for_each(inbox, due, take_one)
    if len(due) == _BATCH:
        inbox.wake("snapshots")


def take_last_snapshots(inbox: Inbox, settings: Settings) -> None:
    """After a stop. An event that is left without one would be quarantined if the service stayed down."""
    give_up_at = time.monotonic() + _LAST_SECONDS
    while intake.any_untried(inbox) and time.monotonic() < give_up_at:
        with inbox.transaction():
            claims.end_backoff(inbox, _STALE_SECONDS * 100, _BATCH)
            waiting_for_files = not intake.due_for_snapshot(inbox, 1)
            take_snapshots(inbox, settings)
        if waiting_for_files:
            # A settings file that has just been saved is believed after a second.
            give_up_at = min(give_up_at, time.monotonic() + 2 * SETTLE_SECONDS)
            time.sleep(0.05)


def _take(inbox: Inbox, now: Authority, event: Event, line_event: LineEvent, anyone_armed: bool) -> bool:
    """Returns whether the event armed a call."""
    wanted = intent.of(line_event)
    # In a group LINE need not say who tapped. A pickup only brings answers that are checked for their askers.
    unnamed_pickup = wanted.kind == "pickup" and not event.sender
    if not now.access.allowed and not unnamed_pickup:
        events.move(inbox, event, "completed", "access_denied")
        return False
    if wanted.kind == "switch" and not now.access.admin:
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
        for_bot = employee.is_forwarded and not _is_for_an_employee(
            inbox, event, line_event, wanted, employee
        )
        lane = _lane(wanted, forwarded=for_bot)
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
    if now.access.mention_only and chatter and not event.one_to_one and not addressed:
        return None if any(one.get("isSelf") is True for one in line_event.mentions) else "not_mentioned"
    return None


def _is_for_an_employee(
    inbox: Inbox, event: Event, line_event: LineEvent, wanted: Intent, bot: Employee
) -> bool:
    """Whether a decision or a switch, in a chat that belongs to a bot, is for another employee."""
    if wanted.kind == "decision":
        # Only our own cards have this postback data.
        return line_event.type == "postback" or decisions.exists(inbox, wanted.request_id)
    if wanted.kind != "switch":
        return False
    if wanted.name == "resume":
        return marks.get(inbox, "halted", event.chat) is not None
    clauses = "INDEXED BY events_blocking WHERE chat = ? AND blocking AND agent != ? LIMIT 1"
    return bool(events.select(inbox, clauses, event.chat, bot.id))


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
