"""Outgoing HTTP, with the one distinction that durability needs: was anything sent?

Requests go straight to the adapter. `Session.request` would redo cookies, redirects and proxy
discovery on every call, which costs more than the call itself.
"""

import functools
import ssl
from collections.abc import Iterator, Mapping
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

_CONNECT_SECONDS = 5
_CHUNK = 1 << 16


class NotSent(Exception):
    """The other side provably received nothing."""


class Interrupted(Exception):
    """The other side may have received the request, and acted on it."""


class _Origin(HTTPAdapter):
    """For one scheme, host and port: what requests works out for every call is worked out once."""

    def __init__(self, origin: str) -> None:
        # As many idle connections as a worker has answers on their way.
        super().__init__(pool_maxsize=512)
        with requests.Session() as session:
            self.environment: dict[str, Any] = dict(
                session.merge_environment_settings(origin, {}, True, None, None)
            )
        first = requests.Request("GET", origin).prepare()
        verify, proxies, cert = (self.environment[name] for name in ("verify", "proxies", "cert"))
        self._pool = super().get_connection_with_tls_context(first, verify, proxies, cert)
        super().cert_verify(self._pool, origin, verify, cert)  # type: ignore[no-untyped-call]
        # Through a plain HTTP proxy, a request names its whole URL.
        self._skip = len(origin) if super().request_url(first, proxies).startswith("/") else 0

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> Any:
        return self._pool

    def cert_verify(self, *_: Any) -> None:
        pass

    def request_url(self, request: requests.PreparedRequest, proxies: object) -> str:
        return (request.url or "")[self._skip :] or "/"

    def build_response(self, req: requests.PreparedRequest, resp: Any) -> requests.Response:
        # No cookies, and no copy of the headers, which ignore letter case already.
        response = requests.Response()
        response.status_code, response.headers, response.raw = resp.status, resp.headers, resp
        return response


def send(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, timeout: float
) -> requests.Response:
    """One try, with no redirect. The body is still unread: pass the response to `read` or `chunks`."""
    request = requests.PreparedRequest()
    request.method, request.url, request.body = method, url, body
    request.headers = CaseInsensitiveDict(headers)
    if body is not None:
        request.headers["Content-Length"] = str(len(body))
    try:
        origin = _origin("/".join(url.split("/", 3)[:3]))
        return origin.send(request, timeout=(_CONNECT_SECONDS, timeout), **origin.environment)
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise (NotSent if _never_connected(error) else Interrupted)(type(error).__name__) from None


_origin = functools.lru_cache(maxsize=1024)(_Origin)


def chunks(response: requests.Response) -> Iterator[bytes]:
    with response:
        try:
            yield from response.iter_content(_CHUNK)
        except OSError as error:
            raise Interrupted(type(error).__name__) from None


def read(response: requests.Response, limit: int) -> bytes:
    try:
        body: bytes = response.raw.read(limit + 1, decode_content=True)
    except (OSError, urllib3.exceptions.HTTPError) as error:
        response.close()
        raise Interrupted(type(error).__name__) from None
    if len(body) > limit:
        response.close()
        raise Interrupted(f"response over {limit} bytes")
    return body


def _never_connected(error: BaseException) -> bool:
    if isinstance(error, requests.ConnectTimeout | requests.exceptions.InvalidURL):
        return True
    cause = getattr(error.args[0], "reason", None) if error.args else None
    if isinstance(cause, urllib3.exceptions.SSLError):
        return isinstance(cause.args[0], ssl.SSLCertVerificationError)
    return isinstance(cause, urllib3.exceptions.NewConnectionError | urllib3.exceptions.ProxyError)
