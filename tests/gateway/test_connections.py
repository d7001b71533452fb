"""Limits on headers, odd but valid requests, and a stop under traffic."""

import http.client
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import psutil

from tests.service import wait_for

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: test\r\n"
WEBHOOK = b"POST /webhook/line HTTP/1.1\r\nHost: test\r\n"
LAST = b"Connection: close\r\n\r\n"


def exchange(url, request):
    """Everything that the server sends before it closes the connection."""
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30) as client:
        client.sendall(request)
        return client.makefile("rb").read()


def status(url, request):
    return int(exchange(url, request).split()[1])


def test_headers_are_limited_in_size_and_number_on_both_listeners(service):
    service.start()
    for url in (service.url, service.admin_url):
        start = b"GET /missing HTTP/1.1\r\nHost: test\r\n"
        room = (64 << 10) - len(start + b"X: \r\n" + LAST)
        padded = [start + b"X: %s\r\n" % (b"x" * size) + LAST for size in (room, room + 1)]
        many = [start + b"X: x\r\n" * count + LAST for count in (98, 99)]
        assert [status(url, request) == 431 for request in padded + many] == [False, True] * 2
    trailer = b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n0\r\nX: " + b"x" * (1 << 20)
    assert status(service.url, WEBHOOK + trailer) == 431


def test_a_few_requests_may_be_sent_ahead_of_their_answers(service):
    service.start()
    assert exchange(service.url, (HEALTH + b"\r\n") * 7 + HEALTH + LAST).count(b"HTTP/1.1 200") == 8
    assert status(service.url, (HEALTH + b"\r\n") * 9) == 429


def test_a_refusal_reaches_a_sender_that_asked_to_close_and_is_still_sending(service):
    request = WEBHOOK + b"Content-Length: %d\r\n" % (20 << 20) + LAST + bytes(20 << 20)
    assert status(service.start().url, request) == 413


def test_malformed_requests_get_400_and_leave_no_warning(service):
    service.start()
    for request in (
        b"\x16\x03\x01 hello",
        b"CONNECT test:1 HTTP/1.1\r\n\r\n",
        b"GET http://[ HTTP/1.1\r\n\r\n",
    ):
        assert status(service.url, request) == 400
    service.stop()
    assert service.logged("library_warning") == []


def test_an_offer_of_http2_is_ignored(service, line, user):
    event = line.text(user, "hi")
    body, headers = line.envelope(event)
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    assert service.start().http.post(line.webhook_url, body, headers=headers | offer).status_code == 200
    service.wait(event, "completed")


def test_a_server_that_stops_under_traffic_answers_every_request(service, line):
    service.switch(line_paused=True)
    service.start()
    finished, statuses = threading.Event(), []

    def post_until_finished(keep_alive):
        with closing(http.client.HTTPConnection(urlsplit(service.url).netloc, timeout=60)) as client:
            while not finished.is_set():
                client.request("POST", "/webhook/line", *line.envelope(line.text(line.user(), "hi")))
                with client.getresponse() as response:
                    response.read()
                statuses.append(response.status)
                if not keep_alive:
                    client.close()

    with ThreadPoolExecutor(6) as pool:
        senders = [pool.submit(post_until_finished, number % 2) for number in range(6)]
        try:
            for _ in range(3):
                enough, [arbiter] = len(statuses) + 50, service.pids("webhook")
                wait_for(lambda enough=enough: len(statuses) > enough)
                psutil.Process(arbiter).terminate()
                wait_for(lambda arbiter=arbiter: service.pids("webhook") != [arbiter])
        finally:
            finished.set()
    assert [sender.exception() for sender in senders] == [None] * 6
    assert set(statuses) == {200}
