"""One employee's trouble does not reach its neighbours."""

from ingress.inbox import claims, transitions
from ingress.inbox.storage.connection import Inbox
from tests.operating import park
from tests.service import wait_for


def hang(service, line, employee, count):
    """Messages whose turns never end."""
    service.post(*(said := [line.text(line.user(), f"@{employee} hold:never") for _ in range(count)]))
    service.wait_for_snapshot(said[-1])


def test_employees_that_hang_leave_a_slot_for_another(service, line, user):
    for name in ("a", "b"):
        service.scripted(name)
        service.employee(name, channels={"public_trigger": True})
    service.switch(line_workers=2, line_worker_slots=4)
    hang(service.start(), line, "a", 20)
    wait_for(lambda: len(service.turns("a")) >= 6)
    hang(service, line, "b", 20)
    wait_for(lambda: service.turns("b"))
    assert [service.ask(user, text) for text in ("one", "two")] == ["one", "two"]
    assert (len(service.turns("a")), len(service.turns("b"))) == (6, 1)


def test_the_only_employee_gets_every_slot_up_to_its_own_cap(service, line):
    service.scripted(max_concurrent=3)
    service.switch(line_workers=2, line_worker_slots=2)
    hang(service.start(), line, "assistant", 8)
    wait_for(lambda: len(service.turns()) == 3)
    assert len(service.sql("SELECT seq FROM ingress_events WHERE running")) == 3
    service.scripted(max_concurrent=0)
    wait_for(lambda: len(service.turns()) == 4)


def test_a_retry_goes_behind_the_messages_that_came_meanwhile(service, line):
    with Inbox(service.home) as inbox:
        events = park(inbox, line, "ready", None, count=2)
        with inbox.transaction():
            old, new = (
                transitions.assign(inbox, one, agent="a", called=False, snapshot="s") for one in events
            )
            transitions.delay(inbox, old, inbox.now)
        with inbox.transaction():
            claims.end_backoff(inbox, 60, 10)
        assert claims.claimable(inbox, "ordinary", 2, "a") == [new.seq, old.seq]
