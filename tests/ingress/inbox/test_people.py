"""What erasing a person costs when other people have many events."""

import pytest

from ingress.config.copies import Subscription
from ingress.inbox import chats, intake, people
from ingress.inbox.storage.connection import Inbox
from ingress.line.webhook import LineEvent
from ingress.platform.digests import mask
from ingress.platform.home import Home

OTHERS = 2000


@pytest.fixture
def inbox(tmp_path):
    """Each event has a queued copy and a place in a replay. The first two are the person's."""
    sources = [{"userId": "Uperson"}, {"userId": "Umember", "groupId": "Cgroup"}]
    sources += [{"userId": f"U{number}"} for number in range(OTHERS)]
    events = [
        LineEvent({"type": "follow", "webhookEventId": str(number), "source": source})
        for number, source in enumerate(sources)
    ]
    copies = [Subscription(name, frozenset(), frozenset()) for name in ("crm", "archive")]
    envelope = intake.Envelope("Ushop", [(one, one.dump()) for one in events], "secret", 1, copies=copies)
    with Inbox(Home(tmp_path)) as inbox:
        with inbox.transaction():
            intake.accept(inbox, envelope)
            inbox.db.execute(
                "UPDATE ingress_events SET agent = 'assistant', snapshot = 'taken';"
                "INSERT INTO ingress_replay_items (chat, seq) SELECT chat, seq FROM ingress_events"
            )
            chats.catch_up(inbox)
        yield inbox


def count_instructions(inbox):
    counted = []
    inbox.db.set_progress_handler(lambda: bool(counted.append(1)), 1)
    return counted


def test_a_batch_holds_the_write_lock_only_for_its_own_events(inbox):
    with inbox.transaction():
        # The first call prepares the statements, which would be counted too.
        people.erase_content(inbox, [2])
        counted = count_instructions(inbox)
        people.erase_content(inbox, [1])
    assert len(counted) < OTHERS
    for table, each in (("ingress_copies", 2), ("ingress_replay_items", 1)):
        assert inbox.db.execute(f"SELECT min(seq), count(*) FROM {table}").get == (3, OTHERS * each)


def test_a_digest_is_looked_up_among_the_chats_first(inbox):
    counted = count_instructions(inbox)
    assert people.with_digest(inbox, mask("Uperson")).line_id == "Uperson"
    assert len(counted) < OTHERS
    assert people.with_digest(inbox, mask("Umember")).line_id == "Umember"
    assert people.with_digest(inbox, mask("Cgroup")).line_id is None
