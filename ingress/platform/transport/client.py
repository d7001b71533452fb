"""Sending a request and reading its response.

Requests go straight to the adapter. `Session.request` would redo cookies, redirects and proxy
discovery on every call, which costs more than the call itself.
"""

import base64
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any, cast
from urllib.parse import unquote_to_bytes

import requests
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from ingress.platform.transport import watchdog
from ingress.platform.transport.calls import Call, OnCancel, current
from ingress.platform.transport.connections import Connection, Pool, TlsPool
from ingress.platform.transport.environment import proxy_for, tls_context
from ingress.platform.transport.errors import Interrupted, NotSent

_CHUNK = 1 << 16
_URL = re.compile(r"(https?://)(?:([^/?#]*)@)?([^/?#]+)/?(.*)", re.IGNORECASE | re.DOTALL)


class _Response(requests.Response):
    call: Call


class _Origin(HTTPAdapter):
    """For one scheme, host and port: what requests works out for every call is worked out once."""

    def __init__(self, origin: str) -> None:
        super().__init__(pool_maxsize=1)
        # This spells a host name that is not ASCII in the way that DNS does.
        origin = (requests.Request("GET", origin).prepare().url or "").rstrip("/")
        manager, proxy = self.poolmanager, proxy_for(origin)
        if proxy:
            secure = {"proxy_ssl_context": tls_context()} if proxy.startswith("https:") else {}
            manager = self.proxy_manager_for(proxy, **secure)
        # Through a proxy urllib3 would turn Nagle's algorithm on, which delays each request's body.
        options: dict[str, Any] = {"socket_options": Connection.default_socket_options}
        if is_tls := origin.startswith("https:"):
            options["ssl_context"] = tls_context()
        manager.pool_classes_by_scheme = {"http": Pool, "https": TlsPool}
        self._pool = manager.connection_from_url(origin, options)
        # Without TLS there is no tunnel: the proxy reads the request, which must name its whole URL.
        self.forwarded = bool(proxy) and not is_tls
        self.root = f"{origin}/" if self.forwarded else "/"

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> Any:
        return self._pool

    def cert_verify(self, *_: Any) -> None:
        """The pool's TLS context has the certificates already."""

    def request_url(self, request: requests.PreparedRequest, proxies: object) -> str:
        return request.url or ""

    def build_response(self, req: requests.PreparedRequest, resp: Any) -> requests.Response:
        # No cookies, and no copy of the headers, which ignore letter case already.
        response = _Response()
        response.status_code, response.headers, response.raw = resp.status, resp.headers, resp
        response.call = current.call
        return response


_origin = functools.lru_cache(maxsize=1024)(_Origin)


def send(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None,
    timeout: float,
    *,
    silence: float | None = None,
    on_cancel: OnCancel | None = None,
) -> requests.Response:
    """One try, with no redirect. The body is still unread: pass the response to `read` or `chunks`.

    `timeout` bounds the whole call, from resolving the host to the last byte of the response. `silence`
    is a shorter bound on each wait for the other side, for a call that may take long while data flows.
    """
    if not (parts := _URL.fullmatch(url)):
        raise NotSent("the address is not an http:// or https:// address")
    scheme, credentials, host, path = parts.groups()
    request = requests.PreparedRequest()
    request.method, request.body, request.headers = method, body, CaseInsensitiveDict(headers)
    if body is not None:
        request.headers["Content-Length"] = str(len(body))
    if credentials:
        request.headers.setdefault("Authorization", _basic(credentials))
    call = current.call = Call(timeout, silence or timeout)
    try:
        watchdog.start()
        if on_cancel:
            on_cancel(call.abort)
        origin = _origin(scheme + host)
        request.url = origin.root + path
        response = origin.send(request, timeout=call.silence)
    except NotSent:
        call.finish()
        raise
    except Exception as error:
        raise call.failure(error) from None
    _refuse_if_stopped(response)
    if origin.forwarded and response.status_code == 407:
        response.close()
        raise NotSent("the proxy answered HTTP 407")
    return response


def chunks(response: requests.Response) -> Iterator[bytes]:
    with response:
        try:
            yield from response.iter_content(_CHUNK)
        except Exception as error:
            raise cast(_Response, response).call.failure(error) from None
        _refuse_if_stopped(response)


def read(response: requests.Response, limit: int) -> bytes:
    try:
        body: bytes = response.raw.read(limit + 1, decode_content=True)
    except Exception as error:
        response.close()
        raise cast(_Response, response).call.failure(error) from None
    _refuse_if_stopped(response)
    if len(body) > limit:
        response.close()
        raise Interrupted(f"response over {limit} bytes")
    return body


def has_known_end(response: requests.Response) -> bool:
    """False if a body that was cut short would look whole: it ends with its connection, or is compressed."""
    if response.headers.get("Content-Encoding", "identity") != "identity":
        return False
    return bool(response.raw.chunked) or response.raw.length_remaining is not None


def _refuse_if_stopped(response: requests.Response) -> None:
    """To the reader, a socket that we shut down can look like the end of the headers or of the body."""
    if why := cast(_Response, response).call.stopped:
        response.close()
        raise Interrupted(why)


def _basic(credentials: str) -> str:
    user, _, password = credentials.partition(":")
    return "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
