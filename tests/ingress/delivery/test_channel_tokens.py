"""Renewed, refused and self-issued channel tokens."""

import pytest

from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.line import tokens
from ingress.line.api import Client
from ingress.routing.channels import same_channel
from simulator.line import Fault, Simulator
from tests.service import wait_for

UNUSABLE = "channel_token_unusable"


def use_token(service, token):
    service.configure(channels={"line_channel_token": token})


def problems(service):
    return service.http.get(f"{service.url}/healthz").text


def alerts(service):
    return service.logged("channel_ingress_token_rejected")


def test_a_token_renewed_during_a_turn_loses_nothing(service, line, user):
    service.scripted()
    running = service.start().say(user, "hold:a")
    wait_for(service.turns)
    service.wait_for_snapshot(waiting := service.say(user, "next"))
    renewed = line.reissue()
    use_token(service, renewed.token)
    line.revoke(line.token)
    service.open_gate("a")
    service.wait(running, "completed")
    service.wait(waiting, "completed")
    assert [(sent.via, sent.account.token) for sent in line.sent] == [("reply", renewed.token)] * 2
    assert (service.turns(), alerts(service)) == (["hold:a", "next"], [])

    with Inbox(service.home, read_only=True) as inbox:
        (account,) = Settings(service.home).latest().accounts.usable
        assert same_channel(inbox, account, line.destination)
        assert not same_channel(inbox, account, line.add_account().destination)


def test_a_token_of_another_channel_is_never_used(service, line, user):
    service.scripted()
    running = service.start().say(user, "hold:a")
    wait_for(service.turns)
    use_token(service, line.add_account().token)
    service.open_gate("a")
    later = service.say(other := line.user(), "later")
    wait_for(lambda: any("token_of_another_channel" in alert for alert in alerts(service)))
    service.wait(running, "ready", UNUSABLE)
    service.wait(later, "ready", UNUSABLE)
    assert ({call.endpoint for call in line.calls} - {"loading"}, service.turns()) == ({"info"}, ["hold:a"])
    assert "the token belongs to another channel" in service.cli("doctor").stdout

    use_token(service, line.token)
    service.wait(running, "completed")
    service.wait(later, "completed")
    assert (line.texts(user), line.texts(other)) == (["re: hold:a"], ["re: later"])


def test_another_channel_s_token_sends_no_push_even_from_the_first_start(service, line, user):
    use_token(service, line.add_account().token)
    service.wait(event := service.start().say(user, "hi"), "ready", UNUSABLE)
    assert line.sent == []
    use_token(service, line.token)
    service.wait(event, "completed")
    assert [sent.account for sent in line.sent] == [line.account]


def test_while_line_refuses_the_token_no_turn_starts_and_answers_are_kept(service, line, user):
    shop = line.add_account()
    entry = {"name": "shop", "channel_token": shop.token, "channel_secret": shop.secret}
    service.configure(channels={"line": {"accounts": [entry]}})
    service.scripted()
    line.revoke(line.token)
    first = service.start().say(user, "first")
    service.wait(first, "ready", UNUSABLE)
    service.wait(second := service.say(other := line.user(), "second"), "ready", UNUSABLE)
    service.wait(service.post(line.text(line.user(), "shop"), account=shop), "completed", account=shop)
    assert service.turns() == ["first", "shop"]
    wait_for(lambda: alerts(service))
    assert "token_rejected" in problems(service)
    assert "Account default has no channel token that works" in service.cli("status").stdout
    assert line.token not in service.log

    service.advance(3600)
    use_token(service, line.reissue().token)
    service.wait(first, "completed")
    service.wait(second, "completed")
    assert (line.texts(user), line.texts(other)) == (["re: first"], ["re: second"])
    assert service.turns() == ["first", "shop", "second"]
    wait_for(lambda: "token_rejected" not in problems(service))


def test_a_photo_waits_for_a_token_that_works(service, line, user):
    service.scripted()
    line.revoke(line.token)
    photo = service.start().post(line.media(user, "image", b"picture"))
    service.wait(photo, "ready", UNUSABLE)
    use_token(service, line.reissue().token)
    assert service.wait(photo, "completed")["reason"] is None
    assert len(service.turns()) == 1


def test_with_a_channel_id_the_service_issues_its_own_tokens(service, line, user):
    service.configure(channels={"line_channel_token": None, "line_channel_id": "1"})
    line.revoke(line.token)
    refused = service.start().say(user, "first")
    service.wait(refused, "ready", UNUSABLE)
    service.configure(channels={"line_channel_id": line.account.channel_id})
    service.wait(refused, "completed")
    mended_at = len(line.calls)
    service.advance(3600)
    service.ask(user, "an hour later")
    assert len(line.texts(user)) == 2
    assert {call.status for call in line.calls[mended_at:]} <= {200, 202}


@pytest.fixture
def stateless(monkeypatch):
    """A simulator and a client that issues its own tokens, with LINE's clock and this host's."""
    clocks = {"line": 1e9, "host": 1e9}
    monkeypatch.setattr(tokens.clock, "now", lambda: clocks["host"])
    with Simulator(now=lambda: clocks["line"]) as line:
        token = tokens.StatelessToken(line.url, line.account.channel_id, line.secret)

        def calls_after(seconds, host_seconds=None):
            clocks["line"] += seconds
            clocks["host"] += seconds if host_seconds is None else host_seconds
            line.calls.clear()
            assert Client(line.url, line.url, token).call("GET", "/v2/bot/info").status == 200
            return [call.endpoint for call in line.calls]

        yield line, calls_after


def test_a_stateless_token_is_renewed_before_it_expires(stateless):
    line, calls_after = stateless
    assert calls_after(0) == ["issue_token", "info"]
    assert calls_after(590) == ["info"]
    line.fail("issue_token", Fault(status=500))
    assert calls_after(20) == ["issue_token", "info"]
    assert calls_after(1) == ["info"]
    assert calls_after(20) == ["issue_token", "info"]
    assert calls_after(500) == ["info"]


def test_a_stateless_token_that_expired_unnoticed_is_replaced(stateless):
    _, calls_after = stateless
    calls_after(0)
    assert calls_after(1000, host_seconds=0) == ["info", "issue_token", "info"]
