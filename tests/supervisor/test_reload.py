"""A reload or a stop while a turn waits for its user's decision."""

import re
import signal

import psutil
import pytest

from tests.service import wait_for

APPROVE = "sh:if duduclaw turn approve 'Delete it?'; then echo yes; else echo no; fi"


def open_card(service, user):
    event = service.say(user, APPROVE)
    card = service.line.wait(lambda: re.search(r"[0-9a-f-]{36}", " ".join(service.line.texts(user))))
    return event, card[0]


def reload(service):
    before = len(service.logged("service_reloading"))
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: len(service.logged("service_reloading")) > before)


def processes(service):
    metrics = service.http.get(f"{service.admin_url}/metrics", timeout=10).text
    return set(re.findall(r'duduclaw_process_up\{process="(.+)"\} 1', metrics))


@pytest.fixture
def card_on_the_second_worker(service, line, user):
    service.scripted()
    # The second worker is added later, so that the first is certain to be the busy one.
    service.switch(line_workers=1)
    busy = service.start().say(line.user(), "hold:first")
    wait_for(service.turns)
    service.switch(line_workers=2)
    reload(service)
    opened = open_card(service, user)
    service.open_gate("first")
    service.wait(busy, "completed")
    return opened


def test_added_workers_take_work_while_a_card_is_open(service, line, user):
    service.scripted()
    service.switch(line_workers=1)
    event, card = open_card(service.start(), user)
    before = service.pids("")
    service.switch(line_workers=2)
    reload(service)
    service.wait(service.say(line.user(), "hold:never"), "dispatching", timeout=20)
    assert service.ask(line.user(), "other") == "re: other"
    assert set(before) < set(service.pids(""))
    service.say(user, f"approve {card}")
    service.wait(event, "completed")


def test_a_retiring_worker_keeps_its_card_past_the_drain_and_its_chats_order(
    service, line, user, card_on_the_second_worker
):
    event, card = card_on_the_second_worker
    following = service.say(user, "next")
    service.switch(line_workers=1, drain_seconds=0)
    reload(service)
    assert service.ask(line.user(), "other") == "re: other"
    assert service.row(event)["status"] == "dispatching"
    service.say(user, f"approve {card}")
    service.wait(following, "completed")
    assert [text for text in line.texts(user) if text in ("yes", "re: next")] == ["yes", "re: next"]
    wait_for(lambda: "worker-2" not in processes(service))
    wait_for(lambda: not psutil.pid_exists(service.pids("worker-2")[0]))
    assert not service.logged("process_died") and service.http.get(f"{service.url}/healthz").ok


def test_a_retiring_worker_is_taken_back_by_the_next_reload(service, line, card_on_the_second_worker):
    before = service.pids("")
    for count in (1, 2):
        service.switch(line_workers=count)
        reload(service)
    service.wait(service.say(line.user(), "hold:never"), "dispatching", timeout=20)
    assert service.ask(line.user(), "other") == "re: other"
    assert service.pids("") == before


def test_the_relay_is_turned_on_and_off_alone(service, line):
    before = service.start().pids("")
    for enabled in (True, False, True):
        service.configure(relay={"enabled": enabled, "url": line.url})
        reload(service)
        wait_for(lambda enabled=enabled: ("relay" in processes(service)) == enabled)
    assert set(before) < set(service.pids("")) and not service.logged("process_died")


def test_a_stop_waits_for_a_card_only_until_another_chat_waits(service, line, user):
    service.scripted()
    service.switch(drain_seconds=600)
    decided, card = open_card(service.start(), user)
    undecided, _ = open_card(service, line.user())
    service.process.terminate()
    wait_for(lambda: service.logged("service_stopping"))
    service.say(user, f"approve {card}")
    service.wait(decided, "completed")
    waiting = service.say(line.user(), "other")
    assert service.process.wait(30) == 0
    assert service.row(undecided)["reason"] == "turn_interrupted"
    service.start().wait(waiting, "completed")
