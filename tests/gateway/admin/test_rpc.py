import json
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest
import requests

from gateway.admin.methods import METHODS
from ingress.operations.sign_in import TOKEN_SECONDS
from ingress.operations.users import Users
from tests.dashboard import EMAIL, PASSWORD, add_user, admin, audited, colleague, login


def failed_turn(service, user):
    service.scripted()
    service.start()
    return service.wait(service.say(user, "fail on my secret"), "undelivered")


def closing(row, **changes):
    seen = {"expected_revision": row["revision"], "expected_attempt": row["attempt"]}
    return {"ingress_id": row["id"], **seen, "action": "close", "note": "seen to", **changes}


def test_nobody_gets_in_until_there_is_a_user_and_then_only_with_a_live_token(service):
    service.start()
    rpc = f"{service.admin_url}/api/rpc"
    assert login(service).status_code == 401
    for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer nothing"}):
        answer = service.http.post(rpc, json={"method": "activity.list"}, headers=headers)
        assert (answer.status_code, answer.json()["error"]["code"]) == (401, "unauthorized")
    assert not service.home.users.exists()

    first, second = admin(service), admin(service)
    assert first.rpc("activity.list")["events"] == []
    assert not service.stored(first.token) and not service.stored(PASSWORD)
    service.http.post(f"{service.admin_url}/api/logout", headers={"Authorization": f"Bearer {first.token}"})
    assert first.refused("activity.list")["code"] == "unauthorized"
    assert second.rpc("approvals.list") == {"approvals": []}
    service.advance(TOKEN_SECONDS)
    assert second.refused("activity.list")["code"] == "unauthorized"
    for path in ("/api/login", "/api/rpc", "/metrics", "/login", "/"):
        assert service.http.post(service.url + path).status_code == 404


def test_guesses_side_by_side_are_throttled(service):
    service.start()
    add_user(service)

    def guess(number):
        with requests.Session() as session:
            session.trust_env = False
            fields = {"email": EMAIL, "password": f"guess {number}"}
            return session.post(f"{service.admin_url}/api/login", json=fields).status_code

    with ThreadPoolExecutor(10) as pool:
        assert sorted(pool.map(guess, range(10))) == [401] * 5 + [429] * 5
    locked = login(service)
    assert locked.status_code == 429 and 0 < int(locked.headers["Retry-After"]) <= 30
    service.advance(30)
    assert login(service).status_code == 200


def test_an_admin_lists_inspects_and_resolves_and_each_resolution_is_audited(service, user):
    row, boss = failed_turn(service, user), admin(service)
    listing = boss.rpc("channel_ingress.list", status="undelivered", before_seq=None)
    story = boss.rpc("channel_ingress.inspect", ingress_id=row["id"])
    assert [event["id"] for event in listing["events"]] == [row["id"]]
    assert story["attempts"][0]["reason"] == "turn_failed"
    assert user not in json.dumps([listing, story]) and "my secret" not in json.dumps([listing, story])

    refusals = [
        (closing(row, expected_revision=1), "state_changed"),
        (closing(row, action="rerun"), "confirmation_required"),
        (closing(row, note=None), "invalid_params"),
        (closing(row, notes="misspelt"), "invalid_params"),
    ]
    for params, code in refusals:
        assert boss.refused("channel_ingress.resolve", **params)["code"] == code
    assert boss.rpc("channel_ingress.resolve", **closing(row))["status"] == "closed"
    trail = audited(service, "channel_ingress_resolution")
    assert [line.get("code") for line in trail] == [code for _, code in refusals] + [None]
    assert {line["actor"] for line in trail} == {EMAIL}


def test_the_role_is_reread_on_every_call(service, user):
    row, other = failed_turn(service, user), colleague(service, "admin")
    methods = ("channel_ingress.list", "channel_ingress.inspect", "channel_ingress.resolve")
    methods += ("approvals.decide", "approvals.list", "activity.list")
    for role, forbidden in (("admin", 0), ("manager", 4), ("employee", 5)):
        with Users(service.home) as users:
            users.set_role(other.email, role)
        codes = [other.post(method).json().get("error", {}).get("code") for method in methods]
        assert [code == "forbidden" for code in codes] == [rank < forbidden for rank in range(6)]
    assert other.refused("channel_ingress.resolve", **closing(row))["code"] == "forbidden"
    assert audited(service, "channel_ingress_resolution")[-1] == {
        "outcome": "refused",
        "code": "forbidden",
        "actor": other.email,
    }
    with Users(service.home) as users:
        users.remove(other.email)
    assert other.refused("activity.list")["code"] == "unauthorized"


def test_bad_requests_name_their_cause(service):
    boss = admin(service.start())

    def send(body, path="rpc", **headers):
        headers["Authorization"] = f"bearer {boss.token}"
        answer = service.http.post(f"{service.admin_url}/api/{path}", data=body, headers=headers)
        return answer.status_code, answer.json().get("error", {}).get("code")

    for body in (b"", b"{", b"[]", b"\xff", b"[" * 100_000):
        assert send(body) == send(body, "login") == (400, "invalid_request")
    assert send(b'{"email": 1, "password": []}', "login") == (400, "invalid_request")
    assert send(b" " * (129 << 10)) == send(iter([b" " * (129 << 10)])) == (413, "too_large")
    assert send(b'{"method": ["x"]}') == send(b'{"method": "x"}') == (200, "unknown_method")
    assert send(b'{"method": "activity.list", "params": [1]}') == (200, "invalid_params")
    assert send(b'\xef\xbb\xbf{"method": "activity.list"}\r\n') == (200, None)
    assert send(b"{}", "login", Origin="https://elsewhere.example") == (403, "cross_site")
    assert "before_seq" in boss.refused("channel_ingress.list", before=3)["message"]

    for method, entry in METHODS.items():
        for name in entry.params if not method.startswith("device.") else ():
            for value in ([], {"a": 1}, 1.5, 2**64 - 1):
                assert boss.refused(method, **{name: value})["code"] == "invalid_params", (method, name)


@pytest.mark.parametrize("held", ["users", "inbox"])
def test_a_call_that_waits_for_a_database_holds_up_nobody(service, user, held):
    row, boss = failed_turn(service, user), admin(service)
    # The first calls load their modules, which must not use up the five seconds that a call waits.
    assert boss.rpc("channel_ingress.list") and service.http.get(f"{service.admin_url}/metrics").ok
    lock = apsw.Connection(str(getattr(service.home, held)))
    lock.set_busy_timeout(5000)
    lock.execute("BEGIN IMMEDIATE")
    with ThreadPoolExecutor(1) as pool:
        if held == "users":
            waiting = pool.submit(login, service)
            service.say(service.line.user(), "hello")
        else:
            waiting = pool.submit(boss.post, "channel_ingress.resolve", **closing(row))
        for _ in range(5):
            assert boss.rpc("channel_ingress.list")["events"]
            assert service.http.get(f"{service.admin_url}/metrics").ok
        assert not waiting.done()
        lock.close()
        assert waiting.result().json().keys() & {"access_token", "payload"}


def test_a_refused_resolve_is_audited_with_its_event_even_when_the_inbox_will_not_open(service):
    operator = admin(service.start())
    operator.refused("channel_ingress.resolve", ingress_id="A" * 64, action="close")
    service.sql("PRAGMA user_version = 99")
    operator.refused("channel_ingress.resolve", ingress_id="A" * 64, action="close", note="why")
    first, second = audited(service, "channel_ingress_resolution")
    assert (first["ingress_id"], first["code"], second["outcome"]) == ("a" * 64, "invalid_params", "refused")
