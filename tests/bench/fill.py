"""Inboxes with a long past, written straight into the service's schema: sending it would take too long."""

import shutil
import time
from itertools import product

import orjson

from ingress.inbox.attempts import ANSWER_BUCKETS
from ingress.inbox.storage.connection import Inbox
from ingress.platform.digests import chat_id, digest
from ingress.platform.home import Home
from tests.bench import traffic
from tests.bench.service import INBOX

_DAY = 86400
ACCOUNT = "U" + "f" * 32
_USERS = 50_000
_BLOCKED_USER = f"U{_USERS:032x}"
_EVENT = """
    INSERT INTO ingress_events (
        id, account, conversation, sender, chat, kind, received_at, updated_at, deadline, credential,
        snapshot, agent, status, reason, attempt, head, message_id)
    VALUES (
        ?1, ?2, ?3, ?3, ?4, 'text', ?5, ?5, 0, ?1,
        ?1, 'assistant', ?6, ?7, ?6 != 'ready', ?6 = 'uncertain', ?8)
"""
_ATTEMPTS = """
    INSERT INTO ingress_attempts
        (seq, attempt, started_at, finished_at, status, reason, delivered_via, provider_receipt)
    SELECT seq, 1, received_at, updated_at, status, reason,
        iif(status = 'completed', 'reply', NULL), iif(status = 'completed', substr(id, 1, 36), NULL)
    FROM ingress_events WHERE attempt
"""
_PAYLOADS = (
    "INSERT INTO ingress_payload (seq, event) SELECT seq, ? FROM ingress_events WHERE status != 'completed'"
)
# Every tally in each minute of the two days that are plotted.
_TRAFFIC = "INSERT INTO ingress_traffic VALUES (?, ?, 1)"
_TALLIES = (
    *("accepted", "delivered:reply", "delivered:push", "answer_seconds"),
    *(f"answered_within:{bucket}" for bucket in ANSWER_BUCKETS),
)


def busy(service, events):
    """Two months of answered events, and a tenth of the total waiting behind one uncertain event."""
    waiting = waiting_among(events)

    def rows():
        yield from _completed(events - waiting - 1, oldest_days=60, newest_days=0.1)
        for number in range(waiting + 1):
            state = ("ready", None) if number else ("uncertain", "worker_lost")
            yield _row(f"waiting {number}", _BLOCKED_USER, time.time() - 3600, *state, str(number))

    _install(service, f"busy-{events}", rows)


def waiting_among(events):
    return events // 10


def expired(service, events):
    """Answered events that are all past the default retention_days."""
    _install(service, f"expired-{events}", lambda: _completed(events, oldest_days=150, newest_days=100))


def answered(service, events, users):
    _install(service, f"answered-{events}", lambda: _completed(events, 60, 0.1, users))


def _completed(count, oldest_days, newest_days, users=_USERS):
    start, step = time.time() - oldest_days * _DAY, (oldest_days - newest_days) * _DAY / count
    for number in range(count):
        yield _row(str(number), f"U{number % users:032x}", start + number * step, "completed", None, None)


def _row(name, user, at, *rest):
    return digest("line", ACCOUNT, name), ACCOUNT, user, chat_id(ACCOUNT, user), at, *rest


def _install(service, name, rows):
    """Each is built once, and copied for every run."""
    original = service.scratch / name
    if not original.exists():
        original.mkdir()
        with Inbox(Home(original)) as inbox:
            inbox.db.pragma("cache_size", -500_000)
            with inbox.transaction():
                inbox.db.executemany(_EVENT, rows())
                inbox.db.execute(_ATTEMPTS)
                now = int(time.time() // 60)
                inbox.db.executemany(_TRAFFIC, product(range(now - 2 * _DAY // 60, now), _TALLIES))
                inbox.db.execute(_PAYLOADS, (orjson.dumps(traffic.event(_USERS)),))
    shutil.copy(original / INBOX, service.folder / INBOX)
