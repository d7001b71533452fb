import base64
import hashlib
import json

import apsw
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.relay.client import backoff
from ingress.config.relay_device import base_url
from ingress.platform.errors import Refused
from simulator.line.relay import Relay
from tests.service import wait_for


@pytest.fixture
def relay(service):
    with Relay() as relay:
        service.configure(relay={"enabled": True, "url": relay.url, "device_name": "front desk"})
        yield relay


def device(relay):
    return wait_for(lambda: next(iter(relay.connected), None))


def metrics(service):
    lines = service.http.get(f"{service.admin_url}/metrics").text.splitlines()
    return {name: float(value) for name, value in (one.rsplit(" ", 1) for one in lines if one[0] != "#")}


def frames(service, outcome):
    return metrics(service)[f'relay_frames_total{{channel="line",outcome="{outcome}"}}']


def rejections(service):
    rows = service.sql("SELECT metadata FROM ingress_activity WHERE type = 'relay_line_rejected'")
    return sorted(json.loads(row["metadata"])["outcome"] for row in rows)


def test_one_event_by_relay_and_by_webhook_runs_once(service, relay, line, user):
    service.scripted()
    service.start()
    direct, relayed = line.webhook_url, relay.hook_url(device(relay))
    for text, urls in (("one", (relayed, direct)), ("two", (direct, relayed))):
        event = line.text(user, text)
        for line.webhook_url in urls:
            service.post(event)
            service.wait(event, "completed")
    wait_for(lambda: frames(service, "duplicate") == 1)
    assert frames(service, "accepted") == 1 and metrics(service)["relay_connected"] == 1
    assert service.turns() == ["one", "two"] and line.texts(user) == ["re: one", "re: two"]

    key = service.home.relay_key
    public = Ed25519PrivateKey.from_private_bytes(key.read_bytes()).public_key().public_bytes_raw()
    assert relay.names == {"box-" + hashlib.sha256(public).hexdigest()[:32]: "front desk"}
    assert key.stat().st_mode & 0o777 == 0o600


def test_a_burst_keeps_its_order_and_a_stop_loses_none_of_it(service, relay, line, user):
    service.switch(line_paused=True)
    service.start()
    events, box = [line.text(user, str(number)) for number in range(1000)], device(relay)
    wait_for(lambda: service.logged("relay_connected"))
    for event in events:
        relay.forward(box, *line.envelope(event))
    service.stop()
    stored = [row["id"] for row in service.sql("SELECT id FROM ingress_events ORDER BY seq")]
    assert stored == list(map(service.id_of, events))


def test_what_is_refused_is_counted_and_reported_once_in_ten_minutes(service, relay, line, user):
    service.start()
    box = device(relay)
    body, headers = line.envelope(line.text(user, "hello"))
    forged = {"X-Line-Signature": base64.b64encode(bytes(32)).decode()}
    for count in (1, 2):
        relay.forward(box, body, forged)
        wait_for(lambda count=count: frames(service, "bad_signature") == count)
        service.advance(5)
    service.switch(line_enabled=False)
    relay.forward(box, body, headers)
    relay.forward(box, bytes((4 << 20) + 1), headers)
    for junk in ("not json", "[]", '{"type": "hook", "channel": "line", "body_b64": "*"}', '{"type": "new"}'):
        relay.connected[box].send(junk)
    wait_for(lambda: rejections(service) == ["bad_request", "bad_signature", "not_accepted", "too_large"])
    # The first of the three is reported while the others may still be on their way.
    wait_for(lambda: frames(service, "bad_request") >= 3)
    assert [frames(service, one) for one in ("not_accepted", "too_large", "bad_request")] == [1, 1, 3]

    service.switch(line_enabled=True)
    service.advance(600)
    relay.forward(box, body, forged)
    wait_for(lambda: rejections(service).count("bad_signature") == 2)
    assert relay.connections == 1 and not service.sql("SELECT 1 FROM ingress_events")


def test_a_loss_to_a_locked_inbox_is_reported_once_the_inbox_is_back(service, relay, line, user):
    service.start()
    box, holder = device(relay), apsw.Connection(str(service.home.inbox))
    holder.set_busy_timeout(5000)
    holder.execute("BEGIN IMMEDIATE")
    relay.forward(box, *line.envelope(line.text(user, "hello")))
    service.hurry(lambda: service.logged("relay_refused"))
    holder.close()
    wait_for(lambda: rejections(service) == ["not_accepted"])


def test_it_reconnects_and_follows_the_settings(service, relay, line, user):
    service.start()
    box = device(relay)
    relay.keys.clear()
    relay.drop()
    wait_for(lambda: relay.connections == 2)
    assert service.logged("relay_disconnected")
    relay.forward(box, *line.envelope(event := line.text(user, "hello")))
    service.wait(event, "completed")

    with Relay() as other:
        service.configure(relay={"url": other.url.replace("http", "ws") + "/"})
        assert device(other) == box
        wait_for(lambda: not relay.connected)
        service.configure(relay={"enabled": False})
        wait_for(lambda: not other.connected and metrics(service)["relay_connected"] == 0)


def test_a_key_that_the_relay_or_we_cannot_use_is_named_and_kept(service, relay, user):
    service.write("relay_device_key", b"short")
    service.start()
    wait_for(lambda: "must be 32 raw bytes" in service.log)
    assert service.home.relay_key.read_bytes() == b"short"

    public = Ed25519PrivateKey.from_private_bytes(bytes(32)).public_key().public_bytes_raw()
    relay.keys["box-" + hashlib.sha256(public).hexdigest()[:32]] = b"another"
    service.write("relay_device_key", bytes(32))
    wait_for(lambda: "under another key" in service.log)
    assert service.ask(user, "the webhook is unharmed") == "the webhook is unharmed"


@pytest.mark.parametrize(
    ("setting", "base"),
    [
        ("https://relay.example.com/", "https://relay.example.com"),
        ("WSS://relay.example.com:8443/a/v1/device/ws", "https://relay.example.com:8443/a"),
        ("ws://[::1]:9", "http://[::1]:9"),
        ("http://localhost:9", "http://localhost:9"),
    ],
)
def test_addresses(setting, base):
    assert base_url(setting) == base


@pytest.mark.parametrize(
    "setting",
    ["", "relay.example.com", "ws://relay.example.com", "http://127.0.0.1.example.com", "https://a:b"],
)
def test_addresses_that_are_refused(setting):
    with pytest.raises(Refused, match=r"relay\.url must"):
        base_url(setting)


def test_backoff_runs_from_one_to_sixty_seconds():
    waits = [[backoff(failures) for _ in range(50)] for failures in (0, 3, 6, 10**6)]
    assert all(1 <= wait <= 60 for some in waits for wait in some)
    assert max(waits[0]) < min(waits[1]) and max(waits[1]) < min(waits[3]) and len(set(waits[3])) > 1


def test_no_odd_frame_costs_the_connection_or_gets_an_unsigned_event_in(service, relay, line, user):
    """The `service` fixture also fails on any error in the log."""
    service.switch(line_paused=True)
    service.start()
    box, genuine = device(relay), set()
    scalars = st.sampled_from(["hook", "line", "ready", "error", "", "e30=", "=", "é", "\ud83d", None, 1.5])
    names = st.sampled_from(["x-line-signature", "X-LINE-SIGNATURE", "İ", ""])
    values = st.recursive(
        scalars, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=4
    )
    keys = st.sampled_from(["type", "id", "channel", "headers", "body_b64", "received_at"])
    cuts = st.lists(st.tuples(st.integers(0, 900), st.integers(0, 4), st.binary(max_size=4)), max_size=2)

    @settings(max_examples=200)
    @given(st.dictionaries(keys, values, max_size=2), st.sets(keys, max_size=1), cuts)
    def fuzz(changes, missing, damage):
        body, headers = line.envelope(event := line.text(user, "hello"))
        genuine.add(service.id_of(event))
        frame = {"type": "hook", "id": "1", "channel": "line", "headers": dict(headers), "received_at": ""}
        frame = frame | {"body_b64": base64.b64encode(body).decode()} | changes
        data = bytearray(json.dumps({key: frame[key] for key in frame if key not in missing}).encode())
        for at, length, junk in damage:
            data[at : at + length] = junk
        relay.connected[box].send(bytes(data))

    fuzz()
    relay.connected[box].send("[" * 100_000)
    relay.forward(box, *line.envelope(last := line.text(user, "still here")))
    wait_for(lambda: service.row(last))
    stored = {row["id"] for row in service.sql("SELECT id FROM ingress_events")} - {service.id_of(last)}
    assert stored and stored < genuine and relay.connections == 1
    assert all(
        json.loads(row["event"])["message"]["text"] in ("hello", "still here")
        for row in service.sql("SELECT event FROM ingress_payload")
    )
    assert frames(service, "bad_request") and frames(service, "bad_signature")
