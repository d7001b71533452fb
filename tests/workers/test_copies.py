"""Further receivers of a channel's events."""

import json

import pytest

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.line.signature import sign
from tests.receiver import Receiver
from tests.service import wait_for


def copy_to(service, *entries):
    service.configure(channels={"line": {"copies": list(entries)}})


def health(service, name):
    return next(row for row in service.json("status")["copies"] if row["name"] == name)


def alerts(service, kind):
    rows = service.sql("SELECT metadata FROM ingress_activity WHERE type = ?", kind)
    return [json.loads(row["metadata"]) for row in rows]


def test_copies_begin_with_an_edit_and_arrive_signed_in_order_without_reply_tokens(service, line, user):
    service.start()
    assert not service.pids("copies")
    with Receiver() as crm, Receiver() as follows:
        service.write("key", "Bearer from-a-file")
        copy_to(
            service,
            {"name": "crm", "url": crm.url, "headers": {"Authorization": "secret://file/key"}},
            {"name": "follows", "url": follows.url, "events": ["Follow"], "secret": "its own"},
            {"name": "elsewhere", "url": follows.url, "accounts": ["another"]},
        )
        sent = [line.text(user, f"message {number}") for number in range(30)]
        service.post(*sent)
        service.post(*sent)
        service.post(follow := line.event("follow", user, follow={"isUnblocked": False}))
        wait_for(lambda: len(crm.events) >= 31 and follows.events)
        without_token = [{k: v for k, v in one.items() if k != "replyToken"} for one in (*sent, follow)]
        assert (crm.events, follows.events) == (without_token, without_token[-1:])
        assert len(crm.requests) < 15
        for receiver, secret in ((crm, line.secret), (follows, "its own")):
            for request in receiver.requests:
                assert request.headers["X-Line-Signature"] == sign(secret, request.body)
                assert request.destination == line.destination
        assert crm.requests[0].headers["Authorization"] == "Bearer from-a-file"

        # An event that the receiver always refuses holds up its own chat, and no other.
        crm.respond = lambda events: 500 if "poison" in json.dumps(events) else 200
        stuck, other = line.user(), line.user()
        service.post(line.text(stuck, "poison"), line.text(stuck, "behind it"), line.text(other, "free"))
        wait_for(lambda: crm.texts(other))
        assert crm.texts(stuck) == []
        crm.respond = lambda events: 200
        wait_for(lambda: crm.texts(stuck) == ["poison", "behind it"])

    findings = [one for one in service.json("doctor")["findings"] if one["check"] == "copies"]
    assert "does not exist: another" in findings[0]["message"]
    copy_to(service)
    wait_for(lambda: service.logged("process_retired"))


def test_a_dead_copy_delays_no_answer_and_what_it_misses_is_erased_and_reported(service, line, user):
    with Receiver(lambda events: 503) as crm:
        copy_to(service, {"name": "crm", "url": crm.url})
        service.start()
        assert service.ask(user, "too old by tomorrow") == "too old by tomorrow"
        service.wait(taken_back := service.say(user, "taken back"), "completed")
        service.wait(service.post(line.unsend(taken_back)), "completed")
        wait_for(lambda: len(crm.requests) > 1)
        now = health(service, "crm")
        assert (now["healthy"], now["error"], now["backlog"], now["missed_unsent"]) == (
            False,
            "HTTP 503",
            2,
            1,
        )
        assert service.http.get(f"{service.url}/healthz").status_code == 200

        service.advance(86000)
        service.ask(user, "still fresh")
        [behind] = wait_for(lambda: alerts(service, "channel_ingress_copy_behind"))
        assert (behind["copy"], behind["error"]) == ("crm", "HTTP 503")
        service.advance(500)
        [missed] = wait_for(lambda: alerts(service, "channel_ingress_copy_missed"))
        assert missed["count"] == 2
        metrics = service.http.get(f"{service.admin_url}/metrics").text
        assert 'duduclaw_copy_missed_total{cause="expired",copy="crm"} 2.0' in metrics
        assert 'duduclaw_copy_backlog{copy="crm"} 1.0' in metrics

        service.kill()
        crm.respond = lambda events: 200
        service.start()
        wait_for(crm.texts)
        assert crm.texts() == ["still fresh"]
        # A stop does not wait for the delivery to be recorded, and the copy would then be kept.
        wait_for(lambda: not service.sql("SELECT 1 FROM ingress_copies"))
        service.stop()
        assert not any(map(service.stored, ("too old by tomorrow", "taken back", "still fresh")))


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ([{"name": "a"}], "url: is required"),
        ([{"name": "a", "url": "crm.example.com"}], "url must be an http"),
        ([{"name": "a b", "url": "http://x"}], "name must be"),
        ([{"name": "a", "url": "http://x"}] * 2, "the same name"),
        ([{"name": "a", "url": "http://x", "events": "follow"}], "must be a list"),
    ],
)
def test_a_mistake_in_a_copy_is_named_and_its_events_are_still_queued(service, entries, said):
    copy_to(service, *entries)
    view = Settings(service.home).latest()
    with pytest.raises(Unreadable, match=said):
        view.copies  # noqa: B018
    assert [one.receiver for one in view.intake.copies] == [entries[0]["name"]]


def test_a_misspelt_filter_does_not_queue_other_accounts_events(service):
    copy_to(service, {"name": "a", "url": "http://x", "acounts": ["bakery"]})
    (subscription,) = Settings(service.home).latest().intake.copies
    assert subscription.covers("bakery", "message") and not subscription.covers("clinic", "message")
