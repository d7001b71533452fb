"""Whether a request was sent, at each phase of a call and on each route to the server."""

import base64
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from ingress.platform import clock, transport
from ingress.platform.transport import client, environment, resolver
from tests import network
from tests.network import FAR, OK, Authority, listening
from tests.service import wait_for

DIRECT = ["http", "https"]
TUNNELS = ["https by http", "https by https"]
PROXIED = ["http by http", "http by https", *TUNNELS]
ROUTES = DIRECT + PROXIED
HEAD = b"HTTP/1.1 200 OK\r\n"


def routes(names):
    return pytest.mark.parametrize("route", names, indirect=True)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch, authority):
    """As if nothing had been called yet, in a process that cannot look up any name."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    resolving(monkeypatch, lambda host: [host])
    monkeypatch.setattr(resolver, "_lookups", {})
    client._origin.cache_clear()
    transport.tls_context.cache_clear()
    yield
    client._origin.cache_clear()
    transport.tls_context.cache_clear()


def resolving(monkeypatch, addresses, real=socket.getaddrinfo):
    def getaddrinfo(host, port, *_, **__):
        numeric = {"type": socket.SOCK_STREAM, "flags": socket.AI_NUMERICHOST}
        found = addresses(host) if host == FAR else [host]
        return [entry for address in found for entry in real(address, port, **numeric)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


class Route:
    """A server that answers, and a proxy in front of it if the route has one."""

    def __init__(self, stack, name, authority, monkeypatch):
        scheme, _, by = name.partition(" by ")
        tls = {"https": authority.server}
        self.server = stack.enter_context(listening(network.answer, tls.get(scheme)))
        self.proxy = stack.enter_context(listening(network.proxy, tls.get(by))) if by else None
        self.url = self.server.url(FAR if by else "127.0.0.1") + "/path"
        self.variable = f"{scheme.upper()}_PROXY"
        if by:
            monkeypatch.setenv(self.variable, self.proxy.url())


@pytest.fixture
def route(request, authority, monkeypatch):
    with ExitStack() as stack:
        yield Route(stack, request.param, authority, monkeypatch)


def post(url, timeout=30, body=b"hello", headers=None, **options):
    return transport.read(transport.send("POST", url, headers or {}, body, timeout, **options), 1 << 20)


def abort_when(condition, url):
    """What a call raises if another thread aborts it as soon as the condition holds."""
    aborts = []
    with ThreadPoolExecutor() as threads:
        call = threads.submit(post, url, on_cancel=aborts.append)
        wait_for(lambda: call.done() or (aborts and condition()))
        for abort in aborts:
            abort()
        error = call.exception()
    assert str(error) == "aborted"
    return type(error)


@routes(ROUTES)
def test_a_request_arrives_once(route):
    assert post(route.url) == b"{}"
    [request] = route.server.requests
    assert request.startswith(b"POST /path HTTP/1.1\r\n") and request.endswith(b"\r\n\r\nhello")
    assert f"Host: {route.url.split('/')[2]}\r\n".encode() in request
    assert not route.proxy or route.proxy.requests


def test_an_unknown_name_is_not_sent():
    with pytest.raises(transport.NotSent, match="not known"):
        post(f"https://{FAR}/")


def test_a_resolver_that_hangs_is_given_up_and_asked_only_once(monkeypatch):
    asked, over = [], threading.Event()
    resolving(monkeypatch, lambda host: [asked.append(host), over.wait(20)][:0])
    try:
        with pytest.raises(transport.NotSent, match="timed out"):
            post(f"http://{FAR}/", timeout=0.2)
        assert abort_when(lambda: True, f"http://{FAR}/") is transport.NotSent
        monkeypatch.setattr(resolver, "_WAIT_SECONDS", 0)
        with pytest.raises(transport.NotSent, match="name server did not answer"):
            post(f"http://{FAR}/")
        assert wait_for(lambda: asked) == [FAR]
    finally:
        over.set()


@routes(DIRECT)
def test_each_address_of_a_name_is_tried(route, monkeypatch):
    resolving(monkeypatch, lambda _: ["127.0.0.2", "127.0.0.1"])
    assert post(route.server.url(FAR)) == b"{}"
    assert f"Host: {FAR}:{route.server.port}".encode() in route.server.requests[0]


@routes(["http"])
def test_the_address_that_answered_is_tried_first(route, monkeypatch):
    resolving(monkeypatch, lambda _: ["127.0.0.2", "127.0.0.1"])
    route.server.talk = network.sending(HEAD + b"\r\n")
    post(route.server.url(FAR))
    with socket.create_server(("127.0.0.2", route.server.port)):
        post(route.server.url(FAR), timeout=5)
    assert len(route.server.requests) == 2


@routes(ROUTES)
def test_a_refused_connection_is_not_sent(route):
    first = route.proxy or route.server
    first.shutdown()
    first.server_close()
    with pytest.raises(transport.NotSent, match="Connection refused"):
        post(route.url)


def test_a_connection_that_is_never_accepted_is_not_sent():
    # With its backlog full, a listener ignores further connections, as a firewall does.
    full = socket.create_server(("127.0.0.1", 0), backlog=0)
    with (
        full,
        socket.create_connection(full.getsockname()),
        pytest.raises(transport.NotSent, match="timed out"),
    ):
        post(f"http://127.0.0.1:{full.getsockname()[1]}/", timeout=0.3)


@routes(TUNNELS)
@pytest.mark.parametrize(
    "talk",
    [
        network.hang_up,
        network.reset,
        network.sending(b"nonsense\r\n"),
        network.never_answer,
        network.dripping(HEAD),
    ],
    ids=["hang-up", "reset", "nonsense", "silence", "drip"],
)
def test_a_tunnel_that_fails_is_not_sent(route, talk):
    route.proxy.talk = talk
    with pytest.raises(transport.NotSent):
        post(route.url, timeout=0.5)


@routes(PROXIED)
def test_a_proxy_that_wants_a_password_has_sent_nothing(route):
    route.proxy.talk = network.sending(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
    with pytest.raises(transport.NotSent, match="the proxy answered HTTP 407"):
        post(route.url)


@routes(["https", *TUNNELS])
@pytest.mark.parametrize(
    "greet",
    [network.reset, lambda *_: None, lambda _, sock: sock.sendall(OK), network.stay_silent],
    ids=["reset", "hang-up", "not TLS", "silence"],
)
def test_a_handshake_that_fails_is_not_sent(route, greet):
    route.server.greet = greet
    with pytest.raises(transport.NotSent):
        post(route.url, timeout=0.5)
    route.server.greet = None
    assert post(route.url) == b"{}"
    assert len(route.server.requests) == 1


@routes(["https", *PROXIED[1:]])
def test_an_unknown_authority_is_not_trusted(route, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(transport.NotSent, match="certificate not trusted"):
        post(route.url)


@routes(["https"])
def test_a_certificate_for_the_address_does_not_cover_another_name(route, monkeypatch):
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: real("127.0.0.1", *rest, **more))
    with pytest.raises(transport.NotSent, match=r"certificate not trusted: Hostname mismatch$"):
        post(route.server.url("other.invalid"))


@routes(ROUTES)
def test_a_connection_that_breaks_while_writing_is_interrupted(route):
    (route.proxy or route.server if route.url.startswith("http:") else route.server).talk = network.reset
    with pytest.raises(transport.Interrupted):
        post(route.url, body=bytes(8 << 20))


@routes(ROUTES)
@pytest.mark.parametrize(
    "response",
    [b"", b"nonsense\r\n", OK[:-1], HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"],
    ids=["hang-up", "nonsense", "short body", "no last chunk"],
)
def test_a_response_that_breaks_is_interrupted(route, response):
    route.server.talk = network.sending(response)
    with pytest.raises(transport.Interrupted):
        post(route.url)
    with pytest.raises(transport.Interrupted):
        list(transport.chunks(transport.send("GET", route.url, {}, None, 30)))
    assert len(route.server.requests) == 2


@routes(["http", "https by https"])
@pytest.mark.parametrize(
    "start",
    [HEAD + b"X: ", HEAD + b"Content-Length: 99999\r\n\r\n", HEAD + b"\r\n"],
    ids=["head", "body", "no length"],
)
@pytest.mark.parametrize(
    "read", [lambda response: transport.read(response, 1 << 20), transport.chunks], ids=["read", "chunks"]
)
def test_the_timeout_is_for_the_whole_call(route, start, read):
    route.server.talk = network.dripping(start)
    # On a busy machine the time can be over before the request is written.
    with pytest.raises((transport.Interrupted, transport.NotSent), match="timed out") as caught:
        list(read(transport.send("GET", route.url, {}, None, 0.4)))
    assert caught.type is transport.Interrupted or not route.server.requests
    wait_for(lambda: len(route.server.ended) == len(route.server.connected))


@routes(["http"])
def test_silence_ends_a_call_that_has_time_left(route):
    route.server.talk = network.never_answer
    with pytest.raises(transport.Interrupted, match="timed out"):
        post(route.url, timeout=3600, silence=0.1)


@routes(ROUTES)
@pytest.mark.parametrize(
    "talk", [network.never_answer, network.dripping(HEAD + b"\r\n")], ids=["waiting", "reading"]
)
def test_an_abort_closes_the_connection(route, talk):
    route.server.talk = talk
    assert abort_when(lambda: route.server.requests, route.url) is transport.Interrupted
    wait_for(lambda: route.server.ended)


@routes(["https", *TUNNELS])
def test_an_abort_during_the_handshake_is_not_sent(route):
    route.server.greet = network.stay_silent
    assert abort_when(lambda: route.server.connected, route.url) is transport.NotSent
    wait_for(lambda: route.server.ended)


@routes(["http"])
def test_a_call_that_is_already_cancelled_is_not_sent(route):
    post(route.url)
    with pytest.raises(transport.NotSent, match="aborted"):
        post(route.url, on_cancel=lambda abort: abort())
    assert len(route.server.requests) == 1


@routes(["http", "https", *TUNNELS])
def test_a_late_abort_leaves_the_next_call_on_that_connection_alone(route, monkeypatch):
    monkeypatch.setattr(clock, "steady", lambda: 0)
    aborts = []

    def answer_after_aborting(peer, sock):
        while peer.take(sock):
            if len(peer.requests) == 2:
                aborts[0]()
            sock.sendall(OK)

    route.server.talk = answer_after_aborting
    assert post(route.url, on_cancel=aborts.append) == post(route.url) == b"{}"
    assert len(route.server.connected) == 1


@routes(ROUTES)
def test_a_connection_that_has_idled_is_not_reused(route, monkeypatch):
    def forget_after_one_request(peer, sock):
        network.sending(OK)(peer, sock)
        network.reset(peer, sock)

    route.server.talk = forget_after_one_request
    post(route.url)
    later = clock.steady() + 2
    monkeypatch.setattr(clock, "steady", lambda: later)
    assert post(route.url) == b"{}"
    assert len(route.server.requests) == 2


@routes(DIRECT)
def test_a_connection_that_the_server_has_closed_is_not_reused(route):
    route.server.talk = network.sending(OK)
    post(route.url)
    wait_for(lambda: route.server.ended)
    assert post(route.url) == b"{}"


@routes(["https"])
def test_after_a_burst_no_connection_and_no_thread_is_left(route, monkeypatch):
    # A call that an earlier test of this process left open would keep the thread alive.
    monkeypatch.setattr("ingress.platform.transport.calls.running", set())
    together = threading.Barrier(20)

    def answer_together(peer, sock):
        together.wait()
        network.answer(peer, sock)

    route.server.talk = answer_together
    with ThreadPoolExecutor(20) as threads:
        assert list(threads.map(post, [route.url] * 20)) == [b"{}"] * 20
    wait_for(lambda: len(route.server.ended) == 20, 10)
    assert not [one for one in psutil.Process().net_connections() if one.raddr[1:] == (route.server.port,)]
    wait_for(lambda: "transport-watchdog" not in [thread.name for thread in threading.enumerate()])


@routes(DIRECT)
def test_loopback_is_called_directly(route, monkeypatch):
    with listening(network.proxy) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url())
        assert post(route.url) == b"{}"
    assert not proxy.connected


def test_only_other_machines_are_reached_through_the_proxy(monkeypatch, tmp_path):
    (hosts := tmp_path / "hosts").write_text("127.0.1.1 box Model.lan # far.invalid\n192.0.2.1 printer\n")
    monkeypatch.setattr(environment, "HOSTS_FILE", hosts)
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", "excepted.invalid")
    interfaces = psutil.net_if_addrs().values()
    own = [one.address for addresses in interfaces for one in addresses if one.family == socket.AF_INET]
    names = [
        "LOCALHOST",
        "localhost.",
        "bot.localhost",
        "model.lan",
        socket.gethostname(),
        "excepted.invalid",
    ]
    for host in (*own, *names, "127.8.9.1", "127.1", "0.0.0.0", "[::1]"):
        assert transport.proxy_for(f"http://{host}:80") is None, host
    for host in (FAR, "printer", "192.0.2.1", "localhost.invalid", "127.0.0.1.invalid"):
        assert transport.proxy_for(f"http://{host}:80") == "http://127.0.0.1:3128", host


@pytest.mark.parametrize("proxy", ["socks5://me:private@127.0.0.1:1", "http://me:private@[", "http://"])
def test_a_proxy_that_cannot_be_used_is_named_and_not_quoted(monkeypatch, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(transport.NotSent, match="HTTPS_PROXY") as caught:
        post(f"https://{FAR}/")
    assert "private" not in str(caught.value)


@routes(ROUTES)
def test_a_user_and_password_in_the_address_are_used(route, monkeypatch):
    if route.proxy:
        monkeypatch.setenv(route.variable, route.proxy.url("gate:keeper@127.0.0.1"))
    post(route.url.replace("//", "//shop:p%40ss:密碼@"))
    assert (
        b"\nAuthorization: Basic " + base64.b64encode("shop:p@ss:密碼".encode()) in route.server.requests[0]
    )
    if route.proxy:
        assert b"Proxy-Authorization: Basic " + base64.b64encode(b"gate:keeper") in route.proxy.requests[0]
        assert b"shop:" not in route.proxy.requests[0]


@routes(["http"])
def test_a_key_goes_before_the_password_in_the_address(route):
    post(route.url.replace("//", "//shop:private@"), headers={"Authorization": "Bearer key"})
    assert b"Bearer key" in route.server.requests[0] and b"Basic" not in route.server.requests[0]


@pytest.mark.parametrize(
    "url",
    [
        "http://me:private/x@127.0.0.1/",
        "http://me:private@127.0.0.1:99999/",
        "me:private@127.0.0.1",
        "http://me:private@/",
    ],
)
def test_a_bad_address_is_not_sent_and_not_quoted(url):
    with pytest.raises(transport.NotSent, match="address") as caught:
        post(url)
    assert "private" not in str(caught.value)


@routes(["https"])
@pytest.mark.parametrize(
    "variable", ["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]
)
def test_a_private_authority_is_trusted(route, authority, monkeypatch, tmp_path, variable):
    monkeypatch.delenv("SSL_CERT_FILE")
    # OpenSSL finds a certificate in a folder by the hash of its subject, here "CN=Test authority".
    (tmp_path / "f20e0b1e.0").symlink_to(authority.file)
    monkeypatch.setenv(variable, str(tmp_path if variable == "SSL_CERT_DIR" else authority.file))
    assert post(route.url) == b"{}"


def test_the_public_authorities_stay_trusted(monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "missing"))
    assert len(transport.tls_context().get_ca_certs()) > 10
    assert "certificates_unreadable variable=SSL_CERT_DIR" in capfd.readouterr().err
