"""Servers and proxies on loopback that misbehave at a chosen moment, and certificates for them."""

import datetime
import ipaddress
import select
import socket
import socketserver
import ssl
import struct
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

# No name server knows this name. The proxy below takes it for 127.0.0.1.
FAR = "far.invalid"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"


class Authority:
    """A private certificate authority. `file` is what a client trusts, and `server` is a server's context."""

    def __init__(self, folder):
        own_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        now = datetime.datetime.now(datetime.UTC)

        def issue(subject, public_key, *extensions):
            builder = (
                x509.CertificateBuilder()
                .subject_name(x509.Name.from_rfc4514_string(subject))
                .issuer_name(x509.Name.from_rfc4514_string("CN=Test authority"))
                .public_key(public_key)
                .serial_number(x509.random_serial_number())
                .not_valid_before(now - datetime.timedelta(days=1))
                .not_valid_after(now + datetime.timedelta(days=1))
                .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), False)
                .add_extension(
                    x509.AuthorityKeyIdentifier.from_issuer_public_key(own_key.public_key()), False
                )
            )
            for extension in extensions:
                builder = builder.add_extension(extension, True)
            return builder.sign(own_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

        signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)
        self.file = folder / "authority.pem"
        self.file.write_bytes(
            issue(
                "CN=Test authority", own_key.public_key(), x509.BasicConstraints(True, 0), signs_certificates
            )
        )
        names = [x509.DNSName(FAR), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        (folder / "server.pem").write_bytes(
            issue("CN=Test server", key.public_key(), x509.SubjectAlternativeName(names))
            + key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        self.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.load_cert_chain(folder / "server.pem")


class Peer(socketserver.ThreadingTCPServer):
    """Runs `talk(peer, socket)` for each connection. If `greet` is set, it runs instead, without TLS."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, talk, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.talk, self.tls, self.greet = talk, tls, None
        self.port = self.server_address[1]
        self.requests, self.connected, self.ended = [], [], []

    def url(self, host="127.0.0.1"):
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"

    def finish_request(self, sock, address):
        self.connected.append(address)
        with suppress(OSError, EOFError):
            if greet := self.greet:
                greet(self, sock)
            else:
                with self.tls.wrap_socket(sock, server_side=True) if self.tls else sock as stream:
                    self.talk(self, stream)
        self.ended.append(address)

    def take(self, sock):
        """Read and note one whole request."""
        request = read_head(sock)
        _, found, rest = request.lower().partition(b"content-length:")
        size = len(request) + (int(rest.split()[0]) if found else 0)
        while len(request) < size:
            request += _receive(sock, size - len(request))
        self.requests.append(request)
        return request


@contextmanager
def listening(talk, tls=None):
    with Peer(talk, tls) as peer:
        threading.Thread(target=peer.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield peer
        finally:
            peer.shutdown()


def read_head(sock):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += _receive(sock, 1)
    return head


def _receive(sock, size):
    if data := sock.recv(size):
        return data
    raise EOFError


def answer(peer, sock):
    while True:
        peer.take(sock)
        sock.sendall(OK)


def hang_up(peer, sock):
    peer.take(sock)


def reset(peer, sock):
    sock.recv(1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def stay_silent(peer, sock):
    while sock.recv(1 << 16):
        pass


def never_answer(peer, sock):
    peer.take(sock)
    stay_silent(peer, sock)


def sending(response):
    def talk(peer, sock):
        peer.take(sock)
        sock.sendall(response)

    return talk


def dripping(start):
    """After `start`, one more byte every 20 ms, for ever."""

    def talk(peer, sock):
        sending(start)(peer, sock)
        while not select.select([sock], [], [], 0.02)[0]:
            sock.sendall(b"x")

    return talk


def proxy(peer, sock):
    """An HTTP proxy, which reaches nothing but 127.0.0.1."""
    request = peer.take(sock)
    method, target, rest = request.split(b" ", 2)
    parts = urlsplit(b"//" + target if method == b"CONNECT" else target)
    with socket.create_connection(("127.0.0.1", parts.port)) as onward:
        if method == b"CONNECT":
            sock.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        else:
            onward.sendall(
                b" ".join([method, parts.path, rest]).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
            )
        _join(sock, onward)


def passing_to(url):
    """Passes everything on to a plain server, for instance to put TLS in front of it."""

    def talk(peer, sock):
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as onward:
            _join(sock, onward)

    return talk


def _join(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            (other if source is one else one).sendall(_receive(source, 1 << 16))
