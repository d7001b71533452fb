"""What a host makes of rows that are not plain, new events."""

import base64
from types import SimpleNamespace

import pytest

from gateway.edge import transfers
from ingress.config.accounts import Intake
from ingress.config.settings import Settings
from ingress.edge import events
from ingress.inbox import edge_links, intake
from ingress.inbox.events import with_id
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent
from ingress.platform.home import Home

STARTED = {"status": "dispatching", "reason": None, "lane": "ordinary", "queued": True, "deadline": 0}
STARTED |= {"later_run_id": None, "run_action": None, "repeats": None}


@pytest.fixture
def inbox(tmp_path):
    with Inbox(Home(tmp_path)) as inbox:
        edge_links.prepare(inbox, True)
        yield inbox
        edge_links.prepare(inbox, False)


def take(inbox, line, user, **columns):
    row = events.row("account", LineEvent(line.text(user, "text")), "key", 1000)
    row |= {"content": base64.b64decode(row["content"]), "answer": None, "erased": None, "record": None}
    with inbox.transaction():
        transfers.take(inbox, [SimpleNamespace(**row | columns, epoch=1)], {"key": "default"}, Intake({}))
    event = with_id(inbox, row["id"])
    assert edge_links.credential_of(inbox, event.seq) == "key"
    return event


@pytest.mark.parametrize(
    ("columns", "status", "reason"),
    [
        ({"content": None, "erased": "unsent"}, "closed", "unsent"),
        ({"content": None, "erased": "expired"}, "quarantined", "payload_retention_expired"),
        ({"content": None, "erased": "expired", "record": STARTED}, "uncertain", "host_lost"),
        ({"record": STARTED | {"repeats": 0}}, "uncertain", "host_lost"),
        (
            {"record": STARTED | {"status": "undelivered", "reason": "awaiting_pickup"}},
            "undelivered",
            "host_lost",
        ),
        ({"content": b"damaged"}, "failed_before_dispatch", "event_damaged"),
        ({"record": STARTED | {"status": "from a later release"}}, "uncertain", "event_damaged"),
    ],
)
def test_it_ends_where_an_operator_can_see_it(inbox, line, user, columns, status, reason):
    event = take(inbox, line, user, **columns)
    assert (event.status, event.reason) == (status, reason)


def test_a_repeat_is_not_as_old_as_its_event(inbox, line, user):
    event = take(inbox, line, user, record=STARTED | {"repeats": 2})
    assert (event.status, event.run_action, event.repeats) == ("ready", "repeat", 1)
    # Its snapshot would otherwise be refused for its age.
    assert event.updated_at == inbox.now and event.received_at == 1000


def test_an_account_with_a_mistake_keeps_no_other_from_the_edge(inbox, service, line, user):
    service.configure(channels={"line": {"accounts": [{"name": "tokenless", "channel_secret": "other"}]}})
    settings = Settings(service.home)
    sound = settings.latest().accounts.usable[0].credential
    mistaken = settings.latest().accounts.with_secret("other").credential
    with inbox.transaction():
        for credential in (mistaken, mistaken, mistaken, sound):
            event = LineEvent(line.text(user, "by the host's own webhook"))
            intake.accept(inbox, intake.Envelope("account", [(event, event.dump())], credential, 1000))
    shared, local_only = transfers.to_upload(inbox, settings, {sound}, 2)
    assert [(event.seq, key) for event, key in shared] == [(4, sound)] and not local_only
