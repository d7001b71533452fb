"""Puts the running replay's events back in line, a few at a time, so that live traffic always goes first."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from ingress.config.employee import Employee
from ingress.config.schema import Unreadable
from ingress.config.service import ChannelIngress
from ingress.config.settings import Settings, View
from ingress.inbox import activity, claims, events, kept, lookup, replays, runs, snapshots
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, RUNNING, Status
from ingress.inbox.replays import REPLAYABLE, Replay
from ingress.inbox.storage.connection import Inbox
from ingress.operations import replay_rules

# These two bound the time for which one step holds the write lock.
_MAX_AT_ONCE = 64
_CHATS_PER_STEP = 128


class Step(NamedTuple):
    progressed: bool
    # The chats take turns. The next step goes on after this one.
    after_chat: str


def step(inbox: Inbox, settings: Settings, after_chat: str) -> Step:
    """A step of a transaction. Raises Unreadable."""
    if (before := replays.running(inbox)) is None:
        return Step(progressed=False, after_chat="")
    feed = _Feed(inbox, settings.settled(inbox.now), replays.list_more(inbox, before))
    feed.count_ended()
    if feed.may_start:
        after_chat = feed.start_some(after_chat)
    replay = feed.replay
    if replay.listed_seq >= replay.scope.last_seq and not replays.any_listed(inbox):
        _finish(inbox, replay)
    elif replay != before:
        replays.save(inbox, replay)
    return Step(replay != before or feed.started_any, after_chat)


class _Feed:
    def __init__(self, inbox: Inbox, view: View, replay: Replay) -> None:
        self.replay = replay._replace(results=replay.results.copy())
        self.started_any = False
        self._inbox, self._view = inbox, view
        self._switches = view.config.channel_ingress
        # By employee: the replayed events that are waiting for a worker, or running.
        self._under_way: Counter[str | None] = Counter()

    @property
    def may_start(self) -> bool:
        """False while the service is paused, or while any event is waiting for a free slot."""
        working = self._switches.line_enabled and not self._switches.line_paused
        return working and not claims.any_claimable(self._inbox, "ordinary")

    def count_ended(self) -> None:
        for chat, seq in replays.started(self._inbox):
            event = events.get(self._inbox, seq)
            if event and event.status in (Status.READY, *RUNNING):
                self._under_way[event.agent] += 1
            else:
                self._count(chat, seq, event.status.value if event else "changed")

    def start_some(self, after_chat: str) -> str:
        """Returns the last chat that it has looked at."""
        for _ in range(_CHATS_PER_STEP):
            if self._under_way.total() >= _share(self._switches):
                break
            if (found := replays.next_chat(self._inbox, after_chat)) is None:
                return ""
            after_chat, seq, is_started = found
            if not is_started:
                # If an employee's files cannot be read, its chats wait and the others go on.
                with suppress(Unreadable):
                    self._start(after_chat, seq)
        return after_chat

    def _start(self, chat: str, seq: int) -> None:
        inbox, replay = self._inbox, self.replay
        event = events.get(inbox, seq)
        if event is None or event.status not in REPLAYABLE or event.updated_at > replay.scope.asked_at:
            self._count(chat, seq, "changed")
        elif (payload := kept.get(inbox, seq)) is None:
            self._count(chat, seq, "payload_gone")
        elif isinstance(decided := replay_rules.decide(self._view, inbox, event, payload), str):
            self._count(chat, seq, decided)
        elif self._has_room(decided.employee) and self._is_chat_free(event):
            consent = runs.Consent("replay", replay.actor, replay.note, confirmed_duplicate_risk=True)
            credential, employee, called, snapshot = decided
            event = runs.prepare_replay(inbox, event, payload)
            runs.release(
                inbox,
                event,
                consent,
                credential=credential,
                agent=employee.id,
                called=called,
                snapshot=snapshots.store(inbox, snapshot),
            )
            replays.mark_started(inbox, chat, seq)
            self._under_way[employee.id] += 1
            self.started_any = True

    def _has_room(self, employee: Employee) -> bool:
        cap = employee.settings.runtime.max_concurrent
        return not cap or self._under_way[employee.id] < max(1, cap // 2)

    def _is_chat_free(self, event: Event) -> bool:
        """False if the chat has live work, or waits for an operator at an earlier event."""
        head = lookup.head(self._inbox, event.chat)
        return head is None or (head.status in PARKED and head.seq >= event.seq)

    def _count(self, chat: str, seq: int, result: str) -> None:
        replays.remove(self._inbox, chat, seq)
        self.replay.results[result] += 1


def _share(switches: ChannelIngress) -> int:
    """A replay uses half of the slots at most."""
    return max(1, min(_MAX_AT_ONCE, switches.line_workers * switches.line_worker_slots // 2))


def _finish(inbox: Inbox, replay: Replay) -> None:
    # These had changed, or had been erased, before they could be listed.
    if unlisted := replay.scope.total - replay.results.total():
        replay.results["changed"] += unlisted
    replays.end(inbox, replay, "finished")
    counts = {"count": replay.scope.total, "completed": replay.results[Status.COMPLETED.value]}
    activity.add(inbox, "channel_ingress_replay_finished", replay_id=replay.id, **counts)
    inbox.log("info", "replay_finished", replay_id=replay.id, **counts)
