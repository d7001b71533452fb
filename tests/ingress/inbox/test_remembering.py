"""What a transaction remembers is never out of date."""

import pytest

from ingress.inbox import holds, snapshots
from ingress.inbox.storage.connection import Inbox
from ingress.platform.home import Home


@pytest.fixture
def inbox(tmp_path):
    with Inbox(Home(tmp_path)) as opened:
        yield opened


def test_a_transaction_sees_its_own_changes(inbox):
    with inbox.transaction():
        assert holds.get(inbox, "token", "shop") is None
        hold = holds.place(inbox, "token", "shop", "token_refused")
        assert holds.get(inbox, "token", "shop") == hold
        holds.lift(inbox, "token", "shop")
        assert holds.get(inbox, "token", "shop") is None


def test_a_change_by_another_connection_is_seen_at_once(inbox):
    with inbox.transaction():
        assert holds.get(inbox, "token", "shop") is None
    with Inbox(inbox.home) as other, other.transaction():
        hold = holds.place(other, "token", "shop", "token_refused")
    assert holds.get(inbox, "token", "shop") == hold


def test_a_snapshot_that_was_undone_is_stored_again(inbox):
    with inbox.transaction():
        with pytest.raises(ZeroDivisionError), inbox.savepoint():
            snapshots.store(inbox, {"route": "shop"})
            raise ZeroDivisionError
        key = snapshots.store(inbox, {"route": "shop"})
    assert snapshots.load(inbox, key) == {"route": "shop"}
