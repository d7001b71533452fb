"""The service under a stand-in for systemd: the same sockets and variables, and no root."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest

from tests.ports import hold_port
from tests.service import wait_for

# As systemd does it: the socket is descriptor 3, and LISTEN_PID names the process that is executed.
PASSING = 'exec 3<&"$0"; export LISTEN_PID=$$; exec "$@"'
LAUNCH = (
    "import sys, ingress.platform.journal as j; j.ADDRESS = chr(0) + sys.argv.pop(1); import tests.launch"
)


class Datagrams:
    """Each datagram, as its NAME=value lines."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address)
        self.heard = []

    def listen(self):
        threading.Thread(target=self._listen, daemon=True).start()
        return self

    def _listen(self):
        with suppress(OSError):
            while data := self.socket.recv(1 << 16):
                self.heard.append(dict(line.split("=", 1) for line in data.decode().splitlines()))

    def having(self, **fields):
        return [one for one in self.heard if fields.items() <= one.items()]

    def close(self):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()


@pytest.fixture
def systemd(service):
    name = f"duduclaw-test-{os.urandom(8).hex()}"
    manager = Datagrams(f"\0{name}").listen()
    service.environment |= {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "300000"}
    yield manager
    manager.close()


@pytest.fixture
def passed(service):
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        plain = service.command
        service.command = lambda *words: ["bash", "-c", PASSING, str(listener.fileno()), *plain(*words)]
        service.environment["LISTEN_FDS"] = "1"
        yield listener


@pytest.fixture
def journal(service):
    """Not yet read. `start()` starts the service with its stderr on `stream`, as under systemd."""
    name = f"duduclaw-test-{os.urandom(8).hex()}"
    journald = Datagrams(f"\0{name}")
    journald.stream, stderr = socket.socketpair()
    found = os.fstat(stderr.fileno())

    def start():
        port = held.getsockname()[1]
        service.configure(gateway={"port": port})
        service.line.webhook_url = f"http://127.0.0.1:{port}/webhook/line"
        service.process = subprocess.Popen(
            [sys.executable, "-c", LAUNCH, name, "run"],
            env=service.environment | {"JOURNAL_STREAM": f"{found.st_dev}:{found.st_ino}"},
            cwd=service.folder,
            stderr=stderr,
        )

    journald.start = start
    with journald.stream, stderr, hold_port() as held:
        yield journald
    journald.close()


def test_readiness_watchdog_status_and_stop(service, systemd, line, user):
    service.scripted()
    service.start()
    wait_for(lambda: systemd.having(READY="1"))
    event = service.say(user, "hold:a")
    wait_for(
        lambda: systemd.having(WATCHDOG="1", STATUS="Running; webhooks since start: 1 accepted, 0 refused")
    )
    service.wait(event, "dispatching")
    service.switch(line_enabled=False)
    wait_for(lambda: any("Needs attention (line_disabled)" in one.get("STATUS", "") for one in systemd.heard))
    service.switch(line_enabled=True)

    service.process.terminate()
    wait_for(lambda: systemd.having(STOPPING="1"))
    # All through the drain it goes on beating, and asking for time.
    wait_for(lambda: len(systemd.having(WATCHDOG="1", EXTEND_TIMEOUT_USEC="30000000")) >= 3)
    service.open_gate("a")
    assert service.process.wait(60) == 0
    assert line.texts(user) == ["re: hold:a"]
    # Neither of the two gunicorns has spoken.
    assert len(systemd.having(READY="1")) == 1


def test_a_reload_restarts_only_for_what_needs_it(service, systemd, line, user):
    def reload():
        readies = len(systemd.having(READY="1"))
        service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: len(systemd.having(READY="1")) > readies)

    service.scripted()
    service.start()
    wait_for(lambda: systemd.having(READY="1"))
    workers, good = service.pids("worker"), service.home.config.read_text()
    reload()
    service.write("config.toml", good + "[oops")
    reload()
    assert service.pids("worker") == workers and service.logged("reload_refused")
    assert len(systemd.having(RELOADING="1")) == 2

    service.write("config.toml", good)
    service.switch(line_workers=3)
    service.wait(event := service.say(user, "hold:a"), "dispatching")
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: len(systemd.having(READY="1")) == 4 and len(service.pids("worker")) == 3)
    assert service.pids("worker")[:2] == workers
    service.open_gate("a")
    service.wait(event, "completed")
    assert service.ask(user, "again") == "re: again"
    assert not service.logged("process_died")


def test_ten_restarts_on_a_passed_socket_refuse_nothing(service, passed, line):
    service.scripted()
    service.switch(line_workers=1, line_worker_slots=16)
    service.start(pass_fds=[passed.fileno()])
    assert service.url.endswith(f":{passed.getsockname()[1]}")
    done, statuses, users = threading.Event(), [], []

    def traffic():
        while not done.wait(0.05):
            users.append(line.user())
            try:
                statuses.append(line.post(line.text(users[-1], "hello")))
            except OSError as error:
                statuses.append(error)

    (sender := threading.Thread(target=traffic)).start()
    try:
        for number in range(10):
            service.wait(long_turn := service.say(line.user(), f"hold:{number}"), "dispatching")
            service.process.terminate()
            wait_for(lambda number=number: len(service.logged("service_stopping")) > number)
            service.open_gate(number)
            assert service.process.wait(60) == 0
            assert service.row(long_turn)["status"] == "completed"
            service.start(pass_fds=[passed.fileno()])
    finally:
        done.set()
        sender.join()
    assert set(statuses) == {200}
    wait_for(lambda: not service.sql("SELECT 1 FROM ingress_events WHERE status != 'completed'"))
    assert all(line.texts(user) == ["re: hello"] for user in users)


def test_no_turn_inherits_the_passed_socket_or_the_variables(service, systemd, passed, user):
    service.scripted()
    service.start(pass_fds=[passed.fileno()])
    seen = service.ask(user, "sh:env; ls -l /proc/self/fd")
    assert "LISTEN_" not in seen and "NOTIFY_SOCKET" not in seen
    assert f"socket:[{os.fstat(passed.fileno()).st_ino}]" not in seen


def test_sockets_that_were_meant_for_another_process_are_left_alone(service, user):
    service.environment |= {"LISTEN_FDS": "1", "LISTEN_PID": "1"}
    assert service.start().ask(user, "hello") == "hello"


def test_two_passed_sockets_are_refused_with_the_cure(service, passed):
    done = subprocess.run(
        service.command("run"),
        env=service.environment | {"LISTEN_FDS": "2"},
        pass_fds=[passed.fileno()],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "empty ListenStream=" in done.stderr


def test_the_journal_gets_priorities_and_an_events_whole_life(service, journal, line, user):
    journal.listen().start()
    wait_for(lambda: journal.having(EVENT="service_ready"))
    assert service.ask(user, "private words") == "private words"
    short_id = service.sql("SELECT id FROM ingress_events")[0]["id"][:12]
    wait_for(lambda: journal.having(EVENT="event_completed"))
    story = journal.having(INGRESS_ID=short_id)
    assert {one["EVENT"] for one in story} == {"event_accepted", "event_dispatching", "event_completed"}
    assert all(one["MESSAGE"].startswith(f"{one['EVENT']} ingress_id={short_id}") for one in story)
    assert {one["PRIORITY"] for one in journal.heard} == {"6"}

    psutil.Process(int(journal.having(PROCESS="worker-1")[0]["PID"])).kill()
    wait_for(lambda: journal.having(EVENT="process_died", PRIORITY="4", PROCESS="worker-1"))
    assert "private words" not in str(journal.heard) and user not in str(journal.heard)


def test_a_stalled_journal_stalls_nothing_and_the_loss_is_owned_up_to(service, systemd, journal, line, user):
    journal.start()
    wait_for(lambda: systemd.having(READY="1"))
    # Far more lines than the journal's queue and stderr's buffer hold together.
    flood = [line.text(user, "again")] * 500
    for _ in range(20):
        service.post(*flood)
    assert service.ask(line.user(), "hello") == "hello"
    assert b"<6>event_duplicate ingress_id=" in journal.stream.recv(1 << 20)

    journal.listen()
    wait_for(lambda: service.post(flood[0]) and journal.having(EVENT="log_lines_dropped", PRIORITY="4"))
