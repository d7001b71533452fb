"""Oversized, nested and trickled requests, to a webhook process whose memory is capped."""

import resource
import select
import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import psutil
import pytest

from ingress.line.signature import sign
from tests.service import is_alive, wait_for

MIB = 1 << 20
HEADROOM = 96 * MIB


@pytest.fixture
def send(service, user):
    """Opens a connection with the start of a request. Afterwards, the same process must still be serving."""
    service.start().ask(user, "warm up")
    [server] = psutil.Process(*service.pids("webhook")).children()
    server.rlimit(resource.RLIMIT_DATA, (server.memory_info().data + HEADROOM,) * 2)
    with ExitStack() as connections:

        def send(header, body=b""):
            connection = socket.create_connection(("127.0.0.1", urlsplit(service.url).port), timeout=30)
            connections.enter_context(connection)
            with suppress(ConnectionError):
                connection.sendall(b"POST /webhook/line HTTP/1.1\r\nHost: test\r\n" + header.encode() + body)
            return connection

        yield send
        assert service.ask(user, "still there?") == "still there?"
    assert is_alive(server) and "MemoryError" not in service.log


def status(connection):
    """None if the connection was closed without one."""
    with suppress(ConnectionError):
        if response := connection.recv(100):
            return int(response.split()[1])
    return None


def test_a_declared_size_is_refused_before_any_of_the_body(send):
    for size in (4 * MIB + 1, 1 << 40):
        assert status(send(f"Content-Length: {size}\r\n\r\n")) == 413


def test_an_undeclared_body_is_refused_before_its_end(send):
    chunk = b"100000\r\n" + bytes(MIB) + b"\r\n"
    assert status(send("Transfer-Encoding: chunked\r\n\r\n", chunk * (2 * HEADROOM // MIB))) == 413


def test_an_endless_header_is_refused(send):
    assert status(send("X-Padding: ", b"x" * 2 * HEADROOM)) in (400, 431, None)


def test_many_large_unfinished_bodies_share_one_allowance(send, service):
    # Otherwise the first would be dropped as overdue, if sending them all takes ten seconds.
    service.clocks.steady.stop()
    crowd = [send(f"Content-Length: {4 * MIB}\r\n\r\n", bytes(3 * MIB)) for _ in range(HEADROOM // MIB)]
    # The bodies are read side by side, so it may be any ten of them that fit into the 32 MiB.
    refused = wait_for(lambda: len(found := select.select(crowd, [], [], 0)[0]) >= len(crowd) - 11 and found)
    assert {status(connection) for connection in refused} == {503}


def test_requests_sent_without_reading_the_answers_do_not_pile_up(send):
    more = b"POST /webhook/line HTTP/1.1\r\nHost: test\r\nContent-Length: 1000\r\n\r\n" + bytes(1000)
    connection = send("Content-Length: 0\r\n\r\n")
    connection.settimeout(1)
    with suppress(ConnectionError, TimeoutError):
        for _ in range(2 * HEADROOM // MIB):
            connection.sendall(more * 1000)


@pytest.mark.parametrize(("opening", "closing", "depth"), [(b"[", b"]", 300), (b'{"":', b"}", 500_000)])
def test_deep_nesting_is_refused_even_when_it_is_signed(send, line, opening, closing, depth):
    nest = opening * depth + b"1" + closing * depth
    body = b'{"destination": "U1", "events": [{"webhookEventId": "1", "nest": %s}]}' % nest
    header = f"X-Line-Signature: {sign(line.secret, body)}\r\nContent-Length: {len(body)}\r\n\r\n"
    assert status(send(header, body)) == 400


def test_trickled_requests_are_dropped_while_real_ones_are_served(send, service, user):
    slow = [send("Content-Length: 100\r\n\r\n{" if number % 2 else "X-Slow: ") for number in range(700)]
    assert service.ask(user, "let me through") == "let me through"
    # The oldest go at once, to make room; the rest when their time is up, however they keep trickling.
    assert status(slow[0]) is None
    for _ in range(2):
        service.advance_steady(6)
        with suppress(ConnectionError):
            slow[-1].send(b" ")
    assert not any(map(status, slow))
