"""The running service on a network with proxies, private certificates and connections that break."""

import base64
import json

import pytest

from simulator.line import Fault
from simulator.line.relay import Relay
from tests import network
from tests.network import FAR, Authority, listening
from tests.service import wait_for

COMPLETION = json.dumps({"choices": [{"message": {"content": "hello"}}]}).encode()
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(COMPLETION), COMPLETION)


@pytest.fixture
def tls(service, tmp_path):
    authority = Authority(tmp_path)
    service.environment["SSL_CERT_FILE"] = str(authority.file)
    return authority.server


@pytest.fixture
def proxy(service):
    with listening(network.proxy) as proxy:
        service.environment |= dict.fromkeys(
            ("HTTP_PROXY", "HTTPS_PROXY"), proxy.url("gate:keeper@127.0.0.1")
        )
        yield proxy
    assert "keeper" not in service.log


@pytest.mark.parametrize("secure", [False, True])
def test_a_bot_that_hangs_up_behind_a_proxy_gets_the_event_once(service, user, tls, proxy, secure):
    with listening(network.hang_up, tls if secure else None) as bot:
        service.employee(runtime={"provider": "webhook", "url": bot.url(FAR), "safe_to_repeat": False})
        service.start()
        service.wait(service.say(user, "hi"), "undelivered", "turn_failed", timeout=15)
    # The others are probes.
    assert sum(b"webhookEventId" in request for request in bot.requests) == 1
    assert proxy.requests


def test_a_reply_that_line_accepted_behind_a_proxy_is_not_pushed_again(service, line, user, tls, proxy):
    with listening(network.passing_to(line.url), tls) as front:
        service.configure(channels={"line_api_url": front.url(FAR)})
        line.fail("reply", Fault(drop="after"))
        service.start()
        service.wait(service.say(user, "hi"), "uncertain", "reply_delivery_uncertain", timeout=15)
    assert len(line.texts(user)) == 1


def test_an_answer_waits_out_broken_handshakes(service, line, user, tls):
    with listening(network.passing_to(line.url), tls) as front:
        service.configure(channels={"line_api_url": front.url()})
        front.greet = network.reset
        service.start()
        event = service.say(user, "hi")
        # An answer that may have arrived is tried only six times.
        wait_for(lambda: len(service.logged("reason=delivery_retry")) >= 7 or service.skip_backoff(event))
        front.greet = None
        wait_for(lambda: service.row(event)["status"] == "completed" or service.skip_backoff(event))
    assert len(line.texts(user)) == 1


def test_a_reply_is_delivered_once_line_has_said_200(service, user):
    with listening(network.sending(network.OK[:-1])) as cutting:
        service.configure(channels={"line_api_url": cutting.url()})
        service.start()
        service.wait(service.say(user, "hi"), "completed", timeout=15)
    assert sum(b"/message/reply" in request for request in cutting.requests) == 1


def test_a_bot_gets_its_event_after_a_nat_has_dropped_the_idle_connection(service, user):
    def forget_after_one_request(peer, sock):
        network.sending(network.OK)(peer, sock)
        network.reset(peer, sock)

    with listening(forget_after_one_request) as bot:
        service.employee(runtime={"provider": "webhook", "url": bot.url(), "safe_to_repeat": False})
        service.configure(channel_ingress={"line_workers": 1})
        service.start()
        for text in ("one", "two"):
            service.wait(service.say(user, text), "completed", timeout=15)
            service.advance_steady(2)
    assert len(bot.requests) == 2


def test_a_model_on_this_machine_is_called_directly_with_its_password(service, user, tls, proxy):
    with listening(network.sending(ANSWER), tls) as model:
        service.employee(runtime={"provider": "openai_compat", "url": model.url("shop:sesame@127.0.0.1")})
        service.start()
        assert service.ask(user, "hi") == "hello"
    assert b"Basic " + base64.b64encode(b"shop:sesame") in model.requests[0]
    assert not proxy.connected
    assert "sesame" not in service.log and not service.stored("sesame")


def test_stop_aborts_the_request_to_the_model(service, user):
    with listening(network.never_answer) as model:
        service.employee(runtime={"provider": "openai_compat", "url": model.url()})
        service.access({"admin_users": [user]})
        service.start()
        event = service.say(user, "hi")
        wait_for(lambda: model.requests)
        service.say(user, "!STOP")
        service.wait(event, "undelivered", "turn_interrupted")
        wait_for(lambda: model.ended, 10)


def test_a_timeout_aborts_the_request_to_a_model_that_drips(service, user):
    with listening(network.dripping(b"HTTP/1.1 200 OK\r\n\r\n")) as model:
        service.employee(runtime={"provider": "openai_compat", "url": model.url(), "timeout_seconds": 2})
        service.start()
        # The probe gets no answer either, so this is an outage and the message waits.
        service.wait(service.say(user, "hi"), "ready", "runtime_unavailable")
        wait_for(lambda: model.ended, 10)


def test_the_relay_is_reached_through_the_proxy_with_a_private_authority(service, tls, proxy):
    service.environment["REQUESTS_CA_BUNDLE"] = service.environment.pop("SSL_CERT_FILE")
    with Relay() as relay, listening(network.passing_to(relay.url), tls) as front:
        service.configure(relay={"enabled": True, "url": front.url(FAR)})
        service.start()
        wait_for(lambda: relay.connected, 15)
    assert len(proxy.requests) >= 2


def test_a_relay_on_this_machine_is_reached_directly(service, proxy):
    with Relay() as relay:
        service.configure(relay={"enabled": True, "url": relay.url})
        service.start()
        wait_for(lambda: relay.connected, 15)
    assert not proxy.connected


@pytest.mark.parametrize("handshake_breaks", [False, True])
def test_an_alert_behind_a_proxy_says_whether_it_may_have_arrived(service, tls, proxy, handshake_breaks):
    with listening(network.hang_up, tls) as channel:
        channel.greet = network.reset if handshake_breaks else None
        url = channel.url(f"shop:sesame@{FAR}")
        service.employee(proactive={"notify_channel": "webhook", "notify_url": url})
        done = service.cli("doctor", "--test-alert")
    said = done.stdout + done.stderr
    assert ("cannot connect" if handshake_breaks else "did not answer") in said
    assert len(channel.requests) == (0 if handshake_breaks else 1)
    assert "sesame" not in said
