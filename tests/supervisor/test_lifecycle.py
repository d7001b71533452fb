"""Every way of starting, dying and stopping."""

import signal
import socket
import threading

import apsw
import psutil
import pytest

from simulator.line import Fault
from tests.service import is_alive, wait_for


def test_an_event_survives_a_kill_right_after_its_200(service, user):
    service.switch(line_paused=True)
    event = service.start().say(user, "hi")
    service.kill()
    service.switch(line_paused=False)
    service.start().wait(event, "completed")
    assert service.line.texts(user) == ["hi"]


@pytest.mark.parametrize("victim", ["worker", "service"])
def test_a_turn_that_is_killed_is_uncertain_and_blocks_only_its_chat(service, line, user, victim):
    service.scripted()
    first = service.start().say(user, "hold:never")
    wait_for(service.turns)
    second = service.say(user, "second")
    turn = [one for pid in service.pids("worker") for one in psutil.Process(pid).children()]
    if victim == "worker":
        service.signal("worker")
    else:
        service.kill()
        service.start()
    service.wait(first, "uncertain", "worker_lost")
    assert turn
    wait_for(lambda: not any(map(is_alive, turn)))
    assert service.ask(line.user(), "other") == "re: other"
    assert service.row(second)["status"] == "ready"
    assert service.turns() == ["hold:never", "other"]


def test_safe_to_repeat_runs_a_killed_turn_again_at_most_twice(service, user):
    service.scripted(safe_to_repeat=True)
    event = service.start().say(user, "hold:never")
    for begun in (1, 2, 3):
        wait_for(lambda begun=begun: len(service.turns()) == begun)
        service.signal("worker")
    service.wait(event, "uncertain")
    runs = service.sql("SELECT action, run_id FROM ingress_resolutions")
    assert [run["action"] for run in runs] == ["repeat", "repeat"]
    assert [attempt["later_run_id"] for attempt in service.attempts(event)] == [
        None,
        *(run["run_id"] for run in runs),
    ]


@pytest.mark.parametrize("route", ["reply", "push"])
def test_a_kill_while_sending_needs_no_second_turn(service, line, user, route):
    service.scripted()
    line.fail(route, Fault(hold=threading.Event()))
    event = service.start().say(user, "hi", age=0 if route == "reply" else 70)
    line.wait(lambda: any(call.endpoint == route for call in line.calls))
    service.kill()
    service.start().wait(event, "completed")
    first, second = (call for call in line.calls if call.endpoint != "info")
    assert first.raw == second.raw
    assert (line.texts(user), service.turns()) == (["re: hi"], ["hi"])


@pytest.mark.parametrize("name", ["webhook", "scheduler", "decision", "admin", "worker"])
def test_a_dead_child_is_replaced(service, user, name):
    before = service.start().pids(name)
    service.signal(name)
    wait_for(lambda: set(service.pids(name)).isdisjoint(before))
    assert service.ask(user, "hi") == "hi"
    wait_for(lambda: service.http.get(f"{service.url}/healthz").ok)


def test_a_hung_worker_is_killed_and_its_turn_settled(service, user):
    service.scripted()
    service.switch(line_workers=1)
    event = service.start().say(user, "hold:never")
    wait_for(service.turns)
    service.signal("worker", signal.SIGSTOP)
    # The supervisor is frozen until every other child has sent a heartbeat after the jump of the clock.
    service.process.send_signal(signal.SIGSTOP)
    service.advance_steady(21)
    wait_for(lambda: service.http.get(f"{service.url}/healthz").json()["problems"] == ["workers_down"])
    service.process.send_signal(signal.SIGCONT)
    service.wait(event, "uncertain", "worker_lost")
    assert [line.split("process=")[1] for line in service.logged("process_hung")] == ["worker-1"]


def test_a_long_turn_keeps_its_lease(service, user):
    service.scripted()
    event = service.start().say(user, "hold:long")
    first = service.wait(event, "dispatching")["lease_until"]
    service.hurry(lambda: service.row(event)["lease_until"] > first + 19)
    service.open_gate("long")
    assert service.wait(event, "completed")["attempt"] == 1


def test_a_run_that_outlives_its_lease_sends_nothing_but_keeps_its_answer(service, line, user):
    service.scripted()
    event = service.start().say(user, "hold:long")
    service.wait(event, "dispatching")
    service.sql("UPDATE ingress_events SET lease_until = 0")
    service.wait(event, "uncertain", "lease_expired")
    service.open_gate("long")
    wait_for(lambda: service.logged("lease_lost"))
    assert b"re: hold:long" in service.sql("SELECT content FROM ingress_answers")[0]["content"]
    assert (service.row(event)["status"], line.sent) == ("uncertain", [])


def test_a_finished_answer_outlives_a_locked_database(service, line, user):
    service.scripted()
    event = service.start().say(user, "hold:long")
    service.wait(event, "dispatching")
    holder = apsw.Connection(str(service.home.inbox))
    holder.set_busy_timeout(5000)
    holder.execute("BEGIN IMMEDIATE")
    service.open_gate("long")
    service.hurry(lambda: len(service.logged("inbox_unavailable")) > 1)
    assert line.sent == []
    holder.close()
    service.wait(event, "completed")


def test_a_stop_drains_while_it_still_accepts(service, line, user):
    service.scripted()
    running = service.start().say(user, "hold:long")
    wait_for(service.turns)
    service.process.terminate()
    wait_for(lambda: len(psutil.Process(service.process.pid).children()) == 5)
    waiting = service.say(line.user(), "later")
    service.open_gate("long")
    assert service.process.wait(30) == 0
    assert [service.row(event)["status"] for event in (running, waiting)] == ["completed", "ready"]
    service.start().wait(waiting, "completed")


def test_the_end_of_a_drain_interrupts_and_says_so(service, line, user):
    service.scripted()
    service.switch(drain_seconds=0)
    event = service.start().say(user, "hold:never")
    wait_for(service.turns)
    service.stop()
    assert service.wait(event, "undelivered", "turn_interrupted")
    assert "interrupted" in line.texts(user)[0]
    assert service.start().ask(user, "next") == "re: next"


def test_a_second_instance_and_a_busy_port_get_one_line(service):
    service.start()
    second = service.cli("run")
    assert (second.returncode, second.stderr.count("\n")) == (1, 1)
    assert "already running" in second.stderr
    service.stop()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service.configure(gateway={"port": taken.getsockname()[1]})
        refused = service.cli("run")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "Address already in use" in refused.stderr


def test_a_database_from_a_later_release_is_refused_untouched(service):
    service.start().stop()
    service.sql("PRAGMA user_version = 99")
    before = service.home.inbox.read_bytes()
    refused = service.cli("run")
    assert (refused.returncode, "later release" in refused.stderr) == (1, True)
    assert service.home.inbox.read_bytes() == before


def test_a_linked_database_is_refused(service):
    (target := service.folder / "elsewhere").touch()
    service.home.inbox.symlink_to(target)
    refused = service.cli("run")
    assert (refused.returncode, "symbolic link" in refused.stderr, target.read_bytes()) == (1, True, b"")
