import os
import pty
import re
import subprocess

import psutil
import pytest

from ingress.platform.errors import Refused
from simulator import demo as demo_module
from simulator.scratch_service import scratch_service
from tests.service import is_alive


def test_at_a_terminal_it_ends_on_a_populated_dashboard_and_leaves_nothing(service):
    (scratch := service.folder / "t").mkdir()
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    environment = service.environment | {"TMPDIR": str(scratch)}
    with subprocess.Popen(service.command("demo"), env=environment, **streams) as demo:
        os.close(terminal)
        screen = b""
        try:
            while b"Press Enter" not in screen:
                screen += os.read(keyboard, 4096)
            shown = dict(re.findall(r"(Address|Email|Password) +(\S+)", screen.decode()))
            login = {"email": shown["Email"], "password": shown["Password"]}
            token = service.http.post(f"{shown['Address']}/api/login", json=login).json()["access_token"]
            listed = service.http.post(
                f"{shown['Address']}/api/rpc",
                json={"method": "channel_ingress.list"},
                headers={"Authorization": f"Bearer {token}"},
            )
            family = psutil.Process(demo.pid).children(recursive=True)
        finally:
            print(screen.decode())
            os.write(keyboard, b"\n")
    os.close(keyboard)
    counts = {status: count for status, count in listed.json()["payload"]["counts"].items() if count}
    assert counts == {"completed": 18, "undelivered": 2, "uncertain": 1, "ready": 1}
    assert demo.returncode == 0
    assert not any(map(is_alive, family)) and not list(scratch.iterdir())
    assert not service.home.inbox.exists()


def test_a_claim_that_does_not_hold_ends_the_demo(service, monkeypatch):
    monkeypatch.setattr(os, "environ", service.environment)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("signal.setitimer", lambda *_: None)
    monkeypatch.setattr(demo_module, "_EMPLOYEE", "echo something else")
    with pytest.raises(Refused, match='did not hold: "Hello"'), scratch_service() as scratch:
        demo_module.Demo(scratch).show()
