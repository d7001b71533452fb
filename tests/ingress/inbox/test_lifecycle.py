"""The lifecycle's table is enforced, and the schema and the docs agree with it."""

import re

import pytest

from ingress.inbox import attempts, events, transitions
from ingress.inbox.attempts import Outcome
from ingress.inbox.lifecycle import BLOCKING, PARKED, RUNNING, IllegalMove, Reason, Status, alert_type
from ingress.inbox.storage.connection import Inbox
from ingress.operations import feed
from tests import diagram
from tests.operating import force, park
from tests.service import ROOT

RUNBOOK = (ROOT / "docs/runbook.md").read_text()


@pytest.fixture
def inbox(service):
    with Inbox(service.home) as inbox:
        yield inbox


@pytest.mark.parametrize(
    ("status", "reason", "move"),
    [
        (
            "closed",
            "operator_closed",
            lambda inbox, event: attempts.begin(inbox, event, Status.DISPATCHING, 1),
        ),
        (
            "completed",
            None,
            lambda inbox, event: transitions.quarantine(inbox, event, Reason.SNAPSHOT_UNAVAILABLE),
        ),
        ("ready", None, lambda inbox, event: transitions.complete(inbox, event, Reason.WORKER_LOST)),
        ("ready", None, lambda inbox, event: attempts.record(inbox, event, Outcome(Status.UNCERTAIN))),
    ],
)
def test_an_illegal_move_raises_and_changes_nothing(inbox, line, status, reason, move):
    event = park(inbox, line, status, reason)
    with pytest.raises(IllegalMove), inbox.transaction():
        move(inbox, event)
    assert events.get(inbox, event.seq) == event


@pytest.mark.parametrize("status", Status)
def test_the_schema_and_the_runbook_agree_on_what_blocks(inbox, line, status):
    event = park(inbox, line, "ready", None)
    with inbox.transaction():
        force(inbox, event, status, lease=1 if status in RUNNING else None)
    assert inbox.db.execute("SELECT blocking FROM ingress_events").get == (status in BLOCKING)
    assert re.search(
        rf"^\| `{status}` \|[^|]+\| {'yes' if status in BLOCKING else 'no'} \|", RUNBOOK, re.MULTILINE
    )


def test_the_runbook_has_exactly_the_states_and_reasons_of_the_table():
    tables = RUNBOOK[RUNBOOK.index("## States") : RUNBOOK.index("## Block a sender")]
    first_cells = "".join(re.findall(r"^\|([^|]+)\|", tables, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == {*Status, *Reason}


def test_the_runbook_offers_each_remedy():
    for reason in (one for one in Reason if one.rule.remedy):
        assert re.search(
            rf"^\| `{reason}` \|.*\|.*{reason.rule.remedy}", RUNBOOK, re.MULTILINE | re.IGNORECASE
        )


def test_every_alert_has_its_wording():
    types = {
        alert_type(status, reason) for reason in Reason for status in reason.rule.statuses if status in PARKED
    }
    assert types - feed.HEADLINES.keys() == {None}


def test_the_diagram_is_drawn_from_the_table():
    page = diagram.PAGE.read_text()
    assert page == diagram.with_current_diagram(page), "run `make diagram`"
