"""Causes of delay that last: both sides are told, and the answer follows with no operator."""

import pytest

from simulator.line import Fault
from tests.ingress.delivery.test_sender import RATE_LIMITED, hurry
from tests.ingress.delivery.test_waiting import near_expiry, notices
from tests.service import wait_for

AGENT = "agents/assistant/agent.toml"


def alerted(service, kind, reason):
    """Alerts are summarised every 30 seconds."""
    service.advance(30)
    return wait_for(lambda: [one for one in service.logged(kind) if f"reason={reason}" in one], 10)


def test_an_answer_outlasts_a_long_outage_of_line_and_a_reboot(service, line, user):
    line.fail("push", RATE_LIMITED, times=None)
    event = service.start().say(user, "hi", age=70)

    def waited_for(seconds):
        row = service.row(event)
        assert row["status"] != "undelivered"
        service.step_clock(max(0, (row["retry_at"] or 0) - service.now()))
        return service.now() - row["received_at"] > seconds and row["retry_at"]

    wait_for(lambda: waited_for(800), 60)
    alerted(service, "channel_ingress_waiting", "line_unreachable")
    service.kill()
    line.heal()
    # The outage has not used up the tries that are for a request of unknown effect.
    line.fail("push", Fault(status=500), times=2)
    hurry(service.start(), event, "completed")
    assert line.texts(user) == ["hi"]


@pytest.mark.parametrize("mode", ["push", "button"])
def test_both_sides_hear_of_a_paused_employee(service, line, user, mode):
    service.switch(line_late_reply=mode)
    service.employee(agent={"status": "paused"})
    service.wait(event := service.start().say(user, "hi"), "ready", "employee_paused")
    service.approach_expiry(event)
    line.wait(lambda: notices(line, user))
    alerted(service, "channel_ingress_waiting", "employee_paused")
    service.employee(agent={"status": "active"})
    service.wait(event, "completed")
    assert line.texts(user)[1:] == ["hi"]


def test_a_customer_is_told_during_a_pause_and_while_the_settings_have_a_mistake(service, line, user):
    service.start().ask(user, "all is well")
    service.switch(line_paused=True)
    paused = near_expiry(service, first := line.user())
    line.wait(lambda: notices(line, first))

    service.switch(line_paused=False, retention_dais=30)
    mistaken = service.say(second := line.user(), "hi", age=52)
    line.wait(lambda: notices(line, second))
    service.switch(retention_dais=None)
    service.wait(paused, "completed")
    service.wait(mistaken, "completed")

    service.write(AGENT, "[agent")
    service.say(third := line.user(), "hi", age=52)
    line.wait(lambda: notices(line, third))


def test_a_mistake_in_a_copy_holds_no_answer(service, user):
    service.configure(channels={"line": {"copies": [{"name": "crm", "ulr": "http://127.0.0.1:9"}]}})
    service.wait(service.start().say(user, "hi"), "completed", timeout=10)
    assert "ulr" in wait_for(lambda: service.logged("channel_ingress_settings"))[0]
    assert "ulr" in service.cli("doctor").stdout
