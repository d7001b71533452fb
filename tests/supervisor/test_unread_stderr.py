"""The service goes on when nobody reads its log."""

import os
import re
import select
import socket
import subprocess
import termios

import pytest

from tests.service import wait_for


def ends(kind):
    if kind == "socket":
        return [end.detach() for end in socket.socketpair()]
    return os.pipe() if kind == "pipe" else os.openpty()


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal"])
def test_lines_are_dropped_and_counted(service, line, user, kind):
    reader, writer = ends(kind)
    heard = bytearray()

    def hear(pattern):
        while select.select([reader], [], [], 0)[0]:
            heard.extend(os.read(reader, 1 << 20))
        return re.search(pattern, heard.decode())

    def flood():
        if kind == "terminal":
            termios.tcflow(writer, termios.TCOOFF)
        for _ in range(12):
            service.post(*[event] * 500)

    service.process = subprocess.Popen(
        service.command("run"), env=service.environment, cwd=service.folder, stderr=writer
    )
    try:
        url, admin_url = wait_for(lambda: hear(r"service_ready webhook=(\S+) dashboard=(\S+)\s")).groups()
        line.webhook_url, event = f"{url}/webhook/line", line.text(user, "again")
        flood()
        assert service.ask(line.user(), "hello") == "hello"
        metrics = service.http.get(f"{admin_url}/metrics", timeout=10).text
        assert float(re.search(r"^duduclaw_log_lines_dropped_total (\S+)", metrics, re.M)[1]) > 1000

        if kind == "terminal":
            termios.tcflow(writer, termios.TCOON)
        wait_for(lambda: service.post(event) and hear(r"warning log_lines_dropped count=\d{4}\s"))
        if kind != "socket":
            # Whoever else writes to it, such as a shell, still finds it blocking.
            assert os.get_blocking(writer)
        if kind == "pipe":
            assert all(re.fullmatch(r"\S+Z \w+ \w+( \w+=\S+)*", one) for one in heard.decode().splitlines())

        flood()
        service.process.terminate()
        assert service.process.wait(30) == 0
    finally:
        service.kill()
        os.close(reader)
        os.close(writer)
