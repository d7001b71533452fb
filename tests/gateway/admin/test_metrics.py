import signal

from prometheus_client.parser import text_string_to_metric_families

from ingress.inbox import quotas
from ingress.inbox.storage.connection import Inbox
from tests.service import wait_for


def scrape(service):
    text = service.http.get(f"{service.admin_url}/metrics").text
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def problems(service):
    answer = service.http.get(f"{service.url}/healthz")
    assert answer.status_code == (503 if answer.json()["problems"] else 200)
    return answer.json()["problems"]


def test_the_numbers_of_every_process_add_up_and_outlive_it(service, line, user):
    service.scripted()
    service.start()
    service.wait(first := service.say(user, "one"), "completed")
    service.post(first)
    service.wait(service.post(line.redelivered(line.text(user, "two"))), "completed")
    service.http.post(line.webhook_url, data=b"{}", headers={"x-line-signature": "wrong"})
    service.wait(lost := service.say(user, "hold:never"), "dispatching")
    service.say(user, "behind it")
    for name in ("worker", "webhook"):
        service.signal(name)
    service.wait(lost, "uncertain")
    wait_for(lambda: not problems(service))
    with Inbox(service.home) as inbox, inbox.transaction():
        quotas.store(inbox, "shop", 200, 50)
    service.advance(100)

    found = scrape(service)
    expected = {
        "duduclaw_webhook_acks_total accepted": 4,
        "duduclaw_webhook_acks_total duplicate": 1,
        "duduclaw_webhook_acks_total bad_signature": 1,
        "duduclaw_webhook_ack_seconds_count": 6,
        "duduclaw_events_accepted_total": 4,
        "duduclaw_deliveries_total reply": 1,
        "duduclaw_deliveries_total push": 1,
        "duduclaw_answer_seconds_bucket 1800.0": 2,
        "duduclaw_answer_seconds_count": 2,
        "duduclaw_events completed": 2,
        "duduclaw_events uncertain": 1,
        "duduclaw_events ready": 1,
        "duduclaw_blocked_chats": 1,
        "duduclaw_push_quota_remaining shop": 150,
        "duduclaw_process_restarts_total webhook": 1,
        "duduclaw_process_restarts_total scheduler": 0,
        "duduclaw_process_up webhook": 1,
        "duduclaw_healthy": 1,
        "duduclaw_inbox_readable": 1,
        "relay_frames_total line not_accepted": 0,
        "relay_connected": 0,
    }
    assert {name: found[name] for name in expected} == expected
    assert found["duduclaw_oldest_wait_seconds"] >= 100 and found["duduclaw_inbox_bytes db"] > 0
    assert user not in str(found)

    service.advance(3 * 86400)
    service.stop()
    service.start()
    wait_for(lambda: service.sql("SELECT 1 FROM ingress_traffic WHERE minute = 0"))
    assert scrape(service)["duduclaw_events_accepted_total"] == 4


def test_a_scrape_survives_an_inbox_that_cannot_be_opened(service):
    service.start()
    service.home.inbox.rename(moved := service.folder / "moved.db")
    service.home.inbox.symlink_to(moved)
    found = scrape(service)
    assert (found["duduclaw_inbox_readable"], found["duduclaw_process_up webhook"]) == (0, 1)


def test_healthz_fails_when_work_cannot_move_though_the_port_is_open(service):
    service.start()
    service.switch(line_paused=True)
    assert problems(service) == [] and scrape(service)["duduclaw_paused"] == 1
    service.switch(line_enabled=False)
    assert problems(service) == ["line_disabled"] and scrape(service)["duduclaw_healthy"] == 0
    service.switch(line_enabled=True, line_paused=False)
    service.write("access.toml", "[global")
    assert problems(service) == ["settings_unreadable"]
    service.write("access.toml", "")

    # With the supervisor frozen too, nobody replaces the frozen workers.
    service.process.send_signal(signal.SIGSTOP)
    service.signal("worker", signal.SIGSTOP)
    service.advance_steady(21)
    wait_for(lambda: problems(service) == ["workers_down"])
    # Until they have sent a heartbeat again, the jump of the clock makes the listeners look hung too.
    wait_for(
        lambda: all(map(scrape(service).get, ("duduclaw_process_up webhook", "duduclaw_process_up admin")))
    )
    service.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not problems(service))
