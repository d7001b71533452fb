"""The boundary of acceptance: 200 means stored, and nothing else does."""

import hashlib
import json
import resource
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import apsw
import psutil
import pytest

from ingress.line.signature import sign, verify
from tests.service import wait_for


def post(service, body, signature=...):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    signature = sign(service.line.secret, body) if signature is ... else signature
    headers = {"X-LINE-Signature": signature} if signature else {}
    return service.http.post(service.line.webhook_url, data=body, headers=headers).status_code


def stored(service):
    return service.sql("SELECT count(*) AS n FROM ingress_events")[0]["n"]


def test_the_signature_is_the_one_that_line_publishes():
    body = b'{"destination":"U8e742f61d673b39c7fff3cecb7536ef0","events":[]}'
    secret = "8c570fa6dd201bb328f1c1eac23a96d8"
    assert verify(secret, body, "GhRKmvmHys4Pi8DxkF4+EayaH0OqtJtaZxgTD9fMDLs=")
    assert not verify(secret, body + b" ", "GhRKmvmHys4Pi8DxkF4+EayaH0OqtJtaZxgTD9fMDLs=")
    assert not verify(secret, body, "簽章")


def test_each_refusal_has_its_status_and_stores_nothing(service, line, user):
    service.start()
    good = {"destination": line.destination, "events": [line.text(user, "hi")]}
    nested = b'{"destination":"U1","events":[{"webhookEventId":"1","x":' + b"[" * 500 + b"]" * 500 + b"}]}"
    assert post(service, good, None) == 400
    assert post(service, good, sign("another secret", json.dumps(good).encode())) == 401
    assert post(service, b"{") == 400
    assert post(service, b"\xff\xfe") == 400
    assert post(service, [good]) == 400
    assert post(service, {"destination": line.destination}) == 400
    assert post(service, {"events": good["events"]}) == 400
    assert post(service, good | {"events": [*good["events"], {"type": "follow"}]}) == 400
    assert post(service, nested) == 400
    assert post(service, {"destination": line.destination, "events": []}) == 200
    assert stored(service) == 0


def test_the_size_limit_is_four_mebibytes(service, line, user):
    service.start()
    body, _ = line.envelope(line.text(user, "hi"))
    assert [post(service, body.ljust(size)) for size in (4 << 20, (4 << 20) + 1, 40 << 20)] == [200, 413, 413]
    chunked = service.http.post(line.webhook_url, data=iter([bytes(1 << 20)] * 9))
    assert chunked.status_code == 413
    with socket.create_connection(("127.0.0.1", urlsplit(service.url).port)) as client:
        client.sendall(b"POST /webhook/line HTTP/1.1\r\nHost: x\r\nContent-Length: 4194305\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 413")


def test_the_public_listener_serves_nothing_else(service):
    service.start()
    assert service.http.get(f"{service.url}/healthz").status_code == 200
    for path in ("/", "/metrics", "/api/rpc", "/v2/bot/info"):
        assert service.http.get(service.url + path).status_code == 404


def test_the_id_is_the_length_prefixed_digest_and_names_the_first_run(service, line, user):
    event = service.start().say(user, "hi")
    parts = [part.encode() for part in ("line", line.destination, event["webhookEventId"])]
    expected = hashlib.sha256(b"".join(struct.pack(">Q", len(part)) + part for part in parts)).hexdigest()
    assert service.sql("SELECT id, later_run_id FROM ingress_events") == [
        {"id": expected, "later_run_id": None}
    ]


def test_twenty_webhooks_with_one_event_run_it_once(service, line, user):
    service.scripted()
    service.start()
    event = line.text(user, "hi")
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda _: line.post(event), range(20))) == [200] * 20
    service.wait(event, "completed")
    service.post(line.redelivered(event))
    assert service.ask(user, "next") == "re: next"
    assert service.turns() == ["hi", "next"]
    assert len(service.logged("event_duplicate")) == 20


def test_an_envelope_is_all_or_nothing_and_spares_its_neighbours(service, line):
    service.switch(line_paused=True)
    service.start()
    service.sql(
        "CREATE TRIGGER refuse BEFORE INSERT ON ingress_events WHEN NEW.kind = 'beacon'"
        " BEGIN SELECT raise(ABORT, 'refused'); END"
    )
    envelopes = [
        [line.text(user := line.user(), "hi"), line.event("beacon" if number % 2 else "follow", user)]
        for number in range(20)
    ]
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda events: line.post(*events), envelopes)) == [200, 503] * 10
    assert [service.row(events[0]) is not None for events in envelopes] == [True, False] * 10


def test_a_locked_database_gives_503_and_recovers(service, line, user):
    service.start()
    event, holder = line.text(user, "hi"), apsw.Connection(str(service.home.inbox))
    holder.set_busy_timeout(5000)
    holder.execute("BEGIN IMMEDIATE")
    assert line.post(event) == 503
    assert service.http.get(f"{service.url}/healthz").json()["problems"] == ["inbox_unavailable"]
    holder.close()
    assert stored(service) == 0
    service.wait(service.post(event), "completed")


def test_a_database_that_cannot_grow_gives_503_and_recovers(service, line, user):
    service.start()
    (arbiter,) = service.pids("webhook")
    (gateway,) = psutil.Process(arbiter).children()
    limits = gateway.rlimit(resource.RLIMIT_FSIZE)
    gateway.rlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    event = line.text(user, "hi")
    assert line.post(event) == 503
    assert stored(service) == 0
    gateway.rlimit(resource.RLIMIT_FSIZE, limits)
    service.wait(service.post(event), "completed")


@pytest.mark.parametrize("hang_up", ["close", "reset"])
def test_a_sender_that_hangs_up_does_not_cancel_the_write(service, line, hang_up):
    service.start()
    events = [line.text(line.user(), "hi") for _ in range(20)]
    for event in events:
        body, _ = line.envelope(event)
        head = f"POST /webhook/line HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
        with socket.create_connection(("127.0.0.1", urlsplit(service.url).port)) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if hang_up == "reset":
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(f"{head}x-line-signature: {sign(line.secret, body)}\r\n\r\n".encode() + body)
    for event in events:
        service.wait(event, "completed")


def test_the_switch_and_the_credentials_gate_intake(service, line, user):
    service.start()
    good, event = service.home.config.read_text(), line.text(user, "hi")
    service.switch(line_enabled=False)
    assert line.post(event) == line.post() == 503
    for broken in ("[channels\n", "", "[general]\n", b"\xff\xfe["):
        service.write("config.toml", broken)
        assert line.post(event) == line.post() == 503
    service.home.config.unlink()
    assert line.post(event) == 503
    assert stored(service) == 0
    service.write("config.toml", good)
    service.wait(service.post(event), "completed")


def test_mistakes_elsewhere_refuse_no_webhook(service, line, user):
    service.start()
    service.write("agents/other/agent.toml", "[agent")
    service.switch(line_late_reply="sometimes")
    event = service.say(user, "hi")
    service.wait(event, "ready", "settings_mistake")
    assert "channel_ingress.line_late_reply" in wait_for(lambda: service.logged("settings_problem"))[0]
    assert service.row(event)["status"] == "ready"
    service.switch(line_late_reply="push")
    service.wait(event, "completed")


def test_half_an_emoji_costs_only_itself(service, line, user):
    service.start()
    event = line.text(user, "a\ud83d b\\ud83d 😀")
    assert post(service, {"destination": line.destination, "events": [event]}) == 200
    service.wait(event, "completed")
    assert line.texts(user) == ["a\ufffd b\\ud83d 😀"]


def test_odd_events_are_recorded_and_block_nobody(service, line, user):
    service.start()
    odd = [
        line.event("follow", user),
        line.event("somethingNew", user, extra={"deep": [1]}),
        line.text(user, "standing by") | {"mode": "standby"},
        line.text(user, "x") | {"source": "nobody", "timestamp": "now"},
        line.text(user, "x") | {"message": [1]},
        line.text(user, "x") | {"message": {"type": "text", "text": 7, "id": 7}},
        line.text(user, "x") | {"message": {"type": "sticker", "id": "1"}},
        line.text(user, "x") | {"type": None},
        line.text(user, " "),
    ]
    service.post(*odd)
    assert service.ask(user, "hi") == "hi"
    assert [service.wait(event, "completed")["reason"] for event in odd] == ["nothing_to_answer"] * len(odd)
    assert len(line.calls) == 1


def test_the_files_are_private_and_completed_text_leaves_them(service, user):
    service.start().ask(user, "my secret recipe")
    wait_for(lambda: not service.stored("secret recipe"))
    assert "secret recipe" not in service.log
    made = [*service.home.root.glob("*.db*"), service.home.run, *service.home.run.iterdir()]
    assert {path.stat().st_mode & 0o077 for path in made} == {0}
