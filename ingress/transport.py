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

# As many idle connections as a worker has slots.
_adapter = HTTPAdapter(pool_maxsize=256)


class NotSent(Exception):
    """The other side provably received nothing."""


class Interrupted(Exception):
    """The other side may have received the request, and acted on it."""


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
        origin = "/".join(url.split("/", 3)[:3])
        return _adapter.send(request, timeout=(_CONNECT_SECONDS, timeout), **_environment(origin))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise (NotSent if _never_connected(error) else Interrupted)(type(error).__name__) from None


def chunks(response: requests.Response) -> Iterator[bytes]:
    with response:
        try:
            yield from response.iter_content(_CHUNK)
        except OSError as error:
            raise Interrupted(type(error).__name__) from None


def read(response: requests.Response, limit: int) -> bytes:
    body = bytearray()
    for chunk in chunks(response):
        body += chunk
        if len(body) > limit:
            raise Interrupted(f"response over {limit} bytes")
    return bytes(body)


@functools.lru_cache(maxsize=1024)
def _environment(origin: str) -> dict[str, Any]:
    """The proxy and CA settings that requests takes from the environment."""
    with requests.Session() as session:
        return dict(session.merge_environment_settings(origin, {}, True, None, None))


def _never_connected(error: BaseException) -> bool:
    if isinstance(error, requests.ConnectTimeout | requests.exceptions.InvalidURL):
        return True
    cause = getattr(error.args[0], "reason", None) if error.args else None
    if isinstance(cause, urllib3.exceptions.SSLError):
        return isinstance(cause.args[0], ssl.SSLCertVerificationError)
    return isinstance(cause, urllib3.exceptions.NewConnectionError | urllib3.exceptions.ProxyError)
