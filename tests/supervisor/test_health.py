"""Whatever stops work from moving shows in /healthz, and goes from it when it is mended."""

import signal

import apsw
import pytest

from ingress.conversations.history import History
from tests.history import exchange
from tests.operating import Pager
from tests.service import Service, wait_for


@pytest.fixture
def service(tmp_path):
    """Unlike the shared one, it lets a test cause failures that the log reports."""
    with Service(tmp_path) as service:
        yield service
        print(service.log[-8000:])


def problems(service):
    return service.http.get(f"{service.url}/healthz").json()["problems"]


def wait_until_healthy(service):
    """A failure is shown for 15 seconds after its last try."""
    service.hurry(lambda: not problems(service))


def test_a_periodic_task_that_keeps_failing(service):
    service.start()
    service.sql("ALTER TABLE ingress_unsent RENAME TO elsewhere")
    wait_for(lambda: problems(service) == ["scheduler_failing"])
    service.sql("ALTER TABLE elsewhere RENAME TO ingress_unsent")
    wait_until_healthy(service)


def test_claims_that_keep_failing(service, user):
    service.start()
    service.sql(
        "CREATE TRIGGER refuse BEFORE UPDATE OF status ON ingress_events WHEN NEW.status != OLD.status"
        " BEGIN SELECT raise(ABORT, 'refused'); END"
    )
    event = service.say(user, "hi")
    wait_for(lambda: "claims_failing" in problems(service))
    service.sql("DROP TRIGGER refuse")
    service.wait(event, "completed")
    wait_until_healthy(service)


def test_the_admin_process_down(service):
    service.start()
    # With the supervisor frozen too, nobody replaces it.
    service.process.send_signal(signal.SIGSTOP)
    service.signal("admin", signal.SIGSTOP)
    service.advance_steady(21)
    wait_for(lambda: problems(service) == ["admin_down"])


def test_a_relay_that_is_not_connected(service):
    service.configure(relay={"enabled": True, "url": service.line.url.replace("http", "ws") + "/nowhere"})
    service.start()
    assert problems(service) == ["relay_disconnected"]


def test_settings_that_route_to_no_employee(service):
    service.start()
    service.configure(general={"default_agent": "nobody"})
    wait_for(lambda: problems(service) == ["settings_incomplete"])
    service.configure(general={"default_agent": "assistant"})
    assert problems(service) == []


def test_a_history_that_is_deleted_beside_its_wal(service):
    service.start()
    with History(service.home) as history:
        history.record("chat", "assistant", exchange("hi", "hello"))
        service.home.sessions.unlink()
        assert problems(service) == ["database_missing"]


def test_an_inbox_that_stays_locked_raises_an_alert(service):
    with Pager() as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        service.start()
        holder = apsw.Connection(str(service.home.inbox))
        holder.set_busy_timeout(5000)
        holder.execute("BEGIN IMMEDIATE")
        assert "[inbox_unavailable]" in service.hurry(lambda: pager.texts)[0]
        holder.close()
