"""Which secret has signed for which channel."""

from types import SimpleNamespace

from ingress.inbox import credentials, intake
from ingress.inbox.storage.connection import MIGRATIONS, Inbox
from ingress.line.webhook import LineEvent
from ingress.platform import sqlite
from ingress.platform.home import Home

SHOP = SimpleNamespace(credential="shop secret", pair="shop secret and token")
STRANGER = SimpleNamespace(credential="another secret", pair="another secret and token")


def accept(inbox, numbers, destination="Ushop"):
    events = [(LineEvent({"type": "follow", "webhookEventId": str(number)}), b"{}") for number in numbers]
    with inbox.transaction():
        intake.accept(inbox, intake.Envelope(destination, events, SHOP.credential, inbox.now))


def test_the_question_costs_the_same_with_any_number_of_events(tmp_path):
    def instructions(inbox):
        # The first call prepares the statement, which would be counted too.
        assert credentials.has_signed_for(inbox, SHOP, "Ushop")
        counted = []
        inbox.db.set_progress_handler(lambda: bool(counted.append(1)), 1)
        assert not credentials.has_signed_for(inbox, STRANGER, "Ushop")
        assert not credentials.has_signed_for(inbox, SHOP, "Uother")
        inbox.db.set_progress_handler(None)
        return len(counted)

    with Inbox(Home(tmp_path)) as inbox:
        accept(inbox, range(2))
        few = instructions(inbox)
        accept(inbox, range(2, 2000))
        assert instructions(inbox) < 2 * few


def test_events_from_before_the_upgrade_count(tmp_path):
    home = Home(tmp_path)
    released = sqlite.connect(home.inbox, MIGRATIONS[:1])
    released.execute(
        """
        INSERT INTO ingress_events
            (id, account, conversation, sender, chat, kind, received_at, updated_at, deadline, credential)
        VALUES ('id', 'Ushop', 'Uuser', 'Uuser', 'chat', 'text', 1, 1, 1, ?)
        """,
        (SHOP.pair,),
    )
    released.close()
    with Inbox(home) as inbox:
        assert credentials.has_signed_for(inbox, SHOP, "Ushop")
        assert not credentials.has_signed_for(inbox, STRANGER, "Ushop")
        assert credentials.last_signed_for(inbox, SHOP) == "Ushop"


def test_the_latest_destination_is_found_without_reading_the_events(tmp_path):
    with Inbox(Home(tmp_path)) as inbox:
        for number, destination in enumerate(("Ushop", "Utrial", "Ushop", "Utrial")):
            accept(inbox, [number], destination)
            assert credentials.last_signed_for(inbox, SHOP) == destination
        accept(inbox, range(10, 2000))
        counted = []
        inbox.db.set_progress_handler(lambda: bool(counted.append(1)), 1)
        assert credentials.last_signed_for(inbox, STRANGER) is None
        assert len(counted) < 500
