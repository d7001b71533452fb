"""A runtime that is down holds its queue, says why, and answers on its return. A bad event fails alone."""

import json
import select
import threading

import pytest

from ingress.line.signature import sign
from tests.dashboard import Visitor
from tests.service import wait_for
from tests.workers.outage_peers import hurry, runtime, said, wait_for_cause, wait_until_held
from tests.workers.runtimes.turns import serving


def status_of(service, event):
    return service.row(event)["status"]


def test_a_model_that_is_down_answers_on_its_return_and_a_blip_pages_nobody(service, line):
    with runtime(service, "openai_compat") as model:
        service.start()
        for response, cause in [
            ((500, {}, b"private words"), "server_error"),
            ((502, {}, b""), "unreachable"),
            ((529, {}, b""), "overloaded"),
            ((200, {}, {"error": {"message": "private words"}}), "server_error"),
        ]:
            model.fault = lambda _, response=response: response
            event = service.say(user := line.user(), "hi")
            wait_for_cause(service, cause)
            service.wait(event, "ready", "runtime_unavailable")
            model.fault = lambda _: None
            service.wait(event, "completed")
            assert line.texts(user) == ["ok"]
            if cause == "unreachable":
                assert not service.logged("channel_ingress_runtime_down")
    assert not service.sql("SELECT * FROM ingress_resolutions")
    assert "private words" not in service.log and not service.stored("private words")


@pytest.mark.parametrize(
    ("status", "cause"),
    [(301, "not_found"), (405, "not_found"), (410, "not_found"), (400, "request_refused")],
)
def test_messages_wait_while_a_model_turns_every_request_away(service, line, user, status, cause):
    with runtime(service, "openai_compat") as model:
        model.fault = lambda _: (status, {}, b"")
        event = service.start().say(user, "hi")
        wait_for_cause(service, cause)
        service.wait(event, "ready", "runtime_unavailable")
        model.fault = lambda _: None
        service.wait(event, "completed")
    assert line.texts(user)[-1] == "ok"


def test_the_operator_learns_the_cause_everywhere(service, user):
    with runtime(service, "openai_compat") as model, serving(lambda _: (200, {}, b"")) as chat:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": chat.url})
        model.fault = lambda _: (429, {}, {"error": {"code": "insufficient_quota"}})
        event = service.start().say(user, "hi")
        hurry(service, lambda: chat.requests)
        assert all(
            words in chat.requests[0].json["text"] for words in ("assistant", "no_credit", "Add credit")
        )
        wait_for(lambda: service.http.get(f"{service.url}/healthz").json()["problems"] == ["runtime_down"])
        metrics = service.http.get(f"{service.admin_url}/metrics").text
        assert 'duduclaw_runtime_down{agent="assistant",cause="no_credit"} 1.0' in metrics
        assert "Add credit" in service.cli("status").stdout
        assert "Add credit" in service.cli("doctor").stdout
        assert "Add credit" in Visitor(service).get("/").text

        model.fault = lambda _: None
        service.skip_steady(5)
        service.wait(event, "completed")
        wait_for(lambda: service.http.get(f"{service.url}/healthz").ok)


def test_a_message_that_a_working_model_cannot_take_fails_alone(service, line, user):
    with runtime(service, "openai_compat") as model:
        # This model also refuses the probe's parameters.
        model.fault = lambda request: (
            (400, {}, b"") if not said(request) else "bad" in said(request) and (500, {}, b"")
        )
        bad = service.start().say(user, "bad")
        assert service.ask(line.user(), "good") == "ok"
        hurry(service, lambda: status_of(service, bad) == "undelivered")
    assert sum("bad" in (said(request) or "") for request in model.requests) == 5
    assert not service.logged("runtime_down")


def test_a_message_that_a_working_model_refuses_is_not_asked_again(service, line, user):
    with runtime(service, "openai_compat") as model:
        model.fault = lambda request: said(request) == "bad" and (400, {}, b"")
        service.wait(service.start().say(user, "bad"), "undelivered", "turn_failed")
        assert service.ask(line.user(), "good") == "ok"
    assert list(map(said, model.requests)) == ["bad", None, "good"]


def test_a_message_that_brings_the_model_down_each_time_is_given_up(service, user):
    def crash(request):
        # It is down from the message until the service has noticed that.
        noticed = service.sql("SELECT 1 FROM ingress_holds WHERE lifted_at IS NULL")
        return (said(request) or not noticed) and (502, {}, b"")

    with runtime(service, "openai_compat") as model:
        model.fault = crash
        event = service.start().say(user, "poison")
        hurry(service, lambda: status_of(service, event) == "undelivered")
    assert len(list(filter(said, model.requests))) == 7


def test_a_model_that_hangs_is_held_long_before_its_timeout(service, user):
    with runtime(service, "openai_compat", timeout_seconds=600) as model:
        back = threading.Event()
        model.fault = lambda request: (back.wait(60) and None) if said(request) else (503, {}, b"")
        event = service.start().say(user, "hi")
        hurry(service, lambda: service.logged("runtime_down"))
        back.set()
        service.wait(event, "completed")
        # The probe still fails, so it is the turn that ends the outage.
        wait_for(lambda: service.logged("runtime_up"))


def test_a_probe_that_hangs_does_not_hold_up_the_next(service, user):
    with runtime(service, "openai_compat") as model:
        model.fault = lambda _: (503, {}, b"")
        event = service.start().say(user, "hi")
        wait_until_held(service, 1)
        hanging, over = [], threading.Event()

        def hang_once(request):
            if not hanging:
                hanging.append(request.connection)
                over.wait(60)

        model.fault = hang_once
        hurry(service, lambda: status_of(service, event) == "completed")
        # The service has not yet given up on that probe: its connection has no end to read.
        assert select.select(hanging, [], [], 0)[0] == []
        over.set()


def test_a_stopped_bot_behind_a_gateway_gets_its_queue_when_it_is_back(service, line):
    service.switch(line_worker_slots=8)
    with runtime(service, "webhook", headers={"X-Gate": "secret://file/gate"}) as bot:
        service.write("gate", "sesame")
        service.start()
        for status, never_ran in [(404, True), (408, True), (502, False), (504, False)]:
            bot.fault = lambda _, status=status: (status, {}, b"")
            texts = [f"{status}-{number}" for number in range(6)]
            events = [line.text(line.user(), text) for text in texts]
            # Only the first reaches the gateway, and after a 5xx it may have run.
            service.wait(service.post(events[0]), "ready" if never_ran else "undelivered")
            wait_for(lambda: service.sql("SELECT 1 FROM ingress_holds WHERE lifted_at IS NULL"))
            service.post(*events[1:])
            wait_until_held(service, 5 + never_ran)
            bot.fault, bot.handled = lambda _: None, []
            for event in events[not never_ran :]:
                service.wait(event, "completed")
            assert sorted(bot.handled) == texts[not never_ran :]
    probe = next(request for request in bot.requests if not said(request))
    assert probe.json == {"destination": line.destination, "events": []}
    body = json.dumps(probe.json, separators=(",", ":")).encode()
    assert probe.headers["X-Line-Signature"] == sign(line.secret, body)
    assert {request.headers["X-Gate"] for request in bot.requests} == {"sesame"}


def test_a_burst_does_not_follow_its_first_event_into_a_stopped_bot(service, line):
    service.switch(line_worker_slots=8)
    with runtime(service, "webhook") as bot:
        bot.fault = lambda _: (502, {}, b"")
        service.start()
        # The others wait only a moment for the first one's response, and the machine may be slow.
        service.clocks.steady.stop()
        service.clocks.wall.stop()
        service.post(*(line.text(line.user(), "hi") for _ in range(8)))
        wait_until_held(service, 7)
    assert len(list(filter(said, bot.requests))) == 1


def test_with_consent_an_outage_is_recorded_and_spends_no_repeat(service, user):
    with runtime(service, "webhook", safe_to_repeat=True) as bot:
        bot.fault = lambda _: (502, {}, b"")
        event = service.start().say(user, "hi")
        wait_until_held(service, 1)
        assert service.row(event)["repeats"] == 2
        bot.fault = lambda _: None
        service.wait(event, "completed")
    assert service.sql("SELECT actor FROM ingress_resolutions") == [{"actor": "safe_to_repeat"}]


def test_a_bot_that_cannot_take_an_empty_envelope_is_held_only_once(service, line):
    with runtime(service, "webhook") as bot:
        bot.fault = lambda request: said(request) != "good" and (500, {}, b"")
        service.start().wait(service.say(line.user(), "bad"), "undelivered")
        good = service.say(line.user(), "good")
        wait_until_held(service, 1)
        hurry(service, lambda: status_of(service, good) == "completed")
        wait_for(lambda: service.sql("SELECT 1 FROM ingress_runtimes WHERE usual_probe_error = 'HTTP 500'"))
        service.wait(service.say(line.user(), "bad"), "undelivered")
        service.wait(service.say(line.user(), "good"), "completed")
    assert len(service.logged("runtime_down")) == 1
