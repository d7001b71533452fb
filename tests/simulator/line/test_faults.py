import contextlib
import http.client
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingress.line.api import Client
from ingress.platform import transport
from simulator.line import Fault, Simulator

HELLO = {"messages": [{"type": "text", "text": "hello"}]}


def push(client, user):
    return client.push(user, HELLO, str(uuid.uuid4()))


def test_faults_apply_in_order_to_their_own_endpoint(line, client):
    user = line.user()
    line.fail("push", Fault(status=500), times=2)
    line.fail("push", Fault(status=429, message="slow down", headers={"Retry-After": "3"}))
    assert client.call("GET", "/v2/bot/info").status == 200
    responses = [push(client, user) for _ in range(4)]
    assert [response.status for response in responses] == [500, 500, 429, 200]
    assert (responses[2].fields, responses[2].headers["retry-after"]) == ({"message": "slow down"}, "3")
    assert line.texts(user) == ["hello"]


def test_a_lasting_fault_ends_with_heal(line, client):
    line.fail("push", Fault(status=500), times=None)
    assert [push(client, line.user()).status for _ in range(3)] == [500] * 3
    line.heal()
    assert push(client, line.user()).status == 200


def test_a_misspelt_endpoint_is_an_error(line):
    with pytest.raises(ValueError, match="replies"):
        line.fail("replies", Fault(status=500))


@pytest.mark.parametrize(("drop", "first", "second"), [("before", None, 200), ("after", 200, 400)])
def test_a_dropped_connection_delivers_only_if_line_had_acted(line, client, drop, first, second):
    user = line.user()
    token = line.text(user, "hi")["replyToken"]
    line.fail("reply", Fault(drop=drop))
    with pytest.raises(transport.Interrupted):
        client.reply(token, HELLO)
    client.reply(token, HELLO)
    assert [call.status for call in line.calls] == [first, second]
    assert line.texts(user) == ["hello"]


def test_a_held_request_shows_in_calls_and_holds_up_no_other(line, client):
    held, other, release = line.user(), line.user(), threading.Event()
    line.fail("push", Fault(hold=release))
    with ThreadPoolExecutor() as pool:
        response = pool.submit(push, client, held)
        [call] = line.wait(lambda: line.calls)
        assert push(client, other).status == 200
        assert (call.status, line.texts(held)) == (None, [])
        release.set()
        assert response.result().status == 200
    assert (call.status, line.texts(held)) == (200, ["hello"])


@pytest.mark.parametrize("fault", [Fault(delay=600), Fault(hold=threading.Event())])
def test_stopping_abandons_waiting_requests(fault):
    with ThreadPoolExecutor() as pool, Simulator() as line:
        client = Client(line.url, line.url, line.token)
        line.fail("push", fault)
        response = pool.submit(push, client, line.user())
        line.wait(lambda: line.calls)
    assert isinstance(response.exception(), transport.Interrupted)
    assert not line.sent
    with pytest.raises(transport.NotSent):
        push(client, line.user())


def test_wait_gives_up(line):
    with pytest.raises(TimeoutError):
        line.wait(lambda: line.sent, timeout=0.05)


def test_one_of_many_racing_replies_wins(line, client):
    token, release = line.text(line.user(), "hi")["replyToken"], threading.Event()
    line.fail("reply", Fault(hold=release), times=None)
    with ThreadPoolExecutor(200) as pool:
        responses = [pool.submit(client.reply, token, HELLO) for _ in range(200)]
        line.wait(lambda: len(line.calls) == 200)
        release.set()
    assert sorted(response.result().status for response in responses) == [200] + [400] * 199


def test_a_connection_is_kept_alive_after_a_refusal(line):
    with contextlib.closing(http.client.HTTPConnection(line.url.removeprefix("http://"))) as connection:
        connection.connect()
        first = connection.sock
        for path, status in (("/nowhere", 404), ("/v2/bot/message/push", 401)):
            connection.request("POST", path, b"{}")
            response = connection.getresponse()
            assert response.read() and response.status == status
        assert connection.sock is first
